//! A kernel's arguments, and its launches.

use clferry_protocol::wire::{Action, KernelInfo, Space, VirtualDevice};
use clferry_protocol::{Arg, Launch, Range, View, Work};
use opencl_sys::*;

use super::buffer::Buffer;
use super::kernel::{Argument, Kernel};
use super::queue::{Events, Place, Queue, enqueue};
use crate::ffi::In;
use crate::schedule::Job;
use crate::state::{State, lock};
use crate::table::Id;
use crate::{Result, ensure};

/// For a value whose size the run could not tell. No driver takes more.
const LARGEST_VALUE: usize = 64 << 10;

pub fn set_argument(id: Id<Kernel>, index: u32, size: usize, value: In) -> Result {
    let state = &mut *lock()?;
    let kernel = state.kernels.get_mut(id)?;
    let param = kernel.info().params.get(index as usize).ok_or(CL_INVALID_ARG_INDEX)?;
    let (value, buffer) = match param.space {
        Space::Private => {
            let bytes = value.bytes(size).ok_or(CL_INVALID_ARG_VALUE)?;
            let fits = param.bytes.map_or((1..=LARGEST_VALUE).contains(&size), |bytes| bytes == size as u64);
            ensure(fits, CL_INVALID_ARG_SIZE)?;
            (Arg::Value(bytes.to_vec()), None)
        }
        Space::Local => {
            ensure(value.is_null(), CL_INVALID_ARG_VALUE)?;
            ensure(size > 0, CL_INVALID_ARG_SIZE)?;
            (Arg::Local(size as u64), None)
        }
        Space::Global | Space::Constant => {
            ensure(size == size_of::<Id<Buffer>>(), CL_INVALID_ARG_SIZE)?;
            let id = value.cast().at(0).filter(|&id| id != Id::NULL);
            let buffer = id.map(|id| state.buffers.get(id)).transpose()?;
            ensure(buffer.is_none_or(|buffer| buffer.context == kernel.context), CL_INVALID_MEM_OBJECT)?;
            (Arg::Buffer(buffer.map_or(View::NULL, |buffer| buffer.view)), id)
        }
    };
    kernel.args[index as usize] = Some(Argument { value, buffer });
    Ok(())
}

pub fn over_range(
    queue: Id<Queue>,
    kernel: Id<Kernel>,
    dimensions: u32,
    offset: In<usize>,
    global: In<usize>,
    local: In<usize>,
    events: Events,
) -> Result {
    let sizes = |list: In<usize>, unused: u64| {
        let mut sizes = [unused; 3];
        sizes.iter_mut().zip(list.items(dimensions)).for_each(|(size, given)| *size = given as u64);
        (!list.is_null()).then_some(sizes)
    };
    let range = || {
        ensure((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION)?;
        let (offset, local) = (sizes(offset, 0).unwrap_or_default(), sizes(local, 1));
        let global = sizes(global, 1).ok_or(CL_INVALID_GLOBAL_WORK_SIZE)?;
        Ok(Range { dimensions: dimensions as u8, offset, global, local })
    };
    enqueue(queue, CL_COMMAND_NDRANGE_KERNEL, CL_FALSE, events, |state, place| {
        plan(state, place, kernel, range())
    })
}

pub fn task(queue: Id<Queue>, kernel: Id<Kernel>, events: Events) -> Result {
    let range = Range { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
    enqueue(queue, CL_COMMAND_TASK, CL_FALSE, events, |state, place| plan(state, place, kernel, Ok(range)))
}

fn plan(state: &State, place: Place, id: Id<Kernel>, range: Result<Range>) -> Result<Job> {
    let (kernel, limits) = (state.kernels.get(id)?, &place.device.limits);
    ensure(kernel.context == place.context, CL_INVALID_CONTEXT)?;
    let variant = kernel.variant(place.device).ok_or(CL_INVALID_PROGRAM_EXECUTABLE)?;
    let (info, range) = (variant.info(), range?);
    check_range(&range, info, limits)?;

    let (mut job, mut args) = (Job::default(), Vec::with_capacity(kernel.args.len()));
    for (argument, param) in kernel.args.iter().zip(&info.params) {
        let Argument { value, buffer } = argument.as_ref().ok_or(CL_INVALID_KERNEL_ARGS)?;
        if let &Some(buffer) = buffer {
            let view = job.uses(state, place.context, buffer)?.view;
            // The handle may have been released, and be another buffer's by now.
            ensure(*value == Arg::Buffer(view), CL_INVALID_MEM_OBJECT)?;
            ensure(view.offset + view.size <= limits.max_buffer_bytes, CL_MEM_OBJECT_ALLOCATION_FAILURE)?;
            ensure(
                param.space != Space::Constant || view.size <= limits.max_constant_bytes,
                CL_OUT_OF_RESOURCES,
            )?;
        }
        args.push(value.clone());
    }
    ensure(kernel.local_memory_bytes(info) <= limits.local_memory_bytes, CL_OUT_OF_RESOURCES)?;
    let launch = Launch { program: variant.code.id, kernel: kernel.name.clone(), range, args };
    job.actions = vec![Action::Work(Work::Launch(launch))];
    job.until_sent.push(variant.code.clone());
    Ok(job)
}

fn check_range(range: &Range, info: &KernelInfo, limits: &VirtualDevice) -> Result {
    let product =
        |sizes: [u64; 3]| sizes.into_iter().try_fold(1, u64::checked_mul).filter(|&items| items > 0);
    let on_each_axis = |holds: &dyn Fn(usize) -> bool| (0..3).all(holds);
    product(range.global).ok_or(CL_INVALID_GLOBAL_WORK_SIZE)?;
    let ends_in_range = on_each_axis(&|axis| range.offset[axis].checked_add(range.global[axis]).is_some());
    ensure(ends_in_range, CL_INVALID_GLOBAL_OFFSET)?;
    ensure(info.required_group.is_none() || info.required_group == range.local, CL_INVALID_WORK_GROUP_SIZE)?;
    let Some(local) = range.local else { return Ok(()) };
    ensure(on_each_axis(&|axis| local[axis] <= limits.max_group_extent[axis]), CL_INVALID_WORK_ITEM_SIZE)?;
    let fits = product(local).is_some_and(|items| items <= limits.max_group_size);
    ensure(
        fits && on_each_axis(&|axis| range.global[axis].is_multiple_of(local[axis])),
        CL_INVALID_WORK_GROUP_SIZE,
    )
}
