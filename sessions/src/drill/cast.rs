//! Which of this machine's devices play the parts that a drill names.

use clferry_engine::device::{self, DeviceError, DeviceInfo};
use clferry_engine::document::DocumentError;
use clferry_engine::runs::Gate;

use super::script::{Act, Condition, DeviceName, Script, Step};

#[derive(Debug, Clone)]
pub struct Cast {
    pub present: Vec<DeviceInfo>,
    /// Where runs begin unless they say otherwise.
    pub main: DeviceInfo,
    /// The best other device that takes runs.
    pub spare: Option<DeviceInfo>,
    has_vector_engine: bool,
}

impl Cast {
    pub fn new(present: Vec<DeviceInfo>, gate: &Gate, main: Option<&str>) -> Result<Self, DeviceError> {
        let main = gate.select(&present, main)?;
        let takes_runs = |device: &&DeviceInfo| device.unusable.is_none() && gate.closure(device).is_none();
        let spare = present.iter().filter(takes_runs).find(|other| other.uuid != main.uuid).cloned();
        let has_vector_engine = gate.select(&present, Some("ve")).is_ok_and(|it| takes_runs(&&it));
        Ok(Self { present, main, spare, has_vector_engine })
    }

    /// A role's device, and any other name as it is.
    pub fn spell<'a>(&'a self, name: &'a DeviceName) -> &'a str {
        match (name.value.as_str(), &self.spare) {
            ("main", _) => &self.main.id,
            ("spare", Some(spare)) => &spare.id,
            (name, _) => name,
        }
    }

    /// The device that a step strikes, closed or not.
    pub fn subject(&self, name: &DeviceName) -> Result<DeviceInfo, DeviceError> {
        Ok(device::select(&self.present, Some(self.spell(name)))?.clone())
    }

    /// A device for a run to go to.
    pub fn target(&self, name: &DeviceName, gate: &Gate) -> Result<DeviceInfo, DeviceError> {
        gate.select(&self.present, Some(self.spell(name)))
    }

    /// Whether the step is one for this machine.
    pub fn takes(&self, step: &Step) -> bool {
        step.condition.is_none_or(|condition| match condition {
            Condition::Spare => self.spare.is_some(),
            Condition::NoSpare => self.spare.is_none(),
            Condition::VectorEngine => self.has_vector_engine,
        })
    }

    /// Finds, before anything runs, a device that is absent or that the user has evacuated.
    pub fn check(&self, script: &Script, gate: &Gate) -> Result<(), DocumentError> {
        let acts = script.steps.iter().filter(|step| self.takes(step)).map(|step| &step.act);
        let named = acts.flat_map(Act::devices).map(|(_, name)| name);
        for name in script.jobs.iter().filter_map(|job| job.device.as_ref()).chain(named) {
            let fault = match self.target(name, gate) {
                Ok(_) => continue,
                Err(_) if name.value == "spare" => name
                    .span
                    .fault(format!("there is no spare device here: only {} takes runs", self.main.id))
                    .help(r#"a step with "if": "spare" is left out on such a machine"#),
                Err(error) => name.span.fault(error.to_string()),
            };
            return Err(script.document.report(fault));
        }
        Ok(())
    }
}
