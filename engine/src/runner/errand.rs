//! What the main loop and a thread that works beside the job tell each other.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A device that has not answered for this long is taken to wait for the job's kernel.
const PATIENCE: Duration = Duration::from_millis(250);

/// Each includes those before it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    #[default]
    GoOn,
    /// Leave out whatever only shortens a pause.
    Hurry,
    /// Use nothing that is still in a device's memory.
    DistrustDevices,
    GiveUp,
}

#[derive(Default)]
pub struct Errand(Mutex<State>);

#[derive(Default)]
struct State {
    order: Order,
    at_device_since: Option<Instant>,
    is_held_up: bool,
}

impl Errand {
    pub fn order(&self, order: Order) {
        let mut state = self.0.lock();
        state.order = state.order.max(order);
    }

    pub fn has(&self, order: Order) -> bool {
        self.0.lock().order >= order
    }

    /// Makes calls that some drivers serve only between kernels.
    pub fn at_device<T>(&self, calls: impl FnOnce() -> T) -> T {
        self.device_answered();
        let result = calls();
        self.0.lock().at_device_since = None;
        result
    }

    /// Tells of progress within [`Self::at_device`].
    pub fn device_answered(&self) {
        self.0.lock().at_device_since = Some(Instant::now());
    }

    /// Whether the job is in the way, and has to stand still until the errand is done.
    pub fn is_held_up(&self) -> bool {
        let mut state = self.0.lock();
        state.is_held_up |= state.at_device_since.is_some_and(|since| since.elapsed() > PATIENCE);
        state.is_held_up
    }
}
