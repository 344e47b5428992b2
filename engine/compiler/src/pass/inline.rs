//! Replaces every call in a kernel with the body of its callee, and drops the other functions.

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};

use super::edit::{Builder, Copies};
use crate::CompileError;
use crate::analysis::Cfg;
use crate::ir::{Block, Edge, End, Function, FunctionId, Module, Op, Ty, Value};

/// A few nested helpers can double a kernel many times over.
const MOST_INSTRUCTIONS: usize = 1_000_000;

/// The functions are compact.
pub fn inline_calls(module: &mut Module) -> Result<(), CompileError> {
    let mut sizes = SecondaryMap::new();
    let mut kernels = PrimaryMap::new();
    for (id, kernel) in module.kernels() {
        measure(module, id, &mut sizes)?;
        kernels.push(expand(module, kernel.clone()));
    }
    module.functions = kernels;
    Ok(())
}

/// Finds the sizes that `root` and its callees will have, and refuses those that have none or too large a one.
fn measure(
    module: &Module,
    root: FunctionId,
    sizes: &mut SecondaryMap<FunctionId, Option<usize>>,
) -> Result<(), CompileError> {
    let frame = |id: FunctionId| {
        let function = &module.functions[id];
        let calls = function.insts.values().filter_map(|inst| match inst.op {
            Op::Call(callee) => Some((callee, inst)),
            _ => None,
        });
        (id, function.insts.len() + function.blocks.len(), calls.peekable())
    };
    let (mut stack, mut entered) = (vec![frame(root)], EntitySet::new());
    entered.insert(root);
    while let Some((id, size, calls)) = stack.last_mut() {
        let Some(&(callee, call)) = calls.peek() else {
            sizes[*id] = Some(*size);
            stack.pop();
            continue;
        };
        let place = || module.describe_or(call.place, &module.functions[*id].name);
        let refuse = |what| Err(CompileError::Unsupported { place: place(), what });
        match sizes[callee] {
            Some(more) if *size + more > MOST_INSTRUCTIONS => {
                return refuse(format!(
                    "a kernel of more than {MOST_INSTRUCTIONS} instructions, counting each call in full"
                ));
            }
            Some(more) => {
                *size += more;
                calls.next();
            }
            None if entered.insert(callee) => stack.push(frame(callee)),
            None => {
                return refuse(format!("recursion, as in this call of `{}`", module.functions[callee].name));
            }
        }
    }
    Ok(())
}

fn expand(module: &Module, mut kernel: Function) -> Function {
    let (mut pending, mut allocas) = (Cfg::new(&kernel).order, Vec::new());
    while let Some(block) = pending.pop() {
        Builder::new(&mut kernel, block).refill(|builder, value| match builder.function[value].op {
            Op::Call(callee) => pending.extend(splice(builder, value, &module.functions[callee])),
            Op::Alloca { .. } => allocas.push(value),
            _ => builder.keep(value),
        });
    }
    kernel.blocks[kernel.entry].body.splice(0..0, allocas);
    kernel
}

/// Jumps to a copy of the callee, and goes on in the block that it returns to. Gives the blocks of the copy.
fn splice(builder: &mut Builder, call: Value, callee: &Function) -> Vec<Block> {
    let kernel = &mut *builder.function;
    let originals: Vec<_> = callee.blocks.keys().collect();
    let mut copies = Copies::default();
    copies.copy_blocks(callee, &originals, kernel);
    for &value in copies.values.values() {
        kernel.insts[value].place = kernel[value].place.or(builder.place);
    }

    let after = kernel.add_block();
    let blocks: Vec<_> = originals.iter().map(|&block| copies.block(block)).collect();
    for &block in &blocks {
        if let End::Return(result) = kernel[block].end {
            kernel.blocks[block].end = End::Jump(Edge { to: after, args: result.into_iter().collect() });
        }
    }
    let args = std::mem::take(&mut kernel.insts[call].args).to_vec();
    if callee.result != Ty::VOID {
        kernel.insts[call].op = Op::Param;
        kernel.blocks[after].params.push(call);
    }
    builder.end(End::Jump(Edge { to: copies.block(callee.entry), args }), after);
    blocks
}
