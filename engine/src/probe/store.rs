//! The probes and sweeps that a home keeps, a file each.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, process};

use atomic_write_file::AtomicWriteFile;
use serde::{Deserialize, Serialize};

use super::Curve;
use crate::device::DeviceInfo;
use crate::document::read_text_within;
use crate::event;
use crate::runs::Home;

const VERSION: u32 = 1;
/// A full probe of sixteen devices is a tenth of this.
const MOST_BYTES: u64 = 64 << 20;
/// Of this host's probes, only so many of the newest count as what is known.
const MOST_CONSULTED: usize = 32;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Probe {
    /// The version of the format.
    pub clferry_probe: u32,
    pub name: String,
    pub host: String,
    /// In seconds since 1970.
    pub taken: f64,
    pub full: bool,
    /// How many took part, under a launcher.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranks: Option<usize>,
    pub devices: Vec<DeviceInfo>,
    pub curves: Vec<Curve>,
    /// What could not be measured.
    pub problems: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is not a probe as `clferry probe --json` writes it: {cause}", path.display())]
    NotAProbe { path: PathBuf, cause: String },
    #[error("{} is from a newer clferry", .0.display())]
    Newer(PathBuf),
    #[error("there is no file or stored probe called {0:?}; `clferry probe --list` lists them")]
    Unknown(String),
}

impl Probe {
    /// One without results, named after the time in UTC.
    pub fn begin(devices: Vec<DeviceInfo>, full: bool) -> Self {
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace([':', '-'], "");
        let (name, (curves, problems)) = (format!("{time}-{}", process::id()), Default::default());
        Self {
            clferry_probe: VERSION,
            name,
            host: host(),
            taken: event::now(),
            full,
            ranks: None,
            devices,
            curves,
            problems,
        }
    }

    pub fn read(path: &Path) -> Result<Self, StoreError> {
        #[derive(Deserialize)]
        struct Head {
            clferry_probe: u32,
        }
        let text = read_text_within(path, MOST_BYTES).map_err(at(path))?;
        match serde_json::from_str(&text) {
            Ok(Head { clferry_probe }) if clferry_probe > VERSION => Err(StoreError::Newer(path.into())),
            _ => serde_json::from_str(&text)
                .map_err(|error| StoreError::NotAProbe { path: path.into(), cause: error.to_string() }),
        }
    }

    pub fn save(&self, home: &Home) -> Result<(), StoreError> {
        let path = folder(home).join(format!("{}.json", self.name));
        let write = || {
            fs::create_dir_all(folder(home))?;
            let mut file = AtomicWriteFile::open(&path)?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.commit()
        };
        write().map_err(at(&path))
    }
}

/// Of all hosts, the newest first. Each is read when it is asked for.
pub fn list(home: &Home) -> impl Iterator<Item = Result<Probe, StoreError>> + use<> {
    let files = fs::read_dir(folder(home)).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|it| it == "json")));
    files.sort_by_cached_key(|path| (fs::metadata(path).and_then(|file| file.modified()).ok(), path.clone()));
    files.into_iter().rev().map(|path| Probe::read(&path))
}

/// `name` is a path, a stored probe's name, or `last` for this host's newest.
pub fn find(home: &Home, name: &str) -> Result<Probe, StoreError> {
    if Path::new(name).exists() && !Path::new(name).is_dir() {
        return Probe::read(Path::new(name));
    }
    let is_it = |probe: &Probe| probe.name == name || name == "last" && probe.host == host();
    list(home).flatten().find(is_it).ok_or_else(|| StoreError::Unknown(name.into()))
}

/// What has been measured on this host, the oldest first: the last two curves of each kind.
pub fn known(home: &Home) -> Vec<Curve> {
    let mut known: Vec<Curve> = Vec::new();
    let own = list(home).flatten().filter(|probe| probe.host == host());
    for curve in own.take(MOST_CONSULTED).flat_map(|probe| probe.curves.into_iter().rev()) {
        let is_wanted = known.iter().filter(|other| other.is_like(&curve)).count() < 2;
        known.extend(is_wanted.then_some(curve));
    }
    known.reverse();
    known
}

fn folder(home: &Home) -> PathBuf {
    home.state_folder().join("probes")
}

fn host() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> StoreError + '_ {
    |cause| StoreError::Io { path: path.into(), cause }
}
