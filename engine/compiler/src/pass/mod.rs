//! Transformations of the IR, one to a file. Their order, and the reasons for it, are here.

mod algebra;
mod dead_code;
pub mod edit;
pub mod evaluate;
mod flatten;
mod fold;
mod hoist;
mod inline;
mod local_size;
mod merge_blocks;
mod narrow;
mod narrow_params;
mod private;
mod promote;
mod reducible;
mod rejoin;
mod scalar_memory;
mod scalar_values;
pub mod ssa;
mod thread_jumps;
mod trivial_params;
mod unroll;

pub use local_size::check_local_size;
pub use reducible::make_reducible;
pub use trivial_params::the_only;

use crate::CompileError;
use crate::ir::{Function, Module, Op, verify};

/// Leaves only the kernels, each of them reducible and without calls. A private variable is in memory only if
/// it is large, its address escapes or its index is not constant. Vectors remain only as the parameters of
/// kernels and around `Load`, `Store`, `Builtin` and `Printf`, with a `Build` before and `Extract`s after.
pub fn normalize(module: &mut Module) -> Result<(), CompileError> {
    check(module, "import");
    // Each function is tidied on its own first. That is done once however often it is called, the limit on
    // inlining then counts real work, and a pointer that is handed down many calls needs no round for each.
    for function in module.functions.values_mut() {
        // All that follows counts on loops with one way in, and keeps them so.
        make_reducible(function);
        promote::promote_variables(function);
        simplify(function);
        edit::compact(function);
    }
    check(module, "tidying");
    inline::inline_calls(module)?;
    for kernel in module.functions.values_mut() {
        // After inlining, no vector has to cross a call.
        scalar_values::scalarize_values(kernel);
        // Puts the arguments of calls in place of parameters, which the next two would not see through.
        simplify(kernel);
        narrow::narrow_arithmetic(kernel);
        hoist::hoist_from_headers(kernel);
        optimize(kernel);
    }
    check(module, "normalizing");
    Ok(())
}

/// For a normalized kernel that another compiler has optimised.
pub fn restore_strides(kernel: &mut Function) {
    if rejoin::rejoin_copies(kernel) | narrow_params::narrow_params(kernel) {
        simplify(kernel);
        narrow::narrow_arithmetic(kernel);
        optimize(kernel);
    }
}

/// Fixes the size of a normalized kernel's work-groups. Not for a region, whose private memory must stay.
pub fn specialize(kernel: &mut Function, local: [u64; 3]) {
    local_size::fix_local_size(kernel, local);
    optimize(kernel);
}

/// Leaves no `CopyBytes`, no `SetBytes`, and no vector in a `Load` or `Store` of a normalized function.
pub fn scalarize_memory(function: &mut Function) {
    scalar_memory::scalarize_accesses(function);
    simplify(function);
}

/// For code that never stops, where a mark would only stand in the way of other passes.
pub fn remove_marks(function: &mut Function) {
    let Function { blocks, insts, .. } = function;
    blocks.values_mut().for_each(|block| block.body.retain(|&value| insts[value].op != Op::Mark));
}

/// Folding makes offsets constant, which lets variables be promoted, which gives more to fold. Unrolling makes
/// the code larger, so it waits until nothing else helps.
pub fn optimize(function: &mut Function) {
    let mut budget = unroll::BUDGET;
    loop {
        simplify(function);
        edit::compact(function);
        if !promote::promote_variables(function) && !unroll::unroll_loops(function, &mut budget) {
            return;
        }
    }
}

/// Cleans a reducible function up. Allocas stay, at the start of the entry block, and so do all effects.
pub fn simplify(function: &mut Function) {
    loop {
        fold::fold(function);
        let mut changed = trivial_params::remove_trivial_params(function);
        // Before flattening, which weighs what blocks hold.
        dead_code::remove_dead_code(function);
        changed |= merge_blocks::merge_blocks(function);
        changed |= flatten::flatten_branches(function);
        // Last of all, since to need no branch is better than to take a shorter one.
        if !changed && !thread_jumps::thread_jumps(function) {
            return;
        }
    }
}

fn check(module: &Module, stage: &str) {
    debug_assert_eq!(verify(module), Ok(()), "after {stage}");
}

#[cfg(test)]
mod tests;
