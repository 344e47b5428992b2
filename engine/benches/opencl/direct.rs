//! The peer: plain OpenCL calls, as a careful program would make them.

// Plain OpenCL calls are the point of this module.
#![allow(unsafe_code)]

use std::{ptr, slice};

use clferry_engine::device::DeviceInfo;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::Result;

pub struct Direct {
    /// Without timestamps.
    queue: CommandQueue,
    context: Context,
}

impl Direct {
    pub fn open(info: &DeviceInfo) -> Result<Self> {
        let mut devices = get_all_devices(CL_DEVICE_TYPE_ALL)?.into_iter().map(Device::new);
        let device = devices.find(|device| device.name().is_ok_and(|name| name.trim() == info.name));
        let context = Context::from_device(
            &device.ok_or("the loader does not list the device; set OCL_ICD_FILENAMES")?,
        )?;
        Ok(Self { queue: CommandQueue::create_default(&context, 0)?, context })
    }

    pub fn buffer(&self, size: usize) -> Result<Buffer<u8>> {
        // SAFETY: no flag asks for a host pointer.
        Ok(unsafe { Buffer::create(&self.context, CL_MEM_READ_WRITE, size, ptr::null_mut()) }?)
    }

    pub fn pinned(&self, size: usize) -> Result<&'static mut [u8]> {
        let mut start = ptr::null_mut();
        // SAFETY: the buffer is never unmapped or released, and this is the only borrow of it.
        unsafe {
            let buffer = Buffer::<u8>::create(&self.context, CL_MEM_ALLOC_HOST_PTR, size, ptr::null_mut())?;
            let buffer = Box::leak(Box::new(buffer));
            self.queue.enqueue_map_buffer(
                buffer,
                CL_BLOCKING,
                CL_MAP_READ | CL_MAP_WRITE,
                0,
                size,
                &mut start,
                &[],
            )?;
            Ok(slice::from_raw_parts_mut(start.cast(), size))
        }
    }

    pub fn write(&self, buffer: &mut Buffer<u8>, data: &[u8]) -> Result<()> {
        // SAFETY: the call blocks.
        unsafe { self.queue.enqueue_write_buffer(buffer, CL_BLOCKING, 0, data, &[]) }?;
        Ok(self.queue.finish()?)
    }

    pub fn read(&self, buffer: &Buffer<u8>, into: &mut [u8]) -> Result<()> {
        // SAFETY: the call blocks.
        unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, into, &[]) }?;
        Ok(())
    }

    pub fn chain(&self, source: &str) -> Result<Kernel> {
        Ok(Kernel::create(&Program::create_and_build_from_source(&self.context, source, "")?, "chain")?)
    }

    /// Queues all launches at once and waits for the last.
    pub fn launch(
        &self,
        chain: &Kernel,
        out: &Buffer<u8>,
        items: usize,
        rounds: u32,
        launches: u32,
    ) -> Result<()> {
        let api = cl3::load_library().as_ref()?;
        // SAFETY: the arguments match the kernel's signature, and `out` has a word for each item.
        unsafe {
            chain.set_arg(0, &out.get())?;
            chain.set_arg(1, &rounds)?;
            for _ in 0..launches {
                // No event is asked for, which opencl3's own call cannot do.
                let (queue, none) = (self.queue.get(), ptr::null());
                let status = api.clEnqueueNDRangeKernel(
                    queue,
                    chain.get(),
                    1,
                    none,
                    &items,
                    &64,
                    0,
                    ptr::null(),
                    ptr::null_mut(),
                );
                if status != Some(0) {
                    return Err(format!("a launch failed: {status:?}").into());
                }
            }
        }
        Ok(self.queue.finish()?)
    }
}
