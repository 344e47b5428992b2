//! The generated sources that a device has built. Each is built once, whether it was made here or came in a checkpoint.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use clferry_protocol::{Program, ProgramId};
use parking_lot::Mutex;

use crate::device::{Device, DeviceError};

/// No producer reaches these ids.
const FIRST_ID: u32 = 1 << 31;

type Build = (ProgramId, OnceLock<Result<(), DeviceError>>);

pub struct Programs {
    device: Arc<dyn Device>,
    /// By options, then by source.
    builds: Mutex<HashMap<String, HashMap<String, Arc<Build>>>>,
}

impl Programs {
    pub fn new(device: &Arc<dyn Device>) -> Self {
        Self { device: device.clone(), builds: Mutex::default() }
    }

    pub fn build_as(&self, id: ProgramId, source: &str, options: &str) -> Result<(), DeviceError> {
        self.device.build(id, &self.program(source, options))?;
        let build = Arc::new((id, Ok(()).into()));
        self.builds.lock().entry(options.into()).or_default().insert(source.into(), build);
        Ok(())
    }

    pub fn has(&self, source: &str, options: &str) -> bool {
        self.builds.lock().get(options).is_some_and(|sources| sources.contains_key(source))
    }

    pub fn get(&self, source: &str, options: &str) -> Result<ProgramId, DeviceError> {
        let mut builds = self.builds.lock();
        let known = builds.get(options).and_then(|sources| sources.get(source)).cloned();
        let build = known.unwrap_or_else(|| {
            let count: usize = builds.values().map(HashMap::len).sum();
            let build = Arc::new((ProgramId(FIRST_ID + count as u32), OnceLock::new()));
            builds.entry(options.into()).or_default().insert(source.into(), build.clone());
            build
        });
        drop(builds);
        let (id, outcome) = &*build;
        outcome.get_or_init(|| self.device.build(*id, &self.program(source, options))).clone().map(|()| *id)
    }

    fn program(&self, source: &str, options: &str) -> Program {
        // Oclgrind takes a volatile read of the stop flag for a race, and an atomic one is slow on a GPU.
        let own = if self.device.info().platform == "Oclgrind" { " -DCLFERRY_ATOMIC_PEEK" } else { "" };
        Program { source: source.into(), options: format!("{options}{own}") }
    }
}
