//! Where a run's earlier work can be found.

use std::fmt;
use std::path::PathBuf;

use crate::checkpoint::Store;
use crate::runs::record::Record;
use crate::runs::{Options, Run, RunError, SavedJob};

/// A checkpoint to try.
pub enum Candidate {
    Stored(Store, u64),
    FinalCopy(PathBuf),
}

impl Candidate {
    pub fn open(&self) -> Result<SavedJob, RunError> {
        match self {
            Self::Stored(store, id) => SavedJob::new(store.open(*id)?),
            Self::FinalCopy(path) => SavedJob::open(path),
        }
    }

    /// For good, unlike one on a disk that does not answer just now.
    pub fn is_damaged(&self) -> bool {
        matches!(self.open().and_then(|saved| saved.verify()), Err(RunError::Checkpoint(error)) if error.is_damage())
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stored(_, id) => write!(f, "checkpoint {id}"),
            Self::FinalCopy(path) => write!(f, "the final copy {}", path.display()),
        }
    }
}

/// The store that the record names, unless it is empty: its files may have been moved to today's.
pub fn store(run: &Run, record: Option<&Record>, today: &Options) -> Result<Store, RunError> {
    match record.map(|record| run.store(&record.options)) {
        Some(named) if !named.ids()?.is_empty() => Ok(named),
        _ => Ok(run.store(today)),
    }
}

/// Checkpoint `id` alone, or all that the run has with the newest first.
///
/// The final copy is among them, because a store may be a scratch disk that the next node does not have.
pub fn candidates(
    run: &Run,
    record: Option<&Record>,
    store: &Store,
    id: Option<u64>,
) -> Result<Vec<Candidate>, RunError> {
    let stored = |id| Candidate::Stored(store.clone(), id);
    let copy = record.and_then(Record::final_copy);
    if let Some(id) = id {
        return Ok(match copy {
            Some((path, saved)) if saved.summary().id == id && !store.ids()?.contains(&id) => {
                vec![Candidate::FinalCopy(path)]
            }
            _ => run.choose(store, Some(id))?.into_iter().map(stored).collect(),
        });
    }
    let ids = store.ids()?;
    let mut candidates: Vec<_> = ids.iter().rev().copied().map(stored).collect();
    if let Some((path, saved)) = copy {
        let created = saved.summary().created;
        let is_older = |&id| store.open(id).is_ok_and(|stored| stored.summary().created < created);
        let place = ids.iter().rev().position(is_older).unwrap_or(ids.len());
        candidates.insert(place, Candidate::FinalCopy(path));
    }
    Ok(candidates)
}
