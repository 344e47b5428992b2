//! The bundled workloads pass their own checks as PTX.

use super::{compile_bundled, from_nvcc, write_workload};
use crate::support::Sandbox;

#[track_caller]
fn verify(sandbox: &Sandbox, name: &str, device: &str) {
    // The checks of the others hold after any number of launches.
    let fewer = if ["heat", "histogram"].contains(&name) { "" } else { "--set launches=1" };
    assert_eq!(
        sandbox.json(&format!("run {name}.json --device {device} {fewer}"))["verified"],
        true,
        "{name}"
    );
}

#[test]
fn ten_workloads_from_clang_verify() {
    let sandbox = Sandbox::new();
    for name in
        ["chain", "heat", "histogram", "mandelbrot", "nbody", "options", "reduce", "scan", "sgemm", "spmv"]
    {
        compile_bundled(&sandbox, "clang -O2", name);
        verify(&sandbox, name, "cpu");
    }
}

fn verify_from_nvcc(sandbox: &Sandbox, device: &str) {
    for name in ["sgemm", "reduce", "histogram"] {
        sandbox.write(&format!("{name}.ptx"), from_nvcc(name));
        write_workload(sandbox, name);
        verify(sandbox, name, device);
    }
}

#[test]
fn three_workloads_from_nvcc_verify() {
    verify_from_nvcc(&Sandbox::new(), "cpu");
}

#[test]
#[ignore = "needs a GPU"]
fn three_workloads_from_nvcc_verify_on_a_gpu() {
    verify_from_nvcc(&Sandbox::with_every_device(), "gpu:0");
}

/// nvcc steps a pointer of each thread through the matrices.
#[test]
fn neighbouring_threads_are_seen_to_load_neighbours() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ptx", from_nvcc("sgemm"));
    let code = sandbox.ok("compile k.ptx --emit cpu --kernel sgemm --local 16,16").stdout;
    assert!(code.contains("fma") && !code.contains("x ptr>") && !code.contains("*>"), "{code}");
}

#[test]
fn a_debug_build_from_windows_verifies() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "reduce.ptx",
        format!("\u{feff}/* Größe */{}", from_nvcc("reduce-debug").replace('\n', "\r\n")),
    );
    write_workload(&sandbox, "reduce");
    verify(&sandbox, "reduce", "cpu");
}

#[test]
fn ptx_is_scaffolded_checked_and_shown() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ptx", from_nvcc("reduce"));
    sandbox.run("run k.ptx").exits(2).says("clferry new KERNEL.ptx");
    sandbox.ok("new k.ptx");
    sandbox.ok("check k.json --device cpu");
    sandbox.ok("compile k.ptx").says("kernel reduce(");
    sandbox.ok("compile k.ptx --emit stops --kernel _Z6reducePKjPj").says("stops between work-groups");
    sandbox.run("compile k.ptx --emit cpu --kernel sum").exits(2).says("k.ptx has: fill, reduce");
}
