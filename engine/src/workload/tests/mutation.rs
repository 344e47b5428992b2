//! Plans and positions as a damaged checkpoint holds them.

use clferry_mutation::try_inputs;
use serde::Deserialize;

use super::*;

/// The stored form of a plan, with a position some steps into it.
fn sample() -> Value {
    let launch = |kernel, args| json!({"kernel": kernel, "global": ["roundup(n, 8)", 2], "args": args});
    let inner = json!([
        launch("scale", json!(["a", "i * j"])),
        {"kernel": "tile", "global": ["n"], "local": [2], "args": ["b", {"local": "4 * n"}]},
        {"swap": ["a", "b"]},
    ]);
    let steps = json!([
        {"fill": "ids", "value": "n - 1"},
        {"repeat": 3, "index": "i", "pace": "20ms", "steps": [{"repeat": "i + 1", "index": "j", "steps": inner}]},
        launch("Grid", json!([{"struct": {"on": 1, "dx": "tol", "ends": [1, 2]}}])),
        {"repeat": 4, "until": "a[n - 1] < tol", "steps": [launch("scale", json!(["a", 1]))]},
    ]);
    let plan = plan_steps(steps).unwrap();
    let mut position = plan.start();
    (0..3).for_each(|_| plan.anticipate(&mut position).unwrap());
    let mut stored = json!(plan.stored());
    stored["interface"]["kernels"]
        .as_array_mut()
        .unwrap()
        .retain(|kernel| ["scale", "tile", "Grid"].iter().any(|name| kernel["name"] == *name));
    json!({"plan": stored, "position": position})
}

fn restored(sample: &Value) -> Option<(Plan, Position)> {
    let plan = Plan::restore(Deserialize::deserialize(&sample["plan"]).ok()?, Vec::new()).ok()?;
    let position = Position::deserialize(&sample["position"]).ok()?;
    plan.validate(&position).ok().map(|()| (plan, position))
}

#[test]
fn a_damaged_plan_is_refused_or_keeps_inside_its_buffers() {
    let valid = sample();
    let document: Value = serde_json::from_str(valid["plan"]["text"].as_str().unwrap()).unwrap();
    assert!(restored(&valid).is_some());
    try_inputs(50, |mutator| {
        let mut sample = valid.clone();
        match *mutator.pick(&["", "/plan/text", "/plan/interface", "/plan/shapes", "/position", "steps"]) {
            "steps" => {
                let mut document = document.clone();
                mutator.json(&mut document["steps"]);
                sample["plan"]["text"] = document.to_string().into();
            }
            place => mutator.json(sample.pointer_mut(place).unwrap()),
        }
        let Some((plan, mut at)) = restored(&sample) else { return false };
        (0..20).all(|_| {
            assert!(plan.progress(&at).is_none_or(|progress| (0.0..=1.0).contains(&progress)));
            let views = match plan.next(&at) {
                Ok(Next::Work(_, work)) => work.views(),
                Ok(Next::Read(views)) => views,
                _ => Vec::new(),
            };
            let size = |view: &View| plan.buffers()[view.allocation.0 as usize].bytes;
            assert!(views.iter().all(|view| view.offset + view.size <= size(view)));
            plan.anticipate(&mut at).is_ok()
        })
    });
}
