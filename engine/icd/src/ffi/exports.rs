//! The symbols that loaders and the runtime of marks look up. Both sets stay compatible for good.

use std::ffi::{c_char, c_int, c_void};

use opencl_sys::cl_int;

use super::shims::{guarded, status_of};
use super::{In, Out, extension_function, process};
use crate::api::contents;
use crate::api::platform::{self, Platform};
use crate::table::Id;
use crate::{link, marks};

#[unsafe(no_mangle)]
extern "C" fn clGetExtensionFunctionAddress(name: In<c_char>) -> *mut c_void {
    extension_function(name)
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn clIcdGetPlatformIDsKHR(
    room: u32,
    into: Out<Id<Platform>>,
    count: Out<u32>,
) -> cl_int {
    status_of(|| platform::list(room, into, count))
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn clGetPlatformInfo(
    id: Id<Platform>,
    name: u32,
    room: usize,
    into: Out,
    size: Out<usize>,
) -> cl_int {
    status_of(|| platform::info(id, name)?.deliver(room, into, size))
}

/// The set-up is over. 1 on a restart from a mark, with the size of its state; otherwise 0; -1 if the run is gone.
#[unsafe(no_mangle)]
extern "C" fn clferry_library_restore(bytes: Out<u64>) -> c_int {
    let restored = guarded(|| contents::take_all().and_then(|()| marks::restore()));
    restored.map_or(-1, |restored| restored.inspect(|&size| bytes.put(size)).is_some().into())
}

/// Before the set-up is over: 1 and the first bytes of the state on a restart from a mark; otherwise 0; or -1.
#[unsafe(no_mangle)]
extern "C" fn clferry_library_peek(into: Out, bytes: u64) -> c_int {
    guarded(|| marks::peek(into, bytes as usize)).map_or(-1, c_int::from)
}

/// Releases the references that a restart has added to those of the set-up.
#[unsafe(no_mangle)]
extern "C" fn clferry_library_disown() {
    guarded(marks::disown).unwrap_or_default();
}

/// Copies out, once, the state that was restored. 0, or -1.
#[unsafe(no_mangle)]
extern "C" fn clferry_library_recall(into: Out) -> c_int {
    guarded(|| marks::recall(into)).map_or(-1, |()| 0)
}

/// On 1 all commands have ended, and the caller must mark next.
#[unsafe(no_mangle)]
extern "C" fn clferry_library_due() -> c_int {
    guarded(marks::is_due).unwrap_or(false).into()
}

/// 0, or -1.
#[unsafe(no_mangle)]
extern "C" fn clferry_library_mark(state: In, bytes: u64) -> c_int {
    let state = state.bytes(bytes as usize).or((bytes == 0).then_some(&[]));
    let mark = |state| guarded(|| contents::take_all().and_then(|()| marks::mark(state))).ok();
    state.and_then(mark).map_or(-1, |()| 0)
}

/// 0 for anything but a live object.
#[unsafe(no_mangle)]
extern "C" fn clferry_library_number(handle: usize) -> u64 {
    guarded(|| marks::number_of(handle)).ok().flatten().unwrap_or(0)
}

/// Null if no live object has that number.
#[unsafe(no_mangle)]
extern "C" fn clferry_library_handle(number: u64) -> usize {
    guarded(|| marks::handle_of(number)).ok().flatten().unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn clferry_library_notice(text: In<c_char>) {
    let text = text.text().unwrap_or_default();
    guarded(|| link::notice(&text)).unwrap_or_else(|_| process::complain(&text));
}

#[unsafe(no_mangle)]
extern "C" fn clferry_library_fail(text: In<c_char>) -> ! {
    link::fail(&text.text().unwrap_or_default())
}
