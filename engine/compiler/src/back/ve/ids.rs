//! Which work-items share a vector, and how each learns who it is.
//!
//! The range is dealt to threads in *units*. A unit's items run in *tiles* of up to [`LANES`], which begin at its
//! item `first`. `g->id` has the coordinates of the unit.

use super::LANES;
use crate::analysis::{Shape, instructions};
use crate::back::layout::KernelLayout;
use crate::ir::{Access, Function, Op, Query, Space, Ty};

#[derive(Clone, Copy)]
pub struct Tiling {
    local: [u64; 3],
    /// A unit is a piece of one row of the range, whichever groups that crosses. Or else it is one group.
    is_fused: bool,
}

impl Tiling {
    /// Groups are fused unless their items share something, or one group may be waiting for another.
    pub fn choose(kernel: &Function, layout: &KernelLayout, local: [u64; 3]) -> Self {
        let params = kernel.params().iter().map(|&param| &kernel[param]);
        let keeps_groups = params.chain(instructions(kernel)).any(|inst| match inst.op {
            Op::Barrier { .. } => true,
            Op::Atomic(_) | Op::Load(Access { volatile: true, .. }) => layout.sees_groups,
            _ => inst.ty == Ty::ptr(Space::Local),
        });
        Self { local, is_fused: !keeps_groups }
    }

    /// The most in a unit.
    pub fn items(self) -> u64 {
        if self.is_fused { LANES } else { self.local.iter().product() }
    }

    /// Of every tile, if they all have the same.
    pub fn lanes(self) -> Option<u64> {
        let items = self.items();
        (!self.is_fused && (items < LANES || items.is_multiple_of(LANES))).then_some(items.min(LANES))
    }

    pub fn shape(self, query: Query, axis: u8) -> Shape {
        let is_row = self.local[1..] == [1, 1];
        match (query, axis, self.is_fused) {
            (Query::GlobalId, 0, true) => Shape::Strided(1),
            (Query::LocalId | Query::GroupId, 0, true) => Shape::Varying,
            (Query::GlobalId | Query::LocalId, 0, false) if is_row => Shape::Strided(1),
            (Query::GlobalId | Query::LocalId, _, false) if self.local[usize::from(axis)] > 1 => {
                Shape::Varying
            }
            _ => Shape::Uniform,
        }
    }

    /// For the item of this number within the unit.
    pub fn answer(self, query: Query, axis: u8, item: &str) -> String {
        let size = self.local[usize::from(axis)];
        let (position, group, local) = if self.is_fused {
            let position =
                if axis == 0 { format!("(g->id[0] * {LANES} + {item})") } else { format!("g->id[{axis}]") };
            (position.clone(), format!("{position} / {size}"), format!("{position} % {size}"))
        } else {
            let local = match self.shape(Query::LocalId, axis) {
                Shape::Uniform => "0".into(),
                Shape::Strided(_) => item.into(),
                _ => format!("(u32){item} / {} % {size}", self.local[..axis.into()].iter().product::<u64>()),
            };
            (format!("g->id[{axis}] * {size} + {local}"), format!("g->id[{axis}]"), local)
        };
        match query {
            Query::GlobalId => format!("l->offset[{axis}] + {position}"),
            Query::LocalId => local,
            Query::GroupId => group,
            Query::GlobalSize => format!("l->groups[{axis}] * {size}"),
            Query::LocalSize => size.to_string(),
            Query::NumGroups => format!("l->groups[{axis}]"),
            Query::GlobalOffset => format!("l->offset[{axis}]"),
            Query::WorkDim => "l->dimensions".into(),
        }
    }

    /// The functions by which `unit.c` and `launch.c` count units.
    pub fn declarations(self) -> String {
        let [x, y, z] = self.local;
        let (across, rows, items) = if self.is_fused {
            let (width, rest) =
                (format!("l->groups[0] * {x}"), format!("l->groups[0] * {x} - start * {LANES}"));
            let rows = format!("l->groups[axis] * (axis == 1 ? {y} : {z})");
            (format!("({width} - 1) / {LANES} + 1"), rows, format!("{rest} < {LANES} ? {rest} : {LANES}"))
        } else {
            ("l->groups[0]".into(), "l->groups[axis]".into(), self.items().to_string())
        };
        format!(
            "static inline u64 units_across$(const struct launch *l) {{ return {across}; }}\n\
             static inline u64 rows$(const struct launch *l, int axis) {{ return {rows}; }}\n\
             static inline i64 items_of$(const struct launch *l, u64 start) {{ return {items}; }}\n"
        )
    }
}
