//! The checkpoints of all runs, and a look inside one.

use clferry_sessions::state::{CheckpointState, RunState};
use ratatui::layout::Rect;
use ratatui::style::Styled;
use ratatui::text::{Line, Span};

use super::table::Column;
use super::{View, cells, heat_map, pad, split_left, split_top, words};
use crate::text;
use crate::workbench::actions::{Action, Operation, Screen};
use crate::workbench::app::Target;
use crate::workbench::task::Preview;

type Row<'a> = (&'a RunState, &'a CheckpointState);

pub fn draw(view: &mut View, area: Rect) {
    let (app, rows) = (view.app, view.app.checkpoints());
    let (cursor, _) = app.cursor(Screen::Checkpoints);
    let Some(&selected) = rows.get(cursor) else {
        let inside = view.panel(area, "Checkpoints");
        let take = Action::Operate(Operation::Checkpoint);
        return view.placeholder(
            inside,
            &match app.refusal(take) {
                _ if !app.filter.value().is_empty() => "No checkpoint matches the filter.".into(),
                Some(_) => "No run has a checkpoint.".into(),
                None => format!(
                    "No run has a checkpoint. Press {} on a run to take one.",
                    app.settings.keymap.key(take)
                ),
            },
        );
    };
    let (top, bottom) = split_top(area, cells(rows.len() + 3).min((area.height * 2 / 5).max(4)));
    table(view, top, &rows, cursor);
    let (left, right) = split_left(bottom, (area.width * 2 / 5).clamp(32, 42));
    facts(view, left, selected);
    preview(view, right, selected);
}

fn table(view: &mut View, area: Rect, rows: &[Row], cursor: usize) {
    let View { app, theme, .. } = *view;
    let inside = view.panel(area, "Checkpoints");
    view.note(area, "Checkpoints", &format!("{} of {}", cursor + 1, rows.len()));
    let name_width = cells(rows.iter().map(|row| Span::raw(&row.0.name).width()).max().unwrap_or(0));
    let columns = vec![
        Column::text("RUN", name_width.clamp(6, 14), |row: &Row| row.0.name.clone())
            .up_to(name_width.min(40)),
        Column::number("ID", 4, |row: &Row| row.1.stored.summary.id.to_string()),
        Column::number("AGE", 10, |row: &Row| {
            let created = row.1.stored.summary.created;
            words::or_missing((created > 0.0).then(|| words::ago(app.now() - created)))
        }),
        Column::number("AT", 4, |row: &Row| words::percent(row.1.stored.summary.progress)).shed(2),
        Column::number("SIZE", 10, |row: &Row| text::bytes(row.1.stored.summary.bytes)),
        Column::number("WRITTEN", 10, |row: &Row| text::bytes(row.1.stored.summary.stored_bytes)).shed(4),
        Column::number("PAUSE", 7, |row: &Row| text::seconds(row.1.stored.summary.pause_s)).shed(1),
        Column::text("DEVICE", 6, |row: &Row| row.1.stored.summary.device.clone()).shed(3),
        Column::text("REASON", 12, |row: &Row| row.1.stored.summary.reason.clone()).up_to(16).shed(5),
        Column::text("HEALTH", 9, |row: &Row| match (&row.1.stored.problem, row.1.verified) {
            (Some(_), _) => "! damaged".set_style(theme.bad),
            (None, true) => "✓ intact".set_style(theme.good),
            (None, false) => "unchecked".set_style(theme.dim),
        }),
    ];
    view.table(inside, columns, rows, Some((cursor, Target::Row)));
}

fn facts(view: &mut View, area: Rect, (run, checkpoint): Row) {
    let View { app, theme, .. } = *view;
    let summary = &checkpoint.stored.summary;
    let inside = pad(view.panel(area, &format!("Checkpoint {} of {}", summary.id, run.name)), 1);
    if let Some(problem) = &checkpoint.stored.problem {
        return view.paragraph(inside, problem, theme.bad);
    }
    let facts = [
        ("taken", words::local(app, summary.created, "%b %d %H:%M:%S")),
        ("reason", summary.reason.clone()),
        ("workload", summary.workload.clone()),
        ("device", summary.device.clone()),
        ("progress", text::percent(summary.progress)),
        ("cut", if summary.in_kernel { "inside a kernel" } else { "between launches" }.into()),
        ("pause", text::seconds(summary.pause_s)),
        ("size", text::bytes(summary.bytes)),
        ("written", text::bytes(summary.stored_bytes)),
        ("the run is", run.state.to_string()),
    ];
    view.lines(inside, words::facts(&theme, &facts));
}

fn preview(view: &mut View, area: Rect, (run, checkpoint): Row) {
    let app = view.app;
    let is_this = |run_name: &str, id| {
        app.player.is_none() && run_name == run.name && id == checkpoint.stored.summary.id
    };
    let state = app.preview.as_ref().filter(|(buffer, _)| is_this(&buffer.run, buffer.checkpoint));
    let excuse = match state {
        Some((buffer, Some(Ok(preview)))) => return buffer_panel(view, area, preview, buffer.index),
        Some((_, Some(Err(problem)))) => problem.clone(),
        Some((_, None)) => "reading the buffer…".into(),
        None if app.player.is_some() => "A session holds no buffers.".into(),
        None => format!("Press {} to look at its buffers.", app.settings.keymap.key(Action::Open)),
    };
    let inside = view.panel(area, "Buffer");
    view.placeholder(inside, &excuse);
}

fn buffer_panel(view: &mut View, area: Rect, preview: &Preview, index: usize) {
    let (theme, Preview { buffer, statistics, buffer_count, .. }) = (view.theme, preview);
    let title = format!("{} {}", buffer.name, text::array(buffer.scalar, &buffer.shape));
    let inside = pad(view.panel(area, &title), 1);
    view.note(area, &title, &format!("{} of {buffer_count}", index % buffer_count + 1));
    let count = |count: u64| count.to_string().set_style(if count > 0 { theme.bad } else { theme.base });
    let figures = [
        ("min", text::number(statistics.min()).into()),
        ("max", text::number(statistics.max()).into()),
        ("mean", text::number(statistics.mean()).into()),
        ("NaN", count(statistics.nan_count())),
        ("inf", count(statistics.infinite_count())),
    ];
    let (left, map) = split_left(inside, 19);
    view.lines(
        left,
        figures.map(|(label, value)| Line::from(vec![format!("{label:<5}").set_style(theme.dim), value])),
    );
    heat_map::draw(view, map, split_top(left, 6).1, &preview.map);
}
