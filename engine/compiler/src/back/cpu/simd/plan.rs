//! All that is decided about a region before any of it is written.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::indices::{Indexed, extension, likely_strides, scaled, small_indices};

use super::tiling::Tiling;
use super::{Group, escapes, scalar, width};
use crate::analysis::{Cfg, Loop, LoopData, Loops, Shape, Shapes, homes, trace};
use crate::back::schedule::Schedule;
use crate::back::waiting::may_wait_for_others;
use crate::ir::{Access, Block, Cast, Elem, End, Function, Inst, Op, Query, Ty, Value};

/// A block of up to so many instructions is not worth a test for whether any lane wants it.
const CHEAP: usize = 6;

pub struct Plan<'a> {
    pub function: &'a Function,
    pub cfg: Cfg,
    pub loops: Loops,
    pub tiling: Tiling,
    /// Along one row.
    pub shapes: Shapes,
    /// Over the whole tile, if it has several rows.
    tile_shapes: Option<Shapes>,
    pub small_indices: EntitySet<Value>,
    pub likely_strides: SecondaryMap<Value, Option<i64>>,
    pub homes: SecondaryMap<Value, Option<Block>>,
    /// Used in a block other than their own.
    pub travellers: EntitySet<Value>,
    /// Used after a loop that lanes leave at different times. Each lane keeps the last that it computed.
    pub survivors: EntitySet<Value>,
}

impl<'a> Plan<'a> {
    /// The region in the form that vectorizes best, and one part of its tiles.
    pub fn prepare(region: &Function, group: &Group<'_>) -> (Function, Tiling) {
        let (local, mut region) = (group.variant.local, region.clone());
        let lanes = group.target.lanes().min(group.variant.lanes.unwrap_or(u32::MAX));
        escapes::hoist_invariants(&mut region);
        let usual = Tiling::new(local, lanes);
        let form_for = |tiling| {
            let mut region = region.clone();
            escapes::copy_for_later(&mut region, |region, cfg| {
                let seeds = seeds(region, group, tiling);
                Shapes::seeded_by_value(region, cfg, |value| seeds[value])
            });
            (region, tiling)
        };
        // Slots and private arrays that outlast a region are in the usual order, and so are visible effects.
        let is_free = group.split.regions.len() == 1 && !region.insts.values().any(shows_order);
        let others = (0..3).map(|dimension| Tiling::along(local, dimension, lanes));
        let others =
            others.filter(|it| is_free && it.along.is_some() && it.lanes >= usual.lanes && *it != usual);
        let mut forms: Vec<_> = [usual].into_iter().chain(others).map(form_for).collect();
        if forms.len() > 1 {
            forms.sort_by_cached_key(|(region, tiling)| {
                // Another dimension has to be clearly better.
                width::leaps(&Plan::new(region, group, *tiling)) * if *tiling == usual { 1 } else { 2 }
            });
        }
        forms.swap_remove(0)
    }

    pub fn choose(function: &'a Function, one_part: Tiling, group: &Group<'_>) -> Self {
        let (target, wish) = (group.target, group.variant.lanes);
        let mut flat = Self::new(function, group, one_part);
        if one_part.lanes == 1 {
            return flat;
        } else if may_wait_for_others(function) || (wish.is_none() && scalar::is_faster(&flat, target)) {
            return Self::new(function, group, Tiling::new(group.variant.local, 1));
        }
        let parts = wish.map_or_else(|| width::parts(&flat, target), |lanes| (lanes / one_part.lanes).max(1));
        flat.tiling = one_part.widened(if wish.is_none() && width::walks_apart(&flat) { 1 } else { parts });
        let stacked = flat.tiling.stacked(parts);
        let has_reason = wish.is_some() || flat.loops.iter().next().is_some();
        let stacked = (has_reason && stacked.rows > 1).then(|| Self::new(function, group, stacked));
        stacked.filter(|stacked| stacked.scattered_accesses() == flat.scattered_accesses()).unwrap_or(flat)
    }

    fn new(function: &'a Function, group: &Group<'_>, tiling: Tiling) -> Self {
        let cfg = Cfg::new(function);
        let small_indices = small_indices(function, &cfg, group.variant.largest_buffer);
        let mut seeds = seeds(function, group, tiling);
        let tile_shapes = (tiling.rows > 1).then(|| {
            Shapes::seeded_by_value(function, &cfg, |value| match function[value].op {
                Op::WorkItem(Query::LocalId | Query::GlobalId, at) if tiling.across() == Some(at.into()) => {
                    Some(Shape::Varying)
                }
                _ => seeds[value],
            })
        });
        // Rows share their control flow, so a branch on which they may differ needs masks within each too.
        for &block in &cfg.order {
            if let End::Branch { condition, .. } = function[block].end
                && tile_shapes.as_ref().is_some_and(|shapes| shapes.is_divergent(block))
            {
                seeds[condition] = Some(Shape::Varying);
            }
        }
        let cautious = Shapes::seeded_by_value(function, &cfg, |value| seeds[value]);
        for index in small_indices.iter() {
            if let stride @ Shape::Strided(-0x10_0000..0x10_0000) = cautious[function[index].args[0]] {
                seeds[index] = Some(stride);
            }
        }
        let shapes = Shapes::seeded_by_value(function, &cfg, |value| seeds[value]);
        let mut plan = Self {
            function,
            loops: Loops::new(function, &cfg),
            tiling,
            likely_strides: likely_strides(function, &cfg, &shapes),
            shapes,
            tile_shapes,
            small_indices,
            homes: homes(function, &cfg),
            travellers: EntitySet::new(),
            survivors: EntitySet::new(),
            cfg,
        };
        plan.find_travellers();
        plan
    }

    /// If one scalar for each row stands for the value: what each lane adds to it.
    pub fn stride(&self, value: Value) -> Option<i64> {
        match self.shapes[value] {
            Shape::Uniform => Some(0),
            Shape::Strided(stride) => Some(stride),
            Shape::StridedUnlessWrapped(_) | Shape::Varying => None,
        }
    }

    /// Whether it is the same in the whole tile.
    pub fn is_uniform(&self, value: Value) -> bool {
        self.shapes.is_uniform(value)
            && self.tile_shapes.as_ref().is_none_or(|shapes| shapes.is_uniform(value))
    }

    /// If the address has that form, with an array that is the same along a row.
    pub fn indexed(&self, address: Value) -> Option<Indexed> {
        self.indexed_narrowly(address).filter(|it| self.function[it.index].ty == Ty::I32)
    }

    /// The same, but the index may also have fewer than 32 bits.
    pub fn indexed_narrowly(&self, address: Value) -> Option<Indexed> {
        let (Op::PtrAdd, &[array, offset]) = (&self.function[address].op, &self.function[address].args[..])
        else {
            return None;
        };
        let (wide, scale) = scaled(self.function, offset).unwrap_or((offset, 1));
        let (cast, index) = extension(self.function, wide)?;
        let unit = [Elem::I8, Elem::I16, Elem::I32, Elem::I64]
            .into_iter()
            .find(|unit| unit.bytes() as i64 == scale)?;
        let is_small = self.small_indices.contains(wide);
        // What a survivor was made from has moved on since.
        let is_current = [address, offset, wide].iter().all(|&value| !self.survivors.contains(value));
        let cast = if is_small { Cast::SExt } else { cast };
        (is_current && self.shapes.is_uniform(array)).then_some(Indexed {
            array,
            index,
            cast,
            unit,
            is_small,
        })
    }

    pub fn schedule(&self) -> Schedule {
        let is_divergent = |block| self.shapes.is_divergent(block);
        Schedule::new(self.function, &self.cfg, &self.loops, is_divergent, |block| self.is_cheap(block))
    }

    pub fn values(&self) -> impl Iterator<Item = Value> + '_ {
        self.cfg.values(self.function)
    }

    /// Whether the block is short, and harmless when no lane is active.
    fn is_cheap(&self, block: Block) -> bool {
        let (function, edges) = (self.function, self.function[block].end.edges());
        let work = || function[block].body.iter().filter(|&&value| function.constant(value).is_none());
        let is_harmless = |&value: &Value| match &function[value].op {
            Op::Host(_) => false,
            op => op.is_pure(),
        };
        let mut params = edges.iter().flat_map(|edge| &function[edge.to].params);
        (edges.len() == 1 || self.shapes.is_divergent(block))
            && self.loops.headed_by(block).is_none()
            && work().count() <= CHEAP
            && work().all(is_harmless)
            && params.all(|&param| self.stride(param).is_none())
    }

    pub fn trace(&self, roots: impl IntoIterator<Item = Value>, visit: impl FnMut(Value) -> bool) {
        trace(self.function, &self.cfg, &self.homes, roots, visit);
    }

    pub fn innermost_loops(&self) -> impl Iterator<Item = (Loop, &LoopData)> {
        let loops = &self.loops;
        loops.iter().filter(|(id, data)| data.blocks.iter().all(|&block| loops.innermost(block) == Some(*id)))
    }

    pub fn scattered_accesses(&self) -> usize {
        let accesses = self.values().map(|value| &self.function[value]);
        accesses
            .filter(|inst| {
                matches!(inst.op, Op::Load(_) | Op::Store(_)) && self.stride(inst.args[0]).is_none()
            })
            .count()
    }

    fn find_travellers(&mut self) {
        for &block in &self.cfg.order {
            for value in self.function.operands(block) {
                let Some(home) = self.homes[value].filter(|&home| home != block) else { continue };
                self.travellers.insert(value);
                let mut left = self.loops.around(home).take_while(|&id| !self.loops.contains(id, block));
                if self.stride(value).is_none() && left.any(|id| self.shapes.is_divergent_loop(id)) {
                    self.survivors.insert(value);
                }
            }
        }
        // An access may use the pieces of its address.
        let pieces: Vec<_> = self.values().filter_map(|value| self.indexed(value)).collect();
        self.travellers.extend(pieces.into_iter().flat_map(|indexed| [indexed.array, indexed.index]));
    }
}

/// Whether the order in which work-items run it can be seen.
fn shows_order(inst: &Inst) -> bool {
    inst.op.has_effect()
        && !matches!(inst.op, Op::Store(Access { volatile: false, .. }) | Op::Peek | Op::Claim)
}

/// The shapes along a row of what a region does not compute itself.
fn seeds(function: &Function, group: &Group<'_>, tiling: Tiling) -> SecondaryMap<Value, Option<Shape>> {
    let mut seeds = SecondaryMap::new();
    for (value, inst) in function.insts.iter() {
        seeds[value] = match inst.op {
            _ if tiling.lanes == 1 => Some(Shape::Uniform),
            Op::WorkItem(Query::LocalId | Query::GlobalId, at) => Some(match tiling.along {
                _ if group.variant.local[usize::from(at)] == 1 => Shape::Uniform,
                Some(along) if along == usize::from(at) => Shape::Strided(1),
                Some(_) => Shape::Uniform,
                None => Shape::Varying,
            }),
            Op::LoadSlot(slot) if group.split.slots[slot].uniform => Some(Shape::Uniform),
            _ => None,
        };
    }
    for (own, (array, _)) in function.private_arrays().zip(&group.arrays).filter(|_| tiling.lanes > 1) {
        seeds[own.start] = Some(Shape::Strided(array.stride as i64));
    }
    seeds
}
