//! Chooses devices and a checkpoint, and gets the job onto them.

use std::sync::Arc;

use clferry_protocol::DeviceSlot;

use super::past::{self, Candidate};
use super::{Origin, Settings, StartError, Starter};
use crate::device::{self, DeviceError, DeviceInfo};
use crate::runner::guest::{Guest, Lodging, ProgramError, virtual_devices};
use crate::runner::job::Job;
use crate::runner::placement::{Spares, is_spare};
use crate::runner::ranks::{Lead, device_for_program};
use crate::runner::{Crew, JobError, prepare};
use crate::runs::saved::Content;
use crate::runs::{Invocation, Options, Run, RunError, SavedJob};
use crate::workload::Workload;

/// A job on its devices.
pub struct Loaded {
    pub job: Job,
    pub options: Options,
    pub checkpoint: Option<u64>,
    pub lead: Option<Lead>,
}

impl Starter {
    /// Loads a job for a run that has no past. Also gives the stem of its default name.
    pub(super) fn load(&mut self, origin: &Origin) -> Result<(Loaded, String), StartError> {
        let given = self.settings.options.clone();
        match origin {
            Origin::Workload { path, set } => {
                let workload = Workload::load(path, set)?;
                let stem = workload.name().to_owned();
                Ok((self.begin(workload, given)?, stem))
            }
            Origin::Program(invocation) => {
                let stem = self
                    .settings
                    .crew
                    .as_ref()
                    .map_or(invocation.name(), |it| it.own_name(&invocation.name()));
                Ok((self.begin_program(invocation, given)?, stem))
            }
            Origin::File(path) => {
                let saved = SavedJob::open(path)?;
                let (stem, remembered) =
                    (saved.summary().run.clone(), saved.state.options.clone().usable_here());
                Ok((self.restore(saved, given.or(remembered))?, stem))
            }
            Origin::Run { run, checkpoint } => {
                let earlier = run.record()?;
                let candidates =
                    past::candidates(run, Some(&earlier), &run.store(&earlier.options), *checkpoint)?;
                // A second run must not write over the first one's files.
                let options = given.or(Options { final_copy: None, record: None, ..earlier.options });
                Ok((self.restore_first(run, &candidates, &options)?, run.name().to_owned()))
            }
        }
    }

    /// Falls back past damaged checkpoints.
    pub(super) fn restore_first(
        &mut self,
        run: &Run,
        candidates: &[Candidate],
        options: &Options,
    ) -> Result<Loaded, StartError> {
        let (name, mut problems) = (run.name().to_owned(), Vec::new());
        for candidate in candidates {
            let saved = candidate.open().map_err(StartError::from);
            match saved.and_then(|saved| self.restore(saved, options.clone())) {
                Err(StartError::Job(JobError::Run(RunError::Checkpoint(error))))
                    if error.is_damage() || error.is_media_fault() =>
                {
                    if let (true, Candidate::Stored(store, id)) = (error.is_damage(), candidate) {
                        // The mark only keeps retention from counting it.
                        let _ = store.mark_damaged(*id);
                    }
                    problems.push(format!("{candidate} was not restored: {error}"));
                }
                restored => {
                    let news = match candidate {
                        _ if !problems.is_empty() => Some(format!("falling back to {candidate}")),
                        Candidate::FinalCopy(_) => Some(format!("{candidate} holds the newest checkpoint")),
                        Candidate::Stored(..) => None,
                    };
                    self.notices.extend(problems.into_iter().chain(news));
                    return restored;
                }
            }
        }
        if problems.is_empty() {
            return Err(RunError::NoCheckpoint { name }.into());
        }
        Err(StartError::Damaged { name, problems })
    }

    fn begin(&mut self, workload: Workload, options: Options) -> Result<Loaded, StartError> {
        self.check_count(1)?;
        let spread =
            self.settings.crew.as_ref().and_then(|_| workload.for_ranks().transpose()).transpose()?;
        if let Some((team, spread)) = self.team_for(spread.is_some()).zip(spread) {
            return self.begin_together(&team, spread, options);
        }
        let mut devices = vec![self.admit(self.settings.device.clone().as_deref())?];
        for (slot, on) in (1..).map(DeviceSlot).zip(workload.placements()) {
            devices.push(match self.admit(Some(on)) {
                Err(_) if self.settings.attempt.is_some() => {
                    self.fit_for_tasks(&workload, slot, devices[0].clone())
                }
                placed => placed?,
            });
        }
        let (plan, stream) = prepare::plan(workload, &devices, &self.remote.telemetry, &mut self.notices)?;
        let options = options.checked()?;
        plan.check_outputs(options.out_folder())?;
        let spares =
            Spares { devices: self.spares(plan.workload(), &devices[0]), notices: &mut self.notices };
        Ok(Loaded {
            job: prepare::start(plan, stream, spares, &self.remote.telemetry)?,
            options,
            checkpoint: None,
            lead: None,
        })
    }

    fn begin_program(&mut self, invocation: &Invocation, options: Options) -> Result<Loaded, StartError> {
        let Settings { device, more_devices, targets, .. } = self.settings.clone();
        let wanted = [device].into_iter().chain(more_devices.into_iter().map(Some));
        let (gate, local_rank) = (self.home.gate(), self.settings.crew.as_ref().map(Crew::local_rank));
        let admit = |wanted: Option<String>| {
            let own =
                local_rank.map(|rank| device_for_program(&gate, wanted.as_deref(), rank)).transpose()?;
            self.admit(own.or(wanted).as_deref())
        };
        let devices: Vec<_> = wanted.map(admit).collect::<Result<_, _>>()?;
        let present = &device::discover().devices;
        let targets = targets.iter().map(|target| device::select(present, Some(target)));
        let targets: Vec<_> = targets.collect::<Result<_, _>>().map_err(DeviceError::from)?;
        let faces = virtual_devices(&devices, &targets, present, &mut self.notices);
        let options = options.checked()?;
        let job = Guest::begin(self.lodging(&devices, &options), invocation.clone(), faces)?;
        Ok(Loaded { job, options, checkpoint: None, lead: None })
    }

    fn restore(&mut self, saved: SavedJob, options: Options) -> Result<Loaded, StartError> {
        let (saved, telemetry) = (Arc::new(saved), self.remote.telemetry.clone());
        let mut lead = None;
        let (job, options) = match &saved.state.producer {
            Content::Workload(state, plan) => {
                self.check_count(1)?;
                let team = self.team_for(plan.workload().is_spread());
                let devices = self.rebind(plan.workload(), &saved.state.devices)?;
                let options = options.checked()?;
                let job = if let Some(team) = team {
                    let (job, leader) =
                        self.restore_together(&team, (&saved, state), &devices[0], &options)?;
                    lead = leader;
                    job
                } else {
                    let spares = self.spares(plan.workload(), &devices[0]);
                    let spares = Spares { devices: spares, notices: &mut self.notices };
                    prepare::restore(&saved, state, &devices, spares, &telemetry)?
                };
                job.walk().map_or(Ok(()), |walk| walk.plan.check_outputs(options.out_folder()))?;
                (job, options)
            }
            Content::Program(_) if self.settings.crew.is_some() => {
                return Err(ProgramError::AmongRanks.into());
            }
            Content::Program(state) => {
                let devices = self.rebind_program(&saved.state.devices)?;
                let options = options.checked()?;
                (Guest::restart(self.lodging(&devices, &options), &saved, state)?, options)
            }
        };
        telemetry.restore(saved.state.kernels.clone());
        Ok(Loaded { job, options, checkpoint: Some(saved.summary().id), lead })
    }

    fn lodging<'a>(&'a self, devices: &'a [DeviceInfo], options: &Options) -> Lodging<'a> {
        let (home, outfit, remote) = (&self.home, self.settings.outfit, &self.remote);
        let is_rank = self.settings.crew.is_some();
        Lodging {
            home,
            outfit,
            remote,
            devices,
            journal_limit: if is_rank { Some(0) } else { options.journal },
            is_rank,
        }
    }

    fn check_count(&self, had: usize) -> Result<(), StartError> {
        let given = 1 + self.settings.more_devices.len();
        if given > had { Err(StartError::TooManyDevices { given, had }) } else { Ok(()) }
    }

    fn rebind_program(&mut self, earlier: &[DeviceInfo]) -> Result<Vec<DeviceInfo>, StartError> {
        self.check_count(earlier.len())?;
        let choose = |(slot, last): (usize, &DeviceInfo)| match slot
            .checked_sub(1)
            .and_then(|more| self.settings.more_devices.get(more))
            .cloned()
        {
            Some(wanted) => Ok(self.admit(Some(&wanted))?),
            None => self.successor(last, last.uuid == earlier[0].uuid),
        };
        earlier.iter().enumerate().map(choose).collect()
    }

    fn rebind(&mut self, workload: &Workload, earlier: &[DeviceInfo]) -> Result<Vec<DeviceInfo>, StartError> {
        let choose = |(slot, last): (DeviceSlot, &DeviceInfo)| {
            let device = self.successor(last, last.uuid == earlier[0].uuid)?;
            Ok(if slot == DeviceSlot::HOME { device } else { self.fit_for_tasks(workload, slot, device) })
        };
        (0..).map(DeviceSlot).zip(earlier).map(choose).collect()
    }

    /// Today's device in place of `last`: the one asked for, else the same, else the first of its kind.
    /// Steps that are placed elsewhere go to the one asked for only if no real one of their kind is left.
    fn successor(&mut self, last: &DeviceInfo, was_home: bool) -> Result<DeviceInfo, StartError> {
        let wanted = self.settings.device.clone();
        if wanted.is_some() && was_home {
            return Ok(self.admit(wanted.as_deref())?);
        }
        let found = match self.admit(Some(&last.uuid)).or_else(|_| self.admit(Some(last.kind.prefix()))) {
            Ok(alike) if last.emulated || !alike.emulated => Ok(alike),
            _ if wanted.is_some() => self.admit(wanted.as_deref()),
            alike => alike,
        };
        found.map_err(|cause| StartError::KindAbsent { last: last.id.clone(), cause })
    }

    /// Placed tasks go to `cpu` if `device` runs none.
    fn fit_for_tasks(&mut self, workload: &Workload, slot: DeviceSlot, device: DeviceInfo) -> DeviceInfo {
        if device.runs_tasks() || !workload.has_tasks_on(slot) {
            return device;
        }
        self.admit(Some("cpu")).unwrap_or(device)
    }

    /// What `auto` may use beside the run's own device: nothing that is evacuated, or that a recovery shuns.
    fn spares(&mut self, workload: &Workload, home: &DeviceInfo) -> Vec<DeviceInfo> {
        let is_wanted =
            |device: &&DeviceInfo| workload.wants_spares() && is_spare(device) && device.uuid != home.uuid;
        let wanted = device::discover().devices.iter().filter(is_wanted);
        wanted.filter_map(|device| self.admit(Some(&device.uuid)).ok()).collect()
    }

    fn admit(&mut self, wanted: Option<&str>) -> Result<DeviceInfo, DeviceError> {
        let mut present = device::discover().devices.clone();
        if let Some(attempt) =
            self.settings.attempt.as_ref().filter(|_| wanted != self.settings.device.as_deref())
        {
            present.retain(|device| !attempt.shunned.contains(&device.uuid));
        }
        let (device, pass) = self.home.gate().admit(&present, wanted)?;
        self.passes.push(pass);
        Ok(device)
    }
}
