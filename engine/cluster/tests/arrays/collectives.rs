use std::array;

use clferry_cluster::arrays::{Error, GlobalArray, Group, Layout};
use fastrand::Rng;

use crate::Result;
use crate::model::{Model, contents, random_layout, whole};

/// Ghosts may be wider than the next block, and even as wide as the array.
pub fn ghosts_show_their_neighbours<const N: usize>(world: &Group) -> Result {
    const BOUNDARY: i32 = -1;
    let random = &mut Rng::with_seed(N as u64);
    let label = |index: [usize; N]| index.iter().fold(1, |label, &at| 10 * label + at as i32);
    for _ in 0..5 {
        let extents = array::from_fn(|_| random.usize(1..8));
        let widths = extents.map(|extent| random.usize(..=extent.min(3)));
        let periodic = extents.map(|_| random.bool());
        let layout = random_layout(random, extents, world.ranks()).ghosts(widths).periodic(periodic);
        let mut array = GlobalArray::new(world, &layout)?;
        array.with_block(|block| block.cells_mut().fill(BOUNDARY))?;
        array.fill_with(label)?;
        array.update_ghosts()?;

        let start = array.block().start;
        let expected = whole(array.stored_extents()).indices().map(|cell| {
            let at: [_; N] =
                array::from_fn(|axis| (start[axis] + cell[axis]) as isize - widths[axis] as isize);
            let is_shown =
                (0..N).all(|axis| periodic[axis] || (0..extents[axis] as isize).contains(&at[axis]));
            let wrapped = array::from_fn(|axis| at[axis].rem_euclid(extents[axis] as isize) as usize);
            if is_shown { label(wrapped) } else { BOUNDARY }
        });
        assert_eq!(array.with_block(|block| block.cells().to_vec())?, Vec::from_iter(expected), "{layout:?}");
    }
    Ok(())
}

/// No two of the arrays are cut alike.
pub fn whole_arrays_match_a_model(world: &Group) -> Result {
    const EXTENTS: [usize; 3] = [5, 7, 4];
    let random = &mut Rng::with_seed(7);
    let mut new =
        |ghosts| GlobalArray::new(world, &random_layout(random, EXTENTS, world.ranks()).ghosts(ghosts));
    let (mut a, mut b, mut c) = (new([0; 3])?, new([1, 0, 2])?, new([1; 3])?);
    let label = |[x, y, z]: [usize; 3]| (100 * x + 10 * y + z) as f64;

    a.fill_with(label)?;
    b.fill(3.0)?;
    c.add(2.0, &a, -1.0, &b)?;
    c.scale(0.5)?;
    c.add_scaled(4.0, &b)?;
    b.copy_from(&c)?;
    Model::new(EXTENTS, |index| label(index) + 10.5).check(&b)?;
    assert_eq!(
        a.dot(&b)?,
        whole(EXTENTS).indices().map(|index| label(index) * (label(index) + 10.5)).sum::<f64>()
    );
    b.zero()?;
    Model::new(EXTENTS, |_| 0.0).check(&b)
}

/// Each of the three dimensions is longer than a tile in one product.
pub fn large_matrices_are_tiled(world: &Group) -> Result {
    let (left, right) =
        (|[i, k]: [usize; 2]| (i + 2 * k) as f64, |[k, j]: [usize; 2]| (3 * k + j * j % 7) as f64);
    for [rows, depth, columns] in [[3, 300, 5], [1100, 2, 3], [2, 3, 1100]] {
        let new = |extents| GlobalArray::new(world, &Layout::regular(extents));
        let (mut a, mut b, mut c) = (new([rows, depth])?, new([depth, columns])?, new([rows, columns])?);
        let mut turned = new([columns, depth])?;
        a.fill_with(left)?;
        turned.fill_with(|[j, k]| right([k, j]))?;
        b.transpose_from(&turned)?;
        c.fill(f64::NAN)?;
        c.matmul(1.0, &a, &b, 0.0)?;
        c.matmul(2.0, &a, &b, 3.0)?;
        let product = |[i, j]: [usize; 2]| (0..depth).map(|k| 5.0 * left([i, k]) * right([k, j])).sum();
        Model::new([rows, columns], product).check(&c)?;
    }
    Ok(())
}

/// The teams make different calls, and different numbers of them.
pub fn teams_work_apart(world: &Group) -> Result {
    let (color, everyone) = (world.rank() % 2, GlobalArray::<i32, 1>::new(world, &Layout::regular([2]))?);
    let team = world.split(color as u16)?;
    assert_eq!((team.rank(), team.ranks()), (world.rank() / 2, (world.ranks() + 1 - color) / 2));
    let mut own = GlobalArray::<i32, 1>::new(&team, &Layout::regular([2]))?;
    drop(team);
    world.sync()?;
    own.fill(1)?;
    (0..=color).try_for_each(|_| own.scale(3))?;
    assert!(matches!(own.copy_from(&everyone), Err(Error::OtherGroup)));
    everyone.accumulate(0..2, 1, &contents(&own)?)?;
    everyone.sync()?;
    let sum = (0..world.ranks()).map(|rank| [3, 9][rank % 2]).sum();
    Model::new([2], |_| sum).check(&everyone)
}

pub fn blocks_of_a_site_are_neighbours(world: &Group) -> Result {
    let places = world.topology().places();
    assert_eq!(places[world.rank()].site, std::env::var("CLFERRY_SITE").unwrap_or_default());
    let array = GlobalArray::<f32, 1>::new(world, &Layout::regular([world.ranks()]))?;
    let owners = (0..world.ranks()).map(|index| array.owner_of([index])).collect::<Result<Vec<_>>>()?;
    assert!(owners.is_sorted_by_key(|&rank| &places[rank].site), "{owners:?}");
    Ok(())
}

pub fn a_dropped_array_serves_the_others(world: &Group) -> Result {
    let mut array = GlobalArray::<i32, 1>::new(world, &Layout::regular([8]))?;
    array.fill(5)?;
    let kept = (world.rank() == 0).then_some(array);
    world.sync()?;
    kept.iter().try_for_each(|array| contents(array).map(|values| assert_eq!(values, [5; 8])))?;
    // It must not hold up the end of the run.
    std::mem::forget(kept);
    Ok(())
}
