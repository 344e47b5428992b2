//! Workloads to choose from, the form, and what the compiler says.

use ratatui::layout::Rect;
use ratatui::style::Styled;
use ratatui::text::Line;

use super::table::Column;
use super::{View, WIDE, cells, pad, row, split_left, split_top, words, wrapped};
use crate::workbench::actions::{Action, Screen};
use crate::workbench::app::Target;
use crate::workbench::app::launcher::{Choice, Field, FieldKind, Form, Status};

const ABOUT_PROGRAMS: &str =
    "Quote as in a shell; nothing is expanded. It has no input, and `clferry logs RUN` shows its output.";

pub fn draw(view: &mut View, area: Rect) {
    let app = view.app;
    let (choices, (cursor, _)) = (app.launcher.choices(app.filter.value()), app.cursor(Screen::Launch));
    // Diagnostics need the whole width of a narrow screen.
    let is_hidden = app.launcher.form.is_some() && area.width < WIDE;
    let (left, right) = split_left(area, if is_hidden { 0 } else { (area.width * 2 / 5).min(48) });
    if !is_hidden {
        list(view, left, &choices, cursor);
    }
    match &app.launcher.form {
        Some(form) => {
            let (upper, lower) = split_top(right, cells(form.fields.len() + 2).min(area.height * 2 / 3));
            fields(view, upper, form);
            build(view, lower, form);
        }
        None => choices.get(cursor).into_iter().for_each(|choice| describe(view, right, choice)),
    }
}

fn list(view: &mut View, area: Rect, choices: &[Choice], cursor: usize) {
    let View { app, theme, .. } = *view;
    let inside =
        view.frame(area, "Workloads", if app.launcher.form.is_none() { theme.accent } else { theme.border });
    let columns = vec![
        Column::text("", 12, |choice: &Choice| choice.name()).up_to(100),
        Column::number("", 7, |choice: &Choice| {
            let kind = match choice {
                Choice::Bundled(_) => "bundled",
                Choice::Program => "command",
                Choice::Entry(entry) if entry.is_file => "file",
                _ => "folder",
            };
            kind.set_style(theme.dim)
        })
        .shed(1),
    ];
    view.table(inside, columns, choices, Some((cursor, Target::Row)));
    // The end of a path says the most.
    let folder = app.launcher.folder.display().to_string();
    let excess = (folder.chars().count() + 4).saturating_sub(area.width.into());
    let folder =
        if excess == 0 { folder } else { "…".chars().chain(folder.chars().skip(excess + 1)).collect() };
    view.footer(area, Line::from(folder.set_style(theme.dim)));
}

fn describe(view: &mut View, area: Rect, choice: &Choice) {
    let View { app, theme, .. } = *view;
    let (inside, key) = (pad(view.panel(area, &choice.name()), 1), app.settings.keymap.key(Action::Open));
    match (choice, &app.launcher.problem) {
        (Choice::Bundled(bundled), _) => {
            let (text, rest) =
                split_top(inside, cells(wrapped(&bundled.description).line_count(inside.width) + 1));
            view.paragraph(text, &bundled.description, theme.base);
            let params: Vec<_> =
                bundled.params.iter().map(|(name, value)| (name, value.to_string())).collect();
            let advice = Line::from(format!("Press {key} to set it up.").set_style(theme.dim));
            view.lines(rest, words::facts(&theme, &params).into_iter().chain([Line::default(), advice]));
        }
        (Choice::Program, _) => {
            view.placeholder(inside, &format!("Press {key} to run an OpenCL program in this folder."))
        }
        (_, Some(problem)) => view.paragraph(inside, problem, theme.bad),
        (Choice::Entry(entry), _) if entry.is_file => {
            view.placeholder(inside, &format!("Press {key} to build it and set it up."))
        }
        _ => {
            let advice = "`clferry new KERNEL.cl` writes a workload file for a kernel.";
            view.placeholder(inside, &format!("Press {key} to look for workload files there.\n{advice}"));
        }
    }
}

fn fields(view: &mut View, area: Rect, form: &Form) {
    let theme = view.theme;
    let inside = view.frame(area, &format!("Launch {}", form.choice.name()), theme.accent);
    let label_width = cells(form.fields.iter().map(|field| field.label.len()).max().unwrap_or(0)).min(24) + 2;
    let first = (form.cursor + 1).saturating_sub(inside.height.into());
    for (line, (index, field)) in inside.rows().zip(form.fields.iter().enumerate().skip(first)) {
        let (label, value) = split_left(split_left(line, 2).1, label_width);
        view.line(
            label,
            field.label.as_str().set_style(if field.kind == FieldKind::Param {
                theme.accent
            } else {
                theme.base
            }),
        );
        let is_selected = index == form.cursor;
        match switch(form, field) {
            Some(text) => {
                view.line(value, vec!["‹ ".set_style(theme.dim), text.into(), " ›".set_style(theme.dim)])
            }
            None => {
                if field.input.value().is_empty() {
                    view.line(value, field.default.as_str().set_style(theme.dim));
                }
                if is_selected {
                    view.input(value, &field.input)
                } else {
                    view.line(value, field.input.value())
                }
            }
        }
        if is_selected {
            view.highlight(line);
        }
        view.target(line, Target::Choice(index));
    }
}

/// The value of a field that is turned and not typed.
fn switch(form: &Form, field: &Field) -> Option<String> {
    match field.kind {
        FieldKind::Device => {
            let named = form.device.as_ref().map(|device| format!("{} {}", device.id, device.name));
            Some(named.unwrap_or_else(|| field.default.clone()))
        }
        FieldKind::Paused => Some(if form.paused { "paused" } else { "at once" }.into()),
        FieldKind::Recover => Some(if form.recover { "recover by itself" } else { "stay down" }.into()),
        _ => None,
    }
}

fn build(view: &mut View, area: Rect, form: &Form) {
    let theme = view.theme;
    let inside = pad(view.panel(area, if form.choice == Choice::Program { "Program" } else { "Build" }), 1);
    let device = form.device.as_ref().map_or("the default device", |device| &device.id);
    let about = if let Choice::Bundled(bundled) = form.choice { bundled.description.as_str() } else { "" };
    let (verdict, detail) = match &form.status {
        Status::Unchecked => (
            format!("it runs in {}", view.app.launcher.folder.display()).set_style(theme.base),
            ABOUT_PROGRAMS,
        ),
        Status::Building => (format!("… building for {device}").set_style(theme.warn), about),
        Status::Builds => (format!("✓ it builds for {device}").set_style(theme.good), about),
        Status::Launching => (format!("… launching on {device}").set_style(theme.warn), about),
        Status::Broken(diagnostics) => ("! it does not build".set_style(theme.bad), diagnostics.as_str()),
        Status::Refused(reason) => ("! it was not launched".set_style(theme.bad), reason.as_str()),
    };
    view.line(row(inside, 0), verdict);
    view.paragraph(split_top(inside, 1 + u16::from(inside.height > 12)).1, detail, theme.base);
    if !form.sources.is_empty() {
        view.note(area, "Build", "again whenever one of its files is saved");
    }
}
