//! Random kernels are stopped at random moments, and give the bits of an undisturbed run.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::generator::{Dialect, Kernel};
use crate::support::{Journey, Sandbox};
use crate::{seeds, source, workload};

const HOPS_IN_A_LAUNCH: usize = 4;
const MOST_SLICES_BETWEEN_HOPS: u8 = 3;
/// Of a launch's progress, however many groups it has.
const LESS_THAN_A_MARK: f64 = 1e-10;

#[test]
fn random_kernels_hop_between_cpu_and_pocl() {
    try_hops(102..104, |_| "cl:0".into());
}

/// Oclgrind runs the kernels with their barriers, as a GPU does, and finds no race or divergent barrier.
#[test]
fn random_kernels_hop_between_cpu_and_oclgrind() {
    try_hops(104..106, |sandbox| sandbox.add_oclgrind());
}

#[test]
fn random_kernels_hop_between_cpu_and_the_emulated_ve() {
    try_hops(109..110, |_| "ve:emu".into());
}

#[test]
#[ignore = "needs a GPU"]
fn random_kernels_hop_between_cpu_and_gpu() {
    try_hops(102..107, |sandbox| {
        *sandbox = Sandbox::with_every_device();
        "gpu:0".into()
    });
}

#[test]
fn nearly_all_random_kernels_with_loops_can_be_cut() {
    let (sandbox, kernels) = (Sandbox::new(), seeds(200..220).map(|seed| Kernel::new(seed, Dialect::Wild)));
    sandbox.write("random.cl", source(&Vec::from_iter(kernels)));
    let report = sandbox.json("compile random.cl --emit stops");
    let with_loops =
        Vec::from_iter(report["kernels"].as_array().unwrap().iter().filter(|it| it["has_loops"] == true));
    let cut =
        with_loops.iter().filter(|it| it["places"][0].is_string() && it["obstacles"][0].is_null()).count();
    eprintln!("{cut} of {} can be cut in every loop", with_loops.len());
    assert!(cut > 0 && 100 * cut >= 95 * with_loops.len(), "{}", report["code"]);
}

/// The first group of each usual seed passes eight marks or more. Three hops then find it suspended, however many
/// groups a device runs at once and whichever starts first.
fn try_hops(usual: std::ops::Range<u64>, add_device: fn(&mut Sandbox) -> String) {
    let (mut launches, mut kernels) = (Vec::new(), 0);
    for seed in seeds(usual) {
        eprintln!("seed {seed}");
        let mut sandbox = Sandbox::new();
        let other = add_device(&mut sandbox);
        launches.extend(hop(sandbox, seed, &other));
        kernels += 1;
    }
    // A kernel of another seed may end before its last hop.
    let inside_groups = launches.iter().filter(|launch| launch["places"][0].is_object()).count();
    assert!(inside_groups >= 2 * kernels, "{launches:?}");
}

/// Gives the launch as it stood at each hop.
fn hop(mut sandbox: Sandbox, seed: u64, other: &str) -> Vec<Value> {
    let (kernels, mut rng) = ([Kernel::new(seed, Dialect::Wild)], Rng::with_seed(seed));
    let [kernel] = &kernels;
    let mut workload = workload(&kernels);
    workload["steps"].as_array_mut().unwrap().push(json!({ "fill": "input", "value": 0 }));
    sandbox.write("random.cl", source(&kernels));
    sandbox.write("random.json", workload.to_string());
    sandbox.ok("run random.json --device cpu --out calm");

    sandbox.set_env("CLFERRY_STOPS", "everywhere");
    sandbox.watch_oclgrind();
    let devices = if rng.bool() { ["cpu", other] } else { [other, "cpu"] };
    let mut journey = Journey::begin(&sandbox, "random.json", devices[0]);
    let (mut launches, mut within, mut slices_to_go) = (Vec::new(), 0.0, 1);
    while launches.len() < HOPS_IN_A_LAUNCH {
        // The launch is the second of three steps. A slice takes it to the next mark.
        journey.advance((1.0 + within + LESS_THAN_A_MARK) / 3.0);
        let launch = journey.launch();
        let Some(progress) = launch["progress"].as_f64() else { break };
        assert!(progress > within, "{launch}");
        (within, slices_to_go) = (progress, slices_to_go - 1);
        if slices_to_go == 0 {
            assert!(journey.hop(launches.len(), &devices).in_kernel, "{launch}");
            launches.push(launch);
            slices_to_go = rng.u8(1..=MOST_SLICES_BETWEEN_HOPS);
        }
    }
    journey.finish();

    let log = sandbox.ok("logs journey").stdout;
    assert!(!log.contains("stop only between") && !log.contains("cannot stop"), "{log}");
    let [calm, rough] = ["calm", "journey"].map(|out| sandbox.read(&format!("{out}/{}.npy", kernel.name)));
    assert!(calm == rough, "seed {seed} gives other bits after {launches:?}\n{}", kernel.source);
    launches
}
