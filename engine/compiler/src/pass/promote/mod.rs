//! Turns private variables into SSA values, field by field. That takes in structs, arrays, vectors, and bytes
//! that are read as another type than they were written.

mod fields;

use std::collections::BTreeMap;

use cranelift_entity::EntitySet;

use self::fields::Survey;
use super::edit::{Builder, rewrite};
use super::private::PrivateMemory;
use super::ssa::{COPY, Variables};
use crate::analysis::Cfg;
use crate::ir::{Access, Elem, Function, Inst, Op, Ty, Value};

/// In bytes. To copy a larger variable field by field would make too much code.
pub const LARGEST: u64 = 2048;

/// A byte of an alloca.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    alloca: Value,
    offset: u64,
}

impl Spot {
    fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }
}

/// Whether there were any. A variable whose address was kept in one of them may be next.
pub fn promote_variables(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let memory = PrivateMemory::new(function, &cfg);
    let mut chosen = EntitySet::new();
    chosen.extend(function[function.entry].body.iter().copied().filter(|&value| {
        matches!(function[value].op, Op::Alloca { size, .. } if size <= LARGEST)
            && !memory.pinned.contains(value)
            && !memory.indexed.contains(value)
    }));
    if chosen.is_empty() {
        return false;
    }
    let mut promoter = Promoter { memory, chosen, fields: BTreeMap::new(), variables: Variables::default() };
    let mut survey = Survey::default();
    for &value in cfg.order.iter().flat_map(|&block| &function[block].body) {
        promoter.observe(function, &function[value], &mut survey);
    }
    for (spot, elem) in survey.into_fields() {
        let name = function.create(Op::Param, &[], Ty::scalar(elem), None);
        promoter.variables.declare(name);
        promoter.fields.insert(spot, name);
    }
    rewrite(function, |builder, value| promoter.replace(builder, value));
    promoter.variables.resolve(function);
    true
}

struct Promoter {
    memory: PrivateMemory,
    chosen: EntitySet<Value>,
    /// The variable of each field, by its first byte.
    fields: BTreeMap<Spot, Value>,
    variables: Variables,
}

/// Scalars, each with its offset from the start of an access.
type Parts = Vec<(u64, Value)>;

impl Promoter {
    fn spot(&self, pointer: Value) -> Option<Spot> {
        let pointer = self.memory.pointers[pointer].filter(|pointer| self.chosen.contains(pointer.alloca))?;
        Some(Spot { alloca: pointer.alloca, offset: pointer.offset? })
    }

    fn spots(&self, inst: &Inst) -> [Option<Spot>; 2] {
        [0, 1].map(|index| self.spot(*inst.args.get(index)?))
    }

    fn observe(&self, function: &Function, inst: &Inst, survey: &mut Survey) {
        let mut scalars =
            |spot: Spot, ty: Ty| ty.offsets().for_each(|at| survey.scalar(spot.plus(at), ty.elem));
        match (&inst.op, self.spots(inst)) {
            (Op::Load(_), [Some(spot), _]) => scalars(spot, inst.ty),
            (Op::Store(_), [Some(spot), _]) => scalars(spot, function[inst.args[1]].ty),
            (&Op::CopyBytes { size, .. } | &Op::SetBytes { size, .. }, spots) => {
                spots.into_iter().flatten().for_each(|spot| survey.run(spot, size));
                if let [Some(to), Some(from)] = spots {
                    survey.copy(to, from, size);
                }
            }
            _ => {}
        }
    }

    fn replace(&mut self, builder: &mut Builder, value: Value) {
        let inst = builder.function[value].clone();
        let plain = |align| Access { align, volatile: false };
        match (&inst.op, self.spots(&inst)) {
            _ if self.spot(value).is_some() => {}
            (Op::Load(_), [Some(from), _]) => {
                let parts = self.parts(from, inst.ty.bytes());
                let lanes: Vec<_> =
                    inst.ty.offsets().map(|at| builder.reinterpret(&parts, at, inst.ty.elem)).collect();
                let whole = builder.build(&lanes);
                builder.redefine(value, COPY, &[whole]);
            }
            (Op::Store(_), [Some(to), _]) => {
                let ty = builder.ty(inst.args[1]);
                let parts: Parts = ty.offsets().zip(builder.lanes(inst.args[1])).collect();
                self.write(builder, to, ty.bytes(), |builder, at, elem| {
                    builder.reinterpret(&parts, at, elem)
                });
            }
            (&Op::SetBytes { size, .. }, [Some(to), _]) => {
                self.write(builder, to, size, |builder, _, elem| builder.repeat_byte(inst.args[1], elem));
            }
            (&Op::CopyBytes { size, .. }, [Some(to), Some(from)]) => {
                let parts = self.parts(from, size);
                self.write(builder, to, size, |builder, at, elem| builder.reinterpret(&parts, at, elem));
            }
            (&Op::CopyBytes { size, align }, [Some(to), None]) => {
                self.write(builder, to, size, |builder, at, elem| {
                    builder.load_at(inst.args[1], at, plain(align), elem)
                });
            }
            (&Op::CopyBytes { size, align }, [None, Some(from)]) => {
                for (at, field) in self.parts(from, size) {
                    builder.store_at(inst.args[0], at, plain(align), field);
                }
            }
            _ => builder.keep(value),
        }
    }

    fn parts(&self, start: Spot, size: u64) -> Parts {
        self.fields
            .range(start..start.plus(size))
            .map(|(spot, &name)| (spot.offset - start.offset, name))
            .collect()
    }

    fn write(
        &mut self,
        builder: &mut Builder,
        to: Spot,
        size: u64,
        source: impl Fn(&mut Builder, u64, Elem) -> Value,
    ) {
        for (at, name) in self.parts(to, size) {
            let ty = builder.ty(name);
            let new = source(builder, at, ty.elem);
            self.variables.assign(name, builder.emit(COPY, &[new], ty));
        }
    }
}
