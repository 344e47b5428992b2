//! How each value differs between the work-items that compute it together.
//!
//! Those items are the *active lanes*. They part at a divergent branch, meet again at the first block
//! that both ways reach in the same iteration of every loop around it, and wait for each other at the
//! exits of a loop. A shape says nothing about the other lanes.

mod rules;

use std::collections::BTreeSet;
use std::ops::Index;

use cranelift_entity::{EntitySet, SecondaryMap};

use self::rules::{Fact, Rules};
use super::divergence::{Divergence, Finding};
use super::{Cfg, Loop, Loops, homes, incoming};
use crate::ir::{Block, End, Function, Inst, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Uniform,
    /// Each lane has this much more than the one before, in the wrapping arithmetic of its type.
    /// Never 0. For a pointer it counts bytes.
    Strided(i64),
    /// Strided, unless a narrow integer that was extended on the way here wraps between active lanes.
    /// It serves for an address that is checked at run time, and never for arithmetic.
    StridedUnlessWrapped(i64),
    Varying,
}

impl Shape {
    /// What each lane adds, if nothing wraps.
    pub fn presumed_stride(self) -> Option<i64> {
        match self {
            Self::Uniform => Some(0),
            Self::Strided(stride) | Self::StridedUnlessWrapped(stride) => Some(stride),
            Self::Varying => None,
        }
    }
}

/// A value that is used outside a divergent loop that defines it is varying, inside the loop too.
/// So is a parameter that takes such a value at an exit of the loop.
#[derive(Default)]
pub struct Shapes {
    facts: SecondaryMap<Value, Option<Fact>>,
    divergence: Divergence,
    out_of_step: EntitySet<Value>,
}

impl Shapes {
    /// `function` is reducible. `seed` may overrule any instruction. Where it does not, the function's
    /// parameters are uniform, and the ids of a work-item, `Alloca` and `LoadSlot` are varying.
    pub fn new(function: &Function, cfg: &Cfg, seed: impl Fn(&Inst) -> Option<Shape>) -> Self {
        Self::seeded_by_value(function, cfg, |value| seed(&function[value]))
    }

    pub fn seeded_by_value(function: &Function, cfg: &Cfg, seed: impl Fn(Value) -> Option<Shape>) -> Self {
        let mut solver = Solver::new(function, cfg);
        while let Some(rank) = solver.pending.pop_first() {
            solver.visit(cfg.order[rank as usize], &seed);
        }
        solver.shapes
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self[value] == Shape::Uniform
    }

    /// Whether the block ends in a branch that active lanes may take differently.
    pub fn is_divergent(&self, block: Block) -> bool {
        self.divergence.branches.contains(block)
    }

    /// Whether lanes may leave the loop in different iterations, or by different exits.
    pub fn is_divergent_loop(&self, id: Loop) -> bool {
        self.divergence.loops.contains(id)
    }

    /// Whether lanes take the value out of a loop at different times.
    pub fn is_out_of_step(&self, value: Value) -> bool {
        self.out_of_step.contains(value)
    }

    /// The blocks that some lanes run while others pass them by, on their way to a loop's next iteration.
    pub fn bypassed(&self, cfg: &Cfg, loops: &Loops) -> EntitySet<Block> {
        let mut blocks = self.divergence.bypassed.clone();
        for &block in &cfg.order {
            if loops.innermost(block).is_some()
                && cfg.dominator(block).is_some_and(|above| blocks.contains(above))
            {
                blocks.insert(block);
            }
        }
        blocks
    }
}

impl Index<Value> for Shapes {
    type Output = Shape;

    fn index(&self, value: Value) -> &Shape {
        self.facts[value].as_ref().map_or(&Shape::Varying, |fact| &fact.shape)
    }
}

/// Starts from the best case, and visits a block again whenever something that it depends on gets worse.
struct Solver<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    loops: Loops,
    rules: Rules<'a>,
    homes: SecondaryMap<Value, Option<Block>>,
    used_in: SecondaryMap<Value, Vec<Block>>,
    /// The ranks of the blocks to visit.
    pending: BTreeSet<u32>,
    shapes: Shapes,
}

impl<'a> Solver<'a> {
    fn new(function: &'a Function, cfg: &'a Cfg) -> Self {
        let mut used_in = SecondaryMap::<Value, Vec<Block>>::new();
        for &block in &cfg.order {
            function.operands(block).for_each(|value| used_in[value].push(block));
        }
        Self {
            function,
            cfg,
            loops: Loops::new(function, cfg),
            rules: Rules::new(function, cfg),
            homes: homes(function, cfg),
            used_in,
            pending: (0..).take(cfg.order.len()).collect(),
            shapes: Shapes { divergence: Divergence::new(cfg), ..Shapes::default() },
        }
    }

    fn visit(&mut self, block: Block, seed: impl Fn(Value) -> Option<Shape>) {
        let function = self.function;
        for (index, value) in function[block].values().enumerate() {
            let old = self.shapes.facts[value];
            let found = match seed(value) {
                _ if old == Some(Fact::VARYING) || self.shapes.out_of_step.contains(value) => Fact::VARYING,
                Some(shape) => shape.into(),
                None if index < function[block].params.len() => self.of_param(block, index),
                None => self.rules.apply(value, |arg| self.shapes.facts[arg].unwrap_or(Fact::VARYING)),
            };
            let found = self.rules.refine(value, found);
            let new = Some(old.map_or(found, |old| old.meet(found)));
            if new != old {
                self.shapes.facts[value] = new;
                self.revisit_users(value, block);
            }
        }
        if let End::Branch { condition, .. } = function[block].end
            && !self.shapes.is_uniform(condition)
        {
            for finding in self.shapes.divergence.add_branch(function, self.cfg, &self.loops, block) {
                match finding {
                    Finding::Join(join) => self.pending.extend(self.cfg.rank(join)),
                    Finding::Loop(id) => self.leave_out_of_step(id),
                }
            }
        }
    }

    fn of_param(&self, block: Block, index: usize) -> Fact {
        let args = |back: bool| {
            let edges = incoming(self.function, self.cfg, block);
            edges
                .filter(move |&(from, _)| self.cfg.is_back_edge(from, block) == back)
                .map(|(_, edge)| edge.args[index])
        };
        // Lanes that enter a loop never meet lanes that come round it.
        let is_mixed = |back| args(back).min() != args(back).max();
        if self.shapes.divergence.joins.contains(block) && (is_mixed(false) || is_mixed(true)) {
            return Fact::VARYING;
        }
        let known = args(false).chain(args(true)).filter_map(|arg| self.shapes.facts[arg]);
        known.reduce(Fact::meet).unwrap_or(Shape::Uniform.into())
    }

    fn revisit_users(&mut self, value: Value, home: Block) {
        for &user in &self.used_in[value] {
            let edges = self.function[user].end.edges().iter();
            let receivers = edges.filter(|edge| !edge.args.is_empty()).map(|edge| edge.to);
            let blocks = receivers.chain((user != home).then_some(user));
            self.pending.extend(blocks.filter_map(|block| self.cfg.rank(block)));
        }
    }

    fn leave_out_of_step(&mut self, id: Loop) {
        let (function, loops) = (self.function, &self.loops);
        let defined = loops[id].blocks.iter().flat_map(|&block| function[block].values());
        let used_outside =
            defined.filter(|&value| self.used_in[value].iter().any(|&user| !loops.contains(id, user)));
        let edges = loops[id].exits.iter().flat_map(|&(from, _)| function[from].end.edges());
        let passed_out = edges
            .filter(|edge| !loops.contains(id, edge.to))
            .flat_map(|edge| edge.args.iter().zip(&function[edge.to].params))
            .filter(|&(&arg, _)| self.homes[arg].is_some_and(|home| loops.contains(id, home)))
            .map(|(_, &param)| param);
        for value in used_outside.chain(passed_out) {
            if function.constant(value).is_none() && self.shapes.out_of_step.insert(value) {
                self.pending.extend(self.homes[value].and_then(|home| self.cfg.rank(home)));
            }
        }
    }
}
