//! What a drill found.

use std::time::Duration;

use clferry_engine::event::State;
use serde::Serialize;

use super::script::Expect;
use super::{Mode, Rehearsal};
use crate::Session;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    pub name: String,
    pub passed: bool,
    /// The first reason why it did not pass.
    pub failure: Option<String>,
    /// In practice, from 0 to 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<u32>,
    /// The devices that runs were on.
    pub devices: Vec<UsedDevice>,
    pub steps: Vec<StepVerdict>,
    pub runs: Vec<RunVerdict>,
    pub elapsed_s: f64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UsedDevice {
    pub id: String,
    pub name: String,
    pub emulated: bool,
    /// `main` or `spare`.
    pub role: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    Passed,
    Failed,
    /// It is not for this machine.
    Skipped,
    /// The drill ended before it.
    NotReached,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StepVerdict {
    /// From 1.
    pub number: usize,
    #[serde(rename = "do")]
    pub verb: &'static str,
    /// Such as `at 40% migrate to cl:1`.
    pub step: String,
    /// `None` if it was not taken.
    pub passed: Option<bool>,
    pub standing: Standing,
    pub detail: String,
    #[serde(flatten)]
    pub measures: Measures,
    pub elapsed_s: f64,
}

/// Where a step has several runs, the worst of each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Measures {
    /// Where the job stood, from 0 to 1.
    pub progress: Option<f64>,
    pub pause_s: Option<f64>,
    /// The part of the whole job's launches that had to be done again.
    pub work_lost: Option<f64>,
    pub launches_lost: Option<u64>,
    /// From the end of one process until the next one ran.
    pub recovery_s: Option<f64>,
    /// In practice, from the warning to the operator's answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunVerdict {
    pub name: String,
    pub state: State,
    /// The ids of the devices that it was on, in order.
    pub devices: Vec<String>,
    pub undisturbed_device: String,
    /// It finished, and its output is as expected.
    pub passed: bool,
    /// Whether its output has the undisturbed run's bits, if the two were compared.
    pub identical: Option<bool>,
    pub detail: String,
}

/// A step that was carried out.
#[derive(Debug, Default)]
pub(super) struct Done {
    pub detail: String,
    pub measures: Measures,
    /// Fails the step, though the drill can go on.
    pub flaw: Option<String>,
}

impl Done {
    pub fn new(detail: impl Into<String>, measures: Measures) -> Self {
        Self { detail: detail.into(), measures, flaw: None }
    }
}

impl FromIterator<Done> for Done {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let join = |a: Self, b: Self| Self {
            detail: format!("{}; {}", a.detail, b.detail),
            measures: a.measures.worse(b.measures),
            flaw: a.flaw.or(b.flaw),
        };
        parts.into_iter().reduce(join).unwrap_or_default()
    }
}

impl Measures {
    pub(super) fn none_lost() -> Self {
        Self { work_lost: Some(0.0), launches_lost: Some(0), ..Self::default() }
    }

    /// Without the noise of arithmetic, so that a step at 20% reads 0.2.
    fn rounded(self) -> Self {
        let round = |value: Option<f64>, scale: f64| value.map(|value| (value * scale).round() / scale);
        let (recovery_s, response_s) = (round(self.recovery_s, 1e3), round(self.response_s, 1e3));
        Self { progress: round(self.progress, 1e9), recovery_s, response_s, ..self }
    }

    fn worse(self, other: Self) -> Self {
        let most = |a: Option<f64>, b| a.into_iter().chain(b).reduce(f64::max);
        Self {
            progress: most(self.progress, other.progress),
            pause_s: most(self.pause_s, other.pause_s),
            work_lost: most(self.work_lost, other.work_lost),
            launches_lost: self.launches_lost.max(other.launches_lost),
            recovery_s: most(self.recovery_s, other.recovery_s),
            response_s: most(self.response_s, other.response_s),
            score: self.score.into_iter().chain(other.score).min(),
        }
    }

    /// The first of the drill's limits that these exceed.
    fn excess(&self, expect: &Expect) -> Option<String> {
        let time = |key, found: Option<f64>, limit: Option<Duration>| {
            let (found, limit) = found.zip(limit).filter(|(found, limit)| *found > limit.as_secs_f64())?;
            Some(format!("{:.1?} is over the `{key}` of {limit:?}", Duration::from_secs_f64(found)))
        };
        let lost = self.work_lost.zip(expect.max_lost).filter(|(found, limit)| *found > limit + 1e-12);
        time("max_pause", self.pause_s, expect.max_pause)
            .or(lost.map(|(found, limit)| {
                format!("{} is over the `max_lost` of {}", percent(found), percent(limit))
            }))
            .or(time("max_recovery", self.recovery_s, expect.max_recovery))
    }
}

impl StepVerdict {
    pub(super) fn not_reached(number: usize, verb: &'static str, step: String) -> Self {
        let (standing, detail, measures) = (Standing::NotReached, "not reached".into(), Measures::default());
        Self { number, verb, step, passed: None, standing, detail, measures, elapsed_s: 0.0 }
    }

    pub(super) fn skip(&mut self, why: &str) {
        (self.standing, self.detail) = (Standing::Skipped, why.to_owned());
    }

    pub(super) fn fail(&mut self, why: String) {
        (self.passed, self.standing, self.detail) = (Some(false), Standing::Failed, why);
    }

    pub(super) fn judge(&mut self, Done { detail, measures, flaw }: Done, expect: &Expect) {
        self.measures = measures.rounded();
        match flaw.or(measures.excess(expect)) {
            Some(flaw) => self.fail(format!("{flaw}; {detail}")),
            None => (self.passed, self.standing, self.detail) = (Some(true), Standing::Passed, detail),
        }
    }
}

impl Verdict {
    /// `halt` is why the drill ended early, if it did.
    pub(super) fn new(
        rehearsal: &Rehearsal,
        session: &Session,
        steps: Vec<StepVerdict>,
        runs: Vec<RunVerdict>,
        halt: Option<String>,
        elapsed: Duration,
    ) -> Self {
        let failed_step = steps.iter().find(|step| step.standing == Standing::Failed);
        let failure = failed_step
            .map(|step| format!("step {} ({}): {}", step.number, step.step, step.detail))
            .or(halt)
            .or(runs.iter().find(|run| !run.passed).map(|run| format!("{}: {}", run.name, run.detail)));
        let scores: Vec<_> = steps.iter().filter_map(|step| step.measures.score).collect();
        let score = matches!(rehearsal.setup.mode, Mode::Practice { .. }).then(|| {
            match runs.iter().all(|run| run.passed) {
                true => scores.iter().sum::<u32>() / scores.len().max(1) as u32,
                false => 0,
            }
        });
        Self {
            name: rehearsal.script.name.clone(),
            passed: failure.is_none(),
            failure,
            score,
            devices: used_devices(rehearsal, session),
            steps,
            runs,
            elapsed_s: elapsed.as_secs_f64(),
        }
    }

    /// In one line.
    pub fn summary(&self) -> String {
        let count = |standing| self.steps.iter().filter(|step| step.standing == standing).count();
        let devices: Vec<_> = self.devices.iter().map(|device| device.id.as_str()).collect();
        let score = self.score.map(|score| format!("score {score} of 100; ")).unwrap_or_default();
        let (taken, devices) = (count(Standing::Passed), devices.join(" and "));
        let steps = format!("{taken} step{} on {devices}", if taken == 1 { "" } else { "s" });
        match (&self.failure, count(Standing::Skipped)) {
            (Some(failure), _) => format!("{score}{}", failure.replace('\n', " ")),
            (None, 0) => format!("{score}{steps}"),
            (None, skipped) => format!("{score}{steps}; {skipped} left out for want of a device"),
        }
    }
}

fn used_devices(Rehearsal { cast, .. }: &Rehearsal, session: &Session) -> Vec<UsedDevice> {
    let stints = || session.runs.values().flat_map(|run| run.stints.iter());
    let used = cast.present.iter().filter(|device| stints().any(|stint| stint.device_uuid == device.uuid));
    let roles = [("main", Some(&cast.main)), ("spare", cast.spare.as_ref())];
    used.map(|device| UsedDevice {
        id: device.id.clone(),
        name: device.name.clone(),
        emulated: device.emulated,
        role: roles.iter().find(|(_, player)| *player == Some(device)).map(|(role, _)| *role),
    })
    .collect()
}

/// A part of one, to a hundredth of a percent.
pub(super) fn percent(part: f64) -> String {
    format!("{}%", (part * 1e4).round() / 100.0)
}
