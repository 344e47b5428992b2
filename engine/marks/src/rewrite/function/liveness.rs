//! Whether the value that a scalar has at a mark can be read afterwards. In doubt, it can.

use super::outline::Outline;
use crate::syntax::Span;
use crate::syntax::source::Source;
use crate::syntax::tree::{Kind, Node};

pub fn is_read_after_a_mark(variable: &Node, body: &Node, outline: &Outline, source: &Source) -> bool {
    // By name, because the tree leaves out the expressions inside types.
    let mentions = source.tokens(body.span()).filter(|(_, token)| *token == variable.name);
    let mentions =
        mentions.map(|(span, _)| span.start).filter(|at| *at != variable.name_span().start).collect();
    let mut flow = Flow { variable, outline, mentions, is_read: false };
    flow.statement(body, false, false);
    flow.is_read
}

/// The variable is *stale* where its value may be one that it had at a mark.
struct Flow<'a> {
    variable: &'a Node,
    outline: &'a Outline<'a>,
    mentions: Vec<usize>,
    is_read: bool,
}

impl Flow<'_> {
    /// Gives whether it is stale afterwards. `at_cases` is whether it is when the enclosing switch jumps.
    fn statement(&mut self, node: &Node, is_stale: bool, at_cases: bool) -> bool {
        let is_jumped_into = || node.all().any(|it| matches!(it.kind, Kind::LabelStmt | Kind::CaseStmt));
        let has_stop = self.outline.has_stop(node.span());
        match (node.kind, &node.inner[..]) {
            (Kind::CompoundStmt, _) if self.outline.stops.contains(&node.start()) => {
                self.read(node.span(), true)
            }
            (Kind::CompoundStmt, statements) => {
                statements.iter().fold(is_stale, |is_stale, it| self.statement(it, is_stale, at_cases))
            }
            (Kind::LabelStmt, [inner]) => self.statement(inner, true, at_cases),
            (Kind::CaseStmt | Kind::DefaultStmt, [.., inner]) => {
                self.statement(inner, is_stale || at_cases, at_cases)
            }
            (Kind::IfStmt, [condition, branches @ ..]) => {
                let is_stale = self.read(condition.span(), is_stale);
                let after: Vec<_> =
                    branches.iter().map(|it| self.statement(it, is_stale, at_cases)).collect();
                after.contains(&true) || (after.len() < 2 && is_stale)
            }
            (Kind::SwitchStmt, [condition, body]) => {
                let is_stale = self.read(condition.span(), is_stale);
                self.statement(body, is_stale, is_stale);
                is_stale || has_stop || is_jumped_into()
            }
            (Kind::ForStmt, [first, rest @ ..]) => {
                let at_head = self.statement(first, is_stale, at_cases) || has_stop || is_jumped_into();
                rest.iter().for_each(|part| _ = self.statement(part, at_head, at_cases));
                at_head
            }
            (Kind::WhileStmt | Kind::DoStmt, parts) => {
                let at_head = is_stale || has_stop || is_jumped_into();
                parts.iter().for_each(|part| _ = self.statement(part, at_head, at_cases));
                at_head
            }
            (Kind::DeclStmt, declared)
                if !has_stop && declared.iter().any(|it| it.id == self.variable.id) =>
            {
                self.read(node.span(), false)
            }
            _ => match node.assignment() {
                Some((target, value)) if target.named().is_some_and(|it| it.id == self.variable.id) => {
                    self.read(value.span(), is_stale);
                    false
                }
                _ => self.read(node.span(), is_stale),
            },
        }
    }

    fn read(&mut self, span: Span, is_stale: bool) -> bool {
        let is_stale = is_stale || self.outline.has_stop(span.clone());
        self.is_read |= is_stale && self.mentions.iter().any(|at| span.contains(at));
        is_stale
    }
}
