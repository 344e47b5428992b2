//! The one platform. Nothing here reaches for the run, because loaders ask while they start.

use clferry_protocol::wire::PLATFORM;
use opencl_sys::*;

use crate::ffi::{self, Out, Value};
use crate::table::Id;
use crate::{Result, ensure};

pub const PROFILE: &str = "FULL_PROFILE";
/// It does not name clferry's version, which may be another after a restart.
pub const VERSION: &str = "OpenCL 1.2 clferry";

pub enum Platform {}

pub fn id() -> Id<Platform> {
    Id::at(ffi::platform_handle())
}

pub fn check(platform: Id<Platform>) -> Result {
    ensure(platform == id(), CL_INVALID_PLATFORM)
}

pub fn check_or_default(platform: Id<Platform>) -> Result {
    if platform == Id::NULL { Ok(()) } else { check(platform) }
}

/// For a call that gives a list, its length, or both.
pub fn check_listing<T: Copy>(room: u32, into: Out<T>, count: Out<u32>) -> Result {
    ensure(if into.is_null() { !count.is_null() } else { room > 0 }, CL_INVALID_VALUE)
}

pub fn list(room: u32, into: Out<Id<Platform>>, count: Out<u32>) -> Result {
    check_listing(room, into, count)?;
    into.put(id());
    count.put(1);
    Ok(())
}

pub fn info(platform: Id<Platform>, name: cl_platform_info) -> Result<Value> {
    check_or_default(platform)?;
    Ok(Value::from(match name {
        CL_PLATFORM_PROFILE => PROFILE,
        CL_PLATFORM_VERSION => VERSION,
        CL_PLATFORM_NAME | CL_PLATFORM_VENDOR => PLATFORM,
        CL_PLATFORM_EXTENSIONS => "cl_khr_icd",
        CL_PLATFORM_ICD_SUFFIX_KHR => "CLFERRY",
        _ => return Err(CL_INVALID_VALUE),
    }))
}
