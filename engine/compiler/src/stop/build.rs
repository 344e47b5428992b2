//! Shorthand for writing structured code into a kernel.

use crate::Scalar;
use crate::ir::{
    Access, Binary, Block, Cast, Compare, Edge, Elem, End, Function, KernelParam, Op, Space, Ty, Value,
};
use crate::pass::edit::Builder;

impl Builder<'_> {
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

    /// Ends the block for good.
    pub fn close(&mut self, end: End) {
        self.function.blocks[self.block].end = end;
    }

    /// Takes `edge` if the condition holds, and else goes on here.
    pub fn leave_if(&mut self, condition: Value, edge: Edge) {
        let next = self.function.add_block();
        self.end(End::Branch { condition, edges: [edge, Edge::to(next)] }, next);
    }

    /// Gives the block that is entered if the condition holds. The other way goes on here.
    pub fn fork(&mut self, condition: Value) -> Block {
        let taken = self.function.add_block();
        self.leave_if(condition, Edge::to(taken));
        taken
    }

    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let [taken, join] = [(); 2].map(|()| self.function.add_block());
        self.end(End::Branch { condition, edges: [taken, join].map(Edge::to) }, taken);
        then(self);
        self.end(End::Jump(Edge::to(join)), join);
    }

    /// `for (uint i = start; i < count; i += step)`, which drivers are told not to unroll.
    pub fn count(&mut self, start: Value, step: u64, count: u64, each: impl FnOnce(&mut Self, Value)) {
        let [header, body, after] = [(); 3].map(|()| self.function.add_block());
        self.function.blocks[header].unroll = Some(1);
        self.end(End::Jump(Edge { to: header, args: vec![start] }), header);
        let (index, count) = (self.function.add_param(header, Ty::I32), self.word(count));
        let condition = self.compare(Compare::ULt, index, count);
        self.end(End::Branch { condition, edges: [body, after].map(Edge::to) }, body);
        each(self, index);
        let next = self.with_constant(Binary::Add, index, step);
        self.end(End::Jump(Edge { to: header, args: vec![next] }), after);
    }
}

/// Appends a parameter to the kernel's signature: a vector, or a pointer to `uint`s in global memory.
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
