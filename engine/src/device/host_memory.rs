//! How much more memory this process can touch.
//!
//! Linux grants any allocation and kills the process later. A device that lives in host memory has
//! to ask first, or a migration to it would end the run that it was meant to save.

use std::fs;
use std::path::Path;

use procfs::process::Process;
use procfs::{Current, Meminfo};

/// Whether the system says that there is no room for so many more bytes.
pub fn lacks(bytes: u64) -> bool {
    let machine = Meminfo::current().ok().and_then(|memory| memory.mem_available);
    let used = || Some(Process::myself().ok()?.status().ok()?.vmrss? * 1024);
    let cgroup = cgroup_limit().and_then(|limit| Some(limit.saturating_sub(used()?)));
    [machine, cgroup].into_iter().flatten().any(|room| bytes > room)
}

/// The most that the process could ever have. `None` if the system does not say.
pub fn total() -> Option<u64> {
    [Meminfo::current().ok().map(|memory| memory.mem_total), cgroup_limit()].into_iter().flatten().min()
}

/// Batch schedulers and containers set their limits on a control group or one of its parents.
fn cgroup_limit() -> Option<u64> {
    let limits = Process::myself().ok()?.cgroups().ok()?.0.into_iter().filter_map(|group| {
        let (root, file) = match &group.controllers[..] {
            [] => ("/sys/fs/cgroup", "memory.max"),
            [only] if only == "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit = |folder: &Path| {
            fs::read_to_string(Path::new(root).join(folder).join(file)).ok()?.trim().parse().ok()
        };
        Path::new(group.pathname.trim_start_matches('/')).ancestors().filter_map(limit).min()
    });
    limits.min()
}
