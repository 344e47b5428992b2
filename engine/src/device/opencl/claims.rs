//! Keeps two threads from mapping the same bytes, as a migration that copies ahead and the job might.
//!
//! OpenCL leaves that undefined. PoCL finds a mapping by its address, so one thread's unmapping frees the other's.

use clferry_protocol::View;
use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Claims {
    held: Mutex<Vec<View>>,
    released: Condvar,
}

/// Lasts until it is dropped.
pub struct Claim<'a> {
    claims: &'a Claims,
    view: View,
}

impl Claims {
    /// Waits until nobody else has any of these bytes.
    pub fn take(&self, view: View) -> Claim<'_> {
        let mut held = self.held.lock();
        self.released.wait_while(&mut held, |held| held.iter().any(|&other| overlap(view, other)));
        held.push(view);
        Claim { claims: self, view }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.claims.held.lock().retain(|&other| other != self.view);
        self.claims.released.notify_all();
    }
}

fn overlap(one: View, other: View) -> bool {
    one.allocation == other.allocation
        && one.offset < other.offset + other.size
        && other.offset < one.offset + one.size
}
