//! How much of a job keeps changing. A migration copies the rest while the job runs.

use std::mem;
use std::time::{Duration, Instant};

use super::executor::{Contents, Versions};

/// A buffer that has not changed for two of these is likely to outlast a migration's preparation too.
const PERIOD: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Churn {
    looked: Option<Instant>,
    /// As of the last two looks, the older first.
    seen: [Versions; 2],
}

impl Churn {
    /// The bytes that have changed lately, if it is time for another look.
    pub fn look(&mut self, now: Instant, buffers: impl Iterator<Item = Contents>) -> Option<u64> {
        if self.looked.is_some_and(|looked| now - looked < PERIOD) {
            return None;
        }
        let (mut versions, mut bytes) = (Versions::new(), 0);
        for buffer in buffers {
            versions.insert(buffer.whole.allocation, buffer.version);
            bytes += if buffer.is_among(&self.seen[0]) && !buffer.is_being_written {
                0
            } else {
                buffer.whole.size
            };
        }
        (self.seen[0], self.looked) = (mem::replace(&mut self.seen[1], versions), Some(now));
        Some(bytes)
    }
}
