//! What probes and sweeps have measured: a row for each device, and the curves of the selected one.

use std::collections::BTreeSet;

use clferry_engine::probe::{Curve, End, HostMemory, Test};
use clferry_sessions::probe::{self, value};
use clferry_sessions::state::{DeviceState, Measures};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Styled;
use ratatui::text::Line;

use super::curves::Trace;
use super::table::Column;
use super::{View, WIDE, cells, pad, split_top, words};
use crate::workbench::actions::{Action, Screen};
use crate::workbench::app::Target;

/// A chart needs so many rows to say anything.
const LEAST_HEIGHT: u16 = 12;

enum Panel<'a> {
    Curves(String, Vec<Trace<'a>>),
    Matrix(Test),
}

pub fn draw(view: &mut View, area: Rect) {
    let app = view.app;
    let (devices, measures) = (app.devices(), &app.session().measures);
    let (top, rest) = split_top(area, cells(devices.len() + 3).min((area.height / 3).max(5)));
    table(view, top, &devices, measures);
    let ends = app.device().map(|device| End::of(&device.info));
    let panels =
        ends.iter().flat_map(|end| panels(measures, end).into_iter().chain(between_ranks(measures, end)));
    let panels = Vec::from_iter(panels);
    if panels.is_empty() {
        let key = |all| app.settings.keymap.key(Action::Measure { all });
        let hint = match app.refusal(Action::Measure { all: false }) {
            _ if app.is_measuring => "Probing…".into(),
            None => format!(
                "Not probed yet. Press {} to probe this device, or {} for all. Each takes some seconds.",
                key(false),
                key(true)
            ),
            Some(_) => "Not probed.".into(),
        };
        let inside = view.panel(rest, "");
        return view.placeholder(inside, &hint);
    }
    let (columns, rows) =
        (1 + usize::from(rest.width >= WIDE), usize::from(rest.height / LEAST_HEIGHT).clamp(1, 3));
    let pages = Vec::from_iter(panels.chunks(columns * rows));
    let page = app.probe_page % pages.len();
    let lines = Layout::vertical(vec![Constraint::Fill(1); pages[page].len().div_ceil(columns)]).split(rest);
    for (line, panels) in lines.iter().zip(pages[page].chunks(columns)) {
        for (&place, panel) in
            Layout::horizontal(vec![Constraint::Fill(1); panels.len()]).split(*line).iter().zip(panels)
        {
            match panel {
                Panel::Curves(title, traces) => view.curves(place, title, traces),
                &Panel::Matrix(test) => matrix(view, place, test, &devices, measures),
            }
        }
    }
    let state = [(app.is_measuring, "probing… "), (app.compares, "faint: the probe before  ")];
    let state = String::from_iter(state.into_iter().filter_map(|(holds, words)| holds.then_some(words)));
    view.note(top, "Probes", &format!("{state}page {} of {}", page + 1, pages.len()));
}

fn table(view: &mut View, area: Rect, devices: &[&DeviceState], measures: &Measures) {
    let (inside, app, theme) = (view.panel(area, "Probes"), view.app, view.theme);
    let quoted = move |curve: Option<&Curve>| -> Line<'static> {
        let Some((curve, point)) = curve.and_then(|curve| Some((curve, curve.headline()?))) else {
            return "–".into();
        };
        match measures.before(curve).and_then(|earlier| earlier.at(point.bytes)).filter(|_| app.compares) {
            Some(then) => probe::change(curve.test.unit(), then.p50, point.p50).set_style(theme.warn).into(),
            None => value(curve.test.unit(), point.p50).into(),
        }
    };
    let own = |title, test| {
        Column::number(title, 12, move |it: &&DeviceState| quoted(measures.of(test, &it.info.uuid)))
    };
    let age = |it: &&DeviceState| {
        let taken = measures.local().filter(|curve| curve.from.uuid == it.info.uuid).map(|curve| curve.taken);
        taken
            .reduce(f64::max)
            .map_or("never".into(), |taken| format!("{} ago", words::coarse((app.now() - taken).max(0.0))))
    };
    let columns = vec![
        Column::text("DEVICE", 6, |it: &&DeviceState| it.info.id.clone()),
        Column::text("", 12, |it: &&DeviceState| it.info.name.clone()).up_to(40).shed(2),
        own("LAUNCH", Test::LaunchLatency),
        Column::number("TO DEVICE", 12, move |it: &&DeviceState| {
            quoted(measures.link(Test::Bandwidth, "", &it.info.uuid))
        }),
        Column::number("TO HOST", 12, move |it: &&DeviceState| {
            quoted(measures.link(Test::Bandwidth, &it.info.uuid, ""))
        }),
        own("MEMORY", Test::MemoryBandwidth),
        own("ONE LOAD", Test::GlobalLatency).shed(1),
        own("ARITHMETIC", Test::Arithmetic).shed(3),
        Column::number("PROBED", 10, age).shed(4),
    ];
    view.table(inside, columns, devices, Some((app.cursor(Screen::Probes).0, Target::Row)));
}

/// Those that have something to show, the most wanted first.
fn panels<'a>(measures: &'a Measures, own: &End) -> Vec<Panel<'a>> {
    let traces = |name: &dyn Fn(&Curve) -> Option<String>| -> Vec<Trace<'a>> {
        measures.local().filter_map(|curve| Some((name(curve)?, curve))).collect()
    };
    // The other end of a link of this device, and whether the link leads there.
    let other = |curve: &Curve| match (&curve.from, curve.to.as_ref()?) {
        (from, to) if from.uuid == own.uuid => Some((to.clone(), true)),
        (from, to) => (to.uuid == own.uuid).then(|| (from.clone(), false)),
    };
    let way = |curve: &Curve, is_outward| match curve.test {
        Test::BidirectionalBandwidth => "both",
        _ if is_outward => "out",
        _ => "in",
    };
    let is_rate = |curve: &Curve| matches!(curve.test, Test::Bandwidth | Test::BidirectionalBandwidth);
    let with_host = |is_wanted: &dyn Fn(&Curve) -> bool, says_memory: bool| {
        traces(&|curve| {
            let (_, is_outward) = other(curve).filter(|(end, _)| end.is_host() && is_wanted(curve))?;
            let memory = if says_memory { probe::memory(curve) } else { "" };
            Some(format!("{} {memory}", way(curve, is_outward)).trim_end().into())
        })
    };
    let to_devices = |test| {
        traces(&|curve| {
            let (end, _) = other(curve).filter(|(end, is_outward)| *is_outward && !end.is_host())?;
            std::ptr::eq(measures.link(test, &own.uuid, &end.uuid)?, curve).then_some(end.id)
        })
    };
    let rates = |memory| with_host(&|curve| is_rate(curve) && curve.memory == Some(memory), false);
    let chases = [
        (Test::GlobalLatency, &*own.uuid, "global"),
        (Test::LocalLatency, &own.uuid, "local"),
        (Test::GlobalLatency, "", "host"),
    ];
    let chases =
        chases.into_iter().filter_map(|(test, uuid, name)| Some((name.into(), measures.of(test, uuid)?)));
    let streams = traces(&|curve| (curve.test == Test::MemoryBandwidth).then(|| curve.from.id.clone()));
    let mut all = vec![
        ("Latency with the host".into(), with_host(&|curve| curve.test == Test::Latency, true)),
        ("Bandwidth with the host, pinned".into(), rates(HostMemory::Pinned)),
        ("Memory latency, by working set".into(), chases.collect()),
        ("Bandwidth with the host, pageable".into(), rates(HostMemory::Pageable)),
        ("Memory bandwidth, by working set".into(), streams),
        ("Latency to devices".into(), to_devices(Test::Latency)),
        ("Bandwidth to devices".into(), to_devices(Test::Bandwidth)),
    ];
    for workload in BTreeSet::from_iter(measures.latest().filter_map(|curve| curve.workload.as_ref())) {
        let name = |curve: &Curve| format!("{} {}", curve.from.id, probe::title(curve.test));
        all.push((
            format!("Sweep of {workload}"),
            traces(&|it| (it.workload.as_ref() == Some(workload)).then(|| name(it))),
        ));
    }
    if !measures.local().any(|curve| curve.from.uuid == own.uuid) {
        return Vec::new();
    }
    let mut panels = Vec::from_iter(
        all.into_iter().filter(|it| !it.1.is_empty()).map(|(title, it)| Panel::Curves(title, it)),
    );
    panels.insert(panels.len().min(3), Panel::Matrix(Test::Bandwidth));
    panels.extend([Test::Latency, Test::Migration].map(Panel::Matrix));
    panels
}

/// A trace for each distance, with buffers on the host and on this device.
fn between_ranks<'a>(measures: &'a Measures, own: &End) -> Vec<Panel<'a>> {
    let panel = |test, buffers: &End| {
        // A pair that is on other nodes has their devices of this id.
        let is_it =
            |it: &&Curve| it.test == test && (it.from.uuid == buffers.uuid || it.from.id == buffers.id);
        let mut curves =
            Vec::from_iter(measures.latest().filter(is_it).filter_map(|it| Some((it.distance?, it))));
        curves.sort_by(|one, other| one.0.cmp(&other.0).then(other.1.taken.total_cmp(&one.1.taken)));
        curves.dedup_by_key(|(distance, _)| *distance);
        let traces = Vec::from_iter(curves.into_iter().map(|(distance, it)| (distance.words().into(), it)));
        let title = format!("Between ranks, {} buffers: {}", buffers.id, probe::title(test));
        (!traces.is_empty()).then_some(Panel::Curves(title, traces))
    };
    let both = |test| [panel(test, &End::host()), panel(test, own)];
    Test::BETWEEN_RANKS.into_iter().flat_map(both).flatten().collect()
}

fn matrix(view: &mut View, area: Rect, test: Test, devices: &[&DeviceState], measures: &Measures) {
    const COLUMN: usize = 11;
    let title = format!("Links, from the row to the column: {}", probe::title(test));
    let (inside, theme) = (pad(view.panel(area, &title), 1), view.theme);
    // No migration leads to the host itself.
    let host = (test != Test::Migration).then(End::host);
    let ends = Vec::from_iter(host.into_iter().chain(devices.iter().map(|device| End::of(&device.info))));
    let line = |cells: &[String]| {
        format!(
            "{:7}{}",
            cells[0],
            String::from_iter(cells[1..].iter().map(|cell| format!("{cell:>COLUMN$}")))
        )
    };
    let header = Vec::from_iter([String::new()].into_iter().chain(ends.iter().map(|end| end.id.clone())));
    let rows = probe::matrix(measures, test, &ends).into_iter().map(|row| line(&row).into());
    view.lines(inside, [line(&header).set_style(theme.dim).into()].into_iter().chain(rows));
}
