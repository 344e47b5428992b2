//! Commands about devices.

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use clferry_engine::device::{self, LatencyProbe};

use super::Result;
use crate::exit::Status;
use crate::output::{Output, note, table};
use crate::text;

pub fn list(out: &mut Output) -> Result {
    out.guard_stdout()?;
    let found = device::discover();
    found.problems.iter().for_each(|problem| note(&format!("warning: {problem}")));
    out.result(&found.devices, || {
        if found.devices.is_empty() {
            return "no devices; `clferry doctor` says why".into();
        }
        let rows = found.devices.iter().map(|device| {
            [
                device.id.clone(),
                device.name.clone(),
                text::bytes(device.memory_bytes),
                device.compute_units.to_string(),
                if device.doubles { "yes" } else { "no" }.into(),
                format!("{} {}", device.platform, device.driver),
            ]
        });
        table(["ID", "NAME", "MEMORY", "UNITS", "DOUBLES", "DRIVER"], rows)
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
