//! The types of a source, and their descriptions for the keeper.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::edits::Edits;
use super::facts::{Facts, Hint};
use crate::syntax::Span;
use crate::syntax::source::Source;
use crate::syntax::spelling::{self, Layer, Length, Name};
use crate::syntax::tree::{Kind, Node};

/// Their values mean nothing to another process. So do those whose names begin with `pthread_`.
#[rustfmt::skip]
const OF_ONE_PROCESS: &[&str] = &[
    "pid_t", "sem_t", "thrd_t", "mtx_t", "cnd_t", "tss_t", "timer_t", "jmp_buf", "sigjmp_buf", "ucontext_t",
    "regex_t", "omp_lock_t", "omp_nest_lock_t", "sig_atomic_t",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Type {
    pub base: Base,
    is_base_const: bool,
    pub layers: Vec<Layer>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Base {
    Plain,
    /// Plain too, but memory of any type may be reached as characters.
    Char,
    Void,
    Unknown,
    Left,
    VaList,
    Record(usize),
}

#[derive(Default)]
struct Record {
    tag: String,
    members: Option<Vec<(String, Type)>>,
    /// How C code can name the type.
    spelling: Option<String>,
    span: Span,
    /// The declaration that defines it, if that is in a function.
    statement: Option<Span>,
}

#[derive(Default)]
struct Scope {
    typedefs: HashMap<String, Type>,
    tags: HashMap<String, usize>,
}

pub struct Types<'a> {
    source: &'a Source,
    facts: &'a Facts<'a>,
    scopes: Vec<Scope>,
    records: Vec<Record>,
    unnamed: HashMap<String, usize>,
    last_defined: Option<usize>,
    described: BTreeSet<usize>,
}

impl Type {
    fn of(base: Base, layers: &[Layer]) -> Self {
        Self { base, is_base_const: false, layers: layers.to_vec() }
    }

    pub fn left() -> Self {
        Self::of(Base::Left, &[])
    }

    pub fn unsized_array() -> Self {
        Self::of(Base::Plain, &[Layer::Array(Length::Unknown)])
    }

    pub fn target(&self) -> Self {
        Self { layers: self.layers.iter().skip(1).copied().collect(), ..*self }
    }

    pub fn is_const(&self) -> bool {
        match self.layers.iter().find(|layer| !matches!(layer, Layer::Array(_))) {
            Some(layer) => *layer == Layer::Pointer { is_const: true },
            None => self.is_base_const,
        }
    }

    pub fn is_variably_modified(&self) -> bool {
        self.layers.contains(&Layer::Array(Length::Variable))
    }

    pub fn has_no_size(&self) -> bool {
        self.layers.first() == Some(&Layer::Array(Length::Unknown))
    }

    pub fn is_scalar(&self) -> bool {
        self.layers
            .first()
            .map_or(matches!(self.base, Base::Plain | Base::Char), |it| matches!(it, Layer::Pointer { .. }))
    }

    pub fn points_to_data(&self) -> bool {
        matches!(self.layers[..], [Layer::Pointer { .. }, ..]) && self.layers.get(1) != Some(&Layer::Function)
    }

    fn stars(&self) -> usize {
        let to_data = self.layers.iter().take_while(|layer| **layer != Layer::Function);
        to_data.filter(|layer| matches!(layer, Layer::Pointer { .. })).count()
    }
}

impl<'a> Types<'a> {
    pub fn new(source: &'a Source, facts: &'a Facts<'a>) -> Self {
        let (records, unnamed, last_defined, described) = Default::default();
        Self { source, facts, scopes: vec![Scope::default()], records, unnamed, last_defined, described }
    }

    pub fn open_scope(&mut self) {
        self.scopes.push(Scope::default());
    }

    pub fn close_scope(&mut self) {
        self.scopes.pop();
    }

    /// Takes in a record or a typedef. `statement` is the declaration, if it is in a function.
    pub fn declare(&mut self, node: &Node, statement: Option<&Span>) {
        if node.kind == Kind::RecordDecl {
            self.declare_record(node, statement);
        } else if node.kind == Kind::TypedefDecl {
            let name = node.name.as_str();
            let is_system = node.is_implicit || self.source.is_system(node.start());
            let declared = match name {
                "__builtin_va_list" => Type::of(Base::VaList, &[]),
                "uintptr_t" | "intptr_t" => Type::of(Base::Void, &[Layer::Pointer { is_const: false }]),
                _ if is_system && (name.starts_with("pthread_") || OF_ONE_PROCESS.contains(&name)) => {
                    Type::left()
                }
                _ => self.declared(node, || Some(format!("(*({name} *)0)"))),
            };
            self.innermost().typedefs.insert(node.name.clone(), declared);
        }
    }

    pub fn of_variable(&mut self, node: &Node) -> Type {
        self.declared(node, || Some(node.name.clone()))
    }

    pub fn of_expression(&mut self, node: &Node) -> Type {
        self.resolve(node.type_text(), None)
    }

    /// The type to keep a variable or a member as, which its uses may tell better than its declaration.
    pub fn as_kept(&self, node: &Node, declared: &Type) -> Type {
        match self.facts.hint(node) {
            Some(Hint::Left) => Type::left(),
            Some(Hint::Address) if declared.stars() == 0 => {
                Type::of(Base::Void, &[Layer::Pointer { is_const: false }])
            }
            _ => declared.clone(),
        }
    }

    /// Whether bytes are all there is to it.
    pub fn is_plain(&self, it: &Type) -> bool {
        it.stars() == 0 && self.is_plain_base(it.base)
    }

    /// Not to characters, which are mostly a library's text, nor to an object whose inside is hidden.
    pub fn points_to_changing_data(&self, it: &Type) -> bool {
        let target = it.target();
        let is_typed = !target.layers.is_empty() || matches!(target.base, Base::Plain | Base::Record(_));
        it.points_to_data() && is_typed && !target.is_const() && !self.is_incomplete(&target)
    }

    pub fn gives_pointer(&mut self, function: &Node) -> bool {
        !self.of_expression(function).target().layers.is_empty()
    }

    pub fn is_incomplete(&self, it: &Type) -> bool {
        matches!(it.base, Base::Record(index) if it.layers.is_empty() && self.records[index].members.is_none())
    }

    /// The fields of a `struct clferry_shape`, for code at `offset`.
    pub fn shape(&mut self, it: &Type, offset: usize) -> String {
        self.shape_if(it, |record| record.statement.as_ref().is_none_or(|it| it.end <= offset))
    }

    /// Describes the records that shapes have named. Gives the code for before and after the source.
    pub fn describe_records(&mut self, edits: &mut Edits) -> (String, String) {
        let mut descriptions = BTreeMap::new();
        while let Some(&index) = self.described.iter().find(|index| !descriptions.contains_key(*index)) {
            descriptions.insert(index, self.describe(index));
        }
        let mut descriptions: Vec<_> = descriptions.into_iter().collect();
        descriptions.sort_by_key(|(index, _)| self.records[*index].span.end);
        let (mut before, mut after, mut local) = (String::new(), String::new(), BTreeMap::new());
        for (index, description) in descriptions {
            match &self.records[index].statement {
                Some(statement) => *local.entry(statement.end).or_insert(";\n".to_owned()) += &description,
                None => {
                    before += &format!("static const struct clferry_record {};\n", self.name_of(index));
                    after += &description;
                }
            }
        }
        local.into_iter().for_each(|(end, code)| edits.replace(end - 1..end, code.trim_end()));
        (before, after)
    }

    fn describe(&mut self, index: usize) -> String {
        let record = &self.records[index];
        let (spelling, end) = (record.spelling.clone().unwrap_or_default(), record.span.end);
        let name = self.name_of(index);
        let mut code = format!("static const struct clferry_record {name} = {{sizeof({spelling}), {{\n");
        for (name, member) in record.members.clone().unwrap_or_default() {
            if self.is_plain(&member) && !member.has_no_size() {
                continue;
            }
            let size =
                if member.has_no_size() { "0".into() } else { format!("sizeof (({spelling} *)0)->{name}") };
            let shape = self.shape_if(&member, |other| other.statement.is_none() || other.span.end <= end);
            code += &format!(
                "    {{\"{name}\", __builtin_offsetof({spelling}, {name}), {size}, {{{shape}}}}},\n"
            );
        }
        code + "    {0}}};\n"
    }

    fn shape_if(&mut self, it: &Type, is_visible: impl Fn(&Record) -> bool) -> String {
        let stars = it.stars();
        let base = match it.base {
            _ if it.layers.contains(&Layer::Function) => "OPAQUE",
            base if self.is_plain_base(base) && it.is_base_const => "CONSTANT",
            Base::Char if stars > 0 => "BYTES",
            base if self.is_plain_base(base) => "PLAIN",
            Base::Left | Base::VaList => "LEFT",
            Base::Record(index) => match &self.records[index] {
                Record { tag, members: None, .. } if tag.starts_with("_cl_") => "OPENCL",
                Record { members: None, .. } if stars > 0 => "OPAQUE",
                record @ Record { members: Some(_), spelling: Some(_), .. } if is_visible(record) => {
                    self.described.insert(index);
                    return format!("CLFERRY_RECORD, {stars}, &{}", self.name_of(index));
                }
                _ => "UNTYPED",
            },
            _ => "UNTYPED",
        };
        format!("CLFERRY_{base}, {stars}, 0")
    }

    fn name_of(&self, index: usize) -> String {
        format!("clferry_record_{index}{}", self.records[index].tag)
    }

    fn is_plain_base(&self, base: Base) -> bool {
        let Base::Record(index) = base else { return matches!(base, Base::Plain | Base::Char) };
        let members = self.records[index].members.as_ref();
        members.is_some_and(|members| members.iter().all(|(_, member)| self.is_plain(member)))
    }

    fn declare_record(&mut self, node: &Node, statement: Option<&Span>) -> usize {
        let known = self.innermost().tags.get(&node.name).copied();
        let index = known.unwrap_or_else(|| self.add_record(&node.name));
        // The inside of a stream is the C library's.
        if !node.complete_definition || node.name == "_IO_FILE" {
            return index;
        }
        let record = &mut self.records[index];
        (record.span, record.statement) = (node.span(), statement.cloned());
        record.spelling = (!node.name.is_empty()).then(|| format!("{} {}", node.tag_used, node.name));
        let (mut members, mut last_record) = (Vec::new(), index);
        for child in &node.inner {
            match child.kind {
                Kind::RecordDecl => last_record = self.declare_record(child, statement),
                Kind::FieldDecl if child.is_bitfield => {}
                Kind::FieldDecl if child.name.is_empty() => {
                    members.extend(self.records[last_record].members.clone().unwrap_or_default());
                }
                Kind::FieldDecl => {
                    let declared = self.declared(child, || None);
                    members.push((child.name.clone(), self.as_kept(child, &declared)));
                }
                _ => {}
            }
        }
        self.records[index].members = Some(members);
        self.name_members_records(index);
        self.last_defined = Some(index);
        index
    }

    /// The type of a declaration. A record without a tag that it defines is spelled through `object`.
    fn declared(&mut self, node: &Node, object: impl FnOnce() -> Option<String>) -> Type {
        let is_its_own = |it: &Record| it.tag.is_empty() && node.span().contains(&it.span.start);
        let own = self.last_defined.filter(|index| is_its_own(&self.records[*index]));
        let declared = self.resolve(node.type_text(), own);
        if let Some(object) = object() {
            self.name_record_through(&object, &declared);
        }
        declared
    }

    fn name_record_through(&mut self, object: &str, it: &Type) {
        let Base::Record(index) = it.base else { return };
        if self.records[index].tag.is_empty()
            && self.records[index].spelling.is_none()
            && !it.layers.contains(&Layer::Function)
        {
            self.records[index].spelling =
                Some(format!("__typeof__({}{object})", "*".repeat(it.layers.len())));
            self.name_members_records(index);
        }
    }

    fn name_members_records(&mut self, index: usize) {
        let Record { spelling: Some(spelling), members: Some(members), .. } = &self.records[index] else {
            return;
        };
        let objects: Vec<_> =
            members.iter().map(|(name, it)| (format!("(({spelling} *)0)->{name}"), it.clone())).collect();
        objects.iter().for_each(|(object, member)| self.name_record_through(object, member));
    }

    /// `own` is the record without a tag that the declaration defines. clang may spell it by a typedef's name.
    fn resolve(&mut self, text: &str, own: Option<usize>) -> Type {
        let spelled = spelling::parse(text);
        let scopes = || self.scopes.iter().rev();
        let typedef = |name: &str| scopes().find_map(|scope| scope.typedefs.get(name)).cloned();
        let record = |index| Type::of(Base::Record(index), &[]);
        let named = match (spelled.base, own) {
            (Name::Void, _) => Some(Type::of(Base::Void, &[])),
            (Name::Char, _) => Some(Type::of(Base::Char, &[])),
            (Name::Arithmetic, _) => Some(Type::of(Base::Plain, &[])),
            (Name::Unnamed(place), Some(own)) => {
                Some(record(*self.unnamed.entry(place).insert_entry(own).get()))
            }
            (Name::Unnamed(place), None) => self.unnamed.get(&place).copied().map(record),
            (Name::Tag(_), Some(own)) => Some(record(own)),
            (Name::Tag(tag), _) if tag == "__va_list_tag" => Some(Type::of(Base::VaList, &[])),
            (Name::Tag(tag), _) => {
                let known = scopes().find_map(|scope| scope.tags.get(&tag)).copied();
                Some(record(known.unwrap_or_else(|| self.add_record(&tag))))
            }
            (Name::Typedef(name), _) => typedef(&name).or(own.map(record)),
            (Name::Unknown, _) => None,
        };
        let mut whole = named.unwrap_or(Type::of(Base::Unknown, &[]));
        if spelled.is_const {
            match whole.layers.iter_mut().find(|layer| !matches!(layer, Layer::Array(_))) {
                Some(layer @ Layer::Pointer { .. }) => *layer = Layer::Pointer { is_const: true },
                _ => whole.is_base_const = true,
            }
        }
        whole.layers.splice(0..0, spelled.layers);
        whole
    }

    fn add_record(&mut self, tag: &str) -> usize {
        let index = self.records.len();
        self.records.push(Record { tag: tag.to_owned(), ..Record::default() });
        if !tag.is_empty() {
            self.innermost().tags.insert(tag.to_owned(), index);
        }
        index
    }

    fn innermost(&mut self) -> &mut Scope {
        let last = self.scopes.len() - 1;
        &mut self.scopes[last]
    }
}
