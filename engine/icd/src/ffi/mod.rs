//! The boundary with C. All that is unsafe in the library is here.

#![allow(unsafe_code)]

mod dispatch;
mod exports;
mod params;
pub mod process;
mod shims;
mod value;

pub use dispatch::{extension_function, new_handle, platform_handle};
pub use params::{Callback, ContextCallback, EventCallback, In, Out, UserData};
pub use value::Value;
