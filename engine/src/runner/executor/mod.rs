//! Executes a command stream on the devices that its slots are bound to.

mod flights;
mod order;
mod rebind;
mod residency;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_protocol::{AllocationId, Command, CommandId, DeviceSlot, Op, Work};

use self::flights::Aloft;
use self::residency::Allocation;
pub use self::residency::{Contents, Versions, inputs};
use super::laps::Laps;
use super::telemetry::Telemetry;
use super::window::{Label, Window};
use crate::device::{Device, DeviceError, DeviceInfo, DeviceKind, Queue, transfer};
use crate::event::Direction;
use crate::launch::{Departure, Launcher};

/// An open device and what it is doing.
struct Lane {
    launcher: Arc<Launcher>,
    window: Window,
    /// The last command of the window to use each allocation. Kept only where there are other lanes.
    users: HashMap<AllocationId, CommandId>,
}

impl Lane {
    fn new(launcher: Arc<Launcher>) -> Self {
        Self { launcher, window: Window::new(Instant::now()), users: HashMap::new() }
    }

    fn device(&self) -> &Arc<dyn Device> {
        self.launcher.device()
    }
}

#[derive(Default)]
pub struct Executor {
    /// One for each distinct device.
    lanes: Vec<Lane>,
    /// The lane of each slot.
    slots: Vec<usize>,
    allocations: BTreeMap<AllocationId, Allocation>,
    /// Oldest first. None of them writes what another uses.
    aloft: Vec<Aloft>,
    /// Lanes whose flight has to stand aside for a transfer.
    yielding: BTreeSet<usize>,
    /// How long transfers took, by the lanes that they went from and to, and their size.
    crossings: HashMap<(usize, usize, u64), Laps>,
    /// Counts the commands, parts and slices that have been given out.
    steps: u64,
    /// The newest version of any allocation. None is given twice, since an id can be.
    version: u64,
    /// Whether an allocation's holders have changed since somebody last asked.
    has_moved: bool,
    /// Whether a GPU need time only some of its brief commands. See [`Window::queue_for`].
    pub samples_times: bool,
    telemetry: Arc<Telemetry>,
}

impl Executor {
    /// Binds slot `n` to `devices[n]`.
    pub fn open(devices: &[DeviceInfo], telemetry: Arc<Telemetry>) -> Result<Self, DeviceError> {
        let mut executor = Self::default();
        executor.telemetry = telemetry;
        for info in devices {
            executor.bind(executor.find(&info.uuid).cloned().map_or_else(|| Launcher::open(info), Ok)?);
        }
        Ok(executor)
    }

    /// Adds a slot. No work may have been given out yet.
    pub fn bind(&mut self, launcher: Arc<Launcher>) {
        let lane = self.lane_of(&launcher.device().info().uuid).unwrap_or(self.lanes.len());
        if lane == self.lanes.len() {
            self.lanes.push(Lane::new(launcher));
        }
        self.slots.push(lane);
    }

    pub fn slots(&self) -> impl Iterator<Item = DeviceSlot> + use<> {
        (0..self.slots.len() as u32).map(DeviceSlot)
    }

    /// The slots that are bound to the same device as `slot`.
    pub fn sharing(&self, slot: DeviceSlot) -> Vec<DeviceSlot> {
        self.slots().filter(|&other| self.lane(other) == self.lane(slot)).collect()
    }

    /// The first of those, which stands for the device.
    pub fn canonical(&self, slot: DeviceSlot) -> DeviceSlot {
        self.slot_of(self.lane(slot))
    }

    pub fn device(&self, slot: DeviceSlot) -> &Arc<dyn Device> {
        self.launcher(slot).device()
    }

    pub fn launcher(&self, slot: DeviceSlot) -> &Arc<Launcher> {
        &self.lanes[self.lane(slot)].launcher
    }

    /// One for each open device.
    pub fn launchers(&self) -> impl Iterator<Item = &Arc<Launcher>> {
        self.lanes.iter().map(|lane| &lane.launcher)
    }

    /// The device with this uuid, if it is open.
    pub fn find(&self, uuid: &str) -> Option<&Arc<Launcher>> {
        self.lane_of(uuid).map(|lane| &self.lanes[lane].launcher)
    }

    /// Executes a command that it [admits](Self::admits).
    pub fn execute(&mut self, command: Command) -> Result<(), DeviceError> {
        let lane = self.lane(command.device);
        self.steps += 1;
        match command.op {
            Op::Build { program, text } => self.lanes[lane].launcher.build(program, text)?,
            Op::Allocate { allocation, size } => self.allocate(allocation, size, lane, command.id)?,
            Op::Write { to, data } => {
                let holder = self.holder(to.allocation).unwrap_or(lane);
                self.mark_written(&[to], holder, command.id);
                let moved = transfer::write(&**self.lanes[holder].device(), to, data)?;
                self.telemetry.moved(Direction::ToDevice, &moved);
            }
            Op::Read { from, into } => {
                let holder = self.holder(from.allocation).unwrap_or(lane);
                let moved = transfer::read(&**self.lanes[holder].device(), from, into)?;
                self.telemetry.moved(Direction::ToHost, &moved);
            }
            Op::Queue(work) => self.queue(command.id, lane, work)?,
        }
        Ok(())
    }

    fn queue(&mut self, id: CommandId, lane: usize, work: &Work) -> Result<(), DeviceError> {
        self.fetch(work, lane)?;
        let is_alone = self.lanes.len() == 1;
        let Lane { launcher, window, users } = &mut self.lanes[lane];
        let writes = launcher.writes(work);
        let may_sample = self.samples_times && launcher.device().info().kind == DeviceKind::Gpu;
        let queue = if may_sample { window.queue_for(work, Instant::now()) } else { Queue::Main };
        match launcher.submit(queue, work)? {
            Departure::Whole(pending) => {
                window.push(id, work, (queue, pending), Instant::now());
                if !is_alone {
                    users.extend(work.views().iter().map(|view| (view.allocation, id)));
                }
                self.mark_written(&writes, lane, id);
            }
            Departure::Flight(flight) => self.take_off(id, lane, *flight),
        }
        Ok(())
    }

    /// Grows whenever a device is given something.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    pub fn take_notices(&self) -> Vec<String> {
        self.lanes.iter().flat_map(|lane| lane.launcher.take_notices()).collect()
    }

    /// Notes what the devices have ended, and tells how long each of those commands ran.
    pub fn reap(
        &mut self,
        now: Instant,
        mut ended: impl FnMut(CommandId, Duration),
    ) -> Result<(), DeviceError> {
        let home = self.lane(DeviceSlot::HOME);
        for (lane, Lane { launcher, window, .. }) in self.lanes.iter_mut().enumerate() {
            window.reap(now, |id, label, timing, took| {
                self.telemetry.ended(label, timing, &launcher.device().info().id, lane != home);
                ended(id, took);
            })?;
        }
        self.reap_flights(now, ended)
    }

    /// Whether the devices have nothing to do. Long launches may be suspended.
    pub fn is_idle(&self) -> bool {
        self.depth() == 0
    }

    pub fn depth(&self) -> usize {
        (0..self.lanes.len()).map(|lane| self.depth_of(lane)).sum()
    }

    /// The oldest command that has not ended.
    pub fn head(&self) -> Option<(CommandId, &Label)> {
        let aloft = self.aloft.iter().map(|aloft| (aloft.id, &aloft.label));
        self.windows().filter_map(Window::head).chain(aloft).min_by_key(|&(id, _)| id)
    }

    /// The oldest of those that are not long launches.
    pub fn head_of_windows(&self) -> Option<CommandId> {
        self.windows().filter_map(|window| Some(window.head()?.0)).min()
    }

    /// Whether every device with something to do has begun a command since it was bound.
    pub fn is_under_way(&self) -> bool {
        self.windows().all(|window| window.has_started() || window.len() == 0)
            && self.flights().all(|(_, flight)| flight.has_started() || flight.depth() == 0)
    }

    /// See [`Window::patience`].
    pub fn patience(&self, now: Instant) -> Option<Duration> {
        let aloft = self.flights().filter_map(|(_, flight)| flight.patience(now));
        self.windows().filter_map(|window| window.patience(now)).chain(aloft).min()
    }

    /// See [`Window::worst_drain`].
    pub fn worst_drain(&self, now: Instant) -> Duration {
        let drain = |lane: &Lane| lane.window.worst_drain(now) + lane.launcher.landing();
        self.lanes.iter().map(drain).max().unwrap_or_default()
    }

    fn depth_of(&self, lane: usize) -> usize {
        self.lanes[lane].window.len() + self.aloft_on(lane).map(|aloft| aloft.flight.depth()).sum::<usize>()
    }

    fn lane(&self, slot: DeviceSlot) -> usize {
        self.slots[slot.0 as usize]
    }

    fn slot_of(&self, lane: usize) -> DeviceSlot {
        self.slots().find(|&slot| self.lane(slot) == lane).unwrap_or(DeviceSlot::HOME)
    }

    fn lane_of(&self, uuid: &str) -> Option<usize> {
        self.lanes.iter().position(|lane| lane.device().info().uuid == uuid)
    }

    fn windows(&self) -> impl Iterator<Item = &Window> {
        self.lanes.iter().map(|lane| &lane.window)
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        // Releasing a device waits for its kernel, which may run for hours. The process's end will do.
        self.aloft.drain(..).filter(|aloft| aloft.flight.depth() > 0).for_each(mem::forget);
        self.lanes.drain(..).filter(|lane| lane.window.len() > 0).for_each(mem::forget);
    }
}
