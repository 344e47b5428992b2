//! Gives each saved value a slot. Values that are never saved at the same cut may share one.

use std::collections::{BTreeMap, HashMap};

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};

use super::SlotInfo;
use super::carried::Carried;
use super::uniformity::Uniformity;
use crate::analysis::Cfg;
use crate::ir::{Function, Region, Slot, Value};

pub struct Slots {
    pub table: PrimaryMap<Slot, SlotInfo>,
    pub of: HashMap<Value, Slot>,
}

impl Slots {
    /// A value goes where another value of its variable is, if it can. A region that only hands the variable
    /// on then has nothing to load or store.
    pub fn assign(kernel: &Function, cfg: &Cfg, carried: &Carried, uniformity: &Uniformity) -> Self {
        let mut saved_for = BTreeMap::<Value, Vec<Region>>::new();
        for region in carried.needed.keys() {
            carried.saved(region).for_each(|value| saved_for.entry(value).or_default().push(region));
        }
        let variables = variables(kernel, cfg);
        let mut values: Vec<_> = saved_for.keys().copied().collect();
        values.sort_by_key(|&value| variables[value].unwrap_or(value));

        let mut slots = Self { table: PrimaryMap::new(), of: HashMap::new() };
        let mut taken = SecondaryMap::<Slot, EntitySet<Region>>::new();
        let mut last = None;
        for value in values {
            let info = SlotInfo { ty: kernel[value].ty, uniform: uniformity.is_uniform(value) };
            let (variable, regions) = (variables[value].unwrap_or(value), &saved_for[&value]);
            let preferred = last.filter(|&(other, _)| other == variable).map(|(_, slot)| slot);
            let is_free = |&slot: &Slot| {
                slots.table[slot] == info && !regions.iter().any(|&region| taken[slot].contains(region))
            };
            let free = preferred.into_iter().chain(slots.table.keys()).find(is_free);
            let slot = free.unwrap_or_else(|| slots.table.push(info));
            taken[slot].extend(regions.iter().copied());
            slots.of.insert(value, slot);
            last = Some((variable, slot));
        }
        slots
    }
}

/// For the values that flow into each other along edges, one that stands for them all.
fn variables(kernel: &Function, cfg: &Cfg) -> SecondaryMap<Value, Option<Value>> {
    let mut neighbours = SecondaryMap::<Value, Vec<Value>>::new();
    for edge in cfg.order.iter().flat_map(|&block| kernel[block].end.edges()) {
        for (&arg, &param) in
            edge.args.iter().zip(&kernel[edge.to].params).filter(|&(&arg, _)| kernel.constant(arg).is_none())
        {
            neighbours[arg].push(param);
            neighbours[param].push(arg);
        }
    }
    let mut variables = SecondaryMap::<Value, Option<Value>>::new();
    for first in neighbours.keys() {
        let mut pending = vec![first];
        while let Some(value) = pending.pop() {
            if variables[value].is_none() {
                variables[value] = Some(first);
                pending.extend(&neighbours[value]);
            }
        }
    }
    variables
}
