//! What a step comes to on one rank.
//!
//! All ranks see the same steps, so all know alike which ghosts are stale and which buffers hold only a rank's own
//! contribution. Those are put right before anything reads them, and so no result depends on the number of ranks.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use clferry_compiler::stop::Change;
use clferry_protocol::{AllocationId, Launch, View, Work};

use super::transposition::{Assembly, rounds};
use crate::workload::{Block, Joint, Merger, Next, Plan, Position, Split, Transpose};

pub enum Act {
    /// The step's own command, on this rank's block.
    Work(Work),
    /// Slabs of this launch, for as long as the counter has any.
    Draw(Launch),
    Move(Move),
}

/// Bytes that go between ranks. Views are of whole buffers.
pub enum Move {
    Exchange(AllocationId),
    /// Keeps what the buffer holds before the ranks add to it.
    Note(AllocationId, Arc<OnceLock<Vec<u8>>>),
    Reduce(AllocationId, Tally),
    Copy {
        from: AllocationId,
        to: AllocationId,
    },
    /// Of buffers that are not distributed.
    Transpose(Transpose),
    /// Of a transposition between ranks, by its number.
    Round((Transpose, u64), Assembly),
    /// Ends that transposition.
    Store(Transpose, Assembly),
    /// Every rank learns these elements from their owners.
    Read(Vec<View>),
    /// Every rank has come this far.
    Meet,
}

/// How the ranks' buffers differ from those of one process.
#[derive(Default)]
pub struct Debts {
    stale_ghosts: BTreeSet<AllocationId>,
    pub unreduced: BTreeMap<AllocationId, Tally>,
    /// Those that are known to hold nothing else.
    zeros: BTreeSet<AllocationId>,
    assembly: Assembly,
}

/// A buffer that each rank is contributing to.
#[derive(Clone)]
pub struct Tally {
    merger: Merger,
    /// The launch has replaced elements, so no other may add to it.
    is_closed: bool,
    /// What it held before. Unset if that does not matter, or if it is zeros and the merger counts from it.
    base: Arc<OnceLock<Vec<u8>>>,
}

impl Tally {
    /// For bytes from `offset` on.
    pub fn merge(&self, offset: u64, into: &mut [u8], more: &[u8]) {
        self.merger.merge(self.base.get().map_or(&[], |base| &base[offset as usize..]), into, more);
    }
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
                self.zeros.extend(pattern.iter().all(|&byte| byte == 0).then_some(to.allocation));
                vec![Act::Work(Work::Fill { to: block.allocation(to.allocation), pattern })]
            }
            Next::Work(_, Work::Copy { from, to }) => self.copy(block, from.allocation, to.allocation),
            Next::Joint(Joint::Exchange(buffers)) => {
                buffers.into_iter().filter_map(|it| self.exchange(it)).collect()
            }
            Next::Joint(Joint::Reduce(buffer)) => self.reduce(buffer).into_iter().collect(),
            Next::Joint(Joint::Transpose(transpose)) => self.transpose(block, transpose),
            Next::Read(views) => {
                let first = Vec::from_iter(views.iter().filter_map(|view| self.reduce(view.allocation)));
                first.into_iter().chain([Act::Move(Move::Read(views))]).collect()
            }
            Next::Pace(_) | Next::Done => Vec::new(),
        }
    }

    fn launch(&mut self, plan: &Plan, block: &Block, step: usize, launch: Launch) -> Vec<Act> {
        let (split, mut acts, mut last) = (block.split(step), Vec::new(), Vec::new());
        for (buffer, access) in block.accesses(&launch) {
            let is_contribution = access.writes && split != Split::No;
            acts.extend(access.loads.then(|| self.exchange(buffer)).flatten());
            let merger = plan.merger(buffer, &access);
            let replaces = access.changes.iter().any(|it| matches!(it, Change::Store(_) | Change::Rework(_)));
            let goes_on = |tally: &Tally| !tally.is_closed && Some(tally.merger) == merger;
            let adds_up = is_contribution
                && !access.loads
                && !replaces
                && self.unreduced.get(&buffer).is_none_or(goes_on);
            acts.extend((!adds_up).then(|| self.reduce(buffer)).flatten());
            if !access.writes {
                continue;
            }
            let was_zero = self.zeros.remove(&buffer);
            if block.is_distributed(buffer) {
                self.stale_ghosts.extend(block.has_ghosts(buffer).then_some(buffer));
            } else if split == Split::No {
                last.extend(
                    block.is_racy(&launch).then_some(Act::Move(Move::Copy { from: buffer, to: buffer })),
                );
            } else if let (Entry::Vacant(entry), Some(merger)) = (self.unreduced.entry(buffer), merger) {
                let tally = entry.insert(Tally { merger, is_closed: replaces, base: Arc::default() });
                let needs_base = if merger.counts_from_base() { !was_zero } else { replaces || access.loads };
                acts.extend(needs_base.then(|| Act::Move(Move::Note(buffer, tally.base.clone()))));
            }
        }
        acts.extend(match split {
            Split::Shared => Some(Act::Draw(launch)),
            _ => block.part(step, &launch).map(Work::Launch).map(Act::Work),
        });
        acts.extend(last);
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

    fn transpose(&mut self, block: &Block, transpose: Transpose) -> Vec<Act> {
        let mut acts = Vec::from_iter(self.reduce(transpose.from));
        self.overwrite(transpose.to);
        self.stale_ghosts.extend(block.has_ghosts(transpose.to).then_some(transpose.to));
        if block.is_distributed(transpose.from) {
            let round = |number| Act::Move(Move::Round((transpose, number), self.assembly.clone()));
            acts.extend((0..rounds(block, &transpose)).map(round));
            acts.push(Act::Move(Move::Store(transpose, self.assembly.clone())));
        } else {
            acts.push(Act::Move(Move::Transpose(transpose)));
        }
        acts
    }

    fn exchange(&mut self, buffer: AllocationId) -> Option<Act> {
        self.stale_ghosts.remove(&buffer).then_some(Act::Move(Move::Exchange(buffer)))
    }

    fn reduce(&mut self, buffer: AllocationId) -> Option<Act> {
        self.unreduced.remove(&buffer).map(|tally| Act::Move(Move::Reduce(buffer, tally)))
    }

    fn overwrite(&mut self, buffer: AllocationId) {
        self.stale_ghosts.remove(&buffer);
        self.unreduced.remove(&buffer);
        self.zeros.remove(&buffer);
    }
}
