//! The cores that a launcher has bound a rank to.

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

pub struct Binding(CpuSet);

impl Binding {
    /// Gives this thread, and those that it starts, the launcher's own cores. Bound to one, as `mpirun` does by
    /// default, rank 0 would store figures of `cpu` and of migrations that mislead all later advice.
    pub fn loosen() -> Option<Self> {
        let (own, mut wider) = (sched_getaffinity(THIS_THREAD).ok()?, sched_getaffinity(Pid::parent()).ok()?);
        (0..CpuSet::count())
            .filter(|&core| own.is_set(core) == Ok(true))
            .try_for_each(|it| wider.set(it))
            .ok()?;
        sched_setaffinity(THIS_THREAD, &wider).ok().map(|()| Self(own))
    }

    /// Links are timed on the cores that the user has chosen.
    pub fn restore(&self) {
        // It can only fail if those cores have been taken away, and then any will do.
        let _ = sched_setaffinity(THIS_THREAD, &self.0);
    }
}
