//! Gets a job onto several ranks: from a workload file, or from a checkpoint of any number of them.

use std::sync::Arc;
use std::thread;
use std::time::Instant;

use clferry_cluster::job::Team;
use clferry_protocol::{AllocationId, DeviceSlot, Op, View};

use super::load::Loaded;
use super::{StartError, Starter};
use crate::device::{DeviceError, DeviceInfo, read_interface, share_cores};
use crate::runner::job::{Job, Producer};
use crate::runner::placement::Spares;
use crate::runner::ranks::{Enlistment, Lead, block_code, pour};
use crate::runner::{JobError, prepare};
use crate::runs::saved::{WorkloadState, allocation_blob};
use crate::runs::{Options, SavedJob};
use crate::workload::{BlockCode, Plan, Position, Workload};

/// Rank 0 hands buffers out in pieces of this size.
const POURED: u64 = 32 << 20;

impl Starter {
    /// The team, if there is one and the job can use it. This comes before any device is looked for.
    pub(super) fn team_for(&mut self, is_spread: bool) -> Option<Arc<Team>> {
        let team = self.settings.crew.as_ref()?.team()?;
        let alone = "the job has no distributed buffer and no shared launch, so only rank 0 works on it";
        self.notices.extend((!is_spread).then(|| alone.to_owned()));
        is_spread.then(|| team.clone()).inspect(|team| share_cores(team.sharers()))
    }

    pub(super) fn begin_together(
        &mut self,
        team: &Arc<Team>,
        workload: Workload,
        options: Options,
    ) -> Result<Loaded, StartError> {
        let code = self.block_code(&workload)?;
        let unread = |log| DeviceError::Build { device: "several ranks".into(), log };
        let interface = read_interface(workload.program()).map_err(unread)?;
        let (plan, options) = (workload.plan(interface)?, options.checked()?);
        plan.check_outputs(options.out_folder())?;
        let (mut job, lead) = self.enlist(team, None, &plan, code, plan.start())?;
        let _busy = self.remote.telemetry.begin("loading inputs", 0);
        plan.load_inputs(&mut |to, data| hand_out(&mut job, to, data))?;
        Ok(Loaded { job, options, checkpoint: None, lead: Some(lead) })
    }

    /// `home` is what one process would restart on.
    pub(super) fn restore_together(
        &mut self,
        team: &Arc<Team>,
        (saved, state): (&SavedJob, &WorkloadState),
        home: &DeviceInfo,
        options: &Options,
    ) -> Result<(Job, Option<Lead>), StartError> {
        let (plan, telemetry) = (saved.full_plan(state)?, self.remote.telemetry.clone());
        let code = self.block_code(plan.workload())?;
        let mut alone = saved
            .summary()
            .in_kernel
            .then(|| self.end_cut_launch(saved, state, home, options))
            .transpose()?;
        if let Some(unfinished) = alone.take_if(|job| job.executor().has_flights()) {
            return Ok((unfinished, None));
        }
        let position =
            alone.as_ref().and_then(Job::walk).map_or(&state.standing.position, |it| &it.position).clone();
        let (mut job, lead) = self.enlist(team, Some(&saved.state.devices[0]), &plan, code, position)?;
        if let Producer::Workload(walk) = &mut job.producer {
            walk.resume_times(&state.standing);
        }

        let bytes = plan.buffers().iter().map(|buffer| buffer.bytes).sum();
        let (busy, mut piece) =
            (telemetry.begin(format!("restoring checkpoint {}", saved.summary().id), bytes), Vec::new());
        for (id, buffer) in (0..).map(AllocationId).zip(plan.buffers()) {
            let blob = saved.checkpoint.blob(&allocation_blob(id))?;
            for offset in (0..buffer.bytes).step_by(POURED as usize) {
                let view = View::whole(id, buffer.bytes).slice(offset, POURED);
                piece.resize(view.size as usize, 0);
                match &mut alone {
                    Some(alone) => {
                        alone.stream.execute(DeviceSlot::HOME, Op::Read { from: view, into: &mut piece })?
                    }
                    None => blob.read(offset, &mut piece)?,
                }
                hand_out(&mut job, view, &piece)?;
                busy.advance(view.size);
            }
        }
        Ok((job, Some(lead)))
    }

    /// Suspended work-items belong to the whole launch, so they cannot be divided. It gives up if the run is about to
    /// stop, which one process can do at once.
    fn end_cut_launch(
        &mut self,
        saved: &SavedJob,
        state: &WorkloadState,
        home: &DeviceInfo,
        options: &Options,
    ) -> Result<Job, JobError> {
        let (spares, telemetry) =
            (Spares { devices: Vec::new(), notices: &mut self.notices }, &self.remote.telemetry);
        let mut job = prepare::restore(saved, state, std::slice::from_ref(home), spares, telemetry)?;
        let _busy = telemetry.begin("ending the cut launch on rank 0", 0);
        // A stop for the time limit begins at half of it, at the earliest.
        while job.executor().has_flights()
            && options.limit.is_none_or(|limit| self.began.elapsed() < limit / 2)
        {
            if let Ok(message) = self.inbox.try_recv() {
                let _ = self.remote.outbox.send(message);
                break;
            }
            job.stream.executor.fly(|_, _| None)?;
            thread::sleep(job.executor().patience(Instant::now()).unwrap_or_default());
            job.reap()?;
        }
        Ok(job)
    }

    fn block_code(&self, workload: &Workload) -> Result<BlockCode, DeviceError> {
        let _busy = self.remote.telemetry.begin("building kernels", 0);
        block_code(workload.program())
    }

    fn enlist(
        &mut self,
        team: &Arc<Team>,
        last: Option<&DeviceInfo>,
        plan: &Plan,
        code: BlockCode,
        position: Position,
    ) -> Result<(Job, Lead), JobError> {
        let Self { home, settings, remote, notices, passes, .. } = self;
        let (gate, wanted, telemetry) = (home.gate(), settings.device.as_deref(), &remote.telemetry);
        Enlistment { team, gate, wanted, last, telemetry, notices, passes }.enlist(plan, code, position)
    }
}

fn hand_out(Job { producer, stream, .. }: &mut Job, to: View, data: &[u8]) -> Result<(), JobError> {
    let Producer::Workload(walk) = producer else { return Ok(()) };
    walk.part.as_ref().map_or(Ok(()), |part| pour(part, stream, to, data))
}
