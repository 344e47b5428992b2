//! The geometry of a rectangular command.

use clferry_protocol::wire::Host;
use opencl_sys::CL_INVALID_VALUE;

use crate::ffi::In;
use crate::{Result, ensure};

/// Rows of bytes in a buffer or in the program's memory. They ascend, and none overlaps another.
#[derive(Clone, Copy)]
pub struct Grid {
    pub start: u64,
    /// Bytes in a row, rows in a slice, and slices.
    pub region: [u64; 3],
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

impl Grid {
    pub fn new(origin: In<usize>, region: In<usize>, row_pitch: usize, slice_pitch: usize) -> Result<Self> {
        let triple = |list: In<usize>| Some([list.at(0)?, list.at(1)?, list.at(2)?].map(|size| size as u64));
        let grid = || Self::checked(triple(origin)?, triple(region)?, row_pitch as u64, slice_pitch as u64);
        grid().ok_or(CL_INVALID_VALUE)
    }

    fn checked(origin: [u64; 3], region: [u64; 3], row_pitch: u64, slice_pitch: u64) -> Option<Self> {
        let row_pitch = if row_pitch == 0 { region[0] } else { row_pitch };
        let least_slice = row_pitch.checked_mul(region[1])?;
        let slice_pitch = if slice_pitch == 0 { least_slice } else { slice_pitch };
        let offset = |[x, y, z]: [u64; 3]| {
            z.checked_mul(slice_pitch)?.checked_add(y.checked_mul(row_pitch)?)?.checked_add(x)
        };
        let are_pitches_valid =
            row_pitch >= region[0] && slice_pitch >= least_slice && slice_pitch.is_multiple_of(row_pitch);
        let start = offset(origin).filter(|_| are_pitches_valid && !region.contains(&0))?;
        start.checked_add(offset([region[0], region[1] - 1, region[2] - 1])?)?;
        Some(Self { start, region, row_pitch, slice_pitch })
    }

    /// The same region with no gaps, from 0.
    pub fn packed(self) -> Self {
        let [width, height, _] = self.region;
        Self { start: 0, region: self.region, row_pitch: width, slice_pitch: width * height }
    }

    /// Moves it into the `size` bytes from `start` on, if it fits.
    pub fn within(self, start: u64, size: u64) -> Result<Self> {
        ensure(self.end() <= size, CL_INVALID_VALUE).map(|()| Self { start: start + self.start, ..self })
    }

    pub fn bytes(self) -> u64 {
        self.region.iter().product()
    }

    pub fn rows(self) -> u64 {
        self.region[1] * self.region[2]
    }

    /// How many rows at a time follow each other without a gap: one, a slice's, or all.
    pub fn adjacent_rows(self) -> u64 {
        let [width, height, depth] = self.region;
        match (height == 1 || self.row_pitch == width, depth == 1 || self.slice_pitch == width * height) {
            (true, true) => height * depth,
            (true, false) => height,
            (false, _) => 1,
        }
    }

    pub fn row_start(self, row: u64) -> u64 {
        self.start + row / self.region[1] * self.slice_pitch + row % self.region[1] * self.row_pitch
    }

    /// As many rows as [`Self::adjacent_rows`] can give, in the program's memory.
    pub fn host_rows(self, first: u64, count: u64) -> Host {
        let (address, row_bytes, rows) = (self.row_start(first), self.region[0], count.min(self.region[1]));
        if count <= self.adjacent_rows() {
            return Host::contiguous(address, count * row_bytes);
        }
        Host {
            address,
            row_bytes,
            rows,
            row_pitch: self.row_pitch,
            slices: count / rows,
            slice_pitch: self.slice_pitch,
        }
    }

    /// Of two grids of the same region.
    pub fn overlaps(self, other: Self) -> bool {
        if self.end() <= other.start || other.end() <= self.start {
            return false;
        }
        let mut rows = [0, 0];
        while !rows.contains(&self.rows()) {
            let (own, others) = (self.row_start(rows[0]), other.row_start(rows[1]));
            if own.abs_diff(others) < self.region[0] {
                return true;
            }
            rows[usize::from(others < own)] += 1;
        }
        false
    }

    fn end(self) -> u64 {
        self.row_start(self.rows() - 1) + self.region[0]
    }
}
