//! The orders that every rank obeys alike, rank 0 too.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_cluster::job::Partition;
use clferry_protocol::{DeviceSlot, Op};

use super::clock::Doing;
use super::moves::relay;
use super::orders::{Order, Report};
use super::part::{Halt, Part};
use crate::device::{Device, host_memory, ids};
use crate::runner::JobError;
use crate::runner::job::{Job, Producer};
use crate::runner::prepare::furnish;
use crate::runner::stream::Stream;
use crate::runner::walk::Walk;
use crate::workload::{Block, Plan};

const BETWEEN_REPORTS: Duration = Duration::from_millis(500);

impl Job {
    pub fn part(&self) -> Option<&Part> {
        self.walk()?.part.as_ref()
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
                if let Some(resized) = resize(plan, part, partition, stream)? {
                    *plan = resized.into();
                }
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

/// Gives the new plan, unless a rank has no room for its block. One buffer at a time goes through host memory, so that
/// the device never needs room for two blocks of it.
fn resize(
    plan: &Plan,
    part: &mut Part,
    partition: Partition,
    stream: &mut Stream,
) -> Result<Option<Plan>, JobError> {
    let old = part.block.clone();
    let (plan, new) = plan.on_block(old.code.clone(), partition, old.rank)?;
    let has_room = has_room(&**stream.executor.device(DeviceSlot::HOME), &old, &new);
    part.had_room = part.team.wait(part.team.gather(&has_room))??;
    if part.had_room.contains(&false) {
        return Ok(None);
    }
    for id in old.allocations().filter(|&id| old.is_distributed(id)) {
        let underway = relay(Arc::clone(&part.team), (&old, id), (&new, id), true, stream)?;
        stream.executor.free(id);
        stream.execute(DeviceSlot::HOME, Op::Allocate { allocation: id, size: new.allocation(id).size })?;
        part.team.wait(underway)?.store(stream)?;
    }
    part.block = new;
    furnish(&plan, DeviceSlot::HOME, stream.executor.launcher(DeviceSlot::HOME))?;
    Ok(Some(plan))
}

/// Tries, since a device does not tell what others have taken of it, and nothing can be undone later.
fn has_room(device: &dyn Device, old: &Block, new: &Block) -> bool {
    let mut sizes = old
        .allocations()
        .filter(|&id| old.is_distributed(id))
        .map(|id| [old, new].map(|it| it.allocation(id).size));
    let (mut trials, mut passing) = (Vec::new(), 0);
    let grows = sizes.all(|[before, after]| {
        let trial = ids::new_allocation();
        passing = passing.max(before + after);
        trials.push(trial);
        after <= before || device.allocate(trial, after - before).is_ok()
    });
    let fits =
        grows && !host_memory::lacks(passing) && Vec::<u8>::new().try_reserve_exact(passing as usize).is_ok();
    trials.into_iter().for_each(|id| device.free(id));
    fits
}
