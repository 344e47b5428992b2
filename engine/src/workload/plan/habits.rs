//! What kernels do to their buffers, as far as it matters to ranks.

use std::collections::{BTreeMap, BTreeSet};

use clferry_compiler::stop::{Change, Usage};
use clferry_protocol::{AllocationId, Program, Range};
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::device::dividing_local;
use crate::launch::LARGEST_CHOSEN;
use crate::workload::Merger;

/// A workload's kernels as they run on blocks. Rank 0 makes them for all.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct BlockCode {
    pub program: Program,
    pub kernels: BTreeMap<String, Habits>,
}

/// What the compiler has found of a kernel as its author wrote it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Habits {
    /// By parameter.
    pub writes: Vec<bool>,
    pub usage: Usage,
    pub sees_groups: bool,
    pub takes_extent: bool,
}

/// Of one launch to one buffer, as [`Usage`] has it for a parameter.
#[derive(Debug, Clone, Default)]
pub(crate) struct Access {
    pub loads: bool,
    pub writes: bool,
    pub claims: bool,
    pub changes: BTreeSet<Change>,
}

impl Habits {
    /// The groups that a launch is cut between. Those of a kernel that cannot tell are only a wish.
    pub fn group(&self, range: &Range) -> Option<[u64; 3]> {
        let axis = usize::from(range.dimensions) - 1;
        let mut local =
            range.local.or(self.sees_groups.then(|| dividing_local(range.global, LARGEST_CHOSEN)))?;
        if !self.sees_groups && !range.offset[axis].is_multiple_of(local[axis]) {
            local[axis] = 1;
        }
        Some(local)
    }

    /// What a launch may do to each of its buffers. `args` has the buffer of each parameter that takes one.
    pub fn accesses(
        &self,
        args: impl Iterator<Item = Option<AllocationId>>,
    ) -> BTreeMap<AllocationId, Access> {
        let mut accesses = BTreeMap::<_, Access>::new();
        for (at, buffer) in args.enumerate().filter_map(|(at, buffer)| Some((at, buffer?))) {
            let access = accesses.entry(buffer).or_default();
            access.loads |= self.usage.loads[at];
            access.writes |= self.writes[at];
            access.claims |= self.usage.claims[at];
            access.changes.extend(&self.usage.changes[at]);
        }
        accesses
    }
}

impl Plan {
    /// For a buffer that some step reduces.
    pub(crate) fn merger(&self, buffer: AllocationId, access: &Access) -> Option<Merger> {
        Some(Merger::choose(&access.changes, self.reduction(buffer)?, self.buffers[buffer.0 as usize].scalar))
    }

    /// Where several ranks may not give what one process gives. Such kernels may well be right, so they still run.
    pub(crate) fn doubts(&self, code: &BlockCode) -> BTreeSet<String> {
        let mut doubts = BTreeSet::new();
        for (index, (step, call)) in self.syntax().kernels.iter().zip(self.calls.iter()).enumerate() {
            let is_split = step.is_shared || self.distributed_args(index).next().is_some();
            let Some(habits) = code.kernels.get(&step.name.value).filter(|_| is_split) else { continue };
            let args = call.args.iter().map(|arg| arg.buffer().map(|it| AllocationId(it as u32)));
            for (buffer, access) in habits.accesses(args) {
                let Some(merger) = self.merger(buffer, &access) else { continue };
                let claim = "uses what an atomic operation finds there, which lacks the other ranks' updates";
                let (kernel, name) = (&step.name.value, &self.buffers[buffer.0 as usize].name);
                doubts.extend(merger.doubt(&access.changes).or(access.claims.then_some(claim)).map(|cause| {
                    format!("on several ranks, `{name}` may differ from one process's: the kernel {kernel} {cause}")
                }));
            }
        }
        doubts
    }
}
