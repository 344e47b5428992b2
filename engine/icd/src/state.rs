//! All that the library knows, its lock, and the lifetimes of objects.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use clferry_protocol::AllocationId;
use clferry_protocol::wire::{Answer, Ticket};
use opencl_sys::CL_OUT_OF_RESOURCES;

use crate::api::buffer::Buffer;
use crate::api::contents::Untaken;
use crate::api::context::Context;
use crate::api::event::Event;
use crate::api::kernel::Kernel;
use crate::api::program::Program;
use crate::api::queue::Queue;
use crate::callbacks::Callbacks;
use crate::marks::Marks;
use crate::schedule::Schedule;
use crate::table::{Id, Object, Table};
use crate::{Result, ensure};

#[derive(Default)]
pub struct State {
    pub contexts: Table<Context>,
    pub queues: Table<Queue>,
    pub buffers: Table<Buffer>,
    pub programs: Table<Program>,
    /// Those that `clLinkProgram` made, which cannot be built.
    pub linked: BTreeSet<Id<Program>>,
    pub kernels: Table<Kernel>,
    pub events: Table<Event>,
    /// How many the run has been asked for.
    pub allocations: u32,
    pub untaken: BTreeMap<AllocationId, Untaken>,
    pub schedule: Schedule,
    /// Until the threads that asked take them.
    pub answers: BTreeMap<Ticket, Answer>,
    pub callbacks: Callbacks,
    pub marks: Marks,
}

pub struct Locked {
    state: MutexGuard<'static, State>,
    _inside: Inside,
}

/// Dropped after the lock is given up.
struct Inside;

static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Fails rather than hang if this thread has the lock: a signal's handler may call `exit`, and that destructors.
pub fn lock() -> Result<Locked> {
    ensure(!IS_INSIDE.replace(true), CL_OUT_OF_RESOURCES)?;
    Ok(Locked { state: STATE.lock().unwrap_or_else(PoisonError::into_inner), _inside: Inside })
}

pub fn retain<T: Object>(id: Id<T>) -> Result {
    let mut state = lock()?;
    let entry = T::table(&mut state).get_mut(id)?;
    entry.references = entry.references.checked_add(1).ok_or(CL_OUT_OF_RESOURCES)?;
    Ok(())
}

pub fn release<T: Object>(id: Id<T>) -> Result {
    lock()?.release(id)
}

impl State {
    pub fn add<T: Object>(&mut self, object: T) -> Id<T> {
        object.attach(self);
        T::table(self).insert(object)
    }

    pub fn release<T: Object>(&mut self, id: Id<T>) -> Result {
        T::table(self).drop_reference(id)?;
        self.collect(id);
        Ok(())
    }

    pub fn hold<T: Object>(&mut self, id: Id<T>) {
        if let Ok(entry) = T::table(self).get_mut(id) {
            entry.holds += 1;
        }
    }

    pub fn let_go<T: Object>(&mut self, id: Id<T>) {
        if let Ok(entry) = T::table(self).get_mut(id) {
            entry.holds -= 1;
            self.collect(id);
        }
    }

    pub fn collect<T: Object>(&mut self, id: Id<T>) {
        if let Some(object) = T::table(self).remove_unused(id) {
            object.detach(id, self);
        }
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        IS_INSIDE.set(false);
    }
}

impl Deref for Locked {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}
