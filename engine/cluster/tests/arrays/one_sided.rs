use std::array;

use clferry_cluster::arrays::{Error, GlobalArray, Group, Layout, Patch};
use fastrand::Rng;

use crate::Result;
use crate::model::{Model, Value, contents, random_layout, random_patch, random_values, whole};

/// The ranks take turns. Within a turn nothing is synced, so a rank must see its own writes in order.
pub fn random_operations_match_a_model<T: Value, const N: usize>(world: &Group) -> Result {
    let random = &mut Rng::with_seed(N as u64);
    for _ in 0..3 {
        let extents = array::from_fn(|_| random.usize(1..=(24 / N).max(3)));
        let ghosts = array::from_fn(|_| random.usize(..2));
        let layout = random_layout(random, extents, world.ranks()).ghosts(ghosts);
        let (array, mut model) =
            (GlobalArray::<T, N>::new(world, &layout)?, Model::new(extents, |_| T::of(0)));
        for index in whole(extents).indices().step_by(5) {
            assert!(array.block_of(array.owner_of(index)?).indices().any(|owned| owned == index));
        }
        for turn in 0..world.ranks() {
            for _ in 0..10 {
                random_operation(random, (turn == world.rank()).then_some(&array), &mut model, extents)?;
            }
            array.sync()?;
        }
        model.check(&array)?;
    }
    Ok(())
}

fn random_operation<T: Value, const N: usize>(
    random: &mut Rng,
    array: Option<&GlobalArray<T, N>>,
    model: &mut Model<T, N>,
    extents: [usize; N],
) -> Result {
    let (patch, is_scattered, operation) = (random_patch(random, extents), random.bool(), random.u8(..3));
    let mut indices = Vec::from_iter(patch.indices());
    if is_scattered {
        random.shuffle(&mut indices);
        indices.truncate(12);
    }
    let (values, scale) = (random_values::<T>(random, indices.len()), T::of(random.i16(-2..3)));
    let mut expected = Vec::new();
    for (&index, &value) in indices.iter().zip(&values) {
        let cell = model.at(index);
        match operation {
            0 => *cell = value,
            1 => *cell = *cell + scale * value,
            _ => expected.push(*cell),
        }
    }
    let (Some(array), mut found) = (array, vec![T::of(99); expected.len()]) else { return Ok(()) };
    match (operation, is_scattered) {
        (0, false) => array.put(patch, &values),
        (0, true) => array.scatter(&indices, &values),
        (1, false) => array.accumulate(patch, scale, &values),
        (1, true) => array.scatter_accumulate(&indices, scale, &values),
        (_, false) => array.get(patch, &mut found),
        (_, true) => array.gather(&indices, &mut found),
    }?;
    assert_eq!(found, expected, "{patch:?} of {:?}", array.layout());
    Ok(())
}

/// Every rank adds to overlapping patches of all blocks, its own too, both large and small.
pub fn concurrent_accumulates_lose_nothing<T: Value>(world: &Group) -> Result {
    const EXTENTS: [usize; 2] = [96, 80];
    const ROUNDS: i16 = 40;
    let array = GlobalArray::<T, 2>::new(world, &Layout::regular(EXTENTS))?;
    let patches = [whole(EXTENTS), [1..95, 3..77].into(), [0..96, 40..41].into(), [47..49, 39..41].into()];
    let (corners, ones) = ([[47, 39], [48, 40], [47, 39]], vec![T::of(1); whole(EXTENTS).len()]);
    for _ in 0..ROUNDS {
        patches.iter().try_for_each(|&patch| array.accumulate(patch, T::of(2), &ones[..patch.len()]))?;
        array.scatter_accumulate(&corners, T::of(2), &ones[..corners.len()])?;
    }
    array.sync()?;

    let mut model = Model::new(EXTENTS, |_| T::of(0));
    for index in patches.into_iter().flat_map(Patch::indices).chain(corners) {
        *model.at(index) = *model.at(index) + T::of(2 * ROUNDS * world.ranks() as i16) * T::of(1);
    }
    model.check(&array)
}

/// These sizes take other ways than small ones.
pub fn large_operations_keep_their_order(world: &Group) -> Result {
    const EXTENTS: [usize; 2] = [300, 250];
    let array = GlobalArray::<i32, 2>::new(world, &Layout::regular(EXTENTS))?;
    if world.rank() == world.ranks() - 1 {
        let patch = Patch::from([1..300, 2..249]);
        let (values, mut found) = (Vec::from_iter(0..patch.len() as i32), vec![0; patch.len()]);
        array.put(patch, &vec![-1; patch.len()])?;
        array.put(patch, &values)?;
        array.accumulate(patch, 2, &values)?;
        array.get(patch, &mut found)?;
        assert!(found.into_iter().eq(values.iter().map(|value| 3 * value)));
    }
    array.sync()?;

    // Each block takes a few messages, of lengths that do not divide.
    let length = 40_001 * world.ranks();
    let flat = GlobalArray::<i32, 1>::new(world, &Layout::regular([length]))?;
    let (patch, values) = (Patch::from([3..length; 1]), Vec::from_iter(3..length as i32));
    if world.rank() == 0 {
        flat.put(patch, &values)?;
    }
    flat.sync()?;
    let mut found = vec![0; values.len()];
    flat.get(patch, &mut found)?;
    assert!(found == values);
    flat.sync()
}

pub fn increments_and_accumulates_exclude_each_other(world: &Group) -> Result {
    const ROUNDS: usize = 200;
    let array = GlobalArray::<i64, 1>::new(world, &Layout::regular_at_least([512], [512]))?;
    let mut times_seen = vec![0; ROUNDS * world.ranks()];
    for _ in 0..ROUNDS {
        // Increments count in the low half, and accumulates in the high half.
        array.accumulate(0..512, 1 << 32, &[1; 512])?;
        times_seen[array.read_increment([300], 1)? as u32 as usize] += 1;
    }
    world.sum(&mut times_seen)?;
    assert!(times_seen.iter().all(|&times| times == 1));
    let count = times_seen.len() as i64;
    Model::new([512], |[at]| (count << 32) + if at == 300 { count } else { 0 }).check(&array)
}

pub fn each_task_is_done_once(world: &Group) -> Result {
    let mut times_done = [0; 300];
    world.share(times_done.len())?.for_each(|task| times_done[task] += 1);
    world.sum(&mut times_done)?;
    assert_eq!((times_done, world.share(0)?.count()), ([1; 300], 0));
    Ok(())
}

pub fn bad_arguments_change_nothing(world: &Group) -> Result {
    let new = |layout| GlobalArray::<i32, 2>::new(world, &layout);
    let (mut array, other) = (new(Layout::regular([4, 6]))?, new(Layout::regular([6, 4]))?);
    let backwards = Patch { start: [3, 0], end: [1, 6] };
    assert!(matches!(array.put([0..5, 0..1], &[1; 5]), Err(Error::Outside { .. })));
    assert!(matches!(array.put(backwards, &[]), Err(Error::Outside { .. })));
    assert!(matches!(array.accumulate([0..2, 0..2], 1, &[1; 5]), Err(Error::Length { needed: 4, given: 5 })));
    assert!(matches!(array.scatter(&[[0, 0], [0, 6]], &[1, 1]), Err(Error::Outside { .. })));
    assert!(matches!(array.gather(&[[0, 0]], &mut []), Err(Error::Length { .. })));
    assert!(matches!(array.read_increment([usize::MAX, 0], 1), Err(Error::Outside { .. })));
    assert!(matches!(array.copy_from(&other), Err(Error::Shape { .. })));
    assert!(matches!(array.matmul(1, &other, &other, 0), Err(Error::Shape { .. })));
    assert!(matches!(new(Layout::irregular([4, 6], [&[1], &[0]])), Err(Error::Layout { .. })));
    assert!(matches!(new(Layout::regular([1 << 27; 2])), Err(Error::NoRoom { .. })));
    array.put([4..4, 0..6], &[])?;
    array.sync()?;
    assert_eq!(contents(&array)?, [0; 24]);
    Ok(())
}
