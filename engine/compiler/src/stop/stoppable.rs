//! Takes a kernel through the passes that make it stoppable, in their order.

use std::collections::BTreeSet;

use cranelift_entity::PrimaryMap;
use serde::{Deserialize, Serialize};

use super::addresses::{Addresses, Tags};
use super::convergence::convergent_blocks;
use super::luggage::{Packer, Stop, local_memory};
use super::outline::skip_padding;
use super::pace::{Pacing, pace};
use super::protocol::Words;
use super::record::Record;
use super::serial::serialize;
use super::spinning::{holding_blocks, spin_loops};
use super::stations::{Station, stations};
use super::weave::weave;
use super::{abi, at, outlined};
use crate::analysis::{Cfg, Loops};
use crate::ir::{Function, Module, Place, Space, verify};
use crate::{CompileError, back};

/// What a stoppable kernel is specialized for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Variant {
    pub dimensions: u8,
    pub local: [u64; 3],
    /// The size of each `local` argument.
    pub local_bytes: Vec<u64>,
    pub pacing: Pacing,
    /// The local size does not divide the rows of the range. Only for a kernel that does not see its groups.
    pub is_ragged: bool,
}

/// A kernel that keeps the contract of [`abi`]. Checkpoints store this, so it only ever gains optional fields.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stoppable {
    /// The [`abi::VERSION`] that it was made for.
    pub version: u32,
    /// OpenCL C for any slice.
    pub resuming: String,
    /// Simpler OpenCL C for a slice with no queued group.
    pub starting: String,
    /// Like `resuming`, but without barriers: it is launched with one work-item for each group.
    pub serial: String,
    /// 0 if groups always run to their end.
    pub slot_bytes: u64,
    /// Where a slot has a word for each work-item: 1 plus an index into `points`, or 0 once it has finished.
    pub points_at: u64,
    pub points: Vec<StopPoint>,
    /// Why some marks could not be used.
    pub obstacles: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StopPoint {
    /// Such as `chain.cl:9`.
    pub place: String,
    /// The work-item is past that place, and waits for the rest of its group.
    pub is_waiting: bool,
    /// The place is in a loop that may be waiting for another group.
    #[serde(default)]
    pub is_spinning: bool,
}

impl Stoppable {
    pub(super) fn new(program: &Module, kernel: &Function, variant: &Variant) -> Result<Self, CompileError> {
        let mut module = without_functions(program);
        let (mut kernel, exit) = outlined(kernel);
        if variant.is_ragged {
            skip_padding(&mut kernel, exit);
        }
        let mut convergent = convergent_blocks(&module, &kernel);
        holding_blocks(&module, &kernel, &convergent)
            .into_iter()
            .for_each(|block| _ = convergent.remove(block));
        pace(&mut kernel, &variant.pacing, &mut convergent);
        let stations = stations(&mut kernel, &convergent);

        let addresses = Addresses::new(&module, &kernel, &Cfg::new(&kernel));
        let tags = Tags::add(&mut kernel, &addresses);
        let mut packer = Packer::new(&kernel, &addresses, &tags);
        let stations = stations.into_iter().filter(|_| addresses.escapes.is_empty());
        let stops: Vec<_> = stations.filter_map(|station| packer.pack(station)).collect();
        let local_memory = local_memory(&module, &addresses, variant.local_bytes.iter().copied());
        let record =
            Record::new(&kernel, (&addresses, &tags), &stops, local_memory, variant.local.iter().product());

        let words = Words::add_to(&mut module);
        let [starting, resuming] = [false, true].map(|resumes| {
            let mut woven = kernel.clone();
            weave(&mut woven, words, &stops, &record, variant, resumes);
            woven
        });
        let serial = serialize(&module, &resuming, variant.local);
        let mut emit = |kernel: Function| {
            module.functions = [kernel].into_iter().collect();
            verify(&module).map_err(|invalid| CompileError::Internal(invalid.to_string()))?;
            back::opencl::emit(&module)
        };
        Ok(Self {
            version: abi::VERSION,
            resuming: emit(resuming)?,
            starting: emit(starting)?,
            serial: emit(serial)?,
            slot_bytes: record.bytes,
            points_at: record.rows_at,
            points: describe_points(program, &kernel, &stops),
            obstacles: describe_obstacles(program, &addresses, &packer.blocked),
        })
    }

    /// Where the unfinished work-items stand, in a slot of a group of so many.
    pub fn points_in<'a>(&'a self, slot: &'a [u8], items: u64) -> impl Iterator<Item = &'a StopPoint> {
        let (words, _) = slot.get(self.points_at as usize..).unwrap_or_default().as_chunks();
        let point = |&word| self.points.get(u32::from_le_bytes(word).checked_sub(1)? as usize);
        words.iter().take(items as usize).filter_map(point)
    }

    /// Those of its marks, each once.
    pub fn places(&self) -> Vec<String> {
        let (marks, mut seen) = (self.points.iter().filter(|point| !point.is_waiting), BTreeSet::new());
        marks.map(|point| &point.place).filter(|&place| seen.insert(place)).cloned().collect()
    }
}

/// Its local variables are aligned, since local memory is saved in words.
fn without_functions(program: &Module) -> Module {
    let mut globals = program.globals.clone();
    globals.values_mut().filter(|it| it.space == Space::Local).for_each(|it| it.align = it.align.max(4));
    Module { functions: PrimaryMap::new(), globals, files: program.files.clone() }
}

fn describe_points(module: &Module, kernel: &Function, stops: &[Stop]) -> Vec<StopPoint> {
    let cfg = Cfg::new(kernel);
    let loops = Loops::new(kernel, &cfg);
    let spin_loops = spin_loops(kernel, &cfg, &loops);
    let points = stops.iter().flat_map(|stop| {
        stop.points.iter().map(|point| StopPoint {
            place: module.describe_or(point.place, &kernel.name),
            is_waiting: matches!(stop.station, Station::Apart { vote, .. } if vote == Some(point.block)),
            is_spinning: loops.innermost(point.block).is_some_and(|id| spin_loops.contains_key(&id)),
        })
    });
    points.collect()
}

fn describe_obstacles(module: &Module, addresses: &Addresses, blocked: &[Option<Place>]) -> Vec<String> {
    let escapes = addresses.escapes.iter().map(|(space, &place)| {
        at(module, place, &format!("an address goes where it cannot be followed, into {space} memory"))
    });
    let blocked =
        blocked.iter().map(|&place| at(module, place, "a value that was computed from an address is live"));
    escapes.chain(blocked).collect()
}
