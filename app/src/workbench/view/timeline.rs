//! All runs on their devices over time, and the journal.

use clferry_sessions::state::{Incident, IncidentKind};
use ratatui::layout::Rect;
use ratatui::style::Styled;
use ratatui::text::Span;

use super::table::Column;
use super::{View, cells, lanes, pad, split_top, words};
use crate::workbench::actions::Screen;
use crate::workbench::app::Target;

/// Runs that ended longer ago than this before watching began would squeeze the rest into a corner.
const LOOK_BACK_S: f64 = 3600.0;

pub fn draw(view: &mut View, area: Rect) {
    let (app, session) = (view.app, view.app.session());
    let opened = session.began.unwrap_or(app.now());
    let mut runs = app.runs();
    runs.sort_by_key(|run| &run.name);
    let recent = runs.iter().filter(|run| run.state.is_live() || run.last_heard > opened - LOOK_BACK_S);
    let earliest = recent.map(|run| run.began).fold(opened, f64::min);
    let times = earliest.max(app.now() - app.timeline_span())..app.now();
    let room = (area.height * 3 / 5).saturating_sub(3);
    let tracks = cells(lanes::tracks(&session.devices, &runs, &times, room).len()).min(room);
    let (top, bottom) = split_top(area, tracks.max(1) + 3);
    let inside = view.panel(top, "Timeline");
    lanes::legend(view, top);
    lanes::draw(view, pad(inside, 1), &runs, times, app.incident());
    journal(view, bottom);
}

fn journal(view: &mut View, area: Rect) {
    let View { app, theme, .. } = *view;
    let (inside, incidents) = (view.panel(area, "Events"), app.incidents());
    if incidents.is_empty() {
        return view.placeholder(inside, "none");
    }
    let (cursor, count) = app.cursor(Screen::Timeline);
    view.note(area, "Events", &format!("{} of {count}", cursor + 1));
    let widest =
        |width: &dyn Fn(&Incident) -> usize| cells(incidents.iter().map(|it| width(it)).max().unwrap_or(0));
    let name_width = widest(&|it| it.run.as_ref().map_or(0, |run| Span::raw(run).width())).clamp(3, 18);
    let time_width = incidents.last().map_or(8, |oldest| cells(words::moment(app, oldest.t).len()));
    let columns = vec![
        Column::text("TIME", time_width, |it: &&Incident| words::moment(app, it.t).set_style(theme.dim)),
        Column::text("RUN", name_width, |it: &&Incident| it.run.clone().unwrap_or_default()),
        Column::text("EVENT", 20, |it: &&Incident| {
            let (sign, style) = words::sign(&theme, it.kind);
            let text = it.text.lines().next().unwrap_or_default().to_owned();
            let text = if it.kind == IncidentKind::Action { text.set_style(theme.dim) } else { text.into() };
            vec![format!("{sign} ").set_style(style), text]
        })
        .up_to(500),
    ];
    view.table(inside, columns, &incidents, Some((cursor, Target::Row)));
}
