//! Values as people read them, beyond those that reports show too.

use std::borrow::Cow;

use clferry_engine::event::{self, Event, Outcome, State};
pub use clferry_sessions::text::*;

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

/// Such as `float[64, 64]`.
pub fn array(scalar: clferry_engine::Scalar, shape: &[u64]) -> String {
    format!("{}{shape:?}", scalar.name())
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
    fn numbers_keep_six_digits() {
        let cases = [4_294_967_295.0, 0.123_456_78, -1_234.567_8, 1.5e-9].map(|value| number(Some(value)));
        assert_eq!(cases, ["4294967295", "0.123457", "-1234.57", "1.50000e-9"]);
    }
}
