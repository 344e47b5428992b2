//! Gets all of this host's runs off a device.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::{Home, Run, RunError, Status};
use crate::checkpoint::Summary;
use crate::control::{MIGRATING, Reply, Request, STAYS_ON};
use crate::device::{Closure, DeviceInfo};
use crate::event::{Migration, State};
use crate::ownership;

const POLL: Duration = Duration::from_millis(20);
/// However short the time allowed, a stop gets this long to become durable.
const SHORTEST_STOP: Duration = Duration::from_secs(5);
/// Longer times would overflow the clock, and mean no more.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evacuation {
    /// By name.
    pub runs: Vec<Departure>,
    /// Time ran out while a run was still starting on the device, or migrating to it.
    pub arriving: bool,
    pub elapsed_s: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Departure {
    pub name: String,
    #[serde(flatten)]
    pub fate: Fate,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "fate", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fate {
    Moved(Box<Migration>),
    /// `reason` is why it did not move.
    Stopped {
        checkpoint: Summary,
        reason: String,
    },
    /// It left by itself, or at somebody else's request.
    Gone {
        state: State,
    },
    /// It is still on the device.
    Stuck {
        reason: String,
    },
}

impl Evacuation {
    /// Whether none of the home's runs is left on the device.
    pub fn is_complete(&self) -> bool {
        !self.arriving && !self.runs.iter().any(|run| matches!(run.fate, Fate::Stuck { .. }))
    }
}

impl Home {
    /// Closes `device` and moves its runs, all at once, each to the best of `targets` that takes it.
    /// Moves get half of `within`. Runs that have not moved by then are checkpointed and stopped.
    pub fn evacuate(
        &self,
        device: &DeviceInfo,
        targets: &[DeviceInfo],
        within: Duration,
    ) -> Result<Evacuation, RunError> {
        let (began, gate, half) = (Instant::now(), self.gate(), within.min(LONGEST_WAIT) / 2);
        let deadlines = Deadlines { moved: began + half, stopped: began + half + half.max(SHORTEST_STOP) };
        gate.close(device, Closure::Evacuated)?;
        let mut targets = Targets::new(self, targets.iter().filter(|target| gate.closure(target).is_none()))?;
        thread::scope(|scope| {
            let mut escorts = BTreeMap::new();
            let arriving = loop {
                // In this order, a run that arrives between the two looks is seen by one of them.
                let arriving = gate.has_arrivals(device);
                for run in self.runs()?.into_iter().filter(|run| run.may_hold(device)) {
                    escorts.entry(run.name().to_owned()).or_insert_with(|| {
                        let escort = Escort { run, device, targets: targets.for_next_run(), deadlines };
                        scope.spawn(move || escort.see_off())
                    });
                }
                if !arriving || Instant::now() >= deadlines.stopped {
                    break arriving;
                }
                thread::sleep(POLL);
            };
            let runs = escorts.into_iter().map(|(name, escort)| Departure {
                name,
                fate: escort.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            });
            Ok(Evacuation { runs: runs.collect(), arriving, elapsed_s: began.elapsed().as_secs_f64() })
        })
    }
}

impl Run {
    /// The status of a run that has a process on this host.
    fn here(&self) -> Result<Option<Status>, RunError> {
        let record = self.record()?;
        Ok((record.status.state.is_live() && record.process.is_local()).then_some(record.status))
    }

    /// A live run whose record cannot be read may be anywhere.
    fn may_hold(&self, device: &DeviceInfo) -> bool {
        match self.here() {
            Ok(status) => status.is_some_and(|status| status.device_uuids.contains(&device.uuid)),
            Err(_) => ownership::owner(self.folder()).is_ok_and(|owner| owner.is_some()),
        }
    }
}

/// Where runs can go, with the number of runs that each has or has been promised.
struct Targets(Vec<(DeviceInfo, usize)>);

impl Targets {
    fn new<'a>(home: &Home, devices: impl Iterator<Item = &'a DeviceInfo>) -> Result<Self, RunError> {
        let live: Vec<_> = home.runs()?.iter().filter_map(|run| run.here().ok()?).collect();
        let load = |uuid| live.iter().filter(|run| run.device_uuids.contains(uuid)).count();
        Ok(Self(devices.map(|device| (device.clone(), load(&device.uuid))).collect()))
    }

    /// The best first: by kind, and among those of a kind the least busy.
    fn for_next_run(&mut self) -> Vec<DeviceInfo> {
        self.0.sort_by_key(|(device, load)| (device.emulated, device.kind, *load));
        self.0.iter_mut().take(1).for_each(|(_, load)| *load += 1);
        self.0.iter().map(|(device, _)| device.clone()).collect()
    }
}

#[derive(Clone, Copy)]
struct Deadlines {
    moved: Instant,
    stopped: Instant,
}

/// Sees one run off the device.
struct Escort<'a> {
    run: Run,
    device: &'a DeviceInfo,
    targets: Vec<DeviceInfo>,
    deadlines: Deadlines,
}

/// A request that goes on if nobody waits for it any more.
struct Asked(Receiver<Result<Reply, RunError>>);

impl Asked {
    fn answer_by(&self, deadline: Instant) -> Option<Result<Reply, RunError>> {
        self.0.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
    }
}

impl Escort<'_> {
    fn see_off(&self) -> Fate {
        let mut late = None;
        let reason = match self.try_targets(&mut late) {
            Ok(migration) => return Fate::Moved(migration),
            Err(reason) => reason,
        };
        let vacate = self.ask(Request::Vacate { uuid: self.device.uuid.clone() });
        let obstacle = match vacate.answer_by(self.deadlines.stopped) {
            Some(Ok(Reply::Checkpointed(checkpoint))) => return Fate::Stopped { checkpoint, reason },
            Some(Ok(_)) => match late.and_then(|late| late.answer_by(self.deadlines.stopped)) {
                Some(Ok(Reply::Migrated(migration))) => return Fate::Moved(migration),
                _ => "it is still letting go of the device".into(),
            },
            Some(Err(error)) => error.to_string(),
            None => "it has been told to stop, and will once its launch and its checkpoint have ended".into(),
        };
        match self.run.status() {
            Ok(status) if !self.run.may_hold(self.device) => Fate::Gone { state: status.state },
            _ => Fate::Stuck { reason: format!("{reason}; {obstacle}") },
        }
    }

    /// Gives the move, or why there was none. A move that is still under way is left in `late`.
    fn try_targets(&self, late: &mut Option<Asked>) -> Result<Box<Migration>, String> {
        let (mut refusals, mut last_rank) = (Vec::new(), None);
        loop {
            let status = self.run.status().map_err(|error| error.to_string())?;
            if !status.device_uuids.contains(&self.device.uuid) {
                return last_rank.ok_or("it is leaving by itself".into());
            }
            let is_own = status.device_uuids.first() == Some(&self.device.uuid);
            if !is_own && status.program.is_empty() && status.ranks.is_none() {
                return Err(format!("its workload puts steps on {}", self.device.id));
            }
            let Some(target) = self.targets.get(refusals.len()) else { break };
            let (from, uuid) = (self.device.uuid.clone(), target.uuid.clone());
            let asked = self.ask(if is_own {
                Request::Migrate { uuid }
            } else {
                Request::MigrateFrom { from, uuid }
            });
            match asked.answer_by(self.deadlines.moved) {
                // More ranks may be on the device.
                Some(Ok(Reply::Migrated(migration))) if status.ranks.is_some() => last_rank = Some(migration),
                Some(Ok(Reply::Migrated(migration))) => return Ok(migration),
                Some(Ok(_)) => refusals.push(format!("it did not move to {}", target.id)),
                Some(Err(RunError::Refused(why)))
                    if why == MIGRATING && Instant::now() < self.deadlines.moved =>
                {
                    thread::sleep(POLL)
                }
                Some(Err(error)) => refusals.push(why_not(&error.to_string()).to_owned()),
                None => {
                    *late = Some(asked);
                    return Err(format!("it did not get to {} in time", target.id));
                }
            }
        }
        Err(if refusals.is_empty() {
            "there is no other device to go to".into()
        } else {
            refusals.join("; ")
        })
    }

    fn ask(&self, request: Request) -> Asked {
        let (run, (sender, answer)) = (self.run.clone(), mpsc::channel());
        thread::spawn(move || sender.send(run.request(&request, &mut |_| {})).is_ok());
        Asked(answer)
    }
}

/// The cause alone, since a run that cannot move does not stay.
fn why_not(refusal: &str) -> &str {
    refusal.strip_prefix(STAYS_ON).and_then(|rest| rest.split_once(": ")).map_or(refusal, |(_, cause)| cause)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::DeviceKind;

    #[test]
    fn runs_spread_over_the_devices_of_the_best_kind() {
        let device = |id: &str, kind| DeviceInfo { id: id.into(), kind, ..DeviceInfo::default() };
        let mut targets = Targets(vec![
            (device("cl:0", DeviceKind::Other), 0),
            (device("gpu:1", DeviceKind::Gpu), 2),
            (device("gpu:2", DeviceKind::Gpu), 0),
        ]);
        let chosen = [(); 4].map(|()| targets.for_next_run().remove(0).id);
        assert_eq!(chosen, ["gpu:2", "gpu:2", "gpu:2", "gpu:1"]);
    }
}
