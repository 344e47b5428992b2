//! The runs, and as many panels about the selected one as fit.

use clferry_engine::event::{Histogram, State};
use clferry_sessions::state::RunState;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Styled;
use ratatui::text::{Line, Span};

use super::panels::Panel;
use super::table::Column;
use super::{View, WIDE, cells, devices, pad, split_right, split_top, words};
use crate::text;
use crate::workbench::actions::{Action, Screen};
use crate::workbench::app::Target;

/// From this many columns on, the devices stand beside the runs.
const VERY_WIDE: u16 = 150;

const WIDE_ROWS: &[&[Panel]] = {
    use Panel::*;
    &[
        &[Execution, Wait, Depth],
        &[ExecutionSpread, WaitSpread, MemoryLatency],
        &[Timeline],
        &[Kernels, Buffers],
        &[TransferLatency, Transfers],
    ]
};

const NARROW_ROWS: &[&[Panel]] = {
    use Panel::*;
    &[
        &[Execution, Wait],
        &[Transfers, Timeline],
        &[ExecutionSpread, WaitSpread],
        &[Kernels],
        &[Depth, TransferLatency],
        &[MemoryLatency, Buffers],
    ]
};

pub fn draw(view: &mut View, area: Rect) {
    let (app, runs) = (view.app, view.app.runs());
    let has_devices = area.width >= VERY_WIDE;
    let rows = runs.len().max(if has_devices { app.session().devices.len() } else { 0 });
    let (top, rest) = split_top(area, cells(rows + 3).min((area.height / 3).max(4)));
    let Some(&run) = runs.get(app.cursor(Screen::Runs).0) else { return welcome(view, area) };
    let (list, side) = split_right(top, if has_devices { area.width / 3 } else { 0 });
    table(view, list, &runs);
    devices::summary(view, side);
    let (line, rest) = split_top(rest, 1);
    let (page, pages) = panels(view, rest, run);
    let line = if pages > 1 { turner(view, line, page, pages) } else { line };
    headline(view, pad(line, 1), run);
}

fn welcome(view: &mut View, area: Rect) {
    let app = view.app;
    let (rest, devices) =
        super::split_bottom(area, cells(app.session().devices.len().max(1) + 3).min(area.height / 2));
    let inside = view.panel(rest, "Runs");
    let launch = Action::Show(Screen::Launch);
    let advice = if !app.session().runs.is_empty() {
        "No run matches the filter.".into()
    } else if app.player.is_some() {
        "There are no runs at this point of the session.".into()
    } else if app.refusal(launch).is_some() {
        "No runs yet. Those started with `clferry run` appear here.".into()
    } else {
        let key = app.settings.keymap.key(launch);
        format!("No runs yet. Press {key} to launch one.\nThose started with `clferry run` appear here too.")
    };
    view.placeholder(inside, &advice);
    devices::summary(view, devices);
}

fn table(view: &mut View, area: Rect, runs: &[&RunState]) {
    let View { app, theme, .. } = *view;
    let (inside, (cursor, _)) = (view.panel(area, "Runs"), app.cursor(Screen::Runs));
    let stalled = runs.iter().filter(|run| run.stalled_for(app.now()).is_some()).count();
    let warning = if stalled > 0 { format!("! {stalled} stalled  ") } else { String::new() };
    let place = format!("{} of {}", cursor + 1, runs.len()).set_style(theme.dim);
    view.caption(super::row(area, 0), Line::from(vec![warning.set_style(theme.bad), place]).right_aligned());
    let median = |histogram: Histogram| words::seconds(histogram.quantile(0.5));
    let name_width = cells(runs.iter().map(|run| Span::raw(&run.name).width()).max().unwrap_or(0));
    let columns = vec![
        Column::text("NAME", name_width.clamp(6, 14), |run: &&RunState| run.name.clone())
            .up_to(name_width.min(40)),
        Column::text("STATE", 10, |run: &&RunState| words::state(&theme, run, app.now())),
        Column::text("DEVICE", 6, |run: &&RunState| match run.ranks.len() {
            0 => run.device.id.clone(),
            ranks => format!("mpi {ranks}"),
        }),
        Column::sized("PROGRESS", 12, |run: &&RunState, width| {
            let style = if run.state == State::Running { theme.accent } else { theme.dim };
            words::meter(&theme, run.progress, style, &words::percent(run.progress), width)
        })
        .up_to(60),
        Column::number("LEFT", 7, |run: &&RunState| {
            words::or_missing(
                run.time_left().filter(|_| run.stalled_for(app.now()).is_none()).map(words::coarse),
            )
        })
        .shed(1),
        Column::number("EXEC p50", 8, |run: &&RunState| median(run.lately.times().run)).shed(2),
        Column::number("WAIT p50", 8, |run: &&RunState| median(run.lately.times().wait)).shed(5),
        Column::number("QUEUE", 5, |run: &&RunState| run.queue_depth.to_string()).shed(4),
        Column::number("LAUNCHES", 8, |run: &&RunState| words::count(run.launches)).shed(6),
        Column::number("SAVED", 10, |run: &&RunState| {
            let newest = run.checkpoints.last().map(|newest| newest.stored.summary.created);
            words::or_missing(newest.map(|created| words::ago(app.now() - created)))
        })
        .shed(3),
    ];
    view.table(inside, columns, runs, Some((cursor, Target::Row)));
}

/// What most needs saying about the run.
fn headline(view: &mut View, area: Rect, run: &RunState) {
    let View { app, theme, .. } = *view;
    let outcome = run.outcome.as_ref().filter(|_| !run.state.is_live());
    let news = if let Some(idle) = run.stalled_for(app.now()) {
        let silence = if app.now() - run.last_heard > 5.0 { ", and its process is silent" } else { "" };
        format!("no progress for {}{silence}", words::coarse(idle)).set_style(theme.bad)
    } else if let Some(activity) = &run.activity {
        let part =
            (activity.total_bytes > 0).then(|| activity.done_bytes as f64 / activity.total_bytes as f64);
        let part = part
            .map(|part| format!(": {} of {}", text::percent(Some(part)), text::bytes(activity.total_bytes)));
        format!("{}{}", activity.what, part.unwrap_or_default()).set_style(theme.warn)
    } else if let Some(outcome) = outcome {
        let checked = if outcome.verified == Some(true) { ", output verified" } else { "" };
        let rates = String::from_iter(outcome.results.rates.iter().map(|it| format!(", {}", text::rate(it))));
        let ending = text::ending(outcome);
        let style = if run.state == State::Failed { theme.bad } else { theme.base };
        format!("{}{checked}{rates}", ending.lines().next().unwrap_or_default()).set_style(style)
    } else if run.state == State::Lost {
        let way_back =
            run.checkpoints.last().map(|newest| format!("checkpoint {} can", newest.stored.summary.id));
        format!("its process is gone; {} restart it", way_back.as_deref().unwrap_or("no checkpoint can"))
            .set_style(theme.bad)
    } else if let Some((kernel, progress)) = run.kernel.as_ref().zip(run.launch_progress) {
        let device = run.launch_device.as_ref().unwrap_or(&run.device.id);
        format!("{} through a launch of {kernel} on {device}", text::percent(Some(progress))).into()
    } else {
        format!("on {} {}", run.device.id, run.device.name).into()
    };
    let start = &run.start;
    let workload = if start.workload == run.name { String::new() } else { format!("{} ", start.workload) };
    let job = if start.program.is_empty() {
        workload + &text::params(&start.params)
    } else {
        text::command(&start.program)
    };
    let facts = format!("  {job} · pid {} on {}", start.pid, start.host);
    let facts = if start.pid == 0 { String::new() } else { facts };
    view.line(area, vec![format!("{} ", run.name).set_style(theme.strong), news, facts.set_style(theme.dim)]);
}

/// Gives the index of the page that it drew, and the number of pages.
fn panels(view: &mut View, area: Rect, run: &RunState) -> (usize, usize) {
    let height = |panels: &[Panel]| panels.iter().map(|panel| panel.height(view.app, run)).max().unwrap_or(0);
    // A list may be cut short, and leave room for a chart above it.
    let least = |panels: &[Panel]| height(panels).min((area.height / 2).max(6));
    let mut pages: Vec<Vec<&[Panel]>> = Vec::new();
    let placement: Option<&[Panel]> = (!run.placements.is_empty()).then_some(&[Panel::Placement]);
    let ranks: Option<&[Panel]> = (!run.ranks.is_empty()).then_some(&[Panel::Ranks]);
    for &panels in
        ranks.iter().chain(&placement).chain(if area.width >= WIDE { WIDE_ROWS } else { NARROW_ROWS })
    {
        let used = |page: &[&[Panel]]| page.iter().map(|panels| least(panels)).sum::<u16>();
        match pages.last_mut().filter(|page| used(page) + least(panels) <= area.height) {
            Some(page) => page.push(panels),
            None => pages.push(vec![panels]),
        }
    }
    let index = view.app.page % pages.len();
    let page = &pages[index];
    let appetite = |panels: &[Panel]| panels.iter().map(|panel| panel.appetite()).max().unwrap_or(0);
    let spare = area.height.saturating_sub(page.iter().map(|panels| least(panels)).sum());
    let appetites = page.iter().map(|panels| Constraint::Fill(appetite(panels)));
    let extras = Layout::vertical(appetites).split(split_top(area, spare).0);
    let mut rest = area;
    for (panels, extra) in page.iter().zip(extras.iter()) {
        let row;
        (row, rest) = split_top(rest, least(panels) + extra.height);
        let widths = panels.iter().map(|panel| Constraint::Fill(panel.share(area.width >= WIDE)));
        panels
            .iter()
            .zip(Layout::horizontal(widths).split(row).iter())
            .for_each(|(panel, &area)| panel.draw(view, area, run));
    }
    (index, pages.len())
}

/// Takes its place from the right of `area`, and gives the rest.
fn turner(view: &mut View, area: Rect, page: usize, pages: usize) -> Rect {
    let key = view.app.settings.keymap.key(Action::Open).set_style(view.theme.strong);
    let more = Line::from(vec![key, format!(" more {}/{pages} ", page + 1).into()]);
    let (rest, place) = split_right(area, cells(more.width()));
    view.line(place, more);
    view.target(place, Target::Action(Action::Open));
    rest
}
