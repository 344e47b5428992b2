//! A damaged checkpoint is never restored.

use std::fs;
use std::path::{Path, PathBuf};

use crate::churn;
use crate::support::Sandbox;

type Harm = fn(&Path);

fn file_of(sandbox: &Sandbox, id: usize, extension: &str) -> PathBuf {
    let listed = sandbox.json("checkpoints churn");
    let files = listed[id - 1]["files"].as_array().unwrap().iter().map(|file| file.as_str().unwrap());
    files.map(PathBuf::from).find(|file| file.extension().unwrap() == extension).unwrap()
}

fn flip_a_bit(file: &Path) {
    let mut bytes = fs::read(file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(file, bytes).unwrap();
}

fn cut_short(file: &Path) {
    let bytes = fs::read(file).unwrap();
    fs::write(file, &bytes[..bytes.len() - 1]).unwrap();
}

fn delete(file: &Path) {
    fs::remove_file(file).unwrap();
}

#[test]
fn a_restart_says_so_and_falls_back() {
    let harms: [(_, Harm); 4] =
        [("pack", flip_a_bit), ("pack", delete), ("manifest", flip_a_bit), ("manifest", cut_short)];
    for (extension, harm) in harms {
        let sandbox = churn::stopped("");
        sandbox.second_third("");
        harm(&file_of(&sandbox, 2, extension));
        sandbox.run("verify churn").exits(1).says("checkpoint 1 is intact").says("damaged");

        let said = sandbox.second_third("");
        assert!(
            said.contains("checkpoint 2 was not restored") && said.contains("falling back to checkpoint 1"),
            "{said}"
        );
        sandbox.run("restart churn --from 2").exits(1).says("damaged");
        sandbox.finishes("restart churn");
    }
}

#[test]
fn with_all_damaged_nothing_runs() {
    let sandbox = churn::stopped("");
    sandbox.second_third("");
    (1..=2).for_each(|id| flip_a_bit(&file_of(&sandbox, id, "pack")));
    for line in ["restart churn", "run churn.json --name churn --resume"] {
        sandbox
            .run(line)
            .exits(1)
            .says("checkpoint 2 was not restored")
            .says("checkpoint 1 was not restored");
    }
    assert_eq!(sandbox.checkpoint_ids("churn"), [1, 2]);
    assert_eq!(sandbox.status("churn")["state"], "stopped");
}

#[test]
fn a_damaged_file_is_refused() {
    let sandbox = churn::stopped("");
    for harm in [flip_a_bit, cut_short] {
        sandbox.ok("export churn -o copy");
        harm(&sandbox.path("copy"));
        assert_eq!(sandbox.run("verify copy --json").exits(1).json()["intact"], false);
        sandbox.run("restart copy --name second").exits(1).says("damaged");
        assert!(sandbox.status("second").is_null());
    }
}
