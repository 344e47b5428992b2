use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::sync::Arc;
use std::thread;

use nix::errno::Errno;
use nix::sys::uio::RemoteIoVec;

use super::*;
use crate::wire::{Answer, Ask, Host, Ticket};

fn pair() -> (Arc<Client>, Peer, Doorbell) {
    let folder = tempfile::tempdir().unwrap();
    let listener =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(folder.path().to_str().unwrap()).unwrap())
            .unwrap();
    let greeter = thread::spawn(move || Peer::greet(listener.accept().unwrap().0).unwrap());
    let client = Arc::new(Client::connect(folder.path()).unwrap());
    let attendant = client.clone();
    thread::spawn(move || attendant.attend());
    let (peer, doorbell) = greeter.join().unwrap();
    (client, peer, doorbell)
}

#[test]
fn messages_longer_than_the_ring_reach_a_run_that_sleeps() {
    let (client, mut peer, mut doorbell) = pair();
    let lengths = [0, 1, 300_000, 17, 3_000_000, 5];
    let program = thread::spawn(move || {
        for length in lengths {
            client.send(&(Ticket(length), Ask::Notice("x".repeat(length as usize)))).unwrap();
        }
        lengths.map(|_| client.wait(true, || client.receive().unwrap()).unwrap().0.0)
    });
    for length in lengths {
        let request = loop {
            match peer.receive().unwrap() {
                Some(request) => break request,
                None => assert!(peer.doze() || doorbell.wait()),
            }
        };
        assert_eq!(request, (Ticket(length), Ask::Notice("x".repeat(length as usize))));
        peer.reply(&(request.0, Answer::Done));
        peer.flush();
    }
    assert_eq!(program.join().unwrap(), lengths);
}

#[test]
fn a_wait_ends_when_the_run_is_gone() {
    let (client, peer, _doorbell) = pair();
    let waiter = thread::spawn(move || client.wait(true, || None::<()>));
    drop(peer);
    assert_eq!(waiter.join().unwrap(), Err(Lost));
}

#[test]
fn memory_is_reached_directly_and_by_the_relay() {
    let (_client, peer, _doorbell) = pair();
    let mut theirs = Vec::from_iter(0..=255u8);
    let address = theirs.as_mut_ptr().expose_provenance();
    let host =
        Host { address: address as u64, row_bytes: 2, rows: 3, row_pitch: 10, slices: 1, slice_pitch: 0 };
    let mut ours = [0; 5];
    peer.memory.write(host, 2, &[77]).unwrap();
    peer.memory.read(host, 1, &mut ours).unwrap();
    assert_eq!(ours, [1, 77, 11, 20, 21]);
    assert_eq!(peer.memory.read(Host::contiguous(8, 5), 0, &mut ours), Err(Errno::EFAULT));

    let runs = [RemoteIoVec { base: address + 9, len: 2 }, RemoteIoVec { base: address + 100, len: 3 }];
    let absent = [RemoteIoVec { base: 8, len: 1 << 20 }];
    assert_eq!(peer.memory.write_by_relay(&absent, &vec![1; 1 << 20]), Err(Errno::EFAULT));
    assert_eq!(peer.memory.read_by_relay(&absent, &mut vec![0; 1 << 20]), Err(Errno::EFAULT));
    assert_eq!(peer.memory.write_by_relay(&runs[1..], &[7, 8, 9]), Ok(3));
    assert_eq!(peer.memory.read_by_relay(&runs, &mut ours), Ok(5));
    assert_eq!(ours, [9, 77, 7, 8, 9]);
}
