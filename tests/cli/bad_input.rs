//! Bad input gets exit status 2 and its cause, and leaves no run behind.

use serde_json::{Value, json};

use crate::churn::{self, UNHELD};
use crate::support::Sandbox;

#[track_caller]
fn assert_no_run(sandbox: &Sandbox) {
    let runs = sandbox.home().join("runs");
    assert!(!runs.exists() || runs.read_dir().unwrap().next().is_none());
}

#[test]
fn a_broken_workload_gets_its_file_place_and_cause() {
    let sandbox = churn::sandbox();
    // What is changed, the text that the message points at, and its cause.
    let cases: [(&str, Value, &str, &str); 12] = [
        ("/buffers/next", json!({"type": "uint", "cuont": 4}), "cuont", "`count`"),
        ("/steps/0/steps/0/args", json!(["now", "next"]), "args", "3 arguments"),
        ("/steps/0/steps/0/args/1", json!(1234), "1234", "buffer"),
        ("/steps/0/steps/0/args/1", json!("nxet"), "nxet", "`next`"),
        ("/steps/0/steps/0/args/2", json!("t - 1"), "t - 1", "-1"),
        ("/steps/0/steps/0/args/2", json!("9 / (50 - t)"), "9 / (50", "by zero"),
        ("/steps/0/steps/0/kernel", json!("chrun"), "chrun", "`churn`"),
        ("/steps/0/steps/0/local/0", json!(100), "100", "does not divide"),
        ("/steps/0/repeat", json!("0xffffffffffffffff * 0xffffffffffffffff"), "0xffff", "overflow"),
        ("/buffers/chaos/count", json!(1u64 << 46), "\"chaos\": {", "cpu"),
        ("/buffers/chaos/save", json!("../chaos.npy"), "../chaos.npy", "--out"),
        ("/buffers/now/from", json!("gone.npy"), "gone.npy", "gone.npy"),
    ];
    for (pointer, value, marker, cause) in cases {
        let mut workload = churn::workload();
        *workload.pointer_mut(pointer).unwrap() = value;
        let text = format!("{workload:#}");
        sandbox.write("bad.json", &text);
        let line = 1 + text.lines().position(|line| line.contains(marker)).unwrap();
        sandbox.run("run bad.json").exits(2).says(&format!("bad.json:{line}:")).says(cause);
    }
    assert_no_run(&sandbox);
}

#[test]
fn a_kernel_that_does_not_compile_shows_the_diagnostics() {
    let sandbox = churn::sandbox();
    sandbox.write("mix.h", "uint mix32(uint x) {\n    return x + missing;\n}\n");
    for command in ["run", "check", "run --detach"] {
        sandbox
            .run(&format!("{command} churn.json"))
            .exits(2)
            .says("mix.h:2:")
            .says("undeclared identifier 'missing'");
    }
    assert_no_run(&sandbox);
}

#[test]
fn bad_usage_names_its_cause() {
    let sandbox = churn::sandbox();
    sandbox.write("cut.json", "{\n  \"source\": ");
    let cases = [
        ("run cut.json", "cut.json:"),
        ("run haet", "heat"),
        ("run churn.json --set trns=3", "turns"),
        ("run churn.json --set turns=many", "many"),
        ("run churn.json --set turns", "NAME=VALUE"),
        ("run churn.json --every 5", "90s"),
        ("run churn.json --keep 0", "--keep"),
        ("run churn.json --resume", "--name"),
        ("run churn.json --name ../up", "cannot name a run"),
        ("run churn.json --store mix.h", "--store"),
        ("run churn.json --final mix.h/last", "--final"),
        ("run churn.json --out mix.h", "--out"),
        ("restart nothing", "nothing"),
        ("restart mix.h", "not a clferry checkpoint"),
        ("restart -", "stdin is not a clferry checkpoint"),
        ("stop nothing", "no run called"),
        ("wait nothing", "no run called"),
        ("rm ..", "no run called"),
    ];
    for (line, cause) in cases {
        sandbox.run(line).exits(2).says(cause);
    }
    assert!(sandbox.run("run haet --json").exits(2).json()["error"].is_string());
    assert_no_run(&sandbox);
}

#[test]
fn escape_codes_in_names_reach_the_terminal_as_text() {
    let sandbox = churn::sandbox();
    sandbox.write("odd\u{1b}[31m.json", churn::workload().to_string());
    sandbox.write("named.json", r#"{"name": "a\u001b[2Jb", "source": "churn.cl", "steps": []}"#);
    let lines = [
        (format!("run odd\u{1b}[31m.json {UNHELD} --name odd --paused --detach"), 0),
        ("checkpoint odd".into(), 0),
        ("inspect odd".into(), 0),
        ("resume odd".into(), 0),
        ("wait odd".into(), 0),
        (format!("run odd\u{1b}[31m.json {UNHELD}"), 0),
        ("ps".into(), 0),
        ("run named.json".into(), 2),
        ("logs odd".into(), 0),
        ("run odd\u{1b}[31m.json --set x\u{1b}=1".into(), 2),
        ("run churn.json --name x\u{1b}[2J".into(), 2),
        ("stop \u{1b}[2J".into(), 2),
    ];
    for (line, status) in lines {
        let said = sandbox.run(&line).exits(status);
        assert!(!format!("{}{}", said.stdout, said.stderr).contains('\u{1b}'), "{line:?}");
    }
}

#[test]
fn recording_replaces_a_session_and_no_other_file() {
    let sandbox = churn::sandbox();
    for file in ["churn.json", "start.npy"] {
        let before = sandbox.read(file);
        sandbox
            .run(&format!("run churn.json {UNHELD} --record {file}"))
            .exits(2)
            .says("not a clferry session");
        assert_eq!(sandbox.read(file), before);
    }
    assert_no_run(&sandbox);
    for name in ["first", "second"] {
        sandbox.ok(&format!("run churn.json {UNHELD} --name {name} --record session"));
    }
    assert!(!sandbox.ok("report session").says("second").stdout.contains("first"));
}
