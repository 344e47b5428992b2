//! Commands on one range of a buffer.

use clferry_protocol::wire::{Action, Host};
use clferry_protocol::{View, Work};
use opencl_sys::*;

use super::buffer::Buffer;
use super::queue::{Events, Queue, enqueue};
use crate::ffi::{In, Out};
use crate::schedule::Job;
use crate::table::Id;
use crate::{Result, ensure};

const LONGEST_PATTERN: usize = 128;

impl Job {
    /// The specification calls most empty ranges invalid, but drivers take them and programs rely on that.
    fn with(mut self, range: View, action: Action) -> Self {
        self.actions.extend((range.size > 0).then_some(action));
        self
    }
}

pub fn read(
    queue: Id<Queue>,
    buffer: Id<Buffer>,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    into: Out,
    events: Events,
) -> Result {
    enqueue(queue, CL_COMMAND_READ_BUFFER, blocking, events, |state, place| {
        let mut job = Job::default();
        let buffer = job.uses(state, place.context, buffer)?;
        let from = buffer.range(offset, size)?;
        ensure(!into.is_null(), CL_INVALID_VALUE)?;
        buffer.check_host_access(true, false)?;
        Ok(job.with(from, Action::Read { from, into: Host::contiguous(into.address(), from.size) }))
    })
}

pub fn write(
    queue: Id<Queue>,
    buffer: Id<Buffer>,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    from: In,
    events: Events,
) -> Result {
    enqueue(queue, CL_COMMAND_WRITE_BUFFER, blocking, events, |state, place| {
        let mut job = Job::default();
        let buffer = job.uses(state, place.context, buffer)?;
        let to = buffer.range(offset, size)?;
        ensure(!from.is_null(), CL_INVALID_VALUE)?;
        buffer.check_host_access(false, true)?;
        Ok(job.with(to, Action::Write { to, from: Host::contiguous(from.address(), to.size) }))
    })
}

pub fn copy(
    queue: Id<Queue>,
    source: Id<Buffer>,
    target: Id<Buffer>,
    source_offset: usize,
    target_offset: usize,
    size: usize,
    events: Events,
) -> Result {
    enqueue(queue, CL_COMMAND_COPY_BUFFER, CL_FALSE, events, |state, place| {
        let mut job = Job::default();
        let (source, target) =
            (job.uses(state, place.context, source)?, job.uses(state, place.context, target)?);
        let (from, to) = (source.range(source_offset, size)?, target.range(target_offset, size)?);
        let are_apart = from.allocation != to.allocation || from.offset.abs_diff(to.offset) >= to.size;
        ensure(are_apart, CL_MEM_COPY_OVERLAP)?;
        Ok(job.with(to, Action::Work(Work::Copy { from, to })))
    })
}

pub fn fill(
    queue: Id<Queue>,
    buffer: Id<Buffer>,
    pattern: In,
    length: usize,
    offset: usize,
    size: usize,
    events: Events,
) -> Result {
    enqueue(queue, CL_COMMAND_FILL_BUFFER, CL_FALSE, events, |state, place| {
        let mut job = Job::default();
        let to = job.uses(state, place.context, buffer)?.range(offset, size)?;
        ensure(length.is_power_of_two() && length <= LONGEST_PATTERN, CL_INVALID_VALUE)?;
        ensure((offset | size).is_multiple_of(length), CL_INVALID_VALUE)?;
        let pattern = pattern.bytes(length).ok_or(CL_INVALID_VALUE)?.to_vec();
        Ok(job.with(to, Action::Work(Work::Fill { to, pattern })))
    })
}

/// It only waits, because the run moves a buffer when a command needs it.
pub fn migrate(queue: Id<Queue>, count: u32, buffers: In<Id<Buffer>>, flags: u64, events: Events) -> Result {
    enqueue(queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, CL_FALSE, events, |state, place| {
        let are_known = flags & !(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) == 0;
        ensure(are_known && count > 0 && !buffers.is_null(), CL_INVALID_VALUE)?;
        let mut job = Job::default();
        buffers.items(count).try_for_each(|buffer| job.uses(state, place.context, buffer).map(drop))?;
        Ok(job)
    })
}
