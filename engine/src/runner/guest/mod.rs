//! A program under way: serves what its processes ask for through the OpenCL library. `docs/programs.md` describes it.

mod backlog;
mod child;
mod commands;
mod door;
mod error;
mod journal;
mod limits;
mod lineage;
mod marks;
mod outfit;
mod releases;
mod requests;
mod saving;
mod shelf;
mod transfer;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use clferry_protocol::channel::Peer;
use clferry_protocol::wire::{Answer, Request, SOCKET_VARIABLE, Ticket, VirtualDevice};
use clferry_protocol::{AllocationId, ProgramId};
use nix::sys::signal::Signal;

use self::backlog::Backlog;
use self::child::Child;
pub use self::child::kill_orphans;
use self::commands::Clock;
use self::door::{Door, News};
pub use self::error::ProgramError;
use self::journal::{DEFAULT_LIMIT, Journal};
pub use self::limits::virtual_devices;
use self::lineage::Lineage;
pub use self::marks::Haste;
use self::marks::Marks;
pub use self::outfit::Outfit;
use self::releases::Releases;
pub use self::shelf::Repertoire;
use self::shelf::Shelf;
use super::executor::Executor;
use super::job::{Fed, Job, Producer};
use super::stream::Stream;
use super::{JobError, Remote};
use crate::device::{DeviceInfo, Needs};
use crate::launch::Launcher;
use crate::runs::program::buffer_of_program;
use crate::runs::{Home, Invocation};
use crate::workload::BufferInfo;

/// How long after the last news the loop keeps its core: where kernels need the host's cores, beside a GPU, and there
/// while the program waits.
const SPINS: [Duration; 3] =
    [Duration::from_micros(100), Duration::from_millis(2), Duration::from_millis(50)];
/// A batch system signals the program and the run alike, and the program may die of it first. So what a dead process
/// leaves is kept this long, for the checkpoint.
const GRACE: Duration = Duration::from_millis(200);
/// Buffers come and go too quickly to tell of each.
const BETWEEN_LISTINGS: Duration = Duration::from_millis(250);
const MOST_LISTED: usize = 8;

/// In the order of arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ProcessId(u64);

/// One that has loaded the library.
struct Process {
    peer: Peer,
    /// From its own numbers to the run's.
    buffers: HashMap<AllocationId, AllocationId>,
    programs: BTreeSet<ProgramId>,
    /// A request that could not be served yet. Those behind it wait.
    stalled: Option<Request>,
    gone_since: Option<Instant>,
    /// How many processes had ended their set-up when this one did.
    set_up: Option<u32>,
}

impl Process {
    fn is_ending(&self) -> bool {
        self.gone_since.is_some() || self.peer.has_taken_leave()
    }
}

/// Whether a preemption signal is pending.
fn is_warned(remote: &Remote) -> bool {
    remote.is_warned.get().is_some_and(|is_warned| is_warned())
}

/// Where a program is to run.
pub struct Lodging<'a> {
    pub home: &'a Home,
    pub outfit: Option<Outfit>,
    pub remote: &'a Remote,
    /// By slot.
    pub devices: &'a [DeviceInfo],
    pub journal_limit: Option<u64>,
    /// Whether the program is one rank of several.
    pub is_rank: bool,
}

pub struct Guest {
    invocation: Invocation,
    faces: Vec<VirtualDevice>,
    child: Child,
    door: Door,
    processes: BTreeMap<ProcessId, Process>,
    /// Its status, and when that was seen.
    exit: Option<(i32, Instant)>,
    shelf: Shelf,
    lineage: Lineage,
    backlog: Backlog,
    releases: Releases,
    journal: Journal,
    has_overflowed: bool,
    marks: Marks,
    clock: Clock,
    next_allocation: u32,
    /// A process was killed with buffers, which are gone, and no other has made one since.
    is_bereft: bool,
    is_rank: bool,
    /// What its launches have needed so far.
    needs: Needs,
    last_news: Instant,
    last_listing: Instant,
    notices: Vec<String>,
    remote: Remote,
}

impl Guest {
    /// The program starts with the first [`Self::feed`].
    pub fn begin(
        lodging: Lodging,
        invocation: Invocation,
        faces: Vec<VirtualDevice>,
    ) -> Result<Job, JobError> {
        let (guest, stream) = Self::new(lodging, invocation, faces)?;
        Ok(guest.into_job(stream))
    }

    fn new(
        lodging: Lodging,
        invocation: Invocation,
        faces: Vec<VirtualDevice>,
    ) -> Result<(Self, Stream), JobError> {
        let Lodging { home, outfit, remote, devices, journal_limit, is_rank } = lodging;
        let door =
            Door::open(remote.outbox.clone()).map_err(ProgramError::cannot("listen for the program"))?;
        let mut variables = outfit.ok_or(ProgramError::NoLibrary)?.install(home)?;
        variables.push((SOCKET_VARIABLE, door.name.clone().into()));
        let guest = Self {
            child: Child::prepare(&invocation, variables)?,
            invocation,
            faces,
            is_rank,
            door,
            processes: BTreeMap::new(),
            exit: None,
            shelf: Shelf::default(),
            lineage: Lineage::default(),
            backlog: Backlog::new(devices.len()),
            releases: Releases::default(),
            journal: Journal::new(journal_limit.unwrap_or(DEFAULT_LIMIT))?,
            has_overflowed: false,
            marks: Marks::default(),
            clock: Clock::new(devices.len()),
            next_allocation: 0,
            is_bereft: false,
            needs: Needs::default(),
            last_news: Instant::now(),
            last_listing: Instant::now(),
            notices: Vec::new(),
            remote: remote.clone(),
        };
        let mut executor = Executor::open(devices, remote.telemetry.clone())?;
        executor.samples_times = true;
        Ok((guest, Stream::new(executor)))
    }

    fn into_job(self, stream: Stream) -> Job {
        Job { telemetry: self.remote.telemetry.clone(), producer: Producer::Program(self.into()), stream }
    }

    pub fn invocation(&self) -> &Invocation {
        &self.invocation
    }

    pub fn feed(&mut self, stream: &mut Stream) -> Result<Fed, JobError> {
        if !self.child.has_started() {
            let action = format!("start {}", self.invocation.name());
            self.child.start(self.door.herald.clone()).map_err(ProgramError::cannot(action))?;
        }
        self.take_news(&stream.executor);
        let has_marked = self.serve_requests(stream)?;
        if !has_marked {
            self.start_commands(stream)?;
        }
        self.flush();
        self.clear_up(&mut stream.executor);
        if let Some(status) = self.verdict()? {
            return Ok(Fed::Exited(status));
        }
        stream.executor.fly(|_, _| None)?;
        Ok(if self.keeps_core(&stream.executor) { Fed::Eager } else { Fed::Dozing })
    }

    pub fn has_exited(&mut self, executor: &Executor) -> bool {
        self.take_news(executor);
        self.exit.is_some()
    }

    /// Lets the replies leave.
    pub fn flush(&mut self) {
        self.processes.values_mut().for_each(|process| process.peer.flush());
    }

    /// Gives the status to end with if the program has not been started.
    pub fn pass_on(&self, signal: i32, has_arrived: bool) -> Option<i32> {
        if let (Ok(signal), false) = (Signal::try_from(signal), has_arrived) {
            self.child.signal(signal);
        }
        (!self.child.has_started()).then_some(-signal)
    }

    /// Ends what is left of the program before its calls fail, since it might take no notice and print wrong results.
    pub fn dismiss(&mut self, warning: Option<Signal>) {
        let attached = self.processes.values().filter(|process| process.gone_since.is_none());
        if self.exit.is_none() || attached.clone().next().is_some() {
            self.child.dismiss(attached.map(|process| process.peer.memory.pid()), warning);
        }
    }

    pub fn take_notices(&mut self) -> Vec<String> {
        // A limit of zero wants no journal. Each mark begins a new one, which may overflow again.
        if self.journal.take_overflow()
            && self.journal.limit > 0
            && !mem::replace(&mut self.has_overflowed, true)
        {
            let outlook = match self.is_marked() {
                true => "checkpoints now wait for the program's next mark, however long that takes",
                false => {
                    "checkpoints and restart now need marks in the program (`clferry cc`), or a larger --journal"
                }
            };
            let limit = ByteSize(self.journal.limit);
            self.notices.push(format!(
                "the journal has passed its limit of {limit}: migration still works, but {outlook}"
            ));
        }
        mem::take(&mut self.notices)
    }

    /// Of a device that is to take buffers of these sizes.
    pub fn needs(&self, sizes: impl Iterator<Item = u64>) -> Needs {
        let (memory_bytes, buffer_bytes) =
            sizes.fold((0, 0), |(sum, most), size| (sum + size, size.max(most)));
        Needs { memory_bytes, buffer_bytes, ..self.needs.clone() }
    }

    pub fn repertoire(&self, source: &Launcher) -> Repertoire {
        self.shelf.repertoire(source)
    }

    /// The largest, and the rest as one. `None` if there is no news.
    pub fn buffers_to_show(&mut self, executor: &mut Executor) -> Option<Vec<(BufferInfo, AllocationId)>> {
        if self.last_listing.elapsed() < BETWEEN_LISTINGS || !executor.take_moved() {
            return None;
        }
        self.last_listing = Instant::now();
        let mut all = Vec::from_iter(executor.allocations().map(|(whole, _)| whole));
        all.sort_by_key(|whole| Reverse(whole.size));
        let (largest, rest) = all.split_at(if all.len() > MOST_LISTED { MOST_LISTED - 1 } else { all.len() });
        let others = rest.first().map(|first| {
            let together = buffer_of_program(first.allocation, rest.iter().map(|whole| whole.size).sum());
            (BufferInfo { name: format!("{} more", rest.len()), ..together }, first.allocation)
        });
        let largest =
            largest.iter().map(|whole| (buffer_of_program(whole.allocation, whole.size), whole.allocation));
        Some(largest.chain(others).collect())
    }

    fn take_news(&mut self, executor: &Executor) {
        while let Some(news) = self.door.news() {
            self.last_news = Instant::now();
            match news {
                News::Arrived(id, peer) => {
                    let (buffers, programs, stalled, gone_since, set_up) = Default::default();
                    self.processes
                        .insert(id, Process { peer: *peer, buffers, programs, stalled, gone_since, set_up });
                }
                News::Gone(id) => self.note_gone(id),
                News::Built { asker, id, product } => self.built(asker, id, product, executor),
                News::Exited(status) => self.exit = Some((status, Instant::now())),
            }
        }
    }

    fn note_gone(&mut self, id: ProcessId) {
        self.processes
            .entry(id)
            .and_modify(|process| _ = process.gone_since.get_or_insert_with(Instant::now));
    }

    fn reply(&mut self, (process, ticket): (ProcessId, Ticket), answer: Answer) {
        self.processes.entry(process).and_modify(|process| process.peer.reply(&(ticket, answer)));
    }

    /// The status to end with, once the program has ended.
    fn verdict(&self) -> Result<Option<i32>, ProgramError> {
        Ok(match self.exit {
            Some((0, _)) => match self.journal.expected()? {
                Some((number, effect)) => {
                    return Err(journal::differs(
                        number,
                        &format!("was {effect}, and now the program has ended before it"),
                    ));
                }
                None => Some(0),
            },
            Some((status, seen)) if self.processes.is_empty() || seen.elapsed() >= GRACE => Some(status),
            _ => None,
        })
    }

    /// If not, the processes are told to ring.
    fn keeps_core(&mut self, executor: &Executor) -> bool {
        let may_spin = executor.launchers().all(|launcher| !launcher.device().info().host_memory);
        let is_awaited = self.processes.values().any(|process| process.peer.is_waiting());
        let mut is_eager =
            self.last_news.elapsed() < SPINS[if may_spin { 1 + usize::from(is_awaited) } else { 0 }];
        let (wants_mark, has_room) = (self.wants_mark(), self.has_room());
        for Process { peer, stalled, .. } in self.processes.values_mut() {
            peer.advise(may_spin, wants_mark);
            if is_eager {
                peer.wake();
            } else {
                is_eager = peer.doze() && has_room && stalled.is_none();
            }
        }
        is_eager
    }
}
