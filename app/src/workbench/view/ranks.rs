//! The ranks of a run as a tree of sites and nodes, with what each has and how it spends its time.

use clferry_engine::event::{Rank, State};
use clferry_sessions::state::RunState;
use ratatui::layout::Rect;
use ratatui::style::Styled;
use ratatui::text::{Line, Span};

use super::panels::hidden;
use super::table::Column;
use super::{View, cells, words};
use crate::text;

/// A site, a node or a rank.
pub struct Row<'a> {
    /// The tree's lines before its name.
    branch: String,
    name: String,
    members: Vec<&'a Rank>,
    is_rank: bool,
}

impl Row<'_> {
    fn sum(&self, of: impl Fn(&Rank) -> f64) -> f64 {
        self.members.iter().map(|&rank| of(rank)).sum()
    }

    fn mean(&self, of: impl Fn(&Rank) -> f64) -> Option<f64> {
        Some(self.sum(of) / self.members.len() as f64)
    }

    fn devices(&self) -> String {
        match self.members[..] {
            [only] if self.is_rank => only.device.clone(),
            [_] => "1 rank".into(),
            _ => format!("{} ranks", self.members.len()),
        }
    }

    /// The part of its time that it has waited since the figures before.
    fn lately(&self, run: &RunState) -> Option<f64> {
        let since =
            |of: fn(&Rank) -> f64| self.sum(|now| of(now) - run.ranks_before.get(now.rank).map_or(0.0, of));
        let (waited, computed) = (since(|it| it.waiting_s), since(|it| it.compute_s));
        Some(waited / (waited + computed)).filter(|part| part.is_finite())
    }
}

/// Nodes do not show their ranks if the rows would be more than `most`.
pub fn rows(run: &RunState, most: usize) -> Vec<Row<'_>> {
    let mut sorted = Vec::from_iter(&run.ranks);
    sorted.sort_by_key(|rank| (&rank.site, &rank.node));
    let levels: [fn(&Rank) -> String; 3] = [
        |it| if it.site.is_empty() { "unnamed site".into() } else { it.site.clone() },
        |it| it.node.clone(),
        |it| format!("rank {}", it.rank),
    ];
    let levels = &levels[usize::from(sorted.iter().all(|rank| rank.site.is_empty()))..];
    let mut rows = Vec::new();
    grow(&mut rows, &sorted, levels, None);
    if rows.len() > most && rows.iter().filter(|row| !row.is_rank).count() > 1 {
        rows.retain(|row| !row.is_rank);
    }
    rows
}

/// `trunk` is what stands before the branches, and absent at the top.
fn grow<'a>(
    rows: &mut Vec<Row<'a>>,
    ranks: &[&'a Rank],
    levels: &[fn(&Rank) -> String],
    trunk: Option<&str>,
) {
    let Some((name, deeper)) = levels.split_first() else { return };
    let mut groups = ranks.chunk_by(|one, other| name(one) == name(other)).peekable();
    while let Some(members) = groups.next() {
        let (fork, stem) = if groups.peek().is_some() { ("├ ", "│ ") } else { ("└ ", "  ") };
        let [branch, below] =
            [fork, stem].map(|it| trunk.map(|trunk| format!("{trunk}{it}")).unwrap_or_default());
        rows.push(Row {
            branch,
            name: name(members[0]),
            members: members.to_vec(),
            is_rank: deeper.is_empty(),
        });
        grow(rows, members, deeper, Some(&below));
    }
}

pub fn draw(view: &mut View, area: Rect, run: &RunState) {
    let (inside, theme) = (view.panel(area, "Ranks"), view.theme);
    let rows = rows(run, usize::from(inside.height.saturating_sub(1)));
    view.note(area, "Ranks", &format!("{}a node's times are its ranks' mean", hidden(rows.len(), inside)));
    let name = |row: &Row| {
        let style = if row.is_rank { theme.base } else { theme.strong };
        Line::from(vec![row.branch.clone().set_style(theme.dim), Span::styled(row.name.clone(), style)])
    };
    let widest = cells(rows.iter().map(|row| name(row).width()).max().unwrap_or(0));
    let sent = |title, of: fn(&Rank) -> u64| {
        Column::number(title, 10, move |row: &Row| text::bytes(row.sum(|rank| of(rank) as f64) as u64))
    };
    let columns = vec![
        Column::text("", widest.min(14), name).up_to(widest.min(32)),
        Column::text("DEVICE", 8, Row::devices),
        Column::sized("SHARE", 10, |row: &Row, width| {
            let share = row.members.iter().map(|rank| rank.share).sum();
            words::meter(&theme, share, theme.accent, &words::percent(share), width)
        })
        .up_to(40),
        Column::number("COMPUTING", 9, |row: &Row| words::seconds(row.mean(|it| it.compute_s))),
        Column::number("WAITING", 8, |row: &Row| words::seconds(row.mean(|it| it.waiting_s))),
        Column::sized("WAITS NOW", 10, |row: &Row, width| {
            let part = row.lately(run).filter(|_| run.state == State::Running);
            words::meter(&theme, part, theme.warn, &words::percent(part), width)
        })
        .up_to(40)
        .shed(1),
        sent("OFF NODE", |it| it.sent_bytes.between_nodes.saturating_add(it.sent_bytes.between_sites))
            .shed(2),
        sent("OFF SITE", |it| it.sent_bytes.between_sites).shed(3),
    ];
    view.table(inside, columns, &rows, None);
}
