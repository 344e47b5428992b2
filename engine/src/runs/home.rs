//! The folders that hold a user's state.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use etcetera::BaseStrategy;

use super::{Gate, Run, RunError};

const NAME_LIMIT: usize = 128;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home {
    state: PathBuf,
    config: PathBuf,
    cache: PathBuf,
}

impl Home {
    /// `CLFERRY_HOME` if it is set, else the XDG folders.
    pub fn from_env() -> Result<Self, RunError> {
        if let Some(root) = env::var_os("CLFERRY_HOME").filter(|root| !root.is_empty()) {
            return Self::at(Path::new(&root));
        }
        let xdg = etcetera::base_strategy::Xdg::new().map_err(|_| RunError::NoHome)?;
        let state = xdg.state_dir().ok_or(RunError::NoHome)?;
        Ok(Self {
            state: state.join("clferry"),
            config: xdg.config_dir().join("clferry"),
            cache: xdg.cache_dir().join("clferry"),
        })
    }

    /// Keeps everything under `root`.
    pub fn at(root: &Path) -> Result<Self, RunError> {
        let root = std::path::absolute(root).map_err(RunError::at(root))?;
        Ok(Self { state: root.clone(), cache: root.join("cache"), config: root })
    }

    /// A home with runs of its own, and this one's settings.
    pub fn with_state(&self, folder: &Path) -> Result<Self, RunError> {
        Ok(Self { config: self.config.clone(), ..Self::at(folder)? })
    }

    pub fn state_folder(&self) -> &Path {
        &self.state
    }

    pub fn config_folder(&self) -> &Path {
        &self.config
    }

    /// Holds only what can be made again.
    pub(crate) fn cache_folder(&self) -> &Path {
        &self.cache
    }

    /// Holds a folder for each run. It does not exist before the first one.
    pub fn runs_folder(&self) -> PathBuf {
        self.state.join("runs")
    }

    /// Which of this host's devices take no runs.
    pub fn gate(&self) -> Gate {
        Gate::new(&self.state)
    }

    /// Every run, by name.
    pub fn runs(&self) -> Result<Vec<Run>, RunError> {
        let folder = self.runs_folder();
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(RunError::at(&folder))?,
        };
        let mut names: Vec<_> =
            entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
        names.sort();
        Ok(names.iter().filter_map(|name| self.place(name).ok()).filter(Run::exists).collect())
    }

    /// The run called `name`.
    pub fn run(&self, name: &str) -> Result<Run, RunError> {
        self.place(name).ok().filter(Run::exists).ok_or_else(|| {
            let runs = self.runs().unwrap_or_default();
            let near = runs.iter().map(Run::name).find(|known| strsim::damerau_levenshtein(known, name) <= 2);
            RunError::Unknown { name: name.to_owned(), near: near.map(str::to_owned) }
        })
    }

    /// Where a run called `name` is or would be.
    pub(crate) fn place(&self, name: &str) -> Result<Run, RunError> {
        let reason = if name.is_empty() || name.len() > NAME_LIMIT {
            "a name has 1 to 128 bytes"
        } else if name.starts_with(['.', '-']) {
            "it starts with a dot or a dash"
        } else if name.contains(is_forbidden) {
            "it holds a slash or a control character"
        } else {
            return Ok(Run::new(name, self.runs_folder().join(name)));
        };
        Err(RunError::BadName { name: name.to_owned(), reason })
    }

    /// Names for a run of `workload` that was given none: `heat`, `heat-2`, `heat-3` and so on.
    pub(crate) fn default_names(workload: &str) -> impl Iterator<Item = String> + use<> {
        let stem = workload.replace(is_forbidden, "-");
        let stem = stem.trim_start_matches(['.', '-']);
        let stem = &stem[..stem.floor_char_boundary(NAME_LIMIT / 2)];
        let stem = if stem.is_empty() { "run" } else { stem }.to_owned();
        (1u64..).map(move |number| if number == 1 { stem.clone() } else { format!("{stem}-{number}") })
    }
}

fn is_forbidden(c: char) -> bool {
    c == '/' || c.is_control()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_inside_the_runs_folder() {
        let home = Home::at(Path::new("/home")).unwrap();
        for name in ["", "..", "../x", "a/b", "-x", "a\u{1b}[2J", &"x".repeat(129)] {
            assert!(matches!(home.place(name), Err(RunError::BadName { .. })), "{name:?}");
        }
        assert_eq!(home.place("été 2").unwrap().folder(), Path::new("/home/runs/été 2"));
    }

    #[test]
    fn any_workload_name_gives_valid_run_names() {
        let home = Home::at(Path::new("/home")).unwrap();
        for workload in ["", "../up", "a\nb", &"é".repeat(200)] {
            assert!(
                Home::default_names(workload).take(2).all(|name| home.place(&name).is_ok()),
                "{workload:?}"
            );
        }
        assert_eq!(Home::default_names("heat").take(2).collect::<Vec<_>>(), ["heat", "heat-2"]);
    }
}
