//! Buffers and sub-buffers.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use clferry_protocol::wire::{Answer, Ask, SUB_BUFFER_ALIGNMENT};
use clferry_protocol::{AllocationId, DeviceSlot, View};
use memmap2::MmapRaw;
use opencl_sys::*;

use super::contents::{self, Untaken};
use super::context::Context;
use super::mapping::Mapping;
use crate::callbacks::Call;
use crate::ffi::{Callback, In, Out, UserData, Value};
use crate::schedule::Job;
use crate::state::{State, lock};
use crate::table::{Id, Object, Table};
use crate::{Result, ensure, link};

const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_MEMORY: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

pub struct Buffer {
    pub context: Id<Context>,
    pub parent: Option<Id<Buffer>>,
    pub flags: cl_mem_flags,
    pub view: View,
    /// With `CL_MEM_USE_HOST_PTR`, where the allocation starts in the program's memory.
    pub host_address: Option<u64>,
    pub allocation: Arc<Allocation>,
    pub lease: Arc<Lease>,
    pub mappings: Vec<Mapping>,
    pub destructors: Vec<Call>,
}

/// Memory in the run, which is freed when this is dropped.
pub struct Allocation(pub AllocationId);

/// Each command that uses a buffer has a share in its lease until the command has ended.
#[derive(Default)]
pub struct Lease {
    parent: Option<Arc<Lease>>,
    pub host_copy: OnceLock<MmapRaw>,
    /// How often commands other than maps have used the allocation.
    pub uses: AtomicU64,
}

impl Lease {
    /// That of the buffer which is no part of another. Only its fields count.
    pub fn whole(&self) -> &Self {
        self.parent.as_deref().unwrap_or(self)
    }
}

impl Allocation {
    pub fn new(size: u64, device: DeviceSlot) -> Result<Self> {
        let mut state = lock()?;
        state.take_replies()?;
        let buffer = AllocationId(state.allocations);
        ensure(buffer < View::NULL.allocation, CL_OUT_OF_RESOURCES)?;
        state.allocations += 1;
        let ticket = link::tell(Ask::Allocate { buffer, size, device })?;
        drop(state);
        ensure(link::answer_to(ticket)? == Answer::Done, CL_MEM_OBJECT_ALLOCATION_FAILURE)
            .map(|()| Self(buffer))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let _ = link::tell(Ask::Free { buffer: self.0 });
    }
}

impl Object for Buffer {
    const INVALID: cl_int = CL_INVALID_MEM_OBJECT;

    fn table(state: &mut State) -> &mut Table<Self> {
        &mut state.buffers
    }

    fn attach(&self, state: &mut State) {
        state.hold(self.context);
        self.parent.into_iter().for_each(|parent| state.hold(parent));
        state.marks.count_buffer(self);
    }

    fn detach(self, _: Id<Self>, state: &mut State) {
        if self.parent.is_none() {
            state.untaken.remove(&self.view.allocation);
        }
        if !self.destructors.is_empty() {
            state.callbacks.bury(self.lease, self.destructors);
        }
        self.parent.into_iter().for_each(|parent| state.let_go(parent));
        state.let_go(self.context);
    }
}

impl Buffer {
    pub fn whole(context: Id<Context>, flags: cl_mem_flags, allocation: Allocation, size: u64) -> Self {
        let (view, allocation) = (View::whole(allocation.0, size), Arc::new(allocation));
        let (parent, host_address, lease, mappings, destructors) = Default::default();
        Self { context, parent, flags, view, host_address, allocation, lease, mappings, destructors }
    }

    pub fn part(&self, own_id: Id<Self>, flags: cl_mem_flags, view: View) -> Self {
        let lease = Arc::new(Lease { parent: Some(self.lease.clone()), ..Lease::default() });
        let (parent, allocation, mappings, destructors) =
            (Some(own_id), self.allocation.clone(), vec![], vec![]);
        Self { parent, flags, view, allocation, lease, mappings, destructors, ..*self }
    }

    pub fn range(&self, offset: usize, size: usize) -> Result<View> {
        let fits = offset.checked_add(size).is_some_and(|end| end as u64 <= self.view.size);
        ensure(fits, CL_INVALID_VALUE).map(|()| self.view.slice(offset as u64, size as u64))
    }

    pub fn check_host_access(&self, reads: bool, writes: bool) -> Result {
        let allows = |forbidding| self.flags & (forbidding | CL_MEM_HOST_NO_ACCESS) == 0;
        let is_allowed =
            (!reads || allows(CL_MEM_HOST_WRITE_ONLY)) && (!writes || allows(CL_MEM_HOST_READ_ONLY));
        ensure(is_allowed, CL_INVALID_OPERATION)
    }

    /// Where the allocation starts in the program's own memory, if it has any.
    pub fn program_memory(&self) -> Option<u64> {
        if self.flags & CL_MEM_USE_HOST_PTR != 0 && self.host_address.is_none() {
            link::fail(
                "the program needs the host pointer of a CL_MEM_USE_HOST_PTR buffer that it made after its \
                 set-up, and a restart from a mark cannot bring that back",
            );
        }
        self.host_address
    }
}

impl Job {
    /// As [`Self::keeps`], for a command that may leave the buffer's maps out of date.
    pub fn uses<'a>(&mut self, state: &'a State, context: Id<Context>, id: Id<Buffer>) -> Result<&'a Buffer> {
        self.keeps(state, context, id).inspect(|buffer| _ = buffer.lease.whole().uses.fetch_add(1, Relaxed))
    }

    /// Looks a buffer up, and keeps it for this job.
    pub fn keeps<'a>(
        &mut self,
        state: &'a State,
        context: Id<Context>,
        id: Id<Buffer>,
    ) -> Result<&'a Buffer> {
        let buffer = state.buffers.get(id)?;
        ensure(buffer.context == context, CL_INVALID_CONTEXT)?;
        self.host_backed.extend(buffer.host_address.map(|_| buffer.view.allocation));
        self.until_sent.push(buffer.allocation.clone());
        self.until_ended.push(buffer.lease.clone());
        Ok(buffer)
    }
}

pub fn check_flags(flags: cl_mem_flags) -> Result {
    let exclusive = [
        KERNEL_ACCESS,
        HOST_ACCESS,
        CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
        CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR,
    ];
    let are_known = flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_MEMORY) == 0;
    ensure(are_known && exclusive.iter().all(|set| (flags & set).count_ones() <= 1), CL_INVALID_VALUE)
}

pub fn create(context: Id<Context>, flags: cl_mem_flags, size: usize, host: Out) -> Result<Id<Buffer>> {
    let devices = lock()?.contexts.get(context)?.devices.clone();
    check_flags(flags)?;
    let roomy = devices.iter().find(|device| (1..=device.limits.max_buffer_bytes).contains(&(size as u64)));
    let device = roomy.ok_or(CL_INVALID_BUFFER_SIZE)?.slot;
    let has_contents = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    ensure(has_contents != host.is_null(), CL_INVALID_HOST_PTR)?;

    let flags = if flags == 0 { CL_MEM_READ_WRITE } else { flags };
    let mut buffer = Buffer::whole(context, flags, Allocation::new(size as u64, device)?, size as u64);
    buffer.host_address = (flags & CL_MEM_USE_HOST_PTR != 0).then_some(host.address());
    if let Some(bytes) = host.as_in().bytes(size).filter(|_| buffer.host_address.is_none()) {
        contents::copy(buffer.view, bytes, device)?;
    }
    let mut state = lock()?;
    state.contexts.get(context)?;
    if let Some(address) = buffer.host_address {
        let untaken = Untaken { to: buffer.view, address, device, lease: buffer.lease.clone() };
        state.untaken.insert(buffer.view.allocation, untaken);
    }
    Ok(state.add(buffer))
}

pub fn create_part(id: Id<Buffer>, mut flags: cl_mem_flags, kind: u32, region: In) -> Result<Id<Buffer>> {
    let mut state = lock()?;
    let parent = state.buffers.get(id)?;
    ensure(parent.parent.is_none(), CL_INVALID_MEM_OBJECT)?;
    check_flags(flags)?;
    ensure(flags & HOST_MEMORY == 0, CL_INVALID_VALUE)?;
    // It may be more restricted than its parent, but not less.
    for (set, open, closed) in
        [(KERNEL_ACCESS, CL_MEM_READ_WRITE, 0), (HOST_ACCESS, 0, CL_MEM_HOST_NO_ACCESS)]
    {
        let (own, inherited) = (flags & set, parent.flags & set);
        ensure([0, inherited, closed].contains(&own) || [0, open].contains(&inherited), CL_INVALID_VALUE)?;
        flags |= if own == 0 { inherited } else { own };
    }
    ensure(kind == CL_BUFFER_CREATE_TYPE_REGION, CL_INVALID_VALUE)?;
    let (offset, size) = region.cast().at(0).zip(region.cast().at(1)).ok_or(CL_INVALID_VALUE)?;
    ensure(size > 0, CL_INVALID_BUFFER_SIZE)?;
    let view = parent.range(offset, size)?;
    ensure(view.offset.is_multiple_of(SUB_BUFFER_ALIGNMENT), CL_MISALIGNED_SUB_BUFFER_OFFSET)?;
    let part = parent.part(id, flags | parent.flags & HOST_MEMORY, view);
    Ok(state.add(part))
}

/// Its destructors run before this returns if they need not wait, as programs know it from drivers. Another buffer's
/// never do, since they may take a lock that the caller has.
pub fn release(id: Id<Buffer>) -> Result {
    let mut state = lock()?;
    let others = state.callbacks.buried();
    state.release(id)?;
    let destructors = state.callbacks.take_destructors(others);
    drop(state);
    destructors.into_iter().for_each(|call| call());
    Ok(())
}

pub fn add_destructor(id: Id<Buffer>, callback: Callback, data: UserData) -> Result {
    let state = &mut *lock()?;
    let buffer = state.buffers.get_mut(id)?;
    ensure(!callback.is_null(), CL_INVALID_VALUE)?;
    state.callbacks.start()?;
    buffer.destructors.push(Box::new(move || callback.call(id, data)));
    Ok(())
}

pub fn info(id: Id<Buffer>, name: cl_mem_info) -> Result<Value> {
    let state = lock()?;
    let buffer = state.buffers.get(id)?;
    Ok(match name {
        CL_MEM_TYPE => CL_MEM_OBJECT_BUFFER.into(),
        CL_MEM_FLAGS => buffer.flags.into(),
        CL_MEM_SIZE => (buffer.view.size as usize).into(),
        CL_MEM_OFFSET => (buffer.view.offset as usize).into(),
        CL_MEM_HOST_PTR => {
            (buffer.program_memory().map_or(0, |start| start + buffer.view.offset) as usize).into()
        }
        CL_MEM_MAP_COUNT => (buffer.mappings.len() as u32).into(),
        CL_MEM_REFERENCE_COUNT => buffer.references.into(),
        CL_MEM_CONTEXT => buffer.context.into(),
        CL_MEM_ASSOCIATED_MEMOBJECT => buffer.parent.unwrap_or(Id::NULL).into(),
        _ => return Err(CL_INVALID_VALUE),
    })
}
