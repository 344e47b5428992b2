//! A GPU's sensors, through NVIDIA's management library. It is loaded at run time, and only in this command.

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use clferry_sessions::Reading;
use nvml_wrapper::enum_wrappers::device::TemperatureSensor;
use nvml_wrapper::{Device, Nvml};

use super::Result;
use crate::exit::Status;

/// Ends when nobody reads any more, or at once if the library knows none of the devices.
pub fn stream(uuids: &[String]) -> Result {
    let nvml = Nvml::init()?;
    let find = |uuid| Some((uuid, nvml.device_by_uuid(format!("GPU-{uuid}")).ok()?));
    let gpus: Vec<_> = uuids.iter().filter_map(find).collect();
    anyhow::ensure!(!gpus.is_empty(), "NVML knows none of these devices");
    loop {
        for (uuid, gpu) in &gpus {
            if writeln!(io::stdout(), "{}", serde_json::to_string(&read(uuid, gpu))?).is_err() {
                return Ok(Status::SUCCESS);
            }
        }
        thread::sleep(Duration::from_secs(1));
    }
}

fn read(uuid: &str, gpu: &Device) -> Reading {
    let watts = |milliwatts: u32| f64::from(milliwatts) / 1e3;
    Reading {
        device: uuid.to_owned(),
        memory_used_bytes: gpu.memory_info().ok().map(|memory| memory.used),
        load: gpu.utilization_rates().ok().map(|rates| f64::from(rates.gpu) / 100.0),
        temperature_c: gpu.temperature(TemperatureSensor::Gpu).ok().map(f64::from),
        power_w: gpu.power_usage().ok().map(watts),
        power_limit_w: gpu.enforced_power_limit().ok().map(watts),
    }
}
