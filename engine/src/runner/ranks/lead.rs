//! Rank 0's command of the others.
//!
//! In a *muster* every rank halts, tells how many steps it has begun, and goes on to the most that any has. There the
//! job is as one process could have left it, so it can be saved, and its blocks resized. Steps cost nothing for this.

use std::collections::HashMap;
use std::env;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_cluster::job::{Balancer, Channel, Team};

use super::orders::{Figures, Message, Order, Report};
use super::seating::users;
use crate::device::DeviceInfo;
use crate::event::{Migration, Rank};
use crate::runner::JobError;
use crate::runner::job::Job;
use crate::workload::Plan;

/// The time between musters doubles from the one to the other, so that a job is balanced early and cheaply.
const FIRST_INTERVAL: Duration = Duration::from_millis(25);
const LAST_INTERVAL: Duration = Duration::from_secs(1);
/// The ranks' figures are logged this often for each eight of them.
const BETWEEN_EVENTS: Duration = Duration::from_secs(1);
/// What resizing is taken to cost until it has been timed.
const GUESSED_BYTES_PER_S: f64 = 1e9;

pub struct Lead {
    team: Arc<Team>,
    devices: Vec<DeviceInfo>,
    figures: Vec<Figures>,
    muster: Muster,
    mustered: Mustered,
    /// `None` if blocks stay as they are.
    balancer: Option<Balancer>,
    resizing_takes: Option<Duration>,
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

/// Of the musters so far.
struct Mustered {
    /// When the last one began or, once it is over, ended.
    at: Instant,
    interval: Duration,
    longest: Duration,
    progress: Option<f64>,
    /// Between the last two.
    ran: Duration,
    computing: Vec<Duration>,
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

fn is_set(variable: &str, value: &str) -> bool {
    env::var(variable).is_ok_and(|it| it.trim().eq_ignore_ascii_case(value))
}

pub(super) fn balancer(team: &Team) -> Balancer {
    let by_rank = is_set("CLFERRY_BLOCKS", "by-rank");
    Balancer::new(if by_rank { (0..team.ranks()).collect() } else { team.topology().order().to_vec() })
}

/// How many units each rank's device holds.
pub(super) fn room(team: &Team, plan: &Plan, devices: &[DeviceInfo], units: u64) -> Vec<u64> {
    let sharing = |rank, device| users(team.topology(), devices, rank, device).count() as u64;
    devices
        .iter()
        .enumerate()
        .map(|(rank, device)| plan.room_on(device, sharing(rank, device), units))
        .collect()
}

impl Lead {
    pub(super) fn new(team: Arc<Team>, devices: Vec<DeviceInfo>) -> Self {
        let mustered = Mustered {
            at: Instant::now(),
            interval: FIRST_INTERVAL,
            longest: Duration::ZERO,
            progress: None,
            ran: Duration::ZERO,
            computing: vec![Duration::ZERO; team.ranks()],
        };
        Self {
            figures: vec![Figures::default(); team.ranks()],
            balancer: (!is_set("CLFERRY_BALANCE", "off")).then(|| balancer(&team)),
            muster: Muster::None,
            resizing_takes: None,
            counters: HashMap::new(),
            last_event: None,
            team,
            devices,
            mustered,
            is_paused: true,
        }
    }

    pub fn count(&self) -> usize {
        self.team.ranks()
    }

    /// Since when the ranks have been halted, if they all stand at one step now.
    pub fn still_since(&self) -> Option<Instant> {
        matches!(self.muster, Muster::Complete).then_some(self.mustered.at)
    }

    pub fn longest_muster(&self) -> Duration {
        self.mustered.longest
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
        self.balancer.iter_mut().for_each(Balancer::forget);
        (self.mustered.interval, self.last_event) = (FIRST_INTERVAL, None);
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
        let is_due = wishes.is_running && self.mustered.at.elapsed() >= self.mustered.interval;
        match self.muster {
            Muster::None if wishes.standstill || is_due => {
                Order::Halt.send_to(&self.team, everyone.clone());
                self.muster = Muster::Counting { left: everyone.end, most: 0 };
                (self.mustered.ran, self.mustered.at) = (self.mustered.at.elapsed(), Instant::now());
            }
            Muster::Complete if !wishes.standstill => self.dismiss(),
            _ => {}
        }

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
            self.muster = Muster::Complete;
            self.mustered.longest = self.mustered.longest.max(self.mustered.at.elapsed());
            self.balance(job, wishes.may_resize)?;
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

    fn dismiss(&mut self) {
        Order::Go.send_to(&self.team, 0..self.team.ranks());
        self.muster = Muster::None;
        (self.mustered.at, self.mustered.interval) =
            (Instant::now(), LAST_INTERVAL.min(2 * self.mustered.interval));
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

    /// Between two musters, all ranks have done the same steps.
    fn balance(&mut self, job: &mut Job, may_resize: bool) -> Result<(), JobError> {
        let Mustered { computing, progress, ran, at, .. } = &mut self.mustered;
        let lap =
            |(then, now): (&mut Duration, &Figures)| now.computing - std::mem::replace(then, now.computing);
        let worked = Vec::from_iter(computing.iter_mut().zip(&self.figures).map(lap));
        let before = std::mem::replace(progress, job.progress());
        let (Some(balancer), Some(walk), Some(part)) = (&mut self.balancer, job.walk(), job.part()) else {
            return Ok(());
        };
        if !part.block.has_split_rows() {
            return Ok(());
        }
        let took_s = (*ran + at.elapsed()).as_secs_f64();
        let left_s = before
            .zip(*progress)
            .filter(|(then, now)| now > then)
            .map(|(then, now)| took_s * (1.0 - now) / (now - then));
        let cost_s =
            self.resizing_takes.map_or(job.bytes() as f64 / GUESSED_BYTES_PER_S, |it| it.as_secs_f64());
        let worthwhile = |gain: f64| may_resize && left_s.is_none_or(|left_s| gain * left_s > cost_s);
        let room = room(&self.team, &walk.plan, &self.devices, part.block.partition.units());
        if let Some(partition) = balancer.consider(&part.block.partition, &worked, &room, worthwhile) {
            let began = Instant::now();
            Order::Resize(partition.clone()).send_to(&self.team, 1..self.team.ranks());
            job.obey(Order::Resize(partition))?;
            (self.resizing_takes, self.last_event) = (Some(began.elapsed()), None);
            self.mustered.interval = self.mustered.interval.min(4 * FIRST_INTERVAL);
        }
        Ok(())
    }

    pub fn ranks(&self, job: &Job) -> Vec<Rank> {
        let Some(partition) = job.part().map(|part| &part.block.partition) else { return Vec::new() };
        let rank = |(rank, place): (usize, &clferry_cluster::Place)| Rank {
            rank,
            site: place.site.clone(),
            node: place.node.clone(),
            device: self.devices[rank].id.clone(),
            share: job
                .walk()
                .filter(|walk| walk.plan.has_rows())
                .map(|_| partition.count(rank) as f64 / partition.units() as f64),
            compute_s: self.figures[rank].computing.as_micros() as f64 / 1e6,
            waiting_s: self.figures[rank].waiting.as_micros() as f64 / 1e6,
            sent_bytes: self.figures[rank].sent,
        };
        self.team.topology().places().iter().enumerate().map(rank).collect()
    }
}
