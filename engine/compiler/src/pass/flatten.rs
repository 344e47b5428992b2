//! Turns a branch around a little arithmetic into `Select`, and two branches to one place into one.
//! `?:`, `&&` and `||` then need no masks in SIMD code.

use std::mem::take;

use cranelift_entity::SecondaryMap;

use super::edit::Builder;
use crate::analysis::Cfg;
use crate::ir::{Binary, Block, Edge, End, Function, Value};

/// The most instructions of one arm that run for work-items that did not ask for them.
const LONGEST_ARM: usize = 8;
const MOST_SELECTS: usize = 16;

pub fn flatten_branches(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let mut ways_in = SecondaryMap::new();
    cfg.order.iter().for_each(|&block| ways_in[block] = cfg.predecessors(block).len());
    let mut changed = false;
    for &block in cfg.order.iter().rev() {
        if let End::Branch { condition, edges } = function[block].end.clone() {
            let arms = edges.each_ref().map(|edge| {
                let is_arm = ways_in[edge.to] == 1 && edge.args.is_empty() && is_short(function, edge.to);
                is_arm.then(|| function[edge.to].end.clone())
            });
            let mut branch = Branch { builder: Builder::new(function, block), condition, edges, arms };
            if let Some((end, shared)) = branch.close_diamond().or_else(|| branch.join_conditions()) {
                function.blocks[block].end = end;
                ways_in[shared] -= 1;
                changed = true;
            }
        }
    }
    changed
}

fn is_short(function: &Function, block: Block) -> bool {
    let body = &function[block].body;
    body.len() <= LONGEST_ARM && body.iter().all(|&value| function.is_cheap(value))
}

/// Each rewriting gives the block's new end, and the block that has lost a way in.
struct Branch<'a> {
    builder: Builder<'a>,
    condition: Value,
    edges: [Edge; 2],
    /// For each edge, the end of its target, if that target may run before the branch.
    arms: [Option<End>; 2],
}

impl Branch<'_> {
    /// Both ways lead to one block, directly or through an arm.
    fn close_diamond(&mut self) -> Option<(End, Block)> {
        let way = |side: usize, through_arm: bool| match &self.arms[side] {
            _ if !through_arm => Some(self.edges[side].clone()),
            Some(End::Jump(onward)) => Some(onward.clone()),
            _ => None,
        };
        let choices = [[false, false], [true, false], [false, true], [true, true]];
        let (through, ways) = choices.into_iter().find_map(|through| {
            let ways = [way(0, through[0])?, way(1, through[1])?];
            can_unite(&ways[0], &ways[1]).then_some((through, ways))
        })?;
        (0..2).filter(|&side| through[side]).for_each(|side| self.hoist(side));
        Some((End::Jump(self.unite(&ways)), ways[0].to))
    }

    /// An arm branches again, and one of its ways leads where this branch's other way does.
    fn join_conditions(&mut self) -> Option<(End, Block)> {
        let (side, far, second, onward) =
            [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().find_map(|(side, far)| {
                let End::Branch { condition, edges } = self.arms[side].as_ref()? else { return None };
                can_unite(&edges[1 - far], &self.edges[1 - side])
                    .then(|| (side, far, *condition, edges.clone()))
            })?;
        self.hoist(side);
        let mut ways = self.edges.clone();
        ways[side] = onward[1 - far].clone();
        let near = self.unite(&ways);
        // The near edge is taken if either condition says so, and the far one only if both do.
        let second = self.builder.with_constant(Binary::Xor, second, u64::from(side != far));
        let condition = self.builder.binary([Binary::And, Binary::Or][side], self.condition, second);
        let mut edges = [near.clone(), near];
        edges[side] = onward[far].clone();
        Some((End::Branch { condition, edges }, ways[0].to))
    }

    fn hoist(&mut self, side: usize) {
        for value in take(&mut self.builder.function.blocks[self.edges[side].to]).body {
            self.builder.function.insts[value].op.allow_wrapping();
            self.builder.keep(value);
        }
    }

    fn unite(&mut self, [yes, no]: &[Edge; 2]) -> Edge {
        let args = yes
            .args
            .iter()
            .zip(&no.args)
            .map(|(&a, &b)| if a == b { a } else { self.builder.select(self.condition, a, b) });
        Edge { to: yes.to, args: args.collect() }
    }
}

fn can_unite(a: &Edge, b: &Edge) -> bool {
    a.to == b.to && a.args.iter().zip(&b.args).filter(|(a, b)| a != b).count() <= MOST_SELECTS
}
