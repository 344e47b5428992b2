//! Sums up what a run does, so that its log grows with time and not with commands.

use std::collections::BTreeMap;
use std::mem;

use parking_lot::Mutex;

use super::window::Label;
use crate::device::Timing;
use crate::device::transfer::Moved;
use crate::event::{Activity, Direction, Histogram, KernelTimes, KernelTotal, Tick};
use crate::workload::BufferInfo;

#[derive(Default)]
pub struct Telemetry {
    gathered: Mutex<Gathered>,
    /// By the order in which they began.
    activities: Mutex<BTreeMap<u64, Activity>>,
}

#[derive(Default)]
struct Gathered {
    /// The next tick, so far. Its `kernels` are summed up when it is taken.
    tick: Tick,
    /// The depth of the queue now.
    depth: u32,
    /// Whether a launch of that tick has ended on another device than the run's own.
    was_away: bool,
    /// Each kernel's execution times since the job began.
    totals: BTreeMap<String, Histogram>,
}

impl Telemetry {
    /// Goes on from a checkpoint's totals.
    pub fn restore(&self, totals: BTreeMap<String, Histogram>) {
        let mut gathered = self.gathered.lock();
        gathered.tick.launches = totals.values().map(Histogram::count).sum();
        gathered.totals = totals;
    }

    pub fn ended(&self, label: &Label, timing: Timing, device: &str, is_away: bool) {
        match label {
            Label::OnDevice { bytes } => {
                self.moved(
                    Direction::OnDevice,
                    &Moved { bytes: *bytes, elapsed: timing.run(), pieces: vec![timing] },
                );
            }
            Label::Kernel(name) => {
                let Gathered { tick, was_away, totals, .. } = &mut *self.gathered.lock();
                tick.launches += 1;
                *was_away |= is_away;
                let kernels = tick.kernels_by_device.entry(device.into()).or_default();
                let times = kernels.entry(name.to_string()).or_default();
                times.submit_ns += timing.submit().as_nanos() as u64;
                times.wait.record(timing.wait().as_secs_f64());
                times.run.record(timing.run().as_secs_f64());
                totals.entry(name.to_string()).or_default().record(timing.run().as_secs_f64());
            }
        }
    }

    pub fn moved(&self, direction: Direction, moved: &Moved) {
        let mut gathered = self.gathered.lock();
        let transfers = gathered.tick.transfers.entry(direction).or_default();
        transfers.bytes += moved.bytes;
        transfers.busy_s += moved.elapsed.as_secs_f64();
        moved
            .pieces
            .iter()
            .for_each(|piece| transfers.latency.record((piece.wait() + piece.run()).as_secs_f64()));
    }

    pub fn set_queue(&self, depth: usize, head: Option<&Label>, progress: Option<f64>) {
        let Gathered { tick, depth: now, .. } = &mut *self.gathered.lock();
        *now = depth as u32;
        tick.queue_depth = tick.queue_depth.max(*now);
        tick.progress = progress;
        tick.kernel = match head {
            Some(Label::Kernel(name)) => Some(name.to_string()),
            _ => None,
        };
    }

    pub fn set_launch(&self, progress: Option<f64>, away_on: Option<String>) {
        let tick = &mut self.gathered.lock().tick;
        (tick.launch_progress, tick.launch_device) = (progress, away_on);
    }

    pub fn set_changing(&self, bytes: u64) {
        self.gathered.lock().tick.changing_bytes = Some(bytes);
    }

    pub fn set_residency(&self, residency: BTreeMap<String, Vec<String>>, buffers: Option<Vec<BufferInfo>>) {
        let tick = &mut self.gathered.lock().tick;
        (tick.residency, tick.buffers) = (Some(residency), buffers);
    }

    /// Where the job stands, without what has been gathered.
    pub fn glance(&self) -> Tick {
        Tick { activity: self.activity(), ..standing(&self.gathered.lock().tick) }
    }

    /// All that was gathered since the last call.
    pub fn take_tick(&self, span_s: f64) -> Tick {
        let (mut tick, was_away) = {
            let Gathered { tick, depth, was_away, .. } = &mut *self.gathered.lock();
            (mem::replace(tick, Tick { queue_depth: *depth, ..standing(tick) }), mem::take(was_away))
        };
        for (name, times) in tick.kernels_by_device.values_mut().flatten() {
            *times = KernelTimes { wait: times.wait.coarse(), run: times.run.coarse(), ..*times };
            tick.kernels.entry(name.clone()).or_default().merge(times);
        }
        if !was_away {
            tick.kernels_by_device.clear();
        }
        tick.transfers.values_mut().for_each(|transfers| transfers.latency = transfers.latency.coarse());
        Tick { span_s, activity: self.activity(), ..tick }
    }

    pub fn histograms(&self) -> BTreeMap<String, Histogram> {
        self.gathered.lock().totals.clone()
    }

    pub fn totals(&self) -> BTreeMap<String, KernelTotal> {
        let total = |times: &Histogram| KernelTotal {
            launches: times.count(),
            median_s: times.quantile(0.5).unwrap_or_default(),
            total_s: times.sum_s(),
        };
        self.gathered.lock().totals.iter().map(|(name, times)| (name.clone(), total(times))).collect()
    }

    /// Shows `what` as the run's activity until the result is dropped.
    pub fn begin(&self, what: impl Into<String>, total_bytes: u64) -> Busy<'_> {
        let mut activities = self.activities.lock();
        let key = activities.last_key_value().map_or(0, |(key, _)| key + 1);
        activities.insert(key, Activity { what: what.into(), done_bytes: 0, total_bytes });
        Busy { telemetry: self, key }
    }

    pub fn activity(&self) -> Option<Activity> {
        self.activities.lock().values().next_back().cloned()
    }
}

fn standing(tick: &Tick) -> Tick {
    let Tick { progress, launch_progress, launches, queue_depth, changing_bytes, .. } = *tick;
    let (kernel, launch_device) = (tick.kernel.clone(), tick.launch_device.clone());
    Tick {
        progress,
        launch_progress,
        launches,
        queue_depth,
        kernel,
        launch_device,
        changing_bytes,
        ..Tick::default()
    }
}

pub struct Busy<'a> {
    telemetry: &'a Telemetry,
    key: u64,
}

impl Busy<'_> {
    pub fn advance(&self, bytes: u64) {
        self.telemetry.activities.lock().entry(self.key).and_modify(|activity| activity.done_bytes += bytes);
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.telemetry.activities.lock().remove(&self.key);
    }
}
