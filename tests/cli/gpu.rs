//! Run these with `cargo test --test cli -- --ignored`, on a machine that has a GPU and PoCL.

use crate::churn::ENDLESS;
use crate::migration::hop;
use crate::npy;
use crate::stops::{hops, same_bits};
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

#[test]
#[ignore = "needs a GPU"]
fn one_launch_goes_to_the_cpu_and_back() {
    let (sandbox, devices) = (Sandbox::with_every_device(), ["gpu:0", "cpu"]);
    same_bits(&sandbox, "chain --set rounds=2000000", 0, &[0.2, 0.4, 0.6, 0.8], &devices);

    // Its square roots differ between the two.
    hops(&sandbox, "nbody --set n=65536", 1, &[0.2, 0.4, 0.6, 0.8], &devices);
    let [calm, rough] =
        ["calm", "journey"].map(|out| npy::decode(&sandbox.read(&format!("{out}/accel.npy"))));
    for (calm, rough) in calm.into_iter().map(f32::from_bits).zip(rough.into_iter().map(f32::from_bits)) {
        assert!((calm - rough).abs() <= 0.1 + 1e-4 * calm.abs(), "{calm} and {rough}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn one_launch_goes_round_through_the_emulated_ve() {
    let (sandbox, devices) = (Sandbox::with_every_device(), ["gpu:0", "ve:emu", "cpu"]);
    let within = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6];
    same_bits(&sandbox, "chain --set rounds=2000000", 0, &within, &devices);
}
