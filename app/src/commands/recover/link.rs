//! What a supervisor and its child say to each other, in lines of JSON over a socket that the child inherits.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::sync::{Arc, Mutex, mpsc};
use std::{env, fs, thread};

use anyhow::Context;
use clferry_engine::event::Outcome;
use clferry_engine::runner::Attempt;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::unistd::{Whence, lseek};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The first line to a child.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Brief {
    pub allowed: u32,
    /// The run to recover, and how. The first child does as the command line says.
    pub again: Option<(String, Attempt)>,
    pub paused: bool,
    /// Nobody listens to stderr any more.
    pub is_detached: bool,
}

/// The later lines to a child.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The answer to a word that the child waits on.
    Heard,
    /// The supervisor got the signal with this number.
    Signal(i32),
    Stop,
    Discard,
}

/// From a child.
#[derive(Serialize, Deserialize)]
pub enum Word {
    /// The run is about to be seen under this name.
    Named(String),
    /// It accepts requests.
    Ready,
    Paused(bool),
    /// A signal has told it to stop.
    Stopping(String),
    Aborting,
    Unstarted {
        message: String,
        status: i32,
        /// The devices were at fault, and may be back soon.
        may_pass: bool,
    },
    Ended(Box<Outcome>),
}

/// Tells whether the other side was there.
pub fn send(mut stream: &UnixStream, message: &impl Serialize) -> bool {
    serde_json::to_string(message).is_ok_and(|line| stream.write_all(format!("{line}\n").as_bytes()).is_ok())
}

/// Until the other side is gone.
pub fn messages<T: DeserializeOwned>(stream: UnixStream) -> impl Iterator<Item = T> {
    BufReader::new(stream).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())
}

/// Starts this process's command line once more, as a child.
pub fn spawn(brief: &Brief) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    fcntl(&theirs, FcntlArg::F_SETFD(FdFlag::empty()))?;
    let mut args = env::args_os();
    // Each attempt reads a file on stdin from where the first one did.
    static INPUT_BEGINS: LazyLock<nix::Result<i64>> =
        LazyLock::new(|| lseek(io::stdin(), 0, Whence::SeekCur));
    let _ = INPUT_BEGINS.and_then(|offset| lseek(io::stdin(), offset, Whence::SeekSet));
    // This path holds even after an upgrade has replaced the program's file.
    let child = Command::new("/proc/self/exe")
        .arg0(args.next().unwrap_or_default())
        .arg(format!("--supervisor={}", theirs.as_raw_fd()))
        .args(args)
        .spawn()?;
    send(&ours, brief);
    Ok((child, ours))
}

/// The child's end. Once the supervisor is gone, nothing is heard and the run goes on alone.
pub struct Link {
    pub brief: Brief,
    stream: Mutex<UnixStream>,
    heard: Mutex<Option<mpsc::Receiver<()>>>,
}

impl Link {
    pub fn inherit(fd: RawFd) -> anyhow::Result<Arc<Self>> {
        let stream = adopt(fd).context("--supervisor is for clferry's own use")?;
        fcntl(&stream, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        // It would be listed as `exe`.
        nix::sys::prctl::set_name(c"clferry")?;
        // Unbuffered, so that the orders behind the brief stay in the socket.
        let brief = Brief::deserialize(&mut serde_json::Deserializer::from_reader(&stream))?;
        io::Read::read_exact(&mut &stream, &mut [0])?;
        Ok(Arc::new(Self { brief, stream: Mutex::new(stream), heard: Mutex::default() }))
    }

    /// Hands orders to `obey` on a thread of its own.
    pub fn listen(&self, obey: impl Fn(Order) + Send + 'static) -> io::Result<()> {
        let (stream, (hear, heard)) = (lock(&self.stream).try_clone()?, mpsc::channel());
        *lock(&self.heard) = Some(heard);
        thread::spawn(move || {
            messages(stream).for_each(|order| match order {
                Order::Heard => _ = hear.send(()),
                order => obey(order),
            })
        });
        Ok(())
    }

    pub fn tell(&self, word: &Word) {
        send(&lock(&self.stream), word);
    }

    /// Waits until the supervisor has acted on the word, and tells whether it did.
    pub fn hand_over(&self, word: &Word) -> bool {
        self.tell(word);
        lock(&self.heard).as_ref().is_some_and(|heard| heard.recv().is_ok())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

#[allow(unsafe_code)]
fn adopt(fd: RawFd) -> Option<UnixStream> {
    let is_open = fd > 2 && fs::symlink_metadata(format!("/proc/self/fd/{fd}")).is_ok();
    // SAFETY: it is open and no standard stream, and this process has opened nothing yet, so nothing else owns it.
    is_open.then(|| unsafe { UnixStream::from_raw_fd(fd) })
}
