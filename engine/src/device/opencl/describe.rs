//! Kernel signatures from a driver, for when clang is absent or rejects a vendor's dialect.

use clferry_compiler::{Interface, Kernel, Param, ParamKind, Scalar, Type};
use opencl3::kernel::{
    CL_KERNEL_ARG_ADDRESS_CONSTANT, CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_ADDRESS_LOCAL,
};

use super::api::{self, ArgInfo, Result};

pub fn interface(program: &api::Program, source: &str) -> Result<Interface> {
    let kernels: Vec<_> = program.kernels()?.iter().map(|it| kernel(it, source)).collect::<Result<_>>()?;
    let is_double = |param: &Param| {
        matches!(param.ty, Type::Scalar(Scalar::Double) | Type::Vector { of: Scalar::Double, .. })
    };
    let uses_doubles = kernels.iter().flat_map(|kernel| &kernel.params).any(is_double);
    Ok(Interface { kernels, uses_doubles })
}

fn kernel(kernel: &api::Kernel, source: &str) -> Result<Kernel> {
    let required_group = match kernel.required_group()?[..] {
        [x, y, z] if x > 0 => Some([x, y, z].map(|size| size as u64)),
        _ => None,
    };
    Ok(Kernel {
        name: kernel.name_in(source)?,
        params: kernel.args()?.into_iter().map(param).collect(),
        required_group,
    })
}

fn param(arg: ArgInfo) -> Param {
    let kind = match arg.address_space {
        CL_KERNEL_ARG_ADDRESS_GLOBAL if arg.is_const => ParamKind::GlobalConst,
        CL_KERNEL_ARG_ADDRESS_GLOBAL => ParamKind::Global,
        CL_KERNEL_ARG_ADDRESS_CONSTANT => ParamKind::Constant,
        CL_KERNEL_ARG_ADDRESS_LOCAL => ParamKind::Local,
        _ => ParamKind::Value,
    };
    let ty = Type::named(&arg.type_name.trim_end_matches(['*', ' ']).replace("unsigned ", "u"));
    Param { name: arg.name, kind, ty }
}
