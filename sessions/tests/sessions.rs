//! The reducer, the reader, the replay and the store, on made-up events.

#[path = "../../tests/workbench/synthetic.rs"]
mod synthetic;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use clferry_engine::event::State;
use clferry_engine::runs::Home;
use clferry_sessions::state::IncidentKind;
use clferry_sessions::store::{self, Retention};
use clferry_sessions::{Event, Reader, Record, Recorder, Replay, Session, SessionError};
use serde_json::json;
use synthetic::{HEADER, START, Script, story};
use tempfile::TempDir;

fn saved(text: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = TempDir::new().expect("a temporary folder");
    let file = folder.path().join("session.jsonl");
    fs::write(&file, text).expect("writing the session");
    (folder, file)
}

fn records(file: &Path) -> Vec<Record> {
    Reader::open(file).and_then(Iterator::collect).expect("reading the session")
}

fn fold<'a>(records: impl IntoIterator<Item = &'a Record>) -> Session {
    let mut session = Session::default();
    records.into_iter().for_each(|record| session.apply(record));
    session
}

fn folded(text: &str) -> Session {
    fold(&records(&saved(text).1))
}

#[test]
fn a_story_folds_into_runs_and_their_history() {
    use IncidentKind::*;
    let session = folded(&story());
    let states: Vec<_> = session.runs.values().map(|run| (run.name.as_str(), run.state)).collect();
    assert_eq!(
        states,
        [
            ("heat", State::Running),
            ("nbody", State::Paused),
            ("sgemm", State::Finished),
            ("spmv", State::Running)
        ]
    );
    let heat = &session.runs["heat"];
    let kinds: Vec<_> = heat.incidents.iter().map(|incident| incident.kind).collect();
    assert_eq!(kinds, [Start, Checkpoint, Migration, Migration, Checkpoint, Loss, Restart]);
    let stints: Vec<_> = heat
        .stints
        .iter()
        .map(|it| (it.device_id.as_str(), it.from - START, it.to.map(|to| to - START)))
        .collect();
    assert_eq!(
        stints,
        [
            ("gpu:0", 0.5, Some(40.0)),
            ("cl:0", 40.0, Some(55.0)),
            ("gpu:0", 55.0, Some(70.0)),
            ("gpu:0", 75.0, None)
        ]
    );
    assert!((heat.time_left().unwrap() - 60.0).abs() < 1e-6);
    assert_eq!((heat.here.since, heat.resident_bytes()), (Some(START + 75.0), 128 << 20));
}

#[test]
fn a_device_holds_the_blocks_of_its_ranks() {
    let seats = [("n0", "gpu:0", 1), ("n0", "cpu", 2), ("n0", "gpu:0", 4), ("n1", "gpu:0", 8)];
    let ranks =
        seats.map(|(node, device, bytes)| json!({"node": node, "device": device, "held_bytes": bytes}));
    let mut script = Script::new();
    script.text = story();
    script.say(91.0, Some("heat"), "ranks", json!({ "ranks": ranks }));
    let heat = &folded(&script.text).runs["heat"];
    assert_eq!([heat.bytes_on("gpu:0"), heat.bytes_on("cpu"), heat.resident_bytes()], [5, 2, 1]);
}

#[test]
fn only_a_running_run_without_progress_is_stalled() {
    let session = folded(&story());
    let stalled =
        session.runs.values().filter_map(|run| Some((run.name.as_str(), run.stalled_for(session.now)?)));
    assert_eq!(stalled.collect::<Vec<_>>(), [("spmv", 30.25)]);
}

#[test]
fn a_long_launch_is_no_stall_while_ticks_tell_of_it() {
    for (kernel, stall) in [(Some("chain"), None), (None, Some(60.0))] {
        let mut script = Script::new();
        script.started(0.0, "chain", "gpu:0", None);
        (1..=60).for_each(|t| script.say(t.into(), Some("chain"), "tick", json!({"kernel": kernel})));
        let session = folded(&script.text);
        assert_eq!(session.runs["chain"].stalled_for(session.now), stall);
    }
}

#[test]
fn a_loss_reported_twice_counts_once() {
    let mut script = Script::new();
    script.started(0.0, "a", "cl:0", None);
    script.say(1.0, Some("a"), "lost", json!({}));
    let once = folded(&script.text);
    script.say(2.0, Some("a"), "lost", json!({}));
    let twice = folded(&script.text);
    assert_eq!((once.runs, once.journal), (twice.runs, twice.journal));
}

#[test]
fn what_is_recorded_reads_back_the_same() {
    let (folder, file) = saved(story());
    let (original, copy) = (records(&file), folder.path().join("copy.jsonl"));
    Recorder::create(&copy).unwrap().append(&original).unwrap();
    assert_eq!(original.len(), story().lines().count() - 1);
    assert_eq!(records(&copy), original);
}

#[test]
fn a_recorder_replaces_only_sessions_that_nobody_writes() {
    let (_folder, file) = saved("my thesis");
    assert!(matches!(Recorder::create(&file), Err(SessionError::Occupied { .. })));
    assert_eq!(fs::read_to_string(&file).unwrap(), "my thesis");
    let (_folder, file) = saved(story());
    let _first = Recorder::create(&file).unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), HEADER);
    assert!(matches!(Recorder::create(&file), Err(SessionError::InUse { .. })));
}

#[test]
fn a_damaged_file_opens_and_says_what_was_skipped() {
    let mut bytes = story().into_bytes();
    bytes.extend(
        b"{\"t\":5,\"event\":\"teleported\"}\n\xff\0\0\n\n{\"t\":1e300,\"event\":\"closed\"}\n{\"t\":17672",
    );
    let (_folder, file) = saved(bytes);
    let mut reader = Reader::open(&file).unwrap();
    let read: Vec<_> = reader.by_ref().map(Result::unwrap).collect();
    assert_eq!(fold(&read), folded(&story()));
    let report = "skipped 1 unknown event (\"teleported\"), 2 damaged lines, a cut-off last line";
    assert_eq!(reader.skipped().to_string(), report);
}

#[test]
fn a_file_that_an_editor_saved_reads_the_same() {
    let edited = format!("\u{feff}{}", story().trim_end().replace('\n', "\r\n"));
    assert_eq!(folded(&edited), folded(&story()));
}

#[test]
fn other_files_are_refused() {
    for text in ["", "{}\n", "hello\n", &"x".repeat(1 << 20)] {
        assert!(matches!(Reader::open(&saved(text).1), Err(SessionError::NotASession { .. })));
    }
}

#[test]
fn a_seek_from_anywhere_gives_the_fold_up_to_there() {
    let (_folder, file) = saved(story());
    let all = records(&file);
    let mut replay = Replay::open(&file).unwrap();
    assert!(replay.index(u64::MAX).unwrap());
    for seconds in [90.0, 3.1, 88.0, 87.9, 0.0, 41.0, 71.0, 70.0, 90.0] {
        replay.seek(START + seconds).unwrap();
        assert_eq!(
            *replay.session(),
            fold(all.iter().filter(|record| record.t() <= START + seconds)),
            "{seconds}"
        );
    }
    assert_eq!(replay.markers().len(), 12);
}

#[test]
fn steps_go_both_ways_and_stop_at_the_ends() {
    let (_folder, file) = saved(story());
    let mut replay = Replay::open(&file).unwrap();
    replay.index(u64::MAX).unwrap();
    let mut after = |step: fn(&mut Replay) -> Result<(), SessionError>| {
        step(&mut replay).unwrap();
        replay.position() - START
    };
    let (back, forward) = (Replay::step_back, Replay::step_forward);
    let times = [after(back), after(forward), after(forward), after(back), after(back), after(back)];
    assert_eq!(times, [0.0, 0.5, 1.0, 0.5, 0.0, 0.0]);
}

#[test]
fn a_replay_follows_a_file_that_grows_in_pieces() {
    let story = story();
    let (_folder, file) = saved(HEADER);
    let mut replay = Replay::open(&file).unwrap();
    for piece in story.as_bytes()[HEADER.len()..].chunks(100_003) {
        File::options().append(true).open(&file).unwrap().write_all(piece).unwrap();
        replay.index(u64::MAX).unwrap();
        replay.seek(replay.end()).unwrap();
    }
    assert_eq!(*replay.session(), folded(&story));
    assert!(replay.skipped().is_empty());
}

#[test]
fn pruning_takes_the_old_and_the_excess_but_nothing_in_use() {
    let folder = TempDir::new().unwrap();
    let home = Home::at(folder.path()).unwrap();
    let mut open = store::create(&home).unwrap();
    open.append(&[Record::now(Event::Closed)]).unwrap();
    let age = |file: &Path, days: u64| {
        let then = SystemTime::now() - Duration::from_secs(days * 24 * 3600);
        File::options().append(true).open(file).unwrap().set_modified(then).unwrap();
    };
    age(open.path(), 99);
    for (name, days) in [("ancient", 40), ("old", 3), ("new", 2), ("newest", 1)] {
        let file = open.path().with_file_name(format!("{name}.jsonl"));
        fs::write(&file, HEADER).unwrap();
        age(&file, days);
    }
    let left = |retention| {
        store::prune(&home, retention).unwrap();
        store::list(&home).unwrap().into_iter().filter(|it| !it.live).map(|it| it.name).collect::<Vec<_>>()
    };
    assert_eq!(left(Retention::default()), ["old", "new", "newest"]);
    assert_eq!(left(Retention { bytes: 2 * HEADER.len() as u64, ..Retention::default() }), ["new", "newest"]);
    assert!(open.path().exists());
    assert!(store::find(&home, Path::new("last")).unwrap().ends_with("newest.jsonl"));
}
