//! Being a guest in somebody else's process.

use std::io::{self, Write};
use std::os::fd::RawFd;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Thread};

use clferry_protocol::channel::Client;
use nix::libc;
use nix::sys::signal::{SigSet, SigmaskHow};
use opencl_sys::CL_OUT_OF_RESOURCES;

use crate::{Result, ensure, link};

/// What a program's own threads get, because its callbacks run on one of ours.
const STACK_BYTES: usize = 8 << 20;

static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// From now on, the child of a `fork` can use nothing: it shares its parent's channel and has none of its threads.
/// It closes `sockets`, or the run would not see its parent die.
pub fn watch_for_fork(sockets: [RawFd; 2]) {
    static SOCKETS: OnceLock<[RawFd; 2]> = OnceLock::new();
    extern "C" fn in_child() {
        if !IS_FORKED.swap(true, Relaxed) {
            // SAFETY: their owner is never dropped, and the flag keeps all calls away from it.
            SOCKETS.get().into_iter().flatten().for_each(|&socket| _ = unsafe { libc::close(socket) });
        }
    }
    SOCKETS.get_or_init(|| sockets);
    // SAFETY: the handler does only what is allowed after a `fork`, and the library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

pub fn take_leave_at_exit() {
    extern "C" fn at_exit() {
        check_not_forked().and_then(|()| link::client()).into_iter().for_each(Client::take_leave);
    }
    // SAFETY: the library is never unloaded.
    unsafe { libc::atexit(at_exit) };
}

pub fn check_not_forked() -> Result {
    ensure(!IS_FORKED.load(Relaxed), CL_OUT_OF_RESOURCES)
}

/// The thread takes none of the program's signals.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let spawned = thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(work);
    mask.thread_set_mask()?;
    Ok(spawned?.thread().clone())
}

pub fn complain(text: &str) {
    let _ = io::stderr().write_all(format!("clferry: {text}\n").as_bytes());
}

/// Runs none of the program's exit handlers, which would take its state for a good one.
pub fn exit_with_failure() -> ! {
    // SAFETY: it has no conditions.
    unsafe { libc::_exit(1) }
}
