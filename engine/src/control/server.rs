//! The answering end of a control socket.

use std::io::{self, BufReader};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::geteuid;

use super::{Answer, Reply, Request, receive, send, socket};
use crate::event::Activity;

/// How long a client may be silent before its request is whole.
const PATIENCE: Duration = Duration::from_secs(5);

/// Listens until it is dropped.
pub struct Server {
    path: PathBuf,
    inode: u64,
    closed: Arc<AtomicBool>,
}

/// Somebody who waits for an answer. One who has gone away is never an error.
pub struct Asker(UnixStream);

impl Server {
    pub fn start(
        run_folder: &Path,
        deliver: impl Fn(Request, Asker) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let (listener, path) = socket::listen(run_folder)?;
        let inode = fs::metadata(&path)?.ino();
        let closed = Arc::new(AtomicBool::new(false));
        let (is_closed, deliver) = (closed.clone(), Arc::new(deliver));
        thread::Builder::new().name("control".into()).spawn(move || {
            let open = listener.incoming().take_while(|_| !is_closed.load(Ordering::Relaxed));
            for stream in open.flatten() {
                let deliver = deliver.clone();
                // A client that says nothing must not hold up the others.
                let _ = thread::Builder::new().spawn(move || match read_request(&stream) {
                    Ok(request) => deliver(request, Asker(stream)),
                    Err(error) => {
                        Asker(stream).answer(Err(format!("not a request that this run knows: {error}")))
                    }
                });
            }
        })?;
        Ok(Self { path, inode, closed })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::Relaxed);
        // A process that has taken the run over has its own socket at this path.
        if !fs::metadata(&self.path).is_ok_and(|socket| socket.ino() == self.inode) {
            return;
        }
        // Wakes the listening thread, which then sees the flag.
        let _ = UnixStream::connect(&self.path);
        let _ = fs::remove_file(&self.path);
    }
}

fn read_request(stream: &UnixStream) -> io::Result<Request> {
    if getsockopt(stream, PeerCredentials)?.uid() != geteuid().as_raw() {
        return Err(io::Error::other("it comes from another user"));
    }
    stream.set_read_timeout(Some(PATIENCE))?;
    let request = receive(&mut BufReader::new(stream)).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock => io::Error::other(format!("the client was silent for {PATIENCE:?}")),
        _ => error,
    })?;
    // A suspended client must not hold up the run.
    stream.set_nonblocking(true)?;
    Ok(request)
}

impl Asker {
    /// Says what the run is busy with. False once the asker has stopped reading.
    pub fn update(&self, activity: &Activity) -> bool {
        send(&self.0, &Answer::Busy(activity.clone())).is_ok()
    }

    pub fn answer(&self, answer: Result<Reply, String>) {
        let _ = send(&self.0, &answer.map_or_else(Answer::Refused, Answer::Ok));
    }
}
