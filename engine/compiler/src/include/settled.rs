//! Knows when including a header again is sure to add nothing.
//!
//! Pasting such a header anyway would be correct, but headers that include each other would grow
//! exponentially. Conditions are not evaluated, so a header counts as included only until the end of the
//! branch that included it.

use std::collections::{HashMap, HashSet};

use super::HeaderId;

pub struct Settled {
    /// The headers included in each open branch, outermost first.
    branches: Vec<HashSet<HeaderId>>,
    /// For each macro met so far, the only file that has touched it, if there is just one.
    owners: HashMap<String, Option<HeaderId>>,
}

impl Settled {
    pub fn new() -> Self {
        Self { branches: vec![HashSet::new()], owners: HashMap::new() }
    }

    pub fn contains(&self, header: HeaderId) -> bool {
        self.branches.iter().any(|branch| branch.contains(&header))
    }

    pub fn insert(&mut self, header: HeaderId) {
        if let Some(branch) = self.branches.last_mut() {
            branch.insert(header);
        }
    }

    pub fn enter_branch(&mut self) {
        self.branches.push(HashSet::new());
    }

    pub fn leave_branch(&mut self) {
        self.branches.pop();
    }

    /// Whether `guard` is defined exactly when `header` has been included.
    pub fn is_own_guard(&self, guard: &str, header: HeaderId) -> bool {
        self.owners.get(guard).is_none_or(|owner| *owner == Some(header))
    }

    pub fn note_definition(&mut self, name: &str, header: HeaderId) {
        let owner = self.is_own_guard(name, header).then_some(header);
        self.owners.insert(name.to_owned(), owner);
    }

    /// Notes that a build option or an `#undef` has touched the macro.
    pub fn distrust(&mut self, name: &str) {
        self.owners.insert(name.to_owned(), None);
    }
}
