//! Runs the calling test again, as the ranks of an MPI job.

use std::process::Command;
use std::{env, thread};

/// Set for the ranks.
const INSIDE: &str = "CLFERRY_TEST_RANK";

pub struct Ended {
    pub status: Option<i32>,
    /// Of all ranks, and of the launcher.
    pub output: String,
}

/// Starts one rank at each site, with these options for `mpirun`. In a rank, it calls `work` and gives `None`.
pub fn launch(sites: &[&str], options: &str, work: impl FnOnce()) -> Option<Ended> {
    if env::var_os(INSIDE).is_some() {
        work();
        return None;
    }
    let mut command = Command::new("timeout");
    command.args(["--kill-after=5", "60", "mpirun", "--allow-run-as-root", "--oversubscribe"]);
    command.args([
        "--bind-to",
        "none",
        "--mca",
        "mpi_yield_when_idle",
        "1",
        "--mca",
        "odls_base_sigkill_timeout",
        "0",
    ]);
    // Looking for other fabrics takes longer than the tests.
    command.args(["--mca", "pml", "ob1"]).args(options.split_whitespace()).env(INSIDE, "1");
    for (rank, site) in sites.iter().enumerate() {
        command.args((rank > 0).then_some(":")).args(["-n", "1", "env", &format!("CLFERRY_SITE={site}")]);
        let test = thread::current().name().expect("a test's thread has its name").to_owned();
        command.arg(env::current_exe().expect("the test has a path")).args([
            "--exact",
            "--include-ignored",
            "--nocapture",
            &test,
        ]);
    }
    let ended = command.output().expect("timeout and mpirun are installed");
    let output = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
    Some(Ended { status: ended.status.code(), output })
}

/// As [`launch`], and every rank must pass.
pub fn pass(sites: &[&str], options: &str, work: impl FnOnce()) {
    const PASSED: &str = "<this rank has passed>";
    let announced = || {
        work();
        println!("{PASSED}");
    };
    if let Some(Ended { status, output }) = launch(sites, options, announced) {
        assert!(status == Some(0) && output.matches(PASSED).count() == sites.len(), "{status:?}\n{output}");
    }
}
