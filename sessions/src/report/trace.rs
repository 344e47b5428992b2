//! Chrome's trace event format: a process for each run, with a track for each device that it was on.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::{History, Report};
use crate::state::{Incident, Percentiles};
use crate::text;

/// Holds what concerns no single run.
const SESSION: usize = 1;
const INCIDENTS: usize = 1;
const PAUSES: usize = 2;
const FIRST_DEVICE: usize = 3;

struct Trace<'a> {
    out: &'a mut dyn Write,
    began: f64,
    is_empty: bool,
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (began, ended) = report.span();
    write!(out, "{{\"displayTimeUnit\":\"ms\",\"traceEvents\":[")?;
    let mut trace = Trace { out, began, is_empty: true };
    trace.name_process(SESSION, "session")?;
    trace.incidents(SESSION, report.incidents.iter().filter(|incident| incident.run.is_none()))?;
    for (pid, run) in (SESSION + 1..).zip(&report.runs) {
        trace.run(pid, run, ended)?;
    }
    writeln!(out, "\n]}}")
}

impl Trace<'_> {
    fn run(&mut self, pid: usize, run: &History, ended: f64) -> io::Result<()> {
        self.name_process(pid, &run.state.name)?;
        self.incidents(pid, run.incidents.iter())?;
        for (track, device) in (FIRST_DEVICE..).zip(run.devices()) {
            self.name_track(pid, track, device)?;
            for (stint, to) in run.stints_until(ended).filter(|(stint, _)| stint.device_id == device) {
                self.slice(
                    pid,
                    track,
                    if stint.paused { "paused" } else { "running" },
                    (stint.from, to),
                    json!({}),
                )?;
            }
        }
        self.name_track(pid, PAUSES, "pauses")?;
        // Times are logged to the millisecond, and slices of one track must not overlap.
        let mut pauses: Vec<_> = run.pauses.iter().collect();
        pauses.sort_by(|a, b| a.until.total_cmp(&b.until));
        let mut free_from = self.began;
        for pause in pauses {
            let span = ((pause.until - pause.seconds).max(free_from), pause.until.max(free_from));
            self.slice(
                pid,
                PAUSES,
                &pause.what,
                span,
                json!({ "bytes": pause.bytes, "pause_s": pause.seconds }),
            )?;
            free_from = span.1;
        }
        for sample in &run.samples {
            let micros = |spread: Option<Percentiles>| {
                spread.map(|Percentiles { p50, p99, .. }| json!({ "p50": p50 * 1e6, "p99": p99 * 1e6 }))
            };
            let counters = [
                ("progress", sample.progress.map(|progress| json!({ "percent": progress * 100.0 }))),
                ("queue", Some(json!({ "depth": sample.queue_depth }))),
                ("execution us", micros(sample.run)),
                ("queue wait us", micros(sample.wait)),
                ("transfer us", micros(sample.transfer)),
            ];
            for (name, args) in counters.into_iter().filter_map(|(name, args)| Some((name, args?))) {
                self.event(&json!({ "ph": "C", "pid": pid, "name": name, "ts": self.micros(sample.t), "args": args }))?;
            }
        }
        Ok(())
    }

    fn incidents<'a>(
        &mut self,
        pid: usize,
        mut incidents: impl Iterator<Item = &'a Incident>,
    ) -> io::Result<()> {
        self.name_track(pid, INCIDENTS, "incidents")?;
        incidents.try_for_each(|Incident { t, kind, text, .. }| {
            self.event(&json!({ "ph": "i", "s": "t", "pid": pid, "tid": tid(pid, INCIDENTS), "cat": kind, "name": text, "ts": self.micros(*t) }))
        })
    }

    fn slice(
        &mut self,
        pid: usize,
        track: usize,
        name: &str,
        (from, to): (f64, f64),
        args: Value,
    ) -> io::Result<()> {
        let (ts, dur) = (self.micros(from), self.micros(to).saturating_sub(self.micros(from)));
        self.event(&json!({ "ph": "X", "pid": pid, "tid": tid(pid, track), "name": name, "ts": ts, "dur": dur, "args": args }))
    }

    fn name_process(&mut self, pid: usize, name: &str) -> io::Result<()> {
        self.event(&json!({ "ph": "M", "pid": pid, "name": "process_name", "args": { "name": name } }))
    }

    fn name_track(&mut self, pid: usize, track: usize, name: &str) -> io::Result<()> {
        self.event(&json!({ "ph": "M", "pid": pid, "tid": tid(pid, track), "name": "thread_name", "args": { "name": name } }))
    }

    fn event(&mut self, event: &Value) -> io::Result<()> {
        let comma = if std::mem::take(&mut self.is_empty) { "" } else { "," };
        write!(self.out, "{comma}\n{}", text::json_line(event)?)
    }

    fn micros(&self, t: f64) -> u64 {
        ((t - self.began) * 1e6).round() as u64
    }
}

/// Perfetto takes a thread id to be unique across processes.
fn tid(pid: usize, track: usize) -> usize {
    pid * 1000 + track
}
