//! Marks: the points from which a program restarts without repeating its work.
//!
//! With the program's state goes a table of the library's objects. A restarted program repeats its set-up, and the
//! table then makes the objects what they were at the mark.

mod numbers;
mod origin;
mod restore;
mod saved;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{mem, thread};

use clferry_protocol::wire::{Answer, Ask, Host};
use opencl_sys::{CL_INVALID_OPERATION, CL_OUT_OF_HOST_MEMORY};

pub use self::numbers::{handle_of, number_of};
pub use self::origin::Origin;
use self::origin::Tally;
use self::saved::Saved;
use crate::api::buffer::Buffer;
use crate::ffi::Out;
use crate::state::{Locked, State, lock};
use crate::{Result, ensure, link};

const LEAST_INTERVAL: Duration = Duration::from_millis(200);
/// So that marks which nobody has asked for cost a hundredth of the time at most.
const INTERVAL_PER_COST: u32 = 100;

/// A callback may be waiting for the thread that marks.
const CALLBACKS_PATIENCE: Duration = Duration::from_millis(20);

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
/// In nanoseconds since the epoch.
static NEXT_DUE: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
pub struct Marks {
    /// Of all buffers so far, and of those that were made when the set-up ended.
    made: Tally,
    set_up: Option<Tally>,
    /// When the queues were finished for the mark that is under way.
    began: Option<Instant>,
    has_told_of_obstacle: bool,
    /// The program's part of what was restored, until it is recalled.
    restored: Vec<u8>,
    /// Each releases the references that the restart has added to one object.
    inherited: Vec<Release>,
}

type Release = Box<dyn FnOnce(&mut State) + Send>;

impl Marks {
    pub fn count_buffer(&mut self, buffer: &Buffer) {
        self.made.add(buffer);
    }
}

/// Ends the set-up, and gives the size of the program's state on a restart from a mark.
///
/// A later call makes all that has happened since part of the set-up, for the marks that follow it.
pub fn restore() -> Result<Option<u64>> {
    let mut state = lock()?;
    if state.marks.set_up.is_some() {
        origin::end_set_up(&mut state);
        return Ok(None);
    }
    drop(state);
    let mut state = idle()?;
    origin::end_set_up(&mut state);
    let ticket = link::tell(Ask::Restore)?;
    drop(state);
    let Answer::Restored { state_bytes } = link::answer_to(ticket)? else { return Ok(None) };

    let mut bytes = fetch(state_bytes as usize)?.ok_or(CL_INVALID_OPERATION)?;
    let restored = Saved::unpack(&bytes).and_then(|(saved, size)| restore::restore(saved).map(|()| size));
    let size = restored.unwrap_or_else(|why| link::fail(&format!("cannot restart from the mark: {why}")));
    bytes.truncate(saved::HEAD + size);
    lock()?.marks.restored = bytes;
    schedule_next(Duration::ZERO);
    Ok(Some(size as u64))
}

/// Before the set-up ends: copies out the first bytes of the state that [`restore`] will find, if it will.
pub fn peek(into: Out, size: usize) -> Result<bool> {
    let Some(bytes) = fetch(saved::HEAD + size)? else { return Ok(false) };
    into.put_bytes(&bytes[saved::HEAD..]);
    Ok(true)
}

pub fn recall(into: Out) -> Result {
    let bytes = mem::take(&mut lock()?.marks.restored);
    into.put_bytes(bytes.get(saved::HEAD..).ok_or(CL_INVALID_OPERATION)?);
    Ok(())
}

/// For a language whose wrappers own the references: those of the process that made the mark have gone with it.
pub fn disown() -> Result {
    let mut state = lock()?;
    mem::take(&mut state.marks.inherited).into_iter().for_each(|release| release(&mut state));
    Ok(())
}

pub fn is_due() -> Result<bool> {
    let is_time = EPOCH.elapsed().as_nanos() >= NEXT_DUE.load(Relaxed).into();
    if !(is_time || link::client()?.wants_mark()) || !can_mark(&mut *lock()?) {
        return Ok(false);
    }
    // A callback that has not run by the mark never would after a restart.
    drop(idle()?);
    let began = Instant::now();
    while !idle()?.callbacks.are_done() {
        if began.elapsed() > CALLBACKS_PATIENCE {
            schedule_next(CALLBACKS_PATIENCE);
            return Ok(false);
        }
        thread::yield_now();
    }
    lock()?.marks.began = Some(Instant::now());
    Ok(true)
}

pub fn mark(program_state: &[u8]) -> Result {
    let mut state = idle()?;
    let began = state.marks.began.take().unwrap_or_else(Instant::now);
    ensure(state.marks.set_up.is_some(), CL_INVALID_OPERATION)?;
    if !can_mark(&mut state) {
        return Ok(());
    }
    let bytes = Saved::of(&state).pack(program_state)?;
    let ticket =
        link::tell(Ask::Mark { state: Host::contiguous(bytes.as_ptr() as u64, bytes.len() as u64) })?;
    drop(state);
    link::answer_to(ticket)?;
    schedule_next(began.elapsed());
    Ok(())
}

fn schedule_next(cost: Duration) {
    let interval = LEAST_INTERVAL.max(cost * INTERVAL_PER_COST);
    NEXT_DUE.store((EPOCH.elapsed() + interval).as_nanos() as u64, Relaxed);
}

/// The first bytes of the mark that the run has for this process.
fn fetch(size: usize) -> Result<Option<Vec<u8>>> {
    let mut bytes = room_for(size)?;
    bytes.resize(size, 0);
    let answer = link::ask(Ask::Recall { into: Host::contiguous(bytes.as_mut_ptr() as u64, size as u64) })?;
    Ok((answer != Answer::Done).then_some(bytes))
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
    } else if mappings.any(|mapping| !mapping.is_of_set_up) {
        "a buffer that was mapped after the set-up is still mapped"
    } else {
        return true;
    };
    drop(mappings);
    if !mem::replace(&mut state.marks.has_told_of_obstacle, true) {
        let _ = link::notice(&format!("marks are left out while {obstacle}"));
    }
    false
}

fn room_for(size: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).map_err(|_| CL_OUT_OF_HOST_MEMORY).map(|()| bytes)
}
