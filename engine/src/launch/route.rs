//! The code that a long launch runs as. Once it has begun, it keeps that code on every device.

use std::sync::Arc;

use clferry_compiler::stop::Stoppable;
use clferry_protocol::Launch;
use serde::{Deserialize, Serialize};

use super::grid::Grid;

/// Checkpoints store this, so it only ever gains optional fields.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Route {
    pub local: [u64; 3],
    pub options: Arc<str>,
    pub way: Way,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    Parts {
        /// Of the plain kernels.
        source: Arc<str>,
        takes_extent: bool,
        sees_groups: bool,
        /// The most that one work-item does.
        work: u64,
    },
    Slices {
        code: Arc<Stoppable>,
        /// About how many a work-item passes from its start to its end.
        marks: Option<u64>,
        /// Whether a group may spin until another has run.
        may_wait: bool,
    },
}

impl Route {
    pub fn grid(&self, launch: &Launch) -> Grid {
        Grid::new(&launch.range, self.local)
    }

    /// A kernel that cannot tell keeps what the user gave, which may leave the choice to the device.
    pub fn local_of_parts(&self, launch: &Launch) -> Option<[u64; 3]> {
        if matches!(self.way, Way::Parts { sees_groups: false, .. }) {
            launch.range.local
        } else {
            Some(self.local)
        }
    }
}
