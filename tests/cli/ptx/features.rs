//! The kernels of `cuda/features.cu`: how they get their arguments, and what is refused.

use serde_json::{Value, json};

use super::from_nvcc;
use crate::npy;
use crate::support::Sandbox;

const THREADS: i32 = 64;
const PRIMES: [i32; 5] = [2, 3, 5, 7, 11];

fn with_steps(steps: &[(&str, Value)]) -> Sandbox {
    add_job(Sandbox::new(), steps)
}

/// `in` holds the numbers from 0.
fn add_job(sandbox: Sandbox, steps: &[(&str, Value)]) -> Sandbox {
    let steps = steps.iter().map(
        |(kernel, args)| json!({ "kernel": kernel, "global": [THREADS], "local": [THREADS], "args": args }),
    );
    let mut buffers = json!({ "in": { "type": "uint", "from": "in.npy" } });
    for (name, ty) in
        [("a", "int"), ("b", "uint"), ("c", "uint"), ("d", "int"), ("x", "float"), ("y", "float")]
    {
        buffers[name] = json!({ "type": ty, "count": THREADS, "save": format!("{name}.npy") });
    }
    sandbox.write("features.ptx", from_nvcc("features"));
    sandbox.write("in.npy", npy::encode(&Vec::from_iter(0..128)));
    sandbox.write(
        "job.json",
        json!({ "source": "features.ptx", "buffers": buffers, "steps": Vec::from_iter(steps) }).to_string(),
    );
    sandbox
}

#[test]
fn common_cuda_runs_on_every_kind_of_device() {
    run_common_cuda(Sandbox::new(), &["cpu", "cl:0", "ve:emu"]);
}

#[test]
#[ignore = "needs a GPU"]
fn common_cuda_runs_on_a_gpu() {
    run_common_cuda(Sandbox::with_every_device(), &["gpu:0"]);
}

fn run_common_cuda(sandbox: Sandbox, devices: &[&str]) {
    let view = json!({ "struct": { "at8": 3, "at12": 9.0 } });
    let steps = [
        ("arguments", json!([view, -2, 0xffff_ffff_u32, [1.0, 2.5], 8, "in", "a", "in"])),
        ("_Z5twiceIiEvPT_", json!(["a"])),
        ("kernel", json!(["b", "in", 3])),
        ("dot", json!(["x", "c", "in"])),
        ("maths", json!(["y", "in"])),
        ("leaving", json!(["d", 32])),
    ];
    let sandbox = add_job(sandbox, &steps);
    for device in devices {
        sandbox.ok(&format!("run job.json --device {device}"));
        let [a, b, c, d, x, y] =
            ["a", "b", "c", "d", "x", "y"].map(|name| npy::decode(&sandbox.read(&format!("{name}.npy"))));
        for (i, at) in (0..THREADS).zip(0..) {
            assert_eq!(a[at].cast_signed(), 2 * (-6 + (i + 2) + 6 + 1 + i % 4 * PRIMES[at % 5]), "{device}");
            assert_eq!(b[at].cast_signed(), [3, -3, -35, 100 * i + 3, 7][at % 5], "{device}");
            let t = f64::from(i) * 0.125 + 0.25;
            let wanted = t.sin() + (-t).exp() + t.ln() + t.round() + t.sqrt();
            assert!((f64::from(f32::from_bits(y[at])) - wanted).abs() < 4e-6, "{device}: {t}");
        }
        assert_eq!([d[0], d[1], d[15], d[16]], [496, 256, 46, 0], "{device}");
        assert_eq!((f32::from_bits(x[0]), &c[..4]), (1008.0, &[4, 6, 63, 16][..]), "{device}");
    }
}

/// clang puts an `exit` wherever it takes code to be unreachable.
#[test]
fn a_device_function_ends_its_thread() {
    let sandbox = with_steps(&[("k", json!(["a"]))]);
    let source = ".version 7.0 .target sm_70 .address_size 64
        .func inner() { .reg .b32 %i; .reg .pred %p; mov.u32 %i, %tid.x; setp.gt.u32 %p, %i, 1; @%p exit; }
        .func outer() { call inner; }
        .entry k(.param .u64 a) {
            .reg .b64 %a; ld.param.u64 %a, [a]; red.add.u32 [%a], 1; call outer; bar.sync 0; red.add.u32 [%a+4], 1;
        }";
    sandbox.write("features.ptx", source);
    sandbox.ok("run job.json --device cpu");
    assert_eq!(npy::decode(&sandbox.read("a.npy"))[..2], [64, 2]);
}

/// The end of nvcc's `fmodf`, which LLVM gets wrong for AVX-512.
#[test]
fn a_sign_is_copied_to_all_but_a_nan() {
    let sandbox = with_steps(&[("k", json!(["in", "b"]))]);
    let source = ".version 7.0 .target sm_70 .address_size 64
        .entry k(.param .u64 in, .param .u64 b) {
            .reg .b64 %in, %b; .reg .b32 %i, %x, %y; .reg .pred %p;
            ld.param.u64 %in, [in]; ld.param.u64 %b, [b]; mov.u32 %i, %tid.x;
            mad.wide.u32 %in, %i, 4, %in; mad.wide.u32 %b, %i, 4, %b;
            ld.u32 %x, [%in]; ld.u32 %y, [%in+256];
            copysign.f32 %y, %y, %x; setp.nan.f32 %p, %x, %x; selp.f32 %x, %x, %y, %p; st.u32 [%b], %x;
        }";
    sandbox.write("features.ptx", source);
    sandbox.ok("run job.json --device cpu");
    assert_eq!(npy::decode(&sandbox.read("b.npy")), Vec::from_iter(0..64));
}

#[test]
fn what_is_not_covered_is_refused_with_its_line() {
    for (kernel, args, opcode) in
        [("shuffled", json!(["a"]), "shfl.sync.down.b32"), ("textured", json!(["x", 0]), "tex.2d.v4.f32.f32")]
    {
        let line = 1 + from_nvcc("features").lines().position(|line| line.contains(opcode)).unwrap();
        let refusal =
            format!("features.ptx:{line}: clferry's compiler does not support the instruction `{opcode}`");
        with_steps(&[(kernel, args)]).run("run job.json --device cpu").exits(2).says(&refusal);
    }
}

#[test]
fn a_step_that_does_not_suit_its_kernel_is_explained() {
    for (kernel, args, words) in [
        ("twice", json!(["a"]), "`_Z5twiceIiEvPT_`, `_Z5twiceIfEvPT_`"),
        ("math", json!([]), "did you mean `maths`"),
        ("maths", json!(["y", 5]), "expected the name of a buffer"),
        ("kernel", json!(["b", "in", 1_u64 << 32]), "does not fit"),
        ("arguments", json!([]), "global void *param_0_at0, global const void *weights)"),
    ] {
        with_steps(&[(kernel, args)]).run("check job.json --device cpu").exits(2).says(words);
    }
}
