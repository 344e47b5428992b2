//! The operations, which follow Python: division between integers and `%` round down.

use crate::workload::number::Number::{self, Integer, Real};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Unary {
    Negate,
    Abs,
    Sqrt,
    Log,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    RoundUp,
}

impl Unary {
    pub fn apply(self, number: Number) -> Result<Number, String> {
        let result = match (self, number) {
            (Self::Negate, Integer(value)) => value.checked_neg().map(Integer),
            (Self::Negate, Real(value)) => Some(Real(-value)),
            (Self::Abs, Integer(value)) => value.checked_abs().map(Integer),
            (Self::Abs, Real(value)) => Some(Real(value.abs())),
            (Self::Sqrt, _) if number.real() < 0.0 => {
                return Err(format!("square root of the negative number {number}"));
            }
            (Self::Sqrt, _) => Some(Real(number.real().sqrt())),
            (Self::Log, _) if number.real() <= 0.0 => {
                return Err(format!("logarithm of {number}, which is not above zero"));
            }
            (Self::Log, _) => Some(Real(number.real().ln())),
        };
        result.ok_or_else(|| format!("overflow in negating {number}"))
    }
}

impl Binary {
    /// Why `b` can never be the second operand.
    pub fn refuses(self, b: Number) -> Option<&'static str> {
        match self {
            Self::Divide | Self::Remainder if b.real() == 0.0 => Some("division by zero"),
            Self::RoundUp if b.real() <= 0.0 => Some("the multiple must be above zero"),
            _ => None,
        }
    }

    pub fn apply(self, a: Number, b: Number) -> Result<Number, String> {
        let cause = match (self.refuses(b), a, b) {
            (Some(cause), ..) => cause,
            (_, Integer(a), Integer(b)) => match self.on_integers(a, b) {
                Some(result) => return Ok(Integer(result)),
                None => "overflow",
            },
            _ => match self.on_reals(a.real(), b.real()) {
                result if result.is_nan() => "the result is NaN",
                result if result.is_infinite() && a.real().is_finite() && b.real().is_finite() => "overflow",
                result => return Ok(self.keeping_type(a, b, result)),
            },
        };
        Err(format!("{cause} in {}", self.show(a, b)))
    }

    /// `min` and `max` give one of their operands, so an integer stays one.
    fn keeping_type(self, a: Number, b: Number, result: f64) -> Number {
        match self {
            Self::Min | Self::Max if a.real() == result => a,
            Self::Min | Self::Max => b,
            _ => Real(result),
        }
    }

    fn on_integers(self, a: i128, b: i128) -> Option<i128> {
        let rounded_up = || a.checked_rem(b).map(|rest| rest != 0 && (rest < 0) != (b < 0));
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => Some(a.checked_div(b)? - i128::from(rounded_up()?)),
            Self::Remainder => Some(a.checked_rem(b)? + if rounded_up()? { b } else { 0 }),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            Self::RoundUp => a.checked_add((b - a.rem_euclid(b)) % b),
        }
    }

    fn on_reals(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Remainder => match a % b {
                rest if rest != 0.0 && (rest < 0.0) != (b < 0.0) => rest + b,
                rest => rest,
            },
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::RoundUp => (a / b).ceil() * b,
        }
    }

    fn show(self, a: Number, b: Number) -> String {
        match self {
            Self::Add => format!("{a} + {b}"),
            Self::Subtract => format!("{a} - {b}"),
            Self::Multiply => format!("{a} * {b}"),
            Self::Divide => format!("{a} / {b}"),
            Self::Remainder => format!("{a} % {b}"),
            Self::Min => format!("min({a}, {b})"),
            Self::Max => format!("max({a}, {b})"),
            Self::RoundUp => format!("roundup({a}, {b})"),
        }
    }
}
