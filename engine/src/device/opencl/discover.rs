//! Lists the devices of every OpenCL driver.

use std::sync::LazyLock;

use clferry_protocol::wire;
use opencl3::device::{self, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU};
use opencl3::error_codes::{CL_DEVICE_NOT_FOUND, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, platform};
use opencl3::types::cl_platform_id;
use uuid::Uuid;

use super::api::{DeviceId, Result};
use super::unlisted;
use crate::device::{DeviceInfo, DeviceKind, Discovery, derived_uuid};

/// The discovery, and the driver's id for each of its devices.
static FOUND: LazyLock<(Discovery, Vec<DeviceId>)> = LazyLock::new(search);

pub fn discovery() -> &'static Discovery {
    &FOUND.0
}

pub fn driver_id(uuid: &str) -> Option<DeviceId> {
    let (discovery, ids) = &*FOUND;
    discovery.devices.iter().position(|device| device.uuid == uuid).map(|index| ids[index])
}

fn search() -> (Discovery, Vec<DeviceId>) {
    let mut discovery = Discovery::default();
    let mut platforms = match platform::get_platform_ids() {
        Err(DLOPEN_RUNTIME_LOAD_FAILED) => return (discovery, Vec::new()),
        // The loader counts it an error to know no driver.
        listed => listed.unwrap_or_default(),
    };
    discovery.loader = true;
    for driver in unlisted::DRIVERS {
        let mut more = unlisted::platforms(driver).unwrap_or_default();
        more.retain(|platform| !platforms.contains(platform));
        discovery.unlisted_drivers.extend((!more.is_empty()).then(|| driver.to_owned()));
        platforms.extend(more);
    }

    let mut found = Vec::new();
    for (index, &platform) in platforms.iter().enumerate() {
        // A driver that is named twice is listed twice.
        if !platforms[..index].contains(&platform) {
            found.extend(devices_of(platform, &mut discovery.problems));
        }
    }
    found.sort_by_key(|(device, _)| device.kind);
    let (mut devices, ids): (Vec<_>, _) = found.into_iter().unzip();
    number(&mut devices);
    (Discovery { devices, ..discovery }, ids)
}

fn devices_of(platform: cl_platform_id, problems: &mut Vec<String>) -> Vec<(DeviceInfo, DeviceId)> {
    let name = Platform::new(platform).name().unwrap_or_default();
    // A program under clferry may run clferry, whose devices are not the program's.
    if name == wire::PLATFORM {
        return Vec::new();
    }
    let ids = device::get_device_ids(platform, CL_DEVICE_TYPE_ALL).unwrap_or_else(|code| {
        problems.extend(
            (code != CL_DEVICE_NOT_FOUND).then(|| format!("{name} lists no devices: {}", ClError(code))),
        );
        Vec::new()
    });
    let usable = |id| {
        let device = device::Device::new(id);
        let problem = match (obstacle(&device), describe(&device, &name)) {
            (Ok(None), Ok(info)) => return Some((info, DeviceId(id))),
            (Ok(Some(obstacle)), _) => obstacle.to_owned(),
            (Err(error), _) | (_, Err(error)) => format!("cannot be described: {error}"),
        };
        problems.push(format!("a device of {name} {problem}"));
        None
    };
    ids.into_iter().filter_map(usable).collect()
}

fn obstacle(device: &device::Device) -> Result<Option<&'static str>> {
    let obstacles = [
        (device.available()?, "is not available"),
        (device.compiler_available()?, "has no compiler"),
        (device.endian_little()?, "is big-endian"),
    ];
    Ok(obstacles.into_iter().find_map(|(clear, obstacle)| (!clear).then_some(obstacle)))
}

fn describe(device: &device::Device, platform: &str) -> Result<DeviceInfo> {
    // A simulator claims every type at once.
    let is_gpu = device.dev_type()? & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU) == CL_DEVICE_TYPE_GPU;
    let name = device.name()?.trim().to_owned();
    let has_uuid = device.extensions()?.split_whitespace().any(|extension| extension == "cl_khr_device_uuid");
    let extent = device.max_work_item_sizes()?;
    Ok(DeviceInfo {
        id: String::new(),
        uuid: if has_uuid {
            Uuid::from_bytes(device.uuid_khr()?).to_string()
        } else {
            derived_uuid(platform, &name)
        },
        kind: if is_gpu { DeviceKind::Gpu } else { DeviceKind::Other },
        name,
        memory_bytes: device.global_mem_size()?,
        emulated: false,
        platform: platform.to_owned(),
        driver: device.driver_version()?,
        compute_units: device.max_compute_units()?,
        clock_mhz: device.max_clock_frequency()?,
        max_buffer_bytes: device.max_mem_alloc_size()?,
        local_memory_bytes: device.local_mem_size()?,
        max_constant_bytes: device.max_constant_buffer_size()?,
        max_group_size: device.max_work_group_size()? as u64,
        max_group_extent: [0, 1, 2].map(|dimension| extent.get(dimension).map_or(1, |&size| size as u64)),
        doubles: device.double_fp_config().is_ok_and(|config| config != 0),
        host_memory: device.host_unified_memory().unwrap_or(false),
        unusable: None,
    })
}

/// Gives each device its id, and twins that the driver does not tell apart their own uuids.
fn number(devices: &mut [DeviceInfo]) {
    for index in 0..devices.len() {
        let (earlier, rest) = devices.split_at_mut(index);
        let device = &mut rest[0];
        let number = earlier.iter().filter(|other| other.kind == device.kind).count();
        device.id = format!("{}:{number}", device.kind.prefix());
        while earlier.iter().any(|other| other.uuid == device.uuid) {
            device.uuid = derived_uuid(&device.uuid, "twin");
        }
    }
}
