//! Rank 0's command of the others.
//!
//! In a *muster* every rank halts, tells how many steps it has begun, and goes on to the most that any has. There the
//! job is as one process could have left it, so it can be saved, and its blocks resized. Steps cost nothing for this.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_cluster::job::{Channel, Team};
use clferry_protocol::CommandId;

use super::orders::{Figures, Message, Order, Report};
use super::scales::Scales;
use crate::device::DeviceInfo;
use crate::event::{Migration, Rank};
use crate::runner::JobError;
use crate::runner::job::Job;

/// The time between musters doubles from the one to the other, so that a job is balanced early and cheaply.
const FIRST_INTERVAL: Duration = Duration::from_millis(25);
const LAST_INTERVAL: Duration = Duration::from_secs(1);
/// The ranks' figures are logged this often for each eight of them.
const BETWEEN_EVENTS: Duration = Duration::from_secs(1);
/// Of a launch, before its pace tells its length.
const ENOUGH_PROGRESS: f64 = 0.02;

pub struct Lead {
    team: Arc<Team>,
    devices: Vec<DeviceInfo>,
    figures: Vec<Figures>,
    muster: Muster,
    /// When the muster began, was complete, or ended.
    since: Instant,
    /// Until the next one.
    interval: Duration,
    longest_step: Duration,
    /// Rank 0's long launch, and when it was first seen.
    flight: Option<(CommandId, Instant)>,
    scales: Scales,
    /// By step, the next ticket.
    counters: HashMap<u64, u64>,
    is_paused: bool,
    last_event: Option<Instant>,
}

enum Muster {
    None,
    /// With the most steps so far.
    Counting {
        left: usize,
        most: u64,
    },
    Advancing {
        left: usize,
    },
    Complete,
}

/// What the run's loop asks for, in each of its turns.
pub struct Wishes {
    pub standstill: bool,
    /// Whether the job is meant to get on.
    pub is_running: bool,
    pub is_paused: bool,
    /// Nothing else depends on the blocks' sizes just now.
    pub may_resize: bool,
}

pub enum News {
    Signalled(String),
    Moved(Result<Box<Migration>, String>),
    Notice(String),
    Ranks(Vec<Rank>),
}

impl Lead {
    pub(super) fn new(team: Arc<Team>, devices: Vec<DeviceInfo>) -> Self {
        Self {
            figures: vec![Figures::default(); team.ranks()],
            scales: Scales::new(&team),
            muster: Muster::None,
            since: Instant::now(),
            interval: FIRST_INTERVAL,
            longest_step: Duration::ZERO,
            flight: None,
            counters: HashMap::new(),
            is_paused: true,
            last_event: None,
            team,
            devices,
        }
    }

    pub fn count(&self) -> usize {
        self.team.ranks()
    }

    pub fn longest_pause(&self) -> Duration {
        self.team.longest_pause()
    }

    /// Since when all ranks have stood at one step, if they do.
    pub fn still_since(&self) -> Option<Instant> {
        matches!(self.muster, Muster::Complete).then_some(self.since)
    }

    /// How long a muster may take.
    pub fn longest_step(&self) -> Duration {
        self.longest_step
    }

    /// The ranks of this node, with their devices.
    pub fn neighbours(&self) -> impl Iterator<Item = (usize, &DeviceInfo)> {
        self.devices.iter().enumerate().filter(|&(rank, _)| self.team.shares_node(rank))
    }

    pub fn devices_here(&self) -> Vec<DeviceInfo> {
        self.neighbours().map(|(_, device)| device.clone()).collect()
    }

    pub fn migrate(&self, rank: usize, device: &str) {
        Order::Migrate(device.into()).send(&self.team, rank);
    }

    pub fn note_move(&mut self, rank: usize, device: &DeviceInfo) {
        self.devices[rank] = device.clone();
        self.scales.forget(rank);
        (self.interval, self.last_event) = (FIRST_INTERVAL, None);
    }

    /// Ends whatever waits for another rank.
    pub fn disband(&self) {
        self.team.disband("the run has ended");
    }

    pub fn tend(&mut self, job: &mut Job, wishes: &Wishes) -> Result<Vec<News>, JobError> {
        let everyone = 0..self.team.ranks();
        if std::mem::replace(&mut self.is_paused, wishes.is_paused) != wishes.is_paused {
            Order::Pause(wishes.is_paused).send_to(&self.team, 1..everyone.end);
        }
        let is_due = wishes.is_running && self.since.elapsed() >= self.interval;
        match self.muster {
            Muster::None if wishes.standstill || is_due => {
                Order::Halt.send_to(&self.team, everyone.clone());
                self.muster = Muster::Counting { left: everyone.end, most: 0 };
                self.since = Instant::now();
            }
            Muster::Complete if !wishes.standstill => self.dismiss(),
            _ => {}
        }

        self.time_steps(job);
        let mut news = Vec::new();
        self.team.poll()?;
        job.account_to_lead();
        for rank in everyone.rev() {
            while let Some(message) = Message::take(&self.team, rank)? {
                match message {
                    Message::Order(order) => job.obey(order)?,
                    Message::Report(report) => news.extend(self.hear(rank, report)),
                }
            }
        }
        if let Muster::Advancing { left: 0 } = self.muster {
            self.longest_step = self.longest_step.max(self.since.elapsed());
            if self.scales.weigh(job, &self.figures, &self.devices, wishes.may_resize)? {
                (self.interval, self.last_event) = (self.interval.min(4 * FIRST_INTERVAL), None);
            }
            (self.muster, self.since) = (Muster::Complete, Instant::now());
            if !wishes.standstill {
                self.dismiss();
            }
        }
        let period = BETWEEN_EVENTS * self.team.ranks().div_ceil(8) as u32;
        if self.last_event.is_none_or(|last| !wishes.is_paused && last.elapsed() >= period) {
            self.last_event = Some(Instant::now());
            news.push(News::Ranks(self.ranks(job)));
        }
        Ok(news)
    }

    /// A pause is no part of any step.
    fn time_steps(&mut self, job: &Job) {
        if self.is_paused && !matches!(self.muster, Muster::Complete) {
            self.since = Instant::now();
        }
        let aloft = job.executor().flights().next().filter(|_| !self.is_paused);
        let seen = self.flight.take().filter(|(seen, _)| aloft.is_some_and(|(id, _)| id == *seen));
        let Some((id, flight)) = aloft else { return };
        let (_, since) = self.flight.insert(seen.unwrap_or((id, Instant::now())));
        if flight.progress() >= ENOUGH_PROGRESS {
            self.longest_step = self.longest_step.max(since.elapsed().div_f64(flight.progress()));
        }
    }

    fn dismiss(&mut self) {
        Order::Go.send_to(&self.team, 0..self.team.ranks());
        self.muster = Muster::None;
        (self.since, self.interval) = (Instant::now(), LAST_INTERVAL.min(2 * self.interval));
    }

    fn hear(&mut self, rank: usize, report: Report) -> Option<News> {
        match (report, &mut self.muster) {
            (Report::Begun(steps), Muster::Counting { left, most }) => {
                (*left, *most) = (*left - 1, steps.max(*most));
                if *left == 0 {
                    Order::Advance(*most).send_to(&self.team, 0..self.team.ranks());
                    self.muster = Muster::Advancing { left: self.team.ranks() };
                }
            }
            (Report::There(figures), Muster::Advancing { left }) => {
                (*left, self.figures[rank]) = (*left - 1, figures)
            }
            (Report::Begun(_), _) => {}
            (Report::There(figures) | Report::Figures(figures), _) => self.figures[rank] = figures,
            (Report::Draw { step, slabs }, _) => {
                let ticket = self.counters.remove(&step).unwrap_or(0);
                self.team.say(rank, Channel::Tickets, &ticket);
                // Every rank draws one blank.
                if ticket + 1 < slabs + self.team.ranks() as u64 {
                    self.counters.insert(step, ticket + 1);
                }
            }
            (Report::Moved(moved), _) => {
                moved.iter().for_each(|migration| self.note_move(rank, &migration.device));
                return Some(News::Moved(moved));
            }
            (Report::Notice(notice), _) => return Some(News::Notice(format!("rank {rank}: {notice}"))),
            (Report::Signalled(cause), _) => return Some(News::Signalled(cause)),
        }
        None
    }

    pub fn ranks(&self, job: &Job) -> Vec<Rank> {
        let Some(block) = job.part().map(|part| &part.block) else { return Vec::new() };
        let partition = &block.partition;
        let rank = |(rank, place): (usize, &clferry_cluster::Place)| Rank {
            rank,
            site: place.site.clone(),
            node: place.node.clone(),
            device: self.devices[rank].id.clone(),
            share: job
                .walk()
                .filter(|walk| walk.plan.has_rows())
                .map(|_| partition.count(rank) as f64 / partition.units() as f64),
            held_bytes: Some(block.held_bytes(rank)),
            compute_s: self.figures[rank].computing.as_micros() as f64 / 1e6,
            waiting_s: self.figures[rank].waiting.as_micros() as f64 / 1e6,
            sent_bytes: self.figures[rank].sent,
        };
        self.team.topology().places().iter().enumerate().map(rank).collect()
    }
}
