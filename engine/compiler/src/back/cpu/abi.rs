//! The contract between built code and whoever runs it.
//!
//! Each worker has its own *scratch*: [`CodeLayout::scratch_bytes`](super::CodeLayout) for the code's use,
//! followed by the memory of the kernel's `local` arguments. It need not be initialized.

use std::ffi::{CStr, c_void};

pub use crate::back::layout::ALIGNMENT;
pub use crate::back::status::{Fault, Status};

/// One launch. It does not change while code runs, and all workers may share it.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Dispatch {
    /// The argument block, laid out as the kernel's [`KernelLayout`](super::KernelLayout) says.
    pub args: *const u8,
    /// 1 in unused dimensions.
    pub num_groups: [u64; 3],
    pub global_offset: [u64; 3],
    pub work_dim: u32,
    /// What [`host_functions`](super::host_functions) gives.
    pub host_functions: *const *const c_void,
    /// Called for each work-item's `printf`, whose result it gives. `format` is an index into
    /// [`KernelLayout::formats`](super::KernelLayout), which says what lies at `args`.
    pub printf: unsafe extern "C" fn(sink: *const c_void, format: u32, args: *const u8) -> i32,
    pub printf_sink: *const c_void,
    /// Only [`ItemFn`] calls it. It returns once all items of the group have called it. `barrier` is an index
    /// into [`CodeLayout::barriers`](super::CodeLayout).
    pub barrier: unsafe extern "C" fn(context: *mut c_void, barrier: u32),
}

/// What code built with [`Strategy::Split`](super::Strategy) exports.
pub const GROUPS_SYMBOL: &CStr = c"clferry_groups";

/// Runs `count` groups from `first_group` on, and stops at the first fault.
/// Groups are numbered with dimension 0 changing fastest.
pub type GroupsFn =
    unsafe extern "C" fn(dispatch: *const Dispatch, first_group: u64, count: u64, scratch: *mut u8) -> Status;

/// What code built with [`Strategy::Threads`](super::Strategy) exports.
pub const ITEM_SYMBOL: &CStr = c"clferry_item";

/// Runs one work-item. Items are numbered within their group as groups are within the launch. Those of one
/// group share `scratch`, and must take turns on one thread.
pub type ItemFn = unsafe extern "C" fn(
    dispatch: *const Dispatch,
    group: u64,
    local_index: u64,
    scratch: *mut u8,
    context: *mut c_void,
) -> Status;
