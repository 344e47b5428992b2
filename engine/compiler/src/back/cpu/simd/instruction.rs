//! One instruction for all lanes of a tile.

use std::collections::HashMap;

use super::mask::unpack;

use super::tile::{Lanes, Tile};
use super::{Storage, records};
use crate::CompileError;
use crate::back::cpu::frame::Position;
use crate::back::cpu::llvm::{Memory, Operand, Type};
use crate::back::unexpected;
use crate::ir::{Binary, Cast, Elem, Inst, Op, Query, Slot, Ty, Value};

impl Tile<'_> {
    /// Those of the current block.
    pub fn instructions(&mut self) -> Result<(), CompileError> {
        let (function, plan) = (self.function, self.plan);
        let records = records::find(plan, self.block);
        let mut record_of = HashMap::new();
        for (index, record) in records.iter().enumerate() {
            record_of.extend(record.fields.iter().map(|&(_, access)| (access, index)));
        }
        let mut met = vec![0; records.len()];
        for &value in &function[self.block].body {
            let Some(&index) = record_of.get(&value) else {
                self.instruction(value)?;
                continue;
            };
            met[index] += 1;
            match function[value].op {
                Op::Load(_) if met[index] == 1 => self.load_record(&records[index], value),
                Op::Store(_) if met[index] == records[index].fields.len() => {
                    self.store_record(&records[index])
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn instruction(&mut self, value: Value) -> Result<(), CompileError> {
        let (inst, frame) = (&self.function[value], self.group.frame);
        let lanes = match inst.op {
            Op::Global(id) => vec![frame.address_of(id); self.rows.len()],
            Op::Alloca { .. } => self.private_array(value).ok_or_else(|| unexpected(inst))?,
            Op::WorkItem(query, at) => self.query(value, query, at),
            Op::Load(_) => self.load(value),
            Op::Store(_) => self.store(value),
            Op::LoadSlot(slot) => self.load_slot(slot),
            Op::StoreSlot(slot) => self.store_slot(slot, inst.args[0]),
            Op::Atomic(op) => self.atomic(op, inst),
            Op::Peek => self.for_all_alike(&inst.args, |out, args| out.peek(args[0])),
            Op::Claim => self.for_all_alike(&inst.args, |out, args| out.claim(args[0], args[1])),
            Op::Mark => Lanes::new(),
            Op::Fence => {
                self.out.fence();
                Lanes::new()
            }
            Op::Host(index) if self.plan.stride(value).is_some() => {
                let calls = self.each_row(|tile, row| {
                    let args: Vec<_> = inst.args.iter().map(|&arg| tile.scalar(arg, row)).collect();
                    frame.call_host(tile.out, index, &args, inst.ty.into())
                });
                calls.into_iter().flatten().collect()
            }
            Op::Host(index) => {
                self.each_lane(&inst.args, |out, args| frame.call_host(out, index, args, inst.ty.into()))
            }
            Op::Printf(ref text) => {
                let types: Vec<_> = inst.args.iter().map(|&arg| self.function[arg].ty.elem).collect();
                let format = frame.layout.format(text, &types)?;
                self.each_lane(&inst.args, |out, args| frame.printf(out, format, args))
            }
            _ => self.compute(value, inst).ok_or_else(|| unexpected(inst))?,
        };
        if !lanes.is_empty() {
            self.define(value, lanes);
        }
        Ok(())
    }

    fn compute(&mut self, value: Value, inst: &Inst) -> Option<Lanes> {
        let plan = self.plan;
        let is_small_index = plan.small_indices.contains(value);
        let op = if is_small_index { &Op::Cast(Cast::SExt) } else { &inst.op };
        let for_row = |tile: &mut Self, row| {
            let args: Vec<_> = inst.args.iter().map(|&arg| tile.scalar(arg, row)).collect();
            tile.out.compute(op, &args, inst.ty.elem)
        };
        let lanes = match (plan.stride(value), op) {
            _ if inst.args.iter().all(|&arg| plan.is_uniform(arg)) => vec![for_row(self, 0); self.rows.len()],
            _ if inst.args.iter().all(|&arg| plan.shapes.is_uniform(arg)) => self.each_row(for_row),
            (Some(stride), &Op::Cast(cast @ (Cast::SExt | Cast::ZExt)))
                if !is_small_index && !self.mask.is_full =>
            {
                return Some(self.each_row(|tile, row| tile.extend_active(cast, inst, stride, row)));
            }
            (Some(_), _) => self.each_row(for_row),
            (None, Op::Binary { op: Binary::And | Binary::Or | Binary::Xor, .. } | Op::Select)
                if inst.ty == Ty::BOOL =>
            {
                return Some(self.each_part(|tile, part| tile.logic(inst, part)));
            }
            (None, _) => self.each_part(|tile, part| {
                let operand = |&arg: &Value| match plan.shapes.is_uniform(arg) {
                    true => tile.scalar(arg, tile.tiling.row_of(part)),
                    false => tile.vector(arg, part),
                };
                let args: Vec<_> = inst.args.iter().map(operand).collect();
                tile.out.compute(op, &args, inst.ty.elem)
            }),
        };
        lanes.into_iter().collect()
    }

    /// On `bool`s, which stay packed.
    fn logic(&mut self, inst: &Inst, part: usize) -> Operand {
        let args: Vec<_> = inst.args.iter().map(|&arg| self.packed(arg, part)).collect();
        if let Op::Binary { op, .. } = inst.op {
            return self.out.binary(op, args[0], args[1]);
        }
        let otherwise = self.out.not(args[0]);
        let [yes, no] =
            [(args[0], args[1]), (otherwise, args[2])].map(|(a, b)| self.out.binary(Binary::And, a, b));
        self.out.binary(Binary::Or, yes, no)
    }

    /// Only the active lanes are known not to wrap, so this extends the first of them and counts back.
    fn extend_active(&mut self, cast: Cast, inst: &Inst, stride: i64, row: usize) -> Operand {
        let (narrow, lane) = (self.scalar(inst.args[0], row), self.first_active(&self.row_mask(row)));
        let distance = self.out.binary(Binary::Mul, lane, Type::I64.constant(stride as u64));
        let [there, back] = [narrow.ty.elem, inst.ty.elem].map(|elem| {
            if elem == Elem::I64 { distance } else { self.out.cast(Cast::Trunc, distance, elem) }
        });
        let active = self.out.binary(Binary::Add, narrow, there);
        let wide = self.out.cast(cast, active, inst.ty.elem);
        self.out.binary(Binary::Sub, wide, back)
    }

    /// Some lane's number if none is active.
    fn first_active(&mut self, parts: &[Operand]) -> Operand {
        let bits = self.bits_of(parts);
        let bits = self.out.binary(Binary::Or, bits, Type::I64.constant(1 << 63));
        self.out.lowest_bit(bits)
    }

    fn query(&mut self, value: Value, query: Query, at: u8) -> Lanes {
        let (group, tiling) = (self.group, self.tiling);
        let ask = |tile: &mut Self, local| {
            group.frame.query(tile.out, query, at, &Position { group: group.id, local })
        };
        let differs =
            matches!(query, Query::LocalId | Query::GlobalId) && group.variant.local[usize::from(at)] > 1;
        if differs && tiling.along.is_none() {
            let first = self.out.cast(Cast::Trunc, self.rows[0].item, Elem::I32);
            return self.each_part(|tile, part| {
                let items = tiling.spread(tile.out, first, 1, part);
                let local = tiling.ids_of_items(tile.out, items);
                ask(tile, local)
            });
        }
        let firsts = self.each_row(|tile, row| ask(tile, tile.rows[row].local_id));
        self.series(value, firsts, (differs && tiling.along == Some(at.into())).into())
    }

    fn private_array(&mut self, value: Value) -> Option<Lanes> {
        let index = self.function.private_arrays().position(|array| array.start == value)?;
        let (array, start) = self.group.arrays[index];
        let firsts = self.each_row(|tile, row| {
            let place = match tile.group.split.regions.len() {
                1 => Type::I64.constant(row as u64 * u64::from(tile.tiling.row_lanes())),
                _ => tile.rows[row].item,
            };
            let offset = tile.out.binary(Binary::Mul, place, Type::I64.constant(array.stride));
            tile.out.element(start, Elem::I8, offset)
        });
        Some(self.series(value, firsts, array.stride as i64))
    }

    /// Something with a stride, in the form that `value` has.
    fn series(&mut self, value: Value, firsts: Lanes, stride: i64) -> Lanes {
        match self.plan.stride(value) {
            Some(_) => firsts,
            None => self.each_part(|tile, part| {
                tile.tiling.spread(tile.out, firsts[tile.tiling.row_of(part)], stride, part)
            }),
        }
    }

    fn load_slot(&mut self, slot: Slot) -> Lanes {
        match self.group.slots[slot] {
            Storage::Shared { current, .. } => vec![self.out.get(current); self.rows.len()],
            Storage::PerItem(array, elem) => self.each_part(|tile, part| {
                let address = tile.slot_address(array, elem, part);
                let held = tile.out.load(tile.tiling.vector(elem), address, Memory::Slots.aligned(1));
                if tile.group.split.slots[slot].ty == Ty::BOOL { unpack(tile.out, held) } else { held }
            }),
        }
    }

    fn store_slot(&mut self, slot: Slot, value: Value) -> Lanes {
        match self.group.slots[slot] {
            Storage::Shared { next, .. } => {
                let shared = if self.plan.is_uniform(value) || self.mask.is_full {
                    self.scalar(value, 0)
                } else {
                    let (vectors, lane) = (self.vectors(value), self.first_active(&self.mask.parts.clone()));
                    let all = self.out.concatenate(&vectors);
                    self.out.lane(all, lane)
                };
                self.out.set(next, shared);
            }
            Storage::PerItem(array, elem) => {
                for (part, mut new) in self.vectors(value).into_iter().enumerate() {
                    let (address, reach) = (self.slot_address(array, elem, part), Memory::Slots.aligned(1));
                    if new.ty.elem == Elem::Bool {
                        new = self.out.cast(Cast::SExt, new, elem);
                    }
                    // No other thread has this memory, so rewriting the other lanes beats a masked store.
                    if !self.mask.is_full {
                        let old = self.out.load(new.ty, address, reach);
                        new = self.out.select(self.mask.parts[part], new, old);
                    }
                    self.out.store(address, new, reach);
                }
            }
        }
        Lanes::new()
    }

    fn slot_address(&mut self, array: Operand, elem: Elem, part: usize) -> Operand {
        let row = self.out.element(array, elem, self.rows[self.tiling.row_of(part)].item);
        self.out.offset(row, self.tiling.start_of(part) * elem.bytes() as i64)
    }
}
