//! Asks early for what a loop over a buffer will read.
//!
//! Kernels are written for GPUs, where neighbouring items take neighbouring elements and a loop leaps from
//! one row of a buffer to the next. A processor does not see such leaps coming.

use super::tile::Tile;
use crate::back::cpu::frame::LINE;
use crate::back::cpu::llvm::Type;
use crate::ir::{Binary, Cast, Elem, Value};

const ITERATIONS_AHEAD: u64 = 3;

impl Tile<'_> {
    /// If the address changes in a loop: the bytes of a later iteration, and those of this one in the next tile.
    pub fn prefetch(&mut self, address: Value, element_bytes: i64) {
        if self.plan.homes[address].and_then(|home| self.plan.loops.innermost(home)).is_none() {
            return;
        }
        let bytes = i64::from(self.tiling.row_lanes()) * element_bytes;
        let mut starts = self.each_row(|tile, row| tile.scalar(address, row));
        starts.dedup();
        let out = &mut *self.out;
        let (now, last) = (out.cast(Cast::PtrToInt, starts[0], Elem::I64), out.variable(Type::I64));
        let before = out.get(last);
        out.set(last, now);
        let leap = out.binary(Binary::Sub, now, before);
        let distance = out.binary(Binary::Mul, leap, Type::I64.constant(ITERATIONS_AHEAD));
        let distance = out.freeze(distance);
        for start in starts {
            for wanted in [out.element(start, Elem::I8, distance), out.offset(start, bytes.max(LINE as i64))]
            {
                for line in (0..bytes).step_by(LINE as usize) {
                    let line = out.offset(wanted, line);
                    out.prefetch(line);
                }
            }
        }
    }
}
