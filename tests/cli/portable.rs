//! A checkpoint is self-contained.

use serde_json::json;

use crate::churn;
use crate::support::Sandbox;

#[test]
fn a_file_restarts_where_nothing_else_is_left() {
    let (first, second) = (churn::stopped("--out results --store scratch"), Sandbox::new());
    first.hold("restart churn", 2);
    first.run("checkpoint churn --stop -o nowhere/copy").exits(2).says("does not exist");
    first.ok("checkpoint churn --stop -o copy");
    second.write("copy", first.read("copy"));
    drop(first);

    assert_eq!(second.json("verify copy")["intact"], true);
    let contents = second.json("inspect copy");
    assert_eq!([&contents["workload"], &contents["params"]["turns"]], [&json!("churn"), &json!(90)]);
    second.ok("inspect copy").says("66%").says("float[4096]");
    second.run("inspect copy --buffer nwo").exits(2).says("now, next, chaos");
    assert_eq!(second.finishes("restart copy")["name"], "churn");
    assert!(second.path("end.npy").exists());
}

#[test]
fn a_checkpoint_goes_through_a_pipe_into_another_home() {
    let sandbox = churn::stopped("");
    sandbox.hold("restart churn", 2);
    let script = r#"rm ./* && "$CLFERRY" checkpoint churn --stop -o - |
        CLFERRY_HOME=other "$CLFERRY" restart - --detach && CLFERRY_HOME=other "$CLFERRY" wait churn"#;
    sandbox.shell(script).wait().exits(0).says("verified now");
    assert_eq!(sandbox.status("churn")["state"], "stopped");
    sandbox.shell(r#""$CLFERRY" export churn --from 1 -o - > copy"#).wait().exits(0);
    assert_eq!(sandbox.audit("copy"), 60);
    sandbox.run("export churn -o - --json").exits(2);
}

#[test]
fn resume_needs_none_of_the_workload_s_files() {
    let sandbox = churn::stopped("");
    sandbox.second_third("");
    sandbox.shell("rm ./*").wait().exits(0);
    sandbox.finishes("run churn.json --name churn --resume");
}
