//! Executes a command stream on the devices that its slots are bound to.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_protocol::{AllocationId, Command, CommandId, DeviceSlot, Op, View};

use super::telemetry::{Busy, Telemetry};
use super::window::{Label, Window};
use crate::device::{self, Device, DeviceError, DeviceInfo, Queue, transfer};
use crate::event::Direction;

/// An open device and what it is doing.
struct Lane {
    device: Arc<dyn Device>,
    window: Window,
}

struct Allocation {
    size: u64,
    /// The lane that has its contents. Lanes that had them before keep the room.
    lane: usize,
    version: u64,
    /// The last command that may have written it.
    writer: CommandId,
}

/// An allocation as it is once all commands so far have ended.
pub struct Contents {
    pub whole: View,
    pub device: Arc<dyn Device>,
    /// Changes with every command that may write the allocation. A move to another device keeps it.
    pub version: u64,
    /// Whether such a command is still on a device.
    pub is_being_written: bool,
}

/// Some allocations, each at one version.
pub type Versions = BTreeMap<AllocationId, u64>;

impl Contents {
    pub fn is_among(&self, versions: &Versions) -> bool {
        versions.get(&self.whole.allocation) == Some(&self.version)
    }
}

pub struct Executor {
    /// One for each distinct device.
    lanes: Vec<Lane>,
    /// The lane of each slot.
    slots: Vec<usize>,
    allocations: BTreeMap<AllocationId, Allocation>,
    /// Whether an allocation has changed lanes since somebody last asked.
    has_moved: bool,
    telemetry: Arc<Telemetry>,
}

impl Executor {
    /// Binds slot `n` to `devices[n]`.
    pub fn open(devices: &[DeviceInfo], telemetry: Arc<Telemetry>) -> Result<Self, DeviceError> {
        let (lanes, slots, allocations) = Default::default();
        let mut executor = Self { lanes, slots, allocations, has_moved: true, telemetry };
        for info in devices {
            let lane = executor.lane_of(&info.uuid).unwrap_or(executor.lanes.len());
            if lane == executor.lanes.len() {
                executor
                    .lanes
                    .push(Lane { device: device::open(info)?, window: Window::new(Instant::now()) });
            }
            executor.slots.push(lane);
        }
        Ok(executor)
    }

    pub fn slots(&self) -> impl Iterator<Item = DeviceSlot> + use<> {
        (0..self.slots.len() as u32).map(DeviceSlot)
    }

    /// The slots that are bound to the same device as `slot`.
    pub fn sharing(&self, slot: DeviceSlot) -> Vec<DeviceSlot> {
        self.slots().filter(|&other| self.lane(other) == self.lane(slot)).collect()
    }

    pub fn device(&self, slot: DeviceSlot) -> &Arc<dyn Device> {
        &self.lanes[self.lane(slot)].device
    }

    /// The device with this uuid, if it is open.
    pub fn find(&self, uuid: &str) -> Option<&Arc<dyn Device>> {
        self.lane_of(uuid).map(|lane| &self.lanes[lane].device)
    }

    /// Every allocation, with the device that has its contents.
    pub fn allocations(&self) -> impl Iterator<Item = (View, &dyn Device)> {
        self.allocations
            .iter()
            .map(|(&id, held)| (View::whole(id, held.size), &*self.lanes[held.lane].device))
    }

    pub fn contents(&self) -> impl Iterator<Item = Contents> {
        self.allocations.iter().map(|(&id, held)| Contents {
            whole: View::whole(id, held.size),
            device: self.lanes[held.lane].device.clone(),
            version: held.version,
            is_being_written: self.windows().any(|window| window.holds(held.writer)),
        })
    }

    /// Whether [`Self::execute`] could take the command without waiting for a kernel.
    pub fn is_ready(&self, command: &Command, now: Instant) -> bool {
        let Op::Queue(work) = command.op else { return self.is_idle() };
        let lane = self.lane(command.device);
        // A lane runs its own commands in order.
        let mut others = self.windows().enumerate().filter(|&(other, _)| other != lane);
        let awaits_another = others.any(|(_, window)| command.after.iter().any(|&id| window.holds(id)));
        let must_fetch =
            self.lanes.len() > 1 && work.views().iter().any(|view| self.holder(*view) != Some(lane));
        !awaits_another && self.lanes[lane].window.has_room(now) && (!must_fetch || self.is_idle())
    }

    /// Executes a command that [is ready](Self::is_ready).
    pub fn execute(&mut self, command: Command) -> Result<(), DeviceError> {
        let lane = self.lane(command.device);
        let device = self.lanes[lane].device.clone();
        match command.op {
            Op::Write { to, .. } => self.mark_written([to], command.id),
            Op::Queue(work) => self.mark_written(device.writes(work), command.id),
            Op::Allocate { .. } | Op::Build { .. } | Op::Read { .. } => {}
        }
        let holder = |view| &*self.lanes[self.holder(view).unwrap_or(lane)].device;
        match command.op {
            Op::Build { program, text } => device.build(program, text)?,
            Op::Allocate { allocation, size } => {
                device.allocate(allocation, size)?;
                let new = Allocation { size, lane, version: 0, writer: command.id };
                self.allocations.entry(allocation).or_insert(new);
            }
            Op::Write { to, data } => {
                self.telemetry.moved(Direction::ToDevice, &transfer::write(holder(to), to, data)?)
            }
            Op::Read { from, into } => {
                self.telemetry.moved(Direction::ToHost, &transfer::read(holder(from), from, into)?)
            }
            Op::Queue(work) => {
                if self.lanes.len() > 1 {
                    work.views().into_iter().try_for_each(|view| self.fetch(view.allocation, lane))?;
                }
                let pending = device.submit(Queue::Main, work)?;
                self.lanes[lane].window.push(command.id, work, pending, Instant::now());
            }
        }
        Ok(())
    }

    /// Notes what the devices have ended.
    pub fn reap(&mut self, now: Instant) -> Result<(), DeviceError> {
        let Self { lanes, telemetry, .. } = self;
        lanes
            .iter_mut()
            .try_for_each(|lane| lane.window.reap(now, |label, timing| telemetry.ended(label, timing)))
    }

    pub fn is_idle(&self) -> bool {
        self.depth() == 0
    }

    pub fn depth(&self) -> usize {
        self.windows().map(Window::len).sum()
    }

    /// The oldest command that has not ended.
    pub fn head(&self) -> Option<(CommandId, &Label)> {
        self.windows().filter_map(Window::head).min_by_key(|&(id, _)| id)
    }

    /// Whether every device with something to do has begun a command since it was bound.
    pub fn is_under_way(&self) -> bool {
        self.windows().all(|window| window.has_started() || window.len() == 0)
    }

    /// See [`Window::patience`].
    pub fn patience(&self, now: Instant) -> Option<Duration> {
        self.windows().filter_map(|window| window.patience(now)).min()
    }

    /// See [`Window::worst_drain`].
    pub fn worst_drain(&self, now: Instant) -> Duration {
        self.windows().map(|window| window.worst_drain(now)).max().unwrap_or_default()
    }

    pub fn take_moved(&mut self) -> bool {
        mem::take(&mut self.has_moved)
    }

    /// Moves all that is on the device of `slot` to `target`, which has the programs built and holds
    /// `copied`, and gives the old device back. The executor must be idle. After an error, nothing has changed.
    pub fn rebind(
        &mut self,
        slot: DeviceSlot,
        target: Arc<dyn Device>,
        copied: &Versions,
        busy: &Busy,
    ) -> Result<Arc<dyn Device>, DeviceError> {
        let source = self.lane(slot);
        let must_move = |id, held: &Allocation| held.lane == source && copied.get(id) != Some(&held.version);
        for (&id, held) in self.allocations.iter().filter(|(id, held)| must_move(*id, held)) {
            self.carry(View::whole(id, held.size), source, &*target, |bytes| busy.advance(bytes))?;
        }
        self.has_moved = true;
        let Some(open) = self.lane_of(&target.info().uuid) else {
            let lane = Lane { device: target, window: Window::new(Instant::now()) };
            return Ok(mem::replace(&mut self.lanes[source], lane).device);
        };
        for lane in self.slots.iter_mut().chain(self.allocations.values_mut().map(|held| &mut held.lane)) {
            let merged = if *lane == source { open } else { *lane };
            *lane = merged - usize::from(merged > source);
        }
        Ok(self.lanes.remove(source).device)
    }

    fn mark_written(&mut self, views: impl IntoIterator<Item = View>, writer: CommandId) {
        for view in views {
            if let Some(held) = self.allocations.get_mut(&view.allocation) {
                (held.version, held.writer) = (held.version + 1, writer);
            }
        }
    }

    fn fetch(&mut self, id: AllocationId, lane: usize) -> Result<(), DeviceError> {
        let Some(&Allocation { size, lane: holder, .. }) =
            self.allocations.get(&id).filter(|held| held.lane != lane)
        else {
            return Ok(());
        };
        self.carry(View::whole(id, size), holder, &*self.lanes[lane].device, |_| {})?;
        self.allocations.entry(id).and_modify(|held| held.lane = lane);
        self.has_moved = true;
        Ok(())
    }

    fn carry(
        &self,
        whole: View,
        from: usize,
        to: &dyn Device,
        on_piece: impl Fn(u64) + Sync,
    ) -> Result<(), DeviceError> {
        to.allocate(whole.allocation, whole.size)?;
        let (left, arrived) = transfer::between(&*self.lanes[from].device, to, whole, |bytes| {
            on_piece(bytes);
            Ok::<_, DeviceError>(())
        })?;
        self.telemetry.moved(Direction::ToHost, &left);
        self.telemetry.moved(Direction::ToDevice, &arrived);
        Ok(())
    }

    fn lane(&self, slot: DeviceSlot) -> usize {
        self.slots[slot.0 as usize]
    }

    fn lane_of(&self, uuid: &str) -> Option<usize> {
        self.lanes.iter().position(|lane| lane.device.info().uuid == uuid)
    }

    fn holder(&self, view: View) -> Option<usize> {
        self.allocations.get(&view.allocation).map(|held| held.lane)
    }

    fn windows(&self) -> impl Iterator<Item = &Window> {
        self.lanes.iter().map(|lane| &lane.window)
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        // Releasing a device waits for its kernel, which may run for hours. The process's end will do.
        self.lanes.drain(..).filter(|lane| lane.window.len() > 0).for_each(mem::forget);
    }
}
