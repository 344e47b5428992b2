//! Follows addresses through pointers, integers and private memory, to tell what each points into.
//!
//! An address means nothing on another device, so it is saved as an *object* and an offset. What was computed
//! from one in any other way than by moving it within its object is *untraced*, and cannot be saved.

mod cells;
mod foreign;
mod tags;

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{EntitySet, SecondaryMap};

use self::cells::Cell;
pub use self::tags::Tags;
use crate::analysis::{Cfg, spread, upper_bounds};
use crate::ir::{Binary, Cast, Elem, Function, GlobalId, Inst, Module, Op, Place, Space, Ty, Value};

/// The number of an object, from 1.
pub type Tag = u32;

/// No address at all. A null pointer is such a number too.
pub const NUMBER: Tag = 0;
const UNTRACED: Tag = Tag::MAX;

/// Of every buffer, on every device. Of other objects, only that of their elements is taken to be known.
const BUFFER_ALIGNMENT: u64 = 128;

/// All that a value may be.
pub type Origins = BTreeSet<Tag>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Object {
    /// A parameter of the kernel, or an `Alloca`.
    Value(Value),
    Global(GlobalId),
}

#[derive(Default)]
pub struct Addresses {
    /// With the type of a pointer into each. Tag 1 is the first.
    objects: Vec<(Object, Ty)>,
    origins: SecondaryMap<Value, Origins>,
    /// The private arrays that may hold addresses, and where.
    holders: BTreeMap<Tag, BTreeSet<Cell>>,
    /// The constants that hold addresses.
    tables: Origins,
    written: Origins,
    /// Integers that may hold an address from outside the launch.
    foreign: EntitySet<Value>,
    bounds: SecondaryMap<Value, u64>,
    /// For each kind of memory, where an address gets into it and out of sight.
    pub escapes: BTreeMap<Space, Option<Place>>,
}

/// What an instruction does to the memory at one of its operands.
#[derive(Clone, Copy)]
pub struct Touch {
    pub pointer: Value,
    pub writes: bool,
}

pub fn touches(inst: &Inst) -> Vec<Touch> {
    let touch = |index: usize, writes| Touch { pointer: inst.args[index], writes };
    match &inst.op {
        Op::Load(_) => vec![touch(0, false)],
        Op::Store(_) | Op::SetBytes { .. } | Op::Atomic(_) => vec![touch(0, true)],
        Op::CopyBytes { .. } => vec![touch(0, true), touch(1, false)],
        Op::Builtin(builtin) => {
            let pointers = builtin.params.iter().enumerate().filter(|(_, param)| param.pointer.is_some());
            pointers.map(|(index, param)| touch(index, !param.is_const)).collect()
        }
        _ => Vec::new(),
    }
}

impl Addresses {
    pub fn new(module: &Module, kernel: &Function, cfg: &Cfg) -> Self {
        let mut this = Self { bounds: upper_bounds(kernel, cfg), ..Self::default() };
        for (id, table) in module.globals.iter().filter(|(_, global)| !global.addresses.is_empty()) {
            let tag = this.name(Object::Global(id), Ty::ptr(table.space));
            this.tables.extend(tag);
        }
        let mut changed = true;
        while changed {
            let held = this.holders.clone();
            changed =
                spread(kernel, cfg, &mut this, |it| &mut it.origins, |it, value| it.visit(kernel, value));
            changed |= held != this.holders;
        }
        this.foreign = this.foreign_integers(kernel, cfg);
        this
    }

    pub fn origins(&self, value: Value) -> &Origins {
        &self.origins[value]
    }

    /// The objects that the value may point into.
    pub fn targets(&self, value: Value) -> Vec<Tag> {
        self.origins[value].iter().copied().filter(|&tag| self.object(tag).is_some()).collect()
    }

    pub fn object(&self, tag: Tag) -> Option<(Object, Ty)> {
        self.objects.get(tag.checked_sub(1)? as usize).copied()
    }

    /// The parameter or `Alloca`.
    pub fn definition(&self, tag: Tag) -> Option<Value> {
        match self.object(tag)? {
            (Object::Value(value), _) => Some(value),
            (Object::Global(_), _) => None,
        }
    }

    pub fn tags(&self) -> impl Iterator<Item = Tag> + use<> {
        1..=self.objects.len() as Tag
    }

    pub fn tag(&self, object: Object) -> Option<Tag> {
        self.objects.iter().position(|&(known, _)| known == object).map(|index| index as Tag + 1)
    }

    pub fn is_untraced(&self, value: Value) -> bool {
        self.origins[value].contains(&UNTRACED)
    }

    /// A pointer that is only ever a number, and not null, has come from outside the launch.
    pub fn can_save(&self, kernel: &Function, value: Value) -> bool {
        let is_foreign = kernel[value].ty.elem.is_ptr() && self.is_number(value);
        !self.is_untraced(value) && !is_foreign && !self.foreign.contains(value)
    }

    /// Whether the pointer may be into that object.
    pub fn may_reach(&self, pointer: Value, ty: Ty, tag: Tag) -> bool {
        let is_same_space = self.object(tag).is_some_and(|(_, own)| own == ty);
        self.origins[pointer].contains(&tag) || is_same_space && self.is_untraced(pointer)
    }

    /// Whether two pointers may be into one object.
    pub fn may_meet(&self, kernel: &Function, one: Value, other: Value) -> bool {
        let is_alike = kernel[one].ty == kernel[other].ty;
        is_alike && self.is_untraced(one)
            || self.targets(one).iter().any(|&tag| self.may_reach(other, kernel[other].ty, tag))
    }

    /// Whether the kernel may write the memory at a pointer.
    pub fn may_change(&self, pointer: Value) -> bool {
        let is_safe = |&tag: &Tag| self.object(tag).is_some() && !self.written.contains(&tag);
        self.written.contains(&UNTRACED) || !self.origins[pointer].iter().all(is_safe)
    }

    fn is_number(&self, value: Value) -> bool {
        self.origins[value].iter().all(|&tag| tag == NUMBER)
    }

    fn either(&self, values: impl IntoIterator<Item = Value>) -> Origins {
        values.into_iter().flat_map(|value| self.origins[value].iter().copied()).collect()
    }

    fn visit(&mut self, kernel: &Function, value: Value) -> Origins {
        let inst = &kernel[value];
        match (&inst.op, &inst.args[..]) {
            (Op::Param | Op::Alloca { .. }, _) if inst.ty.elem.is_ptr() => {
                self.name(Object::Value(value), inst.ty)
            }
            (&Op::Global(id), _) => self.name(Object::Global(id), inst.ty),
            (Op::Cast(Cast::PtrToInt | Cast::IntToPtr), &[x]) => self.either([x]),
            (Op::Select, &[_, a, b]) => self.either([a, b]),
            (Op::PtrAdd | Op::Binary { op: Binary::Add, .. }, &[a, b]) => {
                self.pairs(a, b, |a, b| match (a, b) {
                    (tag, NUMBER) | (NUMBER, tag) => tag,
                    _ => UNTRACED,
                })
            }
            (Op::Binary { op: Binary::Sub, .. }, &[a, b]) => self.pairs(a, b, |a, b| match b {
                NUMBER => a,
                _ if a == b && a != UNTRACED => NUMBER,
                _ => UNTRACED,
            }),
            (Op::Binary { op: Binary::SDiv, .. }, &[bytes, size])
                if self.counts_elements(kernel, bytes, size) =>
            {
                [NUMBER].into()
            }
            (Op::Compare(_) | Op::Printf(_), _) => [NUMBER].into(),
            _ if !touches(inst).is_empty() => self.access(kernel, inst),
            _ if inst.args.iter().all(|&arg| self.is_number(arg)) => [NUMBER].into(),
            _ => self.aligned(kernel, inst).unwrap_or_else(|| [UNTRACED].into()),
        }
    }

    /// Whether this division is how clang subtracts pointers, which C allows only within one object. Integers
    /// that an author subtracts are either signed throughout, or divided as unsigned.
    fn counts_elements(&self, kernel: &Function, bytes: Value, size: Value) -> bool {
        let is_address =
            |value: Value| kernel[value].op == Op::Cast(Cast::PtrToInt) && !self.is_untraced(value);
        let &[a, b] = &kernel[bytes].args[..] else { return false };
        kernel[bytes].op == Op::binary(Binary::Sub)
            && kernel.constant(size).is_some()
            && is_address(a)
            && is_address(b)
            // One that starts as null gets its object only in a later round.
            && (self.is_number(a) || self.is_number(b) || !self.origins[a].is_disjoint(&self.origins[b]))
    }

    fn name(&mut self, object: Object, ty: Ty) -> Origins {
        let known = self.tag(object);
        self.objects.extend(known.is_none().then_some((object, ty)));
        [known.unwrap_or(self.objects.len() as Tag)].into()
    }

    fn pairs(&self, a: Value, b: Value, combine: fn(Tag, Tag) -> Tag) -> Origins {
        self.origins[a].iter().flat_map(|&a| self.origins[b].iter().map(move |&b| combine(a, b))).collect()
    }

    /// Arithmetic on the bits below an object's alignment gives the same wherever the object is.
    fn aligned(&self, kernel: &Function, inst: &Inst) -> Option<Origins> {
        let (&Op::Binary { op, .. }, &[x, mask]) = (&inst.op, &inst.args[..]) else { return None };
        let mask = kernel.constant(mask)?;
        let whole = if kernel[x].op == Op::Cast(Cast::Trunc) { kernel[x].args[0] } else { x };
        let alignment = |&tag: &Tag| match self.object(tag) {
            Some((Object::Value(value), ty)) => match kernel[value].op {
                Op::Alloca { align, .. } => align,
                _ if matches!(ty.elem, Elem::Ptr(Space::Global | Space::Constant)) => BUFFER_ALIGNMENT,
                _ => 1,
            },
            None if tag == NUMBER => u64::MAX,
            _ => 1,
        };
        let alignment = self.origins[whole].iter().map(alignment).min()?;
        match op {
            Binary::And if mask < alignment => Some([NUMBER].into()),
            Binary::URem if mask.is_power_of_two() && mask <= alignment => Some([NUMBER].into()),
            Binary::And if whole == x && !mask < alignment => Some(self.either([x])),
            Binary::Or | Binary::Xor if whole == x && mask < alignment => Some(self.either([x])),
            _ => None,
        }
    }
}
