//! Seeded rounds in which a job meets random checkpoints, migrations, kills, full disks and flipped bytes.
//!
//! `CLFERRY_TEST_SEEDS=0..1000` runs more of them.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod job;
mod round;

use std::sync::Mutex;
use std::{panic, thread};

use round::Round;
use support::{Sandbox, seeds};

#[test]
fn jobs_outlive_random_faults() {
    soak(Sandbox::new, &["cpu", "cl:0", "cl:1", "ve:emu"]);
}

#[test]
#[ignore = "needs a GPU"]
fn jobs_outlive_random_faults_on_a_gpu() {
    soak(Sandbox::with_every_device, &["gpu:0", "cpu", "cl:0", "ve:emu"]);
}

fn soak(sandbox: fn() -> Sandbox, devices: &[&str]) {
    let (left, failed) = (Mutex::new(seeds(0..4)), Mutex::new(Vec::new()));
    let next = || left.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    if panic::catch_unwind(|| Round::begin(sandbox(), devices, seed).play()).is_err() {
                        failed.lock().unwrap().push(seed);
                    }
                }
            });
        }
    });
    assert_eq!(failed.into_inner().unwrap(), [0; 0], "these seeds have failed");
}
