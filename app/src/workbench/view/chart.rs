//! Values over the last minute or so, and histograms.

use std::ops::Range;

use clferry_engine::event::Histogram;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style, Styled};
use ratatui::text::{Line, Span};
use ratatui::widgets::canvas::{self, Canvas, FilledLine};
use ratatui::widgets::{Sparkline, Widget};

use super::{View, pad, row, split_bottom, split_left};
use crate::text;

/// Wide enough for any duration.
const AXIS_WIDTH: u16 = 8;
/// The width of a bucket in a run's log, in octaves.
const BUCKET_OCTAVES: f64 = 0.125;

#[derive(Clone, Copy)]
pub enum Scale {
    /// Logarithmic, since a move between devices may change a time a hundredfold.
    Seconds,
    Count,
    Fraction,
}

pub struct Point {
    /// The value holds from this time to `to`. A point that begins where the last one ended is joined to it.
    pub from: f64,
    pub to: f64,
    pub value: f64,
}

pub struct Series {
    pub points: Vec<Point>,
    pub style: Style,
    pub is_filled: bool,
}

pub struct Chart {
    pub scale: Scale,
    /// From the left edge to the right one.
    pub times: Range<f64>,
    /// The first is drawn on top.
    pub series: Vec<Series>,
    /// Times to draw a rule at.
    pub rules: Vec<f64>,
}

impl Scale {
    fn project(self, value: f64) -> f64 {
        if let Self::Seconds = self { value.max(1e-10).log10() } else { value }
    }

    /// Round values that enclose all of `values`.
    fn bounds(self, values: impl Iterator<Item = f64> + Clone) -> Option<[f64; 2]> {
        let (least, most) = (values.clone().reduce(f64::min)?, values.reduce(f64::max)?);
        let round = |near: f64| {
            [0.5, 1.0, 2.0, 5.0, 10.0, 20.0].map(|step| step * 10f64.powf(near.max(1e-10).log10().floor()))
        };
        let above = |value: f64| round(value).into_iter().find(|bound| *bound >= value).unwrap_or(value);
        let below = |value: f64| round(value).into_iter().rfind(|bound| *bound <= value).unwrap_or(value);
        Some(match self {
            Self::Seconds => [below(least / 1.3), above(most * 1.05)],
            Self::Count => [0.0, above(most.max(2.0))],
            Self::Fraction => [0.0, 1.0],
        })
    }

    fn label(self, value: f64) -> String {
        match self {
            Self::Seconds => text::seconds(value).replace(".00 ", " ").replace(".0 ", " "),
            Self::Count => format!("{value:.0}"),
            Self::Fraction => text::percent(Some(value)),
        }
    }
}

impl View<'_> {
    /// Tells whether there was anything to draw.
    pub(super) fn chart(&mut self, area: Rect, chart: &Chart) -> bool {
        let (scale, Range { start, end }) = (chart.scale, chart.times.clone());
        let points = chart.series.iter().flat_map(|series| &series.points).filter(|point| point.to > start);
        let Some(bounds) = scale.bounds(points.map(|point| point.value).filter(|value| value.is_finite()))
        else {
            return false;
        };
        let axis_width = if let Scale::Seconds = scale { AXIS_WIDTH } else { 6 };
        let (axis, plot) = split_left(area, if area.width < 3 * axis_width { 0 } else { axis_width });
        for (index, value) in [(axis.height.saturating_sub(1), bounds[0]), (0, bounds[1])] {
            let label = format!("{} ", scale.label(value)).set_style(self.theme.dim);
            self.line(row(axis, index), Line::from(label).right_aligned());
        }
        if plot.is_empty() {
            return true;
        }
        let [bottom, top] = bounds.map(|bound| scale.project(bound));
        let at = |t: f64, value| (t.clamp(start, end), scale.project(value).max(bottom).min(top));
        let canvas = Canvas::default().x_bounds([start, end]).y_bounds([bottom, top]).paint(|canvas| {
            for Series { points, style, is_filled } in chart.series.iter().rev() {
                let color = style.fg.unwrap_or(Color::Reset);
                for (index, point) in points.iter().enumerate().filter(|(_, point)| point.to > start) {
                    let joined = points[..index].last().filter(|last| last.to >= point.from - 0.1);
                    let (x1, y1) = joined.map_or(at(point.from, point.value), |last| at(last.to, last.value));
                    let (x2, y2) = at(point.to, point.value);
                    match is_filled {
                        true => canvas.draw(&FilledLine { x1, y1, x2, y2, fill_to_y: bottom, color }),
                        false => canvas.draw(&canvas::Line { x1, y1, x2, y2, color }),
                    }
                }
            }
        });
        canvas.background_color(self.theme.base.bg.unwrap_or(Color::Reset)).render(plot, self.buffer);
        for t in chart.rules.iter().filter(|t| (start..end).contains(t)) {
            let x = plot.x + ((t - start) / (end - start) * f64::from(plot.width)) as u16;
            for y in plot.top()..plot.bottom() {
                if self.buffer.cell((x, y)).is_some_and(|cell| cell.symbol() == " ") {
                    self.put(x, y, "┊", self.theme.dim);
                }
            }
        }
        true
    }

    /// Bars on a logarithmic time axis. Tells whether there was anything to draw.
    pub(super) fn histogram(&mut self, area: Rect, histogram: &Histogram) -> bool {
        let (Some(least), Some(most)) = (histogram.quantile(0.0), histogram.quantile(1.0)) else {
            return false;
        };
        let (bars, axis) = split_bottom(pad(area, 1), 1);
        let width = usize::from(bars.width).max(1);
        // Whole buckets to a bar and whole columns to a bar, or some bars would get more than their share.
        let bucket_of = |seconds: f64| ((seconds / least).log2() / BUCKET_OCTAVES).round() as usize;
        let buckets = bucket_of(most).saturating_add(1);
        let (per_bar, bar_width) = (buckets.div_ceil(width), (width / buckets).clamp(1, 6));
        let mut counts = vec![0u64; buckets.div_ceil(per_bar)];
        for (seconds, count) in histogram.buckets() {
            counts
                .get_mut(bucket_of(seconds) / per_bar)
                .into_iter()
                .for_each(|sum| *sum = sum.saturating_add(count));
        }
        // A bar with anything in it shows, since the rare slow launch is what one looks for.
        let (tallest, steps) = (counts.iter().copied().max().unwrap_or(1), u64::from(bars.height) * 8);
        let heights =
            counts.iter().map(|&count| (count as f64 / tallest as f64 * steps as f64).ceil() as u64);
        let columns: Vec<_> = heights.flat_map(|height| std::iter::repeat_n(height, bar_width)).collect();
        let used = |area: Rect| pad(area, area.width.saturating_sub(super::cells(columns.len()).max(18)) / 2);
        let centred = pad(bars, bars.width.saturating_sub(super::cells(columns.len())) / 2);
        Sparkline::default().data(&columns).max(steps).style(self.theme.accent).render(centred, self.buffer);
        self.line(used(axis), text::seconds(least).set_style(self.theme.dim));
        self.line(used(axis), Line::from(text::seconds(most).set_style(self.theme.dim)).right_aligned());
        true
    }

    /// Names each series in its colour, with a value after the name, in the panel's bottom edge.
    pub(super) fn legend(&mut self, panel: Rect, entries: [(&str, Option<f64>); 3]) {
        let mut spans = Vec::new();
        for ((name, value), style) in entries.into_iter().zip(self.theme.series()) {
            let gap = if spans.is_empty() { "" } else { " " };
            spans.extend([format!("{gap}{name} ").set_style(style), super::words::seconds(value).into()]);
        }
        if spans.iter().map(Span::width).sum::<usize>() + 4 > panel.width.into() {
            // The middle one is missed the least.
            spans.drain(2..4);
        }
        self.footer(panel, spans.into());
    }
}
