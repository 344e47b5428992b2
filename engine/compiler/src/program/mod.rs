//! Compiles and links as OpenCL's API does: with warnings, and kernel by kernel, so that one which the IR cannot
//! express spares the others.

mod declaration;
mod essence;
mod headers;
mod options;

use std::io;

pub use self::declaration::{Declaration, DeclaredParam};
pub use self::essence::Essence;
pub use self::headers::inline_headers;
pub use self::options::{Options, Step, Warnings};

use crate::front::{self, Refusals, UNDEFINED};
use crate::stop::Kernels;
use crate::{Clang, CompileError, back, interface, pass};

/// What the compiler makes of a whole program.
pub struct Translation {
    /// Those that the IR can express.
    pub kernels: Kernels,
    /// Of all kernels, in the order of the source.
    pub declarations: Vec<Declaration>,
    pub refusals: Refusals,
    pub warnings: String,
}

/// A self-contained source, and its options.
pub type Text<'a> = (&'a str, &'a str);

/// Returns the warnings. What is declared need not be defined.
pub fn check(clang: &Clang, (source, options): Text) -> Result<String, CompileError> {
    front::emit(clang, source, options, &[]).map(|(_, warnings)| warnings)
}

pub fn translate(clang: &Clang, (source, options): Text) -> Result<Translation, CompileError> {
    Translation::new(clang, |more| front::emit(clang, source, options, more))
}

/// Each unit keeps its own macros, options and static names.
pub fn link(clang: &Clang, units: &[Text]) -> Result<Translation, CompileError> {
    let failed = |error: io::Error| clang.failed(error.to_string());
    let folder = tempfile::tempdir().map_err(failed)?;
    Translation::new(clang, |more| {
        let mut inputs = Vec::new();
        for (index, &(source, options)) in units.iter().enumerate() {
            let path = folder.path().join(format!("unit{index}.bc")).to_string_lossy().into_owned();
            // By C99's rules, units may share an `inline` function.
            let bitcode = ["-fno-gnu89-inline", "-Xclang", "-emit-llvm-bc", "-o", &path];
            front::emit(clang, source, options, &[more, &bitcode].concat())?;
            inputs.extend(["-Xclang".into(), "-mlink-bitcode-file".into(), "-Xclang".into(), path]);
        }
        front::emit(clang, "", "", &Vec::from_iter(inputs.iter().map(String::as_str)))
    })
}

impl Translation {
    /// `emit` runs clang with some more arguments.
    fn new(
        clang: &Clang,
        emit: impl Fn(&[&str]) -> Result<(String, String), CompileError>,
    ) -> Result<Self, CompileError> {
        let (text, warnings) = emit(&[])?;
        let unit = front::parse(&text)?;
        let (module, refusals) = front::import_sparing(&unit, pass::normalize)?;
        for (_, refusal) in &refusals {
            if let CompileError::Unsupported { place, what } = refusal
                && what.ends_with(UNDEFINED)
            {
                return Err(CompileError::Rejected {
                    diagnostics: format!("{place}: error: a use of {what}"),
                });
            }
        }
        let mut declarations = Vec::from_iter(unit.kernels().map(|kernel| Declaration::read(&unit, kernel)));
        // Only full debug information tells fields from padding, and it takes too long to ask for it always.
        if declarations.iter().any(Declaration::takes_a_struct) {
            let typed = interface::kernels_of(clang, &emit(&["-g"])?.0).unwrap_or_default();
            declarations.iter_mut().for_each(|declaration| declaration.learn_types(&typed));
        }
        Ok(Self { kernels: Kernels(module), declarations, refusals, warnings })
    }

    /// `None` for a kernel that the IR cannot express.
    pub fn essence(&self, name: &str) -> Option<Essence> {
        let Kernels(module) = &self.kernels;
        module.kernel(name).map(|kernel| Essence::of(module, kernel))
    }

    /// OpenCL C for the kernels that the IR can express.
    pub fn regenerate(&self) -> Result<String, CompileError> {
        back::opencl::emit(&self.kernels.0)
    }
}
