//! Adds the terms of an address in the order that SIMD code needs: first what neighbouring threads share, and
//! last a thread's own index. Its lanes are then seen to be adjacent.
//!
//! A compiler for a GPU does the opposite. It makes each thread's pointer once, and steps on from there.

use cranelift_entity::EntitySet;

use crate::analysis::{Cfg, Shape, Shapes};
use crate::ir::{Binary, Function, Inst, Op, Query, Space, Ty, Value};
use crate::pass::edit::rewrite;
use crate::split::counters::share_counters_if;

/// An address is taken apart no further.
const MOST_TERMS: usize = 8;

pub fn put_shared_terms_first(kernel: &mut Function) {
    let mut all = EntitySet::new();
    all.extend(kernel.insts.values().filter_map(|inst| sum_of(kernel, inst)).flat_map(|(_, terms)| terms));
    share_counters_if(kernel, |_, counter| all.contains(counter));

    let along_a_row =
        |inst: &Inst| matches!(inst.op, Op::WorkItem(Query::LocalId, 1..)).then_some(Shape::Uniform);
    let shapes = Shapes::new(kernel, &Cfg::new(kernel), along_a_row);
    rewrite(kernel, |builder, access| {
        let kernel = &*builder.function;
        if let Some((start, mut terms)) = sum_of(kernel, &kernel[access])
            && terms.iter().any(|&term| shapes.is_uniform(term) && kernel.constant(term).is_none())
        {
            terms.sort_by_key(|&term| (!shapes.is_uniform(term), kernel.constant(term).is_some()));
            let ty = builder.ty(start);
            builder.function.insts[access].args[0] =
                terms.into_iter().fold(start, |pointer, term| builder.emit(Op::PtrAdd, &[pointer, term], ty));
        }
        builder.keep(access);
    });
}

/// For a load or a store in a buffer: a pointer, and what is added to it.
fn sum_of(kernel: &Function, access: &Inst) -> Option<(Value, Vec<Value>)> {
    let (Op::Load(_) | Op::Store(_)) = access.op else { return None };
    let mut start = Some(access.args[0]).filter(|&pointer| kernel[pointer].ty == Ty::ptr(Space::Global))?;
    let mut terms = Vec::new();
    while kernel[start].op == Op::PtrAdd && terms.len() < MOST_TERMS {
        terms.insert(0, kernel[start].args[1]);
        start = kernel[start].args[0];
    }
    let is_sum = |&term: &Value| matches!(kernel[term].op, Op::Binary { op: Binary::Add, .. });
    while let Some(at) = terms.iter().position(is_sum).filter(|_| terms.len() < MOST_TERMS) {
        terms.splice(at..=at, kernel[terms[at]].args.iter().copied());
    }
    Some((start, terms))
}
