//! Which of LLVM's types a value may have.

use crate::front::llvm::Type;
use crate::front::{Result, refuse};
use crate::ir::{Elem, Space, Ty};

pub const GENERIC_SPACE: u64 = 4;

pub fn space(number: u64) -> Result<Space> {
    match number {
        0 => Ok(Space::Private),
        1 => Ok(Space::Global),
        2 => Ok(Space::Constant),
        3 => Ok(Space::Local),
        GENERIC_SPACE => refuse("the generic address space of OpenCL C 2.0"),
        _ => refuse(format!("address space {number}")),
    }
}

pub fn value_type(ty: &Type) -> Result<Ty> {
    match ty {
        Type::Void => Ok(Ty::VOID),
        Type::Vector(lanes @ (2 | 3 | 4 | 8 | 16), lane) => {
            Ok(Ty { elem: element(lane)?, lanes: *lanes as u8 })
        }
        Type::Vector(lanes, _) => refuse(format!("vectors of {lanes} elements")),
        scalar => element(scalar).map(Ty::scalar),
    }
}

fn element(ty: &Type) -> Result<Elem> {
    match ty {
        Type::Int(1) => Ok(Elem::Bool),
        Type::Int(8) => Ok(Elem::I8),
        Type::Int(16) => Ok(Elem::I16),
        Type::Int(32) => Ok(Elem::I32),
        Type::Int(64) | Type::Event => Ok(Elem::I64),
        Type::Int(bits) => refuse(format!("integers of {bits} bits")),
        Type::Half => refuse("arithmetic on `half`"),
        Type::Float => Ok(Elem::F32),
        Type::Double => Ok(Elem::F64),
        Type::Pointer { space: number, .. } => space(*number).map(Elem::Ptr),
        _ => refuse("a struct or an array held in a register"),
    }
}
