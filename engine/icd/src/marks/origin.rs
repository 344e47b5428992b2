//! How an object of the set-up is known again when the set-up is repeated.
//!
//! Most are known by their place in the order of creation. Programs and kernels are known by their code instead,
//! because how many a program makes can depend on its cache of binaries.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::api::buffer::Buffer;
use crate::api::program::Program;
use crate::state::State;
use crate::table::{Entry, Object, Table};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    likeness: Vec<u8>,
    /// Which it was of those that were alike at the end of the set-up.
    rank: u64,
    /// How many those were. If that differs, no rank can be trusted.
    alike: u64,
}

/// Buffers and sub-buffers that have been made, released or not.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    count: u64,
    bytes: u64,
    digest: u64,
}

impl Tally {
    pub fn add(&mut self, buffer: &Buffer) {
        const FNV_PRIME: u64 = 0x100_0000_01b3;
        let facts = [buffer.view.allocation.0.into(), buffer.view.offset, buffer.view.size, buffer.flags];
        for byte in facts.map(u64::to_le_bytes).as_flattened() {
            self.digest = (self.digest ^ u64::from(*byte)).wrapping_mul(FNV_PRIME);
        }
        self.count = self.count.saturating_add(1);
        self.bytes = self.bytes.saturating_add(buffer.view.size);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} with {} bytes in all", self.count, self.bytes)
    }
}

/// The identities of its kernels, for each device.
pub fn code_of(program: &Program) -> Vec<Vec<[u8; 32]>> {
    let kernels = program.builds.iter().map(|build| build.code.iter().flat_map(|code| &code.kernels));
    kernels.map(|kernels| kernels.map(|kernel| kernel.identity).collect()).collect()
}

pub fn end_set_up(state: &mut State) {
    state.marks.set_up = Some(state.marks.made);
    let State { contexts, queues, buffers, programs, kernels, events, .. } = state;
    assign(contexts, |it| (it.number, Vec::from_iter(it.devices.iter().map(|device| device.slot.0))));
    let context = |id| contexts.get(id).map_or(0, |context| context.number);
    assign(queues, |it| (it.number, context(it.place.context), it.place.device.slot.0));
    assign(buffers, |it| it.number);
    assign(programs, |it| (context(it.context), code_of(it)));
    assign(kernels, |it| (context(it.context), it.name.to_string(), it.info().identity));
    assign(events, |it| (it.number, context(it.context), it.kind));
    for mapping in buffers.entries_mut().flat_map(|buffer| &mut buffer.mappings) {
        mapping.is_of_set_up = true;
    }
}

fn assign<T: Object, L: Serialize>(table: &mut Table<T>, likeness: impl Fn(&Entry<T>) -> L) {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (id, entry) in table.iter() {
        groups.entry(postcard::to_allocvec(&likeness(entry)).unwrap_or_default()).or_default().push(id);
    }
    for (likeness, ids) in groups {
        for (rank, &id) in (0..).zip(&ids) {
            let origin = Origin { likeness: likeness.clone(), rank, alike: ids.len() as u64 };
            table.get_mut(id).into_iter().for_each(|entry| entry.origin = Some(origin.clone()));
        }
    }
}
