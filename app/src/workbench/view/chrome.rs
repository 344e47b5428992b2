//! What surrounds every screen: tabs, a drill's banner, the status line and the key bar.

use clferry_engine::event::State;
use clferry_sessions::state::IncidentKind;
use clferry_sessions::{Drill, DrillKind};
use ratatui::layout::Rect;
use ratatui::style::Styled;
use ratatui::text::{Line, Span};

use super::{
    View, cells, dialogs, pad, split_bottom, split_left, split_right, split_top, transport, words, wrapped,
};
use crate::workbench::actions::{Action, Operation, Playback, Screen};
use crate::workbench::app::Target;
use crate::workbench::app::dialog::Dialog;
use crate::workbench::app::player::Mode;

/// The newest event stands out for this long.
const FRESH_S: f64 = 10.0;

/// An entry of the key bar.
pub struct Hint {
    pub keys: String,
    pub label: &'static str,
    pub target: Option<Target>,
}

impl Hint {
    fn width(&self) -> u16 {
        cells(self.keys.chars().count() + self.label.len() + 3)
    }
}

/// Gives the room that is left for the screen.
pub fn draw(view: &mut View, area: Rect) -> Rect {
    let (top, rest) = split_top(area, 1);
    let (rest, bottom) = split_bottom(rest, 1);
    let (mut body, status) = split_bottom(rest, 1);
    tabs(view, top);
    key_bar(view, bottom);
    status_line(view, pad(status, 1));
    if let Some(player) = &view.app.player {
        body = transport::draw(view, body, player);
    }
    if let Some(drill) = &view.app.session().drill {
        body = banner(view, body, drill);
    }
    body
}

fn tabs(view: &mut View, area: Rect) {
    let View { app, theme, .. } = *view;
    let mode = match (&app.player, &app.live) {
        (Some(_), Some(_)) => " REWIND ".set_style(theme.warn.reversed()),
        (Some(_), None) => " REPLAY ".set_style(theme.warn.reversed()),
        _ if app.settings.read_only => "read-only".set_style(theme.warn),
        (None, Some(live)) if live.recording.is_none() => "! no rec".set_style(theme.bad),
        _ if area.width >= super::WIDE => "● rec".set_style(theme.dim),
        _ => "".into(),
    };
    let mut right = Line::from(vec![mode, format!(" {} ", words::clock(app, app.now())).into()]);
    if area.width >= super::WIDE {
        let host = app.session().host.as_deref().unwrap_or_default();
        right
            .spans
            .insert(0, format!("{host}  {}  ", words::local(app, app.now(), "%F")).set_style(theme.dim));
    }
    let (left, corner) = split_right(area, cells(right.width()));
    view.line(corner, right);
    let needed: u16 = app.screens().iter().map(|screen| cells(screen.title().len() + 4)).sum();
    let has_room = left.width >= needed;
    let (name, mut rest) = split_left(left, if left.width >= needed + 9 { 9 } else { 0 });
    view.line(name, " clferry".set_style(theme.strong));
    for screen in app.screens() {
        let number =
            app.settings.keymap.on(app.screen).find(|bound| bound.spec.action == Action::Show(screen));
        let key = number.and_then(|bound| bound.keys.last()).map_or("", String::as_str);
        let tab = match screen == app.screen {
            true => Line::from(format!(" {key} {} ", screen.title()).set_style(theme.strong.reversed())),
            false if has_room => {
                Line::from(vec![format!(" {key} ").set_style(theme.dim), screen.title().into()])
            }
            false => Line::from(format!(" {key}").set_style(theme.dim)),
        };
        let area;
        (area, rest) = split_left(rest, cells(tab.width()) + u16::from(screen != app.screen));
        view.line(area, tab);
        view.target(area, Target::Action(Action::Show(screen)));
    }
}

fn banner(view: &mut View, area: Rect, drill: &Drill) -> Rect {
    let theme = view.theme;
    let (word, style) = match (drill.kind, drill.passed) {
        (DrillKind::Verdict, Some(true)) => ("DRILL PASSED", theme.good),
        (DrillKind::Verdict, Some(false)) => ("DRILL FAILED", theme.bad),
        (DrillKind::Incident, _) => ("DRILL INCIDENT", theme.bad),
        (_, Some(false)) => ("DRILL: MISSED", theme.bad),
        _ => ("DRILL", theme.warn),
    };
    let countdown = drill.deadline.map(|deadline| match deadline - view.app.now() {
        left if left > 0.0 => format!(" {} left ", words::coarse(left.ceil())),
        _ => " time is up ".into(),
    });
    let (word, countdown) = (format!(" ⚑ {word} "), countdown.unwrap_or_default());
    let (label, rest) = split_left(area, cells(word.chars().count()));
    let (text, clock) = split_right(rest, cells(countdown.len()));
    let height = cells(wrapped(&drill.text).line_count(pad(text, 1).width)).clamp(1, 3);
    view.line(label, word.set_style(style.bold().reversed()));
    view.line(clock, countdown.set_style(style.bold().reversed()));
    view.paragraph(split_top(pad(text, 1), height).0, &drill.text, theme.title);
    split_top(area, height).1
}

fn status_line(view: &mut View, mut area: Rect) {
    let View { app, theme, .. } = *view;
    if let Some(Dialog::Filter) = app.dialog {
        view.line(area, "/".set_style(theme.strong));
        return view.input(split_left(area, 2).1, &app.filter);
    }
    if !app.filter.value().is_empty() {
        let filter = Line::from(format!(" / {} ", app.filter.value()).set_style(theme.warn.reversed()));
        let corner;
        (area, corner) = split_right(area, cells(filter.width()).min(area.width / 2));
        view.line(corner, filter);
    }
    if let Some(toast) = app.toast() {
        return view.line(area, toast.set_style(theme.warn));
    }
    // A drill's words are in its banner.
    let told = app.session().journal.iter().filter(|incident| incident.kind != IncidentKind::Drill);
    let Some(incident) = told.max_by(|a, b| a.t.total_cmp(&b.t)) else { return };
    let (sign, style) = words::sign(&theme, incident.kind);
    let text_style = match incident.kind {
        IncidentKind::Failure | IncidentKind::Loss => style,
        _ if app.now() - incident.t < FRESH_S => theme.base,
        _ => theme.dim,
    };
    let run = incident.run.as_ref().map(|run| format!("{run}: ")).unwrap_or_default();
    let time = words::moment(app, incident.t).set_style(theme.dim);
    let text = format!("{run}{}", incident.text.lines().next().unwrap_or_default());
    view.line(area, vec![time, format!(" {sign} ").set_style(style), text.set_style(text_style)]);
}

fn key_bar(view: &mut View, area: Rect) {
    let (own, pinned) = match dialogs::hints(view.app) {
        Some(hints) => (hints, Vec::new()),
        None => action_hints(view, area.width),
    };
    let (left, right) = split_right(area, pinned.iter().map(Hint::width).sum());
    hints(view, left, own);
    hints(view, right, pinned);
}

/// Those for the left of the bar, and those that always stay at its right.
fn action_hints(view: &View, width: u16) -> (Vec<Hint>, Vec<Hint>) {
    let app = view.app;
    let (mut own, mut pinned) = (Vec::<Hint>::new(), Vec::new());
    let is_rewinding = app.player.is_some() && app.live.is_some();
    for (spec, keys) in app.actions() {
        let label = match spec.action {
            Action::Operate(operation) if !app.can(operation) => continue,
            Action::Operate(Operation::Pause) if app.run().is_some_and(|run| run.state == State::Paused) => {
                "resume"
            }
            Action::Play(Playback::Toggle)
                if app.player.as_ref().is_some_and(|it| it.mode != Mode::Paused) =>
            {
                "pause"
            }
            Action::Show(Screen::Launch) if app.screen == Screen::Launch => continue,
            // The panels say so themselves when there are more.
            Action::Open if app.screen == Screen::Runs => continue,
            Action::Open if app.screen == Screen::Checkpoints && app.player.is_some() => continue,
            Action::Palette if width < super::WIDE => continue,
            Action::Back if is_rewinding => "live",
            Action::Quit if is_rewinding && width < super::WIDE => continue,
            _ => spec.label,
        };
        let Some(key) = keys.first().filter(|_| !label.is_empty()).map(|key| words::key(key)) else {
            continue;
        };
        let is_pinned = matches!(spec.action, Action::Back | Action::Palette | Action::Help | Action::Quit);
        let hints = if is_pinned { &mut pinned } else { &mut own };
        match hints.last_mut().filter(|last| last.label == label) {
            Some(pair) => pair.keys += key,
            None => {
                hints.push(Hint { keys: key.to_owned(), label, target: Some(Target::Action(spec.action)) })
            }
        }
    }
    (own, pinned)
}

fn hints(view: &mut View, mut area: Rect, hints: Vec<Hint>) {
    for hint in hints {
        if hint.width() > area.width {
            return;
        }
        let place;
        (place, area) = split_left(area, hint.width());
        let key = format!(" {} ", hint.keys).set_style(view.theme.strong);
        view.line(place, vec![key, Span::raw(hint.label)]);
        hint.target.into_iter().for_each(|target| view.target(place, target));
    }
}
