//! OpenCL's built-in functions, for the CPU and the vector engine.
//!
//! What only moves, picks or casts values becomes instructions directly. The rest is OpenCL C under `cl/`,
//! written for scalars: a call on vectors becomes a call for each lane. That code is inlined before
//! work-items are put side by side, so one algorithm serves every width, and gives the same bits at each.

mod convert;
mod expansion;
mod host;
mod lanewise;
mod memory;
mod select;
mod source;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use cranelift_entity::{EntityRef, SecondaryMap};

pub use host::{HOST_FUNCTIONS, host_name};

use self::expansion::{Callees, Expansion};
use crate::analysis::Cfg;
use crate::ir::{Builtin, Function, FunctionId, Module, Op, Place, verify};
use crate::pass::edit::Builder;
use crate::{Clang, CompileError, front, pass};

/// Replaces every [`Op::Builtin`] of a normalized module, and leaves it normalized.
pub fn link(clang: &Clang, module: &mut Module) -> Result<(), CompileError> {
    if resolve(clang, module)? { pass::normalize(module) } else { Ok(()) }
}

/// Turns built-ins into instructions, and into calls of functions that it adds. Says whether there were any.
fn resolve(clang: &Clang, module: &mut Module) -> Result<bool, CompileError> {
    let mut callees = Callees::numbered_from(module.functions.next_key());
    let mut changed = false;
    for id in module.functions.keys() {
        changed |= expand(&mut module.functions[id], &mut callees).map_err(|(builtin, place)| {
            unsupported(&builtin, module.describe_or(place, &module.functions[id].name))
        })?;
    }
    if !changed {
        return Ok(false);
    }
    if !callees.overloads().is_empty() {
        let library =
            recall_or_compile(clang, callees.overloads()).map_err(|error| blame(error, &callees, module))?;
        adopt(module, library, callees.overloads().len())?;
    }
    // A program may declare overloads of its own, with types that make no sense here.
    verify(module)
        .map_err(|invalid| CompileError::Internal(format!("after linking built-ins: {invalid}")))?;
    Ok(true)
}

/// If clang rejects the library, a program has called an overload that it only declares, or else the fault is ours.
fn blame(error: CompileError, callees: &Callees, module: &Module) -> CompileError {
    let CompileError::Rejected { diagnostics } = error else { return error };
    match source::rejected_entry(&diagnostics).and_then(|index| callees.call(index)) {
        Some((overload, place)) => unsupported(overload, module.describe_or(place, "the program")),
        None => CompileError::Internal(diagnostics),
    }
}

fn unsupported(overload: &Builtin, place: String) -> CompileError {
    CompileError::Unsupported { place, what: format!("calls of `{}`", source::signature(overload)) }
}

/// Says whether `function` called any built-in, or else which call the library cannot serve.
fn expand(function: &mut Function, callees: &mut Callees) -> Result<bool, (Builtin, Option<Place>)> {
    let mut results = SecondaryMap::new();
    let mut allocas = Vec::new();
    let mut changed = false;
    for block in Cfg::new(function).order {
        for value in std::mem::take(&mut function.blocks[block].body) {
            let call = function[value].clone();
            let Op::Builtin(builtin) = &call.op else {
                function.blocks[block].body.push(value);
                continue;
            };
            let builder = Builder { function, block, place: call.place };
            let mut expansion = Expansion { builder, callees, allocas: &mut allocas };
            let result = expansion.builtin(builtin, &call.args, call.ty);
            results[value] = Some(result.ok_or_else(|| (Builtin::clone(builtin), call.place))?);
            changed = true;
        }
    }
    let entry = &mut function.blocks[function.entry].body;
    entry.splice(..0, allocas);
    function.replace_uses(&results);
    Ok(changed)
}

/// A process builds many programs, and several forms of each, and most call the same few functions.
fn recall_or_compile(clang: &Clang, overloads: &[Builtin]) -> Result<Module, CompileError> {
    const MOST_KEPT: usize = 64;
    type Kept = ((PathBuf, Vec<Builtin>), Module);
    static KEPT: Mutex<VecDeque<Kept>> = Mutex::new(VecDeque::new());
    let (kept, key) =
        (|| KEPT.lock().unwrap_or_else(PoisonError::into_inner), (clang.path().into(), overloads.into()));
    if let Some((_, library)) = kept().iter().find(|(known, _)| *known == key) {
        return Ok(library.clone());
    }
    let (library, mut kept) = (compile(clang, overloads)?, kept());
    kept.truncate(MOST_KEPT - 1);
    kept.push_front((key, library.clone()));
    Ok(library)
}

/// A module with an entry for each of `overloads`, and no built-in left.
fn compile(clang: &Clang, overloads: &[Builtin]) -> Result<Module, CompileError> {
    let mut library = front::compile(clang, &source::instantiate(overloads), "")?;
    let mut missing = Callees::numbered_from(library.functions.next_key());
    for function in library.functions.values_mut() {
        // These places would name files of the program that the functions are about to join.
        function.insts.values_mut().for_each(|inst| inst.place = None);
        expand(function, &mut missing).map_err(|(builtin, _)| lacks(&source::signature(&builtin)))?;
    }
    missing.overloads().first().map_or(Ok(library), |builtin| Err(lacks(&source::signature(builtin))))
}

/// Moves the functions of `library` into `module`: first its entries, which calls there already name.
fn adopt(module: &mut Module, library: Module, entries: usize) -> Result<(), CompileError> {
    let entries: HashMap<_, _> = (0..entries).map(|index| (source::entry_name(index), index)).collect();
    let mut functions: Vec<_> = library.functions.into_iter().collect();
    functions.sort_by_key(|(_, function)| entries.get(&function.name).copied().unwrap_or(usize::MAX));
    if functions.iter().filter(|(_, function)| entries.contains_key(&function.name)).count() < entries.len() {
        return Err(lacks("an entry"));
    }
    let new_ids = (module.functions.len()..).map(FunctionId::new);
    let moved: HashMap<_, _> = functions.iter().map(|(id, _)| *id).zip(new_ids).collect();
    for (_, mut function) in functions {
        for inst in function.insts.values_mut() {
            if let Op::Call(callee) = &mut inst.op {
                *callee = moved[callee];
            }
        }
        module.functions.push(function);
    }
    Ok(())
}

fn lacks(what: &str) -> CompileError {
    CompileError::Internal(format!("the built-in library lacks {what}"))
}
