//! A replay's position, speed and incidents.

use std::collections::BTreeMap;

use clferry_sessions::state::IncidentKind;
use ratatui::layout::Rect;
use ratatui::style::Styled;
use ratatui::text::Line;

use super::{View, cells, pad, split_bottom, split_left, split_right, words};
use crate::text;
use crate::workbench::app::Target;
use crate::workbench::app::player::{Mode, Player};

/// Takes its rows from the bottom of `area`, and gives the rest.
pub fn draw(view: &mut View, area: Rect, player: &Player) -> Rect {
    let (theme, replay) = (view.theme, &player.replay);
    let (rest, warning) = split_bottom(area, (!replay.skipped().is_empty()).into());
    view.line(pad(warning, 1), format!("! {}", replay.skipped()).set_style(theme.warn));
    let (rest, line) = split_bottom(rest, 1);

    let mode = match player.mode {
        Mode::Playing => "▸ playing".set_style(theme.good),
        Mode::Following => "● at end".set_style(theme.accent),
        Mode::Paused | Mode::Arriving => "‖ paused".set_style(theme.warn),
    };
    let speed = if player.speed < 1.0 {
        format!("1/{:.0}x", 1.0 / player.speed)
    } else {
        format!("{}x", player.speed)
    };
    let (left, line) = split_left(pad(line, 1), 16);
    view.line(left, vec![mode, format!(" {speed}").into()]);

    let length = replay.end() - replay.start();
    let time = match player.is_indexing {
        true => format!(" reading {:>3}", text::percent(Some(replay.indexed()))),
        false => {
            let total = stopwatch(length);
            format!(" {:>1$} / {total}", stopwatch(replay.position() - replay.start()), total.len())
        }
    };
    let (bar, right) = split_right(line, cells(time.len()));
    view.line(right, Line::from(time));
    if bar.is_empty() {
        return rest;
    }
    let column =
        |t: f64| bar.x + ((t - replay.start()) / length.max(1e-3) * f64::from(bar.width - 1)).round() as u16;
    let head = column(replay.position());
    for x in bar.left()..bar.right() {
        let (symbol, style) = if x < head { ("━", theme.accent) } else { ("─", theme.border) };
        view.put(x, bar.y, symbol, style);
    }
    let mut marks = BTreeMap::new();
    for &(t, kind) in replay.markers().iter().filter(|(_, kind)| *kind != IncidentKind::Action) {
        marks.entry(column(t)).and_modify(|mark| *mark = kind.max(*mark)).or_insert(kind);
    }
    for (x, kind) in marks {
        let (sign, style) = words::sign(&theme, kind);
        view.put(x, bar.y, sign, style.not_dim());
    }
    view.put(head, bar.y, "█", theme.strong.not_dim());
    view.target(bar, Target::Scrubber);
    rest
}

fn stopwatch(seconds: f64) -> String {
    match seconds as u64 {
        whole @ 3600.. => format!("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60),
        whole => format!("{}:{:04.1}", whole / 60, (seconds % 60.0 * 10.0).floor() / 10.0),
    }
}
