//! What one look at a whole source tells: its calls, and how its variables are used.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::syntax::pragma::Marked;
use crate::syntax::tree::{Kind, Node};

/// They give numbers that mean nothing to another process.
#[rustfmt::skip]
const GIVE_DESCRIPTORS: &[&str] = &[
    "open", "open64", "openat", "creat", "dup", "fileno", "mkstemp", "socket", "accept", "eventfd",
    "epoll_create1", "memfd_create", "shm_open",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hint {
    /// A restart keeps what its set-up gave.
    Left,
    /// An integer that is given a pointer.
    Address,
}

#[derive(Default)]
pub struct Facts<'a> {
    /// Outside the system's headers.
    pub functions: BTreeMap<&'a str, &'a Node>,
    /// Functions that the system's headers declare, and that this source does not define.
    pub of_system: HashSet<&'a str>,
    pub internal: HashSet<&'a str>,
    pub calls: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// Functions that have a mark or call one that does, here or in another source.
    pub marking: BTreeSet<&'a str>,
    /// The rest is by the id of a declaration.
    pub address_taken: HashSet<&'a str>,
    pub left_by_pragma: HashSet<&'a str>,
    /// All that a variable or a member is given.
    pub values: HashMap<&'a str, Vec<&'a Node>>,
    addresses: HashSet<&'a str>,
    /// Whether all that a variable is ever given are descriptors.
    descriptors: HashMap<&'a str, bool>,
}

impl<'a> Facts<'a> {
    pub fn gather(tree: &'a Node, marked: &Marked, marking_elsewhere: &'a BTreeSet<String>) -> Self {
        let mut facts = Self::default();
        for node in tree.inner.iter().filter(|node| !node.is_implicit) {
            let (name, is_system) = (node.name.as_str(), marked.source.is_system(node.start()));
            if node.kind == Kind::FunctionDecl && node.storage_class == "static" {
                facts.internal.insert(name);
            }
            if is_system {
                facts.of_system.extend((node.kind == Kind::FunctionDecl).then_some(name));
                continue;
            }
            if node.body().is_some() {
                facts.of_system.remove(name);
                facts.functions.insert(name, node);
                facts.calls.insert(name, evaluated(node).filter_map(Node::callee).collect());
                facts.marking.extend(marked.marks.range(node.span()).next().map(|_| name));
            }
            node.all().for_each(|node| facts.note(node, marked));
        }
        let external = marking_elsewhere.iter().map(String::as_str);
        facts.marking.extend(external.filter(|name| !facts.functions.contains_key(name)));
        while let Some((caller, _)) = (facts.calls.iter()).find(|(caller, callees)| {
            !facts.marking.contains(*caller) && !callees.is_disjoint(&facts.marking)
        }) {
            facts.marking.insert(caller);
        }
        facts
    }

    pub fn hint(&self, declaration: &Node) -> Option<Hint> {
        let id = declaration.id.as_str();
        if self.left_by_pragma.contains(id) || self.descriptors.get(id) == Some(&true) {
            return Some(Hint::Left);
        }
        self.addresses.contains(id).then_some(Hint::Address)
    }

    pub fn leads_to_mark(&self, call: &Node) -> bool {
        call.callee().is_some_and(|callee| self.marking.contains(callee))
    }

    fn note(&mut self, node: &'a Node, marked: &Marked) {
        let operand = node.inner.first().and_then(declaration_of);
        match (node.kind, node.opcode.as_str(), operand) {
            (Kind::StaticAssertDecl, ..) if marked.leaves.contains(&node.start()) => {
                self.left_by_pragma.extend(node.all().find_map(declaration_of));
            }
            (Kind::UnaryOperator, "&", Some(id)) => _ = self.address_taken.insert(id),
            (Kind::UnaryOperator, "++" | "--", Some(id)) | (Kind::CompoundAssignOperator, _, Some(id)) => {
                self.descriptors.insert(id, false);
            }
            _ => {}
        }
        let assigned = node.assignment().and_then(|(target, value)| Some((declaration_of(target)?, value)));
        let Some((id, value)) = assigned.or(node.initializer().map(|value| (node.id.as_str(), value))) else {
            return;
        };
        let mut casts = value.all().take_while(|it| matches!(it.kind, Kind::Cast | Kind::ParenExpr));
        if casts.any(|cast| cast.cast_kind == "PointerToIntegral") {
            self.addresses.insert(id);
        }
        self.values.entry(id).or_default().push(value);
        let is_descriptor = value
            .bare()
            .callee()
            .is_some_and(|callee| GIVE_DESCRIPTORS.contains(&callee) && self.of_system.contains(callee));
        if !is_constant(value) {
            *self.descriptors.entry(id).or_insert(true) &= is_descriptor;
        }
    }
}

/// The variable or the member that an expression names.
fn declaration_of(expression: &Node) -> Option<&str> {
    match expression.bare() {
        member if member.kind == Kind::MemberExpr => Some(&member.referenced_member_decl),
        other => other.named().map(|declaration| declaration.id.as_str()),
    }
}

pub fn is_constant(expression: &Node) -> bool {
    match expression.bare() {
        negated if negated.kind == Kind::UnaryOperator => negated.inner.iter().all(is_constant),
        other => {
            other.kind == Kind::Literal || other.named().is_some_and(|it| it.kind == Kind::EnumConstantDecl)
        }
    }
}

/// A node and all below it, but for the operands of `sizeof`.
pub fn evaluated(node: &Node) -> impl Iterator<Item = &Node> {
    let mut pending = vec![node];
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(node.inner.iter().rev().filter(|it| it.kind != Kind::UnaryExprOrTypeTraitExpr));
        Some(node)
    })
}
