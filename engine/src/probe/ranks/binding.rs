//! The cores that a rank's thread may run on.

use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// Other cores for this thread, until it is dropped. Where the system refuses, there is none, and a probe does without.
pub struct Binding {
    cores: Vec<usize>,
    before: CpuSet,
}

impl Binding {
    /// Adds the launcher's own cores, also for the threads that this one starts. Bound to one core, as by `mpirun`,
    /// rank 0 would store figures of `cpu` and of migrations that mislead all later advice.
    pub fn widen() -> Option<Self> {
        Self::to([THIS_THREAD, Pid::parent()].into_iter().flat_map(cores_of).collect())
    }

    /// To the core that it is on or, if that is `taken`, to another of its own. Two ranks that spin on one core wait
    /// for a time slice with each message, and the scheduler parts them later than a quick probe's point ends.
    pub fn narrow(taken: Option<usize>) -> Option<Self> {
        let mut cores = sched_getcpu().into_iter().chain(cores_of(THIS_THREAD));
        Self::to(vec![cores.find(|&core| Some(core) != taken)?])
    }

    pub fn first_core(&self) -> Option<usize> {
        self.cores.first().copied()
    }

    fn to(cores: Vec<usize>) -> Option<Self> {
        let (before, mut set) = (sched_getaffinity(THIS_THREAD).ok()?, CpuSet::new());
        cores.iter().try_for_each(|&core| set.set(core)).ok()?;
        sched_setaffinity(THIS_THREAD, &set).ok().map(|()| Self { cores, before })
    }
}

impl Drop for Binding {
    fn drop(&mut self) {
        // It can only fail if those cores have been taken away, and then any will do.
        let _ = sched_setaffinity(THIS_THREAD, &self.before);
    }
}

fn cores_of(process: Pid) -> impl Iterator<Item = usize> {
    let allowed = sched_getaffinity(process).unwrap_or_default();
    (0..CpuSet::count()).filter(move |&core| allowed.is_set(core) == Ok(true))
}
