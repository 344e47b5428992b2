//! Builds the OpenCL library for programs, which the binary carries. Cargo cannot depend on a `cdylib`.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    let (out, target) = (PathBuf::from(env::var("OUT_DIR")?), env::var("TARGET")?);
    // Above the folders of single builds, so that checking and building share it.
    let folder = out.ancestors().nth(3).unwrap_or(&out).join("icd");
    let is_release = env::var("PROFILE")? == "release";
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--locked", "--package", "clferry-icd", "--target", &target])
        .args(is_release.then_some("--release"))
        .arg("--target-dir")
        .arg(&folder)
        .env("CARGO_PROFILE_DEV_STRIP", "debuginfo")
        // Either would have this build wait for the lock of the one that runs it, or lint instead.
        .env_remove("CARGO_BUILD_BUILD_DIR")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err(format!("the build of clferry-icd failed: {status}").into());
    }
    let library =
        folder.join(target).join(if is_release { "release" } else { "debug" }).join("libclferry_icd.so");
    println!("cargo::rustc-env=CLFERRY_ICD_PATH={}", library.display());
    for input in ["engine/icd", "engine/protocol", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{input}");
    }
    Ok(())
}
