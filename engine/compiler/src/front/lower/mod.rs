//! Translates parsed LLVM IR into ours, starting from the kernels and following what they name.

mod arithmetic;
mod body;
mod builtin;
mod call;
mod control;
mod global;
mod kernel;
mod memory;
mod place;
mod printf;
mod types;
mod vector;

use std::collections::HashMap;

use cranelift_entity::PrimaryMap;

use self::body::Body;
use self::global::Globals;
use self::place::Places;
use super::llvm::{Definition, Unit};
use super::{Refusal, Result};
use crate::CompileError;
use crate::ir::{Function, FunctionId, Module, Place};
use crate::metadata::unescape;

/// From release 21, a kernel is a stub that calls a function with this before its name.
const KERNEL_BODY: &str = "__clang_ocl_kern_imp_";

/// What the functions of a module share while they are translated.
struct Context<'u, 'a> {
    unit: &'u Unit<'a>,
    definitions: HashMap<&'a str, &'u Definition<'a>>,
    /// The functions that have been named so far.
    wanted: PrimaryMap<FunctionId, &'u Definition<'a>>,
    ids: HashMap<&'a str, FunctionId>,
    globals: Globals<'u, 'a>,
    places: Places<'u, 'a>,
}

pub fn lower(unit: &Unit, is_root: impl Fn(&Definition) -> bool) -> Result<Module, CompileError> {
    let mut context = Context {
        unit,
        definitions: unit.definitions.iter().map(|definition| (definition.name, definition)).collect(),
        wanted: PrimaryMap::new(),
        ids: HashMap::new(),
        globals: Globals::new(unit),
        places: Places::new(&unit.metadata),
    };
    for root in unit.definitions.iter().filter(|definition| is_root(definition)) {
        context.function(root.name);
    }
    let mut functions = PrimaryMap::new();
    while let Some(&definition) = context.wanted.get(functions.next_key()) {
        functions.push(context.translate(definition)?);
    }
    Ok(Module { functions, globals: context.globals.finish(), files: context.places.finish() })
}

impl<'u, 'a> Context<'u, 'a> {
    /// `None` if the function is only declared.
    fn function(&mut self, name: &'a str) -> Option<FunctionId> {
        let definition = *self.definitions.get(name)?;
        Some(*self.ids.entry(name).or_insert_with(|| self.wanted.push(definition)))
    }

    fn translate(&mut self, definition: &'u Definition<'a>) -> Result<Function, CompileError> {
        let behind_stub = self.definitions.get(&*format!("{KERNEL_BODY}{}", definition.name));
        let code = behind_stub.copied().unwrap_or(definition);
        let mut body = Body::new(self, code);
        let (translated, place) = (body.translate(), body.place);
        let mut function = body.function;
        function.name = source_name(definition.name);
        let described = translated.and_then(|()| kernel::describe(self.unit, definition, &mut function));
        described.map(|()| function).map_err(|refusal| self.unsupported(place, refusal))
    }

    fn unsupported(&self, place: Option<Place>, Refusal(what): Refusal) -> CompileError {
        CompileError::Unsupported { place: self.places.describe(place), what }
    }
}

pub fn source_name(symbol: &str) -> String {
    String::from_utf8_lossy(&unescape(symbol)).into_owned()
}
