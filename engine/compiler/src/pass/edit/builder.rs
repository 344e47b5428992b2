//! Shorthand for writing instructions.

use std::mem::take;

use crate::ir::{Access, Binary, Block, Cast, Compare, Elem, Function, Op, Place, Ty, Value};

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

    pub fn word(&mut self, bits: u64) -> Value {
        self.constant(bits, Ty::I32)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(op), &[a, b], Ty::BOOL)
    }

    pub fn equals(&mut self, value: Value, bits: u64) -> Value {
        let constant = self.constant(bits, self.ty(value));
        self.compare(Compare::Eq, value, constant)
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.emit(Op::Select, &[condition, yes, no], self.ty(yes))
    }

    pub fn cast(&mut self, cast: Cast, value: Value, to: Ty) -> Value {
        self.emit(Op::Cast(cast), &[value], to)
    }

    /// `pointer + index * size`, for an unsigned 32-bit index.
    pub fn index(&mut self, pointer: Value, index: Value, size: u64) -> Value {
        let index = self.cast(Cast::ZExt, index, Ty::I64);
        let bytes = self.with_constant(Binary::Mul, index, size);
        self.emit(Op::PtrAdd, &[pointer, bytes], self.ty(pointer))
    }

    pub fn advance(&mut self, pointer: Value, bytes: u64) -> Value {
        let bytes = self.constant(bytes, Ty::I64);
        self.emit(Op::PtrAdd, &[pointer, bytes], self.ty(pointer))
    }

    /// From an address that is aligned to the element.
    pub fn load(&mut self, pointer: Value, elem: Elem) -> Value {
        self.emit(Op::Load(Access { align: elem.bytes(), volatile: false }), &[pointer], Ty::scalar(elem))
    }

    pub fn store(&mut self, pointer: Value, value: Value) {
        let access = Access { align: self.ty(value).elem.bytes(), volatile: false };
        self.emit(Op::Store(access), &[pointer, value], Ty::VOID);
    }

    pub fn barrier(&mut self, global: bool) {
        self.emit(Op::Barrier { global }, &[], Ty::VOID);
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
        let align = 1 << (access.align.max(1) | offset).trailing_zeros();
        (self.advance(pointer, offset), Access { align, ..access })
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
