//! How much work to give a device at a time. Work is counted in the compiler's units: about one instruction of
//! one work-item.
//!
//! Only bounds that the compiler has proven say that work is short. Measurements merely tune the rate, up to one
//! that the device could plausibly reach.

use std::collections::HashMap;
use std::env;
use std::sync::Arc;
use std::time::Duration;

use clferry_compiler::stop::STRIP;
use clferry_protocol::{Launch, ProgramId};

use super::grid::Grid;
use crate::device::{DeviceError, DeviceInfo, DeviceKind};

/// Well below any display watchdog, and long enough that ending a slice costs nothing.
const SLICE: Duration = Duration::from_millis(500);
/// Where a slice's end is the only way to stop, or to let another group run.
const SHORT_SLICE: Duration = Duration::from_millis(15);
const SHORTEST_SLICE: Duration = Duration::from_millis(1);
/// A driver that takes longer than this to act on the flag is taken to hide it.
const LONGEST_LAG: Duration = Duration::from_millis(200);
/// A generous guess at how long a flight takes to stop.
const LANDING: Duration = Duration::from_millis(100);
/// Of a GPU's multiprocessor.
const RESIDENT_ITEMS: u64 = 2048;
const RESIDENT_GROUPS: u64 = 32;
/// On a GPU, a part's last groups leave it idle. That matters once a work-item does more than this.
const MOST_WORK_IN_GPU_PARTS: u64 = 4096;
/// Elsewhere. Above this the gate costs nothing, and a part can take far longer than those before it.
const MOST_WORK_IN_PARTS: u64 = 1024;
/// A GPU's work-item takes about a millisecond for this.
const MOST_WORK_IN_BRIEF_LAUNCHES: u64 = 1 << 19;

/// What `CLFERRY_STOPS` asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stops {
    Flag,
    /// No buffer is written while a kernel runs.
    Budget,
    /// A drill: a mark in every iteration of every loop, and a stop at every mark.
    Everywhere,
    /// Drivers get the original source.
    Launches,
}

pub struct Tempo {
    pub stops: Stops,
    /// The longest that a flight has taken to stop, or would have.
    pub landing: Duration,
    /// Whether a running kernel is believed to see the flag.
    hears: bool,
    slice: Duration,
    kind: DeviceKind,
    units: u64,
    /// Work in a second, by program and kernel.
    rates: HashMap<ProgramId, HashMap<Arc<str>, f64>>,
}

impl Tempo {
    pub fn from_env(device: &DeviceInfo) -> Result<Self, DeviceError> {
        let setting = |name| env::var_os(name).unwrap_or_default().to_string_lossy().trim().to_owned();
        let unusable = |reason| DeviceError::Unusable { device: device.id.clone(), reason };
        let stops = match &*setting("CLFERRY_STOPS") {
            "" | "flag" => Stops::Flag,
            "budget" => Stops::Budget,
            "everywhere" => Stops::Everywhere,
            "launches" => Stops::Launches,
            other => {
                return Err(unusable(format!(
                    "CLFERRY_STOPS is `flag`, `budget`, `everywhere` or `launches`, not {other:?}"
                )));
            }
        };
        let slice = match &*setting("CLFERRY_SLICE") {
            "" => SLICE,
            text => humantime::parse_duration(text)
                .ok()
                .filter(|&slice| slice >= SHORTEST_SLICE)
                .ok_or_else(|| {
                    unusable(format!("CLFERRY_SLICE is a time of at least 1ms, such as 100ms, not {text:?}"))
                })?,
        };
        let hears = stops == Stops::Flag && (device.host_memory || device.platform.contains("NVIDIA"));
        let units = device.compute_units.max(1).into();
        Ok(Self { stops, landing: LANDING, hears, slice, kind: device.kind, units, rates: HashMap::new() })
    }

    pub fn is_gpu(&self) -> bool {
        self.kind == DeviceKind::Gpu
    }

    /// The most groups that run at once.
    pub fn width(&self, grid: &Grid) -> u64 {
        self.units * if self.is_gpu() { (RESIDENT_ITEMS / grid.items()).clamp(1, RESIDENT_GROUPS) } else { 1 }
    }

    /// Whether a launch ends so soon that nobody need cut it.
    pub fn is_short(&self, launch: &Launch, work: u64, grid: &Grid) -> bool {
        grid.count() <= 2 * self.groups_a_part(launch, work, grid)
    }

    /// Whether it does so although its loops are long. On a GPU, waiting for each slice would cost it dearly.
    pub fn is_brief(&self, work: u64, grid: &Grid) -> bool {
        let seconds = work as f64 * grid.count() as f64 * grid.items() as f64 / self.plausible_rates().0;
        self.is_gpu() && work <= MOST_WORK_IN_BRIEF_LAUNCHES && seconds <= self.part().as_secs_f64()
    }

    pub fn suits_parts(&self, work: u64) -> bool {
        work <= if self.is_gpu() { MOST_WORK_IN_GPU_PARTS } else { MOST_WORK_IN_PARTS }
    }

    /// Two parts are on the device at a time.
    pub fn part(&self) -> Duration {
        Duration::from_micros(if self.is_gpu() { 1500 } else { 10_000 }).min(self.slice)
    }

    pub fn groups_a_part(&self, launch: &Launch, work: u64, grid: &Grid) -> u64 {
        let known = self.rates.get(&launch.program).and_then(|rates| rates.get(&launch.kernel));
        let rate = known.copied().unwrap_or_else(|| self.plausible_rates().0);
        let groups = rate * self.part().as_secs_f64() / (work.max(1) as f64 * grid.items() as f64);
        (groups.min(1e18) as u64).max(1).next_multiple_of(self.width(grid))
    }

    pub fn learn_rate(&mut self, launch: &Launch, work: f64, took: Duration) {
        let (usual, peak) = self.plausible_rates();
        let rate =
            self.rates.entry(launch.program).or_default().entry(launch.kernel.clone()).or_insert(usual);
        *rate = (work / took.as_secs_f64().max(1e-6)).min(*rate * 4.0).min(peak);
    }

    pub fn forget(&mut self, program: ProgramId) {
        self.rates.remove(&program);
    }

    /// How long a slice should last, and whether the flag ends it. Or else its budget must.
    pub fn slice(&self, may_wait: bool) -> (Duration, bool) {
        (if self.hears && !may_wait { self.slice } else { self.slice.min(SHORT_SLICE) }, self.hears)
    }

    /// A first guess at how long a work-item takes from one mark to the next.
    pub fn mark_time(&self, grid: &Grid) -> f64 {
        STRIP as f64 * (self.width(grid) * grid.items()) as f64 / self.plausible_rates().0
    }

    /// `lag` is the time from raising the flag until the slice had ended.
    pub fn learn_lag(&mut self, lag: Duration) {
        self.hears &= lag < LONGEST_LAG || self.kind == DeviceKind::Cpu;
    }

    pub fn learn_landing(&mut self, took: Duration) {
        self.landing = self.landing.max(took);
    }

    /// What code usually gets out of the device, and the most that is believed.
    fn plausible_rates(&self) -> (f64, f64) {
        let (usual, peak) = match self.kind {
            DeviceKind::Gpu => (1e11, 4e11),
            DeviceKind::Cpu => (4e9, 1e11),
            _ => (1e9, 2e10),
        };
        (usual * self.units as f64, peak * self.units as f64)
    }
}
