//! From PTX to our IR, and on to the OpenCL C that every device takes.
//!
//! | stage | result |
//! |---|---|
//! | `parse/` | the file as it is written |
//! | `lower/` | IR in which addresses are integers, as they are in PTX |
//! | `signature/` | which parameters are pointers, and what a launch must give |
//! | `addresses/` | pointers again, each in its address space |
//! | `exits.rs` | barriers that every thread comes to |

mod addresses;
mod error;
mod exits;
mod helpers;
mod lower;
mod names;
mod parse;
mod signature;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::Path;

pub use self::names::kernel_name;
pub use self::signature::Argument;
use self::syntax::{Routine, Unit};
use crate::ir::{self, Binary, Elem, Function, Module, Op, Unary};
use crate::{CompileError, Kernel, back, pass};

/// Without it, a driver's division and square root may be off by a few units in the last place.
const EXACT_DIVISION: &str = "-cl-fp32-correctly-rounded-divide-sqrt";

/// A parsed PTX file.
#[derive(Debug)]
pub struct Source<'a> {
    file: &'a str,
    unit: Unit<'a>,
}

/// A kernel to translate.
#[derive(Debug, Clone)]
pub struct Launch<'a> {
    /// As a workload calls it, or the [`kernel_name`] of that.
    pub kernel: &'a str,
    /// What it is going to get, if that is known. PTX does not always tell an address from a number.
    pub args: Vec<Argument>,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Translation {
    /// Self-contained OpenCL C, whose lines are marked with those of the PTX.
    pub source: String,
    pub options: String,
    /// What the kernels take. The signs of integers, and what buffers hold, are guesses.
    pub kernels: Vec<Kernel>,
}

/// Whether a source file is PTX, going by its name.
pub fn is_ptx(file: impl AsRef<Path>) -> bool {
    file.as_ref().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ptx"))
}

impl<'a> Source<'a> {
    /// `file` names the text in messages.
    pub fn parse(file: &'a str, text: &'a str) -> Result<Self, CompileError> {
        Ok(Self { file, unit: parse::parse(text).map_err(|error| error.in_file(file))? })
    }

    /// The shortest name of each kernel: that in its source, unless another shares it.
    pub fn kernel_names(&self) -> Vec<&'a str> {
        let mut bearers = HashMap::<&str, usize>::new();
        self.kernels().for_each(|kernel| *bearers.entry(names::unmangled(kernel.name)).or_default() += 1);
        let shortest =
            |symbol| Some(names::unmangled(symbol)).filter(|name| bearers[name] == 1).unwrap_or(symbol);
        self.kernels().map(|kernel| shortest(kernel.name)).collect()
    }

    /// The symbols of the kernels that a name may mean. A launch needs there to be just one.
    pub fn symbols(&self, name: &str) -> Vec<&'a str> {
        self.kernels_called(name).iter().map(|kernel| kernel.name).collect()
    }

    /// These kernels with all that they call. What the others hold does not matter.
    pub fn translate(&self, launches: &[Launch]) -> Result<Translation, CompileError> {
        let roots = launches.iter().map(|launch| match self.kernels_called(launch.kernel)[..] {
            [routine] => Ok((kernel_name(launch.kernel), routine)),
            _ => Err(self.unknown(launch.kernel)),
        });
        let roots = roots.collect::<Result<_, _>>()?;
        let mut module =
            lower::lower(self.file, &self.unit, roots).map_err(|error| error.in_file(self.file))?;
        verify(&module)?;
        pass::normalize(&mut module)?;

        let mut kernels = Vec::new();
        for (kernel, launch) in module.functions.values_mut().zip(launches) {
            let located = |error: error::Located| error.in_file(self.file);
            pass::restore_strides(kernel);
            // Unoptimised code keeps its parameters on the stack, where nothing can be told of them.
            addresses::recover_variables(kernel).map_err(located)?;
            signature::find_pointers(kernel, &module.globals, &launch.args).map_err(located)?;
            addresses::recover_all(kernel, &module.globals).map_err(located)?;
            exits::keep_ended_threads(kernel, &mut module.globals);
            kernels.push(signature::describe(kernel, &launch.args));
        }
        verify(&module)?;
        let options = if module.functions.values().any(divides_floats) { EXACT_DIVISION } else { "" };
        let source = helpers::with_helpers(back::opencl::emit_with_lines(&module)?);
        Ok(Translation { source, options: options.into(), kernels })
    }

    fn kernels(&self) -> impl Iterator<Item = &Routine<'a>> {
        self.unit.routines.iter().filter(|routine| routine.is_kernel)
    }

    /// A symbol wins over the names that others have in their source.
    fn kernels_called(&self, name: &str) -> Vec<&Routine<'a>> {
        let name = kernel_name(name);
        let called = |spelling: fn(&str) -> &str| {
            Vec::from_iter(self.kernels().filter(|kernel| kernel_name(spelling(kernel.name)) == name))
        };
        Some(called(|symbol| symbol))
            .filter(|found| !found.is_empty())
            .unwrap_or_else(|| called(names::unmangled))
    }

    fn unknown(&self, name: &str) -> CompileError {
        let (file, known) = (self.file, self.kernel_names().join(", "));
        CompileError::Rejected { diagnostics: format!("there is no kernel {name:?}; {file} has: {known}") }
    }
}

fn verify(module: &Module) -> Result<(), CompileError> {
    ir::verify(module).map_err(|invalid| CompileError::Internal(invalid.to_string()))
}

fn divides_floats(kernel: &Function) -> bool {
    let divides = |op: &Op| matches!(op, Op::Binary { op: Binary::FDiv, .. } | Op::Unary(Unary::Sqrt));
    kernel.insts.values().any(|inst| inst.ty.elem == Elem::F32 && divides(&inst.op))
}
