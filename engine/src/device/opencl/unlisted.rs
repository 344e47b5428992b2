//! Finds drivers that are installed without an `.icd` file, as they are in most GPU containers.
//!
//! Loaders disagree on the variables that add a driver. But each of them forwards a call through
//! the table at the head of the object that it is given, so it is enough to ask the driver for its
//! platforms, just as a loader would.

// Loading a library and calling into it cannot be checked.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::{mem, ptr};

use libloading::Library;
use opencl3::types::{cl_int, cl_platform_id, cl_uint};

/// The GPU vendors' drivers, by the names under which the dynamic linker knows them.
pub const DRIVERS: [&str; 3] = ["libnvidia-opencl.so.1", "libamdocl64.so", "libigdrcl.so"];

const MOST_PLATFORMS: usize = 16;

type FindFunction = unsafe extern "C" fn(*const c_char) -> *mut c_void;
type ListPlatforms = unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;

/// `None` if the driver is absent or has no platform.
pub fn platforms(driver: &str) -> Option<Vec<cl_platform_id>> {
    let (mut found, mut count) = (vec![ptr::null_mut(); MOST_PLATFORMS], 0);
    // SAFETY: cl_khr_icd fixes the names and types of both functions, `found` has the room that the
    // call is told of, and the library is never unloaded.
    let status = unsafe {
        let library = Box::leak(Box::new(Library::new(driver).ok()?));
        let find = library.get::<FindFunction>(c"clGetExtensionFunctionAddress").ok()?;
        let list =
            mem::transmute::<*mut c_void, Option<ListPlatforms>>(find(c"clIcdGetPlatformIDsKHR".as_ptr()))?;
        list(MOST_PLATFORMS as cl_uint, found.as_mut_ptr(), &mut count)
    };
    found.truncate(count as usize);
    (status == 0).then_some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_asked_directly_gives_the_platform_that_the_loader_knows() {
        let direct = platforms("libpocl.so.2").unwrap();
        let listed = opencl3::platform::platform::get_platform_ids().unwrap();
        assert!(!direct.is_empty() && direct.iter().all(|platform| listed.contains(platform)));
        assert_eq!(platforms("libno-such-driver.so"), None);
    }
}
