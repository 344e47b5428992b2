//! Compares what two runs saved of one buffer.

use serde::Serialize;

use super::number::Number;
use super::syntax::Tolerance;
use super::{Saved, WorkloadError};
use crate::npy::{Array, NpyError};

const BLOCK_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    pub elements: u64,
    /// Elements whose bits differ.
    pub differing: u64,
    /// Those of them that lie outside the tolerance. A NaN agrees with nothing but a NaN.
    pub outside: u64,
    /// The first of those, or else the first that differs, in words.
    pub example: Option<String>,
}

impl Saved {
    /// An element is within the tolerance if it is off by at most `atol + rtol * |wanted|`.
    pub fn compare(&self, wanted: &Self, rtol: f64, atol: f64) -> Result<Difference, WorkloadError> {
        let failure = |cause: &str| WorkloadError::new(format!("cannot compare `{}`: {cause}", self.buffer));
        if (self.scalar, self.bytes) != (wanted.scalar, wanted.bytes) {
            return Err(failure("the two differ in type or size"));
        }
        let tolerance = Tolerance { relative: rtol, absolute: atol };
        self.compare_files(wanted, tolerance).map_err(|error| failure(&error.to_string()))
    }

    fn compare_files(&self, wanted: &Self, tolerance: Tolerance) -> Result<Difference, NpyError> {
        let (scalar, size) = (self.scalar, self.scalar.size());
        let mut readers = [Array::open(&self.path)?.reader()?, Array::open(&wanted.path)?.reader()?];
        let mut difference = Difference { elements: self.bytes / size, ..Difference::default() };
        let mut blocks = [Vec::new(), Vec::new()];
        for offset in (0..self.bytes).step_by(BLOCK_BYTES as usize) {
            for (reader, block) in readers.iter_mut().zip(&mut blocks) {
                block.resize(BLOCK_BYTES.min(self.bytes - offset) as usize, 0);
                reader.fill(block)?;
            }
            if blocks[0] == blocks[1] {
                continue;
            }
            let pairs = blocks[0].chunks_exact(size as usize).zip(blocks[1].chunks_exact(size as usize));
            for (index, (got, wanted)) in (offset / size..).zip(pairs).filter(|(_, (a, b))| a != b) {
                let (got, wanted) = (Number::decode(scalar, got), Number::decode(scalar, wanted));
                let both_nan = got.real().is_nan() && wanted.real().is_nan();
                let is_outside = !both_nan && tolerance.excess(got, wanted).is_some();
                if difference.differing == 0 || is_outside && difference.outside == 0 {
                    let (name, got, wanted) = (&self.buffer, got.show(scalar), wanted.show(scalar));
                    difference.example = Some(format!("{name}[{index}] is {got}, wanted {wanted}"));
                }
                difference.differing += 1;
                difference.outside += u64::from(is_outside);
            }
        }
        Ok(difference)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use clferry_compiler::Scalar;

    use super::*;

    fn saved(path: &Path, values: &[f32]) -> Saved {
        let (mut file, shape) = (Vec::new(), vec![values.len() as u64]);
        crate::npy::write_header(&mut file, Scalar::Float, &shape).unwrap();
        file.extend(values.iter().flat_map(|value| value.to_le_bytes()));
        std::fs::write(path, file).unwrap();
        let described = serde_json::json!({
            "buffer": "x", "path": path, "type": Scalar::Float, "shape": shape,
            "bytes": 4 * values.len(), "nan_count": 0,
        });
        serde_json::from_value(described).unwrap()
    }

    fn compare(got: &[f32], wanted: &[f32]) -> Difference {
        let folder = tempfile::tempdir().unwrap();
        let wanted = saved(&folder.path().join("wanted"), wanted);
        saved(&folder.path().join("got"), got).compare(&wanted, 1e-5, 0.0).unwrap()
    }

    #[test]
    fn no_tolerance_covers_a_nan_or_an_infinity() {
        let (nan, infinity) = (f32::NAN, f32::INFINITY);
        for (got, wanted, expected) in [
            (1.0, 1.0, (0, 0)),
            (1.000_001, 1.0, (1, 0)),
            (1.001, 1.0, (1, 1)),
            (-0.0, 0.0, (1, 0)),
            (nan, 1.0, (1, 1)),
            (1.0, nan, (1, 1)),
            (nan, nan, (0, 0)),
            (-nan, nan, (1, 0)),
            (1.0, infinity, (1, 1)),
            (-infinity, infinity, (1, 1)),
        ] {
            let found = compare(&[got], &[wanted]);
            assert_eq!((found.differing, found.outside), expected, "{got} against {wanted}");
        }
    }

    #[test]
    fn the_example_is_the_first_element_outside_the_tolerance() {
        let wanted = vec![1.0; 300_000];
        let mut got = wanted.clone();
        (got[5], got[299_998], got[299_999]) = (1.000_001, 2.0, 3.0);
        assert_eq!(compare(&got, &wanted).example.unwrap(), "x[299998] is 2.0, wanted 1.0");
    }
}
