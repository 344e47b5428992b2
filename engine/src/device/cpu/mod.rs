//! The built-in device: clferry's own compiler, and threads of this process. It needs no OpenCL driver.

mod bell;
mod bulk;
mod cache;
mod identity;
mod launch;
mod library;
mod memory;
mod printf;
mod program;
mod queue;
mod shape;
mod shares;
mod spin;
#[cfg(test)]
mod tests;
mod threads;
mod toolchain;
mod trap;
mod workspace;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::{env, thread};

use clferry_compiler::Interface;
use clferry_compiler::cpu::{Strategy, Variant};
use clferry_protocol::{AllocationId, Launch, ProgramId, Range, View, Work};
use parking_lot::{Mutex, RwLock};

pub use self::identity::info;
use self::launch::Arguments;
use self::memory::{Mapping, Span};
use self::program::{Build, Kernel, Program};
use self::queue::Task;
use self::shape::Grid;
pub use self::shape::dividing_local;
pub use self::toolchain::Toolchain;
use super::{Device, DeviceError, DeviceInfo, Needs, Pending, Queue, Timing, host_memory};

const ID: &str = "cpu";

/// As many as the process's affinity and its control group's quota allow.
static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZeroUsize::get));

pub struct CpuDevice {
    info: DeviceInfo,
    toolchain: Toolchain,
    strategy: Strategy,
    programs: RwLock<HashMap<ProgramId, Program>>,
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
        let (programs, buffers, largest_buffer) = Default::default();
        Ok(Self {
            info,
            toolchain,
            strategy,
            programs,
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
        programs.get(&program).and_then(|program| program.kernel(name)).map(then).ok_or_else(|| {
            DeviceError::Build {
                device: ID.into(),
                log: format!("as built there, it has no kernel called {name}"),
            }
        })
    }

    fn grids(&self, kernel: &Kernel, range: &Range) -> Result<Vec<(Grid, Arc<Build>)>, String> {
        let required = kernel.layout.required_group;
        let range = Range { local: range.local.or(required), ..*range };
        if range.global.into_iter().try_fold(1, u64::checked_mul).is_none_or(|items| items == 0) {
            return Err(format!("the global size {:?} is empty or does not fit 64 bits", range.global));
        }
        if let Some(local) = range.local {
            let divides = (0..3).all(|axis| range.global[axis].is_multiple_of(local[axis]));
            if !divides || required.is_some_and(|required| required != local) {
                return Err(format!("the local size {local:?} does not suit the kernel or its global size"));
            }
            let needs = Needs { group_size: local.iter().product(), ..Needs::default() };
            needs.check(&self.info).map_err(|unfit| unfit.to_string())?;
        }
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

    fn task(&self, work: &Work) -> Result<Box<dyn Task>, DeviceError> {
        let span = |view, action| self.span(view).map_err(|cause| refused(action, cause));
        Ok(match work {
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
        let started = queue::now();
        borrower(self.span(view).map_err(|cause| refused("lend its memory", cause))?);
        Ok(Timing { queued: started, submitted: started, started, ended: queue::now() })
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

    fn foresee(&self, program: ProgramId, launches: &[(Arc<str>, Range)]) -> Result<(), DeviceError> {
        let mut builds: Vec<Arc<Build>> = Vec::new();
        for (name, range) in launches {
            let grids = self.with_kernel(program, name, |kernel| self.grids(kernel, range))?;
            builds.extend(grids.into_iter().flatten().map(|(_, build)| build));
        }
        builds.sort_by_key(Arc::as_ptr);
        builds.dedup_by_key(|build| Arc::as_ptr(build));
        let left = Mutex::new(builds.iter());
        let work = || std::iter::from_fn(|| left.lock().next()).all(|build| build.code().is_ok());
        thread::scope(|scope| {
            for _ in 1..builds.len().min(*THREADS) {
                // Without a thread to spare, the others do its share.
                let _ = thread::Builder::new().name("build".into()).spawn_scoped(scope, work);
            }
            work();
        });
        builds.iter().try_for_each(|build| build.code().map(drop).map_err(Clone::clone))
    }

    fn local_memory(&self, program: ProgramId, kernel: &str) -> Result<u64, DeviceError> {
        self.with_kernel(program, kernel, |kernel| kernel.layout.local_memory_bytes)
    }

    fn describe(&self, program: &clferry_protocol::Program) -> Result<Interface, DeviceError> {
        self.toolchain.interface(program).map_err(|error| program::not_built(&error, program))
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
        Ok(if queue == Queue::Main { &self.main } else { &self.side }.submit(self.task(work)?))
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
