//! Whether to try again, how soon, and where not to.

use std::collections::BTreeMap;
use std::time::Duration;

const FIRST_BACK_OFF: Duration = Duration::from_millis(250);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
/// An attempt that lasted this long and took a checkpoint was no part of a crash loop.
const HEALTHY: Duration = Duration::from_secs(600);
/// Once may be chance.
const STRIKES: u32 = 2;

#[derive(Default)]
pub struct Policy {
    pub allowed: u32,
    pub used: u32,
    /// By the device's uuid.
    strikes: BTreeMap<String, u32>,
}

impl Policy {
    pub fn new(allowed: u32) -> Self {
        Self { allowed, ..Self::default() }
    }

    /// Takes note of an attempt that made durable progress.
    pub fn progressed(&mut self, lasted: Duration) {
        if lasted >= HEALTHY {
            *self = Self::new(self.allowed);
        }
    }

    /// The time to wait before the next attempt, if there is to be one.
    pub fn failed(&mut self, suspect: Option<String>) -> Option<Duration> {
        suspect.into_iter().for_each(|uuid| *self.strikes.entry(uuid).or_default() += 1);
        (self.used < self.allowed).then(|| {
            self.used += 1;
            FIRST_BACK_OFF.saturating_mul(2u32.saturating_pow(self.used - 1)).min(LONGEST_BACK_OFF)
        })
    }

    pub fn shunned(&self) -> Vec<String> {
        self.strikes
            .iter()
            .filter(|&(_, &strikes)| strikes >= STRIKES)
            .map(|(uuid, _)| uuid.clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_a_limit_until_the_allowance_is_spent() {
        let mut policy = Policy::new(100);
        let waits: Vec<_> = std::iter::from_fn(|| policy.failed(None)).map(|wait| wait.as_millis()).collect();
        assert_eq!((&waits[..3], waits[99], waits.len()), (&[250, 500, 1000][..], 30_000, 100));
    }

    #[test]
    fn only_lasting_progress_refills_the_allowance_and_clears_a_device() {
        let mut policy = Policy::new(2);
        for shunned in [0, 1] {
            assert!(policy.failed(Some("gpu".into())).is_some());
            assert_eq!(policy.shunned().len(), shunned);
        }
        policy.progressed(HEALTHY / 2);
        assert_eq!(policy.failed(None), None);
        policy.progressed(HEALTHY);
        assert_eq!((policy.failed(None), policy.shunned()), (Some(FIRST_BACK_OFF), vec![]));
    }
}
