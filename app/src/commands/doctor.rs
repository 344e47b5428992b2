//! `doctor`: what works on this machine, and how to get what does not.

use std::path::Path;
use std::{fs, io};

use clferry_engine::device::{self, DeviceInfo, DeviceKind, Discovery, LatencyProbe};
use clferry_engine::runs::Home;
use clferry_engine::{Clang, control};
use serde::Serialize;

use super::Result;
use crate::exit::Status;
use crate::output::{Output, table};
use crate::progress::Progress;
use crate::text;

/// Less room than this for checkpoints deserves a word.
const LITTLE_ROOM: u64 = 1 << 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// Runs work, with less than they could have.
    Warning,
    Error,
}

#[derive(Serialize)]
pub struct Finding {
    name: String,
    status: Verdict,
    detail: String,
}

pub fn finding(name: &str, status: Verdict, detail: impl ToString) -> Finding {
    Finding { name: name.to_owned(), status, detail: detail.to_string() }
}

pub fn examine(home: &Home, out: &mut Output) -> Result {
    out.guard_stdout()?;
    let findings = Progress::during("trying each device", |_| {
        let found = device::discover();
        let mut findings = drivers(found);
        if found.devices.iter().all(|device| device.unusable.is_some()) {
            let advice = "none can run kernels; install clang for `cpu`, or your GPU's OpenCL driver";
            findings.push(finding("devices", Verdict::Error, advice));
        }
        findings.extend(found.devices.iter().map(try_device));
        findings.extend(vector_engines(found));
        findings.extend([clang(), state_folder(home.state_folder()), sockets()]);
        findings
    });
    report(findings, out)
}

pub fn report(findings: Vec<Finding>, out: &mut Output) -> Result {
    let healthy = findings.iter().all(|finding| finding.status != Verdict::Error);
    out.result(&serde_json::json!({ "ok": healthy, "checks": findings }), || {
        let row = |finding: &Finding| {
            [format!("{:?}", finding.status).to_lowercase(), finding.name.clone(), finding.detail.clone()]
        };
        table(["", "", ""], findings.iter().map(row))
    })?;
    Ok(Status::passed(healthy))
}

fn drivers(found: &Discovery) -> Vec<Finding> {
    if !found.loader {
        let advice = "libOpenCL.so.1 is missing, so only `cpu` and vector engines are there; on Debian and Ubuntu, install ocl-icd-libopencl1";
        return vec![finding("loader", Verdict::Warning, advice)];
    }
    let mut findings = vec![finding("loader", Verdict::Ok, "libOpenCL.so.1")];
    for driver in &found.unlisted_drivers {
        let detail =
            format!("{driver} is used although no .icd file names it; other OpenCL programs will not see it");
        findings.push(finding("driver", Verdict::Ok, detail));
    }
    findings.extend(found.problems.iter().map(|problem| finding("driver", Verdict::Warning, problem)));
    if found.devices.iter().all(|device| matches!(device.kind, DeviceKind::Cpu | DeviceKind::Ve)) {
        let advice = "none offers a device, so only `cpu` and vector engines are there; a GPU needs its maker's OpenCL driver, \
                      and PoCL a writable ~/.cache or POCL_CACHE_DIR";
        findings.push(finding("driver", Verdict::Warning, advice));
    }
    if Path::new("/dev/nvidiactl").exists()
        && !found.devices.iter().any(|device| device.kind == DeviceKind::Gpu)
    {
        let advice = "NVIDIA's kernel driver is loaded, but OpenCL shows no GPU; check CUDA_VISIBLE_DEVICES, \
                      and that libnvidia-opencl.so.1 is installed";
        findings.push(finding("gpu", Verdict::Warning, advice));
    }
    findings
}

/// The latency probe builds a program, launches it and moves memory both ways.
fn try_device(device: &DeviceInfo) -> Finding {
    match LatencyProbe::open(device).and_then(|probe| probe.sample()) {
        Ok(latency) => {
            let detail = format!(
                "{} builds and runs kernels; reading from it takes {}",
                device.name,
                text::seconds(latency.to_host_s)
            );
            finding(&device.id, Verdict::Ok, detail)
        }
        Err(error) if device.unusable.is_some() => finding(&device.id, Verdict::Warning, error),
        Err(error) => finding(&device.id, Verdict::Error, error),
    }
}

/// Most machines have none, and lack nothing for that.
fn vector_engines(found: &Discovery) -> Vec<Finding> {
    let missing = device::missing_for_a_vector_engine();
    if !found.devices.iter().any(|device| device.kind == DeviceKind::Ve && !device.emulated) {
        let need = |lack| finding("ve", Verdict::Ok, format!("only for a real vector engine: {lack}"));
        return missing.into_iter().map(need).collect();
    }
    let untried =
        "clferry has never run on a real vector engine; `clferry doctor --self-test ve` tries this one";
    missing.into_iter().chain([untried.into()]).map(|lack| finding("ve", Verdict::Warning, lack)).collect()
}

fn clang() -> Finding {
    match Clang::find() {
        Ok(clang) => {
            finding("clang", Verdict::Ok, format!("{} ({})", clang.path().display(), clang.version()))
        }
        Err(error) => {
            let detail = format!(
                "{error}. Until then `cpu`, `compile` and `new` do not work, nor do arguments of typedef or struct types"
            );
            finding("clang", Verdict::Warning, detail)
        }
    }
}

fn state_folder(folder: &Path) -> Finding {
    let room = || -> io::Result<u64> {
        fs::create_dir_all(folder)?;
        let volume = nix::sys::statvfs::fstatvfs(tempfile::tempfile_in(folder)?)?;
        Ok(volume.blocks_available() * volume.fragment_size())
    };
    let (status, detail) = match room() {
        Ok(room @ LITTLE_ROOM..) => (Verdict::Ok, format!("has {} free", text::bytes(room))),
        Ok(room) => (
            Verdict::Warning,
            format!("has only {} free; --store puts checkpoints elsewhere", text::bytes(room)),
        ),
        Err(error) => {
            (Verdict::Error, format!("cannot be written: {error}; CLFERRY_HOME names another folder"))
        }
    };
    finding("state", status, format!("{} {detail}", folder.display()))
}

fn sockets() -> Finding {
    match control::socket_folder() {
        Ok(folder) => finding("sockets", Verdict::Ok, format!("{} is private", folder.display())),
        Err(error) => finding("sockets", Verdict::Error, error),
    }
}
