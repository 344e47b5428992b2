//! What names stand for within nested braces.

use std::collections::HashMap;

use crate::front::ptx::syntax::Operand;
use crate::ir::{Block, Elem, Value};

#[derive(Clone, Copy)]
pub enum Symbol<'u, 'a> {
    /// The name of an SSA variable.
    Register(Value),
    /// A pointer to the variable.
    Memory(Value),
    Label(Block),
    Targets(&'u [Operand<'a>]),
    /// A register of a type that the IR has nothing for.
    Unsupported,
}

#[derive(Default)]
pub struct Scope<'u, 'a> {
    symbols: HashMap<&'a str, Symbol<'u, 'a>>,
    /// How many registers have each stem, and their type. They get their variables when they are first named.
    numbered: HashMap<&'a str, (u64, Elem)>,
}

impl<'u, 'a> Scope<'u, 'a> {
    /// Whether the name was free.
    pub fn declare(&mut self, name: &'a str, symbol: Symbol<'u, 'a>) -> bool {
        self.symbols.insert(name, symbol).is_none()
    }

    pub fn declare_numbered(&mut self, stem: &'a str, count: u64, elem: Elem) {
        self.numbered.insert(stem, (count, elem));
    }

    pub fn find(
        &mut self,
        name: &'a str,
        new_register: impl FnOnce(Elem) -> Value,
    ) -> Option<Symbol<'u, 'a>> {
        if let Some(&symbol) = self.symbols.get(name) {
            return Some(symbol);
        }
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number: u64 = name[stem.len()..].parse().ok()?;
        let &(_, elem) = self.numbered.get(stem).filter(|&&(count, _)| number < count)?;
        Some(*self.symbols.entry(name).or_insert(Symbol::Register(new_register(elem))))
    }
}
