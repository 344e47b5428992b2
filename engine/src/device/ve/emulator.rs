//! The emulated vector engine: code built for the host, in a process of its own, as `runner.c` runs it.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::thread::{self, JoinHandle};

use nix::sys::memfd::{MFdFlags, memfd_create};

use super::offload::{Lost, Offload, Reply, Request};

pub const RUNNER: &str = include_str!("runner.c");

pub struct Emulator {
    process: Child,
    socket: UnixStream,
    /// Each is sent when it is to be finished, so that the two sides never both wait to write.
    started: VecDeque<Request>,
    relay: Option<JoinHandle<()>>,
}

impl Emulator {
    /// `runner` is [`RUNNER`] as an executable. Its process dies with the thread that calls this.
    pub fn spawn(runner: &[u8]) -> io::Result<Self> {
        let mut file = File::from(memfd_create("clferry-ve-emu", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(runner)?;
        let ((socket, theirs), (mut printed, printer)) = (UnixStream::pair()?, io::pipe()?);
        let mut command = Command::new(format!("/proc/self/fd/{}", file.as_raw_fd()));
        // OpenMP's idle threads would spin on the cores that the host needs to send the next request.
        command.arg0("clferry-ve-emu").env("OMP_WAIT_POLICY", "passive");
        // Not this process's own streams, which a run that detaches lets go of.
        let process =
            command.stdin(OwnedFd::from(theirs)).stdout(printer.try_clone()?).stderr(printer).spawn()?;
        let relay = thread::Builder::new().spawn(move || {
            let mut piece = [0; 4096];
            while let Ok(bytes @ 1..) = printed.read(&mut piece) {
                let _ = io::stdout().write_all(&piece[..bytes]);
            }
        });
        Ok(Self { process, socket, started: VecDeque::new(), relay: relay.ok() })
    }

    fn exchange(&mut self, request: &Request) -> io::Result<Reply> {
        let sent = |kind, subject, payload: &[u8]| [kind, subject, payload.len() as u64];
        let (header, payload): (_, &[u8]) = match request {
            Request::Allocate { bytes } => ([0, 0, *bytes], &[]),
            Request::Free { address } => ([1, *address, 0], &[]),
            Request::Load { object } => (sent(2, 0, object), object),
            Request::Find { library, symbol } => (sent(3, *library, symbol.as_bytes()), symbol.as_bytes()),
            Request::Call { function, block } => (sent(4, *function, block), block),
            Request::Read { from, bytes } => ([5, *from, *bytes], &[]),
            Request::Write { to, data } => (sent(6, *to, data), data),
        };
        self.socket.write_all(header.map(u64::to_ne_bytes).as_flattened())?;
        self.socket.write_all(payload)?;
        let (mut data, mut value) =
            (vec![0; if let Request::Read { bytes, .. } = request { *bytes as usize } else { 0 }], [0; 8]);
        self.socket.read_exact(&mut data)?;
        self.socket.read_exact(&mut value)?;
        Ok(Reply { value: u64::from_ne_bytes(value), data })
    }

    fn end(&mut self) -> String {
        let _ = self.process.kill();
        self.process.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Offload for Emulator {
    fn start(&mut self, request: Request) {
        self.started.push_back(request);
    }

    fn finish(&mut self) -> Result<Reply, Lost> {
        let Some(request) = self.started.pop_front() else { return Ok(Reply::default()) };
        self.exchange(&request)
            .map_err(|_| Lost(format!("the emulated engine's process ended with {}", self.end())))
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        self.end();
        let _ = self.relay.take().map(JoinHandle::join);
    }
}
