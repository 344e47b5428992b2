//! What a command does to the devices, without all that may differ from run to run.

use std::borrow::Cow;
use std::fmt;

use clferry_protocol::wire::{Action, KernelInfo};
use clferry_protocol::{AllocationId, Arg, Range, View, Work};
use serde::{Deserialize, Serialize};

use crate::runs::program::buffer_of_program;

/// Checkpoints store its `postcard` form, so it only ever gains variants, at its end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Effect<'a> {
    /// Without an allocation if there was no room.
    Allocate {
        size: u64,
        allocation: Option<AllocationId>,
    },
    Write {
        to: View,
    },
    Read {
        from: View,
    },
    Copy {
        from: View,
        to: View,
    },
    Fill {
        to: View,
        pattern: Cow<'a, [u8]>,
    },
    Launch {
        kernel: Cow<'a, str>,
        code: [u8; 16],
        range: Range,
        args: Cow<'a, [Arg]>,
    },
    /// It has none, but the program may ask for its times.
    Timed,
}

impl<'a> Effect<'a> {
    /// `None` for an action without one. `kernel` is that of a launch.
    pub fn of(action: &'a Action, kernel: Option<&KernelInfo>) -> Option<Self> {
        Some(match action {
            Action::Nothing => return None,
            &Action::Write { to, .. } => Self::Write { to },
            &Action::Read { from, .. } => Self::Read { from },
            &Action::Work(Work::Copy { from, to }) => Self::Copy { from, to },
            Action::Work(Work::Fill { to, pattern }) => Self::Fill { to: *to, pattern: pattern.into() },
            Action::Work(Work::Launch(launch)) => Self::Launch {
                kernel: Cow::Borrowed(&launch.kernel),
                code: *kernel?.identity.first_chunk()?,
                range: launch.range,
                args: Cow::Borrowed(&launch.args),
            },
        })
    }

    /// How `now` differs from this, in words that can follow "command 7".
    pub fn difference(&self, now: &Effect) -> Option<String> {
        match (self, now) {
            // The run chooses the allocation.
            (Self::Allocate { size, .. }, Effect::Allocate { size: now, .. }) if size == now => None,
            _ if self == now => None,
            (
                Self::Launch { kernel, code, range, args },
                Effect::Launch { kernel: name, code: new_code, range: new_range, args: new_args },
            ) if kernel == name => {
                let changed = args.iter().zip(new_args.iter()).enumerate().find(|(_, (was, is))| was != is);
                let detail = match changed {
                    Some((index, (was, is))) if code == new_code => {
                        format!("argument {index} was {} and is now {}", Shown(was), Shown(is))
                    }
                    None if code == new_code => {
                        format!("range was {} and is now {}", Shown(range), Shown(new_range))
                    }
                    _ => "code has changed".into(),
                };
                Some(format!("launches {kernel}, whose {detail}"))
            }
            _ => Some(format!("was {self}, and is now {now}")),
        }
    }
}

impl fmt::Display for Effect<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Allocate { size, .. } => write!(f, "the creation of a buffer of {size} bytes"),
            Self::Write { to } => write!(f, "a write to {}", Shown(to)),
            Self::Read { from } => write!(f, "a read of {}", Shown(from)),
            Self::Copy { from, to } => write!(f, "a copy from {} to {}", Shown(from), Shown(to)),
            Self::Fill { to, pattern } => write!(f, "a fill of {} with {}", Shown(to), Shown(&**pattern)),
            Self::Launch { kernel, .. } => write!(f, "a launch of {kernel}"),
            Self::Timed => f.write_str("a marker with profiling"),
        }
    }
}

struct Shown<T>(T);

impl fmt::Display for Shown<&View> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let &View { allocation, offset, size } = self.0;
        write!(
            f,
            "bytes {offset}..{} of {}",
            offset.saturating_add(size),
            buffer_of_program(allocation, size).name
        )
    }
}

impl fmt::Display for Shown<&Range> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Range { dimensions, offset, global, local } = self.0;
        let used = ..usize::from(*dimensions).min(3);
        write!(f, "{:?} from {:?}", &global[used], &offset[used])?;
        local.iter().try_for_each(|local| write!(f, " in groups of {:?}", &local[used]))
    }
}

impl fmt::Display for Shown<&Arg> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Arg::Value(bytes) => Shown(&bytes[..]).fmt(f),
            Arg::Buffer(View::NULL) => f.write_str("null"),
            Arg::Buffer(view) => Shown(view).fmt(f),
            Arg::Local(bytes) => write!(f, "{bytes} bytes of local memory"),
        }
    }
}

/// As one little-endian number, which is how a scalar reads.
impl fmt::Display for Shown<&[u8]> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("0x")?;
        self.0.iter().rev().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
