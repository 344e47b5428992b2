//! Drawing. Each screen reads the app and changes nothing, and sheds detail instead of refusing a size.

mod chart;
mod checkpoints;
mod chrome;
mod curves;
mod devices;
mod dialogs;
mod glyphs;
mod heat_map;
mod help;
mod lanes;
mod launcher;
mod panels;
mod placement;
mod probes;
mod ranks;
mod runs;
mod table;
mod theme;
mod timeline;
mod transport;
mod words;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Style, Styled};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Paragraph, Widget, Wrap};
use tui_input::Input;

use self::theme::Theme;
use super::actions::Screen;
use super::app::{App, Target};
use crate::text;

/// From this many columns on, panels stand three abreast.
const WIDE: u16 = 120;

/// Gives what a click on each part of the frame would mean.
pub fn draw(frame: &mut Frame, app: &App) -> Vec<(Rect, Target)> {
    let (area, theme) = (frame.area(), Theme::named(app.settings.theme));
    let mut view = View { app, theme, buffer: frame.buffer_mut(), targets: Vec::new(), cursor: None };
    view.buffer.set_style(area, theme.base);
    let body = chrome::draw(&mut view, area);
    match app.screen {
        Screen::Runs => runs::draw(&mut view, body),
        Screen::Devices => devices::draw(&mut view, body),
        Screen::Checkpoints => checkpoints::draw(&mut view, body),
        Screen::Timeline => timeline::draw(&mut view, body),
        Screen::Launch => launcher::draw(&mut view, body),
        Screen::Probes => probes::draw(&mut view, body),
    }
    dialogs::draw(&mut view, body);
    let View { targets, cursor, buffer, .. } = view;
    glyphs::simplify(buffer, app.settings.glyphs);
    cursor.into_iter().for_each(|position| frame.set_cursor_position(position));
    targets
}

/// A frame being drawn. All text goes through here, so that none of it can steer the terminal.
struct View<'a> {
    app: &'a App,
    theme: Theme,
    buffer: &'a mut Buffer,
    targets: Vec<(Rect, Target)>,
    cursor: Option<Position>,
}

impl View<'_> {
    /// Draws in the first row of `area`, with an ellipsis if it does not fit.
    fn line<'t>(&mut self, area: Rect, line: impl Into<Line<'t>>) {
        let (area, line) = (row(area, 0), plain(line.into()));
        if line.width() <= area.width.into() {
            return line.render(area, self.buffer);
        }
        line.left_aligned().render(area, self.buffer);
        if !area.is_empty() {
            self.put(area.right() - 1, area.y, "…", Style::new());
        }
    }

    fn lines<'t>(&mut self, area: Rect, lines: impl IntoIterator<Item = Line<'t>>) {
        area.rows().zip(lines).for_each(|(row, line)| self.line(row, line));
    }

    /// Wraps long lines.
    fn paragraph(&mut self, area: Rect, text: &str, style: Style) {
        wrapped(text).style(style).render(area, self.buffer);
    }

    /// Says why a panel is empty.
    fn placeholder(&mut self, area: Rect, text: &str) {
        let text = wrapped(text).centered().style(self.theme.dim);
        let spare = area.height.saturating_sub(text.line_count(area.width) as u16);
        text.render(split_top(area, spare / 2).1, self.buffer);
    }

    fn put(&mut self, x: u16, y: u16, symbol: &str, style: Style) {
        if let Some(cell) = self.buffer.cell_mut((x, y)) {
            cell.set_symbol(symbol).set_style(style);
        }
    }

    /// Draws a frame with a title, and gives its inside.
    fn panel(&mut self, area: Rect, title: &str) -> Rect {
        self.frame(area, title, self.theme.border)
    }

    fn frame(&mut self, area: Rect, title: &str, border: Style) -> Rect {
        let block = Block::bordered().border_type(BorderType::Rounded).border_style(border);
        let inside = block.inner(area);
        block.render(area, self.buffer);
        self.caption(row(area, 0), Line::from(title.set_style(self.theme.title)));
        inside
    }

    /// Writes into a panel's top edge, at the right, if that leaves room for the title.
    fn note(&mut self, panel: Rect, title: &str, text: &str) {
        if title.len() + text.chars().count() + 9 <= panel.width.into() {
            self.caption(row(panel, 0), Line::from(text.set_style(self.theme.dim)).right_aligned());
        }
    }

    /// Writes into a panel's bottom edge.
    fn footer(&mut self, panel: Rect, line: Line) {
        self.caption(row(panel, panel.height.saturating_sub(1).max(1)), line);
    }

    fn caption(&mut self, edge: Rect, line: Line) {
        let line = plain(line);
        let width = cells(line.width() + 2);
        let room = pad(edge, if width + 4 <= edge.width { 2 } else { 1 });
        let width = width.min(room.width);
        let x = if line.alignment.is_some() { room.right() - width } else { room.x };
        let area = Rect { x, width, ..room };
        if line.width() > 0 {
            self.clear(area);
            self.line(pad(area, 1), line);
        }
    }

    fn clear(&mut self, area: Rect) {
        ratatui::widgets::Clear.render(area, self.buffer);
        self.buffer.set_style(area, self.theme.base);
    }

    /// Draws text that is being typed, with the cursor in it.
    fn input(&mut self, area: Rect, input: &Input) {
        let area = row(area, 0);
        let scroll = input.visual_scroll(area.width.saturating_sub(1).into());
        Paragraph::new(text::plain(input.value())).scroll((0, scroll as u16)).render(area, self.buffer);
        let column = input.visual_cursor().saturating_sub(scroll) as u16;
        self.cursor =
            Some(Position::new(area.x.saturating_add(column), area.y)).filter(|at| area.contains(*at));
    }

    fn target(&mut self, area: Rect, target: Target) {
        self.targets.push((area, target));
    }
}

fn plain(mut line: Line) -> Line {
    for Span { content, .. } in &mut line.spans {
        if let std::borrow::Cow::Owned(shown) = text::plain(content) {
            *content = shown.into();
        }
    }
    line
}

fn wrapped(text: &str) -> Paragraph<'static> {
    Paragraph::new(text::plain_lines(text).replace('\t', "    ")).wrap(Wrap { trim: false })
}

/// Empty if `area` has no such row.
fn row(area: Rect, index: u16) -> Rect {
    split_top(split_top(area, index).1, 1).0
}

/// Without `columns` at either side.
fn pad(area: Rect, columns: u16) -> Rect {
    let rest = split_left(area, columns).1;
    split_right(rest, columns).0
}

fn split_top(area: Rect, rows: u16) -> (Rect, Rect) {
    let rows = rows.min(area.height);
    (Rect { height: rows, ..area }, Rect { y: area.y + rows, height: area.height - rows, ..area })
}

fn split_bottom(area: Rect, rows: u16) -> (Rect, Rect) {
    split_top(area, area.height.saturating_sub(rows))
}

fn split_left(area: Rect, columns: u16) -> (Rect, Rect) {
    let columns = columns.min(area.width);
    (Rect { width: columns, ..area }, Rect { x: area.x + columns, width: area.width - columns, ..area })
}

fn split_right(area: Rect, columns: u16) -> (Rect, Rect) {
    split_left(area, area.width.saturating_sub(columns))
}

/// A count as a number of rows or columns, with room to add some.
fn cells(count: usize) -> u16 {
    count.min(10_000) as u16
}
