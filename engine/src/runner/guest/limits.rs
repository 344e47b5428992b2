//! What a program is told of its devices. It hears that once, and may run anywhere later.

use bytesize::ByteSize;
use clferry_protocol::wire::{VirtualDevice, VirtualKind};

use crate::device::{DeviceInfo, DeviceKind};

/// What current GPUs allow.
const GPU_GROUP: u64 = 1024;
const GPU_EXTENT: [u64; 3] = [1024, 1024, 64];
const GPU_LOCAL_MEMORY: u64 = 48 << 10;
const GPU_CONSTANT: u64 = 64 << 10;
/// A GPU has the registers for a group of this size, whatever the kernel.
const GPU_KERNEL_GROUP: u64 = 256;
/// Left for the words that a driver and a stoppable kernel add to local memory.
const LOCAL_RESERVE: u64 = 1 << 10;
/// OpenCL promises this much.
const LEAST_LOCAL_MEMORY: u64 = 32 << 10;

/// One for each of `devices`, within the limits of them and of the `chosen` targets. If none is chosen, all that are
/// `present` are targets, and so is a GPU of another machine.
pub fn virtual_devices(
    devices: &[DeviceInfo],
    chosen: &[&DeviceInfo],
    present: &[DeviceInfo],
    notices: &mut Vec<String>,
) -> Vec<VirtualDevice> {
    let others = present.iter().filter(|device| chosen.is_empty() && device.unusable.is_none());
    let targets = Vec::from_iter(devices.iter().chain(chosen.iter().copied()).chain(others));
    let may_meet_gpu = chosen.is_empty() || targets.iter().any(|device| device.kind == DeviceKind::Gpu);
    let least = |limit: &dyn Fn(&DeviceInfo) -> u64, on_gpus: u64| {
        targets
            .iter()
            .map(|device| limit(device))
            .fold(if may_meet_gpu { on_gpus } else { u64::MAX }, u64::min)
    };
    let memory_bytes = least(&|device| device.memory_bytes, u64::MAX);
    if let Some(smallest) = targets.iter().find(|device| device.memory_bytes == memory_bytes)
        && chosen.is_empty()
        && devices.iter().all(|own| memory_bytes < own.memory_bytes / 2)
    {
        let (offered, id) = (ByteSize(memory_bytes), &smallest.id);
        notices.push(format!(
            "the program is offered {offered}, so that it fits on {id}; --targets can leave that out"
        ));
    }
    let local = least(&|device| device.local_memory_bytes, GPU_LOCAL_MEMORY);
    let max_group_size = least(&|device| device.max_group_size, GPU_GROUP);
    let face = |device: &DeviceInfo| VirtualDevice {
        name: format!("clferry ({})", device.name),
        kind: match device.kind {
            DeviceKind::Gpu => VirtualKind::Gpu,
            DeviceKind::Ve => VirtualKind::Accelerator,
            DeviceKind::Cpu | DeviceKind::Other => VirtualKind::Cpu,
        },
        compute_units: device.compute_units,
        clock_mhz: device.clock_mhz,
        memory_bytes,
        max_buffer_bytes: least(&|device| device.max_buffer_bytes, u64::MAX),
        local_memory_bytes: local.saturating_sub(LOCAL_RESERVE).max(LEAST_LOCAL_MEMORY).min(local),
        max_constant_bytes: least(&|device| device.max_constant_bytes, GPU_CONSTANT),
        max_group_size,
        max_group_extent: [0, 1, 2]
            .map(|axis| least(&|device| device.max_group_extent[axis], GPU_EXTENT[axis]).min(max_group_size)),
        kernel_group_size: least(&|device| device.max_group_size, GPU_KERNEL_GROUP),
        doubles: targets.iter().all(|device| device.doubles),
    };
    devices.iter().map(face).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_target_can_honour_the_limits() {
        let device = |id: &str, gib: u64, doubles| DeviceInfo {
            id: id.into(),
            memory_bytes: gib << 30,
            max_buffer_bytes: gib << 28,
            local_memory_bytes: 1 << 20,
            max_group_size: 4096,
            max_group_extent: [4096; 3],
            doubles,
            ..DeviceInfo::default()
        };
        let (present, mut notices) = ([device("large", 64, true), device("small", 4, false)], Vec::new());
        let face = &virtual_devices(&present[..1], &[], &present, &mut notices)[0];
        assert_eq!((face.memory_bytes, face.max_buffer_bytes, face.doubles), (4 << 30, 1 << 30, false));
        assert_eq!((face.local_memory_bytes, face.max_group_extent), (47 << 10, [1024, 1024, 64]));
        assert!(notices[0].contains("so that it fits on small"), "{notices:?}");

        let face = &virtual_devices(&present[..1], &[&present[0]], &present, &mut notices)[0];
        assert_eq!((face.memory_bytes, face.kernel_group_size, face.doubles), (64 << 30, 4096, true));
    }
}
