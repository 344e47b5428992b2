//! Rewrites one function that leads to a mark.
//!
//! The function gets a frame. Each *point* (a mark, a call that leads to one, the entry of a loop around
//! either) describes the variables in scope and notes their addresses. While a restart heads for its mark,
//! the frame's `way` names a point, and jumps lead there from the function's start or from a loop's entry.

mod calls;
mod liveness;
mod obstacles;
mod outline;
mod stations;

use std::collections::BTreeMap;

use self::outline::{Declared, Home, Outline, Part, Point, PointKind};
use self::stations::Stations;
use super::types::Type;
use super::{Unit, hash};
use crate::syntax::tree::{Kind, Node};

pub const MISPLACED: &str = "a mark must stand between the statements of a block in braces, and not inside an \
                             expression or a parallel region";
const WAY: &str = "clferry_frame.way";

struct Rewriter<'a, 'u> {
    unit: &'u mut Unit<'a>,
    outline: &'u Outline<'a>,
    /// The variables that are kept, by their index among the names.
    places: BTreeMap<usize, Place>,
    stations: Stations<'a>,
    extents: usize,
}

struct Place {
    number: usize,
    kept_as: Type,
    usage: &'static str,
}

pub fn rewrite<'a>(unit: &mut Unit<'a>, function: &'a Node) {
    let Some(body) = function.body() else { return };
    let outline = &outline::outline(unit, function, body);
    let mut rewriter =
        Rewriter { unit, outline, places: BTreeMap::new(), stations: Stations::new(), extents: 0 };
    rewriter.check_contexts(function, body);
    rewriter.choose_places(body);
    rewriter.find_stations();
    // An edit goes around the earlier ones: points come first, then stations, then entries.
    outline.resumable().for_each(|(index, point)| rewriter.build_point(index, point));
    let at_start = rewriter.build_stations();
    let entries = outline.points.iter().enumerate().filter(|(_, it)| matches!(it.kind, PointKind::Entry));
    entries.for_each(|(index, point)| rewriter.build_point(index, point));

    let (places, extents) = (rewriter.places.len().max(1), rewriter.extents);
    let (storage, given) = match extents {
        0 => (String::new(), "0"),
        _ => (format!("long clferry_extents[{extents}];\n"), "clferry_extents"),
    };
    let opening = format!(
        "\nstruct clferry_frame clferry_frame;\nstruct clferry_place clferry_places[{places}];\n{storage}\
         clferry_begin(&clferry_frame, {:#x}, clferry_places, {given}, {extents});\n{}{}",
        hash([function.name.as_str()]),
        at_start,
        rewriter.dispatch(0, outline.resumable().map(|(index, _)| index)).trim_start(),
    );
    unit.edits.wrap(body.start()..body.start() + 1, "", &opening.replace('\n', "\n    "));
}

impl<'a> Rewriter<'a, '_> {
    fn choose_places(&mut self, body: &Node) {
        let (outline, facts) = (self.outline, self.unit.facts);
        for (index, &Declared { node, home, .. }) in outline.names.iter().enumerate() {
            let is_automatic = matches!(node.kind, Kind::VarDecl | Kind::ParmVarDecl)
                && !matches!(node.storage_class.as_str(), "static" | "extern");
            let is_at_a_point = outline.points.iter().any(|point| point.scope.contains(&index));
            let declared = self.type_of(node).filter(|_| is_automatic && is_at_a_point && node.is_used);
            let Some(declared) = declared.cloned() else { continue };
            let kept_as = self.unit.types.as_kept(node, &declared);
            let is_read = liveness::is_read_after_a_mark(node, body, outline, self.unit.source);
            let is_private = declared.is_scalar()
                && !facts.address_taken.contains(node.id.as_str())
                && !node.type_text().contains("volatile")
                && node.inner.iter().all(|it| it.kind != Kind::CleanupAttr);
            self.check_variable(&outline.names[index], &declared, is_read);
            // A pointer that is not read again is kept all the same: a caller may want what it points to.
            let is_plain = self.unit.types.is_plain(&kept_as);
            let usage = match (is_private, is_read) {
                (true, false) if is_plain => continue,
                (true, false) => "UNREAD",
                (true, true) => "READ",
                (false, _) => "MAYBE_READ",
            };
            self.prepare(node, home, &declared, is_plain);
            self.places.insert(index, Place { number: self.places.len(), kept_as, usage });
        }
    }

    /// Lets a variable have an address, and no pointers that are only what the stack held before.
    fn prepare(&mut self, node: &Node, home: Home, declared: &Type, is_plain: bool) {
        let source = self.unit.source;
        if let Some((keyword, _)) = source.tokens(node.span()).find(|(_, token)| *token == "register") {
            self.unit.edits.replace(keyword, "");
        }
        let name = &node.name;
        match home {
            _ if is_plain || node.initializer().is_some() => {}
            Home::Parameters => {}
            Home::Statement(statement) if declared.is_variably_modified() => {
                let clear = format!("\n__builtin_memset((void *)&{name}, 0, sizeof {name});");
                self.unit.edits.wrap(statement.span(), "", &clear);
            }
            _ => {
                if let Some(end) = source.find_outside_brackets(node.name_span().end, &[",", ";"]) {
                    self.unit.edits.wrap(node.name_span().start..end.start, "", " = {0}");
                }
            }
        }
    }

    fn build_point(&mut self, index: usize, point: &Point<'a>) {
        let (statement, number) = (point.statement, index + 1);
        let span = statement.statement_span(self.unit.source);
        let description = self.describe(number, point, span.start);
        let named =
            point.scope.iter().filter(|it| self.is_kept_at(**it, point) && !self.is_hidden_at(**it, point));
        let notes: Vec<_> = named.map(|index| self.note(*index)).collect();
        let statements: String = notes.iter().map(|note| format!("{note};\n")).collect();
        let (label, arguments) =
            (format!("clferry_to_{number}: ;"), format!("&clferry_frame, &clferry_point_{number}"));
        match &point.kind {
            PointKind::Entry => {
                let within = self.outline.resumable().filter(|(_, it)| it.entry == Some(index));
                let dispatch = self.dispatch(span.start, within.map(|(index, _)| index));
                let entry = block(&format!("{description}{statements}clferry_enter({arguments});{dispatch}"));
                self.unit.edits.wrap(span, &format!("{{\nif (clferry_frame.is_outermost) {entry}\n"), "\n}");
            }
            PointKind::Mark => {
                let keep = self.keep(statement);
                let mark = format!("{label}\n{description}{statements}clferry_arrive({arguments});\n{keep}");
                self.unit.edits.replace(span, &format!("if (clferry_wanted()) {}", block(&mark)));
            }
            PointKind::Call { path, part } => {
                let callee = hash(path.last().and_then(|call| call.callee()));
                let notes: String = notes.iter().map(|note| format!("{note},\n    ")).collect();
                self.make_reentrant(path, &format!("{notes}clferry_call({arguments}, {callee:#x}),\n    "));
                self.land(point, *part, &description, &label);
            }
        }
    }

    /// Puts the label of a call where that call is the next thing to be evaluated.
    fn land(&mut self, point: &Point<'a>, part: Part, description: &str, label: &str) {
        let statement = point.statement;
        let mut before = description.to_owned();
        if part == Part::Opening {
            before += &format!("{label}\n");
            let declarators = point.scope.iter().map(|index| self.outline.names[*index].node);
            let earlier =
                declarators.filter(|it| statement.start() <= it.start() && it.span().end <= point.offset);
            earlier.for_each(|declarator| self.run_again(declarator));
        } else {
            self.wrap_body(statement, "", &format!("\n{label}"));
        }
        if let (Part::Condition, [_, _, _, step, _]) = (part, &statement.inner[..])
            && step.kind != Kind::Absent
        {
            if self.outline.has_stop(step.span()) {
                self.unit.refuse(step.start(), calls::ENTANGLED);
            }
            self.unit.edits.wrap(step.span(), &format!("{WAY} ? (void)0 : (void)("), ")");
        }
        match statement.kind {
            Kind::DeclStmt => self.unit.edits.wrap(statement.span(), &before, ""),
            _ => self.unit.edits.wrap(
                statement.statement_span(self.unit.source),
                &format!("{{\n{before}"),
                "\n}",
            ),
        }
    }

    fn wrap_body(&mut self, head: &Node, before: &str, after: &str) {
        let body = if head.kind == Kind::DoStmt { head.inner.first() } else { head.inner.last() };
        if let Some(span) = body.map(|body| body.statement_span(self.unit.source)) {
            self.unit.edits.wrap(span, &format!("{{\n{before}"), &format!("{after}\n}}"));
        }
    }

    fn describe(&mut self, number: usize, point: &Point, offset: usize) -> String {
        let mut code = format!("static const struct clferry_local clferry_locals_{number}[] = {{\n");
        for index in point.scope.iter().filter(|it| self.is_kept_at(**it, point)).collect::<Vec<_>>() {
            let (name, Place { number, kept_as, usage }) =
                (&self.outline.names[*index].node.name, &self.places[index]);
            let shape = self.unit.types.shape(kept_as, offset);
            code += &format!("    {{\"{name}\", {number}, CLFERRY_{usage}, {{{shape}}}}},\n");
        }
        let (position, is_in_loop) =
            (self.unit.source.position(point.offset), u8::from(point.entry.is_some()));
        code + &format!(
            "    {{0}}}};\nstatic const struct clferry_point clferry_point_{number} = \
             {{\"{position}\", {number}, {is_in_loop}, clferry_locals_{number}}};\n"
        )
    }

    fn keep(&mut self, mark: &Node) -> String {
        let clauses = &self.unit.marked.marks[&mark.start()];
        if clauses.is_empty() {
            return "clferry_keep(&clferry_frame, 0, 0);".into();
        }
        let mut code = "clferry_keep(&clferry_frame, (struct clferry_clause[]){\n".to_owned();
        for (clause, typed) in clauses.iter().zip(&mark.inner) {
            let Some(pointer) = self.type_of(typed).filter(|it| !it.layers.is_empty()) else {
                self.unit
                    .refuse(mark.start(), format!("`{}` is neither a pointer nor an array", clause.pointer));
                continue;
            };
            let shape = self.unit.types.shape(&pointer.target(), mark.start());
            let bytes = |count: &str| format!("(long)({count}) * (long)sizeof *({})", clause.pointer);
            let (offset, size, is_kept) =
                (bytes(&clause.first), bytes(&clause.length), u8::from(clause.is_kept));
            code += &format!(
                "    {{{:?}, {is_kept}, {}, {offset}, {size}, {{{shape}}}}},\n",
                clause.text, clause.pointer
            );
        }
        code + &format!("}}, {});", clauses.len())
    }

    /// Sends a restart from `from` one step on towards each of these points.
    fn dispatch(&self, from: usize, points: impl Iterator<Item = usize>) -> String {
        let jump = |index: usize| {
            let station = self.way_to(&self.outline.points[index], from).next();
            let label = station.map_or_else(|| format!("clferry_to_{}", index + 1), |it| self.label_of(it));
            format!("\nif ({WAY} == {}) goto {label};", index + 1)
        };
        points.map(jump).collect()
    }

    fn note(&self, index: usize) -> String {
        let (name, number) = (&self.outline.names[index].node.name, self.places[&index].number);
        format!("clferry_note(clferry_places + {number}, &{name}, sizeof {name})")
    }

    /// A variable has no value inside its own initializer.
    fn is_kept_at(&self, index: usize, point: &Point) -> bool {
        self.places.contains_key(&index) && self.outline.names[index].node.span().end <= point.offset
    }

    fn is_hidden_at(&self, index: usize, point: &Point) -> bool {
        let name = |index: usize| &self.outline.names[index].node.name;
        point.scope.iter().any(|other| *other > index && name(*other) == name(index))
    }

    fn type_of(&self, node: &Node) -> Option<&Type> {
        self.unit.type_of.get(node.id.as_str())
    }
}

fn block(statements: &str) -> String {
    format!("{{\n    {}\n}}", statements.replace('\n', "\n    "))
}
