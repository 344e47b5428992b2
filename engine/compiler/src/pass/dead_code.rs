//! Removes the instructions and block parameters that no effect and no branch depends on.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::edit::retain_params;
use crate::analysis::{Cfg, incoming};
use crate::ir::{Block, End, Function, Op, Value};

pub fn remove_dead_code(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut params = SecondaryMap::<Value, Option<(Block, usize)>>::new();
    let mut pending = Vec::new();
    for &block in &cfg.order {
        let data = &function[block];
        data.params.iter().enumerate().for_each(|(index, &param)| params[param] = Some((block, index)));
        // The regions of a kernel agree on their private memory, used or not.
        let stays = |op: &Op| op.has_effect() || matches!(op, Op::Alloca { .. });
        pending.extend(data.body.iter().filter(|&&value| stays(&function[value].op)));
        if let End::Branch { condition: value, .. } | End::Return(Some(value)) = data.end {
            pending.push(value);
        }
    }
    let mut needed = EntitySet::new();
    while let Some(value) = pending.pop() {
        match params[value] {
            _ if !needed.insert(value) => {}
            Some((block, index)) => {
                pending.extend(incoming(function, &cfg, block).map(|(_, edge)| edge.args[index]))
            }
            None => pending.extend(&function[value].args),
        }
    }
    retain_params(function, &cfg, |param| needed.contains(param));
    cfg.order.iter().for_each(|&block| function.blocks[block].body.retain(|&value| needed.contains(value)));
}
