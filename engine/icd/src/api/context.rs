//! Contexts. The run knows nothing of them.

use opencl_sys::*;

use super::device::{self, Device};
use super::{buffer, platform};
use crate::ffi::{ContextCallback, In, UserData, Value};
use crate::state::{State, lock};
use crate::table::{Id, Object, Table};
use crate::{Result, ensure, link};

pub struct Context {
    /// Never empty.
    pub devices: Vec<&'static Device>,
    /// Names and values, if the program gave a list.
    pub properties: Option<Vec<[isize; 2]>>,
}

impl Object for Context {
    const INVALID: cl_int = CL_INVALID_CONTEXT;

    fn table(state: &mut State) -> &mut Table<Self> {
        &mut state.contexts
    }
}

pub fn create(
    properties: In<isize>,
    count: u32,
    devices: In<Id<Device>>,
    callback: ContextCallback,
    data: UserData,
) -> Result<Id<Context>> {
    let properties = read_properties(properties)?;
    ensure(count > 0 && (data.is_null() || !callback.is_null()), CL_INVALID_VALUE)?;
    let devices = device::choose(&Vec::from_iter(link::devices()), count, devices)?;
    Ok(lock()?.add(Context { devices, properties }))
}

pub fn create_from_type(
    properties: In<isize>,
    wanted: cl_device_type,
    callback: ContextCallback,
    data: UserData,
) -> Result<Id<Context>> {
    let properties = read_properties(properties)?;
    ensure(data.is_null() || !callback.is_null(), CL_INVALID_VALUE)?;
    let devices = device::of_type(wanted)?;
    devices.iter().for_each(|device| device.answer_to(wanted));
    Ok(lock()?.add(Context { devices, properties }))
}

fn read_properties(list: In<isize>) -> Result<Option<Vec<[isize; 2]>>> {
    let mut pairs: Vec<[isize; 2]> = Vec::new();
    while let Some(name) = list.at(2 * pairs.len()).filter(|&name| name != 0) {
        let value = list.at(2 * pairs.len() + 1).unwrap_or_default();
        ensure(pairs.iter().all(|pair| pair[0] != name), CL_INVALID_PROPERTY)?;
        match name {
            CL_CONTEXT_PLATFORM => platform::check(Id::at(value as usize))?,
            CL_CONTEXT_INTEROP_USER_SYNC => ensure(matches!(value, 0 | 1), CL_INVALID_PROPERTY)?,
            _ => return Err(CL_INVALID_PROPERTY),
        }
        pairs.push([name, value]);
    }
    Ok((!list.is_null()).then_some(pairs))
}

pub fn info(id: Id<Context>, name: cl_context_info) -> Result<Value> {
    let state = lock()?;
    let context = state.contexts.get(id)?;
    Ok(match name {
        CL_CONTEXT_REFERENCE_COUNT => context.references.into(),
        CL_CONTEXT_NUM_DEVICES => (context.devices.len() as u32).into(),
        CL_CONTEXT_DEVICES => Value::list(context.devices.iter().map(|device| device.id)),
        CL_CONTEXT_PROPERTIES => {
            Value::list(context.properties.iter().flat_map(|pairs| pairs.concat().into_iter().chain([0])))
        }
        _ => return Err(CL_INVALID_VALUE),
    })
}

/// A valid question for image formats has an answer, which is that there are none.
pub fn check_image_query(id: Id<Context>, flags: u64, kind: cl_mem_object_type, has_room: bool) -> Result {
    lock()?.contexts.get(id)?;
    buffer::check_flags(flags)?;
    let is_image = (CL_MEM_OBJECT_IMAGE2D..=CL_MEM_OBJECT_IMAGE1D_BUFFER).contains(&kind);
    ensure(is_image && has_room, CL_INVALID_VALUE)
}
