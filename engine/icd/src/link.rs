//! The connection to the run, made when it is first needed.

use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, OnceLock};
use std::{env, io};

use clferry_protocol::channel::{Client, Lost};
use clferry_protocol::wire::{Answer, Ask, SOCKET_VARIABLE, Ticket};
use opencl_sys::{CL_OUT_OF_RESOURCES, cl_int};

use crate::Result;
use crate::api::device::Device;
use crate::ffi::process;
use crate::state::{State, lock};

/// What a call gives that needs the run, once that is gone.
pub const LOST: cl_int = CL_OUT_OF_RESOURCES;

struct Link {
    client: &'static Client,
    devices: Vec<Device>,
}

static LINK: OnceLock<Option<Link>> = OnceLock::new();

#[cfg(test)]
pub fn connect_to(socket: &Path) {
    LINK.get_or_init(|| Some(connect(socket).unwrap()));
}

fn link() -> Option<&'static Link> {
    let connect = || {
        let connected = connect(Path::new(&env::var_os(SOCKET_VARIABLE)?));
        connected.inspect_err(|error| process::complain(&format!("cannot reach the run: {error}"))).ok()
    };
    LINK.get_or_init(connect).as_ref()
}

fn connect(socket: &Path) -> io::Result<Link> {
    let client: &Client = Box::leak(Box::new(Client::connect(socket)?));
    process::watch_for_fork(client.sockets());
    process::spawn("clferry-link", || client.attend())?;
    client.send(&(new_ticket(), Ask::Devices)).map_err(io::Error::other)?;
    match client.wait(true, || client.receive().ok().flatten()).map_err(io::Error::other)? {
        (_, Answer::Devices(devices)) => {
            process::take_leave_at_exit();
            Ok(Link { client, devices: (0..).zip(devices).map(Device::new).collect() })
        }
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

/// There are none outside a run.
pub fn devices() -> &'static [Device] {
    link().map_or(&[], |link| &link.devices)
}

pub fn client() -> Result<&'static Client> {
    link().map(|link| link.client).ok_or(LOST)
}

pub fn new_ticket() -> Ticket {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    Ticket(NEXT.fetch_add(1, Relaxed))
}

pub fn send(ticket: Ticket, ask: Ask) -> Result {
    client()?.send(&(ticket, ask)).map_err(|Lost| LOST)
}

/// Sends without waiting for an answer.
pub fn tell(ask: Ask) -> Result<Ticket> {
    let ticket = new_ticket();
    send(ticket, ask).map(|()| ticket)
}

pub fn answer_to(ticket: Ticket) -> Result<Answer> {
    wait(|state| state.answers.remove(&ticket))
}

pub fn ask(ask: Ask) -> Result<Answer> {
    answer_to(tell(ask).map_err(report_loss)?)
}

/// Has all who wait look again, after a change that did not come from the run.
pub fn notify() {
    client().map(Client::notify).unwrap_or_default();
}

/// Takes replies until `ready` gives something.
pub fn wait<T>(ready: impl FnMut(&mut State) -> Option<T>) -> Result<T> {
    watch(true, ready)
}

/// As [`wait`], but it keeps no core busy unless it `is_urgent`.
pub fn watch<T>(is_urgent: bool, mut ready: impl FnMut(&mut State) -> Option<T>) -> Result<T> {
    let mut look = || {
        let mut state = lock()?;
        let _ = state.take_replies();
        Ok(ready(&mut state))
    };
    // The run may have gone since the last look, and that ends commands too.
    client()?.wait(is_urgent, || look().transpose()).unwrap_or_else(|Lost| look()?.ok_or(LOST))
}

pub fn notice(text: &str) -> Result {
    tell(Ask::Notice(text.into())).map(drop)
}

/// Fails the run, which kills the program.
pub fn fail(reason: &str) -> ! {
    let told =
        process::check_not_forked().and_then(|()| tell(Ask::Fail(reason.into()))).and_then(|_| client());
    match told {
        Ok(client) => client.wait(false, || None).unwrap_or_default(),
        Err(_) => process::complain(reason),
    }
    process::exit_with_failure()
}

fn report_loss(error: cl_int) -> cl_int {
    static SAID: Once = Once::new();
    SAID.call_once(|| process::complain("the run's process is gone, so OpenCL calls fail from now on"));
    error
}

impl State {
    /// A reply is applied under the lock that it was received under, so no other thread can miss it.
    pub fn take_replies(&mut self) -> Result {
        let client = client()?;
        loop {
            match client.receive() {
                Ok(Some((ticket, Answer::Ended(times)))) => self.complete(ticket, times),
                Ok(Some((ticket, answer))) => drop(self.answers.insert(ticket, answer)),
                Ok(None) => return Ok(()),
                Err(Lost) => {
                    self.fail_all(report_loss(LOST));
                    return Err(LOST);
                }
            }
        }
    }
}
