//! The commands that one device has been given and has not ended.
//!
//! OpenCL cannot take a command back, so a request waits for all that is queued. The window holds
//! enough to keep the device busy and no more: it is bounded by time, not by a count.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use clferry_protocol::{CommandId, Work};

use super::forecast::{Forecast, Kind};
use crate::device::{DeviceError, Pending, Queue, Stage, Timing};

/// How much work to keep ahead of the device.
const HORIZON: Duration = Duration::from_millis(10);
/// Bounds commands so short that their overhead, which no forecast sees, is most of their time.
const MOST_COMMANDS: usize = 256;
/// Sleeping for less than this oversleeps.
const SHORTEST_SLEEP: Duration = Duration::from_micros(40);
/// Beside longer work, timestamps cost less than a hundredth.
const BRIEF: Duration = Duration::from_millis(1);
/// How long the times of a brief command stand for others of its kind.
const SAMPLE_LIFE: Duration = Duration::from_millis(20);

/// What telemetry calls a command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Label {
    Kernel(Arc<str>),
    OnDevice { bytes: u64 },
}

impl Label {
    pub fn of(work: &Work) -> Self {
        match work {
            Work::Launch(launch) => Self::Kernel(launch.kernel.clone()),
            Work::Copy { to, .. } | Work::Fill { to, .. } => Self::OnDevice { bytes: to.size },
        }
    }
}

struct InFlight {
    id: CommandId,
    label: Label,
    kind: Kind,
    expected: Option<Duration>,
    /// Present if it has no timestamps of its own.
    sample: Option<Timing>,
    pending: Box<dyn Pending>,
}

pub struct Window {
    commands: VecDeque<InFlight>,
    /// The forecast for all of `commands`.
    expected: Duration,
    /// When the oldest command was first seen to be the oldest.
    head_since: Instant,
    has_started: bool,
    forecast: Forecast,
}

impl Window {
    pub fn new(now: Instant) -> Self {
        let (commands, forecast) = Default::default();
        Self { commands, expected: Duration::ZERO, head_since: now, has_started: false, forecast }
    }

    pub fn len(&self) -> usize {
        self.commands.len()
    }

    pub fn head(&self) -> Option<(CommandId, &Label)> {
        self.commands.front().map(|command| (command.id, &command.label))
    }

    pub fn holds(&self, id: CommandId) -> bool {
        self.commands.binary_search_by_key(&id, |command| command.id).is_ok()
    }

    /// Whether the device has begun any command yet.
    pub fn has_started(&self) -> bool {
        self.has_started
    }

    /// Nothing goes behind work of an unknown length.
    pub fn has_room(&self, now: Instant) -> bool {
        self.commands.back().is_none_or(|last| {
            last.expected.is_some() && self.commands.len() < MOST_COMMANDS && self.remaining(now) < HORIZON
        })
    }

    /// Brief work goes untimed if its kind was timed lately, but not behind timed work: that change has a cost too.
    pub fn queue_for(&self, work: &Work, now: Instant) -> Queue {
        let is_known = |(at, timing): (Instant, Timing)| now - at < SAMPLE_LIFE && timing.run() < BRIEF;
        let is_free = self.commands.back().is_none_or(|last| last.sample.is_some());
        if is_free && self.forecast.latest(Kind::of(work)).is_some_and(is_known) {
            Queue::Untimed
        } else {
            Queue::Main
        }
    }

    pub fn push(
        &mut self,
        id: CommandId,
        work: &Work,
        (queue, pending): (Queue, Box<dyn Pending>),
        now: Instant,
    ) {
        let (label, kind) = (Label::of(work), Kind::of(work));
        let expected = self.forecast.expect(kind);
        if self.commands.is_empty() {
            self.head_since = now;
        }
        self.expected += expected.unwrap_or_default();
        let sample = self.forecast.latest(kind).filter(|_| queue == Queue::Untimed).map(|(_, timing)| timing);
        self.commands.push_back(InFlight { id, label, kind, expected, sample, pending });
    }

    /// Takes out what has ended, and tells how long each ran.
    pub fn reap(
        &mut self,
        now: Instant,
        mut ended: impl FnMut(CommandId, &Label, Timing, Duration),
    ) -> Result<(), DeviceError> {
        while let Some(head) = self.commands.front() {
            let stage = head.pending.poll().map_err(|error| self.blame(error))?;
            self.has_started |= stage != Stage::Waiting;
            let Stage::Ended(timing) = stage else { break };
            let timing = head.sample.unwrap_or(timing);
            // Without timestamps, the host's clock still bounds the window.
            let took =
                if timing.ended == 0 { now.saturating_duration_since(self.head_since) } else { timing.run() };
            ended(head.id, &head.label, timing, took);
            if head.sample.is_none() {
                self.forecast.learn(head.kind, took, (now, timing));
            }
            self.expected -= head.expected.unwrap_or_default();
            self.head_since = now;
            self.commands.pop_front();
        }
        Ok(())
    }

    /// How long to sleep before reaping again, or `None` if there is nothing to wait for.
    /// OpenCL has no wait with a timeout, and NVIDIA's waits spin.
    pub fn patience(&self, now: Instant) -> Option<Duration> {
        let head = self.commands.front()?;
        let overdue =
            now.saturating_duration_since(self.head_since).saturating_sub(head.expected.unwrap_or_default());
        let patience = (self.remaining(now) / 2).max(overdue / 16).min(HORIZON / 2);
        Some(if patience < SHORTEST_SLEEP { Duration::ZERO } else { patience })
    }

    /// How long the window could take to empty if one more command went in.
    pub fn worst_drain(&self, now: Instant) -> Duration {
        self.remaining(now).min(HORIZON) + self.forecast.longest()
    }

    /// In a driver a fault breaks all that is queued, so any kernel in the window may have caused it.
    fn blame(&self, error: DeviceError) -> DeviceError {
        let kernels = self.commands.iter().filter_map(|command| match &command.label {
            Label::Kernel(name) => Some(&**name),
            Label::OnDevice { .. } => None,
        });
        let suspects = Vec::from_iter(BTreeSet::from_iter(kernels));
        if suspects.is_empty() { error } else { error.blaming(&suspects.join(" or ")) }
    }

    fn remaining(&self, now: Instant) -> Duration {
        let head = self.commands.front().and_then(|head| head.expected).unwrap_or_default();
        self.expected - head.min(now.saturating_duration_since(self.head_since))
    }
}

#[cfg(test)]
mod tests {
    use clferry_protocol::{AllocationId, View};

    use super::*;

    struct Stuck(Stage);

    impl Pending for Stuck {
        fn poll(&self) -> Result<Stage, DeviceError> {
            Ok(self.0)
        }

        fn wait(&self) -> Result<Timing, DeviceError> {
            unreachable!("a window never blocks")
        }
    }

    fn work() -> Work {
        Work::Fill { to: View::whole(AllocationId(0), 4), pattern: vec![0] }
    }

    /// A window that has seen the work take `took`, and is then filled.
    fn filled(took: Option<Duration>, now: Instant) -> Window {
        let mut window = Window::new(now);
        if let Some(took) = took {
            let timing = Timing { started: 1, ended: 1 + took.as_nanos() as u64, ..Timing::default() };
            window.push(CommandId(0), &work(), (Queue::Main, Box::new(Stuck(Stage::Ended(timing)))), now);
            window.reap(now, |_, _, _, _| {}).unwrap();
        }
        while window.has_room(now) {
            window.push(
                CommandId(1 + window.len() as u64),
                &work(),
                (Queue::Main, Box::new(Stuck(Stage::Running))),
                now,
            );
        }
        window
    }

    #[test]
    fn the_window_holds_a_span_of_time() {
        let depth = |micros: Option<u64>| filled(micros.map(Duration::from_micros), Instant::now()).len();
        assert_eq!([None, Some(1), Some(100), Some(4000), Some(1_000_000)].map(depth), [1, 256, 100, 3, 1]);
    }

    #[test]
    fn brief_work_borrows_the_times_of_a_recent_sample() {
        let (now, took) = (Instant::now(), Duration::from_micros(5));
        let mut window = filled(Some(took), now);
        assert_eq!(window.queue_for(&work(), now), Queue::Main, "behind timed work");
        window.commands.clear();
        assert_eq!(window.queue_for(&work(), now), Queue::Untimed);

        let (untimed, mut times) = (Box::new(Stuck(Stage::Ended(Timing::default()))), Vec::new());
        window.push(CommandId(999), &work(), (Queue::Untimed, untimed), now);
        window.reap(now + SAMPLE_LIFE, |_, _, timing, _| times.push(timing.run())).unwrap();
        assert_eq!((times, window.queue_for(&work(), now + SAMPLE_LIFE)), (vec![took], Queue::Main));
    }

    #[test]
    fn the_next_long_command_goes_in_just_before_the_last_one_ends() {
        let now = Instant::now();
        let mut window = filled(Some(Duration::from_secs(1)), now);
        assert!(!window.has_room(now + Duration::from_millis(980)));
        assert!(window.has_room(now + Duration::from_millis(995)));
        window.push(CommandId(9), &work(), (Queue::Main, Box::new(Stuck(Stage::Waiting))), now);
        assert!(!window.has_room(now + Duration::from_secs(3600)), "an overrun lets no more in");
    }
}
