//! Commands about devices.

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use clferry_engine::device::{self, DeviceInfo, LatencyProbe};
use clferry_engine::runs::Home;
use serde::Serialize;

use super::Result;
use crate::exit::Status;
use crate::output::{Output, note, table};
use crate::text;

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    device: &'a DeviceInfo,
    evacuated: bool,
}

pub fn list(home: &Home, out: &mut Output) -> Result {
    out.guard_stdout()?;
    let found = device::discover();
    found.problems.iter().for_each(|problem| note(&format!("warning: {problem}")));
    let gate = home.gate();
    let listed: Vec<_> = found
        .devices
        .iter()
        .map(|device| Listed { device, evacuated: gate.closure(device).is_some() })
        .collect();
    out.result(&listed, || {
        let rows = listed.iter().map(|Listed { device, evacuated }| {
            [
                device.id.clone(),
                device.name.clone(),
                text::bytes(device.memory_bytes),
                device.compute_units.to_string(),
                if device.doubles { "yes" } else { "no" }.into(),
                format!("{} {}", device.platform, device.driver),
                match (evacuated, &device.unusable) {
                    (true, _) => "evacuated",
                    (false, Some(_)) => "unusable; `clferry doctor` says why",
                    (false, None) => "",
                }
                .into(),
            ]
        });
        table(["ID", "NAME", "MEMORY", "UNITS", "DOUBLES", "DRIVER", ""], rows)
    })?;
    Ok(Status::SUCCESS)
}

/// Ends when nobody reads any more.
pub fn latency(wanted: &str) -> Result {
    let probe = LatencyProbe::open(device::select(&device::discover().devices, Some(wanted))?)?;
    while writeln!(io::stdout(), "{}", serde_json::to_string(&probe.sample()?)?).is_ok() {
        thread::sleep(Duration::from_secs(1));
    }
    Ok(Status::SUCCESS)
}
