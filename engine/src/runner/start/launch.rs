//! Makes a loaded job a run that others can see and reach.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use clferry_protocol::DeviceSlot;

use super::load::Loaded;
use super::{Settings, StartError, Started, Starter};
use crate::checkpoint::Summary;
use crate::control::server::Server;
use crate::event::{self, Event, Start, State};
use crate::ownership::{Ownership, Process};
use crate::runner::checkpointer::Checkpointer;
use crate::runner::job::Job;
use crate::runner::logbook::Logbook;
use crate::runner::main_loop::{Link, Runner};
use crate::runner::ranks::Lead;
use crate::runner::timers::Timers;
use crate::runner::{Crew, Message, Remote, guest};
use crate::runs::record::Record;
use crate::runs::{Run, RunError, SavedJob, Status};

impl Starter {
    pub(super) fn launch(
        self,
        run: Run,
        claim: Arc<Ownership>,
        loaded: Loaded,
        earlier: Option<Record>,
    ) -> Result<Started, StartError> {
        let recovery = self.settings.attempt.as_ref().map(|attempt| attempt.recovery.clone());
        let ranks = self.settings.crew.as_ref().map(Crew::ranks);
        let Self { settings: Settings { paused, .. }, observer, began, inbox, remote, notices, .. } = self;
        let (Remote { outbox, telemetry, .. }, Loaded { mut job, options, checkpoint, lead }) =
            (remote, loaded);
        job.report();
        let checkpointer = Checkpointer {
            run: run.name().into(),
            store: run.store(&options).above(checkpoint.unwrap_or_default()),
            options: options.clone(),
            claim: claim.clone(),
        };
        // The record names one store, which must hold a checkpoint before the old one is forgotten.
        let old_store = earlier.as_ref().map(|record| run.store(&record.options));
        let old_store = old_store.filter(|old| is_another_folder(old.folder(), checkpointer.store.folder()));
        // A recovery takes the store's newest checkpoint, which must not be older than this start, or a later past.
        let needs_base =
            options.recoveries > Some(0) && checkpointer.store.ids()?.last() != checkpoint.as_ref();
        let reason = old_store.as_ref().map(|_| "new store").or(needs_base.then_some("restart"));
        let moved = reason.map(|reason| first_checkpoint(&checkpointer, &job, reason)).transpose()?;
        (self.on_naming)(run.name());

        let requests = outbox.clone();
        let server = Server::start(run.folder(), move |request, asker| {
            drop(requests.send(Message::Request(request, asker)))
        });
        let server = server.map_err(RunError::at(Path::new("the control socket")))?;
        let process = Process::current().map_err(RunError::from)?;
        let program = job.guest().map(|guest| guest.invocation().command()).unwrap_or_default();
        let plan = job.walk().map(|walk| &walk.plan);
        let mut status = Status {
            name: run.name().to_owned(),
            state: if paused { State::Paused } else { State::Running },
            host: process.host.clone(),
            pid: process.pid,
            progress: job.progress(),
            workload: job.name(),
            program: program.clone(),
            started: event::now(),
            checkpoint: moved.as_ref().map(|summary| summary.id).or(checkpoint),
            ..Status::default()
        };
        status.set_devices(&lead.as_ref().map_or(job.devices(), Lead::devices_here));
        status.ranks = ranks.filter(|_| lead.is_some() || !program.is_empty());
        let start = Start {
            workload: job.name(),
            params: plan.map(|plan| plan.workload().params().clone()).unwrap_or_default(),
            program,
            device: job.home().clone(),
            host: process.host.clone(),
            pid: process.pid,
            checkpoint,
            progress: job.progress(),
            launches: telemetry.glance().launches,
            paused,
            buffers: plan.map(|plan| plan.buffers().to_vec()).unwrap_or_default(),
            needs: plan.map(|plan| plan.needs(DeviceSlot::HOME)).unwrap_or_default(),
            recovery,
        };
        let timers = Timers::new(began, options.every, options.limit);
        let (socket, fingerprint) = (server.path().to_owned(), job.fingerprint());
        if let Some(lost) =
            earlier.as_ref().filter(|it| it.status.state == State::Lost && job.walk().is_none())
        {
            guest::kill_orphans(&lost.process);
        }
        let born = earlier.as_ref().map_or(status.started, |record| record.born);
        let record = Record {
            status,
            born,
            process,
            epoch: claim.epoch(),
            socket,
            options,
            fingerprint,
            outcome: None,
        };
        let logbook = Arc::new(Logbook::open(run.clone(), claim, record, telemetry, observer)?);
        // A supervisor has logged the loss already.
        if start.recovery.is_none() && earlier.is_some_and(|record| record.status.state == State::Lost) {
            logbook.emit(Event::Lost);
        }
        logbook.emit(Event::Started(Box::new(start)));
        notices.into_iter().for_each(|notice| logbook.notice(notice));
        moved.into_iter().for_each(|summary| logbook.emit(Event::Checkpointed(summary)));
        if let Some(Err(error)) = old_store.map(|old| old.remove_all()) {
            logbook.notice(format!("the old store was not emptied: {error}"));
        }
        let beating = logbook.keep_beating(outbox.clone()).map_err(RunError::at(run.folder()))?;
        let link = Link { inbox, outbox, server, beating, gate: self.home.gate() };
        Ok(Started::Ready(Box::new(Runner::new((job, lead), logbook, checkpointer, timers, link, paused))))
    }
}

/// Retention would push out whatever is there, so that has to be this job's.
fn first_checkpoint(checkpointer: &Checkpointer, job: &Job, reason: &str) -> Result<Summary, StartError> {
    let Checkpointer { run, store, .. } = checkpointer;
    let mut present = store.ids()?.into_iter().filter_map(|id| SavedJob::new(store.open(id).ok()?).ok());
    if present.any(|saved| saved.fingerprint() != job.fingerprint()) {
        return Err(StartError::StoreInUse { name: run.clone(), folder: store.folder().to_owned() });
    }
    Ok(checkpointer.capture(job, reason)?.commit(&job.telemetry)?.summary)
}

fn is_another_folder(old: &Path, new: &Path) -> bool {
    fs::canonicalize(old).is_ok_and(|old| fs::canonicalize(new).ok() != Some(old))
}
