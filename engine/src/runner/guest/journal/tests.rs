use std::io::Write;

use clferry_mutation::try_inputs;
use clferry_protocol::{AllocationId, Arg, Range, View};

use super::*;

const LIMIT: u64 = 1 << 16;
const VIEW: View = View { allocation: AllocationId(3), offset: 0, size: 4 };

fn effects() -> [Effect<'static>; 7] {
    let range = Range { dimensions: 1, offset: [0; 3], global: [8, 1, 1], local: Some([4, 1, 1]) };
    let args = vec![Arg::Value(vec![1; 4]), Arg::Buffer(VIEW), Arg::Local(64)].into();
    [
        Effect::Allocate { size: 4, allocation: Some(VIEW.allocation) },
        Effect::Write { to: VIEW },
        Effect::Launch { kernel: "step".into(), code: [9; 16], range, args },
        Effect::Read { from: VIEW },
        Effect::Fill { to: VIEW, pattern: vec![7; 2].into() },
        Effect::Copy { from: VIEW, to: VIEW },
        Effect::Timed,
    ]
}

fn stored(journal: &Journal) -> [Vec<u8>; 3] {
    let Tapes { commands, outcomes, data } = journal.tapes.as_ref().unwrap();
    [commands, outcomes, data].map(|tape| tape.excerpt().to_vec())
}

/// Asks for all of `effects` again.
fn replay(blobs: [Vec<u8>; 3], effects: &[Effect]) -> Result<Journal, ProgramError> {
    let [commands, outcomes, data] = blobs.map(|bytes| {
        let mut tape = blank(LIMIT).unwrap();
        tape.append(bytes.len() as u64, |mut room| room.write_all(&bytes)).unwrap().unwrap();
        tape
    });
    let mut journal =
        Journal::replaying(LIMIT, Tapes { commands, outcomes, data }, effects.len() as u64, &[])?;
    for effect in effects {
        let (_, Fate::Replayed(past)) = journal.enter(effect)? else { panic!("{effect} runs again") };
        if let Effect::Read { from } = effect {
            assert!(past.bytes(from.size)?.is_none_or(|bytes| bytes.len() as u64 == from.size));
        }
    }
    Ok(journal)
}

#[test]
fn a_damaged_journal_is_refused_or_can_be_carried_on() {
    let mut journal = Journal::new(LIMIT).unwrap();
    effects().iter().for_each(|effect| _ = journal.enter(effect).unwrap());
    journal.note(1, Outcome::Written(u128::MAX));
    journal.note_read(3, VIEW.size, |mut room| room.write_all(b"read")).unwrap();
    journal.note(6, Outcome::Timed(Times { queued: 1, submitted: 2, started: 3, ended: 4 }));
    let (valid, later) = (stored(&journal), Effect::Read { from: VIEW.slice(0, 2) });
    try_inputs(500, |mutator| {
        let mut blobs = valid.clone();
        let damaged = mutator.below(blobs.len());
        mutator.bytes(&mut blobs[damaged]);
        let Ok(mut journal) = replay(blobs, &effects()) else { return false };
        assert!(matches!(journal.enter(&later), Ok((7, Fate::Live))));
        replay(stored(&journal), &[&effects()[..], std::slice::from_ref(&later)].concat()).unwrap();
        true
    });
}
