//! Names for handles that stay good after a restart: the kind in the top byte, and the object's number below it.

use crate::api::platform;
use crate::state::{State, lock};
use crate::table::{Id, Object, Table};
use crate::{Result, link};

pub const KIND_SHIFT: u32 = 56;

trait Numbering {
    fn number(&self, handle: usize) -> Option<u64>;
    fn handle(&self, number: u64) -> Option<usize>;
}

impl<T: Object> Numbering for Table<T> {
    fn number(&self, handle: usize) -> Option<u64> {
        self.get(Id::at(handle)).ok().map(|entry| entry.number)
    }

    fn handle(&self, number: u64) -> Option<usize> {
        self.numbered(number).map(Id::address)
    }
}

/// The platform, and then the devices.
struct Fixed;

impl Fixed {
    fn handles() -> impl Iterator<Item = (u64, usize)> {
        let devices = link::devices().iter().map(|device| device.id.address());
        (1..).zip([platform::id().address()].into_iter().chain(devices))
    }
}

impl Numbering for Fixed {
    fn number(&self, handle: usize) -> Option<u64> {
        Self::handles().find(|it| it.1 == handle).map(|it| it.0)
    }

    fn handle(&self, number: u64) -> Option<usize> {
        Self::handles().find(|it| it.0 == number).map(|it| it.1)
    }
}

/// Checkpoints hold these numbers, so the order stays.
fn kinds(state: &State) -> impl Iterator<Item = (u64, &dyn Numbering)> {
    let State { contexts, queues, buffers, programs, kernels, events, .. } = state;
    (1..).zip::<[&dyn Numbering; 7]>([&Fixed, contexts, queues, buffers, programs, kernels, events])
}

pub fn number_of(handle: usize) -> Result<Option<u64>> {
    Ok(kinds(&*lock()?).find_map(|(kind, objects)| Some(kind << KIND_SHIFT | objects.number(handle)?)))
}

pub fn handle_of(number: u64) -> Result<Option<usize>> {
    let state = lock()?;
    let found = kinds(&state).find(|&(kind, _)| kind == number >> KIND_SHIFT);
    Ok(found.and_then(|(kind, objects)| objects.handle(number - (kind << KIND_SHIFT))))
}
