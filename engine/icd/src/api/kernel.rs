//! Kernel objects, and what a program can ask about them.

use std::ffi::c_char;
use std::sync::Arc;

use clferry_protocol::Arg;
use clferry_protocol::wire::{KernelInfo, Space};
use opencl_sys::*;

use super::buffer::Buffer;
use super::context::Context;
use super::device::{self, Device};
use super::program::{Code, Program};
use crate::ffi::{In, Out, Value};
use crate::state::{State, lock};
use crate::table::{Id, Object, Table};
use crate::{Result, ensure};

/// A GPU's warp, which also fills a CPU's vectors.
const GROUP_MULTIPLE: u64 = 32;

pub struct Kernel {
    pub context: Id<Context>,
    pub program: Id<Program>,
    pub name: Arc<str>,
    /// One for each device that the program was built for, and at least one. All have the same parameters.
    variants: Vec<Variant>,
    pub args: Vec<Option<Argument>>,
}

pub struct Variant {
    device: &'static Device,
    pub code: Arc<Code>,
    index: usize,
}

pub struct Argument {
    pub value: Arg,
    /// As the specification asks, a kernel does not keep it alive.
    pub buffer: Option<Id<Buffer>>,
}

impl Object for Kernel {
    const INVALID: cl_int = CL_INVALID_KERNEL;

    fn table(state: &mut State) -> &mut Table<Self> {
        &mut state.kernels
    }

    fn attach(&self, state: &mut State) {
        state.hold(self.program);
        state.programs.get_mut(self.program).into_iter().for_each(|program| program.kernels += 1);
    }

    fn detach(self, _: Id<Self>, state: &mut State) {
        state.programs.get_mut(self.program).into_iter().for_each(|program| program.kernels -= 1);
        state.let_go(self.program);
    }
}

impl Variant {
    pub fn info(&self) -> &KernelInfo {
        &self.code.kernels[self.index]
    }
}

impl Kernel {
    pub fn new(state: &State, id: Id<Program>, name: &str) -> Result<Self> {
        let program = state.programs.get(id)?;
        let built = program.builds.iter().filter_map(|build| Some((build.device, build.code.clone()?)));
        let variants = Vec::from_iter(built.clone().filter_map(|(device, code)| {
            Some(Variant { device, index: code.kernels.iter().position(|kernel| kernel.name == name)?, code })
        }));
        let first = variants.first().ok_or(CL_INVALID_KERNEL_NAME)?;
        let signature =
            |variant: &Variant| Vec::from_iter(variant.info().params.iter().map(|it| (it.space, it.bytes)));
        let all_agree = variants[1..].iter().all(|variant| signature(variant) == signature(first));
        ensure(all_agree && variants.len() == built.count(), CL_INVALID_KERNEL_DEFINITION)?;
        let args = first.info().params.iter().map(|_| None).collect();
        Ok(Self { context: program.context, program: id, name: name.into(), variants, args })
    }

    pub fn info(&self) -> &KernelInfo {
        self.variants[0].info()
    }

    pub fn variant(&self, device: &Device) -> Option<&Variant> {
        self.variants.iter().find(|variant| variant.device == device)
    }

    /// Its own, and that of the arguments which are set.
    pub fn local_memory_bytes(&self, info: &KernelInfo) -> u64 {
        self.args.iter().flatten().fold(info.local_memory_bytes, |sum, argument| match argument.value {
            Arg::Local(bytes) => sum.saturating_add(bytes),
            Arg::Value(_) | Arg::Buffer(_) => sum,
        })
    }
}

pub fn create(program: Id<Program>, name: In<c_char>) -> Result<Id<Kernel>> {
    let mut state = lock()?;
    state.programs.get(program)?.kernel_infos()?;
    let kernel = Kernel::new(&state, program, &name.text().ok_or(CL_INVALID_VALUE)?)?;
    Ok(state.add(kernel))
}

pub fn create_all(program: Id<Program>, room: u32, into: Out<Id<Kernel>>, count: Out<u32>) -> Result {
    let mut state = lock()?;
    let infos = state.programs.get(program)?.kernel_infos()?;
    let kernels =
        Vec::from_iter(infos.iter().filter_map(|info| Kernel::new(&state, program, &info.name).ok()));
    ensure(into.is_null() || room as usize >= kernels.len(), CL_INVALID_VALUE)?;
    count.put(kernels.len() as u32);
    if !into.is_null() {
        kernels.into_iter().enumerate().for_each(|(index, kernel)| into.put_at(index, state.add(kernel)));
    }
    Ok(())
}

pub fn info(id: Id<Kernel>, name: cl_kernel_info) -> Result<Value> {
    let state = lock()?;
    let kernel = state.kernels.get(id)?;
    Ok(match name {
        CL_KERNEL_FUNCTION_NAME => (*kernel.name).into(),
        CL_KERNEL_NUM_ARGS => (kernel.args.len() as u32).into(),
        CL_KERNEL_REFERENCE_COUNT => kernel.references.into(),
        CL_KERNEL_CONTEXT => kernel.context.into(),
        CL_KERNEL_PROGRAM => kernel.program.into(),
        CL_KERNEL_ATTRIBUTES => kernel.info().attributes.as_str().into(),
        _ => return Err(CL_INVALID_VALUE),
    })
}

pub fn param_info(id: Id<Kernel>, index: u32, name: cl_kernel_arg_info) -> Result<Value> {
    let state = lock()?;
    let param = state.kernels.get(id)?.info().params.get(index as usize).ok_or(CL_INVALID_ARG_INDEX)?;
    let qualifiers = [
        (param.is_const || param.space == Space::Constant, CL_KERNEL_ARG_TYPE_CONST),
        (param.is_restrict, CL_KERNEL_ARG_TYPE_RESTRICT),
        (param.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE),
    ];
    Ok(match name {
        CL_KERNEL_ARG_NAME => param.name.as_str().into(),
        CL_KERNEL_ARG_TYPE_NAME => param.type_name.as_str().into(),
        CL_KERNEL_ARG_TYPE_QUALIFIER => {
            qualifiers.iter().filter(|it| it.0).map(|it| u64::from(it.1)).sum::<u64>().into()
        }
        CL_KERNEL_ARG_ACCESS_QUALIFIER => CL_KERNEL_ARG_ACCESS_NONE.into(),
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => Value::from(match param.space {
            Space::Private => CL_KERNEL_ARG_ADDRESS_PRIVATE,
            Space::Global => CL_KERNEL_ARG_ADDRESS_GLOBAL,
            Space::Constant => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            Space::Local => CL_KERNEL_ARG_ADDRESS_LOCAL,
        }),
        _ => return Err(CL_INVALID_VALUE),
    })
}

pub fn group_info(id: Id<Kernel>, device: Id<Device>, name: cl_kernel_work_group_info) -> Result<Value> {
    let state = lock()?;
    let kernel = state.kernels.get(id)?;
    let device = match &kernel.variants[..] {
        [only] if device == Id::NULL => only.device,
        _ => device::find_among(&state.programs.get(kernel.program)?.devices(), device)?,
    };
    let info = kernel.variant(device).map_or(kernel.info(), Variant::info);
    let required = info.required_group.unwrap_or_default();
    let required_size = required.into_iter().fold(1, u64::saturating_mul).min(device.limits.max_group_size);
    let group_size = device.limits.kernel_group_size.max(required_size);
    Ok(match name {
        CL_KERNEL_WORK_GROUP_SIZE => (group_size as usize).into(),
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE => Value::list(required.map(|extent| extent as usize)),
        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => (GROUP_MULTIPLE.min(group_size) as usize).into(),
        CL_KERNEL_LOCAL_MEM_SIZE => kernel.local_memory_bytes(info).into(),
        CL_KERNEL_PRIVATE_MEM_SIZE => info.private_memory_bytes.into(),
        _ => return Err(CL_INVALID_VALUE),
    })
}
