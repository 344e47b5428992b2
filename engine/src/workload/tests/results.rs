use std::os::unix::fs::symlink;

use super::*;

/// The outcome of `check` on a buffer of floats, where `wanted.npy` holds 3, 4 and 0.1.
fn checked(held: [f32; 3], mut check: Value) -> Results {
    let folder = Folder::new();
    folder.npy("in.npy", "'<f4'", false, "(3,)", &floats(&held));
    folder.npy("wanted.npy", "'<f4'", false, "(3,)", &floats(&[3.0, 4.0, 0.1]));
    check["buffer"] = json!("a");
    let buffers = json!({"a": {"type": "float", "from": "in.npy", "save": "a.npy"}});
    results(&folder.plan(json!({"buffers": buffers, "checks": [check]})).unwrap(), &folder.path("out"))
        .unwrap()
}

#[test]
fn checks_pass_and_fail_with_a_reason() {
    let twelve_zeros = "15EC7BF0B50732B49F8228E07D24365338F9E3AB994B00AF08E5A3BFFE55FD8B";
    let equals = json!({"equals": "wanted.npy"});
    let close = json!({"equals": "wanted.npy", "rtol": 0.01});
    for (held, check, passed, detail) in [
        ([3.0, 4.0, 0.1], equals.clone(), true, "matches wanted.npy exactly"),
        ([3.01, 4.0, 0.1], close.clone(), true, "within rtol 1e-2"),
        ([3.01, 9.0, 0.1], equals, false, "first a[0] is 3.01, wanted 3.0; worst a[1] is 9.0, wanted 4.0"),
        ([3.0, f32::NAN, 0.1], close, false, "1 of 3 elements"),
        ([3.0, 4.0, 0.1], json!({"values": {"n - 2": 0.1, "0": 3}}), true, "the listed values"),
        ([3.0, 4.0, 0.1], json!({"values": {"0": "inf"}, "rtol": 1}), false, "a[0] is 3.0, wanted inf"),
        ([3.0, 4.0, 0.0], json!({"sum": 7, "norm": 5}), true, "the norm 5.0 matches"),
        (
            [3.0, 4.0, 0.0],
            json!({"sum": 7.5, "norm": 6, "atol": 0.5}),
            false,
            "the norm 5.0 does not match 6.0",
        ),
        ([f32::NAN; 3], json!({"sum": 0, "atol": 1e300}), false, "the sum NaN"),
        ([0.0; 3], json!({"sha256": twelve_zeros}), true, "SHA-256 matches"),
        ([1.0; 3], json!({"sha256": twelve_zeros}), false, "wanted 15ec"),
    ] {
        let results = checked(held, check);
        assert_eq!((results.verified(), results.saved.len()), (Some(passed), 1), "{results:?}");
        assert!(results.checks[0].detail.contains(detail), "{results:?}");
    }
}

#[test]
fn large_integers_are_compared_exactly() {
    let folder = Folder::new();
    let plan = folder.plan(json!({
        "buffers": {"a": {"type": "ulong", "count": 1}},
        "steps": [{"fill": "a", "value": u64::MAX}],
        "checks": [{"buffer": "a", "values": {"0": u64::MAX - 1}}],
    }));
    assert_eq!(results(&plan.unwrap(), &folder.path("")).unwrap().verified(), Some(false));
}

#[test]
fn a_check_for_other_params_is_skipped() {
    let other = checked([0.0; 3], json!({"equals": "gone.npy", "when": {"n": 4, "mode": "slow"}}));
    assert_eq!((other.verified(), other.skipped), (None, 1));
    let these = checked([0.0; 3], json!({"sum": 0, "when": {"n": 4.0, "tol": 0.5, "mode": "fast"}}));
    assert_eq!((these.verified(), these.skipped), (Some(true), 0));
}

#[test]
fn results_survive_json_whatever_the_data() {
    for (held, mean) in [([f32::NAN, f32::INFINITY, 2.0], Some(2.0)), ([f32::NAN; 3], None)] {
        let results = checked(held, json!({"sum": 0}));
        assert_eq!(results.saved[0].mean, mean);
        assert_eq!(
            serde_json::from_str::<Results>(&serde_json::to_string(&results).unwrap()).unwrap(),
            results
        );
    }
}

#[test]
fn saves_and_checks_follow_a_swap_and_a_shape_stays_with_its_name() {
    let folder = Folder::new();
    let plan = folder.plan(json!({
        "buffers": {"a": {"type": "int", "shape": [2, 2], "save": "new/a.npy"}, "b": {"type": "int", "count": 4}},
        "steps": [{"fill": "b", "value": 5}, {"repeat": 3, "steps": [{"swap": ["a", "b"]}]}],
        "checks": [{"buffer": "b", "sum": 0}, {"buffer": "a", "sum": 20}],
    }));
    let results = results(&plan.unwrap(), &folder.path("out")).unwrap();
    let saved = &results.saved[0];
    assert_eq!((results.verified(), saved.min, &*saved.shape), (Some(true), Some(5.0), &[2, 2][..]));
    assert_eq!(saved.path, folder.path("out/new/a.npy"));
    assert!(fs::read(&saved.path).unwrap().ends_with(&[5, 0, 0, 0].repeat(4)));
}

#[test]
fn a_save_that_cannot_succeed_is_refused_before_the_run() {
    let folder = Folder::new();
    fs::create_dir_all(folder.path("out/inner")).unwrap();
    folder.write("out/file", "");
    for (target, link) in
        [("..", "out/up"), ("../k.cl", "out/source"), ("gone", "out/dangling"), ("inner", "out/in")]
    {
        symlink(target, folder.path(link)).unwrap();
    }
    let check = |path: &str, out: &str| {
        let saved = |path: &str| json!({"type": "int", "count": 1, "save": path});
        let plan = folder.plan(json!({"buffers": {"a": saved("inner/a.npy"), "b": saved(path)}})).unwrap();
        plan.check_outputs(&folder.path(out))
    };
    assert_eq!(check("in/b.npy", "out"), Ok(()));
    assert_fault(check("up/b.npy", "out"), "leaves the `--out` folder");
    assert_fault(check("source", "out"), "leaves the `--out` folder");
    assert_fault(check("dangling", "out"), "leads nowhere");
    assert_fault(check("in/a.npy", "out"), "`a` is saved there too");
    assert_fault(check("in", "out"), "it is a folder");
    assert_fault(check("file/b.npy", "out"), "Not a directory");
    assert_fault(check(&"x".repeat(300), "out"), "too long");
    assert!(check("b.npy", "out/file").unwrap_err().to_string().contains("it is a file"));
}

#[test]
fn a_save_that_fails_leaves_the_old_file() {
    let folder = Folder::new();
    folder.write("a.npy", "old");
    let plan = folder.plan(json!({"buffers": {"a": {"type": "int", "count": 1, "save": "a.npy"}}})).unwrap();
    let lost = WorkloadError::new("the device is lost");
    assert_eq!(plan.finish(&plan.start(), &folder.path(""), &mut |_, _| Err(lost.clone())), Err(lost));
    assert_eq!(fs::read(folder.path("a.npy")).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 3);
}

#[test]
fn a_restored_plan_finishes_without_its_files() {
    let (folder, out) = (Folder::new(), Folder::new());
    folder.npy("in.npy", "'<f4'", false, "(1, 2)", &floats(&[1.0, 2.0]));
    let buffers = json!({"a": {"type": "float", "from": "in.npy", "save": "a.npy"}});
    let plan =
        folder.plan(json!({"buffers": buffers, "checks": [{"buffer": "a", "equals": "in.npy"}]})).unwrap();
    let mut memory = Memory::load(&plan).unwrap();
    drop(folder);
    let restored = Plan::restore(plan.stored(), plan.attachments().to_vec()).unwrap();
    assert_eq!(restored.workload().fingerprint(), plan.workload().fingerprint());
    let results = memory.finish(&restored, &plan.start(), &out.path("")).unwrap();
    assert_eq!((results.verified(), &*results.saved[0].shape), (Some(true), &[1, 2][..]));
    let inspected = Plan::restore(plan.stored(), Vec::new()).unwrap();
    assert_eq!(inspected.buffers(), plan.buffers());
    assert_fault(memory.finish(&inspected, &plan.start(), &out.path("")), "copy of `in.npy` is missing");
}
