//! The contract between generated kernels and whoever launches them.
//!
//! A stoppable kernel takes four more arguments: its [`Extent`], a [`Slice`], the *control block* and the
//! *slots*. It is launched over [`Slice`]'s groups in one row, whatever the shape of the original range.
//!
//! Checkpoints store kernels that were built for this contract, so a change to it needs a new [`VERSION`].

/// Of this contract.
pub const VERSION: u32 = 1;

/// In the control block: a word that is not 0 once groups are to stop. If it is still 0 after a slice, all
/// groups of the slice have finished.
pub const STOP_AT: u64 = 0;

/// In the control block: an [`Entry`] for each slot. After the last comes a byte for each fresh group of the
/// slice, which is set if the group did not start.
pub const ENTRIES_AT: u64 = 128;

/// The station of a queued group that has not begun. Those of suspended groups are higher.
pub const FRESH: u32 = 1;

/// Where the words of one entry are.
pub struct Entry;

impl Entry {
    pub const BYTES: u64 = 20;
    /// 1 plus the number of the group that has the slot, or 0. Kernels never release a slot.
    pub const OWNER: u64 = 0;
    /// Where that group is suspended, or 0 once it has finished.
    pub const STATION: u64 = 4;
    /// How many marks it passed in this slice before it was suspended.
    pub const MARKS: u64 = 8;
    /// In entry `n`, the slot and the number of the `n`th queued group.
    pub const QUEUED_SLOT: u64 = 12;
    pub const QUEUED_GROUP: u64 = 16;
}

/// The whole launch, of which a device is given a part. Passed as a `ulong16`.
#[derive(Debug, Clone, Copy)]
pub struct Extent {
    /// For a plain kernel, the id of the part's first group.
    pub origin: [u64; 3],
    pub groups: [u64; 3],
    pub offset: [u64; 3],
    pub global: [u64; 3],
}

impl Extent {
    pub(super) const ORIGIN: u8 = 0;
    pub(super) const GROUPS: u8 = 3;
    pub(super) const OFFSET: u8 = 6;
    pub(super) const GLOBAL: u8 = 9;

    pub fn to_bytes(self) -> Vec<u8> {
        let lanes = [self.origin, self.groups, self.offset, self.global].into_iter().flatten();
        lanes.chain([0; 4]).flat_map(u64::to_le_bytes).collect()
    }
}

/// What one launch of a stoppable kernel does. Passed as a `uint4`. Groups are numbered with dimension 0
/// changing fastest.
#[derive(Debug, Clone, Copy)]
pub struct Slice {
    /// How many queued groups come first.
    pub queued: u32,
    /// The fresh groups that follow them are numbered from here.
    pub first_fresh: u32,
    pub slots: u32,
    /// A work-item that has passed so many marks stops all groups.
    pub budget: u32,
}

impl Slice {
    pub fn to_bytes(self) -> Vec<u8> {
        let lanes = [self.queued, self.first_fresh, self.slots, self.budget];
        lanes.into_iter().flat_map(u32::to_le_bytes).collect()
    }
}
