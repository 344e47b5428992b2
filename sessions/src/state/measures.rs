//! What probes and sweeps have found.

use std::sync::Arc;

use clferry_engine::probe::{Curve, HostMemory, Test};

/// Sixteen devices give a quarter of this.
const LIMIT: usize = 8192;

/// The latest curve of each kind, and the one before it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Measures(Arc<Vec<Kind>>);

#[derive(Debug, Clone, PartialEq)]
struct Kind {
    latest: Arc<Curve>,
    earlier: Option<Arc<Curve>>,
}

impl Measures {
    /// Does nothing with one that it has, or that is older than those.
    pub(super) fn add(&mut self, curve: &Curve) {
        let kinds = Arc::make_mut(&mut self.0);
        let Some(Kind { latest, earlier }) = kinds.iter_mut().find(|kind| kind.latest.is_like(curve)) else {
            return kinds
                .extend((kinds.len() < LIMIT).then(|| Kind { latest: curve.clone().into(), earlier: None }));
        };
        if curve.taken > latest.taken {
            *earlier = Some(std::mem::replace(latest, curve.clone().into()));
        } else if curve.taken < latest.taken && earlier.as_ref().is_none_or(|it| curve.taken > it.taken) {
            *earlier = Some(curve.clone().into());
        }
    }

    pub fn latest(&self) -> impl Iterator<Item = &Curve> + Clone {
        self.0.iter().map(|kind| &*kind.latest)
    }

    /// The newest curve of the same kind from before this one.
    pub fn before(&self, curve: &Curve) -> Option<&Curve> {
        let Kind { latest, earlier } = self.0.iter().find(|kind| kind.latest.is_like(curve))?;
        [latest].into_iter().chain(earlier).map(Arc::as_ref).find(|it| it.taken < curve.taken)
    }

    /// A test of the device with this uuid. The host's is empty.
    pub fn of(&self, test: Test, uuid: &str) -> Option<&Curve> {
        self.latest().find(|curve| curve.test == test && curve.from.uuid == uuid && curve.to.is_none())
    }

    /// The latest that are of this machine alone, and not of links between ranks.
    pub fn local(&self) -> impl Iterator<Item = &Curve> + Clone {
        self.latest().filter(|curve| curve.distance.is_none())
    }

    /// Within one process. With pinned memory, if the link was measured that way.
    pub fn link(&self, test: Test, from: &str, to: &str) -> Option<&Curve> {
        let is_it = |it: &&Curve| {
            it.test == test && it.from.uuid == from && it.to.as_ref().is_some_and(|it| it.uuid == to)
        };
        self.local().filter(is_it).min_by_key(|curve| curve.memory != Some(HostMemory::Pinned))
    }
}

impl<'a> FromIterator<&'a Curve> for Measures {
    fn from_iter<I: IntoIterator<Item = &'a Curve>>(curves: I) -> Self {
        let mut measures = Self::default();
        curves.into_iter().for_each(|curve| measures.add(curve));
        measures
    }
}
