//! Chooses the params, buffers and steps of a new workload.

use clferry_compiler::{Field, Param, ParamKind, Scalar, Type};
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::sizes::{self, Shaped};
use crate::workload::expr::is_identifier;

/// More than devices take as arguments.
const MAX_VALUE_BYTES: u64 = 32 << 10;
/// The room given to an element of unknown size, as behind a `void` pointer.
const OPAQUE_BYTES: u64 = 16;
/// Integers that keep a kernel inside its buffers by being 0, where others are 1.
const OFFSETS: [&str; 5] = ["offset", "start", "first", "begin", "base"];

pub fn can_pass(param: &Param) -> bool {
    param.kind != ParamKind::Value || param.ty.size() <= MAX_VALUE_BYTES && literal("", &param.ty).is_some()
}

pub fn workload(description: &str, source: &str, kernels: &[Shaped]) -> Value {
    let mut draft = Draft::default();
    draft.names.insert("n".into(), Named::Param(sizes::default_n(kernels).into()));
    let steps: Vec<_> = kernels.iter().map(|kernel| draft.step(kernel)).collect();
    let (mut params, mut buffers) = (Map::new(), Map::new());
    for (name, named) in draft.names {
        match named {
            Named::Param(default) => params.insert(name, default),
            Named::Buffer(buffer) => buffers.insert(name.clone(), buffer.declaration(&name)),
        };
    }
    json!({"description": description, "source": source, "params": params, "buffers": buffers, "steps": steps})
}

#[derive(Default)]
struct Draft {
    /// Params and buffers share one set of names.
    names: IndexMap<String, Named>,
}

enum Named {
    Param(Value),
    Buffer(Buffer),
}

struct Buffer {
    scalar: Scalar,
    /// How many scalars make one of the kernel's elements.
    width: u64,
    rank: usize,
    is_written: bool,
}

impl Draft {
    fn step(&mut self, shaped: &Shaped) -> Value {
        let args: Vec<_> = shaped.kernel.params.iter().map(|param| self.argument(param, shaped)).collect();
        let global = vec!["n"; shaped.group.len()];
        json!({"kernel": shaped.kernel.name, "global": global, "local": shaped.group, "args": args})
    }

    fn argument(&mut self, param: &Param, shaped: &Shaped) -> Value {
        match (param.kind, &param.ty) {
            (ParamKind::Value, ty) => match literal(&param.name, ty).unwrap_or_default() {
                default @ Value::Number(_) => self.declare(&param.name, Named::Param(default)).into(),
                literal => literal,
            },
            // Twice the group leaves room for a halo or a second copy.
            (ParamKind::Local, ty) => {
                let factors = shaped.group.iter().map(|size| format!("{size}*"));
                json!({"local": format!("2*{}{}", factors.collect::<String>(), element_bytes(ty))})
            }
            (kind, ty) => {
                let scalar = only_scalar(ty).unwrap_or(Scalar::Uchar);
                let width = element_bytes(ty).div_ceil(scalar.size());
                let buffer =
                    Buffer { scalar, width, rank: shaped.rank, is_written: kind == ParamKind::Global };
                self.declare(&param.name, Named::Buffer(buffer)).into()
            }
        }
    }

    /// Returns `wanted`, numbered if something of another type has that name.
    fn declare(&mut self, wanted: &str, new: Named) -> String {
        let stem = if is_identifier(wanted) { wanted } else { "arg" };
        let (mut name, mut number) = (stem.to_owned(), 1);
        while let Some(known) = self.names.get_mut(&name) {
            if name != "n" && known.absorb(&new) {
                return name;
            }
            number += 1;
            name = format!("{stem}_{number}");
        }
        self.names.insert(name.clone(), new);
        name
    }
}

impl Named {
    /// Grows to serve for `other` too, if their types agree.
    fn absorb(&mut self, other: &Self) -> bool {
        match (self, other) {
            (Self::Param(default), Self::Param(other)) => default == other,
            (Self::Buffer(buffer), Self::Buffer(other)) if buffer.scalar == other.scalar => {
                buffer.width = buffer.width.max(other.width);
                buffer.rank = buffer.rank.max(other.rank);
                buffer.is_written |= other.is_written;
                true
            }
            _ => false,
        }
    }
}

impl Buffer {
    fn declaration(&self, name: &str) -> Value {
        let mut shape = vec![json!("n"); self.rank];
        shape.extend((self.width > 1).then(|| self.width.into()));
        let mut declaration = match shape.as_slice() {
            [count] => json!({"type": self.scalar, "count": count}),
            _ => json!({"type": self.scalar, "shape": shape}),
        };
        if self.is_written {
            declaration["save"] = format!("{name}.npy").into();
        }
        declaration
    }
}

/// A harmless value for something of this name, unless a workload file cannot write the type.
fn literal(name: &str, ty: &Type) -> Option<Value> {
    Some(match ty {
        Type::Scalar(Scalar::Half | Scalar::Float | Scalar::Double) => 1.0.into(),
        Type::Scalar(scalar) if sizes::is_length(name, *scalar) => "n".into(),
        Type::Scalar(_) if OFFSETS.iter().any(|word| name.to_lowercase().contains(word)) => 0.into(),
        Type::Scalar(_) => 1.into(),
        Type::Vector { of, lanes } => vec![literal(name, &Type::Scalar(*of))?; usize::from(*lanes)].into(),
        Type::Array { of, length } => vec![literal(name, of)?; usize::try_from(*length).ok()?].into(),
        Type::Struct { fields, .. } => json!({"struct": field_values(fields)?}),
        Type::Opaque(_) => return None,
    })
}

/// Of the fields of a union, only the first gets a value.
fn field_values(fields: &[Field]) -> Option<Map<String, Value>> {
    let (mut values, mut end) = (Map::new(), 0);
    for field in fields {
        if field.offset >= end {
            values.insert(field.name.clone(), literal(&field.name, &field.ty)?);
            end = field.offset + field.ty.size();
        }
    }
    Some(values)
}

fn only_scalar(ty: &Type) -> Option<Scalar> {
    match ty {
        Type::Scalar(of) | Type::Vector { of, .. } => Some(*of),
        Type::Array { of, .. } => only_scalar(of),
        Type::Struct { fields, .. } => {
            let mut scalars = fields.iter().map(|field| only_scalar(&field.ty));
            let first = scalars.next()?;
            first.filter(|_| scalars.all(|scalar| scalar == first))
        }
        Type::Opaque(_) => None,
    }
}

fn element_bytes(ty: &Type) -> u64 {
    if ty.size() == 0 { OPAQUE_BYTES } else { ty.size() }
}
