//! The state of one run.

use std::collections::BTreeMap;

use clferry_engine::device::DeviceInfo;
use clferry_engine::event::{Activity, Event, Migration, Outcome, Placement, Rank, Start, State, Tick};

use super::{Incident, Lately, Recent, Sample, Totals, telemetry};
use crate::Stored;

/// A run without progress is flagged after this long, or after this many times its longest launch.
const STALL_S: f64 = 15.0;
const STALL_LAUNCHES: f64 = 4.0;
/// Time left is judged by the pace over this long.
const PACE_S: f64 = 30.0;
/// A run's own log never says which checkpoints retention took, so its list needs an end.
const CHECKPOINT_LIMIT: usize = 256;
/// Steps beyond this number are left out, so that no log makes the state grow without end.
const PLACEMENT_LIMIT: usize = 4096;
/// So are the paces on more devices than this.
const DEVICE_LIMIT: usize = 64;
/// A tick that begins within this of the last one's end follows it. A watcher may have missed some.
const TICK_SLACK_S: f64 = 0.05;
const LEAST_TIMED_S: f64 = 0.2;

/// A stretch of time that a run spent on one device, either running or paused.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Stint {
    pub device_id: String,
    pub device_uuid: String,
    pub from: f64,
    /// `None` while it lasts.
    pub to: Option<f64>,
    pub paused: bool,
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CheckpointState {
    pub stored: Stored,
    /// Every byte was checked and found intact.
    pub verified: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct RunState {
    pub name: String,
    pub state: State,
    /// The last start or restart, with a program's buffers as they are now.
    pub start: Start,
    /// Where it is, or last was.
    pub device: DeviceInfo,
    pub progress: Option<f64>,
    pub launches: u64,
    /// The kernel executing now.
    pub kernel: Option<String>,
    /// Within its launch, if that is a long one.
    pub launch_progress: Option<f64>,
    /// The id of that launch's device, if it is not the run's own.
    pub launch_device: Option<String>,
    pub queue_depth: u32,
    pub activity: Option<Activity>,
    /// The ids of the devices that hold each buffer.
    pub residency: BTreeMap<String, Vec<String>>,
    /// By step, the last decision since the run came to its device.
    pub placements: BTreeMap<usize, Placement>,
    /// By rank, if it has several.
    pub ranks: Vec<Rank>,
    /// The figures before those.
    pub ranks_before: Vec<Rank>,
    /// Over all ticks. Work that was done again after a restart counts again.
    pub totals: Totals,
    /// Since it last came to a device.
    pub here: Totals,
    pub lately: Lately,
    pub samples: Recent<Sample, 1200>,
    pub stints: Recent<Stint, 256>,
    pub incidents: Recent<Incident, 512>,
    pub migrations: Recent<Migration, 16>,
    /// Oldest first.
    pub checkpoints: Vec<CheckpointState>,
    pub outcome: Option<Outcome>,
    /// The time of its first event.
    pub began: f64,
    /// The time of its last own event.
    pub last_heard: f64,
    last_advance: f64,
    /// What a migration would have to move in its pause, if the run has told.
    pub(crate) changing_bytes: Option<u64>,
    /// By a device's uuid, how far it got there while nothing disturbed it, and in how many seconds.
    advances: BTreeMap<String, (f64, f64)>,
    last_tick: f64,
}

impl RunState {
    pub(super) fn new(name: &str, t: f64) -> Self {
        Self { name: name.to_owned(), began: t, last_heard: t, last_advance: t, ..Self::default() }
    }

    /// Tells whether the event was news. An end can be reported both by the run and by its watchers.
    pub(super) fn apply(&mut self, t: f64, event: &Event) -> bool {
        match event {
            Event::Started(start) => self.started(t, start),
            Event::Tick(tick) => self.tick(t, tick),
            Event::Paused => {
                // What a cut launch writes is not copied ahead.
                self.changing_bytes = self.launch_progress.map_or(Some(0), |_| self.changing_bytes);
                self.go_on(t, State::Paused);
            }
            Event::Resumed => self.go_on(t, State::Running),
            Event::Checkpointed(summary) => {
                self.activity = None;
                self.checkpoints.retain(|known| known.stored.summary.id != summary.id);
                let stored = Stored { summary: summary.clone(), problem: None };
                self.checkpoints.push(CheckpointState { stored, verified: false });
                self.checkpoints.drain(..self.checkpoints.len().saturating_sub(CHECKPOINT_LIMIT));
            }
            Event::Migrated(migration) => {
                self.migrations.push(Migration::clone(migration));
                if !migration.aside {
                    self.arrive(t, &migration.device, self.state);
                }
            }
            Event::Placed(placement) => self.place(placement),
            Event::Ranks(news) => self.ranks_before = std::mem::replace(&mut self.ranks, news.ranks.clone()),
            Event::Ended(outcome) => {
                self.ranks.clone_from(&outcome.ranks);
                outcome.placements.iter().for_each(|placement| self.place(placement));
                let is_news = self.state != outcome.state || self.outcome.as_ref() != Some(outcome);
                self.progress = outcome.progress.or(self.progress);
                self.outcome = Some(Outcome::clone(outcome));
                if self.device.id.is_empty() {
                    self.device.id.clone_from(&outcome.device);
                }
                self.end(t, outcome.state);
                self.last_heard = t;
                return is_news;
            }
            Event::Lost => {
                let is_news = self.state.is_live();
                if is_news {
                    // It was last known to work when it was last heard, unless it had no reason to speak.
                    self.end(if self.state == State::Paused { t } else { self.last_heard }, State::Lost);
                }
                return is_news;
            }
            _ => {}
        }
        self.last_heard = t;
        true
    }

    fn started(&mut self, t: f64, start: &Start) {
        self.close_stint(self.last_heard);
        self.start = start.clone();
        (self.ranks, self.ranks_before) = Default::default();
        (self.last_tick, self.changing_bytes) =
            (t, (start.paused && start.checkpoint.is_none()).then_some(0));
        (self.progress, self.launches, self.outcome) = (start.progress, start.launches, None);
        self.arrive(t, &start.device, if start.paused { State::Paused } else { State::Running });
    }

    fn arrive(&mut self, t: f64, device: &DeviceInfo, state: State) {
        self.device = device.clone();
        (self.here, self.lately, self.placements) = Default::default();
        let holders = || vec![device.id.clone()];
        self.residency = self.start.buffers.iter().map(|buffer| (buffer.name.clone(), holders())).collect();
        self.go_on(t, state);
    }

    fn place(&mut self, placement: &Placement) {
        if placement.step <= PLACEMENT_LIMIT {
            self.placements.insert(placement.step, placement.clone());
        }
    }

    fn go_on(&mut self, t: f64, state: State) {
        self.end(t, state);
        self.last_advance = t;
        let (device_id, device_uuid) = (self.device.id.clone(), self.device.uuid.clone());
        self.stints.push(Stint { device_id, device_uuid, from: t, to: None, paused: state == State::Paused });
    }

    fn end(&mut self, t: f64, state: State) {
        self.close_stint(t);
        (self.state, self.kernel, self.queue_depth, self.activity) = (state, None, 0, None);
        self.launch_progress = None;
        if !state.is_live() {
            self.residency.clear();
        }
    }

    fn close_stint(&mut self, t: f64) {
        if let Some(stint) = self.stints.last_mut() {
            stint.to.get_or_insert(t);
        }
    }

    fn tick(&mut self, t: f64, tick: &Tick) {
        let progress = tick.progress.or(self.progress);
        let has_moved =
            (tick.launches, progress, &tick.activity) != (self.launches, self.progress, &self.activity);
        // A launch may take hours, and tell nothing of its progress.
        if has_moved || tick.kernel.is_some() {
            self.last_advance = t;
        }
        self.time_advance(t, tick);
        if self.state != State::Paused {
            self.changing_bytes = tick.changing_bytes;
        }
        (self.progress, self.launches, self.queue_depth) = (progress, tick.launches, tick.queue_depth);
        self.kernel.clone_from(&tick.kernel);
        self.launch_progress = tick.launch_progress;
        self.launch_device.clone_from(&tick.launch_device);
        self.activity.clone_from(&tick.activity);
        if let Some(residency) = &tick.residency {
            self.residency.clone_from(residency);
        }
        if let Some(buffers) = &tick.buffers {
            self.start.buffers.clone_from(buffers);
        }
        self.totals.add(t, tick);
        self.here.add(t, tick);
        let kernels = telemetry::together(&tick.kernels);
        self.lately.add(t, &kernels);
        self.samples.push(Sample::of(t, tick, &kernels));
    }

    /// A program tells no progress, so its launches count instead.
    fn time_advance(&mut self, t: f64, tick: &Tick) {
        let follows_last = (t - tick.span_s - std::mem::replace(&mut self.last_tick, t)).abs() < TICK_SLACK_S;
        let is_of_this_stint =
            self.stints.last().is_some_and(|it| !it.paused && it.from < t - tick.span_s + TICK_SLACK_S);
        let is_undisturbed =
            follows_last && is_of_this_stint && self.activity.is_none() && tick.activity.is_none();
        if is_undisturbed
            && (self.advances.len() < DEVICE_LIMIT || self.advances.contains_key(&self.device.uuid))
        {
            let (way, seconds) = self.advances.entry(self.device.uuid.clone()).or_default();
            let launches = tick.launches.saturating_sub(self.launches) as f64;
            *way += tick.progress.map_or(launches, |progress| progress - self.progress.unwrap_or(0.0));
            *seconds += tick.span_s;
        }
    }

    /// How far it gets in a second on the device with this uuid, if it has been there for long enough.
    pub(crate) fn pace_on(&self, uuid: &str) -> Option<f64> {
        let &(way, seconds) = self.advances.get(uuid)?;
        (way > 0.0 && seconds >= LEAST_TIMED_S).then(|| way / seconds)
    }

    pub(super) fn list_checkpoints(&mut self, listed: &[Stored]) {
        let before = std::mem::take(&mut self.checkpoints);
        let state = |stored: &Stored| {
            // Listing reads no chunks, so it knows less than an earlier verification.
            let known = before
                .iter()
                .find(|known| known.stored.summary == stored.summary && stored.problem.is_none());
            known.cloned().unwrap_or_else(|| CheckpointState { stored: stored.clone(), verified: false })
        };
        self.checkpoints = listed.iter().map(state).collect();
    }

    /// The samples of the last `seconds` that belong to the present stint, newest first.
    fn latest(&self, seconds: f64) -> impl Iterator<Item = &Sample> + Clone {
        let since = self.stints.last().map_or(0.0, |stint| stint.from).max(self.last_heard - seconds);
        self.samples.iter().rev().take_while(move |sample| sample.t >= since)
    }

    /// Seconds to go, at the recent pace on this device.
    pub fn time_left(&self) -> Option<f64> {
        let pace_over = |seconds| {
            let mut samples = self.latest(seconds);
            let (newest, oldest) = (samples.next()?, samples.last()?);
            Some((newest.progress? - oldest.progress?) / (newest.t - oldest.t)).filter(|pace| *pace > 0.0)
        };
        // Long launches may show no progress within the shorter time.
        let pace = pace_over(PACE_S).or_else(|| pace_over(f64::INFINITY))?;
        (self.state == State::Running).then_some((1.0 - self.progress?).max(0.0) / pace)
    }

    /// The part of the last few seconds in which its kernels executed.
    pub fn busy(&self) -> Option<f64> {
        let (busy, span) =
            self.latest(5.0).fold((0.0, 0.0), |sum, tick| (sum.0 + tick.busy_s, sum.1 + tick.span_s));
        (self.state == State::Running && busy > 0.0 && span > 0.0).then(|| f64::from(busy / span).min(1.0))
    }

    /// For how long a running run has neither made progress nor been heard to execute a kernel,
    /// if that is unusually long for it.
    pub fn stalled_for(&self, now: f64) -> Option<f64> {
        let idle = now - self.last_advance;
        let longest =
            || self.here.kernels.values().filter_map(|times| times.run.quantile(1.0)).fold(0.0, f64::max);
        // A program may work on the host for any time.
        let should_advance = self.state == State::Running && self.start.program.is_empty();
        (should_advance && idle > STALL_S && idle > STALL_LAUNCHES * longest()).then_some(idle)
    }

    /// Whether steps run on other devices than its own.
    pub fn spans_devices(&self) -> bool {
        self.own_device_ids().any(|id| *id != self.device.id)
    }

    /// Whether all its time goes to its own device, so that this device's speed is the job's.
    pub fn has_one_device(&self) -> bool {
        !self.spans_devices() && self.ranks.is_empty()
    }

    fn own_device_ids(&self) -> impl Iterator<Item = &String> {
        self.residency.values().flatten().chain(self.placements.values().map(|placement| &placement.device))
    }

    /// Where it has buffers or steps, or ranks on the node of rank 0.
    pub(super) fn device_ids(&self) -> impl Iterator<Item = &String> {
        self.own_device_ids().chain(self.ranks_here().map(|rank| &rank.device))
    }

    fn ranks_here(&self) -> impl Iterator<Item = &Rank> {
        self.ranks.iter().filter(|rank| rank.node == self.ranks[0].node)
    }

    /// The size of the buffers that it holds on its own device. Of several ranks, that is rank 0's.
    pub fn resident_bytes(&self) -> u64 {
        self.ranks.first().and_then(|rank| rank.held_bytes).unwrap_or_else(|| self.bytes_on(&self.device.id))
    }

    /// The size of the buffers that it holds on the device with this id.
    pub fn bytes_on(&self, id: &str) -> u64 {
        if self.ranks.iter().any(|rank| rank.held_bytes.is_some()) {
            let there = self.ranks_here().filter(|rank| rank.device == id);
            return there.filter_map(|rank| rank.held_bytes).fold(0, u64::saturating_add);
        }
        let is_there =
            |name| self.residency.get(name).is_some_and(|holders| holders.iter().any(|it| it == id));
        let there = self.start.buffers.iter().filter(|buffer| is_there(&buffer.name));
        there.fold(0, |total, buffer| total.saturating_add(buffer.bytes))
    }
}
