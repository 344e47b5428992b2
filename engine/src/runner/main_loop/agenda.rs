//! What the run has been asked for and has not answered yet.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::checkpoint::Summary;
use crate::control::server::Asker;
use crate::control::{Reply, Request};
use crate::event::{Migration, State};
use crate::runner::hold::Hold;
use crate::runner::migration::{Arrival, Target};
use crate::runs::Pass;

/// `None` where the run asked itself.
pub type Waiting = Option<Arc<Asker>>;

/// Served in the order of asking.
pub enum Task {
    Pause,
    Resume,
    Checkpoint { reason: &'static str },
    Stop { cause: String },
    Vacate { uuid: String },
    Move(Target),
}

#[derive(Default)]
pub struct Agenda {
    pub tasks: VecDeque<(Task, Waiting)>,
    /// A checkpoint is being made durable.
    pub committing: Option<Waiting>,
    /// Set from the request until the source is released.
    pub migrating: Option<Waiting>,
    /// For a migration's target, until the record names it.
    pub pass: Option<Pass>,
    pub arrival: Option<Arrival>,
    /// The job runs on the target, and the source is being released.
    pub migrated: Option<Box<Migration>>,
    pub hold: Hold,
    /// Those who asked for the end, and hear of it last.
    pub stoppers: Vec<Arc<Asker>>,
}

impl Agenda {
    /// The store takes one checkpoint at a time, and the job runs on while the next one waits for it.
    pub fn has_task_ready(&self) -> bool {
        self.tasks.front().is_some_and(|(task, _)| self.committing.is_none() || !task.takes_checkpoint())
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
        answer(self.committing.flatten(), too_late());
        answer(self.migrating.flatten(), self.migrated.map(Reply::Migrated).map_or_else(too_late, Ok));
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
