//! Workloads whose source is PTX.

mod bundled;
mod features;
mod instructions;
mod stops;

use std::fs;

use crate::support::Sandbox;

/// A file by its path from the root of the repository.
fn text_of(path: &str) -> String {
    fs::read_to_string(format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// What nvcc made of one of the sources in `cuda/`.
fn from_nvcc(name: &str) -> String {
    text_of(&format!("tests/cli/ptx/cuda/{name}.ptx"))
}

/// Writes `NAME.json`: a bundled workload, with `NAME.ptx` as its source.
fn write_workload(sandbox: &Sandbox, name: &str) {
    let bundled = text_of(&format!("assets/workloads/{name}.json"));
    sandbox.write(&format!("{name}.json"), bundled.replace(&format!("{name}.cl"), &format!("{name}.ptx")));
}

/// Also writes that source.
fn compile_bundled(sandbox: &Sandbox, clang: &str, name: &str) {
    sandbox.write(&format!("{name}.cl"), text_of(&format!("assets/workloads/{name}.cl")));
    sandbox.compile_to_ptx(clang, name);
    write_workload(sandbox, name);
}
