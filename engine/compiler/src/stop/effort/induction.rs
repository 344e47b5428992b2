//! Finds a loop's counters, and the tests of them that end it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::polynomial::Polynomial;
use crate::analysis::{Cfg, Loop, Loops, incoming};
use crate::ir::{Binary, Block, Cast, Compare, End, Function, Op, Value};
use crate::pass::the_only;

/// Of the operations in one condition that are looked into.
const LONGEST_CONDITION: usize = 64;

pub struct Induction {
    pub header: Block,
    pub counters: Vec<Counter>,
    pub tests: Vec<Test>,
    /// The values that may differ from one iteration to the next.
    changing: HashSet<Value>,
}

/// A parameter of the header that changes in the same way in every iteration.
#[derive(Clone)]
pub struct Counter {
    pub param: Value,
    pub start: Value,
    pub step: Step,
}

#[derive(Clone, PartialEq)]
pub enum Step {
    /// Of values that the loop does not change.
    Add(Polynomial),
    Scale(Scale),
}

/// By at least 2.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Scale {
    Multiply(u64),
    /// Also a shift, which rounds negative numbers differently.
    Divide {
        by: u64,
        signed: bool,
    },
}

/// The loop goes round only if `tested`, after its extension, stands in `relation` to `limit`.
pub struct Test {
    /// The one that ends in this test.
    pub block: Block,
    pub compare: Value,
    /// What `compare` gives while the loop goes on.
    pub truth: bool,
    /// Which operand of `compare` is the limit.
    pub side: usize,
    pub limit: Value,
    pub relation: Relation,
    pub signed: bool,
    pub extension: Option<Cast>,
    pub counter: Counter,
    pub tested: Tested,
}

pub enum Tested {
    /// `value` is a polynomial in the counter, and each iteration adds `step` to it.
    Linear { value: Polynomial, step: Polynomial },
    /// The counter, or its next value.
    Scaled { value: Value, scale: Scale },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Relation {
    Below { or_equal: bool },
    Above { or_equal: bool },
    Differs,
}

impl Induction {
    pub fn new(function: &Function, cfg: &Cfg, loops: &Loops, id: Loop) -> Self {
        let (header, blocks) = (loops[id].header, &loops[id].blocks);
        let mut this = Self { header, counters: Vec::new(), tests: Vec::new(), changing: HashSet::new() };
        for value in blocks.iter().flat_map(|&block| function[block].values()) {
            let is_repeatable = function[value].op.is_pure() || argument_bytes(function, value).is_some();
            if !is_repeatable || !function[value].args.iter().all(|&arg| this.is_invariant(arg)) {
                this.changing.insert(value);
            }
        }

        let (back, entries): (Vec<_>, Vec<_>) =
            incoming(function, cfg, header).partition(|&(from, _)| cfg.is_back_edge(from, header));
        let counters = function[header].params.iter().enumerate().filter_map(|(index, &param)| {
            let start = the_only(entries.iter().map(|(_, edge)| edge.args[index]))?;
            let mut steps = back.iter().map(|(_, edge)| this.step(function, param, edge.args[index]));
            let step = steps.next()??;
            steps.all(|other| other.as_ref() == Some(&step)).then_some(Counter { param, start, step })
        });
        this.counters = counters.collect();

        for &block in
            blocks.iter().filter(|&&block| back.iter().all(|&(latch, _)| cfg.dominates(block, latch)))
        {
            let End::Branch { condition, edges } = &function[block].end else { continue };
            let stays = edges.each_ref().map(|edge| loops.contains(id, edge.to));
            if stays[0] != stays[1] {
                for (compare, truth) in conjuncts(function, *condition, stays[0]) {
                    this.tests.extend(
                        [1, 0]
                            .map(|side| this.test(function, block, compare, truth, side))
                            .into_iter()
                            .flatten(),
                    );
                }
            }
        }
        this
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        !self.changing.contains(&value)
    }

    /// A test whose limit can be drawn nearer. The header then runs once more between strips.
    pub fn test_for_strips(&self, function: &Function) -> Option<usize> {
        let fits = |test: &Test| {
            let Tested::Linear { value, step } = &test.tested else { return false };
            let is_met = test.relation != Relation::Differs
                || test.extension.is_none() && matches!(step.as_constant(), Some(1 | -1));
            test.block == self.header && self.is_invariant(test.limit) && is_met && value.elem.is_int()
        };
        let has_effects = function[self.header].body.iter().any(|&value| function[value].op.has_effect());
        self.tests.iter().position(fits).filter(|_| !has_effects)
    }

    fn step(&self, function: &Function, param: Value, next: Value) -> Option<Step> {
        let ty = function[param].ty;
        if ty.lanes != 1 || ty.elem.is_float() {
            return None;
        }
        let step = Polynomial::of(function, next, ty.elem).minus(&Polynomial::of(function, param, ty.elem));
        if step.factors().all(|factor| self.is_invariant(factor)) {
            return Some(Step::Add(step));
        }
        scale(function, param, next).map(Step::Scale)
    }

    fn test(
        &self,
        function: &Function,
        block: Block,
        compare: Value,
        truth: bool,
        side: usize,
    ) -> Option<Test> {
        let Op::Compare(op) = function[compare].op else { return None };
        let or_equal = matches!(op, Compare::SLe | Compare::ULe) == truth;
        let relation = match op {
            Compare::Eq | Compare::Ne if truth == (op == Compare::Ne) => Relation::Differs,
            Compare::SLt | Compare::SLe | Compare::ULt | Compare::ULe => match truth == (side == 1) {
                true => Relation::Below { or_equal },
                false => Relation::Above { or_equal },
            },
            _ => return None,
        };
        let (wide, limit) = (function[compare].args[1 - side], function[compare].args[side]);
        let (extension, value) = match function[wide].op {
            Op::Cast(cast @ (Cast::ZExt | Cast::SExt)) => (Some(cast), function[wide].args[0]),
            _ => (None, wide),
        };
        let signed = match relation {
            Relation::Differs => extension == Some(Cast::SExt),
            _ => matches!(op, Compare::SLt | Compare::SLe),
        };
        let linear = Polynomial::of(function, value, function[value].ty.elem);
        self.counters.iter().find_map(|counter| {
            let tested = match counter.step {
                Step::Add(ref step) => {
                    let [slope, rest] = linear.divided_by(counter.param);
                    let is_linear = slope.as_constant() != Some(0)
                        && slope.factors().chain(rest.factors()).all(|factor| self.is_invariant(factor));
                    is_linear.then(|| Tested::Linear { value: linear.clone(), step: slope.times(step) })?
                }
                Step::Scale(own) => (value == counter.param
                    || scale(function, counter.param, value) == Some(own))
                .then_some(Tested::Scaled { value, scale: own })?,
            };
            let counter = counter.clone();
            Some(Test { block, compare, truth, side, limit, relation, signed, extension, counter, tested })
        })
    }
}

fn scale(function: &Function, param: Value, next: Value) -> Option<Scale> {
    let inst = &function[next];
    let Op::Binary { op, .. } = inst.op else { return None };
    let operand = function.constant(inst.args[1]).filter(|_| inst.args[0] == param)?;
    let by = match op {
        Binary::Shl | Binary::LShr | Binary::AShr => 1 << (operand % 64),
        _ => operand,
    };
    let scale = match op {
        Binary::Mul | Binary::Shl => Scale::Multiply(by),
        Binary::UDiv | Binary::LShr => Scale::Divide { by, signed: false },
        Binary::SDiv | Binary::AShr => Scale::Divide { by, signed: true },
        _ => return None,
    };
    (inst.ty.elem.signed(by) >= 2).then_some(scale)
}

/// What must hold for `condition` to be `truth`.
fn conjuncts(function: &Function, condition: Value, truth: bool) -> Vec<(Value, bool)> {
    let (mut pending, mut found) = (vec![(condition, truth)], Vec::new());
    for _ in 0..LONGEST_CONDITION {
        let Some((value, truth)) = pending.pop() else { break };
        match (&function[value].op, &function[value].args[..], truth) {
            (Op::Binary { op: Binary::And, .. }, &[a, b], true)
            | (Op::Binary { op: Binary::Or, .. }, &[a, b], false) => {
                pending.extend([(b, truth), (a, truth)]);
            }
            (Op::Binary { op: Binary::Xor, .. }, &[a, b], _) if function.constant(b) == Some(1) => {
                pending.push((a, !truth));
            }
            _ => found.push((value, truth)),
        }
    }
    found
}

/// For a value that comes straight from a kernel's arguments: the parameter's index, and the offset in its bytes.
pub fn argument_bytes(kernel: &Function, value: Value) -> Option<(usize, u64)> {
    let index = |value| kernel.params().iter().position(|&param| param == value);
    let inst = &kernel[value];
    match inst.op {
        Op::Param if !inst.ty.elem.is_ptr() => Some((index(value)?, 0)),
        Op::Extract(lane) => {
            let (index, offset) = argument_bytes(kernel, inst.args[0])?;
            Some((index, offset.checked_add(u64::from(lane) * inst.ty.bytes())?))
        }
        Op::Load(access) if !access.volatile => {
            let (base, offset) = match (&kernel[inst.args[0]].op, &kernel[inst.args[0]].args[..]) {
                (Op::PtrAdd, &[base, bytes]) => (base, kernel.constant(bytes)?),
                _ => (inst.args[0], 0),
            };
            let index = index(base)?;
            (offset < kernel.kernel.as_ref()?.params.get(index)?.struct_size?).then_some((index, offset))
        }
        _ => None,
    }
}
