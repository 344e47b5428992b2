//! Moves bytes between the program's memory and a device, with one copy on the host.

use std::ops::BitXor;
use std::time::Instant;

use clferry_protocol::View;
use clferry_protocol::channel::ProcessMemory;
use clferry_protocol::wire::Host;
use nix::errno::Errno;
use twox_hash::XxHash3_128;

use crate::device::transfer::{Moved, WORKERS, in_parallel};
use crate::device::{Device, DeviceError, PIECE};

/// A digest is made of parts of this size, and no smaller piece is worth a thread.
const GRAIN: u64 = 256 << 10;

pub enum Failure {
    Device(DeviceError),
    Program(Errno),
}

/// Also gives the digest of the bytes, if that `is_wanted`.
pub fn write(
    device: &dyn Device,
    to: View,
    (memory, from): (&ProcessMemory, Host),
    is_wanted: bool,
) -> Result<(Moved, u128), Failure> {
    let began = Instant::now();
    let written = in_parallel(pieces(to.size), |(offset, size)| {
        let mut digest = Ok(0);
        let timing = device.write(to.slice(offset, size), &mut |bytes| {
            digest = memory
                .read(from, offset, bytes)
                .map(|()| if is_wanted { digest_of(offset, bytes) } else { 0 });
        });
        Ok((timing.map_err(Failure::Device)?, digest.map_err(Failure::Program)?))
    })?;
    let (pieces, digests): (_, Vec<_>) = written.into_iter().unzip();
    Ok((
        Moved { bytes: to.size, elapsed: began.elapsed(), pieces },
        digests.into_iter().fold(0, u128::bitxor),
    ))
}

/// Also gives a copy of the bytes in pieces, if that `is_wanted`.
pub fn read(
    device: &dyn Device,
    from: View,
    (memory, into): (&ProcessMemory, Host),
    is_wanted: bool,
) -> Result<(Moved, Vec<Vec<u8>>), Failure> {
    let began = Instant::now();
    let mut read = in_parallel(pieces(from.size), |(offset, size)| {
        let mut copy = Ok(Vec::new());
        let timing = device.read(from.slice(offset, size), &mut |bytes| {
            copy = memory
                .write(into, offset, bytes)
                .map(|()| if is_wanted { bytes.to_vec() } else { Vec::new() });
        });
        Ok((offset, (timing.map_err(Failure::Device)?, copy.map_err(Failure::Program)?)))
    })?;
    read.sort_by_key(|&(offset, _)| offset);
    let (pieces, copies) = read.into_iter().map(|(_, piece)| piece).unzip();
    Ok((Moved { bytes: from.size, elapsed: began.elapsed(), pieces }, copies))
}

/// What [`write`] would give.
pub fn digest(size: u64, (memory, from): (&ProcessMemory, Host)) -> Result<u128, Failure> {
    let digests = in_parallel(pieces(size), |(offset, size)| {
        let mut grain = vec![0; size.min(GRAIN) as usize];
        (offset..offset + size).step_by(GRAIN as usize).try_fold(0, |digest, start| {
            let grain = &mut grain[..GRAIN.min(offset + size - start) as usize];
            memory.read(from, start, grain).map(|()| digest ^ digest_of(start, grain))
        })
    });
    Ok(digests.map_err(Failure::Program)?.into_iter().fold(0, u128::bitxor))
}

/// The same however the bytes are cut into pieces, at multiples of the grain. Checkpoints store it.
fn digest_of(offset: u64, bytes: &[u8]) -> u128 {
    let grains = (offset / GRAIN..).zip(bytes.chunks(GRAIN as usize));
    grains.map(|(index, grain)| XxHash3_128::oneshot_with_seed(index, grain)).fold(0, u128::bitxor)
}

/// The offset and the size of each.
fn pieces(size: u64) -> impl Iterator<Item = (u64, u64)> + Send {
    let piece = size.div_ceil(*WORKERS as u64).next_multiple_of(GRAIN).clamp(GRAIN, PIECE);
    (0..size).step_by(piece as usize).map(move |offset| (offset, piece.min(size - offset)))
}
