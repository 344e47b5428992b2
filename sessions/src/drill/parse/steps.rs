//! The steps of a drill file.

use std::time::Duration;

use clferry_engine::document::{Fault, Node, Record};

use super::values::{duration, flag, percentage};
use crate::drill::script::{Act, Condition, Job, Step, When};

pub(super) const COMMON_KEYS: [&str; 5] = ["do", "at", "after", "run", "if"];
/// Each verb, with the keys that it takes besides.
pub(super) const VERBS: [(&str, &[&str]); 11] = [
    ("checkpoint", &[]),
    ("migrate", &["to"]),
    ("pause", &[]),
    ("resume", &[]),
    ("stop", &[]),
    ("restart", &["on"]),
    ("evacuate", &["device", "to", "within", "undo"]),
    ("kill", &[]),
    ("preempt", &[]),
    ("corrupt", &[]),
    ("lose", &["device"]),
];
const DEFAULT_WITHIN: Duration = Duration::from_secs(60);
const MOST_STEPS: usize = 10_000;

pub fn all(node: &Node, jobs: &[Job]) -> Result<Vec<Step>, Fault> {
    if !(1..=MOST_STEPS).contains(&node.list()?.len()) {
        return Err(node.span.fault(format!("a drill has 1 to {MOST_STEPS} steps")));
    }
    let steps: Vec<_> = node.list()?.iter().map(|node| step(node, jobs)).collect::<Result<_, _>>()?;
    for unmet in [Condition::Spare, Condition::NoSpare] {
        check_marks(steps.iter().filter(|step| step.condition != Some(unmet)), jobs)?;
    }
    Ok(steps)
}

fn step(node: &Node, jobs: &[Job]) -> Result<Step, Fault> {
    let with = |keys: &[&'static str]| [&COMMON_KEYS[..], keys].concat();
    let any_keys: Vec<_> = VERBS.iter().flat_map(|(_, keys)| *keys).copied().collect();
    let verb = match node.entries()?.iter().find(|(key, _)| key.value == "do") {
        Some((_, verb)) => verb.text()?,
        None => node.record("a step", &with(&any_keys))?.require("do")?.text()?,
    };
    let Some((_, keys)) = VERBS.iter().find(|(known, _)| *known == verb.value) else {
        let fault = verb.span.fault(format!("a drill cannot do `{}`", verb.value));
        return Err(fault.suggest(&verb.value, VERBS.map(|(known, _)| known)));
    };
    let what = format!("a step that does `{}`", verb.value);
    let step = node.record(&what, &with(keys))?;
    let act = act(&verb.value, &step)?;
    Ok(Step {
        when: when(&step, &act)?,
        act,
        runs: step.optional("run", |named| runs(named, jobs))?.unwrap_or_else(|| (0..jobs.len()).collect()),
        condition: step.optional("if", condition)?,
        span: node.span,
    })
}

fn act(verb: &str, step: &Record) -> Result<Act, Fault> {
    let device = |key| step.optional(key, Node::text);
    Ok(match verb {
        "checkpoint" => Act::Checkpoint,
        "migrate" => Act::Migrate { to: step.require("to")?.text()? },
        "pause" => Act::Pause,
        "resume" => Act::Resume,
        "stop" => Act::Stop,
        "restart" => Act::Restart { on: device("on")? },
        "evacuate" if step.optional("undo", flag)? == Some(true) => {
            match step.get("to").or(step.get("within")) {
                Some(node) => {
                    return Err(node.span.fault("`undo` moves nothing, so it takes no `to` or `within`"));
                }
                None => Act::Readmit { device: device("device")? },
            }
        }
        "evacuate" => Act::Evacuate {
            device: device("device")?,
            to: device("to")?,
            within: step.optional("within", duration)?.unwrap_or(DEFAULT_WITHIN),
        },
        "kill" => Act::Kill,
        "preempt" => Act::Preempt,
        "corrupt" => Act::Corrupt,
        _ => Act::Lose { device: device("device")? },
    })
}

fn when(step: &Record, act: &Act) -> Result<When, Fault> {
    match (step.get("at"), step.get("after")) {
        (None, None) => Ok(When::Next),
        (None, Some(after)) => duration(after).map(When::After),
        (Some(_), Some(after)) => Err(after.span.fault("a step has `at` or `after`, not both")),
        (Some(at), None) if matches!(act, Act::Restart { .. } | Act::Resume) => {
            let message = format!("a run that waits to {} makes no progress to reach", act.verb());
            Err(at.span.fault(message).help("use `after`, or neither"))
        }
        (Some(at), None) => percentage(at).map(When::At),
    }
}

fn runs(named: &Node, jobs: &[Job]) -> Result<Vec<usize>, Fault> {
    let names = jobs.iter().map(|job| job.name.as_str());
    let index = |node: &Node| {
        let name = node.text()?.value;
        let unknown =
            || node.span.fault(format!("the drill has no run `{name}`")).suggest(&name, names.clone());
        names.clone().position(|known| known == name).ok_or_else(unknown)
    };
    let mut runs: Vec<_> = named.one_or_more().iter().map(index).collect::<Result<_, _>>()?;
    runs.sort_unstable();
    runs.dedup();
    if runs.is_empty() {
        Err(named.span.fault("name a run, or leave `run` out to mean all"))
    } else {
        Ok(runs)
    }
}

fn condition(node: &Node) -> Result<Condition, Fault> {
    match node.text()?.value.as_str() {
        "spare" => Ok(Condition::Spare),
        "no spare" => Ok(Condition::NoSpare),
        "ve" => Ok(Condition::VectorEngine),
        _ => Err(node.span.fault(r#"`if` is "spare", "no spare" or "ve""#)),
    }
}

/// Only a restart takes a run back to where it has been.
fn check_marks<'a>(steps: impl Iterator<Item = &'a Step>, jobs: &[Job]) -> Result<(), Fault> {
    let mut passed = vec![0.0; jobs.len()];
    for step in steps {
        for &run in &step.runs {
            match (step.when, &step.act) {
                (When::At(mark), _) if mark < passed[run] => {
                    let fault = step.span.fault(format!("{} has passed this mark already", jobs[run].name));
                    return Err(fault.help("steps are taken in the order of the file"));
                }
                (When::At(mark), _) => passed[run] = mark,
                (_, Act::Restart { .. }) => passed[run] = 0.0,
                _ => {}
            }
        }
    }
    Ok(())
}
