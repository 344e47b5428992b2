//! clang, and the cache that spares most of its runs.

use std::path::PathBuf;
use std::sync::LazyLock;

use clferry_compiler::{Clang, CompileError, Interface, cpu};
use clferry_protocol::Program;

use super::cache::{Cache, Key};
use crate::runs::Home;

#[derive(Debug, Clone)]
pub struct Toolchain {
    pub clang: Clang,
    pub cache: Cache,
    pub fingerprint: Key,
}

impl Toolchain {
    /// The user's, or how to get one. Asks clang for its version, on the first call only.
    pub fn find() -> Result<&'static Self, &'static str> {
        static FOUND: LazyLock<Result<Toolchain, String>> = LazyLock::new(|| {
            let clang = Clang::find().map_err(|error| error.to_string())?;
            Ok(Toolchain::new(clang, Home::from_env().ok().map(|home| home.cache_folder().join("kernels"))))
        });
        FOUND.as_ref().map_err(String::as_str)
    }

    pub fn new(clang: Clang, cache_folder: Option<PathBuf>) -> Self {
        Self { fingerprint: Key::new(&cpu::fingerprint(&clang)), cache: Cache::new(cache_folder), clang }
    }

    /// What the keys of all that is made of `program` begin with.
    pub fn key(&self, program: &Program) -> Key {
        self.fingerprint.and(&program.source).and(&program.options)
    }

    pub fn interface(&self, program: &Program) -> Result<Interface, CompileError> {
        let read = || Ok((clferry_compiler::read_interface(&program.source, &program.options)?, Vec::new()));
        self.cache.get_or_make(self.key(program).and("interface"), read).map(|(interface, _)| interface)
    }
}
