//! The `checks` of a workload file.

use super::file_name;
use crate::document::{Fault, Node, Record, Spanned, Value};
use crate::workload::expr::{Expr, Scope};
use crate::workload::params::Params;

pub(super) const KEYS: &[&str] =
    &["buffer", "equals", "sha256", "sum", "norm", "values", "complex", "rtol", "atol", "when"];

#[derive(Debug, Clone)]
pub struct Check {
    pub buffer: usize,
    pub tests: Vec<Test>,
    pub tolerance: Tolerance,
}

#[derive(Debug, Clone)]
pub enum Test {
    Equals(Spanned<String>),
    /// In lower case.
    Sha256(String),
    Sum(Expr),
    Norm(Expr),
    /// Indices and their values.
    Values(Vec<(Expr, Expr)>),
    /// Real and imaginary parts in turn.
    Complex(Spanned<Vec<Expr>>),
}

#[derive(Debug, Clone, Copy)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

impl Check {
    /// The files that the buffer must equal.
    pub fn files(&self) -> impl Iterator<Item = &Spanned<String>> {
        self.tests.iter().filter_map(|test| if let Test::Equals(file) = test { Some(file) } else { None })
    }
}

/// The checks that apply, and the number of those that do not.
pub(super) fn read(node: &Node, scope: &mut Scope) -> Result<(Vec<Check>, usize), Fault> {
    let nodes = node.list()?;
    let mut checks = Vec::new();
    for node in nodes {
        let record = node.record("a check", KEYS)?;
        let check = check(&record, scope)?;
        if record.optional("when", |when| applies(when, scope.params))?.unwrap_or(true) {
            checks.push(check);
        }
    }
    let skipped = nodes.len() - checks.len();
    Ok((checks, skipped))
}

fn check(record: &Record, scope: &mut Scope) -> Result<Check, Fault> {
    let buffer = scope.buffer(record.require("buffer")?)?;
    let tests = [
        record.optional("equals", file_name)?.map(Test::Equals),
        record.optional("sha256", digest)?.map(Test::Sha256),
        record.optional("sum", |node| scope.expr(node))?.map(Test::Sum),
        record.optional("norm", |node| scope.expr(node))?.map(Test::Norm),
        record.optional("values", |node| values(node, scope))?.map(Test::Values),
        record.optional("complex", |node| complex(node, scope))?.map(Test::Complex),
    ];
    let tests: Vec<_> = tests.into_iter().flatten().collect();
    match (tests.as_slice(), record.get("rtol").or(record.get("atol"))) {
        ([], _) => {
            return Err(record
                .span
                .fault("a check needs one of `equals`, `sha256`, `sum`, `norm`, `values` and `complex`"));
        }
        ([Test::Sha256(_)], Some(tolerance)) => {
            return Err(tolerance.span.fault("a `sha256` check is exact, and takes no tolerance"));
        }
        _ => {}
    }
    let mut bound = |key| record.optional(key, |node| tolerance(node, scope)).map(Option::unwrap_or_default);
    Ok(Check { buffer, tests, tolerance: Tolerance { relative: bound("rtol")?, absolute: bound("atol")? } })
}

fn tolerance(node: &Node, scope: &mut Scope) -> Result<f64, Fault> {
    match scope.expr(node)?.evaluate(&[])?.real() {
        value if value >= 0.0 && value.is_finite() => Ok(value),
        value => {
            Err(node.span.fault(format!("a tolerance must be finite and at least 0, and this is {value}")))
        }
    }
}

fn digest(node: &Node) -> Result<String, Fault> {
    let digest = node.text()?.value.trim().to_ascii_lowercase();
    if digest.len() != 64 || !digest.chars().all(|c| c.is_ascii_hexdigit()) {
        return Err(node.span.fault("a SHA-256 digest is 64 hexadecimal digits"));
    }
    Ok(digest)
}

fn values(node: &Node, scope: &mut Scope) -> Result<Vec<(Expr, Expr)>, Fault> {
    let entries = node.entries()?;
    if entries.is_empty() {
        return Err(node.span.fault("`values` needs at least one index and its value"));
    }
    let values = entries.iter().map(|(index, value)| {
        let index = Node { value: Value::Text(index.value.clone()), span: index.span };
        Ok((scope.expr(&index)?, scope.expr(value)?))
    });
    values.collect()
}

fn complex(node: &Node, scope: &mut Scope) -> Result<Spanned<Vec<Expr>>, Fault> {
    let mut parts = Vec::new();
    for number in node.list()? {
        match number.one_or_more() {
            pair @ [_, _] => parts.extend(scope.exprs(pair)?),
            _ => return Err(number.span.fault("a complex number is written `[real, imaginary]`")),
        }
    }
    Ok(Spanned { value: parts, span: node.span })
}

fn applies(when: &Node, params: &Params) -> Result<bool, Fault> {
    when.entries()?.iter().try_fold(true, |applies, (Spanned { value: name, span }, wanted)| {
        let unknown = || span.fault(format!("unknown param `{name}`")).suggest(name, params.names());
        let param = params.get(name).ok_or_else(unknown)?;
        let (Value::Number(text) | Value::Text(text)) = &wanted.value else {
            return Err(wanted.expected("a number or a string"));
        };
        let value = param.like(text).map_err(|kind| wanted.span.fault(format!("`{name}` is {kind}")))?;
        Ok(applies && value == *param)
    })
}
