//! Arithmetic over params, loop indices and, in an `until`, buffer elements.

mod arithmetic;
mod parse;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

use clferry_compiler::Scalar;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use self::arithmetic::{Binary, Unary};
use super::number::Number;
use super::params::Params;
use crate::document::{Fault, Node, Span, Value};

/// One loop that the run is inside. Checkpoints store it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Turn {
    /// The loop's place among the steps around it.
    pub step: usize,
    /// From 0.
    pub turn: u64,
}

/// The names that an expression may use.
pub(super) struct Scope<'a> {
    pub params: &'a Params,
    pub buffers: &'a IndexSet<String>,
    /// One for each enclosing loop, outermost first.
    pub indices: Vec<Index>,
}

pub(super) struct Index {
    pub name: Option<String>,
    /// Whether any expression has used it.
    pub used: bool,
}

impl Scope<'_> {
    /// The place, among those declared, of the buffer that `node` names.
    pub fn buffer(&self, node: &Node) -> Result<usize, Fault> {
        let name = node.text()?.value;
        self.buffers.get_index_of(&name).ok_or_else(|| {
            let known = self.buffers.iter().map(String::as_str);
            node.span.fault(format!("unknown buffer `{name}`")).suggest(&name, known)
        })
    }

    pub fn exprs(&mut self, nodes: &[Node]) -> Result<Vec<Expr>, Fault> {
        nodes.iter().map(|node| self.expr(node)).collect()
    }

    pub fn expr(&mut self, node: &Node) -> Result<Expr, Fault> {
        match &node.value {
            Value::Number(text) => Ok(Expr::constant(parse::literal(text, node.span)?, node.span)),
            Value::Text(text) => parse::expression(text, node.span, self),
            _ => Err(node.expected("a number, or a string with an expression")),
        }
    }

    pub fn condition(&mut self, node: &Node) -> Result<Condition, Fault> {
        parse::condition(&node.text()?.value, node.span, self)
    }
}

#[derive(Debug, Clone)]
enum Term {
    Constant(Number),
    /// The index of the loop at this depth.
    Index(usize),
    /// One of a condition's elements.
    Element(usize),
    Unary(Unary, Box<Term>),
    Binary(Binary, Box<Term>, Box<Term>),
}

impl Term {
    fn evaluate(&self, loops: &[Turn], elements: &[Number]) -> Result<Number, String> {
        match self {
            Self::Constant(number) => Ok(*number),
            Self::Index(depth) => Ok(Number::Integer(loops.get(*depth).map_or(0, |at| at.turn).into())),
            Self::Element(index) => Ok(elements[*index]),
            Self::Unary(op, operand) => op.apply(operand.evaluate(loops, elements)?),
            Self::Binary(op, a, b) => op.apply(a.evaluate(loops, elements)?, b.evaluate(loops, elements)?),
        }
    }

    /// The value, if it depends on no buffer. Fails wherever `evaluate` would for any elements.
    fn foresee(&self, loops: &[Turn]) -> Result<Option<Number>, String> {
        match self {
            Self::Element(_) => Ok(None),
            Self::Unary(op, operand) => operand.foresee(loops)?.map(|value| op.apply(value)).transpose(),
            Self::Binary(op, a, b) => match (a.foresee(loops)?, b.foresee(loops)?) {
                (Some(a), Some(b)) => op.apply(a, b).map(Some),
                (None, Some(b)) => op.refuses(b).map_or(Ok(None), |cause| Err(cause.to_owned())),
                (_, None) => Ok(None),
            },
            Self::Constant(_) | Self::Index(_) => self.evaluate(loops, &[]).map(Some),
        }
    }

    fn is_constant(&self) -> bool {
        match self {
            Self::Constant(_) => true,
            Self::Index(_) | Self::Element(_) => false,
            Self::Unary(_, operand) => operand.is_constant(),
            Self::Binary(_, a, b) => a.is_constant() && b.is_constant(),
        }
    }

    fn unrounded(&self) -> Self {
        match self {
            Self::Binary(Binary::RoundUp, wanted, _) => wanted.unrounded(),
            Self::Binary(op, a, b) => Self::Binary(*op, a.unrounded().into(), b.unrounded().into()),
            _ => self.clone(),
        }
    }

    /// Works out now what will never change, but for `roundup`, which tells what a size was meant to be. A failure
    /// waits, as its step may never be reached.
    fn folded(self) -> Self {
        let fixed = match &self {
            Self::Unary(_, operand) => matches!(**operand, Self::Constant(_)),
            Self::Binary(Binary::RoundUp, ..) => false,
            Self::Binary(_, a, b) => matches!((&**a, &**b), (Self::Constant(_), Self::Constant(_))),
            _ => false,
        };
        if fixed { self.evaluate(&[], &[]).map_or(self, Self::Constant) } else { self }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Expr {
    term: Term,
    pub span: Span,
}

impl Expr {
    pub fn constant(number: Number, span: Span) -> Self {
        Self { term: Term::Constant(number), span }
    }

    pub fn is_constant(&self) -> bool {
        self.term.is_constant()
    }

    /// A constant size as it is without its `roundup`.
    pub fn unrounded(&self) -> Option<u64> {
        self.term.unrounded().evaluate(&[], &[]).ok()?.whole()?.try_into().ok()
    }

    /// The index of a loop that `loops` does not reach counts as 0.
    pub fn evaluate(&self, loops: &[Turn]) -> Result<Number, Fault> {
        self.term.evaluate(loops, &[]).map_err(|cause| self.span.fault(cause))
    }

    /// A whole number from `least` up. Messages call it `what`.
    pub fn count(&self, loops: &[Turn], what: &str, least: u64) -> Result<u64, Fault> {
        let number = self.evaluate(loops)?;
        let rule = match number.whole() {
            None => "a whole number".to_owned(),
            Some(value) if value < least.into() => format!("at least {least}"),
            Some(value) if value > i64::MAX.into() => format!("at most {}", i64::MAX),
            Some(value) => return Ok(value as u64),
        };
        Err(self.span.fault(format!("{what} must be {rule}, and this is {number}")))
    }

    /// Writes the value as a `scalar` over the start of `bytes`.
    pub fn encode(&self, loops: &[Turn], scalar: Scalar, bytes: &mut [u8]) -> Result<(), Fault> {
        self.evaluate(loops)?.encode(scalar, bytes).map_err(|cause| self.span.fault(cause))
    }
}

#[derive(Debug, Clone, Copy)]
struct Comparison {
    symbol: &'static str,
    holds: fn(Ordering) -> bool,
}

/// The test of an `until`.
#[derive(Debug, Clone)]
pub(super) struct Condition {
    left: Term,
    comparison: Comparison,
    right: Term,
    /// What it reads from the device.
    pub elements: Vec<Element>,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub(super) struct Element {
    pub buffer: usize,
    pub index: Expr,
}

impl Condition {
    /// Finds the faults that do not depend on what the buffers hold.
    pub fn foresee(&self, loops: &[Turn]) -> Result<(), Fault> {
        self.left
            .foresee(loops)
            .and(self.right.foresee(loops))
            .map(drop)
            .map_err(|cause| self.span.fault(cause))
    }

    /// Whether it holds for these values of its elements, and the comparison that was made.
    pub fn test(&self, loops: &[Turn], values: &[Number]) -> Result<(bool, String), Fault> {
        let side = |term: &Term| term.evaluate(loops, values).map_err(|cause| self.span.fault(cause));
        let (left, right) = (side(&self.left)?, side(&self.right)?);
        let holds = left.compare(right).is_some_and(self.comparison.holds);
        Ok((holds, format!("{left} {} {right}", self.comparison.symbol)))
    }
}

pub(super) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_') && name.chars().all(is_word_character)
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
