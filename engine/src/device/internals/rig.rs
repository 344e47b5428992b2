//! A workload on one device, with each launch waited for and timed.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_compiler::cpu::Strategy;
use clferry_compiler::{Clang, emit_opencl};
use clferry_protocol::{AllocationId, DeviceSlot, Program, ProgramId, View, Work};

use crate::device::cpu::{self, CpuDevice, Toolchain};
use crate::device::{self, Device, DeviceInfo, Queue, read_interface, transfer};
use crate::workload::{Next, Plan, Position, Workload};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PROGRAM: ProgramId = ProgramId(0);

pub struct Rig {
    device: Arc<dyn Device>,
    plan: Plan,
    position: Position,
}

pub struct LaunchTime {
    pub kernel: Arc<str>,
    /// From submitting it until the host knows that it has ended.
    pub round_trip: Duration,
    /// By the device's clock.
    pub on_device: Duration,
}

impl Rig {
    /// With `regenerate`, the device gets what the OpenCL C back end makes of the source.
    pub fn new(workload: Workload, device: &DeviceInfo, regenerate: bool) -> Result<Self> {
        let (device, plan) = (device::open(device)?, plan(workload)?);
        let mut program = plan.workload().program().clone();
        if regenerate {
            let source = emit_opencl(&Clang::find()?, &program.source, &program.options)?;
            program = Program { source, options: String::new() };
        }
        device.build(PROGRAM, &program)?;
        device.foresee(PROGRAM, &plan.ranges(&[DeviceSlot::HOME]))?;
        Ok(Self { device, position: plan.start(), plan })
    }

    /// Runs the whole workload from its beginning.
    pub fn run(&mut self) -> Result<Vec<LaunchTime>> {
        let Self { device, plan, position } = self;
        for (id, buffer) in (0..).map(AllocationId).zip(plan.buffers()) {
            device.allocate(id, buffer.bytes)?;
            device
                .submit(Queue::Main, &Work::Fill { to: View::whole(id, buffer.bytes), pattern: vec![0] })?
                .wait()?;
        }
        plan.load_inputs(&mut |to, data| -> Result<()> {
            Ok(transfer::write(&**device, to, data).map(drop)?)
        })?;
        *position = plan.start();
        let mut launches = Vec::new();
        loop {
            let mut answers = Vec::new();
            match plan.next(position)? {
                Next::Done => return Ok(launches),
                Next::Pace(_) => {}
                Next::Read(views) => {
                    for view in views {
                        device.read(view, &mut |bytes| answers.push(bytes.to_vec()))?;
                    }
                }
                Next::Work(_, work) => {
                    let began = Instant::now();
                    let on_device = device.submit(Queue::Main, &work)?.wait()?.run();
                    if let (round_trip, Work::Launch(launch)) = (began.elapsed(), work) {
                        launches.push(LaunchTime { kernel: launch.kernel, round_trip, on_device });
                    }
                }
            }
            plan.advance(position, &answers)?;
        }
    }

    /// Fails unless what [`Self::run`] left passes the workload's checks.
    pub fn verify(&self) -> Result<()> {
        let mut read = |from, into: &mut [u8]| -> Result<()> {
            Ok(transfer::read(&*self.device, from, into).map(drop)?)
        };
        let results = self.plan.finish(&self.position, tempfile::tempdir()?.path(), &mut read)?;
        let failed = results.checks.into_iter().find(|check| !check.passed);
        failed.map_or(Ok(()), |check| {
            Err(format!("a wrong result in {}: {}", check.buffer, check.detail).into())
        })
    }
}

/// How long a new `cpu` device with this cache takes from source to loaded code, for each launch of `kernel`.
pub fn cpu_build_time(workload: Workload, kernel: &str, cache_folder: &Path) -> Result<Duration> {
    let (plan, clang) = (plan(workload)?, Clang::find()?);
    let mut ranges = plan.ranges(&[DeviceSlot::HOME]);
    ranges.retain(|(name, _)| &**name == kernel);
    let began = Instant::now();
    let device =
        CpuDevice::new(cpu::info(), Toolchain::new(clang, Some(cache_folder.into())), Strategy::Split)?;
    device.build(PROGRAM, plan.workload().program())?;
    device.foresee(PROGRAM, &ranges)?;
    Ok(began.elapsed())
}

fn plan(workload: Workload) -> Result<Plan> {
    let interface = read_interface(workload.program())?;
    Ok(workload.plan(interface)?)
}
