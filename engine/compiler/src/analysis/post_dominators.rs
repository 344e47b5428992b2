//! Where the paths from a block meet again.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{Cfg, postorder};
use crate::ir::{Block, Function};

/// Paths that never end, in a loop with no way out, do not count.
pub struct PostDominators {
    /// `None` stands for the end of the function, which follows every block that has no successor.
    below: SecondaryMap<Block, Option<Block>>,
}

impl PostDominators {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let order = backward_order(function, cfg);
        let mut rank = SecondaryMap::<Block, usize>::new();
        order.iter().enumerate().for_each(|(index, &block)| rank[block] = index);

        let mut below = SecondaryMap::<Block, Option<Block>>::new();
        let (mut placed, mut changed) = (EntitySet::new(), true);
        while std::mem::take(&mut changed) {
            for &block in &order {
                let meet = |a: Option<Block>, b: Option<Block>| {
                    let (mut a, mut b) = (a?, b?);
                    while a != b {
                        let earlier = if rank[a] > rank[b] { &mut a } else { &mut b };
                        *earlier = below[*earlier]?;
                    }
                    Some(a)
                };
                let successors = function.successors(block).filter(|&to| placed.contains(to));
                let found = successors.map(Some).reduce(meet).flatten();
                changed |= placed.insert(block) | (std::mem::replace(&mut below[block], found) != found);
            }
        }
        Self { below }
    }

    /// The nearest other block on every path from `block` to an end.
    pub fn post_dominator(&self, block: Block) -> Option<Block> {
        self.below[block]
    }
}

/// The reverse postorder of the graph with its edges turned round.
fn backward_order(function: &Function, cfg: &Cfg) -> Vec<Block> {
    let ends = cfg.order.iter().copied().filter(|&block| function[block].end.edges().is_empty());
    let mut order = postorder(ends, |block| cfg.predecessors(block).iter().copied());
    order.reverse();
    order
}
