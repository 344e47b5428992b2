//! The order in which lanes that have parted take their turns.
//!
//! The blocks stand in one line, in which every edge leads forwards and each loop is in one piece. Lanes
//! wait before a step until all lanes before it have caught up, so the next step is always the first at which
//! any wait. Where lanes *may* wait is known beforehand. If they wait nowhere, a branch is an ordinary one.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use crate::analysis::{Cfg, Loop, Loops};
use crate::ir::{Block, Function};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Run(Block),
    /// After the last block of the loop with this header. Back edges lead here.
    Repeat(Block),
    /// Where lanes go once they have left the region.
    Finish,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub action: Action,
    /// The later steps at which lanes may be waiting meanwhile.
    pub waiting: BTreeSet<usize>,
    /// Whether it may come up with no lane.
    pub may_be_empty: bool,
    /// It costs less to run for no lane than to test for that.
    is_cheap: bool,
}

pub struct Schedule {
    pub steps: Vec<Step>,
    runs: SecondaryMap<Block, usize>,
    repeats: SecondaryMap<Block, usize>,
}

impl Step {
    /// Whether it is passed over when it has no lane.
    pub fn is_skippable(&self) -> bool {
        self.may_be_empty && !self.is_cheap && !self.waiting.is_empty()
    }

    /// What comes up after this step has sent its lanes to `targets`, and whether that surely has a lane.
    pub fn next(&self, targets: &[usize]) -> Option<(usize, bool)> {
        let next = *self.waiting.first().into_iter().chain(targets).min()?;
        let had_lanes = !self.may_be_empty || !self.is_cheap || self.waiting.is_empty();
        Some((next, had_lanes && targets == [next]))
    }
}

impl Schedule {
    pub fn new(
        function: &Function,
        cfg: &Cfg,
        loops: &Loops,
        is_divergent: impl Fn(Block) -> bool,
        is_cheap: impl Fn(Block) -> bool,
    ) -> Self {
        let mut this = Self { steps: Vec::new(), runs: SecondaryMap::new(), repeats: SecondaryMap::new() };
        for (index, action) in line_up(cfg, loops).enumerate() {
            match action {
                Action::Run(block) => this.runs[block] = index,
                Action::Repeat(header) => this.repeats[header] = index,
                Action::Finish => {}
            }
            let is_cheap = matches!(action, Action::Run(block) if is_cheap(block));
            this.steps.push(Step { action, waiting: BTreeSet::new(), may_be_empty: false, is_cheap });
        }
        let mut stale: BTreeSet<_> = (0..this.steps.len()).collect();
        while let Some(index) = stale.pop_first() {
            let step = this.steps[index].clone();
            let skip = step.is_skippable().then(Vec::new);
            for targets in this.outcomes(function, step.action, &is_divergent).into_iter().chain(skip) {
                let Some((next, has_lanes)) = step.next(&targets) else { continue };
                let after = &mut this.steps[next];
                let before = (after.waiting.len(), after.may_be_empty);
                after.waiting.extend(step.waiting.iter().chain(&targets).filter(|&&other| other != next));
                after.may_be_empty |= !has_lanes;
                if before != (after.waiting.len(), after.may_be_empty) {
                    stale.insert(next);
                }
            }
        }
        this
    }

    /// Where the lanes on an edge wait.
    pub fn target(&self, from: Block, to: Block) -> usize {
        if self.runs[to] <= self.runs[from] { self.repeats[to] } else { self.runs[to] }
    }

    pub fn step_of(&self, block: Block) -> usize {
        self.runs[block]
    }

    pub fn finish(&self) -> usize {
        self.steps.len() - 1
    }

    /// For each way that the step can end, the steps that it sends lanes to.
    fn outcomes(
        &self,
        function: &Function,
        action: Action,
        is_divergent: impl Fn(Block) -> bool,
    ) -> Vec<Vec<usize>> {
        match action {
            Action::Run(block) => {
                let targets: Vec<_> = function.successors(block).map(|to| self.target(block, to)).collect();
                match targets.len() {
                    0 => vec![vec![self.finish()]],
                    _ if is_divergent(block) => vec![targets],
                    _ => targets.into_iter().map(|target| vec![target]).collect(),
                }
            }
            Action::Repeat(header) => vec![vec![self.runs[header]]],
            Action::Finish => Vec::new(),
        }
    }
}

/// Reverse postorder, except that all of a loop stands where its header does.
fn line_up(cfg: &Cfg, loops: &Loops) -> impl Iterator<Item = Action> {
    let path = |block: Block, last: u32| {
        let header_rank = |id: Loop| cfg.rank(loops[id].header);
        let mut path: Vec<_> =
            [last].into_iter().chain(loops.around(block).filter_map(header_rank)).collect();
        path.reverse();
        path
    };
    let runs = (0..).zip(&cfg.order).map(|(rank, &block)| (path(block, rank), Action::Run(block)));
    let repeats = loops.iter().map(|(_, data)| (path(data.header, u32::MAX), Action::Repeat(data.header)));
    let mut line: Vec<_> = runs.chain(repeats).collect();
    line.sort_by(|a, b| a.0.cmp(&b.0));
    line.into_iter().map(|(_, action)| action).chain([Action::Finish])
}
