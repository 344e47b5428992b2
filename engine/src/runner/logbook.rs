//! All that a run writes about itself: its log, its record and its pulse.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;

use super::telemetry::Telemetry;
use super::{Message, Observer};
use crate::control::server::Asker;
use crate::event::{self, Entry, Event, Log, Notice, State, Tick};
use crate::ownership::{Ownership, OwnershipError};
use crate::runs::record::{Pulse, Record};
use crate::runs::{Run, RunError};

const BEAT: Duration = Duration::from_millis(125);
const SHORTEST_TICK: Duration = Duration::from_millis(240);
/// Ticks space themselves out to stay within this, which is 7.2 MB an hour.
const TICK_BYTES_PER_S: f64 = 2000.0;
/// A beat in this many asks whether the run is still ours.
const BEATS_A_FENCE: usize = 16;

pub struct Logbook {
    run: Run,
    telemetry: Arc<Telemetry>,
    observer: Observer,
    written: Mutex<Written>,
    /// Those who wait for an answer, and are told what the run is busy with.
    askers: Mutex<Vec<Weak<Asker>>>,
}

struct Written {
    /// `None` once the run has ended or is another process's. Nothing is written then.
    claim: Option<Arc<Ownership>>,
    logs: Vec<Log>,
    record: Record,
    pulse: Pulse,
    last_tick: Instant,
    next_tick: Instant,
}

impl Logbook {
    pub fn open(
        run: Run,
        claim: Arc<Ownership>,
        record: Record,
        telemetry: Arc<Telemetry>,
        observer: Observer,
    ) -> Result<Self, RunError> {
        let (is_restart, own_log) = (run.exists(), run.log_path());
        let paths = [&own_log].into_iter().chain(&record.options.record);
        let logs = paths
            .map(|path| Log::open(path, is_restart).map_err(RunError::at(path)))
            .collect::<Result<_, _>>()?;
        let path = run.record_path();
        record.write(&path).map_err(RunError::at(&path))?;
        let now = Instant::now();
        let written = Written {
            claim: Some(claim),
            logs,
            record,
            pulse: Pulse::default(),
            last_tick: now,
            next_tick: now,
        };
        Ok(Self { run, telemetry, observer, written: Mutex::new(written), askers: Mutex::default() })
    }

    /// Beats on a thread of its own, so that no driver call holds it up, until the result is dropped.
    pub fn keep_beating(self: &Arc<Self>, runner: Sender<Message>) -> io::Result<Sender<()>> {
        let (logbook, (alive, dropped)) = (self.clone(), mpsc::channel());
        thread::Builder::new().name("logbook".into()).spawn(move || {
            for beat in (1..).take_while(|_| dropped.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout)) {
                logbook.beat();
                if beat % BEATS_A_FENCE == 0 && logbook.is_superseded() {
                    let _ = runner.send(Message::Superseded);
                }
            }
        })?;
        Ok(alive)
    }

    pub fn emit(&self, event: Event) {
        let mut written = self.written.lock();
        // Telemetry goes first, so that it counts for the device and the state that it was measured in.
        if !matches!(
            event,
            Event::Started(_)
                | Event::Lost
                | Event::Latency(_)
                | Event::Notice(_)
                | Event::Placed(_)
                | Event::Ranks(_)
        ) {
            self.tick(&mut written);
        }
        self.append(&mut written, &event);
        drop(written);
        (self.observer)(self.run.name(), &event);
    }

    /// Logs a tick ahead of its time.
    pub fn flush(&self) {
        self.tick(&mut self.written.lock());
    }

    pub fn notice(&self, message: impl Into<String>) {
        self.emit(Event::Notice(Notice { message: message.into() }));
    }

    /// Changes what `ps` shows. If the disk fails, it keeps showing what it did.
    pub fn amend(&self, change: impl FnOnce(&mut Record)) {
        let superseded = self.is_superseded();
        let mut written = self.written.lock();
        written.record.status.progress = self.telemetry.glance().progress;
        change(&mut written.record);
        if !superseded {
            self.pulse(&mut written);
            let _ = written.record.write(&self.run.record_path());
        }
    }

    pub fn keep_informed(&self, asker: &Arc<Asker>) {
        self.askers.lock().push(Arc::downgrade(asker));
    }

    /// Whether another process has taken the run over, or its folder is gone. A file system that
    /// does not answer is no reason to give up a job.
    pub fn is_superseded(&self) -> bool {
        let claim = &mut self.written.lock().claim;
        claim.take_if(|claim| matches!(claim.check(), Err(OwnershipError::Superseded { .. })));
        claim.is_none()
    }

    pub fn close(&self) {
        self.written.lock().claim = None;
    }

    fn beat(&self) {
        let activity = self.telemetry.activity();
        let inform = |asker: Arc<Asker>| activity.as_ref().is_none_or(|activity| asker.update(activity));
        self.askers.lock().retain(|asker| asker.upgrade().is_some_and(inform));

        let mut written = self.written.lock();
        self.pulse(&mut written);
        let has_news = written.record.status.state == State::Running || activity.is_some();
        if has_news && Instant::now() >= written.next_tick {
            self.tick(&mut written);
        }
    }

    fn pulse(&self, written: &mut Written) {
        let Tick { progress, kernel, .. } = self.telemetry.glance();
        let pulse = Pulse { epoch: written.record.epoch, progress, kernel };
        if pulse != written.pulse && written.claim.is_some() && pulse.write(&self.run.pulse_path()).is_ok() {
            written.pulse = pulse;
        }
    }

    fn tick(&self, written: &mut Written) {
        let now = Instant::now();
        let tick = self.telemetry.take_tick((now - written.last_tick).as_micros() as f64 / 1e6);
        let bytes = self.append(written, &Event::Tick(tick));
        written.last_tick = now;
        written.next_tick = now + SHORTEST_TICK.max(Duration::from_secs_f64(bytes as f64 / TICK_BYTES_PER_S));
    }

    /// Gives the length of the line. A log that cannot be written loses it, and the job goes on.
    fn append(&self, written: &mut Written, event: &Event) -> usize {
        if written.claim.is_none() {
            return 0;
        }
        let entry = [Entry::new(event::now(), self.run.name(), event.clone())];
        written.logs.iter_mut().filter_map(|log| log.append(&entry).ok()).max().unwrap_or(0)
    }
}
