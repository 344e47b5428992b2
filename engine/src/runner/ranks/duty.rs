//! The orders that every rank obeys alike, rank 0 too.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_cluster::job::Partition;
use clferry_protocol::{DeviceSlot, Op};

use super::clock::Doing;
use super::moves::relay;
use super::orders::{Order, Report};
use super::part::{Halt, Part};
use crate::runner::JobError;
use crate::runner::job::{Job, Producer};
use crate::runner::prepare::furnish;
use crate::runner::stream::Stream;
use crate::runner::walk::Walk;
use crate::workload::Plan;

const BETWEEN_REPORTS: Duration = Duration::from_millis(500);

impl Job {
    pub fn part(&self) -> Option<&Part> {
        self.walk()?.part.as_ref()
    }

    /// Whether this rank must go on for the sake of the others, even if it is paused.
    pub fn is_halting(&self) -> bool {
        self.part().is_some_and(Part::is_halting)
    }

    pub(super) fn obey(&mut self, order: Order) -> Result<(), JobError> {
        let Self { producer: Producer::Workload(walk), stream, telemetry } = self else { return Ok(()) };
        let Walk { plan, part: Some(part), .. } = &mut **walk else { return Ok(()) };
        match order {
            Order::Halt => {
                part.halt = Some(Halt::Begun);
                Report::Begun(part.begun).send(&part.team);
            }
            Order::Advance(steps) => part.halt = Some(Halt::At(steps)),
            Order::Go => part.halt = None,
            Order::Resize(partition) => {
                let _busy = telemetry.begin("resizing the blocks", 0);
                part.clock.turn(Doing::Waiting);
                *plan = resize(plan, part, partition, stream)?.into();
            }
            _ => {}
        }
        Ok(())
    }

    /// Tells rank 0 what is due.
    pub(super) fn account_to_lead(&mut self) {
        let Self { producer: Producer::Workload(walk), stream: Stream { executor, .. }, .. } = self else {
            return;
        };
        let Some(part) = &mut walk.part else { return };
        let is_still = !part.is_within_step() && executor.is_idle() && !executor.has_flights();
        if is_still && part.halt == Some(Halt::At(part.begun)) {
            part.halt = Some(Halt::Reported);
            Report::There(part.figures()).send(&part.team);
        } else if part.last_report.elapsed() >= BETWEEN_REPORTS {
            part.last_report = Instant::now();
            Report::Figures(part.figures()).send(&part.team);
        }
    }
}

/// One buffer at a time goes through host memory, so that the device never needs room for two blocks of it.
fn resize(plan: &Plan, part: &mut Part, partition: Partition, stream: &mut Stream) -> Result<Plan, JobError> {
    let old = part.block.clone();
    let (plan, new) = plan.on_block(old.code.clone(), partition, old.rank)?;
    for id in old.allocations().filter(|&id| old.is_distributed(id)) {
        let underway = relay(Arc::clone(&part.team), (&old, id), (&new, id), true, stream)?;
        stream.executor.free(id);
        stream.execute(DeviceSlot::HOME, Op::Allocate { allocation: id, size: new.allocation(id).size })?;
        part.team.wait(underway)?.store(stream)?;
    }
    part.block = new;
    furnish(&plan, DeviceSlot::HOME, stream.executor.launcher(DeviceSlot::HOME))?;
    Ok(plan)
}
