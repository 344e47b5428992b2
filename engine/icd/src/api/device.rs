//! The virtual devices. No answer depends on where the run is now, so all stay true after a migration or a restart.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use clferry_protocol::DeviceSlot;
use clferry_protocol::wire::{PLATFORM, SUB_BUFFER_ALIGNMENT, VirtualDevice, VirtualKind};
use opencl_sys::*;

use super::platform::{self, Platform};
use crate::ffi::{self, In, Out, Value};
use crate::table::Id;
use crate::{Result, ensure, link};

pub const QUEUE_PROPERTIES: u64 = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;
/// By preference, for a program that would take several.
const TYPES: [cl_device_type; 3] = [CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_ACCELERATOR];
/// Those that the compiler enables on every device.
const EXTENSIONS: &str = "cl_khr_icd cl_khr_byte_addressable_store \
    cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics \
    cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics \
    cl_khr_int64_base_atomics cl_khr_int64_extended_atomics";
const SINGLE_PRECISION: cl_device_fp_config = CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA;
const DOUBLE_PRECISION: cl_device_fp_config =
    SINGLE_PRECISION | CL_FP_DENORM | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF;

pub struct Device {
    pub id: Id<Device>,
    pub slot: DeviceSlot,
    pub limits: VirtualDevice,
    /// The type under which it was last handed out, or 0.
    pub asked_type: AtomicU64,
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.slot == other.slot
    }
}

impl Device {
    pub fn new((slot, limits): (u32, VirtualDevice)) -> Self {
        Self { id: Id::at(ffi::new_handle()), slot: DeviceSlot(slot), limits, asked_type: AtomicU64::new(0) }
    }

    /// Makes it one of the `wanted` types, as it is handed out.
    pub fn answer_to(&self, wanted: cl_device_type) {
        let mut choices = [self.shown_type(), self.real_type()].into_iter().chain(TYPES);
        if let Some(choice) = choices.find(|choice| wanted & choice != 0) {
            self.asked_type.store(choice, Relaxed);
        }
    }

    fn real_type(&self) -> cl_device_type {
        match self.limits.kind {
            VirtualKind::Gpu => CL_DEVICE_TYPE_GPU,
            VirtualKind::Cpu => CL_DEVICE_TYPE_CPU,
            VirtualKind::Accelerator => CL_DEVICE_TYPE_ACCELERATOR,
        }
    }

    fn shown_type(&self) -> cl_device_type {
        match self.asked_type.load(Relaxed) {
            // Many programs list all devices and keep the GPUs.
            0 if link::devices().len() == 1 => CL_DEVICE_TYPE_GPU,
            0 => self.real_type(),
            asked => asked,
        }
    }
}

pub fn find(id: Id<Device>) -> Result<&'static Device> {
    link::devices().iter().find(|device| device.id == id).ok_or(CL_INVALID_DEVICE)
}

pub fn find_among(devices: &[&'static Device], id: Id<Device>) -> Result<&'static Device> {
    devices.iter().copied().find(|device| device.id == id).ok_or(CL_INVALID_DEVICE)
}

/// The devices that a call names, each once, or all if it names none.
pub fn choose(all: &[&'static Device], count: u32, list: In<Id<Device>>) -> Result<Vec<&'static Device>> {
    let mut chosen = Vec::new();
    for id in list.list(count).ok_or(CL_INVALID_VALUE)? {
        let device = find_among(all, id)?;
        chosen.extend(Some(device).filter(|device| !chosen.contains(device)));
    }
    Ok(if chosen.is_empty() { all.to_vec() } else { chosen })
}

pub fn check(id: Id<Device>) -> Result {
    find(id).map(drop)
}

pub fn of_type(wanted: cl_device_type) -> Result<Vec<&'static Device>> {
    let any_type = TYPES.iter().sum::<u64>();
    let known = any_type | CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CUSTOM;
    // Some programs take "all" to be all 64 bits.
    let is_all = wanted & CL_DEVICE_TYPE_ALL == CL_DEVICE_TYPE_ALL;
    ensure(is_all || wanted != 0 && wanted & !known == 0, CL_INVALID_DEVICE_TYPE)?;
    let is_default =
        |device: &Device| wanted & CL_DEVICE_TYPE_DEFAULT != 0 && device.slot == DeviceSlot::HOME;
    let devices = link::devices().iter();
    let mut found =
        Vec::from_iter(devices.clone().filter(|it| it.real_type() & wanted != 0 || is_default(it)));
    if found.is_empty() && wanted & any_type != 0 {
        found.extend(devices);
    }
    ensure(!found.is_empty(), CL_DEVICE_NOT_FOUND).map(|()| found)
}

pub fn list(
    platform: Id<Platform>,
    wanted: cl_device_type,
    room: u32,
    into: Out<Id<Device>>,
    count: Out<u32>,
) -> Result {
    platform::check_or_default(platform)?;
    platform::check_listing(room, into, count)?;
    let devices = of_type(wanted).inspect_err(|_| count.put(0))?;
    count.put(devices.len() as u32);
    for (index, device) in devices.iter().enumerate().take(if into.is_null() { 0 } else { room as usize }) {
        device.answer_to(wanted);
        into.put_at(index, device.id);
    }
    Ok(())
}

/// No way of partitioning is offered.
pub fn partition(id: Id<Device>, _: In<isize>, _: u32, _: Out<Id<Device>>, _: Out<u32>) -> Result {
    check(id).and(Err(CL_INVALID_VALUE))
}

pub fn info(id: Id<Device>, name: cl_device_info) -> Result<Value> {
    let device = find(id)?;
    let limits = &device.limits;
    Ok(match name {
        CL_DEVICE_TYPE => device.shown_type().into(),
        CL_DEVICE_NAME => limits.name.as_str().into(),
        CL_DEVICE_MAX_COMPUTE_UNITS => limits.compute_units.into(),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => limits.clock_mhz.into(),
        CL_DEVICE_GLOBAL_MEM_SIZE => limits.memory_bytes.into(),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => limits.max_buffer_bytes.into(),
        CL_DEVICE_LOCAL_MEM_SIZE => limits.local_memory_bytes.into(),
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => limits.max_constant_bytes.into(),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => (limits.max_group_size as usize).into(),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => Value::list(limits.max_group_extent.map(|extent| extent as usize)),
        CL_DEVICE_EXTENSIONS if limits.doubles => format!("{EXTENSIONS} cl_khr_fp64").as_str().into(),
        CL_DEVICE_DOUBLE_FP_CONFIG => if limits.doubles { DOUBLE_PRECISION } else { 0 }.into(),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => {
            limits.doubles.into()
        }
        _ => return same_for_all(name),
    })
}

fn same_for_all(name: cl_device_info) -> Result<Value> {
    Ok(match name {
        CL_DEVICE_PLATFORM => platform::id().into(),
        CL_DEVICE_VENDOR => PLATFORM.into(),
        CL_DEVICE_PROFILE => platform::PROFILE.into(),
        CL_DEVICE_VERSION => platform::VERSION.into(),
        CL_DEVICE_OPENCL_C_VERSION => "OpenCL C 1.2 clferry".into(),
        CL_DRIVER_VERSION => "1.0".into(),
        CL_DEVICE_EXTENSIONS => EXTENSIONS.into(),
        CL_DEVICE_BUILT_IN_KERNELS => "".into(),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => 3u32.into(),
        CL_DEVICE_ADDRESS_BITS => 64u32.into(),
        CL_DEVICE_MAX_PARAMETER_SIZE => 1024usize.into(),
        CL_DEVICE_MAX_CONSTANT_ARGS => 8u32.into(),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => (SUB_BUFFER_ALIGNMENT as u32 * 8).into(),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE | CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => 128u32.into(),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => CL_READ_WRITE_CACHE.into(),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => (1u64 << 20).into(),
        CL_DEVICE_LOCAL_MEM_TYPE => CL_LOCAL.into(),
        CL_DEVICE_SINGLE_FP_CONFIG => SINGLE_PRECISION.into(),
        CL_DEVICE_EXECUTION_CAPABILITIES => CL_EXEC_KERNEL.into(),
        CL_DEVICE_QUEUE_PROPERTIES => QUEUE_PROPERTIES.into(),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => 1000usize.into(),
        CL_DEVICE_PRINTF_BUFFER_SIZE => (1usize << 20).into(),
        CL_DEVICE_ENDIAN_LITTLE
        | CL_DEVICE_AVAILABLE
        | CL_DEVICE_COMPILER_AVAILABLE
        | CL_DEVICE_LINKER_AVAILABLE
        | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => true.into(),
        CL_DEVICE_IMAGE_SUPPORT | CL_DEVICE_ERROR_CORRECTION_SUPPORT | CL_DEVICE_HOST_UNIFIED_MEMORY => {
            false.into()
        }
        // Work-items fill the lanes of a vector on every target.
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR..=CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_REFERENCE_COUNT => 1u32.into(),
        CL_DEVICE_VENDOR_ID
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF
        | CL_DEVICE_MAX_READ_IMAGE_ARGS
        | CL_DEVICE_MAX_WRITE_IMAGE_ARGS
        | CL_DEVICE_MAX_SAMPLERS
        | CL_DEVICE_PARTITION_MAX_SUB_DEVICES => 0u32.into(),
        CL_DEVICE_HALF_FP_CONFIG | CL_DEVICE_PARTITION_AFFINITY_DOMAIN => 0u64.into(),
        CL_DEVICE_IMAGE2D_MAX_WIDTH..=CL_DEVICE_IMAGE3D_MAX_DEPTH
        | CL_DEVICE_IMAGE_MAX_BUFFER_SIZE
        | CL_DEVICE_IMAGE_MAX_ARRAY_SIZE
        | CL_DEVICE_PARENT_DEVICE
        | CL_DEVICE_PARTITION_PROPERTIES
        | CL_DEVICE_PARTITION_TYPE => 0usize.into(),
        _ => return Err(CL_INVALID_VALUE),
    })
}
