//! Keeps values simple inside a loop although they are used after it.
//!
//! Lanes may leave a loop at different times, so a value that is used after it needs a vector. That would
//! make a counter or an address a vector inside the loop too, and turn plain loads into gathers.

use cranelift_entity::SecondaryMap;

use crate::analysis::{Cfg, Loops, Shape, Shapes, homes};
use crate::ir::{Block, Function, Op, Ty, Value};

/// Moves what is the same in every iteration ahead of its loop.
pub fn hoist_invariants(function: &mut Function) {
    let cfg = Cfg::new(function);
    let (loops, mut homes) = (Loops::new(function, &cfg), homes(function, &cfg));
    for (id, data) in loops.iter() {
        let Some(ahead) = cfg.dominator(data.header).filter(|&ahead| loops.innermost(ahead) == data.parent)
        else {
            continue;
        };
        for &block in data.blocks.iter().filter(|&&block| loops.innermost(block) == Some(id)) {
            for value in std::mem::take(&mut function.blocks[block].body) {
                let inst = &function[value];
                let is_outside = |&arg: &Value| homes[arg].is_some_and(|home| !loops.contains(id, home));
                let moves =
                    inst.op.is_pure() && !matches!(inst.op, Op::Host(_)) && inst.args.iter().all(is_outside);
                let home = if moves { ahead } else { block };
                if moves {
                    function.insts[value].op.allow_wrapping();
                }
                function.blocks[home].body.push(value);
                homes[value] = Some(home);
            }
        }
    }
}

/// Lets the uses after a loop read a copy, for each value that this saves from being varying.
pub fn copy_for_later(function: &mut Function, shapes_of: impl Fn(&Function, &Cfg) -> Shapes) {
    let mut trial = function.clone();
    insert_copies(&mut trial, |_| true);
    if trial.insts.len() > function.insts.len() {
        let cfg = Cfg::new(function);
        let (before, after) = (shapes_of(function, &cfg), shapes_of(&trial, &cfg));
        insert_copies(function, |value| before[value] == Shape::Varying && after[value] != Shape::Varying);
    }
}

fn insert_copies(function: &mut Function, wants_copy: impl Fn(Value) -> bool) {
    let cfg = Cfg::new(function);
    let (loops, homes) = (Loops::new(function, &cfg), homes(function, &cfg));
    let is_after = |value: Value, user: Block| {
        homes[value].and_then(|home| loops.innermost(home)).is_some_and(|id| !loops.contains(id, user))
    };
    let mut copies = SecondaryMap::<Value, Option<Value>>::new();
    for &block in &cfg.order {
        for value in function.operands(block).collect::<Vec<_>>() {
            let is_due =
                is_after(value, block) && copies[value].is_none() && function.constant(value).is_none();
            if let Some(home) = homes[value].filter(|_| is_due && wants_copy(value)) {
                let always = function.append(home, Op::Const(1), &[], Ty::BOOL, None);
                let ty = function[value].ty;
                copies[value] = Some(function.append(home, Op::Select, &[always, value, value], ty, None));
            }
        }
        let renamed = |value| copies[value].filter(|_| is_after(value, block)).unwrap_or(value);
        for &value in &function.blocks[block].body {
            function.insts[value].args.iter_mut().for_each(|arg| *arg = renamed(*arg));
        }
        function.blocks[block].end.map_operands(renamed);
    }
}
