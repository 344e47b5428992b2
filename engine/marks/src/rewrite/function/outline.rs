//! The points of a function, the loops around them, and the variables in scope at each.

use std::collections::BTreeSet;

use super::MISPLACED;
use crate::rewrite::Unit;
use crate::rewrite::facts::evaluated;
use crate::syntax::Span;
use crate::syntax::tree::{Kind, Node};

/// Calls that a restart may skip between two marked loops, because all that they do is kept or may be lost.
#[rustfmt::skip]
const PASSING: &[&str] = &[
    "printf", "fprintf", "puts", "fputs", "putchar", "fflush", "exit", "abort", "malloc", "calloc", "free",
    "memcpy", "memset", "clFlush", "clFinish", "clWaitForEvents", "clEnqueueNDRangeKernel",
    "clEnqueueReadBuffer", "clEnqueueWriteBuffer", "clEnqueueCopyBuffer", "clEnqueueFillBuffer",
    "__assert_fail",
];

#[derive(Default)]
pub struct Outline<'a> {
    /// All that is declared, variable or not.
    pub names: Vec<Declared<'a>>,
    pub points: Vec<Point<'a>>,
    /// The offsets of the marks and of the calls that lead to one.
    pub stops: BTreeSet<usize>,
}

pub struct Declared<'a> {
    pub node: &'a Node,
    pub home: Home<'a>,
    pub is_in_loop: bool,
}

#[derive(Clone, Copy)]
pub enum Home<'a> {
    Parameters,
    Statement(&'a Node),
    /// The head of this `for`.
    Loop(&'a Node),
}

pub struct Point<'a> {
    pub kind: PointKind<'a>,
    pub statement: &'a Node,
    pub offset: usize,
    /// Indices into `names`, outermost first.
    pub scope: Vec<usize>,
    /// The index of the entry of the outermost loop around it in this function.
    pub entry: Option<usize>,
}

pub enum PointKind<'a> {
    /// Where the set-up ends, unless a caller is in a loop.
    Entry,
    Mark,
    /// `path` leads from a full expression of the statement down to the call.
    Call {
        path: Vec<&'a Node>,
        part: Part,
    },
}

/// Which expression of its statement a call is in.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// One that is evaluated first when the statement begins.
    Opening,
    /// The condition of a `for`.
    Condition,
    /// One that is evaluated first when the loop's body has ended.
    Closing,
}

struct Walker<'a, 'u> {
    unit: &'u mut Unit<'a>,
    body: &'a Node,
    outline: Outline<'a>,
    scope: Vec<usize>,
    /// The current entry, and where its loop ends.
    region: Option<(usize, usize)>,
}

pub fn outline<'a>(unit: &mut Unit<'a>, function: &'a Node, body: &'a Node) -> Outline<'a> {
    let calls = evaluated(body).filter(|node| unit.facts.leads_to_mark(node)).map(Node::start);
    let stops = calls.chain(unit.marked.marks.range(body.span()).map(|(offset, _)| *offset)).collect();
    let outline = Outline { stops, ..Outline::default() };
    let mut walker = Walker { unit, body, outline, scope: Vec::new(), region: None };
    let parameters = function.inner.iter().filter(|node| node.kind == Kind::ParmVarDecl);
    parameters.for_each(|parameter| walker.declare(parameter, Home::Parameters));
    walker.statement(body, true);

    let Walker { unit, outline, .. } = walker;
    let found: BTreeSet<_> = outline.resumable().map(|(_, point)| point.offset).collect();
    for &offset in outline.stops.difference(&found) {
        match unit.marked.marks.contains_key(&offset) {
            true => unit.refuse(offset, MISPLACED),
            false => unit.refuse(offset, super::calls::ENTANGLED),
        }
    }
    outline
}

impl<'a> Outline<'a> {
    pub fn has_stop(&self, span: Span) -> bool {
        self.stops.range(span).next().is_some()
    }

    /// The points that a restart can head for, with their indices.
    pub fn resumable(&self) -> impl Iterator<Item = (usize, &Point<'a>)> {
        self.points.iter().enumerate().filter(|(_, point)| !matches!(point.kind, PointKind::Entry))
    }
}

impl<'a> Walker<'a, '_> {
    /// `is_listed` says that more statements could be written in its place.
    fn statement(&mut self, node: &'a Node, is_listed: bool) {
        let is_mark = node.kind == Kind::CompoundStmt && self.unit.marked.marks.contains_key(&node.start());
        if node.kind != Kind::DeclStmt && node.kind != Kind::LabelStmt && !self.outline.has_stop(node.span())
        {
            return;
        }
        if let Some(end) = self.end_of_loop(node).or(is_mark.then_some(node.span().end)) {
            self.enter(node, end);
        }
        let depth = self.scope.len();
        match (node.kind, &node.inner[..]) {
            _ if is_mark && is_listed => self.add(PointKind::Mark, node, node.start()),
            _ if is_mark => {}
            (Kind::CompoundStmt, statements) => self.block(statements),
            (Kind::DeclStmt, _) => return self.declaration(node, node, Home::Statement(node)),
            (Kind::LabelStmt | Kind::CaseStmt | Kind::DefaultStmt, [.., inner]) => {
                return self.statement(inner, is_listed);
            }
            (Kind::AttributedStmt, [.., inner]) if self.end_of_loop(inner).is_none() => {}
            (Kind::AttributedStmt, [.., inner]) => self.statement(inner, false),
            (Kind::IfStmt | Kind::SwitchStmt | Kind::WhileStmt, [condition, branches @ ..]) => {
                self.expression(condition, node, Part::Opening);
                branches.iter().for_each(|branch| self.statement(branch, false));
            }
            (Kind::DoStmt, [body, condition]) => {
                self.statement(body, false);
                self.expression(condition, node, Part::Closing);
            }
            (Kind::ForStmt, [first, _, condition, step, body]) => {
                match first.kind {
                    Kind::DeclStmt => self.declaration(first, node, Home::Loop(node)),
                    _ => self.expression(first, node, Part::Opening),
                }
                self.expression(condition, node, Part::Condition);
                self.expression(step, node, Part::Closing);
                self.statement(body, false);
            }
            (Kind::ReturnStmt, [value]) => self.expression(value, node, Part::Opening),
            _ => self.expression(node, node, Part::Opening),
        }
        self.scope.truncate(depth);
    }

    /// Marked loops that follow each other share the first one's set-up, if nothing between them sets up more.
    fn block(&mut self, statements: &'a [Node]) {
        let mut is_passable = false;
        for statement in statements {
            let is_mark = self.unit.marked.marks.contains_key(&statement.start());
            let end = self.end_of_loop(statement).or(is_mark.then_some(statement.span().end));
            if let (Some(end), Some((_, region_end)), true) = (end, &mut self.region, is_passable) {
                *region_end = end.max(*region_end);
            }
            let passes = |node: &Node| node.callee().is_some_and(|callee| PASSING.contains(&callee));
            let mut calls = statement.all().filter(|node| node.kind == Kind::CallExpr);
            is_passable = end.is_some() || (is_passable && calls.all(passes));
            self.statement(statement, true);
        }
    }

    /// If the statement begins a loop around a mark.
    fn end_of_loop(&self, node: &Node) -> Option<usize> {
        let end = match (node.kind, node.inner.last()) {
            // The `do ... while (0)` of macros.
            (Kind::DoStmt, Some(condition)) if self.unit.source.flat(condition.bare().span()) == "0" => None,
            (Kind::ForStmt | Kind::WhileStmt | Kind::DoStmt, _) => Some(node.span().end),
            (Kind::AttributedStmt, Some(inner)) => return self.end_of_loop(inner),
            (Kind::LabelStmt, _) => {
                let jumps = self.body.all().filter(|it| it.kind == Kind::GotoStmt && it.label == node.label);
                jumps.map(Node::start).max()
            }
            _ => None,
        };
        end.filter(|end| node.start() < *end && self.outline.has_stop(node.start()..*end))
    }

    fn enter(&mut self, node: &'a Node, end: usize) {
        match &mut self.region {
            Some((_, region_end)) if node.start() < *region_end => *region_end = end.max(*region_end),
            _ => {
                self.add(PointKind::Entry, node, node.start());
                self.region = Some((self.outline.points.len() - 1, end));
            }
        }
    }

    fn declaration(&mut self, declaration: &'a Node, statement: &'a Node, home: Home<'a>) {
        for node in &declaration.inner {
            let constants = node.inner.iter().filter(|it| it.kind == Kind::EnumConstantDecl);
            constants.for_each(|constant| self.declare(constant, home));
            if matches!(node.kind, Kind::VarDecl | Kind::TypedefDecl | Kind::FunctionDecl) {
                self.declare(node, home);
            }
            if let Some(initializer) = node.initializer() {
                self.expression(initializer, statement, Part::Opening);
            }
        }
    }

    fn declare(&mut self, node: &'a Node, home: Home<'a>) {
        self.scope.push(self.outline.names.len());
        self.outline.names.push(Declared { node, home, is_in_loop: self.entry_at(node.start()).is_some() });
    }

    fn expression(&mut self, whole: &'a Node, statement: &'a Node, part: Part) {
        let calls: Vec<_> = evaluated(whole).filter(|node| self.unit.facts.leads_to_mark(node)).collect();
        let [call] = calls[..] else { return };
        let holds_call = |node: &&Node| node.all().any(|it| std::ptr::eq(it, call));
        let path = std::iter::successors(Some(whole), |node| node.inner.iter().find(holds_call)).collect();
        self.add(PointKind::Call { path, part }, statement, call.start());
    }

    fn add(&mut self, kind: PointKind<'a>, statement: &'a Node, offset: usize) {
        let (scope, entry) = (self.scope.clone(), self.entry_at(offset));
        self.outline.points.push(Point { kind, statement, offset, scope, entry });
    }

    fn entry_at(&self, offset: usize) -> Option<usize> {
        self.region.filter(|(_, end)| offset < *end).map(|(entry, _)| entry)
    }
}
