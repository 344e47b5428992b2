//! The one word that idle workers watch.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Whom the open command is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Call {
    /// There is none.
    Nobody,
    /// The worker that ended the last one, and the others only if it lasts.
    Leader,
    Everyone,
}

const CALLS: [Call; 3] = [Call::Nobody, Call::Leader, Call::Everyone];
const KINDS: u64 = CALLS.len() as u64;

#[derive(Default)]
pub struct Bell(AtomicU64);

/// The number of commands that have been opened, and the call.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Ring(u64);

impl Bell {
    /// For one thread at a time.
    pub fn ring(&self, call: Call) {
        let opened = self.0.load(Relaxed) / KINDS + u64::from(call != Call::Nobody);
        self.0.store(opened * KINDS + call as u64, Release);
    }

    pub fn last(&self) -> Ring {
        Ring(self.0.load(Acquire))
    }
}

impl Ring {
    pub fn call(self) -> Call {
        CALLS[(self.0 % KINDS) as usize]
    }

    /// Whether a command has been opened since.
    pub fn follows(self, earlier: Self) -> bool {
        self.0 / KINDS != earlier.0 / KINDS
    }
}
