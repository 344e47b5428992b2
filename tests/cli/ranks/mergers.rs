//! A reduced buffer ends as in one process, whatever the kernel does there, or else the run says that it may not.

use serde_json::{Map, Value, json};

use crate::support::Sandbox;
use crate::{churn, npy};

/// Each body gets a kernel, and a buffer `r` that is reduced `with` something. All are launched twice.
fn write_job(sandbox: &Sandbox, cases: &[(&str, &str)], more_steps: &[Value]) {
    let mut source = churn::HEADER.to_owned();
    let mut buffers =
        Map::from_iter([("a".into(), json!({"type": "uint", "count": 96, "distributed": true}))]);
    let (mut fills, mut launches, mut reductions) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (body, with)) in cases.iter().enumerate() {
        let (kernel, buffer) = (format!("k{index}"), format!("r{index}"));
        source += &format!(
            "kernel void {kernel}(global uint *a, global uint *r, uint turn) {{
                uint i = get_global_id(0), x = mix32(i + 96 * turn);
                {body};
            }}\n"
        );
        fills.push(json!({"fill": buffer, "value": 0x00f0_0000}));
        launches.push(json!({"kernel": kernel, "global": [96], "args": ["a", buffer, "t"]}));
        reductions.push(json!({"reduce": buffer, "with": with}));
        buffers.insert(buffer.clone(), json!({"type": "uint", "count": 4, "save": format!("{buffer}.npy")}));
    }
    let turns = json!({"repeat": 2, "index": "t", "steps": ([&launches, more_steps].concat())});
    let steps = [fills, vec![turns], reductions].concat();
    sandbox.write("k.cl", source);
    sandbox.write("k.json", json!({"source": "k.cl", "buffers": buffers, "steps": steps}).to_string());
}

#[test]
fn the_kernel_decides_how_the_ranks_copies_are_merged() {
    let cases = [
        ("atomic_add(r, x)", "max"),
        ("atomic_max((global int *)r, (int)x); atomic_max((global int *)r + 1, -(int)i)", "sum"),
        ("atomic_min(r, x >> 8)", "max"),
        ("atomic_or(r + i / 24, 1 << x % 32)", "sum"),
        ("atomic_and(r, ~(1 << x % 32)); r[1] = 7; ((global uchar *)r)[8 + i / 24] = 1", "max"),
        ("atomic_xor(r, x)", "min"),
        ("atomic_cmpxchg(r, 0xf00000, 1)", "sum"),
        ("if (r[0] != 3) r[0] = 3", "sum"),
        ("global uchar *seen = (global uchar *)r + i / 24; if (*seen != 1) *seen = 1", "max"),
        ("if (i % 24 == 0) r[i / 24] += x", "sum"),
        (
            "for (uint n = 0, old = *r, now; n < 1000000; n++, old = now) \
            if ((now = atomic_cmpxchg(r, old, old + x)) == old) break",
            "sum",
        ),
        ("atomic_and(r + 3 - i / 24, ~(1 << x % 32))", "min"),
    ];
    // Launches that update one buffer in different ways do not add up.
    let others = [("k5", "r0"), ("k0", "r2"), ("k11", "r3")]
        .map(|(kernel, buffer)| json!({"kernel": kernel, "global": [96], "args": ["a", buffer, 9]}));
    let sandbox = Sandbox::new();
    write_job(&sandbox, &cases, &others);
    sandbox.ok("run k.json --device cpu --out alone");
    let ended = sandbox.on_ranks(3, "run k.json --out ranks").wait().exits(0);
    assert!(!ended.stderr.contains("may differ"), "{ended}");
    for (index, case) in cases.iter().enumerate() {
        let [alone, ranks] =
            ["alone", "ranks"].map(|out| npy::decode(&sandbox.read(&format!("{out}/r{index}.npy"))));
        assert_eq!(ranks, alone, "{case:?}");
    }
}

#[test]
fn of_the_values_that_ranks_store_in_one_place_one_stays_whole() {
    let sandbox = Sandbox::new();
    write_job(&sandbox, &[("vstore2((uint2)(i < 48 ? 255 : 256), turn, r)", "sum")], &[]);
    sandbox.json_on_ranks(2, "run k.json");
    let stored = npy::decode(&sandbox.read("r0.npy"));
    assert!(stored.iter().all(|word| [255, 256].contains(word)), "{stored:?}");
}

#[test]
fn what_no_merger_makes_up_for_is_said() {
    let (cases, causes): (Vec<_>, Vec<_>) = [
        ("atomic_inc(r); r[1] = 1", "both updates it and stores to it"),
        (
            "atomic_max(r, x); ((global uchar *)r)[4 + i / 24] = 1",
            "both updates its elements and stores to parts",
        ),
        ("atomic_min(r, x); atomic_max(r + 1, x)", "updates it in several ways"),
        ("if (i % 24 == 0) ((global uchar *)r)[i / 24] += x", "updates it in pieces of another size"),
        ("if (!(atomic_or(r, 1) & 1)) a[i] = 1", "uses what an atomic operation finds there"),
    ]
    .map(|(body, cause)| ((body, "max"), cause))
    .into_iter()
    .unzip();
    let sandbox = Sandbox::new();
    write_job(&sandbox, &cases, &[]);
    for mut ended in [sandbox.ok("check k.json"), sandbox.on_ranks(2, "run k.json").wait().exits(0)] {
        for (index, cause) in causes.iter().enumerate() {
            ended =
                ended.says(&format!("`r{index}` may differ from one process's: the kernel k{index} {cause}"));
        }
    }
}
