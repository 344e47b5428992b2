//! A home, a working folder and a set of devices that belong to one test.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::sched::{CpuSet, sched_getcpu, sched_setaffinity};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use super::{Ended, Running, binary, send, wait_for};

const POCL_ICD: &str = "/etc/OpenCL/vendors/pocl.icd";
const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";

/// Kills its runs and deletes its files when dropped.
pub struct Sandbox {
    root: TempDir,
    env: BTreeMap<&'static str, OsString>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// Has `cpu`, PoCL as `cl:0` and `cl:1`, `ve:emu`, and no other device.
    pub fn new() -> Self {
        let mut sandbox = Self::with_every_device();
        fs::create_dir(sandbox.vendors()).expect("a new folder");
        fs::copy(POCL_ICD, sandbox.vendors().join("pocl.icd")).expect("PoCL is installed");
        sandbox.set_env("OCL_ICD_VENDORS", sandbox.vendors());
        sandbox.set_env("OCL_ICD_FILENAMES", "");
        sandbox.set_env("CUDA_VISIBLE_DEVICES", "");
        sandbox.set_env("CLFERRY_VE_ROOT", sandbox.path("machine"));
        sandbox.set_env("POCL_DEVICES", "pthread pthread");
        sandbox
    }

    /// Sees what the user sees, GPUs too.
    pub fn with_every_device() -> Self {
        let mut sandbox = Self { root: TempDir::new().expect("a temporary folder"), env: BTreeMap::new() };
        fs::create_dir(sandbox.work()).expect("a new folder");
        sandbox.set_env("CLFERRY_HOME", sandbox.home());
        let shared = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let shared = if shared.is_dir() { shared } else { sandbox.root.path() }.to_owned();
        sandbox.set_env("POCL_CACHE_DIR", shared.join("pocl"));
        // Many tests run the same kernels, and building them would be most of their time.
        fs::create_dir_all(shared.join("cache"))
            .and_then(|()| fs::create_dir(sandbox.home()))
            .expect("new folders");
        symlink(shared.join("cache"), sandbox.home().join("cache")).expect("a new link");
        sandbox
    }

    /// An empty one, in place of the cache of built code that all tests share.
    pub fn use_own_cache(&self) {
        fs::remove_file(self.home().join("cache")).expect("the link");
    }

    /// Has `cpu` and PoCL run one group at a time, so that a small launch has a gap between groups on any machine.
    pub fn use_one_core(&mut self) {
        // The processes that this thread starts inherit it.
        let mut here = CpuSet::new();
        sched_getcpu()
            .and_then(|core| here.set(core))
            .and_then(|()| sched_setaffinity(Pid::from_raw(0), &here))
            .expect("a core");
        self.set_env("POCL_MAX_PTHREAD_COUNT", "1");
    }

    /// Leaves only `cpu` and `ve:emu`.
    pub fn remove_drivers(&self) {
        fs::remove_dir_all(self.vendors())
            .and_then(|()| fs::create_dir(self.vendors()))
            .expect("a new folder");
    }

    /// Adds a second driver with 128 MiB, and gives its device's id. PoCL's ids may change.
    pub fn add_oclgrind(&self) -> String {
        fs::write(self.vendors().join("oclgrind.icd"), OCLGRIND).expect("a new file");
        self.device_of("Oclgrind")
    }

    /// Has Oclgrind look for races too. See [`Self::complaints`].
    pub fn watch_oclgrind(&mut self) {
        self.set_env("OCLGRIND_DATA_RACES", "1");
        self.set_env("OCLGRIND_LOG", self.path("complaints"));
    }

    /// The beginning of what Oclgrind has found.
    pub fn complaints(&self) -> String {
        let log = fs::read(self.path("complaints")).unwrap_or_default();
        String::from_utf8_lossy(&log).chars().take(1000).collect()
    }

    /// The id of the first device whose platform's name holds `platform`.
    pub fn device_of(&self, platform: &str) -> String {
        let devices = self.json("devices");
        let is_it = |device: &&Value| device["platform"].as_str().is_some_and(|name| name.contains(platform));
        let found = devices.as_array().into_iter().flatten().find(is_it).and_then(|it| it["id"].as_str());
        found.unwrap_or_else(|| panic!("no device of {platform} in {devices}")).to_owned()
    }

    pub fn set_env(&mut self, name: &'static str, value: impl AsRef<OsStr>) {
        self.env.insert(name, value.as_ref().to_owned());
    }

    /// For a process that is started in another way, such as on a terminal.
    pub fn env(&self) -> impl Iterator<Item = (&str, &OsStr)> {
        self.env.iter().map(|(name, value)| (*name, value.as_os_str()))
    }

    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    pub fn work(&self) -> PathBuf {
        self.root.path().join("work")
    }

    /// In the working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.work().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a folder")).expect("a new folder");
        fs::write(path, contents).expect("a new file");
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Any program, in the working folder and with the sandbox's environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.envs(self.env()).current_dir(self.work()).stdin(Stdio::null());
        command
    }

    /// Starts `clferry`, with `line` split into words as a shell does.
    pub fn spawn(&self, line: &str) -> Running {
        Running::start(self.program(binary()).args(shlex::split(line).expect("balanced quotes")))
    }

    /// Starts `mpirun`, with `line` split into words as a shell does, and the binary for each word `clferry`.
    pub fn mpirun(&self, line: &str) -> Running {
        let words = shlex::split(line).expect("balanced quotes").into_iter();
        let words = words.map(|word| if word == "clferry" { binary() } else { word.into() });
        let mut command = self.program("mpirun");
        command.envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
        Running::start(command.args(["--oversubscribe", "--bind-to", "none"]).args(words))
    }

    /// Starts a script in which `$CLFERRY` is the binary.
    pub fn shell(&self, script: &str) -> Running {
        Running::start(self.program("sh").env("CLFERRY", binary()).args(["-c", script]))
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Ended {
        self.spawn(line).wait()
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Ended {
        self.run(line).exits(0)
    }

    /// The result of a command that succeeds.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.ok(&format!("--json {line}")).json()
    }

    /// A run's row in `ps`, or null.
    #[track_caller]
    pub fn status(&self, run: &str) -> Value {
        let runs = self.json("ps");
        runs.as_array().into_iter().flatten().find(|row| row["name"] == run).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for_status(&self, run: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("the status of {run}"), || Some(self.status(run)).filter(&holds))
    }

    /// `kill -9`, and waits until the run is known to be lost.
    #[track_caller]
    pub fn kill(&self, run: &str) {
        send(Signal::SIGKILL, self.status(run)["pid"].as_u64().expect("a run with a pid") as u32);
        self.wait_for_status(run, |status| status["state"] == "lost");
    }

    fn vendors(&self) -> PathBuf {
        self.root.path().join("vendors")
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let Ok(listed) = self.program(binary()).args(["ps", "--json"]).output() else { return };
        for run in serde_json::from_slice::<Vec<Value>>(&listed.stdout).unwrap_or_default() {
            if let Some(pid) = run["supervisor"].as_i64() {
                let _ = kill(Pid::from_raw(pid as i32), Signal::SIGKILL);
            }
            let is_live = run["state"] == "running" || run["state"] == "paused";
            if let Some(pid) = run["pid"].as_i64().filter(|_| is_live) {
                let _ = kill(Pid::from_raw(pid as i32), Signal::SIGKILL);
                let _ = self.program(binary()).arg("wait").args(run["name"].as_str()).output();
            }
            // Also takes away the socket of a run that was killed.
            let _ = self.program(binary()).arg("rm").args(run["name"].as_str()).output();
        }
    }
}
