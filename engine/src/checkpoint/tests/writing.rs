use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use super::*;
use crate::ownership::OwnershipError;

#[test]
fn a_checkpoint_reads_back_from_private_files() {
    let (_home, store) = new_store();
    assert!(store.ids().unwrap().is_empty());
    let written = save_sample(&store);
    let opened = store.open(1).unwrap();
    assert_is_sample(&written);
    assert_is_sample(&opened);
    assert_eq!((opened.summary(), opened.files()), (written.summary(), written.files()));
    assert_eq!((opened.summary().id, opened.summary().bytes, opened.format_version()), (1, 3250, 1));
    assert!(matches!(opened.blob("other"), Err(CheckpointError::NoSuchBlob { .. })));
    assert!(matches!(store.open(2), Err(CheckpointError::NotFound { id: 2, .. })));

    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(store.folder()), 0o700);
    assert!(fs::read_dir(store.folder()).unwrap().all(|entry| mode(&entry.unwrap().path()) == 0o600));
}

#[test]
fn threads_write_in_any_order_and_equal_or_zero_chunks_take_no_room() {
    let (_home, store) = new_store();
    let mut chunks = vec![noise(1, MIB); 5];
    chunks.extend([vec![0; MIB], noise(2, MIB), noise(3, 77)]);
    let whole = chunks.concat();
    let mut writer = store.begin().unwrap();
    let blob = writer.add_blob("grid", whole.len() as u64);
    thread::scope(|scope| {
        for (index, chunk) in chunks.iter().enumerate().rev() {
            let writer = &writer;
            scope.spawn(move || writer.write(blob, index as u64 * CHUNK, chunk).unwrap());
        }
    });
    let checkpoint = commit(writer).unwrap();
    checkpoint.verify().unwrap();
    assert!(content(&checkpoint, "grid") == whole);
    assert_eq!(checkpoint.summary().stored_bytes, 2 * CHUNK + 77);

    let (grid, mut part) = (checkpoint.blob("grid").unwrap(), vec![0; MIB + 9]);
    grid.read(5 * CHUNK, &mut part).unwrap();
    assert!(part == whole[5 * MIB..][..MIB + 9]);
    for offset in [1, 7 * CHUNK, u64::MAX - CHUNK + 1] {
        assert!(matches!(grid.read(offset, &mut part), Err(CheckpointError::Invalid { .. })));
    }
}

#[test]
fn a_chunk_that_is_half_noise_is_still_compressed() {
    let (_home, store) = new_store();
    let halves = [noise(1, MIB / 2), vec![0; MIB / 2]].concat();
    let checkpoint = save(&store, &[("halves", &halves)]);
    assert!(checkpoint.summary().stored_bytes < CHUNK * 6 / 10);
    assert!(content(&checkpoint, "halves") == halves);
}

#[test]
fn misplaced_repeated_and_missing_chunks_are_refused() {
    let (_home, store) = new_store();
    let mut writer = store.begin().unwrap();
    let blob = writer.add_blob("grid", CHUNK + 4);
    writer.write(blob, CHUNK, b"tail").unwrap();
    for (offset, data) in [(0, "part"), (1, ""), (CHUNK, "longer"), (CHUNK, "tail"), (u64::MAX, "x")] {
        assert!(matches!(writer.write(blob, offset, data.as_bytes()), Err(CheckpointError::Invalid { .. })));
    }
    assert!(commit(writer).unwrap_err().to_string().contains("\"grid\" was never written"));
    assert!(files(&store).is_empty());
}

#[test]
fn what_could_not_be_read_back_is_not_published() {
    let (_home, store) = new_store();
    let too_deep = (0..200).fold(json!(0), |inner, _| json!([inner]));
    assert!(store.begin().unwrap().commit(Summary::default(), &too_deep, &|| Ok(())).is_err());
    assert!(files(&store).is_empty());
}

#[test]
fn a_full_disk_is_named_and_leaves_nothing_behind() {
    let (_home, store) = new_store();
    save_sample(&store);
    let mut writer = store.begin().unwrap();
    let roomy =
        std::mem::replace(&mut writer.packs[0].file, File::options().write(true).open("/dev/full").unwrap());
    let blob = writer.add_blob("grid", 100);
    let message = writer.write(blob, 0, &noise(2, 100)).unwrap_err().to_string();
    assert!(message.contains("No space left") && message.contains(store.folder().to_str().unwrap()));

    writer.packs[0].file = roomy;
    assert!(writer.write(blob, 0, &noise(2, 100)).is_err(), "the lost chunk must not pass for a stored twin");
    assert_eq!(commit(writer).unwrap_err().to_string(), message);
    assert_eq!(files(&store), ["1.manifest", "1.pack"]);
}

#[test]
fn the_fence_comes_after_writing_and_before_publishing() {
    let (_home, store) = new_store();
    let fence = || {
        assert_eq!(files(&store), ["1.draft", "1.pack"]);
        Err(OwnershipError::Superseded { folder: "run".into() })
    };
    let refused = store.begin().unwrap().commit(Summary::default(), &json!(null), &fence);
    assert!(matches!(refused, Err(CheckpointError::Ownership(OwnershipError::Superseded { .. }))));
    assert!(files(&store).is_empty());
}

#[test]
fn a_published_manifest_is_never_overwritten() {
    let (_home, store) = new_store();
    let writer = store.begin().unwrap();
    fs::write(store.path(1, Kind::Manifest), "a rival's").unwrap();
    assert!(commit(writer).is_err());
    assert_eq!(fs::read(store.path(1, Kind::Manifest)).unwrap(), b"a rival's");
}

#[test]
fn there_is_one_writer_at_a_time() {
    let (_home, store) = new_store();
    let mut first = store.begin().unwrap();
    fill(&mut first, &[("a", b"text")]);
    assert!(matches!(store.begin(), Err(CheckpointError::Busy { .. })));
    commit(first).unwrap().verify().unwrap();
}

#[test]
fn leftovers_are_swept_by_the_next_writer() {
    let (_home, store) = new_store();
    save_sample(&store);
    for (id, kind) in [(1, Kind::Pack as fn(_) -> _), (2, Kind::Pack), (2, Kind::Draft)] {
        fs::write(store.path(id, kind("leftover".into())), "half").unwrap();
    }
    assert_eq!(store.ids().unwrap(), [1]);
    save_sample(&store);
    assert_eq!(files(&store), ["1.manifest", "1.pack", "3.manifest", "3.pack"]);
    assert_is_sample(&store.open(1).unwrap());
}

/// Runs itself as the victim, which writes and prunes until it is killed.
#[test]
fn a_kill_at_any_instant_leaves_every_listed_checkpoint_intact() {
    const VICTIM: &str = "CLFERRY_TEST_VICTIM_STORE";
    if let Some(folder) = std::env::var_os(VICTIM) {
        let store = Store::at(folder.into());
        for _ in 0..10_000 {
            save_sample(&store);
            store.retain(1).unwrap();
        }
        return;
    }
    let (_home, store) = new_store();
    let newest = || store.ids().unwrap().last().copied();
    for round in 0..25 {
        let before = newest();
        let mut victim = Command::new(std::env::current_exe().unwrap())
            .arg("a_kill_at_any_instant_leaves_every_listed_checkpoint_intact")
            .env(VICTIM, store.folder())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        while newest() <= before {
            assert_eq!(victim.try_wait().unwrap(), None);
            thread::sleep(Duration::from_millis(1));
        }
        thread::sleep(Duration::from_micros(round * 317));
        victim.kill().unwrap();
        victim.wait().unwrap();
        assert!(newest() > before);
        store.ids().unwrap().into_iter().for_each(|id| assert_is_sample(&store.open(id).unwrap()));
    }
    let last = save_sample(&store).summary().id;
    store.retain(1).unwrap();
    assert_eq!(files(&store), [format!("{last}.manifest"), format!("{last}.pack")]);
}
