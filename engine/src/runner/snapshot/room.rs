//! Finds the memory for a snapshot while the job still runs.

use std::collections::HashMap;
use std::sync::Arc;

use clferry_protocol::View;

use super::segments_of;
use super::shadow::Shadow;
use super::spool::Spool;
use crate::device::{Device, PIECE, host_memory};
use crate::runner::errand::{Errand, Order};
use crate::runner::executor::Contents;

/// The most host memory that stands in for a device's own.
const LARGEST_OVERFLOW: u64 = 8 << 30;
/// This part of a device's memory is left to its driver and its other users.
const DEVICE_RESERVE: u64 = 16;

/// A place for each segment that has one.
#[derive(Default)]
pub struct Room(HashMap<View, Place>);

pub(super) enum Place {
    Shadow(Shadow),
    Spool(Spool),
}

type Wanted<'a> = (View, &'a Arc<dyn Device>);

/// What a snapshot may still take of the host's memory.
struct HostShare {
    left: u64,
    overflow_left: u64,
    /// What must stay free, also if other runs take their snapshots at the same time.
    floor: u64,
}

impl Room {
    /// Takes up to `limit` bytes in all for `buffers`, which belong to a job of `job_bytes`.
    pub fn find(buffers: &[Contents], job_bytes: u64, mut limit: u64, errand: &Errand) -> Self {
        let mut spare = HashMap::new();
        let (mut on_devices, mut on_host) = (Vec::new(), Vec::new());
        for Contents { whole, device, .. } in buffers {
            let info = device.info();
            let usable = info.memory_bytes - info.memory_bytes / DEVICE_RESERVE;
            let spare = spare.entry(&info.uuid).or_insert(usable.saturating_sub(job_bytes));
            for view in segments_of(*whole) {
                // A shadow in host memory would cost as much as a spool, and need its driver to be read.
                if !info.host_memory && view.size > PIECE && view.size <= limit.min(*spare) {
                    (*spare, limit) = (*spare - view.size, limit - view.size);
                    on_devices.push((view, device));
                } else {
                    on_host.push((view, device));
                }
            }
        }
        let half = host_memory::room().unwrap_or_default() / 2;
        let mut share = HostShare { left: half.min(limit), overflow_left: LARGEST_OVERFLOW, floor: half };
        let mut room = Self::default();
        // The host's first, since the job may have to stand still for the shadows.
        room.add_spools(&on_host, &mut share, errand);
        let refused = &on_devices[room.add_shadows(&on_devices, errand)..];
        if !errand.is_held_up() {
            share.left += refused.iter().map(|(view, _)| view.size).sum::<u64>();
            room.add_spools(refused, &mut share, errand);
        }
        room
    }

    /// The segment's place, unless that is on a device which it has left since.
    pub(super) fn take(&mut self, view: View, device: &Arc<dyn Device>) -> Option<Place> {
        match self.0.get(&view)? {
            Place::Shadow(shadow) if shadow.device().info().uuid != device.info().uuid => None,
            _ => self.0.remove(&view),
        }
    }

    fn add_spools(&mut self, wanted: &[Wanted], share: &mut HostShare, errand: &Errand) {
        for &(view, device) in wanted.iter().take_while(|_| !errand.has(Order::Hurry)) {
            let overflow = if device.info().host_memory { 0 } else { view.size };
            let fits = view.size <= share.left && overflow <= share.overflow_left;
            if fits
                && (view.size <= PIECE || !host_memory::lacks(view.size + share.floor))
                && let Ok(spool) = Spool::new(view.size)
            {
                share.left -= view.size;
                share.overflow_left -= overflow;
                self.0.insert(view, Place::Spool(spool));
            }
        }
    }

    /// Gives how many of the first segments have got one.
    fn add_shadows(&mut self, wanted: &[Wanted], errand: &Errand) -> usize {
        let mut shadows: Vec<Shadow> = Vec::new();
        for &(view, device) in wanted.iter().take_while(|_| !errand.has(Order::Hurry)) {
            let Ok(shadow) = errand.at_device(|| Shadow::new(device.clone(), view.size)) else {
                // OpenCL does not tell what others hold. Now it is known that they would be left with nothing.
                let mut owed = device.info().memory_bytes / DEVICE_RESERVE;
                while let Some(last) = shadows.pop_if(|_| owed > 0) {
                    owed = owed.saturating_sub(last.view().size);
                    errand.at_device(|| drop(last));
                }
                break;
            };
            shadows.push(shadow);
        }
        let count = shadows.len();
        self.0.extend(wanted.iter().map(|&(view, _)| view).zip(shadows.into_iter().map(Place::Shadow)));
        count
    }
}
