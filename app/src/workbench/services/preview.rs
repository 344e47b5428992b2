//! A small picture of a buffer of any size.

use anyhow::Context;
use clferry_engine::runs::Home;
use clferry_engine::workload::{BufferInfo, Statistics};

use crate::workbench::task::{BufferRef, Preview};

const MAP_SIDE: u64 = 128;

pub fn read(home: &Home, wanted: &BufferRef) -> anyhow::Result<Box<Preview>> {
    let job = home.run(&wanted.run)?.checkpoint(Some(wanted.checkpoint))?;
    let buffers = job.buffers();
    let buffer =
        &buffers[wanted.index.checked_rem(buffers.len()).context("the checkpoint has no buffers")?];
    let (mut statistics, mut map) = (Statistics::new(buffer.scalar), Map::new(buffer));
    job.read_buffer(&buffer.name, &mut |bytes| {
        statistics.update(bytes);
        map.update(bytes);
    })?;
    Ok(Box::new(Preview {
        buffer: buffer.clone(),
        buffer_count: buffers.len(),
        statistics,
        map: map.means(),
    }))
}

/// The buffer as rows, cut into blocks. One without a shape is taken for a square.
struct Map {
    element_bytes: u64,
    row_length: u64,
    row_count: u64,
    /// The statistics of each block, row by row.
    blocks: Vec<Vec<Statistics>>,
    /// The index of the next element.
    next: u64,
}

impl Map {
    fn new(buffer: &BufferInfo) -> Self {
        let count = buffer.count().max(1);
        let row_length = match buffer.shape[..] {
            [rows, _, ..] => count / rows.max(1),
            _ => (count - 1).isqrt() + 1,
        };
        let row_length = row_length.max(1);
        let row_count = count.div_ceil(row_length);
        let row = vec![Statistics::new(buffer.scalar); row_length.min(MAP_SIDE) as usize];
        let blocks = vec![row; row_count.min(MAP_SIDE) as usize];
        Self { element_bytes: buffer.scalar.size(), row_length, row_count, blocks, next: 0 }
    }

    /// `bytes` holds whole elements.
    fn update(&mut self, mut bytes: &[u8]) {
        let (height, width) = (self.row_count.min(MAP_SIDE), self.row_length.min(MAP_SIDE));
        while !bytes.is_empty() && self.next < self.row_count * self.row_length {
            let (row, column) = (self.next / self.row_length, self.next % self.row_length);
            let (y, x) = (row * height / self.row_count, column * width / self.row_length);
            let elements = ((x + 1) * self.row_length).div_ceil(width) - column;
            let (block, rest) = bytes.split_at(bytes.len().min((elements * self.element_bytes) as usize));
            self.blocks[y as usize][x as usize].update(block);
            self.next += block.len() as u64 / self.element_bytes;
            bytes = rest;
        }
    }

    fn means(&self) -> Vec<Vec<Option<f64>>> {
        let is_spoilt = |block: &Statistics| block.nan_count() + block.infinite_count() > 0;
        let mean = |block: &Statistics| if is_spoilt(block) { Some(f64::NAN) } else { block.mean() };
        self.blocks.iter().map(|row| row.iter().map(mean).collect()).collect()
    }
}

#[cfg(test)]
mod tests {
    use clferry_engine::Scalar;

    use super::*;

    fn map(shape: &[u64], values: impl Iterator<Item = f32>) -> Vec<Vec<Option<f64>>> {
        let bytes: Vec<u8> = values.flat_map(f32::to_le_bytes).collect();
        let buffer = BufferInfo {
            name: "a".into(),
            scalar: Scalar::Float,
            shape: shape.into(),
            bytes: bytes.len() as u64,
        };
        let mut map = Map::new(&buffer);
        bytes.chunks(4 * 37).for_each(|chunk| map.update(chunk));
        map.means()
    }

    #[test]
    fn a_block_is_the_mean_of_its_values() {
        let map = map(&[256, 256], (0..256 * 256).map(|index| index as f32));
        assert_eq!((map.len(), map[0].len()), (128, 128));
        assert_eq!((map[0][0], map[127][127]), (Some(128.5), Some(65406.5)));
    }

    #[test]
    fn a_flat_buffer_is_folded_and_a_nan_shows() {
        let map = map(&[3], [1.0, f32::NAN, 3.0].into_iter());
        assert_eq!((map[0][0], map[1][0], map[1][1]), (Some(1.0), Some(3.0), None));
        assert!(map[0][1].unwrap().is_nan());
    }
}
