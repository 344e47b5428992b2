//! Run these with `cargo test --test cli -- --ignored`, on a machine that has a GPU and PoCL.

use crate::churn::ENDLESS;
use crate::migration::hop;
use crate::support::Sandbox;
use crate::workloads::verify_bundled;

#[test]
#[ignore = "needs a GPU"]
fn bundled_workloads_verify() {
    verify_bundled(&Sandbox::with_every_device(), "gpu:0");
}

#[test]
#[ignore = "needs a GPU"]
fn a_busy_run_goes_to_the_cpu_and_back() {
    let sandbox = Sandbox::with_every_device();
    sandbox.write_churn();
    sandbox.ok(&format!("run churn.json {ENDLESS} --device gpu --detach"));
    for other in ["cpu", "cl:0"] {
        hop(&sandbox, "gpu:0", other);
        hop(&sandbox, other, "gpu:0");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_killed_and_restarted_run_gives_the_same_bits() {
    crate::restart::survives_kills(&Sandbox::with_every_device(), "gpu:0");
}
