//! Runs the real binary in a sandbox. A test binary takes this in as `#[path = "..."] pub mod support;`.

mod journey;
mod process;
mod ptx;
mod sandbox;
#[path = "../mutation/src/seeds.rs"]
mod seeds;

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, thread};

pub use journey::{Cut, EVERY_MARK, Journey};
pub use process::{Ended, Running, send};
pub use sandbox::Sandbox;
pub use seeds::seeds;

/// Only a hang takes this long, however busy the machine is.
const DEADLINE: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(20);

/// `CLFERRY_TEST_BINARY` lets a built test run on a machine without the checkout.
pub fn binary() -> PathBuf {
    env::var_os("CLFERRY_TEST_BINARY")
        .map_or(env!("CARGO_BIN_EXE_clferry").into(), |path| std::path::absolute(path).expect("a path"))
}

/// Asks until `look` finds something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < DEADLINE, "gave up waiting for {what}");
        thread::sleep(POLL);
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
