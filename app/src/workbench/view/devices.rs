//! The devices: what they are, how they are doing, and how far away their memory is.

use std::ops::Range;

use clferry_engine::device::{DeviceKind, MemoryLatency};
use clferry_sessions::Reading;
use clferry_sessions::state::{DeviceState, RunState};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Styled;

use super::chart::{Chart, Point, Scale, Series};
use super::table::Column;
use super::{View, WIDE, cells, pad, split_left, split_top, words};
use crate::text;
use crate::workbench::actions::{Action, Screen};
use crate::workbench::app::{App, Target};

/// A reading that is older than this counts as missing.
const STALE_S: f64 = 6.0;
/// The longest time between two samples of one stretch.
const SAMPLE_GAP_S: f64 = 2.5;
const TILE_WIDTH: u16 = 50;
const FACT_ROWS: u16 = 13;

pub fn draw(view: &mut View, area: Rect) {
    let (devices, (cursor, _)) = (view.app.devices(), view.app.cursor(Screen::Devices));
    if devices.is_empty() {
        return table(view, area, &devices, None);
    }
    let (top, rest) = split_top(area, cells(devices.len() + 3).min((area.height / 3).max(5)));
    table(view, top, &devices, Some(cursor));
    let abreast =
        if area.width >= WIDE && rest.height >= FACT_ROWS + 10 { area.width / TILE_WIDTH } else { 1 };
    let page = devices.chunks(abreast.into()).nth(cursor / usize::from(abreast)).unwrap_or_default();
    let places = Layout::horizontal(vec![Constraint::Fill(1); devices.len().min(abreast.into())]).split(rest);
    for (device, &place) in page.iter().zip(places.iter()) {
        let is_tall = place.height >= FACT_ROWS + 10;
        let (about, charts) =
            if is_tall { split_top(place, FACT_ROWS) } else { split_left(place, place.width / 2) };
        let [upper, lower] = Layout::vertical([Constraint::Fill(4), Constraint::Fill(3)]).areas(charts);
        facts(view, about, device, page.len() > 1 && std::ptr::eq(*device, devices[cursor]));
        let (app, now) = (view.app, view.app.now());
        let times = app.chart_times(app.session().began.unwrap_or(now), now);
        latency(view, upper, Some(device), times.clone());
        load(view, lower, device, times);
    }
}

/// The table alone, for other screens.
pub fn summary(view: &mut View, area: Rect) {
    if !area.is_empty() {
        table(view, area, &view.app.devices(), None);
    }
}

fn reading<T>(app: &App, device: &DeviceState, pick: fn(&Reading) -> Option<T>) -> Option<T> {
    device.readings.last().filter(|(t, _)| app.now() - t < STALE_S).and_then(|(_, reading)| pick(reading))
}

fn held_by_runs(app: &App, device: &DeviceState) -> u64 {
    let held = |run: &RunState| {
        // A process may know its own device under another id.
        run.bytes_on(if run.device.uuid == device.info.uuid { &run.device.id } else { &device.info.id })
    };
    app.session().runs_using(device).map(held).fold(0, u64::saturating_add)
}

fn table(view: &mut View, area: Rect, devices: &[&DeviceState], cursor: Option<usize>) {
    type Row<'a> = &'a DeviceState;
    let View { app, theme, .. } = *view;
    let inside = view.panel(area, "Devices");
    if devices.is_empty() {
        let reason = match app.session() {
            session if !session.devices.is_empty() => "No device matches the filter.",
            session if session.has_device_list => "No device was found. `clferry doctor` says why.",
            _ if app.player.is_some() => "None is known at this point of the session.",
            _ => "Asking the drivers…",
        };
        return view.placeholder(inside, reason);
    }
    let name_width = cells(devices.iter().map(|device| device.info.name.len()).fold(4, usize::max));
    let columns = vec![
        Column::text("ID", 6, |device: &Row| device.info.id.clone()),
        Column::text("NAME", name_width.min(22), |device: &Row| device.info.name.clone())
            .up_to(name_width)
            .shed(4),
        Column::text("RUNS", 9, |device: &Row| match app.session().runs_using(device).count() {
            _ if device.evacuated => "evacuated".set_style(theme.warn),
            0 if !device.listed && app.session().has_device_list => "not here".set_style(theme.dim),
            0 => "none".set_style(theme.dim),
            count => format!("● {count}").set_style(theme.good),
        }),
        Column::sized("MEMORY USED", 11, |device: &Row, width| {
            let used =
                reading(app, device, |it| it.memory_used_bytes).unwrap_or_else(|| held_by_runs(app, device));
            let part = used as f64 / device.info.memory_bytes.max(1) as f64;
            words::meter(&theme, Some(part), theme.motion, &format!("{:>10}", text::bytes(used)), width)
        })
        .numeric()
        .up_to(44),
        Column::sized("LOAD", 4, |device: &Row, width| {
            let load = reading(app, device, |it| it.load);
            words::meter(&theme, load, theme.good, &words::percent(load), width)
        })
        .numeric()
        .up_to(32)
        .shed(1),
        Column::number("TEMP", 5, |device: &Row| {
            words::or_missing(
                reading(app, device, |it| it.temperature_c).map(|degrees| format!("{degrees:.0}°C")),
            )
        })
        .shed(2),
        Column::number("POWER", 6, |device: &Row| {
            words::or_missing(reading(app, device, |it| it.power_w).map(|watts| format!("{watts:.0} W")))
        })
        .shed(3),
    ];
    view.table(inside, columns, devices, cursor.map(|index| (index, Target::Row as fn(usize) -> Target)));
}

fn facts(view: &mut View, area: Rect, device: &DeviceState, is_marked: bool) {
    let View { app, theme, .. } = *view;
    let info = &device.info;
    let title = format!("{} {}", info.id, info.name);
    let inside = view.frame(area, &title, if is_marked { theme.accent } else { theme.border });
    let runs: Vec<_> = app.session().runs_using(device).map(|run| run.name.as_str()).collect();
    let shared = if info.host_memory { ", the host's" } else { "" };
    let limit = reading(app, device, |it| it.power_limit_w).map(|watts| format!("{watts:.0} W"));
    let facts = [
        ("runs", if runs.is_empty() { "none".into() } else { runs.join(", ") }),
        ("memory", format!("{}{shared}", text::bytes(info.memory_bytes))),
        ("held by runs", text::bytes(held_by_runs(app, device))),
        ("one buffer", format!("up to {}", text::bytes(info.max_buffer_bytes))),
        ("compute units", format!("{} at {} MHz", info.compute_units, info.clock_mhz)),
        ("work-group", format!("up to {} items", info.max_group_size)),
        ("local memory", text::bytes(info.local_memory_bytes)),
        ("doubles", if info.doubles { "yes" } else { "no" }.into()),
        ("power limit", words::or_missing(limit)),
        ("platform", info.platform.clone()),
        ("driver", info.driver.clone()),
        ("uuid", info.uuid.clone()),
    ];
    view.lines(pad(inside, 1), words::facts(&theme, &facts));
}

fn series<'a, T: 'a>(
    samples: impl Iterator<Item = &'a (f64, T)>,
    value: impl Fn(&T) -> Option<f64>,
) -> Vec<Point> {
    let mut previous = f64::NEG_INFINITY;
    let point = |(t, sample): &(f64, T)| {
        let before = std::mem::replace(&mut previous, *t);
        Some(Point {
            from: if t - before < SAMPLE_GAP_S { before } else { *t },
            to: *t,
            value: value(sample)?,
        })
    };
    samples.filter_map(point).collect()
}

pub fn latency(view: &mut View, area: Rect, device: Option<&DeviceState>, times: Range<f64>) {
    let end = times.end;
    let (app, inside) = (view.app, view.panel(area, "Memory latency"));
    let Some(device) = device else { return };
    let picks: [fn(&MemoryLatency) -> f64; 3] = [|it| it.to_device_s, |it| it.to_host_s, |it| it.chase_s];
    let lines = picks.into_iter().zip(view.theme.series()).map(|(pick, style)| Series {
        points: series(device.latencies.iter().filter(|(t, _)| *t <= end), |sample| Some(pick(sample))),
        style,
        is_filled: false,
    });
    let chart = Chart { scale: Scale::Seconds, times, series: lines.collect(), rules: Vec::new() };
    if !view.chart(inside, &chart) {
        return view.placeholder(inside, &why_no_latency(app, device));
    }
    view.note(area, "Memory latency", &words::last(&chart.times));
    let newest = device.latencies.iter().rfind(|(t, _)| *t <= end).map(|(_, sample)| sample);
    let [to_device, to_host, chase] = picks.map(|pick| newest.map(pick));
    let [there, back] = if area.width < 51 { ["h→d", "d→h"] } else { ["to device", "to host"] };
    view.legend(area, [(there, to_device), (back, to_host), ("chase", chase)]);
}

fn why_no_latency(app: &App, device: &DeviceState) -> String {
    let attention = app.attention();
    let uuid = &device.info.uuid;
    if let Some(reason) = &device.info.unusable {
        reason.clone()
    } else if attention.idle_devices.contains(uuid)
        || app.session().runs_on(uuid).any(|run| attention.runs.contains(&run.name))
    {
        "waiting for a sample…".into()
    } else if app.screen == Screen::Devices && app.player.is_none() && device.listed {
        let what = if device.info.kind == DeviceKind::Gpu { "an idle GPU" } else { "an evacuated device" };
        format!("{what} is left alone; press {} to sample it", app.settings.keymap.key(Action::Sample))
    } else {
        "not sampled at this time".into()
    }
}

fn load(view: &mut View, area: Rect, device: &DeviceState, times: Range<f64>) {
    let span = words::last(&times);
    let (theme, inside) = (view.theme, view.panel(area, "Load"));
    let series = vec![Series {
        points: series(device.readings.iter(), |it| it.load),
        style: theme.good,
        is_filled: true,
    }];
    if view.chart(inside, &Chart { scale: Scale::Fraction, times, series, rules: Vec::new() }) {
        view.note(area, "Load", &span);
    } else {
        view.placeholder(inside, "no reading from the vendor's library");
    }
}
