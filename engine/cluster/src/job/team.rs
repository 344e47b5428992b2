//! The ranks as a team: messages by channel, and collectives that go level by level.
//!
//! What waits for another rank is a future that nothing wakes. A rank's loop polls it between its other duties.

use std::collections::{HashMap, VecDeque};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Link;
use crate::{Distance, Place, Topology};

/// How long a rank that leaves waits for the others.
const FAREWELL: Duration = Duration::from_secs(30);
/// What a message takes to a receiver that polls.
const HANDSHAKE: Duration = Duration::from_micros(100);
const SLOW_BYTES_PER_S: f64 = 5e8;

/// Messages keep their order within a channel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Channel {
    /// Of the steps, which all ranks take in one order.
    Steps,
    /// From rank 0, and back to it.
    Control,
    /// Buffers' contents that rank 0 asks for or hands out.
    Cargo,
    /// The answers of a shared counter.
    Tickets,
}

/// The tag of the message that ends a team.
const DISBAND: u8 = u8::MAX;

/// Some rank has ended the team, for this reason.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("rank {rank}: {reason}")]
pub struct Disbanded {
    pub rank: usize,
    pub reason: String,
}

/// By sender and tag.
type Mail = HashMap<(usize, u8), VecDeque<Vec<u8>>>;

pub struct Team {
    link: Box<dyn Link>,
    topology: Topology,
    sharers: usize,
    mail: Mutex<Mail>,
    /// By [`Distance`].
    sent: [AtomicU64; 3],
    end: OnceLock<Disbanded>,
}

/// Paces the polling for another rank: at once at first, and ever more slowly.
pub struct Patience(Instant);

impl Patience {
    pub const LONGEST: Duration = Duration::from_millis(1);

    pub fn begin() -> Self {
        Self(Instant::now())
    }

    /// A small part of the wait so far, so that it adds little to it.
    pub fn pause(&self) -> Duration {
        let pause = self.0.elapsed() / 32;
        // No sleep is shorter than the timer's slack.
        if pause < Duration::from_micros(50) { Duration::ZERO } else { pause.min(Self::LONGEST) }
    }
}

fn rest(pause: Duration) {
    if pause.is_zero() { thread::yield_now() } else { thread::sleep(pause) }
}

impl Team {
    /// Every rank calls this, with its own place.
    pub fn form(link: Box<dyn Link>, place: Place) -> Result<Self, Disbanded> {
        let (rank, topology) = (link.rank(), Topology::new(vec![Place::default(); link.ranks()]));
        let (mail, sent, end) = Default::default();
        let mut team = Self { link, topology, sharers: 1, mail, sent, end };
        let allowed = sched_getaffinity(Pid::from_raw(0)).unwrap_or_default();
        let cores = Vec::from_iter((0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true)));
        let (places, all_cores): (Vec<Place>, Vec<Vec<usize>>) =
            team.wait(team.gather(&(place, &cores)))??.into_iter().unzip();
        let shares = |&other: &usize| {
            places[other].node == places[rank].node && all_cores[other].iter().any(|it| cores.contains(it))
        };
        team.sharers = (0..places.len()).filter(shares).count().max(1);
        Ok(Self { topology: Topology::new(places), sent: Default::default(), ..team })
    }

    pub fn rank(&self) -> usize {
        self.link.rank()
    }

    pub fn ranks(&self) -> usize {
        self.link.ranks()
    }

    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    pub fn shares_node(&self, other: usize) -> bool {
        self.topology.places()[other].node == self.topology.places()[self.rank()].node
    }

    /// How many ranks may run on this one's cores, itself included.
    pub fn sharers(&self) -> usize {
        self.sharers
    }

    /// The bytes that this rank has sent so far to others at this distance.
    pub fn sent(&self, distance: Distance) -> u64 {
        self.sent[distance as usize].load(Ordering::Relaxed)
    }

    pub fn send(&self, to: usize, channel: Channel, bytes: Vec<u8>) {
        if to == self.rank() {
            return self.mail.lock().entry((to, channel as u8)).or_default().push_back(bytes);
        }
        self.sent[self.topology.distance(self.rank(), to) as usize]
            .fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.link.send(to, channel as u8, bytes);
    }

    pub fn say(&self, to: usize, channel: Channel, message: &impl Serialize) {
        match serde_json::to_vec(message) {
            Ok(bytes) => self.send(to, channel, bytes),
            Err(error) => self.disband(&error.to_string()),
        }
    }

    /// Fetches what has arrived. It fails from the moment that the team has ended.
    pub fn poll(&self) -> Result<(), Disbanded> {
        let mut mail = self.mail.lock();
        self.link.poll(&mut |rank, tag, bytes| match tag {
            DISBAND => _ = self.end.set(Disbanded { rank, reason: String::from_utf8_lossy(&bytes).into() }),
            _ => mail.entry((rank, tag)).or_default().push_back(bytes),
        });
        self.end.get().cloned().map_or(Ok(()), Err)
    }

    /// Polls for a moment so that what was sent on the channel gets out, and tells whether it is worth waiting for still.
    /// That is so for about as long as it takes if the receiver polls too.
    pub fn push_out(&self, channel: Channel, since: &Patience) -> Result<bool, Disbanded> {
        let unsent = || self.link.unsent(channel as u8);
        // It does not yield, which on a crowded core would cost a time slice.
        while unsent() > 0 && since.0.elapsed() < HANDSHAKE {
            self.poll()?;
        }
        Ok(since.0.elapsed().as_secs_f64() < unsent() as f64 / SLOW_BYTES_PER_S)
    }

    /// For a rank that only waits. MPI may pass a long message piece by piece, each of which takes a poll at both ends.
    pub fn pause(&self, patience: &Patience) -> Duration {
        if self.link.is_busy() { Duration::ZERO } else { patience.pause() }
    }

    /// For a rank that works: it must poll again after this.
    pub fn longest_pause(&self) -> Duration {
        Patience::LONGEST / if self.link.is_busy() { 4 } else { 1 }
    }

    /// Among what has been fetched.
    pub fn take(&self, from: usize, channel: Channel) -> Option<Vec<u8>> {
        self.mail.lock().get_mut(&(from, channel as u8))?.pop_front()
    }

    pub fn receive(&self, from: usize, channel: Channel) -> impl Future<Output = Vec<u8>> {
        poll_fn(move |_| self.take(from, channel).map_or(Poll::Pending, Poll::Ready))
    }

    /// Reads what [`Self::say`] has sent.
    pub fn understand<T: DeserializeOwned>(&self, from: usize, bytes: &[u8]) -> Result<T, Disbanded> {
        serde_json::from_slice(bytes)
            .map_err(|error| Disbanded { rank: from, reason: format!("it runs another clferry: {error}") })
    }

    /// Polls until the future has ended.
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T, Disbanded> {
        let (mut future, patience) = (pin!(future), Patience::begin());
        loop {
            let polled = self.poll();
            if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return Ok(value);
            }
            polled?;
            rest(self.pause(&patience));
        }
    }

    /// Gives every rank the same merger of all ranks' bytes. They are merged within each node, then within each site,
    /// and always in one order.
    pub async fn combine(&self, mut bytes: Vec<u8>, merge: impl Fn(&mut Vec<u8>, &[u8])) -> Vec<u8> {
        let children = Vec::from_iter(self.topology.children(self.rank()));
        for &child in &children {
            let theirs = self.receive(child, Channel::Steps).await;
            merge(&mut bytes, &theirs);
        }
        if let Some(parent) = self.topology.parent(self.rank()) {
            self.send(parent, Channel::Steps, bytes);
            bytes = self.receive(parent, Channel::Steps).await;
        }
        children.iter().rev().for_each(|&child| self.send(child, Channel::Steps, bytes.clone()));
        bytes
    }

    /// Gives every rank the values of all, by rank.
    pub async fn gather<T: DeserializeOwned>(&self, own: &impl Serialize) -> Result<Vec<T>, Disbanded> {
        let mut line = serde_json::to_vec(&(self.rank(), own)).unwrap_or_default();
        line.push(b',');
        let mut all = self.combine(line, |lines, more| lines.extend(more)).await;
        all.pop();
        let mut values: Vec<(usize, T)> = self.understand(0, &[b"[", &all[..], b"]"].concat())?;
        values.sort_by_key(|&(rank, _)| rank);
        Ok(values.into_iter().map(|(_, value)| value).collect())
    }

    /// Ends all waiting on every rank. Only the first reason counts.
    pub fn disband(&self, reason: &str) {
        if self.end.set(Disbanded { rank: self.rank(), reason: reason.into() }).is_ok() {
            let others = (0..self.ranks()).filter(|&other| other != self.rank());
            others.for_each(|other| self.link.send(other, DISBAND, reason.into()));
        }
    }

    /// Ends the team and closes the link, if the others come too. Only rank 0 gives up on them, since it may have
    /// much left to do, and a launcher kills it once another rank has gone without a farewell.
    pub fn leave(&self) {
        self.disband("it has left");
        let patience = Patience::begin();
        while !self.link.try_close() && (self.rank() > 0 || patience.0.elapsed() < FAREWELL) {
            rest(patience.pause());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    type Inbox = Mutex<Vec<(usize, u8, Vec<u8>)>>;

    struct Threads(usize, Arc<Vec<Inbox>>);

    impl Link for Threads {
        fn rank(&self) -> usize {
            self.0
        }

        fn ranks(&self) -> usize {
            self.1.len()
        }

        fn send(&self, to: usize, tag: u8, bytes: Vec<u8>) {
            self.1[to].lock().push((self.0, tag, bytes));
        }

        fn poll(&self, deliver: &mut dyn FnMut(usize, u8, Vec<u8>)) {
            self.1[self.0].lock().drain(..).for_each(|(from, tag, bytes)| deliver(from, tag, bytes));
        }

        fn try_close(&self) -> bool {
            true
        }
    }

    /// Ranks go round the sites, and then round two nodes in each.
    fn on_ranks<T: Send>(ranks: usize, work: impl Fn(&Team) -> T + Sync) -> Vec<T> {
        let inboxes = Arc::new(Vec::from_iter((0..ranks).map(|_| Inbox::default())));
        let run = |rank: usize| {
            let place = Place::new((rank % 2).to_string(), (rank % 4).to_string());
            work(&Team::form(Box::new(Threads(rank, inboxes.clone())), place).unwrap())
        };
        thread::scope(|scope| {
            let threads = Vec::from_iter((0..ranks).map(|rank| scope.spawn(move || run(rank))));
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        })
    }

    #[test]
    fn a_collective_crosses_between_sites_once_each_way() {
        let found = on_ranks(8, |team| {
            let add = |sum: &mut Vec<u8>, more: &[u8]| sum[0] += more[0];
            let sum = team.wait(team.combine(vec![team.rank() as u8; 100], add)).unwrap();
            (sum[0], team.sent(Distance::BetweenSites), team.sent(Distance::BetweenNodes))
        });
        assert!(found.iter().all(|it| it.0 == 28));
        assert_eq!(found.iter().fold((0, 0), |sum, it| (sum.0 + it.1, sum.1 + it.2)), (200, 400));
    }

    #[test]
    fn a_rank_that_gives_up_ends_the_waiting_of_all() {
        let found = on_ranks(3, |team| {
            team.wait(team.combine(Vec::new(), |_, _| {})).ok();
            if team.rank() == 2 {
                team.disband("no room");
            }
            team.wait(team.receive(2, Channel::Steps)).unwrap_err().to_string()
        });
        assert_eq!(found, ["rank 2: no room"; 3]);
    }
}
