//! What makes a function a kernel: the facts about its parameters, and its own copy of a struct that it changes.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::front::llvm::{Argument, Definition, Type, Unit};
use crate::front::{Result, refuse};
use crate::ir::{Function, KernelInfo, KernelParam, Op, Space, Ty, Value};

pub fn describe<'a>(unit: &Unit<'a>, definition: &Definition<'a>, function: &mut Function) -> Result<()> {
    if !definition.is_kernel {
        return Ok(());
    }
    let (_, arguments) = definition.signature.as_ref().map_err(Clone::clone)?;
    if arguments.len() != function.params().len() {
        return refuse("a kernel that differs from its body");
    }
    let attached = |name| unit.metadata.attached(definition.header, name);
    let lists = ["!kernel_arg_name", "!kernel_arg_base_type", "!kernel_arg_type_qual"].map(attached);
    let mut params = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        let texts = lists.each_ref().map(|list| list.as_ref().and_then(|list| list.string_at(index)));
        let param = param(unit, argument, texts.map(Option::unwrap_or_default))?;
        let value = function.params()[index];
        if let Some(size) = param.struct_size.filter(|_| may_be_written(function, value)) {
            copy_on_entry(function, value, size, param.align);
        }
        params.push(param);
    }
    let required_group = attached("!reqd_work_group_size").and_then(|sizes| sizes.triple());
    function.kernel = Some(KernelInfo { params, required_group });
    Ok(())
}

fn param<'a>(
    unit: &Unit<'a>,
    argument: &Argument<'a>,
    [name, spelling, qualifiers]: [String; 3],
) -> Result<KernelParam> {
    let is_handle = spelling == "sampler_t" || spelling.starts_with("image") && spelling.ends_with("_t");
    if is_handle && argument.by_value.is_none() || qualifiers.contains("pipe") {
        return refuse("images, samplers and pipes");
    }
    let by_value = argument.by_value.as_ref().map(|ty| unit.layouts.of(ty)).transpose()?;
    let natural = match &argument.operand.ty {
        Type::Pointer { to, .. } => to.as_ref().and_then(|to| unit.layouts.of(to).ok()),
        value => Some(unit.layouts.of(value)?),
    };
    Ok(KernelParam {
        name,
        element: element(&spelling),
        struct_size: by_value.map(|layout| layout.size),
        align: argument.align.or(natural.map(|layout| layout.align)).unwrap_or(1),
        is_const: qualifiers.contains("const"),
        is_restrict: qualifiers.contains("restrict"),
    })
}

/// From such as `uint` or `float __attribute__((ext_vector_type(4)))*`.
fn element(spelling: &str) -> Option<(crate::Scalar, u8)> {
    match crate::Type::spelled(spelling.strip_suffix('*').unwrap_or(spelling)) {
        crate::Type::Scalar(scalar) => Some((scalar, 1)),
        crate::Type::Vector { of, lanes } => Some((of, lanes)),
        _ => None,
    }
}

/// Whether anything but reading is done with the pointer. An instruction is always younger than its operands.
fn may_be_written(function: &Function, pointer: Value) -> bool {
    let mut derived = EntitySet::new();
    derived.insert(pointer);
    for (value, inst) in &function.insts {
        match (&inst.op, inst.args.iter().position(|&arg| derived.contains(arg))) {
            (_, None) | (Op::Load(_), _) | (Op::CopyBytes { .. }, Some(1)) => {}
            (Op::PtrAdd, _) => drop(derived.insert(value)),
            _ => return true,
        }
    }
    function.blocks.values().flat_map(|block| block.end.operands()).any(|value| derived.contains(value))
}

fn copy_on_entry(function: &mut Function, shared: Value, size: u64, align: u64) {
    let own = function.create(Op::Alloca { size, align }, &[], Ty::ptr(Space::Private), None);
    let mut replacements = SecondaryMap::new();
    replacements[shared] = Some(own);
    function.replace_uses(&replacements);
    let copy = function.create(Op::CopyBytes { size, align }, &[own, shared], Ty::VOID, None);
    function.blocks[function.entry].body.splice(..0, [own, copy]);
}
