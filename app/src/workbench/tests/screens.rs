//! What the screens look like. Review a change with `cargo insta review`.

use clferry_engine::Scalar;
use clferry_engine::probe::{Curve, End, HostMemory, Point, Test, Unit};
use clferry_engine::workload::{BufferInfo, Statistics};
use clferry_sessions::{Drill, DrillKind, Event, Record};
use ratatui::style::Color;
use serde_json::json;

use super::synthetic::{START, Script, story};
use super::{after, at, frame, records, replaying, screen, watching};
use crate::workbench::app::App;
use crate::workbench::settings::{Glyphs, ThemeName};
use crate::workbench::task::{Message, Preview, Task};

/// Every screen and every dialog.
fn scenes() -> Vec<(&'static str, App)> {
    let keys = |keys| after(at(90.0, ""), keys);
    vec![
        ("empty", at(0.0, "")),
        ("runs", keys("")),
        ("runs_more", keys("\n")),
        ("runs_stalled", keys("jj\n\n")),
        ("runs_placed", choosing(keys(""))),
        ("runs_ranks", on_ranks(keys(""))),
        ("devices", keys("2")),
        ("checkpoints", previewing(keys("3\n"))),
        ("timeline", keys("4jj")),
        ("launcher", keys("n")),
        ("form", failing_to_build(keys("n/heat\n\n↓64"))),
        ("migrate", keys("m")),
        ("migrate_probed", after(probed(keys("")), "m")),
        ("probes", after(probed(keys("")), "6")),
        ("probes_compared", after(probed(keys("")), "6c\n")),
        ("restart", after(at(72.0, ""), "/heat\nr")),
        ("kill", keys("X")),
        ("export", keys("3w")),
        ("help", keys("?")),
        ("palette", keys(":re")),
        ("drill", in_a_drill(keys(""))),
        ("replay", after(replaying(&(story() + "{\"t\":1,\"event\":\"teleported\"}\n{\"t\"")), "]]]]]→")),
        ("ascii", at(90.0, "glyphs = \"ascii\"")),
    ]
}

fn previewing(mut app: App) -> App {
    let Some(Task::Preview(wanted)) = app.tasks.pop() else { panic!("no preview was asked for") };
    let value = |x: u32, y: u32| if (x, y) == (50, 9) { f64::NAN } else { f64::from(x * y) };
    let map: Vec<Vec<_>> = (0..64).map(|y| (0..64).map(|x| Some(value(x, y))).collect()).collect();
    let mut statistics = Statistics::new(Scalar::Double);
    map.iter().flatten().flatten().for_each(|value| statistics.update(&value.to_le_bytes()));
    let buffer =
        BufferInfo { name: "now".into(), scalar: Scalar::Double, shape: vec![64, 64], bytes: 64 * 64 * 8 };
    app.receive(Message::Previewed(
        wanted,
        Ok(Box::new(Preview { buffer, buffer_count: 2, statistics, map })),
    ));
    // Shades show in a snapshot, and colours do not.
    app.settings.theme = ThemeName::None;
    app
}

fn failing_to_build(mut app: App) -> App {
    let Some(Task::Check(job)) = app.tasks.pop() else { panic!("no check was asked for") };
    let diagnostics = "heat.cl:7:5: error: use of undeclared identifier 'nxt'\n    nxt[i] = sum;\n    ^";
    app.receive(Message::Checked(job, Err(diagnostics.into())));
    app
}

fn choosing(mut app: App) -> App {
    let mut script = Script::new();
    let estimate = |device, kernel_s: f64, transfer_s: f64, ahead_s: f64| json!({"device": device, "kernel_s": kernel_s, "transfer_s": transfer_s, "ahead_s": ahead_s});
    let measured = [estimate("gpu:0", 0.015, 0.0, 960.0), estimate("cl:0", 0.002, 6e-5, 150.0)];
    let untried = json!([{"device": "gpu:0", "kernel_s": 3.4e-4}, {"device": "cl:0"}, {"device": "cl:1"}]);
    for placed in [
        json!({"step": 2, "kernel": "step", "device": "cl:0", "grounds": "trial", "candidates": untried}),
        json!({"step": 1, "kernel": "reduce", "device": "cl:0", "grounds": "fastest", "candidates": measured}),
    ] {
        script.say(90.0, Some("heat"), "placed", placed);
    }
    app.absorb(&records(&script.text));
    app
}

fn on_ranks(mut app: App) -> App {
    let mut script = Script::new();
    let seats = [
        ("east", "n0", "gpu:0", 0.45),
        ("west", "n7", "cpu", 0.05),
        ("east", "n0", "cpu", 0.05),
        ("east", "n1", "gpu:0", 0.45),
    ];
    for t in [89.0, 90.0] {
        let rank = |(rank, (site, node, device, share))| {
            let (waits, sent) = (
                0.05 * f64::from(rank),
                json!({"between_nodes": 3e7 as u64, "between_sites": rank % 2 * 4_000_000}),
            );
            json!({
                "rank": rank, "site": site, "node": node, "device": device, "share": share,
                "compute_s": t * (1.0 - waits), "waiting_s": t * waits, "sent_bytes": sent,
            })
        };
        script.say(t, Some("heat"), "ranks", json!({"ranks": Vec::from_iter((0..).zip(seats).map(rank))}));
    }
    app.absorb(&records(&script.text));
    app
}

/// Twice, and the first time was slower.
fn probed(mut app: App) -> App {
    let ends = Vec::from_iter(app.session().devices.iter().take(2).map(|device| End::of(&device.info)));
    let mut curves = Vec::new();
    let mut add = |test, from: &End, to: Option<&End>, value: &dyn Fn(f64) -> f64| {
        for (taken, slowness) in [(START - 7200.0, 1.3), (START - 60.0, 1.0)] {
            let scale = if Test::unit(test) == Unit::Seconds { slowness } else { 1.0 / slowness };
            let point = |log: u32| Point::of_times(1 << log, vec![scale * value(f64::from(1 << log))]);
            let mut curve = Curve::new(test, from.clone(), (10..=28).step_by(2).map(point).collect());
            (curve.taken, curve.to, curve.memory) = (taken, to.cloned(), to.map(|_| HostMemory::Pinned));
            let levels = json!([{"name": "L1", "bytes": 1 << 16}, {"name": "L2", "bytes": 1 << 24}]);
            curve.levels =
                serde_json::from_value(if test == Test::GlobalLatency { levels } else { json!([]) }).unwrap();
            curves.push(Record::Watcher { t: START + 90.0, event: Event::Measured(curve) });
        }
    };
    for (own, other, speed) in [(&ends[0], &ends[1], 1.0), (&ends[1], &ends[0], 0.1)] {
        for (from, to, rate) in [(&End::host(), own, 5e10), (own, &End::host(), 3e10), (own, other, 1e10)] {
            add(Test::Latency, from, Some(to), &|bytes| 8e-6 + bytes / rate);
            add(Test::Bandwidth, from, Some(to), &|bytes| bytes / (2e-6 + bytes / rate));
        }
        add(Test::Migration, own, Some(other), &|_| 2e10);
        add(Test::GlobalLatency, own, None, &|bytes| {
            if bytes < 1e5 {
                2e-8
            } else if bytes < 2e7 {
                1.5e-7
            } else {
                3e-7
            }
        });
        add(Test::MemoryBandwidth, own, None, &|_| 4e12 * speed);
        add(Test::Arithmetic, own, None, &|_| 6e13 * speed * speed);
    }
    app.absorb(&curves);
    app
}

fn in_a_drill(mut app: App) -> App {
    let text = "gpu:0 is reclaimed in 30 s".into();
    let drill = Drill { kind: DrillKind::Incident, text, deadline: Some(START + 112.0), passed: None };
    app.absorb(&[Record::Watcher { t: START + 82.0, event: Event::Drill(drill) }]);
    app
}

#[test]
fn every_screen_matches_its_snapshots() {
    for (name, app) in scenes() {
        for (width, height) in [(80, 24), (160, 48)] {
            insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(format!("{name}_{width}x{height}"), screen(&app, width, height));
            });
        }
    }
}

#[test]
fn a_device_is_in_use_for_a_step_or_a_rank_and_a_dialog_owns_up_to_ranks() {
    let shows = |app, keys, words| {
        let screen = screen(&after(app, keys), 160, 48);
        assert!(screen.contains(words), "{screen}");
    };
    shows(at(90.0, ""), "2je", "This moves nbody, spmv.");
    shows(choosing(at(90.0, "")), "2je", "This moves heat, nbody, spmv.");

    let on_node = |seconds, node| {
        let (mut app, mut script) = (at(seconds, ""), Script::new());
        let ranks =
            json!([{"node": "node7", "device": "gpu:0"}, {"rank": 1, "node": node, "device": "cl:1"}]);
        script.say(seconds, Some("heat"), "ranks", json!({"ranks": ranks}));
        app.absorb(&records(&script.text));
        app
    };
    shows(on_node(90.0, "node7"), "2Ge", "This moves heat.");
    shows(on_node(90.0, "node8"), "2Ge", "No run is on it.");
    shows(on_node(90.0, "node8"), "m", "Migrate rank 0 of heat");
    shows(on_node(72.0, "node8"), "/heat\nr", "It goes on as one process.");
}

#[test]
fn a_finished_run_shows_its_rate() {
    let (mut app, mut script) = (at(90.0, ""), Script::new());
    let rate = json!({"name": "cells", "operations": 5e9, "elapsed_s": 2, "mop_per_s": 2500, "devices": []});
    let end =
        json!({"state": "finished", "device": "cpu", "elapsed_s": 3, "verified": true, "rates": [rate]});
    script.say(91.0, Some("heat"), "ended", end);
    app.absorb(&records(&script.text));
    let screen = screen(&app, 80, 24);
    assert!(screen.contains("heat finished on cpu in 3.00 s, output verified, 2500.00 Mop/s"), "{screen}");
}

#[test]
fn every_screen_draws_within_any_size() {
    for (name, app) in scenes() {
        let widths = [0, 1, 2, 3, 5, 9, 17, 26, 41, 63, 119, 120, 151];
        let sizes = widths
            .into_iter()
            .flat_map(|width| [0, 1, 3, 4, 5, 6, 8, 11, 16, 37].map(|height| (width, height)));
        for (width, height) in sizes.chain([(500, 140), (2000, 3), (4, 600)]) {
            let (buffer, targets) = frame(&app, width, height);
            let is_inside = |area| buffer.area.intersection(area) == area || area.is_empty();
            assert!(targets.iter().all(|(area, _)| is_inside(*area)), "{name} at {width}x{height}");
        }
    }
}

#[test]
fn ascii_has_a_stand_in_for_every_glyph() {
    for (name, mut app) in scenes() {
        let questions = screen(&app, 160, 48).matches('?').count();
        app.settings.glyphs = Glyphs::Ascii;
        let ascii = screen(&app, 160, 48);
        assert!(ascii.is_ascii() && ascii.matches('?').count() == questions, "{name}:\n{ascii}");
    }
}

#[test]
fn the_colourless_theme_has_no_colour() {
    for (name, mut app) in scenes() {
        app.settings.theme = ThemeName::None;
        let cells = frame(&app, 160, 48).0.content;
        assert!(cells.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)), "{name}");
    }
}

const ALL_OVER: [&str; 12] = ["", "\n", "\n\n", "2", "3", "4", "4\n", "m", "X", "3w", "3D", "2e"];

#[test]
fn names_cannot_steer_the_terminal() {
    let name = r"\u001b]0;x\u0007\u202e漢";
    let story = ["heat", "step", "now", "Example GPU", "node7", "request"]
        .iter()
        .fold(story(), |story, word| story.replace(&format!("\"{word}"), &format!("\"{name}{word}")));
    let records = records(&story);
    for keys in ALL_OVER {
        let screen = screen(&after(watching(&records, ""), keys), 160, 48);
        assert!(screen.contains("\\u{1b}]0;x") && !screen.contains(['\x1b', '\x07', '\u{202e}']), "{screen}");
    }
}

#[test]
fn absurd_figures_are_drawn_like_any_others() {
    let mut script = Script::new();
    script.started(0.0, "odd", "gpu:0", None);
    for (t, real, whole) in
        [(1.0, 1e308, u64::MAX), (-9.0, -1e308, 0), (2.0, 0.0, u64::MAX), (3.0, 5e-324, 1)]
    {
        let histogram = json!({"sum_ns": whole, "buckets": [[0, whole], [65535, whole]]});
        let tick = json!({
            "span_s": real, "progress": real, "launches": whole, "queue_depth": whole as u32,
            "kernels": {"": {"wait": histogram, "run": histogram}},
            "transfers": {"to_host": {"bytes": whole, "busy_s": real, "latency": histogram}},
        });
        script.say(t, Some("odd"), "tick", tick);
        let summary =
            json!({"id": whole, "created": real, "progress": real, "pause_s": real, "bytes": whole});
        script.say(t, Some("odd"), "checkpointed", json!({"checkpoint": summary}));
        script.say(t, None, "probed", json!({"device": "uuid-gpu:0", "to_device_s": real, "chase_s": -real}));
        script.say(
            t,
            None,
            "reading",
            json!({"device": "uuid-gpu:0", "load": real, "memory_used_bytes": whole}),
        );
        script.say(t, None, "drill", json!({"deadline": real}));
        let sent = json!({"between_nodes": whole, "between_sites": whole});
        let rank = json!({
            "rank": whole, "share": real, "held_bytes": whole, "compute_s": real, "waiting_s": real, "sent_bytes": sent,
        });
        script.say(t, Some("odd"), "ranks", json!({"ranks": [rank, rank]}));
        let records = records(&script.text);
        for keys in ALL_OVER {
            assert!(screen(&after(watching(&records, ""), keys), 160, 48).contains("clferry"));
        }
    }
}
