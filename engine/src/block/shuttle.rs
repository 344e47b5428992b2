//! Packs scattered runs on the device, so that the edges of a block cross the bus in one transfer.

use std::ops::Range;

use clferry_protocol::{Arg, Program, View};

use super::memory::Allocation;
use super::program::Built;
use crate::device::{DeviceError, transfer};

/// The most bytes for one work-item.
const PIECE: usize = 64;

/// A piece is three numbers: its place in the block, its place among the packed bytes, and its length.
const KERNELS: &str = "
    kernel void pack(global const ulong *pieces, global const uchar *block, global uchar *packed) {
        ulong3 piece = vload3(get_global_id(0), pieces);
        for (ulong at = 0; at < piece.z; at++) packed[piece.y + at] = block[piece.x + at];
    }

    kernel void unpack(global const ulong *pieces, global uchar *block, global const uchar *packed) {
        ulong3 piece = vload3(get_global_id(0), pieces);
        for (ulong at = 0; at < piece.z; at++) block[piece.x + at] = packed[piece.y + at];
    }
";

pub struct Shuttle {
    runs: Vec<Range<usize>>,
    block: View,
    count: usize,
    pieces: Allocation,
    packed: Allocation,
}

impl Shuttle {
    pub fn new(block: &Allocation, runs: &[Range<usize>]) -> Result<Self, DeviceError> {
        let (mut pieces, mut bytes) = (Vec::new(), 0);
        for run in runs {
            let piece = |start: usize| [start, bytes + start - run.start, PIECE.min(run.end - start)];
            pieces.extend(run.clone().step_by(PIECE).map(piece));
            bytes += run.len();
        }
        let table = Vec::from_iter(pieces.iter().flatten().flat_map(|&number| (number as u64).to_le_bytes()));
        let (count, pieces) = (pieces.len(), Allocation::new(&block.open, table.len())?);
        transfer::write(&*block.open.device, pieces.view, &table)?;
        Ok(Self {
            runs: runs.into(),
            block: block.view,
            count,
            pieces,
            packed: Allocation::new(&block.open, bytes)?,
        })
    }

    pub fn serves(&self, runs: &[Range<usize>]) -> bool {
        self.runs == runs
    }

    pub fn packed(&self) -> View {
        self.packed.view
    }

    pub fn pack(&self) -> Result<(), DeviceError> {
        self.launch("pack")
    }

    pub fn unpack(&self) -> Result<(), DeviceError> {
        self.launch("unpack")
    }

    fn launch(&self, kernel: &str) -> Result<(), DeviceError> {
        let open = &self.packed.open;
        let build = || Built::new(open, &Program { source: KERNELS.into(), options: String::new() });
        let kernels = open.shuttle_kernels.get_or_init(build).as_ref().map_err(Clone::clone)?;
        kernels.launch(
            kernel,
            &[self.count],
            [self.pieces.view, self.block, self.packed.view].map(Arg::Buffer).into(),
        )
    }
}
