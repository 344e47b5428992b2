//! What must be saved at each station, and where that cannot be done.

use std::collections::BTreeSet;

use cranelift_entity::EntitySet;

use super::addresses::{Addresses, Object, Tag, Tags, touches};
use super::convergence::steady_shapes;
use super::stations::Station;
use crate::analysis::{Cfg, Liveness, Shapes, homes, reached};
use crate::ir::{Block, Edge, Elem, End, Function, Module, Op, Place, Space, Ty, Value};

/// A station that can be used.
pub struct Stop {
    pub station: Station,
    /// Values that are the same in the whole group, and saved once for it.
    pub shared: Vec<Value>,
    /// As [`Station::points`].
    pub points: Vec<Point>,
}

/// Where a work-item may stand while its group is suspended.
pub struct Point {
    pub block: Block,
    /// How it goes on from there.
    pub onward: Edge,
    /// Numbers come before addresses, which need their tags.
    pub values: Vec<Value>,
    pub arrays: Vec<Array>,
    pub place: Option<Place>,
}

#[derive(Clone)]
pub struct Array {
    pub start: Value,
    pub elem: Elem,
    pub count: u64,
    /// The objects whose addresses it may hold. If there are any, its words have tags.
    pub holds: Vec<Tag>,
}

pub struct Packer<'a> {
    kernel: &'a Function,
    cfg: Cfg,
    addresses: &'a Addresses,
    tags: &'a Tags,
    liveness: Liveness,
    shapes: Shapes,
    /// Each private array, unless it holds untraced addresses, and the blocks between its uses.
    arrays: Vec<(Option<Array>, EntitySet<Block>)>,
    /// The marks that an untraced address is in the way of.
    pub blocked: Vec<Option<Place>>,
}

impl<'a> Packer<'a> {
    pub fn new(kernel: &'a Function, addresses: &'a Addresses, tags: &'a Tags) -> Self {
        let cfg = Cfg::new(kernel);
        let (liveness, shapes) = (Liveness::new(kernel, &cfg), steady_shapes(kernel, &cfg, addresses));
        let mut packer =
            Self { kernel, cfg, addresses, tags, liveness, shapes, arrays: Vec::new(), blocked: Vec::new() };
        packer.arrays = addresses.tags().filter_map(|tag| packer.array(tag)).collect();
        packer
    }

    /// Leaves out the marks where an untraced address is live, and gives `None` if no way to stop remains.
    pub fn pack(&mut self, mut station: Station) -> Option<Stop> {
        let blocks = station.points();
        let mut points: Vec<_> = blocks.iter().filter_map(|&block| self.point(block)).collect();
        let is_usable = |block: &Block| points.iter().any(|point| point.block == *block);
        let (mut marks, way_in) = match &mut station {
            Station::Together(mark) => (blocks.clone(), *mark),
            Station::Apart { door, marks, .. } => (marks.clone(), *door),
        };
        let can_vote = blocks[marks.len()..].iter().all(is_usable);
        for mark in marks.extract_if(.., |mark| !can_vote || !is_usable(mark)) {
            self.blocked.push(self.place(mark));
        }
        let place = self.place(*marks.first()?);
        if let Station::Apart { marks: usable, .. } = &mut station {
            *usable = marks;
        }

        let homes = homes(self.kernel, &self.cfg);
        let is_common = |value: Value| {
            self.shapes.is_uniform(value) && homes[value].is_some_and(|home| self.cfg.dominates(home, way_in))
        };
        let mut shared = BTreeSet::new();
        for point in &mut points {
            let tag = |value| self.tags.get(self.addresses, value);
            shared
                .extend(point.values.extract_if(.., |&mut value| is_common(value) && is_common(tag(value))));
            point.place = point.place.or(place);
        }
        Some(Stop { station, shared: self.in_order(shared), points })
    }

    fn point(&self, block: Block) -> Option<Point> {
        let End::Jump(onward) = self.kernel[block].end.clone() else { return None };
        let live = self.liveness.live_in(onward.to).iter().chain(&onward.args).copied();
        let fixed: BTreeSet<_> = self.kernel[self.kernel.entry].values().collect();
        let live: Vec<_> = live.filter(|value| !fixed.contains(value)).collect();
        if !live.iter().all(|&value| self.addresses.can_save(self.kernel, value)) {
            return None;
        }
        let tags = live.iter().map(|&value| self.tags.get(self.addresses, value));
        let values =
            self.in_order(tags.filter(|tag| !fixed.contains(tag)).chain(live.iter().copied()).collect());
        let in_use = self.arrays.iter().filter(|(_, in_use)| in_use.contains(block));
        let arrays = in_use.map(|(array, _)| array.clone()).collect::<Option<_>>()?;
        Some(Point { block, onward, values, arrays, place: self.place(block) })
    }

    fn in_order(&self, values: BTreeSet<Value>) -> Vec<Value> {
        let mut values = Vec::from_iter(values);
        values.sort_by_key(|&value| !self.addresses.targets(value).is_empty());
        values
    }

    fn place(&self, block: Block) -> Option<Place> {
        self.kernel[block].body.iter().find_map(|&value| self.kernel[value].place)
    }

    fn array(&self, tag: Tag) -> Option<(Option<Array>, EntitySet<Block>)> {
        let (kernel, start) = (self.kernel, self.addresses.definition(tag)?);
        let Op::Alloca { size, align } = kernel[start].op else { return None };
        let (mut blocks, mut types) = (Vec::new(), BTreeSet::new());
        for &block in &self.cfg.order[1..] {
            for inst in kernel[block].body.iter().map(|&value| &kernel[value]) {
                let reaches = |pointer: Value| self.addresses.may_reach(pointer, kernel[pointer].ty, tag);
                if touches(inst).iter().any(|touch| reaches(touch.pointer)) {
                    blocks.push(block);
                    types.extend(match inst.op {
                        Op::Load(_) => Some(inst.ty.elem),
                        Op::Store(_) => Some(kernel[inst.args[1]].ty.elem),
                        _ => None,
                    });
                }
            }
        }
        let after = reached(blocks.clone(), |block| kernel.successors(block));
        let before = reached(blocks, |block| self.cfg.predecessors(block).iter().copied());
        let mut in_use = EntitySet::new();
        in_use.extend(after.iter().filter(|&block| before.contains(block)));

        // Moved as what it is used as, an array can stay in registers or be interleaved.
        let fits = |elem: &Elem| !elem.is_ptr() && (size | align).is_multiple_of(elem.bytes());
        let own = types.first().copied().filter(|elem| types.len() == 1 && fits(elem));
        let array = self.addresses.held(tag).map(|holds| {
            let elem = match own {
                _ if !holds.is_empty() => Elem::I64,
                Some(elem) => elem,
                None => Elem::int(1 << (size | align | 4).trailing_zeros()),
            };
            let bytes = if holds.is_empty() { size } else { self.tags.distance };
            Array { start, elem, count: bytes / elem.bytes(), holds }
        });
        Some((array, in_use))
    }
}

/// The local memory of a kernel: each variable or parameter, with its size.
pub fn local_memory(
    module: &Module,
    addresses: &Addresses,
    mut passed: impl Iterator<Item = u64>,
) -> Vec<(Tag, u64)> {
    let size = |tag| match addresses.object(tag).filter(|&(_, ty)| ty == Ty::ptr(Space::Local))?.0 {
        Object::Value(_) => Some((tag, passed.next()?)),
        Object::Global(id) => Some((tag, module.globals[id].size)),
    };
    addresses.tags().filter_map(size).collect()
}
