//! Cuts a kernel at its barriers into regions, so that a work-group can run as one loop over its
//! work-items for each region. It knows nothing of any target.

mod carried;
pub mod counters;
mod cuts;
mod region;
mod slots;
mod uniformity;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use self::carried::Carried;
use self::cuts::Cuts;
use self::slots::Slots;
use self::uniformity::Uniformity;
use crate::analysis::Cfg;
use crate::ir::{Function, Module, Place, PrivateArray, Region, Slot, Ty, verify_function};

/// Region 0 is the start. Each region is a reducible function without barriers that takes the kernel's
/// parameters, and ends in `Return` or in a `Cut` to the next region.
///
/// `LoadSlot`s are in a region's entry block, and `StoreSlot`s in the blocks that end in `Cut`. A slot that
/// a region does not store keeps its value. Every region begins with the same `Alloca`s in the same order,
/// and they are the same memory in all.
#[derive(Debug, Clone)]
pub struct Split {
    pub regions: PrimaryMap<Region, Function>,
    pub info: SecondaryMap<Region, RegionInfo>,
    pub slots: PrimaryMap<Slot, SlotInfo>,
}

impl Split {
    /// As the first region names them.
    pub fn private_arrays(&self) -> impl Iterator<Item = PrivateArray> + '_ {
        self.regions.values().take(1).flat_map(Function::private_arrays)
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct RegionInfo {
    /// Of the barrier that the region follows.
    pub barrier: Option<Place>,
    /// All work-items of a group surely return, or surely reach the same cut. Otherwise a back end checks.
    pub same_exit: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct SlotInfo {
    /// A scalar, which may be a `bool` or a pointer.
    pub ty: Ty,
    /// One value serves the whole group. Every item that stores it stores the same, whatever shape the
    /// operand seems to have within its region. A load gives what the regions before left, so a back end
    /// keeps the old value until all items have run.
    pub uniform: bool,
}

/// `kernel` is normalized.
pub fn split(module: &Module, kernel: &Function) -> Split {
    let mut kernel = kernel.clone();
    counters::share_counters(&mut kernel);
    let cuts = Cuts::at_barriers(&mut kernel);

    let cfg = Cfg::new(&kernel);
    let uniformity = Uniformity::new(&kernel, &cfg, &cuts);
    let carried = Carried::new(&kernel, &cfg, &cuts, &uniformity);
    let slots = Slots::assign(&kernel, &cfg, &carried, &uniformity);

    let (mut regions, mut info) = (PrimaryMap::new(), SecondaryMap::new());
    for (id, extent) in cuts.regions.iter() {
        let function = region::extract(&kernel, &cuts, &carried, &slots, id);
        debug_assert_eq!(verify_function(module, &function), Ok(()), "after splitting");
        regions.push(function);
        info[id] =
            RegionInfo { barrier: extent.barrier, same_exit: uniformity.has_same_exit(&kernel, &cuts, id) };
    }
    Split { regions, info, slots: slots.table }
}

#[cfg(test)]
mod tests;
