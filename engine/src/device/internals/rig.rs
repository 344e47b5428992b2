//! A workload on one device, with each launch waited for and timed.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use clferry_compiler::cpu::Strategy;
use clferry_compiler::{Clang, emit_opencl};
use clferry_protocol::{AllocationId, DeviceSlot, Program, View, Work};
use serde::{Deserialize, Serialize};

use crate::device::cpu::{self, CpuDevice};
use crate::device::{self, Device, DeviceInfo, Queue, Toolchain, ids, read_interface, transfer};
use crate::launch::{Departure, Launcher};
use crate::workload::{Joint, Next, Plan, Position, Workload};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub struct Rig {
    device: Arc<dyn Device>,
    /// Only for [`Form::Stoppable`].
    launcher: Option<Arc<Launcher>>,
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

/// What the device is given.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    Original,
    /// What the OpenCL C back end makes of the original.
    Regenerated,
    /// The same as in a run.
    Stoppable,
}

impl Rig {
    pub fn new(workload: Workload, device: &DeviceInfo, form: Form) -> Result<Self> {
        let launcher = (form == Form::Stoppable).then(|| Launcher::open(device)).transpose()?;
        let plan = plan(workload)?;
        let device = launcher.as_ref().map_or_else(|| device::open(device), |it| Ok(it.device().clone()))?;
        for (id, buffer) in (0..).map(AllocationId).zip(plan.buffers()) {
            device.allocate(id, buffer.bytes)?;
        }
        let (program, samples) = (plan.workload().program(), plan.samples(&[DeviceSlot::HOME]));
        match &launcher {
            Some(launcher) => {
                launcher.build(ids::WORKLOAD, program).and_then(|()| launcher.foresee(&samples))?
            }
            None if form == Form::Regenerated => {
                let source = emit_opencl(&Clang::find()?, &program.source, &program.options)?;
                device.build(ids::WORKLOAD, &Program { source, options: String::new() })?;
            }
            None => device.build(ids::WORKLOAD, program)?,
        }
        Ok(Self { device, launcher, position: plan.start(), plan })
    }

    /// Runs the whole workload from its beginning.
    pub fn run(&mut self) -> Result<Vec<LaunchTime>> {
        let Self { device, launcher, plan, position } = self;
        for (id, buffer) in (0..).map(AllocationId).zip(plan.buffers()) {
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
                Next::Joint(Joint::Transpose(_)) => return Err("a rig does not transpose".into()),
                Next::Pace(_) | Next::Joint(_) => {}
                Next::Read(views) => {
                    for view in views {
                        device.read(view, &mut |bytes| answers.push(bytes.to_vec()))?;
                    }
                }
                Next::Work(_, work) => {
                    let began = Instant::now();
                    let on_device = match launcher {
                        Some(launcher) => launch(launcher, &work)?,
                        None => device.submit(Queue::Main, &work)?.wait()?.run(),
                    };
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

/// Gives the time on the device, which for a flight leaves out the gaps between its parts or slices.
fn launch(launcher: &Arc<Launcher>, work: &Work) -> Result<Duration> {
    let mut flight = match launcher.submit(Queue::Main, work)? {
        Departure::Whole(pending) => return Ok(pending.wait()?.run()),
        Departure::Flight(flight) => flight,
    };
    loop {
        flight.feed(None)?;
        match flight.patience(Instant::now()).unwrap_or_default() {
            Duration::ZERO => thread::yield_now(),
            patience => thread::sleep(patience),
        }
        if let Some(timing) = flight.reap(Instant::now())? {
            return Ok(timing.run());
        }
    }
}

/// How long a new `cpu` device with this cache takes from source to loaded code, for each launch of `kernel`.
pub fn cpu_build_time(workload: Workload, kernel: &str, cache_folder: &Path) -> Result<Duration> {
    let (plan, clang) = (plan(workload)?, Clang::find()?);
    let mut samples = plan.samples(&[DeviceSlot::HOME]);
    samples.retain(|launch| &*launch.kernel == kernel);
    let (began, toolchain) = (Instant::now(), Toolchain::new(clang, Some(cache_folder.into())));
    let device = CpuDevice::new(cpu::info(), toolchain.clone(), Strategy::Split)?;
    let launcher = Launcher::new(Arc::new(device), Ok(toolchain))?;
    launcher.build(ids::WORKLOAD, plan.workload().program())?;
    launcher.foresee(&samples)?;
    Ok(began.elapsed())
}

fn plan(workload: Workload) -> Result<Plan> {
    let interface = read_interface(workload.program())?;
    Ok(workload.plan(interface)?)
}
