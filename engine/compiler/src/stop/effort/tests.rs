//! Bounds are tight for common loops, and no loop that the interpreter runs exceeds its own.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;
use crate::ir::Module;
use crate::oracle::{self, Event, Launch, normalized};

fn facts<'a>(args: &'a [&'a [u8]]) -> Facts<'a> {
    Facts { args, dimensions: 2, offset: [0; 3], global: [16, 2, 1], local: oracle::LOCAL }
}

/// Of each loop, in the order of the source.
fn bounds(effort: &Effort, launch: &Facts) -> Vec<Option<u64>> {
    let ranges = effort.graph.evaluate(launch);
    effort.nests.iter().rev().filter_map(|nest| nest.iterations).map(|count| ranges.most(count)).collect()
}

/// A kernel for each loop, in which `B` is a body and `w` is not known.
fn module_of<'a>(loops: impl Iterator<Item = &'a str>) -> Module {
    let kernels = loops.enumerate().map(|(index, text)| {
        format!("KERNEL(k{index}) {{ int w = in[GID], g = get_global_id(0); {text} }}\n")
    });
    normalized(&format!("#define B OUT(0) += 1;\n{}", kernels.collect::<String>()))
}

fn estimate(text: &str, n: i32) -> Estimate {
    Effort::new(oracle::kernel(&module_of([text].into_iter()), "k0")).estimate(&facts(&[
        &[],
        &[],
        &n.to_le_bytes(),
    ]))
}

/// With the bound of the last loop for an `n` of 100. The header, which is all of a short `do`, runs once more.
const LOOPS: &[(&str, Option<u64>)] = &[
    ("for (int i = 0; i < n; i++) B", Some(100)),
    ("for (int i = -3; i <= n; i += 7) B", Some(15)),
    ("for (int i = n; i > 0; i -= 3) B", Some(34)),
    ("for (int i = n - 1; i >= 0; i--) B", Some(100)),
    ("for (uint i = 0; i != n; i += 4) B", Some(25)),
    ("while (n--) B", Some(100)),
    ("int i = 0; do B while (++i < n);", Some(99)),
    ("for (int i = 0; i < n && w != i; i++) B", Some(100)),
    ("for (int i = 0;; i++) { B if (in[i % 64] == 7) break; B if (i >= n) break; }", Some(101)),
    ("for (int i = 0; i < (size_t)n; i++) B", Some(100)),
    ("for (uchar i = 0; i < n; i++) B", Some(100)),
    ("for (int i = g; i < n; i += get_global_size(0)) B", Some(7)),
    ("for (int i = g; i * 4 + 1 < n * 2; i += 2) B", Some(25)),
    ("for (int i = w; i < w + n; i++) B", Some(100)),
    ("for (uint i = w; i < (uint)w + 64; i += 4) B", Some(16)),
    ("for (int i = w * n; i < (w + 1) * n; i++) B", Some(100)),
    ("int end = w + n < 999 ? w + n : 999; for (int i = w; i < end; i++) B", Some(100)),
    ("for (int i = g - n; i <= g + n; i++) B", Some(201)),
    ("for (int i = 0; i < w % 8u + (n > 50 ? n / 3 : n & 5); i++) B", Some(40)),
    ("for (global const uint *p = in; p != in + n; p++) B", Some(100)),
    ("for (int s = n; s > 0; s >>= 1) B", Some(7)),
    ("for (uint s = w; s; s /= 10) B", Some(10)),
    ("for (int s = 1; s < n; s *= 2) B", Some(7)),
    ("int s = 1; do B while ((s <<= 2) <= n);", Some(3)),
    ("for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) B", Some(100)),
    ("for (uint s = n; s > 0; s /= 2) for (uint j = 0; j < s; j++) B", Some(100)),
    ("for (int s = 1; s < n; s *= 2) for (int j = s; j > 0; j--) B", Some(128)),
    ("for (int i = 0; i < w; i++) B", None),
    ("for (uint i = n; i >= 0; i--) B", None),
    ("for (uint i = 0; i != n; i += 8) B", None),
    ("for (uchar i = 0; i < n * 3; i++) B", None),
    ("for (uint i = 0; i < -1u; i += 2) B", None),
    ("for (int i = 0; i < n; i += g) B", None),
    ("for (int i = 0; i < n; i--) B", None),
    ("for (int i = 0; i < n;) { B if (w) i++; }", None),
    ("for (int i = 0;; i++) { if (w) { B if (i > n) break; } B }", None),
    ("for (int s = g; s < n; s *= 2) B", None),
    ("for (int s = w; s; s >>= 1) B", None),
];

#[test]
fn bounds_are_tight_and_never_exceeded() {
    let module = module_of(LOOPS.iter().map(|&(text, _)| text));
    let mut wrong = Vec::new();
    for (index, &(text, expected)) in LOOPS.iter().enumerate() {
        let kernel = oracle::kernel(&module, &format!("k{index}"));
        let effort: Effort =
            serde_json::from_str(&serde_json::to_string(&Effort::new(kernel)).unwrap()).unwrap();
        let with = |n: i32| bounds(&effort, &facts(&[&[], &[], &n.to_le_bytes()]));
        wrong.extend(with(100).pop().filter(|&found| found != expected).map(|found| (text, found)));

        let loops = Loops::new(kernel, &Cfg::new(kernel));
        for n in [i32::MIN, -9, -1, 0, 1, 2, 8, 13, i32::MAX - 1, i32::MAX] {
            let Some(mut bounds) = with(n).into_iter().collect::<Option<Vec<_>>>() else { continue };
            if bounds.iter().any(|&bound| bound > 200) {
                continue;
            }
            bounds.reverse();
            let (mut rounds, mut last) = (vec![0; bounds.len()], kernel.entry);
            Launch::new(&module).with_n(n).run(kernel, |_, event| {
                let Event::Entered(block) = event else { return };
                if let Some(id) = loops.headed_by(block) {
                    let rounds = &mut rounds[id.index()];
                    *rounds = if loops.contains(id, last) { *rounds + 1 } else { 0 };
                    assert!(*rounds <= bounds[id.index()], "{text} with {n}");
                }
                last = block;
            });
        }
    }
    assert_eq!(wrong, []);
}

/// In a byte, every way to wrap is near, and a loop that does not end shows in 256 iterations.
#[test]
fn no_loop_over_bytes_outruns_its_bound() {
    let cases = ["char", "uchar"].map(|ty| ["<", "<=", ">", ">=", "!="].map(|relation| (ty, relation)));
    let kernels = cases.as_flattened().iter().enumerate().map(|(index, (ty, relation))| {
        format!(
            "kernel void k{index}(global int *out, {ty} a, {ty} b, {ty} step, {ty} mask) {{
                {ty} first = a + (out[1] & mask);
                for ({ty} i = first; i {relation} ({ty})(b + (out[2] & mask)); i += step) out[0]++;
                for ({ty} i = first; i {relation} ({ty})(first + b); i += step) out[0]++;
            }}"
        )
    });
    let module = normalized(&kernels.collect::<String>());
    let efforts: Vec<_> = module.kernels().map(|(_, kernel)| Effort::new(kernel)).collect();
    let config =
        Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let inputs = (0..efforts.len(), any::<[u8; 4]>(), -9..9i8, prop::sample::select(&[0u8, 3, 63, 255]));
    let bounded = std::cell::Cell::new(0);
    let outcome = TestRunner::new(config).run(&inputs, |(index, [a, b, x, y], step, mask)| {
        let (ty, relation) = cases.as_flattened()[index];
        let read = |bits: u8| if ty == "char" { i32::from(bits as i8) } else { bits.into() };
        let first = a.wrapping_add(x & mask);
        let found = bounds(&efforts[index], &facts(&[&[], &[a], &[b], &[step as u8], &[mask]]));
        for (bound, limit) in found.into_iter().zip([b.wrapping_add(y & mask), first.wrapping_add(b)]) {
            let passes = |&i: &u8| match read(i).cmp(&read(limit)) {
                std::cmp::Ordering::Less => relation.starts_with(['<', '!']),
                std::cmp::Ordering::Equal => ["<=", ">="].contains(&relation),
                std::cmp::Ordering::Greater => relation.starts_with(['>', '!']),
            };
            let values = std::iter::successors(Some(first), |i| Some(i.wrapping_add_signed(step)));
            let trips = values.take(1000).take_while(passes).count() as u64;
            prop_assert!(bound.is_none_or(|bound| trips <= bound), "{trips} > {bound:?}");
            bounded.set(bounded.get() + u32::from(bound.is_some()));
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(bounded.get() > 5000, "{bounded:?}");
}

#[test]
fn structs_vectors_and_builtins_give_limits() {
    let module = normalized(
        "typedef struct { char tag; short step; int count; } S;
        kernel void k(global int *out, S s, int2 v) {
            for (int i = 0; i < s.count; i += s.step) out[i]++;
            for (int start = out[0], i = start; i < start + v.x; i++) out[i]++;
            int start = out[2], end = min(start + v.y, out[3]);
            for (int i = start; i < end; i++) out[i]++;
        }",
    );
    let args: [&[u8]; 3] = [&[], &[9, 9, 5, 0, 50, 0, 0, 0], &[3, 0, 0, 0, 7, 0, 0, 0]];
    assert_eq!(bounds(&Effort::new(oracle::kernel(&module, "k")), &facts(&args)), [10, 3, 7].map(Some));
}

#[test]
fn the_bundled_loops_have_their_true_bounds() {
    let of = |workload: &str, kernel: &str, n: u32| {
        let path = format!("{}/../../assets/workloads/{workload}.cl", env!("CARGO_MANIFEST_DIR"));
        let (module, bytes) = (normalized(&std::fs::read_to_string(path).unwrap()), n.to_le_bytes());
        let args = [&bytes[..]; 6];
        let launch = Facts { global: [1024, 1, 1], local: [256, 1, 1], ..facts(&args) };
        let bounds = bounds(&Effort::new(oracle::kernel(&module, kernel)), &launch);
        bounds.into_iter().collect::<Option<Vec<_>>>()
    };
    assert_eq!(of("chain", "chain", u32::MAX), Some(vec![u32::MAX.into()]));
    assert_eq!(of("histogram", "histogram", 1 << 20), Some(vec![1024]));
    assert_eq!(of("mandelbrot", "mandelbrot", 500), Some(vec![500]));
    assert_eq!(of("nbody", "nbody", 1024), Some(vec![4, 256]));
    assert_eq!(of("sgemm", "sgemm", 1024), Some(vec![64, 16]));
    assert_eq!(of("reduce", "reduce", 0), Some(vec![8]));
    assert_eq!(of("scan", "scan", 0), Some(vec![8]));
    assert_eq!(of("solver", "measure", 1024), Some(vec![16, 8]));
    assert_eq!(of("spmv", "spmv", 1024), None);
}

#[test]
fn only_long_loops_get_marks() {
    let nest = "for (int i = 0; i < n; i++) for (int j = 0; j < 100; j++) B";
    let short = estimate(nest, 10);
    assert!(short.pacing.is_empty() && short.marks == Some(0), "{short:?}");
    assert!((15_000..20_000).contains(&short.work.unwrap()), "{short:?}");

    let long = estimate(nest, 1 << 20);
    assert_eq!((long.pacing, long.marks), (estimate(nest, 1000).pacing, Some(1 << 17)));

    let endless = estimate("while (in[OUT(0)]) B", 0);
    assert!(endless.work.is_none() && endless.marks.is_none() && !endless.pacing.is_empty());
}
