//! Keeps a kernel's identity the same for a run's whole life.
//!
//! An identity is a hash of what the compiler makes of a kernel, so another clang or a newer clferry gives another. A
//! checkpoint therefore holds the programs that its identities came from. A restart compiles those again, and from then
//! on gives each kernel that comes out alike the identity that it had.

use std::collections::{HashMap, HashSet};

use clferry_protocol::wire::{Build, KernelInfo};
use serde::{Deserialize, Serialize};

use super::ProgramError;
use crate::building::{self, Executable};
use crate::device::{Device, Toolchain};

pub type Identity = [u8; 32];

#[derive(Default)]
pub struct Lineage {
    ancestors: Vec<Ancestor>,
    /// Those of all ancestors.
    known: HashSet<Identity>,
    /// From what today's compiler gives to what the run has used.
    aliases: HashMap<Identity, Identity>,
}

/// Checkpoints store its `postcard` form, so it never changes.
#[derive(Serialize, Deserialize)]
struct Ancestor {
    binary: Vec<u8>,
    kernels: Vec<(String, Identity)>,
    /// The compiler that gives these very identities, or nothing.
    compiler: String,
}

impl Lineage {
    /// `driver` is asked only if clang cannot be.
    pub fn load(bytes: &[u8], driver: &dyn Device) -> Result<Self, ProgramError> {
        let ancestors: Vec<Ancestor> = postcard::from_bytes(bytes).map_err(|_| ProgramError::BadJournal)?;
        let mut aliases = HashMap::new();
        for Ancestor { binary, kernels, .. } in ancestors.iter().filter(|it| it.compiler != compiler()) {
            // If it no longer builds, the program finds that out itself.
            let request = Build::Binary { binary: binary.clone(), options: String::new() };
            let today = building::build(&request, driver).ok().and_then(|product| product.executable);
            for KernelInfo { name, identity, .. } in today.into_iter().flat_map(|it| it.kernels) {
                aliases.extend(kernels.iter().find(|it| it.0 == name).map(|&(_, used)| (identity, used)));
            }
        }
        let mut lineage = Self { ancestors, known: HashSet::new(), aliases };
        lineage.retain(|_| true);
        Ok(lineage)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        // Nothing in it can fail to serialise.
        postcard::to_allocvec(&self.ancestors).unwrap_or_default()
    }

    /// Gives the kernels of a new build the identities that the run knows them by.
    pub fn adopt(&mut self, binary: &[u8], Executable { kernels, .. }: &mut Executable) {
        let (mut is_new, mut is_aliased) = (false, false);
        for KernelInfo { identity, .. } in kernels.iter_mut() {
            let used = self.aliases.get(identity).copied().unwrap_or(*identity);
            is_aliased |= std::mem::replace(identity, used) != used;
            is_new |= self.known.insert(used);
        }
        self.ancestors.extend(is_new.then(|| Ancestor {
            binary: binary.into(),
            kernels: kernels.iter().map(|kernel| (kernel.name.clone(), kernel.identity)).collect(),
            compiler: if is_aliased { String::new() } else { compiler() },
        }));
    }

    /// Forgets the programs of which no kernel `is_needed`.
    pub fn retain(&mut self, is_needed: impl Fn(&Identity) -> bool) {
        self.ancestors.retain(|ancestor| ancestor.kernels.iter().any(|(_, identity)| is_needed(identity)));
        self.known =
            self.ancestors.iter().flat_map(|it| &it.kernels).map(|&(_, identity)| identity).collect();
    }
}

fn compiler() -> String {
    Toolchain::find().map_or("none".into(), |toolchain| toolchain.fingerprint.name())
}

#[cfg(test)]
mod tests {
    use clferry_mutation::try_inputs;

    use super::*;
    use crate::device::{self, DeviceKind};

    #[test]
    fn a_damaged_lineage_is_refused_or_kept() {
        let cpu = device::discover().devices.iter().find(|device| device.kind == DeviceKind::Cpu);
        let driver = device::open(cpu.unwrap()).unwrap();
        let ancestor = |compiler| Ancestor {
            binary: b"clferry executable 1\n".into(),
            kernels: vec![("step".into(), [5; 32])],
            compiler,
        };
        let valid = postcard::to_allocvec(&vec![ancestor(compiler()), ancestor(String::new())]).unwrap();
        try_inputs(200, |mutator| {
            let mut bytes = valid.clone();
            mutator.bytes(&mut bytes);
            let Ok(lineage) = Lineage::load(&bytes, &*driver) else { return false };
            assert_eq!(Lineage::load(&lineage.to_bytes(), &*driver).unwrap().known, lineage.known);
            true
        });
    }
}
