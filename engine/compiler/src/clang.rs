//! Finds clang and runs it as a child process.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, thread};

use crate::options;

const OLDEST_SUPPORTED: u32 = 14;

/// OpenCL C 1.2 for a 64-bit device of no particular make. Build options come later, and so win.
const FRONT_END: [&str; 11] = [
    "-xcl",
    "--target=spir64",
    "-cl-std=CL1.2",
    "-D__OPENCL_VERSION__=120",
    "-U__SPIR__",
    "-U__SPIR64__",
    // Otherwise an `inline` helper that is not inlined has no body.
    "-fgnu89-inline",
    "-fno-color-diagnostics",
    "-fno-crash-diagnostics",
    // The host's C headers describe another machine.
    "-nostdlibinc",
    "-ferror-limit=10",
];

/// Newer releases refuse by default what drivers only warn about.
pub(crate) const LENIENT: &str = "-Wno-everything";

#[derive(Debug, Clone)]
pub struct Clang {
    path: PathBuf,
    version: String,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{reason}; install clang {OLDEST_SUPPORTED} or newer (on Debian and Ubuntu: `sudo apt install clang`), \
     or set CLFERRY_CLANG to one"
)]
pub struct NoClang {
    reason: String,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CompileError {
    #[error(transparent)]
    NoClang(#[from] NoClang),
    /// The fault lies in the source or its options.
    #[error("{diagnostics}")]
    Rejected { diagnostics: String },
    /// clang crashed, or answered in a form that is not understood. The source may be sound.
    #[error("{} failed: {reason}", clang.display())]
    Failed { clang: PathBuf, reason: String },
    /// The source may be sound, and a driver may build it, but clferry's own compiler cannot.
    #[error("{place}: clferry's compiler does not support {what}")]
    Unsupported { place: String, what: String },
    /// The fault lies in clferry.
    #[error("internal error in clferry's compiler: {0}")]
    Internal(String),
}

impl Clang {
    /// The clang that `CLFERRY_CLANG` names, or else `clang`, or else the newest `clang-NN` on `PATH`.
    pub fn find() -> Result<Self, NoClang> {
        let chosen = env::var_os("CLFERRY_CLANG").filter(|chosen| !chosen.is_empty());
        let folders: Vec<_> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
        Self::find_in(&folders, chosen.as_deref()).map_err(|reason| NoClang { reason })
    }

    /// The clang in this very file.
    pub fn at(path: &Path) -> Result<Self, NoClang> {
        Self::probe(path).map_err(|reason| NoClang { reason })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Such as `14.0.6`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Runs the OpenCL front end over a self-contained `source`, and returns what `action` makes it print.
    pub(crate) fn compile(
        &self,
        source: &str,
        options: &str,
        action: &[&str],
    ) -> Result<String, CompileError> {
        self.interpret(&self.run(source, options, &[action, &[LENIENT]].concat())?)
    }

    /// As [`Self::compile`], and also returns the warnings.
    pub(crate) fn compile_and_warn(
        &self,
        source: &str,
        options: &str,
        action: &[&str],
    ) -> Result<(String, String), CompileError> {
        let output = self.run(source, options, action)?;
        match self.interpret(&output) {
            Ok(text) => Ok((text, String::from_utf8_lossy(&output.stderr).trim_end().into())),
            // Such an error names the flag that waives it.
            Err(CompileError::Rejected { diagnostics })
                if diagnostics.lines().any(|line| line.contains(" error: ") && line.contains(" [-W")) =>
            {
                Ok((self.compile(source, options, action)?, diagnostics.replace(" error", " warning")))
            }
            Err(error) => Err(error),
        }
    }

    pub(crate) fn run(&self, source: &str, options: &str, action: &[&str]) -> Result<Output, CompileError> {
        let mut command = Command::new(&self.path);
        command.args(FRONT_END);
        for option in options::split(options) {
            command.args(option.for_clang());
        }
        // Away from the current folder, so that no header there is found by accident.
        command.args(["-o", "-"]).args(action).arg("-").current_dir("/");
        communicate(&mut command, source).map_err(|error| self.failed(error.to_string()))
    }

    /// What a run of the front end has printed, or why it failed.
    pub(crate) fn interpret(&self, output: &Output) -> Result<String, CompileError> {
        let diagnostics = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
        match output.status.code() {
            Some(0) => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            Some(1) if !diagnostics.contains("PLEASE submit a bug report") => {
                Err(CompileError::Rejected { diagnostics })
            }
            _ => Err(self.failed(format!("{}\n{diagnostics}", output.status))),
        }
    }

    pub(crate) fn failed(&self, reason: String) -> CompileError {
        CompileError::Failed { clang: self.path.clone(), reason }
    }

    fn find_in(folders: &[PathBuf], chosen: Option<&OsStr>) -> Result<Self, String> {
        let on_path =
            |name: &OsStr| folders.iter().map(|folder| folder.join(name)).find(|path| is_executable(path));
        if let Some(chosen) = chosen {
            let is_bare_name = Path::new(chosen).file_name() == Some(chosen);
            let path = is_bare_name.then(|| on_path(chosen)).flatten().unwrap_or_else(|| chosen.into());
            return Self::probe(&path).map_err(|reason| format!("CLFERRY_CLANG: {reason}"));
        }
        let mut first_fault = None;
        let numbered = std::iter::once_with(|| numbered_newest_first(folders)).flatten();
        for candidate in on_path("clang".as_ref()).into_iter().chain(numbered) {
            match Self::probe(&candidate) {
                Ok(clang) => return Ok(clang),
                Err(fault) => first_fault.get_or_insert(fault),
            };
        }
        Err(first_fault.unwrap_or_else(|| "there is no clang on PATH".into()))
    }

    fn probe(path: &Path) -> Result<Self, String> {
        let cannot_run = |error| format!("cannot run {}: {error}", path.display());
        let path = path::absolute(path).map_err(cannot_run)?;
        let banner = Command::new(&path).arg("--version").output().map_err(cannot_run)?.stdout;
        let banner = String::from_utf8_lossy(&banner);
        match version_in(&banner) {
            Some((OLDEST_SUPPORTED.., version)) => Ok(Self { path, version: version.to_owned() }),
            Some((_, version)) => Err(format!("{} is clang {version}, which is too old", path.display())),
            None => Err(format!("{} is not clang", path.display())),
        }
    }
}

/// The major and the whole version in the answer to `--version`.
fn version_in(banner: &str) -> Option<(u32, &str)> {
    let (_, rest) = banner.split_once("clang version ")?;
    let version = rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    Some((version.split('.').next()?.parse().ok()?, version))
}

fn numbered_newest_first(folders: &[PathBuf]) -> Vec<PathBuf> {
    let entries = folders.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
    let mut found: Vec<(u32, PathBuf)> = entries
        .filter_map(|entry| {
            Some((entry.file_name().to_str()?.strip_prefix("clang-")?.parse().ok()?, entry.path()))
        })
        .collect();
    found.sort_by_key(|(major, _)| std::cmp::Reverse(*major));
    found.into_iter().map(|(_, path)| path).collect()
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub(crate) fn communicate(command: &mut Command, input: &str) -> io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let stdin = child.stdin.take();
    thread::scope(|scope| {
        // A child that stops reading explains itself through its status.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        child.wait_with_output()
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn reads_the_versions_of_distributions() {
        assert_eq!(version_in("Ubuntu clang version 18.1.3-1ubuntu1\nTarget: x86_64"), Some((18, "18.1.3")));
        assert_eq!(version_in("clang version 22.0.0git (https://example.org)"), Some((22, "22.0.0")));
        assert_eq!(version_in("gcc (Debian 12.2.0-14) 12.2.0"), None);
    }

    #[test]
    fn prefers_the_chosen_then_the_plain_then_the_newest() {
        let real = Clang::find().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let folders = [folder.path().to_owned()];
        let install = |name: &str| symlink(real.path(), folder.path().join(name)).unwrap();
        let found = |chosen: Option<&str>| Clang::find_in(&folders, chosen.map(OsStr::new)).map(|it| it.path);

        assert_eq!(found(None), Err("there is no clang on PATH".into()));
        ["clang-9", "clang-19", "clang-15", "clang-format-22"].into_iter().for_each(install);
        assert_eq!(found(None), Ok(folder.path().join("clang-19")));
        install("clang");
        assert_eq!(found(None), Ok(folder.path().join("clang")));
        assert_eq!(found(Some("clang-15")), Ok(folder.path().join("clang-15")));
        assert_eq!(found(Some("/bin/true")), Err("CLFERRY_CLANG: /bin/true is not clang".into()));
    }
}
