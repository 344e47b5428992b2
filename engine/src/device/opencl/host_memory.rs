//! How much more memory this process can touch.
//!
//! Linux grants any allocation and kills the process later. A device that lives in host memory has
//! to ask first, or a migration to it would end the run that it was meant to save.

use std::fs;
use std::path::Path;

use procfs::process::Process;
use procfs::{Current, Meminfo};

/// `None` if the system does not say.
pub fn available() -> Option<u64> {
    let machine = Meminfo::current().ok().and_then(|memory| memory.mem_available);
    [machine, cgroup_room()].into_iter().flatten().min()
}

/// Batch schedulers and containers set their limits on a control group or one of its parents.
fn cgroup_room() -> Option<u64> {
    let process = Process::myself().ok()?;
    let used = process.status().ok()?.vmrss? * 1024;
    let limits = process.cgroups().ok()?.0.into_iter().filter_map(|group| {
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
    limits.min().map(|limit: u64| limit.saturating_sub(used))
}
