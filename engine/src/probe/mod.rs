//! Measures a machine: its links, its memories and its launches. `docs/probes.md` has the methods.

mod chase;
mod curve;
mod kernels;
mod levels;
mod links;
mod ranks;
mod sampling;
pub mod store;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::curve::{Curve, Distance, End, HostMemory, Level, Point, Rank, Test, Unit};
use self::kernels::Bench;
use self::links::Station;
pub use self::links::round_trip;
#[doc(hidden)]
pub use self::ranks::Ranks;
pub use self::store::Probe;
use crate::device::{self, Device, DeviceError, DeviceInfo, DeviceKind};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    pub devices: Vec<DeviceInfo>,
    /// Whether to take every size and OSU's counts, however long that takes.
    pub is_full: bool,
    /// All, if it is empty.
    pub tests: Vec<Test>,
    /// Of a message or a working set. Memory bandwidth may take eight times this.
    pub most_bytes: u64,
}

/// What a probe has to tell while it runs.
#[derive(Debug)]
#[non_exhaustive]
pub enum Finding {
    /// The id of a device, of two with an arrow between them, or words for a link between ranks.
    Begun(String),
    Measured(Curve),
    /// What could not be measured, and why. The rest goes on.
    Problem(String),
}

/// A probe under way.
struct Survey<'a> {
    plan: &'a Plan,
    tell: &'a mut dyn FnMut(Finding),
}

impl Plan {
    /// Far beyond most caches, and long enough for any bus to reach its speed.
    pub const MOST_BYTES: u64 = 256 << 20;

    pub fn new(devices: Vec<DeviceInfo>) -> Self {
        Self { devices, is_full: false, tests: Vec::new(), most_bytes: Self::MOST_BYTES }
    }

    /// Measures the host, each device, and the links between them and to `cpu`, where any job can go.
    pub fn run(&self, tell: &mut dyn FnMut(Finding)) {
        let mut survey = Survey { plan: self, tell };
        survey.attempt("host".into(), |survey| survey.measure(Test::GlobalLatency, chase::on_host));
        let mut stations = Vec::new();
        for info in &self.devices {
            survey.attempt(info.id.clone(), |survey| {
                let device = device::open(info)?;
                Bench::new(&device, self).measure(survey)?;
                let mut station = Station::new(device, self)?;
                station.measure(survey).map(|()| stations.push(station))
            });
        }
        let crosses = self.tests.is_empty() || self.tests.iter().any(|test| test.is_of_a_link());
        let cpu =
            device::discover().devices.iter().find(|it| it.kind == DeviceKind::Cpu && it.unusable.is_none());
        if let Some(cpu) = cpu.filter(|&cpu| crosses && !self.devices.contains(cpu)) {
            survey.attempt(cpu.id.clone(), |_| {
                Station::new(device::open(cpu)?, self).map(|it| stations.push(it))
            });
        }
        let mut rest = &mut stations[..];
        while let Some((one, others)) = rest.split_first_mut() {
            for other in others.iter_mut() {
                survey.attempt(format!("{} ↔ {}", one.end().id, other.end().id), |survey| {
                    one.measure_with(other, survey)
                });
            }
            rest = others;
        }
    }

    /// The largest power of two that is at most `times` the plan's limit, and leaves the device room.
    fn largest_on(&self, device: &DeviceInfo, times: u64) -> u64 {
        self.largest_within(device.max_buffer_bytes.min(device.memory_bytes / 16), times)
    }

    fn largest_within(&self, room: u64, times: u64) -> u64 {
        1 << self.most_bytes.saturating_mul(times).min(room).max(sampling::LEAST_LIMIT).ilog2()
    }

    pub fn wants(&self, test: Test) -> bool {
        self.tests.is_empty() || self.tests.contains(&test)
    }
}

impl Survey<'_> {
    fn attempt(&mut self, what: String, work: impl FnOnce(&mut Self) -> Result<(), DeviceError>) {
        (self.tell)(Finding::Begun(what.clone()));
        if let Err(error) = work(self) {
            (self.tell)(Finding::Problem(format!("{what}: {error}")));
        }
    }

    /// Does nothing unless the test is wanted.
    fn measure(
        &mut self,
        test: Test,
        make: impl FnOnce(&Plan) -> Result<Curve, DeviceError>,
    ) -> Result<(), DeviceError> {
        if self.plan.wants(test) {
            (self.tell)(Finding::Measured(make(self.plan)?));
        }
        Ok(())
    }
}

type Shared = Arc<dyn Device>;
