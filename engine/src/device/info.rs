//! What a device is, and what a job needs of one.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

/// The family that a device's id belongs to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    Gpu,
    Cpu,
    Ve,
    /// Any OpenCL device that is not a GPU.
    #[default]
    Other,
}

impl DeviceKind {
    /// The part of an id before the colon.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
            Self::Ve => "ve",
            Self::Other => "cl",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Such as `gpu:0`. The number holds only within one process.
    pub id: String,
    /// The same in every process of a host.
    pub uuid: String,
    pub kind: DeviceKind,
    pub name: String,
    pub memory_bytes: u64,
    pub emulated: bool,
    pub platform: String,
    pub driver: String,
    pub compute_units: u32,
    pub clock_mhz: u32,
    pub max_buffer_bytes: u64,
    pub local_memory_bytes: u64,
    pub max_constant_bytes: u64,
    pub max_group_size: u64,
    pub max_group_extent: [u64; 3],
    pub doubles: bool,
    /// The device's memory is the host's.
    pub host_memory: bool,
    /// What the device lacks to run anything, and how to get it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unusable: Option<String>,
}

impl DeviceInfo {
    /// Whether it can call a plain C function.
    pub fn runs_tasks(&self) -> bool {
        matches!(self.kind, DeviceKind::Cpu | DeviceKind::Ve)
    }
}

/// For a device that has no uuid of its own.
pub(super) fn derived_uuid(scope: &str, name: &str) -> String {
    let mut bytes = [0; 16];
    blake3::Hasher::new()
        .update(scope.as_bytes())
        .update(b"\0")
        .update(name.as_bytes())
        .finalize_xof()
        .fill(&mut bytes);
    uuid::Builder::from_custom_bytes(bytes).into_uuid().to_string()
}

/// The least that a device must offer to run a job.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Needs {
    pub memory_bytes: u64,
    pub buffer_bytes: u64,
    pub local_memory_bytes: u64,
    pub constant_bytes: u64,
    pub group_size: u64,
    pub group_extent: [u64; 3],
    pub doubles: bool,
    /// A step is a task, and has no OpenCL version.
    pub tasks: bool,
}

/// Why a device cannot run a job.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unfit {
    #[error("the job's buffers need {}, and {device} has {}", ByteSize(*.needed), ByteSize(*.offered))]
    Memory { device: String, needed: u64, offered: u64 },
    #[error(
        "a buffer of {} is too large for {device}, which allows {} in one buffer",
        ByteSize(*.needed), ByteSize(*.offered)
    )]
    Buffer { device: String, needed: u64, offered: u64 },
    #[error("a kernel needs {needed} bytes of local memory, and {device} has {offered}")]
    LocalMemory { device: String, needed: u64, offered: u64 },
    #[error("a constant argument holds {needed} bytes, and {device} allows {offered}")]
    Constant { device: String, needed: u64, offered: u64 },
    #[error("a work-group has {needed} work-items, and {device} allows {offered}")]
    Group { device: String, needed: u64, offered: u64 },
    #[error("work-groups reach {needed:?} work-items by dimension, and {device} allows {offered:?}")]
    GroupExtent { device: String, needed: [u64; 3], offered: [u64; 3] },
    #[error("the job uses doubles, and {device} has none")]
    Doubles { device: String },
    #[error("a task without an OpenCL version runs only on `cpu` or a vector engine, and not on {device}")]
    Tasks { device: String },
}

impl Needs {
    /// The first need that `info` does not meet.
    pub fn check(&self, info: &DeviceInfo) -> Result<(), Unfit> {
        let device = info.id.clone();
        Err(if self.buffer_bytes > info.max_buffer_bytes {
            Unfit::Buffer { device, needed: self.buffer_bytes, offered: info.max_buffer_bytes }
        } else if self.memory_bytes > info.memory_bytes {
            Unfit::Memory { device, needed: self.memory_bytes, offered: info.memory_bytes }
        } else if self.doubles && !info.doubles {
            Unfit::Doubles { device }
        } else if self.tasks && !info.runs_tasks() {
            Unfit::Tasks { device }
        } else if self.local_memory_bytes > info.local_memory_bytes {
            Unfit::LocalMemory { device, needed: self.local_memory_bytes, offered: info.local_memory_bytes }
        } else if self.constant_bytes > info.max_constant_bytes {
            Unfit::Constant { device, needed: self.constant_bytes, offered: info.max_constant_bytes }
        } else if self.group_size > info.max_group_size {
            Unfit::Group { device, needed: self.group_size, offered: info.max_group_size }
        } else if self.group_extent.iter().zip(info.max_group_extent).any(|(&needed, most)| needed > most) {
            Unfit::GroupExtent { device, needed: self.group_extent, offered: info.max_group_extent }
        } else {
            return Ok(());
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_need_that_a_device_misses_is_named() {
        let device = DeviceInfo {
            id: "cl:0".into(),
            memory_bytes: 2048,
            max_buffer_bytes: 1024,
            local_memory_bytes: 16,
            max_constant_bytes: 32,
            max_group_size: 64,
            max_group_extent: [64, 64, 4],
            ..DeviceInfo::default()
        };
        let met = Needs {
            memory_bytes: 2048,
            buffer_bytes: 1024,
            local_memory_bytes: 16,
            constant_bytes: 32,
            group_size: 64,
            group_extent: [64, 64, 4],
            doubles: false,
            tasks: false,
        };
        assert_eq!(met.check(&device), Ok(()));
        for (needs, reason) in [
            (Needs { doubles: true, ..met }, "the job uses doubles, and cl:0 has none"),
            (Needs { memory_bytes: 4096, ..met }, "the job's buffers need 4.0 KiB, and cl:0 has 2.0 KiB"),
            (Needs { buffer_bytes: 2048, ..met }, "a buffer of 2.0 KiB is too large for cl:0"),
            (Needs { local_memory_bytes: 17, ..met }, "a kernel needs 17 bytes of local memory"),
            (Needs { constant_bytes: 33, ..met }, "a constant argument holds 33 bytes"),
            (Needs { group_size: 65, ..met }, "a work-group has 65 work-items"),
            (Needs { group_extent: [1, 1, 5], ..met }, "work-groups reach [1, 1, 5]"),
        ] {
            let error = needs.check(&device).unwrap_err().to_string();
            assert!(error.starts_with(reason), "{error}");
        }
    }
}
