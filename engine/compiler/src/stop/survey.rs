//! What must be known of a kernel to decide how to launch it.

use serde::{Deserialize, Serialize};

use super::addresses::Addresses;
use super::convergence::is_collective;
use super::effort::{Effort, Estimate, Facts};
use super::ids::differs_for_a_part;
use crate::analysis::Cfg;
use crate::ir::{Access, Function, Module, Op, Query, Space, Ty, Value};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Survey {
    pub name: String,
    /// For each parameter, whether it is a buffer that the kernel may write.
    pub writes: Vec<bool>,
    pub required_group: Option<[u64; 3]>,
    /// Whether it can tell how its range is cut into groups.
    pub sees_groups: bool,
    /// Whether its plain form takes an [`Extent`](super::abi::Extent) after its own arguments.
    pub takes_extent: bool,
    /// Whether it has the means to wait for another group.
    pub may_wait: bool,
    /// Why its launches must run whole, if they must.
    pub obstacle: Option<String>,
    effort: Effort,
}

impl Survey {
    pub(super) fn new(module: &Module, kernel: &Function) -> Self {
        let cfg = Cfg::new(kernel);
        let addresses = Addresses::new(module, kernel, &cfg);
        let insts = || cfg.values(kernel).map(|value| &kernel[value]);
        let required_group = kernel.kernel.as_ref().and_then(|info| info.required_group);
        let sees_groups = insts().any(|inst| match inst.op {
            Op::WorkItem(Query::LocalId | Query::LocalSize | Query::GroupId | Query::NumGroups, _) => true,
            ref op => is_collective(op) || inst.ty == Ty::ptr(Space::Local),
        });
        let is_written =
            |&param: &Value| kernel[param].ty == Ty::ptr(Space::Global) && addresses.may_change(param);
        let escape = addresses.escapes.get(&Space::Global);
        Self {
            name: kernel.name.clone(),
            writes: kernel.params().iter().map(is_written).collect(),
            required_group,
            sees_groups: sees_groups || required_group.is_some(),
            takes_extent: insts()
                .any(|inst| matches!(inst.op, Op::WorkItem(query, _) if differs_for_a_part(query))),
            may_wait: insts().any(|inst| {
                matches!(inst.op, Op::Atomic(_) | Op::Fence | Op::Load(Access { volatile: true, .. }))
            }),
            obstacle: escape.map(|&place| {
                super::at(module, place, "an address, or a value made from one, is stored in a buffer")
            }),
            effort: Effort::new(kernel),
        }
    }

    /// Not counting those that the compiler has unrolled.
    pub fn has_loops(&self) -> bool {
        self.effort.has_loops()
    }

    /// How long the work-items of a launch can take, and where they need marks.
    pub fn estimate(&self, launch: &Facts) -> Estimate {
        self.effort.estimate(launch)
    }

    /// For any launch: no bound, and as many marks as there can be. Each counts a little as progress, so that a
    /// drill can hold the launch between any two.
    pub fn worst_case(&self) -> Estimate {
        Estimate { work: None, pacing: self.effort.everywhere(), marks: Some(1 << 20) }
    }
}
