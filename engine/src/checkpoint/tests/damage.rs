use std::os::unix::fs::FileExt;

use super::*;
use crate::checkpoint::chunk::Codec;

/// Runs `inspect` on every one-byte change and every truncation of a file, and with a byte added.
fn for_each_injury(path: &Path, mut inspect: impl FnMut(&str)) {
    let intact = fs::read(path).unwrap();
    let file = File::options().write(true).open(path).unwrap();
    for (at, byte) in (0..).zip(&intact) {
        for flipped in [byte ^ 0x01, byte ^ 0x80] {
            file.write_all_at(&[flipped], at).unwrap();
            inspect(&format!("byte {at} flipped"));
        }
        file.write_all_at(&[*byte], at).unwrap();
    }
    for size in (0..=intact.len() + 1).rev().filter(|size| *size != intact.len()) {
        file.set_len(size as u64).unwrap();
        inspect(&format!("resized to {size}"));
    }
    file.write_all_at(&intact, 0).unwrap();
}

#[test]
fn every_injury_to_a_stored_file_is_damage() {
    let (_home, store) = new_store();
    for path in save_sample(&store).files() {
        for_each_injury(&path, |injury| {
            let verdict = store.open(1).and_then(|checkpoint| checkpoint.verify());
            assert!(
                verdict.as_ref().is_err_and(CheckpointError::is_damage),
                "{path:?}, {injury}: {verdict:?}"
            );
        });
    }
    assert_is_sample(&store.open(1).unwrap());
}

#[test]
fn every_injury_to_an_exported_file_is_found() {
    let (home, store) = new_store();
    let path = home.path().join("copy");
    save_sample(&store).export_to(&path).unwrap();
    for_each_injury(&path, |injury| {
        let error =
            Checkpoint::open_file(&path).and_then(|checkpoint| checkpoint.verify()).expect_err(injury);
        assert!(
            error.is_damage() || matches!(error, CheckpointError::NotACheckpoint { .. }),
            "{injury}: {error}"
        );
    });
}

#[test]
fn a_bad_chunk_is_never_read_or_exported() {
    let (home, store) = new_store();
    let checkpoint = save_sample(&store);
    edit_file(&checkpoint.files()[1], |pack| pack[0] ^= 1);
    assert!(checkpoint.blob("raw").unwrap().read(0, &mut [0; 100]).unwrap_err().is_damage());
    assert_eq!(content(&checkpoint, "lz4"), [7; 3000]);

    let path = home.path().join("copy");
    fs::write(&path, "an earlier copy").unwrap();
    assert!(checkpoint.export_to(&path).unwrap_err().is_damage());
    assert_eq!(fs::read(path).unwrap(), b"an earlier copy");
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 2);
}

#[test]
fn a_missing_pack_or_a_misnamed_manifest_is_damage() {
    let (_home, store) = new_store();
    let files = save_sample(&store).files();
    fs::copy(&files[0], store.path(2, Kind::Manifest)).unwrap();
    assert!(store.open(2).unwrap_err().is_damage());
    fs::remove_file(&files[1]).unwrap();
    assert!(store.open(1).unwrap_err().is_damage());
}

#[test]
fn impossible_manifests_with_valid_checksums_are_damage() {
    let edits: [fn(&mut Manifest); 12] = [
        |manifest| manifest.blobs[0].size = u64::MAX,
        |manifest| manifest.blobs[0].chunks.clear(),
        |manifest| manifest.blobs[1].size = 2999,
        |manifest| manifest.blobs[1].size = 3001,
        |manifest| manifest.blobs[1].name = "raw".into(),
        |manifest| manifest.blobs[1].chunks[0].length = u32::MAX,
        |manifest| manifest.blobs[0].chunks[0].offset = u64::MAX,
        |manifest| manifest.blobs[0].chunks[0].pack = 1,
        |manifest| manifest.blobs[0].chunks[0].codec = Codec::Zero,
        |manifest| manifest.packs[0].size = u64::MAX,
        |manifest| manifest.packs[0].file = None,
        |manifest| manifest.packs[0].file.as_mut().unwrap().insert_str(0, "../checkpoints/"),
    ];
    let (_home, store) = new_store();
    for (id, edit) in (1..).zip(edits) {
        save_sample(&store);
        craft(&store, id, edit);
        let verdict = store.open(id).and_then(|checkpoint| checkpoint.verify());
        assert!(verdict.as_ref().is_err_and(CheckpointError::is_damage), "edit {id}: {verdict:?}");
    }
}

#[test]
fn a_huge_stated_length_is_refused_even_in_a_huge_file() {
    let (home, store) = new_store();
    save_sample(&store);
    set_version(&store.path(1, Kind::Manifest), 1);
    assert!(store.open(1).unwrap_err().is_damage());

    let sparse = home.path().join("sparse");
    fs::write(&sparse, manifest::Header { version: 1, index_bytes: 0, table_bytes: 256 << 20 }.encode())
        .unwrap();
    File::options().write(true).open(&sparse).unwrap().set_len(2 << 30).unwrap();
    assert!(Checkpoint::open_file(&sparse).unwrap_err().to_string().ends_with("its header is impossible"));
}
