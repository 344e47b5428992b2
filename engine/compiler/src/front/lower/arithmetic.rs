//! Arithmetic, comparisons and casts.

use super::body::Body;
use super::types::{GENERIC_SPACE, value_type};
use crate::front::llvm::{Operand, Term, Type};
use crate::front::{Result, refuse};
use crate::ir::{Binary, Cast, Compare, Elem, Op, Ty, Unary, Value};

impl<'a> Body<'_, '_, 'a> {
    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(Op::binary(op), &[a, b], self.ty(a))
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(op), &[a, b], Ty { elem: Elem::Bool, ..self.ty(a) })
    }

    pub fn convert(&mut self, cast: Cast, value: Value, to: Ty) -> Value {
        if self.ty(value) == to { value } else { self.emit(Op::Cast(cast), &[value], to) }
    }

    /// Truncates an integer, or widens it by `extension`.
    pub fn resize(&mut self, value: Value, extension: Cast, to: Ty) -> Value {
        let cast = if self.ty(value).elem.bits() > to.elem.bits() { Cast::Trunc } else { extension };
        self.convert(cast, value, to)
    }

    /// `if_equal` where `index` is `case`, and elsewhere `otherwise`.
    pub fn select_case(&mut self, index: Value, case: u64, if_equal: Value, otherwise: Value) -> Value {
        let case = self.constant(case, self.ty(index));
        let condition = self.compare(Compare::Eq, index, case);
        self.emit(Op::Select, &[condition, if_equal, otherwise], self.ty(if_equal))
    }

    pub fn compute(&mut self, opcode: &str, flags: &[&str], operands: &[Operand<'a>]) -> Result<Value> {
        let args = self.operands(operands)?;
        let predicate = flags.last().copied().unwrap_or_default();
        Ok(match (opcode, &args[..]) {
            ("freeze", &[x]) => x,
            ("fneg", &[x]) => self.emit(Op::Unary(Unary::FNeg), &args, self.ty(x)),
            ("select", &[_, a, _]) => {
                value_type(&operands[1].ty)?;
                self.emit(Op::Select, &args, self.ty(a))
            }
            ("icmp", &[a, b]) => {
                value_type(&operands[0].ty)?;
                self.comparison(predicate, a, b)?
            }
            ("fcmp", &[a, b]) => self.float_comparison(predicate, a, b)?,
            ("extractelement", &[vector, index]) => self.extract(vector, index),
            ("insertelement", &[vector, lane, index]) => self.insert(vector, lane, index),
            ("shufflevector", &[a, b, mask]) => self.shuffle(a, b, mask),
            (_, &[a, _]) => {
                let op = binary(opcode)?;
                self.emit(Op::Binary { op, no_signed_wrap: flags.contains(&"nsw") }, &args, self.ty(a))
            }
            _ => return refuse(format!("LLVM's `{opcode}` instruction with {} operands", args.len())),
        })
    }

    fn comparison(&mut self, predicate: &str, a: Value, b: Value) -> Result<Value> {
        let op = match predicate {
            "eq" => Compare::Eq,
            "ne" => Compare::Ne,
            "slt" | "sgt" => Compare::SLt,
            "sle" | "sge" => Compare::SLe,
            "ult" | "ugt" => Compare::ULt,
            "ule" | "uge" => Compare::ULe,
            "oeq" => Compare::FEq,
            "une" => Compare::FNe,
            "olt" | "ogt" => Compare::FLt,
            "ole" | "oge" => Compare::FLe,
            _ => return refuse(format!("the comparison `{predicate}`")),
        };
        Ok(if predicate.contains('g') { self.compare(op, b, a) } else { self.compare(op, a, b) })
    }

    fn float_comparison(&mut self, predicate: &str, a: Value, b: Value) -> Result<Value> {
        let opposite = match predicate {
            "one" => {
                let (less, greater) = (self.compare(Compare::FLt, a, b), self.compare(Compare::FLt, b, a));
                return Ok(self.binary(Binary::Or, less, greater));
            }
            "ord" => {
                let [a, b] = [a, b].map(|x| self.compare(Compare::FEq, x, x));
                return Ok(self.binary(Binary::And, a, b));
            }
            "uno" => "ord",
            "ueq" => "one",
            "ult" => "oge",
            "ule" => "ogt",
            "ugt" => "ole",
            "uge" => "olt",
            _ => return self.comparison(predicate, a, b),
        };
        let opposite = self.float_comparison(opposite, a, b)?;
        let all = self.constant(1, self.ty(opposite));
        Ok(self.binary(Binary::Xor, opposite, all))
    }

    pub fn cast(&mut self, opcode: &str, operand: &Operand<'a>, to: &Type<'a>) -> Result<Value> {
        // The null pointer is written as a cast from the generic address space.
        if opcode == "addrspacecast" && operand.term == Term::Zero {
            return Ok(self.constant(0, value_type(to)?));
        }
        let value = self.operand(operand)?;
        // Some releases hand `wait_group_events` a generic pointer. Whatever would keep one refuses its type.
        if let ("addrspacecast", Type::Pointer { space: GENERIC_SPACE, .. }) = (opcode, to) {
            return Ok(value);
        }
        let to = value_type(to)?;
        let cast = match opcode {
            "trunc" => Cast::Trunc,
            "zext" => Cast::ZExt,
            "sext" => Cast::SExt,
            "fptrunc" | "fpext" => Cast::FloatToFloat,
            "fptosi" => Cast::FloatToSigned,
            "fptoui" => Cast::FloatToUnsigned,
            "sitofp" => Cast::SignedToFloat,
            "uitofp" => Cast::UnsignedToFloat,
            "bitcast" => Cast::Bits,
            "ptrtoint" => {
                let address = self.convert(Cast::PtrToInt, value, Ty::I64);
                return Ok(self.resize(address, Cast::ZExt, to));
            }
            "inttoptr" => {
                let address = self.resize(value, Cast::ZExt, Ty::I64);
                return Ok(self.convert(Cast::IntToPtr, address, to));
            }
            _ if self.function.constant(value) == Some(0) => return Ok(self.constant(0, to)),
            _ => return refuse("casts between address spaces"),
        };
        Ok(self.convert(cast, value, to))
    }
}

fn binary(opcode: &str) -> Result<Binary> {
    Ok(match opcode {
        "add" => Binary::Add,
        "sub" => Binary::Sub,
        "mul" => Binary::Mul,
        "sdiv" => Binary::SDiv,
        "udiv" => Binary::UDiv,
        "srem" => Binary::SRem,
        "urem" => Binary::URem,
        "and" => Binary::And,
        "or" => Binary::Or,
        "xor" => Binary::Xor,
        "shl" => Binary::Shl,
        "lshr" => Binary::LShr,
        "ashr" => Binary::AShr,
        "fadd" => Binary::FAdd,
        "fsub" => Binary::FSub,
        "fmul" => Binary::FMul,
        "fdiv" => Binary::FDiv,
        _ => return refuse(format!("LLVM's `{opcode}` instruction with 2 operands")),
    })
}
