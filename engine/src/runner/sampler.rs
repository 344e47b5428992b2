//! Samples the memory latency of a run's device while somebody watches.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::logbook::Logbook;
use crate::device::{Device, DeviceError, LatencyProbe};
use crate::event::Event;

/// A sample keeps a device busy for well under a millisecond.
const INTERVAL: Duration = Duration::from_secs(1);
const WATCH_LASTS: Duration = Duration::from_secs(5);

pub struct Sampler {
    watches: Sender<()>,
    thread: JoinHandle<()>,
}

impl Sampler {
    pub fn start(device: Arc<dyn Device>, logbook: Arc<Logbook>) -> Self {
        let (watches, watched) = mpsc::channel();
        let thread = thread::spawn(move || {
            if let Err(error) = sample(device, &logbook, &watched) {
                logbook.notice(format!("memory latency is not sampled: {error}"));
            }
        });
        Self { watches, thread }
    }

    pub fn watch(&self) {
        let _ = self.watches.send(());
    }

    /// Returns once the sampler has let go of its device.
    pub fn stop(self) {
        drop(self.watches);
        let _ = self.thread.join();
    }
}

fn sample(device: Arc<dyn Device>, logbook: &Logbook, watches: &Receiver<()>) -> Result<(), DeviceError> {
    let probe = LatencyProbe::on(device)?;
    while watches.recv().is_ok() {
        let (mut watched, mut due) = (Instant::now(), Instant::now());
        while watched.elapsed() < WATCH_LASTS {
            match watches.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Ok(()) => watched = Instant::now(),
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Err(RecvTimeoutError::Timeout) => {
                    logbook.emit(Event::Latency(probe.sample()?));
                    due = Instant::now() + INTERVAL;
                }
            }
        }
    }
    Ok(())
}
