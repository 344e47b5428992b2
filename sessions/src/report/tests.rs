use serde_json::{Value, json};

use super::*;

const NAME: &str = "=cmd<script>\u{1b}[2J\u{9b}\",";

/// Ten seconds on a GPU, a migration, a kill and a restart, with `ticks` ticks in the last stint.
fn report(ticks: u32) -> Report {
    let device = |id: &str| json!({ "id": id, "uuid": id });
    // Bucket 2560 is 2^20 ns.
    let times = json!({ "run": { "sum_ns": 4_000_000, "buckets": [[2560, 4]] } });
    let tick = json!({ "event": "tick", "span_s": 1.0, "progress": 0.5, "queue_depth": 2, "kernels": { "<k>": times } });
    let mut events = vec![
        (0.0, json!({ "event": "started", "workload": "heat", "device": device("gpu:0") })),
        (1.0, tick.clone()),
        (
            5.0,
            json!({ "event": "checkpointed", "checkpoint": { "id": 1, "created": 1004.0, "pause_s": 0.25 } }),
        ),
        (
            10.0,
            json!({ "event": "migrated", "from": "gpu:0", "to": "cl:0", "pause_s": 0.5, "device": device("cl:0") }),
        ),
        (12.0, tick.clone()),
        (15.0, json!({ "event": "lost" })),
        (16.0, json!({ "event": "from_the_future" })),
        (20.0, json!({ "event": "started", "workload": "heat", "checkpoint": 1, "device": device("gpu:0") })),
    ];
    events.extend((1..=ticks).map(|index| (20.0 + f64::from(index), tick.clone())));
    let rate = json!({ "name": "<r>", "operations": 5e6, "elapsed_s": 2, "mop_per_s": 2.5, "devices": [] });
    let end = json!({ "event": "ended", "state": "finished", "verified": true, "rates": [rate] });
    events.push((21.0 + f64::from(ticks), end));

    let mut file = tempfile::NamedTempFile::new().unwrap();
    writeln!(file, "{}", json!({ "clferry_session": 1 })).unwrap();
    for (t, mut event) in events {
        (event["t"], event["run"]) = (json!(1000.0 + t), json!(NAME));
        file.write_all(format!("{event}\n").as_bytes()).unwrap();
    }
    Report::read(file.path()).unwrap()
}

fn written(report: &Report, format: Format) -> String {
    let mut out = Vec::new();
    report.write(format, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn the_summary_counts_what_happened_on_each_device() {
    let summary: Value = serde_json::from_str(&written(&report(2), Format::Json)).unwrap();
    let run = &summary["runs"][0];
    let fields = [
        "name",
        "state",
        "verified",
        "devices",
        "running_s",
        "checkpoints",
        "migrations",
        "restarts",
        "pause_s",
    ];
    assert_eq!(
        json!(fields.map(|field| &run[field])),
        json!([NAME, "finished", true, ["gpu:0", "cl:0"], 15.0, 1, 1, 1, 0.75])
    );
    let launches = [0, 1].map(|index| [&run["kernels"][index]["device"], &run["kernels"][index]["launches"]]);
    assert_eq!(json!(launches), json!([["cl:0", 4], ["gpu:0", 12]]));
    assert_eq!(run["kernels"][0]["execution"]["p50_s"], 0.001_048_576);
    assert_eq!(summary["skipped"], "skipped 1 unknown event (\"from_the_future\")");
}

#[test]
fn a_rate_is_in_every_format() {
    let report = report(2);
    for format in [Format::Text, Format::Json, Format::Csv, Format::Html, Format::Trace] {
        assert!(written(&report, format).contains("its output is verified; 2.50 Mop/s ("), "{format:?}");
    }
    assert!(written(&report, Format::Text).contains("\nrate      2.50 Mop/s (<r>)\n"));
    let summary: Value = serde_json::from_str(&written(&report, Format::Json)).unwrap();
    assert_eq!(summary["runs"][0]["rates"][0]["mop_per_s"], 2.5);
}

#[test]
fn a_name_stays_text_in_every_format() {
    let report = report(2);
    for format in [Format::Text, Format::Json, Format::Csv, Format::Html, Format::Trace] {
        assert!(!written(&report, format).contains(|c: char| c.is_control() && c != '\n'), "{format:?}");
    }
    let page = written(&report, Format::Html);
    assert!(page.contains("=cmd&lt;script&gt;") && !page.contains("<script") && !page.contains("<k>"));
    let table = written(&report, Format::Csv);
    let first = ::csv::Reader::from_reader(table.as_bytes()).into_records().next().unwrap().unwrap();
    assert_eq!(&first[3], "'=cmd<script>\\u{1b}[2J\\u{9b}\",");
}

#[test]
fn the_trace_has_a_slice_for_each_stint_and_pause() {
    let trace: Value = serde_json::from_str(&written(&report(2), Format::Trace)).unwrap();
    let slices = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
    let slices: Vec<_> = slices.map(|slice| [&slice["name"], &slice["ts"], &slice["dur"]]).collect();
    assert_eq!(
        json!(slices),
        json!([
            ["running", 0, 10_000_000],
            ["running", 20_000_000, 3_000_000],
            ["running", 10_000_000, 2_000_000],
            ["checkpoint 1", 3_750_000, 250_000],
            ["migration from gpu:0 to cl:0", 9_500_000, 500_000],
        ])
    );
}

#[test]
fn a_long_session_keeps_every_sample_and_a_small_page() {
    let report = report(5000);
    assert_eq!(written(&report, Format::Csv).matches(",sample,").count(), 5002);
    assert!(written(&report, Format::Html).len() < 100_000);
}
