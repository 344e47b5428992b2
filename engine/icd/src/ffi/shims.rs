//! Turns safe functions into entries of the dispatch table.
//!
//! The compiler checks each function's parameters against the table's type for that entry.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{mem, ptr};

use opencl_sys::{CL_OUT_OF_HOST_MEMORY, CL_SUCCESS, cl_event, cl_int};

use super::params::Param;
use super::{Out, Value, process};
use crate::Result;
use crate::api::queue::Events;
use crate::table::Id;

/// The function's result is the status.
pub struct Status;
/// The function's result is an object, and the entry has one more parameter for the status.
pub struct Create;
/// The function's result is a [`Value`], and the entry has three more parameters for it.
pub struct Query;
/// The entry's last three parameters are the function's [`Events`].
pub struct Command;

pub trait Entry<Style, Params> {
    type C;
    const SHIM: Self::C;
}

/// An entry of any type that only fails.
pub trait Absent<const ERROR: cl_int> {
    const REFUSAL: Self;
}

/// An address, and the status that goes with it.
pub trait Made {
    fn split(self) -> (usize, cl_int);
}

impl Made for usize {
    fn split(self) -> (usize, cl_int) {
        (self, CL_SUCCESS)
    }
}

impl<T> Made for Id<T> {
    fn split(self) -> (usize, cl_int) {
        (self.address(), CL_SUCCESS)
    }
}

impl<T> Made for (Id<T>, cl_int) {
    fn split(self) -> (usize, cl_int) {
        (self.0.address(), self.1)
    }
}

/// Lets no panic into the program, and no child of `fork` into what its parent may have been changing.
pub fn guarded<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    process::check_not_forked()?;
    catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(CL_OUT_OF_HOST_MEMORY))
}

pub fn status_of(call: impl FnOnce() -> Result) -> cl_int {
    guarded(call).err().unwrap_or(CL_SUCCESS)
}

pub fn param<P: Param>(c: P::C) -> P {
    // SAFETY: that is what `Param` promises.
    unsafe { mem::transmute_copy(&c) }
}

/// The one value of a function's own type.
fn function<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: it has no bytes, and the dispatch table has shown a value of it.
    unsafe { mem::zeroed() }
}

macro_rules! shim {
    ($style:ty, [$($made:ident)?], ($($P:ident)*) + ($($Own:ty)?) -> $Result:ty,
     |$($extra:ident: $Extra:ty),*| -> $Return:ty $body:block) => {
        impl<F, $($made: Made,)? $($P: Param),*> Entry<$style, ($($P,)*)> for F
        where
            F: Copy + Fn($($P,)* $($Own)?) -> Result<$Result>,
        {
            type C = Option<unsafe extern "C" fn($($P::C,)* $($Extra),*) -> $Return>;
            const SHIM: Self::C = {
                #[allow(non_snake_case)]
                extern "C" fn shim<F, $($made: Made,)? $($P: Param),*>($($P: $P::C,)* $($extra: $Extra),*) -> $Return
                where
                    F: Copy + Fn($($P,)* $($Own)?) -> Result<$Result>,
                $body
                Some(shim::<F, $($made,)? $($P),*>)
            };
        }
    };
}

macro_rules! arity {
    ($($P:ident)*) => {
        shim!(Status, [], ($($P)*) + () -> (), | | -> cl_int {
            status_of(|| function::<F>()($(param($P)),*))
        });
        shim!(Create, [M], ($($P)*) + () -> M, |status: *mut cl_int| -> *mut c_void {
            let made = guarded(|| function::<F>()($(param($P)),*));
            let (address, code) = made.map_or_else(|error| (0, error), M::split);
            param::<Out<cl_int>>(status).put(code);
            address as _
        });
        shim!(Query, [], ($($P)*) + () -> Value, |room: usize, into: *mut c_void, size: *mut usize| -> cl_int {
            status_of(|| function::<F>()($(param($P)),*)?.deliver(room, param(into), param(size)))
        });
        shim!(Command, [], ($($P)*) + (Events) -> (),
              |count: u32, list: *const cl_event, event: *mut cl_event| -> cl_int {
            status_of(|| function::<F>()($(param($P),)* Events { count, list: param(list), event: param(event) }))
        });

        impl<const ERROR: cl_int, $($P),*> Absent<ERROR> for Option<unsafe extern "C" fn($($P),*) -> cl_int> {
            const REFUSAL: Self = {
                extern "C" fn refuse<const ERROR: cl_int, $($P),*>($(_: $P),*) -> cl_int {
                    ERROR
                }
                Some(refuse::<ERROR, $($P),*>)
            };
        }

        impl<const ERROR: cl_int, $($P),*> Absent<ERROR>
            for Option<unsafe extern "C" fn($($P,)* *mut cl_int) -> *mut c_void>
        {
            const REFUSAL: Self = {
                extern "C" fn refuse<const ERROR: cl_int, $($P),*>($(_: $P,)* status: *mut cl_int) -> *mut c_void {
                    param::<Out<cl_int>>(status).put(ERROR);
                    ptr::null_mut()
                }
                Some(refuse::<ERROR, $($P),*>)
            };
        }
    };
}

macro_rules! arities {
    () => { arity!(); };
    ($first:ident $($rest:ident)*) => { arity!($first $($rest)*); arities!($($rest)*); };
}
arities!(P1 P2 P3 P4 P5 P6 P7 P8 P9 P10 P11);

pub const fn status<P, F: Copy + Entry<Status, P>>(_: F) -> F::C {
    F::SHIM
}

pub const fn create<P, F: Copy + Entry<Create, P>>(_: F) -> F::C {
    F::SHIM
}

pub const fn query<P, F: Copy + Entry<Query, P>>(_: F) -> F::C {
    F::SHIM
}

pub const fn command<P, F: Copy + Entry<Command, P>>(_: F) -> F::C {
    F::SHIM
}

pub const fn refuse<const ERROR: cl_int, C: Absent<ERROR>>() -> C {
    C::REFUSAL
}
