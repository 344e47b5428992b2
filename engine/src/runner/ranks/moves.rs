//! Carries out what moves bytes between ranks. Each move reads from the idle device at once, and leaves a future
//! that tells what to write to it.

use std::future::ready;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;

use clferry_cluster::job::{Channel, Team};
use clferry_protocol::{AllocationId, DeviceSlot, Op, View};

use super::acts::Move;
use super::transposition;
use crate::device::DeviceError;
use crate::runner::stream::Stream;
use crate::workload::Block;

#[derive(Default)]
pub struct Arrivals {
    pub writes: Vec<(View, Vec<u8>)>,
    /// For an `until`.
    pub answers: Vec<Vec<u8>>,
}

pub type Underway = Pin<Box<dyn Future<Output = Arrivals> + Send>>;

impl Move {
    pub fn begin(
        self,
        team: &Arc<Team>,
        block: &Block,
        stream: &mut Stream,
    ) -> Result<Underway, DeviceError> {
        let team = team.clone();
        Ok(match self {
            Self::Exchange(buffer) => relay(team, (block, buffer), (block, buffer), false, stream)?,
            Self::Copy { from, to } if block.is_distributed(to) => {
                relay(team, (block, from), (block, to), true, stream)?
            }
            Self::Copy { from, to } => {
                let (own, whole) =
                    (own_part(block, View::whole(from, block.size(from)), stream)?, block.allocation(to));
                Box::pin(async move { Arrivals::of(whole, team.combine(own, overlay).await) })
            }
            Self::Note(buffer, base) => {
                let _ = base.set(stream.read(block.allocation(buffer))?);
                Box::pin(ready(Arrivals::default()))
            }
            Self::Reduce(buffer, tally) => {
                let whole = block.allocation(buffer);
                let (own, merge) =
                    (stream.read(whole)?, move |into: &mut Vec<u8>, more: &[u8]| tally.merge(0, into, more));
                Box::pin(async move { Arrivals::of(whole, team.combine(own, merge).await) })
            }
            Self::Round(round, assembly) => transposition::play_round(team, block, round, assembly, stream)?,
            Self::Store(transpose, assembly) => {
                transposition::store(block, transpose, &assembly, stream)?;
                Box::pin(ready(Arrivals::default()))
            }
            Self::Transpose(transpose) => {
                transposition::transpose_alone(transpose, stream)?;
                Box::pin(ready(Arrivals::default()))
            }
            Self::Read(views) => {
                let own =
                    views.iter().map(|&view| own_part(block, view, stream)).collect::<Result<Vec<_>, _>>()?;
                Box::pin(async move {
                    let mut all = team.combine(own.concat(), overlay).await.into_iter();
                    let answers =
                        own.iter().map(|element| all.by_ref().take(element.len()).collect()).collect();
                    Arrivals { writes: Vec::new(), answers }
                })
            }
            Self::Meet => Box::pin(async move {
                team.combine(Vec::new(), overlay).await;
                Arrivals::default()
            }),
        })
    }
}

impl Arrivals {
    fn of(view: View, bytes: Vec<u8>) -> Self {
        Self { writes: vec![(view, bytes)], answers: Vec::new() }
    }

    /// Gives the answers.
    pub fn store(self, stream: &mut Stream) -> Result<Vec<Vec<u8>>, DeviceError> {
        self.writes
            .iter()
            .try_for_each(|&(to, ref data)| stream.execute(DeviceSlot::HOME, Op::Write { to, data }))?;
        Ok(self.answers)
    }
}

pub fn overlap(one: &Range<u64>, other: &Range<u64>) -> Option<Range<u64>> {
    Some(one.start.max(other.start)..one.end.min(other.end)).filter(|both| !both.is_empty())
}

/// Gives each rank what it holds of the target, from the owners of the same bytes of the source.
pub fn relay(
    team: Arc<Team>,
    (source, from): (&Block, AllocationId),
    (target, to): (&Block, AllocationId),
    with_own: bool,
    stream: &mut Stream,
) -> Result<Underway, DeviceError> {
    let (own, mut expected) = (team.rank(), Vec::new());
    for other in (0..team.ranks()).filter(|&other| with_own || other != own) {
        if let Some(bytes) = overlap(&source.owned(from, own), &target.held(to, other)) {
            team.send(other, Channel::Steps, stream.read(source.view(from, &bytes))?);
        }
        let coming = overlap(&source.owned(from, other), &target.held(to, own));
        expected.extend(coming.map(|bytes| (other, target.view(to, &bytes))));
    }
    Ok(Box::pin(async move {
        let mut arrivals = Arrivals::default();
        for (owner, view) in expected {
            arrivals.writes.push((view, team.receive(owner, Channel::Steps).await));
        }
        arrivals
    }))
}

/// The bytes of a view of the whole buffer that this rank owns, among zeros.
fn own_part(block: &Block, whole: View, stream: &mut Stream) -> Result<Vec<u8>, DeviceError> {
    let mut bytes = vec![0; whole.size as usize];
    if let Some(own) =
        overlap(&block.owned(whole.allocation, block.rank), &(whole.offset..whole.offset + whole.size))
    {
        let into = &mut bytes[(own.start - whole.offset) as usize..(own.end - whole.offset) as usize];
        stream.execute(DeviceSlot::HOME, Op::Read { from: block.view(whole.allocation, &own), into })?;
    }
    Ok(bytes)
}

#[expect(clippy::ptr_arg, reason = "a merger may grow its bytes")]
fn overlay(into: &mut Vec<u8>, more: &[u8]) {
    into.iter_mut().zip(more).for_each(|(own, other)| *own |= other);
}
