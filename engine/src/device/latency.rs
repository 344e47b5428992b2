//! Light samples of a device's memory latency, taken beside whatever else it runs.

use std::sync::Arc;
use std::time::Instant;

use clferry_protocol::{Arg, Launch, Program, ProgramId, Range, View, Work};
use serde::{Deserialize, Serialize};

use super::{Device, DeviceError, DeviceInfo, Queue, Timing, ids};

/// Larger than most last-level caches.
const RING_BYTES: u64 = 64 << 20;
const LINE_BYTES: u64 = 128;
const HOPS: u32 = 512;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct MemoryLatency {
    /// The device's uuid.
    pub device: String,
    /// Four bytes to the device, until the host knows that they arrived.
    pub to_device_s: f64,
    /// Four bytes from the device, counted from the request.
    pub to_host_s: f64,
    /// One dependent load from global memory.
    pub chase_s: f64,
}

pub struct LatencyProbe {
    device: Arc<dyn Device>,
    ring: View,
    cursor: View,
    chase: Work,
}

impl LatencyProbe {
    /// Opens a device just to sample it.
    pub fn open(device: &DeviceInfo) -> Result<Self, DeviceError> {
        Self::on(super::open(device)?)
    }

    pub(crate) fn on(device: Arc<dyn Device>) -> Result<Self, DeviceError> {
        let ring_bytes = 1 << (device.info().memory_bytes / 64).clamp(LINE_BYTES, RING_BYTES).ilog2();
        let [ring, cursor] = [ring_bytes, 4].map(|size| View::whole(ids::new_allocation(), size));
        let (program, hops) = (ids::new_program(), Arg::Value(HOPS.to_le_bytes().into()));
        let chase = launch(program, "chase", 1, vec![Arg::Buffer(ring), Arg::Buffer(cursor), hops]);
        let probe = Self { device, ring, cursor, chase };

        let device = &probe.device;
        device
            .build(program, &Program { source: include_str!("latency.cl").into(), options: String::new() })?;
        [ring, cursor].iter().try_for_each(|whole| device.allocate(whole.allocation, whole.size))?;
        let link = launch(program, "link", ring_bytes / LINE_BYTES, vec![Arg::Buffer(ring)]);
        device.submit(Queue::Side, &link)?.wait()?;
        // The first sample pays for compiling and for pinning.
        probe.sample()?;
        Ok(probe)
    }

    pub fn sample(&self) -> Result<MemoryLatency, DeviceError> {
        let (cursor, mut line) = (self.cursor, [0; 4]);
        let to_host_s = median_time(|| self.device.read(cursor, &mut |bytes| line.copy_from_slice(bytes)))?;
        let to_device_s =
            median_time(|| self.device.write(cursor, &mut |bytes| bytes.copy_from_slice(&line)))?;
        let chase = self.device.submit(Queue::Side, &self.chase)?.wait()?;
        Ok(MemoryLatency {
            device: self.device.info().uuid.clone(),
            to_device_s,
            to_host_s,
            chase_s: chase.run().as_secs_f64() / f64::from(HOPS),
        })
    }
}

impl Drop for LatencyProbe {
    fn drop(&mut self) {
        self.device.free(self.ring.allocation);
        self.device.free(self.cursor.allocation);
    }
}

/// Of three tries, because the first call after a sleep mostly measures the host waking up.
fn median_time(mut trip: impl FnMut() -> Result<Timing, DeviceError>) -> Result<f64, DeviceError> {
    let mut time = || {
        let began = Instant::now();
        trip().map(|_| began.elapsed())
    };
    let mut times = [time()?, time()?, time()?];
    times.sort();
    Ok(times[1].as_secs_f64())
}

fn launch(program: ProgramId, kernel: &str, items: u64, args: Vec<Arg>) -> Work {
    let range = Range { dimensions: 1, offset: [0; 3], global: [items, 1, 1], local: None };
    Work::Launch(Launch { program, kernel: kernel.into(), range, args })
}
