//! Random kernels give the same bits after a detour through clang's PTX.

use super::generator::{Dialect, Kernel};
use super::support::Sandbox;
use super::{seeds, source, workload};

#[test]
fn random_kernels_give_the_same_bits_as_ptx() {
    for seed in seeds(0..2) {
        let mut kernels = [Kernel::new(seed, Dialect::Wild)];
        kernels[0].offset.fill(0);
        let mut sandbox = Sandbox::new();
        sandbox.set_env("CLFERRY_STOPS", "launches");
        sandbox.write("random.cl", source(&kernels));
        sandbox.compile_to_ptx(if seed % 2 == 0 { "clang -O2" } else { "clang -O0" }, "random");

        let mut job = workload(&kernels);
        job["steps"][1].as_object_mut().unwrap().remove("offset");
        eprintln!("--- random.json\n{job}\n--- random.cl\n{}", source(&kernels));
        let [original, imported] = ["random.cl", "random.ptx"].map(|file| {
            job["source"] = file.into();
            sandbox.write("random.json", job.to_string());
            sandbox.ok("run random.json --device cpu");
            sandbox.read(&format!("{}.npy", kernels[0].name))
        });
        assert!(original == imported, "seed {seed} differs");
    }
}
