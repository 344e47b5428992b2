//! The numbered metadata of an LLVM module in text form.

use std::collections::HashMap;

pub struct Metadata<'a> {
    /// From a reference such as `!12` to its definition.
    definitions: HashMap<&'a str, &'a str>,
}

/// A tuple, `!{i32 1, !"a", !7}`, or a record, `!DIBasicType(name: "int", size: 32)`.
pub struct Node<'a> {
    pub items: Vec<&'a str>,
}

impl<'a> Metadata<'a> {
    pub fn of(module: &'a str) -> Self {
        let lines = module.lines().filter(|line| line.starts_with('!'));
        Self { definitions: lines.filter_map(|line| line.split_once(" = ")).collect() }
    }

    pub fn node(&self, reference: &str) -> Option<Node<'a>> {
        let (_, body) = self.definitions.get(reference)?.split_once(['{', '('])?;
        // Splitting at quotes is enough, because one inside a string is written `\22`.
        let mut in_string = false;
        let items = body.strip_suffix(['}', ')'])?.split(|c| {
            in_string ^= c == '"';
            c == ',' && !in_string
        });
        Some(Node { items: items.map(str::trim).filter(|item| !item.is_empty()).collect() })
    }

    /// The node that a record's field refers to.
    pub fn follow(&self, record: &Node, field: &str) -> Option<Node<'a>> {
        self.node(record.field(field)?)
    }

    /// The node that a function's `define` line attaches under `name`.
    pub fn attached(&self, define: &str, name: &str) -> Option<Node<'a>> {
        self.node(attachment(define, name)?)
    }

    /// By their place, from 1, for the function of a `define` line.
    pub fn argument_names(&self, define: &str) -> Option<HashMap<u64, String>> {
        let scope = attachment(define, "!dbg")?;
        let variables = self.definitions.iter().filter(|(_, text)| text.starts_with("!DILocalVariable"));
        let own = variables
            .filter_map(|(reference, _)| self.node(reference))
            .filter(|it| it.field("scope") == Some(scope));
        Some(own.filter_map(|variable| Some((variable.number("arg")?, variable.name()?))).collect())
    }
}

impl<'a> Node<'a> {
    pub fn field(&self, name: &str) -> Option<&'a str> {
        self.items.iter().find_map(|item| item.strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.field(name)?.parse().ok()
    }

    pub fn name(&self) -> Option<String> {
        self.string("name")
    }

    pub fn string(&self, name: &str) -> Option<String> {
        string(self.field(name)?)
    }

    pub fn integer_at(&self, index: usize) -> Option<u64> {
        self.items.get(index)?.split_once(' ')?.1.parse().ok()
    }

    /// Such as the sizes of a work-group.
    pub fn triple(&self) -> Option<[u64; 3]> {
        Some([self.integer_at(0)?, self.integer_at(1)?, self.integer_at(2)?])
    }

    pub fn string_at(&self, index: usize) -> Option<String> {
        string(self.items.get(index)?.strip_prefix('!')?)
    }
}

fn attachment<'a>(define: &'a str, name: &str) -> Option<&'a str> {
    define.split(' ').skip_while(|word| *word != name).nth(1)
}

fn string(literal: &str) -> Option<String> {
    String::from_utf8(unescape(literal.strip_prefix('"')?.strip_suffix('"')?)).ok()
}

/// Undoes LLVM's escapes, which are `\\` and bytes such as `\C3`.
pub fn unescape(mut text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let Some((plain, escaped)) = text.split_once('\\') {
        let hex = escaped.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        bytes.extend(plain.bytes().chain([hex.unwrap_or(b'\\')]));
        text = if hex.is_some() { &escaped[2..] } else { escaped.strip_prefix('\\').unwrap_or(escaped) };
    }
    bytes.extend(text.bytes());
    bytes
}
