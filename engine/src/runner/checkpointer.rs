//! Takes checkpoints. The job stands still for the capture, and runs again during the commit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::JobError;
use super::job::Job;
use super::telemetry::Telemetry;
use crate::checkpoint::{Store, Summary, Writer};
use crate::device::transfer;
use crate::event::{self, Direction};
use crate::ownership::Ownership;
use crate::runs::saved::{JobState, allocation_blob, attachment_blob};
use crate::runs::{Options, RunError};

const DEFAULT_KEEP: usize = 3;
/// What a store is taken to write in a second until it has been measured: a busy network file system.
const ASSUMED_BYTES_PER_S: f64 = 100e6;
/// Syncing takes a while however little is written.
const SYNC_ALLOWANCE: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Checkpointer {
    pub run: String,
    pub store: Store,
    pub options: Options,
    pub claim: Arc<Ownership>,
}

/// A job's state, written and not yet durable.
pub struct Capture {
    owner: Checkpointer,
    writer: Writer,
    summary: Summary,
    state: serde_json::Value,
    began: Instant,
}

pub struct Committed {
    pub summary: Summary,
    /// From the start of the capture.
    pub took: Duration,
}

impl Checkpointer {
    /// The job's executor must be idle.
    pub fn capture(&self, job: &Job, reason: &str) -> Result<Capture, JobError> {
        let began = Instant::now();
        let busy = job.telemetry.begin("writing a checkpoint", job.bytes());
        // Beginning sweeps the store, which only the run's owner may do.
        self.claim.check().map_err(RunError::from)?;
        let mut writer = self.store.begin()?;
        for (whole, device) in job.executor().allocations() {
            let blob = writer.add_blob(&allocation_blob(whole.allocation), whole.size);
            let moved = transfer::read_with(device, whole, |offset, piece| {
                busy.advance(piece.len() as u64);
                writer.write(blob, offset, piece).map_err(JobError::from)
            })?;
            job.telemetry.moved(Direction::ToHost, &moved);
        }
        for (index, attachment) in job.plan.attachments().iter().enumerate() {
            let blob = writer.add_blob(&attachment_blob(index), attachment.len() as u64);
            writer.write(blob, 0, attachment)?;
        }
        let state = JobState {
            workload: job.plan.stored(),
            position: job.position.clone(),
            attachments: job.plan.attachments().len(),
            devices: job.devices(),
            kernels: job.telemetry.histograms(),
            options: self.options.clone(),
        };
        let state = serde_json::to_value(state).map_err(RunError::UnknownJob)?;
        let summary = Summary {
            run: self.run.clone(),
            workload: job.plan.workload().name().to_owned(),
            device: job.home().id.clone(),
            created: event::now(),
            progress: job.progress(),
            pause_s: began.elapsed().as_secs_f64(),
            reason: reason.to_owned(),
            ..Summary::default()
        };
        Ok(Capture { owner: self.clone(), writer, summary, state, began })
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
    pub fn allowance(&self, bytes: u64, last_took: Option<Duration>) -> Duration {
        let one =
            last_took.map_or(Duration::from_secs_f64(bytes as f64 / ASSUMED_BYTES_PER_S), |took| took * 2);
        (one + SYNC_ALLOWANCE) * if self.options.final_copy.is_some() { 2 } else { 1 }
    }
}

impl Capture {
    /// Makes the checkpoint durable, then lets old ones go.
    pub fn commit(self, telemetry: &Telemetry) -> Result<Committed, JobError> {
        let Self { owner, writer, summary, state, began } = self;
        let _busy = telemetry.begin("making the checkpoint durable", 0);
        let checkpoint = writer.commit(summary, &state, &|| owner.claim.check())?;
        let took = began.elapsed();
        // What cannot be deleted now goes after the next checkpoint.
        let _ = owner.store.retain(owner.options.keep.map_or(DEFAULT_KEEP, usize::from));
        Ok(Committed { summary: checkpoint.summary().clone(), took })
    }
}
