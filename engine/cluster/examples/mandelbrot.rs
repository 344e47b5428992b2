//! Draws the Mandelbrot set. Its rows take very different times, so the ranks share them through a global counter.
//!
//! `mpirun -n 4 mandelbrot`

use clferry_cluster::arrays::{self, Complex, Error, GlobalArray, Group, Layout};

const ROWS: usize = 600;
const COLUMNS: usize = 800;
const MOST_STEPS: usize = 256;

fn main() -> Result<(), Error> {
    arrays::run(|world| {
        let picture = GlobalArray::<i32, 2>::new(world, &Layout::regular([ROWS, COLUMNS]))?;
        let histogram = GlobalArray::<i64, 1>::new(world, &Layout::regular([MOST_STEPS + 1]))?;
        let mut rows_done = vec![0; world.ranks()];

        for row in world.share(ROWS)? {
            let steps = Vec::from_iter((0..COLUMNS).map(|column| steps_to_escape(row, column)));
            let mut counts = [0; MOST_STEPS + 1];
            steps.iter().for_each(|&steps| counts[steps as usize] += 1);
            picture.put([row..row + 1, 0..COLUMNS], &steps)?;
            histogram.accumulate(0..counts.len(), 1, &counts)?;
            rows_done[world.rank()] += 1;
        }
        world.sum(&mut rows_done)?;
        world.sync()?;

        if world.rank() == 0 { show(world, &picture, &histogram, &rows_done) } else { Ok(()) }
    })
}

fn steps_to_escape(row: usize, column: usize) -> i32 {
    let point =
        Complex::new(3.2 * column as f64 / COLUMNS as f64 - 2.2, 2.4 * row as f64 / ROWS as f64 - 1.2);
    let orbit = std::iter::successors(Some(point), |z| Some(z * z + point));
    orbit.take(MOST_STEPS).take_while(|z| z.norm_sqr() <= 4.0).count() as i32
}

fn show(
    world: &Group,
    picture: &GlobalArray<i32, 2>,
    histogram: &GlobalArray<i64, 1>,
    rows_done: &[i64],
) -> Result<(), Error> {
    for row in (0..ROWS).step_by(25) {
        let samples = Vec::from_iter((0..COLUMNS).step_by(10).map(|column| [row, column]));
        let mut steps = vec![0; samples.len()];
        picture.gather(&samples, &mut steps)?;
        println!(
            "{}",
            String::from_iter(steps.iter().map(|steps| b"  .:-=+*#"[steps.max(&1).ilog2() as usize] as char))
        );
    }
    let mut counts = [0; MOST_STEPS + 1];
    histogram.get(0..counts.len(), &mut counts)?;
    println!("{} of {} points stay", counts[MOST_STEPS], counts.iter().sum::<i64>());
    for (rank, rows) in rows_done.iter().enumerate() {
        let node = &world.topology().places()[rank].node;
        println!(
            "rank {rank} on {node} owns {:?} and has drawn {rows} rows",
            picture.block_of(rank).ranges()
        );
    }
    Ok(())
}
