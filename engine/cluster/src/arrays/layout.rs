//! How a user wants an array cut, and the cuts that follow from it.

use std::array;

use super::{Error, Result};

const MOST_DIMENSIONS: usize = 7;

/// An array's extents, its cuts and its ghost cells, in 1 to 7 dimensions. All ranks must give the same.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Layout<const N: usize> {
    pub(super) extents: [usize; N],
    pub(super) ghosts: [usize; N],
    pub(super) periodic: [bool; N],
    cuts: Cuts<N>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Cuts<const N: usize> {
    Even { least: [usize; N] },
    Given { starts: [Vec<usize>; N] },
}

impl<const N: usize> Layout<N> {
    /// Blocks of nearly equal size for as many ranks as possible, with the least surface between them.
    pub fn regular(extents: [usize; N]) -> Self {
        Self::regular_at_least(extents, [1; N])
    }

    /// As [`Self::regular`], with no cut that leaves a block thinner than `least`. A dimension whose whole extent is
    /// given there stays uncut.
    pub fn regular_at_least(extents: [usize; N], least: [usize; N]) -> Self {
        Self::new(extents, Cuts::Even { least })
    }

    /// `starts` lists the first index of each piece of each dimension, beginning with 0. The blocks are all
    /// combinations of pieces, and each needs a rank.
    pub fn irregular(extents: [usize; N], starts: [&[usize]; N]) -> Self {
        Self::new(extents, Cuts::Given { starts: starts.map(Vec::from) })
    }

    /// Surrounds each block with so many ghost cells on both sides of each dimension.
    #[must_use]
    pub fn ghosts(self, widths: [usize; N]) -> Self {
        Self { ghosts: widths, ..self }
    }

    /// In these dimensions, ghost cells beyond one end of the array show its other end. Without this call, none does.
    #[must_use]
    pub fn periodic(self, periodic: [bool; N]) -> Self {
        Self { periodic, ..self }
    }

    fn new(extents: [usize; N], cuts: Cuts<N>) -> Self {
        const { assert!(N >= 1 && N <= MOST_DIMENSIONS, "an array has 1 to 7 dimensions") };
        Self { extents, ghosts: [0; N], periodic: [false; N], cuts }
    }

    /// For each dimension, where its pieces begin and where the last ends.
    pub(super) fn bounds(&self, ranks: usize) -> Result<[Vec<usize>; N]> {
        let Self { extents, ghosts, .. } = self;
        require(!extents.contains(&0), || format!("one of the extents {extents:?} is 0"))?;
        require((0..N).all(|axis| ghosts[axis] <= extents[axis]), || {
            format!("the ghost widths {ghosts:?} exceed the extents {extents:?}")
        })?;
        // With this, no later arithmetic on indices or bytes overflows.
        let padded = (0..N).map(|axis| extents[axis].saturating_add(ghosts[axis].saturating_mul(2)));
        require(padded.fold(1, usize::saturating_mul) <= usize::MAX >> 6, || {
            format!("the extents {extents:?} are too large")
        })?;
        match &self.cuts {
            Cuts::Even { least } => {
                let pieces = choose_pieces(*extents, *least, ranks);
                Ok(array::from_fn(|axis| even_bounds(extents[axis], pieces[axis])))
            }
            Cuts::Given { starts } => given_bounds(*extents, starts, ranks),
        }
    }
}

pub(super) fn require(holds: bool, reason: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Layout { reason: reason() }) }
}

fn even_bounds(extent: usize, pieces: usize) -> Vec<usize> {
    (0..=pieces).map(|piece| piece * (extent / pieces) + piece.min(extent % pieces)).collect()
}

fn given_bounds<const N: usize>(
    extents: [usize; N],
    starts: &[Vec<usize>; N],
    ranks: usize,
) -> Result<[Vec<usize>; N]> {
    let bounds = array::from_fn(|axis| [&starts[axis][..], &[extents[axis]]].concat());
    for (axis, bounds) in bounds.iter().enumerate() {
        require(bounds[0] == 0 && bounds.is_sorted_by(|one, next| one < next), || {
            format!("the starts {:?} must rise from 0 and stay below {}", starts[axis], extents[axis])
        })?;
    }
    let blocks = starts.iter().map(Vec::len).product::<usize>();
    require(blocks <= ranks, || format!("it has {blocks} blocks, and the group has {ranks} ranks"))?;
    Ok(bounds)
}

/// How many pieces each dimension gets. Among equals, the first dimensions are cut, which keeps rows long.
fn choose_pieces<const N: usize>(extents: [usize; N], least: [usize; N], ranks: usize) -> [usize; N] {
    let most: [usize; N] = array::from_fn(|axis| (extents[axis] / least[axis].max(1)).max(1));
    let volume = extents.iter().product::<usize>();
    let surface =
        |pieces: &Vec<usize>| (0..N).map(|axis| (pieces[axis] - 1) * (volume / extents[axis])).sum::<usize>();
    let best = (1..=ranks).rev().find_map(|blocks| factorings(blocks, &most).into_iter().min_by_key(surface));
    best.map_or([1; N], |pieces| array::from_fn(|axis| pieces[axis]))
}

/// All lists of factors within these limits, those with large first factors first.
fn factorings(product: usize, limits: &[usize]) -> Vec<Vec<usize>> {
    let Some((&limit, limits)) = limits.split_first() else {
        return Vec::from_iter((product == 1).then(Vec::new));
    };
    let firsts = (1..=limit.min(product)).rev().filter(|&factor| product.is_multiple_of(factor));
    let lists =
        |first| factorings(product / first, limits).into_iter().map(move |it| [vec![first], it].concat());
    firsts.flat_map(lists).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_regular_layout_uses_the_most_ranks_with_the_least_surface() {
        assert_eq!(choose_pieces([100, 100], [1, 1], 2), [2, 1]);
        assert_eq!(choose_pieces([100, 100], [1, 1], 12), [4, 3]);
        assert_eq!(choose_pieces([10, 1000], [1, 1], 4), [1, 4]);
        assert_eq!(choose_pieces([64, 64, 64], [1, 1, 1], 4096), [16, 16, 16]);
        assert_eq!(choose_pieces([100, 100], [1, 100], 4), [4, 1]);
        assert_eq!(choose_pieces([2, 2], [1, 1], 3), [2, 1]);
        assert_eq!(choose_pieces([5], [9], 4), [1]);
        assert_eq!(even_bounds(10, 4), [0, 3, 6, 8, 10]);
    }

    #[test]
    fn an_invalid_layout_is_explained() {
        for (layout, reason) in [
            (Layout::regular([4, 0]), "is 0"),
            (Layout::regular([4, 4]).ghosts([5, 0]), "exceed the extents"),
            (Layout::regular([usize::MAX, 2]), "too large"),
            (Layout::irregular([4, 4], [&[], &[0]]), "must rise from 0"),
            (Layout::irregular([4, 4], [&[0, 4], &[0]]), "stay below 4"),
            (Layout::irregular([4, 4], [&[0, 1, 2], &[0, 1]]), "6 blocks"),
        ] {
            let error = layout.bounds(4).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }
}
