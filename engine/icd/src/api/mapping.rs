//! A mapped buffer is a host copy: mapping reads into it, and unmapping writes it back.
//!
//! There is one copy for each allocation, so maps that overlap share their memory. It starts as zeros, and costs
//! only the pages that are used.

use clferry_protocol::View;
use clferry_protocol::wire::{Action, Host};
use memmap2::MmapOptions;
use opencl_sys::*;

use super::buffer::Buffer;
use super::event::Event;
use super::queue::{Events, Queue, enqueue};
use crate::ffi::{In, Out};
use crate::schedule::Job;
use crate::state::{State, lock};
use crate::table::Id;
use crate::{Result, ensure};

#[derive(Clone, Copy, PartialEq)]
pub struct Mapping {
    address: u64,
    pub view: View,
    pub is_written: bool,
    pub is_of_set_up: bool,
}

pub fn map(
    queue: Id<Queue>,
    id: Id<Buffer>,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    count: u32,
    list: In<Id<Event>>,
    event: Out<Id<Event>>,
) -> Result<usize> {
    let mut made = None;
    let enqueued =
        enqueue(queue, CL_COMMAND_MAP_BUFFER, blocking, Events { count, list, event }, |state, place| {
            let mut job = Job::default();
            let buffer = job.uses(state, place.context, id)?;
            let view = buffer.range(offset, size)?;
            let discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
            ensure(size > 0 && (discards || flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0), CL_INVALID_VALUE)?;
            buffer.check_host_access(flags & CL_MAP_READ != 0, flags & !CL_MAP_READ != 0)?;
            let start = host_copy(state, buffer)?;
            if !discards {
                let read = |from: View| Action::Read {
                    from,
                    into: Host::contiguous(start + from.offset, from.size),
                };
                job.actions.extend(unwritten_parts(view, &buffer.mappings).into_iter().map(read));
            }
            let mapping = Mapping {
                address: start + view.offset,
                view,
                is_written: flags != CL_MAP_READ,
                is_of_set_up: false,
            };
            state.buffers.get_mut(id)?.mappings.push(*made.insert(mapping));
            Ok(job)
        });
    let address = made.map_or(0, |mapping| mapping.address);
    if enqueued.is_err() && made.is_some() {
        take_mapping(&mut *lock()?, id, address)?;
    }
    enqueued.map(|()| address as usize)
}

pub fn unmap(queue: Id<Queue>, id: Id<Buffer>, mapped: Out, events: Events) -> Result {
    enqueue(queue, CL_COMMAND_UNMAP_MEM_OBJECT, CL_FALSE, events, |state, place| {
        let mut job = Job::default();
        job.uses(state, place.context, id)?;
        let Mapping { address, view: to, is_written, .. } = take_mapping(state, id, mapped.address())?;
        job.actions
            .extend(is_written.then_some(Action::Write { to, from: Host::contiguous(address, to.size) }));
        Ok(job)
    })
}

fn take_mapping(state: &mut State, id: Id<Buffer>, address: u64) -> Result<Mapping> {
    let mappings = &mut state.buffers.get_mut(id)?.mappings;
    let index = mappings.iter().rposition(|mapping| mapping.address == address).ok_or(CL_INVALID_VALUE)?;
    Ok(mappings.remove(index))
}

/// The address of the copy of the buffer's whole allocation.
fn host_copy(state: &State, buffer: &Buffer) -> Result<u64> {
    if let Some(address) = buffer.program_memory() {
        return Ok(address);
    }
    let whole: &Buffer = match buffer.parent {
        Some(parent) => state.buffers.get(parent)?,
        None => buffer,
    };
    let copy = match whole.lease.host_copy.get() {
        Some(copy) => copy,
        None => {
            let memory = MmapOptions::new().len(whole.view.size as usize).map_anon();
            let memory = memory.map_err(|_| CL_MAP_FAILURE)?;
            whole.lease.host_copy.get_or_init(|| memory.into())
        }
    };
    Ok(copy.as_ptr() as u64)
}

/// What can be read without undoing what the program has written through other maps.
fn unwritten_parts(view: View, mappings: &[Mapping]) -> Vec<View> {
    let mut parts = vec![view];
    for written in mappings.iter().filter(|mapping| mapping.is_written).map(|mapping| mapping.view) {
        let around = |part: View| {
            let [start, end] = [0, written.size].map(|at| (written.offset + at).saturating_sub(part.offset));
            [part.slice(0, start), part.slice(end, u64::MAX)]
        };
        parts = parts.into_iter().flat_map(around).filter(|part| part.size > 0).collect();
    }
    parts
}
