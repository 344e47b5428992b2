use std::io::BufReader;

use clferry_mutation::try_inputs;
use serde_json::{Value, json};

use super::*;

/// Damages one of the messages. What is still taken must come through another hop as it is.
fn try_messages<T: Serialize + DeserializeOwned>(valid: &[Value]) {
    let line_of = |message: &T| {
        let mut line = Vec::new();
        send(&mut line, message).unwrap();
        line
    };
    valid.iter().for_each(|message| drop(T::deserialize(message).unwrap()));
    try_inputs(300, |mutator| {
        let (mut message, in_bytes) = (mutator.pick(valid).clone(), mutator.below(3) == 0);
        if !in_bytes {
            mutator.json(&mut message);
        }
        let mut line = format!("{message}\n").into_bytes();
        if in_bytes {
            mutator.bytes(&mut line);
        }
        let Ok(sent) = receive(&mut &line[..]).map(|taken| line_of(&taken)) else { return false };
        assert_eq!(line_of(&receive(&mut &sent[..]).unwrap()), sent);
        true
    });
}

#[test]
fn a_damaged_request_is_refused_or_whole() {
    try_messages::<Request>(&[
        json!({"request": "pause"}),
        json!({"request": "migrate_from", "from": "a", "uuid": "b"}),
        json!({"request": "migrate_rank", "rank": 1, "device": "gpu:0"}),
        json!({"request": "hold", "at": 0.25, "then": null}),
    ]);
}

#[test]
fn a_damaged_answer_is_refused_or_whole() {
    let device = crate::device::DeviceInfo::default();
    let migrated =
        json!({"reply": "migrated", "from": "a", "to": "b", "pause_s": 0.5, "bytes": 9, "device": device});
    try_messages::<Answer>(&[
        json!({"ok": migrated}),
        json!(Answer::Ok(Reply::Checkpointed(Summary::default()))),
        json!(Answer::Busy(Activity::default())),
        json!({"refused": MIGRATING}),
    ]);
}

#[test]
fn an_endless_line_is_refused_at_the_limit() {
    let mut endless = BufReader::new(br#"{"request": "stop"}"#.chain(io::repeat(b' ')));
    assert_eq!(receive::<Request>(&mut endless).unwrap_err().to_string(), "the message is longer than 1 MiB");
}

#[test]
fn a_connection_that_ends_without_a_message_is_not_called_bad_json() {
    assert_eq!(receive::<Answer>(&mut io::empty()).unwrap_err().to_string(), "the connection was closed");
}
