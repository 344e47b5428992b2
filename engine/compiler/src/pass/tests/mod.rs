use super::{normalize, specialize};
use crate::analysis::{Cfg, Loops};
use crate::ir::{Function, Op};
use crate::oracle::{check, count, imported, kernel, normalized};

fn allocas(function: &Function) -> usize {
    count(function, |op| matches!(op, Op::Alloca { .. }))
}

fn loops(function: &Function) -> usize {
    Loops::new(function, &Cfg::new(function)).iter().count()
}

#[test]
fn variables_become_values() {
    for (_, kernel) in check(include_str!("variables.cl")).kernels() {
        assert_eq!(allocas(kernel), 0, "{kernel}");
        for inst in kernel.insts.values().filter(|inst| inst.ty.is_vector()) {
            assert!(matches!(inst.op, Op::Load(_) | Op::Build), "{kernel}");
        }
    }
}

#[test]
fn control_flow_keeps_its_meaning_and_becomes_reducible() {
    let module = check(include_str!("control.cl"));
    for (_, kernel) in module.kernels() {
        let cfg = Cfg::new(kernel);
        for &from in &cfg.order {
            assert!(kernel.successors(from).all(|to| !cfg.is_back_edge(from, to) || cfg.dominates(to, from)));
        }
    }
    assert_eq!(allocas(kernel(&module, "memory_that_stays")), 5);
}

#[test]
fn small_conditions_leave_no_branch() {
    let module =
        check("KERNEL(k) { uint a = in[GID]; OUT(0) = a & 1 && a > 9 || n < 2 ? a * 3 : a > 5 ? 1 : n; }");
    assert_eq!(kernel(&module, "k").blocks.len(), 1);
}

#[test]
fn only_loops_that_free_an_array_are_unrolled() {
    let module = check(
        "KERNEL(plain) { for (int i = 0; i < 4; i++) OUT(i) = in[i]; }
         KERNEL(scattered) { uint a[4]; for (int i = 0; i < 4; i++) a[i] = in[i]; OUT(0) = a[GID % 4]; }
         KERNEL(long_one) { uint a[4] = {0}; for (int i = 0; i < 200; i++) a[i % 4] += i; OUT(0) = a[1]; }
         KERNEL(asked) { uint a[4]; _Pragma(\"unroll 1\")
                         for (int i = 0; i < 4; i++) a[i] = in[i]; OUT(0) = a[1]; }
         KERNEL(waiting) { uint a[4]; for (int i = 0; i < 4; i++) { a[i] = in[i]; SYNC; } OUT(0) = a[1]; }",
    );
    module.kernels().for_each(|(_, kernel)| assert_eq!(loops(kernel), 1, "{kernel}"));
}

#[test]
fn a_bound_is_loaded_once_unless_the_loop_may_change_it() {
    let module = check(
        "KERNEL(steady) { uint x = 1; for (uint i = 0; i < in[GID] % 8; i++) x *= 3; OUT(0) = x; }
         KERNEL(moving) { OUT(0) = 9; for (uint i = 0; i < OUT(0); i++) OUT(0) = 8 - i; }",
    );
    let loads_before_loop = |name| {
        let kernel = kernel(&module, name);
        kernel[kernel.entry].values().filter(|&value| matches!(kernel[value].op, Op::Load(_))).count()
    };
    assert_eq!(["steady", "moving"].map(loads_before_loop), [1, 0]);
}

#[test]
fn a_known_local_size_frees_more() {
    let module = check(
        "KERNEL(k) {
             uint a[32];
             for (int i = 0; i < 32 / get_local_size(0); i++) a[i] = in[i + get_local_id(2)];
             OUT(0) = a[3];
         }",
    );
    let mut kernel = kernel(&module, "k").clone();
    assert_eq!(allocas(&kernel), 1);
    specialize(&mut kernel, [8, 2, 1]);
    assert_eq!((allocas(&kernel), loops(&kernel), count(&kernel, |op| matches!(op, Op::Load(_)))), (0, 0, 1));
}

#[test]
fn floats_fold_only_where_all_devices_agree() {
    let arithmetic = |expression: &str| {
        let source = format!(
            "kernel void k(global float *out) {{ float zero = 0, tiny = 0x1p-126f; *out = {expression}; }}"
        );
        count(kernel(&normalized(&source), "k"), |op| matches!(op, Op::Binary { .. }))
    };
    assert_eq!(
        ["tiny * 3", "zero / zero", "tiny / 2", "*out + zero", "*out * zero"].map(arithmetic),
        [0, 1, 1, 1, 1]
    );
}

#[test]
fn a_kernel_that_doubles_forty_times_is_refused() {
    let helpers = (1..=40).map(|n| format!("int f{n}(int x) {{ return f{0}(f{0}(x)); }}\n", n - 1));
    let source = format!(
        "int f0(int x) {{ return x * x; }}\n{}KERNEL(k) {{ *out = f40(n); }}",
        String::from_iter(helpers)
    );
    assert!(
        normalize(&mut imported(&source)).unwrap_err().to_string().contains("more than 1000000 instructions")
    );
}
