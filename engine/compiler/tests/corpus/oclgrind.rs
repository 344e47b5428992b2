//! Runs a kernel in Oclgrind, which shares no code with clferry and also reports races and stray accesses.

use std::fs;
use std::process::Command;

const WORDS: u32 = 256;

/// `test(out, in)` for four groups of 16 work-items, with `in` scrambled.
pub fn run(source: &str) -> String {
    let words: Vec<_> =
        (1..=WORDS).map(|index| index.wrapping_mul(0x9e37_79b9).rotate_left(index).to_string()).collect();
    let size = 4 * WORDS;
    simulate(source, &format!("<size={size} uint fill=0 dump>\n<size={size} uint>\n{}", words.join(" ")))
}

/// What the kernel prints, and then the values that it leaves. `arguments` are in Oclgrind's notation.
pub fn simulate(source: &str, arguments: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("test.cl"), source).unwrap();
    fs::write(folder.path().join("test.sim"), format!("test.cl\ntest\n64 1 1\n16 1 1\n{arguments}\n"))
        .unwrap();
    let mut command = Command::new("oclgrind-kernel");
    command.args([
        "--data-races",
        "--num-threads",
        "1",
        "--build-options",
        "-w -cl-opt-disable -fgnu89-inline",
        "test.sim",
    ]);
    let ended = command.current_dir(&folder).output().expect("Oclgrind; run `.ci/packages test`");
    let [output, complaints] = [ended.stdout, ended.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let values = output.lines().filter_map(|line| line.split_once("] = ")).map(|(_, value)| value);
    let is_sound = complaints.lines().all(|line| line.ends_with(" generated."));
    assert!(
        ended.status.success() && is_sound && values.clone().any(|value| value != "0"),
        "{complaints}\n{source}"
    );
    let printed = output.split("Argument '").next().unwrap();
    format!("{printed}{}", values.collect::<Vec<_>>().join(" "))
}
