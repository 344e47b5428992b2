//! Commands of this same program, run as children because they load drivers.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::{env, io};

use clferry_engine::runs::Home;
use clferry_sessions::{Action, Device, Event, Phase};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;

use super::Post;
use crate::workbench::task::{Job, Message};

/// The arguments of one command, and its working folder.
pub struct Call(Vec<OsString>, Option<PathBuf>);

impl Call {
    pub fn new(command: &str) -> Self {
        Self(vec![command.into(), "--json".into()], None)
    }

    pub fn flag(mut self, name: &str, is_set: bool) -> Self {
        self.0.extend(is_set.then(|| name.into()));
        self
    }

    /// Left out if empty. It is one argument, so that a value may start with a dash.
    pub fn option(self, name: &str, value: &str) -> Self {
        self.flag(&format!("{name}={value}"), !value.is_empty())
    }

    /// Comes last. Run names, device ids, bundled names and absolute paths never start with a dash.
    pub fn operand(mut self, operand: impl Into<OsString>) -> Self {
        self.0.push(operand.into());
        self
    }

    pub fn device(self, job: &Job) -> Self {
        self.option("--device", job.device.as_ref().map_or("", |device| &device.uuid))
    }

    /// Comes last.
    pub fn program(mut self, folder: &Path, command: &[String]) -> Self {
        self.0.extend(["--".into()].into_iter().chain(command.iter().map(OsString::from)));
        Self(self.0, Some(folder.to_owned()).filter(|folder| folder.is_absolute()))
    }

    pub fn job(self, job: &Job) -> Self {
        job.set
            .iter()
            .fold(self.device(job), |call, assignment| call.option("--set", assignment))
            .operand(&job.workload)
    }

    fn command(&self, home: &Home) -> io::Result<Command> {
        // Asked once, because the answer turns useless when an upgrade replaces the file.
        static PROGRAM: LazyLock<io::Result<PathBuf>> = LazyLock::new(env::current_exe);
        let mut command = Command::new(PROGRAM.as_ref().map_err(|error| io::Error::from(error.kind()))?);
        // A group of its own keeps the terminal's signals away from it.
        command.args(&self.0).stdin(Stdio::null()).process_group(0);
        self.1.iter().for_each(|folder| _ = command.current_dir(folder));
        // A relative one would mean another place from another folder.
        if Home::from_env().ok().as_ref() != Some(home)
            || env::var_os("CLFERRY_HOME").is_some_and(|it| !it.is_empty())
        {
            command.env("CLFERRY_HOME", home.state_folder());
        }
        Ok(command)
    }

    /// For a command that changes something, and so runs to its end even if the workbench quits.
    pub async fn complete(&self, home: &Home) -> Result<Value, String> {
        parse(&self.output(home, false).await?)
    }

    async fn output(&self, home: &Home, may_be_cut: bool) -> Result<Vec<u8>, String> {
        let output = async { self.command(home)?.kill_on_drop(may_be_cut).output().await }.await;
        let output = output.map_err(cannot_start)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        // Drivers chatter on stderr, so the command's own account is the better one.
        let account =
            parse::<Value>(&output.stdout).ok().and_then(|answer| Some(answer["error"].as_str()?.to_owned()));
        Err(complaint(account.as_ref().map_or(&output.stderr[..], String::as_bytes), output.status))
    }

    /// Hands over each line of JSON until the child ends, or is killed by dropping the future.
    pub async fn stream<T: DeserializeOwned>(
        &self,
        home: &Home,
        mut each: impl FnMut(T),
    ) -> Result<(), String> {
        let spawn =
            || self.command(home)?.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn();
        let mut child = spawn().map_err(cannot_start)?;
        let Some((stdout, mut stderr)) = child.stdout.take().zip(child.stderr.take()) else { return Ok(()) };
        let (mut lines, mut errors) = (BufReader::new(stdout).lines(), Vec::new());
        let read = async {
            while let Ok(Some(line)) = lines.next_line().await {
                serde_json::from_str(&line).into_iter().for_each(&mut each);
            }
        };
        let _ = tokio::join!(read, stderr.read_to_end(&mut errors));
        let status = child.wait().await.map_err(|error| error.to_string())?;
        if status.success() { Ok(()) } else { Err(complaint(&errors, status)) }
    }
}

fn cannot_start(error: io::Error) -> String {
    format!("cannot start another clferry process: {error}")
}

fn parse<T: DeserializeOwned>(stdout: &[u8]) -> Result<T, String> {
    serde_json::from_slice(stdout)
        .map_err(|error| format!("clferry gave an answer that cannot be read: {error}"))
}

fn complaint(stderr: &[u8], status: std::process::ExitStatus) -> String {
    match String::from_utf8_lossy(stderr).trim() {
        "" => format!("clferry ended with {status}"),
        said => said.strip_prefix("error: ").unwrap_or(said).to_owned(),
    }
}

pub async fn list_devices(home: &Home, post: &Post) {
    post.record(
        match Call::new("devices").output(home, true).await.and_then(|out| parse::<Vec<Device>>(&out)) {
            Ok(devices) => Event::Devices { devices },
            Err(text) => Event::Action(Action {
                verb: "list the devices".into(),
                phase: Phase::Failed,
                run: None,
                text,
            }),
        },
    );
}

pub async fn probe(home: &Home, device: Option<&str>, post: &Post) {
    let tell =
        |phase, text| post.record(Event::Action(Action { verb: "probe".into(), phase, run: None, text }));
    let call = Call::new("probe").flag("--lines", true).option("--device", device.unwrap_or_default());
    match call.stream(home, |curve| post.record(Event::Measured(curve))).await {
        Ok(()) => tell(Phase::Done, "the probe is stored".into()),
        Err(text) => tell(Phase::Failed, text),
    }
    post.send(Message::ProbeEnded);
}

pub async fn check(home: &Home, job: &Job) -> Result<(), String> {
    Call::new("check").job(job).output(home, true).await.map(drop)
}
