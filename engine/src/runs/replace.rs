//! Replaces a small file in one step. Only a run's owner writes, so names are fixed and a kill leaves no litter.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// A durable file and its spare are padded to this size, so that either has room for the next text.
const ROOM: usize = 16 << 10;

/// For a file that may be lost.
pub fn lightly(path: &Path, text: &[u8]) -> io::Result<()> {
    let draft = path.with_extension("draft");
    fs::write(&draft, text)?;
    fs::rename(draft, path)
}

/// For JSON that must survive a power cut, and stay true when the disk or the quota is full.
pub fn durably(path: &Path, mut json: Vec<u8>) -> io::Result<()> {
    json.resize(json.len().max(ROOM), b' ');
    let [draft, spare, old] = ["draft", "spare", "old"].map(|extension| path.with_extension(extension));
    if overwrite(&draft, &json).is_ok() {
        if !fs::metadata(&spare).is_ok_and(|spare| spare.len() >= ROOM as u64) {
            let _ = fs::write(&spare, &json);
        }
        return fs::rename(draft, path);
    }
    // The two files change places, which needs no new block.
    overwrite(&spare, &json)?;
    let _ = fs::remove_file(&old);
    let is_kept = fs::hard_link(path, &old).is_ok();
    fs::rename(&spare, path)?;
    if is_kept { fs::rename(old, spare) } else { Ok(()) }
}

/// Keeps the blocks that the file has.
fn overwrite(path: &Path, text: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
    file.write_all(text)?;
    file.set_len(text.len() as u64)?;
    file.sync_data()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{MetadataExt, symlink};

    use super::*;

    #[test]
    fn a_full_disk_is_served_by_the_two_files_that_exist() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.json");
        let files = || ["json", "spare"].map(|kind| fs::metadata(path.with_extension(kind)).unwrap().ino());
        durably(&path, b"1".into()).unwrap();
        symlink("/dev/full", path.with_extension("draft")).unwrap();
        for text in ["22", "3", "444"] {
            let [current, spare] = files();
            durably(&path, text.into()).unwrap();
            assert_eq!(fs::read_to_string(&path).unwrap().trim_end(), text);
            assert_eq!(files(), [spare, current]);
        }
    }
}
