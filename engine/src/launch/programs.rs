//! The generated sources that a device has built. Each is built once for the program that it was made from, whether
//! it was made here or came in a checkpoint.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use clferry_protocol::{Program, ProgramId};
use parking_lot::Mutex;

use crate::device::{Device, DeviceError, Key, ids};

type Build = (ProgramId, OnceLock<Result<(), DeviceError>>);

pub struct Programs {
    device: Arc<dyn Device>,
    /// By the program that they were made from, then by their own text.
    builds: Mutex<HashMap<ProgramId, HashMap<Key, Arc<Build>>>>,
}

impl Programs {
    pub fn new(device: &Arc<dyn Device>) -> Self {
        Self { device: device.clone(), builds: Mutex::default() }
    }

    /// Under the id of the program that it was made from.
    pub fn build_as(&self, owner: ProgramId, source: &str, options: &str) -> Result<(), DeviceError> {
        self.device.build(owner, &self.text(source, options))?;
        let mut builds = self.builds.lock();
        let owned = builds.entry(owner).or_default();
        owned.retain(|_, build| build.0 != owner);
        owned.entry(key(source, options)).or_insert_with(|| Arc::new((owner, Ok(()).into())));
        Ok(())
    }

    pub fn has(&self, owner: ProgramId, source: &str, options: &str) -> bool {
        let key = key(source, options);
        self.builds.lock().get(&owner).is_some_and(|owned| owned.contains_key(&key))
    }

    pub fn get(&self, owner: ProgramId, source: &str, options: &str) -> Result<ProgramId, DeviceError> {
        let new = || Arc::new((ids::new_program(), OnceLock::new()));
        let key = key(source, options);
        let build = self.builds.lock().entry(owner).or_default().entry(key).or_insert_with(new).clone();
        let (id, outcome) = &*build;
        outcome.get_or_init(|| self.device.build(*id, &self.text(source, options))).clone().map(|()| *id)
    }

    /// Has the device release the program, and all that was made from it.
    pub fn forget(&self, owner: ProgramId) {
        let owned = self.builds.lock().remove(&owner).unwrap_or_default();
        owned.values().map(|build| build.0).chain([owner]).for_each(|id| self.device.forget(id));
    }

    fn text(&self, source: &str, options: &str) -> Program {
        // Oclgrind takes a volatile read of the stop flag for a race, and an atomic one is slow on a GPU.
        let own = if self.device.info().platform == "Oclgrind" { " -DCLFERRY_ATOMIC_PEEK" } else { "" };
        Program { source: source.into(), options: format!("{options}{own}") }
    }
}

fn key(source: &str, options: &str) -> Key {
    Key::new(source).and(options)
}
