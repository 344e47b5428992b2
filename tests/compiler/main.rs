//! Seeded random kernels give the same bits in every way that clferry can run them.
//!
//! `CLFERRY_TEST_SEEDS=100..400` tries other seeds. Each kernel is named after its seed.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod expressions;
mod generator;
mod ptx;
mod statements;
mod stops;

use std::ops::Range;
use std::thread;

use serde_json::{Value, json};

use generator::{Dialect, INPUT_WORDS, Kernel, PRELUDE};
use support::{Sandbox, seeds};

const KERNELS_IN_A_PROGRAM: usize = 6;

#[derive(Debug, Clone, Copy)]
enum Way {
    /// The source as it is, on a driver.
    Original,
    /// What the OpenCL C back end makes of it, on that driver.
    Regenerated,
    Split,
    Threads,
    /// C with loops over lanes, on the emulated vector engine.
    Ve,
}

const WAYS: [Way; 5] = [Way::Original, Way::Regenerated, Way::Split, Way::Threads, Way::Ve];

#[test]
fn random_kernels_give_the_same_bits_as_on_pocl() {
    try_seeds(Dialect::Tame, 0..12);
}

/// Oclgrind also shows that neither the generator nor the back end makes a race or a divergent barrier.
#[test]
fn wilder_kernels_give_the_same_bits_as_on_oclgrind() {
    try_seeds(Dialect::Wild, 12..24);
}

fn try_seeds(dialect: Dialect, usual: Range<u64>) {
    let kernels: Vec<_> = seeds(usual).map(|seed| Kernel::new(seed, dialect)).collect();
    assert!(!kernels.is_empty());
    let mut failures = Vec::new();
    for batch in kernels.chunks(KERNELS_IN_A_PROGRAM) {
        let Err(fault) = compare(dialect, batch) else { continue };
        // Once more, kernel by kernel, to tell which are to blame.
        let blamed: Vec<_> =
            batch.chunks(1).filter_map(|one| Some((one, compare(dialect, one).err()?))).collect();
        for (kernels, fault) in if blamed.is_empty() { vec![(batch, fault)] } else { blamed } {
            let fault = format!("{}: {fault}", kernels[0].name);
            eprintln!(
                "--- {fault}\n--- random.json\n{}\n--- random.cl\n{}",
                workload(kernels),
                source(kernels)
            );
            failures.push(fault);
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn compare(dialect: Dialect, kernels: &[Kernel]) -> Result<(), String> {
    let results = thread::scope(|scope| {
        WAYS.map(|way| scope.spawn(move || run(way, dialect, kernels))).map(|it| it.join().unwrap())
    });
    if results.iter().all(|result| result.is_ok() && *result == results[0]) {
        return Ok(());
    }
    let describe = |(way, result): (&Way, &Result<Vec<u8>, String>)| match result {
        Ok(_) => {
            format!("{way:?} gives result {}", results.iter().position(|other| other == result).unwrap())
        }
        Err(error) => format!("{way:?} fails: {error}"),
    };
    Err(Vec::from_iter(WAYS.iter().zip(&results).map(describe)).join("; "))
}

/// All that the kernels wrote.
fn run(way: Way, dialect: Dialect, kernels: &[Kernel]) -> Result<Vec<u8>, String> {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("CLFERRY_CPU_STRATEGY", if let Way::Threads = way { "threads" } else { "split" });
    // Each device gets the source as it stands. Kernels that can stop have tests of their own.
    sandbox.set_env("CLFERRY_STOPS", "launches");
    sandbox.watch_oclgrind();
    sandbox.write("random.cl", source(kernels));
    sandbox.write("random.json", workload(kernels).to_string());
    // A compiler that never ends is then one failure among the others.
    let succeed = |line: &str| match sandbox
        .shell(&format!("ulimit -c 0; ulimit -t 40; exec \"$CLFERRY\" {line}"))
        .wait()
    {
        ended if ended.code == Some(0) => Ok(ended.stdout),
        ended => Err(format!("status {:?}, {}", ended.code, ended.stderr.trim())),
    };
    if let Way::Regenerated = way {
        sandbox.write("random.cl", succeed("compile random.cl --emit opencl")?);
    }
    let device = match (way, dialect) {
        (Way::Split | Way::Threads, _) => "cpu".into(),
        (Way::Ve, _) => "ve:emu".into(),
        (_, Dialect::Tame) => "cl".into(),
        (_, Dialect::Wild) => sandbox.add_oclgrind(),
    };
    succeed(&format!("run random.json --device {device}"))?;
    if let Some(complaints) = Some(sandbox.complaints()).filter(|it| !it.is_empty()) {
        return Err(complaints);
    }
    Ok(kernels.iter().flat_map(|kernel| sandbox.read(&format!("{}.npy", kernel.name))).collect())
}

fn source(kernels: &[Kernel]) -> String {
    kernels.iter().fold(PRELUDE.to_owned(), |all, kernel| all + &kernel.source)
}

fn workload(kernels: &[Kernel]) -> Value {
    let mut buffers = json!({ "input": { "type": "uint", "count": INPUT_WORDS } });
    let mut steps = vec![json!({ "kernel": "noise", "global": [INPUT_WORDS], "args": ["input"] })];
    for kernel @ Kernel { name, global, local, offset, .. } in kernels {
        buffers[name] =
            json!({ "type": "uint", "count": kernel.output_words(), "save": format!("{name}.npy") });
        let mut step =
            json!({ "kernel": name, "global": global, "offset": offset, "args": ["input", name, 250] });
        if let Some(local) = local {
            step["local"] = json!(local);
            step["args"].as_array_mut().unwrap().push(json!({ "local": 8 * kernel.group_size() }));
        }
        steps.push(step);
    }
    json!({ "source": "random.cl", "buffers": buffers, "steps": steps })
}
