//! Where each kernel step may run. Kernel steps are numbered in the order of the file.

use clferry_protocol::DeviceSlot;

use super::Plan;
use crate::workload::syntax::SPARE;

impl Plan {
    /// Each step's kernel, and whether the run chooses its device.
    pub(crate) fn choices(&self) -> impl Iterator<Item = (&str, bool)> {
        self.syntax().kernels.iter().map(|step| (&*step.name.value, step.on.is_open()))
    }

    /// Those of the run's slots that a step may run on, in the order of its `on`.
    pub(crate) fn slots_of(
        &self,
        step: usize,
        bound: impl Iterator<Item = DeviceSlot>,
    ) -> impl Iterator<Item = DeviceSlot> {
        let slots = &self.syntax().kernels[step].on.slots;
        let spares = bound.filter(move |&slot| self.role(slot) == SPARE && slots.contains(&SPARE));
        slots.iter().copied().filter(|&slot| slot != SPARE).chain(spares)
    }

    /// A slot of the run as steps know it.
    pub(crate) fn role(&self, slot: DeviceSlot) -> DeviceSlot {
        if slot.0 as usize > self.syntax().placements.len() { SPARE } else { slot }
    }
}
