//! Moves what does not change out of a loop's test, such as the load in `j < row_end[i]`. A back end's
//! compiler cannot, once the load has a mask. The test always runs, so nothing is run in vain.

use std::collections::HashSet;
use std::mem::{replace, take};

use crate::analysis::{Cfg, Loops, homes};
use crate::ir::{Block, Edge, End, Function, Op, Ty};

pub fn hoist_from_headers(function: &mut Function) {
    let cfg = Cfg::new(function);
    let (loops, mut homes) = (Loops::new(function, &cfg), homes(function, &cfg));
    for (id, data) in loops.iter() {
        let entries = cfg.predecessors(data.header).iter().filter(|&&from| !loops.contains(id, from));
        let (&[&from], Some(written)) = (&Vec::from_iter(entries)[..], written(function, &data.blocks))
        else {
            continue;
        };
        let mut hoisted = Vec::new();
        let mut body = take(&mut function.blocks[data.header].body);
        body.retain(|&value| {
            let inst = &function[value];
            let is_steady = match inst.op {
                Op::Load(_) => !written.contains(&function[inst.args[0]].ty),
                _ => function.is_cheap(value),
            };
            let is_outside = |&arg| homes[arg].is_none_or(|home| !loops.contains(id, home));
            let moves = is_steady && inst.ty.lanes == 1 && inst.args.iter().all(is_outside);
            if moves {
                homes[value] = Some(from);
                hoisted.push(value);
            }
            !moves
        });
        function.blocks[data.header].body = body;
        if !hoisted.is_empty() {
            let before = split_edge(function, from, data.header);
            function.blocks[before].body = hoisted;
        }
    }
}

/// The types of the pointers that the blocks store through, if they have no other effects.
fn written(function: &Function, blocks: &[Block]) -> Option<HashSet<Ty>> {
    let insts = blocks.iter().flat_map(|&block| &function[block].body).map(|&value| &function[value]);
    let effects = insts.filter(|inst| inst.op.has_effect() && inst.op != Op::Mark);
    effects.map(|inst| matches!(inst.op, Op::Store(_)).then(|| function[inst.args[0]].ty)).collect()
}

/// There is one such edge.
fn split_edge(function: &mut Function, from: Block, to: Block) -> Block {
    let between = function.add_block();
    if let Some(edge) = function.blocks[from].end.edges_mut().iter_mut().find(|edge| edge.to == to) {
        function.blocks[between].end = End::Jump(replace(edge, Edge::to(between)));
    }
    between
}
