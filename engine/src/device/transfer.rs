//! Moves whole views piece by piece, on several threads.
//!
//! One thread copies host memory at a fraction of the speed of the bus. With several, some copy,
//! hash or compress while the pieces of others are on the bus.

use std::iter::zip;
use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use clferry_protocol::View;
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Device, DeviceError, Get, PIECE, Put, Timing};

/// At least two, so that the bus and the host overlap even on one core. Twelve keep the bus nearly full.
pub static WORKERS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZeroUsize::get).clamp(2, 12));

/// For transfers that take less time than starting threads would.
pub static CREW: LazyLock<ThreadPool> = LazyLock::new(|| {
    let named = || ThreadPoolBuilder::new().thread_name(|_| "transfer".into());
    named().num_threads(*WORKERS).build().expect("a run can start threads")
});

/// What a transfer did, for telemetry.
#[derive(Debug, Default)]
pub struct Moved {
    pub bytes: u64,
    pub elapsed: Duration,
    pub pieces: Vec<Timing>,
}

/// Hands each piece to `consume` with its offset in the view, in no particular order.
pub fn read_with<E: From<DeviceError> + Send>(
    device: &dyn Device,
    from: View,
    consume: impl Fn(u64, &[u8]) -> Result<(), E> + Sync,
) -> Result<Moved, E> {
    spread(from, pieces(from), |piece| {
        let mut consumed = Ok(());
        let timing =
            device.read(piece, &mut |bytes| consumed = consume(piece.offset - from.offset, bytes))?;
        consumed.map(|()| timing)
    })
}

/// Has `produce` fill each piece, given its offset in the view, in no particular order.
pub fn write_with<E: From<DeviceError> + Send>(
    device: &dyn Device,
    to: View,
    produce: impl Fn(u64, &mut [u8]) -> Result<(), E> + Sync,
) -> Result<Moved, E> {
    spread(to, pieces(to), |piece| {
        let mut produced = Ok(());
        let timing = device.write(piece, &mut |bytes| produced = produce(piece.offset - to.offset, bytes))?;
        produced.map(|()| timing)
    })
}

/// `into` is as long as the view.
pub fn read(device: &dyn Device, from: View, into: &mut [u8]) -> Result<Moved, DeviceError> {
    spread(from, zip(pieces(from), into.chunks_mut(PIECE as usize)), |(piece, into)| {
        device.read(piece, &mut |bytes| into.copy_from_slice(bytes))
    })
}

/// `data` is as long as the view.
pub fn write(device: &dyn Device, to: View, data: &[u8]) -> Result<Moved, DeviceError> {
    write_with(device, to, |offset, bytes| {
        bytes.copy_from_slice(&data[offset as usize..][..bytes.len()]);
        Ok(())
    })
}

/// Copies a view to the same place on another device, with one host copy in between.
/// Gives what left the source and what reached the target.
pub fn between<E: From<DeviceError> + Send>(
    source: &dyn Device,
    target: &dyn Device,
    view: View,
    on_piece: impl Fn(u64) -> Result<(), E> + Sync,
) -> Result<(Moved, Moved), E> {
    let arrived = Mutex::new(Vec::new());
    let left = read_with(source, view, |offset, bytes| {
        let timing = target.write(view.slice(offset, PIECE), &mut |into| into.copy_from_slice(bytes))?;
        arrived.lock().push(timing);
        on_piece(bytes.len() as u64)
    })?;
    let arrived = Moved { pieces: arrived.into_inner(), ..left };
    Ok((left, arrived))
}

/// [`Device::exchange`] for a device that only lends its memory. Each way takes one thread.
pub fn exchange(
    device: &(impl Device + ?Sized),
    write: Option<Put>,
    read: Option<Get>,
    count: u32,
) -> Result<(), DeviceError> {
    let put = |(to, data): Put| {
        let mut all = (0..count).flat_map(|_| zip(pieces(to), data.chunks(PIECE as usize)));
        all.try_for_each(|(piece, data)| {
            device.write(piece, &mut |bytes| bytes.copy_from_slice(data)).map(drop)
        })
    };
    let get = |(from, into): Get| {
        (0..count).try_for_each(|_| {
            zip(pieces(from), into.chunks_mut(PIECE as usize)).try_for_each(|(piece, into)| {
                device.read(piece, &mut |bytes| into.copy_from_slice(bytes)).map(drop)
            })
        })
    };
    match (write, read) {
        (Some(write), Some(read)) => {
            let (written, read) = CREW.join(|| put(write), || get(read));
            written.and(read)
        }
        (write, read) => write.map_or(Ok(()), put).and(read.map_or(Ok(()), get)),
    }
}

fn pieces(view: View) -> impl Iterator<Item = View> + Send {
    (0..view.size).step_by(PIECE as usize).map(move |offset| view.slice(offset, PIECE))
}

/// Runs `each` on one task for each piece of `view`.
fn spread<T, E: Send>(
    view: View,
    tasks: impl Iterator<Item = T> + Send,
    each: impl Fn(T) -> Result<Timing, E> + Sync,
) -> Result<Moved, E> {
    let began = Instant::now();
    let pieces = in_parallel(tasks, each)?;
    Ok(Moved { bytes: view.size, elapsed: began.elapsed(), pieces })
}

/// Shares `tasks` among the workers, until the first error. Results are in no particular order.
pub fn in_parallel<T, R: Send, E: Send>(
    tasks: impl Iterator<Item = T> + Send,
    each: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let workers = tasks.size_hint().0.min(*WORKERS);
    let (tasks, done) = (Mutex::new(tasks), Mutex::new(Ok(Vec::new())));
    let next = || if done.lock().is_ok() { tasks.lock().next() } else { None };
    let work = || {
        while let Some(task) = next() {
            match (each(task), &mut *done.lock()) {
                (Ok(result), Ok(results)) => results.push(result),
                (Err(error), done @ Ok(_)) => *done = Err(error),
                (_, Err(_)) => {}
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..workers {
            // Without a thread to spare, the others do its share.
            let _ = thread::Builder::new().name("transfer".into()).spawn_scoped(scope, work);
        }
        work();
    });
    done.into_inner()
}
