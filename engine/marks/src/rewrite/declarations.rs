//! Goes through a source in order: finds the types, lists the static variables, and puts in the stand-ins.

use std::collections::{BTreeMap, HashSet};

use super::types::{Base, Type};
use super::{Unit, hash};
use crate::syntax::Span;
use crate::syntax::tree::{Kind, Node};

/// `stand_ins.h` has a `clferry_NAME` for each.
#[rustfmt::skip]
pub const STOOD_IN_FOR: &[&str] = &[
    "malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "memalign", "valloc", "posix_memalign",
    "free", "strdup", "strndup", "asprintf", "__asprintf_chk", "vasprintf", "getline", "getdelim", "mmap",
    "munmap", "fopen", "freopen", "fclose", "open", "creat", "realpath", "strtok", "_mm_malloc", "_mm_free",
    "clEnqueueMapBuffer", "clEnqueueUnmapMemObject",
];

/// The linker gathers the `clferry_globals` of all units, and names their two ends.
const REGISTRATION: &str = "\
extern const struct clferry_global *__start_clferry_globals[] __attribute__((__weak__, __visibility__(\"hidden\"))),
    *__stop_clferry_globals[] __attribute__((__weak__, __visibility__(\"hidden\")));
static struct clferry_unit clferry_unit = {FINGERPRINT, __start_clferry_globals, __stop_clferry_globals};
static __attribute__((__constructor__)) void clferry_load(int clferry_count, char **clferry_arguments) {
    if (clferry_add_unit) clferry_add_unit(&clferry_unit, clferry_count, clferry_arguments);
}
static __attribute__((__destructor__)) void clferry_unload(void) {
    if (clferry_remove_unit) clferry_remove_unit(&clferry_unit);
}
";

struct Visitor<'a, 'u> {
    unit: &'u mut Unit<'a>,
    /// All declarations of each variable outside functions.
    globals: BTreeMap<&'a str, Vec<&'a Node>>,
    /// clang lists some expressions twice.
    edited: HashSet<Span>,
    listed: usize,
}

/// Gives the code for the end of the source.
pub fn visit<'a>(unit: &mut Unit<'a>, tree: &'a Node) -> String {
    let mut visitor = Visitor { unit, globals: BTreeMap::new(), edited: HashSet::new(), listed: 0 };
    for node in &tree.inner {
        visitor.unit.types.declare(node, None);
        if node.is_implicit || visitor.unit.source.is_system(node.start()) {
            continue;
        }
        if node.kind == Kind::VarDecl {
            visitor.globals.entry(&node.name).or_default().push(node);
        }
        visitor.visit(node);
    }
    let globals = std::mem::take(&mut visitor.globals);
    let code: String = globals.values().filter_map(|declarations| visitor.global(declarations)).collect();
    let is_needed = visitor.listed > 0 || !visitor.unit.facts.marking.is_empty();
    let registration = REGISTRATION.replace("FINGERPRINT", &format!("{:#x}", visitor.unit.fingerprint));
    if is_needed { code + &registration } else { code }
}

impl<'a> Visitor<'a, '_> {
    fn visit(&mut self, node: &'a Node) {
        match node.kind {
            Kind::TypedefDecl | Kind::RecordDecl => return,
            Kind::VarDecl | Kind::ParmVarDecl => {
                let declared = self.unit.types.of_variable(node);
                self.unit.type_of.insert(&node.id, declared);
            }
            Kind::CompoundStmt if self.unit.marked.marks.contains_key(&node.start()) => {
                return self.note_types(&node.inner);
            }
            Kind::CallExpr if self.unit.facts.leads_to_mark(node) => self.note_types(&node.inner),
            Kind::DeclRefExpr => self.stand_in(node),
            Kind::DeclStmt => return self.declaration(node),
            _ => {}
        }
        let is_scope = matches!(node.kind, Kind::FunctionDecl | Kind::CompoundStmt | Kind::ForStmt);
        if is_scope {
            self.unit.types.open_scope();
        }
        node.inner.iter().for_each(|child| self.visit(child));
        if is_scope {
            self.unit.types.close_scope();
        }
        if node.kind == Kind::Cast {
            self.tell_type_of_block(node);
        }
    }

    fn note_types(&mut self, expressions: &'a [Node]) {
        for expression in expressions {
            let found = self.unit.types.of_expression(expression);
            self.unit.type_of.insert(&expression.id, found);
        }
    }

    fn declaration(&mut self, statement: &'a Node) {
        let span = statement.span();
        for node in &statement.inner {
            self.unit.types.declare(node, Some(&span));
            if node.kind == Kind::TypedefDecl {
                self.note_types(std::slice::from_ref(node));
            }
            self.visit(node);
            let Some(declared) = self.unit.type_of.get(node.id.as_str()).cloned() else { continue };
            if node.storage_class != "static" || !node.is_used || declared.is_const() {
                continue;
            }
            let kept = self.unit.types.as_kept(node, &declared);
            if node.tls.is_some() && kept.base != Base::Left && !self.unit.marked.marks.is_empty() {
                let name = &node.name;
                let reason = format!(
                    "cannot keep `{name}`, which is local to both a thread and a function; declare it outside \
                     the function, or follow it with `#pragma clferry leave({name})`"
                );
                self.unit.refuse(node.start(), reason);
            } else if node.tls.is_none() || kept.base != Base::Left {
                let access = if node.tls.is_some() { "0, 0".into() } else { format!("&{}, 0", node.name) };
                let id = self.unit.fingerprint.wrapping_add(hash([&*node.name, &self.listed.to_string()]));
                let code = self.list(&node.name, id, &access, &kept, span.end);
                self.unit.edits.wrap(span.clone(), "", &format!("\n{}", code.trim_end()));
            }
        }
    }

    fn global(&mut self, declarations: &[&'a Node]) -> Option<String> {
        let last = declarations.last()?;
        let any = |holds: fn(&Node) -> bool| declarations.iter().any(|node| holds(node));
        let declared = self.unit.type_of.get(last.id.as_str())?.clone();
        let is_static = any(|it| it.storage_class == "static");
        let is_defined = any(|it| it.storage_class != "extern" || it.initializer().is_some());
        // What a marking source only declares may be defined in a file that another compiler has built.
        let is_wanted = match is_defined {
            true => !is_static || any(|it| it.is_used),
            false => any(|it| it.is_used) && !self.unit.facts.marking.is_empty(),
        };
        if !is_wanted || declared.is_const() || last.storage_class == "register" {
            return None;
        }
        let mut hinted = declarations.iter().map(|node| self.unit.types.as_kept(node, &declared));
        let mut kept = hinted.find(|kept| *kept != declared).unwrap_or_else(|| declared.clone());
        if declared.has_no_size() || self.unit.types.is_incomplete(&declared) {
            kept = Type::unsized_array();
        }
        let name = &last.name;
        let id = hash([name.as_str()]).wrapping_add(if is_static { self.unit.fingerprint } else { 0 });
        if last.tls.is_none() {
            return Some(self.list(name, id, &format!("&{name}, 0"), &kept, usize::MAX));
        }
        let locate =
            format!("static const volatile void *clferry_locate_{name}(void) {{ return &{name}; }}\n");
        Some(locate + &self.list(name, id, &format!("0, clferry_locate_{name}"), &kept, usize::MAX))
    }

    fn list(&mut self, name: &str, id: u64, access: &str, kept: &Type, offset: usize) -> String {
        self.listed += 1;
        let (entry, shape) = (format!("clferry_global_{}", self.listed), self.unit.types.shape(kept, offset));
        let size = if kept.has_no_size() { "0".into() } else { format!("sizeof {name}") };
        format!(
            "static const struct clferry_global {entry} = {{\"{name}\", {id:#x}, {access}, {size}, {{{shape}}}}},\n    \
             *{entry}_listed __attribute__((__used__, __retain__, __section__(\"clferry_globals\"))) = &{entry};\n"
        )
    }

    fn stand_in(&mut self, reference: &Node) {
        let Some(name) =
            reference.named().filter(|it| it.kind == Kind::FunctionDecl).map(|it| it.name.as_str())
        else {
            return;
        };
        // OpenCL's headers are often a project's own copies.
        let is_the_librarys = self.unit.facts.of_system.contains(name)
            || (name.starts_with("cl") && !self.unit.facts.functions.contains_key(name));
        if STOOD_IN_FOR.contains(&name) && is_the_librarys && self.edited.insert(reference.span()) {
            self.unit.edits.replace(reference.span(), &format!("clferry_{name}"));
        }
    }

    /// `(T *)allocate(...)` tells what the block holds.
    fn tell_type_of_block(&mut self, cast: &Node) {
        let call = cast.bare();
        let is_direct = cast.cast_kind == "BitCast" && cast.inner.iter().all(|it| it.type_text() == "void *");
        let Some(callee) = call.callee().filter(|_| is_direct && call.type_text() == "void *") else {
            return;
        };
        let facts = self.unit.facts;
        let may_allocate = STOOD_IN_FOR.contains(&callee)
            || !(facts.of_system.contains(callee)
                || facts.marking.contains(callee)
                || callee.starts_with("__"));
        let has_point = call.all().any(|it| facts.leads_to_mark(it));
        if may_allocate && !has_point && self.edited.insert(call.span()) {
            let element = self.unit.types.of_expression(cast).target();
            if element.base == Base::Char && element.layers.is_empty() {
                return;
            }
            let shape = self.unit.types.shape(&element, call.start());
            self.unit.edits.wrap(call.span(), "clferry_typed(", &format!(", {shape})"));
        }
    }
}
