//! Checkpoint marks in host programs: the C compiler behind `clferry cc`, and the runtimes that it ships.
//!
//! `driver` reads a compiler's command line and runs clang. `syntax` reads what clang makes of a source,
//! and `rewrite` inserts the calls to the keeper, which is C and lies in `runtime/keeper`.

mod driver;
mod files;
mod rewrite;
mod syntax;

use std::io;
use std::path::PathBuf;

pub use driver::cc;
pub use files::PYTHON_MODULE;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CcError {
    #[error(transparent)]
    NoClang(#[from] clferry_compiler::NoClang),
    #[error("{0}")]
    Usage(String),
    /// What cannot be kept, in the form of a compiler's diagnostics.
    #[error("{0}")]
    Refused(String),
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    /// The fault lies in clferry.
    #[error("internal error in clferry cc: {0}")]
    Internal(String),
}

impl CcError {
    fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::File { path: path.into(), source }
    }
}
