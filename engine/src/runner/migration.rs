//! Moves a job to another device. All that is slow happens before the pause or after it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_protocol::{DeviceSlot, View};

use super::job::Job;
use super::prepare::{PROGRAM, check_kernels, check_limits, foresee};
use super::telemetry::Telemetry;
use crate::device::{self, Device, DeviceError, DeviceInfo};
use crate::event::Migration;
use crate::workload::Plan;

/// What getting a target ready needs to know, taken so that the job can run on meanwhile.
pub struct Preparation {
    target: DeviceInfo,
    /// The target, if steps already run there.
    open: Option<Arc<dyn Device>>,
    plan: Arc<Plan>,
    slots: Vec<DeviceSlot>,
    allocations: Vec<View>,
    telemetry: Arc<Telemetry>,
}

/// A device with the job's kernels built and its memory in place.
pub struct Target {
    device: Arc<dyn Device>,
    took: Duration,
}

/// A migration whose job has not been seen to run again yet.
pub struct Arrival {
    report: Migration,
    paused_at: Instant,
    source: Arc<dyn Device>,
}

impl Preparation {
    /// Refuses a target whose limits are too low.
    pub fn new(job: &Job, target: &DeviceInfo) -> Result<Self, DeviceError> {
        let slots = job.executor().sharing(DeviceSlot::HOME);
        check_limits(&job.plan, &slots, target)?;
        Ok(Self {
            target: target.clone(),
            open: job.executor().find(&target.uuid).cloned(),
            plan: job.plan.clone(),
            slots,
            allocations: at_home(job).collect(),
            telemetry: job.telemetry.clone(),
        })
    }

    pub fn run(self) -> Result<Target, DeviceError> {
        let began = Instant::now();
        let _busy = self.telemetry.begin(format!("preparing {}", self.target.id), 0);
        let device = match self.open {
            Some(device) => device,
            None => {
                let device = device::open(&self.target)?;
                device.build(PROGRAM, self.plan.workload().program())?;
                device
            }
        };
        check_kernels(&self.plan, &self.slots, &*device)?;
        self.allocations.iter().try_for_each(|whole| device.allocate(whole.allocation, whole.size))?;
        // Only now, since code may depend on how large the buffers are.
        foresee(&self.plan, &self.slots, &*device)?;
        Ok(Target { device, took: began.elapsed() })
    }
}

impl Target {
    pub fn id(&self) -> &str {
        &self.device.info().id
    }

    /// Moves a job whose executor is idle. After an error it is where it was.
    pub fn receive(self, job: &mut Job) -> Result<Arrival, DeviceError> {
        let paused_at = Instant::now();
        let report = Migration {
            from: job.home().id.clone(),
            to: self.id().to_owned(),
            bytes: at_home(job).map(|whole| whole.size).sum(),
            prepare_s: self.took.as_secs_f64(),
            device: self.device.info().clone(),
            ..Migration::default()
        };
        let busy = job.telemetry.begin(format!("moving to {}", report.to), report.bytes);
        let source = job.stream.executor.rebind(DeviceSlot::HOME, self.device, &busy)?;
        Ok(Arrival { report, paused_at, source })
    }
}

impl Arrival {
    /// Ends the pause, which includes whatever a driver leaves until the first launch.
    /// Gives the source device, to be released off the job's thread.
    pub fn complete(self) -> (Migration, Arc<dyn Device>) {
        (Migration { pause_s: self.paused_at.elapsed().as_secs_f64(), ..self.report }, self.source)
    }
}

fn at_home(job: &Job) -> impl Iterator<Item = View> {
    let here = job.executor().allocations().filter(|(_, device)| device.info().uuid == job.home().uuid);
    here.map(|(whole, _)| whole)
}
