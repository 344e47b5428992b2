//! The layout of a suspended group in its slot, and the code that moves it there and back.
//!
//! | part | contents |
//! |---|---|
//! | local memory | each variable and parameter, padded to whole words |
//! | shared values | those of the group's station |
//! | rows | a word for each work-item: first its point, or 0 if it has finished, then its values and arrays |
//!
//! A word has 32 bits. A narrower scalar takes one and a wider one two. An address is an offset into its object.

use super::addresses::{Addresses, NUMBER, Object, Tag, Tags};
use super::luggage::{Array, Point, Stop};
use crate::ir::{Binary, Cast, Compare, Elem, Function, Op, Ty, Value};
use crate::pass::edit::Builder;
use crate::pass::ssa::{COPY, Variables};

const WORD: u64 = 4;
/// An array of so many elements is moved without a loop, whose index would keep it out of registers.
const LONGEST_UNROLLED: u64 = 128;

pub struct Record<'a> {
    addresses: &'a Addresses,
    tags: &'a Tags,
    local_memory: Vec<(Tag, u64)>,
    items: u64,
    shared_at: u64,
    pub rows_at: u64,
    pub bytes: u64,
}

/// Words, one after the other.
struct Cursor {
    at: Value,
    stride: u64,
}

impl<'a> Record<'a> {
    pub fn new(
        kernel: &Function,
        (addresses, tags): (&'a Addresses, &'a Tags),
        stops: &[Stop],
        local_memory: Vec<(Tag, u64)>,
        items: u64,
    ) -> Self {
        let of_values = |values: &[Value]| values.iter().map(|&value| words(kernel[value].ty)).sum::<u64>();
        let of_point =
            |point: &Point| of_values(&point.values) + point.arrays.iter().map(Array::words).sum::<u64>();
        let shared = stops.iter().map(|stop| of_values(&stop.shared)).max().unwrap_or(0);
        let rows = stops.iter().flat_map(|stop| &stop.points).map(|point| 1 + of_point(point)).max();
        let local_memory = if stops.is_empty() { Vec::new() } else { local_memory };
        let shared_at = local_memory.iter().map(|(_, size)| size.next_multiple_of(WORD)).sum::<u64>();
        let rows_at = shared_at + shared * WORD;
        let bytes = rows_at + rows.unwrap_or(0) * items * WORD;
        Self { addresses, tags, local_memory, items, shared_at, rows_at, bytes }
    }

    /// The word that says where the work-item stands.
    pub fn point_of(&self, builder: &mut Builder, slot: Value, item: Value) -> Value {
        let rows = builder.advance(slot, self.rows_at);
        builder.index(rows, item, WORD)
    }

    pub fn save_item(&self, builder: &mut Builder, point_word: Value, number: u64, point: &Point) {
        let mut cursor = Cursor { at: point_word, stride: self.items * WORD };
        let number = builder.word(number);
        cursor.put(builder, number);
        self.save_values(builder, &mut cursor, &point.values);
        for array in &point.arrays {
            cursor.each(builder, array, |builder, cursor, at| {
                let mut element = builder.load(at, array.elem);
                if !array.holds.is_empty() {
                    let tag_at = builder.advance(at, self.tags.distance);
                    let tag = builder.load(tag_at, Elem::I64);
                    let base = self.base(builder, tag, &array.holds, Ty::I64);
                    element = builder.binary(Binary::Sub, element, base);
                    cursor.put(builder, tag);
                }
                cursor.put(builder, element);
            });
        }
    }

    /// Also notes in the slot that the work-item is no longer there.
    pub fn restore_item(
        &self,
        builder: &mut Builder,
        variables: &mut Variables,
        point_word: Value,
        point: &Point,
    ) {
        let mut cursor = Cursor { at: point_word, stride: self.items * WORD };
        let none = builder.word(0);
        cursor.put(builder, none);
        let saved = self.load_values(builder, &mut cursor, &point.values);
        self.adopt(builder, variables, &point.values, &saved);
        for array in &point.arrays {
            cursor.each(builder, array, |builder, cursor, at| {
                let tag = (!array.holds.is_empty()).then(|| cursor.take(builder, Ty::I64));
                let mut element = cursor.take(builder, Ty::scalar(array.elem));
                if let Some(tag) = tag {
                    let tag_at = builder.advance(at, self.tags.distance);
                    builder.store(tag_at, tag);
                    let base = self.base(builder, tag, &array.holds, Ty::I64);
                    element = builder.binary(Binary::Add, element, base);
                }
                builder.store(at, element);
            });
        }
    }

    /// For one work-item to run, since others may have left the kernel.
    pub fn save_group(&self, builder: &mut Builder, slot: Value, stop: &Stop) {
        let mut cursor = self.shared(builder, slot);
        self.save_values(builder, &mut cursor, &stop.shared);
        let first = builder.word(0);
        self.each_local(builder, slot, (first, 1), |builder, local, saved, elem| {
            let element = builder.load(local, elem);
            builder.store(saved, element);
        });
    }

    /// For all work-items to run.
    pub fn restore_local_memory(&self, builder: &mut Builder, slot: Value, item: Value) {
        self.each_local(builder, slot, (item, self.items), |builder, local, saved, elem| {
            let element = builder.load(saved, elem);
            builder.store(local, element);
        });
    }

    /// The stop's shared values as they were saved, for [`Self::adopt`].
    pub fn load_shared(&self, builder: &mut Builder, slot: Value, stop: &Stop) -> Vec<Value> {
        let mut cursor = self.shared(builder, slot);
        self.load_values(builder, &mut cursor, &stop.shared)
    }

    /// From here on, `values` are what was saved of them.
    pub fn adopt(&self, builder: &mut Builder, variables: &mut Variables, values: &[Value], saved: &[Value]) {
        for (&value, &saved) in values.iter().zip(saved) {
            let (ty, targets) = (builder.ty(value), self.addresses.targets(value));
            let tag = self.tags.get(self.addresses, value);
            let is_own_space =
                |&target: &Tag| self.addresses.object(target).is_some_and(|(_, own)| own == ty);
            let restored = if targets.is_empty() {
                builder.emit(COPY, &[saved], ty)
            } else if targets.iter().all(is_own_space) {
                // Not by way of an integer, so that a driver still knows what the pointer is into.
                let base = self.base(builder, tag, &targets, ty);
                builder.emit(Op::PtrAdd, &[base, saved], ty)
            } else {
                let base = self.base(builder, tag, &targets, Ty::I64);
                let bits = builder.binary(Binary::Add, base, saved);
                if ty.elem.is_ptr() { builder.cast(Cast::IntToPtr, bits, ty) } else { bits }
            };
            variables.assign(value, restored);
        }
    }

    fn shared(&self, builder: &mut Builder, slot: Value) -> Cursor {
        Cursor { at: builder.advance(slot, self.shared_at), stride: WORD }
    }

    fn save_values(&self, builder: &mut Builder, cursor: &mut Cursor, values: &[Value]) {
        for &value in values {
            let (targets, mut saved) = (self.addresses.targets(value), value);
            if !targets.is_empty() {
                let base = self.base(builder, self.tags.get(self.addresses, value), &targets, Ty::I64);
                let bits = integer(builder, value);
                saved = builder.binary(Binary::Sub, bits, base);
            }
            cursor.put(builder, saved);
        }
    }

    fn load_values(&self, builder: &mut Builder, cursor: &mut Cursor, values: &[Value]) -> Vec<Value> {
        let load = |&value: &Value| {
            let ty = builder.ty(value);
            cursor.take(builder, if ty.elem.is_ptr() { Ty::I64 } else { ty })
        };
        values.iter().map(load).collect()
    }

    /// The start of the object that `tag` names, as a pointer or an integer. For a number it is 0.
    fn base(&self, builder: &mut Builder, tag: Value, targets: &[Tag], ty: Ty) -> Value {
        let mut base = builder.constant(NUMBER.into(), ty);
        for &target in targets {
            let start = self.start(builder, target);
            let start = if ty.elem.is_ptr() { start } else { integer(builder, start) };
            let is_target = builder.compare(Compare::Eq, tag, self.tags.constant(target));
            base = builder.select(is_target, start, base);
        }
        base
    }

    fn start(&self, builder: &mut Builder, tag: Tag) -> Value {
        match self.addresses.object(tag) {
            Some((Object::Value(value), _)) => value,
            Some((Object::Global(id), ty)) => builder.emit(Op::Global(id), &[], ty),
            None => self.tags.constant(NUMBER),
        }
    }

    fn each_local(
        &self,
        builder: &mut Builder,
        mut saved: Value,
        (first, step): (Value, u64),
        each: impl Fn(&mut Builder, Value, Value, Elem),
    ) {
        for &(tag, size) in &self.local_memory {
            let (start, unit) = (self.start(builder, tag), if size.is_multiple_of(WORD) { WORD } else { 1 });
            builder.count(first, step, size / unit, |builder, index| {
                let [local, saved] = [start, saved].map(|base| builder.index(base, index, unit));
                each(builder, local, saved, Elem::int(unit));
            });
            saved = builder.advance(saved, size.next_multiple_of(WORD));
        }
    }
}

fn integer(builder: &mut Builder, value: Value) -> Value {
    if builder.ty(value).elem.is_ptr() { builder.cast(Cast::PtrToInt, value, Ty::I64) } else { value }
}

fn words(ty: Ty) -> u64 {
    ty.elem.bytes().div_ceil(WORD) * u64::from(ty.lanes)
}

impl Array {
    fn words_each(&self) -> u64 {
        words(Ty::scalar(self.elem)) * if self.holds.is_empty() { 1 } else { 2 }
    }

    fn words(&self) -> u64 {
        self.count * self.words_each()
    }
}

impl Cursor {
    fn next(&mut self, builder: &mut Builder) -> Value {
        let next = builder.advance(self.at, self.stride);
        std::mem::replace(&mut self.at, next)
    }

    fn put(&mut self, builder: &mut Builder, value: Value) {
        for lane in builder.lanes(value) {
            let is_bool = builder.ty(lane) == Ty::BOOL;
            let lane = if is_bool { builder.cast(Cast::ZExt, lane, Ty::I32) } else { lane };
            for offset in (0..builder.ty(lane).bytes()).step_by(WORD as usize) {
                let (word, at) = (builder.reinterpret(&[(0, lane)], offset, Elem::I32), self.next(builder));
                builder.store(at, word);
            }
        }
    }

    fn take(&mut self, builder: &mut Builder, ty: Ty) -> Value {
        let mut lane = |_| {
            let word = |offset| {
                let at = self.next(builder);
                (offset, builder.load(at, Elem::I32))
            };
            let words: Vec<_> = (0..ty.elem.bytes()).step_by(WORD as usize).map(word).collect();
            match ty.elem {
                Elem::Bool => builder.cast(Cast::Trunc, words[0].1, Ty::BOOL),
                elem => builder.reinterpret(&words, 0, elem),
            }
        };
        let lanes: Vec<_> = (0..ty.lanes).map(&mut lane).collect();
        builder.build(&lanes)
    }

    /// Calls `each` with the address of every element, and a cursor at its words.
    fn each(&mut self, builder: &mut Builder, array: &Array, each: impl Fn(&mut Builder, &mut Self, Value)) {
        let size = array.elem.bytes();
        if array.count <= LONGEST_UNROLLED && array.holds.is_empty() {
            for index in 0..array.count {
                let at = builder.advance(array.start, index * size);
                each(builder, self, at);
            }
            return;
        }
        let first = builder.word(0);
        builder.count(first, 1, array.count, |builder, index| {
            let mut cursor =
                Self { at: builder.index(self.at, index, array.words_each() * self.stride), ..*self };
            let at = builder.index(array.start, index, size);
            each(builder, &mut cursor, at);
        });
        self.at = builder.advance(self.at, array.words() * self.stride);
    }
}
