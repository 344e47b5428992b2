use super::*;

const PART: usize = 1000;

/// Saves a blob of noise for each seed, with the seed as its version. Also gives how many were asked for.
fn save_seeds(store: &Store, seeds: &[u64]) -> (Checkpoint, usize) {
    let (mut writer, mut asked) = (store.begin().unwrap(), 0);
    for (index, &seed) in seeds.iter().enumerate() {
        if let Some(blob) = writer.add_version(&index.to_string(), PART as u64, seed) {
            writer.write(blob, 0, &noise(seed, PART)).unwrap();
            asked += 1;
        }
    }
    let checkpoint = commit(writer).unwrap();
    assert_holds(&checkpoint, seeds);
    (checkpoint, asked)
}

fn assert_holds(checkpoint: &Checkpoint, seeds: &[u64]) {
    for (index, &seed) in seeds.iter().enumerate() {
        assert!(content(checkpoint, &index.to_string()) == noise(seed, PART));
    }
}

/// How many parts were asked for, and how many were stored.
fn cost(store: &Store, seeds: &[u64]) -> (usize, usize) {
    let (checkpoint, asked) = save_seeds(store, seeds);
    (asked, checkpoint.summary().stored_bytes as usize / PART)
}

fn parts_on_disk(store: &Store) -> usize {
    let files = fs::read_dir(store.folder()).unwrap().map(|entry| entry.unwrap().path());
    let packs = files.filter(|path| path.extension().unwrap() == "pack");
    packs.map(|pack| fs::metadata(pack).unwrap().len() as usize / PART).sum()
}

#[test]
fn only_what_has_changed_is_asked_for_and_only_what_is_new_is_stored() {
    let (_home, store) = new_store();
    assert_eq!(cost(&store, &[1, 2, 3]), (3, 3));
    assert_eq!(cost(&store, &[1, 2, 3]), (0, 0));
    assert_eq!(cost(&store, &[1, 2, 4]), (1, 1));
    assert_eq!(cost(&store, &[2, 1, 3]), (3, 0));
    let after_restart = Store::at(store.folder().to_owned());
    assert_eq!(cost(&after_restart, &[2, 1, 5]), (3, 1));
    assert_eq!(cost(&after_restart, &[2, 1, 5]), (0, 0));
}

#[test]
fn a_checkpoint_that_was_not_published_vouches_for_nothing() {
    let (_home, store) = new_store();
    save_seeds(&store, &[1]);
    assert!(store.begin().unwrap().add_version("0", PART as u64, 2).is_some());
    assert_eq!(cost(&store, &[2]), (1, 1));
}

#[test]
fn damage_is_never_inherited() {
    let harms: [fn(&Store, &Path); 4] = [
        |_, pack| edit_file(pack, |bytes| bytes[PART] ^= 1),
        |_, pack| edit_file(pack, |bytes| bytes.truncate(PART)),
        |_, pack| fs::remove_file(pack).unwrap(),
        |store, _| (1..=2).for_each(|id| store.mark_damaged(id).unwrap()),
    ];
    for (harm, stored) in harms.into_iter().zip([1, 3, 3, 3]) {
        let (_home, store) = new_store();
        let pack = save_seeds(&store, &[1, 2, 3]).0.files().remove(1);
        save_seeds(&store, &[1, 2, 3]);
        // A file's times move in ticks of up to 10 ms.
        std::thread::sleep(std::time::Duration::from_millis(20));
        harm(&store, &pack);
        assert_eq!(cost(&store, &[1, 2, 3]), (3, stored));
        assert!((1..=2).all(|id| store.open(id).unwrap_err().is_damage()));
    }
}

#[test]
fn what_lasts_leaves_a_mostly_dead_pack_once() {
    let (_home, store) = new_store();
    let mut stored = Vec::new();
    for turn in 1..=8 {
        stored.push(cost(&store, &[0, turn * 10, turn * 10 + 1, turn * 10 + 2]).1);
        store.retain(1).unwrap();
    }
    assert_eq!(stored, [4, 3, 4, 3, 3, 3, 3, 3]);
    assert_eq!(parts_on_disk(&store), 4);
}

#[test]
fn a_store_stays_bounded_and_whole_whatever_changes_and_is_removed() {
    let (_home, store) = new_store();
    let (mut seeds, mut history) = (Vec::from_iter(0..48), Vec::new());
    for (turn, dice) in (1..).zip(noise(7, 3 * 90).chunks(3)) {
        let first = usize::from(dice[0]) % seeds.len();
        let count = if turn > 60 { usize::from(dice[1]) % 24 } else { 0 };
        let changed = (first..first + count).chain([turn as usize]).map(|index| index % 48);
        changed.for_each(|index| seeds[index] = turn * 100 + index as u64);
        let (checkpoint, _) = save_seeds(&store, &seeds);
        assert!(checkpoint.files().len() <= 3 + base::MOST_SHARED_PACKS);
        history.push(seeds.clone());
        store.retain(2).unwrap();
        if dice[2] < 40 {
            store.remove(store.ids().unwrap()[usize::from(dice[2]) % store.ids().unwrap().len()]).unwrap();
        }
        for id in store.ids().unwrap() {
            assert_holds(&store.open(id).unwrap(), &history[id as usize - 1]);
        }
        assert!(parts_on_disk(&store) <= 4 * seeds.len());
    }
}

#[test]
fn removing_its_base_spares_a_checkpoint_being_written_with_or_without_the_lock() {
    for lock_reaches in [true, false] {
        let (_home, store) = new_store();
        save_seeds(&store, &[1]);
        let mut writer = store.begin().unwrap();
        assert_eq!(writer.add_version("0", PART as u64, 1), None);
        if !lock_reaches {
            fs::remove_file(store.folder().join(listing::LOCK_FILE)).unwrap();
        }
        store.remove(1).unwrap();
        commit(writer).unwrap();
        store.retain(1).unwrap();
        assert_holds(&store.open(2).unwrap(), &[1]);
    }
}
