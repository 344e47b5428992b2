//! Made-up sessions, written as the JSON that files hold. No device produced these figures.

use serde_json::{Value, json};

/// 2026-01-01 12:00:00 UTC.
pub const START: f64 = 1_767_268_800.0;
pub const HEADER: &str = "{\"clferry_session\":1}\n";
pub const TICK_S: f64 = 0.25;
const MIB: u64 = 1 << 20;

pub fn device(id: &str) -> Value {
    let (kind, name, mebibytes, units) = match id {
        "gpu:0" => ("gpu", "Example GPU 80GB", 81_920, 132),
        "cl:0" => ("other", "Example CPU, 16 cores", 32_768, 16),
        _ => ("other", "Example small accelerator", 32, 4),
    };
    json!({
        "id": id, "uuid": format!("uuid-{id}"), "kind": kind, "name": name, "memory_bytes": mebibytes * MIB,
        "platform": "Example OpenCL", "driver": "1.0", "compute_units": units, "clock_mhz": 1980,
        "max_buffer_bytes": mebibytes * MIB, "local_memory_bytes": 49_152, "max_constant_bytes": 65_536,
        "max_group_size": 1024, "max_group_extent": [1024, 1024, 64], "doubles": id != "cl:1", "host_memory": id == "cl:0",
    })
}

/// Writes a session line by line. Times are seconds after [`START`].
pub struct Script {
    pub text: String,
    noise: u64,
}

impl Default for Script {
    fn default() -> Self {
        Self::new()
    }
}

impl Script {
    pub fn new() -> Self {
        Self { text: HEADER.into(), noise: 1 }
    }

    pub fn say(&mut self, t: f64, run: Option<&str>, event: &str, fields: Value) {
        let mut line = json!({"t": START + t, "run": run, "event": event});
        if let (Some(line), Value::Object(fields)) = (line.as_object_mut(), fields) {
            line.extend(fields);
            line.retain(|_, value| !value.is_null());
        }
        self.text += &format!("{line}\n");
    }

    pub fn started(&mut self, t: f64, run: &str, on: &str, checkpoint: Option<u64>) {
        let buffer = |name| json!({"name": name, "type": "float", "shape": [4096, 4096], "bytes": 64 * MIB});
        let start = json!({
            "workload": run, "params": {"n": 4096, "launches": 200_000}, "device": device(on), "host": "node7",
            "pid": 4242, "checkpoint": checkpoint, "progress": 0.0, "buffers": [buffer("now"), buffer("next")],
            "needs": {"memory_bytes": 128 * MIB, "buffer_bytes": 64 * MIB, "group_size": 256},
        });
        self.say(t, Some(run), "started", start);
    }

    /// The work of one tick, in launches of about `kernel_s`.
    pub fn tick(&mut self, t: f64, run: &str, progress: f64, kernel_s: f64) {
        let launches = (TICK_S / kernel_s) as u64;
        let mut times = |seconds, count| json!({"wait": self.histogram(seconds * 9.0, count), "run": self.histogram(seconds, count)});
        let kernels = json!({"step": times(kernel_s, launches), "reduce": times(kernel_s / 3.0, 1)});
        let tick = json!({
            "span_s": TICK_S, "progress": progress, "launches": (progress * 200_000.0) as u64, "kernel": "step",
            "queue_depth": 8 + self.draw(4), "kernels": kernels,
            "transfers": {"to_host": {"bytes": 2 * MIB, "busy_s": 5e-5, "latency": self.histogram(6e-5, 20)}},
        });
        self.say(t, Some(run), "tick", tick);
    }

    pub fn checkpointed(&mut self, t: f64, run: &str, on: &str, id: u64, progress: f64) {
        let summary = json!({
            "id": id, "workload": run, "device": on, "created": START + t, "progress": progress, "pause_s": 0.0042,
            "bytes": 128 * MIB, "stored_bytes": 97 * MIB, "reason": "request",
        });
        self.say(t, Some(run), "checkpointed", json!({"checkpoint": summary}));
    }

    fn migrated(&mut self, t: f64, run: &str, from: &str, to: &str) {
        let migration =
            json!({"from": from, "to": to, "pause_s": 0.031, "bytes": 128 * MIB, "device": device(to)});
        self.say(t, Some(run), "migrated", migration);
    }

    fn sense(&mut self, t: f64, load: f64) {
        let reading = json!({
            "device": "uuid-gpu:0", "memory_used_bytes": 911 * MIB, "load": load - self.draw(8) as f64 / 100.0,
            "temperature_c": 61, "power_w": 412, "power_limit_w": 700,
        });
        self.say(t, None, "reading", reading);
        for (uuid, scale) in [("uuid-gpu:0", 1.0), ("uuid-cl:0", 0.3)] {
            let mut near = |seconds: f64| seconds * scale * (1.0 + self.draw(30) as f64 / 100.0);
            let sample = json!({"device": uuid, "to_device_s": near(9e-6), "to_host_s": near(1.4e-5), "chase_s": near(3e-7)});
            self.say(t, None, "probed", sample);
        }
    }

    /// Mostly near `seconds`, with a tail.
    fn histogram(&mut self, seconds: f64, count: u64) -> Value {
        let centre = ((seconds * 1e9).log2() * 8.0).round() as u64 + self.draw(2);
        let shares = [(0, 15), (1, 50), (2, 25), (3 + self.draw(2), 8), (5 + self.draw(6), 2)];
        let buckets = shares.map(|(step, share)| ((centre + step - 1) * 16, (count * share + 50) / 100));
        let buckets: Vec<_> = buckets.into_iter().filter(|(_, count)| *count > 0).collect();
        json!({"sum_ns": (seconds * 1e9) as u64 * count, "buckets": buckets})
    }

    fn draw(&mut self, below: u64) -> u64 {
        self.noise =
            self.noise.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.noise >> 33) % below
    }
}

/// Ninety seconds of a workbench. `heat` is checkpointed, moved to the CPU and back, killed and restarted;
/// `sgemm` finishes; `nbody` is paused; `spmv` stops making progress.
pub fn story() -> String {
    let mut script = Script::new();
    script.say(0.0, None, "opened", json!({"host": "node7"}));
    script.say(0.0, None, "devices", json!({"devices": (["gpu:0", "cl:0", "cl:1"].map(device))}));
    for (run, on) in [("heat", "gpu:0"), ("sgemm", "gpu:0"), ("nbody", "cl:0"), ("spmv", "cl:0")] {
        script.started(0.5, run, on, None);
    }
    for step in 4..=360 {
        let t = f64::from(step) * TICK_S;
        let progress = t / 150.0;
        match step {
            80 => script.checkpointed(t, "heat", "gpu:0", 1, progress),
            100 => script.say(
                t,
                Some("sgemm"),
                "ended",
                json!({"state": "finished", "device": "gpu:0", "elapsed_s": 25, "progress": 1, "verified": true}),
            ),
            160 => script.migrated(t, "heat", "gpu:0", "cl:0"),
            200 => script.say(t, Some("nbody"), "paused", json!({})),
            220 => script.migrated(t, "heat", "cl:0", "gpu:0"),
            260 => script.checkpointed(t, "heat", "gpu:0", 2, progress),
            284 => script.say(t, Some("heat"), "lost", json!({})),
            300 => script.started(t, "heat", "gpu:0", Some(2)),
            _ => {}
        }
        let on_cpu = (160..220).contains(&step);
        for (run, is_working, progress, kernel_s) in [
            ("heat", !(281..=300).contains(&step), progress, if on_cpu { 4e-3 } else { 3e-4 }),
            ("sgemm", step < 100, t / 25.0, 2e-3),
            ("nbody", step < 200, t / 400.0, 1e-2),
            ("spmv", step < 240, t / 80.0, 5e-3),
        ] {
            if is_working {
                script.tick(t, run, progress, kernel_s);
            }
        }
        if step % 4 == 0 {
            script.sense(t, if on_cpu { 0.08 } else { 0.98 });
        }
    }
    script.text
}
