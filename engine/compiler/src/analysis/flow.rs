//! Lets sets of facts flow from the operands of instructions to their results, and along edges.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::{Cfg, incoming};
use crate::ir::{Function, Op, Value};

/// One round, and whether any set grew in it. A block's parameter gains all that its arguments have, and any
/// other value what `visit` gives.
pub fn spread<A, Fact: Copy + Ord>(
    function: &Function,
    cfg: &Cfg,
    analysis: &mut A,
    sets: fn(&mut A) -> &mut SecondaryMap<Value, BTreeSet<Fact>>,
    visit: impl Fn(&mut A, Value) -> BTreeSet<Fact>,
) -> bool {
    let mut has_grown = false;
    for &block in &cfg.order {
        for (index, value) in function[block].values().enumerate() {
            let found = match function[value].op {
                Op::Param if block != function.entry => {
                    let (sets, edges) = (&*sets(analysis), incoming(function, cfg, block));
                    edges.flat_map(|(_, edge)| &sets[edge.args[index]]).copied().collect()
                }
                _ => visit(analysis, value),
            };
            let set = &mut sets(analysis)[value];
            found.into_iter().for_each(|fact| has_grown |= set.insert(fact));
        }
    }
    has_grown
}
