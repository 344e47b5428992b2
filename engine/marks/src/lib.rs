//! Checkpoint marks in host programs.

/// The text of `clferry.py`, which gives Python programs `restore()` and `mark(state)`.
pub const PYTHON_MODULE: &str = include_str!("../runtime/clferry.py");
