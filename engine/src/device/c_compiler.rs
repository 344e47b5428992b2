//! The C compilers for vector-engine code and tasks: NEC's `ncc`, or the host's own.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use super::cache::{Cache, Key};
use super::{Toolchain, ve};

/// By default ncc contracts and reorders arithmetic, and divides by reciprocals.
const NCC: &[&str] = &[
    "-O2",
    "-fopenmp",
    "-finline-functions",
    "-fno-strict-aliasing",
    "-fno-associative-math",
    "-fno-reciprocal-math",
    "-mno-vector-fma",
    "-mvector-floating-divide-instruction",
    "-mvector-sqrt-instruction",
];

/// Ignoring `errno` and traps changes no result, and lets loops with conditions and square roots be vectorized.
const HOST: &[&str] = &[
    "-O3",
    if cfg!(target_arch = "x86_64") { "-march=native" } else { "-mcpu=native" },
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-fno-delete-null-pointer-checks",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-w",
    "-Wl,--no-undefined",
];

#[derive(Debug, Clone, Copy)]
pub enum Product {
    Library,
    Executable,
}

pub struct CCompiler {
    path: PathBuf,
    flags: Vec<String>,
    cache: Cache,
    key: Key,
}

impl CCompiler {
    /// `CLFERRY_NCC`, or else where NEC's packages put it, or else on `PATH`.
    pub fn find_ncc() -> Result<PathBuf, String> {
        let installed = || Some(ve::rooted("opt/nec/ve/bin/ncc")).filter(|path| path.exists());
        let found = chosen("CLFERRY_NCC").or_else(installed).or_else(|| which::which("ncc").ok());
        found.ok_or_else(|| "NEC's C compiler, ncc, is missing; install it, or set CLFERRY_NCC to it".into())
    }

    pub fn for_ve(toolchain: &Toolchain, architecture: &str) -> Result<Self, String> {
        Self::new(toolchain, Self::find_ncc()?, [NCC, &[&format!("-march={architecture}")]].concat())
    }

    /// `CLFERRY_CC`, or else gcc, which always has OpenMP, or else clang. Without OpenMP, code runs on one thread.
    pub fn for_host(toolchain: &Toolchain) -> Result<Self, String> {
        let path = chosen("CLFERRY_CC").or_else(|| which::which("gcc").ok());
        let path = path.unwrap_or_else(|| toolchain.clang.path().into());
        let threaded = Self::new(toolchain, path.clone(), [HOST, &["-fopenmp"]].concat())?;
        match threaded.build("void run(void) {\n#pragma omp parallel\n;\n}\n", Product::Library, &[]) {
            Ok(_) => Ok(threaded),
            Err(_) => Self::new(toolchain, path, HOST.into()),
        }
    }

    fn new(toolchain: &Toolchain, path: PathBuf, flags: Vec<&str>) -> Result<Self, String> {
        let version = Command::new(&path).arg("--version").stdin(Stdio::null()).output();
        let version = version.map_err(|error| format!("cannot run {}: {error}", path.display()))?;
        let key = toolchain.fingerprint.and(&format!("{path:?} {flags:?} {version:?}"));
        Ok(Self {
            path,
            flags: flags.into_iter().map(String::from).collect(),
            cache: toolchain.cache.clone(),
            key,
        })
    }

    /// Gives the file's bytes, or what the compiler has said.
    pub fn build(&self, source: &str, product: Product, options: &[String]) -> Result<Vec<u8>, String> {
        let make = || {
            let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
            let built = self.run(folder.path(), source, product, options);
            built.map_err(|error| format!("{}: {error}", self.path.display()))?.map(|object| ((), object))
        };
        let key = self.key.and(source).and(&format!("{product:?} {options:?}"));
        self.cache.get_or_make(key, make).map(|((), object)| object)
    }

    fn run(
        &self,
        folder: &Path,
        source: &str,
        product: Product,
        options: &[String],
    ) -> io::Result<Result<Vec<u8>, String>> {
        let kind: &[&str] = match product {
            // A function may have the name of one in libc. OpenMP's threads outlive the library that started them.
            Product::Library => &["-fpic", "-shared", "-Wl,-Bsymbolic,-z,nodelete"],
            Product::Executable => &["-ldl"],
        };
        fs::write(folder.join("code.c"), source)?;
        let mut command = Command::new(&self.path);
        command.args(&self.flags).args(options).args(["-o", "built", "code.c"]).args(kind).arg("-lm");
        let output = command.current_dir(folder).stdin(Stdio::null()).output()?;
        if !output.status.success() {
            return Ok(Err(String::from_utf8_lossy(&output.stderr).trim_end().into()));
        }
        fs::read(folder.join("built")).map(Ok)
    }
}

/// The compiler runs in another folder, so a path must not stay relative.
fn chosen(variable: &str) -> Option<PathBuf> {
    let name = env::var_os(variable).filter(|name| !name.is_empty())?;
    Some(which::which(&name).unwrap_or_else(|_| name.into()))
}
