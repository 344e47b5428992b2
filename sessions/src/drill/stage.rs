//! A temporary home, and the processes that run in it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use clferry_engine::runs::{Home, Run};
use nix::sys::signal::{self, Signal};
use nix::unistd::Pid;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::script::Job;
use super::{DrillError, Mishap};

/// Cleans up after a drill that was killed, which closes its stdin. The runs are in its process group,
/// and SIGALRM ends them as SIGKILL would but can spare the janitor. Runs that an operator started are not
/// in the group, and end when they find their folder gone.
const JANITOR: &str = r#"trap '' ALRM; read -r _; kill -s ALRM 0; sleep 1; rm -rf -- "$0""#;

/// How often something is looked at that gives no sign when it changes.
pub const POLL: Duration = Duration::from_millis(5);

/// Dropping it kills its runs and deletes its files.
pub struct Stage {
    home: Home,
    program: PathBuf,
    children: Mutex<Vec<Arc<Mutex<Child>>>>,
    janitor: Child,
    folder: TempDir,
}

/// A `clferry --json` command.
pub struct Process {
    child: Arc<Mutex<Child>>,
    stdout: File,
}

impl Stage {
    /// `program` is clferry's binary. The stage takes its settings from the user's home.
    pub fn new(program: &Path, users: &Home) -> Result<Self, DrillError> {
        let folder = tempfile::Builder::new().prefix("clferry-drill-").tempdir()?;
        let (home, program) = (users.with_state(&folder.path().join("home"))?, std::path::absolute(program)?);
        let mut janitor = Command::new("/bin/sh");
        janitor.args(["-c", JANITOR]).arg(folder.path()).process_group(0);
        let janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { home, program, children: Mutex::default(), janitor, folder })
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn spawn(&self, args: impl IntoIterator<Item = impl Into<OsString>>) -> io::Result<Process> {
        let stdout = tempfile::tempfile_in(self.folder.path())?;
        let mut command = Command::new(&self.program);
        command.arg("--json").args(args.into_iter().map(Into::into));
        // In the user's folder, a stray file could hide the bundled workload of its name.
        command.current_dir(self.folder.path()).env("CLFERRY_HOME", self.home.state_folder());
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(Stdio::null());
        let child = Arc::new(Mutex::new(command.process_group(self.janitor.id() as i32).spawn()?));
        self.children.lock().push(child.clone());
        Ok(Process { child, stdout })
    }

    /// Starts a job, with its outputs in a folder of its own.
    pub fn run(&self, job: &Job, device: &str, options: &[String]) -> io::Result<Process> {
        let named =
            [format!("--name={}", job.name), format!("--out=out/{}", job.name), format!("--device={device}")];
        let set = job.set.iter().map(|(name, value)| format!("--set={name}={value}"));
        let args = ["run".to_owned()].into_iter().chain(named).chain(set).chain(options.iter().cloned());
        self.spawn(args.map(OsString::from).chain([job.workload.value.clone().into()]))
    }

    pub fn kill_all(&self) {
        for child in self.children.lock().iter() {
            let mut child = child.lock();
            let _ = child.kill().and_then(|()| child.wait());
        }
        for run in self.home.runs().unwrap_or_default() {
            if send(&run, Signal::SIGKILL).is_ok() {
                let _ = run.wait(&mut |_| {});
            }
        }
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.kill_all();
        // The socket of a killed run lies outside the folder.
        self.home.runs().unwrap_or_default().into_iter().for_each(|run| drop(run.remove()));
        let _ = self.janitor.kill().and_then(|()| self.janitor.wait());
    }
}

/// Signals the process of a live run.
pub fn send(run: &Run, signal: Signal) -> Result<(), Mishap> {
    let status = run.status()?;
    // Zero and negative numbers would name whole groups of processes.
    let pid = i32::try_from(status.pid).ok().filter(|&pid| pid > 0 && status.state.is_live());
    let pid = pid.ok_or_else(|| Mishap(format!("{} is {}", run.name(), status.state)))?;
    Ok(signal::kill(Pid::from_raw(pid), signal)?)
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    pub fn ended(&self) -> io::Result<Option<ExitStatus>> {
        self.child.lock().try_wait()
    }

    /// Polls, so that another thread can kill it meanwhile.
    pub fn wait(&self) -> io::Result<ExitStatus> {
        loop {
            match self.ended()? {
                Some(status) => return Ok(status),
                None => std::thread::sleep(POLL),
            }
        }
    }

    /// Waits for the command's result, or for the reason why it has none.
    pub fn result<T: DeserializeOwned>(&self) -> Result<T, Mishap> {
        let (status, mut stdout, mut said) = (self.wait()?, &self.stdout, Vec::new());
        stdout.rewind().and_then(|()| stdout.read_to_end(&mut said))?;
        let value: serde_json::Value = serde_json::from_slice(&said).unwrap_or_default();
        match value["error"].as_str().or(value["cause"].as_str()) {
            _ if status.success() => Ok(serde_json::from_value(value)?),
            Some(cause) => Err(Mishap(cause.to_owned())),
            None => Err(Mishap(format!("its process ended with {status}"))),
        }
    }
}
