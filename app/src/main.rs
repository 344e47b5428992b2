//! The `clferry` command line and workbench.

mod cli;
mod commands;
mod exit;
mod output;
mod progress;
mod text;
mod workbench;

use clap::Parser;
use nix::sys::signal::{SigSet, Signal};

fn main() {
    // A file size limit then fails the write, as a full disk does, instead of ending the process.
    let _ = SigSet::from(Signal::SIGXFSZ).thread_block();
    let mut output = output::Output::new(false);
    let result = match commands::cc::Args::of_process() {
        Some(args) => commands::cc::compile(&args),
        None => {
            let cli = cli::Cli::try_parse().unwrap_or_else(|error| commands::probe::refuse(&error));
            output = output::Output::new(cli.json);
            commands::dispatch(cli, &mut output)
        }
    };
    let status = result.unwrap_or_else(|error| {
        output.error(&error);
        exit::Status::of_error(&error)
    });
    exit::now(status)
}
