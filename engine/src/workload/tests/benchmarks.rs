//! Presets, timed steps and complex checks.

use super::*;
use crate::workload::StepTime;

fn with_presets(presets: Value, set: &[(&str, &str)]) -> Result<Workload, WorkloadError> {
    let whole = json!({
        "source": "k.cl", "options": "-DT={kind}", "params": {"size": "small", "level": 1}, "presets": presets,
        "buffers": {"a": {"type": "float", "count": "2*n"}}, "steps": [],
    });
    Folder::new().load(whole.to_string(), set)
}

fn sizes() -> Value {
    json!({
        "size": {"small": {"n": 4}, "large": {"n": 400}},
        "level": {"1": {"kind": "int"}, "0x10": {"kind": "long"}},
    })
}

#[test]
fn params_select_presets_also_in_a_restored_plan() {
    for (set, count, options) in
        [(&[][..], 8, "-DT=int"), (&[("size", "large"), ("level", "16")], 800, "-DT=long")]
    {
        let stored = with_presets(sizes(), set).unwrap().plan(interface()).unwrap().stored();
        let plan = Plan::restore(stored, Vec::new()).unwrap();
        assert_eq!((plan.buffers()[0].count(), &*plan.workload().syntax.options), (count, options));
        assert_eq!(Vec::from_iter(plan.workload().params().names()), ["size", "level"]);
    }
}

#[test]
fn faulty_presets_are_named() {
    assert_fault(
        with_presets(sizes(), &[("size", "huge")]),
        "cannot be `huge`: choose from `small`, `large`",
    );
    assert!(with_presets(sizes(), &[("n", "5")]).unwrap_err().to_string().contains("has no param `n`"));
    for (presets, cause) in [
        (json!({"sise": {"small": {}}}), "did you mean `size`?"),
        (json!({"size": {}}), "at least one preset"),
        (json!({"size": {"small": {"n": 1}, "large": {}}}), "the preset `large` lacks `n`"),
        (json!({"size": {"small": {}, "large": {"n": 1}}}), "the preset `small` lacks `n`"),
        (json!({"size": {"small": {"n": 1}, "large": {"n": [1]}}}), "a number or a string"),
        (json!({"size": {"small": {"level": 1}}}), "already the name of a param"),
        (json!({"size": {"small": {"n": 1}}, "level": {"1": {"n": 2}}}), "the name of another constant"),
        (json!({"level": {"one": {}}}), "`level` is an integer"),
        (json!({"level": {"1": {}, "1.0": {}}}), "two presets for level=1"),
    ] {
        assert_fault(with_presets(presets, &[]), cause);
    }
}

fn timed(operations: Value, steps: Value) -> Value {
    json!({"timed": "sums", "operations": operations, "steps": steps})
}

#[test]
fn a_timed_step_holds_its_steps_and_gives_a_rate() {
    let fill = json!({"fill": "a", "value": 1});
    let twice = json!({"repeat": 2, "steps": [fill]});
    let plan = plan_steps(json!([twice, timed(json!("n * 1e6"), json!([fill, twice])), fill])).unwrap();
    let (mut at, mut within) = (plan.start(), Vec::new());
    while plan.next(&at).unwrap() != Next::Done {
        within.push(plan.timed_step(&at));
        plan.advance(&mut at, &[]).unwrap();
    }
    assert_eq!(within, [None, None, Some(1), Some(1), Some(1), None]);

    let rates = plan.rates(&[StepTime { step: 1, elapsed_ns: 500_000_000, devices: vec!["cpu".into()] }]);
    assert_eq!((&*rates[0].name, rates[0].elapsed_s, rates[0].mop_per_s), ("sums", 0.5, 8.0));
}

#[test]
fn timing_a_loop_with_no_known_end_gives_it_no_percentage() {
    let open = json!({"repeat": 9, "until": "a[0] > 0", "steps": [{"fill": "a", "value": 1}]});
    let plan = plan_steps(json!([timed(json!(1), json!([open]))])).unwrap();
    assert_eq!(plan.progress(&plan.start()), None);
}

#[test]
fn faulty_timed_steps_are_named() {
    let idle = |operations| timed(operations, json!([]));
    assert_fault(plan_steps(json!([{"repeat": 2, "steps": [idle(json!(1))]}])), "cannot be inside a loop");
    assert_fault(plan_steps(json!([timed(json!(1), json!([idle(json!(1))]))])), "another `timed` step");
    for operations in [json!(0), json!("-n"), json!("inf")] {
        assert_fault(plan_steps(json!([idle(operations)])), "must be above 0");
    }
}

fn complex_check(folder: &Folder, held: [f32; 4], wanted: Value) -> Result<Plan, WorkloadError> {
    folder.npy("in.npy", "'<f4'", false, "(2, 2)", &floats(&held));
    folder.plan(json!({
        "buffers": {"a": {"type": "float", "from": "in.npy"}},
        "checks": [{"buffer": "a", "complex": wanted, "rtol": 0.01}],
    }))
}

#[test]
fn complex_numbers_are_compared_by_their_modulus() {
    for (held, passed, detail) in [
        ([100.0, 0.9, 3.0, -4.0], true, "within rtol 1e-2"),
        ([100.75, 0.75, 3.0, -4.0], false, "number 0 is 100.75+0.75i, wanted 100.0+0.0i"),
        ([100.0, 0.0, 3.0, 4.0], false, "1 of 2 complex numbers"),
        ([100.0, f32::NAN, f32::INFINITY, -4.0], false, "2 of 2 complex numbers"),
    ] {
        let folder = Folder::new();
        let plan = complex_check(&folder, held, json!([[100, 0], [3, "-n"]])).unwrap();
        let check = &results(&plan, &folder.path("out")).unwrap().checks[0];
        assert!(check.passed == passed && check.detail.contains(detail), "{check:?}");
    }
    assert_fault(complex_check(&Folder::new(), [0.0; 4], json!([[1, 2]])), "have 2 parts");
    assert_fault(complex_check(&Folder::new(), [0.0; 4], json!([1, 2, 3, 4])), "`[real, imaginary]`");
}
