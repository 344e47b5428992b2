//! What a checkpoint holds of a job beside its buffers.

use std::sync::Arc;

use clferry_protocol::View;

use super::JobError;
use super::executor::Executor;
use super::job::{Job, Producer};
use super::ranks::Gathered;
use super::walk::Walk;
use crate::checkpoint::{CHUNK, CLUSTER, OVERLAP, PLACEMENT, Writer};
use crate::device::transfer;
use crate::runs::saved::{ProducerState, WorkloadState, allocation_blob, attachment_blob};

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
type Reader = Box<dyn Fn(u64, &mut [u8]) -> Result<(), JobError> + Send + Sync>;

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
        let mut blobs = Vec::from_iter((0..attachments).map(attachment).chain(records));
        if let Some(part) = &walk.part {
            let gathered = Arc::new(part.gather(executor, true)?);
            blobs.extend(gathered.buffers().map(|whole| Blob::gathered(&gathered, whole)));
        }
        let features = [
            (OVERLAP, !standing.earlier.is_empty()),
            (PLACEMENT, !plan.workload().is_plainly_placed()),
            (CLUSTER, plan.workload().knows_of_ranks()),
        ];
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
            has_buffers: walk.part.is_none(),
            in_kernel: executor.has_flights(),
        })
    }
}

impl Blob {
    pub fn new(
        name: String,
        size: u64,
        read: impl Fn(u64, &mut [u8]) -> Result<(), JobError> + Send + Sync + 'static,
    ) -> Self {
        Self { name, size, is_constant: false, read: Box::new(read) }
    }

    pub fn of(name: String, bytes: Arc<Vec<u8>>) -> Self {
        Self::within(name, bytes, Vec::as_slice)
    }

    fn gathered(ranks: &Arc<Gathered>, whole: View) -> Self {
        let ranks = ranks.clone();
        let read = move |offset, into: &mut [u8]| ranks.read(whole.slice(offset, into.len() as u64), into);
        Self::new(allocation_blob(whole.allocation), whole.size, read)
    }

    fn within<T: Send + Sync + 'static>(
        name: String,
        owner: Arc<T>,
        bytes: impl Fn(&T) -> &[u8] + Send + Sync + 'static,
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
        let store = |offset| {
            let mut chunk = vec![0; CHUNK.min(size - offset) as usize];
            (self.read)(offset, &mut chunk)?;
            Ok(writer.write(blob, offset, &chunk)?)
        };
        transfer::in_parallel((0..*size).step_by(CHUNK as usize), store).map(drop)
    }
}
