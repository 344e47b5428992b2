//! How a director reaches its runs and its audience.

use std::sync::Arc;
use std::thread;

use clferry_engine::control::{Reply, Request};
use clferry_engine::event::State;
use clferry_engine::runs::Run;

use super::Mishap;
use super::director::Director;
use super::stage::POLL;
use crate::state::RunState;
use crate::{Device, Drill, DrillKind, Event};

impl Director<'_, '_> {
    pub fn all(&self) -> std::ops::Range<usize> {
        0..self.rehearsal.script.jobs.len()
    }

    pub fn name(&self, run: usize) -> &str {
        &self.rehearsal.script.jobs[run].name
    }

    pub fn names(&self, runs: &[usize]) -> String {
        runs.iter().map(|&run| self.name(run)).collect::<Vec<_>>().join(", ")
    }

    pub fn run(&self, run: usize) -> Result<Run, Mishap> {
        Ok(self.rehearsal.home().run(self.name(run))?)
    }

    pub fn ask(&self, run: usize, request: &Request) -> Result<Reply, Mishap> {
        Ok(self.run(run)?.request(request, &mut |_| {})?)
    }

    /// What the run's events say of it by now.
    pub fn state(&self, run: usize) -> Result<Arc<RunState>, Mishap> {
        let name = self.name(run);
        self.observer.look().runs.remove(name).ok_or_else(|| Mishap(format!("{name} was removed")))
    }

    /// As [`Self::state`], with a live run's progress brought up to date.
    pub fn fresh_state(&self, run: usize) -> Result<Arc<RunState>, Mishap> {
        let _ = self.ask(run, &Request::Report);
        self.state(run)
    }

    pub fn is(&self, run: usize, state: State) -> bool {
        self.run(run).is_ok_and(|run| run.status().is_ok_and(|status| status.state == state))
    }

    pub fn live_progress(&self, run: usize) -> Option<f64> {
        self.fresh_state(run).ok().filter(|state| state.state.is_live())?.progress
    }

    /// Waits a moment, unless the drill is interrupted.
    pub fn nap(&self) -> Result<(), Mishap> {
        thread::sleep(POLL);
        if self.rehearsal.setup.is_interrupted() { Err(Mishap("interrupted".into())) } else { Ok(()) }
    }

    pub fn say(&self, kind: DrillKind, text: String, passed: Option<bool>) {
        self.observer.tell(Event::Drill(Drill { kind, text, deadline: None, passed }));
    }

    pub fn show_devices(&self) {
        let (gate, present) = (self.rehearsal.home().gate(), self.rehearsal.cast.present.iter());
        let devices =
            present.map(|info| Device { info: info.clone(), evacuated: gate.closure(info).is_some() });
        self.observer.tell(Event::Devices { devices: devices.collect() });
    }
}
