//! Keeps the trial of a long launch short: it is judged by its pace, cut, and taken up on another device.

use std::collections::BTreeMap;
use std::time::Duration;

use clferry_protocol::{CommandId, DeviceSlot, Work};

use super::measures::Prices;
use super::{Chooser, State};
use crate::device::DeviceError;
use crate::event::Grounds;
use crate::launch::{Flight, headline};
use crate::runner::executor::Executor;

/// How long a launch runs on a device before its pace there is believed.
const TELLING: Duration = Duration::from_millis(100);
/// What a diversion is taken to cost beside its transfers, in seconds: the target may have to build the code.
const TOLL_S: f64 = 1.0;

/// The part of a launch that one device runs.
#[derive(Clone, Copy, PartialEq)]
pub struct Stretch {
    pub launch: CommandId,
    pub on: DeviceSlot,
    run_before: Duration,
    progress_before: f64,
}

impl Stretch {
    pub fn from_start(launch: CommandId, on: DeviceSlot) -> Self {
        Self { launch, on, run_before: Duration::ZERO, progress_before: 0.0 }
    }

    fn from_now(launch: CommandId, on: DeviceSlot, flight: &Flight) -> Self {
        Self { launch, on, run_before: flight.run(), progress_before: flight.progress() }
    }

    /// How long the whole launch would take here, by its time and its progress so far, once that can be told.
    pub fn projection(&self, run: Duration, progress: f64) -> Option<Duration> {
        let (run, gained) = (run.saturating_sub(self.run_before), progress - self.progress_before);
        Duration::try_from_secs_f64(run.as_secs_f64() / gained).ok().filter(|_| run >= TELLING)
    }
}

impl Chooser {
    /// Where a launch of `step` that a checkpoint has cut is taken up.
    pub fn first_candidate(&self, step: usize) -> DeviceSlot {
        self.steps[step].candidates[0]
    }

    /// Makes the rest of that launch a trial.
    pub fn resumed(&mut self, step: usize, launch: CommandId, executor: &Executor) {
        if let (&[on, _, ..], Some(flight)) = (&self.steps[step].candidates[..], executor.flight(launch)) {
            self.steps[step].state = State::Measuring(Stretch::from_now(launch, on, flight));
            self.announce(step, on, Grounds::Trial, executor, |_| (None, None));
        }
    }

    /// Judges the trials that are long launches, and moves those that should go on elsewhere.
    pub fn steer(&mut self, executor: &mut Executor) -> Result<(), DeviceError> {
        for step in 0..self.steps.len() {
            if let State::Measuring(stretch) = self.steps[step].state {
                self.judge(step, stretch, executor);
            }
            let State::Diverting { launch, to, grounds } = self.steps[step].state else { continue };
            self.steps[step].state = match executor.divert(launch, to) {
                Ok(false) => continue,
                Ok(true) => {
                    let trial = executor.flight(launch).filter(|_| grounds == Grounds::Trial);
                    trial.map_or(State::Undecided, |flight| {
                        State::Measuring(Stretch::from_now(launch, to, flight))
                    })
                }
                Err(fault @ DeviceError::Fault { .. }) => return Err(fault),
                Err(refusal) => {
                    let (kernel, why) = (&self.steps[step].kernel, headline(&refusal.to_string()));
                    executor.launcher(to).note(format!("a launch of {kernel} stays where it is: {why}"));
                    State::Undecided
                }
            };
        }
        Ok(())
    }

    fn judge(&mut self, step: usize, stretch: Stretch, executor: &Executor) {
        let Stretch { launch, on, .. } = stretch;
        let Some(flight) = executor.flight(launch) else { return };
        let left = 1.0 - flight.progress();
        let Some(whole) = stretch
            .projection(flight.run(), flight.progress())
            .filter(|whole| whole.as_secs_f64() * left > 2.0 * TOLL_S)
        else {
            return;
        };
        self.measures.record(step, on, whole);
        let (prices, views) =
            (Prices { measures: &self.measures, executor }, Work::Launch(flight.launch().clone()).views());
        let candidates = &self.steps[step].candidates;
        let crossings: BTreeMap<_, _> =
            candidates.iter().map(|&to| (to, prices.fetching(&views, to))).collect();
        let fare = |to| if to == on { 0.0 } else { TOLL_S + crossings[&to] };
        let rest = |&to: &DeviceSlot| Some((to, fare(to) + self.measures.kernel(step, to)? * left));
        let rests: BTreeMap<_, _> = candidates.iter().filter_map(rest).collect();
        let Some((&best, &least)) = rests.iter().min_by(|a, b| a.1.total_cmp(b.1)) else { return };
        // A trial may have to come back.
        let untried = candidates.iter().find(|&&to| !rests.contains_key(&to) && 2.0 * fare(to) < least);
        let (to, grounds) = untried.map_or((best, Grounds::Fastest), |&to| (to, Grounds::Trial));
        self.steps[step].state =
            if to == on { State::Undecided } else { State::Diverting { launch, to, grounds } };
        if to != on {
            self.timed.remove(&launch);
        }
        self.announce(step, to, grounds, executor, |to| (Some(crossings[&to]), rests.get(&to).copied()));
    }
}
