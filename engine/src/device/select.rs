//! From what a user typed to a device.

use super::DeviceInfo;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct AbsentDevice {
    wanted: String,
    present: Vec<String>,
}

impl AbsentDevice {
    pub(crate) fn new(wanted: &str, present: &[DeviceInfo]) -> Self {
        let present = present.iter().map(|device| format!("{} ({})", device.id, device.name)).collect();
        Self { wanted: wanted.to_owned(), present }
    }
}

impl std::fmt::Display for AbsentDevice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "there is no device {:?} here; present: {}", self.wanted, self.present.join(", "))
    }
}

/// Why a device that is present takes no runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Closure {
    Evacuated,
    /// A drill has taken it away.
    Lost,
}

impl Closure {
    pub(super) fn explain(self, device: &str) -> String {
        match self {
            Self::Evacuated => {
                format!("{device} is evacuated; `clferry evacuate {device} --undo` lets runs use it again")
            }
            Self::Lost => format!("{device} is lost for the rest of this drill"),
        }
    }
}

/// The device with this id or uuid, or the first of this kind. With nothing wanted, the first that is usable.
/// An emulated one never stands in for a real one that lacks something.
pub fn select<'a>(present: &'a [DeviceInfo], wanted: Option<&str>) -> Result<&'a DeviceInfo, AbsentDevice> {
    let matches = |device: &&DeviceInfo| {
        wanted.is_none_or(|wanted| {
            [&device.id, &device.uuid, device.kind.prefix()]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(wanted.trim()))
        })
    };
    let best =
        present.iter().filter(matches).min_by_key(|device| (device.emulated, device.unusable.is_some()));
    best.ok_or_else(|| AbsentDevice::new(wanted.unwrap_or_default(), present))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::DeviceKind;

    fn present() -> Vec<DeviceInfo> {
        [("gpu:0", DeviceKind::Gpu), ("cl:0", DeviceKind::Other), ("cl:1", DeviceKind::Other)]
            .map(|(id, kind)| DeviceInfo {
                id: id.into(),
                uuid: format!("uuid-{id}"),
                name: "chip".into(),
                kind,
                ..DeviceInfo::default()
            })
            .into()
    }

    #[test]
    fn ids_kinds_and_uuids_select() {
        let present = present();
        for (wanted, id) in
            [(None, "gpu:0"), (Some("cl"), "cl:0"), (Some("CL:1"), "cl:1"), (Some("uuid-cl:1"), "cl:1")]
        {
            assert_eq!(select(&present, wanted).unwrap().id, id);
        }
    }

    #[test]
    fn an_absent_device_lists_those_present() {
        assert_eq!(
            select(&present(), Some("gpu:1")).unwrap_err().to_string(),
            "there is no device \"gpu:1\" here; present: gpu:0 (chip), cl:0 (chip), cl:1 (chip)"
        );
    }
}
