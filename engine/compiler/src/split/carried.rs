//! What each region needs from those before it, and whether that is saved or computed again.

use std::collections::HashSet;

use cranelift_entity::SecondaryMap;

use super::cuts::Cuts;
use super::uniformity::Uniformity;
use crate::analysis::{Cfg, Liveness};
use crate::ir::{Function, Region, Value};

/// The most instructions that are repeated in place of one slot.
const DEAREST: u32 = 16;

/// The choice is one for all cuts, so a saved value stays in its slot for as long as any region needs it.
pub struct Carried {
    /// For each region, in an order in which they can be computed. Without the parameters and allocas.
    pub needed: SecondaryMap<Region, Vec<Value>>,
    /// The instructions that it takes to compute a value again, if that is the way to get it.
    cost: SecondaryMap<Value, Option<u32>>,
}

impl Carried {
    pub fn new(kernel: &Function, cfg: &Cfg, cuts: &Cuts, uniformity: &Uniformity) -> Self {
        let mut carried = Self { needed: SecondaryMap::new(), cost: SecondaryMap::new() };
        kernel[kernel.entry].values().for_each(|value| carried.cost[value] = Some(0));
        let mut position = SecondaryMap::<Value, Option<usize>>::new();
        for (index, value) in cfg.order[1..].iter().flat_map(|&block| kernel[block].values()).enumerate() {
            position[value] = Some(index);
            carried.cost[value] = carried.cost_of(kernel, uniformity, value);
        }

        let liveness = Liveness::new(kernel, cfg);
        for (region, extent) in cuts.regions.iter().skip(1) {
            let used = extent.blocks.iter().flat_map(|&block| kernel.operands(block));
            let mut pending: Vec<_> = used.filter(|&value| kernel.constant(value).is_some()).collect();
            pending.extend(liveness.live_in(extent.start));
            let mut needed = HashSet::new();
            while let Some(value) = pending.pop() {
                if position[value].is_some() && needed.insert(value) && !carried.is_saved(value) {
                    pending.extend(&kernel[value].args);
                }
            }
            carried.needed[region] = needed.into_iter().collect();
            carried.needed[region].sort_by_key(|&value| position[value]);
        }
        carried
    }

    pub fn is_saved(&self, value: Value) -> bool {
        self.cost[value].is_none()
    }

    pub fn saved(&self, region: Region) -> impl Iterator<Item = Value> + '_ {
        self.needed[region].iter().copied().filter(|&value| self.is_saved(value))
    }

    /// A value is computed again from ids, parameters, constants and uniform slots, which keeps its stride
    /// in sight. An operand's slot is up to date: on every path, the value is computed after its operand.
    fn cost_of(&self, kernel: &Function, uniformity: &Uniformity, value: Value) -> Option<u32> {
        if !kernel.is_cheap(value) || uniformity.is_out_of_step(value) {
            return None;
        }
        let args = &kernel[value].args;
        // What is uniform is computed or loaded once for the group, which costs an item nothing.
        let is_free = |arg| uniformity.is_uniform(arg) && !uniformity.is_uniform(value);
        let operands = args.iter().map(|&arg| if is_free(arg) { Some(0) } else { self.cost[arg] });
        let own = u32::from(!args.is_empty());
        Some(own + operands.sum::<Option<u32>>()?).filter(|&cost| cost <= DEAREST)
    }
}
