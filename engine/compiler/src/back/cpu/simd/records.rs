//! Accesses to an array of small records, such as the four lanes of a `float4`. Those that belong together
//! become a few wide accesses and shuffles.

use std::collections::BTreeMap;

use super::indices::scaled;
use super::plan::Plan;
use super::tile::{Lanes, Tile};
use crate::back::cpu::llvm::{Operand, Records};
use crate::ir::{Binary, Block, Elem, Op, Value};

const MOST_FIELDS: i64 = 16;

/// Loads pay if they use at least one field in so many.
const SPARSEST: usize = 4;

/// All loads, or stores to every field. Nothing between them disturbs them, so the loads may all happen with
/// the first, and the stores with the last.
pub struct Record {
    /// Each access with its place, counted from that of the lowest and in that order.
    pub fields: Vec<(u32, Value)>,
    /// How many places there are from one lane's record to the next.
    length: u32,
}

/// What accesses share that differ only by a constant offset.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    /// The rest of the address, as a sum of scaled values.
    terms: Vec<(Value, i64)>,
    elem: Elem,
    length: i64,
    is_store: bool,
}

pub fn find(plan: &Plan<'_>, block: Block) -> Vec<Record> {
    let (function, mut records) = (plan.function, Vec::new());
    let mut open = BTreeMap::<Kind, Vec<(i64, Value)>>::new();
    for &value in &function[block].body {
        let inst = &function[value];
        if !inst.op.has_effect() && !matches!(inst.op, Op::Load(_)) {
            continue;
        }
        let field = Kind::of(plan, value);
        let is_undisturbed = |kind: &Kind| {
            field.as_ref().is_some_and(|(own, _)| own == kind) || !kind.is_store && !inst.op.has_effect()
        };
        let disturbed = open.extract_if(.., |kind, _| !is_undisturbed(kind));
        disturbed.for_each(|(kind, accesses)| kind.group(accesses, &mut records));
        if let Some((kind, offset)) = field {
            open.entry(kind).or_default().push((offset, value));
        }
    }
    open.into_iter().for_each(|(kind, accesses)| kind.group(accesses, &mut records));
    records
}

impl Kind {
    /// With the constant offset.
    fn of(plan: &Plan<'_>, access: Value) -> Option<(Self, i64)> {
        let inst = &plan.function[access];
        let (elem, is_store) = match inst.op {
            Op::Load(how) if !how.volatile => (inst.ty.elem, false),
            Op::Store(how) if !how.volatile => (plan.function[inst.args[1]].ty.elem, true),
            _ => return None,
        };
        let (stride, size) = (plan.stride(inst.args[0])?, elem.bytes() as i64);
        (stride % size == 0 && (2..=MOST_FIELDS).contains(&(stride / size))).then(|| {
            let mut kind = Self { terms: Vec::new(), elem, length: stride / size, is_store };
            let offset = kind.expand(plan, inst.args[0], 1, 8);
            (kind, offset)
        })
    }

    /// Adds the terms of `value * scale`, and gives its constant part.
    fn expand(&mut self, plan: &Plan<'_>, value: Value, scale: i64, depth: u32) -> i64 {
        let inst = &plan.function[value];
        let mut deeper = |value, by: i64| self.expand(plan, value, scale.wrapping_mul(by), depth - 1);
        match (&inst.op, scaled(plan.function, value)) {
            (&Op::Const(bits), _) => return inst.ty.elem.signed(bits).wrapping_mul(scale),
            _ if depth == 0 => {}
            (_, Some((factor, by))) => return deeper(factor, by),
            (Op::PtrAdd | Op::Binary { op: Binary::Add, .. }, _) => {
                return deeper(inst.args[0], 1).wrapping_add(deeper(inst.args[1], 1));
            }
            _ if plan.small_indices.contains(value) => return deeper(inst.args[0], 1),
            _ => {}
        }
        self.terms.push((value, scale));
        0
    }

    fn group(&self, mut accesses: Vec<(i64, Value)>, records: &mut Vec<Record>) {
        let (size, length) = (self.elem.bytes(), self.length as usize);
        accesses.sort();
        let mut rest = &accesses[..];
        while let Some(&(lowest, _)) = rest.first() {
            let place = |&(offset, value): &(i64, Value)| {
                let bytes = offset.abs_diff(lowest);
                (bytes.is_multiple_of(size) && bytes / size < length as u64)
                    .then_some(((bytes / size) as u32, value))
            };
            let fields: Vec<_> = rest.iter().map_while(place).collect();
            rest = &rest[fields.len()..];
            // Stores to more than one record may overlap between lanes, and must then keep their order.
            let is_whole =
                accesses.len() == length && fields.iter().map(|field| field.0).eq(0..length as u32);
            if if self.is_store { is_whole } else { fields.len() * SPARSEST >= length } {
                records.push(Record { fields, length: length as u32 });
            }
        }
    }
}

impl Tile<'_> {
    /// Defines all fields where `first`, the first of them in the block, stands.
    pub fn load_record(&mut self, Record { fields, length }: &Record, first: Value) {
        let load = self.transfer(first);
        let (ty, size) = (self.tiling.vector(load.elem), load.size());
        let own_place = fields.iter().find(|field| field.1 == first).map_or(0, |field| field.0);
        let starts = self.starts(load.address, -i64::from(own_place) * size);
        // The last piece ends with the last field, since the buffer may do so too.
        let (last_piece, overlap) = ((length - 1) * ty.lanes, length - 1 - fields[fields.len() - 1].0);
        let whole = |tile: &mut Self| {
            if let Some(records) = tile.transposable(load.elem, *length).filter(|_| overlap == 0) {
                let parts = tile.each_part(|tile, part| records.load(tile.out, starts[part], load.reach));
                let column = |&(place, _): &(u32, Value)| parts.iter().map(move |part| part[place as usize]);
                return fields.iter().flat_map(column).collect();
            }
            let records = tile.each_part(|tile, part| {
                let pieces =
                    (0..last_piece).step_by(ty.lanes as usize).chain([last_piece - overlap]).map(|at| {
                        let address = tile.out.offset(starts[part], i64::from(at) * size);
                        tile.out.load(ty, address, load.reach)
                    });
                let pieces: Vec<_> = pieces.collect();
                tile.out.concatenate(&pieces)
            });
            let columns = fields.iter().flat_map(|field| records.iter().map(|&all| (field.0, all)));
            let column = |(place, all): (u32, Operand)| {
                let picks = (0..ty.lanes).map(|lane| lane * length + place);
                tile.out.shuffle(all, all, picks.map(|at| if at < last_piece { at } else { at + overlap }))
            };
            columns.map(column).collect()
        };
        let apart = |tile: &mut Self| {
            let column = |&(place, _): &(u32, Value)| {
                tile.one_by_one_at(load, (i64::from(place) - i64::from(own_place)) * size)
            };
            fields.iter().flat_map(column).collect()
        };
        let columns = self.if_full(whole, apart);
        for (&(_, field), lanes) in fields.iter().zip(columns.chunks(starts.len())) {
            self.define(field, lanes.to_vec());
        }
    }

    pub fn store_record(&mut self, Record { fields, length }: &Record) {
        let stores: Vec<_> = fields.iter().map(|field| self.transfer(field.1)).collect();
        let lanes = self.tiling.lanes;
        let whole = |tile: &mut Self| {
            for (part, start) in tile.starts(stores[0].address, 0).into_iter().enumerate() {
                let stored = stores.iter().filter_map(|store| store.stored);
                let columns: Vec<_> = stored.map(|value| tile.vector(value, part)).collect();
                if let Some(records) = tile.transposable(stores[0].elem, *length) {
                    records.store(tile.out, start, columns, stores[0].reach);
                    continue;
                }
                let all = tile.out.concatenate(&columns);
                let records = tile.out.shuffle(
                    all,
                    all,
                    (0..length * lanes).map(|at| at % length * lanes + at / length),
                );
                tile.out.store(start, records, stores[0].reach);
            }
            Lanes::new()
        };
        self.if_full(whole, |tile| stores.iter().flat_map(|&store| tile.one_by_one(store)).collect());
    }

    fn transposable(&self, elem: Elem, fields: u32) -> Option<Records> {
        let column = self.tiling.vector(elem);
        let piece = column.lanes.min((self.group.target.shuffled_bytes() / elem.bytes()) as u32);
        (fields.is_power_of_two() && elem.bits() >= 32).then_some(Records { column, fields, piece })
    }
}
