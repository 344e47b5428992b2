//! Code that runs whole work-groups: region after region, and each over tiles of work-items in SIMD lanes.

mod access;
mod adjacency;
mod escapes;
mod flow;
mod indices;
mod instruction;
mod mask;
mod plan;
mod prefetch;
mod private;
mod records;
mod scalar;
mod serial;
mod source;
mod tile;
mod tiling;
mod width;

use cranelift_entity::{EntityRef, PrimaryMap};

use self::plan::Plan;
use self::private::Array;
use self::tile::Tile;
use self::tiling::MOST_LANES;
use super::abi::{Fault, Status};
use super::frame::{Frame, coordinates, status};
use super::llvm::{Label, Operand, Type, Unroll, Variable, Writer};
use super::target::Target;
use super::{Body, Variant};
use crate::CompileError;
use crate::ir::{Binary, Cast, Compare, Elem, End, Function, Op, Region, Slot};
use crate::split::Split;

pub const HEAD: &str = "@clferry_groups(i8* %dispatch, i64 %first, i64 %count, i8* %scratch)";

/// Stands for a return where the number of the next region is expected.
const RETURNED: u64 = i32::MAX as u64;

/// The work-group that is running.
struct Group<'a> {
    frame: &'a Frame<'a>,
    split: &'a Split,
    variant: &'a Variant,
    target: Target,
    id: [Operand; 3],
    slots: PrimaryMap<Slot, Storage>,
    arrays: Vec<(Array, Operand)>,
    /// The least and the greatest of the regions that items have gone on to.
    exits: [Variable; 2],
}

#[derive(Debug, Clone, Copy)]
enum Storage {
    /// `next` becomes `current` once all items have run.
    Shared { current: Variable, next: Variable },
    /// An array with an element for each work-item.
    PerItem(Operand, Elem),
}

pub fn emit(
    out: &mut Writer,
    mut frame: Frame<'_>,
    kernel: &Function,
    variant: &Variant,
    target: Target,
) -> Result<Body, CompileError> {
    let mut split = crate::split::split(frame.module, kernel);
    let items: u64 = variant.local.iter().product();
    // Without a barrier, a tile's private memory is free for the next one.
    let alive = if split.regions.len() == 1 { MOST_LANES.into() } else { items };
    let arrays = private::lay_out(&mut split, alive).into_iter();
    let arrays = arrays.map(|array| (array, frame.reserve(out, array.bytes, array.align))).collect();
    let slots = split.slots.values().map(|slot| {
        if slot.uniform {
            let [current, next] = [(); 2].map(|()| out.variable(slot.ty.into()));
            return Storage::Shared { current, next };
        }
        // The room at the end is for a last tile that reaches past it.
        let elem = if slot.ty.elem == Elem::Bool { Elem::I32 } else { slot.ty.elem };
        Storage::PerItem(frame.reserve(out, (items + u64::from(MOST_LANES)) * elem.bytes(), 1), elem)
    });
    let slots = slots.collect();

    let (count, done) = (Type::I64.argument("count"), out.label());
    let has_work = out.compare(Compare::Ne, count, Type::I64.constant(0));
    out.require(has_work, done);
    let cursor =
        coordinates(out, Type::I64.argument("first"), frame.num_groups).map(|id| out.variable_from(id));
    let (groups, _) = out.open_loop(Type::I64.constant(0));
    let (id, exits) = (cursor.map(|id| out.get(id)), [(); 2].map(|()| out.variable(Type::I32)));
    let group = Group { frame: &frame, split: &split, variant, target, id, slots, arrays, exits };
    let has_scalar_region = group.run(out)?;
    advance(out, cursor, frame.num_groups);
    out.close_loop(groups, 1, count, Unroll::Never);
    out.jump(done);
    out.start(done);
    out.leave(status(Status::OK));

    let barriers = split.regions.keys().skip(1).map(|region| split.info[region].barrier).collect();
    Ok(Body { scratch_bytes: frame.scratch.bytes(), barriers, has_scalar_region })
}

/// To the next group, without a division.
fn advance(out: &mut Writer, cursor: [Variable; 3], extents: [Operand; 3]) {
    let mut carry = Type::I64.constant(1);
    for (variable, extent) in cursor.into_iter().zip(extents) {
        let id = out.get(variable);
        let id = out.binary(Binary::Add, id, carry);
        let wraps = out.compare(Compare::Eq, id, extent);
        let id = out.select(wraps, Type::I64.constant(0), id);
        out.set(variable, id);
        carry = out.cast(Cast::ZExt, wraps, Elem::I64);
    }
}

impl Group<'_> {
    /// Says whether some region is scalar code.
    fn run(&self, out: &mut Writer) -> Result<bool, CompileError> {
        let labels: PrimaryMap<Region, Label> = self.split.regions.keys().map(|_| out.label()).collect();
        let (returned, mut has_scalar_region) = (out.label(), false);
        out.jump(labels[Region::new(0)]);
        for (region, function) in self.split.regions.iter() {
            let (function, one_part) = Plan::prepare(function, self);
            let plan = Plan::choose(&function, one_part, self);
            has_scalar_region |= plan.tiling.lanes == 1;
            out.start(labels[region]);
            out.set(self.exits[0], Type::I32.constant(RETURNED));
            out.set(self.exits[1], Type::I32.constant(0));
            self.sweep(out, &plan)?;
            self.publish_shared_slots(out, &plan);

            let mut exits: Vec<_> =
                plan.cfg.order.iter().filter_map(|&block| exit(&function[block].end)).collect();
            exits.sort();
            exits.dedup();
            let next = self.agreed_exit(out, exits.len() < 2 || self.split.info[region].same_exit);
            let label_of = |exit: u64| labels.get(Region::new(exit as usize));
            let last = exits.pop().unwrap_or(RETURNED);
            for exit in exits {
                let is_other = out.compare(Compare::Ne, next, Type::I32.constant(exit));
                out.require(is_other, *label_of(exit).unwrap_or(&returned));
            }
            out.jump(*label_of(last).unwrap_or(&returned));
        }
        out.start(returned);
        Ok(has_scalar_region)
    }

    /// Runs a region for every tile.
    fn sweep(&self, out: &mut Writer, plan: &Plan<'_>) -> Result<(), CompileError> {
        let (tiling, number) = (plan.tiling, |number| Type::I64.constant(number));
        let (rows, y) = out.open_loop(number(0));
        let (columns, x) = out.open_loop(number(0));
        Tile::new(out, self, plan, x, y).run()?;
        out.close_loop(columns, tiling.row_lanes().into(), number(tiling.row_length()), Unroll::Never);
        out.close_loop(rows, tiling.rows.into(), number(tiling.items() / tiling.row_length()), Unroll::Never);
        Ok(())
    }

    fn publish_shared_slots(&self, out: &mut Writer, plan: &Plan<'_>) {
        for value in plan.values() {
            if let Op::StoreSlot(slot) = plan.function[value].op
                && let Storage::Shared { current, next } = self.slots[slot]
            {
                let stored = out.get(next);
                out.set(current, stored);
            }
        }
    }

    /// Notes that some items have taken an exit.
    fn take_exit(&self, out: &mut Writer, exit: u64) {
        for (variable, name) in self.exits.into_iter().zip(["umin.i32", "umax.i32"]) {
            let so_far = out.get(variable);
            let extreme = out.intrinsic(Type::I32, name, &[so_far, Type::I32.constant(exit)]);
            out.set(variable, extreme);
        }
    }

    /// Ends the call with a fault if items have taken different exits.
    fn agreed_exit(&self, out: &mut Writer, is_sure: bool) -> Operand {
        let [least, greatest] = self.exits.map(|variable| out.get(variable));
        if !is_sure {
            let [agreed, parted] = [out.label(), out.label()];
            let is_same = out.compare(Compare::Eq, least, greatest);
            out.branch(is_same, agreed, parted);
            out.start(parted);
            let barrier = out.binary(Binary::Sub, least, Type::I32.constant(1));
            let fault = out.binary(Binary::Add, status(Fault::DivergentBarrier(0)), barrier);
            out.leave(fault);
            out.start(agreed);
        }
        least
    }
}

/// The number of the region that follows.
fn exit(end: &End) -> Option<u64> {
    match end {
        End::Cut(next) => Some(next.index() as u64),
        End::Return(_) => Some(RETURNED),
        _ => None,
    }
}
