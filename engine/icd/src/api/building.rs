//! Building, compiling and linking. The run does the work, and each call waits for it.

use std::env;
use std::ffi::c_char;
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

use clferry_protocol::wire::{self, Answer, Ask, BinaryKind, BuildFailure};
use opencl_sys::*;

use super::context::Context;
use super::device::{self, Device};
use super::program::{Build, Code, Program};
use crate::ffi::{Callback, In, Out, UserData};
use crate::state::{Locked, lock};
use crate::table::Id;
use crate::{Result, ensure, link};

/// Of all that one build is given. The channel takes twice as much.
const MOST_BYTES: usize = 128 << 20;

/// What a call gives for bad options, and for bad code.
type Errors = [cl_int; 2];
type Requests = Vec<(&'static Device, wire::Build)>;

#[derive(Clone)]
pub struct Product {
    pub binary: Arc<[u8]>,
    pub log: String,
    pub code: Option<Arc<Code>>,
}

pub fn ask(request: wire::Build) -> Result<Result<Product, BuildFailure>> {
    let bytes = match &request {
        wire::Build::Source { source, options, headers, .. } => {
            source.len()
                + options.len()
                + headers.iter().map(|(name, text)| name.len() + text.len()).sum::<usize>()
        }
        wire::Build::Binary { binary, options } => binary.len() + options.len(),
        wire::Build::Link { binaries, options } => {
            binaries.iter().map(Vec::len).sum::<usize>() + options.len()
        }
    };
    if bytes > MOST_BYTES {
        let log = format!("error: the program is larger than {} MiB", MOST_BYTES >> 20);
        return Ok(Err(BuildFailure::Rejected { log }));
    }
    let Answer::Built(built) = link::ask(Ask::Build(request))? else { return Err(link::LOST) };
    Ok(built.map(|wire::Built { binary, log, program, kernels }| Product {
        binary: binary.into(),
        log,
        code: program.map(|id| Arc::new(Code { id, kernels })),
    }))
}

pub fn build(
    id: Id<Program>,
    count: u32,
    devices: In<Id<Device>>,
    options: In<c_char>,
    callback: Callback,
    data: UserData,
) -> Result {
    let (state, options) = (lock()?, options.text().unwrap_or_default());
    let program = state.programs.get(id)?;
    ensure(!state.linked.contains(&id), CL_INVALID_OPERATION)?;
    let request = |device: &'static Device| {
        let binary = &program.build_for(device.id)?.binary;
        let request = match &program.source {
            Some(source) => from_source(source, &options, Vec::new(), false),
            None if binary.is_empty() => return Err(CL_INVALID_BINARY),
            None => wire::Build::Binary { binary: binary.to_vec(), options: options.clone() },
        };
        Ok((device, request))
    };
    let devices = device::choose(&program.devices(), count, devices)?;
    let requests = devices.into_iter().map(request).collect::<Result<_>>()?;
    carry_out(
        state,
        id,
        requests,
        &options,
        [CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE],
        callback,
        data,
    )
}

pub fn compile(
    id: Id<Program>,
    count: u32,
    devices: In<Id<Device>>,
    options: In<c_char>,
    header_count: u32,
    headers: In<Id<Program>>,
    names: Out<In<c_char>>,
    callback: Callback,
    data: UserData,
) -> Result {
    let (state, options) = (lock()?, options.text().unwrap_or_default());
    let program = state.programs.get(id)?;
    let devices = device::choose(&program.devices(), count, devices)?;
    let (headers, names) =
        headers.list(header_count).zip(names.as_in().list(header_count)).ok_or(CL_INVALID_VALUE)?;
    let header = |(header, name): (Id<Program>, In<c_char>)| {
        let text = state.programs.get(header)?.source.as_ref().ok_or(CL_INVALID_OPERATION)?;
        Ok((name.text().ok_or(CL_INVALID_VALUE)?, String::from_utf8_lossy(text).into_owned()))
    };
    let headers = headers.into_iter().zip(names).map(header).collect::<Result<_>>()?;
    let request = from_source(program.source.as_ref().ok_or(CL_INVALID_OPERATION)?, &options, headers, true);
    let requests = devices.into_iter().map(|device| (device, request.clone())).collect();
    let errors = [CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE];
    carry_out(state, id, requests, &options, errors, callback, data)
}

/// A link that fails still gives a program, for its log.
pub fn link(
    context: Id<Context>,
    count: u32,
    devices: In<Id<Device>>,
    options: In<c_char>,
    input_count: u32,
    inputs: In<Id<Program>>,
    callback: Callback,
    data: UserData,
) -> Result<(Id<Program>, cl_int)> {
    let (mut state, options) = (lock()?, options.text().unwrap_or_default());
    let devices = device::choose(&state.contexts.get(context)?.devices, count, devices)?;
    ensure(input_count > 0 && !inputs.is_null(), CL_INVALID_VALUE)?;
    let inputs: Vec<_> = inputs.items(input_count).map(|id| state.programs.get(id)).collect::<Result<_>>()?;
    let mut requests = Vec::new();
    for &device in &devices {
        let builds = inputs.iter().filter_map(|input| input.build_for(device.id).ok());
        let parts = builds.filter(|build| {
            let is_part =
                matches!(BinaryKind::of(&build.binary), Some(BinaryKind::Object | BinaryKind::Library));
            is_part && build.status != CL_BUILD_IN_PROGRESS
        });
        let binaries = Vec::from_iter(parts.map(|build| build.binary.to_vec()));
        // A device for which nothing was compiled is left out.
        if !binaries.is_empty() {
            ensure(binaries.len() == inputs.len(), CL_INVALID_OPERATION)?;
            requests.push((device, wire::Build::Link { binaries, options: options.clone() }));
        }
    }
    ensure(!requests.is_empty(), CL_INVALID_OPERATION)?;

    let builds = devices.into_iter().map(Build::none).collect();
    let id = state.add(Program { context, source: None, builds, kernels: 0 });
    state.linked.insert(id);
    let errors = [CL_INVALID_LINKER_OPTIONS, CL_LINK_PROGRAM_FAILURE];
    match carry_out(state, id, requests, &options, errors, callback, data) {
        Ok(()) => Ok((id, CL_SUCCESS)),
        Err(CL_LINK_PROGRAM_FAILURE) => Ok((id, CL_LINK_PROGRAM_FAILURE)),
        Err(error) => lock()?.release(id).and(Err(error)),
    }
}

fn from_source(
    source: &[u8],
    options: &str,
    headers: Vec<(String, String)>,
    only_compile: bool,
) -> wire::Build {
    let folder = env::current_dir().map_or_else(|_| b"/".into(), |folder| folder.into_os_string().into_vec());
    let source = String::from_utf8_lossy(source).into_owned();
    wire::Build::Source { source, options: options.into(), folder, headers, only_compile }
}

fn carry_out(
    mut state: Locked,
    id: Id<Program>,
    requests: Requests,
    options: &str,
    [bad_options, bad_code]: Errors,
    callback: Callback,
    data: UserData,
) -> Result {
    let program = state.programs.get_mut(id)?;
    ensure(data.is_null() || !callback.is_null(), CL_INVALID_VALUE)?;
    let is_chosen = |build: &Build| requests.iter().any(|(device, _)| *device == build.device);
    let is_busy = program.builds.iter().any(|build| is_chosen(build) && build.status == CL_BUILD_IN_PROGRESS);
    ensure(program.kernels == 0 && !is_busy, CL_INVALID_OPERATION)?;
    let has_source = program.source.is_some();
    for build in program.builds.iter_mut().filter(|build| is_chosen(build)) {
        let binary = if has_source { Arc::default() } else { build.binary.clone() };
        *build = Build {
            status: CL_BUILD_IN_PROGRESS,
            options: options.into(),
            binary,
            ..Build::none(build.device)
        };
    }
    state.hold(id);
    drop(state);

    let mut result = Ok(());
    // A binary suits every device, so equal requests are made once.
    for group in requests.chunk_by(|one, other| one.1 == other.1) {
        let outcome = match ask(group[0].1.clone()) {
            Ok(Ok(product)) => Ok(product),
            Ok(Err(BuildFailure::Options { log })) => Err((bad_options, log)),
            Ok(Err(BuildFailure::Rejected { log })) => Err((bad_code, log)),
            Ok(Err(BuildFailure::Binary)) => {
                let error = if bad_code == CL_BUILD_PROGRAM_FAILURE { CL_INVALID_BINARY } else { bad_code };
                Err((error, "error: a binary is damaged".into()))
            }
            Err(error) => Err((error, String::new())),
        };
        let mut state = lock()?;
        let builds = state.programs.get_mut(id)?.builds.iter_mut();
        for build in builds.filter(|build| group.iter().any(|(device, _)| *device == build.device)) {
            match outcome.clone() {
                Ok(Product { binary, log, code }) => {
                    (build.status, build.binary, build.log, build.code) =
                        (CL_BUILD_SUCCESS, binary, log, code);
                }
                Err((error, log)) => (build.status, build.log, result) = (CL_BUILD_ERROR, log, Err(error)),
            }
        }
    }
    callback.call(id, data);
    lock()?.let_go(id);
    result
}
