//! Turns the types of debug information into ours. Unlike LLVM's own, they know signs and field names.

use crate::metadata::{Metadata, Node};
use crate::{Field, Scalar, Type};

/// A struct past these limits is opaque. It can still fill a buffer.
const MAX_NESTING: usize = 16;
const MAX_FIELDS: usize = 10_000;

pub struct TypeReader<'a> {
    metadata: &'a Metadata<'a>,
    nesting: usize,
    fields_read: usize,
}

impl<'a> TypeReader<'a> {
    pub fn new(metadata: &'a Metadata<'a>) -> Self {
        Self { metadata, nesting: 0, fields_read: 0 }
    }

    pub fn is_pointer(&self, reference: &str) -> bool {
        self.resolve(reference).is_some_and(|(node, _)| node.field("tag") == Some("DW_TAG_pointer_type"))
    }

    pub fn pointee(&mut self, pointer: &str) -> Option<Type> {
        let (pointer, _) = self.resolve(pointer)?;
        self.read(pointer.field("baseType")?)
    }

    pub fn read(&mut self, reference: &str) -> Option<Type> {
        let Some((node, alias)) = self.resolve(reference) else {
            return Some(Type::Opaque("void".into()));
        };
        match node.field("tag") {
            None | Some("DW_TAG_base_type") => basic(&node),
            Some("DW_TAG_array_type") => self.array(&node),
            Some("DW_TAG_structure_type" | "DW_TAG_union_type") => self.record(&node, alias),
            Some("DW_TAG_pointer_type") => Some(Type::Opaque(alias.unwrap_or_else(|| "pointer".into()))),
            Some(_) => None,
        }
    }

    /// Looks through typedefs, qualifiers and enums. Also returns the name of the innermost typedef.
    fn resolve(&self, reference: &str) -> Option<(Node<'a>, Option<String>)> {
        let (mut node, mut alias) = (self.metadata.node(reference)?, None);
        loop {
            match node.field("tag").and_then(|tag| tag.strip_prefix("DW_TAG_")) {
                Some("typedef") => alias = node.name(),
                Some(
                    "const_type" | "volatile_type" | "restrict_type" | "atomic_type" | "enumeration_type",
                ) => {}
                _ => return Some((node, alias)),
            }
            node = self.metadata.follow(&node, "baseType")?;
        }
    }

    fn array(&mut self, node: &Node) -> Option<Type> {
        let mut ty = self.read(node.field("baseType")?)?;
        let is_vector = node.field("flags").is_some_and(|flags| flags.contains("DIFlagVector"));
        for range in self.metadata.follow(node, "elements")?.items.iter().rev() {
            // A flexible array member counts -1.
            let length = self.metadata.node(range)?.number("count").unwrap_or(0);
            ty = match (ty, u8::try_from(length)) {
                (Type::Scalar(of), Ok(lanes)) if is_vector => Type::Vector { of, lanes },
                (of, _) => Type::Array { of: Box::new(of), length },
            };
        }
        Some(ty)
    }

    fn record(&mut self, node: &Node, alias: Option<String>) -> Option<Type> {
        let name = alias.or_else(|| node.name()).unwrap_or_else(|| "struct".into());
        let within_limits = self.nesting < MAX_NESTING && self.fields_read < MAX_FIELDS;
        let Some(members) = self.metadata.follow(node, "elements").filter(|_| within_limits) else {
            return Some(Type::Opaque(name));
        };
        self.nesting += 1;
        self.fields_read += members.items.len();
        let mut fields = Vec::new();
        for member in members.items {
            let member = self.metadata.node(member)?;
            let offset = member.number("offset").unwrap_or(0) / 8;
            match (member.name(), self.read(member.field("baseType")?)?) {
                // C treats the members of an unnamed member as its parent's.
                (None, Type::Struct { fields: inner, .. }) => {
                    fields.extend(
                        inner.into_iter().map(|field| Field { offset: offset + field.offset, ..field }),
                    );
                }
                (name, ty) => fields.push(Field { name: name.unwrap_or_default(), offset, ty }),
            }
        }
        self.nesting -= 1;
        Some(Type::Struct { name, size: node.number("size").unwrap_or(0) / 8, fields })
    }
}

fn basic(node: &Node) -> Option<Type> {
    use Scalar::*;
    let family: &[Scalar] = match node.field("encoding")? {
        "DW_ATE_signed" | "DW_ATE_signed_char" => &[Char, Short, Int, Long],
        "DW_ATE_unsigned" | "DW_ATE_unsigned_char" => &[Uchar, Ushort, Uint, Ulong],
        "DW_ATE_float" => &[Half, Float, Double],
        _ => &[],
    };
    match family.iter().find(|scalar| Some(scalar.size() * 8) == node.number("size")) {
        Some(scalar) => Some(Type::Scalar(*scalar)),
        None => node.name().map(Type::Opaque),
    }
}
