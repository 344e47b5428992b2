//! Programs, which can be built differently for each device.

use std::ffi::c_char;
use std::sync::Arc;

use clferry_protocol::ProgramId;
use clferry_protocol::wire::{Ask, BinaryKind, KernelInfo};
use opencl_sys::*;

use super::context::Context;
use super::device::{self, Device};
use crate::ffi::{In, Out, Value};
use crate::state::{State, lock};
use crate::table::{Id, Object, Table};
use crate::{Result, ensure, link};

pub struct Program {
    pub context: Id<Context>,
    pub source: Option<Vec<u8>>,
    /// One for each of its devices.
    pub builds: Vec<Build>,
    /// How many kernel objects it has.
    pub kernels: usize,
}

#[derive(Clone)]
pub struct Build {
    pub device: &'static Device,
    pub status: cl_build_status,
    pub options: String,
    pub log: String,
    /// Empty if there is none.
    pub binary: Arc<[u8]>,
    pub code: Option<Arc<Code>>,
}

/// An executable in the run, which forgets it when this is dropped.
pub struct Code {
    pub id: ProgramId,
    pub kernels: Vec<KernelInfo>,
}

impl Drop for Code {
    fn drop(&mut self) {
        let _ = link::tell(Ask::Forget { program: self.id });
    }
}

impl Object for Program {
    const INVALID: cl_int = CL_INVALID_PROGRAM;

    fn table(state: &mut State) -> &mut Table<Self> {
        &mut state.programs
    }

    fn attach(&self, state: &mut State) {
        state.hold(self.context);
    }

    fn detach(self, id: Id<Self>, state: &mut State) {
        state.linked.remove(&id);
        state.let_go(self.context);
    }
}

impl Build {
    pub fn none(device: &'static Device) -> Self {
        let (options, log, binary, code) = Default::default();
        Self { device, status: CL_BUILD_NONE, options, log, binary, code }
    }
}

impl Program {
    pub fn devices(&self) -> Vec<&'static Device> {
        self.builds.iter().map(|build| build.device).collect()
    }

    pub fn build_for(&self, device: Id<Device>) -> Result<&Build> {
        self.builds.iter().find(|build| build.device.id == device).ok_or(CL_INVALID_DEVICE)
    }

    /// Those of its first executable.
    pub fn kernel_infos(&self) -> Result<&[KernelInfo]> {
        let code = self.builds.iter().find_map(|build| build.code.as_ref());
        code.map(|code| code.kernels.as_slice()).ok_or(CL_INVALID_PROGRAM_EXECUTABLE)
    }
}

pub fn from_source(
    context: Id<Context>,
    count: u32,
    strings: Out<In<c_char>>,
    lengths: In<usize>,
) -> Result<Id<Program>> {
    let mut state = lock()?;
    let builds = state.contexts.get(context)?.devices.iter().copied().map(Build::none).collect();
    ensure(count > 0 && !strings.is_null(), CL_INVALID_VALUE)?;
    let mut source = Vec::new();
    for (index, string) in strings.as_in().items(count).enumerate() {
        let length = lengths.at(index).filter(|&length| length > 0);
        let bytes = length.map_or_else(|| string.until_nul(), |length| string.bytes(length));
        // Many programs give the size of an array or a buffer as the length.
        source.extend(bytes.ok_or(CL_INVALID_VALUE)?.iter().take_while(|&&byte| byte != 0));
    }
    Ok(state.add(Program { context, source: Some(source), builds, kernels: 0 }))
}

pub fn from_binaries(
    context: Id<Context>,
    count: u32,
    devices: In<Id<Device>>,
    lengths: In<usize>,
    binaries: Out<In<u8>>,
    statuses: Out<cl_int>,
) -> Result<Id<Program>> {
    let mut state = lock()?;
    let known = &state.contexts.get(context)?.devices;
    ensure(count > 0 && !devices.is_null(), CL_INVALID_VALUE)?;
    let devices: Vec<_> =
        devices.items(count).map(|id| device::find_among(known, id)).collect::<Result<_>>()?;
    ensure(!lengths.is_null() && !binaries.is_null(), CL_INVALID_VALUE)?;

    let given = devices.into_iter().zip(lengths.items(count).zip(binaries.as_in().items(count)));
    let load = |(index, (device, (length, binary))): (_, (_, (_, In<u8>)))| {
        let binary = binary.bytes(length).filter(|bytes| !bytes.is_empty()).ok_or(CL_INVALID_VALUE);
        let binary = binary.and_then(|bytes| BinaryKind::of(bytes).map(|_| bytes).ok_or(CL_INVALID_BINARY));
        statuses.put_at(index, binary.err().unwrap_or(CL_SUCCESS));
        Ok(Build { binary: binary?.into(), ..Build::none(device) })
    };
    // Each gets its status before the first error counts.
    let builds = Vec::from_iter(given.enumerate().map(load)).into_iter().collect::<Result<_>>()?;
    Ok(state.add(Program { context, source: None, builds, kernels: 0 }))
}

/// The devices have none.
pub fn from_built_in_kernels(
    context: Id<Context>,
    count: u32,
    devices: In<Id<Device>>,
    _names: In<c_char>,
) -> Result<Id<Program>> {
    device::choose(&lock()?.contexts.get(context)?.devices, count, devices).and(Err(CL_INVALID_VALUE))
}

pub fn info(id: Id<Program>, name: cl_program_info) -> Result<Value> {
    let state = lock()?;
    let program = state.programs.get(id)?;
    let builds = program.builds.iter();
    Ok(match name {
        CL_PROGRAM_REFERENCE_COUNT => program.references.into(),
        CL_PROGRAM_CONTEXT => program.context.into(),
        CL_PROGRAM_NUM_DEVICES => (builds.len() as u32).into(),
        CL_PROGRAM_DEVICES => Value::list(builds.map(|build| build.device.id)),
        CL_PROGRAM_SOURCE => Value::text(program.source.as_deref().unwrap_or_default()),
        CL_PROGRAM_BINARY_SIZES => Value::list(builds.map(|build| build.binary.len())),
        CL_PROGRAM_BINARIES => Value::Scattered(builds.map(|build| build.binary.clone()).collect()),
        CL_PROGRAM_NUM_KERNELS => program.kernel_infos()?.len().into(),
        CL_PROGRAM_KERNEL_NAMES => {
            let names = Vec::from_iter(program.kernel_infos()?.iter().map(|kernel| kernel.name.as_str()));
            names.join(";").as_str().into()
        }
        _ => return Err(CL_INVALID_VALUE),
    })
}

pub fn build_info(id: Id<Program>, device: Id<Device>, name: cl_program_build_info) -> Result<Value> {
    let state = lock()?;
    let build = state.programs.get(id)?.build_for(device)?;
    Ok(match name {
        CL_PROGRAM_BUILD_STATUS => build.status.into(),
        CL_PROGRAM_BUILD_OPTIONS => build.options.as_str().into(),
        CL_PROGRAM_BUILD_LOG => build.log.as_str().into(),
        CL_PROGRAM_BINARY_TYPE => Value::from(match BinaryKind::of(&build.binary) {
            None => CL_PROGRAM_BINARY_TYPE_NONE,
            Some(BinaryKind::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            Some(BinaryKind::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
            Some(BinaryKind::Executable) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
        }),
        _ => return Err(CL_INVALID_VALUE),
    })
}
