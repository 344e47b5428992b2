//! The state of writing one region for one tile: which lanes are active, and where each value is.

use cranelift_entity::SecondaryMap;

use super::Group;
use super::mask::{Mask, pack, unpack};
use super::plan::Plan;
use super::tiling::Tiling;
use crate::back::cpu::llvm::{Operand, Type, Variable, Writer};
use crate::ir::{Binary, Block, Cast, Compare, Elem, Function, Op, Ty, Value};

/// A value in all lanes of a tile: a scalar for each row if it has a stride, or else a vector for each part.
/// Vectors of `bool`s may be packed, as masks are.
pub type Lanes = Vec<Operand>;

/// The first lane of a row.
#[derive(Debug, Clone, Copy)]
pub struct Row {
    /// Its number within the group.
    pub item: Operand,
    pub local_id: [Operand; 3],
}

pub struct Tile<'a> {
    pub out: &'a mut Writer,
    pub group: &'a Group<'a>,
    pub plan: &'a Plan<'a>,
    pub function: &'a Function,
    pub tiling: Tiling,
    pub rows: Vec<Row>,
    pub block: Block,
    /// The active lanes.
    pub mask: Mask,
    /// As each value's own block has it.
    values: SecondaryMap<Value, Lanes>,
    /// As other blocks find it. The order of turns does not always keep a definition above its uses.
    carried: SecondaryMap<Value, Vec<Variable>>,
}

impl<'a> Tile<'a> {
    /// The one that starts at item `x` of the group's row `y`.
    pub fn new(
        out: &'a mut Writer,
        group: &'a Group<'a>,
        plan: &'a Plan<'a>,
        x: Operand,
        y: Operand,
    ) -> Self {
        let (tiling, function) = (plan.tiling, plan.function);
        let length = Type::I64.constant(tiling.row_length());
        let rows = (0..tiling.rows).map(|row| {
            let y = out.binary(Binary::Add, y, Type::I64.constant(row.into()));
            let start = out.binary(Binary::Mul, y, length);
            Row { item: out.binary(Binary::Add, start, x), local_id: tiling.ids_of_row(out, x, y) }
        });
        let rows = rows.collect();
        let packing = group.target.mask();
        let parts = (0..tiling.parts()).map(|part| {
            if !tiling.has_tail() {
                return tiling.vector(packing).constant(packing.mask());
            }
            let x = out.cast(Cast::Trunc, x, Elem::I32);
            let items = tiling.spread(out, x, 1, part);
            let exists = out.compare(Compare::SLt, items, Type::I32.constant(tiling.row_length()));
            pack(out, exists, packing)
        });
        let parts = parts.collect();
        let mask = Mask::new(out, parts);
        let (values, carried) = Default::default();
        let mut tile =
            Self { out, group, plan, function, tiling, rows, block: function.entry, mask, values, carried };
        for value in plan.travellers.iter() {
            if plan.homes[value] != Some(function.entry) && !tile.is_fixed(value) {
                tile.carried[value] = tile.variables_for(value);
            }
        }
        tile
    }

    /// Ones that hold nothing yet, so that LLVM sees no value live on from the tile before.
    pub fn variables_for(&mut self, value: Value) -> Vec<Variable> {
        let ty = Type::from(self.function[value].ty);
        let (ty, count) = match self.plan.stride(value) {
            Some(_) => (ty, self.rows.len()),
            None if ty.elem == Elem::Bool => {
                (self.tiling.vector(self.group.target.mask()), self.tiling.parts())
            }
            None => (ty.times(self.tiling.lanes), self.tiling.parts()),
        };
        (0..count).map(|_| self.out.variable_from(ty.undefined())).collect()
    }

    /// Gives the active lanes their value. `lanes` may be a scalar for each row although the shape is varying.
    pub fn define(&mut self, value: Value, lanes: Lanes) {
        let lanes = self.widen(value, lanes);
        let keeps_others = self.plan.survivors.contains(value) && self.function[value].op != Op::Param;
        let mask = keeps_others.then(|| self.mask.clone());
        self.write(&self.carried[value].clone(), &lanes, mask.as_ref());
        self.values[value] = lanes;
    }

    /// With a mask, vectors keep what they have in the other lanes.
    pub fn write(&mut self, variables: &[Variable], lanes: &[Operand], mask: Option<&Mask>) {
        for (part, (&variable, &new)) in variables.iter().zip(lanes).enumerate() {
            let new = if new.ty.elem == Elem::Bool { pack(self.out, new, variable.ty.elem) } else { new };
            let blended = mask.filter(|mask| !mask.is_full).map(|mask| {
                let old = self.out.get(variable);
                self.out.select(mask.parts[part], new, old)
            });
            self.out.set(variable, blended.unwrap_or(new));
        }
    }

    pub fn read(&mut self, variables: &[Variable]) -> Lanes {
        variables.iter().map(|&variable| self.out.get(variable)).collect()
    }

    /// The value in the first lane of a row.
    pub fn scalar(&mut self, value: Value, row: usize) -> Operand {
        if self.plan.stride(value).is_some() {
            return self.piece(value, row);
        }
        let vector = self.vector(value, row * self.tiling.columns as usize);
        self.out.lane(vector, Type::I32.constant(0))
    }

    pub fn vector(&mut self, value: Value, part: usize) -> Operand {
        let Some(stride) = self.plan.stride(value) else {
            let held = self.piece(value, part);
            return if self.function[value].ty == Ty::BOOL { unpack(self.out, held) } else { held };
        };
        let first = self.piece(value, self.tiling.row_of(part));
        self.tiling.spread(self.out, first, stride, part)
    }

    /// Of a `bool`.
    pub fn packed(&mut self, value: Value, part: usize) -> Operand {
        let index = if self.plan.stride(value).is_some() { self.tiling.row_of(part) } else { part };
        let (held, packing) = (self.piece(value, index), self.group.target.mask());
        if held.ty.lanes > 1 {
            return pack(self.out, held, packing);
        }
        let [yes, no] = [packing.mask(), 0].map(|bits| Type::scalar(packing).constant(bits));
        let lane = self.out.select(held, yes, no);
        self.out.splat(lane, self.tiling.lanes)
    }

    pub fn vectors(&mut self, value: Value) -> Lanes {
        self.each_part(|tile, part| tile.vector(value, part))
    }

    /// `value` in the form that `like` has.
    pub fn lanes_like(&mut self, value: Value, like: Value) -> Lanes {
        match self.plan.stride(like) {
            Some(_) => self.each_row(|tile, row| tile.scalar(value, row)),
            None if self.function[value].ty == Ty::BOOL => {
                self.each_part(|tile, part| tile.packed(value, part))
            }
            None => self.vectors(value),
        }
    }

    pub fn each_part<T>(&mut self, mut make: impl FnMut(&mut Self, usize) -> T) -> Vec<T> {
        (0..self.tiling.parts()).map(|part| make(self, part)).collect()
    }

    pub fn each_row<T>(&mut self, mut make: impl FnMut(&mut Self, usize) -> T) -> Vec<T> {
        (0..self.rows.len()).map(|row| make(self, row)).collect()
    }

    /// Writes both ways, and gives the results of the one that is taken.
    pub fn either(
        &mut self,
        condition: Operand,
        yes: impl FnOnce(&mut Self) -> Lanes,
        no: impl FnOnce(&mut Self) -> Lanes,
    ) -> Lanes {
        let [first, second, join] = [(); 3].map(|()| self.out.label());
        self.out.branch(condition, first, second);
        self.out.start(first);
        let results: Vec<_> = yes(self).into_iter().map(|result| self.out.variable_from(result)).collect();
        self.out.jump(join);
        self.out.start(second);
        let others = no(self);
        self.write(&results, &others, None);
        self.out.jump(join);
        self.out.start(join);
        self.read(&results)
    }

    /// The parts of the mask that belong to a row.
    pub fn row_mask(&self, row: usize) -> Vec<Operand> {
        self.mask.parts.chunks(self.tiling.columns as usize).nth(row).unwrap_or_default().to_vec()
    }

    /// A bit for each lane of these parts, in order.
    pub fn bits_of(&mut self, parts: &[Operand]) -> Operand {
        let shifted = (0..).zip(parts).map(|(index, &part)| {
            let bits = self.out.bitmask(part);
            self.out.binary(Binary::Shl, bits, Type::I64.constant(index * u64::from(part.ty.lanes)))
        });
        let shifted: Vec<_> = shifted.collect();
        self.out.fold(Binary::Or, &shifted)
    }

    fn widen(&mut self, value: Value, lanes: Lanes) -> Lanes {
        if self.plan.stride(value).is_some() || lanes[0].ty.lanes > 1 {
            return lanes;
        }
        self.each_part(|tile, part| tile.out.splat(lanes[tile.tiling.row_of(part)], tile.tiling.lanes))
    }

    /// Whether it is spelled without a register, and so is at hand everywhere.
    fn is_fixed(&self, value: Value) -> bool {
        self.function.constant(value).is_some()
    }

    fn piece(&mut self, value: Value, index: usize) -> Operand {
        match self.carried[value].get(index) {
            Some(&variable) if self.plan.homes[value] != Some(self.block) => self.out.get(variable),
            _ => self.values[value][index],
        }
    }
}
