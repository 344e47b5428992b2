//! Loops that repeat a compare-and-exchange: to update a word until no other work-item comes between, or to take a lock.

use std::collections::BTreeSet;
use std::iter::successors;

use cranelift_entity::SecondaryMap;

use crate::analysis::{Cfg, Loop, LoopData, Loops, incoming, spread};
use crate::ir::{Atomic, Binary, Block, Compare, Edge, End, Function, Op, Value};

/// An exchange, with the innermost loop around it.
pub struct Retry<'a> {
    kernel: &'a Function,
    cfg: &'a Cfg,
    pub of: Loop,
    body: &'a LoopData,
    pub exchange: Value,
    expected: Value,
}

pub fn retries<'a>(kernel: &'a Function, cfg: &'a Cfg, loops: &'a Loops) -> Vec<Retry<'a>> {
    let retry = |block: Block, exchange: Value| {
        let of =
            loops.innermost(block).filter(|_| kernel[exchange].op == Op::Atomic(Atomic::CompareExchange))?;
        let expected = uncast(kernel, kernel[exchange].args[1]);
        Some(Retry { kernel, cfg, of, body: &loops[of], exchange, expected })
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
        let guards = |(block, condition, leaves_if, _): (Block, Value, bool, &Edge)| {
            self.has_failed_if(condition, !leaves_if)
                && self.back_edges().all(|(latch, _)| self.cfg.dominates(block, latch))
        };
        self.expects_what_it_saw() && self.exits().any(guards)
    }

    /// Whether what the exchange finds decides no more than when the loop ends, and what the word is to hold.
    pub fn keeps_to_itself(&self) -> bool {
        let (kernel, found) = (self.kernel, self.derived());
        let leaks = |&block: &Block| {
            let has_effect = |&&value: &&Value| matches!(kernel[value].op, Op::Store(_) | Op::Atomic(_));
            if self.body.blocks.contains(&block) {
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
            && !found.contains(&kernel[self.exchange].args[0])
            && !self.cfg.order.iter().any(leaks)
    }

    /// Each with its block, its condition, and the truth for which it is taken.
    fn exits(&self) -> impl Iterator<Item = (Block, Value, bool, &Edge)> {
        self.body.exits.iter().filter_map(|&(from, to)| {
            let End::Branch { condition, edges } = &self.kernel[from].end else { return None };
            let way = edges.iter().position(|edge| edge.to == to)?;
            Some((from, *condition, way == 0, &edges[way]))
        })
    }

    fn back_edges(&self) -> impl Iterator<Item = (Block, &Edge)> {
        incoming(self.kernel, self.cfg, self.body.header).filter(|(from, _)| self.body.blocks.contains(from))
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

    /// Of that very word: in this turn of the loop, or by the exchange of the last.
    fn expects_what_it_saw(&self) -> bool {
        let (kernel, header) = (self.kernel, self.body.header);
        let is_look = |value: Value| {
            let is_inside = self.body.blocks.iter().any(|&block| kernel[block].body.contains(&value));
            let word = |access: Value| uncast(kernel, kernel[access].args[0]);
            is_inside
                && matches!(kernel[value].op, Op::Load(_) | Op::Atomic(_))
                && word(value) == word(self.exchange)
        };
        let Some(at) = kernel[header].params.iter().position(|&it| it == self.expected) else {
            return is_look(self.expected);
        };
        self.back_edges().all(|(_, edge)| is_look(uncast(kernel, edge.args[at])))
    }

    /// All that is computed from what the word held, or from the number of turns, which depends on that.
    fn derived(&self) -> BTreeSet<Value> {
        let (kernel, mut held) = (self.kernel, SecondaryMap::<Value, BTreeSet<()>>::new());
        let mut inside = self.body.blocks.iter().flat_map(|&block| kernel[block].values());
        let seen = inside.find(|&value| value == self.expected && kernel.constant(value).is_none());
        let carried = kernel[self.body.header].params.iter().copied();
        for root in seen.into_iter().chain([self.exchange]).chain(carried) {
            held[root].insert(());
        }
        let inherit = |held: &mut SecondaryMap<Value, BTreeSet<()>>, value: Value| {
            kernel[value].args.iter().flat_map(|&arg| &held[arg]).copied().collect()
        };
        while spread(kernel, self.cfg, &mut held, |it| it, inherit) {}
        held.keys().filter(|&value| !held[value].is_empty()).collect()
    }
}
