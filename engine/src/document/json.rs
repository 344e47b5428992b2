//! JSON values that remember their place in the file.

use std::collections::HashSet;

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};

use super::error::{Document, Fault, Span, Spanned};

const MAX_DEPTH: usize = 64;

#[derive(Debug)]
pub struct Node {
    pub value: Value,
    pub span: Span,
}

#[derive(Debug)]
pub enum Value {
    Null,
    Bool(bool),
    /// As written.
    Number(String),
    Text(String),
    List(Vec<Node>),
    Object(Vec<Entry>),
}

pub type Entry = (Spanned<String>, Node);

impl Document {
    pub fn parse(&self) -> Result<Node, Fault> {
        parse(&self.text)
    }
}

fn parse(text: &str) -> Result<Node, Fault> {
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).map_err(|error| {
        let span = Span { start: error.range().start, end: error.range().end };
        let fault = span.fault(format!("this is not valid JSON: {}", error.kind()));
        match text.get(span.start..) {
            Some(rest) if rest.starts_with(['“', '”', '‘', '’']) => {
                fault.help("use straight quotes: \"")
            }
            _ => fault,
        }
    })?;
    convert(parsed.value.ok_or_else(|| Span::default().fault("the file is empty"))?, 0)
}

fn span_of(node: &impl Ranged) -> Span {
    Span { start: node.start(), end: node.end() }
}

fn convert(value: ast::Value, depth: usize) -> Result<Node, Fault> {
    let span = span_of(&value);
    if depth > MAX_DEPTH {
        return Err(span.fault(format!("lists and objects may nest at most {MAX_DEPTH} deep")));
    }
    let value = match value {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(literal) => Value::Bool(literal.value),
        ast::Value::NumberLit(number) => Value::Number(number.value.to_owned()),
        ast::Value::StringLit(text) if text.value.contains('\0') => {
            return Err(span.fault("a string may not hold a NUL character"));
        }
        ast::Value::StringLit(text) => Value::Text(text.value.into_owned()),
        ast::Value::Array(list) => Value::List(
            list.elements.into_iter().map(|item| convert(item, depth + 1)).collect::<Result<_, _>>()?,
        ),
        ast::Value::Object(object) => {
            let mut seen = HashSet::new();
            let entries = object.properties.into_iter().map(|property| {
                let key = Spanned { span: span_of(&property.name), value: property.name.into_string() };
                if !seen.insert(key.value.clone()) {
                    return Err(key.span.fault(format!("the key `{}` appears twice", key.value)));
                }
                Ok((key, convert(property.value, depth + 1)?))
            });
            Value::Object(entries.collect::<Result<_, _>>()?)
        }
    };
    Ok(Node { value, span })
}

impl Node {
    pub fn expected(&self, wanted: &str) -> Fault {
        let found = match self.value {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::Text(_) => "a string",
            Value::List(_) => "a list",
            Value::Object(_) => "an object",
        };
        self.span.fault(format!("expected {wanted}, found {found}"))
    }

    pub fn text(&self) -> Result<Spanned<String>, Fault> {
        match &self.value {
            Value::Text(text) => Ok(Spanned { value: text.clone(), span: self.span }),
            _ => Err(self.expected("a string")),
        }
    }

    pub fn flag(&self) -> Result<bool, Fault> {
        if let Value::Bool(flag) = self.value { Ok(flag) } else { Err(self.expected("`true` or `false`")) }
    }

    pub fn list(&self) -> Result<&[Node], Fault> {
        match &self.value {
            Value::List(items) => Ok(items),
            _ => Err(self.expected("a list")),
        }
    }

    /// The items of a list, or a lone value as a list of one.
    pub fn one_or_more(&self) -> &[Node] {
        self.list().unwrap_or(std::slice::from_ref(self))
    }

    /// An object whose keys the user chooses.
    pub fn entries(&self) -> Result<&[Entry], Fault> {
        match &self.value {
            Value::Object(entries) => Ok(entries),
            _ => Err(self.expected("an object")),
        }
    }

    /// An object with no keys but `keys`. Messages call it `what`.
    pub fn record<'a>(&'a self, what: &'a str, keys: &[&str]) -> Result<Record<'a>, Fault> {
        let entries = self.entries()?;
        match entries.iter().find(|(key, _)| !keys.contains(&key.value.as_str())) {
            Some((Spanned { value: key, span }, _)) => {
                Err(span.fault(format!("unknown key `{key}` in {what}")).suggest(key, keys.iter().copied()))
            }
            None => Ok(Record { entries, what, span: self.span }),
        }
    }
}

pub struct Record<'a> {
    entries: &'a [Entry],
    what: &'a str,
    pub span: Span,
}

impl<'a> Record<'a> {
    pub fn get(&self, key: &str) -> Option<&'a Node> {
        self.entries.iter().find(|(name, _)| name.value == key).map(|(_, node)| node)
    }

    pub fn require(&self, key: &str) -> Result<&'a Node, Fault> {
        self.get(key).ok_or_else(|| self.span.fault(format!("{} needs the key `{key}`", self.what)))
    }

    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        self.get(key).map(read).transpose()
    }
}
