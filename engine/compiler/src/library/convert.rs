//! `convert_TYPE[_sat][_MODE]`.

use super::expansion::{Arg, Expansion};
use crate::Scalar;
use crate::ir::{Cast, Elem, Op, Ty, Unary, Value};

impl Expansion<'_> {
    /// `conversion` is what follows `convert_`, such as `uchar4_sat_rte`.
    pub fn convert(&mut self, conversion: &str, x: Arg, ty: Ty) -> Option<Value> {
        let words: Vec<_> = conversion.split('_').collect();
        let (target, saturate, mode) = match words[..] {
            [target] => (target, false, None),
            [target, "sat"] => (target, true, None),
            [target, mode] => (target, false, Some(mode)),
            [target, "sat", mode] => (target, true, Some(mode)),
            _ => return None,
        };
        let (from, to) =
            (x.param.scalar, Scalar::named(target.trim_end_matches(|c: char| c.is_ascii_digit()))?);
        if from == Scalar::Half || to == Scalar::Half {
            return None;
        }
        let rounding = match mode {
            None | Some("rtz") => None,
            Some("rte") => Some(Unary::Rint),
            Some("rtp") => Some(Unary::Ceil),
            Some("rtn") => Some(Unary::Floor),
            Some(_) => return None,
        };
        let value = match rounding.filter(|_| Elem::of(from).is_float() && ty.elem.is_int()) {
            Some(rounding) => self.builder.emit(Op::Unary(rounding), &[x.value], self.builder.ty(x.value)),
            None => x.value,
        };
        let may_round = ty.elem.is_float() && from != to && from.size() >= to.size();
        let function = match mode {
            Some(mode) if may_round && mode != "rte" => format!("convert_{mode}"),
            _ if saturate && ty.elem.is_int() => "saturate".into(),
            _ => return Some(self.cast(plain_cast(from, to), value, ty.elem)),
        };
        let tag = self.tag(to);
        self.map_lanes(value, |this, lane| this.call(&function, &[tag, Arg::scalar(lane, from)], ty.lane()))
    }
}

fn plain_cast(from: Scalar, to: Scalar) -> Cast {
    match (Elem::of(from).is_float(), Elem::of(to).is_float()) {
        (true, true) => Cast::FloatToFloat,
        (true, false) if to.is_signed_integer() => Cast::FloatToSigned,
        (true, false) => Cast::FloatToUnsigned,
        (false, true) if from.is_signed_integer() => Cast::SignedToFloat,
        (false, true) => Cast::UnsignedToFloat,
        (false, false) if to.size() < from.size() => Cast::Trunc,
        (false, false) if from.is_signed_integer() => Cast::SExt,
        (false, false) => Cast::ZExt,
    }
}
