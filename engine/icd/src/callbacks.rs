//! Calls back into the program, from a thread of the library's own and outside its lock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, Thread};

use opencl_sys::{CL_OUT_OF_HOST_MEMORY, cl_int};

use crate::api::buffer::Lease;
use crate::api::event::Event;
use crate::ffi::{EventCallback, UserData, process};
use crate::state::lock;
use crate::table::Id;
use crate::{Result, link};

pub type Call = Box<dyn FnOnce() + Send>;

/// A callback that waits for its event, which it holds, to reach a status.
pub struct Watcher {
    pub event: Id<Event>,
    pub status: cl_int,
    pub callback: EventCallback,
    pub data: UserData,
}

#[derive(Default)]
pub struct Callbacks {
    thread: Option<Thread>,
    due: VecDeque<Call>,
    is_calling: bool,
    watchers: usize,
    /// The destructors of buffers that are gone, while commands may still have a lease on them.
    dying: Vec<(Arc<Lease>, Vec<Call>)>,
}

impl Callbacks {
    pub fn start(&mut self) -> Result {
        if self.thread.is_none() {
            self.thread = Some(process::spawn("clferry-events", serve).map_err(|_| CL_OUT_OF_HOST_MEMORY)?);
        }
        Ok(())
    }

    /// Announces a watcher, which must come to [`Self::fire`] or [`Self::cancel_watcher`].
    pub fn expect_watcher(&mut self) {
        self.watchers += 1;
        self.wake();
    }

    pub fn cancel_watcher(&mut self) {
        self.watchers -= 1;
    }

    pub fn fire(&mut self, watcher: Watcher, reached: cl_int) {
        let Watcher { event, status, callback, data } = watcher;
        self.watchers -= 1;
        self.due.push_back(Box::new(move || {
            callback.call(event, if reached < 0 { reached } else { status }, data);
            lock().map(|mut state| state.let_go(event)).unwrap_or_default();
        }));
        self.wake();
        link::notify();
    }

    pub fn bury(&mut self, lease: Arc<Lease>, destructors: Vec<Call>) {
        self.dying.push((lease, destructors));
    }

    pub fn buried(&self) -> usize {
        self.dying.len()
    }

    /// The destructors that may run now, but for those of the first buffers [buried](Self::buried). The thread sees to
    /// the others.
    pub fn take_destructors(&mut self, skipped: usize) -> Vec<Call> {
        let (mut ready, mut rest) = (Vec::new(), self.dying.split_off(skipped));
        rest.retain_mut(|(lease, destructors)| {
            if Arc::strong_count(lease) == 1 {
                ready.extend(destructors.drain(..).rev());
            }
            !destructors.is_empty()
        });
        self.dying.append(&mut rest);
        if !self.dying.is_empty() {
            self.wake();
        }
        ready
    }

    /// Whether every callback that is due has returned.
    pub fn are_done(&self) -> bool {
        self.due.is_empty() && !self.is_calling
    }

    fn wake(&self) {
        self.thread.iter().for_each(Thread::unpark);
    }

    /// `None` while there is something to take replies for.
    fn next(&mut self) -> Option<Option<Call>> {
        let destructors = self.take_destructors(0);
        self.due.extend(destructors);
        let is_idle = self.watchers == 0 && self.dying.is_empty();
        self.is_calling = !self.due.is_empty();
        self.due.pop_front().map(Some).or(is_idle.then_some(None))
    }
}

/// Follows the run only while a callback depends on it, since the run pays for waking this thread.
fn serve() {
    loop {
        match link::watch(false, |state| state.callbacks.next()) {
            Ok(Some(call)) => call(),
            Ok(None) | Err(_) => thread::park(),
        }
    }
}
