//! A buffer's values as colours, or as shades where there are no colours.

use ratatui::layout::Rect;
use ratatui::style::{Color, Style, Styled};
use ratatui::text::{Line, Span};

use super::{View, cells};
use crate::text;
use crate::workbench::settings::Glyphs;

/// From dark blue to yellow, ever lighter, so that it also reads without telling red from green.
const RAMP: [u8; 14] = [17, 18, 19, 25, 31, 30, 36, 37, 72, 78, 114, 149, 185, 227];
const SHADES: [&str; 5] = ["·", "░", "▒", "▓", "█"];

/// `map` holds rows of equal length. The key to the colours goes into `key`.
pub fn draw(view: &mut View, area: Rect, key: Rect, map: &[Vec<Option<f64>>]) {
    let finite = || map.iter().flatten().flatten().copied().filter(|value| value.is_finite());
    let (least, most) = (finite().fold(f64::INFINITY, f64::min), finite().fold(f64::NEG_INFINITY, f64::max));
    let level = |value: f64, levels: usize| {
        (((value - least) / (most - least) * levels as f64) as usize).min(levels - 1)
    };
    let has_colors = view.theme.has_colors && view.app.settings.glyphs != Glyphs::Ascii;
    let color = |value: Option<f64>| value.map(|value| Color::Indexed(RAMP[level(value, RAMP.len())]));

    // A cell is two square pixels, and the picture keeps its proportions unless it would be a mere line.
    let (rows, columns) = (map.len(), map.first().map_or(0, Vec::len));
    let zoom = (f64::from(area.width) / columns as f64).min(f64::from(area.height) * 2.0 / rows as f64);
    let width = cells((columns as f64 * zoom) as usize).max(8).min(area.width);
    let height = cells((rows as f64 * zoom / 2.0) as usize).max(2).min(area.height);
    let left = area.x + (area.width - width) / 2;
    let pixel = |x: u16, y: u16| mean(&map[part(y, height * 2, rows)], part(x, width, columns));
    for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
        let (upper, lower) = (pixel(x, 2 * y), pixel(x, 2 * y + 1));
        let (symbol, style) = match (upper, color(upper), color(lower)) {
            _ if [upper, lower].into_iter().flatten().any(f64::is_nan) => ("!", view.theme.bad.reversed()),
            (Some(value), ..) if !has_colors => (SHADES[level(value, SHADES.len())], Style::new()),
            (_, Some(upper), Some(lower)) => ("▀", Style::new().fg(upper).bg(lower)),
            (_, Some(upper), None) => ("▀", Style::new().fg(upper)),
            _ => continue,
        };
        view.put(left + x, area.y + y, symbol, style);
    }

    if least <= most {
        let ramp: Line = match has_colors {
            true => RAMP.iter().map(|&index| Span::styled("█", Color::Indexed(index))).collect(),
            false => SHADES.iter().map(|shade| Span::raw(shade.repeat(3))).collect(),
        };
        let bound = |word, value| {
            Line::from(format!("{word:<5}{}", text::number(Some(value))).set_style(view.theme.dim))
        };
        view.lines(
            key,
            [
                Line::from("local means".set_style(view.theme.dim)),
                ramp,
                bound("from", least),
                bound("to", most),
            ],
        );
    }
}

/// Which of `count` blocks the pixel at `index` of `pixels` covers. Never none.
fn part(index: u16, pixels: u16, count: usize) -> std::ops::Range<usize> {
    let edge = |index: u16| usize::from(index) * count / usize::from(pixels);
    edge(index)..edge(index + 1).max(edge(index) + 1).min(count)
}

fn mean(rows: &[Vec<Option<f64>>], columns: std::ops::Range<usize>) -> Option<f64> {
    let values = rows.iter().flat_map(|row| row[columns.clone()].iter().flatten());
    let count = values.clone().count();
    (count > 0).then(|| values.map(|value| value / count as f64).sum())
}
