//! Random kernels are stopped at random moments, and give the bits of an undisturbed run.

use fastrand::Rng;
use serde_json::json;

use crate::generator::{Dialect, Kernel};
use crate::support::{Cut, EVERY_MARK, Journey, Sandbox};
use crate::{seeds, source, workload};

const HOPS_IN_A_LAUNCH: usize = 4;

#[test]
fn random_kernels_hop_between_cpu_and_pocl() {
    try_hops(100..102, |_| "cl:0".into());
}

/// Oclgrind runs the kernels with their barriers, as a GPU does, and finds no race or divergent barrier.
#[test]
fn random_kernels_hop_between_cpu_and_oclgrind() {
    try_hops(104..106, |sandbox| sandbox.add_oclgrind());
}

#[test]
fn random_kernels_hop_between_cpu_and_the_emulated_ve() {
    try_hops(108..109, |_| "ve:emu".into());
}

#[test]
#[ignore = "needs a GPU"]
fn random_kernels_hop_between_cpu_and_gpu() {
    try_hops(100..108, |sandbox| {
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

fn try_hops(usual: std::ops::Range<u64>, add_device: fn(&mut Sandbox) -> String) {
    let (mut cuts, mut kernels) = (Vec::new(), 0);
    for seed in seeds(usual) {
        eprintln!("seed {seed}");
        let mut sandbox = Sandbox::new();
        let other = add_device(&mut sandbox);
        cuts.extend(hop(sandbox, seed, &other));
        kernels += 1;
    }
    // A small kernel may end before its last mark.
    assert!(cuts.iter().filter(|cut| cut.in_kernel).count() >= 2 * kernels, "{cuts:?}");
    assert!(2 * cuts.iter().filter(|cut| cut.kernel["places"][0].is_object()).count() >= kernels, "{cuts:?}");
}

fn hop(mut sandbox: Sandbox, seed: u64, other: &str) -> Vec<Cut> {
    let (kernels, mut rng) = ([Kernel::new(seed, Dialect::Wild)], Rng::with_seed(seed));
    let [kernel] = &kernels;
    let mut workload = workload(&kernels);
    workload["steps"].as_array_mut().unwrap().push(json!({ "fill": "input", "value": 0 }));
    sandbox.write("random.cl", source(&kernels));
    sandbox.write("random.json", workload.to_string());
    sandbox.ok("run random.json --device cpu --out calm");

    sandbox.set_env("CLFERRY_STOPS", "everywhere");
    sandbox.watch_oclgrind();
    // The launch is the second of three steps. Each hop comes a few marks after the last.
    let mut within = 0.0;
    let marks = [(); HOPS_IN_A_LAUNCH].map(|()| {
        within += f64::from(rng.u8(1..6)) * EVERY_MARK / 2.0;
        (1.0 + within) / 3.0
    });
    let devices = if rng.bool() { ["cpu", other] } else { [other, "cpu"] };
    let mut journey = Journey::begin(&sandbox, "random.json", devices[0]);
    let cuts = journey.tour(&marks, &devices);
    journey.finish();

    let log = sandbox.ok("logs journey").stdout;
    assert!(!log.contains("stop only between") && !log.contains("cannot stop"), "{log}");
    let [calm, rough] = ["calm", "journey"].map(|out| sandbox.read(&format!("{out}/{}.npy", kernel.name)));
    assert!(calm == rough, "seed {seed} gives other bits after {cuts:?}\n{}", kernel.source);
    cuts
}
