//! What compilers make of the C that `compile --emit ve` prints.

use std::collections::BTreeSet;

use crate::support::Sandbox;

const WORKLOADS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../assets/workloads");
/// Of NEC's vector engine, in an ELF header.
const MACHINE: u8 = 251;

/// Writes `k.c` for each bundled source in turn.
fn each_source(check: impl Fn(&Sandbox, &str)) {
    let sandbox = Sandbox::new();
    let files = std::fs::read_dir(WORKLOADS).unwrap().map(|file| file.unwrap().path());
    let sources = Vec::from_iter(files.filter(|path| path.extension().unwrap() == "cl"));
    assert!(sources.len() >= 12);
    for path in sources {
        sandbox.write("k.cl", std::fs::read(&path).unwrap());
        let code = sandbox.ok("compile k.cl --emit ve --local 256").stdout;
        sandbox.write("k.c", &code);
        eprintln!("{path:?}");
        check(&sandbox, &code);
    }
}

#[test]
fn it_compiles_for_the_vector_engine() {
    each_source(|sandbox, _| {
        sandbox.shell("clang --target=ve-linux -O2 -fPIC -Werror -c k.c").wait().exits(0);
        assert_eq!(sandbox.read("k.o")[18], MACHINE);
    });
}

/// For a processor that has masks, gathers and scatters, as the vector engine does. Loops that merely copy would
/// otherwise become calls of `memcpy`.
#[test]
fn every_loop_over_independent_lanes_is_vectorized() {
    each_source(|sandbox, code| {
        let line = "clang --target=x86_64-linux-gnu -march=skylake-avx512 -O2 -fno-math-errno -fno-strict-aliasing \
                    -mllvm -disable-loop-idiom-all -Rpass=loop-vectorize -S k.c";
        let report = sandbox.shell(line).wait().exits(0).stderr;
        let remarks = report.lines().filter(|line| line.contains("remark: vectorized loop"));
        let vectorized: BTreeSet<usize> =
            BTreeSet::from_iter(remarks.map(|line| line.split(':').nth(1).unwrap().parse().unwrap()));
        let loops = (1usize..).zip(code.lines()).filter(|(_, line)| line.contains("INDEPENDENT for"));
        // A remark may name the `if` around its loop.
        let (done, missed): (Vec<_>, Vec<_>) =
            loops.partition(|&(at, _)| vectorized.range(at - 1..=at).count() > 0);
        assert!(!done.is_empty() && missed.is_empty(), "{missed:?}");
    });
}

#[test]
fn lanes_that_may_meet_get_no_directive() {
    let sandbox = Sandbox::new();
    sandbox
        .write("k.cl", "kernel void k(global uint *bins) { atomic_inc(bins + 1 + get_global_id(0) % 7); }");
    let code = sandbox.ok("compile k.cl --emit ve").stdout;
    let before = code.split_once("= __sync_fetch_and_add((u32").unwrap().0;
    let header = before.lines().rfind(|line| line.contains("for (i64 i")).unwrap();
    assert_eq!(header.trim(), "for (i64 i = 0; i < n; i++) {");
}
