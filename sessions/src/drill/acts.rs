//! The steps that an operator could take too. Each acts, and then reads its cost off the run's events.

use std::thread;
use std::time::Duration;

use clferry_engine::control::{Reply, Request};
use clferry_engine::device::{Closure, DeviceInfo};
use clferry_engine::event::State;
use clferry_engine::runs::Fate;

use super::Mishap;
use super::director::Director;
use super::script::{Act, DeviceName, Step};
use super::verdict::{Done, Measures, percent};
use crate::state::RunState;

impl Director<'_, '_> {
    pub fn act(&mut self, step: &Step) -> Result<Done, Mishap> {
        let (cast, gate, runs) = (&self.rehearsal.cast, self.rehearsal.home().gate(), &step.runs[..]);
        match &step.act {
            Act::Checkpoint => self.each(runs, |run| self.save(run, &Request::Checkpoint)),
            Act::Stop => self.each(runs, |run| self.save(run, &Request::Stop)),
            Act::Pause => self.each(runs, |run| self.switch(run, &Request::Pause, "paused")),
            Act::Resume => self.each(runs, |run| self.switch(run, &Request::Resume, "resumed")),
            Act::Migrate { to } => {
                let target = cast.target(to, &gate)?;
                self.each(runs, |run| self.migrate(run, &target))
            }
            Act::Restart { on } => self.restart(runs, on.as_ref()),
            Act::Evacuate { device, to, within } => {
                self.evacuate(&self.subject(step, device)?, to.as_ref(), *within)
            }
            Act::Readmit { device } => self.readmit(&self.subject(step, device)?),
            Act::Kill => self.each(runs, |run| self.kill(run)),
            Act::Preempt => self.each(runs, |run| self.preempt(run)),
            Act::Corrupt => self.corrupt(runs),
            Act::Lose { device } => {
                let device = self.subject(step, device)?;
                self.require_holders(&device)?;
                self.lose(&device)
            }
        }
    }

    /// Does something to several runs at once.
    pub fn each(
        &self,
        runs: &[usize],
        act: impl Fn(usize) -> Result<Done, Mishap> + Sync,
    ) -> Result<Done, Mishap> {
        let (act, has_several) = (&act, self.all().len() > 1);
        let results: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = runs.iter().map(|&run| scope.spawn(move || act(run))).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        let label = |run, text| if has_several { format!("{}: {text}", self.name(run)) } else { text };
        let labelled = runs.iter().zip(results).map(|(&run, result)| match result {
            Ok(done) => Ok(Done { detail: label(run, done.detail), ..done }),
            Err(Mishap(why)) => Err(self.blame(&[run], Mishap(label(run, why)))),
        });
        labelled.collect()
    }

    /// The device that a step strikes.
    pub fn subject(&self, step: &Step, named: &Option<DeviceName>) -> Result<DeviceInfo, Mishap> {
        match named {
            Some(name) => Ok(self.rehearsal.cast.subject(name)?),
            None => Ok(self.state(step.runs[0])?.device.clone()),
        }
    }

    /// The live runs that hold a device.
    pub fn holders(&self, device: &DeviceInfo) -> Vec<usize> {
        let status = |run| self.run(run).ok()?.status().ok().filter(|status| status.state.is_live());
        self.all()
            .filter(|&run| status(run).is_some_and(|status| status.device_uuids.contains(&device.uuid)))
            .collect()
    }

    /// A step that strikes an empty device would prove nothing.
    fn require_holders(&self, device: &DeviceInfo) -> Result<Vec<usize>, Mishap> {
        let holders = self.holders(device);
        if holders.is_empty() {
            Err(self.blame(&self.all().collect::<Vec<_>>(), Mishap(format!("no run is on {}", device.id))))
        } else {
            Ok(holders)
        }
    }

    fn save(&self, run: usize, request: &Request) -> Result<Done, Mishap> {
        match self.ask(run, request)? {
            Reply::Checkpointed(summary) => saved(&*self.state(run)?, summary.id),
            _ => Err(Mishap("it took no checkpoint".into())),
        }
    }

    fn switch(&self, run: usize, request: &Request, word: &str) -> Result<Done, Mishap> {
        let before = self.fresh_state(run)?.progress;
        self.ask(run, request)?;
        let after = self.state(run)?;
        let progress = if after.state == State::Paused { after.progress } else { before };
        Ok(Done::new(word, Measures { progress, ..Measures::default() }))
    }

    fn migrate(&self, run: usize, target: &DeviceInfo) -> Result<Done, Mishap> {
        match self.ask(run, &Request::Migrate { uuid: target.uuid.clone() })? {
            Reply::Migrated(migration) if migration.from != migration.to => moved(&*self.state(run)?),
            _ => Ok(Done::new(format!("was on {} already", target.id), Measures::default())),
        }
    }

    fn restart(&mut self, runs: &[usize], on: Option<&DeviceName>) -> Result<Done, Mishap> {
        let (cast, stage) = (&self.rehearsal.cast, &self.rehearsal.stage);
        let target = on.map(|name| cast.target(name, &stage.home().gate())).transpose()?;
        let before: Vec<_> = self.all().map(|run| self.state(run)).collect::<Result<_, _>>()?;
        let down: Vec<_> = runs.iter().copied().filter(|&run| is_down(&before[run])).collect();
        if down.is_empty() {
            return Err(self.blame(runs, Mishap("nothing is down to restart".into())));
        }
        for &run in &down {
            self.run(run)?.wait(&mut |_| {})?;
            let device = target.iter().map(|device| format!("--device={}", device.uuid));
            self.processes[run] = stage
                .spawn(["restart", "--paused", self.name(run)].map(String::from).into_iter().chain(device))?;
        }
        self.each(&down, |run| {
            self.await_start(run)?;
            self.set_off(run)?;
            self.recovered(run, &before[run])
        })
    }

    /// What it cost a run, which was down in the state `before`, to be running again.
    pub fn recovered(&self, run: usize, before: &RunState) -> Result<Done, Mishap> {
        let after = self.state(run)?;
        let id = after.start.checkpoint.ok_or_else(|| Mishap("it began again from nothing".into()))?;
        if self.corrupted.contains(&(run, id)) {
            return Err(Mishap(format!("it restored checkpoint {id}, which is corrupt")));
        }
        let passed_over = self.corrupted.iter().filter(|&&(of, bad)| {
            of == run && bad > id && before.checkpoints.iter().any(|kept| kept.stored.summary.id == bad)
        });
        let passed_over: String = passed_over.map(|(_, bad)| format!(", past the corrupt {bad}")).collect();
        let launches = before.launches.saturating_sub(after.start.launches);
        let (fell, rose) = (before.stints.last().and_then(|stint| stint.to), after.stints.last());
        let measures = Measures {
            progress: after.start.progress,
            launches_lost: Some(launches),
            work_lost: Some(self.part_of_job(run, launches)),
            recovery_s: fell.zip(rose).map(|(fell, rose)| (rose.from - fell).max(0.0)),
            ..Measures::default()
        };
        let at =
            after.start.progress.map(|progress| format!(" at {}", percent(progress))).unwrap_or_default();
        Ok(Done::new(format!("on {} from checkpoint {id}{at}{passed_over}", after.start.device.id), measures))
    }

    pub fn part_of_job(&self, run: usize, launches: u64) -> f64 {
        let all: u64 = self.rehearsal.undisturbed[run].1.kernels.values().map(|kernel| kernel.launches).sum();
        launches as f64 / all.max(1) as f64
    }

    fn evacuate(
        &self,
        device: &DeviceInfo,
        to: Option<&DeviceName>,
        within: Duration,
    ) -> Result<Done, Mishap> {
        let (cast, home, holders) =
            (&self.rehearsal.cast, self.rehearsal.home(), self.require_holders(device)?);
        // Closed first, so that a bare kind means another device of that kind.
        home.gate().close(device, Closure::Evacuated)?;
        self.show_devices();
        let targets = match to {
            Some(name) => vec![cast.target(name, &home.gate())?],
            None => cast.present.clone(),
        };
        let evacuation = home.evacuate(device, &targets, within)?;
        self.each(&holders, |run| {
            match evacuation.runs.iter().find(|departure| departure.name == self.name(run)).map(|it| &it.fate)
            {
                Some(Fate::Moved(_)) => moved(&*self.state(run)?),
                Some(Fate::Stopped { checkpoint, reason }) => {
                    let done = saved(&*self.state(run)?, checkpoint.id)?;
                    Ok(Done { detail: format!("{} ({reason})", done.detail), ..done })
                }
                Some(Fate::Stuck { reason }) => {
                    Err(Mishap(format!("it is still on {}: {reason}", device.id)))
                }
                _ => Err(Mishap("it ended before it could be moved".into())),
            }
        })
    }

    fn readmit(&self, device: &DeviceInfo) -> Result<Done, Mishap> {
        let gate = self.rehearsal.home().gate();
        if !gate.reopen(device, Closure::Evacuated)? {
            return Err(Mishap(format!("{} is not evacuated", device.id)));
        }
        gate.select(std::slice::from_ref(device), None)?;
        self.show_devices();
        Ok(Done::new(format!("{} takes runs again", device.id), Measures::default()))
    }
}

/// It has work left and no process.
pub fn is_down(state: &RunState) -> bool {
    !state.state.is_live() && state.state != State::Finished
}

/// The cost of one of a run's checkpoints.
pub fn saved(state: &RunState, id: u64) -> Result<Done, Mishap> {
    let mut summaries = state.checkpoints.iter().map(|checkpoint| &checkpoint.stored.summary);
    let summary = summaries.find(|summary| summary.id == id);
    let summary = summary.ok_or_else(|| Mishap(format!("checkpoint {id} is not in its store")))?;
    let measures =
        Measures { progress: summary.progress, pause_s: Some(summary.pause_s), ..Measures::default() };
    let how = if state.state == State::Stopped { "stopped at" } else { "saved" };
    Ok(Done::new(format!("{how} checkpoint {id}"), measures))
}

/// The cost of a run's last migration.
pub fn moved(state: &RunState) -> Result<Done, Mishap> {
    let (migration, arrived) = state
        .migrations
        .last()
        .zip(state.stints.last())
        .ok_or_else(|| Mishap("its log has no migration".into()))?;
    let progress =
        state.samples.iter().rev().find(|sample| sample.t <= arrived.from).and_then(|sample| sample.progress);
    let measures = Measures { progress, pause_s: Some(migration.pause_s), ..Measures::default() };
    Ok(Done::new(format!("moved from {} to {}", migration.from, migration.to), measures))
}
