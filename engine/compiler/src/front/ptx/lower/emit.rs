//! Short ways to append IR.

use super::body::Body;
use crate::Scalar;
use crate::front::ptx::syntax::{Class, Type};
use crate::ir::{Binary, Builtin, BuiltinParam, Cast, Compare, Elem, Op, Ty, Unary, Value};

impl Body<'_, '_, '_> {
    pub fn elem(&self, value: Value) -> Elem {
        self.builder.ty(value).elem
    }

    pub fn emit(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        self.builder.emit(op, args, ty)
    }

    pub fn constant(&mut self, bits: u64, elem: Elem) -> Value {
        self.builder.constant(bits, Ty::scalar(elem))
    }

    pub fn real(&mut self, value: f64, elem: Elem) -> Value {
        self.constant(if elem == Elem::F32 { (value as f32).to_bits().into() } else { value.to_bits() }, elem)
    }

    pub fn unary(&mut self, op: Unary, x: Value) -> Value {
        self.emit(Op::Unary(op), &[x], self.builder.ty(x))
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.builder.binary(op, a, b)
    }

    pub fn with_constant(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        self.builder.with_constant(op, a, bits)
    }

    pub fn not(&mut self, x: Value) -> Value {
        self.with_constant(Binary::Xor, x, u64::MAX)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(op), &[a, b], Ty::BOOL)
    }

    pub fn compare_with(&mut self, op: Compare, a: Value, bits: u64) -> Value {
        let b = self.constant(bits, self.elem(a));
        self.compare(op, a, b)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.emit(Op::Select, &[condition, a, b], self.builder.ty(a))
    }

    /// `bits` if the condition holds, else `other`.
    pub fn replace_if(&mut self, condition: Value, bits: u64, other: Value) -> Value {
        let replacement = self.constant(bits, self.elem(other));
        self.select(condition, replacement, other)
    }

    pub fn cast(&mut self, cast: Cast, x: Value, to: Elem) -> Value {
        if self.elem(x) == to { x } else { self.emit(Op::Cast(cast), &[x], Ty::scalar(to)) }
    }

    /// From one integer to another.
    pub fn resize(&mut self, x: Value, to: Elem, is_signed: bool) -> Value {
        let widening = if is_signed { Cast::SExt } else { Cast::ZExt };
        self.cast(if to.bits() < self.elem(x).bits() { Cast::Trunc } else { widening }, x, to)
    }

    /// Calls a built-in of OpenCL C, or one of `helpers.cl`. Integers go as signed ones if `is_signed`.
    pub fn call(&mut self, name: &str, args: &[Value], is_signed: bool, result: Elem) -> Value {
        let class = if is_signed { Class::Signed } else { Class::Unsigned };
        let params = args.iter().map(|&arg| {
            let scalar = scalar(Type { class, elem: self.elem(arg) });
            BuiltinParam { scalar, lanes: 1, pointer: None, is_const: false }
        });
        let builtin = Builtin { name: name.into(), params: params.collect() };
        self.emit(Op::Builtin(builtin.into()), args, Ty::scalar(result))
    }
}

/// As OpenCL C calls the type.
pub fn scalar(ty: Type) -> Scalar {
    let [signed, unsigned] = match ty.elem {
        Elem::F32 => return Scalar::Float,
        Elem::F64 => return Scalar::Double,
        Elem::Bool | Elem::I8 => [Scalar::Char, Scalar::Uchar],
        Elem::I16 => [Scalar::Short, Scalar::Ushort],
        Elem::I32 => [Scalar::Int, Scalar::Uint],
        Elem::I64 | Elem::Ptr(_) => [Scalar::Long, Scalar::Ulong],
    };
    if ty.is_signed() { signed } else { unsigned }
}
