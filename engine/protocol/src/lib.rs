//! The commands that a run executes.
//!
//! A run is a stream of these, whoever produces it. Checkpoints, migration and telemetry see only
//! the stream, so they work for every producer.

// The two ends of these are always of one build, so they are no interface.
#[doc(hidden)]
pub mod channel;
#[doc(hidden)]
pub mod wire;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A command's place in its stream. Ids only grow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommandId(pub u64);

/// A block of device memory. It keeps its id when it moves to another device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AllocationId(pub u32);

/// A built program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProgramId(pub u32);

/// A device as the producer sees it. The run binds each slot to a real device, and a migration
/// binds it anew.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DeviceSlot(pub u32);

impl DeviceSlot {
    /// The run's own device.
    pub const HOME: Self = Self(0);
}

/// A range of bytes within an allocation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct View {
    pub allocation: AllocationId,
    pub offset: u64,
    pub size: u64,
}

impl View {
    /// As a kernel's argument, a null pointer.
    pub const NULL: Self = Self { allocation: AllocationId(u32::MAX / 2), offset: 0, size: 0 };

    /// The first `size` bytes of an allocation.
    pub fn whole(allocation: AllocationId, size: u64) -> Self {
        Self { allocation, offset: 0, size }
    }

    /// At most `size` bytes, starting `offset` bytes into this view.
    pub fn slice(self, offset: u64, size: u64) -> Self {
        let offset = offset.min(self.size);
        Self { offset: self.offset + offset, size: size.min(self.size - offset), ..self }
    }
}

/// OpenCL C source that needs no other file, and its build options.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub source: String,
    pub options: String,
}

#[derive(Debug)]
pub struct Command<'host> {
    pub id: CommandId,
    /// The commands that must have ended before this one starts, beside the earlier ones that write an
    /// allocation which it uses, or use one which it writes.
    pub after: Vec<CommandId>,
    pub device: DeviceSlot,
    pub op: Op<'host>,
}

/// What a command does. Only [`Op::Queue`] may still be under way once the run has taken it.
#[derive(Debug)]
pub enum Op<'host> {
    /// Makes an allocation of zeros.
    Allocate {
        allocation: AllocationId,
        size: u64,
    },
    Build {
        program: ProgramId,
        text: &'host Program,
    },
    Write {
        to: View,
        data: &'host [u8],
    },
    Read {
        from: View,
        into: &'host mut [u8],
    },
    Queue(&'host Work),
}

/// What a device does by itself, without host memory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Work {
    Copy {
        from: View,
        to: View,
    },
    /// Repeats `pattern`, whose length is a power of two up to 128 that divides the view.
    Fill {
        to: View,
        pattern: Vec<u8>,
    },
    Launch(Launch),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub program: ProgramId,
    pub kernel: Arc<str>,
    pub range: Range,
    pub args: Vec<Arg>,
}

/// The work-items of a launch. Past `dimensions`, sizes are 1 and offsets 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Range {
    pub dimensions: u8,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    /// `None` leaves the size of a work-group to the device.
    pub local: Option<[u64; 3]>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Arg {
    /// A scalar, vector or struct, laid out as the kernel reads it.
    Value(Vec<u8>),
    Buffer(View),
    /// This many bytes of local memory.
    Local(u64),
}

impl Work {
    /// Every view that the work may read or write.
    pub fn views(&self) -> Vec<View> {
        match self {
            Self::Copy { from, to } => vec![*from, *to],
            Self::Fill { to, .. } => vec![*to],
            Self::Launch(launch) => launch.args.iter().filter_map(Arg::view).collect(),
        }
    }
}

impl Arg {
    fn view(&self) -> Option<View> {
        match self {
            Self::Buffer(view) => Some(*view).filter(|&view| view != View::NULL),
            Self::Value(_) | Self::Local(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_never_leaves_its_view() {
        let view = View { allocation: AllocationId(1), offset: 100, size: 50 };
        assert_eq!(view.slice(10, 20), View { offset: 110, size: 20, ..view });
        assert_eq!(view.slice(40, 20), View { offset: 140, size: 10, ..view });
        assert_eq!(view.slice(60, 20), View { offset: 150, size: 0, ..view });
    }
}
