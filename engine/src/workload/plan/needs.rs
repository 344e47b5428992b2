//! What a workload asks of each device.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use clferry_protocol::{AllocationId, DeviceSlot, Launch, View};

use super::arguments::{Bound, Call};
use super::survey::Peak;
use super::{Plan, Split};
use crate::device::{Needs, Unfit};
use crate::workload::WorkloadError;
use crate::workload::syntax::{Action, Kernel, Syntax};

/// Which devices use which buffers. Buffers that swap with each other form a family, and share their devices.
#[derive(Debug, Clone)]
pub(super) struct Usage {
    /// For each buffer, a member of its family that stands for it.
    family: Vec<usize>,
    /// By family.
    slots: Vec<BTreeSet<DeviceSlot>>,
    /// By family.
    homes: Vec<DeviceSlot>,
}

impl Usage {
    pub fn new(syntax: &Syntax, calls: &[Call]) -> Self {
        let steps = syntax.steps.all();
        let mut family: Vec<_> = (0..syntax.buffers.len()).collect();
        for step in &steps {
            if let Action::Swap(a, b) = step.action
                && family[a] != family[b]
            {
                let (kept, merged) = (family[a], family[b]);
                family.iter_mut().filter(|head| **head == merged).for_each(|head| *head = kept);
            }
        }
        let mut slots = vec![BTreeSet::new(); family.len()];
        for (step, call) in syntax.kernels.iter().zip(calls) {
            for arg in &call.args {
                if let Bound::Buffer { buffer, .. } = arg {
                    slots[family[*buffer]].extend(&step.on.slots);
                }
            }
        }
        let homes: Vec<_> = slots.iter().map(|slots| *slots.first().unwrap_or(&DeviceSlot::HOME)).collect();
        let leaves_choice = syntax.kernels.iter().any(|step| step.on.is_open());
        for step in &steps {
            if let Action::Copy { from, to } = step.action {
                // Where the run chooses devices, a copy follows the buffer that it writes.
                let followed = if leaves_choice { slots[family[to]].clone() } else { BTreeSet::new() };
                slots[family[from]].extend(followed.into_iter().chain([homes[family[to]]]));
            }
        }
        Self { family, slots, homes }
    }

    /// Where a buffer is filled and copied to: the run's own device, unless only others use it.
    pub fn home(&self, buffer: usize) -> DeviceSlot {
        self.homes[self.family[buffer]]
    }

    /// Whether swaps can make one buffer's name refer to the other.
    pub fn may_refer(&self, name: usize, allocation: usize) -> bool {
        self.family[name] == self.family[allocation]
    }

    fn on(&self, slot: DeviceSlot) -> impl Iterator<Item = usize> {
        let used = move |&buffer: &usize| {
            self.home(buffer) == slot || self.slots[self.family[buffer]].contains(&slot)
        };
        (0..self.family.len()).filter(used)
    }
}

impl Plan {
    fn kernel_steps(&self) -> impl Iterator<Item = (&Kernel, &Call, &Peak)> {
        let steps = self.syntax().kernels.iter().zip(&self.calls).zip(&self.peaks);
        steps.map(|((step, call), peak)| (step, call, peak))
    }

    /// The size of each of a call's `constant` arguments, and 0 for the others.
    fn constant_bytes<'a>(&'a self, call: &'a Call) -> impl Iterator<Item = u64> {
        call.args.iter().map(|arg| match *arg {
            Bound::Buffer { buffer, constant: true } => self.allocation(buffer).size,
            _ => 0,
        })
    }

    /// Whether a kernel step has only a C function.
    pub(crate) fn is_task(&self, step: usize) -> bool {
        self.syntax().kernels[step].is_task()
    }

    /// The allocations that work on `slot` may use.
    pub(crate) fn allocations_on(&self, slot: DeviceSlot) -> impl Iterator<Item = View> {
        self.usage.on(self.role(slot)).map(|buffer| self.allocation(buffer))
    }

    /// All that a device has of a buffer.
    pub(crate) fn allocation(&self, buffer: usize) -> View {
        let id = AllocationId(buffer as u32);
        self.block.as_ref().map_or(View::whole(id, self.buffers[buffer].bytes), |block| block.allocation(id))
    }

    pub(crate) fn needs(&self, slot: DeviceSlot) -> Needs {
        let slot = self.role(slot);
        let tasks = self.workload().has_tasks_on(slot);
        let mut needs = Needs { doubles: self.interface.uses_doubles, tasks, ..Needs::default() };
        for View { size, .. } in self.allocations_on(slot) {
            needs.memory_bytes = needs.memory_bytes.saturating_add(size);
            needs.buffer_bytes = needs.buffer_bytes.max(size);
        }
        for (_, call, peak) in self.kernel_steps().filter(|(step, ..)| step.on.slots.contains(&slot)) {
            needs.local_memory_bytes = needs.local_memory_bytes.max(peak.local_bytes);
            needs.constant_bytes = self.constant_bytes(call).fold(needs.constant_bytes, u64::max);
            needs.group_size = needs.group_size.max(peak.group_size);
            needs.group_extent = [0, 1, 2].map(|axis| needs.group_extent[axis].max(peak.group_extent[axis]));
        }
        needs
    }

    /// Each kernel with each slot that it runs on, and the most bytes of local arguments that it gets there.
    pub(crate) fn launches(&self) -> Vec<(DeviceSlot, Arc<str>, u64)> {
        let mut launches = BTreeMap::new();
        for (step, call, peak) in self.kernel_steps().filter(|(step, ..)| !step.is_task()) {
            for &slot in &step.on.slots {
                let most = launches.entry((slot, call.kernel.clone())).or_insert(0);
                *most = peak.local_bytes.max(*most);
            }
        }
        launches.into_iter().map(|((slot, kernel), bytes)| (slot, kernel, bytes)).collect()
    }

    /// Launches on `slots`, of each shape that is known to come.
    pub(crate) fn samples(&self, slots: &[DeviceSlot]) -> Vec<Launch> {
        let is_there = |step: &Kernel| slots.iter().any(|&slot| step.on.slots.contains(&self.role(slot)));
        let steps = self.kernel_steps().enumerate().filter(|(_, (step, ..))| is_there(step));
        let samples = steps.flat_map(|(index, (.., peak))| peak.samples.iter().map(move |it| (index, it)));
        let own = |(index, launch): (usize, &Launch)| match &self.block {
            Some(block) if block.split(index) == Split::Shared => block.slab(launch, 0),
            Some(block) => block.part(index, launch),
            None => Some(launch.clone()),
        };
        samples.filter_map(own).collect()
    }

    /// Points at the buffer or step that set the need.
    pub(crate) fn explain(&self, unfit: &Unfit) -> WorkloadError {
        let syntax = self.syntax();
        // The step that asks for just what was refused, or else the one that asks for most.
        let step_with = |needed: u64, asked: &dyn Fn(&Peak) -> u64| {
            let rank = |peak| (asked(peak) == needed, asked(peak));
            self.kernel_steps().max_by_key(|(_, _, peak)| rank(peak)).map(|(step, ..)| step)
        };
        let group = |step: &Kernel| step.local.as_ref().map_or(step.name.span, |local| local.span);
        let span = match *unfit {
            Unfit::Buffer { needed, .. } | Unfit::Memory { needed, .. } => {
                let buffers = syntax.buffers.iter().zip(&self.buffers).rev();
                buffers
                    .max_by_key(|(_, info)| (info.bytes == needed, info.bytes))
                    .map(|(buffer, _)| buffer.span)
            }
            Unfit::Constant { needed, .. } => self.kernel_steps().find_map(|(step, call, _)| {
                Some(step.args.value[self.constant_bytes(call).position(|bytes| bytes == needed)?].span)
            }),
            Unfit::LocalMemory { needed, .. } => {
                step_with(needed, &|peak| peak.local_bytes).map(|step| step.args.span)
            }
            Unfit::Group { needed, .. } => step_with(needed, &|peak| peak.group_size).map(group),
            Unfit::GroupExtent { needed, offered, .. } => {
                let axis = (0..3).find(|&axis| needed[axis] > offered[axis]).unwrap_or(0);
                step_with(needed[axis], &|peak| peak.group_extent[axis]).map(group)
            }
            Unfit::Tasks { .. } => {
                syntax.kernels.iter().find(|step| step.is_task()).map(|step| step.name.span)
            }
            _ => None,
        };
        self.report(span.unwrap_or(syntax.code_span()).fault(unfit.to_string()))
    }
}
