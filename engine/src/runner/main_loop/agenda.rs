//! What the run has been asked for and has not answered yet.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;
use std::{mem, thread};

use crate::checkpoint::Summary;
use crate::control::server::Asker;
use crate::control::{Reply, Request};
use crate::event::{Migration, State};
use crate::runner::JobError;
use crate::runner::checkpointer::Draft;
use crate::runner::errand::{Errand, Order};
use crate::runner::guest::Haste;
use crate::runner::hold::Hold;
use crate::runner::migration::{Arrival, Target};
use crate::runs::Pass;

/// `None` where the run asked itself.
pub type Waiting = Option<Arc<Asker>>;

/// The reason of a checkpoint that nobody has asked for.
pub const TIMER: &str = "timer";

/// Served in the order of asking.
pub enum Task {
    Pause,
    Resume,
    Checkpoint { reason: &'static str },
    Stop { cause: String },
    Vacate { uuid: String },
    Move(Target),
}

/// How far the one checkpoint that the store takes at a time has come.
#[derive(Default)]
pub enum Saving {
    #[default]
    Idle,
    Preparing(Arc<Errand>),
    Prepared(Result<Box<Draft>, JobError>),
    Committing(Arc<Errand>, Waiting),
}

#[derive(Default)]
pub struct Agenda {
    pub tasks: VecDeque<(Task, Waiting)>,
    /// Since when the devices have been idle for the sake of a task.
    pub still_since: Option<Instant>,
    pub saving: Saving,
    /// The next task lets the program run on to a mark, or the ranks to one step.
    pub awaits_mark: bool,
    /// Set from the request until the source is released.
    pub migrating: Option<Waiting>,
    /// For a migration's target, until the record names it.
    pub pass: Option<Pass>,
    pub copying_ahead: Option<Arc<Errand>>,
    pub arrival: Option<Arrival>,
    /// The job runs on the target, and the source is being released.
    pub migrated: Option<Box<Migration>>,
    pub hold: Hold,
    /// Those who asked for the end, and hear of it last.
    pub stoppers: Vec<Arc<Asker>>,
}

impl Agenda {
    /// Whether the job has to come to a halt. It runs on while a task waits for anything else, but not
    /// before a stop, which it would only slow down.
    pub fn holds_job(&self) -> bool {
        self.has_task_ready()
            || matches!(self.tasks.front(), Some((Task::Stop { .. }, _))) && !self.awaits_mark
            || self.errands().any(|errand| errand.is_held_up())
    }

    /// A stop does not wait for what only shortens a pause.
    pub fn hurry_for_stop(&self) {
        if self.is_stopping() {
            self.errands().for_each(|errand| errand.order(Order::Hurry));
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.tasks.iter().any(|(task, _)| matches!(task, Task::Stop { .. } | Task::Vacate { .. }))
    }

    /// Whether the next task takes a checkpoint, and waits only for the job to stand still.
    pub fn is_about_to_save(&self) -> bool {
        self.has_means() && self.tasks.front().is_some_and(|(task, _)| task.takes_checkpoint())
    }

    /// Whether a stop, or a checkpoint that somebody has asked for, is to come.
    pub fn must_save(&self) -> bool {
        self.tasks
            .iter()
            .any(|(task, _)| task.takes_checkpoint() && !matches!(task, Task::Checkpoint { reason: TIMER }))
    }

    /// A checkpoint may wait long for the ranks' launches, and need not keep a pause or a move waiting.
    pub fn let_others_pass(&mut self) {
        let other = self.tasks.iter().position(|(task, _)| !task.takes_checkpoint());
        if let Some(task) = other.filter(|_| self.is_about_to_save()).and_then(|at| self.tasks.remove(at)) {
            self.tasks.push_front(task);
        }
    }

    fn errands(&self) -> impl Iterator<Item = &Arc<Errand>> {
        self.saving.errand().into_iter().chain(&self.copying_ahead)
    }

    /// Present if the next task would now halt the job, which is best done at a mark.
    pub fn haste(&self) -> Option<Haste> {
        match &self.tasks.front().filter(|_| self.has_means())?.0 {
            Task::Resume | Task::Move(_) => None,
            Task::Checkpoint { .. } => Some(Haste::Leisure),
            Task::Stop { cause } if cause == "request" => Some(Haste::Leisure),
            Task::Stop { cause } => Some(cause.parse().map_or(Haste::Hurry, Haste::Warning)),
            Task::Pause | Task::Vacate { .. } => Some(Haste::Hurry),
        }
    }

    /// A checkpoint that is being stored is finished first, and a stop still takes its own.
    pub fn lets_program_end(&self) -> bool {
        !matches!(self.saving, Saving::Committing(..))
            && !self.tasks.iter().any(|(task, _)| matches!(task, Task::Stop { .. }))
    }

    fn has_task_ready(&self) -> bool {
        self.has_means() && !self.awaits_mark
    }

    fn has_means(&self) -> bool {
        self.tasks.front().is_some_and(|(task, _)| match task {
            Task::Pause | Task::Resume => true,
            Task::Checkpoint { .. } => matches!(self.saving, Saving::Prepared(_)),
            // A move could not release a device on which a snapshot still lies.
            Task::Stop { .. } | Task::Vacate { .. } | Task::Move(_) => self.saving.errand().is_none(),
        })
    }

    /// The next task, if it can be served now.
    pub fn take_task(&mut self, is_idle: bool) -> Option<(Task, Waiting)> {
        let (next, _) = self.tasks.front()?;
        let can_serve = matches!(next, Task::Resume) || (is_idle && self.has_task_ready());
        can_serve.then(|| self.tasks.pop_front())?
    }

    /// Answers all who still wait when the run ends in `state`, with `checkpoint` as its last.
    pub fn settle(
        self,
        unread: impl Iterator<Item = (Request, Asker)>,
        state: State,
        checkpoint: Option<&Summary>,
    ) {
        let stopped = || Ok(checkpoint.cloned().map_or(Reply::Done, Reply::Checkpointed));
        let too_late = || Err(format!("too late: the run's state is now {state}"));
        self.stoppers.into_iter().for_each(|asker| asker.answer(stopped()));
        let is_saved = state == State::Stopped && checkpoint.is_some();
        let verdict = |wants_checkpoint| if wants_checkpoint && is_saved { stopped() } else { too_late() };
        for (task, asker) in self.tasks {
            answer(asker, verdict(task.takes_checkpoint()));
        }
        for (request, asker) in unread {
            asker.answer(verdict(matches!(request, Request::Checkpoint | Request::Stop)));
        }
        self.hold.waiting.into_iter().for_each(|asker| asker.answer(too_late()));
        answer(self.saving.into_asker(), too_late());
        answer(self.migrating.flatten(), self.migrated.map(Reply::Migrated).map_or_else(too_late, Ok));
    }
}

impl Saving {
    /// What another thread is doing for it.
    pub fn errand(&self) -> Option<&Arc<Errand>> {
        match self {
            Self::Preparing(errand) | Self::Committing(errand, _) => Some(errand),
            Self::Idle | Self::Prepared(_) => None,
        }
    }

    pub fn into_asker(self) -> Waiting {
        if let Self::Committing(_, asker) = self { asker } else { None }
    }

    /// Frees the store of a checkpoint that is prepared. Its task prepares another if its turn comes.
    pub fn drop_draft(&mut self) {
        match mem::take(self) {
            Self::Prepared(draft) => {
                let room = draft.map(|draft| draft.discard());
                thread::spawn(move || drop(room));
            }
            other => *self = other,
        }
    }
}

impl Task {
    fn takes_checkpoint(&self) -> bool {
        matches!(self, Self::Checkpoint { .. } | Self::Stop { .. } | Self::Vacate { .. })
    }
}

pub fn answer(asker: Waiting, answer: Result<Reply, String>) {
    if let Some(asker) = asker {
        asker.answer(answer);
    }
}
