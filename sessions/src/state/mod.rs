//! The one reducer. Its state is bounded however many records it is given, and depends on nothing else.

mod incident;
mod measures;
mod recent;
mod run;
mod telemetry;

use std::collections::BTreeMap;
use std::sync::Arc;

use clferry_engine::device::{DeviceInfo, MemoryLatency};
use clferry_engine::event::{self, Entry};

pub use incident::{Incident, IncidentKind};
pub use measures::Measures;
pub use recent::Recent;
pub use run::{CheckpointState, RunState, Stint};
pub use telemetry::{Lately, Percentiles, Sample, Totals};

use crate::{Device, Drill, Event, Reading, Record};

#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct DeviceState {
    pub info: DeviceInfo,
    pub evacuated: bool,
    /// In the host's last list of devices. Others are known from runs, or from an earlier list.
    pub listed: bool,
    /// Each with its time.
    pub readings: Recent<(f64, Reading), 300>,
    pub latencies: Recent<(f64, MemoryLatency), 300>,
}

/// What is known at one moment of a session. It is cheap to copy.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Session {
    /// The time of the first record.
    pub began: Option<f64>,
    /// The latest time of any record.
    pub now: f64,
    /// Where the watcher ran. A run's own log has none.
    pub host: Option<String>,
    /// Whether the host's devices have been listed.
    pub has_device_list: bool,
    /// The listed ones first, in their order.
    pub devices: Vec<DeviceState>,
    pub runs: BTreeMap<String, Arc<RunState>>,
    /// In the order in which they became known.
    pub journal: Recent<Incident, 1000>,
    /// The last word from a drill.
    pub drill: Option<Drill>,
    pub measures: Measures,
}

impl Session {
    pub fn apply(&mut self, record: &Record) {
        self.began.get_or_insert(record.t());
        self.now = self.now.max(record.t());
        match record {
            Record::Run(entry) => self.apply_entry(entry),
            Record::Watcher { t, event } => self.apply_event(*t, event),
        }
    }

    pub fn device(&self, uuid: &str) -> Option<&DeviceState> {
        self.devices.iter().find(|device| device.info.uuid == uuid)
    }

    /// The runs that have a process and are on the device with this uuid.
    pub fn runs_on<'a>(&'a self, uuid: &'a str) -> impl Iterator<Item = &'a RunState> + Clone {
        self.runs.values().map(Arc::as_ref).filter(move |run| run.state.is_live() && run.device.uuid == uuid)
    }

    /// As [`Self::runs_on`], and also those that have only buffers, steps or another rank on the device.
    pub fn runs_using<'a>(&'a self, device: &'a DeviceState) -> impl Iterator<Item = &'a RunState> {
        // Those are known by id, which means another device on another host.
        let is_local = |run: &RunState| device.listed && self.host.as_ref() == Some(&run.start.host);
        self.runs.values().map(Arc::as_ref).filter(|run| run.state.is_live()).filter(move |run| {
            run.device.uuid == device.info.uuid
                || is_local(run) && run.device_ids().any(|id| *id == device.info.id)
        })
    }

    fn apply_entry(&mut self, Entry { t, run: name, event, .. }: &Entry) {
        match event {
            event::Event::Started(start) => self.meet(&start.device),
            event::Event::Migrated(migration) => self.meet(&migration.device),
            event::Event::Latency(latency) => self.add_latency(*t, latency),
            _ => {}
        }
        let run = self.runs.entry(name.clone()).or_insert_with(|| Arc::new(RunState::new(name, *t)));
        let run = Arc::make_mut(run);
        if run.apply(*t, event)
            && let Some((kind, text)) = incident::of_run(event)
        {
            let incident = Incident {
                t: *t,
                kind,
                run: Some(name.clone()),
                device: Some(run.device.uuid.clone()),
                text,
            };
            run.incidents.push(incident.clone());
            self.journal.push(incident);
        }
    }

    fn apply_event(&mut self, t: f64, event: &Event) {
        match event {
            Event::Opened { host } => self.host = Some(host.clone()),
            Event::Closed => {}
            Event::Devices { devices } => self.list_devices(devices),
            Event::Reading(reading) => {
                self.device_mut(&reading.device)
                    .into_iter()
                    .for_each(|device| device.readings.push((t, reading.clone())));
            }
            Event::Probed(latency) => self.add_latency(t, latency),
            Event::Action(action) => self.note(t, action.run.as_ref(), incident::of_action(action)),
            Event::Removed { run } => {
                if self.runs.remove(run).is_some() {
                    self.note(t, Some(run), (IncidentKind::Action, "removed".into()));
                }
            }
            Event::Checkpoints { run, checkpoints } => {
                self.run_mut(run).into_iter().for_each(|run| run.list_checkpoints(checkpoints));
            }
            Event::Verified { run, id, problem } => self.verified(t, run, *id, problem.as_ref()),
            Event::Measured(curve) => self.measures.add(curve),
            Event::Drill(drill) => {
                self.drill = Some(drill.clone());
                self.note(t, None, incident::of_drill(drill));
            }
        }
    }

    fn verified(&mut self, t: f64, run: &String, id: u64, problem: Option<&String>) {
        let mut checkpoints = self.run_mut(run).into_iter().flat_map(|run| &mut run.checkpoints);
        if let Some(checkpoint) = checkpoints.find(|checkpoint| checkpoint.stored.summary.id == id) {
            (checkpoint.verified, checkpoint.stored.problem) = (problem.is_none(), problem.cloned());
        }
        let verdict = match problem {
            None => (IncidentKind::Action, format!("checkpoint {id} is intact")),
            Some(problem) => {
                (IncidentKind::Failure, format!("checkpoint {id} failed verification: {problem}"))
            }
        };
        self.note(t, Some(run), verdict);
    }

    fn note(&mut self, t: f64, run: Option<&String>, (kind, text): (IncidentKind, String)) {
        self.journal.push(Incident { t, kind, run: run.cloned(), device: None, text });
    }

    fn list_devices(&mut self, listed: &[Device]) {
        self.has_device_list = true;
        let mut others = std::mem::take(&mut self.devices);
        for Device { info, evacuated } in listed {
            let known = others.iter().position(|device| device.info.uuid == info.uuid);
            let history = known.map(|index| others.remove(index)).unwrap_or_default();
            self.devices.push(DeviceState {
                info: info.clone(),
                evacuated: *evacuated,
                listed: true,
                ..history
            });
        }
        self.devices.extend(others.into_iter().map(|device| DeviceState { listed: false, ..device }));
    }

    fn meet(&mut self, info: &DeviceInfo) {
        if self.device(&info.uuid).is_none() {
            self.devices.push(DeviceState { info: info.clone(), ..DeviceState::default() });
        }
    }

    fn add_latency(&mut self, t: f64, latency: &MemoryLatency) {
        self.device_mut(&latency.device)
            .into_iter()
            .for_each(|device| device.latencies.push((t, latency.clone())));
    }

    fn device_mut(&mut self, uuid: &str) -> Option<&mut DeviceState> {
        self.devices.iter_mut().find(|device| device.info.uuid == uuid)
    }

    fn run_mut(&mut self, name: &str) -> Option<&mut RunState> {
        self.runs.get_mut(name).map(Arc::make_mut)
    }
}
