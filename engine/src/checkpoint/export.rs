//! The self-contained form: a manifest, followed in the same file by the one pack that it needs.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use super::chunk::{self, Chunk};
use super::error::Result;
use super::manifest::PackEntry;
use super::{CHUNK, Checkpoint, CheckpointError, durable};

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
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let folder = durable::folder_of(&target);
        let mut draft =
            tempfile::Builder::new().prefix(".clferry-export-").tempfile_in(folder).map_err(&failed)?;
        let size = export(draft.as_file_mut())?;
        draft.as_file().sync_all().map_err(&failed)?;
        draft.persist(&target).map_err(|refusal| failed(refusal.error))?;
        durable::sync_folder(folder).map_err(&failed)?;
        Ok(size)
    }
}
