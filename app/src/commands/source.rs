//! What `RUN|FILE` stands for.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use clferry_engine::checkpoint;
use clferry_engine::runner::Origin;
use clferry_engine::runs::{Home, Run, RunError, SavedJob};
use nix::unistd::dup2_stdin;

use crate::cli::SourceArgs;
use crate::exit::BadInput;

pub enum Source {
    Run { run: Run, checkpoint: Option<u64> },
    File(PathBuf),
    Piped(Spool),
}

/// All that came on stdin, in a file without a name, since a checkpoint is not read in order.
/// The file takes the place of stdin, so that messages call it that.
pub struct Spool;

pub fn is_stdio(path: &Path) -> bool {
    path == Path::new("-")
}

impl SourceArgs {
    /// A run wins over a file of the same name, which `./NAME` still reaches.
    pub fn find(&self, home: &Home) -> anyhow::Result<Source> {
        let (path, name) = (&self.source, self.source.to_string_lossy());
        match home.run(&name) {
            Ok(run) => Ok(Source::Run { run, checkpoint: self.from }),
            Err(_) if self.from.is_some() && (is_stdio(path) || path.is_file()) => {
                Err(BadInput("--from chooses among a run's checkpoints, and a file holds only one".into())
                    .into())
            }
            Err(_) if is_stdio(path) => {
                Spool::fill(home).map(Source::Piped).context("cannot keep the checkpoint from stdin")
            }
            Err(_) if path.is_dir() => {
                Err(BadInput(format!("{name} is a folder, not a run or a checkpoint file")).into())
            }
            Err(_) if path.exists() => Ok(Source::File(path.clone())),
            Err(error) => Err(BadInput(format!("there is no file {name:?}, and {error}")).into()),
        }
    }

    /// As [`Self::find`], in a child whose stdin is its parent's spool.
    pub fn find_again(&self, home: &Home) -> anyhow::Result<Source> {
        if is_stdio(&self.source) { Ok(Source::Piped(Spool)) } else { self.find(home) }
    }
}

impl Source {
    /// The checkpoint that was named, or the run's newest.
    pub fn open(&self) -> Result<SavedJob, RunError> {
        match self {
            Self::Run { run, checkpoint } => run.checkpoint(*checkpoint),
            Self::File(path) => SavedJob::open(path),
            Self::Piped(_) => SavedJob::open(Path::new(Spool::PATH)),
        }
    }

    pub fn origin(&self) -> Origin {
        match self {
            Self::Run { run, checkpoint } => Origin::Run { run: run.clone(), checkpoint: *checkpoint },
            Self::File(path) => Origin::File(path.clone()),
            Self::Piped(_) => Origin::File(Spool::PATH.into()),
        }
    }
}

impl Spool {
    const PATH: &str = "/dev/stdin";

    /// In the state folder, because `/tmp` is often memory.
    fn fill(home: &Home) -> io::Result<Self> {
        fs::create_dir_all(home.state_folder())?;
        let mut file = tempfile::tempfile_in(home.state_folder())?;
        checkpoint::spool(io::stdin(), &mut file)?;
        Ok(dup2_stdin(file).map(|()| Self)?)
    }
}

impl Drop for Spool {
    /// Frees the file's room.
    fn drop(&mut self) {
        let _ = fs::File::open("/dev/null").map(dup2_stdin);
    }
}
