//! A launch that has been cut, apart from any device.

use std::collections::BTreeMap;
use std::sync::Arc;

use clferry_compiler::stop::abi::{FRESH, VERSION};
use clferry_protocol::Launch;
use serde::{Deserialize, Serialize};

use super::groups::Groups;
use super::route::{Route, Way};

/// Checkpoints store this, so it only ever gains optional fields.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Suspended {
    pub(super) kernel: Arc<str>,
    /// Of all groups.
    pub(super) count: u64,
    pub(super) route: Route,
    pub(super) groups: Groups,
    /// The time on devices so far.
    pub(super) run_ns: u64,
    /// The slot of each suspended group, in their order. A checkpoint keeps them in a blob.
    #[serde(skip)]
    pub records: Vec<u8>,
}

/// Where a checkpoint has cut a launch.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StoppedKernel {
    pub name: String,
    /// Within the launch, from 0 to 1.
    pub progress: f64,
    pub local: [u64; 3],
    pub groups_finished: u64,
    pub groups_suspended: u64,
    pub groups_unstarted: u64,
    /// Where the work-items of the suspended groups stand, unless they have finished.
    pub places: Vec<StoppedPlace>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StoppedPlace {
    /// Such as `chain.cl:9`.
    pub place: String,
    /// They are past that place, and wait for the rest of their group.
    pub waiting: bool,
    pub work_items: u64,
}

impl Suspended {
    pub(super) fn at_start(launch: &Launch, route: Route) -> Self {
        let count = route.grid(launch).count();
        Self {
            kernel: launch.kernel.clone(),
            count,
            route,
            groups: Groups::all(count),
            run_ns: 0,
            records: Vec::new(),
        }
    }

    /// In groups.
    pub(super) fn done(&self) -> f64 {
        let marks = if let Way::Slices { marks, .. } = self.route.way { marks } else { None };
        self.groups.done(self.count, marks)
    }

    /// Whether any launch can have left this state.
    pub(crate) fn is_possible(&self) -> bool {
        self.route.local.into_iter().try_fold(1, u64::checked_mul).is_some_and(|items| items > 0)
            && self.groups.are_among(self.count)
    }

    /// Refuses a state that this launch cannot have left.
    pub(super) fn check(&self, launch: &Launch) -> Result<(), String> {
        let suspended = &self.groups.suspended;
        let slot_bytes = match &self.route.way {
            Way::Slices { code, .. } if code.version > VERSION => {
                return Err("it needs a newer clferry".into());
            }
            Way::Slices { code, .. } => code.slot_bytes,
            Way::Parts { .. } => 0,
        };
        let is_sound = self.kernel == launch.kernel
            && self.is_possible()
            && self.count == self.route.grid(launch).count()
            && suspended.iter().all(|it| it.station > FRESH && slot_bytes > 0)
            && slot_bytes.checked_mul(suspended.len() as u64) == Some(self.records.len() as u64);
        if is_sound { Ok(()) } else { Err("the saved state is not of this launch".into()) }
    }

    pub fn describe(&self) -> StoppedKernel {
        let (left, suspended) = (self.groups.left(), self.groups.suspended.len() as u64);
        StoppedKernel {
            name: self.kernel.to_string(),
            progress: self.done() / self.count.max(1) as f64,
            local: self.route.local,
            groups_finished: self.count.saturating_sub(left),
            groups_suspended: suspended,
            groups_unstarted: left - suspended,
            places: self.places(),
        }
    }

    fn places(&self) -> Vec<StoppedPlace> {
        let Way::Slices { code, .. } = &self.route.way else { return Vec::new() };
        let mut counts = BTreeMap::<_, u64>::new();
        for record in self.records.chunks(code.slot_bytes.max(1) as usize) {
            for point in code.points_in(record, self.route.local.iter().product()) {
                *counts.entry((&point.place, point.is_waiting)).or_default() += 1;
            }
        }
        let place = |((place, waiting), work_items): ((&String, _), _)| StoppedPlace {
            place: place.clone(),
            waiting,
            work_items,
        };
        counts.into_iter().map(place).collect()
    }
}
