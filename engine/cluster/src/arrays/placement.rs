//! Which rank gets which block.
//!
//! The ranks are halved between sites, and then between nodes. Each time, their blocks are cut across the longest
//! side, so that every site and node gets a compact region.

use std::cmp::Reverse;

use super::Patch;
use crate::{Distance, Topology};

/// The owner of each block. There are no more blocks than ranks.
pub fn owners<const N: usize>(blocks: &[Patch<N>], topology: &Topology) -> Vec<usize> {
    let ranks = &topology.order()[..blocks.len()];
    let mut numbered = Vec::from_iter(blocks.iter().copied().enumerate());
    arrange(&mut numbered, ranks, topology);
    let mut owners = vec![0; blocks.len()];
    numbered.iter().zip(ranks).for_each(|(&(number, _), &rank)| owners[number] = rank);
    owners
}

/// Puts each block where its rank is in `ranks`.
fn arrange<const N: usize>(blocks: &mut [(usize, Patch<N>)], ranks: &[usize], topology: &Topology) {
    let gap = |at: usize| topology.distance(ranks[at - 1], ranks[at]);
    let widest = (1..ranks.len()).max_by_key(|&at| (gap(at), Reverse(at.abs_diff(ranks.len() / 2))));
    let Some(cut) = widest.filter(|&at| gap(at) > Distance::WithinNode) else {
        return blocks.sort_by_key(|&(number, _)| number);
    };
    let side = |axis: usize| {
        let (starts, ends) =
            (blocks.iter().map(|it| it.1.start[axis]), blocks.iter().map(|it| it.1.end[axis]));
        let (first, last) = (starts.clone().min(), starts.max());
        // A side that is one block long cannot be cut.
        (first != last, ends.max().unwrap_or(0) - first.unwrap_or(0))
    };
    let longest = (0..N).rev().max_by_key(|&axis| side(axis)).unwrap_or(0);
    blocks.sort_by_key(|&(number, block)| (block.start[longest], number));
    let (near, far) = blocks.split_at_mut(cut);
    arrange(near, &ranks[..cut], topology);
    arrange(far, &ranks[cut..], topology);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Place;

    #[test]
    fn nodes_and_sites_get_compact_regions_however_their_ranks_are_numbered() {
        let node_of = |rank: usize| ['a', 'B', 'c', 'D'][rank % 4];
        let place = |rank| Place::new(node_of(rank).is_uppercase().to_string(), node_of(rank));
        let blocks = Vec::from_iter(Patch::whole([4, 4]).indices().map(Patch::at));
        let owners = owners(&blocks, &Topology::new((0..16).map(place).collect()));
        let map =
            Vec::from_iter(owners.chunks(4).map(|row| String::from_iter(row.iter().copied().map(node_of))));
        assert_eq!(map, ["aacc", "aacc", "BBDD", "BBDD"]);
    }
}
