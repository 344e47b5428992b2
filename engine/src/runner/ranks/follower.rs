//! The loop of every rank but 0. It touches no file of the run, so the ranks need no shared file system.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use clferry_cluster::job::{Channel, Patience, Team};
use clferry_protocol::{DeviceSlot, Op};

use super::Crew;
use super::enlist::take_part;
use super::holdings::Holdings;
use super::orders::{Message, Order, Report, await_cargo};
use super::seating::candidates;
use crate::control::STAYS_ON;
use crate::device::{self, DeviceError};
use crate::event::Migration;
use crate::runner::JobError;
use crate::runner::job::{Fed, Job};
use crate::runner::migration::{Arrival, Preparation, Target};
use crate::runs::{Gate, Home};
use crate::workload::Plan;

struct Follower<'a> {
    team: &'a Arc<Team>,
    gate: Gate,
    wanted: Option<&'a str>,
    job: Option<Job>,
    /// So it is at first, while rank 0 loads the buffers.
    is_paused: bool,
    kept: Option<Arc<Holdings>>,
    moving: Option<Moving>,
    /// Since the last order.
    patience: Patience,
}

enum Moving {
    Preparing(Receiver<Result<Target, DeviceError>>),
    Ready(Target),
    Arriving(Box<Arrival>),
}

impl Crew {
    /// Works for rank 0 until the run has ended. `wanted` is this rank's `--device`, and `stops` has the cause of each
    /// signal that should stop the run. A failure is rank 0's to tell.
    pub fn follow(&self, home: &Home, wanted: Option<&str>, stops: &Receiver<String>) {
        let Some(team) = &self.team else { return };
        let (job, kept, moving, patience) = (None, None, None, Patience::begin());
        let mut follower =
            Follower { team, gate: home.gate(), wanted, job, is_paused: true, kept, moving, patience };
        let error = loop {
            match follower.turn(stops) {
                Ok(Duration::ZERO) => thread::yield_now(),
                Ok(pause) => thread::sleep(pause.min(team.longest_pause())),
                Err(error) => break error,
            }
        };
        let _ = follower.hand_over_copies();
        team.disband(&error.to_string());
    }
}

impl Follower<'_> {
    /// Tells how long nothing is due.
    fn turn(&mut self, stops: &Receiver<String>) -> Result<Duration, JobError> {
        self.team.poll()?;
        while let Some(Message::Order(order)) = Message::take(self.team, 0)? {
            self.obey(order)?;
            self.patience = Patience::begin();
        }
        let Some(job) = &mut self.job else { return Ok(self.team.pause(&self.patience)) };
        stops.try_iter().for_each(|cause| Report::Signalled(cause).send(self.team));
        job.reap()?;
        self.moving = self.moving.take().and_then(|moving| moving.go_on(job, self.team));
        let may_feed = !self.is_paused && !matches!(self.moving, Some(Moving::Ready(_)));
        let fed = may_feed.then(|| job.feed(None)).transpose()?;
        if !may_feed {
            job.stream.executor.interrupt()?;
        }
        job.take_notices().into_iter().for_each(|notice| Report::Notice(notice).send(self.team));
        job.report();
        job.account_to_lead();
        let pause = Fed::patience(fed, job.executor(), self.team.pause(&self.patience));
        // Rank 0 waits for each piece of what is kept.
        Ok(if self.kept.is_some() { pause.min(Patience::LONGEST / 8) } else { pause })
    }

    /// Lets rank 0 finish a checkpoint that was taken before this rank failed.
    fn hand_over_copies(&mut self) -> Result<(), JobError> {
        while self.kept.as_ref().is_some_and(|kept| kept.are_copies()) {
            let bytes = self.team.wait(self.team.receive(0, Channel::Control))?;
            if let Message::Order(order @ (Order::Fetch { .. } | Order::Release)) =
                self.team.understand(0, &bytes)?
            {
                self.obey(order)?;
            }
        }
        Ok(())
    }

    fn obey(&mut self, order: Order) -> Result<(), JobError> {
        let team = self.team;
        match (order, &mut self.job) {
            (Order::Offer { kind }, job) => {
                *job = None;
                device::share_cores(team.sharers());
                team.say(0, Channel::Cargo, &candidates(&self.gate, self.wanted.or(kind.as_deref()))?);
            }
            (Order::Begin { brief, uuid }, job) => {
                let device =
                    device::select(&device::discover().devices, Some(&uuid)).map_err(DeviceError::from)?;
                let plan = Plan::restore(brief.plan.clone(), Vec::new())?;
                *job = Some(take_part(team, &plan, *brief, device, &Arc::default())?);
                team.say(0, Channel::Cargo, &());
            }
            (_, None) => {}
            (Order::Load { allocation, bytes }, Some(job)) => {
                let (data, to) =
                    (await_cargo(team, 0)?, job.part().map(|it| it.block.view(allocation, &bytes)));
                to.map_or(Ok(()), |to| job.stream.execute(DeviceSlot::HOME, Op::Write { to, data: &data }))?;
                team.send(0, Channel::Cargo, Vec::new());
            }
            (Order::Keep { may_copy }, Some(job)) => {
                self.kept = job.part().map(|part| part.keep(job.executor(), may_copy)).transpose()?;
            }
            (Order::Fetch { allocation, bytes }, _) => {
                let read = self.kept.as_ref().map(|kept| kept.read(allocation, &bytes)).transpose()?;
                read.into_iter().for_each(|read| team.send(0, Channel::Cargo, read));
            }
            (Order::Release, _) => self.kept = None,
            (Order::Pause(is_paused), _) => self.is_paused = is_paused,
            (Order::Migrate(wanted), Some(job)) => {
                self.moving = Moving::begin(job, team, &self.gate, &wanted)
            }
            (order, Some(job)) => job.obey(order)?,
        }
        Ok(())
    }
}

impl Moving {
    fn begin(job: &Job, team: &Team, gate: &Gate, wanted: &str) -> Option<Self> {
        let target = gate.select(&device::discover().devices, Some(wanted));
        if let Some(here) = target.as_ref().ok().filter(|target| target.uuid == job.home().uuid) {
            return Self::end(job, team, Ok(Migration::staying_on(here)));
        }
        match target.and_then(|target| Preparation::new(job, DeviceSlot::HOME, &target)) {
            Ok(preparation) => {
                let (sender, prepared) = mpsc::channel();
                thread::spawn(move || sender.send(preparation.run()).is_ok());
                Some(Self::Preparing(prepared))
            }
            Err(error) => Self::end(job, team, Err(error)),
        }
    }

    fn go_on(self, job: &mut Job, team: &Team) -> Option<Self> {
        let next = match self {
            Self::Preparing(prepared) => {
                prepared.try_recv().map_or(Ok(Self::Preparing(prepared)), |it| it.map(Self::Ready))
            }
            Self::Ready(target) if job.executor().is_idle() => {
                target.receive(job, Instant::now()).map(Box::new).map(Self::Arriving)
            }
            Self::Arriving(arrival) if job.executor().is_under_way() => {
                let (migration, source) = arrival.complete();
                thread::spawn(move || drop(source));
                return Self::end(job, team, Ok(migration));
            }
            waiting => Ok(waiting),
        };
        next.map_or_else(|error| Self::end(job, team, Err(error)), Some)
    }

    fn end(job: &Job, team: &Team, result: Result<Migration, DeviceError>) -> Option<Self> {
        let moved = result.map(|it| Box::new(Migration { aside: true, rank: Some(team.rank()), ..it }));
        Report::Moved(moved.map_err(|error| format!("{STAYS_ON}{}: {error}", job.home().id))).send(team);
        None
    }
}
