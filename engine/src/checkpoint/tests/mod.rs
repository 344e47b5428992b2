mod damage;
mod export;
mod format;
mod mutation;
mod retention;
mod sharing;
mod writing;

use std::fs::{self, File};
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;

use super::listing::Kind;
use super::manifest::Manifest;
use super::*;

const MIB: usize = CHUNK as usize;

fn new_store() -> (TempDir, Store) {
    let home = tempfile::tempdir().unwrap();
    let store = Store::at(home.path().join("état des runs/checkpoints"));
    (home, store)
}

fn noise(seed: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

fn fill(writer: &mut Writer, blobs: &[(&str, &[u8])]) {
    for (name, content) in blobs {
        let blob = writer.add_blob(name, content.len() as u64);
        writer.write(blob, 0, content).unwrap();
    }
}

fn commit(writer: Writer) -> Result<Checkpoint, CheckpointError> {
    let summary = Summary { run: "heat".into(), created: 1.5e9, progress: Some(0.1), ..Summary::default() };
    writer.commit(summary, &json!({"step": 7}), &|| Ok(()))
}

/// Shares nothing with earlier checkpoints.
fn save(store: &Store, blobs: &[(&str, &[u8])]) -> Checkpoint {
    let mut writer = store.begin().unwrap();
    writer.base = base::Base::default();
    fill(&mut writer, blobs);
    commit(writer).unwrap()
}

/// A small checkpoint with a chunk of each codec, a shared chunk and an empty blob.
fn save_sample(store: &Store) -> Checkpoint {
    let raw = noise(1, 100);
    save(store, &[("raw", &raw), ("lz4", &[7; 3000]), ("zero", &[0; 50]), ("twin", &raw), ("empty", &[])])
}

fn assert_is_sample(checkpoint: &Checkpoint) {
    checkpoint.verify().unwrap();
    assert_eq!(checkpoint.state(), &json!({"step": 7}));
    assert_eq!((checkpoint.summary().run.as_str(), checkpoint.summary().progress), ("heat", Some(0.1)));
    let contents = ["raw", "lz4", "zero", "twin", "empty"].map(|name| content(checkpoint, name));
    assert_eq!(contents, [noise(1, 100), vec![7; 3000], vec![0; 50], noise(1, 100), vec![]]);
}

fn content(checkpoint: &Checkpoint, name: &str) -> Vec<u8> {
    let blob = checkpoint.blob(name).unwrap();
    let mut bytes = vec![0xAA; blob.size() as usize];
    blob.read(0, &mut bytes).unwrap();
    bytes
}

/// Rewrites a manifest with valid checksums, as another program might have written it.
fn craft(store: &Store, id: u64, edit: impl FnOnce(&mut Manifest)) {
    let path = store.path(id, Kind::Manifest);
    let (_, mut manifest) = Manifest::read(&File::open(&path).unwrap(), &path).unwrap();
    edit(&mut manifest);
    fs::write(path, manifest.encode().unwrap()).unwrap();
}

fn edit_file(path: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    edit(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn set_version(path: &Path, version: u32) {
    let header = manifest::Header { version, index_bytes: u32::MAX, table_bytes: u64::MAX }.encode();
    edit_file(path, |bytes| bytes[..header.len()].copy_from_slice(&header));
}

/// Our files as `1.manifest`, `1.pack` and so on.
fn files(store: &Store) -> Vec<String> {
    let shorten =
        |name: listing::Name| format!("{}.{}", name.id, name.to_string().rsplit('.').next().unwrap());
    listing::list(store.folder()).unwrap().into_iter().map(shorten).collect()
}
