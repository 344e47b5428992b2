//! How much more memory this process can touch.
//!
//! Linux grants any allocation and kills the process later. A device that lives in host memory has
//! to ask first, or a migration to it would end the run that it was meant to save.

use std::fs;
use std::path::{Path, PathBuf};

use procfs::process::Process;
use procfs::{Current, Meminfo};

/// Whether the system says that there is no room for so many more bytes.
pub fn lacks(bytes: u64) -> bool {
    room().is_some_and(|room| bytes > room)
}

/// `None` if the system does not say.
pub fn room() -> Option<u64> {
    let machine = Meminfo::current().ok().and_then(|memory| memory.mem_available);
    let own = || Some(Process::myself().ok()?.status().ok()?.vmrss? * 1024);
    let in_group =
        |(limit, folder): (u64, PathBuf)| Some(limit.saturating_sub(held_in(&folder).or_else(own)?));
    cgroup_limits().into_iter().filter_map(in_group).chain(machine).min()
}

/// The most that the process could ever have. `None` if the system does not say.
pub fn total() -> Option<u64> {
    let machine = Meminfo::current().ok().map(|memory| memory.mem_total);
    cgroup_limits().into_iter().map(|(limit, _)| limit).chain(machine).min()
}

/// Batch schedulers and containers set their limits on a control group or one of its parents.
/// Gives each limit with its group's folder.
fn cgroup_limits() -> Vec<(u64, PathBuf)> {
    let groups = Process::myself().and_then(|process| process.cgroups()).map(|groups| groups.0);
    let mut limits = Vec::new();
    for group in groups.unwrap_or_default() {
        let (root, file) = match &group.controllers[..] {
            [] => ("/sys/fs/cgroup", "memory.max"),
            [only] if only == "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => continue,
        };
        limits.extend(Path::new(group.pathname.trim_start_matches('/')).ancestors().filter_map(|group| {
            let folder = Path::new(root).join(group);
            Some((fs::read_to_string(folder.join(file)).ok()?.trim().parse().ok()?, folder))
        }));
    }
    limits
}

/// What all processes of a control group hold, without the page cache, which gives way.
fn held_in(group: &Path) -> Option<u64> {
    let statistics = fs::read_to_string(group.join("memory.stat")).ok()?;
    let field = |name: &str| {
        statistics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse::<u64>().ok())
    };
    let sum = |anonymous, shared| Some(field(anonymous)? + field(shared).unwrap_or_default());
    sum("anon", "shmem").or_else(|| sum("total_rss", "total_shmem"))
}
