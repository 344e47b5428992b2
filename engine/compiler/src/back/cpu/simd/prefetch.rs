//! Asks early for what a loop over a buffer will read.
//!
//! Kernels are written for GPUs, where neighbouring items take neighbouring elements and a loop leaps from
//! one row of a buffer to the next. A processor does not see such leaps coming.

use super::access::Transfer;
use super::tile::Tile;
use crate::back::cpu::frame::LINE;
use crate::back::cpu::llvm::{Memory, Operand, Type};
use crate::ir::{Binary, Cast, Elem};

const ITERATIONS_AHEAD: u64 = 3;

impl Tile<'_> {
    /// If the address changes in a loop: the bytes of a later iteration, and those of this one in the next tile.
    pub fn prefetch(&mut self, transfer: Transfer, stride: i64, part_starts: &[Operand]) {
        let in_loop =
            self.plan.homes[transfer.address].and_then(|home| self.plan.loops.innermost(home)).is_some();
        if !in_loop || transfer.reach.memory != Memory::Buffers {
            return;
        }
        let bytes = i64::from(self.tiling.row_lanes()) * stride;
        let mut starts: Vec<_> = part_starts.iter().copied().step_by(self.tiling.columns as usize).collect();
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
