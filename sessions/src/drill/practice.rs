//! Practice: the drill announces each fault, an operator answers it, and the answer gets a score.

use std::time::Duration;

use clferry_engine::device::{Closure, DeviceInfo};
use clferry_engine::document::DocumentError;
use clferry_engine::event;

use super::Mishap;
use super::acts::is_down;
use super::cast::Cast;
use super::director::Director;
use super::script::{Act, Script, Step, When};
use super::verdict::{Done, Measures};
use crate::state::{IncidentKind, RunState};
use crate::{Drill, DrillKind, Event};

/// The points for answering at once, and for losing no work.
const SPEED_POINTS: f64 = 40.0;
const WORK_POINTS: f64 = 60.0;

/// The script's faults and routine checkpoints. Everything else is left to the operator, and hands its
/// mark on to the next step that stays.
pub fn steps(script: &Script, cast: &Cast) -> Result<Vec<Step>, DocumentError> {
    let (mut kept, mut mark) = (Vec::new(), None);
    for step in script.steps.iter().filter(|step| cast.takes(step)) {
        if let When::At(_) = step.when {
            mark = Some(step.when);
        }
        if is_incident(&step.act) || matches!(step.act, Act::Checkpoint | Act::Corrupt) {
            let mut step = Step { when: mark.take().unwrap_or(step.when), ..step.clone() };
            // Where the runs go is the operator's choice.
            if let Act::Evacuate { to, .. } = &mut step.act {
                *to = None;
            }
            kept.push(step);
        }
    }
    if !kept.iter().any(|step| is_incident(&step.act)) {
        let error = DocumentError::new(format!("{} has no incident to practise", script.name));
        return Err(error.help("practice needs a step that does `evacuate`, `lose`, `kill` or `preempt`"));
    }
    Ok(kept)
}

fn is_incident(act: &Act) -> bool {
    matches!(act, Act::Evacuate { .. } | Act::Lose { .. } | Act::Kill | Act::Preempt)
}

/// A fault that has been announced.
struct Threat<'a> {
    act: &'a Act,
    /// The device that is reclaimed, if the fault is one of a device.
    device: Option<DeviceInfo>,
    notice: Duration,
    raised: f64,
}

impl Director<'_, '_> {
    pub fn practise(&mut self, step: &Step, notice: Duration) -> Result<Done, Mishap> {
        let device = match &step.act {
            Act::Evacuate { device, .. } | Act::Lose { device } => Some(self.subject(step, device)?),
            Act::Kill | Act::Preempt => None,
            _ => return self.act(step),
        };
        let mut victims = device.as_ref().map_or(step.runs.clone(), |device| self.holders(device));
        victims.retain(|&run| self.state(run).is_ok_and(|state| state.state.is_live()));
        if victims.is_empty() {
            return Err(self.blame(&step.runs, Mishap("no run is there for the incident to strike".into())));
        }
        let (names, time) = (self.names(&victims), format!("{} s", notice.as_secs_f64()));
        let threat = Threat { act: &step.act, device, notice, raised: event::now() };
        let warning = match (&threat.device, threat.act) {
            (Some(device), _) => format!("{} is reclaimed in {time}", device.id),
            (None, Act::Kill) => format!("{names} will be killed in {time}"),
            (None, _) => format!("{names} will be preempted in {time}"),
        };
        self.raise(warning, notice);
        // The runs work on until the deadline, however fast their devices, and keep work for afterwards.
        let halfway = |run| Some((self.live_progress(run)? + self.next_mark(run).unwrap_or(1.0)) / 2.0);
        self.creep(&self.all().map(halfway).collect::<Vec<_>>(), notice)?;

        let is_back = self.strike(&threat, &victims)?;
        let struck: Vec<_> = self.all().map(|run| self.state(run)).collect::<Result<_, _>>()?;
        let can_restart = |run: &usize| is_down(&struck[*run]) && !struck[*run].checkpoints.is_empty();
        let down: Vec<_> = victims.iter().copied().filter(can_restart).collect();
        if !down.is_empty() {
            let back =
                threat.device.iter().filter(|_| is_back).map(|device| format!("{} is back; ", device.id));
            self.raise(
                format!("{}restart {} within {time}", back.collect::<String>(), self.names(&down)),
                notice,
            );
            let asked = std::time::Instant::now();
            while asked.elapsed() < notice
                && down.iter().any(|&run| self.state(run).is_ok_and(|it| is_down(&it)))
            {
                self.nap()?;
            }
        }
        self.each(&victims, |run| self.score(run, &threat, &struck[run]))
    }

    fn raise(&self, text: String, time: Duration) {
        let deadline = Some(event::now() + time.as_secs_f64());
        self.observer.tell(Event::Drill(Drill { kind: DrillKind::Incident, text, deadline, passed: None }));
    }

    /// Tells whether a reclaimed device was given back, as it is where no other could finish the runs.
    fn strike(&self, threat: &Threat, victims: &[usize]) -> Result<bool, Mishap> {
        let Some(device) = &threat.device else {
            let mut live = victims.to_vec();
            live.retain(|&run| self.state(run).is_ok_and(|state| state.state.is_live()));
            let strike = |run| if let Act::Kill = threat.act { self.kill(run) } else { self.preempt(run) };
            return self.each(&live, strike).map(|_| false);
        };
        self.lose(device)?;
        let gate = self.rehearsal.home().gate();
        let was_last = gate.select(&self.rehearsal.cast.present, None).is_err();
        if was_last {
            gate.reopen(device, Closure::Lost).and(gate.reopen(device, Closure::Evacuated))?;
            self.show_devices();
        }
        Ok(was_last)
    }

    /// `struck` is the run's state just after the deadline.
    fn score(&self, run: usize, threat: &Threat, struck: &RunState) -> Result<Done, Mishap> {
        let now = self.state(run)?;
        let mut done = match (is_down(struck), is_down(&now)) {
            (false, _) => Done::new(format!("safe on {}", struck.device.id), Measures::none_lost()),
            (true, false) => self.recovered(run, struck)?,
            (true, true) if struck.checkpoints.is_empty() => {
                return Err(Mishap("all its work is lost: it had no checkpoint".into()));
            }
            (true, true) => return Err(Mishap("it was not restarted in time".into())),
        };
        let answer = match threat.act {
            // A preempted run saves itself, so what counts is how soon it is back.
            Act::Preempt => {
                done.measures.recovery_s.map(|time| (time, None)).or(first_answer(threat, struck))
            }
            _ => first_answer(threat, struck),
        };
        (done.measures.response_s, done.measures.pause_s) =
            answer.map_or((None, None), |(time, pause)| (Some(time), pause));
        let speed = answer.map_or(0.0, |(time, _)| 1.0 - time / threat.notice.as_secs_f64());
        let kept =
            1.0 - done.measures.launches_lost.unwrap_or_default() as f64 / struck.launches.max(1) as f64;
        done.measures.score = Some((SPEED_POINTS * speed.max(0.0) + WORK_POINTS * kept).round() as u32);
        if answer.is_none() && is_down(struck) {
            done.flaw = Some("no answer came before the deadline".into());
        }
        Ok(done)
    }
}

/// How long after the warning the run was first saved or moved out of harm's way, and that act's pause.
fn first_answer(threat: &Threat, struck: &RunState) -> Option<(f64, Option<f64>)> {
    let saves = struck.checkpoints.iter().map(|checkpoint| &checkpoint.stored.summary);
    let saves = saves.filter(|save| !matches!(save.reason.as_str(), "timer" | "SIGTERM"));
    let moves = struck.incidents.iter().rev().filter(|incident| incident.kind == IncidentKind::Migration);
    let moves = moves.zip(struck.migrations.iter().rev()).filter(|_| threat.device.is_some());
    let answers =
        saves.map(|save| (save.created, save.pause_s)).chain(moves.map(|(seen, it)| (seen.t, it.pause_s)));
    let (t, pause) = answers.filter(|&(t, _)| t > threat.raised).min_by(|a, b| a.0.total_cmp(&b.0))?;
    Some((t - threat.raised, Some(pause)))
}
