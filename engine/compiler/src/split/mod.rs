//! Cuts a kernel at its barriers into regions, so that a work-group can run as one loop over its
//! work-items for each region. It knows nothing of any target.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use crate::ir::{Function, Place, Region, Slot, Ty};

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
