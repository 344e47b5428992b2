//! Values as people read them, and users' text made safe for a terminal.

use std::borrow::Cow;
use std::time::Duration;

use clferry_engine::event::{Estimate, Event, Grounds, Outcome, Placement, Recovery, State};
use clferry_engine::workload::{Params, Rate};
use comfy_table::{Table, presets};
use serde::Serialize;

fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Makes control characters visible, so that a user's text cannot steer the terminal.
pub fn plain(text: &str) -> Cow<'_, str> {
    if !text.contains(steers) {
        return text.into();
    }
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// As [`plain`], but keeps lines and tabs.
pub fn plain_lines(text: &str) -> String {
    let plain_line = |line: &str| line.split('\t').map(plain).collect::<Vec<_>>().join("\t");
    text.lines().map(plain_line).collect::<Vec<_>>().join("\n")
}

/// Three digits below a minute, and two units above.
pub fn seconds(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match whole {
        86_400.. => format!("{}d {:02}h", whole / 86_400, whole / 3600 % 24),
        3600.. => format!("{}h {:02}m", whole / 3600, whole / 60 % 60),
        60.. => format!("{}m {:02}s", whole / 60, whole % 60),
        _ if seconds <= 0.0 => "0 s".into(),
        _ => {
            let units = [(1.0, "s"), (1e3, "ms"), (1e6, "us")];
            let (scale, unit) =
                units.into_iter().find(|(scale, _)| seconds * scale >= 0.9995).unwrap_or((1e9, "ns"));
            let value = seconds * scale;
            let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
            format!("{value:.decimals$} {unit}")
        }
    }
}

pub fn bytes(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

/// Rounds down, so that 100% means done.
pub fn percent(progress: Option<f64>) -> String {
    // Progress is itself rounded down, so that two fifths arrive as 0.39999999999999991.
    let whole = |part: f64| if part < 0.995 { part * 100.0 + 1e-9 } else { part * 100.0 }.floor();
    progress.map_or("-".into(), |progress| format!("{}%", whole(progress)))
}

/// A moment in seconds since 1970, in UTC.
pub fn timestamp(moment: f64) -> String {
    // The last second that has four digits in its year.
    let since = Duration::try_from_secs_f64(moment.min(253_402_300_799.0)).unwrap_or_default();
    humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + since).to_string()
}

/// As `--set` takes them.
pub fn params(params: &Params) -> String {
    params.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

/// Such as `81.69 Mop/s (keys ranked)`.
pub fn rate(Rate { name, mop_per_s, .. }: &Rate) -> String {
    let figure = if *mop_per_s < 1.0 { format!("{mop_per_s:.2e}") } else { format!("{mop_per_s:.2}") };
    format!("{figure} Mop/s ({name})")
}

/// A sentence for an event, unless it is telemetry.
pub fn event(event: &Event) -> Option<String> {
    Some(match event {
        Event::Started(start) => {
            let how =
                start.checkpoint.map_or("started".into(), |id| format!("restarted from checkpoint {id}"));
            let paused = if start.paused { ", paused" } else { "" };
            let why = start.recovery.as_ref().map(|Recovery { number, allowed, cause, .. }| {
                format!("; recovery {number} of {allowed}, after {cause}")
            });
            format!("{how} on {} ({}){paused}{}", start.device.id, start.device.name, why.unwrap_or_default())
        }
        Event::Paused => "paused".into(),
        Event::Resumed => "resumed".into(),
        Event::Checkpointed(summary) => format!(
            "checkpoint {}{} is durable: {}, pause {}, {} written",
            summary.id,
            if summary.in_kernel { ", in mid-kernel," } else { "" },
            bytes(summary.bytes),
            seconds(summary.pause_s),
            bytes(summary.stored_bytes)
        ),
        Event::Migrated(moved) if moved.from == moved.to => format!("is already on {}", moved.to),
        Event::Migrated(moved) => {
            format!(
                "moved{} from {} to {}{}: {}, pause {}",
                moved.rank.map(|rank| format!(" rank {rank}")).unwrap_or_default(),
                moved.from,
                moved.to,
                if moved.in_kernel { " in mid-kernel" } else { "" },
                bytes(moved.bytes),
                seconds(moved.pause_s)
            )
        }
        Event::Placed(placed) => placement(placed),
        Event::Notice(notice) => notice.message.clone(),
        Event::Ended(outcome) => {
            let verdict = (outcome.verified == Some(true)).then(|| "its output is verified".into());
            let rates = outcome.results.rates.iter().map(rate);
            Vec::from_iter([ending(outcome)].into_iter().chain(verdict).chain(rates)).join("; ")
        }
        Event::Lost => "was lost: its process ended without a word".into(),
        _ => return None,
    })
}

fn placement(Placement { step, kernel, device, grounds, candidates, .. }: &Placement) -> String {
    let step = format!("step {step} ({kernel})");
    match grounds {
        Grounds::Trial => format!("tries {step} on {device}"),
        Grounds::Only => format!("puts {step} on {device}, the only candidate"),
        _ => format!(
            "puts {step} on {device}: {}",
            candidates.iter().map(estimate).collect::<Vec<_>>().join("; ")
        ),
    }
}

fn estimate(Estimate { device, kernel_s, transfer_s, ahead_s, .. }: &Estimate) -> String {
    let figures = [(kernel_s, "a launch"), (transfer_s, "of transfers"), (ahead_s, "ahead")];
    let known =
        figures.into_iter().filter_map(|(figure, what)| Some(format!("{} {what}", seconds((*figure)?))));
    match kernel_s {
        Some(_) => format!("{device} {}", known.collect::<Vec<_>>().join(", ")),
        None => format!("{device} not tried"),
    }
}

/// How a run ended, as the rest of a sentence that begins with its name.
pub fn ending(outcome: &Outcome) -> String {
    let Outcome { device, state, .. } = outcome;
    let at = outcome.progress.map(|progress| format!(" at {}", percent(Some(progress)))).unwrap_or_default();
    let cause = outcome.cause.as_deref().unwrap_or_default();
    match state {
        State::Finished => format!("finished on {device} in {}", seconds(outcome.elapsed_s)),
        State::Stopped => format!("stopped on {device}{at} ({cause})"),
        State::Failed => format!("failed on {device}: {cause}"),
        State::Lost => format!("was lost on {device}{at}: its process ended without a word"),
        State::Running | State::Paused => format!("is {state} on {device}"),
    }
}

/// Aligned columns without borders, and without a header if `header` is empty.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = impl AsRef<[String]>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if !header.is_empty() {
        table.set_header(header);
    }
    for row in rows {
        table.add_row(row.as_ref().iter().map(|cell| plain(cell)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// Indented JSON that holds no character which could steer a terminal.
pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string_pretty(value).map(escape_json)
}

pub(crate) fn json_line(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string(value).map(escape_json)
}

/// JSON itself escapes only the control characters below a space. The others can be in strings alone.
fn escape_json(json: String) -> String {
    let is_left = |c: char| c > ' ' && steers(c);
    if !json.contains(is_left) {
        return json;
    }
    json.chars()
        .map(|c| if is_left(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_become_text() {
        assert_eq!(plain("é\u{1b}[2J\u{9b}\n\u{202e}"), "é\\u{1b}[2J\\u{9b}\\n\\u{202e}");
        assert_eq!(plain_lines("a\tb\r\n\u{7}"), "a\tb\n\\u{7}");
    }

    #[test]
    fn a_percentage_is_reached_on_its_mark_and_not_before() {
        let parts = [0.399, 0.399_999_999_999_999_9, 0.29, 0.999_999_999_999_9, 1.0];
        assert_eq!(parts.map(|part| percent(Some(part))), ["39%", "40%", "29%", "99%", "100%"]);
    }

    #[test]
    fn durations_have_three_digits_or_two_units() {
        let cases =
            [0.0, 4.2e-8, 1.234e-6, 0.000_999_9, 0.012_34, 0.5, 9.999, 59.7, 3725.0, 90_000.0].map(seconds);
        assert_eq!(
            cases,
            [
                "0 s", "42.0 ns", "1.23 us", "1.00 ms", "12.3 ms", "500 ms", "10.0 s", "1m 00s", "1h 02m",
                "1d 01h"
            ]
        );
    }
}
