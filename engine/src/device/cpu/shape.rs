//! Cuts a launch into work-groups.
//!
//! The choice depends on the range alone, never on the machine, so that results do not either.

use clferry_protocol::Range;

const LARGEST_CHOSEN: u64 = 256;
/// Fills the widest SIMD registers.
const LANES: u64 = 16;
/// Enough to keep many cores busy.
const WANTED_GROUPS: u64 = 64;

/// A box of work-groups of one size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    pub local: [u64; 3],
    pub groups: [u64; 3],
    pub offset: [u64; 3],
}

impl Grid {
    fn new(local: [u64; 3], global: [u64; 3], offset: [u64; 3]) -> Self {
        Self { local, groups: [0, 1, 2].map(|axis| global[axis] / local[axis]), offset }
    }

    pub fn group_count(&self) -> u64 {
        self.groups.iter().product()
    }
}

/// A local size that is given must divide the global one.
///
/// A kernel that is `indifferent` cannot tell how its range was cut. So whatever its size, even a prime,
/// it gets full groups and then single work-items for the rest of each row, and a job whose sizes keep
/// changing needs only a few builds.
pub fn grids(range: &Range, indifferent: bool) -> Vec<Grid> {
    let Range { global, offset, .. } = *range;
    let most = wanted_size(global);
    // Lanes never span groups, so one that is too small for them is kept only if the kernel could tell.
    if let Some(local) = range.local.filter(|local| !indifferent || local.iter().product::<u64>() >= LANES) {
        return vec![Grid::new(local, global, offset)];
    }
    if !indifferent || global[0] < LANES {
        return vec![Grid::new(dividing_local(global, 4 * LARGEST_CHOSEN), global, offset)];
    }
    let leaves_little = |width: &u64| global[0] % width <= global[0] / 128;
    let width = [LARGEST_CHOSEN, 64].into_iter().filter(|&width| width <= most).find(leaves_little);
    let width = width.unwrap_or(LANES);
    let rest = global[0] % width;
    let body = Grid::new([width, 1, 1], global, offset);
    let rest_offset = [offset[0].wrapping_add(global[0] - rest), offset[1], offset[2]];
    let rest = Grid::new([1; 3], [rest, global[1], global[2]], rest_offset);
    [body, rest].into_iter().filter(|grid| grid.group_count() > 0).collect()
}

fn wanted_size(global: [u64; 3]) -> u64 {
    1 << (global.iter().product::<u64>() / WANTED_GROUPS).clamp(LANES, LARGEST_CHOSEN).ilog2()
}

/// A local size that divides `global`, of `largest` work-items at most, with rows as long as may be.
pub fn dividing_local(global: [u64; 3], largest: u64) -> [u64; 3] {
    let most = wanted_size(global).min(largest);
    // Full registers come first, then a size near the wanted one.
    let merit = |&width: &u64| {
        (8 * width / width.next_multiple_of(LANES), std::cmp::Reverse(width.abs_diff(most)), width)
    };
    let x = divisors(global[0], largest).max_by_key(merit).unwrap_or(1);
    let y = divisors(global[1], most / x).max().unwrap_or(1);
    [x, y, divisors(global[2], most / (x * y)).max().unwrap_or(1)]
}

/// Those up to `most`, in no order. Each launch asks, and most sizes have a small odd part, so only that is divided.
fn divisors(size: u64, most: u64) -> impl Iterator<Item = u64> {
    let twos = size.trailing_zeros();
    let odd_part = size.unbounded_shr(twos);
    let odd = (1..=most.min(odd_part)).step_by(2).filter(move |&divisor| odd_part.is_multiple_of(divisor));
    odd.flat_map(move |odd| (0..=twos).map(move |shift| odd << shift).take_while(move |&it| it <= most))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_divisor_is_missed() {
        for size in (1..400).chain([3 << 20, 1 << 63, u64::MAX]) {
            let mut found: Vec<_> = divisors(size, 96).collect();
            found.sort_unstable();
            assert_eq!(found, Vec::from_iter((1..=96).filter(|&it| size.is_multiple_of(it))));
        }
    }

    fn cut(global: [u64; 3], indifferent: bool) -> Vec<Grid> {
        grids(&Range { dimensions: 3, offset: [5, 6, 7], global, local: None }, indifferent)
    }

    #[test]
    fn a_tiny_group_is_kept_only_for_a_kernel_that_sees_it() {
        let range = Range { dimensions: 1, offset: [0; 3], global: [1 << 20, 1, 1], local: Some([1; 3]) };
        assert_eq!([false, true].map(|indifferent| grids(&range, indifferent)[0].local[0]), [1, 256]);
    }

    #[test]
    fn a_kernel_that_sees_its_groups_gets_a_size_that_divides() {
        for (global, local) in [
            ([1 << 20, 1, 1], [256, 1, 1]),
            ([1024, 1, 1], [16, 1, 1]),
            ([1_000_000, 1, 1], [320, 1, 1]),
            ([1009, 1009, 1], [1009, 1, 1]),
            ([1_000_003, 1, 1], [1, 1, 1]),
            ([4, 8, 4096], [4, 8, 8]),
        ] {
            assert_eq!(cut(global, false), [Grid::new(local, global, [5, 6, 7])]);
        }
    }

    #[test]
    fn any_other_gets_full_groups_even_of_a_prime() {
        let body = Grid { local: [256, 1, 1], groups: [3906, 2, 1], offset: [5, 6, 7] };
        let rest = Grid { local: [1; 3], groups: [67, 2, 1], offset: [999_941, 6, 7] };
        assert_eq!(cut([1_000_003, 2, 1], true), [body, rest]);
    }

    #[test]
    fn the_grids_hold_every_work_item() {
        for (width, indifferent) in (1..700).flat_map(|width| [(width, false), (width, true)]) {
            let items = |grid: &Grid| grid.group_count() * grid.local.iter().product::<u64>();
            assert_eq!(cut([width, 90, 3], indifferent).iter().map(items).sum::<u64>(), width * 270);
        }
    }
}
