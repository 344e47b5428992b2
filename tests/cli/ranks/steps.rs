//! Distributed buffers and the steps on them give what one process gives.

use serde_json::{Value, json};

use super::{BRISK, column, says_once};
use crate::npy;
use crate::support::Sandbox;

const HEAT: &str = "--set n=192 --set launches=40";

const SOURCE: &str = "
kernel void blur(global const uint *from, global uint *to, uint columns) {
    size_t at = get_global_id(1) * columns + get_global_id(0);
    to[at] = from[at - 2 * columns] + 3 * from[at + 2 * columns] + get_global_size(1) + get_global_offset(1);
}
kernel void groups(global uint *to, uint count) {
    if (get_global_id(0) < count) to[get_global_id(0)] += get_group_id(0) * get_num_groups(0);
}
kernel void survey(global const uint *from, global uint *sum, global uint *least, global int *most) {
    uint value = from[get_global_id(0)];
    atomic_add(sum + value % 3, value);
    atomic_min(least, value);
    atomic_max(most, (int)value);
}
kernel void mirror(global const uint *whole, global uint *to) {
    to[get_global_id(0)] = whole[get_global_size(0) - 1 - get_global_id(0)];
}
kernel void collatz(global uint *lengths) {
    uint length = 0;
    for (ulong x = get_global_id(0) + 1; x > 1; length++) x = x % 2 ? 3 * x + 1 : x / 2;
    lengths[get_global_id(0)] += length;
}
kernel void above(global const uint *from, global uint *sum, global int *most) {
    if (from[get_global_id(0)] > sum[3]) atomic_inc(sum + 2);
    atomic_max(most + 1, most[0] - (int)get_global_id(0));
}
kernel void odd_rows(global uint *grid, uint columns) {
    size_t row = get_global_id(1), at = row * columns + get_global_id(0);
    if (row % 2 && row + 1 < get_global_size(1)) grid[at] += grid[at - columns] ^ grid[at + columns];
}
kernel void list(global uint *order, global uint *count) { order[atomic_inc(count)] = get_global_id(0); }
kernel void visit(global const uint *order, global uint *sum) { atomic_add(sum, order[get_global_id(0)]); }
kernel void pick(global const uint *from, global uint *to, uint at) { if (get_global_id(0) == at) to[0] = at + 5; }
kernel void flag(global const uint *from, global uint *to) { to[1] = 1; }
kernel void reset(global const uint *from, global int *to) { if (get_global_id(0) == 0) to[0] = 0; }
kernel void highest(global const uint *from, global int *to, int less) { atomic_max(to, (int)get_global_id(0) - less); }
kernel void peek(global uint *to, global int *from) { to[get_global_id(0)] = atomic_or(from, 0); }
uint count_up(volatile global uint *counter) {
    uint seen = *counter, expected;
    do { expected = seen; seen = atomic_cmpxchg(counter, expected, expected + 1); } while (seen != expected);
    return seen;
}
kernel void count(global const uint *from, global uint *counter) { count_up(counter); }
kernel void queue(global uint *to, global uint *counter) { to[get_global_id(0)] = count_up(counter); }
kernel void claim(global uint *to, global uint *word) { if (!atomic_cmpxchg(word, 0, 1)) to[get_global_id(0)] = 1; }
kernel void admit(global uint *to, volatile global uint *seats) {
    for (uint taken = *seats; taken < 50; taken = *seats)
        if (atomic_cmpxchg(seats, taken, taken + 1) == taken) { to[get_global_id(0)] = 1; break; }
}
kernel void guess(global uint *to, global uint *counter) {
    uint next = 0;
    while (atomic_cmpxchg(counter, next, next + 1) != next) next++;
    to[get_global_id(0)] = next;
}
kernel void insert(global uint *from, global uint *table) {
    for (uint at = from[get_global_id(0)] % 2; atomic_cmpxchg(table + at, 0, 1); at++);
}
kernel void bytes(global const uint *from, global uint *to) { ((global uchar *)to)[8 + get_global_id(0) / 50] = 1; }
kernel void vector(global const uint *from, global uint *to) { vstore2((uint2)(7, 300), 2, to); }
kernel void bump(global uint *to) { to[get_global_id(0)] += 1; }
";

/// Every kind of step, on sizes that divide badly.
fn workload() -> Value {
    let saved = |name: &str, mut buffer: Value| {
        buffer["type"] = json!(if name == "most" { "int" } else { "uint" });
        buffer["save"] = json!(format!("{name}.npy"));
        (name.to_owned(), buffer)
    };
    let grid = json!({"shape": [18, 6], "distributed": true, "ghosts": 2});
    let buffers = [
        saved("a", json!({"from": "start.npy", "shape": [18, 6], "distributed": true, "ghosts": 2})),
        saved("b", grid),
        saved("turned", json!({"shape": [6, 18], "distributed": true})),
        saved("flat", json!({"count": 108, "distributed": true})),
        saved("whole", json!({"count": 108})),
        saved("sum", json!({"count": 4})),
        saved("least", json!({"count": 1})),
        saved("most", json!({"count": 2})),
        saved("lengths", json!({"count": 1000})),
        saved("turns", json!({"count": 6, "distributed": true})),
        ("order".into(), json!({"type": "uint", "count": 6000})),
        saved("listed", json!({"count": 1})),
    ];
    let blur = json!({"kernel": "blur", "global": [6, 14], "local": [3, 7], "offset": [0, 2], "args": ["a", "b", 6]});
    json!({
        "source": "all.cl",
        "buffers": serde_json::Map::from_iter(buffers),
        "steps": [
            {"fill": "sum", "value": 1 << 30},
            // Each rank's own list would be in another order.
            {"kernel": "list", "global": [6000], "local": [4], "args": ["order", "listed"]},
            {"kernel": "visit", "global": [6000], "args": ["order", "sum"], "shared": true},
            {"fill": "least", "value": u32::MAX},
            {"repeat": 10, "steps": [
                blur, {"swap": ["a", "b"]}, {"exchange": ["a"]},
                // Stale ghosts are brought up to date also without a step.
                blur, {"swap": ["a", "b"]}, blur,
                {"kernel": "odd_rows", "global": [6, 18], "args": ["b", 6]},
                {"transpose": "b", "to": "turned"},
                {"copy": "turned", "to": "flat"},
                {"kernel": "groups", "global": ["roundup(108, 216)"], "local": [6], "args": ["flat", 108]},
                {"kernel": "survey", "global": [108], "args": ["flat", "sum", "least", "most"]},
                {"kernel": "above", "global": [108], "args": ["flat", "sum", "most"]},
                {"copy": "flat", "to": "whole"},
                {"kernel": "mirror", "global": [108], "args": ["whole", "flat"]},
                {"kernel": "bump", "global": [108], "args": ["whole"]},
                {"copy": "whole", "to": "a"},
                {"kernel": "collatz", "global": [1000], "local": [10], "args": ["lengths"], "shared": true},
            ]},
            {"reduce": "sum", "with": "sum"},
            {"reduce": "least", "with": "min"},
            {"reduce": "lengths", "with": "sum"},
            {"repeat": 9, "until": "turns[5] + least[0] - least[0] >= 4", "steps": [
                {"kernel": "bump", "global": [6], "args": ["turns"]},
            ]},
            {"reduce": "most", "with": "max"},
        ],
    })
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("all.cl", SOURCE);
    sandbox.write("all.json", workload().to_string());
    sandbox.write("start.npy", npy::encode(&Vec::from_iter((0..108).map(crate::churn::mix32))));
    sandbox
}

fn outputs(sandbox: &Sandbox, folder: &str) -> Vec<(String, Vec<u32>)> {
    let read = |name: &String| (name.clone(), npy::decode(&sandbox.read(&format!("{folder}/{name}.npy"))));
    workload()["buffers"].as_object().unwrap().keys().filter(|name| *name != "order").map(read).collect()
}

#[test]
fn heat_has_the_same_bits_on_any_number_of_ranks() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("run heat {HEAT} --out alone"));
    for ranks in 1..=4 {
        let outcome = sandbox.json_on_ranks(ranks, &format!("run heat-cluster {HEAT} --out {ranks}"));
        assert_eq!(column(&outcome, "/rank").len(), if ranks == 1 { 0 } else { ranks });
        if ranks > 1 {
            let held: u64 = column(&outcome, "/held_bytes").iter().filter_map(Value::as_u64).sum();
            assert_eq!(held, 2 * 4 * 192 * (192 + 2 * (ranks as u64 - 1)), "two plates with their ghosts");
        }
        assert!(sandbox.read(&format!("{ranks}/now.npy")) == sandbox.read("alone/now.npy"), "on {ranks}");
    }
}

#[test]
fn is_and_ft_verify_on_two_and_four_ranks() {
    let sandbox = Sandbox::new();
    for (name, ranks, class) in [("is", 2, "S"), ("is", 4, "W"), ("ft", 2, "W"), ("ft", 4, "S")] {
        let outcome = sandbox.json_on_ranks(ranks, &format!("run npb-{name} --set class={class}"));
        assert_eq!((&outcome["verified"], column(&outcome, "/share").len()), (&json!(true), ranks));
        assert!(outcome["rates"][0]["mop_per_s"].as_f64() > Some(0.0));
    }
}

#[test]
fn every_kind_of_step_gives_what_one_process_gives() {
    let sandbox = sandbox();
    sandbox.ok("check all.json");
    sandbox.ok("run all.json --out alone");
    let alone = outputs(&sandbox, "alone");
    assert_eq!((alone[8].1[26], &alone[9].1), (10 * 111, &vec![4; 6]));
    assert_eq!(alone[2].1[18 * 4 + 5], alone[1].1[6 * 5 + 4]);

    let outcome = sandbox.json_on_ranks(3, "run all.json --out mixed -d cpu -d cl");
    assert_eq!(column(&outcome, "/device"), ["cpu", "cl:0", "cpu"]);
    assert_eq!(outputs(&sandbox, "mixed"), alone);
    sandbox.on_ranks(7, "run all.json --out crowd").wait().exits(0).says("only 6 of 7 ranks have a block");
    assert_eq!(outputs(&sandbox, "crowd"), alone);
}

#[test]
fn what_ranks_store_in_a_reduced_buffer_is_not_added_up_or_outbid() {
    let sandbox = sandbox();
    let over = |kernel: &str, args: Value| json!({"kernel": kernel, "global": [100], "args": args});
    let job = json!({
        "source": "all.cl",
        "buffers": {
            "a": {"type": "uint", "count": 100, "distributed": true, "save": "a.npy"},
            "sum": {"type": "uint", "count": 6, "save": "sum.npy"},
            "most": {"type": "int", "count": 1},
        },
        "steps": [
            over("pick", json!(["a", "sum", 0])),
            over("pick", json!(["a", "sum", 99])),
            over("flag", json!(["a", "sum"])),
            over("bytes", json!(["a", "sum"])),
            over("vector", json!(["a", "sum"])),
            over("count", json!(["a", "sum"])),
            over("highest", json!(["a", "most", 0])),
            over("reset", json!(["a", "most"])),
            over("highest", json!(["a", "most", 80])),
            over("peek", json!(["a", "most"])),
            {"reduce": "sum", "with": "sum"},
            {"reduce": "most", "with": "max"},
        ],
    });
    sandbox.write("all.json", job.to_string());
    sandbox.json_on_ranks(3, "run all.json");
    assert_eq!(
        ["sum.npy", "a.npy"].map(|name| npy::decode(&sandbox.read(name))),
        [vec![204, 1, 257, 0, 7, 300], vec![19; 100]]
    );
}

#[test]
fn one_process_runs_a_flat_launch_whose_rows_are_unclear() {
    let sandbox = sandbox();
    for (rows, words) in [(6, "which ids lie over which rows"), (7, "do not span the 7 rows")] {
        let buffers =
            json!({"a": {"type": "uint", "shape": [rows, 6], "distributed": true, "save": "a.npy"}});
        let inner = 6 * (rows - 2);
        let steps = json!([{"kernel": "bump", "global": [inner], "offset": [6], "args": ["a"]}]);
        sandbox
            .write("all.json", json!({"source": "all.cl", "buffers": buffers, "steps": steps}).to_string());
        sandbox.ok("run all.json");
        assert_eq!(npy::decode(&sandbox.read("a.npy")), [vec![0; 6], vec![1; inner], vec![0; 6]].concat());
        sandbox.on_ranks(2, "run all.json").wait().exits(2).says(words);
    }
}

#[test]
fn uneven_blocks_are_transposed_in_several_rounds() {
    let (sandbox, [rows, columns]) = (Sandbox::new(), [3 * 700, 3 * 1001]);
    let buffers = json!({
        "a": {"type": "uint", "shape": [rows, columns], "distributed": true, "ghosts": 1},
        "b": {"type": "uint", "shape": [columns, rows], "distributed": true, "ghosts": 2, "save": "b.npy"},
    });
    let steps =
        json!([{"kernel": "k", "global": [rows * columns], "args": ["a"]}, {"transpose": "a", "to": "b"}]);
    sandbox.write("k.cl", "kernel void k(global uint *a) { a[get_global_id(0)] = get_global_id(0); }");
    sandbox.write("k.json", json!({"source": "k.cl", "buffers": buffers, "steps": steps}).to_string());
    // So a long message needs its sender to poll.
    let line = "--mca btl_vader_single_copy_mechanism none -n 2 clferry --json run k.json";
    let outcome = sandbox.mpirun(line).wait().exits(0).json();
    assert_ne!(column(&outcome, "/share"), [0.5, 0.5]);
    let wanted = (0..rows * columns).map(|at| at % rows * columns + at / rows);
    assert!(npy::decode(&sandbox.read("b.npy")).into_iter().eq(wanted));
}

#[test]
fn a_checkpoint_amid_a_sum_counts_every_contribution_once() {
    let sandbox = sandbox();
    let mut endless = workload();
    endless["steps"].as_array_mut().unwrap().retain(|step| step["until"].is_null());
    sandbox.write("all.json", endless.to_string());
    sandbox.ok("run all.json --out alone");
    let mut line = "run all.json --out ranks -n r --paused";
    for (ranks, mark) in [(3, 0.3), (2, 0.6)] {
        let job = sandbox.on_ranks(ranks, line);
        sandbox.lead_to("r", mark);
        sandbox.ok("stop r");
        job.wait().exits(75);
        line = "restart r --paused";
    }
    sandbox.ok("restart r");
    assert_eq!(outputs(&sandbox, "ranks"), outputs(&sandbox, "alone"));
}

#[test]
fn blocks_in_the_order_of_the_sites_send_less_between_them() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("CLFERRY_BALANCE", "off");
    let between_sites = |blocks: &str| {
        let rank = |site| {
            format!(
                "-n 1 env CLFERRY_SITE={site} CLFERRY_BLOCKS={blocks} clferry --json run heat-cluster {HEAT}"
            )
        };
        let apps = ["east", "west", "east", "west"].map(rank).join(" : ");
        let outcome = sandbox
            .mpirun(&format!("--mca btl self,tcp --mca btl_tcp_if_include lo {apps}"))
            .wait()
            .exits(0)
            .json();
        assert_eq!(column(&outcome, "/site"), ["east", "west", "east", "west"]);
        column(&outcome, "/sent_bytes/between_sites").iter().filter_map(Value::as_u64).sum::<u64>()
    };
    // Each cut between the sites carries a row each way in every turn.
    let cuts = ["", "by-rank"].map(|blocks| between_sites(blocks) / (2 * 40 * 192 * 4));
    assert_eq!(cuts, [1, 3]);
}

#[test]
fn what_ranks_could_not_run_is_refused_with_its_place() {
    let sandbox = sandbox();
    let cases = [
        (json!({"exchange": "flat"}), "`flat` has no ghosts"),
        (json!({"reduce": "flat", "with": "sum"}), "`flat` is distributed"),
        (json!({"reduce": "sum", "with": "max"}), "in another way"),
        (json!({"reduce": "sum", "with": "mean"}), "`sum`, `min` or `max`"),
        (json!({"swap": ["flat", "whole"]}), "not distributed alike"),
        (json!({"transpose": "a", "to": "b"}), "the shape [6, 18]"),
        (json!({"kernel": "bump", "global": [5], "args": ["flat"]}), "do not span the 108 rows"),
        (
            json!({"kernel": "bump", "global": [108], "args": ["flat"], "shared": true}),
            "cannot be distributed",
        ),
        (json!({"kernel": "bump", "global": [108], "args": ["whole"], "on": "cpu"}), "no `on`"),
        (json!({"kernel": "list", "global": [108], "args": ["flat", "sum"]}), "draw the same numbers"),
        (json!({"kernel": "claim", "global": [108], "args": ["flat", "sum"]}), "draw the same numbers"),
        (json!({"kernel": "guess", "global": [108], "args": ["flat", "sum"]}), "draw the same numbers"),
        (json!({"kernel": "insert", "global": [108], "args": ["flat", "sum"]}), "draw the same numbers"),
        (json!({"kernel": "admit", "global": [108], "args": ["flat", "sum"]}), "draw the same numbers"),
        (
            json!({"kernel": "bump", "global": [84], "offset": [6], "args": ["a"]}),
            "which ids lie over which rows",
        ),
        (json!({"kernel": "queue", "global": [108], "args": ["flat", "sum"]}), "draw the same numbers"),
        (json!({"kernel": "mirror", "global": [108], "args": ["flat", "whole"]}), "its own `whole`"),
    ];
    for (step, words) in cases {
        let mut bad = workload();
        bad["steps"].as_array_mut().unwrap().push(step);
        sandbox.write("bad.json", format!("{bad:#}"));
        sandbox.run("check bad.json").exits(2).says(words).says("bad.json:");
    }
    says_once(&sandbox.on_ranks(3, "run bad.json").wait().exits(2), "error: each rank would write");
    says_once(&sandbox.on_ranks(2, "run all.json --detach").wait().exits(2), "error: under MPI");
    let apps = "-n 1 clferry run all.json : -n 1 clferry run all.json -d gpu";
    sandbox.mpirun(&format!("{BRISK} {apps}")).wait().exits(1).says("rank 1 has failed: there is no device");
    assert_eq!(sandbox.json("ps"), json!([]));
}

#[test]
fn a_job_that_cannot_be_divided_is_still_one_run() {
    let sandbox = Sandbox::new();
    let ended = sandbox.on_ranks(2, &format!("run heat {HEAT}")).wait().exits(0).says("only rank 0 works");
    assert_eq!(
        (&ended.json()["state"], sandbox.json("ps").as_array().unwrap().len()),
        (&json!("finished"), 1)
    );
}
