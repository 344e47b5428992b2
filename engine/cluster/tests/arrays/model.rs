//! A plain array to compare with, and random input. All ranks draw the same.

use std::array;
use std::ops::{Add, Mul};

use clferry_cluster::arrays::{Complex, Element, GlobalArray, Layout, Patch};
use fastrand::Rng;

use crate::Result;

/// Small whole numbers, with which every type is exact.
pub trait Value: Element + Add<Output = Self> + Mul<Output = Self> {
    fn of(number: i16) -> Self;
}

macro_rules! values {
    ($($type:ty: $of:expr),*) => {$(
        impl Value for $type {
            fn of(number: i16) -> Self {
                $of(number)
            }
        }
    )*};
}

values!(i32: i32::from, i64: i64::from, f32: f32::from, f64: f64::from);
values!(Complex<f32>: |it| Complex::new(f32::from(it), f32::from(it % 2)));
values!(Complex<f64>: |it| Complex::new(f64::from(it), f64::from(it % 2)));

pub struct Model<T, const N: usize> {
    extents: [usize; N],
    pub values: Vec<T>,
}

impl<T: Value, const N: usize> Model<T, N> {
    pub fn new(extents: [usize; N], value: impl FnMut([usize; N]) -> T) -> Self {
        Self { extents, values: whole(extents).indices().map(value).collect() }
    }

    pub fn at(&mut self, index: [usize; N]) -> &mut T {
        &mut self.values[(0..N).fold(0, |offset, axis| offset * self.extents[axis] + index[axis])]
    }

    #[track_caller]
    pub fn check(&self, array: &GlobalArray<T, N>) -> Result {
        assert_eq!(contents(array)?, self.values, "{:?}", array.layout());
        array.sync()
    }
}

pub fn whole<const N: usize>(extents: [usize; N]) -> Patch<N> {
    extents.map(|extent| 0..extent).into()
}

pub fn contents<T: Value, const N: usize>(array: &GlobalArray<T, N>) -> Result<Vec<T>> {
    let mut values = vec![T::of(0); whole(array.extents()).len()];
    array.get(whole(array.extents()), &mut values).map(|()| values)
}

pub fn random_values<T: Value>(random: &mut Rng, count: usize) -> Vec<T> {
    (0..count).map(|_| T::of(random.i16(-9..10))).collect()
}

pub fn random_patch<const N: usize>(random: &mut Rng, extents: [usize; N]) -> Patch<N> {
    let range = |extent| {
        let (one, other) = (random.usize(..extent), random.usize(..extent));
        if random.bool() { 0..extent } else { one.min(other)..one.max(other) + 1 }
    };
    extents.map(range).into()
}

/// Regular or irregular, and it may leave ranks without a block.
pub fn random_layout<const N: usize>(random: &mut Rng, extents: [usize; N], ranks: usize) -> Layout<N> {
    if random.bool() {
        return Layout::regular_at_least(extents, array::from_fn(|_| random.usize(..3)));
    }
    let mut starts = extents.map(|_| vec![0]);
    for _ in 0..ranks {
        let (axis, mut more) = (random.usize(..N), starts.clone());
        more[axis].push(random.usize(..extents[axis]));
        more[axis].sort();
        more[axis].dedup();
        if more.iter().map(Vec::len).product::<usize>() <= ranks {
            starts = more;
        }
    }
    Layout::irregular(extents, starts.each_ref().map(Vec::as_slice))
}
