//! Frames that a wild pointer in the program has hit.

use std::fmt::Debug;

use clferry_mutation::try_inputs;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::frames::{Frames, Malformed};
use super::shared::{Ring, Shared};
use crate::wire::*;
use crate::{AllocationId, Arg, DeviceSlot, Launch, ProgramId, Range, View, Work};

/// Gives the ring the bytes in pieces of this size, and takes messages as soon as they are whole.
fn receive<T: DeserializeOwned>(ring: &Ring, bytes: &[u8], piece: usize) -> Result<Vec<T>, Malformed> {
    let (mut frames, mut messages) = (Frames::default(), Vec::new());
    for piece in bytes.chunks(piece) {
        assert_eq!(ring.put(piece), piece.len());
        while let Some(message) = frames.next(ring, || {})? {
            messages.push(message);
        }
    }
    Ok(messages)
}

fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_le_bytes(), body].concat()
}

fn try_messages<T: Serialize + DeserializeOwned + PartialEq + Debug>(valid: &[T], inspect: fn(&T)) {
    let bodies = Vec::from_iter(valid.iter().map(|message| postcard::to_allocvec(message).unwrap()));
    try_inputs(500, |mutator| {
        let mut bytes = mutator.pick(&bodies).clone();
        // Damage to the length mostly hides the rest.
        if mutator.below(4) == 0 {
            bytes = framed(&bytes).repeat(3);
            mutator.bytes(&mut bytes);
        } else {
            mutator.bytes(&mut bytes);
            bytes = framed(&bytes);
        }
        let (shared, _file) = Shared::create().unwrap();
        let messages = receive::<T>(&shared.requests, &bytes, bytes.len().max(1));
        assert_eq!(receive(&shared.replies, &bytes, 1 + mutator.below(9)), messages);
        messages.iter().flatten().for_each(inspect);
        messages.is_ok()
    });
}

#[test]
fn a_damaged_request_is_refused_or_whole() {
    let (view, device) = (View::whole(AllocationId(1), 16), DeviceSlot::HOME);
    let host = Host { address: 1000, row_bytes: 4, rows: 2, row_pitch: 10, slices: 2, slice_pitch: 100 };
    let range = Range { dimensions: 2, offset: [0; 3], global: [8, 8, 1], local: Some([4, 4, 1]) };
    let args = vec![Arg::Value(vec![1; 4]), Arg::Buffer(view), Arg::Local(64)];
    let launch = Launch { program: ProgramId(1), kernel: "step".into(), range, args };
    let enqueue = |action| Ask::Enqueue(Enqueued { device, after: vec![Ticket(1)], is_timed: true, action });
    let asks = [
        Ask::Allocate { buffer: view.allocation, size: 16, device },
        Ask::Build(Build::Link { binaries: vec![vec![1, 2], vec![3]], options: "-create-library".into() }),
        Ask::Build(Build::Source {
            source: "kernel".into(),
            options: "-w".into(),
            folder: b"/".into(),
            headers: vec![("a.h".into(), "int a;".into())],
            only_compile: true,
        }),
        Ask::Mark { state: host },
        enqueue(Action::Write { to: view, from: host }),
        enqueue(Action::Work(Work::Fill { to: view, pattern: vec![7; 4] })),
        enqueue(Action::Work(Work::Launch(launch))),
    ];
    try_messages(&asks.map(|ask| (Ticket(2), ask)), |(_, ask)| {
        if let Ask::Mark { state: host }
        | Ask::Enqueue(Enqueued { action: Action::Write { from: host, .. }, .. }) = ask
        {
            let covered: u64 = host.runs(0, 64).map(|(_, length)| length).sum();
            assert_eq!(covered, host.bytes().unwrap_or_default().min(64));
        }
    });
}

#[test]
fn a_damaged_reply_is_refused_or_whole() {
    let kernel = KernelInfo {
        name: "step".into(),
        identity: [5; 32],
        params: Vec::new(),
        required_group: Some([8, 1, 1]),
        attributes: String::new(),
        local_memory_bytes: 0,
        private_memory_bytes: 0,
    };
    let built = Built { binary: vec![1; 9], log: "fine".into(), program: None, kernels: vec![kernel] };
    let answers = [
        Answer::Built(Ok(built)),
        Answer::Built(Err(BuildFailure::Rejected { log: "no".into() })),
        Answer::Devices(Vec::new()),
        Answer::Ended(Times::default()),
    ];
    try_messages(&answers.map(|answer| (Ticket(2), answer)), |_| {});
}

#[test]
fn a_length_past_the_limit_is_refused_before_the_rest_comes() {
    let (shared, _file) = Shared::create().unwrap();
    let announce = |length: u32| receive::<Request>(&shared.requests, &length.to_le_bytes(), 4);
    assert_eq!([announce(256 << 20), announce((256 << 20) + 1)], [Ok(Vec::new()), Err(Malformed)]);
}

/// Otherwise a length that has grown would swallow the messages after it, and their askers would wait for ever.
#[test]
fn a_frame_holds_one_message_and_no_more() {
    let (shared, _file) = Shared::create().unwrap();
    let body = postcard::to_allocvec(&(Ticket(1), Ask::Devices)).unwrap();
    let swallowing = framed(&[body.clone(), framed(&body)].concat());
    assert_eq!(receive::<Request>(&shared.requests, &swallowing, 64), Err(Malformed));
}
