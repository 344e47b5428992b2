//! What a step comes to on one rank.
//!
//! All ranks see the same steps, so all know alike which ghosts are stale and which buffers hold only a rank's own
//! contribution. Those are put right before anything reads them, and so no result depends on the number of ranks.

use std::collections::{BTreeMap, BTreeSet};

use clferry_protocol::{AllocationId, Launch, View, Work};

use crate::workload::{Block, Joint, Next, Plan, Position, Reduction, Split, Transpose};

pub enum Act {
    /// The step's own command, on this rank's block.
    Work(Work),
    /// Zeros for a rank's contribution to a sum.
    Clear(View),
    /// Slabs of this launch, for as long as the counter has any.
    Draw(Launch),
    Move(Move),
}

/// Bytes that go between ranks. Views are of whole buffers.
pub enum Move {
    Exchange(AllocationId),
    Reduce(AllocationId, Reduction),
    Copy {
        from: AllocationId,
        to: AllocationId,
    },
    Transpose(Transpose),
    /// Every rank learns these elements from their owners.
    Read(Vec<View>),
    /// Every rank has come this far.
    Meet,
}

/// How the ranks' buffers differ from those of one process.
#[derive(Default)]
pub struct Debts {
    stale_ghosts: BTreeSet<AllocationId>,
    pub unreduced: BTreeMap<AllocationId, Reduction>,
}

impl Debts {
    /// The acts of what comes next, in their order.
    pub fn acts(&mut self, plan: &Plan, block: &Block, at: &Position, next: Next) -> Vec<Act> {
        match next {
            Next::Work(_, Work::Launch(launch)) => {
                self.launch(plan, block, plan.kernel_step(at).unwrap_or_default(), launch)
            }
            Next::Work(_, Work::Fill { to, pattern }) => {
                self.overwrite(to.allocation);
                vec![Act::Work(Work::Fill { to: block.allocation(to.allocation), pattern })]
            }
            Next::Work(_, Work::Copy { from, to }) => self.copy(block, from.allocation, to.allocation),
            Next::Joint(Joint::Exchange(buffers)) => {
                buffers.into_iter().filter_map(|it| self.exchange(it)).collect()
            }
            Next::Joint(Joint::Reduce(buffer)) => self.reduce(buffer).into_iter().collect(),
            Next::Joint(Joint::Transpose(transpose)) => {
                let first = self.reduce(transpose.from);
                self.overwrite(transpose.to);
                self.stale_ghosts.extend(block.has_ghosts(transpose.to).then_some(transpose.to));
                first.into_iter().chain([Act::Move(Move::Transpose(transpose))]).collect()
            }
            Next::Read(views) => {
                let first = Vec::from_iter(views.iter().filter_map(|view| self.reduce(view.allocation)));
                first.into_iter().chain([Act::Move(Move::Read(views))]).collect()
            }
            Next::Pace(_) | Next::Done => Vec::new(),
        }
    }

    fn launch(&mut self, plan: &Plan, block: &Block, step: usize, launch: Launch) -> Vec<Act> {
        let (split, writes, mut acts) = (block.split(step), block.writes(&launch), Vec::new());
        for View { allocation, .. } in Work::Launch(launch.clone()).views() {
            if !writes.contains(&allocation) {
                acts.extend(self.exchange(allocation).or(self.reduce(allocation)));
            } else if block.is_distributed(allocation) {
                self.stale_ghosts.extend(block.has_ghosts(allocation).then_some(allocation));
            } else if split == Split::No {
                acts.extend(self.reduce(allocation));
            } else if !self.unreduced.contains_key(&allocation)
                && let Some(with) = plan.reduction(allocation)
            {
                self.unreduced.insert(allocation, with);
                // What it held so far must count once.
                acts.extend(
                    (with == Reduction::Sum && block.rank > 0)
                        .then(|| Act::Clear(block.allocation(allocation))),
                );
            }
        }
        acts.extend(match split {
            Split::Shared => Some(Act::Draw(launch)),
            _ => block.part(step, &launch).map(Work::Launch).map(Act::Work),
        });
        acts
    }

    fn copy(&mut self, block: &Block, from: AllocationId, to: AllocationId) -> Vec<Act> {
        let first = self.reduce(from);
        self.overwrite(to);
        let held = block.held(to, block.rank);
        let copy = if block.are_alike(from, to) || !block.is_distributed(from) {
            self.stale_ghosts.extend(self.stale_ghosts.contains(&from).then_some(to));
            (!held.is_empty())
                .then(|| Act::Work(Work::Copy { from: block.view(from, &held), to: block.view(to, &held) }))
        } else {
            Some(Act::Move(Move::Copy { from, to }))
        };
        first.into_iter().chain(copy).collect()
    }

    fn exchange(&mut self, buffer: AllocationId) -> Option<Act> {
        self.stale_ghosts.remove(&buffer).then_some(Act::Move(Move::Exchange(buffer)))
    }

    fn reduce(&mut self, buffer: AllocationId) -> Option<Act> {
        self.unreduced.remove(&buffer).map(|with| Act::Move(Move::Reduce(buffer, with)))
    }

    fn overwrite(&mut self, buffer: AllocationId) {
        self.stale_ghosts.remove(&buffer);
        self.unreduced.remove(&buffer);
    }
}
