//! A real vector engine, through NEC's `libveo.so.1`. It has only ever met a stand-in for that library.

// Calls into a C library.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::{CString, c_char, c_int, c_void};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use libloading::Library;
use tempfile::NamedTempFile;

use super::offload::{Lost, Offload, Reply, Request};

const SONAME: &str = "libveo.so.1";
const INVALID_REQUEST: u64 = u64::MAX;
const INTENT_IN: c_int = 0;
const COMMAND_OK: c_int = 0;
const COMMAND_EXCEPTION: c_int = 1;
const NO_ROOM: c_int = -1;

type Handle = *mut c_void;

macro_rules! api {
    ($($name:ident($($param:ty),*) $(-> $result:ty)?;)*) => {
        struct Api {
            $($name: unsafe extern "C" fn($($param),*) $(-> $result)?,)*
            _library: Library,
        }

        impl Api {
            fn load(path: &Path) -> Result<Self, libloading::Error> {
                // SAFETY: NEC's library is meant to be loaded, and its header gives these types.
                unsafe {
                    let library = Library::new(path)?;
                    Ok(Self { $($name: *library.get(stringify!($name))?,)* _library: library })
                }
            }
        }
    };
}

api! {
    veo_proc_create(c_int) -> Handle;
    veo_proc_destroy(Handle) -> c_int;
    veo_context_open(Handle) -> Handle;
    veo_load_library(Handle, *const c_char) -> u64;
    veo_get_sym(Handle, u64, *const c_char) -> u64;
    veo_alloc_mem(Handle, *mut u64, usize) -> c_int;
    veo_free_mem(Handle, u64) -> c_int;
    veo_args_alloc() -> Handle;
    veo_args_set_stack(Handle, c_int, c_int, *mut c_char, usize) -> c_int;
    veo_args_free(Handle);
    veo_call_async(Handle, u64, Handle) -> u64;
    veo_async_read_mem(Handle, *mut c_void, u64, usize) -> u64;
    veo_async_write_mem(Handle, u64, *const c_void, usize) -> u64;
    veo_call_wait_result(Handle, u64, *mut u64) -> c_int;
}

/// NEC's packages do not put the library where the dynamic linker looks.
fn api() -> Result<&'static Api, String> {
    static API: LazyLock<Result<Api, String>> = LazyLock::new(|| {
        let installed: PathBuf = super::discover::rooted("opt/nec/ve/veos/lib64").join(SONAME);
        let path = if installed.exists() { &installed } else { Path::new(SONAME) };
        Api::load(path).map_err(|error| {
            let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            format!("{SONAME} cannot be loaded ({cause}); install NEC's AVEO runtime")
        })
    });
    API.as_ref().map_err(String::clone)
}

/// Why the library cannot be used, if it cannot.
pub fn problem() -> Option<String> {
    api().err()
}

/// A process on the engine, with its only context: a second would rule out OpenMP.
pub struct Veo {
    api: &'static Api,
    process: Handle,
    context: Handle,
    started: VecDeque<Started>,
    /// The engine's linker takes a path that it has seen for the same library, so none is given back.
    libraries: Vec<NamedTempFile>,
}

enum Started {
    /// The library uses `bytes` and `args` until the result is collected.
    Queued { id: u64, bytes: Vec<u8>, args: Option<Handle> },
    /// Such a call would wait for all earlier ones, so it is made when they have been finished.
    Synchronous(Request),
}

impl Veo {
    pub fn open(node: c_int) -> Result<Self, String> {
        let api = api()?;
        // SAFETY: any number may be asked for, and the handle is used only if it is not null.
        let process = unsafe { (api.veo_proc_create)(node) };
        if process.is_null() {
            return Err("no process could be started on it; `clferry doctor` checks what that needs".into());
        }
        // SAFETY: the process is alive.
        let context = unsafe { (api.veo_context_open)(process) };
        let this = Self { api, process, context, started: VecDeque::new(), libraries: Vec::new() };
        if context.is_null() { Err("its context could not be opened".into()) } else { Ok(this) }
    }

    fn wait(&mut self, id: u64) -> Result<u64, Lost> {
        let mut value = 0;
        // SAFETY: the request is this context's, and has not been collected.
        match unsafe { (self.api.veo_call_wait_result)(self.context, id, &raw mut value) } {
            COMMAND_OK => Ok(value),
            COMMAND_EXCEPTION => Err(Lost("the vector engine raised an exception".into())),
            state => Err(Lost(format!("veo_call_wait_result gave {state}"))),
        }
    }

    fn call(&mut self, request: Request) -> Result<u64, Lost> {
        let (Self { api, process, .. }, failed) = (&*self, |what: &str| Lost(format!("{what} failed")));
        // SAFETY: the process is alive, and each string outlives its call.
        unsafe {
            match request {
                Request::Allocate { bytes } => {
                    let mut address = 0;
                    match (api.veo_alloc_mem)(*process, &raw mut address, bytes as usize) {
                        0 => Ok(address),
                        NO_ROOM => Ok(0),
                        _ => Err(failed("veo_alloc_mem")),
                    }
                }
                Request::Free { address } if (api.veo_free_mem)(*process, address) == 0 => Ok(0),
                Request::Load { object } => {
                    let Some((file, path)) = save(&object) else { return Ok(0) };
                    let library = (api.veo_load_library)(*process, path.as_ptr());
                    self.libraries.push(file);
                    Ok(library)
                }
                Request::Find { library, symbol } => Ok(CString::new(symbol)
                    .map_or(0, |name| (api.veo_get_sym)(*process, library, name.as_ptr()))),
                _ => Err(failed("veo_free_mem")),
            }
        }
    }
}

fn save(object: &[u8]) -> Option<(NamedTempFile, CString)> {
    let mut file = NamedTempFile::with_suffix(".so").ok()?;
    file.write_all(object).ok()?;
    let path = CString::new(file.path().as_os_str().as_bytes()).ok()?;
    Some((file, path))
}

impl Offload for Veo {
    fn start(&mut self, request: Request) {
        let (api, context) = (self.api, self.context);
        // SAFETY: the context is open. A vector's bytes stay where they are while `started` holds it.
        let (id, bytes, args) = unsafe {
            match request {
                Request::Call { function, mut block } => {
                    let args = (api.veo_args_alloc)();
                    let is_set = !args.is_null()
                        && (api.veo_args_set_stack)(
                            args,
                            INTENT_IN,
                            0,
                            block.as_mut_ptr().cast(),
                            block.len(),
                        ) == 0;
                    let id =
                        if is_set { (api.veo_call_async)(context, function, args) } else { INVALID_REQUEST };
                    (id, block, Some(args).filter(|args| !args.is_null()))
                }
                Request::Read { from, bytes } => {
                    let mut data = vec![0u8; bytes as usize];
                    (
                        (api.veo_async_read_mem)(context, data.as_mut_ptr().cast(), from, data.len()),
                        data,
                        None,
                    )
                }
                Request::Write { to, data } => {
                    ((api.veo_async_write_mem)(context, to, data.as_ptr().cast(), data.len()), data, None)
                }
                request => return self.started.push_back(Started::Synchronous(request)),
            }
        };
        self.started.push_back(Started::Queued { id, bytes, args });
    }

    fn finish(&mut self) -> Result<Reply, Lost> {
        match self.started.pop_front() {
            Some(Started::Queued { id, bytes, args }) => {
                // After an exception, requests are refused. An earlier one has told why.
                let value = if id == INVALID_REQUEST {
                    Err(Lost("it takes no more requests".into()))
                } else {
                    self.wait(id)
                };
                // SAFETY: the request is over.
                args.into_iter().for_each(|args| unsafe { (self.api.veo_args_free)(args) });
                match value? {
                    value @ 1.. if args.is_none() => Err(Lost(format!("a transfer gave {}", value as i64))),
                    value => Ok(Reply { value, data: bytes }),
                }
            }
            Some(Started::Synchronous(request)) => Ok(Reply { value: self.call(request)?, data: Vec::new() }),
            None => Ok(Reply::default()),
        }
    }
}

impl Drop for Veo {
    fn drop(&mut self) {
        // SAFETY: nothing uses the process afterwards. The buffers in `started` are dropped only after this.
        unsafe { (self.api.veo_proc_destroy)(self.process) };
    }
}
