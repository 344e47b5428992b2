//! The steps that all ranks take together.

use clferry_compiler::Scalar;

use crate::document::{Fault, Node};

/// How the ranks' values of an element become one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Min,
    Max,
}

impl Reduction {
    pub(super) fn read(node: &Node) -> Result<Self, Fault> {
        match node.text()?.value.trim().to_lowercase().as_str() {
            "sum" => Ok(Self::Sum),
            "min" => Ok(Self::Min),
            "max" => Ok(Self::Max),
            other => Err(node.span.fault(format!("`with` is `sum`, `min` or `max`, and not `{other}`"))),
        }
    }

    /// Element by element. Integers wrap as they do in a kernel, and a NaN prevails.
    pub fn merge(self, scalar: Scalar, into: &mut [u8], more: &[u8]) {
        macro_rules! each {
            ($ty:ty, $add:expr) => {
                for (own, other) in into.as_chunks_mut().0.iter_mut().zip(more.as_chunks().0) {
                    let (a, b) = (<$ty>::from_le_bytes(*own), <$ty>::from_le_bytes(*other));
                    let is_number = a.partial_cmp(&a).is_some();
                    *own = <$ty>::to_le_bytes(match self {
                        Self::Sum => $add(a, b),
                        Self::Min if a <= b || !is_number => a,
                        Self::Max if a >= b || !is_number => a,
                        Self::Min | Self::Max => b,
                    });
                }
            };
        }
        match scalar {
            Scalar::Char => each!(i8, i8::wrapping_add),
            Scalar::Uchar => each!(u8, u8::wrapping_add),
            Scalar::Short => each!(i16, i16::wrapping_add),
            Scalar::Ushort => each!(u16, u16::wrapping_add),
            Scalar::Int => each!(i32, i32::wrapping_add),
            Scalar::Uint => each!(u32, u32::wrapping_add),
            Scalar::Long => each!(i64, i64::wrapping_add),
            Scalar::Ulong => each!(u64, u64::wrapping_add),
            Scalar::Half => each!(half::f16, std::ops::Add::add),
            Scalar::Float => each!(f32, std::ops::Add::add),
            Scalar::Double => each!(f64, std::ops::Add::add),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merger_heeds_the_type_and_keeps_a_nan() {
        let merged = |with: Reduction, scalar, a: [u8; 4], b: [u8; 4]| {
            let mut into = a;
            with.merge(scalar, &mut into, &b);
            into
        };
        let [minus_one, two] = [-1i32, 2].map(i32::to_le_bytes);
        assert_eq!(merged(Reduction::Min, Scalar::Int, two, minus_one), minus_one);
        assert_eq!(merged(Reduction::Min, Scalar::Uint, two, minus_one), two);
        assert_eq!(merged(Reduction::Sum, Scalar::Uint, two, minus_one), [1, 0, 0, 0]);
        let [nan, one] = [f32::NAN, 1.0].map(f32::to_le_bytes);
        assert_eq!(
            [(nan, one), (one, nan)].map(|(a, b)| merged(Reduction::Max, Scalar::Float, a, b)),
            [nan; 2]
        );
    }
}
