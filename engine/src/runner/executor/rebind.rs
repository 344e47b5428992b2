//! Puts another device in the place of one.

use std::mem;
use std::sync::Arc;

use clferry_protocol::{DeviceSlot, View};

use super::{Executor, Lane, Versions};
use crate::device::DeviceError;
use crate::launch::Launcher;
use crate::runner::telemetry::Busy;

impl Executor {
    /// Moves all that is on the device of `slots` to `target`, which has the programs built and holds `copied`, and gives
    /// the old device back. Its other slots stay bound to it. The executor must be idle. After an error, nothing has changed.
    pub fn rebind(
        &mut self,
        slots: &[DeviceSlot],
        target: Arc<Launcher>,
        copied: &Versions,
        busy: &Busy,
    ) -> Result<Arc<Launcher>, DeviceError> {
        let (source, device) = (self.lane(slots[0]), target.device());
        let staying = Vec::from_iter(self.sharing(slots[0]).into_iter().filter(|slot| !slots.contains(slot)));
        let open = self.lane_of(&device.info().uuid);
        // A flight that was resumed where its writes are not proven counts as the only holder of what another still reads.
        let is_used = |id| self.aloft_on(source).flat_map(|it| &it.uses).any(|view| view.allocation == id);
        for (&id, held) in
            self.allocations.iter().filter(|&(&id, held)| held.holders.contains(&source) || is_used(id))
        {
            let is_held = open.is_some_and(|open| held.holders.contains(&open));
            if !is_held && copied.get(&id) != Some(&held.version) {
                device.allocate(id, held.size)?;
                self.carry(View::whole(id, held.size), source, &**device, |bytes| busy.advance(bytes))?;
            }
        }
        let resumed =
            self.aloft_on(source).map(|it| target.resume(it.flight.launch(), &it.flight.suspended()?));
        let resumed: Vec<_> = resumed.collect::<Result<_, _>>()?;
        for (aloft, flight) in self.aloft.iter_mut().filter(|aloft| aloft.lane == source).zip(resumed) {
            aloft.flight = flight;
        }
        self.has_moved = true;
        self.crossings.clear();
        self.yielding.clear();
        let old = match open {
            Some(open) => self.merge(source, open).launcher,
            None => mem::replace(&mut self.lanes[source], Lane::new(target)).launcher,
        };
        if !staying.is_empty() {
            staying.iter().for_each(|slot| self.slots[slot.0 as usize] = self.lanes.len());
            self.lanes.push(Lane::new(old.clone()));
        }
        Ok(old)
    }

    /// Takes the lane `gone` out, and has all that named it name `kept`.
    fn merge(&mut self, gone: usize, kept: usize) -> Lane {
        for held in self.allocations.values_mut().filter(|held| held.holders.contains(&kept)) {
            held.holders.retain(|&lane| lane != gone);
        }
        let holders = self.allocations.values_mut().flat_map(|held| &mut held.holders);
        let aloft = self.aloft.iter_mut().map(|aloft| &mut aloft.lane);
        for lane in self.slots.iter_mut().chain(holders).chain(aloft) {
            let merged = if *lane == gone { kept } else { *lane };
            *lane = merged - usize::from(merged > gone);
        }
        self.lanes.remove(gone)
    }
}
