//! Gives the parameters types, by how the kernel uses them.

use std::collections::BTreeMap;

use cranelift_entity::EntitySet;

use super::{Argument, params, struct_field};
use crate::ir::{Cast, Elem, Function, Inst, Op, Space, Ty, Value};
use crate::{Field, Kernel, Param, ParamKind, Scalar, Type};

/// Of a struct that is read at offsets which are not constant. No device takes more as arguments.
const MAX_STRUCT_BYTES: u64 = 32 << 10;

/// The kernel is compact, and has its pointers.
pub fn describe(kernel: &Function, args: &[Argument]) -> Kernel {
    let uses = Uses::new(kernel);
    let described = kernel.params().iter().zip(params(kernel)).enumerate().map(|(index, (&value, param))| {
        let (kind, ty) = match (param.struct_size, kernel[value].ty.elem) {
            (Some(size), _) => {
                (ParamKind::Value, uses.record(value, size, args.get(index) == Some(&Argument::List)))
            }
            (_, Elem::Ptr(Space::Local)) => (ParamKind::Local, uses.pointee(value)),
            (_, Elem::Ptr(_)) if uses.may_write(value) => (ParamKind::Global, uses.pointee(value)),
            (_, Elem::Ptr(_)) => (ParamKind::GlobalConst, uses.pointee(value)),
            _ => (ParamKind::Value, Type::Scalar(uses.scalar(value))),
        };
        Param { name: param.name.clone(), kind, ty }
    });
    let required_group = kernel.kernel.as_ref().and_then(|info| info.required_group);
    Kernel { name: kernel.name.clone(), params: described.collect(), required_group }
}

struct Uses<'f> {
    kernel: &'f Function,
    /// Integers that are the bits of floats. Recent compilers move floats as such.
    floats: EntitySet<Value>,
}

impl<'f> Uses<'f> {
    fn new(kernel: &'f Function) -> Self {
        let mut floats = EntitySet::new();
        for (value, inst) in kernel.insts.iter().filter(|(_, inst)| inst.op == Op::Cast(Cast::Bits)) {
            floats.extend([value, inst.args[0]]);
        }
        Self { kernel, floats }
    }

    fn scalar(&self, value: Value) -> Scalar {
        let is_float = self.lanes(value).into_iter().any(|(_, lane)| self.floats.contains(lane));
        match (self.kernel[value].ty.elem, is_float) {
            (Elem::F32, _) | (Elem::I32, true) => Scalar::Float,
            (Elem::F64, _) | (Elem::I64, true) => Scalar::Double,
            (Elem::I8, _) => Scalar::Char,
            (Elem::I16, _) => Scalar::Short,
            (Elem::I32, _) => Scalar::Int,
            _ => Scalar::Long,
        }
    }

    /// The lanes that go into a value or are taken from it, each with its number.
    fn lanes(&self, value: Value) -> Vec<(u64, Value)> {
        let inst = &self.kernel[value];
        let taken = |(lane, inst): (Value, &Inst)| match inst.op {
            Op::Extract(number) if inst.args[0] == value => Some((number.into(), lane)),
            _ => None,
        };
        match inst.op {
            _ if !inst.ty.is_vector() => vec![(0, value)],
            Op::Build => (0..).zip(inst.args.iter().copied()).collect(),
            _ => self.kernel.insts.iter().filter_map(taken).collect(),
        }
    }

    /// Each access through a parameter: its pointer, and what it moves.
    fn accesses(&self, param: Value) -> impl Iterator<Item = (Value, Value)> + '_ {
        let accesses = self.kernel.insts.iter().filter_map(|(value, inst)| match inst.op {
            Op::Load(_) | Op::Atomic(_) => Some((inst.args[0], value)),
            Op::Store(_) => Some((inst.args[0], inst.args[1])),
            _ => None,
        });
        accesses.filter(move |&(pointer, _)| self.kernel.base_of(pointer) == param)
    }

    fn may_write(&self, param: Value) -> bool {
        let writes =
            self.kernel.insts.values().filter(|inst| matches!(inst.op, Op::Store(_) | Op::Atomic(_)));
        writes.map(|inst| self.kernel.base_of(inst.args[0])).any(|base| {
            base == param
                || self.kernel[base].ty == Ty::ptr(Space::Global) && !self.kernel.params().contains(&base)
        })
    }

    fn pointee(&self, param: Value) -> Type {
        let widest =
            self.accesses(param).map(|(_, moved)| moved).max_by_key(|&moved| self.kernel[moved].ty.bytes());
        match widest.map(|moved| (self.scalar(moved), self.kernel[moved].ty.lanes)) {
            Some((scalar, 1)) => Type::Scalar(scalar),
            Some((of, lanes)) => Type::Vector { of, lanes },
            None => Type::Opaque("void".into()),
        }
    }

    /// The fields are those that the kernel reads, named by their offsets. If it indexes the struct, all that
    /// lies between them counts as elements.
    fn record(&self, param: Value, size: u64, is_list: bool) -> Type {
        let (mut fields, mut element) = (BTreeMap::new(), None);
        for (pointer, moved) in self.accesses(param) {
            let Some((_, offset)) = struct_field(self.kernel, pointer) else {
                element = Some(self.scalar(moved));
                continue;
            };
            for (number, lane) in self.lanes(moved) {
                let scalar = self.scalar(lane);
                fields.insert(offset.saturating_add(number * scalar.size()), scalar);
            }
        }
        if let Some(element) = element {
            for offset in (0..size.min(MAX_STRUCT_BYTES) / element.size()).map(|index| index * element.size())
            {
                let before = fields.range(..offset + element.size()).next_back();
                if before.is_none_or(|(start, scalar)| start + scalar.size() <= offset) {
                    fields.insert(offset, element);
                }
            }
        }
        match the_only_type(&fields).filter(|of| is_list && size.is_multiple_of(of.size())) {
            Some(of) => Type::Array { of: Type::Scalar(of).into(), length: size / of.size() },
            None => {
                let field = |(offset, scalar)| Field {
                    name: format!("at{offset}"),
                    offset,
                    ty: Type::Scalar(scalar),
                };
                Type::Struct { name: "struct".into(), size, fields: fields.into_iter().map(field).collect() }
            }
        }
    }
}

fn the_only_type(fields: &BTreeMap<u64, Scalar>) -> Option<Scalar> {
    fields.values().next().copied().filter(|first| fields.values().all(|other| other == first))
}
