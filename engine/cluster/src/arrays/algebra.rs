//! Operations on whole arrays. Each is collective, and syncs its arrays before and after.
//!
//! Every rank computes its own block of the result on the host. It fetches what it needs a slab at a time, so the
//! arrays may be cut differently, and little memory is needed beside them.

use std::rc::Rc;

use super::mirror::Need;
use super::{Block, Element, Error, GlobalArray, Patch, Result};

/// The side of a tile of a matrix, which a core's cache should hold.
const TILE: usize = 256;
/// In elements.
const SLAB: usize = TILE * TILE;

impl<T: Element, const N: usize> GlobalArray<'_, T, N> {
    pub fn zero(&mut self) -> Result<()> {
        self.fill(T::default())
    }

    pub fn fill(&mut self, value: T) -> Result<()> {
        self.begin("fill", [])?;
        self.lend(|block| block.rows(block.patch()).for_each(|row| block.cells_mut()[row].fill(value)))
    }

    /// Sets each element by its index. A rank is asked only for those that it owns.
    pub fn fill_with(&mut self, mut value: impl FnMut([usize; N]) -> T) -> Result<()> {
        self.begin("fill with", [])?;
        self.lend(|block| block.elements().for_each(|(index, at)| block.cells_mut()[at] = value(index)))
    }

    pub fn scale(&mut self, factor: T) -> Result<()> {
        self.begin("scale", [])?;
        self.lend(|block| {
            for row in block.rows(block.patch()) {
                block.cells_mut()[row].iter_mut().for_each(|cell| *cell = factor.times(*cell));
            }
        })
    }

    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        self.begin("copy", [(source, self.extents())])?;
        self.lend(|block| source.merge_into(block, |_, value| value))
    }

    /// `self = alpha a + beta b`
    pub fn add(&mut self, alpha: T, a: &Self, beta: T, b: &Self) -> Result<()> {
        self.begin("add", [(a, self.extents()), (b, self.extents())])?;
        self.lend(|block| {
            a.merge_into(block, |_, a| alpha.times(a));
            b.merge_into(block, |sum, b| sum.plus(beta.times(b)));
        })
    }

    /// `self += alpha a`
    pub fn add_scaled(&mut self, alpha: T, a: &Self) -> Result<()> {
        self.begin("add scaled", [(a, self.extents())])?;
        self.lend(|block| a.merge_into(block, |sum, a| sum.plus(alpha.times(a))))
    }

    /// The sum of the products of all elements, of which none is conjugated.
    pub fn dot(&self, other: &Self) -> Result<T> {
        self.begin("dot", [(other, self.extents())])?;
        let (mut left, mut right, mut sum) = (Vec::new(), Vec::new(), [T::default()]);
        for slab in self.block().slabs(SLAB) {
            let pairs = self.fetch(slab, &mut left).iter().zip(other.fetch(slab, &mut right));
            sum[0] = pairs.fold(sum[0], |sum, (&left, &right)| sum.plus(left.times(right)));
        }
        self.group.sum(&mut sum).map(|()| sum[0])
    }

    /// Syncs this array and the inputs, each of which comes with the extents that it must have.
    fn begin<const INPUTS: usize>(&self, purpose: &str, inputs: [(&Self, [usize; N]); INPUTS]) -> Result<()> {
        let suits = |&(input, needed): &(&Self, [usize; N])| {
            if !Rc::ptr_eq(&self.group.members, &input.group.members) {
                Err(Error::OtherGroup)
            } else if input.extents() != needed {
                Err(Error::Shape { needed: needed.into(), given: input.extents().into() })
            } else {
                Ok(input.store.id)
            }
        };
        let ids: Result<Vec<_>> = inputs.iter().map(suits).collect();
        self.members().agree((purpose, self.store.id, ids.as_ref().ok().cloned()), ids)?;
        let mut arrays = inputs.iter().map(|&(input, _)| input).chain([self]);
        arrays.try_for_each(|array| array.store.reconcile_for(self.members(), Need::Whole))
    }

    /// The patch lies in the array.
    fn fetch<'a>(&self, patch: Patch<N>, buffer: &'a mut Vec<T>) -> &'a [T] {
        buffer.resize(patch.len(), T::default());
        self.store.window.get(self.distribution.transfers(patch, 0), buffer);
        buffer
    }

    fn merge_into(&self, block: &mut Block<T, N>, update: impl Fn(T, T) -> T) {
        let mut buffer = Vec::new();
        block.patch().slabs(SLAB).for_each(|slab| block.merge(slab, self.fetch(slab, &mut buffer), &update));
    }
}

impl<T: Element> GlobalArray<'_, T, 2> {
    pub fn transpose_from(&mut self, source: &Self) -> Result<()> {
        let [rows, columns] = self.extents();
        self.begin("transpose", [(source, [columns, rows])])?;
        let (mut buffer, mut turned) = (Vec::new(), Vec::new());
        self.lend(|block| {
            for tile in tiles(block.patch()) {
                let ([rows, columns], [height, _]) = (tile.ranges(), tile.extents());
                let values = source.fetch([columns, rows].into(), &mut buffer);
                turned.clear();
                (0..height).for_each(|row| turned.extend(values[row..].iter().step_by(height)));
                block.merge(tile, &turned, |_, value| value);
            }
        })
    }

    /// `self = alpha a b + beta self`. If `beta` is zero, the old values are not read.
    pub fn matmul(&mut self, alpha: T, a: &Self, b: &Self, beta: T) -> Result<()> {
        let ([rows, columns], [_, depth]) = (self.extents(), a.extents());
        self.begin("matmul", [(a, [rows, depth]), (b, [depth, columns])])?;
        let (mut left, mut right) = (Vec::new(), Vec::new());
        self.lend(|block| {
            for tile in tiles(block.patch()) {
                let ([rows, columns], mut product) = (tile.ranges(), vec![T::default(); tile.len()]);
                for inner in (0..depth).step_by(TILE).map(|start| start..depth.min(start + TILE)) {
                    let left = a.fetch([rows.clone(), inner.clone()].into(), &mut left);
                    let right = b.fetch([inner.clone(), columns.clone()].into(), &mut right);
                    add_product(&mut product, left, right, inner.len());
                }
                let kept = |old| if beta == T::default() { beta } else { beta.times(old) };
                block.merge(tile, &product, |old, new| kept(old).plus(alpha.times(new)));
            }
        })
    }
}

fn tiles(patch: Patch<2>) -> impl Iterator<Item = Patch<2>> {
    Patch::whole(patch.extents().map(|extent| extent.div_ceil(TILE))).indices().map(move |tile| {
        let start = [0, 1].map(|axis| patch.start[axis] + tile[axis] * TILE);
        patch.intersect(&Patch { start, end: start.map(|it| it + TILE) })
    })
}

/// All three are dense, and `right` has `depth` rows.
fn add_product<T: Element>(sums: &mut [T], left: &[T], right: &[T], depth: usize) {
    let width = right.len() / depth;
    for (sums, factors) in sums.chunks_mut(width).zip(left.chunks(depth)) {
        for (&factor, row) in factors.iter().zip(right.chunks(width)) {
            sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum = sum.plus(factor.times(value)));
        }
    }
}
