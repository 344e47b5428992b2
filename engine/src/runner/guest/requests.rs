//! Takes the processes' requests, each process's in order.

use std::ops::Bound::{Excluded, Unbounded};
use std::panic::{self, AssertUnwindSafe};
use std::thread;
use std::time::Instant;

use clferry_protocol::wire::{Answer, Ask, Build, BuildFailure, Built, Ticket};
use clferry_protocol::{AllocationId, DeviceSlot, Op, ProgramId};

use super::door::News;
use super::journal::Effect;
use super::releases::Release;
use super::{Guest, ProcessId, ProgramError, is_warned};
use crate::building::{self, Product};
use crate::device::DeviceError;
use crate::runner::JobError;
use crate::runner::executor::Executor;
use crate::runner::stream::Stream;

/// A program that is this far ahead of the devices waits.
const LONGEST_BACKLOG: usize = 4096;
/// The devices get their turn after so many requests of one process.
const REQUESTS_A_TURN: usize = 64;
/// The engine's own allocations lie above.
const ALLOCATION_IDS: u32 = 1 << 30;

/// What became of a request.
pub(super) enum Served {
    Answered(Answer),
    /// It is answered later, or never.
    Taken,
    Stalled,
}

impl Guest {
    pub(super) fn has_room(&self) -> bool {
        self.backlog.len() < LONGEST_BACKLOG
    }

    /// Tells whether it has stopped at a mark that a checkpoint waits for.
    pub(super) fn serve_requests(&mut self, stream: &mut Stream) -> Result<bool, JobError> {
        let mut last = ProcessId(0);
        while let Some((&id, _)) = self.processes.range((Excluded(last), Unbounded)).next() {
            for served in 0.. {
                let has_turn = served < REQUESTS_A_TURN && self.has_room();
                // The journal must have all that a process has asked for before it has anything of the next one.
                let Some(process) = self.processes.get_mut(&id).filter(|it| has_turn || it.is_ending())
                else {
                    break;
                };
                let request =
                    process.stalled.take().map_or_else(|| process.peer.receive(), |it| Ok(Some(it)));
                let Some((ticket, ask)) = request.map_err(|error| ProgramError::Broken(error.to_string()))?
                else {
                    break;
                };
                if is_warned(&self.remote) {
                    process.stalled = Some((ticket, ask));
                    return Ok(false);
                }
                // Only what is cheap to copy can stall.
                let again = matches!(ask, Ask::Allocate { .. } | Ask::Mark { .. } | Ask::Restore)
                    .then(|| ask.clone());
                let was_wanted = self.wants_mark();
                match self.serve((id, ticket), ask, stream)? {
                    Served::Answered(answer) => self.reply((id, ticket), answer),
                    Served::Taken => {}
                    Served::Stalled => {
                        self.processes.entry(id).and_modify(|it| it.stalled = again.map(|ask| (ticket, ask)));
                        break;
                    }
                }
                self.last_news = Instant::now();
                if was_wanted && self.is_at_wanted_mark() {
                    return Ok(true);
                }
            }
            last = id;
        }
        Ok(false)
    }

    fn serve(
        &mut self,
        asker: (ProcessId, Ticket),
        ask: Ask,
        stream: &mut Stream,
    ) -> Result<Served, JobError> {
        let Some(process) = self.processes.get_mut(&asker.0) else { return Ok(Served::Taken) };
        match ask {
            Ask::Devices => return Ok(Served::Answered(Answer::Devices(self.faces.clone()))),
            Ask::Allocate { buffer, size, device } => {
                return self.allocate(asker.0, buffer, size, device, stream);
            }
            Ask::Mark { state } => return self.mark(asker.0, state, &mut stream.executor),
            Ask::Restore => return self.restore(asker.0, stream),
            Ask::Recall { into } => return self.recall(asker.0, into),
            Ask::Enqueue(enqueued) => self.enqueue(asker, enqueued, &mut stream.executor)?,
            Ask::Build(build) => self.build(asker, build, &stream.executor)?,
            Ask::Free { buffer } => {
                let release = process.buffers.remove(&buffer).map(Release::Buffer);
                release.into_iter().for_each(|release| self.release(release, &stream.executor));
            }
            Ask::Forget { program } => {
                let release = process.programs.take(&program).map(Release::Program);
                release.into_iter().for_each(|release| self.release(release, &stream.executor));
            }
            Ask::Notice(notice) => self.notices.push(notice),
            Ask::Fail(reason) => return Err(ProgramError::Broken(reason).into()),
        }
        Ok(Served::Taken)
    }

    fn allocate(
        &mut self,
        process: ProcessId,
        buffer: AllocationId,
        size: u64,
        slot: DeviceSlot,
        stream: &mut Stream,
    ) -> Result<Served, JobError> {
        let allocation = match self.journal.expected()? {
            // The device has it already, unless it was released before the checkpoint.
            Some((_, Effect::Allocate { allocation, .. })) => allocation,
            Some(_) => None,
            None if self.owes_much_memory() => return Ok(Served::Stalled),
            None => {
                let allocation = self.free_id(&stream.executor);
                match stream.execute(self.checked(slot)?, Op::Allocate { allocation, size: size.max(1) }) {
                    Err(DeviceError::Full { .. }) if self.owes_memory() => return Ok(Served::Stalled),
                    Err(DeviceError::Full { .. }) => None,
                    made => made.map(|()| Some(allocation))?,
                }
            }
        };
        self.journal.enter(&Effect::Allocate { size, allocation })?;
        self.is_bereft = false;
        let Some(allocation) = allocation else { return Ok(Served::Answered(Answer::Full)) };
        self.processes.entry(process).and_modify(|process| _ = process.buffers.insert(buffer, allocation));
        Ok(Served::Answered(Answer::Done))
    }

    fn free_id(&mut self, executor: &Executor) -> AllocationId {
        loop {
            let id = AllocationId(self.next_allocation % ALLOCATION_IDS);
            self.next_allocation = id.0 + 1;
            if executor.size_of(id) == 0 {
                return id;
            }
        }
    }

    pub(super) fn checked(&self, slot: DeviceSlot) -> Result<DeviceSlot, ProgramError> {
        let is_known = (slot.0 as usize) < self.faces.len();
        is_known
            .then_some(slot)
            .ok_or_else(|| ProgramError::Broken("it named a device that it does not have".into()))
    }

    /// On a thread of its own. A replay may never need the code, so then no device gets it yet.
    fn build(
        &mut self,
        asker: (ProcessId, Ticket),
        build: Build,
        executor: &Executor,
    ) -> Result<(), ProgramError> {
        let (id, herald, telemetry) =
            (self.shelf.next_id(), self.door.herald.clone(), self.remote.telemetry.clone());
        let driver = executor.device(DeviceSlot::HOME).clone();
        let launchers =
            Vec::from_iter(executor.launchers().filter(|_| !self.journal.is_replaying()).cloned());
        let work = move || {
            let busy = telemetry.begin("building kernels", 0);
            let make = AssertUnwindSafe(|| {
                let product = building::build(&build, &*driver)?;
                let texts = product.executable.iter().map(|executable| &executable.text);
                let built =
                    texts.flat_map(|text| launchers.iter().map(move |launcher| launcher.build(id, text)));
                built
                    .collect::<Result<(), _>>()
                    .map_err(|error| BuildFailure::Rejected { log: error.to_string() })?;
                Ok(product)
            });
            // The program would wait for ever.
            let failure = || BuildFailure::Rejected { log: "error: clferry's compiler has crashed".into() };
            let product = panic::catch_unwind(make).unwrap_or_else(|_| Err(failure()));
            drop((busy, driver, launchers));
            herald.tell(News::Built { asker, id, product });
        };
        let builder = thread::Builder::new().name("build".into()).stack_size(8 << 20);
        builder.spawn(work).map(drop).map_err(ProgramError::cannot("start a build"))
    }

    pub(super) fn built(
        &mut self,
        asker: (ProcessId, Ticket),
        id: ProgramId,
        product: Result<Product, BuildFailure>,
        executor: &Executor,
    ) {
        let built = product.map(|Product { binary, log, mut executable }| {
            executable.iter_mut().for_each(|executable| self.lineage.adopt(&binary, executable));
            let kernels = executable.as_ref().map(|executable| executable.kernels.clone());
            executable.into_iter().for_each(|executable| self.shelf.add(id, executable));
            Built {
                binary,
                log,
                program: kernels.is_some().then_some(id),
                kernels: kernels.unwrap_or_default(),
            }
        });
        match self.processes.get_mut(&asker.0) {
            Some(process) if matches!(built, Ok(Built { program: Some(_), .. })) => {
                _ = process.programs.insert(id)
            }
            _ => self.release(Release::Program(id), executor),
        }
        self.reply(asker, Answer::Built(built));
    }
}
