//! The long launches that are under way or suspended.

use std::mem;
use std::time::{Duration, Instant};

use clferry_protocol::{CommandId, DeviceSlot, Launch, View, Work};

use super::Executor;
use crate::device::{DeviceError, Timing};
use crate::launch::{Flight, Suspended};
use crate::runner::window::Label;

/// A long launch. Its lane takes no later command until it has ended. Where a move has brought several to one
/// lane, they fly one after the other.
pub(super) struct Aloft {
    pub id: CommandId,
    pub lane: usize,
    pub label: Label,
    pub uses: Vec<View>,
    writes: Vec<View>,
    pub flight: Flight,
    /// It ends at its next stop.
    is_abandoned: bool,
}

impl Executor {
    /// Oldest first.
    pub fn flights(&self) -> impl Iterator<Item = (CommandId, &Flight)> {
        self.aloft.iter().map(|aloft| (aloft.id, &aloft.flight))
    }

    pub fn flight(&self, id: CommandId) -> Option<&Flight> {
        self.flights().find_map(|(aloft, flight)| (aloft == id).then_some(flight))
    }

    /// The [canonical](Self::canonical) slot that a flight is on.
    pub fn whereabouts(&self, id: CommandId) -> Option<DeviceSlot> {
        self.aloft.iter().find(|aloft| aloft.id == id).map(|aloft| self.slot_of(aloft.lane))
    }

    pub fn has_flights(&self) -> bool {
        !self.aloft.is_empty()
    }

    /// Executes a launch from where it was suspended. The executor must be idle, or [admit](Self::admits) the launch.
    pub fn resume(
        &mut self,
        id: CommandId,
        slot: DeviceSlot,
        launch: &Launch,
        from: &Suspended,
    ) -> Result<(), DeviceError> {
        let lane = self.lane(slot);
        self.fetch(&Work::Launch(launch.clone()), lane)?;
        let flight = self.lanes[lane].launcher.resume(launch, from)?;
        self.take_off(id, lane, flight);
        Ok(())
    }

    /// Feeds each lane's flight. See [`Flight::feed`].
    pub fn fly(&mut self, until: impl Fn(CommandId, &Flight) -> Option<f64>) -> Result<(), DeviceError> {
        let yielding = mem::take(&mut self.yielding);
        for index in 0..self.aloft.len() {
            let (earlier, rest) = self.aloft.split_at_mut(index);
            let Aloft { id, lane, writes, flight, is_abandoned, .. } = &mut rest[0];
            if *is_abandoned || yielding.contains(lane) || earlier.iter().any(|aloft| aloft.lane == *lane) {
                flight.interrupt()?;
                continue;
            }
            let (depth, fed) = (flight.depth(), flight.feed(until(*id, flight)));
            if flight.depth() > depth {
                let (id, lane, writes) = (*id, *lane, writes.clone());
                self.mark_written(&writes, lane, id);
                self.steps += 1;
            }
            fed?;
        }
        Ok(())
    }

    /// Has the long launches stop soon.
    pub fn interrupt(&mut self) -> Result<(), DeviceError> {
        self.aloft.iter_mut().try_for_each(|aloft| aloft.flight.interrupt())
    }

    /// Ends the command at its next stop, if it is a flight.
    pub fn abandon(&mut self, id: CommandId) {
        self.aloft.iter_mut().filter(|aloft| aloft.id == id).for_each(|aloft| aloft.is_abandoned = true);
    }

    /// Has a flight go on on another device, and tells whether it is there. If not, the next [`Self::fly`] works
    /// towards that. After an error, the flight is where it was.
    pub fn divert(&mut self, id: CommandId, slot: DeviceSlot) -> Result<bool, DeviceError> {
        let Some(index) = self.aloft.iter().position(|aloft| aloft.id == id) else { return Ok(true) };
        let (source, target) = (self.aloft[index].lane, self.lane(slot));
        let work = Work::Launch(self.aloft[index].flight.launch().clone());
        if self.depth_of(source) > 0 || !self.clear_way(&work, target) {
            self.yielding.insert(source);
            return Ok(false);
        }
        self.fetch(&work, target)?;
        let Aloft { lane, flight, .. } = &mut self.aloft[index];
        *flight = self.lanes[target].launcher.resume(flight.launch(), &flight.suspended()?)?;
        *lane = target;
        Ok(true)
    }

    pub(super) fn aloft_on(&self, lane: usize) -> impl Iterator<Item = &Aloft> {
        self.aloft.iter().filter(move |aloft| aloft.lane == lane)
    }

    pub(super) fn take_off(&mut self, id: CommandId, lane: usize, flight: Flight) {
        let work = Work::Launch(flight.launch().clone());
        let writes = self.lanes[lane].launcher.writes(&work);
        self.mark_written(&writes, lane, id);
        self.aloft.push(Aloft {
            id,
            lane,
            label: Label::of(&work),
            uses: work.views(),
            writes,
            flight,
            is_abandoned: false,
        });
    }

    pub(super) fn reap_flights(
        &mut self,
        now: Instant,
        mut ended: impl FnMut(CommandId, Duration),
    ) -> Result<(), DeviceError> {
        let home = self.lane(DeviceSlot::HOME);
        for index in (0..self.aloft.len()).rev() {
            let Aloft { id, lane, label, flight, is_abandoned, .. } = &mut self.aloft[index];
            // Only once what was queued before it has ended, so that a lane's commands end in their order.
            if self.lanes[*lane].window.len() == 0
                && let Some(timing) =
                    flight.reap(now)?.or((*is_abandoned && flight.depth() == 0).then(Timing::default))
            {
                self.telemetry.ended(label, timing, &self.lanes[*lane].device().info().id, *lane != home);
                ended(*id, timing.run());
                self.aloft.remove(index);
            }
        }
        Ok(())
    }
}
