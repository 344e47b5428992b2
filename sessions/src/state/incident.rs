//! The moments worth a mark on a timeline and a line in the journal.

use bytesize::ByteSize;
use clferry_engine::event::{Event, Outcome, State};

use crate::{Action, Drill, DrillKind, Phase};

/// Where marks compete for a place, the later kind wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum IncidentKind {
    /// The operator asked for something, or got it.
    Action,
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
    let cut = |in_kernel| if in_kernel { ", inside a kernel" } else { "" };
    Some(match event {
        Event::Started(start) => match start.checkpoint {
            Some(id) => {
                (IncidentKind::Restart, format!("restarted on {} from checkpoint {id}", start.device.id))
            }
            None => (IncidentKind::Start, format!("started {} on {}", start.workload, start.device.id)),
        },
        Event::Paused => (IncidentKind::Pause, "paused".into()),
        Event::Resumed => (IncidentKind::Resume, "resumed".into()),
        Event::Checkpointed(done) => {
            let cost = cost(done.bytes, done.pause_s);
            (IncidentKind::Checkpoint, format!("checkpoint {} saved: {cost}{}", done.id, cut(done.in_kernel)))
        }
        Event::Migrated(done) => {
            let (route, cost) =
                (format!("from {} to {}", done.from, done.to), cost(done.bytes, done.pause_s));
            (IncidentKind::Migration, format!("migrated {route}: {cost}{}", cut(done.in_kernel)))
        }
        Event::Notice(notice) => (IncidentKind::Notice, notice.message.clone()),
        Event::Ended(outcome) => of_end(outcome),
        Event::Lost => (IncidentKind::Loss, "lost, its process is gone".into()),
        _ => return None,
    })
}

fn cost(bytes: u64, pause_s: f64) -> String {
    let decimals = usize::from(pause_s < 0.1);
    format!("{}, paused {:.decimals$} ms", ByteSize(bytes), pause_s * 1e3)
}

fn of_end(outcome: &Outcome) -> (IncidentKind, String) {
    let kind = match outcome.state {
        State::Finished => IncidentKind::Finish,
        State::Stopped => IncidentKind::Stop,
        _ => IncidentKind::Failure,
    };
    let detail = match (&outcome.cause, outcome.verified) {
        (Some(cause), _) => format!(": {cause}"),
        (None, Some(true)) => ": its output is verified".into(),
        (None, Some(false)) => ": a check failed".into(),
        (None, None) => String::new(),
    };
    (kind, format!("{}{detail}", outcome.state))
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
