//! Marks in host code. `legs.h` tells how the programs here have themselves stopped.

mod compiler;
mod examples;
mod restart;

use std::fs;
use std::path::Path;

use crate::support::{Ended, Sandbox};

/// Debian's PyOpenCL is for this one.
const PYTHON: &str = "/usr/bin/python3";

macro_rules! sources {
    ($($name:literal),+) => { [$(($name, include_str!($name))),+] };
}

fn with_sources() -> Sandbox {
    let sandbox = Sandbox::new();
    let programs =
        sources!("legs.h", "data.c", "flow.c", "files.c", "objects.c", "by_hand.c", "refused.c", "arrays.py");
    let project = sources!(
        "project/Makefile",
        "project/project.h",
        "project/main.c",
        "project/sweeps.c",
        "project/solver.c",
        "project/foreign.c"
    );
    programs.iter().chain(&project).for_each(|(name, text)| sandbox.write(name, text));
    sandbox
}

/// The oldest and the newest that are installed.
fn clangs() -> [String; 2] {
    let is_installed = |name: &String| Path::new("/usr/bin").join(name).exists();
    let all: Vec<_> = (14..99).map(|major| format!("clang-{major}")).filter(is_installed).collect();
    [all.first(), all.last()].map(|name| name.expect("a clang-NN is installed").clone())
}

#[track_caller]
fn sh(sandbox: &Sandbox, script: &str) -> Ended {
    sandbox.shell(script).wait().exits(0)
}

/// Builds `./plain` and `./marked`.
#[track_caller]
fn build(sandbox: &Sandbox, arguments: &str) {
    sh(sandbox, &format!("cc {arguments} -o plain && \"$CLFERRY\" cc {arguments} -o marked"));
}

fn take_trace(sandbox: &Sandbox) -> String {
    let trace = String::from_utf8(sandbox.read("trace")).unwrap();
    fs::remove_file(sandbox.path("trace")).unwrap();
    assert!(!trace.is_empty());
    trace
}

/// Runs a program without a journal until the mark after step `stop`, or to its end if that is 0.
#[track_caller]
fn leg(sandbox: &Sandbox, program: &str, device: &str, stop: u32) -> Ended {
    let setting = if stop == 0 { String::new() } else { format!("STOP_AT={stop}") };
    let run = format!("{setting} \"$CLFERRY\" run -n r --resume --journal 0 -d {device} -- {program}");
    sandbox.shell(&run).wait().exits(if stop == 0 { 0 } else { 75 })
}

/// Stops a program after each of these steps, on one device after the other, and holds it to the trace that
/// lies in the sandbox. Gives how many steps each restart did again.
#[track_caller]
fn legs(sandbox: &Sandbox, program: &str, devices: &[&str], stops: &[u32]) -> Vec<u32> {
    let expected = take_trace(sandbox);
    let ends = stops.iter().chain(&[0]).zip(devices.iter().cycle());
    let ended: Vec<_> = ends.map(|(stop, device)| leg(sandbox, program, device, *stop)).collect();
    assert_eq!(take_trace(sandbox), expected);
    sandbox.ok("rm r");
    stops.iter().zip(&ended[1..]).map(|(stop, restart)| repeated(*stop, restart)).collect()
}

fn repeated(stop: u32, restart: &Ended) -> u32 {
    let first: u32 = restart.stdout.split_whitespace().nth(1).unwrap().parse().unwrap();
    (stop + 1).saturating_sub(first)
}
