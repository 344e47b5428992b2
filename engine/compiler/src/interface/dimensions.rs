//! Tells from a module's calls how many dimensions each kernel looks at.

use std::collections::{HashMap, HashSet};

/// The mangled work-item functions that tell a position along the dimension that they are given.
const POSITIONS: [&str; 3] = ["_Z13get_global_idj", "_Z12get_local_idj", "_Z12get_group_idj"];

pub struct Calls<'a> {
    /// For each function, its callees with their arguments.
    by_caller: HashMap<&'a str, Vec<(&'a str, &'a str)>>,
}

impl<'a> Calls<'a> {
    pub fn of(module: &'a str) -> Self {
        let functions = module.split("\ndefine ").skip(1).filter_map(|function| {
            let mut mentions = function.lines().take_while(|line| *line != "}").filter_map(function_in);
            Some((mentions.next()?.0, mentions.collect()))
        });
        Self { by_caller: functions.collect() }
    }

    /// One more than the highest literal dimension that the function on this `define` line, or anything it
    /// calls, asks its position in.
    pub fn dimensions(&self, define: &str) -> u8 {
        let mut pending: Vec<_> = function_in(define).map(|(name, _)| name).into_iter().collect();
        let mut seen = HashSet::new();
        let mut dimensions = 1;
        while let Some(caller) = pending.pop() {
            for &(callee, arguments) in self.by_caller.get(caller).into_iter().flatten() {
                match arguments.rsplit(' ').next() {
                    Some("1") if POSITIONS.contains(&callee) => dimensions = dimensions.max(2),
                    Some("2") if POSITIONS.contains(&callee) => dimensions = 3,
                    _ if seen.insert(callee) => pending.push(callee),
                    _ => {}
                }
            }
        }
        dimensions
    }
}

/// The `name` and `arguments` of `@name(arguments)`.
fn function_in(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.split_once('@')?.1.split_once('(')?;
    Some((name, rest.split_once(')')?.0))
}
