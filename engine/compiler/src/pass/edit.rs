//! Tools that the passes share to change a function.

use std::collections::HashMap;
use std::mem::take;

use cranelift_entity::SecondaryMap;

use crate::analysis::Cfg;
use crate::ir::{Access, Binary, Block, Cast, Edge, Elem, End, Function, Op, Place, Ty, Value};

/// Appends instructions to a block.
pub struct Builder<'a> {
    pub function: &'a mut Function,
    pub block: Block,
    pub place: Option<Place>,
}

impl<'a> Builder<'a> {
    pub fn new(function: &'a mut Function, block: Block) -> Self {
        Self { function, block, place: None }
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.function[value].ty
    }

    pub fn keep(&mut self, value: Value) {
        self.function.blocks[self.block].body.push(value);
    }

    /// Gives `value` a new meaning, and appends it.
    pub fn redefine(&mut self, value: Value, op: Op, args: &[Value]) {
        let inst = &mut self.function.insts[value];
        (inst.op, inst.args) = (op, args.into());
        self.keep(value);
    }

    pub fn emit(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        self.function.append(self.block, op, args, ty, self.place)
    }

    pub fn constant(&mut self, bits: u64, ty: Ty) -> Value {
        let lane = self.emit(Op::Const(bits & ty.elem.mask()), &[], ty.lane());
        self.build(&vec![lane; ty.lanes.into()])
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(Op::binary(op), &[a, b], self.ty(a))
    }

    pub fn with_constant(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let b = self.constant(bits, self.ty(a));
        self.binary(op, a, b)
    }

    /// One lane stands for itself.
    pub fn build(&mut self, lanes: &[Value]) -> Value {
        match *lanes {
            [only] => only,
            _ => self.emit(Op::Build, lanes, Ty { lanes: lanes.len() as u8, ..self.ty(lanes[0]) }),
        }
    }

    pub fn lanes(&mut self, value: Value) -> Vec<Value> {
        match self.ty(value) {
            Ty { lanes: 1, .. } => vec![value],
            ty => (0..ty.lanes).map(|lane| self.emit(Op::Extract(lane), &[value], ty.lane())).collect(),
        }
    }

    /// Loads from `offset` bytes past a pointer that `access` describes.
    pub fn load_at(&mut self, pointer: Value, offset: u64, access: Access, elem: Elem) -> Value {
        let (pointer, access) = self.step(pointer, offset, access);
        self.emit(Op::Load(access), &[pointer], Ty::scalar(elem))
    }

    pub fn store_at(&mut self, pointer: Value, offset: u64, access: Access, value: Value) {
        let (pointer, access) = self.step(pointer, offset, access);
        self.emit(Op::Store(access), &[pointer, value], Ty::VOID);
    }

    fn step(&mut self, pointer: Value, offset: u64, access: Access) -> (Value, Access) {
        let bytes = self.constant(offset, Ty::I64);
        let align = 1 << (access.align.max(1) | offset).trailing_zeros();
        (self.emit(Op::PtrAdd, &[pointer, bytes], self.ty(pointer)), Access { align, ..access })
    }

    /// The scalar at `offset` in memory that holds `parts`, each at its own offset. They cover it.
    pub fn reinterpret(&mut self, parts: &[(u64, Value)], offset: u64, elem: Elem) -> Value {
        let whole = Elem::int(elem.bytes());
        let mut joined = None;
        for &(at, part) in parts {
            let own = self.ty(part).elem;
            if (at, own) == (offset, elem) {
                return part;
            }
            if at < offset + elem.bytes() && offset < at + own.bytes() {
                let bits = self.convert(part, Elem::int(own.bytes()));
                let bits = self.with_constant(Binary::LShr, bits, 8 * offset.saturating_sub(at));
                let bits = self.convert(bits, whole);
                let bits = self.with_constant(Binary::Shl, bits, 8 * at.saturating_sub(offset));
                joined = Some(joined.map_or(bits, |joined| self.binary(Binary::Or, joined, bits)));
            }
        }
        let joined = joined.unwrap_or_else(|| self.constant(0, Ty::scalar(whole)));
        self.convert(joined, elem)
    }

    /// The scalar at any offset in memory that is filled with `byte`.
    pub fn repeat_byte(&mut self, byte: Value, elem: Elem) -> Value {
        let wide = self.convert(byte, Elem::int(elem.bytes()));
        let bits = self.with_constant(Binary::Mul, wide, u64::MAX / 0xff);
        self.convert(bits, elem)
    }

    /// Keeps the low bits. One side is an integer, and if the other is not, they are of one size.
    fn convert(&mut self, value: Value, to: Elem) -> Value {
        let cast = match self.ty(value).elem {
            from if from == to => return value,
            Elem::Ptr(_) => Cast::PtrToInt,
            _ if to.is_ptr() => Cast::IntToPtr,
            from if from.bits() == to.bits() => Cast::Bits,
            from if from.bits() < to.bits() => Cast::ZExt,
            _ => Cast::Trunc,
        };
        self.emit(Op::Cast(cast), &[value], Ty::scalar(to))
    }

    /// Ends the block, and goes on in `next`.
    pub fn end(&mut self, end: End, next: Block) {
        self.function.blocks[self.block].end = end;
        self.block = next;
    }

    /// Empties the block and has `each` append what takes the place of each instruction. The block's end goes
    /// to wherever the builder is afterwards.
    pub fn refill(&mut self, mut each: impl FnMut(&mut Self, Value)) {
        let data = &mut self.function.blocks[self.block];
        let (body, end) = (take(&mut data.body), take(&mut data.end));
        for value in body {
            self.place = self.function[value].place;
            each(self, value);
        }
        self.function.blocks[self.block].end = end;
    }
}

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
