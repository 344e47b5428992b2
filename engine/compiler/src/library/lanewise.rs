//! The maths, integer, common, geometric and relational functions.

use super::expansion::{Arg, Expansion};
use super::source;
use crate::Scalar;
use crate::ir::{Access, Binary, BuiltinParam, Cast, Elem, Op, Space, Ty, Unary, Value};

/// These take whole vectors.
const GEOMETRIC: [&str; 8] =
    ["dot", "cross", "length", "distance", "normalize", "fast_length", "fast_distance", "fast_normalize"];

impl Expansion<'_> {
    pub fn arithmetic(&mut self, name: &str, args: &[Arg], ty: Ty) -> Option<Value> {
        // The forms that may be less exact are the full function, where there is one.
        let name = match name.split_once('_') {
            Some(("native" | "half", "divide")) => "native_divide",
            Some(("native" | "half", "recip")) => "native_recip",
            Some(("native" | "half", full)) => full,
            _ => name,
        };
        match (name, args) {
            _ if ty == Ty::VOID => None,
            (_, [x]) if unary(name, ty).is_some() => {
                Some(self.builder.emit(Op::Unary(unary(name, ty)?), &[x.value], ty))
            }
            ("upsample", [high, low]) => Some(self.upsample(high.value, low.value, ty)),
            _ if !source::is_builtin(name) => None,
            _ if GEOMETRIC.contains(&name) => self.call(name, args, ty),
            _ if ty.is_vector() && (name.starts_with("is") || name == "signbit") => {
                self.relation(name, args, ty)
            }
            (_, [args @ .., out]) if out.param.pointer.is_some() => {
                self.with_second_result(name, args, *out, ty)
            }
            _ => self.by_lane(name, args, ty),
        }
    }

    fn by_lane(&mut self, name: &str, args: &[Arg], ty: Ty) -> Option<Value> {
        let results = (0..ty.lanes).map(|lane| {
            let args = self.args_of_lane(args, lane);
            self.call(name, &args, ty.lane())
        });
        let results = results.collect::<Option<Vec<_>>>()?;
        Some(self.builder.build(&results))
    }

    fn args_of_lane(&mut self, args: &[Arg], lane: u8) -> Vec<Arg> {
        args.iter().map(|arg| Arg::scalar(self.lane(arg.value, lane), arg.param.scalar)).collect()
    }

    /// True is 1 for a scalar, but has every bit set in a vector.
    fn relation(&mut self, name: &str, args: &[Arg], ty: Ty) -> Option<Value> {
        let ones = self.by_lane(name, args, Ty { elem: Elem::I32, ..ty })?;
        self.map_lanes(ones, |this, one| {
            let holds = this.cast(Cast::Trunc, one, Elem::Bool);
            Some(this.cast(Cast::SExt, holds, ty.elem))
        })
    }

    /// The library writes each lane's second result to private memory, wherever `out` points.
    fn with_second_result(&mut self, name: &str, args: &[Arg], out: Arg, ty: Ty) -> Option<Value> {
        let size = out.param.scalar.size();
        let access = Access { align: size, volatile: false };
        let spare = self.builder.function.create(
            Op::Alloca { size, align: size },
            &[],
            Ty::ptr(Space::Private),
            None,
        );
        self.allocas.push(spare);
        let param = BuiltinParam { lanes: 1, pointer: Some(Space::Private), ..out.param };

        let (mut firsts, mut seconds) = (Vec::new(), Vec::new());
        for lane in 0..ty.lanes {
            let mut args = self.args_of_lane(args, lane);
            args.push(Arg { value: spare, param });
            firsts.push(self.call(name, &args, ty.lane())?);
            seconds.push(self.builder.emit(Op::Load(access), &[spare], Ty::scalar(Elem::of(param.scalar))));
        }
        let seconds = self.builder.build(&seconds);
        self.builder.emit(Op::Store(access), &[out.value, seconds], Ty::VOID);
        Some(self.builder.build(&firsts))
    }

    fn upsample(&mut self, high: Value, low: Value, ty: Ty) -> Value {
        let [high, low] = [high, low].map(|half| self.cast(Cast::ZExt, half, ty.elem));
        let shifted = self.builder.with_constant(Binary::Shl, high, (ty.elem.bits() / 2).into());
        self.builder.binary(Binary::Or, shifted, low)
    }

    /// An operand that only chooses among overloads that differ in their result.
    pub fn tag(&mut self, scalar: Scalar) -> Arg {
        Arg::scalar(self.builder.constant(0, Ty::scalar(Elem::of(scalar))), scalar)
    }
}

fn unary(name: &str, ty: Ty) -> Option<Unary> {
    Some(match (name, ty.elem.is_float()) {
        ("fabs", true) => Unary::FAbs,
        ("sqrt", true) => Unary::Sqrt,
        ("floor", true) => Unary::Floor,
        ("ceil", true) => Unary::Ceil,
        ("trunc", true) => Unary::Trunc,
        ("rint", true) => Unary::Rint,
        ("clz", false) => Unary::LeadingZeros,
        ("popcount", false) => Unary::CountOnes,
        _ => return None,
    })
}
