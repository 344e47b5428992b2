//! The shape of an instruction, given those of its operands.

use cranelift_entity::SecondaryMap;

use super::Shape;
use crate::analysis::Cfg;
use crate::analysis::bounds::upper_bounds;
use crate::ir::{Binary, Cast, Elem, Function, Op, Query, Space, Ty, Value};

/// No back end runs more work-items side by side.
const MOST_LANES: u64 = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fact {
    pub shape: Shape,
    /// Read as signed numbers, the lanes differ by the stride itself, with no wrapping.
    exact: bool,
}

impl From<Shape> for Fact {
    fn from(shape: Shape) -> Self {
        Self { shape, exact: shape == Shape::Uniform }
    }
}

impl Fact {
    pub const VARYING: Self = Self { shape: Shape::Varying, exact: false };

    /// What holds of a value that is the one or the other, in all lanes alike.
    pub fn meet(self, other: Self) -> Self {
        match self.stride() {
            Some(stride) if other.stride() == Some(stride) => {
                Self::linear(stride, self.is_sure() && other.is_sure(), self.exact && other.exact)
            }
            _ => Self::VARYING,
        }
    }

    fn linear(stride: i64, is_sure: bool, exact: bool) -> Self {
        match (stride, is_sure) {
            (0, true) => Shape::Uniform.into(),
            (0, false) => Self::VARYING,
            (_, true) => Self { shape: Shape::Strided(stride), exact },
            (_, false) => Shape::StridedUnlessWrapped(stride).into(),
        }
    }

    fn stride(self) -> Option<i64> {
        self.shape.presumed_stride()
    }

    fn is_sure(self) -> bool {
        matches!(self.shape, Shape::Uniform | Shape::Strided(_))
    }
}

pub struct Rules<'a> {
    function: &'a Function,
    bounds: SecondaryMap<Value, u64>,
}

impl<'a> Rules<'a> {
    pub fn new(function: &'a Function, cfg: &Cfg) -> Self {
        Self { function, bounds: upper_bounds(function, cfg) }
    }

    pub fn apply(&self, value: Value, fact_of: impl Fn(Value) -> Fact) -> Fact {
        let inst = &self.function[value];
        let is_repeatable = match inst.op {
            Op::WorkItem(Query::LocalId | Query::GlobalId, _) => false,
            Op::Load(access) => !access.volatile && self.is_shared(inst.args[0]),
            Op::Peek | Op::Claim => true,
            ref op => op.is_pure(),
        };
        if is_repeatable && inst.args.iter().all(|&arg| fact_of(arg).shape == Shape::Uniform) {
            return Shape::Uniform.into();
        }
        self.strided(value, fact_of).unwrap_or(Fact::VARYING)
    }

    /// Adds what the range of the value shows.
    pub fn refine(&self, value: Value, fact: Fact) -> Fact {
        Fact { exact: fact.exact || self.is_far_from_wrapping(value, fact), ..fact }
    }

    fn strided(&self, value: Value, fact_of: impl Fn(Value) -> Fact) -> Option<Fact> {
        let inst = &self.function[value];
        let elem = inst.ty.elem;
        if inst.ty.lanes != 1 || elem == Elem::Bool || elem.is_float() {
            return None;
        }
        let arg = |index: usize| fact_of(inst.args[index]);
        let constant = |index: usize| self.function.constant(inst.args[index]).map(|bits| elem.signed(bits));
        let sum = |terms: &[(Fact, i64)], no_signed_wrap: bool| {
            let products = terms.iter().map(|&(fact, by)| Some(i128::from(fact.stride()?) * i128::from(by)));
            let wide = products.sum::<Option<i128>>()?;
            let stride = elem.signed(wide as u64);
            let exact = no_signed_wrap && wide == stride.into() && terms.iter().all(|(fact, _)| fact.exact);
            Some(Fact::linear(stride, terms.iter().all(|(fact, _)| fact.is_sure()), exact))
        };
        match inst.op {
            Op::Binary { op, no_signed_wrap } => match (op, constant(0), constant(1)) {
                (Binary::Add, ..) => sum(&[(arg(0), 1), (arg(1), 1)], no_signed_wrap),
                (Binary::Sub, ..) => sum(&[(arg(0), 1), (arg(1), -1)], no_signed_wrap),
                (Binary::Mul, _, Some(by)) => sum(&[(arg(0), by)], no_signed_wrap),
                (Binary::Mul, Some(by), _) => sum(&[(arg(1), by)], no_signed_wrap),
                (Binary::Shl, _, Some(count @ 0..63)) => sum(&[(arg(0), 1 << count)], no_signed_wrap),
                _ => None,
            },
            Op::PtrAdd => sum(&[(arg(0), 1), (arg(1), 1)], false),
            Op::Cast(Cast::Trunc | Cast::PtrToInt | Cast::IntToPtr) => sum(&[(arg(0), 1)], false),
            Op::Cast(Cast::SExt) => Some(Fact::linear(arg(0).stride()?, arg(0).exact, true)),
            Op::Cast(Cast::ZExt) => {
                Some(Fact::linear(arg(0).stride()?, self.is_far_from_wrapping(inst.args[0], arg(0)), true))
            }
            Op::Select if arg(0).shape == Shape::Uniform => Some(arg(1).meet(arg(2))),
            _ => None,
        }
    }

    /// If all lanes lie in the lower half of the type's range, and the stride cannot span the other half,
    /// then none has wrapped, as a signed or an unsigned number.
    fn is_far_from_wrapping(&self, value: Value, fact: Fact) -> bool {
        let half = self.function[value].ty.elem.mask() / 2;
        matches!(fact.shape, Shape::Strided(stride) if stride.unsigned_abs() <= half / MOST_LANES)
            && self.bounds[value] <= half
    }

    /// Whether the pointer means the same bytes to every work-item. Of private memory, only a kernel's
    /// struct parameters are shared.
    fn is_shared(&self, pointer: Value) -> bool {
        self.function[pointer].ty != Ty::ptr(Space::Private)
            || self.function.params().contains(&self.function.base_of(pointer))
    }
}
