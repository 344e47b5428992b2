//! The panels about one run. Its kernels' figures start anew on each device.

use std::ops::Range;

use clferry_engine::event::{Direction, Histogram, KernelTimes, State, Transfers};
use clferry_engine::probe::Unit;
use clferry_engine::workload::BufferInfo;
use clferry_sessions::probe;
use clferry_sessions::state::{IncidentKind, Percentiles, RunState, Sample};
use ratatui::layout::Rect;
use ratatui::style::Styled;
use ratatui::text::Line;

use super::chart::{Chart, Point, Scale, Series};
use super::table::Column;
use super::{View, cells, devices, lanes, pad, placement, ranks, words};
use crate::text;
use crate::workbench::app::App;

const MOST_RANK_ROWS: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Panel {
    Execution,
    Wait,
    Depth,
    ExecutionSpread,
    WaitSpread,
    TransferLatency,
    MemoryLatency,
    Kernels,
    Transfers,
    Buffers,
    Timeline,
    Placement,
    Ranks,
}

impl Panel {
    /// Its part of the rows that are left over.
    pub fn appetite(self) -> u16 {
        match self {
            Self::Execution | Self::Wait | Self::Depth => 3,
            Self::ExecutionSpread | Self::WaitSpread | Self::MemoryLatency => 1,
            _ => 0,
        }
    }

    /// The rows that it needs, with its frame.
    pub fn height(self, app: &App, run: &RunState) -> u16 {
        match self {
            Self::Kernels => cells(run.here.kernels.len().clamp(1, 8) + 3),
            Self::Buffers => cells(run.start.buffers.len().clamp(1, 8) + 3),
            Self::Placement => cells(placement::rows(run).len().min(12) + 3),
            Self::Ranks => cells(ranks::rows(run, MOST_RANK_ROWS).len().min(MOST_RANK_ROWS) + 3),
            Self::Timeline => cells(app.session().devices.len().clamp(1, 4) + 3),
            Self::Transfers | Self::TransferLatency => 6,
            _ => 7,
        }
    }

    /// Its part of a row's width.
    pub fn share(self, is_wide: bool) -> u16 {
        if is_wide && matches!(self, Self::Kernels | Self::TransferLatency) { 2 } else { 1 }
    }

    pub fn draw(self, view: &mut View, area: Rect, run: &RunState) {
        let (times, lately) = (|| run.here.all_kernels(), || run.lately.times());
        match self {
            Self::Execution => {
                percentiles(view, area, "Execution time", run, &lately().run, |sample| sample.run)
            }
            Self::Wait => percentiles(view, area, "Queue wait", run, &lately().wait, |sample| sample.wait),
            Self::TransferLatency => {
                let mut all = Histogram::default();
                run.totals.transfers.values().for_each(|transfers| all.merge(&transfers.latency));
                percentiles(view, area, "Transfer latency", run, &all, |sample| sample.transfer);
            }
            Self::Depth => depth(view, area, run),
            Self::ExecutionSpread => spread(view, area, "Execution histogram", &times().run),
            Self::WaitSpread => spread(view, area, "Wait histogram", &times().wait),
            Self::MemoryLatency => {
                let end = if run.state.is_live() { view.app.now() } else { run.last_heard };
                devices::latency(
                    view,
                    area,
                    view.app.session().device(&run.device.uuid),
                    view.app.chart_times(run.began, end),
                );
            }
            Self::Kernels => kernels(view, area, run),
            Self::Transfers => transfers(view, area, run),
            Self::Buffers => buffers(view, area, run),
            Self::Placement => placement::draw(view, area, run),
            Self::Ranks => ranks::draw(view, area, run),
            Self::Timeline => {
                let inside = view.panel(area, "Timeline");
                let ended = run.incidents.last().map_or(run.last_heard, |last| last.t.max(run.last_heard));
                let to = if run.state.is_live() { view.app.now() } else { ended };
                lanes::draw(view, pad(inside, 1), &[run], run.began..to, None);
                lanes::legend(view, area);
            }
        }
    }
}

/// The charts of a run that is not running stay where it left off.
fn charted(app: &App, run: &RunState) -> Range<f64> {
    let last_tick = run.samples.last().filter(|_| run.state != State::Running).map(|last| last.t);
    app.chart_times(run.began, last_tick.unwrap_or(app.now()))
}

fn chart(app: &App, run: &RunState, scale: Scale, series: Vec<Series>) -> Chart {
    let moves =
        run.incidents.iter().filter(|it| matches!(it.kind, IncidentKind::Migration | IncidentKind::Restart));
    Chart { scale, times: charted(app, run), series, rules: moves.map(|incident| incident.t).collect() }
}

/// A launch that lasted several ticks is drawn over all of them.
fn points(run: &RunState, value: impl Fn(&Sample) -> Option<f64>, lasted: impl Fn(f64) -> f64) -> Vec<Point> {
    let point = |sample: &Sample| {
        let value = value(sample)?;
        Some(Point {
            from: sample.t - f64::from(sample.span_s).min(2.0) - lasted(value),
            to: sample.t,
            value,
        })
    };
    run.samples.iter().filter_map(point).collect()
}

fn percentiles(
    view: &mut View,
    area: Rect,
    title: &str,
    run: &RunState,
    total: &Histogram,
    of: fn(&Sample) -> Option<Percentiles>,
) {
    let inside = view.panel(area, title);
    let picks: [fn(Percentiles) -> f32; 3] = [|it| it.p50, |it| it.p95, |it| it.p99];
    let series =
        picks.into_iter().zip(view.theme.series()).enumerate().map(|(index, (pick, style))| Series {
            points: points(run, |sample| of(sample).map(|it| pick(it).into()), |seconds| seconds),
            style,
            is_filled: index == 0,
        });
    let span = words::last(&charted(view.app, run));
    if view.chart(inside, &chart(view.app, run, Scale::Seconds, series.collect())) {
        view.note(area, title, &span);
    } else {
        view.placeholder(inside, &format!("none in the {span}"));
    }
    if total.count() > 0 {
        let quantiles = [("p50", 0.5), ("p95", 0.95), ("p99", 0.99)];
        view.legend(area, quantiles.map(|(name, at)| (name, total.quantile(at))));
    }
}

fn depth(view: &mut View, area: Rect, run: &RunState) {
    let (inside, theme) = (view.panel(area, "Queue depth"), view.theme);
    let points = points(run, |sample| Some(sample.queue_depth.into()), |_| 0.0);
    let series = vec![Series { points, style: theme.good, is_filled: true }];
    if !view.chart(inside, &chart(view.app, run, Scale::Count, series)) {
        return view.placeholder(inside, "nothing queued lately");
    }
    view.note(area, "Queue depth", &words::last(&charted(view.app, run)));
    let mut line = Line::from(vec!["now ".set_style(theme.good), run.queue_depth.to_string().into()]);
    if let Some(busy) = run.busy() {
        line.extend([" busy ".set_style(theme.good), text::percent(Some(busy)).into()]);
    }
    view.footer(area, line);
}

fn spread(view: &mut View, area: Rect, title: &str, histogram: &Histogram) {
    let inside = view.panel(area, title);
    if view.histogram(inside, histogram) {
        view.note(area, title, &format!("{} launches", words::count(histogram.count())));
    } else {
        view.placeholder(inside, "no launch has ended here yet");
    }
}

fn kernels(view: &mut View, area: Rect, run: &RunState) {
    type Row<'a> = (&'a String, &'a KernelTimes);
    let (inside, theme) = (view.panel(area, "Kernels"), view.theme);
    let Some(since) = run.here.since.filter(|_| !run.here.kernels.is_empty()) else {
        return view.placeholder(inside, "no launch has ended here yet");
    };
    let mut rows: Vec<Row> = run.here.kernels.iter().collect();
    rows.sort_by(|a, b| b.1.run.sum_s().total_cmp(&a.1.run.sum_s()));
    let since = words::moment(view.app, since);
    let place = if run.spans_devices() { "all devices" } else { &run.device.id };
    view.note(area, "Kernels", &format!("{}on {place} since {since}", hidden(rows.len(), inside)));
    let total: f64 = rows.iter().map(|(_, times)| times.run.sum_s()).sum();
    let execution =
        |title, at| Column::number(title, 7, move |row: &Row| words::seconds(row.1.run.quantile(at)));
    let wait = |title, at| Column::number(title, 8, move |row: &Row| words::seconds(row.1.wait.quantile(at)));
    let columns = vec![
        Column::text("KERNEL", 10, |row: &Row| row.0.clone()).up_to(24),
        Column::number("LAUNCHES", 8, |row: &Row| words::count(row.1.run.count())),
        execution("p50", 0.5),
        execution("p95", 0.95).shed(2),
        execution("p99", 0.99).shed(1),
        wait("WAIT p50", 0.5).shed(3),
        wait("WAIT p99", 0.99).shed(5),
        Column::sized("TIME", 10, |row: &Row, width| {
            let share = Some(row.1.run.sum_s() / total).filter(|share| share.is_finite());
            words::meter(&theme, share, theme.accent, &words::percent(share), width)
        })
        .up_to(40)
        .shed(4),
    ];
    view.table(inside, columns, &rows, None);
}

/// Owns up to rows that a table has no room for.
pub fn hidden(rows: usize, table: Rect) -> String {
    let shown = usize::from(table.height.saturating_sub(1));
    if rows > shown { format!("first {shown} of {rows} ") } else { String::new() }
}

/// Over the whole run, since most transfers happen just as it leaves a device.
fn transfers(view: &mut View, area: Rect, run: &RunState) {
    type Row<'a> = (&'a Direction, &'a Transfers);
    let inside = view.panel(area, "Transfers");
    let rows: Vec<Row> = run.totals.transfers.iter().collect();
    if rows.is_empty() {
        return view.placeholder(inside, "none yet");
    }
    let latency =
        |title, at| Column::number(title, 7, move |row: &Row| words::seconds(row.1.latency.quantile(at)));
    let columns = vec![
        Column::sized("", 7, |row: &Row, width| {
            let device = if width < 9 { "dev" } else { "device" };
            Line::from(match row.0 {
                Direction::ToDevice => format!("to {device}"),
                Direction::ToHost => "to host".into(),
                Direction::OnDevice => format!("on {device}"),
            })
        })
        .up_to(12),
        latency("p50", 0.5),
        latency("p95", 0.95).shed(4),
        latency("p99", 0.99).shed(2),
        Column::number("BANDWIDTH", 9, |row: &Row| {
            words::or_missing(
                run.totals.bandwidth(*row.0).map(|rate| probe::value(Unit::BytesPerSecond, rate)),
            )
        })
        .up_to(11),
        Column::number("MOVED", 10, |row: &Row| text::bytes(row.1.bytes)).shed(3),
        Column::number("COUNT", 6, |row: &Row| words::count(row.1.latency.count())).shed(5),
    ];
    view.table(inside, columns, &rows, None);
}

fn buffers(view: &mut View, area: Rect, run: &RunState) {
    let (inside, buffers) = (view.panel(area, "Buffers"), &run.start.buffers);
    let total = buffers.iter().fold(0u64, |total, buffer| total.saturating_add(buffer.bytes));
    view.note(area, "Buffers", &format!("{}{}", hidden(buffers.len(), inside), text::bytes(total)));
    let columns = vec![
        Column::text("NAME", 8, |buffer: &BufferInfo| buffer.name.clone()).up_to(16),
        Column::text("TYPE", 17, |buffer: &BufferInfo| text::array(buffer.scalar, &buffer.shape))
            .up_to(22)
            .shed(1),
        Column::number("SIZE", 10, |buffer: &BufferInfo| text::bytes(buffer.bytes)),
        Column::text("ON", 6, |buffer: &BufferInfo| {
            words::or_missing(
                run.residency.get(&buffer.name).filter(|on| !on.is_empty()).map(|on| on.join(" ")),
            )
        })
        .up_to(14),
    ];
    view.table(inside, columns, buffers, None);
}
