//! Cuts a counted loop into strips, with a mark between them. The loop itself only gets a nearer limit, so it
//! costs what it did, and a driver unrolls it as before.
//!
//! ```text
//! outer(i0):  far = i0 + length * step;  is_cut = i0 < far && far < n;  jump header(i0)
//! header(i):  if i < (is_cut ? far : n) then body else after
//! after:      if is_cut then mark else exit
//! mark:       jump outer(i0 + length * step)
//! ```

use std::collections::{HashMap, HashSet};
use std::mem::{replace, take};

use super::Pacer;
use crate::analysis::LoopData;
use crate::ir::{Binary, Block, Cast, Compare, Edge, Elem, End, Function, Op, Place, Ty, Value};
use crate::pass::edit::Builder;
use crate::stop::effort::induction::{Induction, Relation, Step, Test, Tested};
use crate::stop::effort::polynomial::Polynomial;

pub struct Strips<'a> {
    original: &'a Function,
    data: &'a LoopData,
    induction: &'a Induction,
    test: &'a Test,
    tested: &'a Polynomial,
    step: &'a Polynomial,
    length: u64,
}

/// Writes the outer header.
struct Outer<'a> {
    builder: Builder<'a>,
    /// What stands for the loop's own values there.
    copies: HashMap<Value, Value>,
}

impl<'a> Strips<'a> {
    pub fn new(
        original: &'a Function,
        data: &'a LoopData,
        induction: &'a Induction,
        length: u64,
    ) -> Option<Self> {
        let test = &induction.tests[induction.test_for_strips(original)?];
        let Tested::Linear { value: tested, step } = &test.tested else { return None };
        let this = Self { original, data, induction, test, tested, step, length };
        let is_in_range = |pace: i64| pace > 0 && pace.unsigned_abs() <= this.greatest_pace();
        this.pace().as_constant().is_none_or(is_in_range).then_some(this)
    }

    pub fn compare(&self) -> Value {
        self.test.compare
    }

    /// The test `is_uniform` if it comes out alike for all items of a group.
    pub fn cut(&self, pacer: &mut Pacer, is_uniform: bool, place: Option<Place>) {
        let Test { compare, truth, side, .. } = *self.test;
        let (start, after) = (self.data.header, pacer.block_like(self.data.header));
        let (header, firsts) = pacer.move_header(self.data, None);
        let params = &self.original[start].params;
        let copies = params.iter().copied().zip(firsts.iter().copied()).collect();
        let mut outer = Outer { builder: Builder { function: pacer.kernel, block: start, place }, copies };
        self.copy_invariants(&mut outer);
        let (limit, is_cut) = self.nearer_limit(&mut outer);
        outer.builder.function.insts[compare].args[side] = limit;
        outer.builder.end(End::Jump(Edge { to: header, args: firsts }), after);

        let End::Branch { condition, edges } = &self.original[start].end else { return };
        let goes_on = if *condition == compare {
            is_cut
        } else {
            let has_failed = outer.builder.with_constant(Binary::Xor, compare, truth.into());
            outer.builder.binary(Binary::And, is_cut, has_failed)
        };
        let args = params.iter().map(|&param| self.after_strip(&mut outer, param)).collect();
        let stop = pacer.mark(start, Edge { to: start, args }, place);
        let way_out = usize::from(self.data.blocks.contains(&edges[0].to));
        let exit = replace(&mut pacer.kernel.blocks[header].end.edges_mut()[way_out], Edge::to(after));
        pacer.kernel.blocks[after].end = End::Branch { condition: goes_on, edges: [stop, exit] };
        self.count_from_zero(pacer.kernel, header);
        pacer.kernel.blocks[header].unroll_on_nvidia = self.unrolling().filter(|_| is_uniform);
    }

    /// NVIDIA's compiler computes a strip's addresses afresh in each round, which costs a tight loop a twentieth. It
    /// unrolls four times by itself. More would only hurt loops whose length differs between items, which are often short.
    fn unrolling(&self) -> Option<u32> {
        let mut body = self.data.blocks.iter().flat_map(|&block| &self.original[block].body);
        let is_straight = self.data.blocks.len() <= 2 && self.data.exits.len() == 1;
        let is_tight =
            is_straight && !body.any(|&value| matches!(self.original[value].op, Op::Barrier { .. }));
        Some((self.length / 16).min(16) as u32).filter(|&count| is_tight && count > 4)
    }

    /// Writes the counter as its first value in the strip plus a distance. LLVM unrolls a loop in which nothing
    /// starts at a constant with the odd iterations first, and then a GPU's lanes are out of step for the rest.
    fn count_from_zero(&self, kernel: &mut Function, header: Block) {
        let (start, elem) = (self.data.header, self.step.elem);
        let counter = self.steps().find(|&(_, step)| step == self.step && elem.is_int());
        let Some(((counter, _), step)) = counter.zip(self.step.as_constant()) else { return };
        let Some(index) = kernel[header].params.iter().position(|&param| param == counter) else { return };
        let (distance, body) =
            (kernel.create(Op::Param, &[], Ty::scalar(elem), None), take(&mut kernel.blocks[header].body));
        kernel.blocks[header].params[index] = distance;
        let zero = Builder::new(kernel, start).constant(0, Ty::scalar(elem));
        let first = replace(&mut kernel.blocks[start].end.edges_mut()[0].args[index], zero);
        let next = Builder::new(kernel, header).with_constant(Binary::Add, distance, step.cast_unsigned());

        let mut no_signed_wrap = true;
        for block in self.data.blocks.iter().map(|&block| if block == start { header } else { block }) {
            for edge in kernel.blocks[block].end.edges_mut().iter_mut().filter(|edge| edge.to == header) {
                let stepped = &kernel.insts[replace(&mut edge.args[index], next)];
                no_signed_wrap &= matches!(stepped.op, Op::Binary { no_signed_wrap: true, .. })
                    && stepped.args[0] == counter;
            }
        }
        Builder::new(kernel, header).redefine(
            counter,
            Op::Binary { op: Binary::Add, no_signed_wrap },
            &[first, distance],
        );
        kernel.blocks[header].body.extend(body);
    }

    fn is_downwards(&self) -> bool {
        match self.test.relation {
            Relation::Differs => self.step.as_constant() == Some(-1),
            relation => matches!(relation, Relation::Above { .. }),
        }
    }

    /// The step, towards the limit.
    fn pace(&self) -> Polynomial {
        self.step.scaled(if self.is_downwards() { u64::MAX } else { 1 })
    }

    /// Up to here, a strip spans less than half of the type, so that its end shows whether it has wrapped.
    fn greatest_pace(&self) -> u64 {
        self.step.elem.mask() / 2 / self.length
    }

    /// The limit for this strip, and whether the test will fail there, after exactly `length` iterations,
    /// although the original one would not.
    fn nearer_limit(&self, outer: &mut Outer) -> (Value, Value) {
        let Test { relation, signed, extension, .. } = *self.test;
        let (elem, limit) = (self.step.elem, outer.value(self.test.limit));
        let or_equal =
            matches!(relation, Relation::Below { or_equal: true } | Relation::Above { or_equal: true });
        let reach = self.pace().scaled(self.length).minus(&Polynomial::constant(or_equal.into(), elem));
        let (first, reach) = (outer.polynomial(self.tested), outer.polynomial(&reach));
        let far =
            outer.builder.binary(if self.is_downwards() { Binary::Sub } else { Binary::Add }, first, reach);
        let ty = outer.builder.ty(limit);
        let [first, far] =
            [first, far].map(|x| extension.map_or(x, |cast| outer.builder.emit(Op::Cast(cast), &[x], ty)));

        let ascending = |a, b| if self.is_downwards() { [b, a] } else { [a, b] };
        let mut is_cut = if relation == Relation::Differs {
            let [low, high] = ascending(first, limit);
            let gap = outer.builder.binary(Binary::Sub, high, low);
            outer.compare(Compare::ULt, [reach, gap])
        } else {
            let [less, at_most] =
                if signed { [Compare::SLt, Compare::SLe] } else { [Compare::ULt, Compare::ULe] };
            let is_ahead = outer.compare(at_most, ascending(first, far));
            let is_nearer = outer.compare(less, ascending(far, limit));
            outer.builder.binary(Binary::And, is_ahead, is_nearer)
        };
        if self.step.as_constant().is_none() {
            let above_one = outer.polynomial(&self.pace().minus(&Polynomial::constant(1, elem)));
            let greatest = outer.builder.constant(self.greatest_pace(), Ty::scalar(elem));
            let is_in_range = outer.compare(Compare::ULt, [above_one, greatest]);
            is_cut = outer.builder.binary(Binary::And, is_cut, is_in_range);
        }
        (outer.builder.select(is_cut, far, limit), is_cut)
    }

    /// A counter is computed afresh, since what SIMD lanes carry out of a loop that some have left loses its shape.
    fn after_strip(&self, outer: &mut Outer, param: Value) -> Value {
        let Some((_, step)) = self.steps().find(|&(counter, _)| counter == param) else { return param };
        let (first, way) = (outer.value(param), outer.polynomial(&step.scaled(self.length)));
        let op = if step.elem.is_ptr() { Op::PtrAdd } else { Op::binary(Binary::Add) };
        outer.builder.emit(op, &[first, way], self.original[param].ty)
    }

    fn steps(&self) -> impl Iterator<Item = (Value, &Polynomial)> {
        self.induction.counters.iter().filter_map(|counter| match &counter.step {
            Step::Add(step) => Some((counter.param, step)),
            Step::Scale(_) => None,
        })
    }

    /// What the limit and the steps are made of may stand inside the loop.
    fn copy_invariants(&self, outer: &mut Outer) {
        let polynomials = self.steps().map(|(_, step)| step).chain([self.tested]);
        let mut needed: HashSet<_> =
            polynomials.flat_map(Polynomial::factors).chain([self.test.limit]).collect();
        let body = || self.data.blocks.iter().flat_map(|&block| &self.original[block].body);
        for value in body().rev() {
            if needed.contains(value) {
                needed.extend(&self.original[*value].args);
            }
        }
        for &value in body().filter(|value| needed.contains(value)) {
            let inst = &self.original[value];
            let args: Vec<_> = inst.args.iter().map(|&arg| outer.value(arg)).collect();
            let mut op = inst.op.clone();
            op.allow_wrapping();
            outer.copies.insert(value, outer.builder.emit(op, &args, inst.ty));
        }
    }
}

impl Outer<'_> {
    fn value(&self, original: Value) -> Value {
        self.copies.get(&original).copied().unwrap_or(original)
    }

    fn compare(&mut self, op: Compare, [a, b]: [Value; 2]) -> Value {
        self.builder.compare(op, a, b)
    }

    /// A pointer's step is a number of bytes.
    fn polynomial(&mut self, polynomial: &Polynomial) -> Value {
        let (ty, mut sum) =
            (Ty::scalar(if polynomial.elem.is_ptr() { Elem::I64 } else { polynomial.elem }), None);
        for (factors, coefficient) in polynomial.terms() {
            let mut all: Vec<_> = factors.iter().map(|&factor| self.truncated(factor, ty)).collect();
            all.extend((coefficient != 1 || all.is_empty()).then(|| self.builder.constant(coefficient, ty)));
            let product = all.into_iter().reduce(|a, b| self.builder.binary(Binary::Mul, a, b));
            sum = sum.into_iter().chain(product).reduce(|a, b| self.builder.binary(Binary::Add, a, b));
        }
        sum.unwrap_or_else(|| self.builder.constant(0, ty))
    }

    fn truncated(&mut self, original: Value, ty: Ty) -> Value {
        let value = self.value(original);
        if self.builder.ty(value) == ty {
            value
        } else {
            self.builder.emit(Op::Cast(Cast::Trunc), &[value], ty)
        }
    }
}
