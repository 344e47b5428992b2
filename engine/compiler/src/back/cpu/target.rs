//! The processor that code is built for, which is the one that builds it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use super::Code;
use crate::ir::Elem;
use crate::{Clang, CompileError};

/// The lines of `/proc/cpuinfo` that decide what "native" means, on x86 and on Arm.
const IDENTITY: [&str; 7] =
    ["vendor_id", "cpu family", "model", "flags", "CPU implementer", "CPU part", "Features"];

const FLAGS: [&str; 10] = [
    "-xir",
    "-O2",
    "-fPIC",
    "-shared",
    "-nostdlib",
    "-ffp-contract=off",
    // For loops of scalars. Those that hold vectors are left alone, and no sum of floats is reordered.
    "-fvectorize",
    "-fno-color-diagnostics",
    "-fno-crash-diagnostics",
    "-Wno-everything",
];

/// Without the last, LLVM gathers lane by lane on some processors, with a branch for each lane of the mask.
#[cfg(target_arch = "x86_64")]
const NATIVE: &[&str] = &["-march=native", "-Xclang", "-target-feature", "-Xclang", "+fast-gather"];
#[cfg(not(target_arch = "x86_64"))]
const NATIVE: &[&str] = &["-mcpu=native"];

/// What the vector unit offers. Code for any of these runs on every processor; only its speed differs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// 128 bits and no masks, as in Neon and SSE.
    Narrow,
    Avx2,
    Avx512,
}

impl Target {
    pub fn host() -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512bw") {
            return Self::Avx512;
        } else if is_x86_feature_detected!("avx2") {
            return Self::Avx2;
        }
        Self::Narrow
    }

    /// Of 32 bits each, in one register.
    pub fn lanes(self) -> u32 {
        match self {
            Self::Narrow => 4,
            Self::Avx2 => 8,
            Self::Avx512 => 16,
        }
    }

    /// The stretch of a register within which any shuffle of two is quick.
    pub fn shuffled_bytes(self) -> u64 {
        if self == Self::Avx512 { 64 } else { 16 }
    }

    pub fn registers(self) -> u32 {
        if self == Self::Avx2 { 16 } else { 32 }
    }

    /// What a lane of a mask is while it rests in a register.
    pub fn mask(self) -> Elem {
        if self == Self::Avx512 { Elem::Bool } else { Elem::I32 }
    }

    /// Whether loads and stores of adjacent elements can leave some out.
    pub fn masks(self, elem: Elem) -> bool {
        self == Self::Avx512 || self.gathers(elem)
    }

    pub fn gathers(self, elem: Elem) -> bool {
        self != Self::Narrow && elem.bits() >= 32
    }

    pub fn scatters(self, elem: Elem) -> bool {
        self == Self::Avx512 && elem.bits() >= 32
    }
}

/// Turns LLVM's text into a shared object.
pub fn assemble(clang: &Clang, code: &Code, flags: &[&str], out: &Path) -> Result<(), CompileError> {
    let mut command = std::process::Command::new(clang.path());
    // Where the lanes are work-items, the scalars that remain are meant to be scalars.
    let packing = if code.has_scalar_region { "-fslp-vectorize" } else { "-fno-slp-vectorize" };
    command.args(FLAGS).args(NATIVE).args(flags).arg(packing).arg("-o").arg(out).arg("-");
    let output = crate::clang::communicate(&mut command, &code.llvm)
        .map_err(|error| clang.failed(error.to_string()))?;
    if output.status.success() {
        return Ok(());
    }
    Err(clang.failed(format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr).trim_end())))
}

/// Changes whenever the same kernel might be built differently: with this compiler, clang or the processor.
pub fn fingerprint(clang: &Clang) -> String {
    // The file is slow to read in full on a large machine, and its first processor speaks for all.
    let file = File::open("/proc/cpuinfo").into_iter();
    let processor: Vec<_> = file
        .flat_map(|file| BufReader::new(file).lines().map_while(Result::ok))
        .take_while(|line| !line.is_empty())
        .filter(|line| line.split_once(':').is_some_and(|(key, _)| IDENTITY.contains(&key.trim())))
        .collect();
    format!("{}\nclang {}\n{}", env!("SOURCE_DIGEST"), clang.version(), processor.join("\n"))
}
