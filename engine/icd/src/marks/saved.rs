//! The table of objects that a mark stores. Objects name each other by their numbers.
//!
//! Checkpoints hold it in `postcard` form, which has no optional fields. So any change to these types or to what
//! makes an [`Origin`] needs a new version, beside a reader for this one.

use std::sync::atomic::Ordering::Relaxed;

use clferry_protocol::Arg;
use clferry_protocol::wire::Times;
use opencl_sys::{CL_COMPLETE, CL_CONTEXT_PLATFORM, CL_OUT_OF_HOST_MEMORY};
use serde::{Deserialize, Serialize};

use super::numbers::KIND_SHIFT;
use super::origin::{Origin, Tally, code_of};
use crate::api::kernel;
use crate::api::mapping::Mapping;
use crate::state::State;
use crate::table::{Entry, Id, Object, Table};
use crate::{Result, link};

const MAGIC: &[u8] = b"clferry objects 1\n";
/// A mark is the magic and the size of the program's state, then that state, and then the table.
pub const HEAD: usize = MAGIC.len() + size_of::<u64>();
/// Leaves as many numbers for later objects.
const MOST_MADE: u64 = 1 << (KIND_SHIFT - 1);

#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub made: Tally,
    pub set_up: Tally,
    pub allocations: u32,
    pub device_types: Vec<u64>,
    pub contexts: Records<Context>,
    pub queues: Records<Queue>,
    pub buffers: Records<Buffer>,
    pub programs: Records<Program>,
    pub kernels: Records<Kernel>,
    pub events: Records<Event>,
}

#[derive(Serialize, Deserialize)]
pub struct Records<T> {
    pub made: u64,
    /// By number, so a buffer comes before its parts.
    pub live: Vec<Record<T>>,
}

#[derive(Serialize, Deserialize)]
pub struct Record<T> {
    pub number: u64,
    pub references: u32,
    pub origin: Option<Origin>,
    pub object: T,
}

#[derive(Serialize, Deserialize)]
pub struct Context {
    pub devices: Vec<u32>,
    /// The platform's value is 0.
    pub properties: Option<Vec<[isize; 2]>>,
}

#[derive(Serialize, Deserialize)]
pub struct Queue {
    pub context: u64,
    pub device: u32,
    pub properties: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Buffer {
    pub context: u64,
    pub parent: Option<u64>,
    pub flags: u64,
    pub allocation: u32,
    pub offset: u64,
    pub size: u64,
    /// Those of the set-up that are left.
    pub mappings: Vec<(u64, u64, bool)>,
}

#[derive(Serialize, Deserialize)]
pub struct Program {
    pub context: u64,
    pub source: Option<Vec<u8>>,
    pub builds: Vec<Build>,
    pub code: Vec<Vec<[u8; 32]>>,
}

#[derive(Serialize, Deserialize)]
pub struct Build {
    pub device: u32,
    pub status: i32,
    pub options: String,
    pub log: String,
    pub binary: Vec<u8>,
    pub is_executable: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Kernel {
    pub program: u64,
    pub name: String,
    pub identity: [u8; 32],
    pub args: Vec<Argument>,
}

#[derive(Serialize, Deserialize)]
pub enum Argument {
    Unset,
    Value(Vec<u8>),
    Local(u64),
    Null,
    Buffer(u64),
}

#[derive(Serialize, Deserialize)]
pub struct Event {
    pub context: u64,
    pub queue: Option<u64>,
    pub kind: u32,
    pub status: i32,
    pub times: Option<[u64; 4]>,
}

impl Saved {
    pub fn of(state: &State) -> Self {
        let context = |id| number(&state.contexts, id);
        let property =
            |&[name, value]: &[isize; 2]| [name, if name == CL_CONTEXT_PLATFORM { 0 } else { value }];
        Self {
            made: state.marks.made,
            set_up: state.marks.set_up.unwrap_or_default(),
            allocations: state.allocations,
            device_types: link::devices().iter().map(|device| device.asked_type.load(Relaxed)).collect(),
            contexts: records(&state.contexts, |it| Context {
                devices: it.devices.iter().map(|device| device.slot.0).collect(),
                properties: it.properties.as_ref().map(|pairs| pairs.iter().map(property).collect()),
            }),
            queues: records(&state.queues, |it| Queue {
                context: context(it.place.context),
                device: it.place.device.slot.0,
                properties: it.properties,
            }),
            buffers: records(&state.buffers, |it| Buffer {
                context: context(it.context),
                parent: it.parent.map(|id| number(&state.buffers, id)),
                flags: it.flags,
                allocation: it.view.allocation.0,
                offset: it.view.offset,
                size: it.view.size,
                mappings: it.mappings.iter().map(mapping).collect(),
            }),
            programs: records(&state.programs, |it| Program {
                context: context(it.context),
                source: it.source.clone(),
                builds: Vec::from_iter(it.builds.iter().map(|build| Build {
                    device: build.device.slot.0,
                    status: build.status,
                    options: build.options.clone(),
                    log: build.log.clone(),
                    binary: build.binary.to_vec(),
                    is_executable: build.code.is_some(),
                })),
                code: code_of(it),
            }),
            kernels: records(&state.kernels, |it| Kernel {
                program: number(&state.programs, it.program),
                name: it.name.to_string(),
                identity: it.info().identity,
                args: it
                    .args
                    .iter()
                    .map(|it| it.as_ref().map_or(Argument::Unset, |it| argument(state, it)))
                    .collect(),
            }),
            events: records(&state.events, |it| {
                let Times { queued, submitted, started, ended } = it.times;
                Event {
                    context: context(it.context),
                    queue: it.queue.map(|id| number(&state.queues, id)),
                    kind: it.kind,
                    status: it.status,
                    times: it.is_timed.then_some([queued, submitted, started, ended]),
                }
            }),
        }
    }

    pub fn pack(&self, program_state: &[u8]) -> Result<Vec<u8>> {
        let table = postcard::to_allocvec(self).map_err(|_| CL_OUT_OF_HOST_MEMORY)?;
        let mut bytes = super::room_for(HEAD + program_state.len() + table.len())?;
        let size = (program_state.len() as u64).to_le_bytes();
        [MAGIC, &size, program_state, &table].iter().for_each(|part| bytes.extend_from_slice(part));
        Ok(bytes)
    }

    /// Gives the size of the program's state too.
    pub fn unpack(bytes: &[u8]) -> Result<(Self, usize), String> {
        let rest = bytes.strip_prefix(MAGIC).ok_or("it was made by a newer clferry")?;
        let unpacked = rest.split_first_chunk().and_then(|(size, rest)| {
            let size = u64::from_le_bytes(*size) as usize;
            Some((postcard::from_bytes(rest.get(size..)?).ok().filter(Self::is_sound)?, size))
        });
        unpacked.ok_or_else(|| "its table of OpenCL objects is damaged".into())
    }

    /// Whether calls could have made such objects.
    fn is_sound(&self) -> bool {
        let Self { contexts, queues, buffers, programs, kernels, events, .. } = self;
        let has_place = |buffer: &Buffer| match buffer.parent {
            None => buffer.offset == 0 && buffer.allocation < self.allocations,
            Some(parent) => buffers.numbered(parent).is_some_and(|whole| {
                let is_inside = buffer.offset.checked_add(buffer.size).is_some_and(|end| end <= whole.size);
                whole.parent.is_none() && whole.allocation == buffer.allocation && is_inside
            }),
        };
        contexts.are_sound(|context| !context.devices.is_empty())
            && queues.are_sound(|_| true)
            && buffers.are_sound(has_place)
            && programs.are_sound(|_| true)
            && kernels.are_sound(|_| true)
            && events.are_sound(|event| event.queue.is_none() || event.status <= CL_COMPLETE)
    }
}

impl<T> Records<T> {
    fn are_sound(&self, is_sound: impl Fn(&T) -> bool) -> bool {
        self.made < MOST_MADE
            && self.live.is_sorted_by(|one, next| one.number < next.number)
            && self.live.iter().all(|record| record.number <= self.made && is_sound(&record.object))
    }

    fn numbered(&self, number: u64) -> Option<&T> {
        let index = self.live.binary_search_by_key(&number, |record| record.number).ok()?;
        Some(&self.live[index].object)
    }
}

pub fn mapping(mapping: &Mapping) -> (u64, u64, bool) {
    (mapping.view.offset, mapping.view.size, mapping.is_written)
}

fn argument(state: &State, argument: &kernel::Argument) -> Argument {
    match (&argument.value, argument.buffer) {
        (Arg::Value(bytes), _) => Argument::Value(bytes.clone()),
        (&Arg::Local(bytes), _) => Argument::Local(bytes),
        (Arg::Buffer(_), None) => Argument::Null,
        (&Arg::Buffer(view), Some(id)) => {
            let live = state.buffers.get(id).ok().filter(|buffer| buffer.view == view);
            live.map_or(Argument::Unset, |buffer| Argument::Buffer(buffer.number))
        }
    }
}

fn number<T: Object>(table: &Table<T>, id: Id<T>) -> u64 {
    table.get(id).map_or(0, |entry| entry.number)
}

fn records<T: Object, S>(table: &Table<T>, save: impl Fn(&Entry<T>) -> S) -> Records<S> {
    let live = table.iter().map(|(_, entry)| Record {
        number: entry.number,
        references: entry.references,
        origin: entry.origin.clone(),
        object: save(entry),
    });
    Records { made: table.made, live: live.collect() }
}
