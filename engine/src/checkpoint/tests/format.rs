use super::*;
use crate::checkpoint::chunk::Chunk;

/// The files under `version-1` stand for checkpoints that users have. Never write them anew.
#[test]
fn version_1_opens() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/checkpoint/tests/version-1");
    assert_is_sample(&Checkpoint::open_file(&folder.join("exported")).unwrap());
    assert_is_sample(&Store::at(folder).open(1).unwrap());
}

#[test]
fn a_newer_version_or_feature_is_not_damage() {
    let (_home, store) = new_store();
    set_version(&save_sample(&store).files()[0], 2);
    save_sample(&store);
    craft(&store, 2, |manifest| {
        manifest.requires.push("zstd".into());
        manifest.blobs[0].size = u64::MAX;
    });
    for (id, reason) in [(1, "it has format version 2"), (2, "it uses the feature \"zstd\"")] {
        let error = store.open(id).unwrap_err();
        assert!(!error.is_damage());
        assert!(error.to_string().contains(&format!("needs a newer clferry: {reason}")), "{error}");
    }
}

#[test]
fn other_files_are_not_checkpoints() {
    let (home, _) = new_store();
    let path = home.path().join("file");
    assert!(matches!(Checkpoint::open_file(&path), Err(CheckpointError::Io { .. })));
    for text in ["", "{}", &"text ".repeat(100)] {
        fs::write(&path, text).unwrap();
        assert!(matches!(Checkpoint::open_file(&path), Err(CheckpointError::NotACheckpoint { .. })));
    }
    assert!(matches!(Checkpoint::open_file(home.path()), Err(CheckpointError::NotACheckpoint { .. })));
}

#[test]
fn the_manifest_of_100_gib_is_under_6_mib() {
    let (_home, store) = new_store();
    save_sample(&store);
    craft(&store, 1, |manifest| {
        manifest.blobs[2].size = 100 << 30;
        manifest.blobs[2].chunks = vec![Chunk::ZERO; 100 << 10];
    });
    assert!(fs::metadata(store.path(1, Kind::Manifest)).unwrap().len() < 6 << 20);
    let mut last = vec![1; MIB];
    store.open(1).unwrap().blob("zero").unwrap().read((100 << 30) - CHUNK, &mut last).unwrap();
    assert!(last == vec![0; MIB]);
}
