//! Where a run has put the steps that left it the choice, and the figures that it went by.

use clferry_engine::event::{Estimate, Grounds, Placement};
use clferry_sessions::state::RunState;
use ratatui::layout::Rect;
use ratatui::style::Styled;

use super::panels::hidden;
use super::table::Column;
use super::{View, words};

/// One for each candidate of each step.
pub struct Row<'a> {
    placement: &'a Placement,
    estimate: &'a Estimate,
}

impl Row<'_> {
    fn is_chosen(&self) -> bool {
        self.estimate.device == self.placement.device
    }

    fn verdict(&self) -> String {
        let chosen = self.placement.candidates.iter().find(|it| it.device == self.placement.device);
        let lag = self.estimate.ahead_s.zip(chosen.and_then(|it| it.ahead_s)).map(|(this, best)| this / best);
        match (self.is_chosen(), self.placement.grounds, lag) {
            (true, Grounds::Trial, _) => "on trial".into(),
            (true, Grounds::Only, _) => "only candidate".into(),
            (true, ..) => "fastest".into(),
            (false, _, Some(lag)) if lag.is_finite() => format!("{lag:.2}x as long"),
            _ if self.estimate.kernel_s.is_none() => "not tried".into(),
            _ => String::new(),
        }
    }
}

/// Each step's chosen device comes first.
pub fn rows(run: &RunState) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for placement in run.placements.values() {
        rows.extend(placement.candidates.iter().map(|estimate| Row { placement, estimate }));
    }
    rows.sort_by_key(|row| (row.placement.step, !row.is_chosen()));
    rows
}

pub fn draw(view: &mut View, area: Rect, run: &RunState) {
    let (inside, theme, rows) = (view.panel(area, "Placement"), view.theme, rows(run));
    view.note(area, "Placement", &format!("{}as estimated at each choice", hidden(rows.len(), inside)));
    let style = |row: &Row| if row.is_chosen() { theme.good } else { theme.dim };
    let step = |row: &Row| match row.is_chosen() {
        true => format!("{} {}", row.placement.step, row.placement.kernel),
        false => String::new(),
    };
    let columns = vec![
        Column::text("STEP", 10, step).up_to(24),
        Column::text("DEVICE", 6, |row: &Row| row.estimate.device.clone().set_style(style(row))),
        Column::text("WHY", 14, |row: &Row| row.verdict().set_style(style(row))).up_to(16),
        Column::number("LAUNCH", 7, |row: &Row| words::seconds(row.estimate.kernel_s)),
        Column::number("TRANSFERS", 9, |row: &Row| words::seconds(row.estimate.transfer_s)).shed(1),
        Column::number("WORK AHEAD", 10, |row: &Row| words::seconds(row.estimate.ahead_s)).shed(2),
    ];
    view.table(inside, columns, &rows, None);
}
