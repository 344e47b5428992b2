//! The answer to a query.

use std::sync::Arc;

use opencl_sys::CL_INVALID_VALUE;

use super::Out;
use crate::table::Id;
use crate::{Result, ensure};

pub enum Value {
    Bytes(Vec<u8>),
    /// The program passes an array of pointers, and each of these goes where one points.
    Scattered(Vec<Arc<[u8]>>),
}

impl Value {
    pub fn text(text: &[u8]) -> Self {
        Self::Bytes([text, &[0]].concat())
    }

    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        let bytes = items.into_iter().flat_map(|item| match item.into() {
            Self::Bytes(bytes) => bytes,
            Self::Scattered(_) => Vec::new(),
        });
        Self::Bytes(bytes.collect())
    }

    pub(super) fn deliver(self, room: usize, into: Out, size: Out<usize>) -> Result {
        let needed = match &self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Scattered(parts) => parts.len() * size_of::<Out>(),
        };
        ensure(into.is_null() || room >= needed, CL_INVALID_VALUE)?;
        match self {
            Self::Bytes(bytes) => into.put_bytes(&bytes),
            Self::Scattered(parts) => {
                let places = into.as_in().cast::<Out>().items(parts.len() as u32);
                places.zip(parts).for_each(|(place, part)| place.put_bytes(&part));
            }
        }
        size.put(needed);
        Ok(())
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {
        $(impl From<$type> for Value {
            fn from(number: $type) -> Self {
                Self::Bytes(number.to_ne_bytes().into())
            }
        })*
    };
}
numbers!(i32, u32, u64, usize, isize);

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        u32::from(truth).into()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::text(text.as_bytes())
    }
}

impl<T> From<Id<T>> for Value {
    fn from(id: Id<T>) -> Self {
        id.address().into()
    }
}
