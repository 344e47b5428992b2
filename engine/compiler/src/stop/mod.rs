//! Makes kernels that can be suspended on one device and resumed on another. `docs/stop-code.md` describes how.
//!
//! It knows nothing of any target. Its output is OpenCL C, which every device builds as it would a user's.

pub mod abi;
mod addresses;
mod blocks;
mod build;
pub(crate) mod convergence;
mod effort;
mod ids;
mod luggage;
pub(crate) mod outline;
mod pace;
mod protocol;
mod record;
mod serial;
mod spinning;
mod stations;
mod survey;
pub(crate) mod turnstile;
mod weave;

use std::collections::BTreeSet;

use cranelift_entity::PrimaryMap;
use serde::{Deserialize, Serialize};

pub use self::blocks::Usage;
pub use self::effort::{Estimate, Facts};
pub use self::pace::{Pacing, STRIP};
pub use self::survey::Survey;

use self::addresses::{Addresses, Tags};
use self::luggage::Packer;
use self::protocol::Words;
use self::record::Record;
use self::stations::Station;
use crate::analysis::{Cfg, Loops};
use crate::ir::{Block, Function, Module, Place, Space, verify};
use crate::{Clang, CompileError, back};

/// The kernels of one source.
#[derive(Debug, Clone)]
pub struct Kernels(pub(crate) Module);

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

impl Kernels {
    /// `source` is self-contained.
    pub fn import(clang: &Clang, source: &str, options: &str) -> Result<Self, CompileError> {
        crate::normalized(clang, source, options).map(Self)
    }

    pub fn survey(&self) -> Vec<Survey> {
        self.0.kernels().map(|(_, kernel)| Survey::new(&self.0, &outlined(kernel).0)).collect()
    }

    /// In the order of [`Self::survey`].
    pub fn usages(&self) -> Vec<Usage> {
        self.0.kernels().map(|(_, kernel)| Usage::new(&self.0, kernel)).collect()
    }

    /// OpenCL C in which no kernel can stop, but any box of groups can be launched by itself.
    pub fn plain(&self) -> Result<String, CompileError> {
        back::opencl::emit(&self.in_parts())
    }

    /// As [`Self::plain`], for buffers of which only a block is there. After its extent, if it has one, each kernel
    /// takes a `ulong` for each buffer: minus the offset at which the block begins.
    pub fn on_blocks(&self) -> Result<String, CompileError> {
        let mut module = self.in_parts();
        module.functions.values_mut().for_each(blocks::allow_blocks);
        back::opencl::emit(&module)
    }

    fn in_parts(&self) -> Module {
        let mut module = self.0.clone();
        for (kernel, survey) in module.functions.values_mut().zip(self.survey()) {
            if survey.takes_extent {
                ids::allow_parts(kernel);
            }
        }
        module
    }

    pub fn stoppable(&self, name: &str, variant: &Variant) -> Result<Stoppable, CompileError> {
        let found = self.0.kernels().find(|(_, kernel)| kernel.name == name);
        let (_, kernel) =
            found.ok_or_else(|| CompileError::Internal(format!("there is no kernel {name}")))?;
        let mut module = Module {
            functions: PrimaryMap::new(),
            globals: self.0.globals.clone(),
            files: self.0.files.clone(),
        };
        // Local memory is saved in words.
        module
            .globals
            .values_mut()
            .filter(|it| it.space == Space::Local)
            .for_each(|it| it.align = it.align.max(4));

        let (mut kernel, exit) = outlined(kernel);
        if variant.is_ragged {
            outline::skip_padding(&mut kernel, exit);
        }
        let mut convergent = convergence::convergent_blocks(&module, &kernel);
        pace::pace(&mut kernel, &variant.pacing, &mut convergent);
        let stations = stations::stations(&mut kernel, &convergent);

        let addresses = Addresses::new(&module, &kernel, &Cfg::new(&kernel));
        let tags = Tags::add(&mut kernel, &addresses);
        let mut packer = Packer::new(&kernel, &addresses, &tags);
        let stations = stations.into_iter().filter(|_| addresses.escapes.is_empty());
        let stops: Vec<_> = stations.filter_map(|station| packer.pack(station)).collect();
        let escapes = addresses.escapes.iter().map(|(space, &place)| {
            at(&module, place, &format!("an address goes where it cannot be followed, into {space} memory"))
        });
        let blocked = packer
            .blocked
            .iter()
            .map(|&place| at(&module, place, "a value that was computed from an address is live"));
        let obstacles = escapes.chain(blocked).collect();

        let local_memory = luggage::local_memory(&module, &addresses, variant.local_bytes.iter().copied());
        let record =
            Record::new(&kernel, (&addresses, &tags), &stops, local_memory, variant.local.iter().product());
        let cfg = Cfg::new(&kernel);
        let loops = Loops::new(&kernel, &cfg);
        let spin_loops = spinning::spin_loops(&kernel, &cfg, &loops);
        let points = stops.iter().flat_map(|stop| {
            stop.points.iter().map(|point| StopPoint {
                place: point.place.map_or(name.into(), |place| module.describe(place)),
                is_waiting: matches!(stop.station, Station::Apart { vote, .. } if vote == Some(point.block)),
                is_spinning: loops.innermost(point.block).is_some_and(|id| spin_loops.contains_key(&id)),
            })
        });
        let points = points.collect();

        let words = Words::add_to(&mut module);
        let [starting, resuming] = [false, true].map(|resumes| {
            let mut woven = kernel.clone();
            weave::weave(&mut woven, words, &stops, &record, variant, resumes);
            woven
        });
        let serial = serial::serialize(&module, &resuming, variant.local);
        let mut emit = |kernel: Function| {
            module.functions = [kernel].into_iter().collect();
            verify(&module).map_err(|invalid| CompileError::Internal(invalid.to_string()))?;
            back::opencl::emit(&module)
        };
        Ok(Stoppable {
            version: abi::VERSION,
            resuming: emit(resuming)?,
            starting: emit(starting)?,
            serial: emit(serial)?,
            slot_bytes: record.bytes,
            points_at: record.rows_at,
            points,
            obstacles,
        })
    }
}

/// With the block that returns.
fn outlined(kernel: &Function) -> (Function, Block) {
    let mut kernel = kernel.clone();
    spinning::mark_beside_author(&mut kernel);
    let exit = outline::outline(&mut kernel);
    (kernel, exit)
}

fn at(module: &Module, place: Option<Place>, what: &str) -> String {
    place.map_or(what.into(), |place| format!("{what} at {}", module.describe(place)))
}
