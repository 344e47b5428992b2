//! `--recover`: this process loads no driver, and has one child after another be the run.
//!
//! A child gets the same command line, terminal and process group. It speaks for itself until it ends, and
//! then hands its result over, so that there is one result however many children there were.

mod link;
mod policy;
mod supervisor;

pub use link::{Link, Order, Word};
pub use supervisor::supervise;

use crate::cli::RunArgs;

const DEFAULT_RECOVERIES: u32 = 5;

/// How many recoveries the command line allows, given what the run remembers. Zero means no supervisor.
pub fn allowance(args: &RunArgs, remembered: Option<u32>) -> u32 {
    let asked = if args.recover { DEFAULT_RECOVERIES } else { 0 };
    args.recoveries.or(remembered.filter(|&count| count > 0)).unwrap_or(asked)
}
