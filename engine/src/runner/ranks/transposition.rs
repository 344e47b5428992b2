//! Transposes through host memory. Between ranks that goes in rounds of a few rows each, which stay in the caches and
//! need no fresh pages.

use std::ops::Range;
use std::sync::Arc;

use clferry_cluster::job::{Channel, Team};
use clferry_protocol::{DeviceSlot, Op, View};
use parking_lot::Mutex;

use super::moves::{Arrivals, Underway, overlap};
use crate::device::DeviceError;
use crate::runner::stream::Stream;
use crate::workload::{Block, Transpose};

/// What a rank gives out in a round, unless its rows are longer.
const ROUND_BYTES: u64 = 4 << 20;
const CACHE_LINE: u64 = 64;

/// Where a rank's new block is put together. It is kept for the next transposition.
pub type Assembly = Arc<Mutex<Vec<u8>>>;

/// Within one device.
pub fn transpose_alone(transpose: Transpose, stream: &mut Stream) -> Result<(), DeviceError> {
    let Transpose { from, to, rows, columns, cell } = transpose;
    let size = rows * columns * cell;
    let turned = columns_of(&stream.read(View::whole(from, size))?, &transpose, 0..columns);
    stream.execute(DeviceSlot::HOME, Op::Write { to: View::whole(to, size), data: &turned })
}

/// Of the source, for each rank.
fn bytes_in_a_round(&Transpose { columns, cell, .. }: &Transpose) -> u64 {
    (ROUND_BYTES / (columns * cell)).max(CACHE_LINE.div_ceil(cell)) * columns * cell
}

pub fn rounds(block: &Block, transpose: &Transpose) -> u64 {
    let blocks = (0..block.partition.ranks()).map(|rank| block.owned(transpose.from, rank));
    blocks.map(|bytes| bytes.end - bytes.start).max().unwrap_or(0).div_ceil(bytes_in_a_round(transpose))
}

/// Each rank sends every other the columns that become its rows, from some of its own rows.
pub fn play_round(
    team: Arc<Team>,
    block: &Block,
    (transpose, round): (Transpose, u64),
    assembly: Assembly,
    stream: &mut Stream,
) -> Result<Underway, DeviceError> {
    let Transpose { from, to, rows, columns, cell } = transpose;
    let slab = |rank| {
        let (owned, size) = (block.owned(from, rank), bytes_in_a_round(&transpose));
        overlap(&owned, &(owned.start + round * size..owned.start + (round + 1) * size))
    };
    let new_rows = |rank| {
        let Range { start, end } = block.owned(to, rank);
        Some(start / (rows * cell)..end / (rows * cell)).filter(|rows| !rows.is_empty())
    };
    if let Some(bytes) = slab(block.rank) {
        let own = stream.read(block.view(from, &bytes))?;
        for (other, wanted) in (0..team.ranks()).filter_map(|other| Some((other, new_rows(other)?))) {
            team.send(other, Channel::Steps, columns_of(&own, &transpose, wanted));
        }
    }
    // A sender's rows become this stretch of each of the new ones.
    let stretch =
        |other| slab(other).map(|it| (other, (it.start / columns) as usize..(it.end / columns) as usize));
    let target = block.owned(to, block.rank);
    let expected = Vec::from_iter((0..team.ranks()).filter(|_| !target.is_empty()).filter_map(stretch));
    assembly.lock().resize((target.end - target.start) as usize, 0);
    Ok(Box::pin(async move {
        for (other, stretch) in expected {
            let (pieces, mut turned) = (team.receive(other, Channel::Steps).await, assembly.lock());
            for (row, piece) in turned.chunks_mut((rows * cell) as usize).zip(pieces.chunks(stretch.len())) {
                row[stretch.clone()].copy_from_slice(piece);
            }
        }
        Arrivals::default()
    }))
}

/// After the last round.
pub fn store(
    block: &Block,
    transpose: Transpose,
    assembly: &Assembly,
    stream: &mut Stream,
) -> Result<(), DeviceError> {
    let target = block.owned(transpose.to, block.rank);
    if target.is_empty() {
        return Ok(());
    }
    stream.execute(
        DeviceSlot::HOME,
        Op::Write { to: block.view(transpose.to, &target), data: &assembly.lock() },
    )
}

/// These columns of some whole rows, one column after the other.
fn columns_of(rows: &[u8], transpose: &Transpose, columns: Range<u64>) -> Vec<u8> {
    let (cell, row_bytes) = (transpose.cell as usize, (transpose.columns * transpose.cell) as usize);
    let mut turned =
        Vec::with_capacity(rows.len() / row_bytes * cell * (columns.end - columns.start) as usize);
    for column in columns {
        rows.chunks(row_bytes)
            .for_each(|row| turned.extend_from_slice(&row[column as usize * cell..][..cell]));
    }
    turned
}
