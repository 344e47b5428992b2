//! What users type.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand};

const RUN: &str = "A run's name, as `clferry ps` lists it";
const DEVICE: &str = "An id such as gpu:0, a kind such as gpu, or a uuid";
pub const SESSION: &str = "A file, a run's name, a name from `clferry sessions`, `last` or `sample`";
const EXIT_STATUS: &str = "Exit status: 0 success, 1 a run, check or request failed, 2 bad usage or input, \
                           75 the run stopped and its checkpoint is durable. A program's own status is passed on.";

/// Run, watch, checkpoint, migrate and restart OpenCL jobs. Without a command, opens the workbench.
#[derive(Debug, Parser)]
#[command(name = "clferry", version, after_help = EXIT_STATUS, max_term_width = 110)]
pub struct Cli {
    /// Print exactly one JSON value on stdout
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    /// This is the process that `--detach` started.
    #[arg(long, hide = true)]
    pub detached: bool,
    /// This is a process that `--recover` started, and its supervisor is behind this descriptor.
    #[arg(long, hide = true)]
    pub supervisor: Option<i32>,
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten, next_help_heading = "Workbench")]
    pub workbench: crate::workbench::Args,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// List the devices of this machine
    Devices,
    /// Measure the latency and bandwidth of this machine's links, memories and launches
    Probe(crate::commands::probe::Args),
    /// Time a workload over sizes and devices, and show from which size a device pays
    Sweep(crate::commands::sweep::Args),
    /// List the bundled workloads
    Workloads {
        /// Print the JSON Schema of workload files instead
        #[arg(long)]
        schema: bool,
    },
    /// Check this machine, and say how to get what it lacks
    Doctor {
        /// Instead, run kernels, a cut launch and a task on this device, and check their results
        #[arg(long, value_name = "DEVICE")]
        self_test: Option<String>,
    },
    /// Write a workload file to start from, by the kernels' signatures
    New {
        /// OpenCL C, or PTX if its name ends in .ptx
        #[arg(value_name = "KERNEL.cl")]
        kernel: PathBuf,
        /// The file to write, or - for stdout [default: KERNEL.json]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Build a workload and report its errors, without running it
    Check {
        #[command(flatten)]
        workload: WorkloadArgs,
        /// An id such as gpu:0, a kind such as gpu, or a uuid [default: the first GPU, else the CPU]
        #[arg(short, long)]
        device: Option<String>,
    },
    /// Print what the compiler makes of kernel source
    Compile(crate::commands::compile::Args),
    /// Compile C that has checkpoint marks, in place of cc
    Cc(crate::commands::cc::Args),
    /// Run a workload, or an OpenCL program
    #[command(
        override_usage = "clferry run [OPTIONS] <WORKLOAD>\n       clferry run [OPTIONS] -- <PROGRAM> [ARG]..."
    )]
    Run {
        #[command(flatten)]
        job: JobArgs,
        #[command(flatten)]
        options: RunArgs,
    },
    /// Go on from a checkpoint, with the options that the run had
    #[command(
mut_arg("device", |arg| arg.help(format!("{DEVICE} [default: the one that it ran on, else one of that kind]"))),
mut_arg("name", |arg| arg.help("Go on as a run of this name [default: the name that it had]")),
mut_arg("out", |arg| arg.help("Where to save buffers [default: as before]")),
)]
    Restart(RestartArgs),
    /// List runs
    Ps,
    /// Hold a run where it stands, also inside a kernel
    Pause {
        #[arg(help = RUN)]
        run: String,
    },
    /// Let a paused run go on
    Resume {
        #[arg(help = RUN)]
        run: String,
    },
    /// Checkpoint a run and end it
    Stop {
        #[arg(help = RUN)]
        run: String,
        /// End it at once, without a checkpoint
        #[arg(long)]
        discard: bool,
    },
    /// Wait for a run to end, and exit as it did
    Wait {
        #[arg(help = RUN)]
        run: String,
    },
    /// Show what has happened to a run, and what it printed while detached
    Logs {
        #[arg(help = RUN)]
        run: String,
        /// Go on until the run ends
        #[arg(short, long)]
        follow: bool,
    },
    /// Delete ended runs' checkpoints and logs, never their outputs
    Rm {
        #[arg(required = true, value_name = "RUN", help = RUN)]
        runs: Vec<String>,
    },
    /// Take a checkpoint, and return once it is durable
    Checkpoint {
        #[arg(help = RUN)]
        run: String,
        /// End the run there
        #[arg(long)]
        stop: bool,
        /// Also write a self-contained copy, or - for stdout
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// List a run's checkpoints
    Checkpoints {
        #[arg(help = RUN)]
        run: String,
    },
    /// Write a self-contained copy of a checkpoint that a run has already taken
    Export {
        #[command(flatten)]
        source: SourceArgs,
        /// The file to write, or - for stdout
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Check every byte of a run's checkpoints, or of a file
    Verify(SourceArgs),
    /// Show what a checkpoint holds
    Inspect {
        #[command(flatten)]
        source: SourceArgs,
        /// Show this buffer's minimum, maximum and mean
        #[arg(long, value_name = "NAME")]
        buffer: Option<String>,
        /// Also save the buffer
        #[arg(short, long, value_name = "FILE.npy", requires = "buffer")]
        output: Option<PathBuf>,
    },
    /// Move a live run to another device
    Migrate {
        #[arg(help = RUN)]
        run: String,
        #[arg(help = DEVICE)]
        device: String,
        /// Which of a program's devices to leave [default: its first]
        #[arg(long, value_name = "DEVICE")]
        from: Option<String>,
        /// Which rank of an MPI run moves, to a device of its own node [default: 0]
        #[arg(long, value_name = "N", conflicts_with_all = ["from", "dry_run"])]
        rank: Option<usize>,
        /// Only tell how long it would pause, and how long it would take there
        #[arg(long, conflicts_with = "from")]
        dry_run: bool,
    },
    /// Move all runs off a device, stop those that cannot move, and keep new ones away
    Evacuate(EvacuateArgs),
    /// Rehearse faults and moves on runs of the drill's own. Without DRILL, list the bundled drills
    Drill(DrillArgs),
    /// List the recorded sessions
    Sessions,
    /// Show a recorded session in the workbench's screens
    Replay(crate::commands::replay::Args),
    /// Print these GPUs' sensors as lines of JSON every second, for the workbench.
    #[command(hide = true)]
    Readings { uuids: Vec<String> },
    /// Sum up a session, or convert it for other programs
    Report {
        #[arg(help = SESSION)]
        session: PathBuf,
        /// What to write
        #[arg(long, value_enum, default_value_t)]
        format: ReportFormat,
        /// The file to write [default: stdout]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print a script with which a shell completes commands and options
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page, for `man -l -`
    Manual {
        /// Instead, write it and a page for each command to this folder
        #[arg(long, value_name = "DIR")]
        into: Option<PathBuf>,
    },
    /// Print a device's memory latency as a line of JSON every second, for the workbench.
    #[command(hide = true)]
    Latency {
        #[arg(long)]
        device: String,
    },
}

#[derive(Debug, Args)]
pub struct EvacuateArgs {
    #[arg(help = DEVICE)]
    pub device: String,
    /// Where the runs go [default: for each run, the best other device that takes it]
    #[arg(long, value_name = "DEVICE")]
    pub to: Option<String>,
    /// Moves get half of this time; runs that are left then are checkpointed and stopped
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "60s")]
    pub within: Duration,
    /// Let runs use the device again
    #[arg(long, conflicts_with_all = ["to", "within"])]
    pub undo: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ReportFormat {
    #[default]
    Text,
    Json,
    Csv,
    /// One page with charts
    Html,
    /// For Perfetto
    Trace,
}

#[derive(Debug, Args)]
pub struct DrillArgs {
    /// A drill file, or the name of a bundled drill
    pub drill: Option<PathBuf>,
    /// The device for the role `main` [default: the first GPU, else the CPU]
    #[arg(short, long, requires = "drill")]
    pub device: Option<String>,
    /// Record the session, for `clferry replay`
    #[arg(long, value_name = "FILE", requires = "drill")]
    pub record: Option<PathBuf>,
    /// Also write the verdict as JUnit XML
    #[arg(long, value_name = "FILE", requires = "drill")]
    pub junit: Option<PathBuf>,
    /// Show the drill in the workbench, at a pace that can be followed
    #[arg(long, requires = "drill")]
    pub watch: bool,
    /// Answer the drill's incidents yourself in the workbench, and get a score
    #[arg(long, requires = "drill")]
    pub practice: bool,
    /// How long before it strikes an incident is announced
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "30s", requires = "practice")]
    pub notice: Duration,
    /// Print the JSON Schema of drill files
    #[arg(long, conflicts_with = "drill")]
    pub schema: bool,
    #[command(flatten, next_help_heading = "Workbench")]
    pub look: crate::workbench::Look,
}

#[derive(Debug, Args)]
pub struct WorkloadArgs {
    /// A workload file, or the name of a bundled workload
    pub workload: PathBuf,
    /// Give a param another value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
}

#[derive(Debug, Args)]
pub struct JobArgs {
    /// A workload file, or the name of a bundled workload
    #[arg(required_unless_present = "program")]
    pub workload: Option<PathBuf>,
    /// Give a param another value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// An OpenCL program, and its arguments
    #[arg(last = true, conflicts_with_all = ["workload", "set"])]
    pub program: Vec<OsString>,
    /// Offer the program only what these devices allow too [default: all here, and any GPU]
    #[arg(
        long,
        value_name = "DEVICE,...",
        value_delimiter = ',',
        conflicts_with = "workload",
        help_heading = "Programs"
    )]
    pub targets: Vec<String>,
}

#[derive(Debug, Args)]
pub struct SourceArgs {
    /// A run, a checkpoint file, or - for stdin
    #[arg(value_name = "RUN|FILE")]
    pub source: PathBuf,
    /// Which of the run's checkpoints
    #[arg(long, value_name = "ID")]
    pub from: Option<u64>,
}

#[derive(Debug, Args)]
pub struct RestartArgs {
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    pub options: RunArgs,
    /// Accepted only to be refused with the reason.
    #[arg(long, hide = true)]
    pub set: Vec<String>,
}

#[derive(Debug, Args)]
pub struct RunArgs {
    /// An id such as gpu:0, a kind such as gpu, or a uuid; a program gets one device for each, and a node's ranks take
    /// them in turn [default: the first GPU, else the CPU]
    #[arg(short, long)]
    pub device: Vec<String>,
    /// What to call the run [default: after the workload or the program]
    #[arg(short, long, value_name = "RUN")]
    pub name: Option<String>,
    /// Where to save buffers [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Get ready, then wait for `clferry resume`
    #[arg(long)]
    pub paused: bool,
    /// Return once the run accepts requests, and leave it going
    #[arg(long)]
    pub detach: bool,
    /// Also write the run's events to this file
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Checkpoint this often, such as 30s or 10m
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Checkpoints")]
    pub every: Option<Duration>,
    /// How many checkpoints to keep [default: 3]
    #[arg(long, value_name = "N", value_parser = count, help_heading = "Checkpoints")]
    pub keep: Option<NonZeroUsize>,
    /// Keep checkpoints in DIR/RUN instead of the state folder
    #[arg(long, value_name = "DIR", help_heading = "Checkpoints")]
    pub store: Option<PathBuf>,
    /// Be stopped and durable this long after starting, such as 4h
    #[arg(long = "for", value_name = "DURATION", value_parser = duration, help_heading = "Checkpoints")]
    pub limit: Option<Duration>,
    /// On stopping, also write a self-contained copy of the checkpoint
    #[arg(long = "final", value_name = "FILE", help_heading = "Checkpoints")]
    pub final_copy: Option<PathBuf>,
    /// With --name: start if new, restart if stopped or lost, succeed if finished
    #[arg(long, requires = "name", help_heading = "Checkpoints")]
    pub resume: bool,
    /// Restart by itself after a crash or the loss of a device, on another device if need be
    #[arg(long, help_heading = "Checkpoints")]
    pub recover: bool,
    /// As --recover, at most this many times in a row; 0 turns it off [default: 5]
    #[arg(long, value_name = "N", help_heading = "Checkpoints")]
    pub recoveries: Option<u32>,
    /// The most that is kept to restart a program without marks; 0 keeps nothing [default: 1GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Programs")]
    pub journal: Option<ByteSize>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it has the form NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn count(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "it is a whole number, 1 or more")
}

pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Err("it must be longer than zero".into()),
        parsed => parsed.map_err(|error| format!("{error}; write it as 90s, 10m or 1h30m")),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_argument_has_help() {
        for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
            for argument in command.get_arguments().filter(|argument| !argument.is_hide_set()) {
                assert!(argument.get_help().is_some(), "{command}: {}", argument.get_id());
            }
        }
    }
}
