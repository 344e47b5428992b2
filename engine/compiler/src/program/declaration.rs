//! A kernel as its author declared it, from the metadata that clang attaches.

use std::ops::Range;

use crate::front::{Definition, Unit, source_name};
use crate::{Kernel, ParamKind, Type};

#[derive(Debug, Clone)]
pub struct Declaration {
    pub name: String,
    pub params: Vec<DeclaredParam>,
    pub required_group: Option<[u64; 3]>,
    /// Such as `reqd_work_group_size(8,1,1) vec_type_hint(float4)`.
    pub attributes: String,
}

#[derive(Debug, Clone)]
pub struct DeclaredParam {
    pub name: String,
    /// As written, without qualifiers: `uint*`, `my_t`.
    pub type_name: String,
    pub kind: ParamKind,
    /// Some of `const`, `restrict` and `volatile`.
    pub qualifiers: String,
    /// Of a value.
    pub bytes: Option<u64>,
    /// Of a value, as far as is known.
    ty: Type,
    is_struct: bool,
}

impl Declaration {
    pub(super) fn read<'a>(unit: &Unit<'a>, kernel: &Definition<'a>) -> Self {
        let attached = |name: &str| unit.metadata.attached(kernel.header, &format!("!{name}"));
        let sizes = |name| attached(name)?.triple();
        let spaces = attached("kernel_arg_addr_space");
        let param = |index| {
            let text = |list| attached(list).and_then(|list| list.string_at(index)).unwrap_or_default();
            let argument = kernel.signature.as_ref().ok().and_then(|(_, arguments)| arguments.get(index));
            let kind = match spaces.as_ref().and_then(|spaces| spaces.integer_at(index)) {
                Some(1) => ParamKind::Global,
                Some(2) => ParamKind::Constant,
                Some(3) => ParamKind::Local,
                _ => ParamKind::Value,
            };
            let value = argument.filter(|_| kind == ParamKind::Value);
            let layout = value.map(|it| unit.layouts.of(it.by_value.as_ref().unwrap_or(&it.operand.ty)));

            DeclaredParam {
                name: text("kernel_arg_name"),
                type_name: text("kernel_arg_type"),
                kind,
                qualifiers: text("kernel_arg_type_qual"),
                bytes: layout.and_then(Result::ok).map(|layout| layout.size),
                ty: Type::spelled(&text("kernel_arg_base_type")),
                is_struct: value.is_some_and(|it| it.by_value.is_some()),
            }
        };
        let groups = ["reqd_work_group_size", "work_group_size_hint"]
            .map(|name| sizes(name).map(|[x, y, z]| format!("{name}({x},{y},{z})")));
        let hint = attached("vec_type_hint")
            .and_then(|hint| hinted_type(hint.items.first()?, hint.integer_at(1)? == 1))
            .map(|name| format!("vec_type_hint({name})"));
        Self {
            name: source_name(kernel.name),
            params: (0..spaces.as_ref().map_or(0, |spaces| spaces.items.len())).map(param).collect(),
            required_group: sizes("reqd_work_group_size"),
            attributes: Vec::from_iter(groups.into_iter().chain([hint]).flatten()).join(" "),
        }
    }

    pub(super) fn takes_a_struct(&self) -> bool {
        self.params.iter().any(|param| param.is_struct)
    }

    pub(super) fn learn_types(&mut self, kernels: &[Kernel]) {
        let typed =
            kernels.iter().filter(|kernel| kernel.name == self.name).flat_map(|kernel| &kernel.params);
        self.params.iter_mut().zip(typed).for_each(|(param, typed)| param.ty = typed.ty.clone());
    }
}

impl DeclaredParam {
    /// The ranges of a value's bytes that belong to no field or lane.
    pub fn padding(&self) -> Vec<Range<u64>> {
        let mut used = Vec::new();
        let Some(bytes) = self.bytes.filter(|_| cover(&self.ty, 0, &mut used).is_some()) else {
            return Vec::new();
        };
        used.sort_by_key(|range| range.start);
        let mut done = 0;
        let gap = |range: Range<u64>| {
            let gap = done..range.start;
            done = done.max(range.end);
            gap
        };
        used.into_iter().chain(Some(bytes..bytes)).map(gap).filter(|gap| !gap.is_empty()).collect()
    }
}

/// Adds the bytes that a value at `at` uses. `None` if they are not known.
fn cover(ty: &Type, at: u64, used: &mut Vec<Range<u64>>) -> Option<()> {
    // Far more than any device takes as an argument.
    const MOST_BYTES: u64 = 1 << 20;
    match ty {
        Type::Scalar(scalar) => used.push(at..at + scalar.size()),
        Type::Vector { of, lanes } => used.push(at..at + of.size() * u64::from(*lanes)),
        Type::Array { of, length } if (1..=MOST_BYTES).contains(&ty.size()) => {
            (0..*length).try_for_each(|index| cover(of, at + index * of.size(), used))?;
        }
        Type::Struct { fields, .. } => {
            fields.iter().try_for_each(|field| cover(&field.ty, at + field.offset, used))?;
        }
        Type::Array { .. } | Type::Opaque(_) => return None,
    }
    Some(())
}

/// From such as `<4 x i32> undef`.
fn hinted_type(value: &str, is_signed: bool) -> Option<String> {
    let (ty, _) = value.rsplit_once(' ')?;
    let (lanes, scalar) = ty.trim_matches(['<', '>']).split_once(" x ").unwrap_or(("", ty));
    let integer = match scalar {
        "i8" => "char",
        "i16" => "short",
        "i32" => "int",
        "i64" => "long",
        float => return Some(format!("{float}{lanes}")),
    };
    Some(format!("{}{integer}{lanes}", if is_signed { "" } else { "u" }))
}
