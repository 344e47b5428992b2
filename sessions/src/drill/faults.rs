//! What a drill does to runs that no operator would.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use clferry_engine::control::Request;
use clferry_engine::device::{Closure, DeviceInfo};
use clferry_engine::event::State;
use nix::sys::signal::Signal;

use super::acts::saved;
use super::director::Director;
use super::verdict::{Done, Measures};
use super::{Mishap, stage};
use crate::Event;
use crate::state::IncidentKind;

/// What a batch system takes to mean "requeue me".
const STOPPED_STATUS: i32 = 75;
const FLIPPED_BYTES: u64 = 16;

impl Director<'_, '_> {
    pub fn kill(&self, run: usize) -> Result<Done, Mishap> {
        let handle = self.run(run)?;
        // Without a fresh count, the work since the last tick would not show as lost.
        self.ask(run, &Request::Report)?;
        stage::send(&handle, Signal::SIGKILL)?;
        while handle.status()?.state.is_live() {
            self.nap()?;
        }
        self.fell(run, State::Lost, "killed with SIGKILL")
    }

    pub fn preempt(&self, run: usize) -> Result<Done, Mishap> {
        let (handle, sent) = (self.run(run)?, clferry_engine::event::now());
        let pid = handle.status()?.pid;
        stage::send(&handle, Signal::SIGTERM)?;
        while handle.status()?.state.is_live() {
            // A run whose checkpoint fails says so and goes on.
            let state = self.state(run)?;
            if let Some(notice) =
                state.incidents.last().filter(|it| it.kind == IncidentKind::Notice && it.t > sent)
            {
                return Err(Mishap(format!("it did not stop on SIGTERM: {}", notice.text)));
            }
            self.nap()?;
        }
        let state = self.state(run)?;
        let id = state
            .outcome
            .as_ref()
            .and_then(|outcome| outcome.checkpoint)
            .filter(|_| state.state == State::Stopped);
        let done = saved(&state, id.ok_or_else(|| Mishap(format!("SIGTERM left it {}", state.state)))?)?;
        let process = &self.processes[run];
        if process.pid() == pid && process.wait()?.code() != Some(STOPPED_STATUS) {
            return Err(Mishap(format!("it ended with {}, and not {STOPPED_STATUS}", process.wait()?)));
        }
        Ok(Done { detail: format!("{} on SIGTERM", done.detail), ..done })
    }

    /// Closes the device for good, and has every run there give it up unsaved.
    pub fn lose(&self, device: &DeviceInfo) -> Result<Done, Mishap> {
        self.rehearsal.home().gate().close(device, Closure::Lost)?;
        self.show_devices();
        self.each(&self.holders(device), |run| {
            self.ask(run, &Request::Revoke { uuid: device.uuid.clone() })?;
            self.fell(run, State::Failed, &format!("failed with {}, unsaved", device.id))
        })
    }

    fn fell(&self, run: usize, expected: State, how: &str) -> Result<Done, Mishap> {
        match self.state(run)? {
            state if state.state == expected => {
                Ok(Done::new(how, Measures { progress: state.progress, ..Measures::default() }))
            }
            state => Err(Mishap(format!("it is {}, and not {expected}", state.state))),
        }
    }

    pub fn corrupt(&mut self, runs: &[usize]) -> Result<Done, Mishap> {
        let corrupted = parking_lot::Mutex::new(Vec::new());
        let done = self.each(runs, |run| {
            let (id, problem) = self.damage_newest(run)?;
            corrupted.lock().push((run, id));
            self.observer.tell(Event::Verified {
                run: self.name(run).to_owned(),
                id,
                problem: Some(problem),
            });
            Ok(Done::new(format!("flipped bytes in checkpoint {id}"), Measures::default()))
        });
        self.corrupted.extend(corrupted.into_inner());
        done
    }

    /// Gives the checkpoint's id, and what a verification finds wrong with it afterwards.
    fn damage_newest(&self, run: usize) -> Result<(u64, String), Mishap> {
        let handle = self.run(run)?;
        let mut older = handle.checkpoints()?;
        older
            .retain(|listed| listed.problem.is_none() && !self.corrupted.contains(&(run, listed.summary.id)));
        let newest = older.pop().ok_or_else(|| Mishap("it has no checkpoint to corrupt".into()))?;
        let mut own =
            newest.files.iter().filter(|file| !older.iter().any(|listed| listed.files.contains(file)));
        // The manifest comes first, and is hit only where no data was stored. Opening would find that damage.
        let data = own.rfind(|file| fs::metadata(file).is_ok_and(|found| found.len() > 0));
        data.map_or(Ok(()), |file| flip_middle(file))?;
        let id = newest.summary.id;
        match handle.checkpoint(Some(id)).and_then(|job| job.verify()) {
            Ok(()) => Err(Mishap(format!("the damage to checkpoint {id} goes unnoticed"))),
            Err(problem) => Ok((id, problem.to_string())),
        }
    }
}

/// The size stays, so only a checksum can tell.
fn flip_middle(path: &Path) -> io::Result<()> {
    let file = File::options().read(true).write(true).open(path)?;
    let size = file.metadata()?.len();
    let mut bytes = vec![0; FLIPPED_BYTES.min(size - size / 2) as usize];
    file.read_exact_at(&mut bytes, size / 2)?;
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
    file.write_all_at(&bytes, size / 2)
}
