//! One way to run a workload. Each measurement is a process of its own, since drivers bring their own
//! LLVM and keep threads spinning.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use clferry_engine::device::internals::{Form, Rig};
use clferry_engine::device::{self, DeviceKind};
use serde::{Deserialize, Serialize};

use crate::{Result, load, median};

/// A short workload runs again until it has taken this long.
const LEAST_TIME: Duration = Duration::from_millis(400);

pub struct Contestant {
    pub name: String,
    device: String,
    form: Form,
    env: Vec<(&'static str, OsString)>,
}

/// What a measuring process is told.
#[derive(Serialize, Deserialize)]
struct Order {
    workload: String,
    device: String,
    form: Form,
}

/// The median launch of a workload's last kernel.
#[derive(Serialize, Deserialize)]
pub struct Measurement {
    pub kernel: String,
    pub seconds: f64,
    pub driver: String,
}

impl Contestant {
    pub fn cpu(name: &str, strategy: &str) -> Self {
        Self {
            env: vec![("CLFERRY_CPU_STRATEGY", strategy.into())],
            ..Self::on(name, "cpu", Form::Stoppable)
        }
    }

    pub fn on(name: &str, device: &str, form: Form) -> Self {
        Self { name: name.into(), device: device.into(), form, env: Vec::new() }
    }

    /// The driver that is installed in a conda prefix.
    pub fn peer(prefix: &Path) -> Result<Self> {
        let vendors = prefix.join("etc/OpenCL/vendors");
        let entries = fs::read_dir(&vendors).map_err(|error| format!("{}: {error}", vendors.display()))?;
        let is_icd = |path: &std::path::PathBuf| path.extension().is_some_and(|extension| extension == "icd");
        let icd =
            entries.flatten().map(|entry| entry.path()).find(is_icd).ok_or("the prefix has no .icd file")?;
        // Loaders differ in which of the two variables they read.
        let env = vec![
            ("OCL_ICD_VENDORS", vendors.into()),
            ("OCL_ICD_FILENAMES", fs::read_to_string(icd)?.trim().into()),
            ("LD_LIBRARY_PATH", prefix.join("lib").into()),
        ];
        Ok(Self {
            env,
            ..Self::on(&prefix.file_name().unwrap_or_default().to_string_lossy(), "cl", Form::Original)
        })
    }

    pub fn measure(&self, workload: &str) -> Result<Measurement> {
        let order = Order { workload: workload.into(), device: self.device.clone(), form: self.form };
        let mut child = Command::new(env::current_exe()?);
        child
            .arg("--measure")
            .arg(serde_json::to_string(&order)?)
            .envs(self.env.clone())
            .stderr(Stdio::inherit());
        let output = child.output()?;
        let answer = output.stdout.trim_ascii_end().rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        serde_json::from_slice(answer)
            .map_err(|_| format!("{workload} on {}: {}", self.name, output.status).into())
    }
}

/// The measuring process. A wrong result is an error, not a time.
pub fn obey(order: &str) -> Result<()> {
    let Order { workload, device, form } = serde_json::from_str(order)?;
    let device = device::select(&device::discover().devices, Some(&device))?;
    let mut rig = Rig::new(load(&workload)?, device, form)?;
    let (began, mut launches) = (Instant::now(), rig.run()?);
    while began.elapsed() < LEAST_TIME {
        launches.extend(rig.run()?);
    }
    rig.verify()?;
    let kernel = launches.last().ok_or("the workload launches nothing")?.kernel.clone();
    // On a GPU the round trip would hide differences between short kernels.
    let times = launches.iter().filter(|launch| launch.kernel == kernel).map(|launch| match device.kind {
        DeviceKind::Gpu => launch.on_device.as_secs_f64(),
        _ => launch.round_trip.as_secs_f64(),
    });
    let driver =
        format!("{} {} on {}, {} units", device.platform, device.driver, device.name, device.compute_units);
    let measurement = Measurement { kernel: kernel.to_string(), seconds: median(times.collect()), driver };
    println!("{}", serde_json::to_string(&measurement)?);
    Ok(())
}
