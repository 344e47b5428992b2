//! The sessions that a home keeps: one for each time the workbench was open, and each run's log.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{io, process};

use clferry_engine::event::State;
use clferry_engine::runs::Home;
use serde::Serialize;

use crate::{Reader, Recorder, SessionError};

const EXTENSION: &str = "jsonl";
const SAMPLE: &[u8] = include_bytes!("../../assets/sessions/sample.jsonl");

/// A workbench session that has grown to this many bytes goes on in a new file, so that pruning can reach it.
pub const FILE_LIMIT: u64 = 256 << 20;

/// What pruning leaves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retention {
    /// For workbench sessions and for the logs of finished runs.
    pub age: Duration,
    /// For all workbench sessions together.
    pub bytes: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { age: Duration::from_secs(30 * 24 * 3600), bytes: 1 << 30 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Workbench,
    Run,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Listed {
    /// What [`find`] takes.
    pub name: String,
    pub origin: Origin,
    pub path: PathBuf,
    pub bytes: u64,
    /// The time of its first record, in seconds since 1970.
    pub began: Option<f64>,
    /// When it was last written, in seconds since 1970.
    pub written: f64,
    /// Whether its workbench or run is still there.
    pub live: bool,
}

/// Begins a workbench session, named after the time in UTC.
pub fn create(home: &Home) -> Result<Recorder, SessionError> {
    let folder = folder(home);
    fs::create_dir_all(&folder).map_err(SessionError::at(&folder))?;
    let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace([':', '-'], "");
    Recorder::create(&folder.join(format!("{time}-{}.{EXTENSION}", process::id())))
}

/// Every session, the one written longest ago first.
pub fn list(home: &Home) -> Result<Vec<Listed>, SessionError> {
    let mut sessions = workbench_sessions(home)?;
    for run in home.runs().unwrap_or_default() {
        let live = run.status().is_ok_and(|status| status.state.is_live());
        sessions.extend(describe(run.name(), Origin::Run, run.log_path(), live));
    }
    sessions.sort_by(|a, b| a.written.total_cmp(&b.written));
    Ok(sessions)
}

/// The file that `name` means: a path, a run, a workbench session, `last` for the newest of those, or
/// `sample` for the bundled one.
pub fn find(home: &Home, name: &Path) -> Result<PathBuf, SessionError> {
    let file = name.is_file().then(|| name.to_owned());
    // A program's run is called after its executable, which must not hide it.
    if let Some(session) = file.as_ref().filter(|file| Reader::open(file).is_ok()) {
        return Ok(session.clone());
    }
    let name = name.to_string_lossy();
    if let Ok(run) = home.run(&name) {
        return Ok(run.log_path());
    }
    if name == "sample" {
        let path = home.state_folder().join("sample.jsonl");
        return unpack_sample(&path).map_err(SessionError::at(&path)).map(|()| path);
    }
    let mut sessions = workbench_sessions(home)?.into_iter();
    let found = sessions.rfind(|session| session.name == name || name == "last");
    found
        .map(|session| session.path)
        .or(file)
        .ok_or_else(|| SessionError::Unknown { name: name.into_owned() })
}

/// In one step, because another process may be replaying it.
fn unpack_sample(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let draft = path.with_extension(process::id().to_string());
    fs::write(&draft, SAMPLE).and_then(|()| fs::rename(&draft, path))
}

/// Deletes the oldest workbench sessions, and the old logs of finished runs. What is in use stays.
pub fn prune(home: &Home, retention: Retention) -> Result<(), SessionError> {
    let is_old = |path: &Path| {
        let written = fs::metadata(path).and_then(|file| file.modified());
        written.is_ok_and(|written| written.elapsed().is_ok_and(|age| age > retention.age))
    };
    let mut bytes = 0;
    for session in workbench_sessions(home)?.iter().rev() {
        bytes += session.bytes;
        if !session.live && (bytes > retention.bytes || is_old(&session.path)) {
            remove(&session.path)?;
        }
    }
    for run in home.runs().unwrap_or_default() {
        if is_old(&run.log_path()) && run.status().is_ok_and(|status| status.state == State::Finished) {
            remove(&run.log_path())?;
        }
    }
    Ok(())
}

fn folder(home: &Home) -> PathBuf {
    home.state_folder().join("sessions")
}

/// Another workbench may be pruning too.
fn remove(path: &Path) -> Result<(), SessionError> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(SessionError::at(path)),
    }
}

/// Oldest first.
fn workbench_sessions(home: &Home) -> Result<Vec<Listed>, SessionError> {
    let folder = folder(home);
    let entries = match fs::read_dir(&folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(SessionError::at(&folder))?,
    };
    let session = |path: PathBuf| {
        let name = path.file_name()?.to_str()?.strip_suffix(EXTENSION)?.strip_suffix('.')?.to_owned();
        let live = matches!(File::open(&path).ok()?.try_lock_shared(), Err(TryLockError::WouldBlock));
        describe(&name, Origin::Workbench, path, live)
    };
    let mut sessions: Vec<_> = entries.filter_map(|entry| session(entry.ok()?.path())).collect();
    sessions.sort_by(|a, b| a.written.total_cmp(&b.written));
    Ok(sessions)
}

fn describe(name: &str, origin: Origin, path: PathBuf, live: bool) -> Option<Listed> {
    let file = fs::metadata(&path).ok()?;
    let written = file.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs_f64();
    let began = Reader::open(&path).ok()?.next_record().ok()?.map(|record| record.t());
    Some(Listed { name: name.to_owned(), origin, path, bytes: file.len(), began, written, live })
}
