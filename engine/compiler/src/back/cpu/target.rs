//! The processor that code is built for, which is the one that builds it.

use std::fs;

use crate::Clang;

/// The lines of `/proc/cpuinfo` that decide what "native" means, on x86 and on Arm.
const IDENTITY: [&str; 7] =
    ["vendor_id", "cpu family", "model", "flags", "CPU implementer", "CPU part", "Features"];

/// Changes whenever the same kernel might be built differently: with this compiler, clang or the processor.
pub fn fingerprint(clang: &Clang) -> String {
    // The file is slow to read in full on a large machine, and its first processor speaks for all.
    let lines = fs::File::open("/proc/cpuinfo")
        .into_iter()
        .flat_map(|file| std::io::BufRead::lines(std::io::BufReader::new(file)).map_while(Result::ok));
    let processor: Vec<_> = lines
        .take_while(|line| !line.is_empty())
        .filter(|line| line.split_once(':').is_some_and(|(key, _)| IDENTITY.contains(&key.trim())))
        .collect();
    format!("{}\nclang {}\n{}", env!("SOURCE_DIGEST"), clang.version(), processor.join("\n"))
}
