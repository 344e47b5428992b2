//! What follows when work-items part at a branch: where they meet again, and which loops they leave at
//! different times.
//!
//! Each way out of the branch gets a label, and labels flow forwards in reverse postorder. A block that two
//! labels reach is a join, and sends a new label on. This is done within one loop at a time.

use std::collections::BTreeMap;

use cranelift_entity::EntitySet;

use super::{Cfg, Loop, Loops};
use crate::ir::{Block, Function};

#[derive(Default)]
pub struct Divergence {
    pub branches: EntitySet<Block>,
    /// Blocks that items reach together along different edges.
    pub joins: EntitySet<Block>,
    /// Loops that items leave in different iterations.
    pub loops: EntitySet<Loop>,
    /// Blocks, or headers of inner loops, that some items bypass on their way to a loop's next iteration.
    pub bypassed: EntitySet<Block>,
}

/// A consequence of a branch that was not known before.
pub enum Finding {
    Join(Block),
    Loop(Loop),
}

impl Divergence {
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
        let (mut within, mut ways) = (loops.innermost(block), function.successors(block).collect());
        loop {
            let mut flow = Flow { cfg, loops, within, front: BTreeMap::new(), back: None, left: false };
            flow.follow(function, ways, &mut self.bypassed, |join| {
                findings.extend(self.joins.insert(join).then_some(Finding::Join(join)));
            });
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
}

impl Flow<'_> {
    fn follow(
        &mut self,
        function: &Function,
        ways: Vec<Block>,
        bypassed: &mut EntitySet<Block>,
        mut found_join: impl FnMut(Block),
    ) {
        let loops = self.loops;
        let mut send = |flow: &mut Self, to, label| {
            if flow.collides(to, label) {
                found_join(to);
            }
        };
        ways.into_iter().enumerate().for_each(|(way, to)| send(self, to, Label::Way(way)));
        while let Some((_, (block, label))) = self.front.pop_first() {
            if self.front.is_empty() && self.back.is_none() {
                return;
            }
            if self.within.is_some() {
                bypassed.insert(block);
            }
            match loops.headed_by(block) {
                Some(inner) => loops[inner].exits.iter().for_each(|&(_, to)| send(self, to, label)),
                None => function.successors(block).for_each(|to| send(self, to, label)),
            }
        }
    }

    /// Takes `label` to the block, and says whether another was there first.
    fn collides(&mut self, to: Block, label: Label) -> bool {
        let held = match self.within {
            Some(id) if self.loops[id].header == to => self.back.get_or_insert(label),
            Some(id) if !self.loops.contains(id, to) => {
                self.left = true;
                return false;
            }
            _ => &mut self.front.entry(self.cfg.rank(to)).or_insert((to, label)).1,
        };
        let collides = *held != label;
        if collides {
            *held = Label::Join(to);
        }
        collides
    }
}
