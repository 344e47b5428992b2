//! The types that an array can hold.

use std::fmt::Debug;
use std::ops::{Add, Mul};

use mpi::datatype::{Equivalence, SystemDatatype};
use num_complex::Complex;

/// `i32`, `i64`, `f32`, `f64`, `Complex<f32>` or `Complex<f64>`. Integers wrap on overflow.
pub trait Element: Number {}

/// `i32` or `i64`.
pub trait Integer: Element {}

/// Private, since windows rely on these types: each has no padding, and any bits are a value.
pub trait Number: Copy + Debug + Default + PartialEq + Equivalence<Out = SystemDatatype> + 'static {
    const ONE: Self;

    fn plus(self, other: Self) -> Self;

    fn times(self, other: Self) -> Self;
}

macro_rules! elements {
    ($plus:ident, $times:ident: $($type:ty = $one:expr),*) => {$(
        impl Element for $type {}

        impl Number for $type {
            const ONE: Self = $one;

            #[inline]
            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            #[inline]
            fn times(self, other: Self) -> Self {
                self.$times(other)
            }
        }
    )*};
}

elements!(wrapping_add, wrapping_mul: i32 = 1, i64 = 1);
elements!(add, mul: f32 = 1.0, f64 = 1.0, Complex<f32> = Complex::ONE, Complex<f64> = Complex::ONE);

impl Integer for i32 {}
impl Integer for i64 {}
