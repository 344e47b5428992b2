//! Tools that the passes share to change a function.

mod builder;
mod control;

use std::collections::HashMap;
use std::mem::take;

use cranelift_entity::SecondaryMap;

pub use self::builder::Builder;
use crate::Scalar;
use crate::analysis::Cfg;
use crate::ir::{Block, Edge, Elem, End, Function, KernelParam, Space, Ty, Value};

/// Refills every block, in reverse postorder.
pub fn rewrite(function: &mut Function, mut each: impl FnMut(&mut Builder, Value)) {
    for block in Cfg::new(function).order {
        Builder::new(function, block).refill(&mut each);
    }
}

/// What stands for each value and block of an original in its copy. All else stands for itself.
#[derive(Default)]
pub struct Copies {
    pub values: HashMap<Value, Value>,
    pub blocks: HashMap<Block, Block>,
}

impl Copies {
    pub fn value(&self, original: Value) -> Value {
        self.values.get(&original).copied().unwrap_or(original)
    }

    pub fn block(&self, original: Block) -> Block {
        self.blocks.get(&original).copied().unwrap_or(original)
    }

    pub fn copy_blocks(&mut self, from: &Function, blocks: &[Block], into: &mut Function) {
        for &block in blocks {
            self.blocks.insert(block, into.add_block());
            self.values
                .extend(from[block].values().map(|value| (value, into.insts.push(from[value].clone()))));
        }
        for &block in blocks {
            let mut data = from[block].clone();
            for value in data.params.iter_mut().chain(&mut data.body) {
                *value = self.value(*value);
                into.insts[*value].args.iter_mut().for_each(|arg| *arg = self.value(*arg));
            }
            data.end.map_operands(|value| self.value(value));
            data.end.edges_mut().iter_mut().for_each(|edge| edge.to = self.block(edge.to));
            into.blocks[self.block(block)] = data;
        }
    }
}

/// Frees what nothing reaches, and numbers the rest in order.
pub fn compact(function: &mut Function) {
    let order = Cfg::new(function).order;
    let mut old =
        Function { blocks: take(&mut function.blocks), insts: take(&mut function.insts), ..function.clone() };
    let (mut blocks, mut values) = (SecondaryMap::with_default(old.entry), SecondaryMap::new());
    for &block in &order {
        old[block].values().for_each(|value| values[value] = Some(function.insts.push(old[value].clone())));
        blocks[block] = function.blocks.push(take(&mut old.blocks[block]));
    }
    let renumber = |value: Value| values[value].unwrap_or(value);
    for data in function.blocks.values_mut() {
        data.params.iter_mut().chain(&mut data.body).for_each(|value| *value = renumber(*value));
        data.end.map_operands(renumber);
        data.end.edges_mut().iter_mut().for_each(|edge| edge.to = blocks[edge.to]);
    }
    function.insts.values_mut().flat_map(|inst| &mut inst.args).for_each(|arg| *arg = renumber(*arg));
    function.entry = blocks[old.entry];
}

/// Removes the other parameters of blocks, with their arguments. The function's own stay.
pub fn retain_params(function: &mut Function, cfg: &Cfg, keep: impl Fn(Value) -> bool) {
    for &block in &cfg.order {
        let mut end = take(&mut function.blocks[block].end);
        for Edge { to, args } in end.edges_mut() {
            let mut params = function[*to].params.iter();
            args.retain(|_| params.next().is_some_and(|&param| keep(param)));
        }
        function.blocks[block].end = end;
    }
    cfg.order[1..].iter().for_each(|&block| function.blocks[block].params.retain(|&param| keep(param)));
}

/// Appends a parameter to the kernel's signature: an integer or a vector of them, or a pointer to `uint`s in global memory.
pub fn add_kernel_param(kernel: &mut Function, name: &str, ty: Ty) -> Value {
    let element = match ty.elem {
        Elem::I64 => (Scalar::Ulong, ty.lanes),
        _ => (Scalar::Uint, ty.lanes),
    };
    let param = KernelParam {
        name: format!("clferry_{name}"),
        element: Some(element),
        align: 4,
        is_restrict: ty == Ty::ptr(Space::Global),
        ..KernelParam::default()
    };
    kernel.kernel.get_or_insert_default().params.push(param);
    kernel.add_param(kernel.entry, ty)
}

/// Gives the block a new sequel that takes over its end.
pub fn split_end(kernel: &mut Function, block: Block) -> Block {
    let sequel = kernel.add_block();
    kernel.blocks[sequel].end = std::mem::replace(&mut kernel.blocks[block].end, End::Jump(Edge::to(sequel)));
    sequel
}
