//! In a loop with a barrier, rewrites a counter such as `for (i = id; ...; i += size)` as its start plus
//! the distance that it has gone. The distance is uniform, and the start does not change.

use cranelift_entity::SecondaryMap;

use crate::analysis::{Cfg, Loops, Shapes, incoming, upper_bounds};
use crate::ir::{Binary, Block, Function, Op, Ty, Value};
use crate::pass::edit::Builder;
use crate::pass::{simplify, the_only};

struct Counter {
    header: Block,
    index: usize,
    start: Value,
    /// The instructions that lead from one iteration's value to the next, each with a uniform second operand.
    steps: Vec<(Op, Value)>,
}

pub fn share_counters(kernel: &mut Function) {
    share_counters_if(kernel, |waits, _| waits);
}

/// Those for which `is_wanted` holds. It gets whether the loop has a barrier, and the counter.
pub fn share_counters_if(kernel: &mut Function, is_wanted: impl Fn(bool, Value) -> bool) {
    let cfg = Cfg::new(kernel);
    let (loops, shapes) = (Loops::new(kernel, &cfg), Shapes::new(kernel, &cfg, |_| None));
    let has_barrier = |&block: &Block| {
        kernel[block].body.iter().any(|&value| matches!(kernel[value].op, Op::Barrier { .. }))
    };
    let mut counters = Vec::new();
    for (_, data) in loops.iter() {
        let (params, waits) = (&kernel[data.header].params, data.blocks.iter().any(has_barrier));
        let indices = (0..params.len()).filter(|&index| is_wanted(waits, params[index]));
        counters.extend(indices.filter_map(|index| recognize(kernel, &cfg, &shapes, data.header, index)));
    }
    if !counters.is_empty() {
        let bounds = upper_bounds(kernel, &cfg);
        counters.iter().for_each(|counter| rewrite(kernel, &cfg, &bounds, counter));
        simplify(kernel);
    }
}

fn recognize(kernel: &Function, cfg: &Cfg, shapes: &Shapes, header: Block, index: usize) -> Option<Counter> {
    let param = Some(kernel[header].params[index]).filter(|&param| !shapes.is_uniform(param))?;
    let only_arg = |back: bool| {
        let edges = incoming(kernel, cfg, header).filter(|&(from, _)| cfg.is_back_edge(from, header) == back);
        the_only(edges.map(|(_, edge)| edge.args[index]))
    };
    let (start, mut next, mut steps) = (only_arg(false)?, only_arg(true)?, Vec::new());
    while next != param {
        let inst = &kernel[next];
        let (earlier, step) = match (&inst.op, &inst.args[..]) {
            (Op::Binary { op: Binary::Add, .. }, &[a, b]) if shapes.is_uniform(a) => (b, a),
            (Op::Binary { op: Binary::Add | Binary::Sub, .. } | Op::PtrAdd, &[a, b])
                if shapes.is_uniform(b) =>
            {
                (a, b)
            }
            _ => return None,
        };
        steps.push((inst.op.clone(), step));
        next = earlier;
    }
    Some(Counter { header, index, start, steps })
}

fn rewrite(kernel: &mut Function, cfg: &Cfg, bounds: &SecondaryMap<Value, u64>, counter: &Counter) {
    let &Counter { header, index, start, ref steps } = counter;
    let param = kernel[header].params[index];
    let elem = kernel[param].ty.elem;
    let ty = if elem.is_ptr() { Ty::I64 } else { Ty::scalar(elem) };
    let distance = kernel.create(Op::Param, &[], ty, None);
    kernel.blocks[header].params[index] = distance;

    for &from in cfg.predecessors(header) {
        let mut builder = Builder::new(kernel, from);
        let arg = match cfg.is_back_edge(from, header) {
            false => builder.constant(0, ty),
            true => steps.iter().fold(distance, |sum, (op, step)| match op {
                Op::Binary { op, .. } => builder.binary(*op, sum, *step),
                _ => builder.binary(Binary::Add, sum, *step),
            }),
        };
        let edges = kernel.blocks[from].end.edges_mut().iter_mut();
        edges.filter(|edge| edge.to == header).for_each(|edge| edge.args[index] = arg);
    }

    // If the counter only rises from a start that is not negative, the distance fits wherever the counter does.
    let is_natural = |value: Value| bounds[value] <= elem.mask() / 2;
    let rises = |(op, step): &(Op, Value)| {
        *op == Op::Binary { op: Binary::Add, no_signed_wrap: true } && is_natural(*step)
    };
    let no_signed_wrap = is_natural(start) && steps.iter().all(rises);
    let inst = &mut kernel.insts[param];
    inst.op = if elem.is_ptr() { Op::PtrAdd } else { Op::Binary { op: Binary::Add, no_signed_wrap } };
    inst.args = [start, distance][..].into();
    kernel.blocks[header].body.insert(0, param);
}
