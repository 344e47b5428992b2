//! Waiting that is quick on an idle machine and still quick on a busy one.

use std::cell::Cell;
use std::time::{Duration, Instant};
use std::{hint, thread};

/// About what it costs to sleep and be woken.
const SPIN: Duration = Duration::from_micros(100);
/// A yield this long gave the core to a thread that had real work.
const LONG_YIELD: Duration = Duration::from_micros(500);
const CROWD_LASTS: Duration = Duration::from_millis(100);

thread_local! {
    static LOST_CORE_AT: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Returns once `holds` does.
///
/// Spinning yields, since there may be more spinners than cores. But a thread that yields to a busy one
/// waits out its whole time slice, while a sleeper is let in at once. So on a crowded core it sleeps.
pub fn spin_then(sleep: impl Fn(), holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() && !(0..32).inspect(|_| hint::spin_loop()).any(|_| holds()) {
        let now = Instant::now();
        if now - began > SPIN || LOST_CORE_AT.get().is_some_and(|lost| now - lost < CROWD_LASTS) {
            sleep();
        } else {
            thread::yield_now();
            if now.elapsed() > LONG_YIELD {
                LOST_CORE_AT.set(Some(now));
            }
        }
    }
}
