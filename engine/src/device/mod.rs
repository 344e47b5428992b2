mod info;

pub use info::{DeviceInfo, DeviceKind, Needs, Unfit};
