//! A program's binary: its kind's magic, a checksum, and the source and options of each unit as JSON.

use blake3::OUT_LEN;
use clferry_protocol::Program;
use clferry_protocol::wire::{BinaryKind, BuildFailure};

pub fn write(kind: BinaryKind, units: &[Program]) -> Vec<u8> {
    seal(kind, &serde_json::json!(units).to_string())
}

pub fn seal(kind: BinaryKind, body: &str) -> Vec<u8> {
    [kind.magic(), blake3::hash(body.as_bytes()).as_bytes(), body.as_bytes()].concat()
}

pub fn read(binary: &[u8]) -> Result<Vec<Program>, BuildFailure> {
    let units = BinaryKind::of(binary).and_then(|kind| {
        let (sum, body) = binary[kind.magic().len()..].split_first_chunk::<OUT_LEN>()?;
        serde_json::from_slice(Some(body).filter(|body| blake3::hash(body) == *sum)?).ok()
    });
    units.ok_or(BuildFailure::Binary)
}
