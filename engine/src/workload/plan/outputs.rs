//! The end of a run: saving buffers and checking them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use clferry_protocol::View;

use super::verify::Verifier;
use super::{BLOCK_BYTES, Plan, Position};
use crate::document::Spanned;
use crate::npy;
use crate::workload::WorkloadError;
use crate::workload::{BufferInfo, Results, Saved, Statistics};

type ReadBlock<'a, E> = dyn FnMut(View, &mut [u8]) -> Result<(), E> + 'a;

impl Plan {
    /// Makes `out`, and finds now what would keep a buffer from being saved at the end.
    pub(crate) fn check_outputs(&self, out: &Path) -> Result<(), WorkloadError> {
        self.destinations(out).map(drop)
    }

    /// For each buffer, the file that it is saved to.
    fn destinations(&self, out: &Path) -> Result<Vec<Option<PathBuf>>, WorkloadError> {
        let folder = Path::new(".").join(out);
        let folder = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize()).map_err(|error| {
            let cause = if folder.is_file() { "it is a file".to_owned() } else { error.to_string() };
            WorkloadError::new(format!("cannot use `{}` as the `--out` folder: {cause}", out.display()))
        })?;
        let mut taken = HashMap::new();
        let destinations = self.syntax().buffers.iter().map(|buffer| {
            let Some(save) = &buffer.save else { return Ok(None) };
            let path = resolve(&folder, &save.value).map_err(|error| self.unsaved(out, save, error))?;
            match taken.insert(path.clone(), &buffer.name) {
                Some(other) => {
                    Err(self.unsaved(out, save, refusal(&format!("`{other}` is saved there too"))))
                }
                None => Ok(Some(path)),
            }
        });
        destinations.collect()
    }

    fn unsaved(&self, out: &Path, save: &Spanned<PathBuf>, error: io::Error) -> WorkloadError {
        self.report(save.span.fault(format!("cannot save `{}`: {error}", out.join(&save.value).display())))
    }

    /// Saves and checks the buffers, reading each once. A failed check keeps nothing from being saved.
    pub(crate) fn finish<E: From<WorkloadError>>(
        &self,
        at: &Position,
        out: &Path,
        read: &mut ReadBlock<E>,
    ) -> Result<Results, E> {
        let mut verifiers = Verifier::all(self).map_err(|fault| self.report(fault))?;
        let destinations = self.destinations(out)?;
        let (mut saved, mut block) = (Vec::new(), Vec::new());
        for (index, (info, allocation)) in self.named(at).iter().enumerate() {
            let save = self.syntax().buffers[index].save.as_ref();
            let mut output = match save.zip(destinations[index].as_ref()) {
                Some((save, path)) => {
                    Some((save, Output::create(path, info).map_err(|error| self.unsaved(out, save, error))?))
                }
                None => None,
            };
            let mut verifiers: Vec<_> = verifiers.iter_mut().filter(|check| check.buffer == index).collect();
            if output.is_none() && verifiers.is_empty() {
                continue;
            }
            for offset in (0..info.bytes).step_by(BLOCK_BYTES as usize) {
                let view = View::whole(*allocation, info.bytes).slice(offset, BLOCK_BYTES);
                block.resize(view.size as usize, 0);
                read(view, &mut block)?;
                verifiers.iter_mut().for_each(|verifier| verifier.update(offset, &block));
                if let Some((save, output)) = &mut output {
                    output.write(&block).map_err(|error| self.unsaved(out, save, error))?;
                }
            }
            if let Some((save, output)) = output {
                let committed = output.commit(info, &out.join(&save.value));
                saved.push(committed.map_err(|error| self.unsaved(out, save, error))?);
            }
        }
        let checks = verifiers.into_iter().map(Verifier::conclude).collect();
        Ok(Results { saved, checks, skipped: self.syntax().skipped_checks, rates: Vec::new() })
    }
}

fn refusal(cause: &str) -> io::Error {
    io::Error::other(cause)
}

/// Follows `relative` from the canonical `folder`, to a place within it where a file can be written.
fn resolve(folder: &Path, relative: &Path) -> io::Result<PathBuf> {
    let mut path = folder.to_owned();
    for part in relative {
        path.push(part);
        if path.is_symlink() {
            let target =
                path.canonicalize().map_err(|_| refusal("a symbolic link on the way leads nowhere"))?;
            if !target.starts_with(folder) {
                return Err(refusal("a symbolic link on the way leaves the `--out` folder"));
            }
            path = target;
        }
    }
    match fs::metadata(&path) {
        Ok(found) if found.is_dir() => return Err(refusal("it is a folder")),
        Ok(found) if !found.is_file() => return Err(refusal("it is not a regular file")),
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    // Trying is the only sure way to learn whether a folder takes new files.
    let nearest = path.ancestors().skip(1).find(|parent| parent.is_dir()).unwrap_or(folder);
    tempfile::tempfile_in(nearest).map_err(|error| io::Error::from(error.kind()))?;
    Ok(path)
}

/// Makes `folder` and those above it, so that they outlast a crash.
fn create_durably(folder: &Path) -> io::Result<()> {
    match folder.parent() {
        Some(parent) if !folder.is_dir() => {
            create_durably(parent)?;
            fs::create_dir_all(folder)?;
            File::open(parent)?.sync_all()
        }
        _ => Ok(()),
    }
}

/// A `.npy` file that appears whole or not at all.
struct Output {
    file: BufWriter<AtomicWriteFile>,
    statistics: Statistics,
}

impl Output {
    fn create(path: &Path, info: &BufferInfo) -> io::Result<Self> {
        path.parent().map_or(Ok(()), create_durably)?;
        let mut file = BufWriter::new(AtomicWriteFile::open(path)?);
        npy::write_header(&mut file, info.scalar, &info.shape)?;
        Ok(Self { file, statistics: Statistics::new(info.scalar) })
    }

    fn write(&mut self, block: &[u8]) -> io::Result<()> {
        self.statistics.update(block);
        self.file.write_all(block)
    }

    fn commit(self, info: &BufferInfo, shown: &Path) -> io::Result<Saved> {
        self.file.into_inner()?.commit()?;
        Ok(Saved {
            buffer: info.name.clone(),
            // JSON holds only Unicode.
            path: shown.to_string_lossy().into_owned().into(),
            scalar: info.scalar,
            shape: info.shape.clone(),
            bytes: info.bytes,
            min: self.statistics.min(),
            max: self.statistics.max(),
            mean: self.statistics.mean(),
            nan_count: self.statistics.nan_count(),
            infinite_count: self.statistics.infinite_count(),
        })
    }
}
