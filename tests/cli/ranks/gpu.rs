//! Ranks on a GPU. One card is enough, since ranks may share it.

use serde_json::json;

use super::{BRISK, column};
use crate::support::Sandbox;

const GPU: &str = "gpu:0";
const HEAT: &str = "--set n=1024 --set launches=400";

#[test]
#[ignore = "needs a GPU"]
fn two_ranks_swap_gpu_and_cpu_and_restart_on_three() {
    let sandbox = Sandbox::with_every_device();
    sandbox.ok(&format!("run heat {HEAT} -d cpu --out alone"));
    let job = sandbox.on_ranks(2, &format!("run heat-cluster {HEAT} -n r -d {GPU} -d cpu --paused"));
    sandbox.lead_to("r", 0.2);
    assert_eq!(sandbox.json(&format!("migrate r {GPU} --rank 1"))["from"], "cpu");
    sandbox.lead_to("r", 0.4);
    assert_eq!(sandbox.json("migrate r cpu --rank 0")["from"], GPU);
    sandbox.lead_to("r", 0.6);
    sandbox.ok("stop r");
    assert_eq!(column(&job.wait().exits(75).json(), "/device"), ["cpu", GPU]);

    assert_eq!(column(&sandbox.json_on_ranks(3, &format!("restart r -d {GPU}")), "/device"), [GPU; 3]);
    assert!(sandbox.read("now.npy") == sandbox.read("alone/now.npy"));
}

#[test]
#[ignore = "needs a GPU"]
fn is_and_ft_verify() {
    let sandbox = Sandbox::with_every_device();
    for (name, ranks, devices) in [("is", 2, ""), ("is", 4, "-d cpu"), ("ft", 2, "-d cpu"), ("ft", 4, "")] {
        let outcome =
            sandbox.json_on_ranks(ranks, &format!("run npb-{name} --set class=W -d {GPU} {devices}"));
        assert_eq!([&outcome["verified"], &outcome["device"]], [&json!(true), &json!(GPU)]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_probe_measures_its_buffers_between_ranks() {
    let line = format!("{BRISK} -n 2 clferry --json probe --ranks-only -d {GPU} --max-size 64KiB");
    let probe = Sandbox::with_every_device().mpirun(&line).wait().exits(0).json();
    let curves = probe["curves"].as_array().unwrap();
    assert!(curves.iter().any(|curve| curve["from"]["id"] == GPU && curve["to"]["id"] == GPU), "{probe}");
}
