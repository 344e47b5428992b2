//! Hints at how kernels index their buffers, from a glance at unoptimised code.

use std::collections::{HashMap, HashSet};

/// The mangled work-item functions that tell a position along the dimension that they are given.
const POSITIONS: [&str; 3] = ["_Z13get_global_idj", "_Z12get_local_idj", "_Z12get_group_idj"];

/// What a kernel and its callees are seen to do. Good for a first guess at sizes, and proof of nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Indexing {
    /// Up to the last one that it asks its position in, by a literal number.
    pub dimensions: u8,
    /// Whether it multiplies integer variables, as in `row * width`.
    pub multiplies: bool,
}

pub struct Functions<'a> {
    bodies: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Functions<'a> {
    pub fn of(module: &'a str) -> Self {
        let functions = module.split("\ndefine ").skip(1).filter_map(|function| {
            let mut lines = function.lines().take_while(|line| *line != "}");
            Some((function_in(lines.next()?)?.0, lines.collect()))
        });
        Self { bodies: functions.collect() }
    }

    pub fn indexing(&self, define: &str) -> Indexing {
        let mut indexing = Indexing { dimensions: 1, multiplies: false };
        let mut pending = Vec::from_iter(function_in(define).and_then(|(name, _)| self.bodies.get(name)));
        let mut seen = HashSet::new();
        while let Some(body) = pending.pop() {
            indexing.multiplies |= multiplies(body);
            for (callee, arguments) in body.iter().filter_map(|line| function_in(line)) {
                match arguments.rsplit(' ').next() {
                    Some("1") if POSITIONS.contains(&callee) => {
                        indexing.dimensions = indexing.dimensions.max(2)
                    }
                    Some("2") if POSITIONS.contains(&callee) => indexing.dimensions = 3,
                    _ if seen.insert(callee) => pending.extend(self.bodies.get(callee)),
                    _ => {}
                }
            }
        }
        indexing
    }
}

/// A product of two calls does not count: `get_group_id(0) * get_local_size(0)` only spells out a position.
fn multiplies(body: &[&str]) -> bool {
    let assignments = || body.iter().filter_map(|line| line.trim_start().split_once(" = "));
    let results: HashSet<_> =
        assignments().filter(|(_, value)| value.starts_with("call ")).map(|(name, _)| name).collect();
    assignments().filter_map(|(_, value)| value.strip_prefix("mul ")).any(|operands| {
        let registers: Vec<_> = operands.split([' ', ',']).filter(|word| word.starts_with('%')).collect();
        registers.len() == 2 && !registers.iter().all(|register| results.contains(register))
    })
}

/// The `name` and `arguments` of `@name(arguments)`.
fn function_in(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.split_once('@')?.1.split_once('(')?;
    Some((name, rest.split_once(')')?.0))
}
