//! Command queues, and what all commands have in common.

use std::collections::BTreeSet;

use clferry_protocol::wire::{Ticket, Times};
use opencl_sys::*;

use super::context::Context;
use super::device::{self, Device, QUEUE_PROPERTIES};
use super::event::Event;
use crate::ffi::{In, Out, Value};
use crate::schedule::{Command, Job, Order, Stage};
use crate::state::{State, lock};
use crate::table::{Id, Object, Table};
use crate::{Result, ensure, link};

pub struct Queue {
    pub place: Place,
    pub properties: cl_command_queue_properties,
    unfinished: BTreeSet<Ticket>,
    /// Only these need ordering here: the run keeps the order of what it has been sent.
    held: BTreeSet<Ticket>,
    /// Those of them that all later commands wait for.
    held_barriers: BTreeSet<Ticket>,
}

/// Where a command runs.
#[derive(Clone, Copy)]
pub struct Place {
    pub context: Id<Context>,
    pub device: &'static Device,
}

/// What a command waits for, and where its own event goes.
#[derive(Clone, Copy)]
pub struct Events {
    pub count: u32,
    pub list: In<Id<Event>>,
    pub event: Out<Id<Event>>,
}

impl Object for Queue {
    const INVALID: cl_int = CL_INVALID_COMMAND_QUEUE;

    fn table(state: &mut State) -> &mut Table<Self> {
        &mut state.queues
    }

    fn attach(&self, state: &mut State) {
        state.hold(self.place.context);
    }

    fn detach(self, _: Id<Self>, state: &mut State) {
        state.let_go(self.place.context);
    }
}

impl Queue {
    pub fn new(place: Place, properties: cl_command_queue_properties) -> Self {
        let (unfinished, held, held_barriers) = Default::default();
        Self { place, properties, unfinished, held, held_barriers }
    }

    /// One of its commands has been sent, or has ended.
    pub fn note(&mut self, ticket: Ticket, status: cl_int) {
        self.held.remove(&ticket);
        self.held_barriers.remove(&ticket);
        if status <= CL_COMPLETE {
            self.unfinished.remove(&ticket);
        }
    }

    fn is_in_order(&self) -> bool {
        self.properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0
    }

    /// The held commands that a new one must follow.
    fn obstacles(&self, waits_for_all: bool) -> impl Iterator<Item = Ticket> {
        let barrier = self.held_barriers.last().copied();
        // In order, each held command is a barrier that waits for those before it.
        let others = (waits_for_all && !self.is_in_order()).then_some(&self.held);
        barrier.into_iter().chain(others.into_iter().flatten().copied())
    }
}

/// Checks a call, has `plan` check the rest and say what is to be done, and submits that.
pub fn enqueue(
    id: Id<Queue>,
    kind: cl_command_type,
    blocking: cl_bool,
    events: Events,
    plan: impl FnOnce(&mut State, Place) -> Result<Job>,
) -> Result {
    let mut state = lock()?;
    let place = state.queues.get(id)?.place;
    state.take_replies()?;
    let (mut after, is_doomed) = wait_list(&state, place.context, events)?;
    let mut job = plan(&mut state, place)?;

    let (ticket, is_blocking) = (link::new_ticket(), blocking != CL_FALSE);
    let queue = state.queues.get_mut(id)?;
    let waits_for_all = events.count == 0 && matches!(kind, CL_COMMAND_MARKER | CL_COMMAND_BARRIER);
    after.extend(queue.obstacles(waits_for_all));
    queue.unfinished.insert(ticket);
    let is_timed = queue.properties & CL_QUEUE_PROFILING_ENABLE != 0 && !events.event.is_null();
    let (context, times) = (place.context, Times::default());
    let event = Event { context, queue: Some(id), kind, ticket, status: CL_QUEUED, times, is_timed };
    let event = (!events.event.is_null()).then(|| state.add(event));

    let command =
        Command { queue: Some(id), event, is_blocking, undo: job.undo.take(), ..Command::default() };
    if is_doomed {
        state.refuse(ticket, command);
    } else {
        job.host_backed.iter().for_each(|&allocation| state.take_contents(allocation, place.device.slot));
        state.submit(ticket, command, Order { job, device: place.device.slot, after, is_timed });
    }
    if state.schedule.held > 0
        && let Some(Command { stage: Stage::Held { .. }, .. }) = state.schedule.unfinished.get(&ticket)
    {
        let queue = state.queues.get_mut(id)?;
        queue.held.insert(ticket);
        let is_barrier = queue.is_in_order() || kind == CL_COMMAND_BARRIER;
        queue.held_barriers.extend(is_barrier.then_some(ticket));
    }
    drop(state);

    if is_blocking && let Err(error) = link::wait(|state| state.schedule.outcome(ticket)).flatten() {
        return event.map_or(Ok(()), crate::state::release).and(Err(error));
    }
    event.into_iter().for_each(|event| events.event.put(event));
    Ok(())
}

/// The unfinished ones, and whether any has failed.
fn wait_list(state: &State, context: Id<Context>, events: Events) -> Result<(Vec<Ticket>, bool)> {
    let (mut unfinished, mut has_failure) = (Vec::new(), false);
    for id in events.list.list(events.count).ok_or(CL_INVALID_EVENT_WAIT_LIST)? {
        let event = state.events.get(id).map_err(|_| CL_INVALID_EVENT_WAIT_LIST)?;
        ensure(event.context == context, CL_INVALID_CONTEXT)?;
        unfinished.extend((event.status > CL_COMPLETE).then_some(event.ticket));
        has_failure |= event.status < CL_COMPLETE;
    }
    Ok((unfinished, has_failure))
}

pub fn create(context: Id<Context>, device: Id<Device>, properties: u64) -> Result<Id<Queue>> {
    let mut state = lock()?;
    let device = device::find_among(&state.contexts.get(context)?.devices, device)?;
    ensure(properties & !QUEUE_PROPERTIES == 0, CL_INVALID_VALUE)?;
    Ok(state.add(Queue::new(Place { context, device }, properties)))
}

/// This is of OpenCL 2.0, but programs that are built with newer headers call it without asking for the version.
pub fn create_with_properties(context: Id<Context>, device: Id<Device>, list: In<u64>) -> Result<Id<Queue>> {
    let properties = match list.at(0) {
        None | Some(0) => 0,
        Some(name) if name == u64::from(CL_QUEUE_PROPERTIES) && list.at(2) == Some(0) => {
            list.at(1).unwrap_or(0)
        }
        Some(_) => return Err(CL_INVALID_VALUE),
    };
    ensure(properties & CL_QUEUE_ON_DEVICE == 0, CL_INVALID_QUEUE_PROPERTIES)?;
    create(context, device, properties)
}

pub fn set_properties(id: Id<Queue>, properties: u64, enable: cl_bool, old: Out<u64>) -> Result {
    lock()?.queues.get(id)?;
    ensure(properties & !QUEUE_PROPERTIES == 0, CL_INVALID_VALUE)?;
    if properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
        finish(id)?;
    }
    let mut state = lock()?;
    let queue = state.queues.get_mut(id)?;
    old.put(queue.properties);
    queue.properties = queue.properties & !properties | if enable == CL_FALSE { 0 } else { properties };
    Ok(())
}

pub fn info(id: Id<Queue>, name: cl_command_queue_info) -> Result<Value> {
    let state = lock()?;
    let queue = state.queues.get(id)?;
    Ok(match name {
        CL_QUEUE_CONTEXT => queue.place.context.into(),
        CL_QUEUE_DEVICE => queue.place.device.id.into(),
        CL_QUEUE_REFERENCE_COUNT => queue.references.into(),
        CL_QUEUE_PROPERTIES => queue.properties.into(),
        _ => return Err(CL_INVALID_VALUE),
    })
}

/// All that can be sent has been.
pub fn flush(id: Id<Queue>) -> Result {
    let mut state = lock()?;
    state.queues.get(id)?;
    state.take_replies()
}

pub fn finish(id: Id<Queue>) -> Result {
    let last = lock()?.queues.get(id)?.unfinished.last().copied();
    // Other threads may go on adding commands.
    let first = |state: &State| state.queues.get(id).ok()?.unfinished.first().copied();
    link::wait(|state| first(state).is_none_or(|first| Some(first) > last).then_some(()))?;
    link::client()?.check().map_err(|_| link::LOST)
}

pub fn marker_after(id: Id<Queue>, events: Events) -> Result {
    enqueue(id, CL_COMMAND_MARKER, CL_FALSE, events, |_, _| Ok(Job::default()))
}

pub fn barrier_after(id: Id<Queue>, events: Events) -> Result {
    enqueue(id, CL_COMMAND_BARRIER, CL_FALSE, events, |_, _| Ok(Job::default()))
}

pub fn marker(id: Id<Queue>, event: Out<Id<Event>>) -> Result {
    lock()?.queues.get(id)?;
    ensure(!event.is_null(), CL_INVALID_VALUE)?;
    marker_after(id, Events { count: 0, list: In::NOTHING, event })
}

pub fn barrier(id: Id<Queue>) -> Result {
    barrier_after(id, Events { count: 0, list: In::NOTHING, event: Out::NOWHERE })
}

pub fn wait_for_events(id: Id<Queue>, count: u32, list: In<Id<Event>>) -> Result {
    lock()?.queues.get(id)?;
    ensure(count > 0 && !list.is_null(), CL_INVALID_VALUE)?;
    barrier_after(id, Events { count, list, event: Out::NOWHERE })
        .map_err(|error| if error == CL_INVALID_EVENT_WAIT_LIST { CL_INVALID_EVENT } else { error })
}
