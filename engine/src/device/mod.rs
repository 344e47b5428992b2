//! Devices: finding them, and the one narrow trait through which a run uses them.

mod c_compiler;
mod cache;
mod calling;
mod cpu;
pub(crate) mod host_memory;
pub(crate) mod ids;
mod info;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod latency;
mod opencl;
mod printf;
mod select;
mod source;
mod task;
mod toolchain;
pub(crate) mod transfer;
mod ve;

use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use clferry_compiler::Interface;
use clferry_protocol::{AllocationId, Program, ProgramId, Range, View, Work};
use parking_lot::Mutex;

pub(crate) use cache::Key;
pub(crate) use cpu::{dividing_local, share_cores};
pub(crate) use ids::TASKS;
use info::derived_uuid;
pub use info::{DeviceInfo, DeviceKind, Needs, Unfit};
pub use latency::{LatencyProbe, MemoryLatency};
pub use select::{AbsentDevice, Closure, select};
pub(crate) use task::Tasks;
pub(crate) use toolchain::Toolchain;
pub use ve::missing_for_a_vector_engine;

/// The most that one [`Device::read`] or [`Device::write`] moves.
pub(crate) const PIECE: u64 = 4 << 20;

/// What a [`DeviceError::Fault`] names if the device cannot tell which command broke off.
const SOME_COMMAND: &str = "a command";

/// What this process can use, and what it could not.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Discovery {
    /// GPUs, then `cpu`, vector engines, the others, and last the emulated one.
    pub devices: Vec<DeviceInfo>,
    /// Whether `libOpenCL.so.1` is there.
    pub loader: bool,
    /// Drivers that were found although no `.icd` file names them.
    pub unlisted_drivers: Vec<String>,
    /// Why a driver or a device was left out.
    pub problems: Vec<String>,
}

/// Loads the drivers, on the first call only.
pub fn discover() -> &'static Discovery {
    static FOUND: LazyLock<Discovery> = LazyLock::new(|| {
        // Asking clang for its version takes about as long as loading a driver.
        let _ = thread::Builder::new().spawn(Toolchain::find);
        let mut found = opencl::discovery().clone();
        let cpu = cpu::info();
        found.devices.extend(ve::devices(&cpu));
        found.devices.push(cpu);
        found.devices.sort_by_key(|device| (device.emulated, device.kind));
        found
    });
    &FOUND
}

/// A program's signatures as clang tells them, or why it does not.
pub(crate) fn read_interface(program: &Program) -> Result<Interface, String> {
    Toolchain::find()?.interface(program).map_err(|error| error.to_string())
}

pub(crate) fn open(device: &DeviceInfo) -> Result<Arc<dyn Device>, DeviceError> {
    Ok(match device.kind {
        DeviceKind::Cpu => Arc::new(cpu::CpuDevice::open(device)?),
        DeviceKind::Ve => Arc::new(ve::VeDevice::open(device)?),
        _ => Arc::new(opencl::OpenClDevice::open(device)?),
    })
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    #[error(transparent)]
    Absent(#[from] AbsentDevice),
    #[error("{}", closure.explain(device))]
    Closed { device: String, closure: Closure },
    #[error("{device} cannot run kernels: {reason}")]
    Unusable { device: String, reason: String },
    #[error(transparent)]
    Unfit(#[from] Unfit),
    #[error("the kernel source does not compile for {device}:\n{log}")]
    Build { device: String, log: String },
    #[error("{device} has no room for {} more", bytesize::ByteSize(*.bytes))]
    Full { device: String, bytes: u64 },
    /// The device did not take a command. Its memory is as it was.
    #[error("{device} refused to {action}: {cause}")]
    Refused { device: String, action: String, cause: String },
    /// A command broke off, so the device's memory cannot be trusted.
    #[error("{device} failed while it ran {command}: {cause}")]
    Fault { device: String, command: String, cause: String },
}

impl DeviceError {
    fn lacks_kernel(device: &str, name: &str) -> Self {
        Self::Build { device: device.into(), log: format!("as built there, it has no kernel called {name}") }
    }

    /// Names the kernel in a fault whose device could not tell which command broke off.
    pub(crate) fn blaming(self, kernel: &str) -> Self {
        match self {
            Self::Fault { device, command, cause } if command == SOME_COMMAND => {
                Self::Fault { device, command: format!("the kernel {kernel}"), cause }
            }
            error => error,
        }
    }

    /// For an error after which nobody knows what the device's memory holds.
    pub(crate) fn into_fault(self) -> Self {
        match self {
            Self::Refused { device, cause, .. } => {
                Self::Fault { device, command: SOME_COMMAND.into(), cause }
            }
            error => error,
        }
    }
}

/// An open device. Dropping it gives back all that it holds.
pub(crate) trait Device: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    fn build(&self, id: ProgramId, program: &Program) -> Result<(), DeviceError>;

    /// Undoes [`Self::build`]. No launch of the program may be under way.
    fn forget(&self, id: ProgramId);

    /// Makes them the program [`TASKS`], on a device that [runs tasks](DeviceInfo::runs_tasks).
    fn build_tasks(&self, _tasks: &Tasks) -> Result<(), DeviceError> {
        Err(Unfit::Tasks { device: self.info().id.clone() }.into())
    }

    /// Does now whatever would hold up the first launch of each of these kernels over its range.
    fn foresee(&self, _program: ProgramId, _launches: &[(Arc<str>, Range)]) -> Result<(), DeviceError> {
        Ok(())
    }

    /// Tells the device that kernels index buffers of this size, although it holds only blocks of them.
    fn expect_offsets(&self, _bytes: u64) {}

    /// The bytes of local memory that a kernel declares for itself.
    fn local_memory(&self, program: ProgramId, kernel: &str) -> Result<u64, DeviceError>;

    /// A program's signatures as the driver tells them, which leaves typedefs unresolved.
    fn describe(&self, program: &Program) -> Result<Interface, DeviceError>;

    /// Makes an allocation of zeros, unless it exists. Its memory is really there on return.
    fn allocate(&self, id: AllocationId, size: u64) -> Result<(), DeviceError>;

    fn free(&self, id: AllocationId);

    /// Starts `work` after all that is already on `queue`.
    fn submit(&self, queue: Queue, work: &Work) -> Result<Box<dyn Pending>, DeviceError>;

    /// As [`Self::allocate`], for an allocation whose first word is a flag.
    fn allocate_flagged(&self, id: AllocationId, size: u64) -> Result<(), DeviceError> {
        self.allocate(id, size)
    }

    /// Sets that word to 1, so that a running kernel sees it if the device allows.
    fn raise_flag(&self, id: AllocationId) -> Result<(), DeviceError> {
        write_flag(self, id)
    }

    /// Lends `consume` up to [`PIECE`] bytes. It waits for no queue, and many may run at once.
    fn read(&self, from: View, consume: &mut dyn FnMut(&[u8])) -> Result<Timing, DeviceError>;

    /// Has `produce` fill up to [`PIECE`] bytes. It waits for no queue, and many may run at once.
    fn write(&self, to: View, produce: &mut dyn FnMut(&mut [u8])) -> Result<Timing, DeviceError>;

    /// As [`Self::write`], but a bus may carry the first bytes while `produce` makes the next.
    fn write_in_steps(&self, to: View, produce: &mut Producer) -> Result<Timing, DeviceError> {
        self.write(to, &mut |bytes| produce(bytes, &mut |_| {}))
    }

    /// Host memory that the device's driver has pinned, if it knows such a thing. It must not outlive the device.
    fn pin(&self, _bytes: u64) -> Result<Option<HostBlock>, DeviceError> {
        Ok(None)
    }

    /// Does each of these transfers `count` times, as directly as the device allows, and waits only at the end.
    fn exchange(&self, write: Option<Put>, read: Option<Get>, count: u32) -> Result<(), DeviceError> {
        transfer::exchange(self, write, read, count)
    }
}

pub(crate) type HostBlock = Box<dyn AsMut<[u8]>>;
/// Bytes of the host, with their place on a device.
pub(crate) type Put<'a> = (View, &'a [u8]);
pub(crate) type Get<'a> = (View, &'a mut [u8]);

/// Fills the bytes from the front, and tells the function each time how many more are final.
pub(crate) type Producer<'a> = dyn FnMut(&mut [u8], &mut dyn FnMut(usize)) + 'a;

/// On as many threads as the host has.
fn build_each<T: Sync>(
    all: &[T],
    build: impl Fn(&T) -> Result<(), DeviceError> + Sync,
) -> Result<(), DeviceError> {
    let left = Mutex::new(all.iter());
    let work = || std::iter::from_fn(|| left.lock().next()).all(|it| build(it).is_ok());
    thread::scope(|scope| {
        for _ in 1..all.len().min(*cpu::THREADS) {
            // Without a thread to spare, the others do its share.
            let _ = thread::Builder::new().name("build".into()).spawn_scoped(scope, work);
        }
        work();
    });
    // Each build remembers its outcome.
    all.iter().try_for_each(build)
}

/// The clock of the devices that have none of their own, in nanoseconds. It is never 0.
fn now() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64 + 1
}

fn write_flag(device: &(impl Device + ?Sized), id: AllocationId) -> Result<(), DeviceError> {
    device.write(View::whole(id, 4), &mut |word| word.copy_from_slice(&1u32.to_le_bytes())).map(drop)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Queue {
    /// The job's commands.
    Main,
    /// The same queue, for a command whose timestamps may be left out. NVIDIA's take 8 us.
    Untimed,
    /// Probes, which must not wait behind the job.
    Side,
}

/// Work that a device has taken.
pub(crate) trait Pending: Send {
    fn poll(&self) -> Result<Stage, DeviceError>;
    fn wait(&self) -> Result<Timing, DeviceError>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Waiting,
    Running,
    Ended(Timing),
}

/// A command's life, in nanoseconds by the device's clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Timing {
    pub queued: u64,
    pub submitted: u64,
    pub started: u64,
    pub ended: u64,
}

impl Timing {
    /// Of a command that has just ended, by the host's clock.
    fn since(began: u64) -> Self {
        Self { queued: began, submitted: began, started: began, ended: now() }
    }

    pub fn submit(self) -> Duration {
        Duration::from_nanos(self.submitted.saturating_sub(self.queued))
    }

    pub fn wait(self) -> Duration {
        Duration::from_nanos(self.started.saturating_sub(self.queued))
    }

    pub fn run(self) -> Duration {
        Duration::from_nanos(self.ended.saturating_sub(self.started))
    }
}
