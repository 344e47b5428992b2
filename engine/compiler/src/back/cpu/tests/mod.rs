//! Split code gives what code for threads gives, however it is tiled and whatever processor it is meant for.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::abi::{Fault, Status};
use super::llvm::Memory;
use super::*;

const KERNELS: &str = include_str!("kernels.cl");

/// Rows that fill their tiles, that are stacked, that leave a tail, that run along another dimension, and none.
const TILINGS: [([u64; 3], Target, Option<u32>); 9] = [
    ([64, 2, 1], Target::Avx2, None),
    ([8, 4, 2], Target::Avx2, Some(32)),
    ([30, 2, 1], Target::Avx2, Some(16)),
    ([16, 4, 1], Target::Avx512, Some(32)),
    ([3, 5, 2], Target::Avx512, None),
    ([1, 12, 3], Target::Narrow, None),
    ([2, 9, 1], Target::Narrow, Some(8)),
    ([5, 2, 1], Target::Avx2, Some(1)),
    ([1, 1, 1], Target::Avx2, None),
];

struct Bench {
    clang: Clang,
    program: Program,
    folder: tempfile::TempDir,
    driver: PathBuf,
}

impl Bench {
    fn new() -> Self {
        let (clang, folder) = (Clang::find().unwrap(), tempfile::tempdir().unwrap());
        let (source, driver) = (folder.path().join("driver.c"), folder.path().join("driver"));
        std::fs::write(&source, include_str!("driver.c")).unwrap();
        let built =
            Command::new(clang.path()).args([&source, Path::new("-ldl"), Path::new("-o"), &driver]).status();
        assert!(built.unwrap().success());
        Self { program: Program::compile(&clang, KERNELS, "").unwrap(), clang, folder, driver }
    }

    /// The status, and then all that the kernel wrote.
    fn run(&self, kernel: &str, variant: &Variant, target: Target) -> (Vec<u32>, CodeLayout) {
        let (code, layout) = self.program.generate(kernel, variant, target).unwrap();
        let object = self.folder.path().join("kernel.so");
        target::assemble(&self.clang, &code, &[], &object).unwrap();
        let sizes = [variant.local.iter().product(), layout.scratch_bytes].map(|size: u64| size.to_string());
        let output = Command::new(&self.driver).arg(object).args(sizes).output().unwrap();
        assert!(output.status.success(), "{kernel} as {variant:?} for {target:?}: {output:?}");
        (
            String::from_utf8(output.stdout).unwrap().lines().map(|line| line.parse().unwrap()).collect(),
            layout,
        )
    }
}

fn agrees_with_threads(kernel: &str) {
    agrees_in(kernel, &TILINGS);
}

fn agrees_in(kernel: &str, tilings: &[([u64; 3], Target, Option<u32>)]) {
    let bench = Bench::new();
    for (index, &(local, target, lanes)) in tilings.iter().enumerate() {
        let (expected, _) = bench.run(kernel, &Variant::new(local, Strategy::Threads), target);
        assert!(expected[0] == 0 && expected.iter().any(|&word| word != 0));
        let variant = Variant {
            local,
            strategy: Strategy::Split,
            lanes,
            largest_buffer: [1 << 30, 1 << 32, u64::MAX][index % 3],
        };
        let (found, _) = bench.run(kernel, &variant, target);
        let items = 6 * local.iter().product::<u64>() as usize;
        let wrong = found[1..].iter().zip(&expected[1..]).position(|(a, b)| a != b);
        let wrong = wrong.map(|at| format!("result {} of item {}", at / items, at % items));
        assert_eq!((found[0], wrong), (0, None), "{variant:?} for {target:?}");
    }
}

#[test]
fn lanes_part_and_meet_again() {
    agrees_with_threads("flow");
}

#[test]
fn only_active_lanes_touch_memory() {
    agrees_with_threads("addresses");
}

#[test]
fn each_item_has_its_own_arrays() {
    agrees_with_threads("arrays");
}

#[test]
fn values_outlast_barriers_and_atomics_keep_their_order() {
    agrees_with_threads("barriers");
}

#[test]
fn only_active_lanes_claim_a_word() {
    agrees_with_threads("control_words");
}

#[test]
fn records_are_taken_apart_and_put_together() {
    agrees_in("records", &[TILINGS[0], TILINGS[2], TILINGS[3], TILINGS[6]]);
}

#[test]
fn rows_may_run_along_a_later_dimension() {
    let others = [([8, 30, 1], Target::Avx2, None), ([2, 16, 3], Target::Avx512, Some(32))];
    agrees_in("columns", &[others[0], others[1], TILINGS[6]]);
}

#[test]
fn what_llvm_vectorizes_keeps_its_bits() {
    agrees_in("wide", &TILINGS[..1]);
    agrees_in("chunks", &[TILINGS[0], TILINGS[7]]);
}

#[test]
fn only_regions_that_gain_by_it_are_scalar() {
    let program = Program::compile(&Clang::find().unwrap(), KERNELS, "").unwrap();
    let variant = Variant::new([16, 16, 1], Strategy::Split).for_buffers_up_to(1 << 30);
    let code = |kernel| program.generate(kernel, &variant, Target::Avx2).unwrap().0;
    let scalar = ["wide", "chunks", "records", "columns"].map(|kernel| code(kernel).has_scalar_region);
    assert_eq!(scalar, [true, true, false, false]);
    // With rows along dimension 0, the result would be stored lane by lane.
    let is_scattered =
        |line: &str| line.contains("store i32") && line.ends_with(&Memory::Buffers.to_string());
    assert!(!code("columns").llvm.lines().any(is_scattered));
}

#[test]
fn a_barrier_that_only_some_reach_is_named() {
    let bench = Bench::new();
    let run = |items| bench.run("parted", &Variant::new([items, 1, 1], Strategy::Split), Target::host());
    assert_eq!(Status(run(9).0[0]).fault(), None);
    let (words, layout) = run(128);
    let Some(Fault::DivergentBarrier(barrier)) = Status(words[0]).fault() else {
        panic!("status {}", words[0])
    };
    let line = 1 + KERNELS.lines().position(|line| line.contains("if (LID < 9) SYNC")).unwrap();
    assert!(layout.barriers[barrier as usize].ends_with(&format!(":{line}")), "{layout:?}");
}

#[test]
fn neighbouring_elements_are_one_vector() {
    let source = "kernel void k(global float *a, global float4 *b, uint n) {
        uint i = get_global_id(0), k = 0;
        for (; k < n && a[k * n + i] > 0; k++) {}
        a[i] = k + b[i].x + b[i].z;
    }";
    let program = Program::compile(&Clang::find().unwrap(), source, "").unwrap();
    let variant = Variant::new([64, 1, 1], Strategy::Split).for_buffers_up_to(1 << 32);
    let llvm = program.generate("k", &variant, Target::Avx512).unwrap().0.llvm;
    assert!(llvm.contains("masked.load.v16f32") && llvm.contains("store <16 x float>"), "{llvm}");
    assert!(!llvm.contains("gather") && !llvm.contains("load float"), "{llvm}");
}
