//! Undoes an optimiser's widening of a counter that is only ever truncated again. A stride survives the
//! wrapping of 32 bits, and not an extension in each iteration.

use std::mem::take;

use cranelift_entity::EntitySet;

use crate::analysis::Cfg;
use crate::ir::{Cast, Function, Op, Ty};

pub fn narrow_params(function: &mut Function) -> bool {
    let (cfg, mut needed_whole, mut narrowed) = (Cfg::new(function), EntitySet::new(), EntitySet::new());
    for &block in &cfg.order {
        let insts = function[block].body.iter().map(|&value| &function[value]);
        let others = insts.filter(|inst| inst.op != Op::Cast(Cast::Trunc) || inst.ty != Ty::I32);
        needed_whole
            .extend(others.flat_map(|inst| inst.args.iter().copied()).chain(function[block].end.operands()));
    }
    let params = cfg.order[1..].iter().flat_map(|&block| function[block].params.iter().copied());
    narrowed.extend(params.filter(|&param| function[param].ty == Ty::I64 && !needed_whole.contains(param)));
    // Its truncations now change nothing, and fold away.
    narrowed.iter().for_each(|param| function.insts[param].ty = Ty::I32);
    for &block in &cfg.order {
        let mut end = take(&mut function.blocks[block].end);
        for edge in end.edges_mut() {
            for (arg, param) in edge.args.iter_mut().zip(function[edge.to].params.clone()) {
                if narrowed.contains(param) {
                    *arg =
                        function.append(block, Op::Cast(Cast::Trunc), &[*arg], Ty::I32, function[*arg].place);
                }
            }
        }
        function.blocks[block].end = end;
    }
    !narrowed.is_empty()
}
