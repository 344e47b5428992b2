//! Moves bytes between the program's memory and a device, with one copy on the host.

use std::ops::BitXor;
use std::time::Instant;

use clferry_protocol::View;
use clferry_protocol::channel::ProcessMemory;
use clferry_protocol::wire::Host;
use nix::errno::Errno;
use rayon::prelude::*;
use twox_hash::XxHash3_128;

use crate::device::transfer::{CREW, Moved, WORKERS};
use crate::device::{Device, DeviceError, PIECE, Timing};

/// A digest is made of parts of this size.
const GRAIN: u64 = 128 << 10;
/// Threads that copy within one page table of another process wait for its lock. So up to here there is one piece.
const PAGE_TABLE: u64 = 2 << 20;
/// A write goes to the bus in about this many steps, since each costs a call of the driver.
const STEPS: u64 = 4;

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
    let mut digests = vec![0; if is_wanted { to.size.div_ceil(GRAIN) as usize } else { 0 }];
    let step = (to.size / STEPS).next_multiple_of(GRAIN).clamp(GRAIN, PIECE);
    let moved = in_pieces(to, &mut digests, GRAIN, |piece, digests| {
        let (offset, mut copied) = (piece.offset - to.offset, Ok(()));
        let timing = device.write_in_steps(piece, &mut |bytes, send| {
            let mut digests = digests.chunks_mut((step / GRAIN) as usize);
            let mut parts = (offset..).step_by(step as usize).zip(bytes.chunks_mut(step as usize));
            copied = parts.try_for_each(|(start, part)| {
                memory.read(from, start, part)?;
                send(part.len());
                digest_each(start, part, digests.next().unwrap_or_default());
                Ok(())
            });
        });
        copied.map_err(Failure::Program).and(timing.map_err(Failure::Device))
    })?;
    Ok((moved, digests.into_iter().fold(0, u128::bitxor)))
}

/// Also fills `copy`, unless that is empty.
pub fn read(
    device: &dyn Device,
    from: View,
    (memory, into): (&ProcessMemory, Host),
    copy: &mut [u8],
) -> Result<Moved, Failure> {
    in_pieces(from, copy, 1, |piece, copy| {
        let mut copied = Ok(());
        let timing = device.read(piece, &mut |bytes| {
            let mut deliver = || copied = memory.write(into, piece.offset - from.offset, bytes);
            // One of the crew would take up a second piece while it waited for the others.
            if piece == from && copy.len() > GRAIN as usize {
                return CREW.in_place_scope(|crew| {
                    for (copy, part) in copy.chunks_mut(GRAIN as usize).zip(bytes.chunks(GRAIN as usize)) {
                        crew.spawn(|_| copy.copy_from_slice(part));
                    }
                    deliver();
                });
            }
            deliver();
            copy.copy_from_slice(&bytes[..copy.len()]);
        });
        copied.map_err(Failure::Program).and(timing.map_err(Failure::Device))
    })
}

/// What [`write`] would give.
pub fn digest(size: u64, (memory, from): (&ProcessMemory, Host)) -> Result<u128, Failure> {
    let of_piece = |index: u64| {
        let (offset, mut digests) = (index * PAGE_TABLE, [0; (PAGE_TABLE / GRAIN) as usize]);
        let mut bytes = vec![0; PAGE_TABLE.min(size - offset) as usize];
        memory.read(from, offset, &mut bytes).map_err(Failure::Program)?;
        digest_each(offset, &bytes, &mut digests);
        Ok(digests.into_iter().fold(0, u128::bitxor))
    };
    match size.div_ceil(PAGE_TABLE) {
        1 => of_piece(0),
        count => CREW.install(|| (0..count).into_par_iter().map(of_piece).try_reduce(|| 0, |a, b| Ok(a ^ b))),
    }
}

/// Of each grain, with its place. Checkpoints store all of a write's in one, joined by exclusive or.
fn digest_each(offset: u64, bytes: &[u8], digests: &mut [u128]) {
    for (digest, (index, grain)) in
        digests.iter_mut().zip((offset / GRAIN..).zip(bytes.chunks(GRAIN as usize)))
    {
        *digest = XxHash3_128::oneshot_with_seed(index, grain);
    }
}

/// Has `carry` move each piece, and fill its share of `notes`: one for every `unit` bytes, or none at all.
fn in_pieces<T: Send>(
    whole: View,
    notes: &mut [T],
    unit: u64,
    carry: impl Fn(View, &mut [T]) -> Result<Timing, Failure> + Sync,
) -> Result<Moved, Failure> {
    let began = Instant::now();
    let size = whole.size.div_ceil(*WORKERS as u64).next_multiple_of(GRAIN).clamp(PAGE_TABLE / 2, PIECE);
    let pieces = if whole.size <= PAGE_TABLE {
        vec![carry(whole, notes)?]
    } else {
        let mut shares = notes.chunks_mut((size / unit) as usize);
        let piece = |offset| (whole.slice(offset, size), shares.next().unwrap_or_default());
        let pieces = Vec::from_iter((0..whole.size).step_by(size as usize).map(piece)).into_par_iter();
        CREW.install(|| {
            pieces.with_max_len(1).map(|(piece, notes)| carry(piece, notes)).collect::<Result<_, _>>()
        })?
    };
    Ok(Moved { bytes: whole.size, elapsed: began.elapsed(), pieces })
}
