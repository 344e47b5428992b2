//! Turns a kernel's wild pointer into an error.
//!
//! The handler notes what happened and never returns. So the worker is lost, but nothing is unwound,
//! and the rest of the process lives to report the failure and to finish a checkpoint.

// Signal handlers cannot be checked.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{fmt, ptr};

use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};

use super::memory::{Mapping, PAGE};

const SIGNALS: [Signal; 3] = [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGILL];

/// Far less than a driver takes to compile, and far more than the system call, which is much of a brief launch.
const INSTALL_EVERY_NS: u64 = 200_000;

/// What handled each of `SIGNALS` before.
static EARLIER: [OnceLock<SigAction>; 3] = [const { OnceLock::new() }; 3];

thread_local! {
    static REPORT_TO: Cell<*const OnceLock<Trap>> = const { Cell::new(ptr::null()) };
    /// The lowest address of the stack that a kernel is running on, or 0 while none is.
    static STACK_END: Cell<usize> = const { Cell::new(0) };
}

#[derive(Debug, Clone, Copy)]
pub enum Trap {
    /// The processor tells no address that is out of its range, or misaligned.
    WildPointer {
        address: Option<usize>,
    },
    StackOverflow,
    IllegalInstruction,
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WildPointer { address } => {
                f.write_str(
                    "it reached outside its buffers, wrote to constants or used a misaligned pointer",
                )?;
                address.map_or(Ok(()), |address| write!(f, " (address {address:#x})"))
            }
            Self::StackOverflow => f.write_str("it overflowed its stack"),
            Self::IllegalInstruction => {
                f.write_str("it did something that its language leaves undefined, or called `exit`")
            }
        }
    }
}

/// Call it before each launch: the LLVM in a driver installs handlers of its own when it first compiles.
pub fn install() {
    static DUE: AtomicU64 = AtomicU64::new(0);
    let now = crate::device::now();
    if now < DUE.load(Acquire) {
        return;
    }
    take_signals();
    DUE.store(now + INSTALL_EVERY_NS, Release);
}

fn take_signals() {
    let ours = SigAction::new(SigHandler::SigAction(handle), SaFlags::SA_ONSTACK, SigSet::empty());
    for (signal, earlier) in SIGNALS.into_iter().zip(&EARLIER) {
        // SAFETY: the handler takes no lock and allocates nothing.
        let Ok(replaced) = (unsafe { sigaction(signal, &ours) }) else { continue };
        if earlier.set(replaced).is_err()
            && matches!(replaced.handler(), SigHandler::SigAction(it) if ptr::fn_addr_eq(it, HANDLER))
        {
            // Whoever takes one of the signals takes the first too.
            return;
        }
    }
}

/// Both arguments must live until [`stop_watching`].
pub fn watch_this_thread(report_to: &OnceLock<Trap>, signal_stack: &Mapping) {
    REPORT_TO.set(report_to);
    let stack =
        libc::stack_t { ss_sp: signal_stack.start().cast(), ss_flags: 0, ss_size: signal_stack.size() };
    // SAFETY: the memory is mapped and has no other use.
    unsafe { libc::sigaltstack(&stack, ptr::null_mut()) };
}

pub fn stop_watching() {
    REPORT_TO.set(ptr::null());
    let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    // SAFETY: this only makes the system forget the stack.
    unsafe { libc::sigaltstack(&none, ptr::null_mut()) };
}

/// Runs `kernel`, which switches to the stack that ends at `stack_end`. Its faults are traps.
pub fn guarded<T>(stack_end: usize, kernel: impl FnOnce() -> T) -> T {
    STACK_END.set(stack_end);
    let result = kernel();
    STACK_END.set(0);
    result
}

const HANDLER: extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void) = handle;

extern "C" fn handle(number: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let stack_end = STACK_END.get();
    // SAFETY: the system passes valid details, and a watched thread keeps what it reports to alive.
    let (report_to, address, code) =
        unsafe { (REPORT_TO.get().as_ref(), (*info).si_addr().addr(), (*info).si_code) };
    let Some(report_to) = report_to.filter(|_| stack_end != 0) else { return pass_on(number, info) };
    let _ = report_to.set(if number == libc::SIGILL {
        Trap::IllegalInstruction
    } else if (stack_end - *PAGE..stack_end).contains(&address) {
        Trap::StackOverflow
    } else {
        Trap::WildPointer { address: (code != libc::SI_KERNEL).then_some(address) }
    });
    loop {
        nix::unistd::pause();
    }
}

/// Leaves a signal that is no kernel's to the earlier handler.
fn pass_on(number: c_int, info: *mut libc::siginfo_t) {
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    for (signal, earlier) in
        SIGNALS.into_iter().zip(&EARLIER).filter(|(signal, _)| *signal as c_int == number)
    {
        // SAFETY: that handler was installed before, and the system passes valid details.
        let was_sent = unsafe {
            let _ = sigaction(signal, earlier.get().unwrap_or(&default));
            (*info).si_code <= 0
        };
        // A fault happens again by itself.
        if was_sent {
            let _ = raise(signal);
        }
    }
}
