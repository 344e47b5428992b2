//! Sizes the blocks by the ranks' speeds and their devices' memory.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, mem};

use clferry_cluster::job::{Balancer, Partition, Team};

use super::orders::{Figures, Order};
use super::seating::users;
use crate::device::DeviceInfo;
use crate::runner::JobError;
use crate::runner::job::Job;
use crate::workload::Plan;

/// What resizing is taken to cost until it has been timed.
const GUESSED_BYTES_PER_S: f64 = 1e9;

pub struct Scales {
    team: Arc<Team>,
    balancer: Balancer,
    is_off: bool,
    /// By rank, the most units that it may get, since it had no room for more.
    limits: Vec<u64>,
    resizing_takes: Option<Duration>,
    /// At the last muster: the time, the progress, and how long each rank had computed.
    last: (Instant, Option<f64>, Vec<Duration>),
}

fn is_set(variable: &str, value: &str) -> bool {
    env::var(variable).is_ok_and(|it| it.trim().eq_ignore_ascii_case(value))
}

impl Scales {
    pub fn new(team: &Arc<Team>) -> Self {
        let by_rank = is_set("CLFERRY_BLOCKS", "by-rank");
        Self {
            team: team.clone(),
            balancer: Balancer::new(if by_rank {
                (0..team.ranks()).collect()
            } else {
                team.topology().order().to_vec()
            }),
            is_off: is_set("CLFERRY_BALANCE", "off"),
            limits: vec![u64::MAX; team.ranks()],
            resizing_takes: None,
            last: (Instant::now(), None, vec![Duration::ZERO; team.ranks()]),
        }
    }

    pub fn even(&self, plan: &Plan, devices: &[DeviceInfo], units: u64) -> Partition {
        self.balancer.even(units, &self.room(plan, devices, units))
    }

    /// Since that rank has another device now.
    pub fn forget(&mut self, rank: usize) {
        self.balancer.forget();
        self.limits[rank] = u64::MAX;
    }

    /// Comes at each muster, so all ranks have done the same steps since the last time. Tells whether it has tried to resize.
    pub fn weigh(
        &mut self,
        job: &mut Job,
        figures: &[Figures],
        devices: &[DeviceInfo],
        may_resize: bool,
    ) -> Result<bool, JobError> {
        let now = (Instant::now(), job.progress(), figures.iter().map(|it| it.computing).collect());
        let (then, before, computed) = mem::replace(&mut self.last, now);
        let Some((walk, block)) = job.walk().zip(job.part().map(|part| part.block.clone())) else {
            return Ok(false);
        };
        if self.is_off || !block.has_split_rows() {
            return Ok(false);
        }
        let worked = Vec::from_iter(
            figures.iter().zip(computed).map(|(now, then)| now.computing.saturating_sub(then)),
        );
        let advance = before.zip(job.progress()).filter(|(before, after)| after > before);
        let left_s =
            advance.map(|(before, after)| then.elapsed().as_secs_f64() * (1.0 - after) / (after - before));
        let cost_s =
            self.resizing_takes.map_or(job.bytes() as f64 / GUESSED_BYTES_PER_S, |it| it.as_secs_f64());
        let worthwhile = |gain: f64| may_resize && left_s.is_none_or(|left_s| gain * left_s > cost_s);
        let room = self.room(&walk.plan, devices, block.partition.units());
        let Some(wanted) = self.balancer.consider(&block.partition, &worked, &room, worthwhile) else {
            return Ok(false);
        };

        let began = Instant::now();
        Order::Resize(wanted.clone()).send_to(&self.team, 1..self.team.ranks());
        job.obey(Order::Resize(wanted.clone()))?;
        self.resizing_takes = Some(began.elapsed());
        for (rank, _) in
            job.part().iter().flat_map(|part| part.had_room.iter().enumerate()).filter(|&(_, &had)| !had)
        {
            let has = block.partition.count(rank);
            self.limits[rank] = has.midpoint(wanted.count(rank).max(has));
        }
        Ok(true)
    }

    /// How many units each rank's device holds.
    fn room(&self, plan: &Plan, devices: &[DeviceInfo], units: u64) -> Vec<u64> {
        let sharing = |rank, device| users(self.team.topology(), devices, rank, device).count() as u64;
        let room = |(rank, device)| plan.room_on(device, sharing(rank, device), units).min(self.limits[rank]);
        devices.iter().enumerate().map(room).collect()
    }
}
