//! Values as people read them.

use std::borrow::Cow;
use std::time::Duration;

use clferry_engine::event::{self, Event, Outcome, State};
use clferry_engine::workload::Params;

/// Makes control characters visible, so that a user's text cannot steer the terminal.
pub fn plain(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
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
    progress.map_or("-".into(), |progress| format!("{}%", (progress * 100.0).floor()))
}

/// A buffer's value, with six digits at most unless it is whole.
pub fn number(value: Option<f64>) -> String {
    match value {
        None => "-".into(),
        Some(value) if value.fract() == 0.0 && value.abs() < 1e15 => format!("{value}"),
        Some(value) if (1e-3..1e6).contains(&value.abs()) => {
            format!("{value:.*}", (5.0 - value.abs().log10().floor()) as usize)
        }
        Some(value) => format!("{value:.5e}"),
    }
}

/// How long ago a moment was, given in seconds since 1970.
pub fn age(moment: f64) -> String {
    match event::now() - moment {
        age @ 60.0.. => format!("{} ago", seconds(age)),
        age => format!("{} s ago", age as u64),
    }
}

/// A moment in seconds since 1970, in UTC.
pub fn timestamp(moment: f64) -> String {
    // The last second that has four digits in its year.
    let since = Duration::try_from_secs_f64(moment.min(253_402_300_799.0)).unwrap_or_default();
    humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + since).to_string()
}

/// Such as `float[64, 64]`.
pub fn array(scalar: clferry_engine::Scalar, shape: &[u64]) -> String {
    format!("{}{shape:?}", scalar.name())
}

/// As `--set` takes them.
pub fn params(params: &Params) -> String {
    params.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

/// A sentence for an event, unless it is telemetry.
pub fn event(event: &Event) -> Option<String> {
    Some(match event {
        Event::Started(start) => {
            let how =
                start.checkpoint.map_or("started".into(), |id| format!("restarted from checkpoint {id}"));
            let paused = if start.paused { ", paused" } else { "" };
            format!("{how} on {} ({}){paused}", start.device.id, start.device.name)
        }
        Event::Paused => "paused".into(),
        Event::Resumed => "resumed".into(),
        Event::Checkpointed(summary) => format!(
            "checkpoint {} is durable: {}, stored in {}, pause {}",
            summary.id,
            bytes(summary.bytes),
            bytes(summary.stored_bytes),
            seconds(summary.pause_s)
        ),
        Event::Migrated(moved) if moved.from == moved.to => format!("is already on {}", moved.to),
        Event::Migrated(moved) => {
            format!(
                "moved from {} to {}: {}, pause {}",
                moved.from,
                moved.to,
                bytes(moved.bytes),
                seconds(moved.pause_s)
            )
        }
        Event::Notice(notice) => notice.message.clone(),
        Event::Ended(outcome) => ending(outcome),
        Event::Lost => "was lost: its process ended without a word".into(),
        _ => return None,
    })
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

/// A word that a shell reads back as it is.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(word.into())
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

    #[test]
    fn numbers_keep_six_digits() {
        let cases = [4_294_967_295.0, 0.123_456_78, -1_234.567_8, 1.5e-9].map(|value| number(Some(value)));
        assert_eq!(cases, ["4294967295", "0.123457", "-1234.57", "1.50000e-9"]);
    }
}
