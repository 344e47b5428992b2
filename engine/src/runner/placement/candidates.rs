//! The devices that a step may be given to.

use clferry_protocol::DeviceSlot;

use crate::device::{DeviceInfo, DeviceKind};
use crate::runner::executor::Executor;
use crate::workload::Plan;

/// Whether `"on": "auto"` takes a device on beside the run's own. Other drivers share their cores with `cpu`.
pub fn is_spare(device: &DeviceInfo) -> bool {
    device.kind != DeviceKind::Other && !device.emulated && device.unusable.is_none()
}

/// One [canonical](Executor::canonical) slot for each device that a kernel step may run on. There is at least one.
pub fn of_step(plan: &Plan, step: usize, executor: &Executor) -> Vec<DeviceSlot> {
    let mut slots = Vec::new();
    for slot in plan.slots_of(step, executor.slots()).map(|slot| executor.canonical(slot)) {
        let device = executor.device(slot).info();
        // The times of an emulated device mean nothing.
        if !slots.contains(&slot) && !device.emulated && (device.runs_tasks() || !plan.is_task(step)) {
            slots.push(slot);
        }
    }
    if slots.is_empty() {
        slots.extend(plan.slots_of(step, executor.slots()).take(1).map(|slot| executor.canonical(slot)));
    }
    slots
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_and_usable_processors_are_taken_on() {
        let device = |kind| DeviceInfo { kind, ..DeviceInfo::default() };
        assert!([DeviceKind::Gpu, DeviceKind::Cpu, DeviceKind::Ve].map(device).iter().all(is_spare));
        assert!(!is_spare(&device(DeviceKind::Other)));
        assert!(!is_spare(&DeviceInfo { emulated: true, ..device(DeviceKind::Ve) }));
        assert!(!is_spare(&DeviceInfo { unusable: Some("no clang".into()), ..device(DeviceKind::Cpu) }));
    }
}
