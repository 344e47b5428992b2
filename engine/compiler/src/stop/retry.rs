//! Loops that update a word by compare-and-exchange until no other work-item comes between.

use std::collections::BTreeSet;
use std::iter::successors;

use crate::analysis::{Cfg, Loop, Loops};
use crate::ir::{Atomic, Block, Function, Op, Value};

/// One of them. It goes round only when another item has got on, so it waits for nobody.
pub struct Retry {
    pub of: Loop,
    pub exchange: Value,
    /// What the word was seen to hold before the exchange.
    look: Value,
}

pub fn retries(kernel: &Function, cfg: &Cfg, loops: &Loops) -> Vec<Retry> {
    let retry = |block: Block, exchange: Value| {
        let of =
            loops.innermost(block).filter(|_| kernel[exchange].op == Op::Atomic(Atomic::CompareExchange))?;
        let uncast = |&value: &Value| matches!(kernel[value].op, Op::Cast(_)).then(|| kernel[value].args[0]);
        let look = successors(Some(kernel[exchange].args[1]), uncast).last()?;
        let mut inside = cfg.order.iter().filter(|&&it| loops.contains(of, it));
        let is_fresh = matches!(kernel[look].op, Op::Param | Op::Load(_) | Op::Atomic(_))
            && inside.any(|&it| kernel[it].values().any(|value| value == look));
        let mut latches = cfg.predecessors(loops[of].header).iter().filter(|&&it| loops.contains(of, it));
        (is_fresh && latches.all(|&latch| cfg.dominates(block, latch))).then_some(Retry {
            of,
            exchange,
            look,
        })
    };
    let within = |&block: &Block| kernel[block].body.iter().filter_map(move |&value| retry(block, value));
    cfg.order.iter().flat_map(within).collect()
}

impl Retry {
    /// Whether what the word held is used for more than its update.
    pub fn draws(&self, kernel: &Function, cfg: &Cfg, loops: &Loops) -> bool {
        let found = self.derived(kernel, cfg);
        cfg.order.iter().any(|&block| {
            let is_inside = loops.contains(self.of, block);
            let has_effect = |value: Value| matches!(kernel[value].op, Op::Store(_) | Op::Atomic(_));
            let leaks =
                |&value: &Value| value != self.exchange && has_effect(value) && found.contains(&value);
            kernel[block].body.iter().any(leaks)
                || !is_inside && kernel.operands(block).any(|it| found.contains(&it))
        })
    }

    fn derived(&self, kernel: &Function, cfg: &Cfg) -> BTreeSet<Value> {
        let (mut found, mut known) = (BTreeSet::from([self.exchange, self.look]), 0);
        while std::mem::replace(&mut known, found.len()) < found.len() {
            for &block in &cfg.order {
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
