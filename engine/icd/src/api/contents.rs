//! A buffer's first contents.
//!
//! With `CL_MEM_USE_HOST_PTR` they are taken when a command first uses the buffer. Drivers take them no sooner, and
//! programs rely on that to fill the memory after they have made the buffer.

use std::sync::Arc;

use clferry_protocol::wire::{Action, Host, Ticket};
use clferry_protocol::{AllocationId, DeviceSlot, View};

use crate::schedule::{Command, Job, Kept, Order};
use crate::state::{State, lock};
use crate::{Result, link};

/// Contents up to this size are copied, so that the call need not wait for the device's earlier commands.
const MOST_BYTES_STAGED: usize = 1 << 20;

/// Contents that are still in the program's memory alone.
pub struct Untaken {
    pub to: View,
    pub address: u64,
    /// Where the allocation was made.
    pub device: DeviceSlot,
    pub lease: Kept,
}

impl State {
    /// Ahead of a command on `device` that uses the allocation.
    pub fn take_contents(&mut self, allocation: AllocationId, device: DeviceSlot) {
        if let Some(Untaken { to, address, lease, .. }) = self.untaken.remove(&allocation) {
            self.write_contents(to, address, device, Some(lease));
        }
    }

    /// If nothing is `kept` for the bytes, the caller must wait for the outcome.
    fn write_contents(&mut self, to: View, address: u64, device: DeviceSlot, kept: Option<Kept>) -> Ticket {
        let (ticket, command) =
            (link::new_ticket(), Command { is_blocking: kept.is_none(), ..Command::default() });
        let actions = vec![Action::Write { to, from: Host::contiguous(address, to.size) }];
        let job = Job { actions, until_ended: Vec::from_iter(kept), ..Job::default() };
        self.submit(ticket, command, Order { job, device, after: Vec::new(), is_timed: false });
        ticket
    }
}

/// The program may change the bytes once this returns.
pub fn copy(to: View, bytes: &[u8], device: DeviceSlot) -> Result {
    if bytes.len() <= MOST_BYTES_STAGED {
        let staged = Arc::new(bytes.to_vec());
        lock()?.write_contents(to, staged.as_ptr() as u64, device, Some(staged));
        return Ok(());
    }
    let ticket = lock()?.write_contents(to, bytes.as_ptr() as u64, device, None);
    link::wait(|state| state.schedule.outcome(ticket))?
}

/// For a mark, which saves and restores only what the devices have.
pub fn take_all() -> Result {
    loop {
        let mut state = lock()?;
        let Some((_, Untaken { to, address, device, lease })) = state.untaken.pop_first() else {
            return Ok(());
        };
        let ticket = state.write_contents(to, address, device, Some(lease));
        drop(state);
        link::wait(|state| (!state.schedule.unfinished.contains_key(&ticket)).then_some(()))?;
    }
}
