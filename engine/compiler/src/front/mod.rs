//! From OpenCL C to our IR, by way of the LLVM IR that clang writes before it optimises. PTX has a way of its own.

mod llvm;
mod lower;
mod mangling;
mod pragma;
pub mod ptx;
mod sparing;
#[cfg(test)]
mod tests;

pub use self::llvm::{Definition, Unit};
pub use self::lower::source_name;
use self::pragma::Marked;
pub use self::sparing::{Refusals, import_sparing};
use crate::ir::{self, Module};
use crate::{Clang, CompileError, options};

/// Of LLVM text. A line of OpenCL C makes about a kilobyte.
const MAX_TEXT_BYTES: usize = 256 << 20;

const EMIT_MODULE: [&str; 11] = [
    "-S",
    "-emit-llvm",
    // Lower levels drop the bodies of some inline functions, or mark every loop as not to be unrolled.
    "-O2",
    "-Xclang",
    "-disable-llvm-passes",
    // The markers turn each `break` and `return` into a switch at the end of its scope.
    "-Xclang",
    "-disable-lifetime-markers",
    "-fno-strict-aliasing",
    "-gline-tables-only",
    "-gno-column-info",
    "-cl-kernel-arg-info",
];

/// The macros and extensions that a program sees, on every device.
const DEVICE: [&str; 3] = [
    "-U__IMAGE_SUPPORT__",
    "-Xclang",
    "-cl-ext=-all,+cl_khr_fp64,+__opencl_c_fp64,+__opencl_c_int64,+cl_khr_byte_addressable_store,\
     +cl_khr_global_int32_base_atomics,+cl_khr_global_int32_extended_atomics,\
     +cl_khr_local_int32_base_atomics,+cl_khr_local_int32_extended_atomics,\
     +cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics",
];

/// The build options that bear on what a program means. The rest only allow a compiler to be less exact.
const MEANINGFUL_OPTIONS: [&str; 4] = ["-D", "-U", "-cl-std=", "-cl-single-precision-constant"];

/// Ends the refusal of a name that no compiler could resolve.
pub const UNDEFINED: &str = "not defined";

/// What the front end cannot handle, in words that can follow "does not support".
#[derive(Debug, Clone, PartialEq)]
pub struct Refusal(String);

type Result<T, E = Refusal> = std::result::Result<T, E>;

fn refuse<T>(what: impl Into<String>) -> Result<T> {
    Err(Refusal(what.into()))
}

/// The kernels of a self-contained `source` with all that they call, or every function if there is no kernel.
pub fn compile(clang: &Clang, source: &str, options: &str) -> Result<Module, CompileError> {
    import(&prepared(clang, source, options, |source, options| clang.compile(source, options, &action(&[])))?)
}

/// clang's output for a self-contained `source`, and its warnings. `more` are further arguments for it.
pub fn emit(
    clang: &Clang,
    source: &str,
    options: &str,
    more: &[&str],
) -> Result<(String, String), CompileError> {
    let action = action(more);
    prepared(clang, source, options, |source, options| clang.compile_and_warn(source, options, &action))
}

/// As far as the preprocessor gets, whatever errors it finds.
pub fn preprocess(clang: &Clang, source: &str, options: &str) -> Option<String> {
    let options = options_among(options, &MEANINGFUL_OPTIONS);
    let output = clang.run(&with_prelude(source, &options), &options, &action(&["-E"])).ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// What another `action` makes clang print of a `source` that sees the same macros as in [`compile`].
pub fn inspect(clang: &Clang, source: &str, options: &str, action: &[&str]) -> Result<String, CompileError> {
    let options = options_among(options, &MEANINGFUL_OPTIONS);
    clang.compile(&with_prelude(source, &options), &options, &[&DEVICE, action].concat())
}

fn action<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&EMIT_MODULE[..], &DEVICE, more].concat()
}

fn with_prelude(source: &str, options: &str) -> String {
    // These declarations take clang longer than a small kernel does.
    let halves =
        if source.contains("half") || options.contains("half") { include_str!("halves.cl") } else { "" };
    [halves, include_str!("prelude.cl"), source.trim_start_matches('\u{feff}')].concat()
}

/// Gives `compile` the source and options that clang is to see.
fn prepared<T>(
    clang: &Clang,
    source: &str,
    options: &str,
    compile: impl Fn(&str, &str) -> Result<T, CompileError>,
) -> Result<T, CompileError> {
    let options = options_among(options, &MEANINGFUL_OPTIONS);
    let may_have_marks = pragma::may_occur(&[source, &options].join("\n"));
    let source = with_prelude(source, &options);
    let plain = || compile(&source, &options);
    if !may_have_marks {
        return plain();
    }
    let marked = Marked::new(&clang.compile(&source, &options, &action(&["-E", "-dD"]))?)?;
    // The macros have had their turn.
    match compile(&marked.source, &options_among(&options, &["-cl-", "-U"])) {
        Err(CompileError::Rejected { diagnostics }) => plain().and(Err(marked.misplaced(diagnostics))),
        compiled => compiled,
    }
}

fn options_among(options: &str, starts: &[&str]) -> String {
    let is_among = |option: &str| starts.iter().any(|start| option.starts_with(start));
    let kept = options::split(options).filter(|option| option.for_clang().is_some_and(is_among));
    kept.map(|option| option.typed).collect::<Vec<_>>().join(" ")
}

/// As [`compile`], from clang's output for the spir64 target.
pub fn import(text: &str) -> Result<Module, CompileError> {
    let unit = parse(text)?;
    let has_kernels = unit.kernels().next().is_some();
    import_from(&unit, |definition| definition.is_kernel == has_kernels)
}

pub fn parse(text: &str) -> Result<Unit<'_>, CompileError> {
    if text.len() > MAX_TEXT_BYTES {
        let what = format!("more than {} MiB of LLVM IR", MAX_TEXT_BYTES >> 20);
        return Err(CompileError::Unsupported { place: "the program".into(), what });
    }
    Ok(Unit::parse(text))
}

/// The functions that are roots, with all that they call.
fn import_from(unit: &Unit, is_root: impl Fn(&Definition) -> bool) -> Result<Module, CompileError> {
    let module = lower::lower(unit, is_root)?;
    ir::verify(&module).map_err(|invalid| CompileError::Internal(invalid.to_string()))?;
    Ok(module)
}
