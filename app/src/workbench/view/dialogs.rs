//! What opens over a screen.

use std::cell::Cell;

use clferry_sessions::advice::Advice;
use clferry_sessions::state::Incident;
use crossterm::event::KeyCode;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Styled;
use ratatui::text::Line;
use ratatui::widgets::Widget;
use tui_input::Input;

use super::chrome::Hint;
use super::table::Column;
use super::{View, cells, help, pad, split_bottom, split_left, split_top, words, wrapped};
use crate::text;
use crate::workbench::actions::{Action, Screen};
use crate::workbench::app::dialog::{CONSENT, Candidate, Confirm, Dialog, Picker, Purpose};
use crate::workbench::app::{App, Target};

const QUESTION_WIDTH: u16 = 60;

pub fn draw(view: &mut View, body: Rect) {
    let Some(dialog) = &view.app.dialog else { return };
    match dialog {
        Dialog::Filter => {}
        Dialog::Help { scroll } => help::keys(view, body, scroll),
        Dialog::Palette { query, cursor } => help::palette(view, body, query, *cursor),
        Dialog::Read { incident, scroll } => read(view, body, incident, scroll),
        Dialog::Pick(picker) => pick(view, body, picker),
        Dialog::Confirm(Confirm { question, detail, typed: None, .. }) => {
            ask(view, body, question, detail, None)
        }
        Dialog::Confirm(Confirm { question, detail, typed, .. }) => {
            ask(view, body, question, &format!("{detail} Type \"{CONSENT}\" to go on."), typed.as_ref());
        }
        Dialog::Export { run, id, file } => {
            let detail = "The file is self-contained: `clferry restart FILE` goes on from it on any machine.";
            ask(view, body, &format!("Export checkpoint {id} of {run}"), detail, Some(file));
        }
    }
}

/// The key bar while keys go to a dialog or a form.
pub fn hints(app: &App) -> Option<Vec<Hint>> {
    let hint = |keys: &str, label, code: Option<KeyCode>| Hint {
        keys: keys.into(),
        label,
        target: code.map(Target::Key),
    };
    let (enter, escape) =
        (|label| hint("enter", label, Some(KeyCode::Enter)), |label| hint("esc", label, Some(KeyCode::Esc)));
    let arrows = |label| hint("↑↓", label, None);
    Some(match &app.dialog {
        Some(Dialog::Filter) => vec![enter("keep the filter"), escape("clear it")],
        Some(Dialog::Help { .. } | Dialog::Read { .. }) => vec![arrows("scroll"), escape("close")],
        Some(Dialog::Palette { .. }) => vec![enter("do it"), arrows("choose"), escape("cancel")],
        Some(Dialog::Pick(picker)) => {
            let verb = if picker.purpose == Purpose::Migrate { "migrate" } else { "restart" };
            vec![enter(verb), arrows("choose a device"), escape("cancel")]
        }
        Some(Dialog::Confirm(Confirm { typed: None, .. })) => {
            vec![hint("y", "yes", Some(KeyCode::Char('y'))), escape("cancel")]
        }
        Some(Dialog::Confirm(_)) => vec![enter("delete"), escape("cancel")],
        Some(Dialog::Export { .. }) => vec![enter("export"), escape("cancel")],
        None if app.is_in_form() => {
            vec![enter("launch"), arrows("field"), hint("←→", "change", Some(KeyCode::Right)), escape("back")]
        }
        None => return None,
    })
}

/// Draws a frame in the middle of a dimmed `body`, and gives the frame and its inside.
pub fn open(view: &mut View, body: Rect, title: &str, (width, height): (u16, u16)) -> (Rect, Rect) {
    view.buffer.set_style(body, view.theme.border.not_bold());
    view.cursor = None;
    let frame = body.centered(Constraint::Length(width), Constraint::Length(height));
    view.clear(frame);
    (frame, view.frame(frame, title, view.theme.accent))
}

fn ask(view: &mut View, body: Rect, question: &str, detail: &str, input: Option<&Input>) {
    let theme = view.theme;
    let rows = cells(wrapped(detail).line_count(QUESTION_WIDTH.min(body.width).saturating_sub(4)));
    let (_, inside) = open(view, body, question, (QUESTION_WIDTH, rows + 4));
    let (text, answer) = split_bottom(pad(inside, 1), 1);
    view.paragraph(text, detail, theme.base);
    match input {
        Some(input) => {
            view.line(answer, "›".set_style(theme.strong));
            view.input(split_left(answer, 2).1, input);
        }
        None => view.line(
            answer,
            vec!["y".set_style(theme.bad), " yes   ".into(), "any other key cancels".set_style(theme.dim)],
        ),
    }
}

fn read(view: &mut View, body: Rect, incident: &Incident, scroll: &Cell<usize>) {
    let title = format!(
        "{} {}",
        words::local(view.app, incident.t, "%F %T"),
        incident.run.as_deref().unwrap_or_default()
    );
    let (width, text) = (body.width.min(110), wrapped(&incident.text));
    let rows = text.line_count(width.saturating_sub(4));
    let (_, inside) = open(view, body, title.trim_end(), (width, cells(rows + 2)));
    scroll.set(scroll.get().min(rows.saturating_sub(inside.height.into())));
    text.scroll((cells(scroll.get()), 0)).render(pad(inside, 1), view.buffer);
}

fn pick(view: &mut View, body: Rect, picker: &Picker) {
    let View { app, theme, .. } = *view;
    let (session, candidates) = (app.session(), picker.candidates(app.session()));
    let has_ranks = session.runs.get(&picker.run).is_some_and(|run| !run.ranks.is_empty());
    let title = match picker.purpose {
        Purpose::Migrate if has_ranks => format!("Migrate rank 0 of {}", picker.run),
        Purpose::Migrate => format!("Migrate {}", picker.run),
        Purpose::Restart { from: None } => {
            format!("Restart {} from its newest intact checkpoint", picker.run)
        }
        Purpose::Restart { from: Some(id) } => format!("Restart {} from checkpoint {id}", picker.run),
    };
    let (_, inside) =
        open(view, body, &title, (body.width.saturating_sub(4).clamp(60, 110), cells(candidates.len() + 7)));
    let Some((run, selected)) = session.runs.get(&picker.run).zip(candidates.get(picker.cursor)) else {
        return view.placeholder(inside, "No device is known yet.");
    };
    let outlook = |candidate: &Candidate| -> Line<'static> {
        match (&candidate.obstacle, picker.purpose) {
            (Some(obstacle), _) => format!("✕ {obstacle}").set_style(theme.dim).into(),
            (None, Purpose::Migrate) => {
                let Advice { pause_s, pause_basis, .. } = Advice::new(session, run, candidate.device);
                let pause = format!("✓ about {}", text::seconds(pause_s));
                vec![pause.set_style(theme.good), format!(", {pause_basis}").set_style(theme.dim)].into()
            }
            (None, _) if candidate.device.uuid == run.device.uuid => {
                "✓ fits; it ran here".set_style(theme.good).into()
            }
            (None, _) => "✓ fits".set_style(theme.good).into(),
        }
    };
    let time_left = |candidate: &Candidate| -> Line<'static> {
        let advice = Advice::new(session, run, candidate.device);
        let style = advice.pays().map_or(theme.base, |pays| if pays { theme.good } else { theme.warn });
        match candidate.obstacle {
            _ if candidate.device.uuid == run.device.uuid => words::seconds(advice.left_here_s).into(),
            Some(_) => "".into(),
            None => advice.outlook().map_or("–".into(), |outlook| outlook.set_style(style).into()),
        }
    };
    let mut columns = vec![
        Column::text("DEVICE", 6, |it: &Candidate| it.device.id.clone()),
        Column::text("", 18, |it: &Candidate| it.device.name.clone()).up_to(40).shed(1),
        Column::text(if picker.purpose == Purpose::Migrate { "PAUSE" } else { "" }, 28, outlook).up_to(80),
    ];
    columns.extend(
        (picker.purpose == Purpose::Migrate).then(|| Column::text("TO THE END", 22, time_left).up_to(26)),
    );
    let (list, foot) =
        split_top(inside, cells(candidates.len() + 1).min(inside.height.saturating_sub(3).max(2)));
    view.table(list, columns, &candidates, Some((picker.cursor, Target::Choice)));
    let (explanation, style) = match (&selected.obstacle, picker.purpose) {
        (Some(obstacle), _) => (format!("It cannot go to {}: {obstacle}.", selected.device.id), theme.warn),
        (None, Purpose::Migrate) => {
            let advice = Advice::new(session, run, selected.device);
            let (bytes, target) = (text::bytes(advice.changing_bytes), &selected.device.id);
            let speed = match (advice.time_basis, advice.pays()) {
                (None, _) if !run.has_one_device() => "Nothing tells its speed there.".into(),
                (None, _) => format!(
                    "Nothing tells its speed there; a probe would ({}).",
                    app.settings.keymap.key(Action::Show(Screen::Probes))
                ),
                (Some(basis), Some(true)) => format!("It would end sooner there, {basis}."),
                (Some(basis), Some(false)) => format!("It would end later there, {basis}."),
                (Some(basis), None) => format!("It may end sooner or later there, {basis}."),
            };
            (format!("It runs on while {target} gets ready, then pauses to move {bytes}. {speed}"), theme.dim)
        }
        (None, _) if has_ranks => (
            "It goes on as one process. For several ranks, run `clferry restart` under mpirun.".into(),
            theme.warn,
        ),
        (None, _) => ("It keeps the options that it had.".into(), theme.dim),
    };
    view.paragraph(pad(split_top(foot, 1).1, 1), &explanation, style);
}
