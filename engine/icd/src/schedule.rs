//! Commands, from their call to their end.
//!
//! The run keeps each device's commands in order, so all go to it at once, except those that wait for a user event.
//! What is sent when thus depends on the program's calls alone, and a restart sees the same stream.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use clferry_protocol::wire::{Action, Ask, Enqueued, Ticket, Times};
use clferry_protocol::{AllocationId, DeviceSlot};
use opencl_sys::*;

use crate::api::event::Event;
use crate::api::queue::Queue;
use crate::callbacks::Watcher;
use crate::link;
use crate::state::State;
use crate::table::Id;

pub type Kept = Arc<dyn Send + Sync>;
/// Takes back what a call has noted, if its command fails.
pub type Undo = Box<dyn FnOnce(&mut State) + Send>;

/// What one call has the run do.
#[derive(Default)]
pub struct Job {
    pub actions: Vec<Action>,
    /// Buffers and code, which the run must not be told to drop before it has the actions.
    pub until_sent: Vec<Kept>,
    /// Host memory.
    pub until_ended: Vec<Kept>,
    pub undo: Option<Undo>,
    /// Allocations whose first contents may not have been taken yet.
    pub host_backed: Vec<AllocationId>,
}

pub struct Order {
    pub job: Job,
    pub device: DeviceSlot,
    pub after: Vec<Ticket>,
    pub is_timed: bool,
}

#[derive(Default)]
pub struct Command {
    pub queue: Option<Id<Queue>>,
    pub event: Option<Id<Event>>,
    /// Whether its call waits for it, and will ask for [`Schedule::outcome`].
    pub is_blocking: bool,
    pub watchers: Vec<Watcher>,
    pub undo: Option<Undo>,
    pub stage: Stage,
    /// Commands that are held back for this one.
    pub dependents: Vec<Ticket>,
}

#[derive(Default)]
pub enum Stage {
    #[default]
    UserEvent,
    Held {
        blockers: usize,
        order: Order,
    },
    Sent {
        device: DeviceSlot,
        /// Of its first action, if it has several.
        opening: Option<Times>,
        _kept: Vec<Kept>,
    },
}

#[derive(Default)]
pub struct Schedule {
    pub unfinished: BTreeMap<Ticket, Command>,
    pub held: usize,
    pub sent: usize,
    /// The commands whose first actions have these tickets.
    openings: BTreeMap<Ticket, Ticket>,
    failures: BTreeMap<Ticket, cl_int>,
}

impl Schedule {
    /// Of a command that `is_blocking`, once it has one.
    pub fn outcome(&mut self, ticket: Ticket) -> Option<crate::Result> {
        (!self.unfinished.contains_key(&ticket)).then(|| self.failures.remove(&ticket).map_or(Ok(()), Err))
    }

    fn runs_elsewhere(&self, ticket: &Ticket, here: DeviceSlot) -> bool {
        let stage = self.unfinished.get(ticket).map(|command| &command.stage);
        matches!(stage, Some(&Stage::Sent { device, .. }) if device != here)
    }
}

impl State {
    /// Sends the order, or holds it back until all that it comes after are sent.
    pub fn submit(&mut self, ticket: Ticket, mut command: Command, order: Order) {
        let mut blockers = 0;
        for earlier in &order.after {
            let earlier = self.schedule.unfinished.get_mut(earlier);
            if let Some(earlier) = earlier.filter(|it| !matches!(it.stage, Stage::Sent { .. })) {
                earlier.dependents.push(ticket);
                blockers += 1;
            }
        }
        if blockers == 0 {
            self.send(ticket, &mut command, order);
        } else {
            self.schedule.held += 1;
            command.stage = Stage::Held { blockers, order };
        }
        self.schedule.unfinished.insert(ticket, command);
    }

    /// For a command that waits for an event which has failed.
    pub fn refuse(&mut self, ticket: Ticket, command: Command) {
        self.schedule.unfinished.insert(ticket, command);
        self.fail(ticket, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    }

    pub fn complete(&mut self, ticket: Ticket, times: Times) {
        if let Some(whole) = self.schedule.openings.remove(&ticket)
            && let Some(Command { stage: Stage::Sent { opening, .. }, .. }) =
                self.schedule.unfinished.get_mut(&whole)
        {
            *opening = Some(times);
        }
        let dependents = self.end(ticket, CL_COMPLETE, times);
        self.unblock(dependents);
    }

    pub fn fail(&mut self, ticket: Ticket, error: cl_int) {
        let mut doomed = self.end(ticket, error, Times::default());
        while let Some(next) = doomed.pop() {
            doomed.extend(self.end(next, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, Times::default()));
        }
    }

    pub fn fail_all(&mut self, error: cl_int) {
        while let Some(&ticket) = self.schedule.unfinished.keys().next() {
            self.end(ticket, error, Times::default());
        }
    }

    /// Each of these has one blocker less. Those that have none left are sent in the order of their calls.
    fn unblock(&mut self, mut dependents: Vec<Ticket>) {
        let mut ready = BTreeSet::new();
        loop {
            for ticket in dependents {
                if let Some(Command { stage: Stage::Held { blockers, .. }, .. }) =
                    self.schedule.unfinished.get_mut(&ticket)
                {
                    *blockers -= 1;
                    ready.extend((*blockers == 0).then_some(ticket));
                }
            }
            let next = ready.pop_first().and_then(|ticket| self.schedule.unfinished.remove_entry(&ticket));
            let Some((ticket, mut command)) = next else { return };
            if let Stage::Held { order, .. } = mem::take(&mut command.stage) {
                self.schedule.held -= 1;
                self.send(ticket, &mut command, order);
            }
            dependents = mem::take(&mut command.dependents);
            self.schedule.unfinished.insert(ticket, command);
        }
    }

    fn send(&mut self, ticket: Ticket, command: &mut Command, order: Order) {
        let Order { job: Job { mut actions, until_sent, until_ended, .. }, device, mut after, is_timed } =
            order;
        after.retain(|earlier| self.schedule.runs_elsewhere(earlier, device));
        let mut send = |ticket, action, is_timed| {
            // If the run is gone, the next look for replies fails this command with all others.
            let _ = link::send(
                ticket,
                Ask::Enqueue(Enqueued { device, after: mem::take(&mut after), is_timed, action }),
            );
        };
        let last = actions.pop().unwrap_or(Action::Nothing);
        for (index, action) in actions.into_iter().enumerate() {
            let (part, opens) = (link::new_ticket(), is_timed && index == 0);
            self.schedule.openings.extend(opens.then_some((part, ticket)));
            send(part, action, opens);
        }
        send(ticket, last, is_timed);
        drop(until_sent);

        self.schedule.sent += 1;
        command.stage = Stage::Sent { device, opening: None, _kept: until_ended };
        self.advance(ticket, command, CL_SUBMITTED, Times::default());
    }

    /// Gives the commands that were held back for it.
    fn end(&mut self, ticket: Ticket, status: cl_int, mut times: Times) -> Vec<Ticket> {
        let Some(mut command) = self.schedule.unfinished.remove(&ticket) else { return Vec::new() };
        match command.stage {
            Stage::UserEvent => {}
            Stage::Held { .. } => self.schedule.held -= 1,
            Stage::Sent { opening, .. } => {
                self.schedule.sent -= 1;
                times = Times { ended: times.ended, ..opening.unwrap_or(times) };
            }
        }
        if status < 0 {
            self.schedule.failures.extend(command.is_blocking.then_some((ticket, status)));
            command.undo.take().into_iter().for_each(|undo| undo(self));
        }
        self.advance(ticket, &mut command, status, times);
        command.dependents
    }

    /// Tells its queue, its event and its watchers.
    fn advance(&mut self, ticket: Ticket, command: &mut Command, status: cl_int, times: Times) {
        if let Some(queue) = command.queue.and_then(|id| self.queues.get_mut(id).ok()) {
            queue.note(ticket, status);
        }
        // The program may have released it, and its handle may be another's by now.
        let event = command.event.and_then(|id| self.events.get_mut(id).ok());
        if let Some(event) = event.filter(|event| event.ticket == ticket) {
            (event.status, event.times) = (status, times);
        }
        // A program may free what its other callbacks need in the one for the end.
        command.watchers.sort_by_key(|watcher| Reverse(watcher.status));
        for watcher in command.watchers.extract_if(.., |watcher| status <= watcher.status) {
            self.callbacks.fire(watcher, status);
        }
    }
}
