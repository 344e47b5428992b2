//! The OpenCL 1.2 platform that a program under clferry loads.
//!
//! It holds the API's objects, checks every call, and sends the commands to the run. All objects are plain data
//! behind one lock ([`state`]), which is never held while a thread waits for a reply or calls the program back.

mod api;
mod callbacks;
mod ffi;
mod link;
mod marks;
mod schedule;
mod state;
mod table;

/// Errors are the specification's codes.
type Result<T = (), E = opencl_sys::cl_int> = std::result::Result<T, E>;

fn ensure(holds: bool, otherwise: opencl_sys::cl_int) -> Result {
    if holds { Ok(()) } else { Err(otherwise) }
}
