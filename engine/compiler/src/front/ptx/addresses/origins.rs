//! Finds the objects that each integer may be an address in.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::{VARIABLE_ALIGNMENT, WINDOW, space_of};
use crate::analysis::{Cfg, spread};
use crate::ir::{Binary, Cast, Elem, Function, Op, Space, Value};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// A place in this buffer or variable, which is named by the pointer to its start.
    Object(Value),
    /// Made from no address that is in sight. It may still be one that comes out of memory.
    Number,
    /// Made from addresses in a way that cannot be followed.
    Untraced,
}

use Origin::{Number, Object, Untraced};

pub struct Origins(SecondaryMap<Value, BTreeSet<Origin>>);

impl Origins {
    pub fn new(kernel: &Function, cfg: &Cfg) -> Self {
        let mut this = Self(SecondaryMap::new());
        while spread(kernel, cfg, &mut this, |it| &mut it.0, |it, value| it.visit(kernel, value)) {}
        this
    }

    pub fn objects(&self, value: Value) -> impl Iterator<Item = Value> + '_ {
        self.0[value]
            .iter()
            .filter_map(|&origin| if let Object(object) = origin { Some(object) } else { None })
    }

    /// The object that the value surely is an address in.
    pub fn only(&self, value: Value) -> Option<Value> {
        self.objects(value).next().filter(|_| self.0[value].len() == 1)
    }

    /// Whether it may be an address in more than its [`objects`](Self::objects).
    pub fn is_open(&self, value: Value) -> bool {
        self.0[value].contains(&Number) || self.0[value].contains(&Untraced)
    }

    /// The objects whose addresses go out of sight, and so may come back as any value that is open.
    pub fn escaped(&self, kernel: &Function, cfg: &Cfg) -> BTreeSet<Value> {
        let losing = cfg.order.iter().flat_map(|&block| &kernel[block].body).filter(|&&value| {
            matches!(kernel[value].op, Op::Store(_) | Op::Atomic(_)) || self.0[value].contains(&Untraced)
        });
        losing.flat_map(|&value| &kernel[value].args).flat_map(|&arg| self.objects(arg)).collect()
    }

    fn visit(&self, kernel: &Function, value: Value) -> BTreeSet<Origin> {
        let inst = &kernel[value];
        let is_variable = |object| space_of(kernel, object) != Space::Global;
        match (&inst.op, &inst.args[..]) {
            (Op::Cast(Cast::PtrToInt), &[object]) => [Object(object)].into(),
            (Op::Cast(Cast::IntToPtr) | Op::Compare(_) | Op::Load(_) | Op::Atomic(_), _) => [Number].into(),
            (Op::Select, &[_, a, b]) => self.either([a, b]),
            (Op::Binary { op: Binary::Add, .. }, &[a, b]) => self.pairs(a, b, |a, b| match (a, b) {
                (origin, Number) | (Number, origin) => origin,
                _ => Untraced,
            }),
            (Op::Binary { op: Binary::Sub, .. }, &[a, b]) => {
                self.pairs(a, b, |from, taken| match (from, taken) {
                    (Number, Number) => Number,
                    (Object(_), Number) if is_distance(kernel, b) => from,
                    (Object(_), _) if from == taken => Number,
                    _ => Untraced,
                })
            }
            (Op::Cast(Cast::Trunc | Cast::ZExt), &[x]) if inst.ty.elem.bits() >= 32 => {
                self.kept(x, is_variable)
            }
            (_, &[x, _]) if crosses_window(kernel, value) => self.kept(x, is_variable),
            (_, &[x, _]) if changes_low_bits(kernel, value) => self.either([x]),
            (_, args) => {
                let origins = self.either(args.iter().copied());
                let plain = origins.iter().map(|&origin| if origin == Number { Number } else { Untraced });
                plain.chain(args.is_empty().then_some(Number)).collect()
            }
        }
    }

    fn either(&self, values: impl IntoIterator<Item = Value>) -> BTreeSet<Origin> {
        values.into_iter().flat_map(|value| self.0[value].iter().copied()).collect()
    }

    fn pairs(&self, a: Value, b: Value, combine: impl Fn(Origin, Origin) -> Origin) -> BTreeSet<Origin> {
        let pairs = self.0[a].iter().flat_map(|&a| self.0[b].iter().map(move |&b| (a, b)));
        pairs.map(|(a, b)| combine(a, b)).collect()
    }

    /// The origins of `x` after a step that only addresses in some objects survive.
    fn kept(&self, x: Value, survives: impl Fn(Value) -> bool) -> BTreeSet<Origin> {
        let after = |&origin: &Origin| {
            if matches!(origin, Object(object) if !survives(object)) { Untraced } else { origin }
        };
        self.0[x].iter().map(after).collect()
    }
}

/// Whether the value makes a generic address of its first operand, or goes the other way.
pub fn crosses_window(kernel: &Function, value: Value) -> bool {
    let inst = &kernel[value];
    inst.op == Op::binary(Binary::Xor) && kernel.constant(inst.args[1]) == Some(WINDOW)
}

/// Below every object's alignment, it is the same to change an address as to change its offset.
fn changes_low_bits(kernel: &Function, value: Value) -> bool {
    let inst = &kernel[value];
    let Op::Binary { op, .. } = inst.op else { return false };
    match (op, kernel.constant(inst.args[1])) {
        (Binary::Or | Binary::Xor, Some(bits)) => bits < VARIABLE_ALIGNMENT,
        (Binary::And, Some(bits)) => !bits & inst.ty.elem.mask() < VARIABLE_ALIGNMENT,
        _ => false,
    }
}

/// Whether a number is surely no address. To take one of those from another would leave no address either.
fn is_distance(kernel: &Function, value: Value) -> bool {
    match kernel[value].op {
        Op::Const(_) | Op::Binary { op: Binary::Mul | Binary::Shl, .. } => true,
        Op::Cast(Cast::SExt) => kernel[value].ty.elem == Elem::I64,
        _ => false,
    }
}
