//! A mapped buffer is a host copy: mapping reads into it, and unmapping writes it back.
//!
//! There is one copy for each allocation, so maps that overlap share their memory. It starts as zeros, and costs
//! only the pages that are used.

use std::sync::atomic::Ordering::Relaxed;

use clferry_protocol::View;
use clferry_protocol::wire::{Action, Host, Ticket};
use memmap2::MmapOptions;
use opencl_sys::*;

use super::buffer::Buffer;
use super::event::Event;
use super::queue::{Events, Queue, enqueue};
use crate::ffi::{In, Out};
use crate::schedule::Job;
use crate::state::State;
use crate::table::Id;
use crate::{Result, ensure, link};

#[derive(Clone, Copy, PartialEq)]
pub struct Mapping {
    /// Tells maps of one address apart.
    key: Ticket,
    address: u64,
    pub view: View,
    pub is_written: bool,
    pub is_of_set_up: bool,
    /// The allocation's count of uses when it was made.
    uses: u64,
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
    let mut address = 0;
    enqueue(queue, CL_COMMAND_MAP_BUFFER, blocking, Events { count, list, event }, |state, place| {
        let mut job = Job::default();
        let buffer = job.keeps(state, place.context, id)?;
        let view = buffer.range(offset, size)?;
        let discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
        ensure(size > 0 && (discards || flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0), CL_INVALID_VALUE)?;
        buffer.check_host_access(flags & CL_MAP_READ != 0, flags & !CL_MAP_READ != 0)?;
        let (start, uses) = (host_copy(state, buffer)?, buffer.lease.whole().uses.load(Relaxed));
        if !discards {
            // Programs map again without unmapping, to see what a kernel has done since.
            let newer =
                buffer.mappings.iter().filter(|it| it.is_written && it.uses == uses).map(|it| it.view);
            let read =
                |from: View| Action::Read { from, into: Host::contiguous(start + from.offset, from.size) };
            job.actions.extend(parts_outside(view, newer).into_iter().map(read));
        }
        let (key, is_written) = (link::new_ticket(), flags != CL_MAP_READ);
        address = start + view.offset;
        let mapping = Mapping { key, address, view, is_written, is_of_set_up: false, uses };
        state.buffers.get_mut(id)?.mappings.push(mapping);
        job.undo = Some(Box::new(move |state| revoke(state, id, key, blocking == CL_FALSE)));
        Ok(job)
    })?;
    Ok(address as usize)
}

pub fn unmap(queue: Id<Queue>, id: Id<Buffer>, mapped: Out, events: Events) -> Result {
    enqueue(queue, CL_COMMAND_UNMAP_MEM_OBJECT, CL_FALSE, events, |state, place| {
        let mut job = Job::default();
        job.keeps(state, place.context, id)?;
        let mappings = &mut state.buffers.get_mut(id)?.mappings;
        let index = mappings.iter().rposition(|it| it.address == mapped.address()).ok_or(CL_INVALID_VALUE)?;
        let Mapping { address, view: to, is_written, .. } = mappings.remove(index);
        job.actions
            .extend(is_written.then_some(Action::Write { to, from: Host::contiguous(address, to.size) }));
        Ok(job)
    })
}

/// A map that has failed has nothing to write back. If the program has its address, it may still unmap that.
fn revoke(state: &mut State, id: Id<Buffer>, key: Ticket, is_known: bool) {
    if let Ok(buffer) = state.buffers.get_mut(id) {
        buffer.mappings.retain_mut(|mapping| {
            mapping.is_written &= mapping.key != key;
            mapping.key != key || is_known
        });
    }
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
            let memory = MmapOptions::new().len(whole.view.size as usize).no_reserve_swap().map_anon();
            let memory = memory.map_err(|_| CL_MAP_FAILURE)?;
            whole.lease.host_copy.get_or_init(|| memory.into())
        }
    };
    Ok(copy.as_ptr() as u64)
}

/// What can be read without undoing what the program has written through other maps.
fn parts_outside(view: View, written: impl Iterator<Item = View>) -> Vec<View> {
    let mut parts = vec![view];
    for written in written {
        let around = |part: View| {
            let [start, end] = [0, written.size].map(|at| (written.offset + at).saturating_sub(part.offset));
            [part.slice(0, start), part.slice(end, u64::MAX)]
        };
        parts = parts.into_iter().flat_map(around).filter(|part| part.size > 0).collect();
    }
    parts
}
