//! The kernels that the program has built. A device gets each when it first needs it.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use clferry_protocol::wire::KernelInfo;
use clferry_protocol::{Launch, Program, ProgramId};

use super::lineage::Identity;
use crate::building::Executable;
use crate::device::{DeviceError, TASKS};
use crate::launch::Launcher;

/// A migration builds the kernels of this many of the latest launches before its pause.
const MOST_FORESEEN: usize = 32;

#[derive(Default)]
pub struct Shelf {
    programs: HashMap<ProgramId, Shelved>,
    built: u32,
    launches: u64,
}

struct Shelved {
    text: Arc<Program>,
    kernels: HashMap<String, Kernel>,
}

struct Kernel {
    info: KernelInfo,
    /// With its place among all launches.
    last: Option<(u64, Launch)>,
}

/// What a migration's target should have ready.
pub struct Repertoire {
    programs: HashMap<ProgramId, Arc<Program>>,
    launches: Vec<Launch>,
}

impl Shelf {
    pub fn next_id(&mut self) -> ProgramId {
        self.built += 1;
        ProgramId(TASKS.0 + self.built)
    }

    pub fn add(&mut self, id: ProgramId, Executable { text, kernels }: Executable) {
        let kernels = kernels.into_iter().map(|info| (info.name.clone(), Kernel { info, last: None }));
        self.programs.insert(id, Shelved { text: Arc::new(text), kernels: kernels.collect() });
    }

    pub fn remove(&mut self, id: ProgramId) {
        self.programs.remove(&id);
    }

    pub fn identities(&self) -> HashSet<Identity> {
        self.programs.values().flat_map(|it| it.kernels.values()).map(|kernel| kernel.info.identity).collect()
    }

    pub fn kernel(&self, launch: &Launch) -> Option<&KernelInfo> {
        Some(&self.programs.get(&launch.program)?.kernels.get(&*launch.kernel)?.info)
    }

    pub fn provide(&self, id: ProgramId, launcher: &Launcher) -> Result<(), DeviceError> {
        self.programs.get(&id).map_or(Ok(()), |shelved| provide(id, &shelved.text, launcher))
    }

    /// Notes that a launch has gone to a device.
    pub fn remember(&mut self, launch: Launch) {
        let shelved = self.programs.get_mut(&launch.program);
        if let Some(kernel) = shelved.and_then(|shelved| shelved.kernels.get_mut(&*launch.kernel)) {
            self.launches += 1;
            kernel.last = Some((self.launches, launch));
        }
    }

    /// Also has the programs that only the driver of `source` may be able to build, so that a target which cannot
    /// refuses the job, and does not fail it later.
    pub fn repertoire(&self, source: &Launcher) -> Repertoire {
        let kernels = self.programs.values().flat_map(|shelved| shelved.kernels.values());
        let mut latest = Vec::from_iter(kernels.filter_map(|kernel| kernel.last.as_ref()));
        latest.sort_by_key(|&(place, _)| Reverse(place));
        let launches =
            Vec::from_iter(latest.into_iter().take(MOST_FORESEEN).map(|(_, launch)| launch.clone()));
        let is_wanted = |id| launches.iter().any(|launch| launch.program == id) || source.runs_as_written(id);
        let programs = self.programs.iter().filter(|&(&id, _)| is_wanted(id));
        Repertoire { programs: programs.map(|(&id, shelved)| (id, shelved.text.clone())).collect(), launches }
    }
}

impl Repertoire {
    pub fn build(&self, target: &Launcher) -> Result<(), DeviceError> {
        self.programs.iter().try_for_each(|(&id, text)| provide(id, text, target))
    }

    /// A failure matters only if such a launch comes again, which then meets it too.
    pub fn foresee(&self, target: &Launcher) {
        let _ = target.foresee(&self.launches);
    }
}

fn provide(id: ProgramId, text: &Program, launcher: &Launcher) -> Result<(), DeviceError> {
    if launcher.has(id) { Ok(()) } else { launcher.build(id, text) }
}
