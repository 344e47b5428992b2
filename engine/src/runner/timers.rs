//! When `--every` and `--for` are due.

use std::time::{Duration, Instant};

/// A stop for the time limit that failed is tried again after this.
const RETRY: Duration = Duration::from_secs(30);

pub struct Timers {
    began: Instant,
    every: Option<Duration>,
    limit: Option<Duration>,
    last_checkpoint: Instant,
    last_limit_stop: Option<Instant>,
}

impl Timers {
    /// `began` is when the process did.
    pub fn new(began: Instant, every: Option<Duration>, limit: Option<Duration>) -> Self {
        Self { began, every, limit, last_checkpoint: Instant::now(), last_limit_stop: None }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Counts from the end of a checkpoint, so that slow ones never take all of the job's time.
    pub fn checkpoint_ended(&mut self, now: Instant) {
        self.last_checkpoint = now;
    }

    pub fn wants_checkpoint(&self, now: Instant) -> bool {
        self.every.is_some_and(|every| now - self.last_checkpoint >= every)
    }

    /// Whether a stop has to begin now. `needed` gives the time for the queue to drain and the time for
    /// the checkpoint. The latter is a guess, and gets half of the limit at most so that the job gets on.
    pub fn take_stop(&mut self, now: Instant, needed: impl FnOnce() -> (Duration, Duration)) -> bool {
        let Some(limit) = self.limit else { return false };
        let (drain, checkpoint) = needed();
        let is_due = now - self.began + drain + checkpoint.min(limit / 2) >= limit
            && self.last_limit_stop.is_none_or(|tried| now - tried >= RETRY);
        if is_due {
            self.last_limit_stop = Some(now);
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stops_at(limit: u64, drain: u64, checkpoint: u64) -> Vec<u64> {
        let (began, seconds) = (Instant::now(), Duration::from_secs);
        let mut timers = Timers::new(began, None, Some(seconds(limit)));
        (0..=limit)
            .filter(|&at| timers.take_stop(began + seconds(at), || (seconds(drain), seconds(checkpoint))))
            .collect()
    }

    #[test]
    fn a_stop_begins_early_enough_to_be_durable_in_time() {
        assert_eq!(stops_at(100, 3, 10), [87]);
    }

    #[test]
    fn a_job_gets_half_of_its_time_however_slow_the_store() {
        assert_eq!(stops_at(100, 0, 500), [50, 80]);
    }
}
