use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::thread;

use super::*;

#[test]
fn an_export_stands_alone_and_exports_to_the_same_bytes() {
    let (home, store) = new_store();
    let (path, original) = (home.path().join("copy"), save_sample(&store));
    let size = original.export_to(&path).unwrap();
    store.remove_all().unwrap();

    let copy = Checkpoint::open_file(&path).unwrap();
    assert_is_sample(&copy);
    assert_eq!((copy.summary(), copy.files()), (original.summary(), vec![path.clone()]));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    let mut stream = Vec::new();
    assert_eq!(copy.export(&mut stream).unwrap(), size);
    assert_eq!(stream, fs::read(&path).unwrap());
    assert_eq!(stream.len() as u64, size);
}

#[test]
fn a_checkpoint_without_stored_data_exports() {
    let (home, store) = new_store();
    let path = home.path().join("copy");
    save(&store, &[("zero", &[0; 9])]).export_to(&path).unwrap();
    let copy = Checkpoint::open_file(&path).unwrap();
    copy.verify().unwrap();
    assert_eq!(content(&copy, "zero"), [0; 9]);
}

#[test]
fn links_and_pipes_are_written_through_and_stay_what_they_are() {
    let (home, store) = new_store();
    let checkpoint = save_sample(&store);
    let [target, link, pipe] = ["target", "link", "pipe"].map(|name| home.path().join(name));
    symlink("target", &link).unwrap();
    checkpoint.export_to(&link).unwrap();
    assert_is_sample(&Checkpoint::open_file(&target).unwrap());
    fs::write(&target, "old").unwrap();
    checkpoint.export_to(&link).unwrap();
    assert_is_sample(&Checkpoint::open_file(&target).unwrap());
    assert!(link.is_symlink());

    nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| checkpoint.export_to(&pipe).unwrap());
        assert_eq!(fs::read(&pipe).unwrap(), fs::read(&target).unwrap());
    });
    assert!(fs::metadata(&pipe).unwrap().file_type().is_fifo());
    assert!(matches!(Checkpoint::open_file(&pipe), Err(CheckpointError::NotACheckpoint { .. })));
}

#[test]
fn a_stream_that_ends_early_is_an_error() {
    let (_home, store) = new_store();
    let refused = save_sample(&store).export(&mut &mut [0; 64][..]);
    assert!(matches!(refused, Err(CheckpointError::Stream { .. })));
}

#[test]
fn a_stream_is_spooled_only_if_it_begins_like_a_checkpoint() {
    let (_home, store) = new_store();
    let (mut stream, mut whole) = (Vec::new(), Vec::new());
    save_sample(&store).export(&mut stream).unwrap();
    spool(&stream[..], &mut whole).unwrap();
    assert_eq!(whole, stream);

    let past_the_limit = manifest::Header { version: 1, index_bytes: 0, table_bytes: 1 << 30 }.encode();
    for (start, refusal) in [(Vec::new(), "not a clferry checkpoint"), (past_the_limit, "is impossible")] {
        let file = tempfile::NamedTempFile::new().unwrap();
        spool(start.chain(io::repeat(b'y').take(CHUNK)), &file).unwrap();
        assert_eq!(fs::metadata(&file).unwrap().len(), 32);
        assert!(Checkpoint::open_file(file.path()).unwrap_err().to_string().ends_with(refusal));
    }
}
