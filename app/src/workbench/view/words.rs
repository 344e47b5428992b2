//! Small pieces of text that several screens share.

use std::ops::Range;

use clferry_engine::event::State;
use clferry_sessions::state::{IncidentKind, RunState};
use jiff::Timestamp;
use ratatui::style::{Style, Styled};
use ratatui::text::{Line, Span};

use super::theme::Theme;
use crate::text;
use crate::workbench::app::App;

/// Stands for a value that is not known.
pub const MISSING: &str = "–";

pub fn or_missing(text: Option<String>) -> String {
    text.unwrap_or_else(|| MISSING.into())
}

pub fn seconds(seconds: Option<f64>) -> String {
    or_missing(seconds.map(text::seconds))
}

/// A time in which parts of a second do not matter.
pub fn coarse(seconds: f64) -> String {
    if seconds < 59.5 { format!("{:.0} s", seconds.max(0.0)) } else { text::seconds(seconds) }
}

pub fn last(times: &Range<f64>) -> String {
    match (times.end - times.start).round() {
        seconds @ ..=60.0 => format!("last {seconds} s"),
        seconds => format!("last {} min", seconds / 60.0),
    }
}

/// Four digits at most.
pub fn count(count: u64) -> String {
    match count {
        ..10_000 => count.to_string(),
        10_000..1_000_000 => format!("{:.1}k", count as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1}M", count as f64 / 1e6),
        _ => format!("{:.1}G", count as f64 / 1e9),
    }
}

/// The local time of day.
pub fn clock(app: &App, t: f64) -> String {
    local(app, t, "%H:%M:%S")
}

/// The time of day, or the date and the hour if it is not within a day of the time on screen.
pub fn moment(app: &App, t: f64) -> String {
    if (app.now() - t).abs() < 86_400.0 { clock(app, t) } else { local(app, t, "%b %d %Hh") }
}

pub fn local(app: &App, t: f64, format: &str) -> String {
    let time = Timestamp::from_second(t as i64).ok().map(|time| time.to_zoned_datetime(app.zone.clone()));
    or_missing(time.map(|time| time.strftime(format).to_string()))
}

/// A key's name, as hints show it.
pub fn key(name: &str) -> &str {
    match name {
        "left" => "←",
        "right" => "→",
        "up" => "↑",
        "down" => "↓",
        name => name,
    }
}

pub fn state(theme: &Theme, run: &RunState, now: f64) -> Span<'static> {
    let (sign, style) = match run.state {
        _ if run.stalled_for(now).is_some() => return "! stalled".set_style(theme.bad),
        State::Running => ("●", theme.good),
        State::Paused => sign(theme, IncidentKind::Pause),
        State::Finished => sign(theme, IncidentKind::Finish),
        State::Failed => sign(theme, IncidentKind::Failure),
        State::Stopped => sign(theme, IncidentKind::Stop),
        State::Lost => sign(theme, IncidentKind::Loss),
    };
    format!("{sign} {}", run.state).set_style(style)
}

pub fn sign(theme: &Theme, kind: IncidentKind) -> (&'static str, Style) {
    match kind {
        IncidentKind::Action => ("›", theme.dim),
        IncidentKind::Checkpoint => ("◆", theme.good),
        IncidentKind::Start | IncidentKind::Resume => ("▸", theme.accent),
        IncidentKind::Pause => ("‖", theme.warn),
        IncidentKind::Placement => ("•", theme.dim),
        IncidentKind::Notice => ("•", theme.warn),
        IncidentKind::Drill => ("⚑", theme.warn),
        IncidentKind::Stop => ("■", theme.warn),
        IncidentKind::Finish => ("✓", theme.accent),
        IncidentKind::Migration => ("»", theme.motion.bold()),
        IncidentKind::Restart => ("↻", theme.motion.bold()),
        IncidentKind::Failure => ("!", theme.bad),
        IncidentKind::Loss => ("✕", theme.bad),
    }
}

/// A bar with `label` after it, `width` wide in all. Without a fraction there is only the label.
pub fn meter(theme: &Theme, fraction: Option<f64>, style: Style, label: &str, width: u16) -> Line<'static> {
    let length = usize::from(width).saturating_sub(label.chars().count() + 1);
    let Some(fraction) = fraction.filter(|_| length >= 5) else {
        return Line::from(label.to_owned()).right_aligned();
    };
    let full = (fraction.clamp(0.0, 1.0) * length as f64).round() as usize;
    let empty = "─".repeat(length - full).set_style(theme.border);
    Line::from(vec!["━".repeat(full).set_style(style), empty, format!(" {label}").into()])
}

pub fn percent(fraction: Option<f64>) -> String {
    format!("{:>4}", or_missing(fraction.map(|fraction| text::percent(Some(fraction)))))
}

/// Labels, and values in the column after them.
pub fn facts(theme: &Theme, facts: &[(&str, String)]) -> Vec<Line<'static>> {
    let width = facts.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    let line = |(label, value): &(&str, String)| {
        Line::from(vec![format!("{label:<width$}  ").set_style(theme.dim), value.clone().into()])
    };
    facts.iter().map(line).collect()
}

/// Only the largest unit, so that it fits a narrow column and does not flicker.
pub fn ago(seconds: f64) -> String {
    match seconds.max(0.0) as u64 {
        whole @ ..120 => format!("{whole} s ago"),
        whole @ 120..6000 => format!("{} min ago", whole / 60),
        whole @ 6000..172_800 => format!("{} h ago", whole / 3600),
        whole => format!("{} d ago", whole / 86_400),
    }
}
