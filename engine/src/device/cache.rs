//! Built code on disk. Each entry is one file, named by all that went into it.
//!
//! Runs share the folder without locks: an entry appears by a rename, and one that is damaged fails its
//! checksum and is built again. A disk that takes no entry only makes the next start slower.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use blake3::{Hash, OUT_LEN};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MOST_BYTES: u64 = 256 << 20;
/// What a file takes on disk, at the least.
const BLOCK: u64 = 4096;

#[derive(Debug, Clone)]
pub struct Cache {
    folder: Option<PathBuf>,
    most_bytes: u64,
}

/// Names an entry by everything that decides its contents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, std::hash::Hash)]
pub struct Key(Hash);

impl Key {
    pub fn new(first: &str) -> Self {
        Self(blake3::hash(first.as_bytes()))
    }

    /// Fit to be part of a symbol.
    pub fn name(self) -> String {
        self.0.to_hex()[..32].into()
    }

    pub fn and(self, more: &str) -> Self {
        Self(blake3::keyed_hash(self.0.as_bytes(), more.as_bytes()))
    }
}

impl Cache {
    /// Without a folder, nothing is kept.
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, most_bytes: MOST_BYTES }
    }

    /// An entry is a description and some bytes. If there is none, `make` makes it.
    pub fn get_or_make<T: Serialize + DeserializeOwned, E>(
        &self,
        key: Key,
        make: impl FnOnce() -> Result<(T, Vec<u8>), E>,
    ) -> Result<(T, Vec<u8>), E> {
        let Some(folder) = &self.folder else { return make() };
        let path = folder.join(key.0.to_hex().as_str());
        if let Some(entry) = load(&path, key) {
            return Ok(entry);
        }
        let entry = make()?;
        let stored = store(folder, &path, key, &entry);
        // Trimming looks at every entry. So it is done about once for each 64th of the room that is written, and
        // since runs are many and short, the key draws the lot.
        let lot = key.0.as_bytes().first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes));
        if stored.is_ok_and(|bytes| lot % (self.most_bytes / 64) < bytes.next_multiple_of(BLOCK)) {
            let _ = self.trim(folder);
        }
        Ok(entry)
    }

    /// Deletes what was used longest ago, and so in time the drafts of killed runs too.
    fn trim(&self, folder: &Path) -> io::Result<()> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let (path, file) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))).ok()?;
            Some((file.modified().ok()?, file.len().next_multiple_of(BLOCK), path))
        };
        let mut entries: Vec<_> = fs::read_dir(folder)?.filter_map(describe).collect();
        entries.sort();
        let mut kept = 0;
        for (_, bytes, path) in entries.iter().rev() {
            kept += bytes;
            if kept > self.most_bytes {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// The file holds a checksum, a line of JSON and the bytes.
fn load<T: DeserializeOwned>(path: &Path, key: Key) -> Option<(T, Vec<u8>)> {
    let (file, mut stored) = (File::open(path).ok()?, Vec::new());
    (&file).take(MOST_BYTES).read_to_end(&mut stored).ok()?;
    let (_, body) =
        stored.split_first_chunk::<OUT_LEN>().filter(|(sum, body)| checksum(key, body) == **sum)?;
    let (description, bytes) = body.split_at(body.iter().position(|&byte| byte == b'\n')? + 1);
    let _ = file.set_modified(SystemTime::now());
    Some((serde_json::from_slice(description).ok()?, bytes.to_vec()))
}

/// Gives about the size of the file.
fn store<T: Serialize>(folder: &Path, path: &Path, key: Key, entry: &(T, Vec<u8>)) -> io::Result<u64> {
    let body = [&serde_json::to_vec(&entry.0)?[..], b"\n", &entry.1].concat();
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(checksum(key, &body).as_bytes())?;
    draft.write_all(&body)?;
    draft.as_file().set_modified(SystemTime::now())?;
    Ok(draft.persist(path).map(|_| body.len() as u64)?)
}

/// Keyed, so that an entry under another's name fails too.
fn checksum(key: Key, body: &[u8]) -> Hash {
    blake3::keyed_hash(key.0.as_bytes(), body)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the entry had to be made.
    fn misses(cache: &Cache, name: &str) -> bool {
        let (entry, mut missed) = ((format!("{name}\n"), name.repeat(100).into_bytes()), false);
        let found = cache.get_or_make(Key::new("test").and(name), || {
            missed = true;
            Ok::<_, ()>(entry.clone())
        });
        assert_eq!(found, Ok(entry));
        missed
    }

    #[test]
    fn a_damaged_entry_is_made_again() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(Some(folder.path().into()));
        assert!(misses(&cache, "a") && !misses(&cache, "a"));
        let path = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        let sound = fs::read(&path).unwrap();
        for damaged in [&[][..], &sound[..sound.len() - 1], &[&sound[..50], b"?", &sound[51..]].concat()] {
            fs::write(&path, damaged).unwrap();
            assert!(misses(&cache, "a") && !misses(&cache, "a"));
        }
    }

    #[test]
    fn what_was_used_longest_ago_goes_first() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: Some(folder.path().into()), most_bytes: 2 * BLOCK };
        let missed = ["a", "b", "a", "c", "a", "b"].map(|name| misses(&cache, name));
        assert_eq!(missed, [true, true, false, true, false, true]);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }

    #[test]
    fn a_folder_that_cannot_be_written_only_costs_time() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache::new(Some(file.path().join("below a file")));
        assert!(misses(&cache, "a") && misses(&cache, "a"));
    }

    #[test]
    fn runs_that_race_all_get_whole_entries() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: Some(folder.path().into()), most_bytes: 3 * BLOCK };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..200).filter(|turn| misses(&cache, &(turn % 5).to_string())).count());
            }
        });
    }
}
