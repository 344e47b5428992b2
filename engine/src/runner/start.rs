//! Decides what a command line means: a new run, or an old one taken up again.
//!
//! A new run's folder is made only once its job is on the device, so bad input leaves nothing behind.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use clferry_protocol::DeviceSlot;

use super::checkpointer::Checkpointer;
use super::job::Job;
use super::journal::Journal;
use super::main_loop::{Link, Runner};
use super::timers::Timers;
use super::{JobError, Message, Observer, Remote, prepare};
use crate::checkpoint::Store;
use crate::control::server::Server;
use crate::device::{self, DeviceError, DeviceInfo};
use crate::event::{self, Event, Outcome, Start, State};
use crate::ownership::{Ownership, Process};
use crate::runs::record::Record;
use crate::runs::{Home, Options, Pass, Run, RunError, SavedJob, Status};
use crate::workload::Workload;

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Settings {
    pub name: Option<String>,
    /// As [`device::select`] takes it.
    pub device: Option<String>,
    pub paused: bool,
    /// If the name is in use, go on with that run.
    pub resume: bool,
    pub options: Options,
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
}

pub enum Started {
    Ready(Box<Runner>),
    /// The run to resume has nothing left to do.
    Finished(Box<Outcome>),
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    #[error("the name {0:?} is in use: add --resume to go on with that run, or remove it with `clferry rm`")]
    NameInUse(String),
    #[error(
        "{0} began with another workload, source or params than these: `clferry restart` goes on with \
         the ones that it stored, and `clferry rm` lets the name start afresh"
    )]
    OtherWorkload(String),
    #[error("{0} has finished; to run its end again, name a checkpoint with --from")]
    Finished(String),
    #[error("no checkpoint of {name} is intact:\n{}", problems.join("\n"))]
    AllDamaged { name: String, problems: Vec<String> },
    #[error("the job last ran on {last}, and {cause}; choose one with --device")]
    KindAbsent { last: String, cause: DeviceError },
    #[error("{option} {}: {cause}", path.display())]
    Unwritable { option: &'static str, path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Job(JobError),
}

impl<E: Into<JobError>> From<E> for StartError {
    fn from(error: E) -> Self {
        Self::Job(error.into())
    }
}

/// Builds and plans a workload on a device without running it. Gives what a run would remark on.
pub fn check(workload: Workload, device: &DeviceInfo) -> Result<Vec<String>, JobError> {
    let mut notices = Vec::new();
    let placed = workload.placements().iter().map(|on| device::select(&device::discover().devices, Some(on)));
    let devices = [Ok(device)].into_iter().chain(placed).map(|found| found.cloned());
    let devices: Vec<_> = devices.collect::<Result<_, _>>().map_err(DeviceError::from)?;
    prepare::plan(workload, &devices, &Arc::default(), &mut notices)?;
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
}

/// A job on its devices.
struct Loaded {
    job: Job,
    options: Options,
    checkpoint: Option<u64>,
}

impl Starter {
    /// `observer` hears of every event but ticks, with the run's name. A time limit counts from this call.
    pub fn new(
        home: Home,
        settings: Settings,
        observer: impl Fn(&str, &Event) + Send + Sync + 'static,
    ) -> Self {
        let (outbox, inbox) = mpsc::channel();
        let remote = Remote { outbox, telemetry: Arc::default() };
        Self {
            home,
            settings,
            observer: Box::new(observer),
            began: Instant::now(),
            inbox,
            remote,
            notices: Vec::new(),
            passes: Vec::new(),
        }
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
        if let Some(run) = named.clone().filter(|run| is_taken(run, &self.settings.options)) {
            return if self.settings.resume {
                self.take_up(run, origin)
            } else {
                Err(StartError::NameInUse(run.name().into()))
            };
        }
        let (loaded, stem) = self.load(origin)?;
        let run = named.map_or_else(|| self.reserve(&stem, &loaded.options), Ok)?;
        let claim = claim(&run)?;
        if is_taken(&run, &loaded.options) {
            return Err(StartError::NameInUse(run.name().into()));
        }
        self.launch(run, claim, loaded, None)
    }

    /// Loads a job for a run that has no past. Also gives the stem of its default name.
    fn load(&mut self, origin: &Origin) -> Result<(Loaded, String), StartError> {
        let given = self.settings.options.clone();
        match origin {
            Origin::Workload { path, set } => {
                let workload = Workload::load(path, set)?;
                let stem = workload.name().to_owned();
                Ok((self.begin(workload, given)?, stem))
            }
            Origin::File(path) => {
                let saved = SavedJob::open(path)?;
                let loaded = self.restore(&saved, given.or(saved.state.options.clone().usable_here()))?;
                Ok((loaded, saved.summary().run.clone()))
            }
            Origin::Run { run, checkpoint } => {
                let earlier = run.record()?.options;
                let store = run.store(&earlier);
                // A second run must not write over the first one's files.
                let options = given.or(Options { final_copy: None, record: None, ..earlier });
                Ok((self.restore_newest(run, &store, *checkpoint, &options)?, run.name().to_owned()))
            }
        }
    }

    /// Goes on with a run that has a record, or checkpoints in the store, under its own name.
    fn take_up(mut self, run: Run, origin: &Origin) -> Result<Started, StartError> {
        let waiting = self.remote.telemetry.begin("making sure that no other process has the run", 0);
        let claim = claim(&run)?;
        drop(waiting);
        let earlier = run.exists().then(|| run.record()).transpose()?;
        let earlier_options =
            earlier.as_ref().map_or(&self.settings.options, |record| &record.options).clone();
        let (store, options) =
            (run.store(&earlier_options), self.settings.options.clone().or(earlier_options));
        let from = match origin {
            Origin::Run { run: source, checkpoint } if *source == run => *checkpoint,
            _ => None,
        };
        let workload = match origin {
            // The checkpoint holds the workload, so its files need not be there any more.
            Origin::Workload { path, .. } if !Workload::exists(path) => {
                self.notices.push(format!("{} is gone, so the stored workload is used", path.display()));
                None
            }
            Origin::Workload { path, set } => Some(Workload::load(path, set)?),
            _ => None,
        };
        let same_workload = |fingerprint: &str| match &workload {
            Some(given) if given.fingerprint() != fingerprint => {
                Err(StartError::OtherWorkload(run.name().into()))
            }
            _ => Ok(()),
        };
        if let Some(record) = &earlier {
            same_workload(&record.fingerprint)?;
            if record.status.state == State::Finished && from.is_none() {
                let outcome = self
                    .settings
                    .resume
                    .then(|| run.outcome())
                    .ok_or(StartError::Finished(run.name().into()))?;
                return Ok(Started::Finished(Box::new(outcome?)));
            }
        }

        let is_own_origin = matches!(origin, Origin::Run { run: source, .. } if *source == run);
        let loaded = if store.ids()?.is_empty() && !is_own_origin {
            self.notices.push(format!("{} has no checkpoint, so it starts over", run.name()));
            self.settings.options = options;
            self.load(origin)?.0
        } else {
            self.restore_newest(&run, &store, from, &options)?
        };
        same_workload(&loaded.job.plan.workload().fingerprint())?;
        self.launch(run, claim, loaded, earlier)
    }

    fn begin(&mut self, workload: Workload, options: Options) -> Result<Loaded, StartError> {
        let wanted =
            [self.settings.device.clone()].into_iter().chain(workload.placements().iter().cloned().map(Some));
        let devices: Vec<_> = wanted.map(|wanted| self.admit(wanted.as_deref())).collect::<Result<_, _>>()?;
        let (plan, stream) = prepare::plan(workload, &devices, &self.remote.telemetry, &mut self.notices)?;
        let options = options.checked()?;
        plan.check_outputs(options.out_folder())?;
        Ok(Loaded { job: prepare::start(plan, stream, &self.remote.telemetry)?, options, checkpoint: None })
    }

    /// Falls back past damaged checkpoints, unless one was asked for by its id.
    fn restore_newest(
        &mut self,
        run: &Run,
        store: &Store,
        id: Option<u64>,
        options: &Options,
    ) -> Result<Loaded, StartError> {
        let mut problems = Vec::new();
        for candidate in run.choose(store, id)? {
            let saved = store.open(candidate).map_err(RunError::from).and_then(SavedJob::new);
            match saved.map_err(StartError::from).and_then(|saved| self.restore(&saved, options.clone())) {
                Err(StartError::Job(JobError::Run(RunError::Checkpoint(error))))
                    if id.is_none() && (error.is_damage() || error.is_media_fault()) =>
                {
                    if error.is_damage() {
                        // The mark only keeps retention from counting it.
                        let _ = store.mark_damaged(candidate);
                    }
                    problems.push(format!("checkpoint {candidate} was not restored: {error}"));
                }
                restored => {
                    let fell_back = problems
                        .iter()
                        .map(|problem| format!("{problem}; falling back to checkpoint {candidate}"));
                    self.notices.extend(fell_back);
                    return restored;
                }
            }
        }
        Err(StartError::AllDamaged { name: run.name().to_owned(), problems })
    }

    fn restore(&mut self, saved: &SavedJob, options: Options) -> Result<Loaded, StartError> {
        let devices = self.rebind(&saved.state.devices)?;
        let options = options.checked()?;
        let job = prepare::restore(saved, &devices, &self.remote.telemetry)?;
        job.plan.check_outputs(options.out_folder())?;
        Ok(Loaded { job, options, checkpoint: Some(saved.summary().id) })
    }

    /// Today's device for each slot: the one asked for, else the same, else the first of its kind.
    fn rebind(&mut self, earlier: &[DeviceInfo]) -> Result<Vec<DeviceInfo>, StartError> {
        let choose = |last: &DeviceInfo| match self.settings.device.clone() {
            Some(wanted) if last.uuid == earlier[0].uuid => Ok(self.admit(Some(&wanted))?),
            _ => self
                .admit(Some(&last.uuid))
                .or_else(|_| self.admit(Some(last.kind.prefix())))
                .map_err(|cause| StartError::KindAbsent { last: last.id.clone(), cause }),
        };
        earlier.iter().map(choose).collect()
    }

    fn admit(&mut self, wanted: Option<&str>) -> Result<DeviceInfo, DeviceError> {
        let (device, pass) = self.home.gate().admit(&device::discover().devices, wanted)?;
        self.passes.push(pass);
        Ok(device)
    }

    /// Makes the folder of the first default name that is free.
    fn reserve(&self, stem: &str, options: &Options) -> Result<Run, RunError> {
        let runs = self.home.runs_folder();
        private_folders().create(&runs).map_err(RunError::at(&runs))?;
        let mut names = Home::default_names(stem);
        loop {
            let run = self.home.place(&names.next().unwrap_or_default())?;
            match (!is_taken(&run, options)).then(|| private_folders().recursive(false).create(run.folder()))
            {
                Some(Ok(())) => return Ok(run),
                Some(Err(error)) if error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(RunError::at(run.folder())(error));
                }
                _ => {}
            }
        }
    }

    fn launch(
        self,
        run: Run,
        claim: Arc<Ownership>,
        loaded: Loaded,
        earlier: Option<Record>,
    ) -> Result<Started, StartError> {
        let Self { settings: Settings { paused, .. }, observer, began, inbox, remote, notices, .. } = self;
        let (Remote { outbox, telemetry }, Loaded { mut job, options, checkpoint }) = (remote, loaded);
        job.report();
        let checkpointer = Checkpointer {
            run: run.name().into(),
            store: run.store(&options),
            options: options.clone(),
            claim: claim.clone(),
        };
        // The record names one store, which must hold a checkpoint before the old one is forgotten.
        let old_store = earlier.as_ref().map(|record| run.store(&record.options));
        let old_store = old_store.filter(|old| {
            fs::canonicalize(old.folder()).is_ok_and(|old| !same_folder(&old, checkpointer.store.folder()))
        });
        if old_store.is_some() {
            checkpointer.capture(&job, "new store")?.commit(None, &telemetry)?;
        }

        let requests = outbox.clone();
        let server = Server::start(run.folder(), move |request, asker| {
            drop(requests.send(Message::Request(request, asker)))
        });
        let server = server.map_err(RunError::at(Path::new("the control socket")))?;
        let (process, workload) = (Process::current().map_err(RunError::from)?, job.plan.workload());
        let mut status = Status {
            name: run.name().to_owned(),
            state: if paused { State::Paused } else { State::Running },
            host: process.host.clone(),
            pid: process.pid,
            progress: job.progress(),
            workload: workload.name().to_owned(),
            started: event::now(),
            checkpoint,
            ..Status::default()
        };
        status.set_devices(&job.devices());
        let start = Start {
            workload: workload.name().to_owned(),
            params: workload.params().clone(),
            device: job.home().clone(),
            host: process.host.clone(),
            pid: process.pid,
            checkpoint,
            progress: job.progress(),
            launches: telemetry.glance().launches,
            paused,
            buffers: job.plan.buffers().to_vec(),
            needs: job.plan.needs(DeviceSlot::HOME),
        };
        let timers = Timers::new(began, options.every, options.limit);
        let (socket, fingerprint) = (server.path().to_owned(), workload.fingerprint());
        let record =
            Record { status, process, epoch: claim.epoch(), socket, options, fingerprint, outcome: None };
        let journal = Arc::new(Journal::open(run.clone(), claim, record, telemetry, observer)?);
        if earlier.is_some_and(|record| record.status.state == State::Lost) {
            journal.emit(Event::Lost);
        }
        journal.emit(Event::Started(Box::new(start)));
        notices.into_iter().for_each(|notice| journal.notice(notice));
        if let Some(Err(error)) = old_store.map(|old| old.remove_all()) {
            journal.notice(format!("the old store was not emptied: {error}"));
        }
        let beating = journal.keep_beating(outbox.clone()).map_err(RunError::at(run.folder()))?;
        let link = Link { inbox, outbox, server, beating, gate: self.home.gate() };
        Ok(Started::Ready(Box::new(Runner::new(job, journal, checkpointer, timers, link, paused))))
    }
}

impl Options {
    fn out_folder(&self) -> &Path {
        self.out.as_deref().unwrap_or(Path::new("."))
    }

    /// Without the places that this machine does not have.
    fn usable_here(self) -> Self {
        Self {
            out: self.out.filter(|folder| folder.is_dir()),
            store: self.store.filter(|folder| folder.is_dir()),
            final_copy: self.final_copy.filter(|file| file.parent().is_some_and(Path::is_dir)),
            record: None,
            ..self
        }
    }

    /// Finds out now, and not when the preemption comes, that a place cannot be written.
    fn checked(mut self) -> Result<Self, StartError> {
        let probe = |option, path: &Path, folder: &Path| {
            let made = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
            made.map(drop).map_err(|cause| StartError::Unwritable { option, path: path.to_owned(), cause })
        };
        if let Some(store) = &self.store {
            probe("--store", store, store)?;
        }
        for (option, file) in [("--final", &self.final_copy), ("--record", &self.record)] {
            let Some(file) = file else { continue };
            if file.is_dir() {
                return Err(StartError::Unwritable {
                    option,
                    path: file.clone(),
                    cause: io::ErrorKind::IsADirectory.into(),
                });
            }
            probe(option, file, file.parent().unwrap_or(file))?;
        }
        let out = self.out_folder();
        self.out = Some(std::path::absolute(out).map_err(RunError::at(out))?);
        Ok(self)
    }
}

/// A store can outlive the home of the run that wrote to it.
fn is_taken(run: &Run, options: &Options) -> bool {
    run.exists() || run.store(options).ids().is_ok_and(|ids| !ids.is_empty())
}

fn claim(run: &Run) -> Result<Arc<Ownership>, RunError> {
    private_folders().create(run.folder()).map_err(RunError::at(run.folder()))?;
    Ok(Arc::new(Ownership::claim(run.folder())?))
}

fn same_folder(canonical: &Path, other: &Path) -> bool {
    fs::canonicalize(other).is_ok_and(|other| other == canonical)
}

fn private_folders() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(0o700);
    builder
}
