//! The pictures of the HTML page, as SVG.

use std::fmt::Write;

use maud::{Markup, html};

use super::History;
use super::tables::clock;
use crate::state::{IncidentKind, Percentiles, Sample};
use crate::text::{self, plain};

const WIDTH: f64 = 960.0;
const LEFT: f64 = 72.0;
const RIGHT: f64 = WIDTH - 32.0;
const TOP: f64 = 10.0;
const PLOT_HEIGHT: f64 = 110.0;
const LANE_HEIGHT: f64 = 26.0;
const AXIS_HEIGHT: f64 = 22.0;
/// A line has at most one point in this much width, so a page of a week is no larger than one of an hour.
const COLUMN: f64 = 2.0;

/// Places times across the page.
#[derive(Clone, Copy)]
pub struct Axis {
    /// Labels count from here.
    pub origin: f64,
    pub from: f64,
    pub to: f64,
}

impl Axis {
    fn x(self, t: f64) -> f64 {
        tenth(LEFT + (RIGHT - LEFT) * ((t - self.from) / (self.to - self.from).max(1e-3)).clamp(0.0, 1.0))
    }

    fn frame(self, label: &str, height: f64, content: Markup) -> Markup {
        html! {
            svg role="img" aria-label=(label) viewBox={ "0 0 " (WIDTH) " " (TOP + height + AXIS_HEIGHT) } {
                @for t in (0..=6).map(|step| self.from + (self.to - self.from) * f64::from(step) / 6.0) {
                    line.grid x1=(self.x(t)) x2=(self.x(t)) y1=(TOP) y2=(TOP + height) {}
                    text.time x=(self.x(t)) y=(TOP + height + 16.0) { (clock(t - self.origin)) }
                }
                (content)
            }
        }
    }
}

/// The mark of an incident on a timeline, and what the legend calls it.
pub const MARKS: [(IncidentKind, &str, &str); 6] = [
    (IncidentKind::Checkpoint, "◆", "checkpoint"),
    (IncidentKind::Migration, "⇄", "migration"),
    (IncidentKind::Restart, "↻", "restart"),
    (IncidentKind::Stop, "■", "stop"),
    (IncidentKind::Loss, "✕", "loss"),
    (IncidentKind::Failure, "!", "failure"),
];

/// One lane for each device.
pub fn timeline(run: &History, axis: Axis) -> Markup {
    let devices = run.devices();
    let middle = |lane: usize| TOP + LANE_HEIGHT * (lane as f64 + 0.5);
    let mut marks: Vec<_> = (run.incidents.iter())
        .filter_map(|incident| {
            let (_, mark, _) = MARKS.iter().find(|(kind, ..)| *kind == incident.kind)?;
            let (t, stint) = if incident.kind == IncidentKind::Loss {
                // A loss is found out later, and shown where the run was last heard of.
                let stint = run.stints.iter().rfind(|stint| stint.to.is_some_and(|to| to <= incident.t))?;
                (stint.to?, stint)
            } else {
                (incident.t, run.stints.iter().rfind(|stint| stint.from <= incident.t)?)
            };
            Some((axis.x(t), devices.iter().position(|&device| device == stint.device_id)?, mark, incident))
        })
        .collect();
    marks.dedup_by(|next, kept| (next.1, next.2) == (kept.1, kept.2) && next.0 - kept.0 < 3.0 * COLUMN);
    let lanes = html! {
        @for (lane, &device) in devices.iter().enumerate() {
            text.value x=(LEFT - 8.0) y=(middle(lane)) { (plain(device)) }
            @for (stint, to) in run.stints_until(axis.to).filter(|(stint, _)| stint.device_id == device) {
                rect class=(if stint.paused { "paused" } else { "running" }) x=(axis.x(stint.from)) y=(middle(lane) - 9.0)
                    width=(tenth((axis.x(to) - axis.x(stint.from)).max(1.0))) height="18" rx="3" {}
            }
        }
        @for (x, lane, mark, incident) in marks {
            text.mark x=(x) y=(middle(lane)) { (mark) title { (plain(&incident.text)) } }
        }
    };
    axis.frame("timeline", LANE_HEIGHT * devices.len() as f64, lanes)
}

/// A value from zero to `most`.
pub fn linear(
    run: &History,
    axis: Axis,
    title: &str,
    most: (f64, String),
    value: fn(&Sample) -> Option<f64>,
) -> Markup {
    let line = path(run, axis, |sample| Some(value(sample)? / most.0));
    let lines = html! { path.p50 d=(line) {} };
    figure(
        html! { (title) },
        axis.frame(title, PLOT_HEIGHT, html! { (scale([(0.0, "0".into()), (1.0, most.1)])) (lines) }),
    )
}

/// Three percentiles on a logarithmic scale. `None` if no sample has them.
pub fn latency(
    run: &History,
    axis: Axis,
    title: &str,
    spread: fn(&Sample) -> Option<Percentiles>,
) -> Option<Markup> {
    let decades = |seconds: f32| f64::from(seconds).log10();
    let spreads = run.samples.iter().filter_map(spread);
    let lowest = spreads.clone().map(|spread| decades(spread.p50)).reduce(f64::min)?.floor();
    let highest = spreads.map(|spread| decades(spread.p99)).reduce(f64::max)?.floor() + 1.0;
    let height = |decade: f64| (decade - lowest) / (highest - lowest);
    let labels = (lowest as i32..=highest as i32)
        .map(|decade| (height(decade.into()), text::seconds(10f64.powi(decade))));
    type Pick = fn(Percentiles) -> f32;
    let lines: [(&str, Pick); 3] =
        [("p99", |spread| spread.p99), ("p95", |spread| spread.p95), ("p50", |spread| spread.p50)];
    let content = html! {
        (scale(labels))
        @for (class, pick) in lines {
            path class=(class) d=(path(run, axis, |sample| Some(height(decades(pick(spread(sample)?)))))) {}
        }
    };
    let caption =
        html! { (title) @for (class, _) in lines.iter().rev() { span class={ "key " (class) } { (class) } } };
    Some(figure(caption, axis.frame(title, PLOT_HEIGHT, content)))
}

fn figure(caption: Markup, picture: Markup) -> Markup {
    html! { figure { figcaption { (caption) } (picture) } }
}

fn scale(labels: impl IntoIterator<Item = (f64, String)>) -> Markup {
    html! {
        @for (height, label) in labels {
            line.grid x1=(LEFT) x2=(RIGHT) y1=(y(height)) y2=(y(height)) {}
            text.value x=(LEFT - 8.0) y=(y(height)) { (label) }
        }
    }
}

/// Keeps the highest value of each column, so that no spike is lost, and breaks where samples have none.
fn path(run: &History, axis: Axis, height: impl Fn(&Sample) -> Option<f64>) -> String {
    let (mut path, mut last_end) = (String::new(), None);
    let column = |sample: &Sample| (axis.x(sample.t) / COLUMN) as u32;
    for samples in run.samples.chunk_by(|a, b| column(a) == column(b)) {
        let (first, last) = (&samples[0], &samples[samples.len() - 1]);
        let Some(highest) = samples.iter().filter_map(&height).reduce(f64::max) else { continue };
        let joins =
            last_end.is_some_and(|end: f64| axis.x(first.t - f64::from(first.span_s)) - axis.x(end) < COLUMN);
        let (x, y) = (axis.x(last.t), y(highest));
        // A line begins with a dash, so that a lone point shows.
        let _ = if joins { write!(path, "L{x} {y}") } else { write!(path, "M{x} {y}m-4 0h4") };
        last_end = Some(last.t);
    }
    path
}

fn y(height: f64) -> f64 {
    tenth(TOP + PLOT_HEIGHT * (1.0 - height.clamp(0.0, 1.0)))
}

fn tenth(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}
