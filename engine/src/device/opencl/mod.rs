//! Any device with an OpenCL driver.

mod api;
mod claims;
mod describe;
mod discover;
mod staging;
#[cfg(test)]
mod tests;
mod unlisted;

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Arc;

use clferry_compiler::{Interface, relocate};
use clferry_protocol::{AllocationId, Arg, Launch, Program, ProgramId, View, Work};
use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_INVALID_BUILD_OPTIONS, CL_INVALID_KERNEL_NAME, CL_INVALID_MEM_OBJECT,
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, ClError,
};
use opencl3::event::{CL_COMPLETE, CL_RUNNING, CL_SUBMITTED};
use parking_lot::{Mutex, MutexGuard, RwLock};

pub use discover::discovery;

use self::api::{Buffer, CommandQueue, Context, Event, HostWords};
use self::staging::Staging;
use super::{
    AbsentDevice, Device, DeviceError, DeviceInfo, DeviceKind, Get, HostBlock, Pending, Producer, Put, Queue,
    SOME_COMMAND, Stage, Timing, host_memory,
};

/// Drivers count the elements of a fill in 32 bits.
const LONGEST_FILL: u64 = 1 << 30;
const NVIDIA_ILLEGAL_ACCESS: i32 = -9999;

// Fields drop in order, and the context must go last.
pub struct OpenClDevice {
    info: Arc<DeviceInfo>,
    programs: Mutex<HashMap<ProgramId, HashMap<String, BuiltKernel>>>,
    buffers: RwLock<HashMap<AllocationId, Arc<Buffer>>>,
    /// Where the driver runs kernels on the threads that would also carry out a write.
    flags: Mutex<HashMap<AllocationId, Arc<HostWords>>>,
    staging: Staging,
    /// The latest command of `main` or `untimed`, which a command of the other has to follow.
    latest: Mutex<Option<(Queue, Arc<Event>)>>,
    main: CommandQueue,
    untimed: CommandQueue,
    side: CommandQueue,
    context: Context,
    /// For a driver that is not thread-safe.
    turns: Option<Mutex<()>>,
}

struct BuiltKernel {
    kernel: api::Kernel,
    local_memory: u64,
}

impl OpenClDevice {
    pub fn open(info: &DeviceInfo) -> Result<Self, DeviceError> {
        let id = discover::driver_id(&info.uuid)
            .ok_or_else(|| AbsentDevice::new(&info.uuid, &super::discover().devices))?;
        let open = || {
            let context = Context::new(id)?;
            Ok(Self {
                info: Arc::new(info.clone()),
                programs: Mutex::default(),
                buffers: RwLock::default(),
                flags: Mutex::default(),
                staging: Staging::new(&context, !info.host_memory)?,
                latest: Mutex::default(),
                main: context.queue(true)?,
                untimed: context.queue(false)?,
                side: context.queue(true)?,
                context,
                turns: (info.platform == "Oclgrind").then(Mutex::default),
            })
        };
        open().map_err(|error| refused(info, "open", error))
    }

    fn turn(&self) -> Option<MutexGuard<'_, ()>> {
        self.turns.as_ref().map(Mutex::lock)
    }

    fn compile(&self, source: &str, options: &str) -> Result<api::Program, DeviceError> {
        let program =
            self.context.program(source).map_err(|error| refused(&self.info, "take a program", error))?;
        let built = CString::new(options)
            .map_err(|_| ClError(CL_INVALID_BUILD_OPTIONS))
            .and_then(|options| program.build(&options));
        let Err(error) = built else { return Ok(program) };
        let log = relocate(program.log().unwrap_or_default().trim(), source);
        let log = if log.is_empty() { format!("{error}, with options {options:?}") } else { log };
        Err(DeviceError::Build { device: self.info.id.clone(), log })
    }

    fn buffer(&self, id: AllocationId) -> api::Result<Arc<Buffer>> {
        self.buffers.read().get(&id).cloned().ok_or(ClError(CL_INVALID_MEM_OBJECT))
    }

    /// Drivers allocate lazily. Filling makes them find the memory now, or say that they cannot.
    fn zeros(&self, size: u64) -> api::Result<Buffer> {
        if self.info.host_memory && host_memory::lacks(size) {
            return Err(ClError(CL_OUT_OF_HOST_MEMORY));
        }
        let buffer = self.context.buffer(size)?;
        let widest_pattern = &[0; 16][..1 << size.trailing_zeros().min(4)];
        fill(&self.side, &buffer, 0, size, widest_pattern)?.wait()?;
        Ok(buffer)
    }

    fn enqueue(&self, queue: &CommandQueue, work: &Work) -> api::Result<Event> {
        let event = match work {
            Work::Launch(launch) => self.launch(queue, launch)?,
            Work::Fill { to, pattern } => {
                fill(queue, &*self.buffer(to.allocation)?, to.offset, to.size, pattern)?
            }
            Work::Copy { from, to } => {
                let (source, target) = (self.buffer(from.allocation)?, self.buffer(to.allocation)?);
                queue.copy((&source, from.offset), (&target, to.offset), from.size)?
            }
        };
        Ok(event)
    }

    fn launch(&self, queue: &CommandQueue, launch: &Launch) -> api::Result<Event> {
        let mut programs = self.programs.lock();
        let built = programs.get_mut(&launch.program).and_then(|kernels| kernels.get_mut(&*launch.kernel));
        let kernel = &mut built.ok_or(ClError(CL_INVALID_KERNEL_NAME))?.kernel;
        // A kernel holds no reference to its arguments until it is queued.
        let mut parts = Vec::new();
        for (index, arg) in (0..).zip(&launch.args) {
            match arg {
                Arg::Value(bytes) => kernel.set_value(index, bytes)?,
                Arg::Local(size) => kernel.set_local(index, *size)?,
                Arg::Buffer(View::NULL) => kernel.set_value(index, &0usize.to_ne_bytes())?,
                Arg::Buffer(View { allocation, offset: 0, .. }) => {
                    kernel.set_buffer(index, &*self.buffer(*allocation)?)?
                }
                Arg::Buffer(view) => {
                    let part = self.buffer(view.allocation)?.part(view.offset, view.size)?;
                    kernel.set_buffer(index, &part)?;
                    parts.push(part);
                }
            }
        }
        queue.launch(kernel, &launch.range)
    }
}

impl Device for OpenClDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn build(&self, id: ProgramId, Program { source, options }: &Program) -> Result<(), DeviceError> {
        let _turn = self.turn();
        let program = self.compile(source, options)?;
        let name = |kernel: api::Kernel| {
            Ok((kernel.name_in(source)?, BuiltKernel { local_memory: kernel.local_memory()?, kernel }))
        };
        let kernels = program.kernels().and_then(|kernels| kernels.into_iter().map(name).collect());
        let kernels = kernels.map_err(|error| refused(&self.info, "make kernels", error))?;
        self.programs.lock().insert(id, kernels);
        Ok(())
    }

    fn forget(&self, id: ProgramId) {
        let _turn = self.turn();
        // Releasing is slow, and launches need the lock.
        let kernels = self.programs.lock().remove(&id);
        drop(kernels);
    }

    fn local_memory(&self, program: ProgramId, kernel: &str) -> Result<u64, DeviceError> {
        let programs = self.programs.lock();
        let built = programs.get(&program).and_then(|kernels| kernels.get(kernel));
        built.map(|built| built.local_memory).ok_or_else(|| DeviceError::lacks_kernel(&self.info.id, kernel))
    }

    fn describe(&self, Program { source, options }: &Program) -> Result<Interface, DeviceError> {
        let _turn = self.turn();
        // A build of its own, because NVIDIA's compiler fails on some programs with this option.
        let program = self.compile(source, &format!("{options} -cl-kernel-arg-info"))?;
        describe::interface(&program, source)
            .map_err(|error| refused(&self.info, "describe its kernels", error))
    }

    fn allocate(&self, id: AllocationId, size: u64) -> Result<(), DeviceError> {
        let _turn = self.turn();
        if self.buffer(id).is_ok() {
            return Ok(());
        }
        let buffer = self.zeros(size).map_err(|error| match error.0 {
            CL_MEM_OBJECT_ALLOCATION_FAILURE
            | CL_OUT_OF_RESOURCES
            | CL_OUT_OF_HOST_MEMORY
            | CL_INVALID_BUFFER_SIZE => DeviceError::Full { device: self.info.id.clone(), bytes: size },
            _ => refused(&self.info, "allocate", error),
        })?;
        self.buffers.write().entry(id).or_insert(Arc::new(buffer));
        Ok(())
    }

    fn free(&self, id: AllocationId) {
        let _turn = self.turn();
        // Giving memory back is slow, and launches need the lock.
        let buffer = self.buffers.write().remove(&id);
        drop(buffer);
    }

    fn allocate_flagged(&self, id: AllocationId, size: u64) -> Result<(), DeviceError> {
        if !self.info.host_memory {
            return self.allocate(id, size);
        }
        let _turn = self.turn();
        let (buffer, words) =
            self.context.host_buffer(size).map_err(|error| refused(&self.info, "allocate", error))?;
        let (mut flags, mut buffers) = (self.flags.lock(), self.buffers.write());
        flags.retain(|id, _| buffers.contains_key(id));
        flags.insert(id, words);
        buffers.insert(id, Arc::new(buffer));
        Ok(())
    }

    fn raise_flag(&self, id: AllocationId) -> Result<(), DeviceError> {
        let words = self.flags.lock().get(&id).cloned();
        let Some(words) = words else { return super::write_flag(self, id) };
        words.set_first(1);
        Ok(())
    }

    fn submit(&self, queue: Queue, work: &Work) -> Result<Box<dyn Pending>, DeviceError> {
        let _turn = self.turn();
        let (driver_queue, mut latest) = match queue {
            Queue::Main => (&self.main, Some(self.latest.lock())),
            Queue::Untimed => (&self.untimed, Some(self.latest.lock())),
            Queue::Side => (&self.side, None),
        };
        if let Some(Some((other, earlier))) = latest.as_deref()
            && *other != queue
            && !matches!(earlier.status(), Ok(CL_COMPLETE))
        {
            driver_queue.follow(earlier).map_err(|error| fault(&self.info, error))?;
        }
        let event = self.enqueue(driver_queue, work).map(Arc::new).map_err(|error| match work {
            Work::Launch(launch) => refused(&self.info, &format!("launch {}", launch.kernel), error),
            Work::Copy { .. } => refused(&self.info, "copy", error),
            Work::Fill { .. } => refused(&self.info, "fill", error),
        })?;
        driver_queue.flush().map_err(|error| fault(&self.info, error))?;
        latest.iter_mut().for_each(|latest| **latest = Some((queue, event.clone())));
        Ok(Box::new(Submitted { event, device: self.info.clone() }))
    }

    fn read(&self, from: View, consume: &mut dyn FnMut(&[u8])) -> Result<Timing, DeviceError> {
        let _turn = self.turn();
        let read = self
            .buffer(from.allocation)
            .and_then(|buffer| self.staging.read(&self.context, &buffer, from, consume));
        read.map_err(|error| refused(&self.info, "give its memory", error))
    }

    fn write(&self, to: View, produce: &mut dyn FnMut(&mut [u8])) -> Result<Timing, DeviceError> {
        self.write_in_steps(to, &mut |bytes, send| {
            produce(bytes);
            send(bytes.len());
        })
    }

    fn write_in_steps(&self, to: View, produce: &mut Producer) -> Result<Timing, DeviceError> {
        let _turn = self.turn();
        let written = self
            .buffer(to.allocation)
            .and_then(|buffer| self.staging.write(&self.context, &buffer, to, produce));
        written.map_err(|error| fault(&self.info, error))
    }

    fn pin(&self, bytes: u64) -> Result<Option<HostBlock>, DeviceError> {
        let _turn = self.turn();
        let pinned = staging::pin(&self.context, &self.side, bytes);
        Ok(Some(Box::new(pinned.map_err(|error| refused(&self.info, "pin memory", error))?)))
    }

    fn exchange(&self, write: Option<Put>, read: Option<Get>, count: u32) -> Result<(), DeviceError> {
        let _turn = self.turn();
        let exchange = || {
            let to = write.as_ref().map(|(view, _)| self.buffer(view.allocation)).transpose()?;
            let from = read.as_ref().map(|(view, _)| self.buffer(view.allocation)).transpose()?;
            self.staging.with_queues(&self.context, |queues| {
                api::exchange(queues, to.as_deref().zip(write), from.as_deref().zip(read), count)
            })
        };
        exchange().map_err(|error| fault(&self.info, error))
    }
}

struct Submitted {
    event: Arc<Event>,
    device: Arc<DeviceInfo>,
}

impl Pending for Submitted {
    fn poll(&self) -> Result<Stage, DeviceError> {
        Ok(match self.event.status().map_err(|error| fault(&self.device, error))? {
            CL_COMPLETE => Stage::Ended(self.event.timing()),
            CL_RUNNING => Stage::Running,
            // A GPU's driver hears nothing between submitting and the end. A CPU's compiles meanwhile.
            CL_SUBMITTED if self.device.kind == DeviceKind::Gpu => Stage::Running,
            _ => Stage::Waiting,
        })
    }

    fn wait(&self) -> Result<Timing, DeviceError> {
        self.event.wait().map_err(|error| fault(&self.device, error))
    }
}

/// Gives the event of the last part.
fn fill(
    queue: &CommandQueue,
    buffer: &Buffer,
    mut offset: u64,
    size: u64,
    pattern: &[u8],
) -> api::Result<Event> {
    let end = offset + size;
    while end - offset > LONGEST_FILL {
        queue.fill(buffer, offset, LONGEST_FILL, pattern)?;
        offset += LONGEST_FILL;
    }
    queue.fill(buffer, offset, end - offset, pattern)
}

fn refused(device: &DeviceInfo, action: &str, error: ClError) -> DeviceError {
    DeviceError::Refused { device: device.id.clone(), action: action.to_owned(), cause: explain(error) }
}

fn fault(device: &DeviceInfo, error: ClError) -> DeviceError {
    DeviceError::Fault { device: device.id.clone(), command: SOME_COMMAND.into(), cause: explain(error) }
}

fn explain(error: ClError) -> String {
    match error.0 {
        NVIDIA_ILLEGAL_ACCESS => format!("a kernel reached outside its buffers ({})", error.0),
        code => format!("{error} ({code})"),
    }
}
