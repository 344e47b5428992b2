//! The moments worth a mark on a timeline and a line in the journal.

use clferry_engine::event::{Event, Grounds, State};

use crate::{Action, Drill, DrillKind, Phase, text};

/// Where marks compete for a place, the later kind wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum IncidentKind {
    /// The operator asked for something, or got it.
    Action,
    /// A run has settled on a device for a step.
    Placement,
    Checkpoint,
    Resume,
    Pause,
    Notice,
    Start,
    Drill,
    Stop,
    Finish,
    Migration,
    Restart,
    /// A run or a request failed, or a checkpoint is damaged.
    Failure,
    Loss,
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Incident {
    pub t: f64,
    pub kind: IncidentKind,
    pub run: Option<String>,
    /// The uuid of the device that the run was on, or had just moved to.
    pub device: Option<String>,
    /// May hold anything that users typed.
    pub text: String,
}

/// What to say of a run's event, if anything.
pub(super) fn of_run(event: &Event) -> Option<(IncidentKind, String)> {
    let kind = match event {
        Event::Started(start) if start.checkpoint.is_some() || start.recovery.is_some() => {
            IncidentKind::Restart
        }
        Event::Started(_) => IncidentKind::Start,
        Event::Paused => IncidentKind::Pause,
        Event::Resumed => IncidentKind::Resume,
        Event::Checkpointed(_) => IncidentKind::Checkpoint,
        Event::Migrated(_) => IncidentKind::Migration,
        Event::Placed(placement) if placement.grounds != Grounds::Trial => IncidentKind::Placement,
        Event::Notice(_) => IncidentKind::Notice,
        Event::Ended(outcome) if outcome.state == State::Finished => IncidentKind::Finish,
        Event::Ended(outcome) if outcome.state == State::Stopped => IncidentKind::Stop,
        Event::Ended(_) => IncidentKind::Failure,
        Event::Lost => IncidentKind::Loss,
        _ => return None,
    };
    Some((kind, text::event(event)?))
}

pub(super) fn of_action(action: &Action) -> (IncidentKind, String) {
    let Action { verb, text, .. } = action;
    match action.phase {
        Phase::Asked => (IncidentKind::Action, format!("asked to {verb} {text}").trim_end().to_owned()),
        Phase::Done => (IncidentKind::Action, text.clone()),
        Phase::Failed => (IncidentKind::Failure, format!("could not {verb}: {text}")),
    }
}

pub(super) fn of_drill(drill: &Drill) -> (IncidentKind, String) {
    let word = match (drill.kind, drill.passed) {
        (DrillKind::Verdict, Some(true)) => "drill passed",
        (DrillKind::Verdict, Some(false)) => "drill failed",
        (_, Some(false)) => "drill step failed",
        _ => "drill",
    };
    (IncidentKind::Drill, format!("{word}: {}", drill.text))
}
