//! Tests at run time for addresses that are adjacent in most tiles. Each also gives where every part starts.

use super::access::Transfer;
use super::indices::Indexed;
use super::tile::Tile;
use crate::back::cpu::llvm::{Operand, Type};
use crate::ir::{Binary, Cast, Compare, Elem};

impl Tile<'_> {
    /// Whether an index that each lane adds 1 to gets through every row without wrapping.
    pub fn test_wrapping(
        &mut self,
        Indexed { array, index, cast, unit, .. }: Indexed,
    ) -> (Operand, Vec<Operand>) {
        let (fits, most) =
            if cast == Cast::SExt { (Compare::SLe, i32::MAX as u32) } else { (Compare::ULe, u32::MAX) };
        let last_start = Type::I32.constant((most - (self.tiling.row_lanes() - 1)).into());
        let rows = self.each_row(|tile, row| {
            let (array, first) = (tile.scalar(array, row), tile.scalar(index, row));
            let wide = tile.out.cast(cast, first, Elem::I64);
            (tile.out.compare(fits, first, last_start), tile.out.element(array, unit, wide))
        });
        let (tests, rows): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let starts = self.each_part(|tile, part| {
            tile.out.offset(rows[tile.tiling.row_of(part)], tile.tiling.start_of(part) * unit.bytes() as i64)
        });
        (self.out.fold(Binary::And, &tests), starts)
    }

    /// Whether within each part the active lanes' addresses follow on from lane 0's, `stride` bytes apart.
    pub fn test_adjacency(&mut self, transfer: Transfer, stride: i64) -> (Operand, Vec<Operand>) {
        let indexed =
            self.plan.indexed(transfer.address).filter(|it| it.is_small && it.unit.bytes() as i64 == stride);
        let tests = self.each_part(|tile, part| {
            let (keys, step) = match indexed {
                Some(Indexed { index, .. }) => (tile.vector(index, part), 1),
                None => {
                    let addresses = tile.vector(transfer.address, part);
                    (tile.out.cast(Cast::PtrToInt, addresses, Elem::I64), stride)
                }
            };
            let keys = tile.out.freeze(keys);
            let first = tile.out.lane(keys, Type::I32.constant(0));
            let expected = tile.tiling.spread(tile.out, first, step, 0);
            let differs = tile.out.compare(Compare::Ne, keys, expected);
            let start = match indexed {
                Some(Indexed { array, unit, .. }) => {
                    let array = tile.scalar(array, tile.tiling.row_of(part));
                    tile.out.element(array, unit, first)
                }
                None => tile.out.cast(Cast::IntToPtr, first, Type::PTR.elem),
            };
            (tile.out.binary(Binary::And, differs, tile.mask.parts[part]), start)
        });
        let (strays, starts): (Vec<_>, _) = tests.into_iter().unzip();
        let has_strays = self.out.any(&strays);
        (self.out.not(has_strays), starts)
    }
}
