//! What serves a shell and a batch system.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::churn;
use crate::support::{Sandbox, binary};

#[test]
fn bash_completes_commands_and_their_options() {
    let sandbox = Sandbox::new();
    sandbox.write("completions", sandbox.ok("completions bash").stdout);
    let complete = |line: &str| {
        let call = r#"COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _clferry clferry "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}""#;
        sandbox.write(
            "try",
            format!(". ./completions; COMP_WORDS=({line}); {call}; echo \"${{COMPREPLY[*]}}\""),
        );
        sandbox.shell("bash try").wait().exits(0).stdout
    };
    assert_eq!([complete("clferry evac"), complete("clferry migrate --dr")], ["evacuate\n", "--dry-run\n"]);
}

#[test]
fn each_command_has_a_manual_page() {
    let sandbox = Sandbox::new();
    sandbox.ok("manual").says(".TH clferry 1").says("75 the run stopped");
    sandbox.ok("manual --into pages");
    assert!(String::from_utf8(sandbox.read("pages/clferry-run.1")).unwrap().contains(r"\-\-every"));
    assert!(!sandbox.path("pages/clferry-readings.1").exists());
}

/// With stand-ins for `srun` and `scontrol`.
#[test]
fn the_batch_script_requeues_a_job_that_has_stopped() {
    let sandbox = churn::sandbox();
    sandbox.write("job", include_str!("../../assets/examples/requeue.sbatch"));
    for (name, script) in [("bin/srun", "shift; exec \"$@\""), ("bin/scontrol", "echo scontrol \"$@\"")] {
        sandbox.write(name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(sandbox.path(name), Permissions::from_mode(0o755)).unwrap();
    }
    symlink(binary(), sandbox.path("bin/clferry")).unwrap();
    let submit = |id: u32, limit: &str, set: &str| {
        let variables = format!("PATH=$PWD/bin:$PATH SCRATCH= SLURM_JOB_ID={id} CLFERRY_FOR={limit}");
        sandbox.shell(&format!("{variables} sh job churn.json {set}")).wait().exits(0)
    };
    submit(7, "1ms", churn::ENDLESS).says("scontrol requeue 7");
    submit(7, "1ms", churn::ENDLESS).says("restarted from checkpoint 1").says("scontrol requeue 7");
    assert!(!submit(8, "1h", churn::UNHELD).says("job-8 finished").stdout.contains("scontrol"));
}
