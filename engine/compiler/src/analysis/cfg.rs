//! The shape of a function's control flow: an order of its blocks, their predecessors and dominators.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::ir::{Block, Function};

pub struct Cfg {
    /// The blocks that the entry reaches, in reverse postorder.
    pub order: Vec<Block>,
    rank: SecondaryMap<Block, Option<u32>>,
    predecessors: SecondaryMap<Block, Vec<Block>>,
    dominator: SecondaryMap<Block, Option<Block>>,
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let (rank, predecessors, dominator) = Default::default();
        let mut cfg = Self { order: reverse_postorder(function), rank, predecessors, dominator };
        for (rank, &block) in (0..).zip(&cfg.order) {
            cfg.rank[block] = Some(rank);
            function.successors(block).for_each(|successor| cfg.predecessors[successor].push(block));
        }
        cfg.find_dominators();
        cfg
    }

    /// The block's index in `order`, unless nothing reaches it.
    pub fn rank(&self, block: Block) -> Option<u32> {
        self.rank[block]
    }

    /// One for each edge, so a block may be there twice.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block]
    }

    /// The nearest other block on every path from the entry.
    pub fn dominator(&self, block: Block) -> Option<Block> {
        self.dominator[block]
    }

    /// A block dominates itself.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let mut ancestors = std::iter::successors(Some(below), |&block| self.dominator[block]);
        ancestors.find(|&block| self.rank[block] <= self.rank[above]) == Some(above)
    }

    /// The nearest block that dominates both.
    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.rank[a] > self.rank[b] { &mut a } else { &mut b };
            let Some(above) = self.dominator[*later] else { break };
            *later = above;
        }
        a
    }

    /// Cooper, Harvey and Kennedy's iteration.
    fn find_dominators(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                let is_placed = |&other: &Block| other == self.order[0] || self.dominator[other].is_some();
                let placed = self.predecessors[block].iter().copied().filter(is_placed);
                let found = placed.reduce(|a, b| self.common_dominator(a, b));
                changed |= std::mem::replace(&mut self.dominator[block], found) != found;
            }
        }
    }
}

/// Visits the last successor first, which keeps the source's order of `then` and `else`.
fn reverse_postorder(function: &Function) -> Vec<Block> {
    let (mut order, mut seen) = (Vec::new(), EntitySet::new());
    seen.insert(function.entry);
    let mut stack = vec![(function.entry, function.successors(function.entry))];
    while let Some((block, successors)) = stack.last_mut() {
        match successors.rfind(|&successor| seen.insert(successor)) {
            Some(successor) => stack.push((successor, function.successors(successor))),
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
