//! Integers as polynomials in other values, modulo a power of two. That is exact however the arithmetic wraps.

use std::collections::BTreeMap;

use crate::ir::{Binary, Cast, Elem, Function, Op, Value};

/// Of the expressions that are looked into.
const DEPTH: u32 = 8;
const MOST_TERMS: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Polynomial {
    pub elem: Elem,
    /// Each product of values, sorted, with its coefficient, which is not 0. No value is narrower than `elem`.
    terms: BTreeMap<Vec<Value>, u64>,
}

impl Polynomial {
    /// The low bits of `value`, as many as `elem` has.
    pub fn of(function: &Function, value: Value, elem: Elem) -> Self {
        Self::expand(function, value, elem, DEPTH)
    }

    pub fn constant(bits: u64, elem: Elem) -> Self {
        Self::sum(elem, [(Vec::new(), bits)])
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.factors().next().is_none().then(|| self.elem.signed(self.terms.values().sum()))
    }

    pub fn terms(&self) -> impl Iterator<Item = (&[Value], u64)> {
        self.terms.iter().map(|(factors, &coefficient)| (&factors[..], coefficient))
    }

    pub fn factors(&self) -> impl Iterator<Item = Value> {
        self.terms.keys().flatten().copied()
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self::sum(self.elem, self.terms.clone().into_iter().chain(other.terms.clone()))
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.plus(&other.scaled(u64::MAX))
    }

    pub fn scaled(&self, by: u64) -> Self {
        self.times(&Self::constant(by, self.elem))
    }

    pub fn times(&self, other: &Self) -> Self {
        let products = self.terms().flat_map(|(factors, a)| {
            other.terms().map(move |(others, b)| ([factors, others].concat(), a.wrapping_mul(b)))
        });
        Self::sum(self.elem, products)
    }

    /// The quotient and the remainder.
    pub fn divided_by(&self, value: Value) -> [Self; 2] {
        let mut parts = [Vec::new(), Vec::new()];
        for (mut factors, coefficient) in self.terms.clone() {
            let removed = factors.iter().position(|&factor| factor == value).map(|at| factors.remove(at));
            parts[usize::from(removed.is_none())].push((factors, coefficient));
        }
        parts.map(|terms| Self::sum(self.elem, terms))
    }

    fn sum(elem: Elem, summands: impl IntoIterator<Item = (Vec<Value>, u64)>) -> Self {
        let mut terms = BTreeMap::<_, u64>::new();
        for (mut factors, coefficient) in summands {
            factors.sort();
            let total = terms.entry(factors).or_default();
            *total = total.wrapping_add(coefficient) & elem.mask();
        }
        terms.retain(|_, coefficient| *coefficient != 0);
        Self { elem, terms }
    }

    fn expand(function: &Function, value: Value, elem: Elem, depth: u32) -> Self {
        let inst = &function[value];
        let arg = |index: usize| Self::expand(function, inst.args[index], elem, depth - 1);
        let expanded = match inst.op {
            Op::Const(bits) => Some(Self::constant(bits, elem)),
            _ if depth == 0 => None,
            Op::Binary { op: Binary::Add, .. } | Op::PtrAdd => Some(arg(0).plus(&arg(1))),
            Op::Binary { op: Binary::Sub, .. } => Some(arg(0).minus(&arg(1))),
            Op::Binary { op: Binary::Mul, .. } => Some(arg(0).times(&arg(1))),
            Op::Binary { op: Binary::Shl, .. } => {
                function.constant(inst.args[1]).map(|count| arg(0).scaled(1 << (count % 64)))
            }
            Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt) => {
                (function[inst.args[0]].ty.elem.bits() >= elem.bits()).then(|| arg(0))
            }
            _ => None,
        };
        let expanded = expanded.filter(|expanded| expanded.terms.len() <= MOST_TERMS);
        expanded.unwrap_or_else(|| Self::sum(elem, [(vec![value], 1)]))
    }
}
