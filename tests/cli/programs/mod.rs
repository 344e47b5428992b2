//! OpenCL programs that know nothing of clferry.

mod api;
mod outside;
mod restart;
mod running;

use std::time::Instant;

use crate::support::{Running, Sandbox, wait_until};

/// Builds `./NAME` against the system's loader.
#[track_caller]
pub fn compile(sandbox: &Sandbox, name: &str, source: &str) {
    sandbox.write(&format!("{name}.c"), source);
    sandbox.shell(&format!("cc {name}.c -o {name} -pthread -lOpenCL")).wait().exits(0);
}

pub fn with_steps() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "steps", include_str!("steps.c"));
    sandbox
}

/// Makes a request that must succeed. If the run has failed, only its own words tell why.
#[track_caller]
fn ask(sandbox: &Sandbox, run: &Running, line: &str) {
    let asked = sandbox.run(line);
    if asked.code != Some(0) {
        // A run answers before it reports its end.
        let began = Instant::now();
        wait_until("the run's last words", || {
            run.stderr().contains("error: ") || began.elapsed().as_secs() >= 5
        });
        panic!("{asked}\n--- stderr of the run\n{}", run.stderr());
    }
}

/// Waits until `steps` is there, and gives its pid.
#[track_caller]
fn at_gate(run: &mut Running) -> u32 {
    run.wait_to_say(" is at the gate");
    let said = run.stderr();
    let line = said.lines().rfind(|line| line.ends_with(" is at the gate")).unwrap();
    line.split(' ').nth(1).unwrap().parse().unwrap()
}

#[track_caller]
fn wait_for_death(pid: u32) {
    let stat = || procfs::process::Process::new(pid as i32)?.stat();
    wait_until("the program's end", || !stat().is_ok_and(|stat| stat.state != 'Z'));
}
