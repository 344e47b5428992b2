//! The bundled kernels, cut as a user's run cuts them.

use serde_json::Value;

use crate::support::{Cut, EVERY_MARK, Journey, Sandbox};

/// Hops inside the first of the launches, which follows `before` other steps. Outputs must be those of an
/// undisturbed run on the first device.
#[track_caller]
pub fn hops(sandbox: &Sandbox, workload: &str, before: u32, within: &[f64], devices: &[&str]) -> Vec<Cut> {
    let (workload, steps) = (format!("{workload} --set launches=2"), f64::from(before + 2));
    let line =
        format!("CLFERRY_STOPS=launches \"$CLFERRY\" run {workload} --device {} --out calm", devices[0]);
    sandbox.shell(&line).wait().exits(0);
    let mut journey = Journey::begin(sandbox, &workload, devices[0]);
    let marks: Vec<_> = within.iter().map(|within| (f64::from(before) + within) / steps).collect();
    let cuts = journey.tour(&marks, devices);
    assert_ne!(journey.finish()["verified"], false);
    assert!(cuts.iter().all(|cut| cut.in_kernel), "{workload}: {cuts:?}");
    sandbox.ok("rm journey");
    cuts
}

#[track_caller]
pub fn same_bits(
    sandbox: &Sandbox,
    workload: &str,
    before: u32,
    within: &[f64],
    devices: &[&str],
) -> Vec<Cut> {
    let cuts = hops(sandbox, workload, before, within, devices);
    for file in sandbox.path("calm").read_dir().unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        let [calm, rough] = ["calm", "journey"].map(|folder| sandbox.read(&format!("{folder}/{name}")));
        assert!(calm == rough, "{workload}: {name} differs");
    }
    cuts
}

#[test]
fn chain_is_cut_in_its_loop_with_the_flag_or_without() {
    for stops in ["flag", "budget"] {
        let mut sandbox = Sandbox::new();
        sandbox.set_env("CLFERRY_STOPS", stops);
        let workload = "chain --set n=64 --set rounds=400000";
        let cuts = same_bits(&sandbox, workload, 0, &[0.1, 0.3, 0.5, 0.7], &["cpu", "cl:0"]);
        assert_eq!(cuts[3].kernel["places"][0]["place"], "chain.cl:9");
        let progress = cuts[3].kernel["progress"].as_f64().unwrap();
        assert!((0.7..0.8).contains(&progress), "{progress}");
    }
}

#[test]
fn launches_of_short_groups_are_cut_between_them() {
    let mut sandbox = Sandbox::new();
    sandbox.use_one_core();
    let cuts = same_bits(&sandbox, "scan", 1, &[0.02, 0.04, 0.06], &["cpu", "cl:0"]);
    assert_eq!(cuts[0].kernel["groups_suspended"], 0);
}

#[test]
fn bundled_kernels_hop_at_random_moments() {
    let mut rng = fastrand::Rng::with_seed(5);
    let (any, one_device): (&[_], &[_]) = (&["cpu", "cl:0"], &["cpu"]);
    for (workload, before, devices) in [
        ("heat --set n=64", 1, any),
        ("histogram --set n=65536", 1, any),
        ("mandelbrot --set n=32", 0, any),
        ("reduce --set n=4096", 1, any),
        ("scan --set n=4096", 1, any),
        ("sgemm --set n=64", 2, any),
        ("spmv --set n=1024", 3, any),
        // Square roots and built-ins may differ between devices.
        ("nbody --set n=512", 1, one_device),
        ("options --set n=4096", 1, one_device),
    ] {
        let (mut sandbox, mut within) = (Sandbox::new(), 0.0);
        sandbox.set_env("CLFERRY_STOPS", "everywhere");
        sandbox.use_one_core();
        let marks = [(); 3].map(|()| {
            within += rng.f64() * EVERY_MARK / 2.0;
            within
        });
        same_bits(&sandbox, workload, before, &marks, devices);
    }
}

#[test]
fn every_bundled_kernel_with_a_loop_can_be_cut() {
    let (sandbox, mut with_loops) = (Sandbox::new(), 0);
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../assets/workloads");
    for path in std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()) {
        if path.extension().unwrap() == "cl" {
            sandbox.write("k.cl", std::fs::read(&path).unwrap());
            let report = sandbox.json("compile k.cl --emit stops");
            for kernel in report["kernels"].as_array().unwrap().iter().filter(|it| it["has_loops"] == true) {
                assert_eq!((kernel["places"][0].is_string(), &kernel["obstacles"][0]), (true, &Value::Null));
                with_loops += 1;
            }
        }
    }
    assert!(with_loops >= 9, "{with_loops}");
}
