//! The `with` of a `reduce` step, and its arithmetic.

use std::iter;
use std::ops::{Add, Sub};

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

    /// Element by element. Both sides began as `base`, and what only one has changed stays as it is. An empty base is
    /// zeros to a sum, and otherwise unknown. Integers wrap as they do in a kernel, and a NaN prevails.
    pub fn merge(self, scalar: Scalar, base: &[u8], into: &mut [u8], more: &[u8]) {
        let knows_base = self == Self::Sum || !base.is_empty();
        macro_rules! each {
            (whole $ty:ty) => {
                each!($ty, <$ty>::wrapping_add, <$ty>::wrapping_sub)
            };
            (real $ty:ty) => {
                each!($ty, <$ty>::add, <$ty>::sub)
            };
            ($ty:ty, $add:expr, $subtract:expr) => {{
                let bases = base.as_chunks().0.iter().copied().chain(iter::repeat(Default::default()));
                for ((own, other), base) in
                    into.as_chunks_mut().0.iter_mut().zip(more.as_chunks().0).zip(bases)
                {
                    let [a, b, before] = [*own, *other, base].map(<$ty>::from_le_bytes);
                    let is_number = a.partial_cmp(&a).is_some();
                    *own = <$ty>::to_le_bytes(match self {
                        _ if knows_base && *other == base => a,
                        _ if knows_base && *own == base => b,
                        Self::Sum => $add(a, $subtract(b, before)),
                        Self::Min if a <= b || !is_number => a,
                        Self::Max if a >= b || !is_number => a,
                        Self::Min | Self::Max => b,
                    });
                }
            }};
        }
        match scalar {
            Scalar::Char => each!(whole i8),
            Scalar::Uchar => each!(whole u8),
            Scalar::Short => each!(whole i16),
            Scalar::Ushort => each!(whole u16),
            Scalar::Int => each!(whole i32),
            Scalar::Uint => each!(whole u32),
            Scalar::Long => each!(whole i64),
            Scalar::Ulong => each!(whole u64),
            Scalar::Half => each!(real half::f16),
            Scalar::Float => each!(real f32),
            Scalar::Double => each!(real f64),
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
            with.merge(scalar, &[], &mut into, &b);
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
