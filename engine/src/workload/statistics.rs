//! A summary of a buffer's values, taken as its bytes stream past.

use clferry_compiler::Scalar;

use super::number::for_each_real;

/// The least, greatest and mean of the finite values, with NaNs and infinities counted apart.
#[derive(Debug, Clone)]
pub struct Statistics {
    scalar: Scalar,
    /// The start of an element that the last block cut.
    partial: Vec<u8>,
    totals: Totals,
}

#[derive(Debug, Clone, Copy)]
struct Totals {
    min: f64,
    max: f64,
    sum: f64,
    finite: u64,
    infinite: u64,
    nan: u64,
}

impl Totals {
    fn with(mut self, scalar: Scalar, bytes: &[u8]) -> Self {
        for_each_real(scalar, bytes, |value| {
            if value.is_finite() {
                self.min = if value < self.min { value } else { self.min };
                self.max = if value > self.max { value } else { self.max };
                self.sum += value;
                self.finite += 1;
            } else if value.is_nan() {
                self.nan += 1;
            } else {
                self.infinite += 1;
            }
        });
        self
    }
}

impl Statistics {
    pub fn new(scalar: Scalar) -> Self {
        let (min, max) = (f64::INFINITY, f64::NEG_INFINITY);
        let totals = Totals { min, max, sum: 0.0, finite: 0, infinite: 0, nan: 0 };
        Self { scalar, partial: Vec::new(), totals }
    }

    /// Takes the next little-endian bytes. A block may end within an element.
    pub fn update(&mut self, mut bytes: &[u8]) {
        let size = self.scalar.size() as usize;
        if !self.partial.is_empty() {
            let (ending, rest) = bytes.split_at(bytes.len().min(size - self.partial.len()));
            self.partial.extend(ending);
            if self.partial.len() < size {
                return;
            }
            self.totals = self.totals.with(self.scalar, &self.partial);
            bytes = rest;
        }
        self.totals = self.totals.with(self.scalar, bytes);
        self.partial = bytes.chunks_exact(size).remainder().to_vec();
    }

    pub fn min(&self) -> Option<f64> {
        finite(self.totals.min)
    }

    pub fn max(&self) -> Option<f64> {
        finite(self.totals.max)
    }

    pub fn mean(&self) -> Option<f64> {
        finite(self.totals.sum / self.totals.finite as f64)
    }

    pub fn nan_count(&self) -> u64 {
        self.totals.nan
    }

    pub fn infinite_count(&self) -> u64 {
        self.totals.infinite
    }
}

fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_may_be_cut_anywhere() {
        let bytes = [1.5, f64::NAN, -4.0, f64::INFINITY, 8.5].map(f64::to_le_bytes).concat();
        for length in 1..=bytes.len() {
            let mut all = Statistics::new(Scalar::Double);
            bytes.chunks(length).for_each(|block| all.update(block));
            assert_eq!((all.min(), all.max(), all.mean()), (Some(-4.0), Some(8.5), Some(2.0)));
            assert_eq!((all.nan_count(), all.infinite_count()), (1, 1));
        }
    }

    #[test]
    fn every_type_is_read_as_it_is_written() {
        for scalar in Scalar::ALL {
            let least = if scalar.name().starts_with('u') { 0 } else { -100 };
            let mut all = Statistics::new(scalar);
            assert_eq!((all.min(), all.max(), all.mean()), (None, None, None));
            for value in [least, 120] {
                let mut bytes = vec![0; scalar.size() as usize];
                crate::workload::number::Number::Integer(value).encode(scalar, &mut bytes).unwrap();
                all.update(&bytes);
            }
            assert_eq!((all.min(), all.max()), (Some(least as f64), Some(120.0)), "{scalar:?}");
        }
    }
}
