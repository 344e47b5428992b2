//! The `timed` steps, and the rates that follow from their times.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Plan;
use crate::workload::Rate;
use crate::workload::syntax::Timed;

/// What a `timed` step has taken so far. Checkpoints store this, so it only ever gains optional fields.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StepTime {
    /// Its place among the outermost steps.
    pub step: usize,
    pub elapsed_ns: u64,
    /// In the order in which they first took part.
    pub devices: Vec<String>,
}

impl Plan {
    pub(super) fn timed(&self, step: usize) -> Option<&Timed> {
        self.syntax().steps.steps.get(step)?.as_repeat()?.timed.as_ref()
    }

    /// A step that gave no device any work has no rate.
    pub(crate) fn rates(&self, times: &[StepTime]) -> Vec<Rate> {
        let rates = times.iter().filter(|time| !time.devices.is_empty()).filter_map(|time| {
            let Timed { name, operations } = self.timed(time.step)?.clone();
            let elapsed_s = Duration::from_nanos(time.elapsed_ns.max(1)).as_secs_f64();
            let mop_per_s = operations / 1e6 / elapsed_s;
            Some(Rate { name, operations, elapsed_s, mop_per_s, devices: time.devices.clone() })
        });
        rates.collect()
    }
}
