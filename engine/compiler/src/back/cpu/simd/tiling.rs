//! Which work-items run together.
//!
//! A region runs one *tile* of the group at a time. A tile has rows, and a row has *parts*: one register's
//! worth of neighbouring work-items. Each instruction is written once for every part, which gives the
//! processor independent work while it waits for a result.

use crate::back::cpu::frame::coordinates;
use crate::back::cpu::llvm::{Operand, Type, Writer};
use crate::ir::{Binary, Cast, Elem};

/// A tile's mask fits in a `u64`.
pub const MOST_LANES: u32 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tiling {
    local: [u64; 3],
    /// The dimension that rows run along. Without one, the whole group is a single row.
    pub along: Option<usize>,
    /// In a part. With one, the region is scalar code.
    pub lanes: u32,
    /// Parts in a row.
    pub columns: u32,
    pub rows: u32,
}

impl Tiling {
    /// One part, of at most `lanes`.
    pub fn new(local: [u64; 3], lanes: u32) -> Self {
        Self::along(local, local.iter().position(|&extent| extent > 1).unwrap_or(0), lanes)
    }

    /// The same, with rows along that dimension if it is long enough.
    pub fn along(local: [u64; 3], dimension: usize, lanes: u32) -> Self {
        let items: u64 = local.iter().product();
        let (length, lanes) = (local[dimension], u64::from(lanes));
        let fitted = lanes.min(length.next_power_of_two());
        let is_well_used = 4 * length >= 3 * length.next_multiple_of(fitted) && fitted >= lanes.min(4);
        let (along, lanes) = match length == items || is_well_used {
            true => (Some(dimension), fitted),
            false => (None, lanes.min(items.next_power_of_two())),
        };
        Self { local, along, lanes: lanes as u32, columns: 1, rows: 1 }
    }

    /// With up to so many parts in a row, none of which is ever idle for lack of work-items.
    pub fn widened(self, parts: u32) -> Self {
        let needed = self.row_length().div_ceil(self.lanes.into());
        Self { columns: largest_divisor(needed, parts.min(MOST_LANES / self.lanes)), ..self }
    }

    /// With as many rows as keep it within so many parts.
    pub fn stacked(self, parts: u32) -> Self {
        let most = parts.min(MOST_LANES / self.lanes) / self.columns;
        Self { rows: self.across().map_or(1, |at| largest_divisor(self.local[at], most)), ..self }
    }

    /// The dimension in which the rows of a tile differ.
    pub fn across(self) -> Option<usize> {
        self.along.and_then(|along| (0..3).find(|&at| at != along && self.local[at] > 1))
    }

    pub fn items(self) -> u64 {
        self.local.iter().product()
    }

    /// Of the group.
    pub fn row_length(self) -> u64 {
        self.along.map_or(self.items(), |at| self.local[at])
    }

    /// Of a tile.
    pub fn row_lanes(self) -> u32 {
        self.columns * self.lanes
    }

    pub fn parts(self) -> usize {
        (self.rows * self.columns) as usize
    }

    /// Whether the last tile of a row reaches past its end.
    pub fn has_tail(self) -> bool {
        !self.row_length().is_multiple_of(self.row_lanes().into())
    }

    pub fn row_of(self, part: usize) -> usize {
        part / self.columns as usize
    }

    /// How many lanes of its row come before the part.
    pub fn start_of(self, part: usize) -> i64 {
        i64::from(part as u32 % self.columns * self.lanes)
    }

    pub fn vector(self, elem: Elem) -> Type {
        Type::scalar(elem).times(self.lanes)
    }

    /// The local ids of the first lane of a row that starts at item `x` of the group's row `y`.
    pub fn ids_of_row(self, out: &mut Writer, x: Operand, y: Operand) -> [Operand; 3] {
        let mut extents = self.local;
        self.along.into_iter().for_each(|at| extents[at] = 1);
        let mut ids = coordinates(out, y, extents.map(|extent| Type::I64.constant(extent)));
        self.along.into_iter().for_each(|at| ids[at] = x);
        ids
    }

    /// The local ids of the work-items with these numbers, which are `i32`s.
    pub fn ids_of_items(self, out: &mut Writer, items: Operand) -> [Operand; 3] {
        let ids = coordinates(out, items, self.local.map(|extent| Type::I32.constant(extent)));
        ids.map(|id| out.cast(Cast::ZExt, id, Elem::I64))
    }

    /// `first`, `first + stride`, and so on along a row, for the lanes of one part.
    pub fn spread(self, out: &mut Writer, first: Operand, stride: i64, part: usize) -> Operand {
        let start = stride.wrapping_mul(self.start_of(part)) as u64;
        match first.ty.elem {
            _ if stride == 0 => out.splat(first, self.lanes),
            Elem::Ptr(_) => out.element(first, Elem::I8, self.vector(Elem::I64).series(start, stride)),
            elem => out.binary(Binary::Add, first, self.vector(elem).series(start, stride)),
        }
    }
}

fn largest_divisor(number: u64, most: u32) -> u32 {
    (1..=most).rfind(|&divisor| number.is_multiple_of(divisor.into())).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_fit_the_group() {
        let tile = |local| {
            let tiling = Tiling::new(local, 8).widened(4).stacked(4);
            (tiling.along, tiling.lanes, tiling.columns, tiling.rows, tiling.has_tail())
        };
        assert_eq!(tile([256, 1, 1]), (Some(0), 8, 4, 1, false));
        assert_eq!(tile([16, 16, 1]), (Some(0), 8, 2, 2, false));
        assert_eq!(tile([4, 1, 6]), (Some(0), 4, 1, 3, false));
        assert_eq!(tile([1, 20, 1]), (Some(1), 8, 3, 1, true));
        assert_eq!(tile([2, 32, 1]), (None, 8, 4, 1, false));
        assert_eq!(tile([1, 1, 1]), (Some(0), 1, 1, 1, false));
    }
}
