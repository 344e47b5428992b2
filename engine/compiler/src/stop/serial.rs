//! Makes one work-item do the work of a whole group, so that no barrier is left.
//!
//! ```text
//! for (turn = start; turn != none; ) for (each item) turn = run that item through region `turn`;
//! ```
//!
//! PoCL builds such loops by itself, but miscompiles the conditional barriers that stopping needs.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::convergence::is_collective;
use crate::analysis::Cfg;
use crate::ir::{
    Binary, Block, Cast, Compare, Edge, Elem, End, Function, Module, Op, Query, Slot, Space, Ty, Value,
};
use crate::pass::edit::{Builder, Copies, compact, rewrite};
use crate::pass::simplify;
use crate::split::split;

/// The turn after the last. Any other is 1 plus the number of a region.
const NONE: u64 = 0;

/// The result is launched with the same groups and offset, and a local size of 1.
pub fn serialize(module: &Module, kernel: &Function, local: [u64; 3]) -> Function {
    let mut kernel = kernel.clone();
    copy_once(&mut kernel);
    let split = split(module, &kernel);

    let mut serial = Function { kernel: kernel.kernel.clone(), ..Function::new(&kernel.name, Ty::VOID) };
    serial.kernel.get_or_insert_default().required_group = Some([1; 3]);
    let (entry, items) = (serial.entry, local.iter().product());
    kernel.params().iter().for_each(|&param| _ = serial.add_param(entry, kernel[param].ty));
    let mut builder = Builder::new(&mut serial, entry);
    let mut array = |size, align| Array::new(&mut builder, items, size, align);
    let private = split.private_arrays().map(|own| array(own.size, own.align)).collect();
    let slots =
        split.slots.values().map(|slot| stored(slot.ty).bytes()).map(|size| array(size, size)).collect();
    let group = Group { local, private, slots, turns: array(4, 4) };

    let (zero, start) = (builder.word(0), builder.word(NONE + 1));
    builder.count(zero, 1, items, |builder, item| {
        let turn = group.turns.of(builder, item);
        builder.store(turn, start);
    });
    let dispatch = builder.function.add_block();
    builder.end(End::Jump(Edge { to: dispatch, args: vec![start] }), dispatch);
    let turn = builder.function.add_param(dispatch, Ty::I32);
    for (number, region) in (NONE + 1..).zip(split.regions.values()) {
        let is_its_turn = builder.equals(turn, number);
        let block = builder.fork(is_its_turn);
        group.run(&mut Builder::new(builder.function, block), region, turn, dispatch);
    }
    builder.close(End::Return(None));
    simplify(&mut serial);
    compact(&mut serial);
    serial
}

/// What each work-item has of its own.
struct Group {
    local: [u64; 3],
    private: Vec<Array>,
    slots: Vec<Array>,
    /// The turn that it waits for. One that has returned early stays out of the later ones, as on a GPU.
    turns: Array,
}

struct Array {
    start: Value,
    stride: u64,
}

impl Array {
    fn new(builder: &mut Builder, items: u64, size: u64, align: u64) -> Self {
        let stride = size.next_multiple_of(align.max(1));
        let memory = Op::Alloca { size: stride.saturating_mul(items), align };
        Self { start: builder.emit(memory, &[], Ty::ptr(Space::Private)), stride }
    }

    fn of(&self, builder: &mut Builder, item: Value) -> Value {
        builder.index(self.start, item, self.stride)
    }
}

impl Group {
    /// Loops over the items, and gives `dispatch` the next turn.
    fn run(&self, builder: &mut Builder, region: &Function, turn: Value, dispatch: Block) {
        let [header, latch] = [(); 2].map(|()| builder.function.add_block());
        let [item, next, own] =
            [header, header, latch].map(|block| builder.function.add_param(block, Ty::I32));
        let (zero, none, items) =
            (builder.word(0), builder.word(NONE), builder.word(self.local.iter().product()));
        builder.end(End::Jump(Edge { to: header, args: vec![zero, none] }), header);
        let are_all_done = builder.compare(Compare::Eq, item, items);
        builder.leave_if(are_all_done, Edge { to: dispatch, args: vec![next] });
        let at = self.turns.of(builder, item);
        let awaited = builder.load(at, Elem::I32);
        let stays_out = builder.compare(Compare::Ne, awaited, turn);
        builder.leave_if(stays_out, Edge { to: latch, args: vec![awaited] });
        self.inline(builder, region, item, latch);

        builder.block = latch;
        builder.store(at, own);
        let has_returned = builder.equals(own, NONE);
        let args = vec![builder.with_constant(Binary::Add, item, 1), builder.select(has_returned, next, own)];
        builder.close(End::Jump(Edge { to: header, args }));
    }

    /// Jumps to a copy of the region for one item, which gives `exit` that item's next turn.
    fn inline(&self, builder: &mut Builder, region: &Function, item: Value, exit: Block) {
        let (blocks, mut copies) = (Cfg::new(region).order, Copies::default());
        copies.copy_blocks(region, &blocks, builder.function);
        let args = builder.function.params().to_vec();
        builder.close(End::Jump(Edge { to: copies.block(region.entry), args }));

        let (mut private, mut answers) = (self.private.iter(), SecondaryMap::new());
        for block in blocks {
            builder.block = copies.block(block);
            builder.refill(|builder, value| match builder.function[value].op {
                Op::Alloca { .. } => answers[value] = private.next().map(|array| array.of(builder, item)),
                Op::WorkItem(query, axis) => answers[value] = Some(self.answer(builder, query, axis, item)),
                Op::LoadSlot(slot) => {
                    answers[value] = Some(self.load(builder, slot, item, builder.ty(value)))
                }
                Op::StoreSlot(slot) => self.store(builder, slot, item, builder.function[value].args[0]),
                _ => builder.keep(value),
            });
            let next = match region[block].end {
                End::Cut(region) => NONE + 1 + region.index() as u64,
                End::Return(_) => NONE,
                _ => continue,
            };
            let args = vec![builder.word(next)];
            builder.close(End::Jump(Edge { to: exit, args }));
        }
        builder.function.replace_uses(&answers);
    }

    fn answer(&self, builder: &mut Builder, query: Query, axis: u8, item: Value) -> Value {
        let size = self.local[usize::from(axis)];
        let ask = |builder: &mut Builder, query| builder.emit(Op::WorkItem(query, axis), &[], Ty::I64);
        match query {
            Query::LocalSize => builder.constant(size, Ty::I64),
            Query::LocalId => {
                let rows =
                    builder.with_constant(Binary::UDiv, item, self.local[..axis.into()].iter().product());
                let id = builder.with_constant(Binary::URem, rows, size);
                builder.cast(Cast::ZExt, id, Ty::I64)
            }
            Query::GlobalSize => {
                let groups = ask(builder, Query::NumGroups);
                builder.with_constant(Binary::Mul, groups, size)
            }
            Query::GlobalId => {
                let (group, offset) = (ask(builder, Query::GroupId), ask(builder, Query::GlobalOffset));
                let before = builder.with_constant(Binary::Mul, group, size);
                let first = builder.binary(Binary::Add, before, offset);
                let within = self.answer(builder, Query::LocalId, axis, item);
                builder.binary(Binary::Add, first, within)
            }
            Query::WorkDim => builder.emit(Op::WorkItem(query, axis), &[], Ty::I32),
            Query::GroupId | Query::NumGroups | Query::GlobalOffset => ask(builder, query),
        }
    }

    fn load(&self, builder: &mut Builder, slot: Slot, item: Value, ty: Ty) -> Value {
        let at = self.slots[slot.index()].of(builder, item);
        let value = builder.load(at, stored(ty));
        if ty == Ty::BOOL { builder.equals(value, 1) } else { value }
    }

    fn store(&self, builder: &mut Builder, slot: Slot, item: Value, value: Value) {
        let (at, ty) = (self.slots[slot.index()].of(builder, item), builder.ty(value));
        let value =
            if ty == Ty::BOOL { builder.cast(Cast::ZExt, value, Ty::scalar(stored(ty))) } else { value };
        builder.store(at, value);
    }
}

fn stored(ty: Ty) -> Elem {
    if ty == Ty::BOOL { Elem::I8 } else { ty.elem }
}

/// Leaves each asynchronous copy to the first item. The driver takes that one for the whole group.
fn copy_once(kernel: &mut Function) {
    rewrite(kernel, |builder, value| {
        let inst = builder.function[value].clone();
        if !matches!(inst.op, Op::Builtin(_)) || !is_collective(&inst.op) {
            return builder.keep(value);
        }
        let ids = [0, 1, 2].map(|axis| builder.emit(Op::WorkItem(Query::LocalId, axis), &[], Ty::I64));
        let any = ids[1..].iter().fold(ids[0], |any, &id| builder.binary(Binary::Or, any, id));
        let is_first = builder.equals(any, 0);
        builder.when(is_first, |builder| _ = builder.emit(inst.op, &inst.args, inst.ty));
        builder.barrier(true);
        builder.redefine(value, Op::Const(0), &[]);
    });
}
