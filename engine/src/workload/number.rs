//! The numbers that expressions work on, and their form in device memory.

use std::cmp::Ordering;
use std::fmt;

use clferry_compiler::Scalar;
use half::f16;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Number {
    /// Wide enough for both `long` and `ulong`.
    Integer(i128),
    Real(f64),
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Real(value) => write!(f, "{value:?}"),
        }
    }
}

/// The first `N` of `bytes`.
fn leading<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or([0; N])
}

impl Number {
    /// Reads a literal as JSON, C or Python write it: `-12`, `0xff`, `1_000`, `1e-5`, `0.5f`.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        let sign: i8 = if text.starts_with('-') { -1 } else { 1 };
        if digits == "Infinity" {
            return Some(Self::Real(f64::from(sign) * f64::INFINITY));
        }
        if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            return None;
        }
        let digits = digits.replace('_', "").to_ascii_lowercase();
        let (integer, radix) = digits.strip_prefix("0x").map_or((digits.as_str(), 10), |hex| (hex, 16));
        if integer.chars().all(|c| c.is_digit(radix)) {
            return Some(Self::Integer(i128::from(sign) * i128::from_str_radix(integer, radix).ok()?));
        }
        let real: f64 = digits.strip_suffix('f').unwrap_or(&digits).parse().ok()?;
        real.is_finite().then_some(Self::Real(f64::from(sign) * real))
    }

    pub fn real(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Real(value) => value,
        }
    }

    /// The number as an integer, if it is whole. Reals beyond `i128` saturate.
    pub fn whole(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Real(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }

    pub fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Some(a.cmp(&b)),
            _ => self.real().partial_cmp(&other.real()),
        }
    }

    /// Reads the little-endian `scalar` that `bytes` start with.
    #[inline]
    pub fn decode(scalar: Scalar, bytes: &[u8]) -> Self {
        match scalar {
            Scalar::Char => Self::Integer(i8::from_le_bytes(leading(bytes)).into()),
            Scalar::Uchar => Self::Integer(u8::from_le_bytes(leading(bytes)).into()),
            Scalar::Short => Self::Integer(i16::from_le_bytes(leading(bytes)).into()),
            Scalar::Ushort => Self::Integer(u16::from_le_bytes(leading(bytes)).into()),
            Scalar::Int => Self::Integer(i32::from_le_bytes(leading(bytes)).into()),
            Scalar::Uint => Self::Integer(u32::from_le_bytes(leading(bytes)).into()),
            Scalar::Long => Self::Integer(i64::from_le_bytes(leading(bytes)).into()),
            Scalar::Ulong => Self::Integer(u64::from_le_bytes(leading(bytes)).into()),
            Scalar::Half => Self::Real(f16::from_le_bytes(leading(bytes)).to_f64()),
            Scalar::Float => Self::Real(f32::from_le_bytes(leading(bytes)).into()),
            Scalar::Double => Self::Real(f64::from_le_bytes(leading(bytes))),
        }
    }

    /// Writes the number as a `scalar` over the start of `bytes`, or says why it does not fit.
    pub fn encode(self, scalar: Scalar, bytes: &mut [u8]) -> Result<(), String> {
        let name = scalar.name();
        let bits = match scalar {
            Scalar::Half => f16::from_f64(self.real()).to_bits().into(),
            Scalar::Float => (self.real() as f32).to_bits().into(),
            Scalar::Double => self.real().to_bits(),
            Scalar::Char | Scalar::Short | Scalar::Int | Scalar::Long => self.integer_bits(scalar, true)?,
            Scalar::Uchar | Scalar::Ushort | Scalar::Uint | Scalar::Ulong => {
                self.integer_bits(scalar, false)?
            }
        };
        let size = scalar.size() as usize;
        bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        match Self::decode(scalar, bytes) {
            Self::Real(stored) if stored.is_infinite() && self.real().is_finite() => {
                Err(format!("{self} does not fit the type `{name}`: it is too large"))
            }
            Self::Real(stored) if stored == 0.0 && self.real() != 0.0 => {
                Err(format!("{self} does not fit the type `{name}`: it would round to zero"))
            }
            _ => Ok(()),
        }
    }

    fn integer_bits(self, scalar: Scalar, signed: bool) -> Result<u64, String> {
        let values = 1_i128 << (8 * scalar.size());
        let least = if signed { -values / 2 } else { 0 };
        let (most, name) = (least + values - 1, scalar.name());
        match self.whole() {
            Some(value) if (least..=most).contains(&value) => Ok(value as u64),
            Some(_) => Err(format!("{self} does not fit the type `{name}`, which holds {least} to {most}")),
            None => Err(format!("{self} does not fit the type `{name}`: it is not a whole number")),
        }
    }

    /// Writes an element of a buffer of `scalar` with no more digits than that type has.
    pub fn show(self, scalar: Scalar) -> String {
        match (self, scalar) {
            (Self::Real(value), Scalar::Half | Scalar::Float) => format!("{:?}", value as f32),
            _ => self.to_string(),
        }
    }
}

/// Visits each whole little-endian element of `bytes` as a real, in a loop made for its type.
pub(super) fn for_each_real(scalar: Scalar, bytes: &[u8], visit: impl FnMut(f64)) {
    fn each<const N: usize>(bytes: &[u8], read: impl Fn([u8; N]) -> f64, visit: impl FnMut(f64)) {
        bytes.as_chunks().0.iter().map(|&element| read(element)).for_each(visit);
    }
    match scalar {
        Scalar::Char => each(bytes, |b| i8::from_le_bytes(b).into(), visit),
        Scalar::Uchar => each(bytes, |b| u8::from_le_bytes(b).into(), visit),
        Scalar::Short => each(bytes, |b| i16::from_le_bytes(b).into(), visit),
        Scalar::Ushort => each(bytes, |b| u16::from_le_bytes(b).into(), visit),
        Scalar::Int => each(bytes, |b| i32::from_le_bytes(b).into(), visit),
        Scalar::Uint => each(bytes, |b| u32::from_le_bytes(b).into(), visit),
        Scalar::Long => each(bytes, |b| i64::from_le_bytes(b) as f64, visit),
        Scalar::Ulong => each(bytes, |b| u64::from_le_bytes(b) as f64, visit),
        Scalar::Half => each(bytes, |b| f16::from_le_bytes(b).to_f64(), visit),
        Scalar::Float => each(bytes, |b| f32::from_le_bytes(b).into(), visit),
        Scalar::Double => each(bytes, f64::from_le_bytes, visit),
    }
}
