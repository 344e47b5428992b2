use clferry_protocol::{Arg, DeviceSlot, Launch, Range};

use super::*;
use crate::device::Unfit;

fn launch(step: Value) -> Result<Launch, WorkloadError> {
    match stream(&plan_steps(json!([step]))?)?.remove(0) {
        Next::Work(_, Work::Launch(launch)) => Ok(launch),
        other => panic!("{other:?}"),
    }
}

fn call(kernel: &str, args: Value) -> Result<Vec<Arg>, WorkloadError> {
    Ok(launch(json!({"kernel": kernel, "global": [1], "args": args}))?.args)
}

#[test]
fn values_take_the_type_of_their_parameter() {
    let grid = [[1, 0, 0, 0], 0.5_f32.to_le_bytes(), [4, 0, 255, 255]].concat();
    for (ty, value, bytes) in [
        ("char", json!(-128), vec![128]),
        ("int", json!(2.0), vec![2, 0, 0, 0]),
        ("uint", json!("1e6"), 1_000_000_u32.to_le_bytes().to_vec()),
        ("long", json!(i64::MIN), i64::MIN.to_le_bytes().to_vec()),
        ("ulong", json!(u64::MAX), vec![255; 8]),
        ("half", json!(1), vec![0, 0x3c]),
        ("float", json!("n"), floats(&[4.0])),
        ("double", json!(0.1), 0.1_f64.to_le_bytes().to_vec()),
        ("float3", json!([1, "tol", 3]), floats(&[1.0, 0.5, 3.0, 0.0])),
        ("Grid", json!({"struct": {"ends": ["n", -1], "on": 1, "dx": "tol"}}), grid),
        ("Either", json!({"struct": {"f": 1}}), floats(&[1.0])),
    ] {
        assert_eq!(call(ty, json!([value])), Ok(vec![Arg::Value(bytes)]), "{ty}");
    }
}

#[test]
fn values_that_do_not_suit_are_refused() {
    for (ty, value, cause) in [
        ("uint", json!(-1), "-1 does not fit the type `uint`, which holds 0 to 4294967295"),
        ("int", json!(0.5), "not a whole number"),
        ("int", json!(2_147_483_648_u32), "argument 1 of `int` is `int x`"),
        ("float", json!(1e39), "too large"),
        ("float", json!(1e-50), "round to zero"),
        ("half", json!(70000), "too large"),
        ("float", json!([1]), "expected one number"),
        ("float", json!(true), "found a boolean"),
        ("float", json!("mode"), "the param `mode` is text"),
        ("float", json!("a"), "expected a value, found the buffer `a`"),
        ("float", json!("2*a"), "`a` is a buffer"),
        ("float", json!({"local": 4}), "found local memory"),
        ("float3", json!([1, 2]), "a list of 3 values"),
        ("Grid", json!(1), "written as {\"struct\""),
        ("Grid", json!({"on": 1}), "unknown key `on` in an argument"),
        ("Grid", json!({"struct": {"on": 1}}), "lacks a value for `dx`, `ends`"),
        ("Grid", json!({"struct": {"end": 1}}), "did you mean `ends`?"),
        ("Either", json!({"struct": {"i": 1, "f": 1}}), "share memory"),
        ("real", json!(1), "resolving typedefs needs clang"),
        ("sampler_t", json!(1), "cannot pass"),
    ] {
        assert_fault(plan_steps(json!([{"kernel": ty, "global": [1], "args": [value]}])), cause);
    }
}

#[test]
fn pointers_take_buffers_of_their_scalar() {
    assert_eq!(call("tile", json!(["a", {"local": "n*4"}])).unwrap()[1], Arg::Local(16));
    assert_eq!(call("records", json!(["a", "ids"])).unwrap().len(), 2);
    assert_fault(
        call("scale", json!(["ids", 1])),
        "the buffer `ids` holds `int`, and the kernel takes `float`",
    );
    assert_fault(call("scale", json!(["n", 1])), "expected the name of a buffer");
    assert_fault(call("scale", json!(["idz", 1])), "did you mean `ids`?");
    assert_fault(call("scale", json!(["a"])), "`scale` takes 2 arguments, and this step gives 1");
    assert_fault(call("scael", json!([])), "did you mean `scale`?");
    assert_fault(call("tile", json!(["a", 16])), "expected local memory");
    assert_fault(call("tile", json!(["a", {"local": 0}])), "must be at least 1");
}

#[test]
fn ranges_are_padded_and_take_a_required_group() {
    let range = |step| launch(step).unwrap().range;
    let flat = Range { dimensions: 1, offset: [2, 0, 0], global: [4, 1, 1], local: None };
    assert_eq!(range(json!({"kernel": "bare", "global": "n", "offset": [2]})), flat);
    assert_eq!(range(json!({"kernel": "fixed", "global": [16, 4]})).local, Some([8, 2, 1]));
    for (step, cause) in [
        (
            json!({"kernel": "bare", "global": [8, 9], "local": [2, 2]}),
            "size 2 does not divide the global size 9",
        ),
        (json!({"kernel": "bare", "global": [8, 8], "local": [2]}), "as many sizes as `global`"),
        (json!({"kernel": "bare", "global": [0]}), "a global size must be at least 1"),
        (json!({"kernel": "bare", "global": [1], "local": [0]}), "a local size must be at least 1"),
        (json!({"kernel": "bare", "global": [1, 1, 1, 1]}), "1 to 3 dimensions"),
        (json!({"kernel": "bare", "global": [1e10, 1e10]}), "overflow"),
        (json!({"kernel": "fixed", "global": [16, 4], "local": [4, 4]}), "requires work-groups of [8, 2, 1]"),
        (json!({"kernel": "fixed", "global": [16]}), "requires work-groups of [8, 2, 1]"),
    ] {
        assert_fault(plan_steps(json!([step])), cause);
    }
}

#[test]
fn each_device_is_asked_for_what_runs_on_it() {
    let plan = plan_steps(json!([
        {"kernel": "bare", "global": [64, 2], "local": [32, 2]},
        {"repeat": 3, "index": "i", "steps": [
            {"kernel": "tile", "global": [8], "local": [8], "args": ["a", {"local": "100*(i+1)"}], "on": "gpu:1"},
            {"swap": ["a", "b"]},
            {"fill": "b", "value": 0},
        ]},
    ]))
    .unwrap();
    let (home, away) = (plan.needs(DeviceSlot::HOME), plan.needs(DeviceSlot(1)));
    assert_eq!(plan.workload().placements(), ["gpu:1"]);
    assert_eq!((home.memory_bytes, home.group_size, home.group_extent), (16, 64, [32, 2, 1]));
    assert_eq!((home.local_memory_bytes, home.constant_bytes), (0, 0));
    assert_eq!((away.memory_bytes, away.local_memory_bytes, away.constant_bytes), (32, 300, 16));
    assert_eq!(plan.launches(), [(DeviceSlot::HOME, "bare".into(), 0), (DeviceSlot(1), "tile".into(), 300)]);
    assert!(matches!(stream(&plan).unwrap()[2], Next::Work(DeviceSlot(1), Work::Fill { .. })));

    let (device, offered) = (String::new, 1);
    for (unfit, line) in [
        (Unfit::Buffer { device: device(), needed: 16, offered }, "\"a\": {"),
        (Unfit::LocalMemory { device: device(), needed: 300, offered }, "\"args\": ["),
        (Unfit::Constant { device: device(), needed: 16, offered }, "\"a\","),
        (Unfit::Group { device: device(), needed: 64, offered }, "\"local\": ["),
        (Unfit::Doubles { device: device() }, "\"source\""),
    ] {
        assert_fault(Err::<(), _>(plan.explain(&unfit)), line);
    }
}
