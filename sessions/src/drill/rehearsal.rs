//! A drill from its preparation to its verdict.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use clferry_engine::device::{Closure, DeviceInfo};
use clferry_engine::document::DocumentError;
use clferry_engine::event::Outcome;
use clferry_engine::runs::{Home, RunError};

use super::cast::Cast;
use super::director::Director;
use super::observer::Observer;
use super::script::{Job, Script};
use super::stage::Stage;
use super::{DrillError, Mishap, Verdict, practice};
use crate::Record;

/// How often logs are read, and an interruption is looked for, while a step is busy.
const WATCH: Duration = Duration::from_millis(100);
const BAD_INPUT_STATUS: i32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// As fast as the devices go.
    Headless,
    /// Runs come up to their marks slowly enough to follow.
    Watched,
    /// Faults are announced this long before they strike, and an operator answers them.
    Practice { notice: Duration },
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Setup {
    /// clferry's binary.
    pub program: PathBuf,
    /// The user's home. Only its settings and its evacuations are read.
    pub home: Home,
    /// The device for the role `main`.
    pub device: Option<String>,
    pub mode: Mode,
    /// Setting this ends the drill and kills its runs.
    pub interrupt: Arc<AtomicBool>,
}

impl Setup {
    pub fn new(program: PathBuf, home: Home) -> Self {
        Self { program, home, device: None, mode: Mode::Headless, interrupt: Arc::default() }
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }

    /// Does `work`, while another thread calls `meanwhile` and ends the stage's runs on an interruption.
    fn supervise<T>(&self, stage: &Stage, meanwhile: impl Fn() + Send, work: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            let (_working, done) = mpsc::channel::<()>();
            scope.spawn(move || {
                while done.recv_timeout(WATCH) == Err(RecvTimeoutError::Timeout) {
                    if self.is_interrupted() {
                        stage.kill_all();
                    }
                    meanwhile();
                }
            });
            work()
        })
    }
}

/// A drill that is ready to be performed. Dropping it ends its runs and deletes its files.
pub struct Rehearsal {
    pub(super) script: Script,
    pub(super) setup: Setup,
    pub(super) cast: Cast,
    pub(super) stage: Stage,
    /// For each job, where it begins and how it ends when it is left alone.
    pub(super) undisturbed: Vec<(DeviceInfo, Outcome)>,
    /// Has the undisturbed runs' outputs.
    _backstage: Stage,
}

impl Rehearsal {
    /// Checks the script against this machine, and runs its jobs undisturbed.
    pub fn prepare(mut script: Script, setup: Setup) -> Result<Self, DrillError> {
        let backstage = Stage::new(&setup.program, &setup.home)?;
        let prepare = || {
            let listed =
                backstage.spawn(["devices"])?.result().map_err(|Mishap(why)| DrillError::Devices(why))?;
            let gate = setup.home.gate();
            let cast = Cast::new(listed, &gate, setup.device.as_deref())
                .map_err(|error| DocumentError::new(error.to_string()))?;
            if let Mode::Practice { .. } = setup.mode {
                script.steps = practice::steps(&script, &cast)?;
            }
            cast.check(&script, &gate)?;
            copy_evacuations(&setup.home, backstage.home(), &cast)?;
            Ok((run_undisturbed(&script, &cast, &backstage)?, cast))
        };
        let prepared: Result<_, DrillError> = setup.supervise(&backstage, || {}, prepare);
        if setup.is_interrupted() {
            return Err(DrillError::Interrupted);
        }
        let (undisturbed, cast) = prepared?;
        let stage = Stage::new(&setup.program, &setup.home)?;
        copy_evacuations(&setup.home, stage.home(), &cast)?;
        Ok(Self { script, setup, cast, stage, undisturbed, _backstage: backstage })
    }

    /// Where the drill's runs live.
    pub fn home(&self) -> &Home {
        self.stage.home()
    }

    /// Takes the steps. `sink` gets the whole session as it happens, the drill's own words included.
    pub fn perform(&mut self, mut sink: impl FnMut(&Record) + Send) -> Verdict {
        let observer = Observer::new(self.home(), &mut sink);
        self.setup.supervise(
            &self.stage,
            || drop(observer.look()),
            || Director::new(self, &observer).direct(),
        )
    }
}

/// A drill keeps off the devices that its user has evacuated.
fn copy_evacuations(from: &Home, to: &Home, cast: &Cast) -> Result<(), RunError> {
    let mut closed = cast.present.iter().filter(|device| from.gate().closure(device).is_some());
    closed.try_for_each(|device| to.gate().close(device, Closure::Evacuated))
}

fn run_undisturbed(
    script: &Script,
    cast: &Cast,
    stage: &Stage,
) -> Result<Vec<(DeviceInfo, Outcome)>, DrillError> {
    let start = |job: &Job| {
        let named = job.device.as_ref().map(|name| cast.target(name, &stage.home().gate())).transpose();
        let device =
            named.map_err(|error| DocumentError::new(error.to_string()))?.unwrap_or(cast.main.clone());
        Ok((stage.run(job, &device.uuid, &[])?, device))
    };
    let started: Vec<_> = script.jobs.iter().map(start).collect::<Result<_, DrillError>>()?;
    let mut ends = Vec::new();
    for (job, (process, device)) in script.jobs.iter().zip(started) {
        let outcome: Outcome = match process.result() {
            Ok(outcome) => outcome,
            Err(Mishap(cause)) if process.wait()?.code() == Some(BAD_INPUT_STATUS) => {
                let fault = job.workload.span.fault(format!("{} cannot start on {}", job.name, device.id));
                return Err(script.document.report(fault).because(&cause).into());
            }
            Err(Mishap(cause)) => return Err(DrillError::Undisturbed { name: job.name.clone(), cause }),
        };
        if let Some(output) = script.expect.output.as_ref().filter(|_| outcome.results.saved.is_empty()) {
            let fault =
                output.span.fault(format!("{} saves no buffer, so it has no output to compare", job.name));
            return Err(script.document.report(fault.help("give a buffer of its workload a `save`")).into());
        }
        ends.push((device, outcome));
    }
    Ok(ends)
}
