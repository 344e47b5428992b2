//! Loads and stores, by how the addresses of neighbouring lanes lie. No lane touches memory unless it is active.

use super::indices::Indexed;
use super::tile::{Lanes, Tile};

use crate::back::cpu::llvm::{Memory, Operand, Reach, Type};
use crate::back::cpu::target::Target;
use crate::ir::{Access, Cast, Elem, Op, Value};

/// One load or store.
#[derive(Debug, Clone, Copy)]
pub struct Transfer {
    pub address: Value,
    /// What a store stores.
    pub stored: Option<Value>,
    pub elem: Elem,
    pub reach: Reach,
}

impl Transfer {
    pub fn size(self) -> i64 {
        self.elem.bytes() as i64
    }
}

impl Tile<'_> {
    pub fn load(&mut self, value: Value) -> Lanes {
        let load = self.transfer(value);
        match self.plan.stride(load.address) {
            Some(0) => self.load_for_rows(load),
            _ => self.access(load),
        }
    }

    pub fn store(&mut self, value: Value) -> Lanes {
        let (store, args) = (self.transfer(value), &self.function[value].args);
        if !args.iter().all(|&arg| self.plan.is_uniform(arg)) {
            return self.access(store);
        }
        let [address, stored] = [args[0], args[1]].map(|arg| self.scalar(arg, 0));
        self.out.store(address, stored, store.reach);
        Lanes::new()
    }

    pub fn transfer(&self, value: Value) -> Transfer {
        let inst = &self.function[value];
        let (address, stored) = (inst.args[0], inst.args.get(1).copied());
        let elem = self.function[stored.unwrap_or(value)].ty.elem;
        let access = match inst.op {
            Op::Load(access) | Op::Store(access) => access,
            _ => Access { align: 1, volatile: true },
        };
        let reach = Reach::through(self.function[address].ty.elem, access, elem);
        // Nothing but this thread can watch the other memories.
        let volatile = reach.volatile && reach.memory == Memory::Buffers;
        Transfer { address, stored, elem, reach: Reach { volatile, ..reach } }
    }

    fn load_for_rows(&mut self, load: Transfer) -> Lanes {
        let ty = Type::scalar(load.elem);
        if self.plan.is_uniform(load.address) {
            let address = self.scalar(load.address, 0);
            return vec![self.out.load(ty, address, load.reach); self.rows.len()];
        }
        self.each_row(|tile, row| {
            let mut address = tile.scalar(load.address, row);
            if !tile.mask.is_full {
                // An idle row's address may be anything.
                let is_active = tile.out.any(&tile.row_mask(row));
                address = tile.out.select(is_active, address, Type::PTR.argument("dispatch"));
            }
            tile.out.load(ty, address, load.reach)
        })
    }

    fn access(&mut self, transfer: Transfer) -> Lanes {
        let (plan, Transfer { address, .. }) = (self.plan, transfer);
        let steps_by_one = |indexed: &Indexed| plan.stride(indexed.index) == Some(1);
        match (plan.stride(address), plan.indexed(address).filter(steps_by_one)) {
            // A masked access cannot be volatile.
            (Some(stride), _) if transfer.reach.volatile && stride == transfer.size() => {
                let starts = self.starts(address, 0);
                self.if_full(
                    |tile| tile.all_parts(transfer, &starts, false),
                    |tile| tile.one_by_one(transfer),
                )
            }
            _ if transfer.reach.volatile => self.one_by_one(transfer),
            _ if plan.likely_strides[address] != Some(transfer.size()) => match self.spacing(transfer) {
                Some(spacing) => self.load_spaced(transfer, spacing),
                None => self.scattered(transfer),
            },
            (Some(_), _) => {
                let starts = self.starts(address, 0);
                self.prefetch(transfer, transfer.size(), &starts);
                self.adjacent(transfer, &starts)
            }
            (None, Some(indexed)) => {
                let (is_adjacent, starts) = self.test_wrapping(indexed);
                self.prefetch(transfer, transfer.size(), &starts);
                self.either(
                    is_adjacent,
                    |tile| tile.adjacent(transfer, &starts),
                    |tile| tile.one_by_one(transfer),
                )
            }
            (None, None) => {
                let (is_adjacent, starts) = self.test_adjacency(transfer, transfer.size());
                self.either(
                    is_adjacent,
                    |tile| tile.adjacent(transfer, &starts),
                    |tile| tile.scattered(transfer),
                )
            }
        }
    }

    /// The address of each part's first lane, plus `bytes`, for an address with a stride.
    pub fn starts(&mut self, address: Value, bytes: i64) -> Vec<Operand> {
        let stride = self.plan.stride(address).unwrap_or(0);
        self.each_part(|tile, part| {
            let row = tile.scalar(address, tile.tiling.row_of(part));
            tile.out.offset(row, stride.wrapping_mul(tile.tiling.start_of(part)).wrapping_add(bytes))
        })
    }

    fn adjacent(&mut self, transfer: Transfer, starts: &[Operand]) -> Lanes {
        let whole = |tile: &mut Self| tile.all_parts(transfer, starts, false);
        match (self.group.target.masks(transfer.elem), transfer.stored) {
            (true, None) => self.all_parts(transfer, starts, !self.mask.is_full),
            // A masked store is many times slower than a plain one on some processors.
            (true, Some(_)) => self.if_full(whole, |tile| tile.all_parts(transfer, starts, true)),
            (false, _) => self.if_full(whole, |tile| tile.one_by_one(transfer)),
        }
    }

    /// One access of a vector for each part.
    fn all_parts(&mut self, transfer: Transfer, starts: &[Operand], is_masked: bool) -> Lanes {
        let (ty, reach) = (self.tiling.vector(transfer.elem), transfer.reach);
        let loaded = self.each_part(|tile, part| {
            let (start, mask) = (starts[part], tile.mask.parts[part]);
            match (transfer.stored.map(|stored| tile.vector(stored, part)), is_masked) {
                (None, false) => return Some(tile.out.load(ty, start, reach)),
                (None, true) => return Some(tile.out.load_masked(ty, start, mask, reach)),
                (Some(vector), false) => tile.out.store(start, vector, reach),
                (Some(vector), true) => tile.out.store_masked(start, vector, mask, reach),
            }
            None
        });
        loaded.into_iter().flatten().collect()
    }

    /// How many elements apart the lanes of a load likely are, if a masked load can stand in for a gather that the
    /// processor lacks. Compilers leave such loads where they narrow `word & 255` to a byte.
    fn spacing(&self, load: Transfer) -> Option<u32> {
        let (target, stride) = (self.group.target, self.plan.likely_strides[load.address]?);
        let is_stuck = load.stored.is_none() && !self.mask.is_full && !target.gathers(load.elem);
        let is_close = [2, 4, 8].contains(&stride) && stride > load.size();
        (is_stuck && is_close && target.masks(load.elem)).then(|| (stride / load.size()) as u32)
    }

    /// The mask leaves out the gaps too, since the buffer may end in one.
    fn load_spaced(&mut self, load: Transfer, spacing: u32) -> Lanes {
        let (stride, lanes) = (load.size() * i64::from(spacing), self.tiling.lanes);
        let steps_so =
            |it: &Indexed| self.plan.stride(it.index) == Some(1) && it.unit.bytes() as i64 == stride;
        let (is_spaced, starts) = match self.plan.indexed(load.address).filter(steps_so) {
            Some(indexed) => self.test_wrapping(indexed),
            None => self.test_adjacency(load, stride),
        };
        self.prefetch(load, stride, &starts);
        let with_gaps = |tile: &mut Self| {
            tile.each_part(|tile, part| {
                let (mask, ty) = (tile.mask.parts[part], Type::scalar(load.elem).times(lanes * spacing));
                let picks = (0..ty.lanes).map(|at| if at % spacing == 0 { at / spacing } else { lanes });
                let mask = tile.out.shuffle(mask, mask.ty.constant(0), picks);
                let all = tile.out.load_masked(ty, starts[part], mask, load.reach);
                tile.out.shuffle(all, all, (0..lanes).map(|lane| lane * spacing))
            })
        };
        self.either(is_spaced, with_gaps, |tile| tile.one_by_one(load))
    }

    fn scattered(&mut self, transfer: Transfer) -> Lanes {
        let (target, Transfer { elem, reach, .. }) = (self.group.target, transfer);
        let has_instruction =
            if transfer.stored.is_some() { target.scatters(elem) } else { target.gathers(elem) };
        // With no mask to heed, scalar accesses beat all but the widest gathers.
        if self.mask.is_full && (target != Target::Avx512 || !has_instruction) {
            return self.unrolled(transfer);
        } else if !has_instruction {
            return self.one_by_one(transfer);
        }
        let loaded = self.each_part(|tile, part| {
            let addresses = match tile.plan.indexed(transfer.address) {
                Some(Indexed { array, index, unit, cast: Cast::SExt, .. }) => {
                    let (array, index) =
                        (tile.scalar(array, tile.tiling.row_of(part)), tile.vector(index, part));
                    tile.out.element(array, if unit.bytes() == elem.bytes() { elem } else { unit }, index)
                }
                _ => tile.vector(transfer.address, part),
            };
            let mask = tile.mask.parts[part];
            let Some(stored) = transfer.stored else {
                return Some(tile.out.load_masked(tile.tiling.vector(elem), addresses, mask, reach));
            };
            let stored = tile.vector(stored, part);
            tile.out.store_masked(addresses, stored, mask, reach);
            None
        });
        loaded.into_iter().flatten().collect()
    }

    /// A scalar access for each lane, all of which are active.
    fn unrolled(&mut self, transfer: Transfer) -> Lanes {
        let (ty, addresses) = (self.tiling.vector(transfer.elem), self.source(transfer.address));
        let loaded = self.each_part(|tile, part| {
            let mut vector = transfer.stored.map_or(ty.undefined(), |stored| tile.vector(stored, part));
            for lane in 0..ty.lanes {
                let address = addresses
                    .at(tile.out, Type::I64.constant(part as u64 * u64::from(ty.lanes) + u64::from(lane)));
                if transfer.stored.is_some() {
                    let element = tile.out.lane(vector, Type::I32.constant(lane.into()));
                    tile.out.store(address, element, transfer.reach);
                } else {
                    let element = tile.out.load(ty.times(1), address, transfer.reach);
                    vector = tile.out.with_lane(vector, lane, element);
                }
            }
            transfer.stored.is_none().then_some(vector)
        });
        loaded.into_iter().flatten().collect()
    }

    pub fn one_by_one(&mut self, transfer: Transfer) -> Lanes {
        self.one_by_one_at(transfer, 0)
    }

    /// So many bytes beyond its address.
    pub fn one_by_one_at(
        &mut self,
        Transfer { address, stored, elem, reach }: Transfer,
        bytes: i64,
    ) -> Lanes {
        let args: Vec<_> = [address].into_iter().chain(stored).collect();
        self.each_lane(&args, |out, args| {
            let address = out.offset(args[0], bytes);
            let Some(&stored) = args.get(1) else {
                return Some(out.load(Type::scalar(elem), address, reach));
            };
            out.store(address, stored, reach);
            None
        })
    }

    pub fn if_full(
        &mut self,
        full: impl FnOnce(&mut Self) -> Lanes,
        partial: impl FnOnce(&mut Self) -> Lanes,
    ) -> Lanes {
        if self.mask.is_full {
            return full(self);
        }
        let is_full = self.out.all(&self.mask.parts);
        self.either(is_full, full, partial)
    }
}
