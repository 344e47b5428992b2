//! Rank 0 works on a patch of rank 1's block, while rank 1 waits in a sync. `peer.c` does the same.

use std::hint::black_box;
use std::time::Instant;

use clferry_cluster::arrays::{self, GlobalArray, Layout, Patch};

use crate::Result;

/// Of each block.
pub const SIDE: usize = 2048;

/// Takes seconds for each case, then the operation, rows and columns of each. Prints seconds for one call.
pub fn as_rank(arguments: &[String]) -> Result<()> {
    Ok(arrays::run(|world| -> Result<()> {
        let array = GlobalArray::new(world, &Layout::irregular([2 * SIDE, SIDE], [&[0, SIDE], &[0]]))?;
        let (least, mut buffer) = (arguments[0].parse()?, vec![1.0; SIDE * SIDE]);
        for [operation, rows, columns] in arguments[1..].as_chunks().0 {
            if world.rank() == 0 {
                let patch = Patch::from([SIDE..SIDE + rows.parse::<usize>()?, 0..columns.parse()?]);
                measure(&array, operation, patch, &mut buffer[..patch.len()], 0.0)?;
                println!("{:e}", measure(&array, operation, patch, &mut buffer[..patch.len()], least)?);
            }
            array.sync()?;
        }
        Ok(())
    })?)
}

fn measure(
    array: &GlobalArray<f64, 2>,
    operation: &str,
    patch: Patch<2>,
    buffer: &mut [f64],
    least: f64,
) -> Result<f64> {
    let (began, mut calls) = (Instant::now(), 0);
    while calls == 0 || began.elapsed().as_secs_f64() < least {
        let batch = 1 + calls / 4;
        for _ in 0..batch {
            let (patch, buffer) = black_box((patch, &mut *buffer));
            match operation {
                "put" => array.put(patch, buffer),
                "get" => array.get(patch, buffer),
                _ => array.accumulate(patch, black_box(0.5), buffer),
            }?;
        }
        calls += batch;
    }
    array.fence();
    Ok(began.elapsed().as_secs_f64() / f64::from(calls))
}
