use super::*;

fn store_of(count: usize) -> (TempDir, Store) {
    let (home, store) = new_store();
    (0..count).for_each(|_| drop(save_sample(&store)));
    (home, store)
}

/// Adds a checkpoint whose blob `raw` lies in the pack of `base`, as an incremental writer would.
fn save_on_top_of(store: &Store, base: &Checkpoint) {
    let id = save(store, &[("new", b"changed")]).summary().id;
    craft(store, id, |manifest| {
        let mut inherited = base.manifest.blobs[0].clone();
        inherited.chunks[0].pack = 1;
        manifest.blobs.push(inherited);
        manifest.packs.push(base.manifest.packs[0].clone());
    });
}

#[test]
fn the_newest_are_kept_and_an_open_one_outlives_its_files() {
    let (_home, store) = store_of(4);
    let open = store.open(1).unwrap();
    assert_eq!(store.retain(2).unwrap(), [1, 2]);
    assert!(store.retain(2).unwrap().is_empty());
    assert_eq!(files(&store), ["3.manifest", "3.pack", "4.manifest", "4.pack"]);
    assert_is_sample(&open);
}

#[test]
fn damaged_checkpoints_push_out_no_intact_one_and_do_not_pile_up() {
    let (_home, store) = store_of(5);
    store.mark_damaged(5).unwrap();
    assert!(store.open(5).unwrap_err().is_damage());
    edit_file(&store.path(4, Kind::Manifest), |bytes| bytes.truncate(40));
    fs::remove_file(&store.open(3).unwrap().files()[1]).unwrap();
    assert_eq!(store.retain(2).unwrap(), [3]);
    assert_eq!(store.retain(1).unwrap(), [1, 4]);
    assert_is_sample(&store.open(2).unwrap());

    assert_eq!(save_sample(&store).summary().id, 6);
    assert_eq!(store.retain(1).unwrap(), [2, 5]);
    assert_eq!(files(&store), ["6.manifest", "6.pack"]);
}

#[test]
fn a_pack_stays_while_a_later_manifest_points_into_it() {
    let (home, store) = store_of(2);
    save_on_top_of(&store, &store.open(1).unwrap());
    assert_eq!(store.retain(1).unwrap(), [1, 2]);
    drop(store.begin().unwrap());
    assert_eq!(files(&store), ["1.pack", "3.manifest", "3.pack"]);

    let (incremental, path) = (store.open(3).unwrap(), home.path().join("copy"));
    assert_eq!(incremental.files().len(), 3);
    incremental.export_to(&path).unwrap();
    for checkpoint in [incremental, Checkpoint::open_file(&path).unwrap()] {
        checkpoint.verify().unwrap();
        assert_eq!(content(&checkpoint, "raw"), noise(1, 100));
        assert_eq!(content(&checkpoint, "new"), b"changed");
    }
    save_sample(&store);
    store.retain(1).unwrap();
    assert_eq!(files(&store), ["4.manifest", "4.pack"]);
}

#[test]
fn a_newer_version_is_kept_with_every_pack_it_might_need() {
    let (_home, store) = store_of(4);
    set_version(&store.path(2, Kind::Manifest), 2);
    assert_eq!(store.retain(1).unwrap(), [1, 3]);
    assert_eq!(files(&store), ["1.pack", "2.manifest", "2.pack", "4.manifest", "4.pack"]);
    store.remove(2).unwrap();
    assert_eq!(files(&store), ["4.manifest", "4.pack"]);
}

#[test]
fn the_id_of_a_removed_checkpoint_is_not_given_again() {
    let (_home, store) = store_of(2);
    store.remove(2).unwrap();
    assert!(matches!(store.remove(2), Err(CheckpointError::NotFound { id: 2, .. })));
    assert!(matches!(store.mark_damaged(2), Err(CheckpointError::NotFound { id: 2, .. })));
    assert_eq!(store.retain(0).unwrap(), [1]);
    drop(store.begin().unwrap());
    assert_eq!(files(&store), ["2.removed"]);
    assert_eq!(save_sample(&store).summary().id, 3);
}

#[test]
fn removal_spares_a_checkpoint_being_written_with_or_without_the_lock() {
    for lock_reaches in [true, false] {
        let (_home, store) = store_of(2);
        let mut writer = store.begin().unwrap();
        fill(&mut writer, &[("a", b"text")]);
        if !lock_reaches {
            fs::remove_file(store.folder().join(listing::LOCK_FILE)).unwrap();
        }
        store.remove(2).unwrap();
        assert_eq!(store.retain(0).unwrap(), [1]);
        commit(writer).unwrap();
        store.retain(1).unwrap();
        assert_eq!(content(&store.open(3).unwrap(), "a"), b"text");
        assert_eq!(files(&store), ["3.manifest", "3.pack"]);
    }
}

#[test]
fn the_users_files_are_never_touched() {
    let (_home, store) = store_of(1);
    let theirs = [
        "lock",
        "00000001.pack",
        "clferry-1.manifest",
        "clferry-00000001.pack",
        "clferry-00000001.manifest.bak",
        "clferry-00000001-my notes.draft",
        "clferry-00000001-original.manifest",
    ];
    theirs.iter().for_each(|name| fs::write(store.folder().join(name), "mine").unwrap());
    save_sample(&store);
    store.retain(1).unwrap();
    store.remove_all().unwrap();
    assert_eq!(fs::read_dir(store.folder()).unwrap().count(), theirs.len());

    theirs.iter().for_each(|name| fs::remove_file(store.folder().join(name)).unwrap());
    store.remove_all().unwrap();
    assert!(store.retain(1).unwrap().is_empty());
    store.remove_all().unwrap();
    assert!(!store.folder().exists());
}
