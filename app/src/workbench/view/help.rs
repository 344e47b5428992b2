//! The keys of this screen, and the palette. Both list the app's actions.

use std::cell::Cell;

use ratatui::layout::Rect;
use ratatui::style::Styled;
use ratatui::text::Line;
use tui_input::Input;

use super::dialogs::open;
use super::table::Column;
use super::{View, cells, pad, split_left, split_top, words};
use crate::workbench::actions::Spec;
use crate::workbench::app::Target;

const COLUMN_WIDTH: u16 = 38;

fn key_names(keys: &[String]) -> String {
    keys.iter().map(|key| words::key(key)).collect::<Vec<_>>().join(" ")
}

pub fn keys(view: &mut View, body: Rect, scroll: &Cell<usize>) {
    let View { app, theme, .. } = *view;
    let entry = |(spec, keys): (&Spec, &[String])| {
        Line::from(vec![format!("{:<8} ", key_names(keys)).set_style(theme.strong), spec.help.into()])
    };
    let lines: Vec<_> = app.actions().map(entry).collect();
    let columns = (body.width.saturating_sub(4) / COLUMN_WIDTH).clamp(1, 2);
    let rows = lines.len().div_ceil(columns.into());
    let title = format!("Keys: {}", app.screen.title());
    let (frame, inside) = open(view, body, &title, (columns * COLUMN_WIDTH + 4, cells(rows + 2)));
    let hidden = rows.saturating_sub(inside.height.into());
    scroll.set(scroll.get().min(hidden));
    let mut rest = pad(inside, 1);
    for column in lines.chunks(rows.max(1)) {
        let place;
        (place, rest) = split_left(rest, COLUMN_WIDTH);
        view.lines(place, column.iter().skip(scroll.get()).cloned());
    }
    if scroll.get() < hidden {
        view.footer(frame, Line::from("↓ more".set_style(theme.strong)).right_aligned());
    }
}

pub fn palette(view: &mut View, body: Rect, query: &Input, cursor: usize) {
    type Row<'a> = (&'static Spec, &'a [String]);
    let View { app, theme, .. } = *view;
    let (_, inside) = open(view, body, "Commands", (68, 16));
    let (prompt, list) = split_top(inside, 2);
    view.line(pad(prompt, 1), ":".set_style(theme.strong));
    view.input(pad(prompt, 2), query);
    let suggestions = app.suggestions(query.value());
    if suggestions.is_empty() {
        return view.placeholder(list, "No action of this screen matches.");
    }
    let columns = vec![
        Column::text("", 17, |row: &Row| row.0.name),
        Column::text("", 29, |row: &Row| row.0.help.set_style(theme.dim)).up_to(40).shed(1),
        Column::number("", 9, |row: &Row| key_names(row.1).set_style(theme.strong)),
    ];
    view.table(list, columns, &suggestions, Some((cursor, Target::Choice)));
}
