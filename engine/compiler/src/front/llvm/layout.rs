//! Where the spir64 target puts things in memory.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::{MAX_NESTING, Type, too_deep};
use crate::front::{Result, refuse};

/// Far beyond any memory, and far enough from overflow for sums of sizes.
const MAX_SIZE: u64 = 1 << 48;

pub struct Layouts<'a> {
    definitions: HashMap<&'a str, Result<Type<'a>>>,
    known: RefCell<HashMap<&'a str, Layout>>,
}

#[derive(Clone)]
pub struct Layout {
    /// With padding, so also the stride of an array.
    pub size: u64,
    pub align: u64,
    /// Of a struct's fields.
    offsets: Option<Rc<[u64]>>,
}

impl<'a> Layouts<'a> {
    pub fn new(definitions: HashMap<&'a str, Result<Type<'a>>>) -> Self {
        Self { definitions, known: RefCell::default() }
    }

    pub fn of(&self, ty: &Type<'a>) -> Result<Layout> {
        self.at_depth(ty, 0)
    }

    /// The type of every element, unless `ty` is a struct.
    pub fn element<'t>(&self, ty: &'t Type<'a>) -> Option<&'t Type<'a>> {
        match ty {
            Type::Array(_, element) | Type::Vector(_, element) => Some(element),
            _ => None,
        }
    }

    /// The offset and type of a field or an element.
    pub fn member(&self, ty: &Type<'a>, index: u64) -> Result<(u64, Type<'a>)> {
        if let Some(element) = self.element(ty) {
            return Ok((self.of(element)?.size.wrapping_mul(index), element.clone()));
        }
        let body = if let Type::Named(name) = ty { self.definition(name)? } else { ty };
        match (body, self.of(ty)?.offsets) {
            (Type::Struct { fields, .. }, Some(offsets)) if index < fields.len() as u64 => {
                Ok((offsets[index as usize], fields[index as usize].clone()))
            }
            _ => refuse("a field that its type lacks"),
        }
    }

    fn definition(&self, name: &str) -> Result<&Type<'a>> {
        match self.definitions.get(name) {
            Some(definition) => definition.as_ref().map_err(Clone::clone),
            None => refuse("incomplete types"),
        }
    }

    fn at_depth(&self, ty: &Type<'a>, depth: usize) -> Result<Layout> {
        if depth == MAX_NESTING {
            return Err(too_deep());
        }
        let inner = |ty| self.at_depth(ty, depth + 1);
        let natural = |size: u64| Layout { size, align: size.max(1), offsets: None };
        let layout = match ty {
            Type::Void => natural(0),
            Type::Int(bits) => natural(bits.div_ceil(8).next_power_of_two()),
            Type::Half => natural(2),
            Type::Float => natural(4),
            Type::Double | Type::Pointer { .. } | Type::Event => natural(8),
            Type::Vector(lanes, lane) => {
                natural(inner(lane)?.size.saturating_mul(*lanes).min(2 * MAX_SIZE).next_power_of_two())
            }
            Type::Array(length, element) => {
                let Layout { size, align, .. } = inner(element)?;
                Layout { size: size.saturating_mul(*length), align, offsets: None }
            }
            Type::Struct { fields, packed } => {
                record(&fields.iter().map(inner).collect::<Result<Vec<_>>>()?, *packed)
            }
            Type::Named(name) => {
                if let Some(known) = self.known.borrow().get(name) {
                    return Ok(known.clone());
                }
                let layout = inner(self.definition(name)?)?;
                self.known.borrow_mut().insert(name, layout.clone());
                layout
            }
        };
        if layout.size > MAX_SIZE { refuse("types of more than 256 TiB") } else { Ok(layout) }
    }
}

fn record(fields: &[Layout], packed: bool) -> Layout {
    let (mut size, mut align) = (0u64, 1);
    let offsets = fields.iter().map(|field| {
        let field_align = if packed { 1 } else { field.align };
        let offset = size.next_multiple_of(field_align);
        (size, align) = ((offset + field.size).min(2 * MAX_SIZE), align.max(field_align));
        offset
    });
    let offsets = Some(offsets.collect());
    Layout { size: size.next_multiple_of(align), align, offsets }
}
