//! The summary of a run.

use clferry_engine::event::{Estimate, Outcome, Placement, Rank, Sent, State};
use clferry_engine::workload::{Rate, Saved};

use crate::output::{Output, note, table};
use crate::text;

pub fn print(outcome: &Outcome, out: &mut Output) -> anyhow::Result<()> {
    let headline = format!("{} {}", outcome.name, text::ending(outcome));
    let has_failed = matches!(outcome.state, State::Failed | State::Lost);
    if has_failed {
        note(&format!("error: {headline}"));
    }
    out.result(outcome, || {
        let parts = [
            (!has_failed).then_some(headline),
            kernels(outcome),
            placements(outcome),
            ranks(outcome),
            saved(outcome),
            rates(outcome),
            verdict(outcome),
            next_step(outcome),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
    })
}

/// For the command that ran the job. A program's stdout is its own, and its status speaks for itself.
pub fn conclude(outcome: &Outcome, is_program: bool, out: &mut Output) -> anyhow::Result<()> {
    if !is_program || out.json {
        return print(outcome, out);
    }
    let prefix = if outcome.exit_status.is_none() && outcome.state == State::Failed { "error: " } else { "" };
    note(&format!("{prefix}{} {}", outcome.name, text::ending(outcome)));
    next_step(outcome).iter().for_each(|advice| note(advice));
    Ok(())
}

fn kernels(outcome: &Outcome) -> Option<String> {
    let rows = outcome.kernels.iter().map(|(name, total)| {
        [
            name.clone(),
            total.launches.to_string(),
            text::seconds(total.median_s),
            text::seconds(total.total_s),
        ]
    });
    (!outcome.kernels.is_empty()).then(|| table(["KERNEL", "LAUNCHES", "MEDIAN", "TOTAL"], rows))
}

fn placements(outcome: &Outcome) -> Option<String> {
    let seconds = |figure: Option<f64>| figure.map_or("-".into(), text::seconds);
    let row = |placement: &Placement, estimate: &Estimate| {
        [
            format!("{} {}", placement.step, placement.kernel),
            estimate.device.clone(),
            seconds(estimate.kernel_s),
            seconds(estimate.transfer_s),
            seconds(estimate.ahead_s),
            if estimate.device == placement.device { "chosen" } else { "" }.into(),
        ]
    };
    let placements = &outcome.placements;
    let rows = placements.iter().flat_map(|it| it.candidates.iter().map(move |estimate| row(it, estimate)));
    // A run that had one device to choose from is like any other.
    let had_choice = placements.iter().any(|it| it.candidates.len() > 1 || it.device != outcome.device);
    had_choice.then(|| table(["STEP", "DEVICE", "LAUNCH", "TRANSFERS", "WORK AHEAD", ""], rows))
}

fn ranks(outcome: &Outcome) -> Option<String> {
    let row = |rank: &Rank| {
        let Sent { within_node, between_nodes, between_sites, .. } = rank.sent_bytes;
        [
            rank.rank.to_string(),
            if rank.site.is_empty() { rank.node.clone() } else { format!("{}/{}", rank.site, rank.node) },
            rank.device.clone(),
            text::percent(rank.share),
            text::seconds(rank.compute_s),
            text::seconds(rank.waiting_s),
            text::bytes(within_node + between_nodes + between_sites),
            text::bytes(between_nodes + between_sites),
            text::bytes(between_sites),
        ]
    };
    let headings =
        ["RANK", "NODE", "DEVICE", "SHARE", "COMPUTING", "WAITING", "SENT", "OFF NODE", "OFF SITE"];
    (!outcome.ranks.is_empty()).then(|| table(headings, outcome.ranks.iter().map(row)))
}

fn saved(outcome: &Outcome) -> Option<String> {
    let here = std::env::current_dir().unwrap_or_default();
    let row = |saved: &Saved| {
        let odd = [(saved.nan_count, "NaN"), (saved.infinite_count, "infinite")]
            .into_iter()
            .filter(|&(count, _)| count > 0);
        [
            saved.path.strip_prefix(&here).unwrap_or(&saved.path).display().to_string(),
            text::array(saved.scalar, &saved.shape),
            text::bytes(saved.bytes),
            text::number(saved.min),
            text::number(saved.max),
            text::number(saved.mean),
            odd.map(|(count, kind)| format!("{count} {kind}")).collect::<Vec<_>>().join(", "),
        ]
    };
    let saved = &outcome.results.saved;
    (!saved.is_empty())
        .then(|| table(["SAVED", "TYPE", "SIZE", "MIN", "MAX", "MEAN", ""], saved.iter().map(row)))
}

fn rates(outcome: &Outcome) -> Option<String> {
    let line = |rate: &Rate| {
        let time = text::seconds(rate.elapsed_s);
        format!("{}, timed for {time} on {}", text::rate(rate), rate.devices.join(", "))
    };
    let rates = &outcome.results.rates;
    (!rates.is_empty()).then(|| rates.iter().map(line).collect::<Vec<_>>().join("\n"))
}

fn verdict(outcome: &Outcome) -> Option<String> {
    if outcome.verified.is_none() {
        return (outcome.results.skipped > 0)
            .then(|| "not verified: the workload's checks are for other params".into());
    }
    let lines = outcome.results.checks.iter().map(|check| {
        format!("{} {}: {}", if check.passed { "verified" } else { "WRONG" }, check.buffer, check.detail)
    });
    Some(lines.collect::<Vec<_>>().join("\n"))
}

fn next_step(outcome: &Outcome) -> Option<String> {
    let name = text::shell_word(&outcome.name);
    match (outcome.state, outcome.checkpoint) {
        (State::Running | State::Paused, _) => {
            Some(format!("`clferry` watches it, and `clferry wait {name}` waits for it"))
        }
        (_, Some(id)) => Some(format!("`clferry restart {name}` goes on from checkpoint {id}")),
        _ => None,
    }
}
