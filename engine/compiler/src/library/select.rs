//! The functions that pick lanes or bits.

use super::expansion::Expansion;
use crate::ir::{Binary, Cast, Compare, Elem, Value};

impl Expansion<'_> {
    /// A scalar condition holds unless it is zero, and a lane of a vector if its top bit is set.
    pub fn select(&mut self, no: Value, yes: Value, condition: Value) -> Value {
        let test = if self.builder.ty(condition).is_vector() { Compare::SLt } else { Compare::Ne };
        let holds: Vec<_> =
            self.builder.lanes(condition).into_iter().map(|x| self.compare_with_zero(test, x)).collect();
        let holds = self.builder.build(&holds);
        self.builder.select(holds, yes, no)
    }

    pub fn bitselect(&mut self, no: Value, yes: Value, mask: Value) -> Value {
        let elem = self.builder.ty(no).elem;
        let integer = match elem {
            Elem::F32 => Elem::I32,
            Elem::F64 => Elem::I64,
            integer => integer,
        };
        let [no, yes, mask] = [no, yes, mask].map(|x| self.cast(Cast::Bits, x, integer));
        let differing = self.builder.binary(Binary::Xor, no, yes);
        let flipped = self.builder.binary(Binary::And, differing, mask);
        let bits = self.builder.binary(Binary::Xor, no, flipped);
        self.cast(Cast::Bits, bits, elem)
    }

    /// The top bits of the lanes, joined by `op`, as an `int`.
    pub fn fold_signs(&mut self, op: Binary, x: Value) -> Option<Value> {
        let joined = self.builder.lanes(x).into_iter().reduce(|a, b| self.builder.binary(op, a, b))?;
        let set = self.compare_with_zero(Compare::SLt, joined);
        Some(self.cast(Cast::ZExt, set, Elem::I32))
    }

    /// Each bit of an index halves the candidates, so a constant mask folds to plain moves.
    pub fn shuffle(&mut self, sources: &[Value], mask: Value) -> Option<Value> {
        let lanes: Vec<_> = sources.iter().flat_map(|&source| self.builder.lanes(source)).collect();
        if !lanes.len().is_power_of_two() {
            return None;
        }
        self.map_lanes(mask, |this, index| {
            let mut candidates = lanes.clone();
            for bit in 0..lanes.len().ilog2() {
                let masked = this.builder.with_constant(Binary::And, index, 1 << bit);
                let odd = this.compare_with_zero(Compare::Ne, masked);
                let choose = |pair: &[Value]| this.builder.select(odd, pair[1], pair[0]);
                candidates = candidates.chunks(2).map(choose).collect();
            }
            candidates.pop()
        })
    }
}
