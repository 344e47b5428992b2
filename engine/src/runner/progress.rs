//! Where in the workload each command that has not ended belongs, and the progress that follows from that.

use std::collections::VecDeque;

use clferry_protocol::CommandId;

use super::executor::Executor;
use crate::launch::Flight;
use crate::workload::{Plan, Position};

#[derive(Default)]
pub struct Ledger {
    /// For each command in a window, the progress before it.
    marks: VecDeque<(CommandId, Option<f64>)>,
    takeoffs: Vec<Takeoff>,
}

/// A launch that became a flight.
pub struct Takeoff {
    id: CommandId,
    pub from: Position,
    /// The position after it, or its own if the workload fails there.
    pub to: Position,
    /// Its share of the job's progress.
    weight: Option<f64>,
}

impl Ledger {
    /// Notes that the executor has taken the work at a position.
    pub fn enter(&mut self, id: CommandId, plan: &Plan, at: &Position, executor: &Executor) {
        if executor.flight(id).is_none() {
            return self.marks.push_back((id, plan.progress(at)));
        }
        let mut to = at.clone();
        let _ = plan.advance(&mut to, &[]);
        let weight = plan.progress(at).zip(plan.progress(&to)).map(|(before, after)| after - before);
        self.takeoffs.push(Takeoff { id, from: at.clone(), to, weight });
    }

    /// Forgets what has ended.
    pub fn prune(&mut self, executor: &Executor) {
        let head = executor.head_of_windows();
        self.marks.retain(|&(id, _)| head.is_some_and(|head| id >= head));
        self.takeoffs.retain(|takeoff| executor.flight(takeoff.id).is_some());
    }

    /// Oldest first.
    pub fn flights<'a>(&'a self, executor: &'a Executor) -> impl Iterator<Item = (&'a Takeoff, &'a Flight)> {
        self.takeoffs.iter().filter_map(|takeoff| Some((takeoff, executor.flight(takeoff.id)?)))
    }

    /// Counts all that lies before the job's position, whose progress is `next`, but of a flight only what has ended.
    pub fn given(&self, next: Option<f64>, executor: &Executor) -> Option<f64> {
        less_unflown(next, self.flights(executor))
    }

    /// Counts up to the oldest command in a window, if there is one.
    pub fn ended(&self, executor: &Executor) -> Option<Option<f64>> {
        let head = executor.head_of_windows()?;
        let &(_, before) = self.marks.iter().find(|&&(id, _)| id == head)?;
        Some(less_unflown(before, self.flights(executor).filter(|(takeoff, _)| takeoff.id < head)))
    }

    /// How far into its launch a flight gets by adding `more` to the job's progress, unless that is past its end.
    pub fn reach(&self, id: CommandId, flight: &Flight, more: f64) -> Option<f64> {
        let weight = self.takeoffs.iter().find(|takeoff| takeoff.id == id)?.weight?;
        Some(flight.progress() + more / weight).filter(|&until| until < 1.0)
    }
}

fn less_unflown<'a>(
    progress: Option<f64>,
    mut flights: impl Iterator<Item = (&'a Takeoff, &'a Flight)>,
) -> Option<f64> {
    flights.try_fold(progress?, |progress, (takeoff, flight)| {
        Some(progress - takeoff.weight? * (1.0 - flight.progress()))
    })
}
