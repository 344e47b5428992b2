//! A whole session at once, for people and for other programs.
//!
//! The reducer forgets old samples and incidents to stay small. A report watches it fold the session
//! and keeps each of them.

mod chart;
mod csv;
mod html;
mod summary;
mod tables;
#[cfg(test)]
mod tests;
mod trace;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use clferry_engine::event::{self, Entry};

pub(crate) use self::csv::cell;
use self::summary::Summary;
use crate::state::{Incident, RunState, Sample, Stint, Totals};
use crate::{Event, Reader, Record, Session, SessionError, Skipped, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    Text,
    Json,
    Csv,
    /// One page that needs no other file.
    Html,
    /// Chrome's trace events, which Perfetto opens.
    Trace,
}

#[derive(Debug, Default)]
pub struct Report {
    session: Session,
    /// In the order in which they appeared. A name that was removed and used again has two.
    runs: Vec<History>,
    /// The index in `runs` of each run that has not been removed.
    current: BTreeMap<String, usize>,
    /// In time order, once all is read.
    incidents: Vec<Incident>,
    skipped: Skipped,
}

/// All that one run did.
#[derive(Debug, Default)]
struct History {
    /// As the session left it.
    state: Arc<RunState>,
    stints: Vec<Stint>,
    samples: Vec<Sample>,
    /// By device id.
    totals: BTreeMap<String, Totals>,
    pauses: Vec<Pause>,
    incidents: Vec<Incident>,
}

/// A time for which a checkpoint or a migration held the job.
#[derive(Debug)]
struct Pause {
    what: String,
    is_migration: bool,
    until: f64,
    seconds: f64,
    bytes: u64,
}

impl Report {
    pub fn read(path: &Path) -> Result<Self, SessionError> {
        let (mut reader, mut report) = (Reader::open(path)?, Self::default());
        for record in &mut reader {
            report.apply(&record?);
        }
        for (name, index) in std::mem::take(&mut report.current) {
            report.close(&name, index);
        }
        report.incidents.sort_by(|a, b| a.t.total_cmp(&b.t));
        report.skipped = reader.skipped().clone();
        Ok(report)
    }

    pub fn skipped(&self) -> &Skipped {
        &self.skipped
    }

    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Text => tables::write(&Summary::of(self), out),
            Format::Json => writeln!(out, "{}", text::json(&Summary::of(self))?),
            Format::Csv => csv::write(self, out),
            Format::Html => html::write(self, out),
            Format::Trace => trace::write(self, out),
        }
    }

    /// The first and the last moment.
    fn span(&self) -> (f64, f64) {
        // A workbench records what runs did before it was opened, so the first record need not be the earliest.
        let beginnings = self.runs.iter().map(|run| run.state.began).chain(self.session.began);
        (beginnings.reduce(f64::min).unwrap_or_default(), self.session.now)
    }

    fn apply(&mut self, record: &Record) {
        if let Record::Watcher { event: Event::Removed { run }, .. } = record
            && let Some(index) = self.current.remove(run)
        {
            self.close(run, index);
        }
        let known = self.session.journal.total();
        self.session.apply(record);
        if let Record::Run(entry) = record {
            self.follow(entry);
        }
        if let Some(incident) = self.session.journal.last().filter(|_| self.session.journal.total() > known) {
            let run = incident.run.as_ref().and_then(|run| self.current.get(run));
            run.into_iter().for_each(|&index| self.runs[index].incidents.push(incident.clone()));
            self.incidents.push(incident.clone());
        }
    }

    fn follow(&mut self, Entry { t, run: name, event, .. }: &Entry) {
        let Some(state) = self.session.runs.get(name) else { return };
        let index = *self.current.entry(name.clone()).or_insert(self.runs.len());
        self.runs.resize_with(self.runs.len().max(index + 1), History::default);
        let history = &mut self.runs[index];

        // An event closes the last stint, opens one, or both.
        history.stints.pop();
        let fresh = state.stints.iter().rev().take(state.stints.total() as usize - history.stints.len());
        history.stints.extend(fresh.cloned().collect::<Vec<_>>().into_iter().rev());
        match event {
            event::Event::Tick(tick) => {
                history.samples.extend(state.samples.last().cloned());
                history.totals.entry(state.device.id.clone()).or_default().add_all_but_kernels(*t, tick);
                let own = tick.kernels_by_device.is_empty().then_some((&state.device.id, &tick.kernels));
                for (device, kernels) in tick.kernels_by_device.iter().chain(own) {
                    history.totals.entry(device.clone()).or_default().add_kernels(kernels);
                }
            }
            event::Event::Checkpointed(done) => history.pauses.push(Pause {
                what: format!("checkpoint {}", done.id),
                is_migration: false,
                until: done.created,
                seconds: done.pause_s,
                bytes: done.bytes,
            }),
            event::Event::Migrated(done) => history.pauses.push(Pause {
                what: format!("migration from {} to {}", done.from, done.to),
                is_migration: true,
                until: *t,
                seconds: done.pause_s,
                bytes: done.bytes,
            }),
            _ => {}
        }
    }

    fn close(&mut self, name: &str, index: usize) {
        self.runs[index].state = self.session.runs.get(name).cloned().unwrap_or_default();
    }
}

impl History {
    /// Each stint with its end. One that was still going ends with the session.
    fn stints_until(&self, end: f64) -> impl Iterator<Item = (&Stint, f64)> {
        self.stints.iter().map(move |stint| (stint, stint.to.unwrap_or(end).max(stint.from)))
    }

    /// The ids of the devices that it was on, in the order of its first visits.
    fn devices(&self) -> Vec<&str> {
        let mut devices = Vec::new();
        for stint in &self.stints {
            if !devices.contains(&stint.device_id.as_str()) {
                devices.push(&stint.device_id);
            }
        }
        devices
    }

    fn device_at(&self, t: f64) -> &str {
        let begun = self.stints.partition_point(|stint| stint.from < t);
        self.stints.get(begun.saturating_sub(1)).map_or("", |stint| &stint.device_id)
    }
}
