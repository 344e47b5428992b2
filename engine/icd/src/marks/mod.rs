//! Marks: the points from which a program restarts without repeating its work.
//!
//! With the program's state goes a table of the library's objects. A restarted program repeats its set-up, and the
//! table then makes the objects what they were at the mark.

mod numbers;
mod origin;
mod restore;
mod saved;

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use clferry_protocol::wire::{Answer, Ask, Host};
use opencl_sys::{CL_INVALID_OPERATION, CL_OUT_OF_HOST_MEMORY};

pub use self::numbers::{handle_of, number_of};
pub use self::origin::Origin;
use self::origin::Tally;
use self::saved::Saved;
use crate::api::buffer::Buffer;
use crate::ffi::Out;
use crate::state::{Locked, State, lock};
use crate::{Result, link};

const LEAST_INTERVAL: Duration = Duration::from_millis(200);
/// So that marks which nobody has asked for cost a hundredth of the time at most.
const INTERVAL_PER_COST: u32 = 100;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
/// In nanoseconds since the epoch.
static NEXT_DUE: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
pub struct Marks {
    set_up: Tally,
    is_set_up_over: bool,
    /// When the queues were finished for the mark that is under way.
    began: Option<Instant>,
    has_told_of_obstacle: bool,
    /// What was restored, and where the program's part of it starts.
    restored: Option<(Vec<u8>, usize)>,
}

impl Marks {
    pub fn count_buffer(&mut self, buffer: &Buffer) {
        if !self.is_set_up_over {
            self.set_up.add(buffer);
        }
    }
}

/// Gives the size of the program's state on a restart from a mark.
pub fn restore() -> Result<Option<u64>> {
    if lock()?.marks.is_set_up_over {
        return Ok(None);
    }
    let mut state = idle()?;
    origin::end_set_up(&mut state);
    let ticket = link::tell(Ask::Restore)?;
    drop(state);
    let Answer::Restored { state_bytes } = link::answer_to(ticket)? else { return Ok(None) };

    let mut bytes = room_for(state_bytes as usize)?;
    bytes.resize(state_bytes as usize, 0);
    link::ask(Ask::Recall { into: Host::contiguous(bytes.as_mut_ptr() as u64, state_bytes) })?;
    let restored = Saved::read(&bytes).and_then(|(saved, rest)| restore::restore(saved).map(|()| rest.len()));
    let size = restored.unwrap_or_else(|why| link::fail(&format!("cannot restart from the mark: {why}")));
    let start = bytes.len() - size;
    lock()?.marks.restored = Some((bytes, start));
    Ok(Some(size as u64))
}

pub fn recall(into: Out) -> Result {
    let state = lock()?;
    let (bytes, start) = state.marks.restored.as_ref().ok_or(CL_INVALID_OPERATION)?;
    into.put_bytes(&bytes[*start..]);
    Ok(())
}

pub fn is_due() -> Result<bool> {
    let is_time = EPOCH.elapsed().as_nanos() >= NEXT_DUE.load(Relaxed).into();
    if !(is_time || link::client()?.wants_mark()) || !can_mark(&mut *lock()?) {
        return Ok(false);
    }
    idle()?.marks.began = Some(Instant::now());
    Ok(true)
}

pub fn mark(program_state: &[u8]) -> Result {
    let mut state = idle()?;
    let began = state.marks.began.take().unwrap_or_else(Instant::now);
    origin::end_set_up(&mut state);
    if !can_mark(&mut state) {
        return Ok(());
    }
    state.marks.restored = None;
    let table = Saved::of(&state).to_bytes()?;
    let mut bytes = room_for(table.len() + program_state.len())?;
    bytes.extend_from_slice(&table);
    bytes.extend_from_slice(program_state);
    let ticket =
        link::tell(Ask::Mark { state: Host::contiguous(bytes.as_ptr() as u64, bytes.len() as u64) })?;
    drop(state);
    link::answer_to(ticket)?;
    let interval = LEAST_INTERVAL.max(began.elapsed() * INTERVAL_PER_COST);
    NEXT_DUE.store((EPOCH.elapsed() + interval).as_nanos() as u64, Relaxed);
    Ok(())
}

/// The lock, at a moment when the run has no command left.
fn idle() -> Result<Locked> {
    loop {
        link::wait(|state| (state.schedule.sent == 0).then_some(()))?;
        let mut state = lock()?;
        state.take_replies()?;
        if state.schedule.sent == 0 {
            return Ok(state);
        }
    }
}

/// A mark from which no restart could go on is left out, so that the one before it stays.
fn can_mark(state: &mut State) -> bool {
    let mut mappings = state.buffers.iter().flat_map(|(_, buffer)| &buffer.mappings);
    let obstacle = if state.schedule.held > 0 {
        "commands wait for a user event"
    } else if state.marks.is_set_up_over && mappings.any(|mapping| !mapping.is_of_set_up) {
        "a buffer that was mapped after the set-up is still mapped"
    } else {
        return true;
    };
    drop(mappings);
    if !std::mem::replace(&mut state.marks.has_told_of_obstacle, true) {
        let _ = link::notice(&format!("marks are left out while {obstacle}"));
    }
    false
}

fn room_for(size: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).map_err(|_| CL_OUT_OF_HOST_MEMORY).map(|()| bytes)
}
