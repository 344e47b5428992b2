//! Declarations that the way back cannot jump over.
//!
//! C forbids a jump past an array of variable length, so the way leads through its declaration, with the
//! length that it had. A variable that a later one hides has its address noted while it can still be named.

use std::collections::BTreeMap;

use super::outline::{Declared, Home, Point};
use super::{Rewriter, WAY};
use crate::rewrite::facts::is_constant;
use crate::syntax::Span;
use crate::syntax::source::is_identifier;
use crate::syntax::tree::{Kind, Node};

pub struct Station<'a> {
    home: Home<'a>,
    /// Whether the declaration is run on the way back.
    is_run: bool,
    /// Indices of the names to note.
    hidden: Vec<usize>,
}

/// By the offset from which the station's names are in scope.
pub type Stations<'a> = BTreeMap<usize, Station<'a>>;

impl Home<'_> {
    fn end(&self) -> usize {
        match self {
            Home::Parameters => 0,
            Home::Statement(statement) => statement.span().end,
            Home::Loop(head) => head.inner.last().map_or(0, Node::start),
        }
    }
}

impl<'a> Rewriter<'a, '_> {
    pub(super) fn find_stations(&mut self) {
        let outline = self.outline;
        for point in &outline.points {
            for &index in &point.scope {
                let Declared { node, home, .. } = outline.names[index];
                let is_hidden = self.is_kept_at(index, point) && self.is_hidden_at(index, point);
                let is_run = self.check_passage(index, point);
                if is_hidden || is_run {
                    let station = Station { home, is_run: false, hidden: Vec::new() };
                    let station = self.stations.entry(home.end()).or_insert(station);
                    station.is_run |= is_run;
                    station.hidden.extend((is_hidden && !station.hidden.contains(&index)).then_some(index));
                }
                if is_hidden && home.end() > point.offset {
                    self.unit
                        .refuse(node.start(), format!("rename `{}`, which is declared twice", node.name));
                }
            }
        }
    }

    /// Whether the way to `point` has to run this declaration.
    fn check_passage(&mut self, index: usize, point: &Point) -> bool {
        let Declared { node, home, is_in_loop } = self.outline.names[index];
        let name = &node.name;
        let is_variable = self.type_of(node).is_some_and(|it| it.is_variably_modified());
        let has_cleanup = node.inner.iter().any(|it| it.kind == Kind::CleanupAttr);
        let obstacle = match home {
            Home::Parameters if is_variable && !self.has_simple_lengths(node) => format!(
                "a restart cannot work out the length of `{name}`; pass the length as a parameter of its own"
            ),
            Home::Parameters => return false,
            _ if !is_variable && !has_cleanup => return false,
            Home::Statement(_) if home.end() <= point.offset && (is_variable || !is_in_loop) => return true,
            _ if has_cleanup => format!(
                "cannot keep `{name}`, which has a cleanup function; declare it before the loop, or in a block \
                 that ends before the mark"
            ),
            _ => format!(
                "a restart cannot give `{name}` its length here; declare it in a statement of its own"
            ),
        };
        self.unit.refuse(node.start(), obstacle);
        false
    }

    /// Whether they can be evaluated with null for every pointer.
    fn has_simple_lengths(&self, parameter: &Node) -> bool {
        self.lengths(parameter).into_iter().all(|length| {
            let tokens: Vec<_> = self.unit.source.tokens(length).map(|(_, token)| token).collect();
            let is_call = |pair: &[&str]| is_identifier(pair[0]) && pair[0] != "sizeof" && pair[1] == "(";
            tokens.first() != Some(&"*")
                && !tokens.contains(&"[")
                && !tokens.windows(2).any(|pair| pair == ["-", ">"] || is_call(pair))
        })
    }

    /// The expressions in a declarator's brackets that are more than a number.
    fn lengths(&self, declarator: &Node) -> Vec<Span> {
        let source = self.unit.source;
        let end = declarator.initializer().map_or(declarator.span().end, Node::start);
        let (mut lengths, mut at) = (Vec::new(), declarator.name_span().end);
        while let Some((open, _)) = source.tokens(at..end).find(|(_, token)| *token == "[") {
            at = source.find_outside_brackets(open.end, &["]"]).map_or(end, |close| close.start);
            let is_computed = source.tokens(open.end..at).any(|(_, token)| is_identifier(token));
            lengths.extend(is_computed.then_some(open.end..at));
        }
        lengths
    }

    pub(super) fn remember_extent(&mut self, length: Span) {
        let extent = format!("clferry_extents[{}]", self.extents);
        self.extents += 1;
        self.unit.edits.wrap(length, &format!("({WAY} ? {extent} : ({extent} = ("), ")))");
    }

    /// Gives the code for the start of the function.
    pub(super) fn build_stations(&mut self) -> String {
        let mut at_start = String::new();
        for end in self.stations.keys().copied().collect::<Vec<_>>() {
            let Station { home, is_run, ref hidden } = self.stations[&end];
            let notes: String = hidden.iter().map(|index| format!("\n{};", self.note(*index))).collect();
            // A jump of the program's own may pass the station.
            for index in hidden.iter().filter(|_| end > 0) {
                at_start += &format!("clferry_places[{}].address = 0;\n", self.places[index].number);
            }
            let passing =
                self.outline.resumable().filter(|(_, point)| self.way_to(point, 0).any(|it| it == end));
            let onward = notes + &self.dispatch(end, passing.map(|(index, _)| index));
            let label = format!("{}: ;", self.label_of(end));
            match home {
                Home::Parameters => at_start += &format!("{}\n", onward.trim_start()),
                Home::Statement(statement) if is_run => {
                    statement.inner.iter().for_each(|declarator| self.run_again(declarator));
                    self.unit.edits.wrap(statement.span(), &format!("{label}\n"), &onward);
                }
                Home::Statement(statement) => {
                    self.unit.edits.wrap(statement.span(), "", &format!("\n{label}{onward}"));
                }
                Home::Loop(head) => self.wrap_body(head, &format!("{label}{onward}\n"), ""),
            }
        }
        at_start
    }

    pub(super) fn run_again(&mut self, declarator: &Node) {
        let declared = self.type_of(declarator).cloned();
        if declared.as_ref().is_some_and(|it| it.is_variably_modified()) {
            self.lengths(declarator).into_iter().for_each(|length| self.remember_extent(length));
        }
        let Some(value) = declarator.initializer().filter(|_| declarator.storage_class != "static") else {
            return;
        };
        if declared.is_some_and(|it| it.is_scalar()) && value.kind != Kind::InitListExpr {
            self.skip_on_the_way_back(value);
        } else if !value.inner.iter().all(is_constant) {
            let name = &declarator.name;
            let reason =
                format!("a restart would initialize `{name}` again; declare it in a statement of its own");
            self.unit.refuse(declarator.start(), reason);
        }
    }

    /// The stations between `from` and a point.
    pub(super) fn way_to(&self, point: &Point, from: usize) -> impl Iterator<Item = usize> {
        let ends = point.scope.iter().map(|index| self.outline.names[*index].home.end());
        ends.filter(move |end| from < *end && *end <= point.offset && self.stations.contains_key(end))
    }

    pub(super) fn label_of(&self, station: usize) -> String {
        format!("clferry_station_{}", self.stations.range(..=station).count())
    }
}
