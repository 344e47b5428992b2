//! Time across, and one lane for each device.

use std::collections::BTreeMap;
use std::ops::Range;

use clferry_sessions::state::{DeviceState, Incident, IncidentKind, RunState};
use ratatui::layout::Rect;
use ratatui::style::Styled;
use ratatui::text::{Line, Span};

use super::{View, cells, row, split_left, split_top, words};

/// A row of a device's lane, and the runs drawn in it.
pub struct Track<'a> {
    device: &'a DeviceState,
    runs: Vec<&'a RunState>,
}

/// As many as fit in `rows`: one for each run on each device, else one for each device, else for those in use.
pub fn tracks<'a>(
    devices: &'a [DeviceState],
    runs: &[&'a RunState],
    times: &Range<f64>,
    rows: u16,
) -> Vec<Track<'a>> {
    let visitors = |device: &DeviceState| {
        let was_there = |run: &&RunState| {
            run.stints.iter().any(|stint| {
                stint.device_uuid == device.info.uuid && stint.to.is_none_or(|to| to >= times.start)
            })
        };
        runs.iter().copied().filter(was_there).collect()
    };
    let mut lanes: Vec<_> = devices.iter().map(|device| Track { device, runs: visitors(device) }).collect();
    if lanes.iter().map(|lane| lane.runs.len().max(1)).sum::<usize>() <= rows.into() {
        let split = |Track { device, runs }: Track<'a>| {
            (0..runs.len().max(1))
                .map(move |index| Track { device, runs: runs.get(index).copied().into_iter().collect() })
        };
        return lanes.into_iter().flat_map(split).collect();
    }
    if lanes.len() > rows.into() {
        lanes.retain(|lane| !lane.runs.is_empty());
    }
    lanes
}

/// A drill's words and a pointer to `marked` go into the panel's edge, just below `area`.
pub fn draw(view: &mut View, area: Rect, runs: &[&RunState], times: Range<f64>, marked: Option<&Incident>) {
    let View { app, theme, .. } = *view;
    let tracks = tracks(&app.session().devices, runs, &times, area.height.saturating_sub(1));
    let widest = |width: &dyn Fn(&Track) -> usize| cells(tracks.iter().map(width).max().unwrap_or(0));
    let id_width = widest(&|track| track.device.info.id.len()).min(8) + 1;
    let name_width =
        if runs.len() > 1 { widest(&|track| Span::raw(name(track)).width()).min(16) + 1 } else { 0 };
    let (labels, lanes) = split_left(area, id_width + name_width);
    let (lanes, axis) = split_top(lanes, cells(tracks.len()).min(lanes.height.saturating_sub(1)));
    if lanes.is_empty() {
        return;
    }
    let length = (times.end - times.start).max(1e-3);
    let column = |t: f64| {
        lanes.x + (((t - times.start) / length).clamp(0.0, 1.0) * f64::from(lanes.width - 1)).round() as u16
    };
    for (index, (track, lane)) in tracks.iter().zip(lanes.rows()).enumerate() {
        let (id, runs) = split_left(row(labels, cells(index)), id_width);
        if tracks[..index].last().is_none_or(|above| above.device.info.uuid != track.device.info.uuid) {
            view.line(
                id,
                track.device.info.id.as_str().set_style(if track.runs.is_empty() {
                    theme.dim
                } else {
                    theme.title
                }),
            );
        }
        view.line(runs, name(track));
        let is_here = |uuid: &String| *uuid == track.device.info.uuid;
        let mut signs: BTreeMap<_, _> =
            (lane.left()..lane.right()).map(|x| (x, ("·", theme.border))).collect();
        let stints =
            track.runs.iter().flat_map(|run| run.stints.iter()).filter(|stint| is_here(&stint.device_uuid));
        let (paused, running): (Vec<_>, Vec<_>) =
            stints.filter(|it| it.to.is_none_or(|to| to >= times.start)).partition(|it| it.paused);
        for (stints, sign) in [(paused, ("┄", theme.warn)), (running, ("━", theme.accent))] {
            let columns = stints
                .into_iter()
                .flat_map(|stint| column(stint.from)..=column(stint.to.unwrap_or(times.end)));
            signs.extend(columns.map(|x| (x, sign)));
        }
        let incidents = track.runs.iter().flat_map(|run| run.incidents.iter());
        let mut incidents: Vec<_> =
            incidents.filter(|it| it.t >= times.start && it.device.as_ref().is_some_and(is_here)).collect();
        incidents.sort_by_key(|incident| incident.kind);
        signs.extend(
            incidents.into_iter().map(|incident| (column(incident.t), words::sign(&theme, incident.kind))),
        );
        signs.into_iter().for_each(|(x, (sign, style))| view.put(x, lane.y, sign, style));
    }
    if axis.width >= 20 {
        view.line(axis, words::moment(app, times.start).set_style(theme.dim));
        view.line(axis, Line::from(words::moment(app, times.end).set_style(theme.dim)).right_aligned());
    }
    if axis.width >= 60 {
        view.line(
            axis,
            Line::from(words::moment(app, times.start.midpoint(times.end)).set_style(theme.dim)).centered(),
        );
    }
    let drills = app.session().journal.iter().filter(|incident| incident.kind == IncidentKind::Drill);
    let (flag, style) = words::sign(&theme, IncidentKind::Drill);
    let is_shown = |incident: &&Incident| (times.start..=times.end).contains(&incident.t);
    drills
        .filter(is_shown)
        .for_each(|incident| view.put(column(incident.t), area.bottom(), flag, style.not_dim()));
    marked
        .filter(is_shown)
        .into_iter()
        .for_each(|it| view.put(column(it.t), area.bottom(), "▲", theme.strong.not_dim()));
}

fn name(track: &Track) -> String {
    match track.runs[..] {
        [] => String::new(),
        [run] => run.name.clone(),
        _ => format!("{} runs", track.runs.len()),
    }
}

/// Explains the signs in the panel's top edge, if there is room.
pub fn legend(view: &mut View, panel: Rect) {
    use IncidentKind::*;
    let entries = [
        (Checkpoint, "checkpoint"),
        (Migration, "migration"),
        (Restart, "restart"),
        (Pause, "pause"),
        (Stop, "stop"),
        (Loss, "lost"),
    ];
    let spans = entries.into_iter().enumerate().flat_map(|(index, (kind, word))| {
        let (sign, style) = words::sign(&view.theme, kind);
        [
            format!("{}{sign} ", if index == 0 { "" } else { "  " }).set_style(style),
            word.set_style(view.theme.dim),
        ]
    });
    let line = Line::from_iter(spans).right_aligned();
    if line.width() + 16 <= panel.width.into() {
        view.caption(row(panel, 0), line);
    }
}
