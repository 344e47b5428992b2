//! The kernel's side of [the contract](super::abi): the gate, polls, slots and votes.

use super::abi::{self, ENTRIES_AT, Entry, STOP_AT};

use crate::ir::{
    Binary, Block, Cast, Compare, Edge, Elem, End, Function, Global, GlobalId, Module, Op, Query, Space, Ty,
    Value,
};
use crate::pass::edit::{Builder, add_kernel_param};
use crate::pass::ssa::Variables;

/// What the gate tells a group that is not to run. Any other verdict is the group's station.
const SKIP: u64 = 0;
pub const FRESH: u64 = abi::FRESH as u64;

/// From one slot that is tried to the next. A large prime gets to every slot, and soon out of a row of taken ones.
const LEAP: u64 = 2_654_435_761;

/// The kernel's own variables in local memory.
#[derive(Clone, Copy)]
pub struct Words {
    verdict: GlobalId,
    /// 1 plus the group's slot, once one of its work-items has stopped.
    vote: GlobalId,
    /// 1 plus the work-item that saves what the group shares.
    elected: GlobalId,
}

impl Words {
    pub fn add_to(module: &mut Module) -> Self {
        let [verdict, vote, elected] = ["verdict", "vote", "elected"].map(|name| {
            let (bytes, addresses) = Default::default();
            module.globals.push(Global {
                name: name.into(),
                space: Space::Local,
                size: 4,
                align: 4,
                bytes,
                addresses,
            })
        });
        Self { verdict, vote, elected }
    }
}

/// What a work-item knows once it is through the gate.
#[derive(Clone, Copy)]
pub struct Protocol {
    words: Words,
    control: Value,
    slots: Value,
    slot_count: Value,
    slot_bytes: u64,
    budget: Value,
    /// A variable: the marks passed in this slice.
    marks: Value,
    pub verdict: Value,
    pub group: Value,
    /// The group's slot if it was resumed. Or else where the search for one begins, modulo their number.
    pub home: Value,
    /// Within the group.
    pub item: Value,
}

impl Protocol {
    /// Writes the gate. One work-item looks whether groups are to stop, so that a group starts whole or not at all.
    pub fn enter(
        builder: &mut Builder,
        variables: &mut Variables,
        words: Words,
        (local, slot_bytes): ([u64; 3], u64),
        resumes: bool,
    ) -> Self {
        let kernel: &mut Function = builder.function;
        let slice = add_kernel_param(kernel, "slice", Ty { elem: Elem::I32, lanes: 4 });
        let [control, slots] =
            ["control", "slots"].map(|name| add_kernel_param(kernel, name, Ty::ptr(Space::Global)));
        let [queued, first_fresh, slot_count, budget] =
            [0, 1, 2, 3].map(|lane| builder.emit(Op::Extract(lane), &[slice], Ty::I32));
        let zero = builder.word(0);
        let (queued, turn) = (if resumes { queued } else { zero }, query(builder, Query::GroupId, 0));
        let is_queued =
            if resumes { builder.compare(Compare::ULt, turn, queued) } else { builder.constant(0, Ty::BOOL) };
        let fresh = builder.binary(Binary::Sub, turn, queued);
        let item = (0..3).rev().filter(|&axis| local[usize::from(axis)] > 1).fold(zero, |outer, axis| {
            let rows = builder.with_constant(Binary::Mul, outer, local[usize::from(axis)]);
            let id = query(builder, Query::LocalId, axis);
            builder.binary(Binary::Add, rows, id)
        });
        let [marks, group, home] = [(); 3].map(|()| builder.word(0));
        let mut this = Self {
            words,
            control,
            slots,
            slot_count,
            slot_bytes,
            budget,
            marks,
            verdict: zero,
            group,
            home,
            item,
        };
        [marks, group, home].into_iter().for_each(|name| variables.assign(name, name));

        let is_first = builder.equals(item, 0);
        builder.when(is_first, |builder| this.decide(builder, (turn, is_queued, fresh)));
        builder.barrier(resumes);
        this.verdict = read(builder, words.verdict);
        let is_skipped = builder.equals(this.verdict, SKIP);
        let leave = builder.fork(is_skipped);
        builder.function.blocks[leave].end = End::Return(None);

        for name in [group, home] {
            variables.assign(name, builder.binary(Binary::Add, first_fresh, fresh));
        }
        builder.when(is_queued, |builder| {
            for (name, field) in [(group, Entry::QUEUED_GROUP), (home, Entry::QUEUED_SLOT)] {
                let at = this.entry(builder, turn, field);
                variables.assign(name, builder.load(at, Elem::I32));
            }
        });
        this
    }

    fn decide(&self, builder: &mut Builder, (turn, is_queued, fresh): (Value, Value, Value)) {
        let zero = builder.word(0);
        [self.words.vote, self.words.elected].into_iter().for_each(|word| write(builder, word, zero));
        let may_run = self.may_run(builder);
        let verdict = builder.cast(Cast::ZExt, may_run, Ty::I32);
        write(builder, self.words.verdict, verdict);

        let resumes = builder.binary(Binary::And, may_run, is_queued);
        builder.when(resumes, |builder| {
            let queued = self.entry(builder, turn, Entry::QUEUED_SLOT);
            let slot = builder.load(queued, Elem::I32);
            let at = self.entry(builder, slot, Entry::STATION);
            let station = builder.load(at, Elem::I32);
            write(builder, self.words.verdict, station);
            builder.store(at, zero);
        });
        let is_accounted = builder.binary(Binary::Or, may_run, is_queued);
        let is_left_out = builder.with_constant(Binary::Xor, is_accounted, 1);
        builder.when(is_left_out, |builder| {
            let (bytes, yes) =
                (self.entry(builder, self.slot_count, 0), builder.constant(1, Ty::scalar(Elem::I8)));
            let at = builder.index(bytes, fresh, 1);
            builder.store(at, yes);
        });
    }

    /// Takes `go_on` unless groups are to stop and there is a slot for this one, which it gives.
    pub fn poll(
        &self,
        builder: &mut Builder,
        variables: &mut Variables,
        station: u64,
        go_on: Block,
    ) -> Value {
        variables.assign(self.marks, builder.with_constant(Binary::Add, self.marks, 1));
        let is_spent = builder.compare(Compare::ULe, self.budget, self.marks);
        builder.when(is_spent, |builder| {
            let (stop, yes) = (builder.advance(self.control, STOP_AT), builder.word(1));
            claim(builder, stop, yes);
        });
        let may_run = self.may_run(builder);
        builder.leave_if(may_run, Edge::to(go_on));

        let slot = self.find_slot(builder, go_on);
        let station = builder.word(station);
        for (field, value) in [(Entry::STATION, station), (Entry::MARKS, self.marks)] {
            let at = self.entry(builder, slot, field);
            claim(builder, at, value);
        }
        slot
    }

    /// Open addressing. No slot is released during a slice, so all work-items of a group find the same one, or none.
    fn find_slot(&self, builder: &mut Builder, none: Block) -> Value {
        let (owner, zero) = (builder.with_constant(Binary::Add, self.group, 1), builder.word(0));
        let [home, count] = [self.home, self.slot_count].map(|word| builder.cast(Cast::ZExt, word, Ty::I64));
        let header = builder.function.add_block();
        builder.function.blocks[header].unroll = Some(1);
        builder.end(End::Jump(Edge { to: header, args: vec![zero] }), header);
        let tries = builder.function.add_param(header, Ty::I32);
        let is_full = builder.compare(Compare::Eq, tries, self.slot_count);
        builder.leave_if(is_full, Edge::to(none));
        let leaps = builder.cast(Cast::ZExt, tries, Ty::I64);
        let distance = builder.with_constant(Binary::Mul, leaps, LEAP);
        let further = builder.binary(Binary::Add, home, distance);
        let slot = builder.binary(Binary::URem, further, count);
        let slot = builder.cast(Cast::Trunc, slot, Ty::I32);
        let at = self.entry(builder, slot, Entry::OWNER);
        let holder = claim(builder, at, owner);
        let (is_taken, next) =
            (builder.compare(Compare::Ne, holder, owner), builder.with_constant(Binary::Add, tries, 1));
        builder.leave_if(is_taken, Edge { to: header, args: vec![next] });
        slot
    }

    /// Tells the group that this work-item has stopped.
    pub fn cast_vote(&self, builder: &mut Builder, slot: Value) {
        let (at, ticket) = (address(builder, self.words.vote), builder.with_constant(Binary::Add, slot, 1));
        claim(builder, at, ticket);
    }

    /// Takes `go_on` unless a work-item of the group has stopped, and gives the slot.
    pub fn count_votes(&self, builder: &mut Builder, go_on: Edge) -> Value {
        builder.barrier(false);
        let ticket = read(builder, self.words.vote);
        // Or else the next vote could be cast before all have read this one.
        builder.barrier(false);
        let is_none = builder.equals(ticket, 0);
        builder.leave_if(is_none, go_on);
        builder.with_constant(Binary::Sub, ticket, 1)
    }

    /// True for one of the work-items that ask.
    pub fn is_elected(&self, builder: &mut Builder) -> Value {
        let (at, own) =
            (address(builder, self.words.elected), builder.with_constant(Binary::Add, self.item, 1));
        let elected = claim(builder, at, own);
        builder.compare(Compare::Eq, elected, own)
    }

    pub fn slot_address(&self, builder: &mut Builder, slot: Value) -> Value {
        builder.index(self.slots, slot, self.slot_bytes)
    }

    fn may_run(&self, builder: &mut Builder) -> Value {
        let at = builder.advance(self.control, STOP_AT);
        let stop = builder.emit(Op::Peek, &[at], Ty::I32);
        builder.equals(stop, 0)
    }

    fn entry(&self, builder: &mut Builder, index: Value, field: u64) -> Value {
        let first = builder.advance(self.control, ENTRIES_AT + field);
        builder.index(first, index, Entry::BYTES)
    }
}

fn query(builder: &mut Builder, query: Query, axis: u8) -> Value {
    let wide = builder.emit(Op::WorkItem(query, axis), &[], Ty::I64);
    builder.cast(Cast::Trunc, wide, Ty::I32)
}

fn claim(builder: &mut Builder, at: Value, value: Value) -> Value {
    builder.emit(Op::Claim, &[at, value], Ty::I32)
}

fn address(builder: &mut Builder, word: GlobalId) -> Value {
    builder.emit(Op::Global(word), &[], Ty::ptr(Space::Local))
}

fn read(builder: &mut Builder, word: GlobalId) -> Value {
    let at = address(builder, word);
    builder.load(at, Elem::I32)
}

fn write(builder: &mut Builder, word: GlobalId, value: Value) {
    let at = address(builder, word);
    builder.store(at, value);
}
