//! Moves a job to another device. All that is slow happens before the pause or after it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use clferry_protocol::DeviceSlot;

use super::errand::{Errand, Order};
use super::executor::{Contents, Versions};
use super::guest::Repertoire;
use super::job::{Job, Producer};
use super::prepare::{check_kernels, check_limits, furnish};
use super::telemetry::Telemetry;
use crate::device::{DeviceError, DeviceInfo, ids, transfer};
use crate::event::{Direction, Migration};
use crate::launch::{Itinerary, Launcher};
use crate::workload::Plan;

/// Copying ahead is given up if it falls a second behind this rate, as where a driver lends its memory only
/// between kernels.
const SLOWEST_BYTES_PER_S: f64 = 100e6;

/// What getting a target ready needs to know, taken so that the job can run on meanwhile.
pub struct Preparation {
    /// It moves, with those that share its device.
    slot: DeviceSlot,
    target: DeviceInfo,
    /// The target, if steps already run there.
    open: Option<Arc<Launcher>>,
    /// Launches that may be cut when the job moves.
    itineraries: Vec<Itinerary>,
    code: Code,
    buffers: Vec<Contents>,
    telemetry: Arc<Telemetry>,
}

enum Code {
    /// With the slots that move.
    Workload(Arc<Plan>, Vec<DeviceSlot>),
    Program(Repertoire),
}

/// A device with the job's kernels built and its memory in place.
pub struct Target {
    slot: DeviceSlot,
    launcher: Arc<Launcher>,
    took: Duration,
    /// The buffers as they were when the preparation began.
    seen: Versions,
    copied: Versions,
}

/// Copies buffers to a target while the job runs, in the hope that they stay as they are.
pub struct CopyAhead {
    target: Target,
    buffers: Vec<Contents>,
    telemetry: Arc<Telemetry>,
}

/// Why a buffer is left for the pause, where a device's error will show again.
struct Left;

impl From<DeviceError> for Left {
    fn from(_: DeviceError) -> Self {
        Self
    }
}

/// A migration whose job has not been seen to run again yet.
pub struct Arrival {
    report: Migration,
    paused_at: Instant,
    source: Arc<Launcher>,
}

impl Preparation {
    /// Refuses a target whose limits are too low.
    pub fn new(job: &Job, slot: DeviceSlot, target: &DeviceInfo) -> Result<Self, DeviceError> {
        let code = match &job.producer {
            Producer::Workload(walk) => {
                let slots = moving(job, slot, target);
                check_limits(&walk.plan, &slots, target)?;
                Code::Workload(walk.plan.clone(), slots)
            }
            Producer::Program(guest) => {
                guest
                    .needs(job.executor().contents_on(slot).map(|buffer| buffer.whole.size))
                    .check(target)?;
                Code::Program(guest.repertoire(job.executor().launcher(slot)))
            }
        };
        Ok(Self {
            slot,
            target: target.clone(),
            open: job.executor().find(&target.uuid).cloned(),
            itineraries: job.executor().launcher(slot).itineraries(),
            code,
            buffers: job.executor().contents_on(slot).collect(),
            telemetry: job.telemetry.clone(),
        })
    }

    pub fn run(self) -> Result<Target, DeviceError> {
        let began = Instant::now();
        let _busy = self.telemetry.begin(format!("preparing {}", self.target.id), 0);
        let launcher = self.open.map_or_else(|| Launcher::open(&self.target), Ok)?;
        let device = launcher.device();
        match &self.code {
            Code::Workload(plan, slots) => {
                if !launcher.has(ids::WORKLOAD) {
                    launcher.build(ids::WORKLOAD, plan.program())?;
                }
                check_kernels(plan, slots, &**device)?
            }
            Code::Program(repertoire) => repertoire.build(&launcher)?,
        }
        self.buffers
            .iter()
            .try_for_each(|Contents { whole, .. }| device.allocate(whole.allocation, whole.size))?;
        // Only now, since code may depend on how large the buffers are.
        match &self.code {
            Code::Workload(plan, slots) => {
                slots.iter().try_for_each(|&slot| furnish(plan, slot, &launcher))?
            }
            Code::Program(repertoire) => repertoire.foresee(&launcher),
        }
        // A failure matters only if that launch is still under way at the move, which then meets it again.
        self.itineraries.iter().for_each(|itinerary| _ = launcher.expect(itinerary));
        let seen = self.buffers.iter().map(|buffer| (buffer.whole.allocation, buffer.version)).collect();
        Ok(Target { slot: self.slot, launcher, took: began.elapsed(), seen, copied: Versions::new() })
    }
}

impl Target {
    pub fn id(&self) -> &str {
        &self.launcher.device().info().id
    }

    fn contents<'a>(&self, job: &'a Job) -> impl Iterator<Item = Contents> + use<'a> {
        job.executor().contents_on(self.slot)
    }

    /// Picks the buffers that have not changed during the preparation.
    pub fn copy_ahead(self, job: &Job) -> CopyAhead {
        // Where steps already run, the job itself writes to the target's buffers.
        let is_in_use = job.executor().find(&self.launcher.device().info().uuid).is_some();
        let is_still =
            |buffer: &Contents| !is_in_use && buffer.is_among(&self.seen) && !buffer.is_being_written;
        let buffers = self.contents(job).filter(is_still).collect();
        CopyAhead { target: self, buffers, telemetry: job.telemetry.clone() }
    }

    /// Moves a job whose executor has been idle since `paused_at`. After an error it is where it was.
    pub fn receive(self, job: &mut Job, paused_at: Instant) -> Result<Arrival, DeviceError> {
        let size = |buffer: Contents| buffer.whole.size;
        let report = Migration {
            from: job.executor().device(self.slot).info().id.clone(),
            aside: self.slot != DeviceSlot::HOME,
            rank: job.part().map(|_| 0),
            to: self.id().to_owned(),
            bytes: self.contents(job).map(size).sum(),
            live_bytes: self.contents(job).filter(|buffer| buffer.is_among(&self.copied)).map(size).sum(),
            in_kernel: job.executor().has_flights(),
            prepare_s: self.took.as_secs_f64(),
            device: self.launcher.device().info().clone(),
            ..Migration::default()
        };
        let busy = job.telemetry.begin(format!("moving to {}", report.to), report.bytes - report.live_bytes);
        let slots = moving(job, self.slot, &report.device);
        // A program may have released some meanwhile.
        let released =
            self.seen.keys().filter(|&&id| job.executor().size_of(id) == 0 && job.walk().is_none());
        released.for_each(|&id| self.launcher.device().free(id));
        let source = job.stream.executor.rebind(&slots, self.launcher, &self.copied, &busy)?;
        drop(busy);
        job.choose_anew();
        Ok(Arrival { report, paused_at, source })
    }
}

impl CopyAhead {
    pub fn run(self, errand: &Errand) -> Target {
        let Self { mut target, buffers, telemetry } = self;
        let (began, done) = (Instant::now(), AtomicU64::new(0));
        let total = buffers.iter().map(|buffer| buffer.whole.size).sum();
        let busy = telemetry.begin(format!("copying ahead to {}", target.id()), total);
        let on_piece = |bytes| {
            busy.advance(bytes);
            errand.device_answered();
            let due_s = 1.0 + done.fetch_add(bytes, Ordering::Relaxed) as f64 / SLOWEST_BYTES_PER_S;
            let is_late = began.elapsed().as_secs_f64() > due_s;
            if is_late || errand.is_held_up() || errand.has(Order::Hurry) { Err(Left) } else { Ok(()) }
        };
        for Contents { whole, device, version, .. } in buffers {
            let copy = || transfer::between(&*device, &**target.launcher.device(), whole, on_piece);
            let Ok((left, arrived)) = errand.at_device(copy) else { break };
            telemetry.moved(Direction::ToHost, &left);
            telemetry.moved(Direction::ToDevice, &arrived);
            target.copied.insert(whole.allocation, version);
        }
        Target { took: target.took + began.elapsed(), ..target }
    }
}

impl Arrival {
    /// Ends the pause, which includes whatever a driver leaves until the first launch.
    /// Gives the source device, to be released off the job's thread.
    pub fn complete(self) -> (Migration, Arc<Launcher>) {
        (Migration { pause_s: self.paused_at.elapsed().as_secs_f64(), ..self.report }, self.source)
    }
}

/// A slot and those that share its device, but for placed tasks that the target cannot run.
fn moving(job: &Job, first: DeviceSlot, target: &DeviceInfo) -> Vec<DeviceSlot> {
    let mut slots = job.executor().sharing(first);
    let has_tasks = |slot| job.walk().is_some_and(|walk| walk.plan.needs(slot).tasks);
    slots.retain(|&slot| slot == first || target.runs_tasks() || !has_tasks(slot));
    slots
}
