//! Makes a function of one region.

use super::carried::Carried;
use super::cuts::Cuts;
use super::slots::Slots;
use crate::ir::{Edge, End, Function, Inst, Op, Region, Ty};
use crate::pass::edit::{Copies, compact};
use crate::pass::ssa::Variables;
use crate::pass::{make_reducible, simplify};

pub fn extract(kernel: &Function, cuts: &Cuts, carried: &Carried, slots: &Slots, region: Region) -> Function {
    let extent = &cuts.regions[region];
    let mut function =
        Function { kernel: kernel.kernel.clone(), ..Function::new(&kernel.name, kernel.result) };
    let mut copies = Copies::default();
    copies.copy_blocks(kernel, &[kernel.entry], &mut function);
    let entry = copies.block(kernel.entry);
    function.entry = entry;

    let mut restored = Vec::new();
    for &value in &carried.needed[region] {
        let Inst { op, args, ty, place } = &kernel[value];
        let copy = match slots.of.get(&value) {
            Some(&slot) => function.append(entry, Op::LoadSlot(slot), &[], *ty, None),
            None => {
                let args: Vec<_> = args.iter().map(|&arg| copies.value(arg)).collect();
                function.append(entry, op.clone(), &args, *ty, *place)
            }
        };
        copies.values.insert(value, copy);
        restored.push((value, copy));
    }
    copies.copy_blocks(kernel, &extent.blocks, &mut function);
    function.blocks[entry].end = End::Jump(Edge::to(copies.block(extent.start)));

    for &block in &extent.blocks {
        if let Some(next) = cuts.after(kernel, block) {
            let block = copies.block(block);
            function.blocks[block].end = End::Cut(next);
            for value in carried.saved(next) {
                function.append(
                    block,
                    Op::StoreSlot(slots.of[&value]),
                    &[copies.value(value)],
                    Ty::VOID,
                    None,
                );
            }
        }
    }

    // In a loop, a value may be restored at the start and also computed anew on the way.
    let mut variables = Variables::default();
    for (value, restored) in restored.into_iter().filter(|&(value, copy)| copies.value(value) != copy) {
        variables.assign(copies.value(value), copies.value(value));
        variables.assign(copies.value(value), restored);
    }
    variables.resolve(&mut function);
    // A region that starts inside a loop may enter what is left of it at several blocks.
    make_reducible(&mut function);
    simplify(&mut function);
    drop_idle_stores(&mut function);
    simplify(&mut function);
    compact(&mut function);
    function
}

/// Those that would put back what the slot holds.
fn drop_idle_stores(function: &mut Function) {
    let insts = &function.insts;
    for data in function.blocks.values_mut() {
        data.body.retain(|&value| match insts[value].op {
            Op::StoreSlot(slot) => insts[insts[value].args[0]].op != Op::LoadSlot(slot),
            _ => true,
        });
    }
}
