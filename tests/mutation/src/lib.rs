//! Tries a parser on damaged copies of valid inputs. Only tests depend on this.
//!
//! `CLFERRY_TEST_SEEDS=100..400` tries other seeds.

mod json;
mod memory;
mod mutator;
mod seeds;

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

pub use mutator::Mutator;

const USUAL_SEEDS: Range<u64> = 0..4;
/// What a thread gets unless it asks for more.
const STACK_BYTES: usize = 2 << 20;
/// No input has more than a megabyte, so a parser that needs more than this has believed a number in it.
const MOST_MEMORY: usize = 64 << 20;

/// Calls `attempt` so many times for each seed. It damages an input, and tells whether the parser took it.
///
/// Fails if an attempt panics or takes much memory. It also fails if all inputs fare alike, since the damage
/// then never gets past the first check, or never matters.
pub fn try_inputs(for_each_seed: u64, attempt: impl Fn(&mut Mutator) -> bool + Sync) {
    let (mut taken, mut refused, mut failures) = (0, 0, Vec::new());
    for seed in seeds::seeds(USUAL_SEEDS) {
        let batch = || {
            for input in 0..for_each_seed {
                let mut mutator = Mutator::new(seed << 32 | input);
                match judge(|| attempt(&mut mutator)) {
                    Ok(true) => taken += 1,
                    Ok(false) => refused += 1,
                    Err(fault) => failures.push(format!("seed {seed} {fault} after {}", mutator.edits())),
                }
            }
        };
        // An overflow of the stack ends the process, and tells only the thread's name.
        let worker = thread::Builder::new().name(format!("seed {seed}")).stack_size(STACK_BYTES);
        thread::scope(|scope| drop(worker.spawn_scoped(scope, batch).expect("a thread for the seed")));
    }
    assert!(failures.is_empty(), "{} inputs failed:\n{}", failures.len(), failures.join("\n"));
    println!("{taken} inputs were taken, and {refused} refused");
    assert!(taken > 0 && refused > 0, "all inputs fared alike");
}

fn judge(attempt: impl FnOnce() -> bool) -> Result<bool, String> {
    match memory::peak_of(|| panic::catch_unwind(AssertUnwindSafe(attempt))) {
        (Err(_), _) => Err("panicked".into()),
        (_, peak) if peak > MOST_MEMORY => Err(format!("took {} MiB", peak >> 20)),
        (Ok(was_taken), _) => Ok(was_taken),
    }
}
