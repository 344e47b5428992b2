use clferry_protocol::AllocationId;

use super::*;
use crate::workload::Reduction;

#[test]
fn a_fault_shows_its_file_place_and_cause() {
    let folder = Folder::new();
    let text =
        "{\r\n  \"source\": \"k.cl\",\r\n  \"steps\": [{\"kernel\": \"bare\", \"gobal\": [1]}]\r\n}\r\n";
    let error = folder.load(text, &[]).unwrap_err().to_string();
    let wanted = r#"unknown key `gobal` in a `kernel` step
 --> w.json:3:32
  |
3 |   "steps": [{"kernel": "bare", "gobal": [1]}]
  |                                ^^^^^^^
  |
  = help: did you mean `global`?"#;
    assert_eq!(error.replace(folder.path("").to_str().unwrap(), ""), wanted);
}

#[test]
fn broken_json_is_refused() {
    for (text, cause) in [
        ("", "the file is empty"),
        ("[]", "expected an object, found a list"),
        (r#"{"source": "k.cl" "steps": []}"#, "Expected comma"),
        (r#"{"source": "k.cl", "steps": ["#, "not valid JSON"),
        (r#"{"source": “k.cl”}"#, "straight quotes"),
        (r#"{"source": "k.cl", "steps": [], "steps": []}"#, "`steps` appears twice"),
        (r#"{"source": "k.cl"}"#, "needs the key `steps`"),
        (r#"{"source": "k.cl", "steps": [], "options": "-D\u0000"}"#, "NUL"),
        (r#"{"params": {"n": 99999999999999999999}}"#, "at most 64 bits"),
        (&format!("{}{}", "[".repeat(100), "]".repeat(100)), "at most 64 deep"),
        (&"[".repeat(100_000), "nesting depth"),
    ] {
        assert_fault(Folder::new().load(text, &[]), cause);
    }
}

#[test]
fn broken_declarations_are_refused() {
    let buffer = |buffer: Value| json!({"buffers": {"a": buffer}});
    let saved = |path: &str| json!({"type": "int", "count": 1, "save": path});
    let check = |check: Value| json!({"checks": [check]});
    for (changes, cause) in [
        (json!({"bufers": {}}), "did you mean `buffers`?"),
        (json!({"name": ""}), "a name is one line"),
        (json!({"source": "gone.cl"}), "cannot read `gone.cl`"),
        (json!({"options": "-DT={toll}"}), "did you mean `tol`?"),
        (json!({"options": "{mode}".repeat(20_000)}), "at most 65536 bytes"),
        (json!({"params": {"on": true}}), "found a boolean"),
        (json!({"params": {"a-b": 1}}), "cannot name a param"),
        (json!({"params": {"a": 1, "n": 1}}), "both a param and a buffer"),
        (buffer(json!({"type": "float"})), "needs `count`, `shape` or `from`"),
        (buffer(json!({"type": "float32", "count": 1})), "OpenCL calls it `float`"),
        (buffer(json!({"type": "float3", "count": 1})), "with 4 elements for each vector"),
        (buffer(json!({"type": "int", "count": "n - 4"})), "a count must be at least 1, and this is 0"),
        (buffer(json!({"type": "int", "count": "tol"})), "must be a whole number"),
        (buffer(json!({"type": "int", "count": "n/0"})), "division by zero"),
        (buffer(json!({"type": "int", "shape": [1e10, 1e10]})), "overflow"),
        (buffer(json!({"type": "int", "shape": [2, 3], "count": 5})), "the shape [2, 3] holds 6 elements"),
        (buffer(saved("../a.npy")), "may not leave"),
        (buffer(saved("/a.npy")), "may not leave"),
        (buffer(saved("a/")), "names a folder"),
        (json!({"buffers": {"a": saved("x/y"), "b": saved("./x//y")}}), "`a` is saved to this path too"),
        (json!({"buffers": {"a": saved("x/y"), "b": saved("x")}}), "where `b` is saved as a file"),
        (check(json!({"buffer": "a"})), "a check needs one of"),
        (check(json!({"buffer": "id", "sum": 0})), "did you mean `ids`?"),
        (check(json!({"buffer": "a", "sum": 0, "rtol": -1})), "at least 0"),
        (check(json!({"buffer": "a", "sum": "1/0"})), "division by zero"),
        (check(json!({"buffer": "a", "sha256": "abc"})), "64 hexadecimal digits"),
        (check(json!({"buffer": "a", "sha256": "0".repeat(64), "atol": 1})), "takes no tolerance"),
        (check(json!({"buffer": "a", "values": {"4": 0}})), "past the end of `a`"),
        (check(json!({"buffer": "a", "equals": "gone.npy"})), "cannot read `gone.npy`"),
        (check(json!({"buffer": "a", "sum": 0, "when": {"N": 4}})), "did you mean `n`?"),
        (check(json!({"buffer": "a", "sum": 0, "when": {"n": 0.5}})), "`n` is an integer"),
    ] {
        assert_fault(Folder::new().plan(changes), cause);
    }
}

#[test]
fn broken_steps_are_refused() {
    let fill = json!([{"fill": "a", "value": 0}]);
    let until = |test: &str| json!({"repeat": 5, "until": test, "steps": fill});
    let nest = (0..17).fold(fill[0].clone(), |inner, _| json!({"repeat": 1, "steps": [inner]}));
    for (step, cause) in [
        (json!({"kernal": "bare"}), "did you mean `kernel`?"),
        (json!({"global": [1]}), "a step needs one of"),
        (json!({"fill": "a", "value": 0, "copy": "b"}), "unknown key `copy` in a `fill` step"),
        (json!({"fill": "ids", "value": 0.5}), "not a whole number"),
        (json!({"swap": ["a"]}), "two buffers"),
        (json!({"swap": ["a", "ids"]}), "`a` is 4 of `float` and `ids` is 4 of `int`"),
        (json!({"copy": "a", "to": "ids"}), "a copy needs buffers of one type and count"),
        (json!({"copy": "a", "to": "a"}), "copied onto itself"),
        (json!({"repeat": -1, "steps": fill}), "must be at least 0"),
        (json!({"repeat": "i", "index": "i", "steps": fill}), "unknown name `i`"),
        (json!({"repeat": 1, "index": "n", "steps": fill}), "already the name of a param"),
        (json!({"repeat": 1, "check_every": 2, "steps": fill}), "needs an `until`"),
        (json!({"repeat": 1, "until": "a[0] > 0", "check_every": 0, "steps": fill}), "must be at least 1"),
        (json!({"repeat": 0, "until": "a[0] > 0", "steps": fill}), "must be at least 1"),
        (json!({"repeat": 1, "pace": "20 jiffies", "steps": fill}), "a duration such as"),
        (json!({"repeat": 1, "pace": -1, "steps": fill}), "from 0 to a day"),
        (json!({"repeat": 1e18, "steps": [{"swap": ["a", "b"]}]}), "hold no work"),
        (json!({"repeat": 1e18, "steps": [{"repeat": 0, "steps": fill}]}), "hold no work"),
        (json!({"repeat": 1e6, "steps": [{"repeat": 1e6, "steps": []}]}), "hold no work"),
        (until("a[0]"), "one comparison"),
        (until("a[0] = 1"), "found `=`"),
        (until("0 < a[0] < 1"), "one comparison"),
        (until("a < 1"), "such as `a[0]`"),
        (until("a[n] < 1"), "past the end"),
        (until("a[ids[0]] < 1"), "`ids` is a buffer"),
        (until("a[0] / (n - 4) < 1"), "division by zero"),
        (until("a[0] < 1 / (n - 4)"), "division by zero"),
        (nest, "at most 16 deep"),
    ] {
        assert_fault(plan_steps(json!([step])), cause);
    }
}

#[test]
fn buffers_that_swap_are_reduced_in_one_way() {
    let reduce = |buffer, with| json!({"reduce": buffer, "with": with});
    let apart = plan_steps(json!([reduce("a", "min"), reduce("b", "max")])).unwrap();
    let ways = [0, 1, 2].map(|id| apart.reduction(AllocationId(id)));
    assert_eq!(ways, [Some(Reduction::Min), Some(Reduction::Max), None]);
    let swapped = json!([reduce("a", "min"), reduce("b", "max"), {"swap": ["a", "b"]}]);
    assert_fault(plan_steps(swapped), "an earlier step reduces `b` in another way");
}

#[test]
fn faults_at_late_turns_are_found_before_running() {
    let looped = |turns: u64, value: &str| {
        plan_steps(json!([{"repeat": turns, "index": "t", "steps": [{"fill": "ids", "value": value}]}]))
    };
    assert_fault(looped(1000, "1 / (t - 700)"), "this happens at t = 700");
    assert_fault(looped(3_000_000_000, "t"), "this happens at t = 2999999999");
    assert!(looped(1_000_000_000, "t").is_ok());
}

#[test]
fn a_deep_nest_of_long_loops_is_planned_within_the_budget() {
    let sum = (0..16).map(|depth| format!("i{depth}")).collect::<Vec<_>>().join("+");
    let nest = (0..16).fold(
        json!({"fill": "a", "value": sum}),
        |inner, depth| json!({"repeat": 1e9, "index": format!("i{depth}"), "steps": [inner]}),
    );
    let plan = plan_steps(json!([nest])).unwrap();
    assert_eq!(plan.progress(&plan.start()), Some(0.0));
}

#[test]
fn a_message_holds_no_control_characters_and_no_long_lines() {
    let padding = " ".repeat(10_000);
    let text = format!("{{{padding}\"\\u001b[2J\u{9b}\": \"\u{1b}[2J\"{padding}}}");
    let error = Folder::new().load(text, &[]).unwrap_err().to_string();
    assert!(error.contains("unknown key") && error.len() < 2000, "{error}");
    assert!(!error.contains(|c: char| c.is_control() && c != '\n'), "{error:?}");
}

#[test]
fn an_endless_line_is_not_quoted_and_an_endless_name_is_cut() {
    let text = format!("{{\n\"name\": \"é\", \"{}\": 1}}", "k".repeat(1 << 20));
    let error = Folder::new().load(text, &[]).unwrap_err().to_string();
    let lines = Vec::from_iter(error.lines());
    assert!(lines[0].starts_with("unknown key `kkk") && lines[0].ends_with("k...") && error.len() < 5000);
    assert!(lines[1].ends_with("w.json:2:14") && lines[lines.len() - 1].contains("help: choose"), "{error}");
}
