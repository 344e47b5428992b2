//! Takes checkpoints in three steps. The job runs during the preparation and the commit, and stands still for
//! the capture between them.

use std::env;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;

use super::JobError;
use super::account::{Account, Blob};
use super::errand::Errand;
use super::executor::Contents;
use super::job::Job;
use super::snapshot::{Room, Snapshot};
use super::telemetry::Telemetry;
use crate::checkpoint::{Store, Summary, Writer};
use crate::event;
use crate::ownership::Ownership;
use crate::runs::saved::{JobState, allocation_blob};
use crate::runs::{Options, RunError};

const DEFAULT_KEEP: usize = 3;
/// What a store is taken to write in a second until it has been measured: a busy network file system.
const ASSUMED_BYTES_PER_S: f64 = 100e6;
/// Syncing takes a while however little is written.
const SYNC_ALLOWANCE: Duration = Duration::from_millis(250);
const MEMORY_VARIABLE: &str = "CLFERRY_SNAPSHOT_MEMORY";

#[derive(Clone)]
pub struct Checkpointer {
    pub run: String,
    pub store: Store,
    pub options: Options,
    pub claim: Arc<Ownership>,
}

/// What getting a checkpoint ready needs to know, taken so that the job can run on meanwhile.
pub struct Preparation {
    owner: Checkpointer,
    buffers: Vec<Contents>,
    telemetry: Arc<Telemetry>,
}

/// A checkpoint that has the store to itself, and memory for its snapshot.
pub struct Draft {
    owner: Checkpointer,
    writer: Writer,
    room: Room,
}

/// A job's state, taken and not yet durable.
pub struct Capture {
    state: Captured,
    memory: Memory,
}

struct Captured {
    owner: Checkpointer,
    writer: Writer,
    summary: Summary,
    job: JobState,
    blobs: Vec<Blob>,
    began: Instant,
}

/// All that a checkpoint has borrowed of the devices and the host.
pub struct Memory {
    snapshot: Snapshot,
    _unused: Room,
}

pub struct Committed {
    pub summary: Summary,
    /// How long one that shares nothing would take from the start of its capture, if this one can tell.
    pub full_takes: Option<Duration>,
}

impl Checkpointer {
    pub fn preparation(&self, job: &Job) -> Preparation {
        // Ranks keep their own copies.
        let buffers = job.executor().contents().filter(|_| job.part().is_none()).collect();
        Preparation { owner: self.clone(), buffers, telemetry: job.telemetry.clone() }
    }

    /// A draft without memory for a snapshot.
    pub fn draft(&self) -> Result<Draft, JobError> {
        // Beginning sweeps the store, which only the run's owner may do.
        self.claim.check().map_err(RunError::from)?;
        Ok(Draft { owner: self.clone(), writer: self.store.begin()?, room: Room::default() })
    }

    /// Writes straight from the buffers, which is quickest for a job that does not go on.
    /// The job's executor must be idle.
    pub fn capture(&self, job: &Job, reason: &str) -> Result<Capture, JobError> {
        let began = Instant::now();
        let mut draft = self.draft()?;
        if self.options.final_copy.is_some() {
            draft.writer.stay_cached();
        }
        draft.capture(job, reason, began)
    }

    pub fn write_final_copy(&self, id: u64, telemetry: &Telemetry) -> Result<(), JobError> {
        if let Some(copy) = &self.options.final_copy {
            let _busy = telemetry.begin("writing the final copy", 0);
            self.store.open(id)?.export_to(copy)?;
        }
        Ok(())
    }

    /// Writes the final copy without the run's store, by way of a store beside the copy.
    pub fn bypass_store(&self, job: &Job, reason: &str) -> Option<Result<Committed, JobError>> {
        let folder = self.options.final_copy.as_ref()?.with_added_extension("clferry-store");
        let bypass = Self { store: self.store.successor_at(folder), ..self.clone() };
        let written = bypass.capture(job, reason).and_then(|capture| {
            let committed = capture.commit(&job.telemetry)?;
            bypass.write_final_copy(committed.summary.id, &job.telemetry).map(|()| committed)
        });
        let _ = bypass.store.remove_all();
        Some(written)
    }

    /// A generous guess at the time from the start of a last capture until all is durable.
    pub fn allowance(&self, bytes: u64, full_takes: Option<Duration>) -> Duration {
        let one =
            full_takes.map_or(Duration::from_secs_f64(bytes as f64 / ASSUMED_BYTES_PER_S), |took| took * 2);
        (one + SYNC_ALLOWANCE) * if self.options.final_copy.is_some() { 2 } else { 1 }
    }
}

impl Preparation {
    pub fn run(self, errand: &Errand) -> Result<Draft, JobError> {
        let Self { owner, mut buffers, telemetry } = self;
        let _busy = telemetry.begin("preparing a checkpoint", 0);
        let limit = memory_limit()?;
        let draft = owner.draft()?;
        let job_bytes = buffers.iter().map(|buffer| buffer.whole.size).sum();
        buffers
            .retain(|buffer| draft.writer.needs(&allocation_blob(buffer.whole.allocation), buffer.version));
        Ok(Draft { room: Room::find(&buffers, job_bytes, limit, errand), ..draft })
    }
}

impl Draft {
    /// The job's executor must be idle, as it has been since `paused_at`.
    pub fn capture(self, job: &Job, reason: &str, paused_at: Instant) -> Result<Capture, JobError> {
        let Self { owner, mut writer, mut room } = self;
        let began = Instant::now();
        let Account { producer, blobs, requires, has_buffers, in_kernel } = Account::of(job)?;
        requires.into_iter().for_each(|feature| writer.require(feature));
        let mut add = |buffer: Contents| {
            let name = allocation_blob(buffer.whole.allocation);
            Some((writer.add_version(&name, buffer.whole.size, buffer.version)?, buffer))
        };
        let changed: Vec<_> =
            job.executor().contents().filter(|_| has_buffers).filter_map(&mut add).collect();
        let snapshot = Snapshot::take(&changed, &mut room, &writer, &job.telemetry)?;
        let named_slots = job.walk().map_or(usize::MAX, |walk| 1 + walk.plan.workload().placements().len());
        let state = JobState {
            producer,
            devices: job.devices().into_iter().take(named_slots).collect(),
            kernels: job.telemetry.histograms(),
            options: owner.options.clone(),
        };
        let summary = Summary {
            run: owner.run.clone(),
            workload: job.name(),
            device: job.home().id.clone(),
            created: event::now(),
            progress: job.progress(),
            in_kernel,
            read_bytes: changed.iter().map(|(_, buffer)| buffer.whole.size).sum(),
            reason: reason.to_owned(),
            pause_s: paused_at.elapsed().as_secs_f64(),
            ..Summary::default()
        };
        let state = Captured { owner, writer, summary, job: state, blobs, began };
        Ok(Capture { state, memory: Memory { snapshot, _unused: room } })
    }

    /// Frees the store at once, and gives the memory, which is slower to free.
    pub fn discard(self) -> Room {
        self.room
    }
}

impl Capture {
    /// Makes the checkpoint durable, then lets old ones go.
    pub fn commit(self, telemetry: &Telemetry) -> Result<Committed, JobError> {
        self.commit_beside_job(telemetry, &Errand::default()).0
    }

    /// The same, leaving it to the caller when the memory is freed.
    pub fn commit_beside_job(
        self,
        telemetry: &Telemetry,
        errand: &Errand,
    ) -> (Result<Committed, JobError>, Memory) {
        let Self { state, mut memory } = self;
        let drained = memory.snapshot.drain(&state.writer, telemetry, errand);
        (drained.and_then(|()| state.commit(telemetry)), memory)
    }
}

impl Captured {
    fn commit(self, telemetry: &Telemetry) -> Result<Committed, JobError> {
        let Self { owner, mut writer, summary, job, blobs, began } = self;
        let _busy = telemetry.begin("making the checkpoint durable", 0);
        blobs.iter().try_for_each(|blob| blob.store(&mut writer))?;
        let state = serde_json::to_value(job).map_err(RunError::UnknownJob)?;
        let shared_bytes = writer.shared_bytes();
        let summary = writer.commit(summary, &state, &|| owner.claim.check())?.summary().clone();
        let shared = shared_bytes as f64 / summary.bytes.max(1) as f64;
        let full_takes = (shared <= 0.75).then(|| began.elapsed().div_f64(1.0 - shared));
        // What cannot be deleted now goes after the next checkpoint.
        let _ = owner.store.retain(owner.options.keep.map_or(DEFAULT_KEEP, usize::from));
        Ok(Committed { summary, full_takes })
    }
}

pub fn memory_limit() -> Result<u64, JobError> {
    let Some(text) = env::var_os(MEMORY_VARIABLE).filter(|text| !text.is_empty()) else {
        return Ok(u64::MAX);
    };
    let text = text.to_string_lossy();
    let size = text.parse::<ByteSize>();
    size.map(|size| size.0).map_err(|_| JobError::NotASize { variable: MEMORY_VARIABLE, text: text.into() })
}
