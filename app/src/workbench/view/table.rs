//! Tables that give up their least important columns when there is no room for all.

use ratatui::layout::Rect;
use ratatui::style::Styled;
use ratatui::text::Line;

use super::{View, row, split_left, split_top};
use crate::workbench::app::Target;

const GAP: u16 = 2;

/// Is given the row and the column's width.
type Cell<'a, T> = Box<dyn Fn(&T, u16) -> Line<'static> + 'a>;

pub struct Column<'a, T> {
    title: &'static str,
    width: u16,
    max_width: u16,
    is_numeric: bool,
    /// The highest goes first. Zero never goes.
    shed_rank: u8,
    cell: Cell<'a, T>,
}

impl<'a, T> Column<'a, T> {
    pub fn sized(title: &'static str, width: u16, cell: impl Fn(&T, u16) -> Line<'static> + 'a) -> Self {
        Self { title, width, max_width: width, is_numeric: false, shed_rank: 0, cell: Box::new(cell) }
    }

    pub fn text<L: Into<Line<'static>>>(
        title: &'static str,
        width: u16,
        cell: impl Fn(&T) -> L + 'a,
    ) -> Self {
        Self::sized(title, width, move |row, _| cell(row).into())
    }

    pub fn number<L: Into<Line<'static>>>(
        title: &'static str,
        width: u16,
        cell: impl Fn(&T) -> L + 'a,
    ) -> Self {
        Self::text(title, width, cell).numeric()
    }

    /// Aligns it to the right.
    pub fn numeric(self) -> Self {
        Self { is_numeric: true, ..self }
    }

    pub fn up_to(self, max_width: u16) -> Self {
        Self { max_width, ..self }
    }

    pub fn shed(self, shed_rank: u8) -> Self {
        Self { shed_rank, ..self }
    }
}

/// The selected row, and what a click on a row means.
pub type Cursor = (usize, fn(usize) -> Target);

impl View<'_> {
    /// Shows the page of `rows` that holds the cursor. Columns without titles get no header.
    pub(super) fn table<T>(
        &mut self,
        area: Rect,
        mut columns: Vec<Column<T>>,
        rows: &[T],
        cursor: Option<Cursor>,
    ) {
        let margin = if cursor.is_some() { 2 } else { 1 };
        fit(&mut columns, area.width.saturating_sub(margin + 1));
        let has_header = area.height > 1 && columns.iter().any(|column| !column.title.is_empty());
        let (header, body) = split_top(area, has_header.into());
        let dim = self.theme.dim;
        self.cells(split_left(header, margin).1, &columns, |column| column.title.set_style(dim).into());
        let (selected, height) = (cursor.map_or(0, |(index, _)| index), usize::from(body.height));
        let first = selected.saturating_sub(height / 2).min(rows.len().saturating_sub(height));
        for (area, (index, item)) in body.rows().zip(rows.iter().enumerate().skip(first)) {
            self.cells(split_left(area, margin).1, &columns, |column| (column.cell)(item, column.width));
            if let Some((_, target)) = cursor {
                self.target(area, target(index));
                if index == selected {
                    self.highlight(area);
                }
            }
        }
    }

    pub(super) fn highlight(&mut self, area: Rect) {
        self.buffer.set_style(area, self.theme.selection);
        self.line(split_left(row(area, 0), 1).0, "▌".set_style(self.theme.accent));
    }

    fn cells<T>(
        &mut self,
        mut area: Rect,
        columns: &[Column<T>],
        content: impl Fn(&Column<T>) -> Line<'static>,
    ) {
        for column in columns {
            let line = content(column);
            self.line(
                split_left(area, column.width).0,
                if column.is_numeric { line.right_aligned() } else { line },
            );
            area = split_left(area, column.width + GAP).1;
        }
    }
}

fn fit<T>(columns: &mut Vec<Column<T>>, room: u16) {
    let needed = |columns: &[Column<T>]| {
        columns.iter().map(|column| column.width + GAP).sum::<u16>().saturating_sub(GAP)
    };
    while needed(columns) > room
        && let Some(rank) = columns.iter().map(|column| column.shed_rank).max().filter(|rank| *rank > 0)
    {
        columns.retain(|column| column.shed_rank != rank);
    }
    let mut spare = room.saturating_sub(needed(columns));
    while spare > 0 && columns.iter().any(|column| column.width < column.max_width) {
        for column in columns.iter_mut().filter(|column| column.width < column.max_width).take(spare.into()) {
            column.width += 1;
            spare -= 1;
        }
    }
}
