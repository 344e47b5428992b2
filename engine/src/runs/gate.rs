//! Which of this host's devices take no runs.
//!
//! Whoever brings a job to a device first takes a [`Pass`] and then looks for a mark. An evacuation first
//! sets the mark and then looks for passes. So neither can miss the other.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::RunError;
use crate::device::{self, Closure, DeviceError, DeviceInfo};

#[derive(Debug, Clone)]
pub struct Gate {
    folder: PathBuf,
}

/// Held from choosing a device until the run's record names it. A file system that is full or has no
/// locks gives an empty pass, since that is no reason to refuse a job.
pub(crate) struct Pass {
    _lock: Option<File>,
}

impl Gate {
    pub(super) fn new(state: &Path) -> Self {
        // Identical nodes that share a home can have identical uuids.
        let host = nix::unistd::gethostname().unwrap_or_default();
        Self { folder: state.join("devices").join(host.to_string_lossy().replace(['/', '.'], "_")) }
    }

    /// Why the device takes no runs, if it does not.
    pub fn closure(&self, device: &DeviceInfo) -> Option<Closure> {
        [Closure::Lost, Closure::Evacuated].into_iter().find(|&closure| self.mark(device, closure).exists())
    }

    pub fn close(&self, device: &DeviceInfo, closure: Closure) -> Result<(), RunError> {
        let mark = self.mark(device, closure);
        self.create(&mark).map(drop).map_err(RunError::at(&mark))
    }

    /// Takes one mark away, and tells whether it was there.
    pub fn reopen(&self, device: &DeviceInfo, closure: Closure) -> Result<bool, RunError> {
        let mark = self.mark(device, closure);
        match fs::remove_file(&mark) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(RunError::at(&mark)),
        }
    }

    /// As [`device::select`], but the default and a bare kind pass over closed devices.
    pub fn select(&self, present: &[DeviceInfo], wanted: Option<&str>) -> Result<DeviceInfo, DeviceError> {
        let open: Vec<_> = present.iter().filter(|device| self.closure(device).is_none()).cloned().collect();
        let device = device::select(&open, wanted).or_else(|_| device::select(present, wanted))?;
        match self.closure(device) {
            None => Ok(device.clone()),
            Some(closure) => Err(DeviceError::Closed { device: device.id.clone(), closure }),
        }
    }

    /// Selects a device for a job to go to.
    pub(crate) fn admit(
        &self,
        present: &[DeviceInfo],
        wanted: Option<&str>,
    ) -> Result<(DeviceInfo, Pass), DeviceError> {
        loop {
            let device = self.select(present, wanted)?;
            let lock = self.create(&self.lock(&device)).ok().filter(|file| file.lock_shared().is_ok());
            if self.closure(&device).is_none() {
                return Ok((device, Pass { _lock: lock }));
            }
        }
    }

    /// Whether a job is on its way to the device, so that no record names it yet.
    pub(super) fn has_arrivals(&self, device: &DeviceInfo) -> bool {
        let lock = File::options().write(true).open(self.lock(device));
        lock.is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    }

    fn mark(&self, device: &DeviceInfo, closure: Closure) -> PathBuf {
        let extension = match closure {
            Closure::Evacuated => "evacuated",
            Closure::Lost => "lost",
        };
        self.folder.join(&device.uuid).with_added_extension(extension)
    }

    fn lock(&self, device: &DeviceInfo) -> PathBuf {
        self.folder.join(&device.uuid).with_added_extension("arrivals")
    }

    fn create(&self, file: &Path) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        File::options().read(true).append(true).create(true).open(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::DeviceKind;

    fn present() -> [DeviceInfo; 3] {
        [("gpu:0", DeviceKind::Gpu), ("gpu:1", DeviceKind::Gpu), ("cl:0", DeviceKind::Other)].map(
            |(id, kind)| DeviceInfo {
                id: id.into(),
                uuid: format!("uuid-{id}"),
                kind,
                ..DeviceInfo::default()
            },
        )
    }

    #[test]
    fn only_a_device_that_was_not_named_is_passed_over() {
        let (folder, present) = (tempfile::tempdir().unwrap(), present());
        let gate = Gate::new(folder.path());
        let choose = |wanted| gate.select(&present, wanted).map(|device| device.id);
        let closed = Err(DeviceError::Closed { device: "gpu:0".into(), closure: Closure::Evacuated });

        gate.close(&present[0], Closure::Evacuated).unwrap();
        assert_eq!([None, Some("gpu")].map(choose), [Ok("gpu:1".into()), Ok("gpu:1".into())]);
        assert_eq!(choose(Some("gpu:0")), closed);

        gate.close(&present[1], Closure::Lost).unwrap();
        assert_eq!(choose(None), Ok("cl:0".into()));
        assert_eq!(choose(Some("gpu")), closed);

        assert!(gate.reopen(&present[0], Closure::Evacuated).unwrap());
        assert!(!gate.reopen(&present[1], Closure::Evacuated).unwrap());
        assert_eq!(choose(None), Ok("gpu:0".into()));
    }

    #[test]
    fn a_pass_shows_on_its_own_device_while_it_is_held() {
        let (folder, present) = (tempfile::tempdir().unwrap(), present());
        let gate = Gate::new(folder.path());
        let _pass = gate.admit(&present, Some("gpu:1")).unwrap();
        assert_eq!(present.each_ref().map(|device| gate.has_arrivals(device)), [false, true, false]);
    }
}
