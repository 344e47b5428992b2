//! A stream of commands under way, with what produces it: a workload or a program.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_protocol::{AllocationId, DeviceSlot};

use super::JobError;
use super::executor::Executor;
use super::guest::Guest;
use super::stream::Stream;
use super::telemetry::Telemetry;
use super::walk::Walk;
use crate::device::{DeviceError, DeviceInfo};
use crate::event::Placement;
use crate::launch::Flight;
use crate::workload::BufferInfo;

/// How often the timers are looked at when nothing else happens.
pub const IDLE_WAKE: Duration = Duration::from_millis(50);

/// Why [`Job::feed`] went no further.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fed {
    /// It needs a device to end something, or has had its turn.
    Busy,
    /// The workload's pace holds it back until then.
    Early(Instant),
    /// The next work lies beyond the mark.
    Held,
    /// Every command has been given out.
    All,
    /// The program is about to ask for more, or waits for an answer that is about to come.
    Eager,
    /// The program will wake the loop when it asks for more.
    Dozing,
    /// The program has ended, with this status, or by the signal whose number is its negative.
    Exited(i32),
}

impl Fed {
    /// How long a loop may sleep after feeding, or after `None` if it has held back. `idle` is for when nothing is due.
    pub fn patience(fed: Option<Self>, executor: &Executor, idle: Duration) -> Duration {
        let now = Instant::now();
        let busy = executor.patience(now);
        match fed {
            Some(Self::Eager) => Duration::ZERO,
            Some(Self::Early(until)) => until.saturating_duration_since(now).min(busy.unwrap_or(IDLE_WAKE)),
            Some(Self::Busy) => busy.unwrap_or_default(),
            Some(Self::All | Self::Held | Self::Dozing | Self::Exited(_)) | None => busy.unwrap_or(idle),
        }
    }
}

pub struct Job {
    pub producer: Producer,
    pub stream: Stream,
    pub telemetry: Arc<Telemetry>,
}

pub enum Producer {
    Workload(Box<Walk>),
    Program(Box<Guest>),
}

impl Job {
    pub fn executor(&self) -> &Executor {
        &self.stream.executor
    }

    pub fn walk(&self) -> Option<&Walk> {
        if let Producer::Workload(walk) = &self.producer { Some(walk) } else { None }
    }

    pub fn guest(&mut self) -> Option<&mut Guest> {
        if let Producer::Program(guest) = &mut self.producer { Some(guest) } else { None }
    }

    /// Of the workload, or of the program's file.
    pub fn name(&self) -> String {
        match &self.producer {
            Producer::Workload(walk) => walk.plan.workload().name().to_owned(),
            Producer::Program(guest) => guest.invocation().name(),
        }
    }

    /// Tells this job from others.
    pub fn fingerprint(&self) -> String {
        match &self.producer {
            Producer::Workload(walk) => walk.plan.workload().fingerprint(),
            Producer::Program(guest) => guest.invocation().fingerprint(),
        }
    }

    pub fn home(&self) -> &DeviceInfo {
        self.executor().device(DeviceSlot::HOME).info()
    }

    /// The first slot on the device with this uuid. A workload moves only as a whole.
    pub fn movable_slot(&self, uuid: &str) -> Option<DeviceSlot> {
        let slot = self.executor().slots().find(|&slot| self.executor().device(slot).info().uuid == uuid);
        slot.filter(|&slot| slot == DeviceSlot::HOME || self.walk().is_none())
    }

    /// The device of each slot.
    pub fn devices(&self) -> Vec<DeviceInfo> {
        self.executor().slots().map(|slot| self.executor().device(slot).info().clone()).collect()
    }

    /// On all ranks.
    pub fn bytes(&self) -> u64 {
        match self.walk() {
            Some(walk) => walk.plan.buffers().iter().map(|buffer| buffer.bytes).sum(),
            None => self.executor().allocations().map(|(whole, _)| whole.size).sum(),
        }
    }

    /// Fails if no checkpoint can be taken.
    pub fn check_restartable(&self) -> Result<(), JobError> {
        if let Producer::Program(guest) = &self.producer { guest.check_restartable() } else { Ok(()) }
    }

    pub fn has_lost_program(&mut self) -> bool {
        let Producer::Program(guest) = &mut self.producer else { return false };
        guest.has_exited(&self.stream.executor)
    }

    /// Grows whenever a checkpoint would gain something.
    pub fn steps(&self) -> u64 {
        self.executor().steps()
            + if let Producer::Program(guest) = &self.producer { guest.marks() } else { 0 }
    }

    /// Gives the devices as many commands as they should have. After an error, the job stands before the command
    /// that failed.
    pub fn feed(&mut self, mark: Option<f64>) -> Result<Fed, JobError> {
        match &mut self.producer {
            Producer::Workload(walk) => walk.feed(&mut self.stream, mark),
            Producer::Program(guest) => guest.feed(&mut self.stream),
        }
    }

    /// Forgets what was measured, since the slots have other devices now.
    pub fn choose_anew(&mut self) {
        if let Producer::Workload(walk) = &mut self.producer {
            walk.choose_anew(&self.stream.executor);
        }
    }

    /// The devices that were chosen since the last call.
    pub fn take_decisions(&mut self) -> Vec<Placement> {
        if let Producer::Workload(walk) = &mut self.producer { walk.take_decisions() } else { Vec::new() }
    }

    /// What the user should hear.
    pub fn take_notices(&mut self) -> Vec<String> {
        let mut notices = self.executor().take_notices();
        notices.extend(self.guest().into_iter().flat_map(Guest::take_notices));
        notices
    }

    /// Whether all work before a progress mark has been given out.
    pub fn has_reached(&self, mark: Option<f64>) -> bool {
        self.walk().is_some_and(|walk| walk.has_reached(self.executor(), mark))
    }

    pub fn reap(&mut self) -> Result<(), DeviceError> {
        let producer = &mut self.producer;
        self.stream.executor.reap(Instant::now(), |id, took| match producer {
            Producer::Workload(walk) => walk.ended(id, took),
            Producer::Program(guest) => guest.ended(id, took),
        })?;
        self.guest().into_iter().for_each(Guest::flush);
        Ok(())
    }

    /// Counts what has ended, not what has been given out. A program does not tell.
    pub fn progress(&self) -> Option<f64> {
        self.walk()?.progress(self.executor())
    }

    /// Tells telemetry where the job stands. If that is with idle devices, no time counts until it is fed again.
    pub fn report(&mut self) {
        let executor = &mut self.stream.executor;
        let named = match &mut self.producer {
            Producer::Workload(walk) => {
                walk.prune(executor);
                walk.rest_if_idle(executor);
                executor.take_moved().then(|| walk.plan.named(&walk.position))
            }
            Producer::Program(guest) => guest.buffers_to_show(executor),
        };
        named.into_iter().for_each(|named| self.report_buffers(named));
        let executor = self.executor();
        let head = executor.head();
        self.telemetry.set_queue(executor.depth(), head.map(|(_, label)| label), self.progress());
        let flight = head.and_then(|(id, _)| executor.flight(id));
        let away = head.and_then(|(id, _)| executor.whereabouts(id)).filter(|&slot| slot != DeviceSlot::HOME);
        self.telemetry.set_launch(flight.map(Flight::progress), away.map(|slot| self.id_of(slot)));
    }

    fn report_buffers(&self, named: Vec<(BufferInfo, AllocationId)>) {
        let holders = |id| self.executor().holders(id).map(|slot| self.id_of(slot)).collect();
        let residency = named.iter().map(|(buffer, id)| (buffer.name.clone(), holders(*id))).collect();
        // A workload's buffers are those that it started with.
        let buffers = self.walk().is_none().then(|| named.into_iter().map(|(buffer, _)| buffer).collect());
        self.telemetry.set_residency(residency, buffers);
    }

    fn id_of(&self, slot: DeviceSlot) -> String {
        self.executor().device(slot).info().id.clone()
    }
}
