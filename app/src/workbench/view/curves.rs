//! A probe's curves, with both axes logarithmic.

use clferry_engine::probe::{Curve, Point};
use clferry_sessions::probe::{size, value};
use ratatui::layout::Rect;
use ratatui::style::{Color, Style, Styled};
use ratatui::text::Line;
use ratatui::widgets::Widget;
use ratatui::widgets::canvas::{self, Canvas};

use super::{View, cells, row, split_bottom, split_left, split_right};

/// Wide enough for any rate.
const AXIS_WIDTH: u16 = 10;
/// Labels of sizes stand at least this far apart.
const LABEL_WIDTH: u16 = 10;

/// A curve, with the words for it in the legend.
pub type Trace<'a> = (String, &'a Curve);

/// A range of logarithms.
#[derive(Clone, Copy)]
struct Axis([f64; 2]);

impl Axis {
    /// Spans at least a factor of two, so that noise on a flat curve stays flat.
    fn around(values: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        let logs = values.filter(|value| *value > 0.0 && value.is_finite()).map(f64::log2);
        let (least, most) = (logs.clone().reduce(f64::min)?, logs.reduce(f64::max)?);
        let slack = (1.0 - (most - least)).max(0.0) / 2.0;
        Some(Self([least - slack, most + slack]))
    }

    fn place(self, value: f64) -> f64 {
        value.log2().max(self.0[0]).min(self.0[1])
    }

    /// Of so many, counted from the low end.
    fn cell(self, value: f64, count: u16) -> u16 {
        ((self.place(value) - self.0[0]) / (self.0[1] - self.0[0]) * f64::from(count.saturating_sub(1)))
            .round() as u16
    }

    fn at(self, cell: u16, count: u16) -> f64 {
        (self.0[0] + (self.0[1] - self.0[0]) * f64::from(cell) / f64::from(count.saturating_sub(1).max(1)))
            .exp2()
    }
}

impl View<'_> {
    /// The medians in a panel, each with a letter at its end. The first trace's caches are marked.
    pub(super) fn curves(&mut self, panel: Rect, title: &str, traces: &[Trace]) {
        let (inside, View { app, theme, .. }) = (self.panel(panel, title), &*self);
        let (app, theme) = (*app, *theme);
        let styles = [theme.accent, theme.warn, theme.motion, theme.good, theme.base].into_iter().cycle();
        let lettered = Vec::from_iter(traces.iter().zip(styles).zip('a'..='z'));
        let earlier = traces
            .iter()
            .filter_map(|(_, curve)| app.session().measures.before(curve).filter(|_| app.compares));
        let drawn = Vec::from_iter(
            earlier
                .map(|it| (it, theme.dim))
                .chain(lettered.iter().rev().map(|((it, style), _)| (it.1, *style))),
        );
        let points = drawn.iter().flat_map(|(curve, _)| &curve.points);
        let axes =
            Axis::around(points.clone().map(|it| it.bytes as f64)).zip(Axis::around(points.map(|it| it.p50)));
        let (Some((across, up)), Some((_, first))) = (axes, traces.first()) else { return };

        let (labels, rest) = split_left(inside, if inside.width < 3 * AXIS_WIDTH { 0 } else { AXIS_WIDTH });
        let (plot, sizes) = split_bottom(split_right(rest, 2).0, 1);
        if plot.is_empty() {
            return;
        }
        self.plot(plot, [across, up], &drawn);
        for line in [0, plot.height / 2, plot.height - 1] {
            let label = value(first.test.unit(), up.at(plot.height - 1 - line, plot.height)) + " ";
            self.line(row(labels, line), Line::from(label.set_style(theme.dim)).right_aligned());
        }
        self.sizes(sizes, across, first);
        self.levels(plot, across, first);
        let (mut legend, mut taken) = (Vec::new(), Vec::new());
        for (((name, curve), style), letter) in lettered {
            legend.extend([
                format!("{}{letter} ", if legend.is_empty() { "" } else { " " }).set_style(style.bold()),
                name.clone().set_style(style),
            ]);
            let Some(last) = curve.points.last() else { continue };
            let (x, y) = (
                plot.x + across.cell(last.bytes as f64, plot.width) + 1,
                plot.bottom() - 1 - up.cell(last.p50, plot.height),
            );
            let free =
                (y..plot.bottom()).chain((plot.y..y).rev()).find(|&y| !taken.contains(&(x, y))).unwrap_or(y);
            taken.push((x, free));
            self.put(x, free, &letter.to_string(), style.bold());
        }
        self.footer(panel, legend.into());
    }

    /// The last is drawn on top.
    fn plot(&mut self, area: Rect, [across, up]: [Axis; 2], curves: &[(&Curve, Style)]) {
        let at = |point: &Point| (across.place(point.bytes as f64), up.place(point.p50));
        let canvas = Canvas::default().x_bounds(across.0).y_bounds(up.0).paint(|canvas| {
            for (Curve { points, .. }, style) in curves {
                for (from, to) in points.iter().zip(points.iter().skip(1).chain(points.last())) {
                    let ((x1, y1), (x2, y2)) = (at(from), at(to));
                    canvas.draw(&canvas::Line { x1, y1, x2, y2, color: style.fg.unwrap_or(Color::Reset) });
                }
            }
        });
        canvas.background_color(self.theme.base.bg.unwrap_or(Color::Reset)).render(area, self.buffer);
    }

    /// From the largest down, as many of the curve's own as fit.
    fn sizes(&mut self, area: Rect, across: Axis, curve: &Curve) {
        let mut free = area.width + LABEL_WIDTH;
        for point in curve.points.iter().rev().filter(|it| it.setting.is_some() || it.bytes.is_power_of_two())
        {
            let label = point.setting.clone().unwrap_or_else(|| size(point.bytes));
            let width = cells(label.len());
            let x = across
                .cell(point.bytes as f64, area.width)
                .saturating_sub(width / 2)
                .min(area.width.saturating_sub(width));
            if x + LABEL_WIDTH.max(width + 2) <= free {
                self.line(split_left(area, x).1, label.set_style(self.theme.dim));
                free = x;
            }
        }
    }

    /// A rule where each cache ends, with its name to the left of it.
    fn levels(&mut self, plot: Rect, across: Axis, curve: &Curve) {
        let mut left = 0;
        for (level, bytes) in curve.levels.iter().filter_map(|level| Some((level, level.bytes?))) {
            let x = across.cell(bytes as f64, plot.width);
            for y in plot.top()..plot.bottom() {
                if self.buffer.cell((plot.x + x, y)).is_some_and(|cell| cell.symbol() == " ") {
                    self.put(plot.x + x, y, "┊", self.theme.dim);
                }
            }
            let (room, both) =
                (split_left(split_left(plot, x).0, left).1, format!("{} {}", level.name, size(bytes)));
            let label = if both.len() <= room.width.into() { both } else { level.name.clone() };
            let place = row(split_right(room, cells(label.len())).1, 0);
            self.clear(place);
            self.line(place, label.set_style(self.theme.title));
            left = x + 1;
        }
    }
}
