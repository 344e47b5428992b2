//! `probe` under `mpirun`. How close its latency comes is for `engine/cluster/benches/netpipe.py`.

use serde_json::{Value, json};

use super::{BRISK, says_once};
use crate::support::Sandbox;

const SMALL: &str = "--max-size 64KiB";

/// Such as `within_node latency 0 cl:0 1 cl:1 pinned`, for each curve between ranks.
fn links(probe: &Value) -> Vec<String> {
    let curves = probe["curves"].as_array().unwrap().iter().filter(|curve| !curve["distance"].is_null());
    let subject = |curve: &Value| {
        let fields = "/distance /test /from/rank/number /from/id /to/rank/number /to/id /memory".split(' ');
        Vec::from_iter(fields.map(|field| curve.pointer(field).unwrap().to_string()))
            .join(" ")
            .replace('"', "")
    };
    curves.map(subject).collect()
}

#[test]
fn the_ranks_take_one_probe_which_every_format_shows() {
    let sandbox = Sandbox::new();
    let line =
        format!("clferry --json probe -d cl:0 {SMALL} --only latency,bandwidth,bidirectional_bandwidth");
    let probe = sandbox.mpirun(&format!("-n 2 {line}")).wait().exits(0).json();
    let expected = ["0 host 1 host pageable", "0 cl:0 1 cl:1 pinned"].map(|ends| {
        ["latency", "bandwidth", "bidirectional_bandwidth"].map(|test| format!("within_node {test} {ends}"))
    });
    assert_eq!(links(&probe), expected.as_flattened());
    assert_eq!((&probe["ranks"], &probe["curves"][0]["to"]["id"]), (&json!(2), &json!("cl:0")));
    for curve in probe["curves"].as_array().unwrap() {
        let points = curve["points"].as_array().unwrap();
        assert_eq!([&points[0]["bytes"], &points[points.len() - 1]["bytes"]], [1, 65536]);
        assert!(points.iter().all(|it| it["samples"].as_u64() >= Some(3) && it["p50"].as_f64() > Some(0.0)));
    }
    assert_eq!(sandbox.json("probe --list").as_array().unwrap().len(), 1);

    let (node, shown) = (probe["host"].as_str().unwrap(), sandbox.mpirun("-n 2 clferry probe --show").wait());
    let pair = format!("within a node: rank 0 on {node} and rank 1 on {node}\n");
    says_once(&shown, &pair);
    let shown = shown.exits(0).says("with 2 ranks").says("rank 0 cl:0 <-> rank 1 cl:1").stdout;
    let matrix = shown.split("latency to").nth(1).unwrap();
    let from_host = Vec::from_iter(matrix.lines().nth(1).unwrap().split_whitespace().take(2));
    assert_eq!(from_host, ["host", "-"], "the host's link with itself is not that of two ranks");
    sandbox
        .ok("probe --show --format osu")
        .says(&format!("# rank 0 host -> rank 1 host, pageable\n# {pair}"));
    sandbox.ok("probe --show --format csv").says(&format!(",within_node,0,{node},1,{node}\n"));

    sandbox.write("same.json", probe.to_string());
    let compared = sandbox.ok("probe --show --compare same.json").stdout;
    let rows = Vec::from_iter(compared.lines().filter(|row| row.contains("> rank 1")));
    assert!(rows.len() == 6 && rows.iter().all(|row| row.ends_with("+0%")), "{compared}");
}

#[test]
fn a_pair_may_do_without_rank_0_and_a_missing_device_is_named() {
    let sandbox = Sandbox::new();
    let line = format!("clferry --json probe --ranks-only -d cl:1 --only latency {SMALL}");
    let (east, west) = ("env CLFERRY_SITE=east", "env CLFERRY_SITE=west");
    let apps = format!("-n 1 {east} {line} : -n 1 {west} {line} : -n 1 {west} POCL_DEVICES=pthread {line}");
    let ended = sandbox.mpirun(&format!("{BRISK} {apps}")).wait().exits(1);
    let probe = ended.json();
    let expected = [
        "within_node latency 1 host 2 host pageable",
        "between_sites latency 0 host 1 host pageable",
        "between_sites latency 0 cl:1 1 cl:0 pinned",
    ];
    assert_eq!(links(&probe), expected);
    assert_eq!(probe["curves"].as_array().unwrap().len(), expected.len());
    assert_eq!(probe["curves"][1]["to"]["rank"]["site"], "west");
    says_once(&ended, "error: cl:1 buffers within a node: rank 2 on ");
    assert!(probe["problems"][0].as_str().unwrap().contains("there is no device \"cl:1\" here"), "{ended}");
}

#[test]
fn a_bad_option_on_any_rank_ends_all_with_one_message() {
    let sandbox = Sandbox::new();
    let cases = [
        ("-n 2 clferry probe --max-size 1", "it is a size from"),
        ("-n 2 clferry probe -d nothing", "there is no device"),
        ("-n 1 clferry probe : -n 1 clferry probe --bogus", "rank 1: unexpected argument '--bogus'"),
        ("-n 1 clferry probe --list : -n 1 clferry probe", "rank 1 has other options than rank 0"),
    ];
    for (line, words) in cases {
        let ended = sandbox.mpirun(&format!("{BRISK} {line}")).wait().exits(2);
        says_once(&ended, words);
        says_once(&ended, "error:");
    }
    sandbox.run("probe --ranks-only").exits(2).says("needs two ranks or more");
    assert_eq!(sandbox.json("probe --list"), json!([]));
}
