use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use super::*;
use crate::drill::script::When;

fn read(text: &str) -> Result<Script, String> {
    script(Document { file: "d.json".into(), text: text.into() }, None).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_refused(text: &str, words: &str) {
    let message = read(text).unwrap_err();
    assert!(message.contains(words) && message.contains("d.json:1:"), "wanted {words:?} in\n{message}");
}

#[test]
fn a_drill_reads_as_people_write_it() {
    let script = read(
        "{\r\n // why\r\n \"workload\": \"heat\", \"set\": {\"launches\": 4e3},\r\n \"steps\": [\
         {\"at\": \" 12.5 %\", \"do\": \"checkpoint\"}, {\"after\": \"1.5s\", \"do\": \"kill\"}, {\"do\": \"restart\"},],\
         \"expect\": {\"output\": {\"rtol\": 1e-5}, \"max_lost\": \"10%\"}}",
    )
    .unwrap();
    assert_eq!((script.name.as_str(), script.jobs[0].name.as_str()), ("d", "heat"));
    assert_eq!(script.jobs[0].set, [("launches".into(), "4000".into())]);
    let times: Vec<_> = script.steps.iter().map(|step| step.when).collect();
    assert_eq!(times, [When::At(0.125), When::After(Duration::from_millis(1500)), When::Next]);
    assert_eq!(script.expect.output.unwrap().value, Output::Within { rtol: 1e-5, atol: 0.0 });
    assert_eq!(script.expect.max_lost, Some(0.1));
}

#[test]
fn a_bad_step_is_refused_with_its_place_and_cause() {
    for (steps, words) in [
        ("", "1 to 10000 steps"),
        (r#"{"do": "chekpoint"}"#, "did you mean `checkpoint`?"),
        (r#"{"Do": "kill"}"#, "did you mean `do`?"),
        (r#"{"at": "5%"}"#, "needs the key `do`"),
        (r#"{"do": "migrate"}"#, "needs the key `to`"),
        (r#"{"do": "kill", "to": "gpu"}"#, "unknown key `to` in a step that does `kill`"),
        (r#"{"do": "kill", "afte": "1s"}"#, "did you mean `after`?"),
        (r#"{"do": "kill", "at": 0.5}"#, "expected a percentage"),
        (r#"{"do": "kill", "at": "50"}"#, "expected a percentage"),
        (r#"{"do": "kill", "at": "NaN%"}"#, "between 0% and 100%"),
        (r#"{"do": "kill", "at": "101%"}"#, "between 0% and 100%"),
        (r#"{"do": "kill", "after": 500}"#, "expected a duration"),
        (r#"{"do": "kill", "after": "500"}"#, "is not a duration"),
        (r#"{"do": "kill", "after": "9000y"}"#, "a year at most"),
        (r#"{"do": "kill", "at": "5%", "after": "1s"}"#, "not both"),
        (r#"{"do": "restart", "at": "5%"}"#, "makes no progress"),
        (r#"{"do": "kill", "run": "haet"}"#, "did you mean `heat`?"),
        (r#"{"do": "kill", "run": []}"#, "name a run"),
        (r#"{"do": "kill", "if": "gpu"}"#, "\"no spare\""),
        (r#"{"do": "evacuate", "undo": true, "to": "cl"}"#, "moves nothing"),
        (r#"{"do": "checkpoint", "at": "50%"}, {"do": "kill", "at": "20%"}"#, "passed this mark"),
    ] {
        assert_refused(&format!(r#"{{"workload": "heat", "steps": [{steps}]}}"#), words);
    }
}

#[test]
fn a_bad_drill_is_refused_with_its_place_and_cause() {
    for (keys, words) in [
        (r#""name": "x""#, "needs the key `workload`"),
        (r#""source": "x.cl""#, "this is a workload file"),
        (r#""workload": "heta""#, "did you mean `heat`?"),
        (r#""workload": "heat", "expects": {}"#, "did you mean `expect`?"),
        (r#""workload": "heat", "set": {"launchs": 3}"#, "did you mean `launches`?"),
        (r#""workload": "heat", "set": {"launches": 0.5}"#, "takes an integer"),
        (r#""workload": "heat", "keep": 0"#, "from 1 up"),
        (r#""workload": "heat", "expect": {"output": "same"}"#, "\"identical\""),
        (r#""workload": "heat", "expect": {"output": {"rtol": "NaN"}}"#, "finite"),
        (r#""workload": "heat", "runs": [{"workload": "heat"}]"#, "goes into each"),
        (r#""runs": []"#, "1 to 64 runs"),
        (r#""runs": [{"workload": "heat"}, {"workload": "heat"}]"#, "two runs are called `heat`"),
    ] {
        assert_refused(&format!(r#"{{{keys}, "steps": [{{"do": "kill"}}]}}"#), words);
    }
}

#[test]
fn the_schema_has_the_keys_that_are_read() {
    let schema: Value = serde_json::from_str(crate::drill::schema()).unwrap();
    let keys = |of: &Value| of["properties"].as_object().unwrap().keys().cloned().collect::<BTreeSet<_>>();
    let set = |lists: &[&[&str]]| lists.concat().into_iter().map(str::to_owned).collect::<BTreeSet<_>>();
    let (verbs, verb_keys): (Vec<_>, Vec<_>) = steps::VERBS.into_iter().unzip();
    let step = &schema["$defs"]["step"];
    assert_eq!(keys(&schema), set(&[&DRILL_KEYS, &JOB_KEYS]));
    assert_eq!(keys(&schema["$defs"]["run"]), set(&[&["name"], &JOB_KEYS]));
    assert_eq!(keys(&schema["properties"]["expect"]), set(&[&EXPECT_KEYS]));
    assert_eq!(keys(step), set(&[&steps::COMMON_KEYS, &verb_keys.concat()]));
    assert_eq!(step["properties"]["do"]["enum"], serde_json::json!(verbs));
}
