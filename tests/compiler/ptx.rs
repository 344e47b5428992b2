//! Random kernels give the same bits after a detour through clang's PTX.

use super::generator::{Dialect, Kernel};
use super::support::Sandbox;
use super::{seeds, source, workload};

/// The PTX of clang 14 and 15 is wrong for a rotation by more than the width.
const NO_ROTATION: &str = "#define rotate(x, by) ((x) ^ (by))\n";

#[test]
fn random_kernels_give_the_same_bits_as_ptx() {
    // PTX cannot see an offset.
    let all = seeds(3..5).map(|seed| (seed, [Kernel::new(seed, Dialect::Wild)]));
    let usable = Vec::from_iter(all.filter(|(_, [kernel])| kernel.offset.iter().all(|&offset| offset == 0)));
    assert!(!usable.is_empty());
    for (seed, kernels) in usable {
        let mut sandbox = Sandbox::new();
        sandbox.set_env("CLFERRY_STOPS", "launches");
        sandbox.write("random.cl", [NO_ROTATION, &source(&kernels)].concat());
        sandbox.compile_to_ptx(if seed % 2 == 0 { "clang -O2" } else { "clang -O1" }, "random");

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
