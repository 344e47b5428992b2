//! The self-contained form: a manifest, followed in the same file by the one pack that it needs.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::chunk::{self, Chunk};
use super::error::Result;
use super::manifest::{HEADER_BYTES, Header, PackEntry};
use super::{CHUNK, Checkpoint, CheckpointError, durable};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Copies an exported checkpoint out of a pipe, since only a file can be opened. It copies no more than a header for
/// which opening will refuse that file, so an endless stream of something else does not fill the disk.
pub fn spool(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut header = Vec::new();
    from.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut header)?;
    to.write_all(&header)?;
    if Header::parse(&header, Path::new("-")).is_ok() {
        io::copy(&mut from, &mut to)?;
    }
    Ok(())
}

impl Checkpoint {
    /// Streams a self-contained copy, checking each chunk on the way, and gives its size.
    pub(crate) fn export(&self, to: &mut dyn Write) -> Result<u64> {
        let chunks = self.manifest.stored_chunks();
        let mut pack_size = 0;
        let mut moved = HashMap::new();
        for &(chunk, size) in &chunks {
            moved.insert((chunk, size), Chunk { pack: 0, offset: pack_size, ..chunk });
            pack_size += u64::from(chunk.length);
        }
        let mut manifest = self.manifest.clone();
        manifest.packs = vec![PackEntry { file: None, size: pack_size }];
        for blob in &mut manifest.blobs {
            for (chunk, size) in blob.chunks.iter_mut().zip(chunk::sizes(blob.size)) {
                *chunk = moved.get(&(*chunk, size)).copied().unwrap_or(Chunk::ZERO);
            }
        }
        let manifest = manifest.encode()?;

        let broken = |cause| CheckpointError::Stream { cause };
        to.write_all(&manifest).map_err(broken)?;
        let (mut content, mut scratch) = (vec![0; CHUNK as usize], Vec::new());
        for (chunk, size) in &chunks {
            to.write_all(self.load(chunk, &mut content[..*size], &mut scratch)?).map_err(broken)?;
        }
        to.flush().map_err(broken)?;
        Ok(manifest.len() as u64 + pack_size)
    }

    /// Replaces `path` with a durable copy, or leaves it as it was. A pipe or device is written to instead.
    pub(crate) fn export_to(&self, path: &Path) -> Result<u64> {
        let failed = CheckpointError::io("write", path);
        let export = |file: &mut dyn Write| {
            self.export(file).map_err(|error| match error {
                CheckpointError::Stream { cause } => failed(cause),
                other => other,
            })
        };
        if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return export(&mut OpenOptions::new().write(true).open(path).map_err(&failed)?);
        }
        // A link usually points to where there is room, so its target is what gets replaced.
        let target = behind_links(path).map_err(&failed)?;
        let mut draft = draft_of(&target).map_err(&failed)?;
        let size = export(draft.as_file_mut())?;
        draft.as_file().sync_all().map_err(&failed)?;
        draft.persist(&target).map_err(|refusal| failed(refusal.error))?;
        durable::sync_folder(durable::folder_of(&target)).map_err(&failed)?;
        Ok(size)
    }
}

/// The file need not exist.
fn behind_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..=MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path = durable::folder_of(&path).join(target);
    }
    Err(nix::errno::Errno::ELOOP.into())
}

/// Also deletes the drafts that killed writers of `target` have left, which would fill a quota.
fn draft_of(target: &Path) -> io::Result<NamedTempFile> {
    let name = blake3::hash(target.file_name().unwrap_or_default().as_bytes()).to_hex();
    let (folder, prefix) = (durable::folder_of(target), format!(".clferry-export-{}-", &name[..16]));
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_bytes().starts_with(prefix.as_bytes()) {
            let _ = fs::remove_file(entry.path());
        }
    }
    tempfile::Builder::new().prefix(&prefix).tempfile_in(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_replaces_only_those_of_its_own_target() {
        let folder = tempfile::tempdir().unwrap();
        let drafts = ["a", "b", "a"].map(|name| draft_of(&folder.path().join(name)).unwrap());
        assert_eq!(drafts.each_ref().map(|draft| draft.path().exists()), [false, true, true]);
    }
}
