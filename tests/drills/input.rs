//! Drill files as users save them, and bad ones.

use serde_json::json;

use crate::fixtures::{assert_clean, drill, mix, sandbox, write_drill};

#[test]
fn a_file_from_windows_finds_its_workload_beside_it() {
    let sandbox = sandbox();
    let text = "\u{feff}{\r\n  // Weekly.\r\n  \"workload\": \"../mix.json\",\r\n  \
                \"steps\": [{\"at\": \"20 %\", \"do\": \"checkpoint\"},],\r\n}\r\n";
    sandbox.write("mes données/été.json", text);
    sandbox.ok("drill 'mes données/été.json'").says("drill été passed");
}

#[test]
fn an_absent_device_is_an_error_before_anything_runs() {
    let sandbox = sandbox();
    // A run would fail on this, with another message.
    sandbox.write("kernels.cl", "broken");
    for keys in [
        json!({"device": "ve:7", "steps": [{"do": "checkpoint"}]}),
        json!({"steps": [{"do": "stop"}, {"do": "restart", "on": "ve:7"}]}),
        json!({"steps": [{"do": "lose", "device": "ve:7"}]}),
    ] {
        drill(&sandbox, keys).exits(2).says("d.json:1:").says("there is no device \"ve:7\" here; present: ");
    }
    sandbox.remove_drivers();
    sandbox.ok("evacuate ve:emu");
    drill(&sandbox, json!({"steps": [{"do": "migrate", "to": "spare"}]})).exits(2).says("no spare device");
    assert_clean(&sandbox);
}

#[test]
fn a_workload_that_cannot_serve_is_named_with_its_cause() {
    let (sandbox, steps) = (sandbox(), json!({"steps": [{"do": "checkpoint"}]}));
    let mut workload = mix();
    workload["checks"] = json!([{"buffer": "state", "sum": 1}]);
    sandbox.write("mix.json", workload.to_string());
    drill(&sandbox, steps.clone()).exits(1).says("mix does not finish even when it is left alone");

    workload = mix();
    workload["buffers"]["state"] = json!({"type": "uint", "count": 64});
    sandbox.write("mix.json", workload.to_string());
    drill(&sandbox, steps.clone()).exits(2).says("mix saves no buffer");

    sandbox.write("kernels.cl", "kernel void stir(global uint *state) { undeclared; }");
    drill(&sandbox, steps).exits(2).says("mix cannot start on cpu").says("undeclared");
}

#[test]
fn bad_usage_is_refused_and_loses_no_file() {
    let sandbox = sandbox();
    write_drill(&sandbox, json!({"steps": [{"do": "checkpoint"}]}));
    let before = (sandbox.read("d.json"), sandbox.read("mix.json"));
    for (line, words) in [
        ("drill crsh", "did you mean `crash`?"),
        ("drill d", "did you mean `d.json`?"),
        ("drill mix.json", "this is a workload file"),
        ("drill d.json --junit nowhere/report.xml", "--junit nowhere/report.xml"),
        ("drill d.json --junit ./d.json", "the drill's own file"),
        ("drill d.json --record mix.json", "is not a clferry session"),
        ("drill d.json --watch", "needs a terminal"),
        ("drill d.json --notice 5s", "--practice"),
    ] {
        sandbox.run(line).exits(2).says(words);
    }
    assert_eq!((sandbox.read("d.json"), sandbox.read("mix.json")), before);
}
