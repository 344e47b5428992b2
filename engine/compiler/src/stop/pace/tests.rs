//! A paced kernel computes what the original does, and passes its marks when it should.

use super::*;
use crate::ir::{Module, verify_function};
use crate::oracle::{self, Event, Launch, normalized};
use crate::stop::effort::{Effort, Facts};

/// In `text`, `B(i)` is a body, `w` is below 32 and differs between items, and `sum` is a result.
fn module_of(texts: &[&str]) -> Module {
    let kernels = texts.iter().enumerate().map(|(index, text)| {
        format!("KERNEL(k{index}) {{ uint w = in[GID] % 32, sum = 1; {text} OUT(0) = sum; }}\n")
    });
    let body =
        "#define B(i) sum = sum * 31 + (uint)(i);\n#define STOP _Pragma(\"clferry checkpoint\")\n#line 1\n";
    normalized(&(body.to_owned() + &kernels.collect::<String>()))
}

fn every(log2_length: u8, in_strips: bool) -> Pacing {
    Pacing((0..4).map(|site| Interval { site, log2_length, in_strips }).collect())
}

/// Checks the form of the result. All blocks are convergent, or none.
fn paced(module: &Module, name: &str, pacing: &Pacing, is_convergent: bool) -> Function {
    let (mut kernel, mut convergent) = (oracle::kernel(module, name).clone(), EntitySet::new());
    convergent.extend(kernel.blocks.keys().filter(|_| is_convergent));
    pace(&mut kernel, pacing, &mut convergent);
    verify_function(module, &kernel).unwrap_or_else(|invalid| panic!("{invalid}\n{kernel}"));
    let cfg = Cfg::new(&kernel);
    for &block in &cfg.order {
        assert!(kernel.successors(block).all(|to| !cfg.is_back_edge(block, to) || cfg.dominates(to, block)));
        assert_eq!(convergent.contains(block), is_convergent);
    }
    for (block, mark) in authors_marks(&kernel, &cfg) {
        assert!(kernel[block].values().eq([mark]) && matches!(kernel[block].end, End::Jump(_)));
        assert!(kernel[mark].place.is_some(), "{kernel}");
    }
    kernel
}

/// What the kernel writes, and the most marks that an item passes.
fn run(module: &Module, kernel: &Function, n: i32) -> (Vec<u8>, u64) {
    let mut marks = [0; 32];
    let out = Launch::new(module).with_n(n).run(kernel, |item, event| {
        marks[item as usize] +=
            u64::from(matches!(event, Event::Computed(value, _) if kernel[value].op == Op::Mark));
    });
    (out, marks.into_iter().max().unwrap())
}

fn loop_count(kernel: &Function) -> usize {
    Loops::new(kernel, &Cfg::new(kernel)).iter().count()
}

#[test]
fn counted_loops_are_cut_into_strips_whatever_overflows() {
    let texts = [
        "for (int i = 0; i < n; i++) B(i)",
        "for (int i = -n; i <= n; i += 3) B(i)",
        "for (int i = INT_MAX - n; i < INT_MAX; i++) B(i)",
        "for (uint i = UINT_MAX - 1 - 2 * n; i <= UINT_MAX - 2; i += 2) B(i)",
        "for (uint i = INT_MAX - 9u; i < INT_MAX + (uint)n; i++) B(i)",
        "for (int i = INT_MIN + n; i > INT_MIN; i--) B(i)",
        "for (uint i = 5 * n + 4; i >= 5; i -= 5) B(i)",
        "for (ulong i = ULONG_MAX - n; i < ULONG_MAX; i++) B(i)",
        "for (uchar i = 255 - n; i < 255; i++) B(i)",
        "for (int i = 0; i < (size_t)n; i++) B(i)",
        "for (uint i = -9; i != n; i++) B(i)",
        "while (n--) B(n) B(n)",
        "int i = 0; do B(i) while (++i < n); B(i)",
        "for (int i = w; i < n * 16; i += get_global_size(0)) B(i)",
        "for (int i = 0; i * 3 + 1 < n * 7; i += n / 9 + 1) B(i)",
        "int i = 0, j = 7; for (; i < n && i != w; i++, j -= w) B(j) B(i + j)",
        "global const uint *p = in; for (int i = 0; i < n; i++, p += 2) { if (*p % 16 == w) break; B(*p) }",
        "for (int i = 0; !(i >= n || i == w + 9); i++) { if (in[i] & 1) continue; OUT(1) += i; }",
    ];
    let module = module_of(&texts);
    for (index, text) in texts.iter().enumerate() {
        let name = format!("k{index}");
        let (original, strips) =
            (oracle::kernel(&module, &name), paced(&module, &name, &every(2, true), false));
        assert_eq!(loop_count(&strips), 2, "{text}\n{strips}");
        for n in [0, 1, 4, 5, 8, 23] {
            let (out, marks) = run(&module, &strips, n);
            assert!(out == run(&module, original, n).0, "{text} with {n}\n{strips}");
            let counted = run(&module, &paced(&module, &name, &every(2, false), false), n);
            assert!(out == counted.0 && (0..=1).contains(&(counted.1 - marks)), "{text} with {n}: {marks}");
        }
    }
}

#[test]
fn other_loops_and_nests_keep_their_meaning() {
    let texts = [
        "for (uint x = w + 1; x != 1; x = x & 1 ? x + 1 : x / 2) B(x)",
        "for (int i = 0; OUT(1)++, i < n; i++) B(i)",
        "for (int i = 0; i < 9; i += n - 7) { B(i) if (++w > 40) break; }",
        "for (uint i = 0; i < 0xc0000000u; i += 0x20000000u + n) B(i)",
        "for (int i = 0; i < n; i++) { for (int j = i; j < w; j++) { if (in[j] % 8 == i) goto next; B(j) } B(i) next:; }",
        "int i = 0; while (i++ < n) for (int j = 0; j < i; j++) B(j) while (i > 0) B(i--)",
        "for (int i = 0; i < n; i++) { SYNC; B(i) }",
    ];
    let module = module_of(&texts);
    for (index, text) in texts.iter().enumerate() {
        let name = format!("k{index}");
        for (log2_length, n) in [(0, 3), (1, 0), (1, 7), (2, 9)] {
            let kernel = paced(&module, &name, &every(log2_length, true), false);
            let expected = run(&module, oracle::kernel(&module, &name), n).0;
            assert!(run(&module, &kernel, n).0 == expected, "{text} with {n}\n{kernel}");
        }
    }
}

#[test]
fn a_group_that_runs_together_reaches_its_marks_together() {
    let module =
        module_of(&["for (int i = 0; i < n; i++) SYNC;", "for (int i = LID; i < n * 16; i += 16) SYNC;"]);
    let loops = ["k0", "k1"].map(|name| loop_count(&paced(&module, name, &every(2, true), true)));
    assert_eq!(loops, [2, 1]);
}

#[test]
fn a_counter_keeps_its_shape_where_lanes_leave_at_different_times() {
    let module = module_of(&["for (uint k = 0; k < w; k++) B(in[k])"]);
    for in_strips in [false, true] {
        let kernel = paced(&module, "k0", &every(2, in_strips), false);
        let shapes = Shapes::new(&kernel, &Cfg::new(&kernel), |_| None);
        let (load, _) = kernel.insts.iter().rfind(|(_, inst)| matches!(inst.op, Op::Load(_))).unwrap();
        assert!(shapes.is_uniform(load), "{kernel}");
    }
}

#[test]
fn estimates_foretell_the_marks() {
    let module = module_of(&[
        "for (int i = 0; i < n; i++) { B(i) if (n < 0) printf(\"\"); }",
        "STOP for (int i = 0; i < n / 5; i++) for (int j = 0; j < 5; j++) { B(j) STOP if (n < 0) printf(\"\"); }",
        "for (int i = 0; i < 9; i += n - 80) { B(i) if (++OUT(1) > 79) break; if (n < 0) printf(\"\"); }",
    ]);
    // A call of `printf` makes an iteration so dear that a strip has 16.
    for (name, foretold, passed) in [("k0", Some(5), 4), ("k1", Some(6), 6), ("k2", None, 4)] {
        let original = oracle::kernel(&module, name);
        let args: [&[u8]; 3] = [&[], &[], &80i32.to_le_bytes()];
        let launch =
            Facts { args: &args, dimensions: 2, offset: [0; 3], global: [16, 2, 1], local: oracle::LOCAL };
        let estimate = Effort::new(original).estimate(&launch);
        let (out, marks) = run(&module, &paced(&module, name, &estimate.pacing, false), 80);
        assert_eq!((estimate.marks, marks), (foretold, passed), "{name}");
        assert!(out == run(&module, original, 80).0);
    }
}
