//! The shape of a function's control flow: an order of its blocks, their predecessors and dominators.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::postorder;
use crate::ir::{Block, Function, Value};

pub struct Cfg {
    /// The blocks that the entry reaches, in reverse postorder.
    pub order: Vec<Block>,
    rank: SecondaryMap<Block, Option<u32>>,
    predecessors: SecondaryMap<Block, Vec<Block>>,
    dominator: SecondaryMap<Block, Option<Block>>,
    /// The numbers of a block and of all that it dominates, in a preorder of the dominator tree.
    subtree: SecondaryMap<Block, Range<u32>>,
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let (rank, predecessors, dominator, subtree) = Default::default();
        let mut cfg = Self { order: reverse_postorder(function), rank, predecessors, dominator, subtree };
        for (rank, &block) in (0..).zip(&cfg.order) {
            cfg.rank[block] = Some(rank);
            function.successors(block).for_each(|successor| cfg.predecessors[successor].push(block));
        }
        cfg.find_dominators();
        cfg.number_subtrees();
        cfg
    }

    /// All that the reached blocks define, in their order.
    pub fn values<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = Value> + 'a {
        self.order.iter().flat_map(|&block| function[block].values())
    }

    /// All that they use, once for each use.
    pub fn operands<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = Value> + 'a {
        self.order.iter().flat_map(|&block| function.operands(block))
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
        self.rank[below].is_some() && self.subtree[above].contains(&self.subtree[below].start)
    }

    /// The reached blocks, each followed at once by all that it dominates.
    pub fn dominator_preorder(&self) -> Vec<Block> {
        let mut blocks = self.order.clone();
        self.order.iter().for_each(|&block| blocks[self.subtree[block].start as usize] = block);
        blocks
    }

    /// For each block, the nearest blocks that it reaches and does not strictly dominate.
    pub fn dominance_frontiers(&self) -> SecondaryMap<Block, Vec<Block>> {
        let mut frontiers = SecondaryMap::<Block, Vec<Block>>::new();
        for &join in &self.order {
            for &from in &self.predecessors[join] {
                for block in std::iter::successors(Some(from), |&block| self.dominator[block]) {
                    if Some(block) == self.dominator[join] || frontiers[block].last() == Some(&join) {
                        break;
                    }
                    frontiers[block].push(join);
                }
            }
        }
        frontiers
    }

    /// Whether the edge leads against `order`. In a reducible function, it then closes a loop.
    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.rank[to] <= self.rank[from]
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
                let placed = self.predecessors[block].iter().rev().copied().filter(is_placed);
                let found = placed.reduce(|a, b| self.common_dominator(a, b));
                changed |= std::mem::replace(&mut self.dominator[block], found) != found;
            }
        }
    }

    fn number_subtrees(&mut self) {
        let mut sizes = SecondaryMap::with_default(1);
        for &block in self.order.iter().rev() {
            if let Some(above) = self.dominator[block] {
                sizes[above] += sizes[block];
            }
        }
        let mut next_free = SecondaryMap::<Block, u32>::new();
        for &block in &self.order {
            let start = self.dominator[block].map_or(0, |above| {
                next_free[above] += sizes[block];
                next_free[above] - sizes[block]
            });
            self.subtree[block] = start..start + sizes[block];
            next_free[block] = start + 1;
        }
    }
}

/// Visits the last successor first, which keeps the source's order of `then` and `else`.
fn reverse_postorder(function: &Function) -> Vec<Block> {
    let mut order = postorder([function.entry], |block| function.successors(block).rev());
    order.reverse();
    order
}
