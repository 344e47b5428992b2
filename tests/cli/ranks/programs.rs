//! A program under `mpirun` is one run for each rank.

use super::BRISK;
use crate::programs::with_steps;
use crate::support::wait_until;

const REASON: &str = "does not see the messages between its ranks";

#[test]
fn each_rank_of_a_program_migrates_by_itself_and_none_restarts() {
    let sandbox = with_steps();
    let mut job = sandbox.mpirun("-n 2 clferry run -n p -d cl -- ./steps 4 2 10");
    wait_until("both gates", || job.stderr().matches("is at the gate").count() == 2 || job.has_ended());
    assert_eq!(["p-rank0", "p-rank1"].map(|run| sandbox.status(run)["device"].clone()), ["cl:0", "cl:1"]);
    assert_eq!(sandbox.json("migrate p-rank1 cpu")["to"], "cpu");
    sandbox.run("checkpoint p-rank0").exits(1).says(REASON);
    sandbox.write("open", "");
    job.wait().exits(0);

    sandbox.run("restart p-rank0").exits(2).says(REASON);
    for line in ["restart p", "run --every 1s -- ./steps 1 9 1"] {
        sandbox.mpirun(&format!("{BRISK} -n 2 clferry {line}")).wait().exits(2).says(REASON);
    }
}
