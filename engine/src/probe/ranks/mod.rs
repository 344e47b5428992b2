//! The links between the ranks of an MPI job. Rank 0 sends one pair at a time to work, and the others sleep.

mod binding;
mod bout;
mod buffers;

use clferry_cluster::job::{JoinError, Seat};
use clferry_cluster::line::{Garbled, Line};
use clferry_cluster::{Place, Topology};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::binding::Binding;
use self::bout::{Bout, Outcome};
use super::{Distance, Finding, Plan, Test};
use crate::runs::Gate;

/// The ranks of one probe, as one of them sees them. Each must [leave](Self::leave).
pub struct Ranks {
    line: Line,
    /// The cores on which rank 0 measures its machine.
    binding: Option<Binding>,
    /// Rank 0 knows it after the roll call.
    topology: Topology,
}

impl Ranks {
    pub fn join(seat: Seat) -> Result<Self, JoinError> {
        let line = Line::open(seat)?;
        let binding = (seat.rank == 0).then(Binding::widen).flatten();
        Ok(Self { line, binding, topology: Topology::new(Vec::new()) })
    }

    pub fn count(&self) -> usize {
        self.line.seat().ranks
    }

    /// The whole part of a rank other than 0: it answers the roll call, and measures when it is told to.
    pub fn serve(&self, answer: &impl Serialize, gate: &Gate) -> Result<(), Garbled> {
        self.line.say(0, &(Place::here(), answer));
        while let Some(bout) = self.line.hear::<Option<Bout>>(0)? {
            if let Some(outcome) = bout.take_part(&self.line, gate)? {
                self.line.say(0, &outcome);
            }
        }
        Ok(())
    }

    /// In place of [`Self::serve`], with an answer after which rank 0 dismisses all.
    pub fn decline(&self, answer: &impl Serialize) -> Result<(), Garbled> {
        self.line.say(0, &(Place::here(), answer));
        self.line.hear(0)
    }

    /// On rank 0, before all else: the answers of rank 1 and up.
    pub fn roll_call<T: DeserializeOwned>(&mut self) -> Result<Vec<T>, Garbled> {
        let answers = (1..self.count()).map(|rank| self.line.hear::<(Place, T)>(rank));
        let (places, answers): (Vec<_>, _) = answers.collect::<Result<_, _>>()?;
        self.topology = Topology::new([Place::here()].into_iter().chain(places).collect());
        Ok(answers)
    }

    /// On rank 0: a pair for each distance, with buffers on the host and on each of the plan's devices.
    pub fn measure(
        &mut self,
        plan: &Plan,
        gate: &Gate,
        tell: &mut dyn FnMut(Finding),
    ) -> Result<(), Garbled> {
        if !Test::BETWEEN_RANKS.into_iter().any(|test| plan.wants(test)) {
            return Ok(());
        }
        // Links are timed on the cores that the user has chosen.
        self.binding = None;
        for (distance, pair) in pairs(&self.topology) {
            for device in [None].into_iter().chain(plan.devices.iter().map(|it| Some(it.id.clone()))) {
                let what = format!("{} buffers {}", device.as_deref().unwrap_or("host"), distance.words());
                tell(Finding::Begun(what.clone()));
                match self.hold(&Bout { pair, distance, device, plan: plan.clone() }, gate)? {
                    Ok(curves) => curves.into_iter().map(Finding::Measured).for_each(&mut *tell),
                    Err(problem) => tell(Finding::Problem(format!("{what}: {problem}"))),
                }
            }
        }
        Ok(())
    }

    /// Rank 0 dismisses the others with this. It returns once all have left.
    pub fn leave(self) {
        if self.line.seat().rank == 0 {
            (1..self.count()).for_each(|rank| self.line.say(rank, &None::<Bout>));
        }
        self.line.close();
    }

    fn hold(&self, bout: &Bout, gate: &Gate) -> Result<Outcome, Garbled> {
        bout.pair.into_iter().filter(|&rank| rank > 0).for_each(|rank| self.line.say(rank, &Some(bout)));
        let own = if bout.pair.contains(&0) { bout.take_part(&self.line, gate)? } else { None };
        own.map_or_else(|| self.line.hear(bout.pair[0]), Ok)
    }
}

/// The lowest ranks at each distance that there is, the nearest first. The tree has an edge of each.
fn pairs(topology: &Topology) -> Vec<(Distance, [usize; 2])> {
    let edges = (0..topology.places().len()).filter_map(|rank| Some([topology.parent(rank)?, rank]));
    let mut pairs = Vec::from_iter(edges.map(|pair| (topology.distance(pair[0], pair[1]).into(), pair)));
    pairs.sort();
    pairs.dedup_by_key(|(distance, _)| *distance);
    pairs
}

#[cfg(test)]
mod tests {
    use super::Distance::*;
    use super::*;

    fn pairs_of(places: &str) -> Vec<(Distance, [usize; 2])> {
        pairs(&Topology::new(places.split(' ').map(|it| Place::new(&it[..1], it)).collect()))
    }

    #[test]
    fn each_distance_that_there_is_gets_one_pair() {
        assert_eq!(pairs_of("a1 a1 a1 a1"), [(WithinNode, [0, 1])]);
        assert_eq!(pairs_of("a1 a2 a1 a2"), [(WithinNode, [0, 2]), (BetweenNodes, [0, 1])]);
        assert_eq!(
            pairs_of("a1 b1 b2 b2"),
            [(WithinNode, [2, 3]), (BetweenNodes, [1, 2]), (BetweenSites, [0, 1])]
        );
    }
}
