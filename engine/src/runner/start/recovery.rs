//! What a start does for `--recover`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::load::Loaded;
use super::{Origin, Settings, StartError, Starter};
use crate::device::{self, DeviceInfo};
use crate::event::Recovery;
use crate::runner::JobError;
use crate::runs::{Home, Options, SavedJob, Status};

/// A start that follows the death of a run's process or the loss of its device.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    pub recovery: Recovery,
    /// Since the first attempt began, which is when a time limit counts from.
    pub elapsed: Duration,
    /// The uuids of devices to use only if no other takes the job.
    pub shunned: Vec<String>,
}

impl Settings {
    /// The options that a start from `origin` would inherit. This loads no driver.
    pub fn remembered(&self, home: &Home, origin: &Origin) -> Options {
        let resumed = self.name.as_deref().filter(|_| self.resume).and_then(|name| home.run(name).ok());
        match (&resumed, origin) {
            (Some(run), _) | (None, Origin::Run { run, .. }) => run.options().ok(),
            (None, Origin::File(path)) => SavedJob::open(path).ok().map(|saved| saved.state.options),
            (None, Origin::Workload { .. } | Origin::Program(_)) => None,
        }
        .unwrap_or_default()
    }
}

impl Starter {
    /// Has `load` try one device after another. If none takes the job, the best one's reason is given.
    pub(super) fn on_any_device(
        &mut self,
        last: &Status,
        shunned: &[String],
        load: impl Fn(&mut Self) -> Result<Loaded, StartError>,
    ) -> Result<Loaded, StartError> {
        let (gate, told) = (self.home.gate(), self.notices.len());
        let mut open = device::discover().devices.clone();
        open.retain(|device| device.unusable.is_none() && gate.closure(device).is_none());
        sort_by_nearness(&mut open, last, shunned);
        let mut refusals = Vec::new();
        for device in open {
            self.settings.device = Some(device.uuid);
            match load(self) {
                Err(
                    error @ (StartError::KindAbsent { .. }
                    | StartError::Job(JobError::Device(_) | JobError::Workload(_))),
                ) => refusals.push((device.id, error)),
                loaded => {
                    let passed_over =
                        refusals.iter().map(|(id, why)| format!("{id} did not take the job: {why}"));
                    self.notices.extend(passed_over);
                    return loaded;
                }
            }
            self.notices.truncate(told);
            self.passes.clear();
        }
        Err(refusals.into_iter().next().map_or(StartError::NoDevice, |(_, error)| error))
    }
}

/// The device that the run had, then those of its kind, then the rest as they are listed.
fn sort_by_nearness(devices: &mut [DeviceInfo], last: &Status, shunned: &[String]) {
    devices.sort_by_key(|device| {
        let is_same = last.device_uuids.first() == Some(&device.uuid);
        let is_kin = last.device.starts_with(device.kind.prefix());
        (shunned.contains(&device.uuid), !is_same, device.emulated, !is_kin)
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::DeviceKind::{Cpu, Gpu, Other};

    #[test]
    fn a_run_stays_as_near_to_its_device_as_it_may() {
        let ranked = |last: &str, shunned: &[String]| {
            let mut devices =
                [("gpu:0", Gpu), ("cpu", Cpu), ("cl:0", Other), ("cl:1", Other)].map(|(id, kind)| {
                    DeviceInfo { id: id.into(), uuid: id.into(), kind, ..DeviceInfo::default() }
                });
            let last = Status { device: last.into(), device_uuids: vec![last.into()], ..Status::default() };
            sort_by_nearness(&mut devices, &last, shunned);
            devices.map(|device| device.id)
        };
        assert_eq!(ranked("cl:1", &[]), ["cl:1", "cl:0", "gpu:0", "cpu"]);
        assert_eq!(ranked("cl:1", &["cl:1".into()]), ["cl:0", "gpu:0", "cpu", "cl:1"]);
        assert_eq!(ranked("gpu:1", &[]), ["gpu:0", "cpu", "cl:0", "cl:1"]);
    }
}
