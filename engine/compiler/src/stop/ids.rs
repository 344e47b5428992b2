//! Lets a kernel run a part of its range, and still see the whole.

use cranelift_entity::SecondaryMap;

use super::Variant;
use super::abi::Extent;

use crate::ir::{Binary, Cast, Elem, Function, Op, Query, Ty, Value};
use crate::pass::edit::{Builder, add_kernel_param, rewrite};

/// The kernel's [`Extent`].
#[derive(Clone, Copy)]
pub struct Whole(Value);

impl Whole {
    pub fn add_to(kernel: &mut Function) -> Self {
        Self(add_kernel_param(kernel, "extent", Ty { elem: Elem::I64, lanes: 16 }))
    }

    fn field(self, builder: &mut Builder, field: u8, axis: u8) -> Value {
        builder.emit(Op::Extract(field + axis), &[self.0], Ty::I64)
    }

    /// The answer, if it is the same for the whole launch and differs for a part.
    pub fn answer(self, builder: &mut Builder, query: Query, axis: u8) -> Option<Value> {
        let field = match query {
            Query::NumGroups => Extent::GROUPS,
            Query::GlobalOffset => Extent::OFFSET,
            Query::GlobalSize => Extent::GLOBAL,
            _ => return None,
        };
        Some(self.field(builder, field, axis))
    }

    /// The answers to `queries` in the group of this number.
    pub fn impersonate(
        self,
        builder: &mut Builder,
        queries: &[Value],
        group: Value,
        variant: &Variant,
    ) -> SecondaryMap<Value, Option<Value>> {
        let (&Variant { local, dimensions, .. }, mut rest) = (variant, group);
        let ids = [0, 1, 2].map(|axis| {
            let id = if axis + 1 < dimensions {
                let groups = self.field(builder, Extent::GROUPS, axis);
                let groups = builder.cast(Cast::Trunc, groups, Ty::I32);
                let id = builder.binary(Binary::URem, rest, groups);
                rest = builder.binary(Binary::UDiv, rest, groups);
                id
            } else {
                std::mem::replace(&mut rest, builder.word(0))
            };
            builder.cast(Cast::ZExt, id, Ty::I64)
        });
        let mut answers = SecondaryMap::new();
        for &value in queries {
            let Op::WorkItem(query, axis) = builder.function[value].op else { continue };
            let (id, size) = (ids[usize::from(axis)], local[usize::from(axis)]);
            answers[value] = match query {
                Query::GroupId => Some(id),
                Query::LocalSize => Some(builder.constant(size, Ty::I64)),
                Query::GlobalId => {
                    let before = builder.with_constant(Binary::Mul, id, size);
                    let offset = self.field(builder, Extent::OFFSET, axis);
                    let first = builder.binary(Binary::Add, before, offset);
                    let within = builder.emit(Op::WorkItem(Query::LocalId, axis), &[], Ty::I64);
                    Some(builder.binary(Binary::Add, first, within))
                }
                _ => self.answer(builder, query, axis),
            };
        }
        answers
    }
}

/// Whether the answer changes when a box of groups is launched by itself, at its own global offset.
pub fn differs_for_a_part(query: Query) -> bool {
    matches!(query, Query::GroupId | Query::NumGroups | Query::GlobalSize | Query::GlobalOffset)
}

/// Makes the kernel take an [`Extent`], so that any box of its groups can be launched.
pub fn allow_parts(kernel: &mut Function) {
    let (whole, mut answers) = (Whole::add_to(kernel), SecondaryMap::new());
    rewrite(kernel, |builder, value| match builder.function[value].op {
        Op::WorkItem(Query::GroupId, axis) => {
            let within = builder.emit(Op::WorkItem(Query::GroupId, axis), &[], Ty::I64);
            let origin = whole.field(builder, Extent::ORIGIN, axis);
            builder.redefine(value, Op::binary(Binary::Add), &[within, origin]);
        }
        Op::WorkItem(query, axis) if differs_for_a_part(query) => {
            answers[value] = whole.answer(builder, query, axis);
        }
        _ => builder.keep(value),
    });
    kernel.replace_uses(&answers);
}
