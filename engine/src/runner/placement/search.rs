//! Finds devices for the steps of an outlook, all at once: where one runs decides what the others must fetch.

use std::collections::{BTreeMap, BTreeSet};

use clferry_protocol::DeviceSlot;

use super::outlook::{Assignment, Cost, Costs, Outlook};

/// A step leaves its device only for a gain of this share of its time there, so that noise moves nothing.
const LOYALTY: f64 = 0.1;
/// Breaks the tie for a step that others hide on either device.
const THRIFT: f64 = 0.01;
const MOST_SWEEPS: usize = 4;

/// The devices that each kernel step may go to. No list is empty.
pub type Options = BTreeMap<usize, Vec<DeviceSlot>>;

#[derive(Default)]
pub struct Findings {
    pub best: Assignment,
    /// For a step and a device, the best that was found with the step there.
    pub costs: BTreeMap<(usize, DeviceSlot), Cost>,
}

/// Changes one step at a time while that helps. Steps that share buffers may gain only by moving together, so it
/// starts from each device as well as from the fastest one for each step.
pub fn search(outlook: &Outlook, options: &Options, present: &Assignment, costs: &impl Costs) -> Findings {
    let (launches, mut findings) = (outlook.launches(), Findings::default());
    let mut least = f64::INFINITY;
    let mut rate = |assignment: &Assignment| {
        let cost = outlook.cost(assignment, costs);
        let mut rating = cost.total;
        for (&step, &slot) in assignment {
            let known = findings.costs.entry((step, slot)).or_insert(cost);
            *known = if cost.total < known.total { cost } else { *known };
            let time_on = |slot| costs.kernel(step, slot) * launches.get(&step).unwrap_or(&0.0);
            let left = present.get(&step).filter(|&&present| present != slot);
            rating += THRIFT * time_on(slot) + left.map_or(0.0, |&left| LOYALTY * time_on(left));
        }
        if rating < least {
            (least, findings.best) = (rating, assignment.clone());
        }
        rating
    };
    for mut assignment in starts(options, present, costs) {
        let mut rating = rate(&assignment);
        for _ in 0..MOST_SWEEPS {
            let before = rating;
            for (&step, slots) in options {
                for &slot in slots {
                    let Some(old) = assignment.insert(step, slot).filter(|&old| old != slot) else {
                        continue;
                    };
                    match rate(&assignment) {
                        better if better < rating => rating = better,
                        _ => _ = assignment.insert(step, old),
                    }
                }
            }
            if rating == before {
                break;
            }
        }
    }
    findings
}

fn starts(options: &Options, present: &Assignment, costs: &impl Costs) -> BTreeSet<Assignment> {
    let preferring = |wanted: &dyn Fn(usize) -> Option<DeviceSlot>| -> Assignment {
        let pick = |(&step, slots): (&usize, &Vec<DeviceSlot>)| {
            let fastest = slots
                .iter()
                .copied()
                .min_by(|&a, &b| costs.kernel(step, a).total_cmp(&costs.kernel(step, b)));
            Some((step, wanted(step).filter(|slot| slots.contains(slot)).or(fastest)?))
        };
        options.iter().filter_map(pick).collect()
    };
    let devices: BTreeSet<_> = options.values().flatten().copied().collect();
    let together = devices.into_iter().map(|slot| preferring(&|_| Some(slot)));
    together.chain([preferring(&|_| None), preferring(&|step| present.get(&step).copied())]).collect()
}

#[cfg(test)]
mod tests {
    use clferry_protocol::AllocationId;

    use super::super::outlook::{Buffer, Visit};
    use super::*;

    const A: DeviceSlot = DeviceSlot(0);
    const B: DeviceSlot = DeviceSlot(1);

    /// Each step's times on A and B. A byte takes a second to cross.
    struct Table(Vec<[f64; 2]>);

    impl Costs for Table {
        fn kernel(&self, step: usize, on: DeviceSlot) -> f64 {
            self.0[step][on.0 as usize]
        }

        fn crossing(&self, _: DeviceSlot, _: DeviceSlot, bytes: u64) -> f64 {
            bytes as f64
        }
    }

    /// A step's times, the buffer that it reads, and the one that it changes.
    type Step = ([f64; 2], u32, u32);

    /// Places a loop of steps, whose buffers start on A.
    fn place(steps: &[Step], turns: usize, bytes: &[u64], present: &[DeviceSlot]) -> Vec<DeviceSlot> {
        let visit = |(step, &(_, read, changed)): (usize, &Step)| Visit {
            step: Some(step),
            inputs: vec![AllocationId(read), AllocationId(changed)],
            writes: vec![AllocationId(changed)],
        };
        let visits: Vec<_> =
            steps.iter().enumerate().cycle().take((turns * steps.len()).min(128)).map(visit).collect();
        let buffer = |&bytes| Buffer { bytes, holders: vec![A], ..Buffer::default() };
        let outlook = Outlook {
            repeats: (turns * steps.len() - visits.len()) as f64 / 64.0,
            visits,
            buffers: (0..).map(AllocationId).zip(bytes.iter().map(buffer)).collect(),
        };
        let options = (0..steps.len()).map(|step| (step, vec![A, B])).collect();
        let (present, table) = (present.iter().copied().enumerate(), steps.iter().map(|step| step.0));
        search(&outlook, &options, &present.collect(), &Table(table.collect())).best.into_values().collect()
    }

    #[test]
    fn a_step_leaves_only_if_that_pays_for_bringing_its_buffer_back_too() {
        let steps = [([10.0, 100.0], 0, 0), ([20.0, 10.0], 0, 0)];
        assert_eq!(place(&steps, 50, &[4], &[]), [A, B]);
        assert_eq!(place(&steps, 50, &[6], &[]), [A, A]);
    }

    #[test]
    fn steps_move_together_where_neither_would_alone() {
        assert_eq!(place(&[([20.0, 10.0], 0, 0), ([10.0, 11.0], 0, 0)], 50, &[30], &[A, A]), [B, B]);
    }

    #[test]
    fn a_buffer_that_is_only_read_is_paid_for_once() {
        let steps = [([20.0, 10.0], 0, 1)];
        assert_eq!(place(&steps, 200, &[5000, 1], &[]), [A]);
        assert_eq!(place(&steps, 2000, &[5000, 1], &[]), [B]);
    }

    #[test]
    fn independent_steps_spread_out() {
        assert_eq!(place(&[([10.0, 15.0], 0, 1), ([10.0, 12.0], 0, 2)], 50, &[1, 1, 1], &[]), [A, B]);
    }

    #[test]
    fn a_small_gain_moves_nothing() {
        assert_eq!(place(&[([20.0, 19.0], 0, 0)], 50, &[1], &[]), [B]);
        assert_eq!(place(&[([20.0, 19.0], 0, 0)], 50, &[1], &[A]), [A]);
    }
}
