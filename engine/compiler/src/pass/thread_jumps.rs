//! Where a block only branches on its parameter, lets an edge that passes a constant go straight on.
//! That is how clang writes `i < n && a[i]`, and it hides the bound of a loop.

use cranelift_entity::SecondaryMap;

use crate::analysis::Cfg;
use crate::ir::{End, Function, Value};

pub fn thread_jumps(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let mut uses = SecondaryMap::<Value, u32>::new();
    cfg.operands(function).for_each(|value| uses[value] += 1);
    let mut changed = false;
    for &block in &cfg.order[1..] {
        // A way past a loop's header would be a second way into the loop.
        if let End::Branch { condition, edges } = function[block].end.clone()
            && function[block].values().eq([condition])
            && function[block].body.is_empty()
            && uses[condition] == 1
            && !cfg.predecessors(block).iter().any(|&from| cfg.is_back_edge(from, block))
        {
            for &from in cfg.predecessors(block) {
                let mut end = std::mem::take(&mut function.blocks[from].end);
                for edge in end.edges_mut().iter_mut().filter(|edge| edge.to == block) {
                    if let Some(truth) = function.constant(edge.args[0]) {
                        *edge = edges[usize::from(truth == 0)].clone();
                        changed = true;
                    }
                }
                function.blocks[from].end = end;
            }
        }
    }
    changed
}
