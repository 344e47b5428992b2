//! What a program is told of its kernels.

use clferry_compiler::program::{Declaration, DeclaredParam, Translation};
use clferry_compiler::stop::Survey;
use clferry_compiler::{Interface, Kernel, Param, ParamKind, Type};
use clferry_protocol::Program;
use clferry_protocol::wire::{KernelInfo, ParamInfo, Space};

use super::lasting_options;

pub fn describe(text: &Program, translation: &Translation, surveys: &[Survey]) -> Vec<KernelInfo> {
    let options = lasting_options(std::slice::from_ref(text));
    let described = |declaration: &Declaration| {
        let Declaration { name, params, required_group, attributes } = declaration.clone();
        let (essence, survey) = (translation.essence(&name), surveys.iter().find(|it| it.name == name));
        let may_write = |index| survey.and_then(|survey| survey.writes.get(index).copied());
        KernelInfo {
            identity: match &essence {
                Some(essence) => digest(&[options.as_bytes(), &essence.code]),
                None => identity_by_text(text, &name),
            },
            name,
            params: params
                .into_iter()
                .enumerate()
                .map(|(index, it)| declared(it, may_write(index)))
                .collect(),
            required_group,
            attributes,
            local_memory_bytes: essence.as_ref().map_or(0, |essence| essence.local_memory_bytes),
            private_memory_bytes: essence.as_ref().map_or(0, |essence| essence.private_memory_bytes),
        }
    };
    translation.declarations.iter().map(described).collect()
}

/// A driver tells less: no typedef is resolved, and any buffer may be written.
pub fn from_driver(text: &Program, interface: Interface) -> Vec<KernelInfo> {
    let info = |Kernel { name, params, required_group }| KernelInfo {
        identity: identity_by_text(text, &name),
        name,
        params: params.into_iter().map(reported).collect(),
        required_group,
        attributes: required_group
            .map_or(String::new(), |[x, y, z]| format!("reqd_work_group_size({x},{y},{z})")),
        local_memory_bytes: 0,
        private_memory_bytes: 0,
    };
    interface.kernels.into_iter().map(info).collect()
}

fn declared(param: DeclaredParam, may_write: Option<bool>) -> ParamInfo {
    let (space, is) = (space(param.kind), |qualifier| param.qualifiers.contains(qualifier));
    ParamInfo {
        space,
        is_const: is("const"),
        is_restrict: is("restrict"),
        is_volatile: is("volatile"),
        bytes: param.bytes,
        padding: param.padding(),
        may_write: may_write.unwrap_or(space == Space::Global),
        name: param.name,
        type_name: param.type_name,
    }
}

fn reported(Param { name, kind, ty }: Param) -> ParamInfo {
    let space = space(kind);
    let bytes = Some(ty.size()).filter(|&bytes| bytes > 0 && space == Space::Private);
    let (stem, used) = match ty {
        Type::Scalar(scalar) => (scalar.name().into(), None),
        Type::Vector { of, lanes } => (format!("{}{lanes}", of.name()), Some(of.size() * u64::from(lanes))),
        Type::Struct { name, .. } | Type::Opaque(name) => (name, None),
        Type::Array { .. } => ("void".into(), None),
    };
    ParamInfo {
        name,
        type_name: if space == Space::Private { stem } else { stem + "*" },
        space,
        is_const: matches!(kind, ParamKind::GlobalConst | ParamKind::Constant),
        is_restrict: false,
        is_volatile: false,
        bytes,
        padding: Vec::from_iter(used.zip(bytes).map(|(used, all)| used..all).filter(|gap| !gap.is_empty())),
        may_write: space == Space::Global,
    }
}

fn space(kind: ParamKind) -> Space {
    match kind {
        ParamKind::Value => Space::Private,
        ParamKind::Global | ParamKind::GlobalConst => Space::Global,
        ParamKind::Constant => Space::Constant,
        ParamKind::Local => Space::Local,
    }
}

fn identity_by_text(text: &Program, kernel: &str) -> [u8; 32] {
    digest(&[&text.source, &text.options, kernel].map(str::as_bytes))
}

fn digest(parts: &[&[u8]]) -> [u8; 32] {
    parts.iter().fold([0; 32], |sum, part| blake3::keyed_hash(&sum, part).into())
}
