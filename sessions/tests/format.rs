//! A session with every kind of event: as it is stored, damaged, and past the limits.

use std::error::Error;
use std::{fs, io};

use clferry_mutation::try_inputs;
use clferry_sessions::advice::Advice;
use clferry_sessions::report::{Format, Report};
use clferry_sessions::{Reader, Replay, Session, SessionError, Skipped};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

/// It stands for sessions that users have. Never write it anew. No device produced its figures.
const VERSION_1: &str = include_str!("version-1.jsonl");

fn saved(text: impl AsRef<[u8]>) -> io::Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    fs::write(&file, text).map(|()| file)
}

fn as_json(report: &Report, format: Format) -> Result<Value, Box<dyn Error>> {
    let mut text = Vec::new();
    report.write(format, &mut text)?;
    Ok(serde_json::from_slice(&text)?)
}

/// Asks what the workbench asks of a state.
fn question(session: &Session) {
    for run in session.runs.values() {
        let _ = (run.busy(), run.stalled_for(session.now), run.spans_devices(), run.lately.times());
        for device in &session.devices {
            let advice = Advice::new(session, run, &device.info);
            let _ = (advice.outlook(), advice.pays());
        }
    }
}

/// Folds, replays and reports a file.
fn go_through(bytes: &[u8]) -> Result<Skipped, Box<dyn Error>> {
    let (file, mut session) = (saved(bytes)?, Session::default());
    for record in Reader::open(file.path())? {
        session.apply(&record?);
        question(&session);
    }
    let mut replay = Replay::open(file.path())?;
    replay.index(u64::MAX)?;
    replay.seek(replay.end())?;
    // Sums can be NaN, which equals nothing.
    assert!(*replay.session() == session || format!("{session:?}") == format!("{:?}", replay.session()));
    let report = Report::read(file.path())?;
    for format in [Format::Text, Format::Csv, Format::Html] {
        report.write(format, &mut io::sink())?;
    }
    as_json(&report, Format::Json)?;
    as_json(&report, Format::Trace)?;
    Ok(report.skipped().clone())
}

#[test]
fn version_1_opens_whole() {
    assert_eq!(go_through(VERSION_1.as_bytes()).unwrap(), Skipped::default());
    let report = as_json(&Report::read(saved(VERSION_1).unwrap().path()).unwrap(), Format::Json).unwrap();
    let facts = ["name", "verified", "devices", "migrations", "restarts"].map(|it| &report["runs"][0][it]);
    assert_eq!(json!(facts), json!(["heat", true, ["gpu:0", "cpu"], 1, 1]));
}

#[test]
fn a_damaged_session_folds_replays_and_reports() {
    let valid: Vec<Value> = VERSION_1.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    try_inputs(15, |mutator| {
        let mut events = valid.clone();
        for _ in 0..=mutator.below(12) {
            let [one, other] = [(); 2].map(|()| 1 + mutator.below(events.len() - 1));
            match mutator.below(8) {
                0 => events.swap(one, other),
                1 => events[one] = events[other].clone(),
                _ => mutator.json(&mut events[one]),
            }
        }
        let mut bytes = events.iter().map(|event| format!("{event}\n")).collect::<String>().into_bytes();
        if mutator.below(8) == 0 {
            mutator.bytes(&mut bytes);
        }
        match go_through(&bytes) {
            Ok(skipped) => skipped.is_empty(),
            Err(error) if matches!(error.downcast_ref(), Some(SessionError::NotASession { .. })) => false,
            Err(error) => panic!("{error}"),
        }
    });
}

#[test]
fn a_line_past_a_limit_is_skipped_and_the_next_is_read() {
    let long = format!(r#"{{"t":1,"event":"opened","host":"{}"}}"#, "x".repeat(16 << 20));
    let deep = format!(r#"{{"t":1,"event":"closed","more":{}}}"#, "[".repeat(100_000));
    let late = r#"{"t":1e11,"event":"closed"}"#;
    let (header, last) = (r#"{"clferry_session":1}"#, r#"{"t":2,"event":"closed"}"#);
    let file = saved([header, &long, &deep, late, last].join("\n")).unwrap();
    let mut reader = Reader::open(file.path()).unwrap();
    assert_eq!(Vec::from_iter(reader.by_ref().map(|record| record.unwrap().t())), [2.0]);
    assert_eq!(reader.skipped().damaged, 3);
}
