//! One walk that folds constants and branches, applies [`algebra`](super::algebra), and reuses a pure value
//! where an equal one dominates it. What has no operands gathers in the entry block, after the allocas.

use std::collections::HashMap;
use std::mem::take;

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use super::algebra::{Simpler, negated, simpler};
use super::trivial_params::the_only;
use crate::analysis::{Cfg, Loops, incoming};
use crate::ir::{Block, End, Function, Op, Ty, Value};

/// How many equal values are tried for dominance, since each case of a long `switch` may have its own.
const MOST_CANDIDATES: usize = 16;

type Expression = (Op, SmallVec<[Value; 3]>, Ty);

pub fn fold(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut reached = EntitySet::new();
    reached.insert(function.entry);
    let (same, known, leaves, prologue) = Default::default();
    let loops = Loops::new(function, &cfg);
    let mut folder = Folder { function, cfg: &cfg, loops, same, known, leaves, prologue };
    for &block in &cfg.order {
        if reached.contains(block) {
            folder.fold_params(block, &reached);
            let mut body = take(&mut folder.function.blocks[block].body);
            body.retain(|&value| folder.fold_inst(block, value));
            folder.function.blocks[block].body = body;
            folder.fold_end(block);
            reached.extend(folder.function.successors(block));
        }
    }
    let mut prologue = folder.prologue;
    prologue.sort_by_key(|&value| !matches!(function[value].op, Op::Alloca { .. }));
    function.blocks[function.entry].body.splice(0..0, prologue);
}

struct Folder<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    loops: Loops,
    /// What takes the place of a value.
    same: SecondaryMap<Value, Option<Value>>,
    known: HashMap<Expression, SmallVec<[(Block, Value); 1]>>,
    leaves: HashMap<(Op, Ty), Value>,
    prologue: Vec<Value>,
}

impl Folder<'_> {
    fn resolve(&self, value: Value) -> Value {
        self.same[value].unwrap_or(value)
    }

    /// Sees through parameters whose other edges have just been folded away, so that a chain of constant
    /// branches falls in one walk.
    fn fold_params(&mut self, block: Block, reached: &EntitySet<Block>) {
        for (index, &param) in self.function[block].params.iter().enumerate() {
            let edges = incoming(self.function, self.cfg, block);
            let taken =
                edges.filter(|&(from, _)| reached.contains(from) || self.cfg.is_back_edge(from, block));
            self.same[param] = the_only(taken.map(|(_, edge)| self.resolve(edge.args[index])));
        }
    }

    /// Whether the instruction stays in its block.
    fn fold_inst(&mut self, block: Block, value: Value) -> bool {
        let same = &self.same;
        self.function.insts[value].args.iter_mut().for_each(|arg| *arg = same[*arg].unwrap_or(*arg));
        if let Op::Alloca { .. } = self.function[value].op {
            self.prologue.push(value);
            return false;
        }
        // A vector stays beside its one use.
        if self.function[value].op.is_pure() && self.function[value].ty.lanes == 1 {
            self.same[value] = self.simplify(value).or_else(|| self.find_equal(block, value));
        }
        self.same[value].is_none()
    }

    /// Changes the instruction in place, or gives another value to use.
    fn simplify(&mut self, value: Value) -> Option<Value> {
        loop {
            let (op, args) = match simpler(self.function, &self.function[value])? {
                Simpler::Same(other) => return Some(other),
                Simpler::Constant(bits) => return Some(self.leaf(Op::Const(bits), self.function[value].ty)),
                Simpler::Inst(op, args) => (op, args),
                Simpler::WithConstant(op, x, bits) => {
                    let ty = if op == Op::PtrAdd { Ty::I64 } else { self.function[x].ty };
                    (op, [x, self.leaf(Op::Const(bits), ty)][..].into())
                }
            };
            let inst = &mut self.function.insts[value];
            (inst.op, inst.args) = (op, args);
        }
    }

    fn find_equal(&mut self, block: Block, value: Value) -> Option<Value> {
        let inst = self.function[value].clone();
        if inst.args.is_empty() {
            return Some(self.leaf(inst.op, inst.ty));
        }
        let equals = self.known.entry((inst.op, inst.args, inst.ty)).or_default();
        // A value that is taken out of a divergent loop loses its shape.
        let is_in_reach = |home| {
            self.cfg.dominates(home, block)
                && self.loops.innermost(home).is_none_or(|id| self.loops.contains(id, block))
        };
        let mut candidates = equals.iter().rev().take(MOST_CANDIDATES);
        let found = candidates.find(|&&(home, _)| is_in_reach(home)).map(|&(_, other)| other);
        equals.extend(found.is_none().then_some((block, value)));
        found
    }

    fn leaf(&mut self, op: Op, ty: Ty) -> Value {
        *self.leaves.entry((op, ty)).or_insert_with_key(|(op, _)| {
            let value = self.function.create(op.clone(), &[], ty, None);
            self.prologue.push(value);
            value
        })
    }

    fn fold_end(&mut self, block: Block) {
        let mut end = take(&mut self.function.blocks[block].end);
        end.map_operands(|value| self.resolve(value));
        if let End::Branch { condition, edges } = &mut end {
            if let Some(opposite) = negated(self.function, *condition) {
                *condition = opposite;
                edges.reverse();
            }
            if let Some(truth) = self.function.constant(*condition) {
                end = End::Jump(edges[usize::from(truth == 0)].clone());
            }
        }
        self.function.blocks[block].end = end;
    }
}
