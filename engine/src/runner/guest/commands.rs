//! A program's command, from its request to its reply.

use std::mem;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use clferry_protocol::wire::{Action, Answer, Enqueued, KernelInfo, Ticket, Times};
use clferry_protocol::{Arg, CommandId, DeviceSlot, Launch, Op, View, Work};
use nix::errno::Errno;

use super::backlog::Item;
use super::journal::{Effect, Fate, Outcome, differs};
use super::transfer::{self, Failure};
use super::{Guest, ProcessId, ProgramError};
use crate::event::Direction;
use crate::launch::local_memory;
use crate::runner::JobError;
use crate::runner::executor::Executor;
use crate::runner::stream::Stream;

/// Transfers happen at once, and let a request in after this long.
const TURN: Duration = Duration::from_millis(5);
/// A process that still waits this long after the last answer waits for one that the journal does not have.
const STUCK: Duration = Duration::from_secs(1);

/// One for all devices, which stays valid across migrations and restarts.
pub struct Clock {
    origin: (Instant, Duration),
    /// By slot, when its last command ended.
    free_since: Vec<u64>,
}

/// How far a command has got.
enum Step {
    Waits,
    Started(CommandId),
    Ended,
}

impl Clock {
    pub fn new(slots: usize) -> Self {
        let origin = (Instant::now(), SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
        Self { origin, free_since: vec![0; slots] }
    }

    fn now(&self) -> u64 {
        (self.origin.1 + self.origin.0.elapsed()).as_nanos() as u64
    }

    /// Ends are seen late, so a command is taken to have started as early as it could.
    fn complete(&mut self, slot: DeviceSlot, times: Times, took: Option<Duration>) -> Times {
        let now = self.now();
        let free_since = &mut self.free_since[slot.0 as usize];
        let started = times.submitted.max(*free_since);
        *free_since = took.map_or(now, |took| now.min(started + took.as_nanos() as u64)).max(started + 1);
        Times { started, ended: *free_since, ..times }
    }
}

impl Guest {
    pub(super) fn enqueue(
        &mut self,
        asker: (ProcessId, Ticket),
        Enqueued { device, after, is_timed, mut action }: Enqueued,
        executor: &mut Executor,
    ) -> Result<(), ProgramError> {
        let slot = self.checked(device)?;
        executor.samples_times &= !is_timed;
        let unknown = |what| ProgramError::Broken(format!("it named a {what} that it does not have"));
        let mut kernel = None;
        if let Action::Work(Work::Launch(launch)) = &mut action {
            let info = kernel.insert(self.shelf.kernel(launch).ok_or_else(|| unknown("kernel"))?);
            clear_padding(launch, info);
            let (needs, local) = (&mut self.needs, launch.range.local.unwrap_or([1; 3]));
            needs.local_memory_bytes =
                needs.local_memory_bytes.max(local_memory(launch, info.local_memory_bytes));
            needs.group_size = needs.group_size.max(local.into_iter().fold(1, u64::saturating_mul));
            needs.group_extent = [0, 1, 2].map(|axis| needs.group_extent[axis].max(local[axis]));
        }
        let buffers = &self.processes.get(&asker.0).ok_or_else(|| unknown("process"))?.buffers;
        let mut uses = Vec::new();
        for (view, writes) in views(&mut action, kernel) {
            view.allocation = *buffers.get(&view.allocation).ok_or_else(|| unknown("buffer"))?;
            uses.push((view.allocation, writes));
        }
        let entered = Effect::of(&action, kernel)
            .or(is_timed.then_some(Effect::Timed))
            .map(|effect| self.journal.enter(&effect))
            .transpose()?;
        let (number, fate) = entered.map_or((None, Fate::Live), |(number, fate)| (Some(number), fate));
        if let (Some(number), Fate::Live | Fate::Cut(_)) = (number, &fate)
            && uses.iter().any(|&(id, _)| executor.size_of(id) == 0)
        {
            return Err(differs(number, "uses a buffer that had been released by then"));
        }
        let after =
            after.into_iter().filter_map(|ticket| self.backlog.serial_of((asker.0, ticket))).collect();
        let times = Times { queued: self.clock.now(), ..Times::default() };
        self.backlog
            .push(slot, Item { serial: 0, asker, number, fate, action, after, uses, is_timed, times });
        Ok(())
    }

    pub(super) fn start_commands(&mut self, stream: &mut Stream) -> Result<(), JobError> {
        let began = Instant::now();
        for slot in stream.executor.slots() {
            while self.backlog.ready(slot).is_some() {
                let submitted = self.clock.now();
                let step = self.start(slot, stream)?;
                if matches!(step, Step::Waits) {
                    break;
                }
                let Some(mut item) = self.backlog.take(slot) else { break };
                (item.times.submitted, self.last_news) = (submitted, Instant::now());
                if let Step::Started(command) = step {
                    if let Action::Work(Work::Launch(launch)) =
                        mem::replace(&mut item.action, Action::Nothing)
                    {
                        self.shelf.remember(launch);
                    }
                    self.backlog.started(slot, command, Item { fate: Fate::Live, ..item });
                } else {
                    self.conclude(slot, item, None);
                }
                if self.last_news - began > TURN {
                    break;
                }
            }
        }
        Ok(())
    }

    pub fn ended(&mut self, command: CommandId, took: Duration) {
        if let Some((slot, item)) = self.backlog.ended(command) {
            self.conclude(slot, item, Some(took));
            self.last_news = Instant::now();
        }
    }

    /// Starts the slot's item that is ready. After an error it is still there, for a checkpoint to keep.
    fn start(&mut self, slot: DeviceSlot, stream: &mut Stream) -> Result<Step, JobError> {
        let Some(item) = self.backlog.ready(slot) else { return Ok(Step::Waits) };
        let asker = item.asker.0;
        let Some(process) = self.processes.get(&asker).filter(|it| it.gone_since.is_none()) else {
            return Ok(Step::Waits);
        };
        let (memory, number, telemetry) =
            (&process.peer.memory, item.number.unwrap_or_default(), &self.remote.telemetry);
        let moved = match (&item.action, &item.fate) {
            (Action::Nothing, _) | (Action::Work(_), Fate::Replayed(_)) => Ok(()),
            (Action::Work(work), fate) => {
                if let Work::Launch(launch) = work {
                    self.shelf.provide(launch.program, stream.executor.launcher(slot))?;
                }
                let command = match (work, fate) {
                    (Work::Launch(launch), Fate::Cut(from)) => stream
                        .admits(slot, Op::Queue(work))
                        .then(|| stream.resume(slot, launch, from))
                        .transpose()?,
                    _ => stream.offer(slot, Op::Queue(work))?,
                };
                return Ok(command.map_or(Step::Waits, Step::Started));
            }
            (&Action::Write { to, from }, Fate::Replayed(past)) => {
                match transfer::digest(to.size, (memory, from)) {
                    Ok(digest) if past.written.is_some_and(|written| written != digest) => {
                        return Err(differs(
                            number,
                            &format!("is {}, now with other bytes", Effect::Write { to }),
                        )
                        .into());
                    }
                    digest => digest.map(drop),
                }
            }
            (&Action::Read { from, into }, Fate::Replayed(past)) => {
                let Some(bytes) = past.bytes(from.size)? else {
                    // Its process ended before it, and may do so again.
                    if process.peer.is_waiting() && self.last_news.elapsed() > STUCK {
                        return Err(differs(number, "is a read that its process did not live to see").into());
                    }
                    return Ok(Step::Waits);
                };
                memory.write(into, 0, bytes).map_err(Failure::Program)
            }
            (&Action::Write { to, from }, _) => {
                let Some(device) = stream.executor.lender(to.allocation) else { return Ok(Step::Waits) };
                let writer = stream.number();
                stream.executor.note_write(to, writer, &*device);
                transfer::write(&*device, to, (memory, from), self.journal.is_kept()).map(
                    |(moved, digest)| {
                        telemetry.moved(Direction::ToDevice, &moved);
                        self.journal.note(number, Outcome::Written(digest));
                    },
                )
            }
            (&Action::Read { from, into }, _) => {
                let Some(device) = stream.executor.lender(from.allocation) else { return Ok(Step::Waits) };
                let read = |copy: &mut [u8]| transfer::read(&*device, from, (memory, into), copy);
                let moved = self.journal.note_read(number, from.size, read);
                moved.map(|moved| telemetry.moved(Direction::ToHost, &moved))
            }
        };
        match moved {
            Ok(()) => Ok(Step::Ended),
            Err(Failure::Device(error)) => Err(error.into()),
            Err(Failure::Program(errno)) => self.unreachable(asker, errno).map(|()| Step::Waits),
        }
    }

    /// Judges a failure to reach a process's memory.
    pub(super) fn unreachable(&mut self, process: ProcessId, errno: Errno) -> Result<(), JobError> {
        match errno {
            Errno::ESRCH => self.note_gone(process),
            Errno::EFAULT => return Err(ProgramError::BadAddress.into()),
            _ => return Err(ProgramError::cannot("reach the program's memory")(errno.into()).into()),
        }
        Ok(())
    }

    fn conclude(&mut self, slot: DeviceSlot, item: Item, took: Option<Duration>) {
        let mut times = self.clock.complete(slot, item.times, took);
        match (item.fate, item.number) {
            (Fate::Replayed(past), _) => times = past.times.unwrap_or(times),
            (_, Some(number)) if item.is_timed => self.journal.note(number, Outcome::Timed(times)),
            _ => {}
        }
        self.reply(item.asker, Answer::Ended(times));
    }
}

/// With whether the action may write each.
fn views<'a>(action: &'a mut Action, kernel: Option<&KernelInfo>) -> Vec<(&'a mut View, bool)> {
    match action {
        Action::Nothing => Vec::new(),
        Action::Read { from, .. } => vec![(from, false)],
        Action::Write { to, .. } | Action::Work(Work::Fill { to, .. }) => vec![(to, true)],
        Action::Work(Work::Copy { from, to }) => vec![(from, false), (to, true)],
        Action::Work(Work::Launch(launch)) => {
            let may_write =
                |index: usize| kernel.and_then(|it| it.params.get(index)).is_none_or(|it| it.may_write);
            let buffer = |(index, arg): (usize, &'a mut Arg)| match arg {
                Arg::Buffer(view) if *view != View::NULL => Some((view, may_write(index))),
                _ => None,
            };
            launch.args.iter_mut().enumerate().filter_map(buffer).collect()
        }
    }
}

/// Padding holds whatever was on the program's stack, which differs from run to run.
fn clear_padding(launch: &mut Launch, kernel: &KernelInfo) {
    for (arg, param) in launch.args.iter_mut().zip(&kernel.params) {
        let Arg::Value(bytes) = arg else { continue };
        for hole in &param.padding {
            bytes.get_mut(hole.start as usize..hole.end as usize).unwrap_or_default().fill(0);
        }
    }
}
