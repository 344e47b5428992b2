//! A long launch under way. Whenever the device has nothing of it, it is suspended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_protocol::Launch;

use super::Launcher;
use super::groups::Groups;
use super::parts::Parts;
use super::route::{Route, Way};
use super::slices::Slices;
use super::suspended::Suspended;
use crate::device::{DeviceError, Stage, Timing};

pub struct Flight {
    launch: Launch,
    route: Route,
    log: Log,
    engine: Box<dyn Engine>,
}

/// How far the launch has come.
pub struct Log {
    /// Without those that are on the device.
    pub groups: Groups,
    /// In groups, as of the last part or slice that has ended.
    pub done: f64,
    /// Of the first part or slice.
    first: Option<Timing>,
    run: Duration,
    has_started: bool,
}

/// One way of giving a launch to a device a little at a time.
pub trait Engine: Send {
    /// Gives the device more, if it has room, and about `wanted` groups' worth at most.
    fn feed(&mut self, launch: &Launch, log: &mut Log, wanted: f64) -> Result<(), DeviceError>;

    /// Notes what has ended.
    fn reap(&mut self, launch: &Launch, log: &mut Log, now: Instant) -> Result<(), DeviceError>;

    /// How many parts or slices the device has.
    fn depth(&self) -> usize;

    /// How long to sleep before reaping again, if there is something to wait for.
    fn patience(&self, now: Instant) -> Option<Duration>;

    /// Has the device end soon what it has.
    fn interrupt(&mut self) -> Result<(), DeviceError> {
        Ok(())
    }

    /// The slots of the suspended groups, in their order.
    fn records(&self, _groups: &Groups) -> Result<Vec<u8>, DeviceError> {
        Ok(Vec::new())
    }
}

impl Log {
    /// Gives the timing if the part or slice has ended.
    pub fn note(&mut self, stage: Stage) -> Option<Timing> {
        self.has_started |= stage != Stage::Waiting;
        let Stage::Ended(timing) = stage else { return None };
        self.first.get_or_insert(timing);
        self.run += timing.run();
        Some(timing)
    }
}

impl Flight {
    pub(super) fn new(
        launcher: &Arc<Launcher>,
        launch: &Launch,
        from: &Suspended,
    ) -> Result<Self, DeviceError> {
        from.check(launch).map_err(|cause| DeviceError::Refused {
            device: launcher.device.info().id.clone(),
            action: format!("resume {}", launch.kernel),
            cause,
        })?;
        let engine: Box<dyn Engine> = match from.route.way {
            Way::Parts { work, .. } => Box::new(Parts::new(launcher, launch, &from.route, work)?),
            Way::Slices { .. } => Box::new(Slices::new(launcher, launch, from)?),
        };
        let mut groups = from.groups.clone();
        (0..).zip(&mut groups.suspended).for_each(|(slot, parked)| parked.slot = slot);
        let (done, run) = (from.done(), Duration::from_nanos(from.run_ns));
        let log = Log { groups, done, first: None, run, has_started: false };
        Ok(Self { launch: launch.clone(), route: from.route.clone(), log, engine })
    }

    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    /// Gives the device more, if it has room. It aims to go no further than `until`, a fraction of the launch.
    pub fn feed(&mut self, until: Option<f64>) -> Result<(), DeviceError> {
        let wanted = until.map_or(f64::INFINITY, |until| until * self.count() as f64 - self.log.done);
        self.engine.feed(&self.launch, &mut self.log, wanted)
    }

    /// Gives the timing of the whole launch once it has ended.
    pub fn reap(&mut self, now: Instant) -> Result<Option<Timing>, DeviceError> {
        self.engine
            .reap(&self.launch, &mut self.log, now)
            .map_err(|error| error.blaming(&self.launch.kernel))?;
        let first = self.log.first.unwrap_or_default();
        let whole = Timing { ended: first.started + self.log.run.as_nanos() as u64, ..first };
        Ok((self.depth() == 0 && self.log.groups.left() == 0).then_some(whole))
    }

    pub fn interrupt(&mut self) -> Result<(), DeviceError> {
        self.engine.interrupt()
    }

    pub fn depth(&self) -> usize {
        self.engine.depth()
    }

    pub fn patience(&self, now: Instant) -> Option<Duration> {
        self.engine.patience(now)
    }

    /// Whether this device has begun any of it.
    pub fn has_started(&self) -> bool {
        self.log.has_started
    }

    /// Its time on devices, as of the last part or slice that has ended.
    pub fn run(&self) -> Duration {
        self.log.run
    }

    /// From 0 to 1.
    pub fn progress(&self) -> f64 {
        self.log.done / self.count() as f64
    }

    /// The device must have nothing of the launch.
    pub fn suspended(&self) -> Result<Suspended, DeviceError> {
        Ok(Suspended {
            kernel: self.launch.kernel.clone(),
            count: self.count(),
            route: self.route.clone(),
            groups: self.log.groups.clone(),
            run_ns: self.log.run.as_nanos() as u64,
            records: self.engine.records(&self.log.groups)?,
        })
    }

    fn count(&self) -> u64 {
        self.route.grid(&self.launch).count()
    }
}
