//! The job inside a checkpoint.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;

use atomic_write_file::AtomicWriteFile;
use clferry_protocol::AllocationId;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::program::{JOURNAL_BLOBS, ProgramState, SavedProgram, buffer_of_program};
use super::{Options, RunError};
use crate::checkpoint::{CHUNK, Checkpoint, Summary};
use crate::device::DeviceInfo;
use crate::event::Histogram;
use crate::launch::{StoppedKernel, Suspended};
use crate::npy;
use crate::workload::{BufferInfo, Params, Plan, Position, StepTime, StoredPlan, Workload};

/// A checkpoint's `state`: with its blobs, all that a restart needs. It only ever gains optional fields.
#[derive(Serialize, Deserialize)]
pub struct JobState<Producer = ProducerState> {
    #[serde(flatten)]
    pub producer: Producer,
    /// The device of each slot that the job names.
    pub devices: Vec<DeviceInfo>,
    /// The execution times of the launches so far.
    pub kernels: BTreeMap<String, Histogram>,
    pub options: Options,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum ProducerState {
    Workload(Box<WorkloadState>),
    Program { program: Box<ProgramState> },
}

#[derive(Serialize, Deserialize)]
pub struct WorkloadState {
    pub workload: StoredPlan,
    #[serde(flatten)]
    pub standing: Standing,
    /// How many `attachment/N` blobs there are.
    pub attachments: usize,
}

/// Where a job is in its workload.
#[derive(Clone, Serialize, Deserialize)]
pub struct Standing {
    pub position: Position,
    /// How far the launch at `position` has come, if it is cut.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspended: Option<Suspended>,
    /// The launches before `position` that are cut, oldest first. No step since depends on them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<CutLaunch>,
    /// Of the `timed` steps that have begun.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub times: Vec<StepTime>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CutLaunch {
    pub position: Position,
    pub suspended: Suspended,
}

impl Standing {
    /// Every cut launch, oldest first, with the name of the blob for the records of its suspended groups.
    pub fn cuts(&mut self) -> impl Iterator<Item = (String, &mut Suspended)> {
        let earlier = self.earlier.iter_mut().enumerate();
        let earlier = earlier.map(|(index, cut)| (format!("suspended/{index}"), &mut cut.suspended));
        earlier.chain(self.suspended.as_mut().map(|suspended| ("suspended".into(), suspended)))
    }
}

pub fn allocation_blob(allocation: AllocationId) -> String {
    format!("allocation/{}", allocation.0)
}

pub fn attachment_blob(index: usize) -> String {
    format!("attachment/{index}")
}

fn unknown_job(problem: &str) -> RunError {
    RunError::UnknownJob(serde::de::Error::custom(problem))
}

/// An open checkpoint. Its bytes are checked as they are read.
pub struct SavedJob {
    pub(crate) checkpoint: Checkpoint,
    pub(crate) state: JobState<Content>,
}

pub(crate) enum Content {
    /// The plan is without its attachments.
    Workload(Box<WorkloadState>, Box<Plan>),
    Program(Box<ProgramState>),
}

impl Content {
    fn read(state: &serde_json::Value) -> Result<Self, RunError> {
        if let Some(program) = state.get("program") {
            return Ok(Self::Program(Deserialize::deserialize(program).map_err(RunError::UnknownJob)?));
        }
        let state = WorkloadState::deserialize(state).map_err(RunError::UnknownJob)?;
        let plan = Plan::restore(state.workload.clone(), Vec::new())?;
        plan.validate(&state.standing.position)?;
        state.standing.earlier.iter().try_for_each(|cut| plan.validate(&cut.position))?;
        Ok(Self::Workload(state.into(), plan.into()))
    }

    fn slots(&self) -> usize {
        match self {
            Self::Workload(_, plan) => 1 + plan.workload().placements().len(),
            Self::Program(program) => program.devices.len().max(1),
        }
    }
}

impl SavedJob {
    /// Opens a self-contained checkpoint file.
    pub fn open(file: &Path) -> Result<Self, RunError> {
        Self::new(Checkpoint::open_file(file)?)
    }

    pub(crate) fn new(checkpoint: Checkpoint) -> Result<Self, RunError> {
        let JobState::<IgnoredAny> { devices, kernels, options, .. } =
            Deserialize::deserialize(checkpoint.state()).map_err(RunError::UnknownJob)?;
        let state = JobState { producer: Content::read(checkpoint.state())?, devices, kernels, options };
        if state.devices.len() != state.producer.slots() {
            return Err(unknown_job("its devices do not match its steps"));
        }
        Ok(Self { checkpoint, state })
    }

    pub fn summary(&self) -> &Summary {
        self.checkpoint.summary()
    }

    pub fn format_version(&self) -> u32 {
        self.checkpoint.format_version()
    }

    /// A program has none.
    pub fn params(&self) -> &Params {
        static NONE: LazyLock<Params> = LazyLock::new(Params::default);
        self.workload().map_or(&NONE, Workload::params)
    }

    /// Present if the job is a program.
    pub fn program(&self) -> Option<SavedProgram> {
        let Content::Program(state) = &self.state.producer else { return None };
        let journal = self.checkpoint.blobs().filter(|(name, _)| JOURNAL_BLOBS.contains(name));
        Some(state.describe(journal.map(|(_, size)| size).sum()))
    }

    /// How many launches were done.
    pub fn launches(&self) -> u64 {
        self.state.kernels.values().map(Histogram::count).fold(0, u64::saturating_add)
    }

    pub fn buffers(&self) -> Vec<BufferInfo> {
        self.named().into_iter().map(|(buffer, _)| buffer).collect()
    }

    pub fn buffer(&self, name: &str) -> Result<BufferInfo, RunError> {
        Ok(self.find(name)?.0)
    }

    /// Where a launch was cut, if one was. Of several, the oldest.
    pub fn stopped_kernel(&self) -> Result<Option<StoppedKernel>, RunError> {
        Ok(self.stopped_kernels()?.into_iter().next())
    }

    /// Every launch that was cut, oldest first.
    pub fn stopped_kernels(&self) -> Result<Vec<StoppedKernel>, RunError> {
        let describe = |(_, suspended): (_, &mut Suspended)| suspended.describe();
        Ok(match &self.state.producer {
            Content::Workload(state, _) => self.standing(state)?.cuts().map(describe).collect(),
            Content::Program(state) => self.program_state(state)?.cuts().map(describe).collect(),
        })
    }

    /// Checks every stored byte.
    pub fn verify(&self) -> Result<(), RunError> {
        Ok(self.checkpoint.verify()?)
    }

    /// Streams a self-contained copy, and gives its size.
    pub fn export(&self, to: &mut dyn Write) -> Result<u64, RunError> {
        Ok(self.checkpoint.export(to)?)
    }

    /// Writes a self-contained copy in one step, and gives its size.
    pub fn export_to(&self, file: &Path) -> Result<u64, RunError> {
        Ok(self.checkpoint.export_to(file)?)
    }

    /// Hands a buffer's little-endian bytes to `consume`, in order and in whole elements.
    pub fn read_buffer(&self, name: &str, consume: &mut dyn FnMut(&[u8])) -> Result<(), RunError> {
        self.read_blob(&allocation_blob(self.find(name)?.1), |bytes| {
            consume(bytes);
            Ok(())
        })
    }

    /// Writes a buffer as a `.npy` file.
    pub fn save_buffer(&self, name: &str, file: &Path) -> Result<(), RunError> {
        let (buffer, allocation) = self.find(name)?;
        let mut out = AtomicWriteFile::open(file).map_err(RunError::at(file))?;
        npy::write_header(&mut out, buffer.scalar, &buffer.shape).map_err(RunError::at(file))?;
        self.read_blob(&allocation_blob(allocation), |bytes| {
            out.write_all(bytes).map_err(RunError::at(file))
        })?;
        out.commit().map_err(RunError::at(file))
    }

    pub(crate) fn workload(&self) -> Option<&Workload> {
        if let Content::Workload(_, plan) = &self.state.producer { Some(plan.workload()) } else { None }
    }

    pub(crate) fn fingerprint(&self) -> String {
        match &self.state.producer {
            Content::Workload(_, plan) => plan.workload().fingerprint(),
            Content::Program(program) => program.invocation.fingerprint(),
        }
    }

    /// The plan, complete enough to run to its end.
    pub(crate) fn full_plan(&self, state: &WorkloadState) -> Result<Plan, RunError> {
        let read = |index| self.whole_blob(&attachment_blob(index));
        let attachments = (0..state.attachments).map(read).collect::<Result<_, RunError>>()?;
        Ok(Plan::restore(state.workload.clone(), attachments)?)
    }

    /// With the records of its cut launches.
    pub(crate) fn standing(&self, state: &WorkloadState) -> Result<Standing, RunError> {
        let mut standing = state.standing.clone();
        self.fill_in(standing.cuts()).map(|()| standing)
    }

    /// The same for a program.
    pub(crate) fn program_state(&self, state: &ProgramState) -> Result<ProgramState, RunError> {
        let mut state = state.clone();
        self.fill_in(state.cuts()).map(|()| state)
    }

    fn fill_in<'a>(
        &self,
        mut cuts: impl Iterator<Item = (String, &'a mut Suspended)>,
    ) -> Result<(), RunError> {
        cuts.try_for_each(|(blob, suspended)| {
            if !suspended.is_possible() {
                return Err(unknown_job("a cut launch has impossible work-groups"));
            }
            self.whole_blob(&blob).map(|records| suspended.records = records)
        })
    }

    fn named(&self) -> Vec<(BufferInfo, AllocationId)> {
        match &self.state.producer {
            Content::Workload(state, plan) => plan.named(&state.standing.position),
            Content::Program(program) => {
                program.allocations.iter().map(|&(id, size)| (buffer_of_program(id, size), id)).collect()
            }
        }
    }

    pub(crate) fn whole_blob(&self, name: &str) -> Result<Vec<u8>, RunError> {
        // Chunks of zeros take no room, so a small file can name more than any memory holds.
        let (mut whole, size) = (Vec::new(), self.checkpoint.blob(name)?.size());
        whole
            .try_reserve_exact(size as usize)
            .map_err(|_| unknown_job(&format!("the {size} bytes of {name:?} do not fit in memory")))?;
        self.read_blob(name, |bytes| {
            whole.extend_from_slice(bytes);
            Ok(())
        })?;
        Ok(whole)
    }

    fn find(&self, name: &str) -> Result<(BufferInfo, AllocationId), RunError> {
        self.named().into_iter().find(|(buffer, _)| buffer.name == name).ok_or_else(|| {
            let present = self.buffers().into_iter().map(|buffer| buffer.name).collect();
            RunError::UnknownBuffer { name: name.to_owned(), present }
        })
    }

    fn read_blob(
        &self,
        name: &str,
        mut consume: impl FnMut(&[u8]) -> Result<(), RunError>,
    ) -> Result<(), RunError> {
        let blob = self.checkpoint.blob(name)?;
        let mut chunk = vec![0; CHUNK as usize];
        for offset in (0..blob.size()).step_by(CHUNK as usize) {
            let chunk = &mut chunk[..CHUNK.min(blob.size() - offset) as usize];
            blob.read(offset, chunk)?;
            consume(chunk)?;
        }
        Ok(())
    }
}
