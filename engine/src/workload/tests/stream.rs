use clferry_protocol::AllocationId;
use proptest::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::*;

/// A word for each command. A fill shows its allocation and its first byte.
fn trace(steps: Value) -> Result<String, WorkloadError> {
    let words = stream(&plan_steps(steps)?)?.into_iter().map(|next| match next {
        Next::Work(_, Work::Fill { to, pattern }) => format!("{}={}", to.allocation.0, pattern[0]),
        Next::Work(_, Work::Copy { from, to }) => format!("{}>{}", from.allocation.0, to.allocation.0),
        Next::Read(views) => format!("read@{}", views[0].offset),
        Next::Pace(time) => format!("{time:?}"),
        other => format!("{other:?}"),
    });
    Ok(words.collect::<Vec<_>>().join(" "))
}

fn through_json<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

#[test]
fn loops_nest_and_swaps_rename() {
    let triangle = json!([{"repeat": 3, "index": "i", "steps": [
        {"repeat": "i", "index": "j", "steps": [{"fill": "ids", "value": "10*i + j"}]},
        {"swap": ["a", "b"]},
        {"copy": "a", "to": "b"},
    ]}]);
    assert_eq!(trace(triangle).unwrap(), "1>0 2=10 0>1 2=20 2=21 1>0");
    assert_eq!(trace(json!([{"repeat": 0, "steps": [{"fill": "a", "value": "1/0"}]}])).unwrap(), "");
}

#[test]
fn a_pace_starts_each_turn() {
    let paced = |pace: Value| {
        trace(json!([{"repeat": 2, "index": "i", "pace": pace, "steps": [{"fill": "ids", "value": 1}]}]))
            .unwrap()
    };
    assert_eq!(paced(json!("20ms")), "20ms 2=1 20ms 2=1");
    assert_eq!(paced(json!("i * tol")), "0ns 2=1 500ms 2=1");
    assert_eq!(paced(json!(0)), "0ns 2=1 0ns 2=1");
}

fn solver(turns: u32, until: &str) -> Value {
    let steps = json!([{"fill": "ids", "value": "t"}]);
    json!([{"repeat": turns, "index": "t", "until": until, "check_every": 2, "steps": steps}, {"fill": "ids", "value": 9}])
}

#[test]
fn until_is_tested_every_so_often_and_after_the_last_turn() {
    assert_eq!(trace(solver(99, "ids[1] >= 2")).unwrap(), "2=0 2=1 read@4 2=2 2=3 read@4 2=9");
    assert_eq!(trace(solver(3, "abs(ids[t] - 2) < tol")).unwrap(), "2=0 2=1 read@4 2=2 read@8 2=9");
    assert_fault(trace(solver(3, "ids[0] > 7")), "did not converge in 3 turns: its last test was 2 > 7");
}

#[test]
fn a_nan_fails_the_run_where_it_stands() {
    let plan = plan_steps(solver(99, "min(a[3], 0) != 1")).unwrap();
    let mut at = plan.start();
    (0..2).for_each(|_| plan.advance(&mut at, &[]).unwrap());
    let before = at.clone();
    assert_fault(plan.advance(&mut at, &[floats(&[f32::NAN])]), "`a[3]` is NaN after 2 turns");
    assert_eq!((&at, plan.progress(&at)), (&before, None));
    plan.advance(&mut at, &[floats(&[0.0])]).unwrap();
    assert!(plan.progress(&at).is_some());
}

#[test]
fn progress_counts_commands() {
    let fill = json!({"fill": "a", "value": 0});
    let plan = plan_steps(json!([fill, {"repeat": 3, "steps": [fill, {"swap": ["a", "b"]}]}])).unwrap();
    let mut at = plan.start();
    for done in 0..=4 {
        assert_eq!(plan.progress(&at), Some(f64::from(done) / 4.0));
        plan.advance(&mut at, &[]).unwrap();
    }
}

#[test]
fn stored_forms_keep_their_meaning() {
    let text = r#"{"source": "k.cl", "params": {"n": 1}, "buffers": {"a": {"type": "int", "from": "a.npy"},
        "b": {"type": "int", "count": 2}}, "steps": [{"repeat": "n", "index": "t", "steps": [{"swap": ["a", "b"]},
        {"fill": "a", "value": "t"}]}]}"#;
    let stored = json!({
        "file": "w.json", "text": text, "params": {"n": 3}, "program": {"source": "", "options": ""},
        "interface": {"kernels": [], "uses_doubles": false}, "shapes": [[1, 2], [2]],
    });
    let position = json!({"loops": [{"step": 0, "turn": 2}], "stage": {"step": 1}, "names": [1, 0]});
    let plan = Plan::restore(serde_json::from_value(stored.clone()).unwrap(), Vec::new()).unwrap();
    let at = serde_json::from_value(position.clone()).unwrap();
    assert_eq!((json!(plan.stored()), json!(at), plan.validate(&at)), (stored, position, Ok(())));
    let fill = Work::Fill { to: View::whole(AllocationId(1), 8), pattern: vec![2, 0, 0, 0] };
    assert!(matches!(plan.next(&at), Ok(Next::Work(_, work)) if work == fill));
}

/// Steps that may use the indices of `depth` enclosing loops.
fn steps(depth: usize) -> BoxedStrategy<Vec<Value>> {
    let outer = depth.checked_sub(1).map_or("2".to_owned(), |outer| format!("i{outer}"));
    let plain = prop::sample::select(vec![
        json!({"kernel": "scale", "global": [format!("{outer} + 1")], "args": ["a", outer]}),
        json!({"fill": "b", "value": outer}),
        json!({"copy": "b", "to": "a"}),
        json!({"swap": ["a", "b"]}),
    ]);
    if depth == 3 {
        return prop::collection::vec(plain, 0..3).boxed();
    }
    let repeat = (steps(depth + 1), 0..4, 0..3).prop_map(move |(steps, kind, turns)| {
        let mut repeat = json!({"repeat": turns, "index": format!("i{depth}"), "steps": steps});
        match kind {
            0 => repeat["repeat"] = json!(outer),
            1 => repeat["pace"] = json!(format!("i{depth} % 2")),
            2 => {
                repeat["repeat"] = json!(3);
                repeat["until"] = json!(format!("i{depth} + a[0] >= 2"));
                repeat["check_every"] = json!(turns + 1);
            }
            _ => {}
        }
        repeat
    });
    prop::collection::vec(prop_oneof![plain, repeat], 0..4).boxed()
}

fn positions() -> impl Strategy<Value = Position> {
    let small = || prop_oneof![8 => 0..3_u64, 1 => Just(u64::MAX)];
    let turn = (small(), small()).prop_map(|(step, turn)| json!({"step": step, "turn": turn}));
    let stage = prop_oneof![
        small().prop_map(|step| json!({"step": step})),
        prop::sample::select(&["pace", "until", "done"]).prop_map(Value::from),
    ];
    let names = prop_oneof![Just(vec![0, 1, 2]), Just(vec![1, 0, 2]), prop::collection::vec(0..4, 0..5)];
    (prop::collection::vec(turn, 0..3), stage, names).prop_map(|(loops, stage, names)| {
        serde_json::from_value(json!({"loops": loops, "stage": stage, "names": names})).unwrap()
    })
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_run_goes_on_alike_from_any_stored_position(steps in steps(0)) {
        let plan = plan_steps(json!(steps)).unwrap();
        let restored = Plan::restore(through_json(&plan.stored()), Vec::new()).unwrap();
        let whole = stream(&plan).unwrap();
        let (mut memory, mut at, mut progress) = (Memory::load(&plan).unwrap(), plan.start(), None);
        for done in 0..=whole.len() {
            let mut copy = through_json(&at);
            prop_assert_eq!(restored.validate(&copy), Ok(()));
            prop_assert_eq!(&memory.clone().run(&restored, &mut copy).unwrap(), &whole[done..]);
            prop_assert!(plan.progress(&at) >= progress && progress <= Some(1.0));
            progress = plan.progress(&at);
            memory.step(&plan, &mut at).unwrap();
        }
        prop_assert_eq!(progress, Some(1.0));
    }

    #[test]
    fn a_position_is_refused_or_runs_to_the_end(
        steps in steps(0),
        positions in prop::collection::vec(positions(), 100),
    ) {
        let plan = plan_steps(json!(steps)).unwrap();
        for mut at in positions.into_iter().filter(|at| plan.validate(at).is_ok()) {
            prop_assert!(plan.progress(&at) <= Some(1.0));
            prop_assert!(Memory::load(&plan).unwrap().run(&plan, &mut at).is_ok());
            prop_assert_eq!(plan.named(&at)[2].1, AllocationId(2));
        }
    }
}
