//! The folders and files that a run writes to, and whether they are free.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use super::StartError;
use crate::event::Log;
use crate::ownership::Ownership;
use crate::runs::{Home, Options, Run, RunError};

impl Options {
    pub(in crate::runner) fn out_folder(&self) -> &Path {
        self.out.as_deref().unwrap_or(Path::new("."))
    }

    /// Without the places that this machine does not have.
    pub(super) fn usable_here(self) -> Self {
        Self {
            out: self.out.filter(|folder| folder.is_dir()),
            store: self.store.filter(|folder| folder.is_dir()),
            final_copy: self.final_copy.filter(|file| file.parent().is_some_and(Path::is_dir)),
            record: None,
            ..self
        }
    }

    /// Finds out now, and not when the preemption comes, that a place cannot be written.
    pub(super) fn checked(mut self) -> Result<Self, StartError> {
        let probe = |option, path: &Path, folder: &Path| {
            let made = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
            made.map(drop).map_err(|cause| StartError::Unwritable { option, path: path.to_owned(), cause })
        };
        if let Some(store) = &self.store {
            probe("--store", store, store)?;
        }
        for (option, file) in [("--final", &self.final_copy), ("--record", &self.record)] {
            let Some(file) = file else { continue };
            if file.is_dir() {
                return Err(StartError::Unwritable {
                    option,
                    path: file.clone(),
                    cause: io::ErrorKind::IsADirectory.into(),
                });
            }
            probe(option, file, file.parent().unwrap_or(file))?;
        }
        if let Some(path) = self.record.clone().filter(|file| Log::would_destroy(file)) {
            let cause = io::Error::other("it exists and is not a clferry session; record to another file");
            return Err(StartError::Unwritable { option: "--record", path, cause });
        }
        let out = self.out_folder();
        self.out = Some(std::path::absolute(out).map_err(RunError::at(out))?);
        Ok(self)
    }
}

/// A store can outlive the home of the run that wrote to it.
pub fn is_taken(run: &Run, options: &Options) -> bool {
    run.exists() || run.store(options).ids().is_ok_and(|ids| !ids.is_empty())
}

pub fn claim(run: &Run) -> Result<Arc<Ownership>, RunError> {
    private_folders().create(run.folder()).map_err(RunError::at(run.folder()))?;
    Ok(Arc::new(Ownership::claim(run.folder())?))
}

/// Why a run that [is taken](is_taken) cannot start afresh.
pub fn in_use(run: &Run, options: &Options) -> StartError {
    let name = run.name().to_owned();
    if run.exists() {
        return StartError::NameInUse(name);
    }
    StartError::StoreInUse { name, folder: run.store(options).folder().to_owned() }
}

/// Makes the folder of the first default name that is free.
pub fn reserve(home: &Home, stem: &str, options: &Options) -> Result<Run, RunError> {
    let runs = home.runs_folder();
    private_folders().create(&runs).map_err(RunError::at(&runs))?;
    let mut names = Home::default_names(stem);
    loop {
        let run = home.place(&names.next().unwrap_or_default())?;
        match (!is_taken(&run, options)).then(|| private_folders().recursive(false).create(run.folder())) {
            Some(Ok(())) => return Ok(run),
            Some(Err(error)) if error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(RunError::at(run.folder())(error));
            }
            _ => {}
        }
    }
}

fn private_folders() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(0o700);
    builder
}
