//! The end-to-end tests take this file in by its path, since they must not get this crate's allocator.

use std::env;
use std::ops::Range;

/// `CLFERRY_TEST_SEEDS` replaces them.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(seeds) = env::var("CLFERRY_TEST_SEEDS") else { return usual };
    let range = seeds.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    range.expect("CLFERRY_TEST_SEEDS is a range such as 100..400")
}
