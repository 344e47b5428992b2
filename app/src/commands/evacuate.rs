//! `evacuate`: gets our runs off a device, and says who else is on it.

use clferry_engine::device::{self, Closure, DeviceError, DeviceInfo, DeviceKind};
use clferry_engine::event::Event;
use clferry_engine::runs::{Departure, Evacuation, Fate, Home};
use nvml_wrapper::Nvml;
use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::error::NvmlError;
use serde::Serialize;
use serde_json::json;

use super::Result;
use crate::cli::EvacuateArgs;
use crate::exit::{BadInput, Status};
use crate::output::{Output, table};
use crate::progress::Progress;
use crate::text;

#[derive(Serialize)]
struct Report<'a> {
    device: &'a str,
    uuid: &'a str,
    evacuated: bool,
    /// None of our runs is left.
    clear: bool,
    #[serde(flatten)]
    evacuation: Evacuation,
    /// `None` where they cannot be known.
    other_processes: Option<Vec<Tenant>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    other_processes_unknown: Option<String>,
}

/// A process that has memory on a device.
#[derive(Serialize)]
struct Tenant {
    pid: u32,
    name: Option<String>,
    memory_bytes: Option<u64>,
}

pub fn evacuate(home: &Home, args: &EvacuateArgs, out: &mut Output) -> Result {
    out.guard_stdout()?;
    let present = &device::discover().devices;
    let device = device::select(present, Some(&args.device))?;
    if args.undo {
        return undo(home, device, out);
    }
    let mut targets: Vec<_> = present.iter().filter(|other| other.uuid != device.uuid).cloned().collect();
    if let Some(wanted) = args.to.as_deref() {
        device::select(present, Some(wanted))?;
        if device::select(&targets, Some(wanted)).is_err() {
            return Err(BadInput(format!("--to {wanted} is {}, the device to evacuate", device.id)).into());
        }
        targets = vec![home.gate().select(&targets, Some(wanted))?];
    }
    let what = format!("evacuating {}", device.id);
    let evacuation = Progress::during(&what, |_| home.evacuate(device, &targets, args.within))?;
    let tenants = tenants(device);
    let report = Report {
        device: &device.id,
        uuid: &device.uuid,
        evacuated: true,
        clear: evacuation.is_complete(),
        evacuation,
        other_processes_unknown: tenants.as_ref().err().cloned(),
        other_processes: tenants.ok(),
    };
    out.result(&report, || report.describe())?;
    anyhow::ensure!(report.clear, "{} is not clear: {}", device.id, report.remaining().join("; "));
    Ok(Status::SUCCESS)
}

fn undo(home: &Home, device: &DeviceInfo, out: &mut Output) -> Result {
    let gate = home.gate();
    if gate.closure(device) == Some(Closure::Lost) {
        return Err(DeviceError::Closed { device: device.id.clone(), closure: Closure::Lost }.into());
    }
    let was_evacuated = gate.reopen(device, Closure::Evacuated)?;
    out.result(&json!({ "device": device.id, "uuid": device.uuid, "evacuated": false }), || {
        format!("{} {}", device.id, if was_evacuated { "takes runs again" } else { "was not evacuated" })
    })?;
    Ok(Status::SUCCESS)
}

impl Report<'_> {
    fn describe(&self) -> String {
        let device = self.device;
        let mut lines: Vec<_> = self.evacuation.runs.iter().filter_map(departure).collect();
        if self.clear {
            let took = text::seconds(self.evacuation.elapsed_s);
            lines.push(format!("{device} is clear of clferry's runs after {took}"));
        }
        lines.push(format!("new runs avoid it until `clferry evacuate {device} --undo`"));
        lines.push(match (&self.other_processes, &self.other_processes_unknown) {
            (Some(tenants), _) if tenants.is_empty() => "no other process is on it".into(),
            (Some(tenants), _) => {
                let rows = tenants.iter().map(|Tenant { pid, name, memory_bytes }| {
                    [
                        pid.to_string(),
                        name.clone().unwrap_or("-".into()),
                        memory_bytes.map_or("-".into(), text::bytes),
                    ]
                });
                format!("\nthese processes are on it:\n{}", table(["PID", "NAME", "MEMORY"], rows))
            }
            (None, why) => {
                format!("other processes on it are unknown: {}", why.as_deref().unwrap_or_default())
            }
        });
        lines.join("\n")
    }

    fn remaining(&self) -> Vec<String> {
        let stuck = self.evacuation.runs.iter().filter_map(|run| match &run.fate {
            Fate::Stuck { reason } => Some(format!("{} is still there: {reason}", run.name)),
            _ => None,
        });
        let arriving =
            self.evacuation.arriving.then(|| "a run is still on its way there; evacuate again".into());
        stuck.chain(arriving).collect()
    }
}

fn departure(Departure { name, fate, .. }: &Departure) -> Option<String> {
    Some(match fate {
        Fate::Moved(migration) => format!("{name} {}", text::event(&Event::Migrated(migration.clone()))?),
        Fate::Stopped { checkpoint, reason } => format!(
            "{name} stopped at checkpoint {}: {reason}\n  `clferry restart {}` goes on from there",
            checkpoint.id,
            text::shell_word(name)
        ),
        Fate::Gone { state } => format!("{name} left meanwhile, and is {state}"),
        _ => return None,
    })
}

/// The processes on a device other than this one, or why they cannot be known.
fn tenants(device: &DeviceInfo) -> std::result::Result<Vec<Tenant>, String> {
    if device.kind != DeviceKind::Gpu {
        return Err("only NVIDIA GPUs tell which processes use them".into());
    }
    let ask = || -> std::result::Result<_, NvmlError> {
        let nvml = Nvml::init()?;
        let gpu = nvml.device_by_uuid(format!("GPU-{}", device.uuid))?;
        let mut processes = gpu.running_compute_processes()?;
        // GPUs for computing alone refuse this question.
        processes.extend(gpu.running_graphics_processes().unwrap_or_default());
        processes.retain(|process| process.pid != std::process::id());
        processes.sort_by_key(|process| process.pid);
        processes.dedup_by_key(|process| process.pid);
        let tenants = processes.into_iter().map(|process| Tenant {
            pid: process.pid,
            name: nvml.sys_process_name(process.pid, 256).ok(),
            memory_bytes: match process.used_gpu_memory {
                UsedGpuMemory::Used(bytes) => Some(bytes),
                UsedGpuMemory::Unavailable => None,
            },
        });
        Ok(tenants.collect())
    };
    ask().map_err(|error| format!("NVIDIA's management library does not tell ({error})"))
}
