//! Chooses the devices of steps that leave a choice. `docs/placement.md` describes it.
//!
//! Nothing runs only to be measured: a *trial* is one of the job's own launches, given to a device that is not known yet.

mod candidates;
mod diversion;
mod measures;
mod outlook;
mod search;
mod spares;

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::time::{Duration, Instant};

use clferry_protocol::{CommandId, DeviceSlot, Work};

pub use self::candidates::is_spare;
use self::diversion::Stretch;
use self::measures::{Measures, Prices};
use self::outlook::{Assignment, Outlook};
use self::search::{Options, search};
pub use self::spares::Spares;
use super::executor::Executor;
use crate::event::{Estimate, Grounds, Placement};
use crate::workload::{Plan, Position};

/// A step's device is reviewed at intervals that double from the first to the second.
const REVIEWS: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(1)];
/// The job gets at least this many times as long as its reviews take.
const REVIEW_PRICE: u32 = 200;

/// It knows devices by their [canonical](Executor::canonical) slots, so a migration calls for a new one.
pub struct Chooser {
    /// By kernel step.
    steps: Vec<Step>,
    measures: Measures,
    /// The launches whose times will tell something.
    timed: HashMap<CommandId, (usize, DeviceSlot)>,
    /// The last decision for each step.
    decisions: BTreeMap<usize, Placement>,
    untold: Vec<Placement>,
}

struct Step {
    kernel: String,
    candidates: Vec<DeviceSlot>,
    state: State,
    /// Where it was last settled.
    chosen: Option<DeviceSlot>,
    review_at: Instant,
    review_interval: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undecided,
    /// Its next launch is a trial.
    Trying(DeviceSlot),
    /// The next launch waits for what this one shows.
    Measuring(Stretch),
    /// The trial is a long one, and goes on elsewhere.
    Diverting {
        launch: CommandId,
        to: DeviceSlot,
        grounds: Grounds,
    },
    Settled(DeviceSlot),
}

impl Chooser {
    /// `None` for a workload that leaves no choice.
    pub fn new(plan: &Plan, executor: &Executor) -> Option<Self> {
        let step = |(index, (kernel, is_open)): (usize, (&str, bool))| {
            let candidates = candidates::of_step(plan, index, executor);
            let state = if is_open { State::Undecided } else { State::Settled(candidates[0]) };
            let (review_at, review_interval) = (Instant::now(), REVIEWS[0]);
            Step { kernel: kernel.into(), candidates, state, chosen: None, review_at, review_interval }
        };
        plan.workload().leaves_choice().then(|| Self {
            steps: plan.choices().enumerate().map(step).collect(),
            measures: Measures::default(),
            timed: HashMap::new(),
            decisions: BTreeMap::new(),
            untold: Vec::new(),
        })
    }

    /// Where the work at a position is to run, or `None` if it has to wait for a trial.
    pub fn choose(
        &mut self,
        plan: &Plan,
        at: &Position,
        work: &Work,
        executor: &Executor,
    ) -> Option<DeviceSlot> {
        // Other steps could keep a diversion's target busy for good.
        if self.steps.iter().any(|step| matches!(step.state, State::Diverting { .. })) {
            return None;
        }
        let Some(step) = plan.kernel_step(at) else {
            let written = executor.launcher(DeviceSlot::HOME).writes(work);
            let last_holder = written.first().and_then(|view| executor.holders(view.allocation).last());
            return Some(last_holder.unwrap_or(DeviceSlot::HOME));
        };
        let Step { state, candidates, review_at, .. } = &self.steps[step];
        match (state, &candidates[..]) {
            (State::Undecided, &[only]) => {
                self.steps[step].state = State::Settled(only);
                self.announce(step, only, Grounds::Only, executor, |_| (None, None));
            }
            (State::Undecided, _) => self.decide(step, work, &Outlook::new(plan, at, executor), executor),
            (State::Settled(_), [_, _, ..]) if Instant::now() >= *review_at => {
                self.decide(step, work, &Outlook::new(plan, at, executor), executor)
            }
            _ => {}
        }
        match self.steps[step].state {
            State::Trying(slot) | State::Settled(slot) => Some(slot),
            State::Undecided | State::Measuring(_) | State::Diverting { .. } => None,
        }
    }

    /// Notes that a launch of `step` went to the device that was chosen.
    pub fn given(&mut self, step: usize, launch: CommandId, on: DeviceSlot) {
        self.timed.insert(launch, (step, on));
        if let state @ State::Trying(_) = &mut self.steps[step].state {
            *state = State::Measuring(Stretch::from_start(launch, on));
        }
    }

    pub fn ended(&mut self, launch: CommandId, took: Duration) {
        let timed = self.timed.remove(&launch);
        if let Some((step, on)) = timed {
            self.measures.record(step, on, took);
        }
        for (step, Step { state, .. }) in self.steps.iter_mut().enumerate() {
            *state = match *state {
                State::Measuring(stretch @ Stretch { on, .. }) if stretch.launch == launch => {
                    // It came here in mid-launch.
                    if let (None, Some(whole)) = (timed, stretch.projection(took, 1.0)) {
                        self.measures.record(step, on, whole);
                    }
                    if self.measures.needs_second_launch(step, on) {
                        State::Trying(on)
                    } else {
                        State::Undecided
                    }
                }
                State::Diverting { launch: diverted, .. } if diverted == launch => State::Undecided,
                _ => continue,
            };
        }
    }

    /// The decisions since the last call.
    pub fn take_news(&mut self) -> Vec<Placement> {
        mem::take(&mut self.untold)
    }

    /// The last decision for each step, with the kernel times as they are now.
    pub fn decisions(&self) -> Vec<Placement> {
        let refreshed = |(&step, decision): (&usize, &Placement)| {
            let mut decision = decision.clone();
            for (estimate, &slot) in decision.candidates.iter_mut().zip(&self.steps[step].candidates) {
                estimate.kernel_s = self.measures.kernel(step, slot);
            }
            decision
        };
        self.decisions.iter().map(refreshed).collect()
    }

    /// Begins a trial of `step`, or else settles it.
    fn decide(&mut self, step: usize, work: &Work, outlook: &Outlook, executor: &Executor) {
        let prices = Prices { measures: &self.measures, executor };
        let (views, launches) = (work.views(), outlook.launches());
        let crossings: BTreeMap<_, _> =
            self.steps[step].candidates.iter().map(|&slot| (slot, prices.fetching(&views, slot))).collect();
        let Some(slot) = self.next_trial(step, launches[&step], |slot| crossings[&slot]) else {
            return self.review(step, outlook, executor);
        };
        self.steps[step].state = State::Trying(slot);
        self.announce(step, slot, Grounds::Trial, executor, |slot| (Some(crossings[&slot]), None));
    }

    /// Of the devices that are worth a trial, the one that the step's buffers are nearest to.
    fn next_trial(
        &self,
        step: usize,
        launches: f64,
        crossing: impl Fn(DeviceSlot) -> f64,
    ) -> Option<DeviceSlot> {
        let candidates = self.steps[step].candidates.iter().copied();
        let best =
            candidates.clone().filter_map(|slot| self.measures.kernel(step, slot)).min_by(f64::total_cmp);
        let at_stake = best.map(|best| best * launches);
        let worthy =
            candidates.filter(|&slot| self.measures.is_worth_trying(step, slot, crossing(slot), at_stake));
        worthy.min_by(|&a, &b| crossing(a).total_cmp(&crossing(b)))
    }

    /// Settles `asking`, and with it the steps ahead that are settled already.
    fn review(&mut self, asking: usize, outlook: &Outlook, executor: &Executor) {
        let (began, launches) = (Instant::now(), outlook.launches());
        let options: Options = launches.keys().map(|&step| (step, self.options(step))).collect();
        let present: Assignment =
            launches.keys().filter_map(|&step| Some((step, self.steps[step].chosen?))).collect();
        let findings = search(outlook, &options, &present, &Prices { measures: &self.measures, executor });
        for (&step, &slot) in &findings.best {
            let Step { state, chosen, candidates, .. } = &mut self.steps[step];
            let is_due = step == asking || matches!(state, State::Settled(_)) && candidates.len() > 1;
            if is_due && mem::replace(state, State::Settled(slot)) != State::Settled(slot) {
                *chosen = Some(slot);
                self.announce(step, slot, Grounds::Fastest, executor, |slot| {
                    let cost = findings.costs.get(&(step, slot));
                    (cost.map(|cost| cost.crossing / launches[&step]), cost.map(|cost| cost.total))
                });
            }
        }
        let respite = began.elapsed() * REVIEW_PRICE * options.len() as u32;
        let Step { review_at, review_interval, .. } = &mut self.steps[asking];
        *review_at = Instant::now() + respite.max(*review_interval);
        *review_interval = (*review_interval * 2).min(REVIEWS[1]);
    }

    /// The candidates on which a step has been measured, or all while there are none.
    fn options(&self, step: usize) -> Vec<DeviceSlot> {
        let all = &self.steps[step].candidates;
        let measured: Vec<_> =
            all.iter().copied().filter(|&on| self.measures.kernel(step, on).is_some()).collect();
        if measured.is_empty() { all.clone() } else { measured }
    }

    /// `costs` gives a candidate's [`Estimate::transfer_s`] and [`Estimate::ahead_s`].
    fn announce(
        &mut self,
        step: usize,
        slot: DeviceSlot,
        grounds: Grounds,
        executor: &Executor,
        costs: impl Fn(DeviceSlot) -> (Option<f64>, Option<f64>),
    ) {
        let id = |slot| executor.device(slot).info().id.clone();
        let estimate = |&slot: &DeviceSlot| {
            let (transfer_s, ahead_s) = costs(slot);
            Estimate { device: id(slot), kernel_s: self.measures.kernel(step, slot), transfer_s, ahead_s }
        };
        let Step { kernel, candidates, .. } = &self.steps[step];
        let candidates = candidates.iter().map(estimate).collect();
        let decision =
            Placement { step: step + 1, kernel: kernel.clone(), device: id(slot), grounds, candidates };
        self.decisions.insert(step, decision.clone());
        self.untold.push(decision);
    }
}
