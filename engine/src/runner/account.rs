//! What a checkpoint holds of a job beside its buffers.

use std::sync::Arc;

use super::JobError;
use super::executor::Executor;
use super::job::{Job, Producer};
use super::walk::Walk;
use crate::checkpoint::{CHUNK, OVERLAP, PLACEMENT, Writer};
use crate::runs::saved::{ProducerState, WorkloadState, attachment_blob};

pub struct Account {
    pub producer: ProducerState,
    pub blobs: Vec<Blob>,
    /// The features that a reader must know.
    pub requires: Vec<&'static str>,
    /// Whether the executor's allocations are the job's. If not, `blobs` has those too.
    pub has_buffers: bool,
    pub in_kernel: bool,
}

/// Bytes that stay as they are while the job runs on.
pub struct Blob {
    name: String,
    size: u64,
    /// It is the same in every checkpoint of this process.
    is_constant: bool,
    read: Reader,
}

/// Fills a piece, given its offset.
type Reader = Box<dyn Fn(u64, &mut [u8]) -> Result<(), JobError> + Send>;

impl Account {
    /// The job's executor must be idle.
    pub fn of(job: &Job) -> Result<Self, JobError> {
        match &job.producer {
            Producer::Workload(walk) => Self::of_workload(walk, job.executor()),
            Producer::Program(guest) => guest.account(job.executor()),
        }
    }

    fn of_workload(walk: &Walk, executor: &Executor) -> Result<Self, JobError> {
        let (plan, mut standing) = (&walk.plan, walk.standing(executor)?);
        let attachment = |index| {
            let blob =
                Blob::within(attachment_blob(index), plan.clone(), move |plan| &plan.attachments()[index]);
            Blob { is_constant: true, ..blob }
        };
        let attachments = plan.attachments().len();
        let records =
            standing.cuts().map(|(name, cut)| Blob::of(name, Arc::new(std::mem::take(&mut cut.records))));
        let blobs = (0..attachments).map(attachment).chain(records).collect();
        let features =
            [(OVERLAP, !standing.earlier.is_empty()), (PLACEMENT, !plan.workload().is_plainly_placed())];
        Ok(Self {
            producer: ProducerState::Workload(Box::new(WorkloadState {
                workload: plan.stored(),
                standing,
                attachments,
            })),
            blobs,
            requires: features
                .into_iter()
                .filter_map(|(feature, is_used)| is_used.then_some(feature))
                .collect(),
            has_buffers: true,
            in_kernel: executor.has_flights(),
        })
    }
}

impl Blob {
    pub fn new(
        name: String,
        size: u64,
        read: impl Fn(u64, &mut [u8]) -> Result<(), JobError> + Send + 'static,
    ) -> Self {
        Self { name, size, is_constant: false, read: Box::new(read) }
    }

    pub fn of(name: String, bytes: Arc<Vec<u8>>) -> Self {
        Self::within(name, bytes, Vec::as_slice)
    }

    fn within<T: Send + Sync + 'static>(
        name: String,
        owner: Arc<T>,
        bytes: impl Fn(&T) -> &[u8] + Send + 'static,
    ) -> Self {
        Self::new(name, bytes(&owner).len() as u64, move |offset, into| {
            into.copy_from_slice(&bytes(&owner)[offset as usize..][..into.len()]);
            Ok(())
        })
    }

    pub fn store(&self, writer: &mut Writer) -> Result<(), JobError> {
        let Self { name, size, .. } = self;
        let blob = if self.is_constant {
            writer.add_version(name, *size, 0)
        } else {
            Some(writer.add_blob(name, *size))
        };
        let Some(blob) = blob else { return Ok(()) };
        let mut chunk = vec![0; CHUNK.min(*size) as usize];
        (0..*size).step_by(CHUNK as usize).try_for_each(|offset| {
            let chunk = &mut chunk[..CHUNK.min(size - offset) as usize];
            (self.read)(offset, chunk)?;
            Ok(writer.write(blob, offset, chunk)?)
        })
    }
}
