//! Copies what a kernel's loop tests depend on into a [`Graph`].

use std::collections::HashMap;

use cranelift_entity::SecondaryMap;

use super::bound::{Bound, Progress};
use super::graph::{Graph, Id, Node};
use super::induction::{Counter, Induction, Relation, Scale, Step, Test, Tested, argument_bytes};
use super::polynomial::Polynomial;

use crate::analysis::{Cfg, homes, incoming};
use crate::ir::{Binary, Block, Cast, Compare, Function, Op, Value};

/// Of the expressions that are looked into.
const DEPTH: u32 = 48;

/// Of the minima and maxima around a limit that are looked into.
const DEEPEST_LIMIT: u32 = 3;

pub struct Translator<'a> {
    kernel: &'a Function,
    cfg: &'a Cfg,
    homes: SecondaryMap<Value, Option<Block>>,
    pub graph: Graph,
    known: HashMap<Value, Id>,
    /// Those of the loops so far, each with the iterations of its loop.
    counters: HashMap<Value, (Counter, Id)>,
    depth: u32,
}

impl<'a> Translator<'a> {
    pub fn new(kernel: &'a Function, cfg: &'a Cfg) -> Self {
        let (graph, known, counters) = Default::default();
        Self { kernel, cfg, homes: homes(kernel, cfg), graph, known, counters, depth: 0 }
    }

    /// How often a loop runs more than its header, and how often each of its tests passes. The loops around it
    /// and before it go first.
    pub fn iterations(&mut self, induction: &Induction) -> (Id, Vec<Id>) {
        let passes: Vec<_> = induction.tests.iter().map(|test| self.passes(induction, test)).collect();
        let mut least = None;
        for (test, mut count) in induction.tests.iter().zip(passes.iter().copied()) {
            if test.block != induction.header {
                let last = self.graph.add(Node::Between(0, 1), 64);
                count = self.binary(Binary::Add, count, last, 64);
            }
            least = Some(least.map_or(count, |least| self.least([least, count], 64)));
        }
        let iterations = least.unwrap_or_else(|| self.graph.add(Node::Any, 64));
        self.counters
            .extend(induction.counters.iter().map(|counter| (counter.param, (counter.clone(), iterations))));
        (iterations, passes)
    }

    fn passes(&mut self, induction: &Induction, test: &Test) -> Id {
        let Counter { param, start, .. } = test.counter;
        let (first, progress, bits) = match test.tested {
            Tested::Linear { ref value, ref step } => {
                let [slope, rest] = value.divided_by(param);
                let first = slope.times(&Polynomial::of(self.kernel, start, value.elem)).plus(&rest);
                let depth = if test.extension.is_none() { DEEPEST_LIMIT } else { 0 };
                let gap =
                    induction.is_invariant(test.limit).then(|| self.gap(test, &first, test.limit, depth));
                (
                    self.polynomial(&first),
                    Progress::Add { step: self.polynomial(step), gap },
                    value.elem.bits(),
                )
            }
            Tested::Scaled { value, scale } => {
                let (inst, mut first) = (&self.kernel[value], self.value(start));
                if let Op::Binary { op, .. } = inst.op {
                    let operand = self.value(inst.args[1]);
                    first = self.binary(op, first, operand, self.bits(value));
                }
                (first, Progress::Scale(scale), self.bits(value))
            }
        };
        let bound = Bound {
            first,
            progress,
            relation: test.relation,
            limit: self.value(test.limit),
            counter_type: (bits as u8, test.extension.map_or(test.signed, |cast| cast == Cast::SExt)),
            limit_type: (self.bits(test.limit) as u8, test.signed),
        };
        self.graph.add(Node::Passes(bound), 64)
    }

    /// What lies below `min(a, b)` lies below both, so neither of their gaps has wrapped.
    fn gap(&mut self, test: &Test, first: &Polynomial, limit: Value, depth: u32) -> Id {
        let is_upwards = !matches!(test.relation, Relation::Above { .. });
        if let Some((operands, least, signed)) = extreme(self.kernel, limit)
            && (least, signed) == (is_upwards, test.signed)
            && test.relation != Relation::Differs
            && depth > 0
        {
            let gaps = operands.map(|operand| self.gap(test, first, operand, depth - 1));
            return self.least(gaps, first.elem.bits());
        }
        let limit = Polynomial::of(self.kernel, limit, first.elem);
        self.polynomial(&if is_upwards { limit.minus(first) } else { first.minus(&limit) })
    }

    fn polynomial(&mut self, polynomial: &Polynomial) -> Id {
        let (bits, mut sum) = (polynomial.elem.bits(), None);
        for (factors, coefficient) in polynomial.terms() {
            let mut all: Vec<_> = factors.iter().map(|&factor| self.value(factor)).collect();
            all.extend((coefficient != 1 || all.is_empty()).then(|| self.constant(coefficient)));
            let product = all.into_iter().reduce(|a, b| self.binary(Binary::Mul, a, b, bits));
            sum = sum.into_iter().chain(product).reduce(|a, b| self.binary(Binary::Add, a, b, bits));
        }
        sum.unwrap_or_else(|| self.constant(0))
    }

    fn value(&mut self, value: Value) -> Id {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        self.depth += 1;
        let is_followed = self.depth < DEPTH && self.kernel[value].ty.elem.is_int();
        let id = is_followed.then(|| self.instruction(value)).flatten();
        let id = id.unwrap_or_else(|| self.graph.add(Node::Any, 64));
        self.depth -= 1;
        self.known.insert(value, id);
        id
    }

    fn instruction(&mut self, value: Value) -> Option<Id> {
        let (inst, bits) = (&self.kernel[value], self.bits(value));
        if let Some((index, offset)) = argument_bytes(self.kernel, value) {
            return Some(self.graph.add(Node::Argument { index, offset }, bits));
        } else if let Some((operands, least, signed)) = extreme(self.kernel, value) {
            let operands = operands.map(|operand| self.value(operand));
            return Some(self.graph.add(Node::Extreme { operands, least, signed }, bits));
        }
        let node = match (&inst.op, &inst.args[..]) {
            (Op::Param, _) => return self.param(value),
            (&Op::Const(number), _) => Node::Between(number, number),
            (&Op::WorkItem(query, dimension), _) => Node::WorkItem(query, dimension),
            (&Op::Binary { op, .. }, &[a, b]) => Node::Binary(op, self.value(a), self.value(b)),
            (&Op::Compare(op), &[a, b]) => {
                Node::Compare { op, operands: [a, b].map(|x| self.value(x)), bits: self.bits(a) as u8 }
            }
            (Op::Cast(Cast::Trunc), &[x]) => return Some(self.value(x)),
            (&Op::Cast(cast @ (Cast::ZExt | Cast::SExt)), &[x]) => {
                Node::Extend { operand: self.value(x), bits: self.bits(x) as u8, signed: cast == Cast::SExt }
            }
            (Op::Select, &[condition, a, b]) => {
                Node::Select { condition: self.value(condition), arms: [a, b].map(|x| self.value(x)) }
            }
            _ => return None,
        };
        Some(self.graph.add(node, bits))
    }

    fn param(&mut self, param: Value) -> Option<Id> {
        let (kernel, cfg, bits) = (self.kernel, self.cfg, self.bits(param));
        if let Some((counter, iterations)) = self.counters.get(&param).cloned() {
            return Some(self.counter(&counter, iterations));
        }
        let block = self.homes[param]?;
        let index = kernel[block].params.iter().position(|&other| other == param)?;
        let args = incoming(kernel, cfg, block)
            .map(|(from, edge)| (!cfg.is_back_edge(from, block)).then(|| edge.args[index]));
        let args: Vec<_> = args.collect::<Option<Vec<_>>>()?.into_iter().map(|arg| self.value(arg)).collect();
        args.into_iter().reduce(|a, b| self.graph.add(Node::Either(a, b), bits))
    }

    /// All that it holds in the course of its loop.
    fn counter(&mut self, counter: &Counter, iterations: Id) -> Id {
        let (start, bits) = (self.value(counter.start), self.bits(counter.param));
        match counter.step {
            Step::Add(ref step) => {
                let step = self.polynomial(step);
                let way = self.binary(Binary::Mul, step, iterations, bits);
                self.binary(Binary::Add, start, way, bits)
            }
            Step::Scale(Scale::Multiply(base)) => {
                let power = self.graph.add(Node::Power { base, exponent: iterations }, 64);
                self.binary(Binary::Mul, start, power, bits)
            }
            Step::Scale(Scale::Divide { signed, .. }) => {
                let (count, zero) =
                    (self.graph.add(Node::Between(0, (bits - 1).into()), 64), self.constant(0));
                let shifted =
                    self.binary(if signed { Binary::AShr } else { Binary::LShr }, start, count, bits);
                self.graph.add(Node::Either(shifted, zero), bits)
            }
        }
    }

    fn constant(&mut self, number: u64) -> Id {
        self.graph.add(Node::Between(number, number), 64)
    }

    fn binary(&mut self, op: Binary, a: Id, b: Id, bits: u32) -> Id {
        self.graph.add(Node::Binary(op, a, b), bits)
    }

    fn least(&mut self, operands: [Id; 2], bits: u32) -> Id {
        self.graph.add(Node::Extreme { operands, least: true, signed: false }, bits)
    }

    fn bits(&self, value: Value) -> u32 {
        self.kernel[value].ty.elem.bits()
    }
}

/// The operands of a minimum or maximum of integers, whether it is the least, and whether it is signed.
fn extreme(kernel: &Function, value: Value) -> Option<([Value; 2], bool, bool)> {
    match (&kernel[value].op, &kernel[value].args[..]) {
        (Op::Builtin(builtin), &[a, b]) if ["min", "max"].contains(&builtin.name.as_str()) => {
            Some(([a, b], builtin.name == "min", builtin.params[0].scalar.is_signed_integer()))
        }
        (Op::Select, &[condition, a, b]) => {
            let signed = match kernel[condition].op {
                Op::Compare(Compare::SLt | Compare::SLe) => true,
                Op::Compare(Compare::ULt | Compare::ULe) => false,
                _ => return None,
            };
            let compared = &kernel[condition].args[..];
            (compared == [a, b] || compared == [b, a]).then_some(([a, b], compared[0] == a, signed))
        }
        _ => None,
    }
}
