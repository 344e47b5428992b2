//! Whether a value of a region is one scalar, or differs from lane to lane.

use std::collections::BTreeSet;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Kernel;

use crate::analysis::{Cfg, Shape, Shapes, incoming};
use crate::ir::{Cast, Function, Op, Value};

/// A value in doubt is written out as one expression, which could double in size with each instruction.
const MOST_TERMS: u32 = 64;

/// A value that is not varying is a scalar: that of lane 0, with a stride that may be 0.
pub struct Kinds {
    pub shapes: Shapes,
    /// The extensions that a strided value is made from. Its stride holds only if none of them wraps in a tile.
    pub doubts: SecondaryMap<Value, BTreeSet<Value>>,
}

impl Kinds {
    pub fn new(kernel: &Kernel, region: &Function, cfg: &Cfg) -> Self {
        let mut varying = EntitySet::new();
        loop {
            let seed = |value: Value| match region[value].op {
                _ if varying.contains(value) => Some(Shape::Varying),
                Op::WorkItem(query, axis) => Some(kernel.tiling.shape(query, axis)),
                Op::LoadSlot(slot) if kernel.split.slots[slot].uniform => Some(Shape::Uniform),
                _ => region.private_array(value).map(|array| Shape::Strided(array.stride() as i64)),
            };
            let mut kinds =
                Self { shapes: Shapes::seeded_by_value(region, cfg, seed), doubts: SecondaryMap::new() };
            match &kinds.trace_doubts(region, cfg)[..] {
                [] => return kinds,
                unfit => varying.extend(unfit.iter().copied()),
            }
        }
    }

    pub fn stride(&self, value: Value) -> Option<i64> {
        self.shapes[value].presumed_stride()
    }

    pub fn is_scalar(&self, value: Value) -> bool {
        self.stride(value).is_some()
    }

    /// Gives the scalars that could not be computed lane by lane if a doubt came true.
    fn trace_doubts(&mut self, region: &Function, cfg: &Cfg) -> Vec<Value> {
        let (mut unfit, mut terms) = (Vec::new(), SecondaryMap::<Value, u32>::new());
        for value in cfg.order.iter().flat_map(|&block| &region[block].body).copied() {
            let (inst, Some(stride)) = (&region[value], self.stride(value)) else { continue };
            let mut doubts =
                BTreeSet::from_iter(inst.args.iter().flat_map(|&arg| &self.doubts[arg]).copied());
            doubts.extend(
                (stride != 0 && matches!(inst.op, Op::Cast(Cast::SExt | Cast::ZExt))).then_some(value),
            );
            if !doubts.is_empty() {
                terms[value] = inst.args.iter().map(|&arg| terms[arg]).fold(1, u32::saturating_add);
            }
            let is_fit = terms[value] <= MOST_TERMS
                && (stride != 0 || doubts.is_empty())
                && inst.args.iter().all(|&arg| self.is_scalar(arg));
            unfit.extend((!is_fit).then_some(value));
            self.doubts[value] = doubts;
        }
        for &block in &cfg.order {
            for (_, edge) in incoming(region, cfg, block) {
                let pairs = region[block].params.iter().zip(&edge.args);
                let doubtful =
                    pairs.filter(|&(&param, &arg)| self.is_scalar(param) && !self.doubts[arg].is_empty());
                unfit.extend(doubtful.map(|(&param, _)| param));
            }
        }
        unfit
    }
}
