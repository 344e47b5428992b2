//! Executes a command stream on the devices that its slots are bound to.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_protocol::{AllocationId, Command, CommandId, DeviceSlot, Launch, Op, View, Work};

use super::telemetry::{Busy, Telemetry};
use super::window::{Label, Window};
use crate::device::{Device, DeviceError, DeviceInfo, transfer};
use crate::event::Direction;
use crate::launch::{Departure, Flight, Launcher, Suspended};

/// An open device and what it is doing.
struct Lane {
    launcher: Arc<Launcher>,
    window: Window,
}

/// A long launch. No later command is taken until it has ended.
struct Aloft {
    id: CommandId,
    lane: usize,
    label: Label,
    writes: Vec<View>,
    flight: Flight,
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
    aloft: Option<Aloft>,
    /// Counts the commands, parts and slices that have been given out.
    steps: u64,
    /// Whether an allocation has changed lanes since somebody last asked.
    has_moved: bool,
    telemetry: Arc<Telemetry>,
}

impl Executor {
    /// Binds slot `n` to `devices[n]`.
    pub fn open(devices: &[DeviceInfo], telemetry: Arc<Telemetry>) -> Result<Self, DeviceError> {
        let (lanes, slots, allocations) = Default::default();
        let mut executor =
            Self { lanes, slots, allocations, aloft: None, steps: 0, has_moved: true, telemetry };
        for info in devices {
            let lane = executor.lane_of(&info.uuid).unwrap_or(executor.lanes.len());
            if lane == executor.lanes.len() {
                executor
                    .lanes
                    .push(Lane { launcher: Launcher::open(info)?, window: Window::new(Instant::now()) });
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
        self.launcher(slot).device()
    }

    pub fn launcher(&self, slot: DeviceSlot) -> &Arc<Launcher> {
        &self.lanes[self.lane(slot)].launcher
    }

    /// The device with this uuid, if it is open.
    pub fn find(&self, uuid: &str) -> Option<&Arc<Launcher>> {
        self.lane_of(uuid).map(|lane| &self.lanes[lane].launcher)
    }

    /// Every allocation, with the device that has its contents.
    pub fn allocations(&self) -> impl Iterator<Item = (View, &dyn Device)> {
        self.allocations
            .iter()
            .map(|(&id, held)| (View::whole(id, held.size), &**self.lanes[held.lane].launcher.device()))
    }

    pub fn contents(&self) -> impl Iterator<Item = Contents> {
        self.allocations.iter().map(|(&id, held)| Contents {
            whole: View::whole(id, held.size),
            device: self.lanes[held.lane].launcher.device().clone(),
            version: held.version,
            is_being_written: self.windows().any(|window| window.holds(held.writer))
                || self.aloft.as_ref().is_some_and(|aloft| aloft.id == held.writer),
        })
    }

    /// Whether [`Self::execute`] could take the command without waiting for a kernel.
    pub fn is_ready(&self, command: &Command, now: Instant) -> bool {
        if self.aloft.is_some() {
            return false;
        }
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
        let launcher = self.lanes[lane].launcher.clone();
        self.steps += 1;
        match command.op {
            Op::Write { to, .. } => self.mark_written([to], command.id),
            Op::Queue(work) => self.mark_written(launcher.writes(work), command.id),
            Op::Allocate { .. } | Op::Build { .. } | Op::Read { .. } => {}
        }
        let holder = |view| &**self.lanes[self.holder(view).unwrap_or(lane)].launcher.device();
        match command.op {
            Op::Build { program, text } => launcher.build(program, text)?,
            Op::Allocate { allocation, size } => {
                launcher.device().allocate(allocation, size)?;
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
                self.fetch_all(work, lane)?;
                match launcher.submit(work)? {
                    Departure::Whole(pending) => {
                        self.lanes[lane].window.push(command.id, work, pending, Instant::now())
                    }
                    Departure::Flight(flight) => self.take_off(command.id, lane, work, *flight),
                }
            }
        }
        Ok(())
    }

    /// Executes a launch from where it was suspended. The executor must be idle.
    pub fn resume(
        &mut self,
        id: CommandId,
        slot: DeviceSlot,
        launch: &Launch,
        from: &Suspended,
    ) -> Result<(), DeviceError> {
        let (lane, work) = (self.lane(slot), Work::Launch(launch.clone()));
        self.fetch_all(&work, lane)?;
        let flight = self.lanes[lane].launcher.resume(launch, from)?;
        self.take_off(id, lane, &work, flight);
        Ok(())
    }

    /// The long launch that is under way or suspended.
    pub fn flight(&self) -> Option<(CommandId, &Flight)> {
        self.aloft.as_ref().map(|aloft| (aloft.id, &aloft.flight))
    }

    /// See [`Flight::feed`].
    pub fn fly(&mut self, until: Option<f64>) -> Result<(), DeviceError> {
        let Some(Aloft { id, writes, flight, .. }) = &mut self.aloft else { return Ok(()) };
        let (depth, fed) = (flight.depth(), flight.feed(until));
        if flight.depth() > depth {
            let (id, writes) = (*id, writes.clone());
            self.mark_written(writes, id);
            self.steps += 1;
        }
        fed
    }

    /// Has a long launch stop soon.
    pub fn interrupt(&mut self) -> Result<(), DeviceError> {
        self.aloft.as_mut().map_or(Ok(()), |aloft| aloft.flight.interrupt())
    }

    /// Grows whenever a device is given something.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    pub fn take_notices(&self) -> Vec<String> {
        self.lanes.iter().flat_map(|lane| lane.launcher.take_notices()).collect()
    }

    /// Notes what the devices have ended.
    pub fn reap(&mut self, now: Instant) -> Result<(), DeviceError> {
        let Self { lanes, telemetry, aloft, .. } = self;
        for lane in lanes.iter_mut() {
            lane.window.reap(now, |label, timing| telemetry.ended(label, timing))?;
        }
        // Only once what was queued before it has ended, so that commands end in their order.
        if let Some(Aloft { lane, label, flight, .. }) = aloft
            && lanes[*lane].window.len() == 0
            && let Some(timing) = flight.reap(now)?
        {
            telemetry.ended(label, timing);
            *aloft = None;
        }
        Ok(())
    }

    /// Whether the devices have nothing to do. A long launch may be suspended.
    pub fn is_idle(&self) -> bool {
        self.depth() == 0
    }

    pub fn depth(&self) -> usize {
        self.windows().map(Window::len).chain(self.flights().map(Flight::depth)).sum()
    }

    /// The oldest command that has not ended.
    pub fn head(&self) -> Option<(CommandId, &Label)> {
        let aloft = self.aloft.iter().map(|aloft| (aloft.id, &aloft.label));
        self.windows().filter_map(Window::head).chain(aloft).min_by_key(|&(id, _)| id)
    }

    /// Whether every device with something to do has begun a command since it was bound.
    pub fn is_under_way(&self) -> bool {
        self.windows().all(|window| window.has_started() || window.len() == 0)
            && self.flights().all(|flight| flight.has_started() || flight.depth() == 0)
    }

    /// See [`Window::patience`].
    pub fn patience(&self, now: Instant) -> Option<Duration> {
        let aloft = self.flights().filter_map(|flight| flight.patience(now));
        self.windows().filter_map(|window| window.patience(now)).chain(aloft).min()
    }

    /// See [`Window::worst_drain`].
    pub fn worst_drain(&self, now: Instant) -> Duration {
        let drain = |lane: &Lane| lane.window.worst_drain(now) + lane.launcher.landing();
        self.lanes.iter().map(drain).max().unwrap_or_default()
    }

    pub fn take_moved(&mut self) -> bool {
        mem::take(&mut self.has_moved)
    }

    /// Moves all that is on the device of `slot` to `target`, which has the programs built and holds
    /// `copied`, and gives the old device back. The executor must be idle. After an error, nothing has changed.
    pub fn rebind(
        &mut self,
        slot: DeviceSlot,
        target: Arc<Launcher>,
        copied: &Versions,
        busy: &Busy,
    ) -> Result<Arc<Launcher>, DeviceError> {
        let source = self.lane(slot);
        let must_move = |id, held: &Allocation| held.lane == source && copied.get(id) != Some(&held.version);
        for (&id, held) in self.allocations.iter().filter(|(id, held)| must_move(*id, held)) {
            self.carry(View::whole(id, held.size), source, &**target.device(), |bytes| busy.advance(bytes))?;
        }
        if let Some(Aloft { flight, .. }) = self.aloft.as_mut().filter(|aloft| aloft.lane == source) {
            *flight = target.resume(flight.launch(), &flight.suspended()?)?;
        }
        self.has_moved = true;
        let Some(open) = self.lane_of(&target.device().info().uuid) else {
            let lane = Lane { launcher: target, window: Window::new(Instant::now()) };
            return Ok(mem::replace(&mut self.lanes[source], lane).launcher);
        };
        let holders = self.allocations.values_mut().map(|held| &mut held.lane);
        for lane in
            self.slots.iter_mut().chain(holders).chain(self.aloft.as_mut().map(|aloft| &mut aloft.lane))
        {
            let merged = if *lane == source { open } else { *lane };
            *lane = merged - usize::from(merged > source);
        }
        Ok(self.lanes.remove(source).launcher)
    }

    fn take_off(&mut self, id: CommandId, lane: usize, work: &Work, flight: Flight) {
        let (label, writes) = (Label::of(work), self.lanes[lane].launcher.writes(work));
        self.aloft = Some(Aloft { id, lane, label, writes, flight });
    }

    fn fetch_all(&mut self, work: &Work, lane: usize) -> Result<(), DeviceError> {
        if self.lanes.len() == 1 {
            return Ok(());
        }
        work.views().into_iter().try_for_each(|view| self.fetch(view.allocation, lane))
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
        self.carry(View::whole(id, size), holder, &**self.lanes[lane].launcher.device(), |_| {})?;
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
        let (left, arrived) = transfer::between(&**self.lanes[from].launcher.device(), to, whole, |bytes| {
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
        self.lanes.iter().position(|lane| lane.launcher.device().info().uuid == uuid)
    }

    fn holder(&self, view: View) -> Option<usize> {
        self.allocations.get(&view.allocation).map(|held| held.lane)
    }

    fn flights(&self) -> impl Iterator<Item = &Flight> {
        self.aloft.iter().map(|aloft| &aloft.flight)
    }

    fn windows(&self) -> impl Iterator<Item = &Window> {
        self.lanes.iter().map(|lane| &lane.window)
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        // Releasing a device waits for its kernel, which may run for hours. The process's end will do.
        self.aloft.take_if(|aloft| aloft.flight.depth() > 0).into_iter().for_each(mem::forget);
        self.lanes.drain(..).filter(|lane| lane.window.len() > 0).for_each(mem::forget);
    }
}
