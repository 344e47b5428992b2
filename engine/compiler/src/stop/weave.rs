//! Writes stopping and resuming into a kernel whose stops are planned.
//!
//! A resumed group goes to its station together. Only there do its work-items part, each to its own point, so
//! no barrier is ever reached apart. Loops around a station are entered through a new header.

use std::collections::BTreeSet;
use std::mem::take;

use super::Variant;
use super::ids::Whole;
use super::luggage::{Point, Stop};
use super::protocol::{FRESH, Protocol, Words};
use super::record::Record;
use super::stations::Station;

use crate::analysis::Cfg;
use crate::ir::{Block, Compare, Edge, Elem, End, Function, Op, Ty, Value};
use crate::pass::edit::{Builder, compact};
use crate::pass::ssa::Variables;
use crate::pass::{make_reducible, simplify};

struct Weaver<'a> {
    builder: Builder<'a>,
    variables: Variables,
    protocol: Protocol,
    record: &'a Record<'a>,
    /// The blocks of all points. Each is known by 1 plus its index.
    points: Vec<Block>,
}

/// Without `resumes`, the kernel takes fresh groups only, and its loops are as they were.
pub fn weave(
    kernel: &mut Function,
    words: Words,
    stops: &[Stop],
    record: &Record,
    variant: &Variant,
    resumes: bool,
) {
    let (cfg, entry) = (Cfg::new(kernel), kernel.entry);
    let mut variables = Variables::for_all(kernel, &cfg);
    let values = cfg.order.iter().flat_map(|&block| &kernel[block].body).copied();
    let queries: Vec<_> = values.filter(|&value| matches!(kernel[value].op, Op::WorkItem(..))).collect();
    let is_alloca = |&value: &Value| matches!(kernel[value].op, Op::Alloca { .. });
    let (allocas, hoisted): (_, Vec<_>) = kernel[entry].body.iter().copied().partition(is_alloca);
    kernel.blocks[entry].body = allocas;
    let start = kernel.add_block();
    kernel.blocks[start].end = take(&mut kernel.blocks[entry].end);
    kernel.kernel.get_or_insert_default().required_group = Some(variant.local);

    let whole = Whole::add_to(kernel);
    let mut builder = Builder::new(kernel, entry);
    let protocol =
        Protocol::enter(&mut builder, &mut variables, words, (variant.local, record.bytes), resumes);
    let points = stops.iter().flat_map(|stop| &stop.points).map(|point| point.block).collect();
    let mut weaver = Weaver { builder, variables, protocol, record, points };
    let shared = if resumes { weaver.restore_group(stops) } else { Vec::new() };
    let answers = whole.impersonate(&mut weaver.builder, &queries, weaver.protocol.group, variant);
    hoisted.into_iter().for_each(|value| weaver.builder.keep(value));
    let common = weaver.builder.block;
    weaver.builder.close(End::Jump(Edge::to(start)));

    (FRESH + 1..).zip(stops).for_each(|(number, stop)| weaver.suspend(number, stop));
    if resumes && !stops.is_empty() {
        weaver.builder.block = common;
        weaver.resume(start, stops, &shared);
    }
    weaver.variables.resolve(kernel);
    kernel.replace_uses(&answers);
    make_reducible(kernel);
    simplify(kernel);
    compact(kernel);
}

impl Weaver<'_> {
    fn suspend(&mut self, number: u64, stop: &Stop) {
        match stop.station {
            Station::Together(mark) => {
                let vote = self.builder.function.add_block();
                let slot = self.poll(mark, number, vote);
                self.protocol.cast_vote(&mut self.builder, slot);
                self.builder.end(End::Jump(Edge::to(vote)), vote);
                self.vote(stop, &stop.points[0]);
            }
            Station::Apart { ref marks, vote, .. } => {
                let (at_marks, at_vote) = stop.points.split_at(marks.len());
                for point in at_marks {
                    let go_on = self.builder.function.add_block();
                    self.builder.function.blocks[go_on].end = End::Jump(point.onward.clone());
                    let slot = self.poll(point.block, number, go_on);
                    let word = self.point_word(slot);
                    self.save(word, point);
                    match at_vote.first() {
                        Some(waiting) => self.skip_to_vote(slot, point, waiting),
                        None => self.builder.close(End::Return(None)),
                    }
                }
                if let Some(vote) = vote {
                    self.builder.block = vote;
                    self.vote(stop, &at_vote[0]);
                }
            }
        }
    }

    fn poll(&mut self, mark: Block, station: u64, go_on: Block) -> Value {
        let kernel = &mut *self.builder.function;
        kernel.blocks[mark].body.retain(|&value| kernel.insts[value].op != Op::Mark);
        self.builder.block = mark;
        self.protocol.poll(&mut self.builder, &mut self.variables, station, go_on)
    }

    /// What the work-item has not computed yet is zero at the vote, where it is not saved for this item.
    fn skip_to_vote(&mut self, slot: Value, from: &Point, waiting: &Point) {
        self.protocol.cast_vote(&mut self.builder, slot);
        let params = self.builder.function[waiting.block].params.clone();
        let known: BTreeSet<_> = from.values.iter().chain(&params).collect();
        let unknown = waiting.values.iter().filter(|value| !known.contains(value)).copied();
        self.variables.forget(&mut self.builder, unknown);
        let args = params.iter().map(|&param| self.builder.constant(0, self.builder.ty(param))).collect();
        self.builder.close(End::Jump(Edge { to: waiting.block, args }));
    }

    fn vote(&mut self, stop: &Stop, waiting: &Point) {
        let slot = self.protocol.count_votes(&mut self.builder, waiting.onward.clone());
        let (word, number) = (self.point_word(slot), self.number(waiting));
        let stands_at = self.builder.load(word, Elem::I32);
        let is_unsaved = self.builder.equals(stands_at, 0);
        self.builder.when(is_unsaved, |builder| self.record.save_item(builder, word, number, waiting));
        let is_elected = self.protocol.is_elected(&mut self.builder);
        self.builder.when(is_elected, |builder| {
            let slot = self.protocol.slot_address(builder, slot);
            self.record.save_group(builder, slot, stop);
        });
        self.builder.close(End::Return(None));
    }

    /// Gives the shared values of each stop, as saved. They are read before a barrier, apart from all stores to
    /// global memory, so that a compiler for the CPU can see that they are the same for the whole group.
    fn restore_group(&mut self, stops: &[Stop]) -> Vec<Vec<Value>> {
        let (Protocol { verdict, home, item, .. }, mut shared) = (self.protocol, Vec::new());
        let fresh = self.builder.word(FRESH);
        let is_resumed = self.builder.compare(Compare::Ne, verdict, fresh);
        self.builder.when(is_resumed, |builder| {
            let slot = self.protocol.slot_address(builder, home);
            shared.extend(stops.iter().map(|stop| self.record.load_shared(builder, slot, stop)));
            self.record.restore_local_memory(builder, slot, item);
        });
        shared.iter().flatten().for_each(|&value| self.variables.assign(value, value));
        self.builder.barrier(true);
        shared
    }

    fn resume(&mut self, start: Block, stops: &[Stop], shared: &[Vec<Value>]) {
        let Protocol { verdict, home, .. } = self.protocol;
        let (is_fresh, no) = (self.builder.equals(verdict, FRESH), self.builder.constant(0, Ty::BOOL));
        self.builder.leave_if(is_fresh, Edge::to(start));
        let word = self.point_word(home);
        let stands_at = self.builder.load(word, Elem::I32);
        let has_finished = self.builder.equals(stands_at, 0);
        let leave = self.builder.fork(has_finished);
        self.builder.function.blocks[leave].end = End::Return(None);

        let numbers: Vec<_> = (FRESH + 1..).take(stops.len()).collect();
        for ((stop, saved), block) in stops.iter().zip(shared).zip(self.switch(verdict, &numbers)) {
            self.builder.block = block;
            self.record.adopt(&mut self.builder, &mut self.variables, &stop.shared, saved);
            match stop.station {
                Station::Together(_) => self.restore(word, &stop.points[0]),
                Station::Apart { door, .. } => self.enter_door(door, no, stop),
            }
        }
    }

    fn enter_door(&mut self, door: Block, no: Value, stop: &Stop) {
        let kernel = &mut *self.builder.function;
        let edges = kernel.blocks.values_mut().flat_map(|data| data.end.edges_mut());
        edges.filter(|edge| edge.to == door).for_each(|edge| edge.args.push(no));
        let (is_resuming, onward) = (kernel.add_param(door, Ty::BOOL), kernel[door].end.edges()[0].clone());
        let yes = self.builder.constant(1, Ty::BOOL);
        self.builder.end(End::Jump(Edge { to: door, args: vec![yes] }), door);
        let dispatch = self.builder.function.add_block();
        self.builder
            .end(End::Branch { condition: is_resuming, edges: [Edge::to(dispatch), onward] }, dispatch);

        let word = self.point_word(self.protocol.home);
        let stands_at = self.builder.load(word, Elem::I32);
        let numbers: Vec<_> = stop.points.iter().map(|point| self.number(point)).collect();
        for (point, block) in stop.points.iter().zip(self.switch(stands_at, &numbers)) {
            self.builder.block = block;
            self.restore(word, point);
            // One that was waiting waits again, for its siblings.
            if matches!(stop.station, Station::Apart { vote, .. } if vote == Some(point.block)) {
                self.builder.close(End::Jump(Edge { to: point.block, ..point.onward.clone() }));
            }
        }
    }

    fn save(&mut self, word: Value, point: &Point) {
        let number = self.number(point);
        self.record.save_item(&mut self.builder, word, number, point);
    }

    fn restore(&mut self, word: Value, point: &Point) {
        self.record.restore_item(&mut self.builder, &mut self.variables, word, point);
        self.builder.close(End::Jump(point.onward.clone()));
    }

    /// A block for each case. The last takes all other values too.
    fn switch(&mut self, value: Value, cases: &[u64]) -> Vec<Block> {
        let fork = |&case: &u64| {
            let is_case = self.builder.equals(value, case);
            self.builder.fork(is_case)
        };
        let mut blocks: Vec<_> = cases[..cases.len().saturating_sub(1)].iter().map(fork).collect();
        blocks.push(self.builder.block);
        blocks
    }

    fn point_word(&mut self, slot: Value) -> Value {
        let slot = self.protocol.slot_address(&mut self.builder, slot);
        self.record.point_of(&mut self.builder, slot, self.protocol.item)
    }

    fn number(&self, point: &Point) -> u64 {
        1 + self.points.iter().take_while(|&&block| block != point.block).count() as u64
    }
}
