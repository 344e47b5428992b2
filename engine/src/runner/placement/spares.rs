//! The devices that a run takes on for `"on": "auto"`, beside its own.

use std::sync::Arc;

use crate::device::{DeviceError, DeviceInfo, ids};
use crate::launch::{Launcher, headline};
use crate::runner::executor::Executor;
use crate::runner::prepare::{check_kernels, check_limits, furnish};
use crate::workload::{Plan, SPARE};

pub struct Spares<'a> {
    pub devices: Vec<DeviceInfo>,
    pub notices: &'a mut Vec<String>,
}

impl Spares<'_> {
    /// Binds a slot to each that can take the steps. Nobody has asked for them by name, so none fails the run.
    pub fn recruit(self, plan: &Plan, executor: &mut Executor) {
        for device in &self.devices {
            match prepare(plan, device, executor) {
                Ok(launcher) => executor.bind(launcher),
                Err(error) => self.notices.push(format!(
                    "`auto` leaves {} out: {}",
                    device.id,
                    headline(&error.to_string())
                )),
            }
        }
    }
}

fn prepare(plan: &Plan, device: &DeviceInfo, executor: &Executor) -> Result<Arc<Launcher>, DeviceError> {
    check_limits(plan, &[SPARE], device)?;
    let launcher = match executor.find(&device.uuid) {
        Some(open) => open.clone(),
        None => {
            let launcher = Launcher::open(device)?;
            launcher.build(ids::WORKLOAD, plan.workload().program())?;
            launcher
        }
    };
    check_kernels(plan, &[SPARE], &**launcher.device())?;
    furnish(plan, SPARE, &launcher)?;
    Ok(launcher)
}
