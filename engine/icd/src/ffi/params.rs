//! What a program passes, as types that safe code can use.
//!
//! Only a call from C makes an [`In`], an [`Out`] or a callback. As in any driver, a pointer that is not null is
//! trusted to have the extent that the specification gives it, and the caller of a method passes that extent.

use std::ffi::{CStr, c_char, c_void};

use opencl_sys::cl_int;

use crate::table::Id;

/// # Safety
/// `Self` has the layout of `C`, and every value of `C` is one of it.
pub unsafe trait Param: Copy {
    type C;
}

macro_rules! plain {
    ($($type:ty),*) => {
        // SAFETY: it is the same type.
        $(unsafe impl Param for $type { type C = Self; })*
    };
}
plain!(i8, u8, i32, u32, u64, usize, isize);

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct In<T = ()>(*const T);

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<T = ()>(*mut T);

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct UserData(usize);

/// For a program that is built or a buffer that is gone.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Callback(Option<unsafe extern "C" fn(*mut c_void, *mut c_void)>);

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct EventCallback(Option<unsafe extern "C" fn(*mut c_void, cl_int, *mut c_void)>);

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct ContextCallback(Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>);

macro_rules! transparent {
    ($([$($generics:tt)*] $type:ty => $c:ty;)*) => {
        // SAFETY: it is a transparent wrapper of that type, or of an address.
        $(unsafe impl<$($generics)*> Param for $type { type C = $c; })*
    };
}
transparent! {
    [T] Id<T> => *mut c_void;
    [T: Param] In<T> => *const T::C;
    [T: Param] Out<T> => *mut T::C;
    [] In => *const c_void;
    [] Out => *mut c_void;
    [] UserData => *mut c_void;
    [] Callback => Option<unsafe extern "C" fn(*mut c_void, *mut c_void)>;
    [] EventCallback => Option<unsafe extern "C" fn(*mut c_void, cl_int, *mut c_void)>;
    [] ContextCallback => Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;
}

impl<T: Copy> In<T> {
    pub const NOTHING: Self = Self(std::ptr::null());

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> u64 {
        self.0 as u64
    }

    pub fn at(self, index: usize) -> Option<T> {
        // SAFETY: see the module.
        (!self.is_null()).then(|| unsafe { self.0.add(index).read_unaligned() })
    }

    pub fn items(self, count: u32) -> impl Iterator<Item = T> + Clone {
        (0..count as usize).map_while(move |index| self.at(index))
    }

    /// `None` if the pointer and the count disagree on whether there is a list.
    pub fn list(self, count: u32) -> Option<Vec<T>> {
        (self.is_null() == (count == 0)).then(|| self.items(count).collect())
    }

    pub fn bytes(&self, count: usize) -> Option<&[u8]> {
        let is_possible = !self.is_null() && isize::try_from(count).is_ok();
        // SAFETY: see the module.
        is_possible.then(|| unsafe { std::slice::from_raw_parts(self.0.cast(), count) })
    }
}

impl In {
    pub fn cast<T: Param>(self) -> In<T> {
        In(self.0.cast())
    }
}

impl In<c_char> {
    pub fn until_nul(&self) -> Option<&[u8]> {
        // SAFETY: see the module.
        (!self.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn text(self) -> Option<String> {
        self.until_nul().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }
}

impl<T: Copy> Out<T> {
    pub const NOWHERE: Self = Self(std::ptr::null_mut());

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> u64 {
        self.0 as u64
    }

    pub fn as_in(self) -> In<T> {
        In(self.0)
    }

    /// Does nothing if the program does not want the value.
    pub fn put(self, value: T) {
        self.put_at(0, value);
    }

    pub fn put_at(self, index: usize, value: T) {
        if !self.is_null() {
            // SAFETY: see the module.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
    }

    pub fn put_bytes(self, bytes: &[u8]) {
        if !self.is_null() {
            // SAFETY: see the module.
            unsafe { self.0.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) };
        }
    }
}

impl UserData {
    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}

impl Callback {
    pub fn is_null(self) -> bool {
        self.0.is_none()
    }

    pub fn call<T>(self, object: Id<T>, data: UserData) {
        if let Some(function) = self.0 {
            // SAFETY: the program gave it for this call.
            unsafe { function(object.address() as _, data.0 as _) };
        }
    }
}

impl EventCallback {
    pub fn is_null(self) -> bool {
        self.0.is_none()
    }

    pub fn call<T>(self, event: Id<T>, status: cl_int, data: UserData) {
        if let Some(function) = self.0 {
            // SAFETY: the program gave it for this call.
            unsafe { function(event.address() as _, status, data.0 as _) };
        }
    }
}

impl ContextCallback {
    pub fn is_null(self) -> bool {
        self.0.is_none()
    }
}
