//! Runs a launch of many short groups as boxes of them, with the plain kernel.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_protocol::{Launch, ProgramId, Range, Work};

use super::Launcher;
use super::flight::{Engine, Log};
use super::route::{Route, Way};
use crate::device::{DeviceError, Pending, Queue};

/// One runs while the next waits, so the device is never idle.
const DEPTH: usize = 2;

pub struct Parts {
    launcher: Arc<Launcher>,
    route: Route,
    program: ProgramId,
    work: u64,
    /// With the number of groups in each.
    running: VecDeque<(Box<dyn Pending>, u64)>,
}

/// Has the device build the code.
pub fn prepare(launcher: &Launcher, launch: &Launch, route: &Route) -> Result<ProgramId, DeviceError> {
    let Way::Parts { source, .. } = &route.way else { return Ok(launch.program) };
    let program = launcher.programs.get(launch.program, source, &route.options)?;
    let range = Range { local: route.local_of_parts(launch), ..launch.range };
    launcher.device.foresee(program, &[(launch.kernel.clone(), range)]).map(|()| program)
}

impl Parts {
    pub fn new(
        launcher: &Arc<Launcher>,
        launch: &Launch,
        route: &Route,
        work: u64,
    ) -> Result<Self, DeviceError> {
        let program = prepare(launcher, launch, route)?;
        Ok(Self { launcher: launcher.clone(), route: route.clone(), program, work, running: VecDeque::new() })
    }
}

impl Engine for Parts {
    fn feed(&mut self, launch: &Launch, log: &mut Log, wanted: f64) -> Result<(), DeviceError> {
        let grid = self.route.grid(launch);
        while let Some(next) = log.groups.unstarted.front().filter(|_| self.running.len() < DEPTH) {
            let given: u64 = self.running.iter().map(|(_, groups)| groups).sum();
            let wanted = (wanted.ceil() as u64).max(1).saturating_sub(given);
            if wanted == 0 {
                break;
            }
            let usual = self.launcher.tempo.lock().groups_a_part(launch, self.work, &grid);
            // A small rest goes with this part.
            let left = next.end - next.start;
            let part @ (_, size) =
                grid.box_from(next.start, wanted.min(if left < usual + usual / 4 { left } else { usual }));
            let takes_extent = matches!(self.route.way, Way::Parts { takes_extent: true, .. });
            let part = grid.part(launch, part, self.route.local_of_parts(launch), takes_extent);
            let pending = self
                .launcher
                .device
                .submit(Queue::Main, &Work::Launch(Launch { program: self.program, ..part }))?;
            let count = size.iter().product();
            log.groups.take(count);
            self.running.push_back((pending, count));
        }
        Ok(())
    }

    fn reap(&mut self, launch: &Launch, log: &mut Log, _now: Instant) -> Result<(), DeviceError> {
        while let Some(&(ref pending, groups)) = self.running.front()
            && let Some(timing) = log.note(pending.poll()?)
        {
            let (mut tempo, grid) = (self.launcher.tempo.lock(), self.route.grid(launch));
            // A small part's time is mostly overhead.
            if 2 * groups >= tempo.groups_a_part(launch, self.work, &grid) || timing.run() > tempo.part() {
                tempo.learn_rate(launch, self.work as f64 * (groups * grid.items()) as f64, timing.run());
            }
            tempo.learn_landing(DEPTH as u32 * timing.run());
            log.done += groups as f64;
            self.running.pop_front();
        }
        Ok(())
    }

    fn depth(&self) -> usize {
        self.running.len()
    }

    fn patience(&self, _now: Instant) -> Option<Duration> {
        let share = if self.running.len() == DEPTH { 8 } else { 32 };
        (!self.running.is_empty()).then(|| self.launcher.tempo.lock().part() / share)
    }
}
