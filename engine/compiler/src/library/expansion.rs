//! Writes the instructions that stand for one call of a built-in.

use std::collections::HashMap;

use cranelift_entity::EntityRef;

use super::host;
use crate::Scalar;
use crate::ir::{Binary, Builtin, BuiltinParam, Cast, Compare, Elem, FunctionId, Op, Place, Ty, Value};
use crate::pass::edit::Builder;

/// The overloads that must be compiled, and the numbers that their functions will have.
pub struct Callees {
    first: FunctionId,
    overloads: Vec<Builtin>,
    /// Where each is first called.
    places: Vec<Option<Place>>,
    ids: HashMap<Builtin, FunctionId>,
}

impl Callees {
    pub fn numbered_from(first: FunctionId) -> Self {
        Self { first, overloads: Vec::new(), places: Vec::new(), ids: HashMap::new() }
    }

    pub fn overloads(&self) -> &[Builtin] {
        &self.overloads
    }

    pub fn call(&self, index: usize) -> Option<(&Builtin, Option<Place>)> {
        self.overloads.get(index).zip(self.places.get(index).copied())
    }

    fn id(&mut self, overload: Builtin, place: Option<Place>) -> FunctionId {
        *self.ids.entry(overload).or_insert_with_key(|overload| {
            self.overloads.push(overload.clone());
            self.places.push(place);
            FunctionId::new(self.first.index() + self.overloads.len() - 1)
        })
    }
}

/// An operand with the type that the source gave it, since the IR does not know its sign.
#[derive(Clone, Copy)]
pub struct Arg {
    pub value: Value,
    pub param: BuiltinParam,
}

impl Arg {
    pub fn scalar(value: Value, scalar: Scalar) -> Self {
        Self { value, param: BuiltinParam { scalar, lanes: 1, pointer: None, is_const: false } }
    }
}

/// Methods that give `None` have met a call that the library does not have.
pub struct Expansion<'a> {
    pub builder: Builder<'a>,
    pub callees: &'a mut Callees,
    /// These belong in the entry block.
    pub allocas: &'a mut Vec<Value>,
}

impl Expansion<'_> {
    /// What stands for the call's result, of type `ty`.
    pub fn builtin(&mut self, builtin: &Builtin, values: &[Value], ty: Ty) -> Option<Value> {
        let args: Vec<_> =
            values.iter().zip(&builtin.params).map(|(&value, &param)| Arg { value, param }).collect();
        let name = builtin.name.as_str();
        if let Some(conversion) = name.strip_prefix("convert_") {
            return self.convert(conversion, *args.first()?, ty);
        }
        if let Some(form) = name.strip_prefix("vload") {
            return self.vload(form, &args, ty);
        }
        if let Some(form) = name.strip_prefix("vstore") {
            return self.vstore(form, &args);
        }
        if let Some(index) = host::index_of(name, values.len()) {
            return Some(self.builder.emit(Op::Host(index), values, ty));
        }
        match (name, values) {
            ("__clferry_pick", &[condition, yes, no]) => Some(self.select(no, yes, condition)),
            ("select", &[no, yes, condition]) => Some(self.select(no, yes, condition)),
            ("bitselect", &[no, yes, mask]) => Some(self.bitselect(no, yes, mask)),
            ("any", &[x]) => self.fold_signs(Binary::Or, x),
            ("all", &[x]) => self.fold_signs(Binary::And, x),
            ("shuffle", &[x, mask]) => self.shuffle(&[x], mask),
            ("shuffle2", &[x, y, mask]) => self.shuffle(&[x, y], mask),
            ("async_work_group_copy" | "async_work_group_strided_copy", _) => self.group_copy(&args),
            ("wait_group_events", _) => Some(self.builder.emit(Op::Barrier { global: true }, &[], Ty::VOID)),
            // A hint that a processor's own prefetching makes needless. Nothing uses this value.
            ("prefetch", &[pointer, _]) => Some(pointer),
            _ => self.arithmetic(name, &args, ty),
        }
    }

    /// Calls the overload of `name` that the library's OpenCL C has for exactly these types.
    pub fn call(&mut self, name: &str, args: &[Arg], ty: Ty) -> Option<Value> {
        if args.iter().any(|arg| arg.param.scalar == Scalar::Half) {
            return None;
        }
        let overload = Builtin { name: name.into(), params: args.iter().map(|arg| arg.param).collect() };
        let values: Vec<_> = args.iter().map(|arg| arg.value).collect();
        let callee = self.callees.id(overload, self.builder.place);
        Some(self.builder.emit(Op::Call(callee), &values, ty))
    }

    pub fn compare_with_zero(&mut self, compare: Compare, x: Value) -> Value {
        let zero = self.builder.constant(0, self.builder.ty(x));
        self.builder.compare(compare, x, zero)
    }

    /// Each lane of `x` as an `elem`, which it may already be.
    pub fn cast(&mut self, cast: Cast, x: Value, elem: Elem) -> Value {
        let from = self.builder.ty(x);
        if from.elem == elem { x } else { self.builder.emit(Op::Cast(cast), &[x], Ty { elem, ..from }) }
    }

    /// A scalar is the same in every lane.
    pub fn lane(&mut self, x: Value, lane: u8) -> Value {
        let ty = self.builder.ty(x);
        if ty.is_vector() { self.builder.emit(Op::Extract(lane), &[x], ty.lane()) } else { x }
    }

    pub fn map_lanes(
        &mut self,
        x: Value,
        mut map: impl FnMut(&mut Self, Value) -> Option<Value>,
    ) -> Option<Value> {
        let lanes: Option<Vec<_>> = self.builder.lanes(x).into_iter().map(|lane| map(self, lane)).collect();
        Some(self.builder.build(&lanes?))
    }
}
