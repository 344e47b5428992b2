//! What has no vector form, and runs for one active lane after the other, in the order of the work-items.

use super::tile::{Lanes, Tile};
use crate::back::cpu::llvm::{Memory, Operand, Reach, Type, Unroll, Writer};
use crate::ir::{Access, Atomic, Binary, Compare, Elem, Inst, Space, Value};

impl Tile<'_> {
    /// Runs `body` on each active lane's `args`, and gathers its results, if it has any.
    pub fn each_lane(
        &mut self,
        args: &[Value],
        body: impl FnOnce(&mut Writer, &[Operand]) -> Option<Operand>,
    ) -> Lanes {
        self.lane_loop(args, Unroll::Never, body)
    }

    /// As [`Self::each_lane`], but only once for lanes whose `args` are known to be the same. It gives an `i32`.
    pub fn for_all_alike(&mut self, args: &[Value], body: fn(&mut Writer, &[Operand]) -> Operand) -> Lanes {
        let for_row = |tile: &mut Self, row| {
            let args: Vec<_> = args.iter().map(|&arg| tile.scalar(arg, row)).collect();
            body(tile.out, &args)
        };
        if args.iter().all(|&arg| self.plan.is_uniform(arg)) {
            // A block with an effect runs only when it has a lane.
            vec![for_row(self, 0); self.rows.len()]
        } else if args.iter().all(|&arg| self.plan.shapes.is_uniform(arg)) {
            self.each_row(|tile, row| {
                let is_active = tile.out.any(&tile.row_mask(row));
                tile.either(is_active, |tile| vec![for_row(tile, row)], |_| vec![Type::I32.constant(0)])[0]
            })
        } else {
            self.each_lane(args, |out, args| Some(body(out, args)))
        }
    }

    fn lane_loop(
        &mut self,
        args: &[Value],
        unroll: Unroll,
        body: impl FnOnce(&mut Writer, &[Operand]) -> Option<Operand>,
    ) -> Lanes {
        let reach = Memory::Bookkeeping.aligned(1);
        let sources: Vec<_> = args.iter().map(|&arg| self.source(arg)).collect();
        let results = self.buffer(Elem::I64);
        let result = self.over_lanes(unroll, |out, lane| {
            let args: Vec<_> = sources.iter().map(|source| source.at(out, lane)).collect();
            let result = body(out, &args)?;
            let address = out.element(results, result.ty.elem, lane);
            out.store(address, result, reach);
            Some(result.ty.elem)
        });
        let Some(elem) = result else { return Lanes::new() };
        self.each_part(|tile, part| {
            let address = tile.in_buffer(results, elem, part);
            let vector = tile.out.load(tile.tiling.vector(elem), address, reach);
            tile.out.freeze(vector)
        })
    }

    pub fn atomic(&mut self, op: Atomic, inst: &Inst) -> Lanes {
        let (pointer, ty) = (self.function[inst.args[0]].ty.elem, Type::from(inst.ty));
        if pointer != Elem::Ptr(Space::Global) {
            // One thread runs the whole group, so nothing comes between the load and the store.
            let reach = Reach::through(pointer, Access { align: ty.elem.bytes(), volatile: false }, ty.elem);
            return self.lane_loop(&inst.args, Unroll::Fully, |out, args| {
                let old = out.load(ty, args[0], reach);
                let new = apply(out, op, old, &args[1..]);
                out.store(args[0], new, reach);
                Some(old)
            });
        }
        let Some(identity) = identity(op, ty.elem).filter(|_| self.plan.is_uniform(inst.args[0])) else {
            return self.each_lane(&inst.args, |out, args| Some(out.atomic(op, args[0], &args[1..])));
        };
        // One locked instruction does the work of all lanes, and each then sees what those before it did.
        let total = self.out.variable_from(ty.constant(identity));
        let before = self.lane_loop(&inst.args[1..], Unroll::Fully, |out, operand| {
            let so_far = out.get(total);
            let sum = apply(out, if op == Atomic::Sub { Atomic::Add } else { op }, so_far, operand);
            out.set(total, sum);
            Some(so_far)
        });
        let (address, total) = (self.scalar(inst.args[0], 0), self.out.get(total));
        let old = self.out.atomic(op, address, &[total]);
        before.into_iter().map(|part| apply(self.out, op, old, &[part])).collect()
    }

    fn over_lanes<T>(&mut self, unroll: Unroll, body: impl FnOnce(&mut Writer, Operand) -> T) -> T {
        let (zero, one) = (Type::I64.constant(0), Type::I64.constant(1));
        if self.mask.is_full {
            let (lanes, lane) = self.out.open_loop(zero);
            let result = body(self.out, lane);
            let count = self.tiling.parts() as u64 * u64::from(self.tiling.lanes);
            self.out.close_loop(lanes, 1, Type::I64.constant(count), unroll);
            return result;
        }
        let bits = self.bits_of(&self.mask.parts.clone());
        let out = &mut *self.out;
        let (left, [header, done]) = (out.variable_from(bits), [out.label(), out.label()]);
        out.jump(header);
        out.start(header);
        let bits = out.get(left);
        let has_more = out.compare(Compare::Ne, bits, zero);
        out.require(has_more, done);
        let lane = out.lowest_bit(bits);
        let result = body(out, lane);
        let below = out.binary(Binary::Sub, bits, one);
        let rest = out.binary(Binary::And, bits, below);
        out.set(left, rest);
        out.repeat(header, Some(Unroll::Never));
        out.start(done);
        result
    }
}

/// What an atomic leaves in memory.
fn apply(out: &mut Writer, op: Atomic, old: Operand, operands: &[Operand]) -> Operand {
    let operand = operands[0];
    let mut pick = |compare, [a, b]: [Operand; 2], new| {
        let replaces = out.compare(compare, a, b);
        out.select(replaces, new, old)
    };
    match op {
        Atomic::Exchange => operand,
        Atomic::CompareExchange => pick(Compare::Eq, [old, operand], operands[1]),
        Atomic::SMin => pick(Compare::SLt, [operand, old], operand),
        Atomic::SMax => pick(Compare::SLt, [old, operand], operand),
        Atomic::UMin => pick(Compare::ULt, [operand, old], operand),
        Atomic::UMax => pick(Compare::ULt, [old, operand], operand),
        Atomic::Add => out.binary(Binary::Add, old, operand),
        Atomic::Sub => out.binary(Binary::Sub, old, operand),
        Atomic::And => out.binary(Binary::And, old, operand),
        Atomic::Or => out.binary(Binary::Or, old, operand),
        Atomic::Xor => out.binary(Binary::Xor, old, operand),
    }
}

/// The operand that changes nothing, for those whose operands can be combined.
fn identity(op: Atomic, elem: Elem) -> Option<u64> {
    match op {
        Atomic::Add | Atomic::Sub | Atomic::Or | Atomic::Xor | Atomic::UMax => Some(0),
        Atomic::And | Atomic::UMin => Some(elem.mask()),
        Atomic::SMin => Some(elem.mask() / 2),
        Atomic::SMax => Some(elem.mask() / 2 + 1),
        Atomic::Exchange | Atomic::CompareExchange => None,
    }
}
