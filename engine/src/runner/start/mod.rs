//! Decides what a command line means: a new run, or an old one taken up again.
//!
//! A new run's folder is made only once its job is on the device, so bad input leaves nothing behind.

mod error;
mod launch;
mod load;
mod past;
mod places;
mod recovery;
mod together;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

pub use error::StartError;
pub use recovery::Attempt;

use self::past::Candidate;
use self::places::{claim, in_use, is_taken, reserve};
use super::ranks::block_code;
use super::{Crew, JobError, Message, Observer, Outfit, ProgramError, Remote, Runner, prepare};
use crate::device::{self, DeviceError, DeviceInfo};
use crate::event::{Event, Outcome, State};
use crate::runs::{Home, Invocation, Options, Pass, Run, SavedJob};
use crate::workload::Workload;

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Settings {
    pub name: Option<String>,
    /// As [`device::select`] takes it.
    pub device: Option<String>,
    /// For a program's second virtual device, and so on.
    pub more_devices: Vec<String>,
    /// The devices whose limits a new program is held to, beside its own. Without any: all here, and any GPU elsewhere.
    pub targets: Vec<String>,
    /// Without it, no program can be run.
    pub outfit: Option<Outfit>,
    pub paused: bool,
    /// If the name is in use, go on with that run.
    pub resume: bool,
    pub options: Options,
    /// Present when a supervisor takes the run up again. The device is then chosen here.
    pub attempt: Option<Attempt>,
    /// Present if this is one of several ranks: rank 0 of a crew that has joined, or any rank of a program.
    pub crew: Option<Crew>,
}

/// Where a job comes from.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Origin {
    /// A workload file or the name of a bundled one, and values for its params.
    Workload { path: PathBuf, set: Vec<(String, String)> },
    /// One checkpoint of a run, or its newest intact one.
    Run { run: Run, checkpoint: Option<u64> },
    /// A self-contained checkpoint.
    File(PathBuf),
    /// An OpenCL program, from its start.
    Program(Invocation),
}

impl Origin {
    /// Whether the job is a program. This loads no driver.
    pub fn is_program(&self) -> bool {
        match self {
            Self::Workload { .. } => false,
            Self::Run { run, .. } => run.record().is_ok_and(|record| !record.status.program.is_empty()),
            Self::File(path) => SavedJob::open(path).is_ok_and(|saved| saved.program().is_some()),
            Self::Program(_) => true,
        }
    }
}

pub enum Started {
    Ready(Box<Runner>),
    /// The run to resume has nothing left to do.
    Finished(Box<Outcome>),
}

/// Builds and plans a workload on a device without running it. Gives what a run would remark on.
pub fn check(workload: Workload, device: &DeviceInfo) -> Result<Vec<String>, JobError> {
    let mut notices = Vec::new();
    let placed = workload.placements().iter().map(|on| device::select(&device::discover().devices, Some(on)));
    let devices = [Ok(device)].into_iter().chain(placed).map(|found| found.cloned());
    let devices: Vec<_> = devices.collect::<Result<_, _>>().map_err(DeviceError::from)?;
    let spread = workload.for_ranks()?;
    let (plan, _) = prepare::plan(workload, &devices, &Arc::default(), &mut notices)?;
    if let Some(spread) = spread {
        let code = block_code(spread.program())?;
        let spread = spread.plan(plan.interface().clone())?;
        spread.grain(&code)?;
        notices.extend(spread.doubts(&code));
    }
    Ok(notices)
}

pub struct Starter {
    home: Home,
    settings: Settings,
    observer: Observer,
    began: Instant,
    inbox: Receiver<Message>,
    remote: Remote,
    /// Told once there is a log to tell them to.
    notices: Vec<String>,
    /// Let an evacuation know that the job is on its way to its devices.
    passes: Vec<Pass>,
    on_naming: Box<dyn Fn(&str) + Send>,
}

impl Starter {
    /// `observer` hears of every event but ticks, with the run's name. A time limit counts from this call.
    pub fn new(
        home: Home,
        settings: Settings,
        observer: impl Fn(&str, &Event) + Send + Sync + 'static,
    ) -> Self {
        let (outbox, inbox) = mpsc::channel();
        let remote = Remote { outbox, telemetry: Arc::default(), is_warned: Arc::default() };
        let (now, elapsed) = (Instant::now(), settings.attempt.as_ref().map(|attempt| attempt.elapsed));
        Self {
            home,
            settings,
            observer: Box::new(observer),
            began: now.checked_sub(elapsed.unwrap_or_default()).unwrap_or(now),
            inbox,
            remote,
            notices: Vec::new(),
            passes: Vec::new(),
            on_naming: Box::new(|_| {}),
        }
    }

    /// `hook` gets the run's name once its job is loaded, before any other process can see it live.
    pub fn on_naming(&mut self, hook: impl Fn(&str) + Send + 'static) {
        self.on_naming = Box::new(hook);
    }

    pub fn remote(&self) -> Remote {
        self.remote.clone()
    }

    pub fn start(mut self, origin: &Origin) -> Result<Started, StartError> {
        let named = self.settings.name.as_deref().map(|name| self.home.place(name)).transpose()?;
        if let Origin::Run { run, .. } = origin
            && named.as_ref().is_none_or(|named| named == run)
        {
            return self.take_up(run.clone(), origin);
        }
        let options = &self.settings.options;
        match &named {
            Some(run) if is_taken(run, options) && self.settings.resume => {
                return self.take_up(run.clone(), origin);
            }
            Some(run) if is_taken(run, options) => return Err(in_use(run, options)),
            Some(run)
                if self.settings.resume && matches!(origin, Origin::Workload { .. } | Origin::Program(_)) =>
            {
                // Starting afresh would write over it, and going on would ignore today's inputs.
                if let Some((path, _)) = options.final_copy_of(run.name()) {
                    return Err(StartError::OrphanCopy { name: run.name().into(), path });
                }
            }
            _ => {}
        }
        let (loaded, stem) = self.load(origin)?;
        let run = named.map_or_else(|| reserve(&self.home, &stem, &loaded.options), Ok)?;
        let claim = claim(&run)?;
        if is_taken(&run, &loaded.options) {
            return Err(in_use(&run, &loaded.options));
        }
        self.launch(run, claim, loaded, None)
    }

    /// Goes on with a run that has a record, or checkpoints in the store, under its own name.
    fn take_up(mut self, run: Run, origin: &Origin) -> Result<Started, StartError> {
        let waiting = self.remote.telemetry.begin("making sure that no other process has the run", 0);
        run.outwait_supervisor()?;
        let claim = claim(&run)?;
        drop(waiting);
        let earlier = run.exists().then(|| run.record()).transpose()?;
        let remembered = earlier.as_ref().map(|record| record.options.clone()).unwrap_or_default();
        let options = self.settings.options.clone().or(remembered);
        let (is_own_origin, from) = match origin {
            Origin::Run { run: source, checkpoint } if *source == run => (true, *checkpoint),
            _ => (false, None),
        };
        // A job lasts longer than its files stay as they were, so a recovery reads them only to start over.
        let attempt = self.settings.attempt.clone();
        let is_own_job = is_own_origin || attempt.is_some();
        let given = if is_own_job { None } else { self.fingerprint_of(origin)? };
        let same_workload = |fingerprint: &str| match &given {
            Some(given) if given != fingerprint => Err(StartError::OtherWorkload(run.name().into())),
            _ => Ok(()),
        };
        if let Some(record) = &earlier {
            same_workload(&record.fingerprint)?;
            if record.status.ranks.is_some() && !record.status.program.is_empty() {
                return Err(ProgramError::AmongRanks.into());
            }
            if record.status.state == State::Finished && from.is_none() {
                if !self.settings.resume {
                    return Err(StartError::Finished(run.name().into()));
                }
                return Ok(Started::Finished(Box::new(run.outcome()?)));
            }
        }

        let store = past::store(&run, earlier.as_ref(), &options)?;
        let candidates = past::candidates(&run, earlier.as_ref(), &store, from)?;
        let load = |starter: &mut Self| {
            if is_own_origin || !candidates.is_empty() {
                match starter.restore_first(&run, &candidates, &options) {
                    // Nobody is there to decide, and nothing is left to lose.
                    Err(StartError::Damaged { problems, .. })
                        if attempt.is_some()
                            && !is_own_origin
                            && candidates.iter().all(Candidate::is_damaged) =>
                    {
                        starter.notices.extend(problems)
                    }
                    restored => return restored,
                }
            }
            let none = if candidates.is_empty() { "no" } else { "no intact" };
            let folder = store.folder().display();
            starter.notices.push(format!("there is {none} checkpoint in {folder}, so it starts over"));
            starter.settings.options = options.clone();
            Ok(starter.load(origin)?.0)
        };
        let loaded = match attempt.as_ref().zip(earlier.as_ref()) {
            Some((attempt, record)) => self.on_any_device(&record.status, &attempt.shunned, load)?,
            None => load(&mut self)?,
        };
        // A store that the record does not name may hold anything.
        let fingerprint = loaded.job.fingerprint();
        same_workload(&fingerprint)?;
        if is_own_job && earlier.as_ref().is_some_and(|record| record.fingerprint != fingerprint) {
            if loaded.checkpoint.is_none() {
                return Err(StartError::OtherWorkload(run.name().into()));
            }
            return Err(StartError::StoreInUse { name: run.name().into(), folder: store.folder().into() });
        }
        self.launch(run, claim, loaded, earlier)
    }

    /// Of the workload that the command line names, if that can still be read.
    fn fingerprint_of(&mut self, origin: &Origin) -> Result<Option<String>, StartError> {
        let (path, set) = match origin {
            Origin::Workload { path, set } => (path, set),
            Origin::Program(invocation) => return Ok(Some(invocation.fingerprint())),
            Origin::Run { run, .. } => return Ok(Some(run.record()?.fingerprint)),
            Origin::File(path) => return Ok(SavedJob::open(path).ok().map(|saved| saved.fingerprint())),
        };
        // The checkpoint holds the workload, so its files need not be there any more.
        if !Workload::exists(path) {
            self.notices.push(format!("{} is gone, so the stored workload is used", path.display()));
            return Ok(None);
        }
        Ok(Some(Workload::load(path, set)?.fingerprint()))
    }
}
