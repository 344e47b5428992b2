//! The work that lies ahead of a position, and how long it would take with each step on a given device.

use std::collections::BTreeMap;

use clferry_protocol::{AllocationId, DeviceSlot};

use crate::runner::executor::{Executor, inputs};
use crate::workload::{Next, Plan, Position};

/// How many steps are looked at. The second half of them stands for all that follows.
const HORIZON: usize = 128;
/// How often that half is taken to come again where an `until` hides the end.
const UNKNOWN_REPEATS: f64 = 16.0;

/// The device of each kernel step, by [canonical](Executor::canonical) slots.
pub type Assignment = BTreeMap<usize, DeviceSlot>;

/// In seconds.
pub trait Costs {
    fn kernel(&self, step: usize, on: DeviceSlot) -> f64;
    fn crossing(&self, from: DeviceSlot, to: DeviceSlot, bytes: u64) -> f64;
}

pub struct Outlook {
    pub visits: Vec<Visit>,
    /// How often the visits from `HORIZON / 2` on come again after the last.
    pub repeats: f64,
    pub buffers: BTreeMap<AllocationId, Buffer>,
}

/// One command.
pub struct Visit {
    /// `None` for a fill or a copy, which runs where the buffer that it writes last went.
    pub step: Option<usize>,
    pub inputs: Vec<AllocationId>,
    pub writes: Vec<AllocationId>,
}

#[derive(Clone, Default)]
pub struct Buffer {
    pub bytes: u64,
    /// In the order in which they got it.
    pub holders: Vec<DeviceSlot>,
    pub written_at: f64,
    pub used_until: f64,
}

/// In seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Cost {
    pub total: f64,
    /// The time of all transfers.
    pub crossing: f64,
}

impl Outlook {
    pub fn new(plan: &Plan, from: &Position, executor: &Executor) -> Self {
        let (mut visits, mut at, mut halfway) = (Vec::new(), from.clone(), None);
        let mut buffers = BTreeMap::new();
        // Turns may hold nothing but a pace or a test. A fault ends the outlook as it will end the run.
        for _ in 0..8 * HORIZON {
            match plan.next(&at) {
                Ok(Next::Work(slot, work)) => {
                    for id in work.views().iter().map(|view| view.allocation) {
                        let (bytes, holders) = (executor.size_of(id), executor.holders(id).collect());
                        buffers.insert(id, Buffer { bytes, holders, ..Buffer::default() });
                    }
                    let [inputs, writes] =
                        [inputs(&work, |id| executor.size_of(id)), executor.launcher(slot).writes(&work)]
                            .map(|views| views.iter().map(|view| view.allocation).collect());
                    if visits.len() == HORIZON / 2 {
                        halfway = plan.progress(&at);
                    }
                    visits.push(Visit { step: plan.kernel_step(&at), inputs, writes });
                }
                Ok(Next::Joint(_) | Next::Read(_) | Next::Pace(_)) => {}
                Ok(Next::Done) | Err(_) => break,
            }
            if plan.anticipate(&mut at).is_err() || visits.len() == HORIZON {
                break;
            }
        }
        let repeats = match halfway.zip(plan.progress(&at)) {
            _ if visits.len() < HORIZON => 0.0,
            Some((halfway, end)) if end > halfway => (1.0 - end) / (end - halfway),
            _ => UNKNOWN_REPEATS,
        };
        Self { visits, repeats, buffers }
    }

    /// About how many launches each kernel step has left.
    pub fn launches(&self) -> BTreeMap<usize, f64> {
        let mut launches = BTreeMap::new();
        for (index, visit) in self.visits.iter().enumerate() {
            if let Some(step) = visit.step {
                *launches.entry(step).or_default() +=
                    if index < HORIZON / 2 { 1.0 } else { 1.0 + self.repeats };
            }
        }
        launches
    }

    /// Plays the executor's part: commands start in order, once their device is free and their buffers are there.
    pub fn cost(&self, assignment: &Assignment, costs: &impl Costs) -> Cost {
        let (mut buffers, mut free_at) = (self.buffers.clone(), BTreeMap::new());
        let (mut now, mut sum, mut halfway) = (0.0_f64, Cost::default(), Cost::default());
        for (index, Visit { step, inputs, writes }) in self.visits.iter().enumerate() {
            if index == HORIZON / 2 {
                halfway = sum;
            }
            let last_holder = || buffers.get(writes.first()?)?.holders.last();
            let slot =
                *step.map_or_else(last_holder, |step| assignment.get(&step)).unwrap_or(&DeviceSlot::HOME);
            let awaited = inputs.iter().map(|id| buffers[id].written_at);
            let awaited = awaited.chain(writes.iter().map(|id| buffers[id].used_until));
            now = awaited.chain(free_at.get(&slot).copied()).fold(now, f64::max);
            for id in inputs {
                let crossing = buffers.get_mut(id).map_or(0.0, |buffer| buffer.fetch(slot, costs));
                (now, sum.crossing) = (now + crossing, sum.crossing + crossing);
            }
            let end = now + step.map_or(0.0, |step| costs.kernel(step, slot));
            for id in inputs.iter().chain(writes) {
                buffers.entry(*id).and_modify(|buffer| buffer.used_until = buffer.used_until.max(end));
            }
            for id in writes {
                buffers
                    .entry(*id)
                    .and_modify(|buffer| (buffer.holders, buffer.written_at) = (vec![slot], end));
            }
            free_at.insert(slot, end);
            sum.total = sum.total.max(end);
        }
        let extended = |end: f64, halfway: f64| end + (end - halfway) * self.repeats;
        Cost { total: extended(sum.total, halfway.total), crossing: extended(sum.crossing, halfway.crossing) }
    }
}

impl Buffer {
    fn fetch(&mut self, to: DeviceSlot, costs: &impl Costs) -> f64 {
        let Some(&from) = self.holders.first().filter(|_| !self.holders.contains(&to)) else { return 0.0 };
        self.holders.push(to);
        costs.crossing(from, to, self.bytes)
    }
}
