//! Two ranks measure their link, with one kind of buffer. The first leads: it times, and says when a size is done.

use clferry_cluster::Place;
use clferry_cluster::line::{Garbled, Line, Round, Wire};
use serde::{Deserialize, Serialize};

use super::binding::Binding;
use super::buffers::{BufferError, Buffers};
use crate::device::{self, DeviceError, DeviceInfo, DeviceKind};
use crate::probe::{Curve, Distance, End, HostMemory, Plan, Point, Rank, Test};
use crate::runs::Gate;

#[derive(Serialize, Deserialize)]
pub struct Bout {
    /// The leader and the follower.
    pub pair: [usize; 2],
    pub distance: Distance,
    /// The id of the device that holds the buffers, unless the host does.
    pub device: Option<String>,
    pub plan: Plan,
}

/// The curves, or what a rank had to say instead.
pub type Outcome = Result<Vec<Curve>, String>;

/// What each rank tells the other before they begin.
#[derive(Serialize, Deserialize)]
struct Offer {
    end: End,
    memory: HostMemory,
    largest: u64,
    /// The one that it spins on.
    core: Option<usize>,
}

/// One rank's side of the rounds.
struct Side<'a> {
    wire: &'a dyn Wire,
    other: usize,
    buffers: Buffers,
    _binding: Option<Binding>,
}

impl Bout {
    /// Both ranks call this, and the leader has the outcome. Whatever fails, neither is left waiting.
    pub fn take_part(&self, line: &Line, gate: &Gate) -> Result<Option<Outcome>, Garbled> {
        if line.seat().rank == self.pair[0] {
            self.lead(line, gate).map(Some)
        } else {
            self.follow(line, gate).map(|()| None)
        }
    }

    fn lead(&self, line: &Line, gate: &Gate) -> Result<Outcome, Garbled> {
        let [rank, other] = self.pair;
        let ready = self.prepare(line, other, gate, None);
        line.say(other, &ready.as_ref().map(|(offer, _)| offer).ok());
        let (own, mut side) = match ready {
            Ok(ready) => ready,
            Err(problem) => return Ok(Err(problem)),
        };
        let theirs = match line.hear::<Result<Offer, String>>(other)? {
            Ok(offer) => offer,
            Err(problem) => return Ok(Err(problem)),
        };
        // It wakes the follower, which would otherwise sleep through the first warm-up.
        side.lead(Test::Latency, 1, 1, Round::Last);
        let curve = |test| {
            let sizes = self.sizes(own.largest.min(theirs.largest));
            // Every size is gone through, since the follower does so too.
            let points = Vec::from_iter(sizes.map(|size| side.point(test, size, &self.plan)));
            Ok(Curve {
                to: Some(theirs.end.clone()),
                // Pinned only if both are.
                memory: Some(own.memory.max(theirs.memory)),
                distance: Some(self.distance),
                ..Curve::new(test, own.end.clone(), points.into_iter().collect::<Result<_, _>>()?)
            })
        };
        let curves: Vec<Result<_, DeviceError>> = self.tests().map(curve).collect();
        let curves = curves.into_iter().collect::<Result<_, _>>().map_err(|error| blame(rank, &error));
        Ok(line.hear::<Option<String>>(other)?.map_or(curves, Err))
    }

    fn follow(&self, line: &Line, gate: &Gate) -> Result<(), Garbled> {
        let [other, rank] = self.pair;
        let Some(theirs) = line.hear::<Option<Offer>>(other)? else { return Ok(()) };
        let ready = self.prepare(line, other, gate, Some(&theirs));
        line.say(other, &ready.as_ref().map(|(offer, _)| offer));
        let Ok((own, mut side)) = ready else { return Ok(()) };
        side.follow(Test::Latency, 1, 1);
        for test in self.tests() {
            for size in self.sizes(own.largest.min(theirs.largest)) {
                let count = self.plan.messages(test, size);
                while side.follow(test, size, count) == Round::More {}
            }
        }
        line.say(other, &side.buffers.failure.as_ref().map(|error| blame(rank, error)));
        Ok(())
    }

    fn prepare<'a>(
        &self,
        line: &'a Line,
        other: usize,
        gate: &Gate,
        leader: Option<&Offer>,
    ) -> Result<(Offer, Side<'a>), String> {
        let (rank, Place { site, node, .. }) = (line.seat().rank, Place::here());
        let neighbour =
            leader.map(|it| &it.end).filter(|end| end.rank.as_ref().is_some_and(|it| it.node == node));
        let buffers = match &self.device {
            None => Buffers::on_host(&self.plan),
            Some(id) => choose(id, neighbour, gate)
                .map_err(BufferError::from)
                .and_then(|device| Buffers::on_device(&device, &self.plan)),
        };
        let buffers = buffers.map_err(|error| blame(rank, &error))?;
        let end = End { rank: Some(Rank { number: rank, node, site }.into()), ..buffers.end() };
        // Only now, or the driver's threads would have that one core too. Nodes may be containers of one machine.
        let binding = Binding::narrow(leader.and_then(|it| it.core));
        let core = binding.as_ref().and_then(Binding::first_core);
        let offer = Offer { end, memory: buffers.memory, largest: buffers.largest, core };
        Ok((offer, Side { wire: line.wire(), other, buffers, _binding: binding }))
    }

    fn tests(&self) -> impl Iterator<Item = Test> {
        Test::BETWEEN_RANKS.into_iter().filter(|&test| self.plan.wants(test))
    }

    fn sizes(&self, largest: u64) -> impl Iterator<Item = u64> + use<> {
        self.plan.sizes(largest, if self.device.is_some() { 16 } else { 4 })
    }
}

impl Side<'_> {
    fn point(&mut self, test: Test, size: u64, plan: &Plan) -> Result<Point, DeviceError> {
        let point = plan.link_point(test, size, 2, |count| {
            self.lead(test, size, count, Round::More);
            self.buffers.failure.clone().map_or(Ok(()), Err)
        });
        self.lead(test, size, plan.messages(test, size), Round::Last);
        point
    }

    fn lead(&mut self, test: Test, size: u64, count: u32, round: Round) {
        match test {
            Test::Latency => {
                self.send(size, count, round);
                self.receive(size, count);
            }
            Test::Bandwidth => {
                self.send(size, count, round);
                self.wire.receive(self.other, &mut [0], 1);
            }
            _ => _ = self.swap(size, count, round),
        }
    }

    fn follow(&mut self, test: Test, size: u64, count: u32) -> Round {
        if test == Test::BidirectionalBandwidth {
            return self.swap(size, count, Round::More);
        }
        let round = self.receive(size, count);
        match test {
            Test::Latency => self.send(size, count, round),
            _ => self.wire.send(self.other, &[0], 1, round),
        }
        round
    }

    fn send(&mut self, size: u64, count: u32, round: Round) {
        self.buffers.fetch(size, count);
        self.wire.send(self.other, self.buffers.message(size).0, count, round);
    }

    fn receive(&mut self, size: u64, count: u32) -> Round {
        let round = self.wire.receive(self.other, self.buffers.message(size).1, count);
        self.buffers.deliver(size, count);
        round
    }

    fn swap(&mut self, size: u64, count: u32, round: Round) -> Round {
        self.buffers.fetch(size, count);
        let (bytes, into) = self.buffers.message(size);
        let round = self.wire.swap(self.other, bytes, into, count, round);
        self.buffers.deliver(size, count);
        round
    }
}

/// The device with this id or, if a rank of this node has taken it, another like it.
fn choose(id: &str, neighbour: Option<&End>, gate: &Gate) -> Result<DeviceInfo, DeviceError> {
    let present = &device::discover().devices;
    let named = gate.select(present, Some(id))?;
    let is_spare = |it: &&DeviceInfo| {
        let is_alike = it.kind == named.kind && (it.kind == DeviceKind::Gpu || it.platform == named.platform);
        let is_free = it.uuid != named.uuid && it.unusable.is_none() && gate.closure(it).is_none();
        is_alike && is_free && it.emulated == named.emulated
    };
    let is_taken = neighbour.is_some_and(|end| end.uuid == named.uuid);
    Ok(present.iter().find(is_spare).filter(|_| is_taken).unwrap_or(&named).clone())
}

fn blame(rank: usize, error: &impl std::error::Error) -> String {
    format!("rank {rank} on {}: {error}", Place::here().node)
}
