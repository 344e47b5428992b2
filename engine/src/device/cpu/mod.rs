//! The built-in device: clferry's own compiler, and threads of this process. It needs no OpenCL driver.

mod bell;
mod bulk;
mod identity;
mod launch;
mod library;
mod memory;
mod program;
mod queue;
mod shape;
mod shares;
mod spin;
mod task;
#[cfg(test)]
mod tests;
mod threads;
mod trap;
mod workspace;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::{env, thread};

use clferry_compiler::Interface;
use clferry_compiler::cpu::{Strategy, Variant};
use clferry_protocol::{AllocationId, Launch, ProgramId, Range, View, Work};
use parking_lot::RwLock;

pub use self::identity::info;
use self::launch::Arguments;
use self::memory::{Mapping, Span};
use self::program::{Build, Kernel, Program};
use self::queue::Task;
use self::shape::Grid;
pub use self::shape::dividing_local;
use super::c_compiler::CCompiler;
use super::source::not_built;
use super::{
    Device, DeviceError, DeviceInfo, Pending, Queue, TASKS, Tasks, Timing, Toolchain, calling, host_memory,
    now,
};

const ID: &str = "cpu";

/// This process's share of what its affinity and its control group's quota allow.
pub static THREADS: LazyLock<usize> = LazyLock::new(|| {
    (thread::available_parallelism().map_or(1, NonZeroUsize::get) / SHARERS.get().unwrap_or(&1)).max(1)
});
static SHARERS: OnceLock<usize> = OnceLock::new();

/// Says how many processes divide the cores. It must come before any device is looked for.
pub fn share_cores(processes: usize) {
    let _ = SHARERS.set(processes.max(1));
}

pub struct CpuDevice {
    info: DeviceInfo,
    toolchain: Toolchain,
    strategy: Strategy,
    programs: RwLock<HashMap<ProgramId, Program>>,
    tasks: RwLock<Option<Arc<libloading::Library>>>,
    buffers: RwLock<HashMap<AllocationId, Arc<Mapping>>>,
    /// Of all so far, in bytes. Code is built for it.
    largest_buffer: AtomicU64,
    main: queue::Queue,
    side: queue::Queue,
}

impl CpuDevice {
    pub fn open(info: &DeviceInfo) -> Result<Self, DeviceError> {
        let unusable = |reason: String| DeviceError::Unusable { device: ID.into(), reason };
        let toolchain = Toolchain::find().map_err(|reason| unusable(reason.into()))?;
        let strategy = match &*env::var_os("CLFERRY_CPU_STRATEGY").unwrap_or_default().to_string_lossy() {
            "" | "split" => Strategy::Split,
            "threads" => Strategy::Threads,
            other => {
                return Err(unusable(format!("CLFERRY_CPU_STRATEGY is `split` or `threads`, not {other:?}")));
            }
        };
        Self::new(info.clone(), toolchain.clone(), strategy)
    }

    pub fn new(info: DeviceInfo, toolchain: Toolchain, strategy: Strategy) -> Result<Self, DeviceError> {
        let queue = |workers| queue::Queue::new(workers).map_err(|error| refused("start its threads", error));
        let (programs, tasks, buffers, largest_buffer) = Default::default();
        Ok(Self {
            info,
            toolchain,
            strategy,
            programs,
            tasks,
            buffers,
            largest_buffer,
            main: queue(*THREADS)?,
            side: queue(1)?,
        })
    }

    fn span(&self, view: View) -> Result<Span, String> {
        let mapping = self.buffers.read().get(&view.allocation).cloned().ok_or("there is no such buffer")?;
        Span::new(mapping, view.offset, view.size).ok_or_else(|| "the range is outside its buffer".into())
    }

    fn with_kernel<T>(
        &self,
        program: ProgramId,
        name: &str,
        then: impl FnOnce(&Kernel) -> T,
    ) -> Result<T, DeviceError> {
        let programs = self.programs.read();
        programs.get(&program).ok_or_else(|| DeviceError::lacks_kernel(ID, name))?.kernel(name).map(then)
    }

    fn grids(&self, kernel: &Kernel, range: &Range) -> Result<Vec<(Grid, Arc<Build>)>, String> {
        calling::check_range(range, &kernel.layout, &self.info)?;
        let range = Range { local: range.local.or(kernel.layout.required_group), ..*range };
        let grids = shape::grids(&range, !kernel.layout.sees_groups).into_iter();
        let build = |grid: Grid| {
            let variant = Variant::new(grid.local, self.strategy)
                .for_buffers_up_to(self.largest_buffer.load(Ordering::Relaxed));
            (grid, kernel.build(variant))
        };
        Ok(grids.map(build).collect())
    }

    fn launch(&self, kernel: &Kernel, launch: &Launch) -> Result<Box<dyn Task>, String> {
        let arguments = Arguments::new(&kernel.layout, &launch.args, |view| self.span(view))?;
        let grids = self.grids(kernel, &launch.range)?;
        trap::install();
        Ok(Box::new(launch::Launch { arguments, dimensions: launch.range.dimensions, grids }))
    }

    fn call(&self, launch: &Launch) -> Result<Box<dyn Task>, String> {
        let (library, mut buffers) = (self.tasks.read().clone().ok_or("no task is built")?, Vec::new());
        let block = super::task::block(&launch.args, |view| Ok(self.span(view)?.kept_in(&mut buffers)))?;
        trap::install();
        Ok(Box::new(task::Call { library, name: launch.kernel.clone(), block, _buffers: buffers }))
    }

    fn task(&self, work: &Work) -> Result<Box<dyn Task>, DeviceError> {
        let span = |view, action| self.span(view).map_err(|cause| refused(action, cause));
        Ok(match work {
            Work::Launch(launch) if launch.program == TASKS => {
                self.call(launch).map_err(|cause| refused(&format!("call {}", launch.kernel), cause))?
            }
            Work::Launch(launch) => self
                .with_kernel(launch.program, &launch.kernel, |kernel| self.launch(kernel, launch))?
                .map_err(|cause| refused(&format!("launch {}", launch.kernel), cause))?,
            Work::Fill { to, pattern } => Box::new(
                bulk::Fill::new(span(*to, "fill")?, pattern)
                    .ok_or_else(|| refused("fill", "the pattern does not divide the range"))?,
            ),
            Work::Copy { from, to } => Box::new(
                bulk::Copy::new(span(*from, "copy")?, span(*to, "copy")?)
                    .ok_or_else(|| refused("copy", "the ranges overlap or differ in size"))?,
            ),
        })
    }

    fn lend(&self, view: View, borrower: impl FnOnce(Span)) -> Result<Timing, DeviceError> {
        let started = now();
        borrower(self.span(view).map_err(|cause| refused("lend its memory", cause))?);
        Ok(Timing::since(started))
    }
}

impl Device for CpuDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn build(&self, id: ProgramId, program: &clferry_protocol::Program) -> Result<(), DeviceError> {
        let program = Program::new(&self.toolchain, program)?;
        self.programs.write().insert(id, program);
        Ok(())
    }

    fn forget(&self, id: ProgramId) {
        // Unloading code is slow, and launches need the lock.
        let program = self.programs.write().remove(&id);
        drop(program);
    }

    fn build_tasks(&self, tasks: &Tasks) -> Result<(), DeviceError> {
        let compiler =
            CCompiler::for_host(&self.toolchain).map_err(|cause| refused("build the tasks", cause))?;
        let library =
            library::open(&tasks.build(ID, &compiler)?).map_err(|cause| refused("load the tasks", cause))?;
        *self.tasks.write() = Some(Arc::new(library));
        Ok(())
    }

    fn foresee(&self, program: ProgramId, launches: &[(Arc<str>, Range)]) -> Result<(), DeviceError> {
        let mut builds: Vec<Arc<Build>> = Vec::new();
        for (name, range) in launches {
            let grids = self.with_kernel(program, name, |kernel| self.grids(kernel, range))?;
            builds.extend(grids.into_iter().flatten().map(|(_, build)| build));
        }
        builds.sort_by_key(Arc::as_ptr);
        builds.dedup_by_key(|build| Arc::as_ptr(build));
        super::build_each(&builds, |build| build.code().map(drop).map_err(Clone::clone))
    }

    fn expect_offsets(&self, bytes: u64) {
        self.largest_buffer.fetch_max(bytes, Ordering::Relaxed);
    }

    fn local_memory(&self, program: ProgramId, kernel: &str) -> Result<u64, DeviceError> {
        self.with_kernel(program, kernel, |kernel| kernel.layout.local_memory_bytes)
    }

    fn describe(&self, program: &clferry_protocol::Program) -> Result<Interface, DeviceError> {
        self.toolchain.interface(program).map_err(|error| not_built(ID, &error, program))
    }

    fn allocate(&self, id: AllocationId, size: u64) -> Result<(), DeviceError> {
        if self.buffers.read().contains_key(&id) {
            return Ok(());
        }
        let mapping = (!host_memory::lacks(size)).then(|| Mapping::resident(size as usize).ok()).flatten();
        let mapping = mapping.ok_or_else(|| DeviceError::Full { device: ID.into(), bytes: size })?;
        self.largest_buffer.fetch_max(size, Ordering::Relaxed);
        self.buffers.write().entry(id).or_insert(Arc::new(mapping));
        Ok(())
    }

    fn free(&self, id: AllocationId) {
        // Giving memory back is slow, and launches need the lock.
        let buffer = self.buffers.write().remove(&id);
        drop(buffer);
    }

    fn submit(&self, queue: Queue, work: &Work) -> Result<Box<dyn Pending>, DeviceError> {
        Ok(if queue == Queue::Side { &self.side } else { &self.main }.submit(self.task(work)?))
    }

    fn read(&self, from: View, consume: &mut dyn FnMut(&[u8])) -> Result<Timing, DeviceError> {
        self.lend(from, |span| span.read(consume))
    }

    fn write(&self, to: View, produce: &mut dyn FnMut(&mut [u8])) -> Result<Timing, DeviceError> {
        self.lend(to, |span| span.write(produce))
    }
}

fn refused(action: &str, cause: impl ToString) -> DeviceError {
    DeviceError::Refused { device: ID.into(), action: action.to_owned(), cause: cause.to_string() }
}
