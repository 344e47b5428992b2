//! Compiles and links as OpenCL's API does: with warnings, and kernel by kernel, so that one which the IR cannot
//! express spares the others.

mod declaration;
mod essence;
mod options;

use std::io;

pub use self::declaration::{Declaration, DeclaredParam};
pub use self::essence::Essence;
pub use self::options::{Options, Step, Warnings};
pub use crate::include::inline_with_headers;

use crate::front::{self, Definition, UNDEFINED, Unit};
use crate::ir::Module;
use crate::stop::Kernels;
use crate::{Clang, CompileError, back, interface, pass};

/// What the compiler makes of a whole program.
pub struct Translation {
    /// Those that the IR can express.
    pub kernels: Kernels,
    /// Of all kernels in the order of the source, each with why the IR cannot express it, if so.
    pub declarations: Vec<(Declaration, Option<String>)>,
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
        let definitions = Vec::from_iter(unit.definitions.iter().filter(|definition| definition.is_kernel));
        let (module, refusals) = match normalized(&unit, &definitions) {
            Ok(module) => (module, vec![None; definitions.len()]),
            Err(_) => one_by_one(&unit, &definitions)?,
        };
        let mut declarations = Vec::from_iter(definitions.iter().map(|it| Declaration::read(&unit, it)));
        // Only full debug information tells fields from padding, and it takes too long to ask for it always.
        if declarations.iter().any(Declaration::takes_a_struct) {
            let typed = interface::kernels_of(clang, &emit(&["-g"])?.0).unwrap_or_default();
            declarations.iter_mut().for_each(|declaration| declaration.learn_types(&typed));
        }
        let declarations = declarations.into_iter().zip(refusals).collect();
        Ok(Self { kernels: Kernels(module), declarations, warnings })
    }

    /// `None` for a kernel that the IR cannot express.
    pub fn essence(&self, name: &str) -> Option<Essence> {
        let Kernels(module) = &self.kernels;
        module
            .kernels()
            .find(|(_, kernel)| kernel.name == name)
            .map(|(_, kernel)| Essence::of(module, kernel))
    }

    /// OpenCL C for the kernels that the IR can express.
    pub fn regenerate(&self) -> Result<String, CompileError> {
        back::opencl::emit(&self.kernels.0)
    }
}

fn normalized(unit: &Unit, kernels: &[&Definition]) -> Result<Module, CompileError> {
    let is_wanted = |name: &str| kernels.iter().any(|kernel| front::source_name(kernel.name) == name);
    let mut module = front::import_from(unit, |it| kernels.iter().any(|kernel| kernel.name == it.name))?;
    // One that is only called is a function like any other.
    module.functions.values_mut().filter(|it| !is_wanted(&it.name)).for_each(|it| it.kernel = None);
    pass::normalize(&mut module).map(|()| module)
}

/// The kernels that the IR can express, and for each of `kernels` why it is not among them.
fn one_by_one(unit: &Unit, kernels: &[&Definition]) -> Result<(Module, Vec<Option<String>>), CompileError> {
    let (mut taken, mut refusals) = (Vec::new(), Vec::new());
    for &kernel in kernels {
        let refusal = normalized(unit, &[kernel]).err();
        match &refusal {
            Some(CompileError::Unsupported { place, what }) if what.ends_with(UNDEFINED) => {
                return Err(CompileError::Rejected {
                    diagnostics: format!("{place}: error: a use of {what}"),
                });
            }
            Some(_) => {}
            None => taken.push(kernel),
        }
        refusals.push(refusal.map(|error| error.to_string()));
    }
    Ok((normalized(unit, &taken)?, refusals))
}
