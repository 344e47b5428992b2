//! What a drill file says.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clferry_engine::document::{Document, DocumentError, Span, Spanned, read_text, unreadable};
use include_dir::{Dir, include_dir};
use serde::Serialize;

use super::parse;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../assets/drills");

#[derive(Debug, Clone)]
pub struct Script {
    pub(super) document: Document,
    pub(super) name: String,
    pub(super) description: String,
    pub(super) jobs: Vec<Job>,
    pub(super) steps: Vec<Step>,
    pub(super) expect: Expect,
}

/// How to start one of the drill's runs.
#[derive(Debug, Clone)]
pub(super) struct Job {
    pub name: String,
    /// An absolute path, or a bundled name.
    pub workload: Spanned<PathBuf>,
    pub set: Vec<(String, String)>,
    pub device: Option<DeviceName>,
    pub every: Option<Duration>,
    pub keep: Option<usize>,
}

/// An id, a kind, a uuid or a role.
pub(super) type DeviceName = Spanned<String>;

#[derive(Debug, Clone)]
pub(super) struct Step {
    pub when: When,
    pub act: Act,
    /// Indices of jobs. Never empty.
    pub runs: Vec<usize>,
    pub condition: Option<Condition>,
    pub span: Span,
}

/// What a machine must have for a step to be taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Condition {
    Spare,
    NoSpare,
    /// One that takes runs, real or emulated.
    VectorEngine,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum When {
    /// Where the step before left the run.
    Next,
    /// A progress from 0 to 1.
    At(f64),
    After(Duration),
}

/// A device that is left out is the one that the step's first run is on.
#[derive(Debug, Clone)]
pub(super) enum Act {
    Checkpoint,
    Migrate { to: DeviceName },
    Pause,
    Resume,
    Stop,
    Restart { on: Option<DeviceName> },
    Evacuate { device: Option<DeviceName>, to: Option<DeviceName>, within: Duration },
    Readmit { device: Option<DeviceName> },
    Kill,
    Preempt,
    Corrupt,
    Lose { device: Option<DeviceName> },
}

#[derive(Debug, Clone, Default)]
pub(super) struct Expect {
    pub output: Option<Spanned<Output>>,
    pub max_pause: Option<Duration>,
    /// A part of the whole job.
    pub max_lost: Option<f64>,
    pub max_recovery: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Output {
    Identical,
    Within { rtol: f64, atol: f64 },
}

impl Act {
    /// The value of `do`.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Checkpoint => "checkpoint",
            Self::Migrate { .. } => "migrate",
            Self::Pause => "pause",
            Self::Resume => "resume",
            Self::Stop => "stop",
            Self::Restart { .. } => "restart",
            Self::Evacuate { .. } | Self::Readmit { .. } => "evacuate",
            Self::Kill => "kill",
            Self::Preempt => "preempt",
            Self::Corrupt => "corrupt",
            Self::Lose { .. } => "lose",
        }
    }

    /// Each device that it names, with the word that comes before it in a sentence.
    pub fn devices(&self) -> Vec<(&'static str, &DeviceName)> {
        let named = match self {
            Self::Migrate { to } => vec![("to ", Some(to))],
            Self::Restart { on } => vec![("on ", on.as_ref())],
            Self::Evacuate { device, to, .. } => vec![("", device.as_ref()), ("to ", to.as_ref())],
            Self::Readmit { device } | Self::Lose { device } => vec![("", device.as_ref())],
            _ => Vec::new(),
        };
        named.into_iter().filter_map(|(word, name)| Some((word, name?))).collect()
    }

    /// Whether a run's next steps meet another process, which may begin at an earlier checkpoint.
    pub fn parts_processes(&self) -> bool {
        matches!(self, Self::Stop | Self::Restart { .. } | Self::Kill | Self::Preempt | Self::Lose { .. })
    }

    /// Whether it strikes a device, and so every run there.
    pub fn is_on_device(&self) -> bool {
        matches!(self, Self::Evacuate { .. } | Self::Readmit { .. } | Self::Lose { .. })
    }
}

impl Script {
    /// Loads the file at this path or, if there is none, the bundled drill of this name.
    pub fn load(name_or_path: &Path) -> Result<Self, DocumentError> {
        let shown = name_or_path.to_string_lossy();
        if (!name_or_path.exists() || name_or_path.is_dir())
            && let Some(document) = bundled_document(&shown)
        {
            return parse::script(document, None);
        }
        let read = || Ok((read_text(name_or_path)?, std::path::absolute(name_or_path)?));
        let (text, path) =
            read().map_err(|error| unreadable(name_or_path, &error, "drill", bundled_names()))?;
        parse::script(Document { file: shown.into_owned(), text }, path.parent())
    }
}

/// A drill that `clferry drill` takes by name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Bundled {
    pub name: String,
    pub description: String,
}

/// In order of name.
pub fn bundled() -> Vec<Bundled> {
    let describe = |name| {
        let Script { name, description, .. } = parse::script(bundled_document(name)?, None).ok()?;
        Some(Bundled { name, description })
    };
    bundled_names().into_iter().filter_map(describe).collect()
}

/// The JSON Schema of drill files.
pub fn schema() -> &'static str {
    include_str!("../../../assets/schemas/drill.schema.json")
}

fn bundled_names() -> Vec<&'static str> {
    let mut names: Vec<_> =
        FILES.files().filter_map(|file| file.path().to_str()?.strip_suffix(".json")).collect();
    names.sort_unstable();
    names
}

fn bundled_document(name: &str) -> Option<Document> {
    let file = format!("{name}.json");
    Some(Document { text: FILES.get_file(&file)?.contents_utf8()?.to_owned(), file })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bundled_drill_parses_under_the_name_of_its_file() {
        assert_eq!(bundled().iter().map(|drill| &drill.name).collect::<Vec<_>>(), bundled_names());
    }
}
