//! How long a migration would pause a run.

use clferry_engine::device::DeviceInfo;
use clferry_engine::event::Direction;
use clferry_sessions::Session;
use clferry_sessions::state::RunState;

/// About what a driver reaches with pageable memory.
const GUESSED_BYTES_PER_S: f64 = 5e9;
const FIXED_S: f64 = 1e-3;
/// Less than this measures latency and not bandwidth.
const ENOUGH_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// This run has moved between the same two devices.
    Migration,
    /// Transfers out of the source and into the target were timed.
    Transfers,
    Guess,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub pause_s: f64,
    pub basis: Basis,
}

pub fn pause(session: &Session, run: &RunState, target: &DeviceInfo) -> Estimate {
    let took = |from: &str, to: &str| {
        run.migrations.iter().rfind(|earlier| earlier.from == from && earlier.to == to)
    };
    if let Some(earlier) = took(&run.device.id, &target.id).or_else(|| took(&target.id, &run.device.id)) {
        return Estimate { pause_s: earlier.pause_s, basis: Basis::Migration };
    }
    let rates = [rate(session, &run.device, Direction::ToHost), rate(session, target, Direction::ToDevice)];
    let moving = rates.iter().map(|rate| run.resident_bytes() as f64 / rate.unwrap_or(GUESSED_BYTES_PER_S));
    let basis = if rates.contains(&None) { Basis::Guess } else { Basis::Transfers };
    Estimate { pause_s: FIXED_S + moving.sum::<f64>(), basis }
}

/// From the run that has moved the most bytes that way on the device.
fn rate(session: &Session, device: &DeviceInfo, direction: Direction) -> Option<f64> {
    let there = session.runs.values().filter(|run| run.device.uuid == device.uuid);
    let moved = there
        .filter_map(|run| Some((run.here.transfers.get(&direction)?.bytes, run.here.bandwidth(direction)?)));
    moved.filter(|(bytes, _)| *bytes >= ENOUGH_BYTES).max_by_key(|(bytes, _)| *bytes).map(|(_, rate)| rate)
}
