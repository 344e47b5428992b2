//! Floating-point arithmetic. Nothing is contracted, and `.approx` gets the function in full.

use super::body::Body;
use super::opcode::Rounding;
use super::operand::destination;
use super::{Flaw, Result};
use crate::front::ptx::syntax::{Class, Operand, Type};
use crate::ir::{Binary, Cast, Compare, Elem, Op, Ty, Unary, Value};

/// The operations that round as they are told, with their operands.
enum Rounded {
    Add([Value; 2]),
    Mul([Value; 2]),
    Div([Value; 2]),
    Fma([Value; 3]),
    Sqrt(Value),
}

impl<'a> Body<'_, '_, 'a> {
    pub fn float(&mut self, name: &str, operands: &[Operand<'a>]) -> Result<()> {
        let arity = match name {
            "abs" | "neg" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "tanh" | "ex2" | "lg2" => 1,
            "add" | "sub" | "mul" | "div" | "min" | "max" | "copysign" => 2,
            "fma" | "mad" => 3,
            _ => return Err(Flaw::Opcode),
        };
        let ty =
            Some(self.modifiers.take_type()?).filter(|ty| ty.class == Class::Float).ok_or(Flaw::Opcode)?;
        let (to, sources) =
            destination(operands).ok().filter(|it| it.1.len() == arity).ok_or(Flaw::Operands)?;
        let flushes = self.modifiers.take("ftz");
        self.modifiers.take_any(&["approx", "full"]);
        let args = sources.iter().map(|source| self.read_flushed(source, ty, flushes));
        let args = args.collect::<Result<Vec<_>>>()?;
        let result = self.compute(name, &args, ty.elem)?;
        let result = self.finish_float(result, flushes);
        self.write(to, result, false)
    }

    pub fn read_flushed(&mut self, operand: &Operand<'a>, ty: Type, flushes: bool) -> Result<Value> {
        self.read(operand, ty).map(|value| self.flushed(value, flushes))
    }

    /// Applies `.ftz` and `.sat` to a result.
    pub fn finish_float(&mut self, result: Value, flushes: bool) -> Value {
        let result = self.flushed(result, flushes);
        if !self.modifiers.take("sat") {
            return result;
        }
        // A NaN becomes 0.
        let [zero, one] = [0.0, 1.0].map(|limit| self.real(limit, self.elem(result)));
        let (is_positive, is_large) =
            (self.compare(Compare::FLt, zero, result), self.compare(Compare::FLt, one, result));
        let positive = self.select(is_positive, result, zero);
        self.select(is_large, one, positive)
    }

    fn flushed(&mut self, x: Value, flushes: bool) -> Value {
        if flushes && self.elem(x) == Elem::F32 {
            self.call("clferry_flush", &[x], true, Elem::F32)
        } else {
            x
        }
    }

    fn compute(&mut self, name: &str, args: &[Value], elem: Elem) -> Result<Value> {
        let operation = match (name, args) {
            ("add", &[a, b]) => Rounded::Add([a, b]),
            ("sub", &[a, b]) => match self.take_direction() {
                None => return Ok(self.binary(Binary::FSub, a, b)),
                Some(direction) => {
                    let sum = Rounded::Add([a, self.unary(Unary::FNeg, b)]);
                    return self.directed(sum, direction, elem);
                }
            },
            ("mul", &[a, b]) => Rounded::Mul([a, b]),
            ("div", &[a, b]) => Rounded::Div([a, b]),
            ("rcp", &[x]) => Rounded::Div([self.real(1.0, elem), x]),
            ("fma" | "mad", &[a, b, c]) => Rounded::Fma([a, b, c]),
            ("sqrt", &[x]) => Rounded::Sqrt(x),
            ("abs", &[x]) => return Ok(self.unary(Unary::FAbs, x)),
            ("neg", &[x]) => return Ok(self.unary(Unary::FNeg, x)),
            ("copysign", &[sign, size]) => return Ok(self.call(name, &[size, sign], true, elem)),
            ("min" | "max", &[a, b]) => return Ok(self.extreme(name, a, b)),
            ("ex2", _) => return Ok(self.call("exp2", args, true, elem)),
            ("lg2", _) => return Ok(self.call("log2", args, true, elem)),
            _ => return Ok(self.call(name, args, true, elem)),
        };
        match self.take_direction() {
            Some(direction) => self.directed(operation, direction, elem),
            None => Ok(match operation {
                Rounded::Add([a, b]) => self.binary(Binary::FAdd, a, b),
                Rounded::Mul([a, b]) => self.binary(Binary::FMul, a, b),
                Rounded::Div([a, b]) => self.binary(Binary::FDiv, a, b),
                Rounded::Fma(args) => self.emit(Op::Fma, &args, Ty::scalar(elem)),
                Rounded::Sqrt(x) => self.unary(Unary::Sqrt, x),
            }),
        }
    }

    /// As `helpers.cl` takes it, or `None` for the nearest.
    fn take_direction(&mut self) -> Option<Value> {
        let sign: i64 = match self.modifiers.take_rounding("")? {
            Rounding::Nearest => return None,
            Rounding::Down => -1,
            Rounding::Zero => 0,
            Rounding::Up => 1,
        };
        Some(self.constant(sign.cast_unsigned(), Elem::I32))
    }

    fn directed(&mut self, operation: Rounded, direction: Value, elem: Elem) -> Result<Value> {
        let (name, mut args) = match (operation, elem) {
            (Rounded::Add(args), Elem::F64) => ("add", args.to_vec()),
            (_, Elem::F64) => return Err(Flaw::Opcode),
            (Rounded::Add([a, b]), _) => ("fma", vec![a, self.real(1.0, elem), b]),
            (Rounded::Mul(args), _) => ("mul", args.to_vec()),
            (Rounded::Div(args), _) => ("div", args.to_vec()),
            (Rounded::Fma(args), _) => ("fma", args.to_vec()),
            (Rounded::Sqrt(x), _) => ("sqrt", vec![x]),
        };
        args.push(direction);
        Ok(self.call(&format!("clferry_directed_{name}"), &args, true, elem))
    }

    /// Unlike OpenCL's `fmin` and `fmax`, it surely takes -0 for less than +0.
    fn extreme(&mut self, name: &str, a: Value, b: Value) -> Value {
        let (less, more, signs) = if name == "min" { (b, a, Binary::Or) } else { (a, b, Binary::And) };
        let (is_beyond, has_none) =
            (self.compare(Compare::FLt, less, more), self.compare(Compare::FNe, a, a));
        let takes_b = self.binary(Binary::Or, is_beyond, has_none);
        let (chosen, are_equal) = (self.select(takes_b, b, a), self.compare(Compare::FEq, a, b));
        let [x, y] = [a, b].map(|it| self.cast(Cast::Bits, it, Elem::int(self.elem(it).bytes())));
        let blend = self.binary(signs, x, y);
        let blend = self.cast(Cast::Bits, blend, self.elem(a));
        let number = self.select(are_equal, blend, chosen);
        if !self.modifiers.take("NaN") {
            return number;
        }
        let (are_numbers, nan) = (self.are_numbers(a, b), self.real(f64::NAN, self.elem(a)));
        self.select(are_numbers, number, nan)
    }
}
