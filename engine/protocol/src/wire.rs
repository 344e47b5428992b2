//! What the OpenCL library in a program asks of the run, and what it hears back.
//!
//! An [`AllocationId`] here is the process's own number for a buffer, in the order of creation. The run has others.

use serde::{Deserialize, Serialize};

use crate::{AllocationId, DeviceSlot, ProgramId, View, Work};

/// Holds the abstract name of the socket at which the run takes programs.
pub const SOCKET_VARIABLE: &str = "CLFERRY_PROGRAM_SOCKET";
/// Holds the path of the OpenCL library, for the runtime of marks.
pub const LIBRARY_VARIABLE: &str = "CLFERRY_LIBRARY";
/// What the library calls its platform.
pub const PLATFORM: &str = "clferry";
/// A sub-buffer starts at a multiple of this many bytes, which suits every driver.
pub const SUB_BUFFER_ALIGNMENT: u64 = 512;

/// Pairs a request with its reply. A process uses none twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ticket(pub u64);

pub type Request = (Ticket, Ask);
pub type Reply = (Ticket, Answer);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Ask {
    /// Answered with [`Answer::Devices`].
    Devices,
    /// Makes a buffer of zeros. Answered with [`Answer::Done`] or [`Answer::Full`].
    Allocate { buffer: AllocationId, size: u64, device: DeviceSlot },
    /// Takes effect once the commands that were sent before have ended. Not answered.
    Free { buffer: AllocationId },
    /// Answered with [`Answer::Built`].
    Build(Build),
    /// Undoes one build that gave this id, once the commands that were sent before have ended. Not answered.
    Forget { program: ProgramId },
    /// Answered with [`Answer::Ended`]. A valid command does not fail: the run ends instead.
    Enqueue(Enqueued),
    /// Makes these bytes what a restart restores. Every command must have ended. Answered with [`Answer::Done`].
    Mark { state: Host },
    /// Says that the set-up is over. Every command must have ended. Answered with [`Answer::Done`] unless this is a
    /// restart from a mark. Then it is [`Answer::Restored`], and the process has the buffers that it had at that
    /// mark, under their numbers of then, and no others.
    Restore,
    /// Copies out as much as fits of the state that [`Ask::Restore`] has restored, or will. Answered with
    /// [`Answer::Restored`], or with [`Answer::Done`] if there is none.
    Recall { into: Host },
    /// For the user and the run's log. Not answered.
    Notice(String),
    /// Fails the run without a checkpoint, and has the program killed. Not answered.
    Fail(String),
}

/// It starts after the earlier commands of its device, those in `after`, and those that share a buffer with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Enqueued {
    pub device: DeviceSlot,
    /// Commands that were sent earlier. Those of the same device need not be named.
    pub after: Vec<Ticket>,
    /// Whether the program can ask for its [`Times`], so that a restart has to repeat them.
    pub is_timed: bool,
    pub action: Action,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// Only waits.
    Nothing,
    Write {
        to: View,
        from: Host,
    },
    Read {
        from: View,
        into: Host,
    },
    Work(Work),
}

/// Memory of the program, which must stay as it is until the reply: `slices` times `rows` runs of `row_bytes`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    pub address: u64,
    pub row_bytes: u64,
    pub rows: u64,
    pub row_pitch: u64,
    pub slices: u64,
    pub slice_pitch: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Done,
    /// By slot.
    Devices(Vec<VirtualDevice>),
    Full,
    Built(Result<Built, BuildFailure>),
    Ended(Times),
    Restored {
        state_bytes: u64,
    },
}

/// In nanoseconds, by one clock for all devices.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Times {
    pub queued: u64,
    pub submitted: u64,
    pub started: u64,
    pub ended: u64,
}

/// What a program is told of a slot, wherever that moves. Checkpoints store this, so it only ever gains optional fields.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct VirtualDevice {
    pub name: String,
    /// Of the device that the run began on.
    pub kind: VirtualKind,
    pub compute_units: u32,
    pub clock_mhz: u32,
    pub memory_bytes: u64,
    pub max_buffer_bytes: u64,
    pub local_memory_bytes: u64,
    pub max_constant_bytes: u64,
    pub max_group_size: u64,
    pub max_group_extent: [u64; 3],
    /// The size of group that every kernel can have. Up to `max_group_size` works for most.
    pub kernel_group_size: u64,
    pub doubles: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum VirtualKind {
    Gpu,
    Cpu,
    Accelerator,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Build {
    Source {
        source: String,
        options: String,
        /// The bytes of the path that includes are relative to.
        folder: Vec<u8>,
        /// Names that an `#include` can use, with their text.
        headers: Vec<(String, String)>,
        /// As `clCompileProgram`: what is declared need not be defined.
        only_compile: bool,
    },
    /// Makes an executable of any binary.
    Binary { binary: Vec<u8>, options: String },
    /// Makes an executable or, with `-create-library`, a library.
    Link { binaries: Vec<Vec<u8>>, options: String },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Built {
    /// Starts with a [`BinaryKind::magic`], and suits every device.
    pub binary: Vec<u8>,
    pub log: String,
    /// Present for an executable.
    pub program: Option<ProgramId>,
    pub kernels: Vec<KernelInfo>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum BuildFailure {
    Options { log: String },
    Binary,
    Rejected { log: String },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum BinaryKind {
    Object,
    Library,
    Executable,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KernelInfo {
    pub name: String,
    /// The same for the same reachable code, whatever else its source holds.
    pub identity: [u8; 32],
    pub params: Vec<ParamInfo>,
    pub required_group: Option<[u64; 3]>,
    /// As `CL_KERNEL_ATTRIBUTES` gives them.
    pub attributes: String,
    /// What it declares for itself.
    pub local_memory_bytes: u64,
    pub private_memory_bytes: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ParamInfo {
    pub name: String,
    /// As `CL_KERNEL_ARG_TYPE_NAME` gives it.
    pub type_name: String,
    pub space: Space,
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
    /// Of a value, if it is known.
    pub bytes: Option<u64>,
    /// The ranges of a value's bytes that belong to no field or lane.
    pub padding: Vec<std::ops::Range<u64>>,
    /// Whether it is a buffer that the kernel may write.
    pub may_write: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Space {
    /// A value.
    Private,
    Global,
    Constant,
    Local,
}

impl BinaryKind {
    /// Programs store binaries, so these bytes and what follows them stay readable.
    pub fn magic(self) -> &'static [u8] {
        match self {
            Self::Object => b"clferry object 1\n",
            Self::Library => b"clferry library 1\n",
            Self::Executable => b"clferry executable 1\n",
        }
    }

    pub fn of(binary: &[u8]) -> Option<Self> {
        [Self::Object, Self::Library, Self::Executable]
            .into_iter()
            .find(|kind| binary.starts_with(kind.magic()))
    }
}

impl Host {
    pub fn contiguous(address: u64, bytes: u64) -> Self {
        Self { address, row_bytes: bytes, rows: 1, row_pitch: bytes, slices: 1, slice_pitch: bytes }
    }

    /// `None` if there are too many to count.
    pub fn bytes(&self) -> Option<u64> {
        self.row_bytes.checked_mul(self.rows)?.checked_mul(self.slices)
    }

    /// The address and length of each run that holds some of `length` bytes from `offset` on.
    pub fn runs(self, mut offset: u64, length: u64) -> impl Iterator<Item = (u64, u64)> {
        let end = offset.saturating_add(length).min(self.bytes().unwrap_or_default());
        std::iter::from_fn(move || {
            (offset < end).then(|| {
                let (row, column) = (offset / self.row_bytes, offset % self.row_bytes);
                let steps =
                    [(row / self.rows, self.slice_pitch), (row % self.rows, self.row_pitch), (column, 1)];
                let step = |address: u64, (count, pitch): (u64, u64)| {
                    address.wrapping_add(count.wrapping_mul(pitch))
                };
                let length = (self.row_bytes - column).min(end - offset);
                offset += length;
                (steps.into_iter().fold(self.address, step), length)
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_follow_rows_and_slices() {
        let host = Host { address: 1000, row_bytes: 4, rows: 2, row_pitch: 10, slices: 2, slice_pitch: 100 };
        assert_eq!(Vec::from_iter(host.runs(3, 8)), [(1003, 1), (1010, 4), (1100, 3)]);
        assert_eq!(Vec::from_iter(host.runs(14, 50)), [(1112, 2)]);
        assert_eq!(Host::contiguous(8, 0).runs(0, 1).count(), 0);
    }
}
