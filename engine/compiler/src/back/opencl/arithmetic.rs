//! Arithmetic, comparisons, conversions and lanes.

use super::body::Body;
use super::syntax::{CType, Expr, Number};
use crate::back::spelling::{binary_operator, compare_operator, unary_name};
use crate::ir::{Binary, Cast, Compare, Elem, Ty, Unary, Value};

impl Body<'_> {
    pub fn unary(&self, op: Unary, x: Value) -> Expr {
        let x = self.signed(x, false);
        match op {
            Unary::FNeg => Expr::prefixed(unary_name(op), &x, x.ty),
            _ => Expr::call(unary_name(op), std::slice::from_ref(&x), x.ty),
        }
    }

    pub fn binary(&mut self, op: Binary, no_signed_wrap: bool, a: Value, b: Value) -> Expr {
        let signed = match op {
            Binary::And | Binary::Or | Binary::Xor => self.exprs[a].ty.is_signed(),
            Binary::Add | Binary::Sub | Binary::Mul => no_signed_wrap,
            _ => matches!(op, Binary::SDiv | Binary::SRem | Binary::AShr),
        };
        let (operator, ty) = (binary_operator(op), self.function[a].ty);
        if ty == Ty::BOOL && matches!(op, Binary::And | Binary::Or | Binary::Xor) {
            return Expr::infix(&self.exprs[a], operator, &self.exprs[b], CType::Bool);
        }
        // C would compute narrow types as `int`, in which the product of two `ushort`s overflows.
        let wide = Number::of(if ty.elem.bits() < 32 { Ty::I32 } else { ty }, signed);
        let [x, y] = [a, b].map(|value| self.widened(value, signed).cast(CType::Number(wide)));
        let divisor = self.function.constant(b).map(|bits| ty.elem.signed(bits));
        let result =
            if matches!(operator, "/" | "%") && ty.elem.is_int() && matches!(divisor, None | Some(0 | -1)) {
                Expr::call(&self.preamble.division(operator, wide), &[x, y], CType::Number(wide))
            } else {
                Expr::infix(&x, operator, &y, CType::Number(wide))
            };
        narrowed(result, ty, signed)
    }

    pub fn compare(&self, op: Compare, a: Value, b: Value) -> Expr {
        let signed = match op {
            Compare::Eq | Compare::Ne => self.exprs[a].ty.is_signed(),
            _ => matches!(op, Compare::SLt | Compare::SLe),
        };
        Expr::infix(&self.widened(a, signed), compare_operator(op), &self.widened(b, signed), CType::Bool)
    }

    pub fn convert(&self, cast: Cast, x: Value, to: Ty) -> Expr {
        match cast {
            Cast::Trunc => narrowed(self.exprs[x].clone(), to, true),
            Cast::SExt | Cast::SignedToFloat => self.widened(x, true).cast(CType::of(to, true)),
            Cast::FloatToSigned | Cast::FloatToUnsigned => {
                let signed = cast == Cast::FloatToSigned;
                narrowed(self.exprs[x].clone().cast(CType::Number(Number::of(to, signed))), to, signed)
            }
            Cast::PtrToInt | Cast::FloatToFloat => self.exprs[x].clone().cast(CType::of(to, false)),
            Cast::ZExt | Cast::UnsignedToFloat | Cast::IntToPtr => {
                self.signed(x, false).cast(CType::of(to, false))
            }
            Cast::Bits => self.exprs[x].clone().reinterpret(CType::of(to, false)),
        }
    }

    pub fn build(&self, lanes: &[Value], ty: Ty) -> Expr {
        let signed = self.exprs[lanes[0]].ty.is_signed();
        let (lanes, ty) = (lanes.iter().map(|&lane| self.signed(lane, signed)), CType::of(ty, signed));
        let list = Expr::call("", &lanes.collect::<Vec<_>>(), ty);
        Expr::prefixed(&format!("({ty})"), &list, ty)
    }

    pub fn extract(&self, vector: Value, lane: u8) -> Expr {
        let (ty, vector) = (self.function[vector].ty.lane(), &self.exprs[vector]);
        Expr::primary(format!("{}.s{lane:x}", vector.as_primary()), CType::of(ty, vector.ty.is_signed()))
    }

    /// The value with this sign. As a signed number, `true` is -1.
    fn widened(&self, value: Value, signed: bool) -> Expr {
        match self.signed(value, signed) {
            flag if signed && flag.ty == CType::Bool => Expr::prefixed("-", &flag, CType::of(Ty::I32, true)),
            other => other,
        }
    }
}

/// The low bits of an integer.
fn narrowed(wide: Expr, to: Ty, signed: bool) -> Expr {
    match to.elem {
        Elem::Bool => Expr::prefixed(
            "(bool)",
            &Expr::infix(&wide, "&", &Expr::literal(1, wide.ty), wide.ty),
            CType::Bool,
        ),
        _ => wide.cast(CType::of(to, signed)),
    }
}
