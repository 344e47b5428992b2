//! What follows when work-items part at a branch: where they meet again, and which loops they leave at
//! different times.
//!
//! Each way out of the branch gets a label, and labels flow forwards in reverse postorder. A block that two
//! labels reach is a join, and sends a new label on. No other label can get into what a block dominates, so
//! a label leaps from a block to its dominance frontier. This is done within one loop at a time.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{Cfg, Loop, Loops};
use crate::ir::{Block, Function};

#[derive(Default)]
pub struct Divergence {
    pub branches: EntitySet<Block>,
    /// Blocks that items reach together along different edges.
    pub joins: EntitySet<Block>,
    /// Loops that items leave in different iterations.
    pub loops: EntitySet<Loop>,
    /// Blocks that some items bypass, with all that they dominate, on their way to a loop's next iteration.
    pub bypassed: EntitySet<Block>,
    frontiers: SecondaryMap<Block, Vec<Block>>,
}

/// A consequence of a branch that was not known before.
pub enum Finding {
    Join(Block),
    Loop(Loop),
}

impl Divergence {
    pub fn new(cfg: &Cfg) -> Self {
        Self { frontiers: cfg.dominance_frontiers(), ..Self::default() }
    }

    pub fn add_branch(
        &mut self,
        function: &Function,
        cfg: &Cfg,
        loops: &Loops,
        block: Block,
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        if !self.branches.insert(block) {
            return findings;
        }
        let (mut within, mut ways): (_, Vec<_>) =
            (loops.innermost(block), function.successors(block).collect());
        loop {
            let was_left = within.is_none_or(|id| self.loops.contains(id));
            let mut flow = Flow {
                cfg,
                loops,
                within,
                front: BTreeMap::new(),
                back: None,
                left: was_left,
                joins: Vec::new(),
            };
            ways.iter().enumerate().for_each(|(way, &to)| flow.send(to, Label::Way(way)));
            while let Some((block, label)) = flow.next_apart() {
                self.bypassed.extend(within.map(|_| block));
                flow.leap(block, label, &self.frontiers[block]);
            }
            findings
                .extend(flow.joins.into_iter().filter(|&join| self.joins.insert(join)).map(Finding::Join));
            let Some(left) = within.filter(|&id| flow.left && self.loops.insert(id)) else { return findings };
            findings.push(Finding::Loop(left));
            (within, ways) = (loops[left].parent, loops[left].exits.iter().map(|&(_, to)| to).collect());
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Label {
    Way(usize),
    Join(Block),
}

struct Flow<'a> {
    cfg: &'a Cfg,
    loops: &'a Loops,
    within: Option<Loop>,
    /// The blocks that a label has reached and not yet left, by rank.
    front: BTreeMap<Option<u32>, (Block, Label)>,
    /// The label that came back to the loop's header.
    back: Option<Label>,
    /// Whether a label left the loop.
    left: bool,
    joins: Vec<Block>,
}

impl Flow<'_> {
    /// The first block of the front, unless all labels have come together.
    fn next_apart(&mut self) -> Option<(Block, Label)> {
        let (_, first) = self.front.pop_first()?;
        (!self.front.is_empty() || self.back.is_some()).then_some(first)
    }

    fn leap(&mut self, block: Block, label: Label, frontier: &[Block]) {
        let mut exits = self.within.iter().flat_map(|&id| &self.loops[id].exits);
        self.left = self.left || exits.any(|&(from, _)| self.cfg.dominates(block, from));
        frontier.iter().filter(|&&to| to != block).for_each(|&to| self.send(to, label));
    }

    fn send(&mut self, to: Block, label: Label) {
        let held = match self.within {
            Some(id) if self.loops[id].header == to => self.back.get_or_insert(label),
            Some(id) if !self.loops.contains(id, to) => {
                self.left = true;
                return;
            }
            _ => &mut self.front.entry(self.cfg.rank(to)).or_insert((to, label)).1,
        };
        if *held != label {
            *held = Label::Join(to);
            self.joins.push(to);
        }
    }
}
