//! The `on` of a step.

use clferry_protocol::DeviceSlot;
use indexmap::IndexSet;

use super::with_params;
use crate::document::{Fault, Node, Value};
use crate::workload::Params;

/// Stands for each device that a run takes on for `auto`. Their slots follow those that the workload names.
pub const SPARE: DeviceSlot = DeviceSlot(u32::MAX);
const AUTO: &str = "auto";

#[derive(Debug, Clone)]
pub struct On {
    /// Never empty. With more than one, the run chooses.
    pub slots: Vec<DeviceSlot>,
    /// Whether it is absent or just a device's name, which is all that the first versions of clferry take.
    pub is_plain: bool,
}

impl On {
    pub(super) fn read(
        node: Option<&Node>,
        is_task: bool,
        params: &Params,
        placements: &mut IndexSet<String>,
    ) -> Result<Self, Fault> {
        let Some(node) = node else { return Ok(Self { slots: vec![DeviceSlot::HOME], is_plain: true }) };
        let empty = |node: &Node| node.span.fault("`on` needs a device, such as `cpu` or `gpu:1`, or `auto`");
        let mut names = IndexSet::new();
        for item in node.one_or_more() {
            // Commas let a param hold a list.
            for name in with_params(item, params, "on")?.split(',').map(str::trim) {
                names.insert(if name.is_empty() { return Err(empty(item)) } else { name.to_owned() });
            }
        }
        let is_auto = names.iter().any(|name| name.eq_ignore_ascii_case(AUTO));
        let is_plain = !is_auto && matches!(&node.value, Value::Text(text) if names.contains(text.trim()));
        let mut slot = |name| DeviceSlot(placements.insert_full(name).0 as u32 + 1);
        let slots = match (names.len(), is_auto) {
            (0, _) => return Err(empty(node)),
            // The run's own device may be one that runs no tasks.
            (1, true) if is_task => vec![slot("cpu".to_owned()), DeviceSlot::HOME, SPARE],
            (1, true) => vec![DeviceSlot::HOME, SPARE],
            (_, true) => {
                let fault = node.span.fault("`auto` cannot stand in a list of devices");
                return Err(fault.help("a list has the run choose among just those that it names"));
            }
            _ => names.into_iter().map(slot).collect(),
        };
        Ok(Self { slots, is_plain })
    }

    pub fn is_open(&self) -> bool {
        self.slots.len() > 1
    }
}
