//! Waiting that is quick on an idle machine and still quick on a busy one.

use std::cell::Cell;
use std::time::{Duration, Instant};
use std::{hint, mem, thread};

use super::THREADS;

/// About what it costs to sleep and be woken.
const SPIN: Duration = Duration::from_micros(100);
/// A yield is a system call, which in a sandbox takes longer than a brief command.
const BEFORE_YIELDING: Duration = Duration::from_micros(3);
/// A yield this long gave the core to a thread that had real work.
const LONG_YIELD: Duration = Duration::from_micros(500);
const CROWD_LASTS: Duration = Duration::from_millis(100);

thread_local! {
    static LOST_CORE_AT: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Whether `holds` does within about that time. It keeps the core.
pub fn spin_for(time: Duration, holds: impl Fn() -> bool) -> bool {
    let began = Instant::now();
    while !(0..16).inspect(|_| hint::spin_loop()).any(|_| holds()) {
        if began.elapsed() >= time {
            return false;
        }
    }
    true
}

/// Returns once `holds` does.
///
/// Spinning yields, since there may be more spinners than cores. But a thread that yields to a busy one
/// waits out its whole time slice, while a sleeper is let in at once. So on a crowded core it sleeps.
pub fn spin_then(sleep: impl Fn(), holds: impl Fn() -> bool) {
    let is_crowded = |now| LOST_CORE_AT.get().is_some_and(|lost| now - lost < CROWD_LASTS);
    let began = Instant::now();
    let mut patience = if *THREADS == 1 || is_crowded(began) { Duration::ZERO } else { BEFORE_YIELDING };
    while !spin_for(mem::take(&mut patience), &holds) {
        let now = Instant::now();
        if now - began > SPIN || is_crowded(now) {
            sleep();
        } else {
            thread::yield_now();
            if now.elapsed() > LONG_YIELD {
                LOST_CORE_AT.set(Some(now));
            }
        }
    }
}
