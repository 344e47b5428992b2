//! Events: the program's view of a command, or a gate of its own.

use clferry_protocol::wire::{Ticket, Times};
use opencl_sys::*;

use super::context::Context;
use super::queue::Queue;
use crate::callbacks::Watcher;
use crate::ffi::{EventCallback, In, UserData, Value};
use crate::schedule::Command;
use crate::state::{State, lock};
use crate::table::{Id, Object, Table};
use crate::{Result, ensure, link};

pub struct Event {
    pub context: Id<Context>,
    /// A user event has none.
    pub queue: Option<Id<Queue>>,
    pub kind: cl_command_type,
    pub ticket: Ticket,
    pub status: cl_int,
    pub times: Times,
    pub is_timed: bool,
}

impl Object for Event {
    const INVALID: cl_int = CL_INVALID_EVENT;

    fn table(state: &mut State) -> &mut Table<Self> {
        &mut state.events
    }

    fn attach(&self, state: &mut State) {
        state.hold(self.context);
        self.queue.into_iter().for_each(|queue| state.hold(queue));
    }

    fn detach(self, _: Id<Self>, state: &mut State) {
        match self.queue {
            Some(queue) => state.let_go(queue),
            // Nobody can set it any more, so what waits for it would wait for ever.
            None if self.status > CL_COMPLETE => {
                state.fail(self.ticket, CL_INVALID_EVENT);
                link::notify();
            }
            None => {}
        }
        state.let_go(self.context);
    }
}

impl State {
    pub fn add_user_event(&mut self, context: Id<Context>) -> Id<Event> {
        let (kind, ticket, times) = (CL_COMMAND_USER, link::new_ticket(), Times::default());
        let id = self.add(Event {
            context,
            queue: None,
            kind,
            ticket,
            status: CL_SUBMITTED,
            times,
            is_timed: false,
        });
        self.schedule.unfinished.insert(ticket, Command { event: Some(id), ..Command::default() });
        id
    }
}

pub fn create(context: Id<Context>) -> Result<Id<Event>> {
    let mut state = lock()?;
    state.contexts.get(context)?;
    Ok(state.add_user_event(context))
}

pub fn set_status(id: Id<Event>, status: cl_int) -> Result {
    let mut state = lock()?;
    let event = state.events.get(id)?;
    ensure(event.queue.is_none(), CL_INVALID_EVENT)?;
    ensure(status <= CL_COMPLETE, CL_INVALID_VALUE)?;
    ensure(event.status > CL_COMPLETE, CL_INVALID_OPERATION)?;
    let ticket = event.ticket;
    match status {
        CL_COMPLETE => state.complete(ticket, Times::default()),
        error => state.fail(ticket, error),
    }
    link::notify();
    Ok(())
}

pub fn add_callback(event: Id<Event>, status: cl_int, callback: EventCallback, data: UserData) -> Result {
    let state = &mut *lock()?;
    let (ticket, reached) = state.events.get(event).map(|event| (event.ticket, event.status))?;
    ensure(
        !callback.is_null() && matches!(status, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE),
        CL_INVALID_VALUE,
    )?;
    state.callbacks.start()?;
    state.callbacks.expect_watcher();
    state.hold(event);
    let watcher = Watcher { event, status, callback, data };
    match state.schedule.unfinished.get_mut(&ticket).filter(|_| reached > status) {
        Some(command) => command.watchers.push(watcher),
        None => state.callbacks.fire(watcher, reached),
    }
    Ok(())
}

pub fn wait(count: u32, list: In<Id<Event>>) -> Result {
    let mut pending = list.list(count).filter(|list| !list.is_empty()).ok_or(CL_INVALID_VALUE)?;
    let mut state = lock()?;
    let context = state.events.get(pending[0])?.context;
    for &id in &pending {
        ensure(state.events.get(id)?.context == context, CL_INVALID_CONTEXT)?;
    }
    // A callback may release them meanwhile.
    pending.iter().for_each(|&id| state.hold(id));
    drop(state);

    let mut all_succeeded = true;
    let waited = link::wait(|state| {
        while let Some(event) = pending.last().and_then(|&id| state.events.get(id).ok()) {
            all_succeeded &= (event.status <= CL_COMPLETE).then_some(event.status == CL_COMPLETE)?;
            pending.pop().into_iter().for_each(|id| state.let_go(id));
        }
        Some(())
    });
    waited.and(ensure(all_succeeded, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST))
}

pub fn info(id: Id<Event>, name: cl_event_info) -> Result<Value> {
    let mut state = lock()?;
    // If the run is gone, the status says so.
    let _ = state.take_replies();
    let event = state.events.get(id)?;
    Ok(match name {
        CL_EVENT_COMMAND_QUEUE => event.queue.unwrap_or(Id::NULL).into(),
        CL_EVENT_CONTEXT => event.context.into(),
        CL_EVENT_COMMAND_TYPE => event.kind.into(),
        CL_EVENT_COMMAND_EXECUTION_STATUS => event.status.into(),
        CL_EVENT_REFERENCE_COUNT => event.references.into(),
        _ => return Err(CL_INVALID_VALUE),
    })
}

pub fn times(id: Id<Event>, name: cl_profiling_info) -> Result<Value> {
    let mut state = lock()?;
    let _ = state.take_replies();
    let event = state.events.get(id)?;
    ensure(event.is_timed && event.status == CL_COMPLETE, CL_PROFILING_INFO_NOT_AVAILABLE)?;
    Ok(Value::from(match name {
        CL_PROFILING_COMMAND_QUEUED => event.times.queued,
        CL_PROFILING_COMMAND_SUBMIT => event.times.submitted,
        CL_PROFILING_COMMAND_START => event.times.started,
        CL_PROFILING_COMMAND_END => event.times.ended,
        _ => return Err(CL_INVALID_VALUE),
    }))
}
