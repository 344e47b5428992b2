//! What the source alone shows that a mark cannot keep. The keeper finds the rest when it runs.

use super::Rewriter;
use super::outline::{Declared, PointKind};
use crate::rewrite::declarations::STOOD_IN_FOR;
use crate::rewrite::diagnostic;
use crate::rewrite::facts::{Hint, evaluated};
use crate::rewrite::types::{Base, Type};
use crate::syntax::tree::{Kind, Node};

const SAVE_A_CONTEXT: [&str; 5] = ["setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "getcontext"];
const OPEN_WITHOUT_A_NAME: [&str; 6] =
    ["popen", "tmpfile", "fdopen", "fmemopen", "open_memstream", "opendir"];

/// Memory that a pointer is given, and that the keeper will not know.
enum Stranger<'a> {
    Memory(&'a str),
    Stream(&'a str),
    /// Unless `clferry cc` has built this function too, which only the link shows.
    FromElsewhere(&'a str),
}

impl<'a> Rewriter<'a, '_> {
    pub(super) fn check_variable(&mut self, variable: &Declared, declared: &Type, is_read: bool) {
        let (node, facts) = (variable.node, self.unit.facts);
        let (id, name) = (node.id.as_str(), &node.name);
        let mut clauses = self.unit.marked.marks.values().flatten();
        let is_in_a_clause = clauses.any(|it| it.names(name));
        if facts.left_by_pragma.contains(id) {
            if variable.is_in_loop {
                let reason =
                    format!("cannot leave `{name}` as the set-up made it; declare it before the loop");
                self.unit.refuse(node.start(), reason);
            }
            return;
        }
        if !is_read || is_in_a_clause {
            return;
        }
        let cannot_keep = |why: &str| format!("cannot keep `{name}`, {why}");
        if declared.base == Base::VaList {
            self.unit.refuse(node.start(), cannot_keep("a va_list; be done with it before the mark"));
        } else if variable.is_in_loop && facts.hint(node) == Some(Hint::Left) {
            let why = "a descriptor from inside the loop; open it before the loop, or use fopen";
            self.unit.refuse(node.start(), cannot_keep(why));
        }
        let of_unknown_extent = |maker| {
            cannot_keep(&format!(
                "which points to memory from {maker} whose extent is not known; add keep({name}[0:LENGTH]) to \
                 the mark, or leave({name}) if the loop does not change that memory"
            ))
        };
        if self.may_be_kept_by_another_name(id) {
            return;
        }
        for value in facts.values.get(id).into_iter().flatten() {
            match self.stranger(value, declared) {
                None => {}
                Some(Stranger::Memory(maker)) => self.unit.refuse(node.start(), of_unknown_extent(maker)),
                Some(Stranger::Stream(maker)) => {
                    let why = format!("a stream from {maker}; use fopen, or add leave({name}) to the mark");
                    self.unit.refuse(node.start(), cannot_keep(&why));
                }
                Some(Stranger::FromElsewhere(callee)) => {
                    let refusal = diagnostic(self.unit.source, node.start(), &of_unknown_extent(callee));
                    self.unit.doubts.insert(callee.to_owned(), refusal);
                }
            }
        }
    }

    fn may_be_kept_by_another_name(&self, id: &str) -> bool {
        let has_clauses = self.unit.marked.marks.values().any(|clauses| !clauses.is_empty());
        let mut values = self.unit.facts.values.values().flatten().flat_map(|value| value.all());
        self.outline.points.iter().any(|point| matches!(point.kind, PointKind::Call { .. }))
            || (has_clauses && values.any(|it| it.referenced_decl.as_ref().is_some_and(|it| it.id == id)))
    }

    /// The way back would skip the call, unless it is part of the set-up.
    pub(super) fn check_contexts(&mut self, function: &Node, body: &Node) {
        let set_up_end =
            self.outline.points.first().filter(|_| function.name == "main").map_or(0, |it| it.offset);
        for call in evaluated(body).filter(|it| it.callee().is_some_and(|it| SAVE_A_CONTEXT.contains(&it))) {
            if call.start() >= set_up_end && self.outline.has_stop(call.start()..body.span().end) {
                let reason = "cannot keep the place that setjmp saves; call it after the mark, or in `main` \
                              before the loop";
                self.unit.refuse(call.start(), reason);
            }
        }
    }

    fn stranger(&self, value: &'a Node, pointer: &Type) -> Option<Stranger<'a>> {
        let (value, facts) = (value.bare(), self.unit.facts);
        let is_literal = |node: &Node| node.bare().kind == Kind::CompoundLiteralExpr;
        let is_data = self.unit.types.points_to_changing_data(pointer);
        let Some(callee) = value.callee() else {
            let is_address = value.kind == Kind::UnaryOperator && value.opcode == "&";
            let is_on_stack = is_literal(value) || (is_address && value.inner.iter().any(is_literal));
            return (is_data && is_on_stack).then_some(Stranger::Memory("a compound literal"));
        };
        // A function that is given a pointer may give back a part of the same memory.
        let may_hold_pointer =
            |it: &Node| ["*", "struct", "union"].iter().any(|word| it.plain_type_text().contains(word));
        let is_own = facts.functions.contains_key(callee) || STOOD_IN_FOR.contains(&callee);
        match callee {
            _ if is_own => None,
            "alloca" | "__builtin_alloca" => Some(Stranger::Memory("alloca")),
            _ if OPEN_WITHOUT_A_NAME.contains(&callee) => Some(Stranger::Stream(callee)),
            _ if !is_data || value.inner.iter().skip(1).any(may_hold_pointer) => None,
            _ if facts.of_system.contains(callee) => Some(Stranger::Memory(callee)),
            _ => Some(Stranger::FromElsewhere(callee)),
        }
    }
}
