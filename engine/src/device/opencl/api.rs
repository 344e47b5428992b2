//! Owned OpenCL objects.
//!
//! opencl3's own wrappers panic in `Drop` once a device is lost, which is just when a run has to
//! keep its head. These sit on its plain functions instead.

// Every OpenCL call is a foreign call on raw handles.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{ptr, slice};

use clferry_protocol::Range;
use opencl3::context::context;
use opencl3::error_codes::{CL_INVALID_VALUE, ClError};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_device_id, cl_int};
use opencl3::{command_queue as queue, event, kernel, memory, program};

use crate::device::{Get, Producer, Put, Timing, now};

pub type Result<T> = std::result::Result<T, ClError>;

/// A root device, which lives as long as the process.
#[derive(Debug, Clone, Copy)]
pub struct DeviceId(pub cl_device_id);

// SAFETY: the id is only ever passed to the driver, whose calls are thread-safe.
unsafe impl Send for DeviceId {}
// SAFETY: as above.
unsafe impl Sync for DeviceId {}

/// One reference to an object, given up on drop.
struct Handle {
    raw: *mut c_void,
    release: unsafe fn(*mut c_void) -> std::result::Result<(), cl_int>,
}

// SAFETY: OpenCL calls are thread-safe but for clSetKernelArg, which `Kernel` guards with `&mut`.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: this is the reference that creation gave, and nothing uses it afterwards.
        let _ = unsafe { (self.release)(self.raw) };
    }
}

pub struct Context(Handle, DeviceId);
pub struct CommandQueue(Handle);
pub struct Buffer(Handle);
pub struct Program(Handle, DeviceId);
pub struct Kernel(Handle, DeviceId);
pub struct Event(Handle);

/// The memory of a [`Context::host_buffer`].
pub struct HostWords(Box<[Page]>);

#[repr(align(4096))]
struct Page([AtomicU32; 1024]);

impl HostWords {
    pub fn set_first(&self, word: u32) {
        self.0.iter().take(1).for_each(|page| page.0[0].store(word, Ordering::SeqCst));
    }
}

impl Context {
    pub fn new(device: DeviceId) -> Result<Self> {
        let raw = context::create_context(&[device.0], ptr::null(), None, ptr::null_mut())?;
        Ok(Self(Handle { raw, release: context::release_context }, device))
    }

    /// In order.
    pub fn queue(&self, has_timestamps: bool) -> Result<CommandQueue> {
        let properties = if has_timestamps { queue::CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // SAFETY: the device is the context's own.
        let raw = unsafe { queue::create_command_queue(self.0.raw, self.1.0, properties) }?;
        Ok(CommandQueue(Handle { raw, release: queue::release_command_queue }))
    }

    pub fn buffer(&self, size: u64) -> Result<Buffer> {
        self.buffer_with(memory::CL_MEM_READ_WRITE, size)
    }

    /// Host memory that the device reaches without a further copy, once it is mapped.
    pub fn pinned_buffer(&self, size: u64) -> Result<Buffer> {
        self.buffer_with(memory::CL_MEM_READ_WRITE | memory::CL_MEM_ALLOC_HOST_PTR, size)
    }

    /// A buffer of zeros in memory that the host can write at any time. A driver is free to work on a copy.
    pub fn host_buffer(&self, size: u64) -> Result<(Buffer, Arc<HostWords>)> {
        extern "C" fn release(_: *mut c_void, words: *mut c_void) {
            // SAFETY: this is the reference that was handed over below, and the driver calls back once.
            drop(unsafe { Arc::from_raw(words.cast_const().cast::<HostWords>()) });
        }
        let pages =
            (0..size.div_ceil(size_of::<Page>() as u64)).map(|_| Page([const { AtomicU32::new(0) }; _]));
        let words = Arc::new(HostWords(pages.collect()));
        let (flags, start) = (memory::CL_MEM_READ_WRITE | memory::CL_MEM_USE_HOST_PTR, words.0.as_ptr());
        // SAFETY: the pages hold `size` bytes, all atomic, and live until the driver has destroyed the buffer.
        unsafe {
            let raw = memory::create_buffer(self.0.raw, flags, size as usize, start.cast_mut().cast())?;
            let buffer = Buffer(Handle { raw, release: memory::release_mem_object });
            memory::set_mem_object_destructor_callback(
                raw,
                release,
                Arc::into_raw(words.clone()).cast_mut().cast(),
            )?;
            Ok((buffer, words))
        }
    }

    fn buffer_with(&self, flags: u64, size: u64) -> Result<Buffer> {
        // SAFETY: no flag asks for a host pointer.
        let raw = unsafe { memory::create_buffer(self.0.raw, flags, size as usize, ptr::null_mut()) }?;
        Ok(Buffer(Handle { raw, release: memory::release_mem_object }))
    }

    pub fn program(&self, source: &str) -> Result<Program> {
        // A length of zero would mean "up to a NUL". And one string only: opencl3 misreads several.
        let source = if source.is_empty() { "\n" } else { source };
        let raw = program::create_program_with_source(self.0.raw, &[source])?;
        Ok(Program(Handle { raw, release: program::release_program }, self.1))
    }
}

impl Buffer {
    pub fn part(&self, offset: u64, size: u64) -> Result<Buffer> {
        let region = [offset as usize, size as usize];
        let kind = memory::CL_BUFFER_CREATE_TYPE_REGION;
        // SAFETY: a cl_buffer_region is two size_t, the origin and the size.
        let raw = unsafe { memory::create_sub_buffer(self.0.raw, 0, kind, region.as_ptr().cast()) }?;
        Ok(Buffer(Handle { raw, release: memory::release_mem_object }))
    }
}

impl Program {
    pub fn build(&self, options: &CStr) -> Result<()> {
        Ok(program::build_program(self.0.raw, &[self.1.0], options, None, ptr::null_mut())?)
    }

    pub fn log(&self) -> Result<String> {
        Ok(program::get_program_build_info(self.0.raw, self.1.0, program::CL_PROGRAM_BUILD_LOG)?.into())
    }

    pub fn kernels(&self) -> Result<Vec<Kernel>> {
        if usize::from(program::get_program_info(self.0.raw, program::CL_PROGRAM_NUM_KERNELS)?) == 0 {
            return Ok(Vec::new());
        }
        let own = |raw| Kernel(Handle { raw, release: kernel::release_kernel }, self.1);
        Ok(kernel::create_kernels_in_program(self.0.raw)?.into_iter().map(own).collect())
    }
}

/// A parameter as the driver tells it.
pub struct ArgInfo {
    pub name: String,
    pub type_name: String,
    pub address_space: u32,
    pub is_const: bool,
}

impl Kernel {
    /// As `source` has it. PoCL's headers rename a kernel that is called like a built-in, such as `step`.
    pub fn name_in(&self, source: &str) -> Result<String> {
        let name = String::from(kernel::get_kernel_info(self.0.raw, kernel::CL_KERNEL_FUNCTION_NAME)?);
        Ok(name.strip_prefix("_cl_").filter(|_| !source.contains(&name)).unwrap_or(&name).into())
    }

    /// Counts local arguments too, once they are set.
    pub fn local_memory(&self) -> Result<u64> {
        Ok(kernel::get_kernel_work_group_info(self.0.raw, self.1.0, kernel::CL_KERNEL_LOCAL_MEM_SIZE)?.into())
    }

    /// Zeros if the kernel requires none.
    pub fn required_group(&self) -> Result<Vec<usize>> {
        let query = kernel::CL_KERNEL_COMPILE_WORK_GROUP_SIZE;
        Ok(kernel::get_kernel_work_group_info(self.0.raw, self.1.0, query)?.into())
    }

    /// Needs a program built with `-cl-kernel-arg-info`.
    pub fn args(&self) -> Result<Vec<ArgInfo>> {
        let count: u32 = kernel::get_kernel_info(self.0.raw, kernel::CL_KERNEL_NUM_ARGS)?.into();
        let describe = |index| {
            let ask = |query| kernel::get_kernel_arg_info(self.0.raw, index, query);
            let qualifiers: u64 = ask(kernel::CL_KERNEL_ARG_TYPE_QUALIFIER)?.into();
            Ok(ArgInfo {
                name: ask(kernel::CL_KERNEL_ARG_NAME)?.into(),
                type_name: ask(kernel::CL_KERNEL_ARG_TYPE_NAME)?.into(),
                address_space: ask(kernel::CL_KERNEL_ARG_ADDRESS_QUALIFIER)?.into(),
                is_const: qualifiers & u64::from(kernel::CL_KERNEL_ARG_TYPE_CONST) != 0,
            })
        };
        (0..count).map(describe).collect()
    }

    pub fn set_value(&mut self, index: u32, value: &[u8]) -> Result<()> {
        // SAFETY: the driver copies `value.len()` bytes before it returns.
        Ok(unsafe { kernel::set_kernel_arg(self.0.raw, index, value.len(), value.as_ptr().cast()) }?)
    }

    pub fn set_buffer(&mut self, index: u32, buffer: &Buffer) -> Result<()> {
        self.set_value(index, &buffer.0.raw.expose_provenance().to_ne_bytes())
    }

    pub fn set_local(&mut self, index: u32, size: u64) -> Result<()> {
        // SAFETY: a local argument has a size and no value.
        Ok(unsafe { kernel::set_kernel_arg(self.0.raw, index, size as usize, ptr::null()) }?)
    }
}

impl Event {
    fn new(raw: *mut c_void) -> Self {
        Self(Handle { raw, release: event::release_event })
    }

    /// One of `CL_QUEUED` to `CL_COMPLETE`. A command that broke off is an error.
    pub fn status(&self) -> Result<cl_int> {
        let status = event::get_event_info(self.0.raw, event::CL_EVENT_COMMAND_EXECUTION_STATUS)?.into();
        if status < 0 { Err(ClError(status)) } else { Ok(status) }
    }

    pub fn wait(&self) -> Result<Timing> {
        event::wait_for_events(&[self.0.raw])?;
        Ok(self.timing())
    }

    /// Zeros where the driver has no timestamp: telemetry never fails a run.
    pub fn timing(&self) -> Timing {
        let at = |moment| event::get_event_profiling_info(self.0.raw, moment).map_or(0, u64::from);
        Timing {
            queued: at(event::CL_PROFILING_COMMAND_QUEUED),
            submitted: at(event::CL_PROFILING_COMMAND_SUBMIT),
            started: at(event::CL_PROFILING_COMMAND_START),
            ended: at(event::CL_PROFILING_COMMAND_END),
        }
    }
}

impl CommandQueue {
    pub fn flush(&self) -> Result<()> {
        Ok(queue::flush(self.0.raw)?)
    }

    /// Has later commands wait for one of another queue.
    pub fn follow(&self, earlier: &Event) -> Result<()> {
        // SAFETY: the list has one event, which is alive.
        let raw = unsafe { queue::enqueue_barrier_with_wait_list(self.0.raw, 1, &earlier.0.raw) }?;
        drop(Event::new(raw));
        Ok(())
    }

    pub fn launch(&self, kernel: &Kernel, range: &Range) -> Result<Event> {
        if !(1..=3).contains(&range.dimensions) {
            return Err(ClError(CL_INVALID_VALUE));
        }
        let sizes = |sizes: [u64; 3]| sizes.map(|size| size as usize);
        let (offset, global, local) = (sizes(range.offset), sizes(range.global), range.local.map(sizes));
        // SAFETY: each array covers the dimensions. The kernel itself is the user's code: on a CPU
        // driver a wild pointer in it can end this process, which is why every run has its own.
        let raw = unsafe {
            queue::enqueue_nd_range_kernel(
                self.0.raw,
                kernel.0.raw,
                range.dimensions.into(),
                offset.as_ptr(),
                global.as_ptr(),
                local.as_ref().map_or(ptr::null(), |local| local.as_ptr()),
                0,
                ptr::null(),
            )
        }?;
        Ok(Event::new(raw))
    }

    pub fn copy(&self, from: (&Buffer, u64), to: (&Buffer, u64), size: u64) -> Result<Event> {
        let (source, target) = (from.0.0.raw, to.0.0.raw);
        let [from, to, size] = [from.1, to.1, size].map(|bytes| bytes as usize);
        // SAFETY: no host memory is involved, and the driver checks the ranges.
        let raw = unsafe {
            queue::enqueue_copy_buffer(self.0.raw, source, target, from, to, size, 0, ptr::null())
        }?;
        Ok(Event::new(raw))
    }

    pub fn fill(&self, buffer: &Buffer, offset: u64, size: u64, pattern: &[u8]) -> Result<Event> {
        let (start, length, offset, size) =
            (pattern.as_ptr().cast(), pattern.len(), offset as usize, size as usize);
        // SAFETY: the driver copies the pattern before it returns, and checks the range.
        let raw = unsafe {
            queue::enqueue_fill_buffer(self.0.raw, buffer.0.raw, start, length, offset, size, 0, ptr::null())
        }?;
        Ok(Event::new(raw))
    }

    /// Waits on the event, since a blocking call keeps NVIDIA's other queues off the bus.
    pub fn read(&self, buffer: &Buffer, offset: u64, into: &mut [u8]) -> Result<Timing> {
        let (start, size, offset, began) = (into.as_mut_ptr().cast(), into.len(), offset as usize, now());
        // SAFETY: `into` stays borrowed until the command has ended, just below.
        let raw = unsafe {
            queue::enqueue_read_buffer(
                self.0.raw,
                buffer.0.raw,
                CL_NON_BLOCKING,
                offset,
                size,
                start,
                0,
                ptr::null(),
            )
        }?;
        event::wait_for_events(&[Event::new(raw).0.raw])?;
        Ok(Timing::since(began))
    }

    /// Sends the bytes as `produce` declares them final.
    pub fn write(
        &self,
        buffer: &Buffer,
        offset: u64,
        bytes: &mut [u8],
        produce: &mut Producer,
    ) -> Result<Timing> {
        let (start, length, queue, buffer) = (bytes.as_ptr(), bytes.len(), self.0.raw, buffer.0.raw);
        let (mut sent, mut began, mut last, mut outcome) = (0, None, None, Ok(()));
        produce(bytes, &mut |count| {
            let (count, from, to) =
                (count.min(length - sent), start.wrapping_add(sent).cast(), offset as usize + sent);
            began.get_or_insert_with(now);
            // SAFETY: the range is within `bytes`, which stay borrowed until the last command has ended, just below.
            let raw = unsafe {
                queue::enqueue_write_buffer(queue, buffer, CL_NON_BLOCKING, to, count, from, 0, ptr::null())
            };
            sent += count;
            outcome = outcome.and(raw.map(|raw| last = Some(Event::new(raw))));
            if sent < length {
                outcome = outcome.and(queue::flush(queue));
            }
        });
        last.iter().try_for_each(|last| event::wait_for_events(&[last.0.raw])).and(outcome)?;
        Ok(Timing::since(began.unwrap_or_else(now)))
    }

    /// Maps a range that nothing else writes, or with [`Access::Overwrite`] uses, until it is unmapped.
    pub fn map(&self, buffer: &Buffer, offset: u64, size: u64, access: Access) -> Result<(Mapping, Timing)> {
        let flags = match access {
            Access::Read => memory::CL_MAP_READ,
            Access::Overwrite => memory::CL_MAP_WRITE_INVALIDATE_REGION,
        };
        let (mut start, offset, size) = (ptr::null_mut(), offset as usize, size as usize);
        // SAFETY: the driver checks the range. The mapping takes references of its own, so it
        // outlives neither the buffer nor the queue.
        unsafe {
            let (queue, buffer) = (self.0.raw, buffer.0.raw);
            queue::retain_command_queue(queue)?;
            let queue = Handle { raw: queue, release: queue::release_command_queue };
            memory::retain_mem_object(buffer)?;
            let buffer = Handle { raw: buffer, release: memory::release_mem_object };
            let raw = queue::enqueue_map_buffer(
                queue.raw,
                buffer.raw,
                CL_BLOCKING,
                flags,
                offset,
                size,
                &mut start,
                0,
                ptr::null(),
            )?;
            Ok((Mapping { start, size, buffer, queue }, Event::new(raw).wait()?))
        }
    }
}

/// Puts `count` writes on the first queue and as many reads on the second, and waits for all.
pub fn exchange(
    [inward, outward]: [&CommandQueue; 2],
    write: Option<(&Buffer, Put)>,
    mut read: Option<(&Buffer, Get)>,
    count: u32,
) -> Result<()> {
    let (inward, outward, mut last) = (inward.0.raw, outward.0.raw, [None, None]);
    // SAFETY: the host's bytes stay borrowed until the last commands have ended, just below.
    let queued = (0..count).try_for_each(|_| unsafe {
        if let Some((buffer, (view, data))) = write {
            let (offset, from) = (view.offset as usize, data.as_ptr().cast());
            let raw = queue::enqueue_write_buffer(
                inward,
                buffer.0.raw,
                CL_NON_BLOCKING,
                offset,
                data.len(),
                from,
                0,
                ptr::null(),
            );
            last[0] = Some(Event::new(raw?));
        }
        if let Some((buffer, (view, into))) = &mut read {
            let (offset, to) = (view.offset as usize, into.as_mut_ptr().cast());
            let raw = queue::enqueue_read_buffer(
                outward,
                buffer.0.raw,
                CL_NON_BLOCKING,
                offset,
                into.len(),
                to,
                0,
                ptr::null(),
            );
            last[1] = Some(Event::new(raw?));
        }
        Ok(())
    });
    let flushed = last[1].as_ref().map_or(Ok(()), |_| queue::flush(outward));
    let ended = last.map(|last| last.map_or(Ok(()), |last| event::wait_for_events(&[last.0.raw])));
    Ok(ended.into_iter().fold(queued.and(flushed), std::result::Result::and)?)
}

#[derive(Debug, Clone, Copy)]
pub enum Access {
    Read,
    Overwrite,
}

/// Part of a buffer as host memory.
pub struct Mapping {
    /// Null once it is unmapped.
    start: *mut c_void,
    size: usize,
    buffer: Handle,
    queue: Handle,
}

// SAFETY: mapped memory is plain memory, and belongs to no thread.
unsafe impl Send for Mapping {}

impl Mapping {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the driver mapped `size` bytes there, and unmapping consumes `self`.
        unsafe { slice::from_raw_parts(self.start.cast(), self.size) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and `&mut self` makes this the only borrow.
        unsafe { slice::from_raw_parts_mut(self.start.cast(), self.size) }
    }

    /// Unlike dropping, this tells whether what was written has reached the buffer.
    pub fn unmap(mut self) -> Result<()> {
        self.release()
    }

    fn release(&mut self) -> Result<()> {
        let start = std::mem::replace(&mut self.start, ptr::null_mut());
        if !start.is_null() {
            // SAFETY: `start` came from mapping this buffer, and no borrow of it is left.
            let raw = unsafe {
                queue::enqueue_unmap_mem_object(self.queue.raw, self.buffer.raw, start, 0, ptr::null())
            }?;
            Event::new(raw).wait()?;
        }
        Ok(())
    }
}

impl AsMut<[u8]> for Mapping {
    fn as_mut(&mut self) -> &mut [u8] {
        self.bytes_mut()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let _ = self.release();
    }
}
