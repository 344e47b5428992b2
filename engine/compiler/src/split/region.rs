//! Makes a function of one region.

use std::collections::HashSet;

use cranelift_entity::EntitySet;

use super::carried::Carried;
use super::cuts::{Cuts, Extent};
use super::slots::Slots;
use crate::ir::{Block, Edge, End, Function, Inst, Op, Region, Ty, Value};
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

    let exits = exits(kernel, cuts, carried, region);
    let mut restored = Vec::new();
    for value in to_restore(kernel, extent, carried, region, &exits) {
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

    for Exit { block, next, changed } in exits {
        let block = copies.block(block);
        function.blocks[block].end = End::Cut(next);
        for value in changed {
            function.append(block, Op::StoreSlot(slots.of[&value]), &[copies.value(value)], Ty::VOID, None);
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

/// A block that ends at a cut.
struct Exit {
    block: Block,
    next: Region,
    /// Of the values that are saved there, those that the region may have computed.
    changed: Vec<Value>,
}

fn exits(kernel: &Function, cuts: &Cuts, carried: &Carried, region: Region) -> Vec<Exit> {
    let blocks = &cuts.regions[region].blocks;
    let computed: HashSet<_> = blocks.iter().flat_map(|&block| kernel[block].values()).collect();
    let exit = |&block: &Block| {
        let next = cuts.after(kernel, block)?;
        Some(Exit {
            block,
            next,
            changed: carried.saved(next).filter(|value| computed.contains(value)).collect(),
        })
    };
    blocks.iter().filter_map(exit).collect()
}

/// What the region needs from those before it, less what only passes through.
fn to_restore(
    kernel: &Function,
    extent: &Extent,
    carried: &Carried,
    region: Region,
    exits: &[Exit],
) -> Vec<Value> {
    let mut used = EntitySet::new();
    used.extend(extent.blocks.iter().flat_map(|&block| kernel.operands(block)));
    used.extend(exits.iter().flat_map(|exit| exit.changed.iter().copied()));
    for &value in carried.needed[region].iter().rev() {
        if used.contains(value) && !carried.is_saved(value) {
            used.extend(kernel[value].args.iter().copied());
        }
    }
    carried.needed[region].iter().copied().filter(|&value| used.contains(value)).collect()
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
