//! The workloads with barriers as PTX: from clang, and three from nvcc.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Result, WITH_BARRIERS};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const FROM_NVCC: [&str; 3] = ["histogram", "reduce", "sgemm"];
const TO_PTX: &str = "-w -O2 --target=nvptx64--nvidiacl -cl-std=CL1.2 -S \
                      -Xclang -mlink-builtin-bitcode -Xclang /usr/lib/clc/nvptx64--nvidiacl.bc";

/// Writes them into `folder`, and gives each one's path and params.
pub fn workloads(folder: &Path) -> Result<Vec<String>> {
    let mut workloads = Vec::new();
    for name in WITH_BARRIERS {
        let (source, ptx) =
            (format!("{ROOT}/assets/workloads/{name}.cl"), folder.join(format!("{name}.ptx")));
        if !Command::new("clang").args(TO_PTX.split(' ')).arg(source).arg("-o").arg(&ptx).status()?.success()
        {
            return Err(format!("clang made no PTX of {name}; it needs libclc").into());
        }
        workloads.push(workload(name, &ptx)?);
    }
    for name in FROM_NVCC {
        let ptx = folder.join(format!("{name}-nvcc.ptx"));
        fs::copy(format!("{ROOT}/tests/cli/ptx/cuda/{name}.ptx"), &ptx)?;
        workloads.push(workload(name, &ptx)?);
    }
    Ok(workloads)
}

fn workload(name: &str, ptx: &Path) -> Result<String> {
    let (bundled, file) =
        (fs::read_to_string(format!("{ROOT}/assets/workloads/{name}.json"))?, ptx.with_extension("json"));
    fs::write(&file, bundled.replace(&format!("{name}.cl"), &ptx.to_string_lossy()))?;
    // One launch takes threads seconds. Only the histogram's check depends on their number.
    Ok(format!("{}{}", file.display(), if name == "histogram" { "" } else { ":launches=1" }))
}
