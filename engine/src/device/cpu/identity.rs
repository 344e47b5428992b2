//! What the built-in device says of itself.

use std::fs::File;
use std::io::{BufRead, BufReader};

use super::{ID, THREADS};
use crate::device::{DeviceInfo, DeviceKind, Toolchain, derived_uuid, host_memory};

/// As large as any driver's, so that a job from anywhere can land here.
const LARGEST_GROUP: u64 = 8192;
const LOCAL_MEMORY: u64 = 4 << 20;

pub fn info() -> DeviceInfo {
    let lines = File::open("/proc/cpuinfo").into_iter().flat_map(|file| BufReader::new(file).lines());
    let first: Vec<_> = lines.map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let field = |wanted: &str| {
        let mut fields = first.iter().filter_map(|line| line.split_once(':'));
        fields.find_map(|(name, value)| (name.trim() == wanted).then(|| value.trim()))
    };
    let memory_bytes = host_memory::total().unwrap_or(u64::MAX);
    DeviceInfo {
        id: ID.into(),
        // A host has one, so it needs no mark of its own.
        uuid: derived_uuid("clferry", ID),
        kind: DeviceKind::Cpu,
        name: field("model name")
            .map_or_else(|| format!("{} processor", std::env::consts::ARCH), str::to_owned),
        memory_bytes,
        emulated: false,
        platform: "clferry".into(),
        driver: env!("CARGO_PKG_VERSION").into(),
        compute_units: *THREADS as u32,
        clock_mhz: field("cpu MHz").and_then(|mhz| mhz.parse::<f64>().ok()).unwrap_or_default() as u32,
        max_buffer_bytes: memory_bytes,
        local_memory_bytes: LOCAL_MEMORY,
        max_constant_bytes: memory_bytes,
        max_group_size: LARGEST_GROUP,
        max_group_extent: [LARGEST_GROUP; 3],
        doubles: true,
        host_memory: true,
        unusable: Toolchain::find().err().map(str::to_owned),
    }
}
