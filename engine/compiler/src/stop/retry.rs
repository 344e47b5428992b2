//! Loops that repeat a compare-and-exchange: to update a word until no other work-item comes between, or to take a lock.

use std::collections::BTreeSet;
use std::iter::successors;

use crate::analysis::{Cfg, Loop, Loops};
use crate::ir::{Atomic, Binary, Block, Compare, Edge, End, Function, Op, Value};

/// An exchange, with the innermost loop around it.
pub struct Retry<'a> {
    kernel: &'a Function,
    cfg: &'a Cfg,
    pub of: Loop,
    header: Block,
    blocks: BTreeSet<Block>,
    pub exchange: Value,
    expected: Value,
}

pub fn retries<'a>(kernel: &'a Function, cfg: &'a Cfg, loops: &Loops) -> Vec<Retry<'a>> {
    let retry = |block: Block, exchange: Value| {
        let of =
            loops.innermost(block).filter(|_| kernel[exchange].op == Op::Atomic(Atomic::CompareExchange))?;
        let blocks = cfg.order.iter().copied().filter(|&it| loops.contains(of, it)).collect();
        let expected = uncast(kernel, kernel[exchange].args[1]);
        Some(Retry { kernel, cfg, of, header: loops[of].header, blocks, exchange, expected })
    };
    let within = |&block: &Block| kernel[block].body.iter().filter_map(move |&value| retry(block, value));
    cfg.order.iter().flat_map(within).collect()
}

fn uncast(kernel: &Function, value: Value) -> Value {
    let source = |&value: &Value| matches!(kernel[value].op, Op::Cast(_)).then(|| kernel[value].args[0]);
    successors(Some(value), source).last().unwrap_or(value)
}

impl Retry<'_> {
    /// Whether it goes round only when another item has changed the word, and so waits for nobody.
    pub fn is_lock_free(&self) -> bool {
        let latches = || self.cfg.predecessors(self.header).iter().filter(|it| self.blocks.contains(it));
        let guards = |(block, condition, leaves_if, _): (Block, Value, bool, &Edge)| {
            self.has_failed_if(condition, !leaves_if)
                && latches().all(|&latch| self.cfg.dominates(block, latch))
        };
        self.expects_what_it_saw() && self.exits().any(guards)
    }

    /// Whether what the exchange finds decides no more than when the loop ends, and what the word is to hold.
    pub fn keeps_to_itself(&self) -> bool {
        let (kernel, found) = (self.kernel, self.derived());
        let leaks = |&block: &Block| {
            let has_effect = |&&value: &&Value| matches!(kernel[value].op, Op::Store(_) | Op::Atomic(_));
            if self.blocks.contains(&block) {
                kernel[block]
                    .body
                    .iter()
                    .filter(has_effect)
                    .any(|it| *it != self.exchange && found.contains(it))
            } else {
                kernel.operands(block).any(|it| found.contains(&it))
            }
        };
        let first = self.exits().next().map(|(.., edge)| edge);
        self.exits().all(|(_, condition, _, edge)| found.contains(&condition) && Some(edge) == first)
            && !self.cfg.order.iter().any(leaks)
    }

    /// Each with its block, its condition, and the truth for which it is taken.
    fn exits(&self) -> impl Iterator<Item = (Block, Value, bool, &Edge)> {
        self.blocks.iter().filter_map(|&block| {
            let End::Branch { condition, edges } = &self.kernel[block].end else { return None };
            let way = edges.iter().position(|edge| !self.blocks.contains(&edge.to))?;
            Some((block, *condition, way == 0, &edges[way]))
        })
    }

    fn has_failed_if(&self, condition: Value, truth: bool) -> bool {
        let inst = &self.kernel[condition];
        match (&inst.op, truth) {
            (Op::Compare(Compare::Ne | Compare::FNe), true)
            | (Op::Compare(Compare::Eq | Compare::FEq), false) => {
                let compared = BTreeSet::from_iter(inst.args.iter().map(|&it| uncast(self.kernel, it)));
                compared == [self.exchange, self.expected].into()
            }
            (Op::Binary { op: Binary::And, .. }, true) | (Op::Binary { op: Binary::Or, .. }, false) => {
                inst.args.iter().any(|&part| self.has_failed_if(part, truth))
            }
            _ => false,
        }
    }

    /// In this turn of the loop, or by the exchange of the last.
    fn expects_what_it_saw(&self) -> bool {
        let (kernel, header) = (self.kernel, self.header);
        let is_look = |value: Value| {
            let is_inside = self.blocks.iter().any(|&block| kernel[block].body.contains(&value));
            is_inside && matches!(kernel[value].op, Op::Load(_) | Op::Atomic(_))
        };
        let Some(at) = kernel[header].params.iter().position(|&it| it == self.expected) else {
            return is_look(self.expected);
        };
        let edges = self.blocks.iter().flat_map(|&block| kernel[block].end.edges());
        edges.filter(|edge| edge.to == header).all(|edge| is_look(uncast(kernel, edge.args[at])))
    }

    /// All that is computed from what the word held.
    fn derived(&self) -> BTreeSet<Value> {
        let (kernel, mut found, mut known) = (self.kernel, BTreeSet::from([self.exchange]), 0);
        let mut inside = self.blocks.iter().flat_map(|&block| kernel[block].values());
        found.extend(inside.find(|&value| value == self.expected && kernel.constant(value).is_none()));
        while std::mem::replace(&mut known, found.len()) < found.len() {
            for &block in &self.cfg.order {
                let computed = kernel[block]
                    .body
                    .iter()
                    .flat_map(|&to| kernel[to].args.iter().map(move |from| (from, to)));
                let edges = kernel[block].end.edges().iter();
                let passed =
                    edges.flat_map(|edge| edge.args.iter().zip(kernel[edge.to].params.iter().copied()));
                for (from, to) in computed.chain(passed) {
                    found.extend(found.contains(from).then_some(to));
                }
            }
        }
        found
    }
}
