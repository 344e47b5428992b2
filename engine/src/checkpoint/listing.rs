//! The names of a store's files. A file with any other name is the user's, and is never touched.

use std::path::Path;
use std::{fmt, fs, io};

use tempfile::NamedTempFile;

use super::CheckpointError;
use super::error::Result;

pub(super) const LOCK_FILE: &str = "clferry-store.lock";
const TOKEN_LENGTH: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name {
    pub id: u64,
    pub kind: Kind,
}

/// Unpublished files carry a random token, so two writers that no lock kept apart never share a file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Manifest,
    /// A manifest that is not published yet.
    Draft(String),
    Pack(String),
    /// Marks the manifest of the same id.
    Damaged,
    /// A removed manifest, which keeps the highest id from being given again.
    Removed,
}

impl Name {
    pub fn parse(text: &str) -> Option<Self> {
        let (stem, extension) = text.strip_prefix("clferry-")?.split_once('.')?;
        let (id, token) = stem.split_once('-').unwrap_or((stem, ""));
        let has_token = token.len() == TOKEN_LENGTH && token.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let kind = match extension {
            "manifest" => Kind::Manifest,
            "draft" if has_token => Kind::Draft(token.into()),
            "pack" if has_token => Kind::Pack(token.into()),
            "damaged" => Kind::Damaged,
            "removed" => Kind::Removed,
            _ => return None,
        };
        let name = Self { id: id.parse().ok().filter(|id| *id < u64::MAX)?, kind };
        (name.to_string() == text).then_some(name)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "clferry-{:08}", self.id)?;
        match &self.kind {
            Kind::Manifest => write!(f, ".manifest"),
            Kind::Draft(token) => write!(f, "-{token}.draft"),
            Kind::Pack(token) => write!(f, "-{token}.pack"),
            Kind::Damaged => write!(f, ".damaged"),
            Kind::Removed => write!(f, ".removed"),
        }
    }
}

pub(super) fn create_pack(folder: &Path, id: u64) -> io::Result<NamedTempFile> {
    create_with_token(folder, id, ".pack")
}

pub(super) fn create_draft(folder: &Path, id: u64) -> io::Result<NamedTempFile> {
    create_with_token(folder, id, ".draft")
}

fn create_with_token(folder: &Path, id: u64, suffix: &str) -> io::Result<NamedTempFile> {
    let prefix = format!("clferry-{id:08}-");
    tempfile::Builder::new().prefix(&prefix).rand_bytes(TOKEN_LENGTH).suffix(suffix).tempfile_in(folder)
}

/// Our files in `folder`, by rising id.
pub(super) fn list(folder: &Path) -> Result<Vec<Name>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        listed => listed.map_err(CheckpointError::io("list", folder))?,
    };
    let mut names = Vec::new();
    for entry in entries {
        let entry = entry.map_err(CheckpointError::io("list", folder))?;
        names.extend(entry.file_name().to_str().and_then(Name::parse));
    }
    names.sort();
    Ok(names)
}
