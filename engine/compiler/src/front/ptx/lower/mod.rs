//! Translates PTX routines into IR functions, starting from some kernels and following their calls.
//!
//! Registers become SSA values. An address stays an integer, which is cast to a pointer for each access: a global
//! one if the instruction names no space. A function takes pointers to its results and parameters, which inlining
//! then turns into values.

mod atomic;
mod bits;
mod body;
mod compare;
mod control;
mod convert;
mod emit;
mod float;
mod integer;
mod memory;
mod opcode;
mod operand;
mod scope;
mod special;
mod variables;

use std::collections::HashMap;

use cranelift_entity::PrimaryMap;

use self::body::Body;
use self::variables::Globals;
use super::error::{Fault, Located};
use super::syntax::{Routine, Unit};
use crate::ir::{FileId, Function, FunctionId, Module, Ty};

/// Why an instruction cannot be translated. Its place and opcode are added later.
enum Flaw {
    /// The opcode, or this choice of its modifiers and types.
    Opcode,
    Operands,
    Other(Fault),
}

type Result<T, E = Flaw> = std::result::Result<T, E>;

/// What the functions of a module share while they are translated.
struct Context<'u, 'a> {
    file: FileId,
    callable: HashMap<&'a str, &'u Routine<'a>>,
    /// The functions that have been named so far, each with its name in the IR.
    wanted: PrimaryMap<FunctionId, (String, &'u Routine<'a>)>,
    ids: HashMap<&'a str, FunctionId>,
    globals: Globals<'a>,
}

/// The module begins with the `kernels`, under the names that are given.
pub fn lower<'a>(
    file: &str,
    unit: &Unit<'a>,
    kernels: Vec<(String, &Routine<'a>)>,
) -> Result<Module, Located> {
    let mut module = Module::default();
    let mut context = Context {
        file: module.files.push(file.into()),
        callable: unit.routines.iter().filter(|it| !it.is_kernel).map(|it| (it.name, it)).collect(),
        wanted: kernels.into_iter().collect(),
        ids: HashMap::new(),
        globals: Globals::new(&unit.variables),
    };
    while let Some((name, routine)) = context.wanted.get(module.functions.next_key()).cloned() {
        let mut function = Function::new(name, if routine.is_kernel { Ty::VOID } else { Ty::BOOL });
        Body::new(&mut context, &mut function).translate(routine)?;
        module.functions.push(function);
    }
    Ok(Module { globals: context.globals.finish(), ..module })
}

impl<'u, 'a> Context<'u, 'a> {
    /// `None` if the function has no body in this file.
    fn function(&mut self, name: &'a str) -> Option<(FunctionId, &'u Routine<'a>)> {
        let routine = *self.callable.get(name)?;
        Some((*self.ids.entry(name).or_insert_with(|| self.wanted.push((name.into(), routine))), routine))
    }
}

impl Flaw {
    fn into_fault(self, opcode: &str) -> Fault {
        match self {
            Self::Opcode => Fault::Unsupported(format!("the instruction `{opcode}`")),
            Self::Operands => Fault::Unsupported(format!("`{opcode}` with these operands")),
            Self::Other(Fault::Unsupported(what)) => Fault::Unsupported(format!("{what}, in `{opcode}`")),
            Self::Other(invalid) => invalid,
        }
    }
}

fn unsupported<T>(what: String) -> Result<T> {
    Err(Flaw::Other(Fault::Unsupported(what)))
}
