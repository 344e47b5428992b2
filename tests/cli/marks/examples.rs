//! The worked examples, through a checkpoint, `kill -9` and a restart on another device.

use super::{PYTHON, sh};
use crate::support::{Sandbox, wait_for};

fn with_examples() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("XDG_CACHE_HOME", sandbox.path("cache"));
    sandbox.ok("cc --write-runtime .");
    sh(&sandbox, "cc diffusion.c -o plain -lOpenCL");
    sandbox
}

fn survives_a_kill(sandbox: &Sandbox, program: &str) {
    let mut run = sandbox.spawn(&format!("run -n r -d cpu --journal 0 -- {program} 100000"));
    run.wait_to_say("round 2:");
    sandbox.ok("checkpoint r");
    sandbox.kill("r");
    run.wait();
    assert_eq!(sandbox.json("inspect r")["program"]["from_mark"], true);

    let mut run = sandbox.spawn("restart r -d cl");
    run.wait_to_say("round ");
    let rounds =
        |said: String| Vec::from_iter(said.lines().filter(|it| it.starts_with("round ")).map(String::from));
    let resumed =
        wait_for("two more rounds", || rounds(run.stderr()).get(..3).map(|lines| lines[..2].to_vec()));
    sandbox.ok("stop r --discard");
    let first: usize = resumed[0].split([' ', ':']).nth(1).unwrap().parse().unwrap();
    assert!(first > 2, "{resumed:?}");
    assert_eq!(rounds(sh(sandbox, &format!("./plain {}", first + 2)).stderr)[first..], resumed);
}

#[test]
fn the_one_in_c() {
    let sandbox = with_examples();
    sandbox.ok("cc -O2 -Wall -Werror diffusion.c -o diffusion -lOpenCL");
    survives_a_kill(&sandbox, "./diffusion");
}

#[test]
fn the_one_in_python() {
    survives_a_kill(&with_examples(), &format!("{PYTHON} diffusion.py"));
}
