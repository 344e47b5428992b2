//! Decides what a kernel takes. PTX gives only the size of most parameters, and leaves some things to a host
//! program that a workload does not have.

mod bases;
mod describe;
mod stack;

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;

use self::bases::{Base, Flows};
pub use self::describe::describe;
use self::stack::Spot;
use super::addresses::{BUFFER_MARK, VARIABLE_ALIGNMENT, refuse};
use super::error::Located;
use crate::ir::{Cast, Function, Global, GlobalId, KernelParam, Op, Space, Ty, Value};
use crate::pass::ssa::COPY;

/// The form of what a launch gives for a parameter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    Buffer,
    Local,
    /// A number or a struct.
    Value,
    /// Values of one type, such as a vector's.
    List,
}

impl Argument {
    fn space(self) -> Option<Space> {
        match self {
            Self::Buffer => Some(Space::Global),
            Self::Local => Some(Space::Local),
            Self::Value | Self::List => None,
        }
    }
}

/// Makes pointers of the parameters that are addresses. Then adds one for each address in a struct, for each
/// variable that a host would fill, and for dynamic shared memory, in that order. The kernel is compact.
pub fn find_pointers(
    kernel: &mut Function,
    globals: &PrimaryMap<GlobalId, Global>,
    args: &[Argument],
) -> Result<(), Located> {
    let flows = Flows::new(kernel, args);
    let (bases, numbers) = (flows.bases(), flows.numbers());
    let values = Vec::from_iter(kernel.insts.keys());
    for (index, param) in kernel.params().to_vec().into_iter().enumerate() {
        let space = match (bases[param], args.get(index)) {
            _ if kernel[param].ty != Ty::I64 => None,
            (Some(Base { space, is_sure: true }), _) | (Some(Base { space, .. }), None) => Some(space),
            (None, _) if numbers.contains(param) => None,
            (_, given) => given.and_then(|given| given.space()),
        };
        if let Some(space) = space {
            let (pointer, entry) = (kernel.create(Op::Param, &[], Ty::ptr(space), None), kernel.entry);
            kernel.blocks[entry].params[index] = pointer;
            kernel.blocks[entry].body.insert(0, param);
            redefine(kernel, param, Op::Cast(Cast::PtrToInt), pointer);
        }
    }

    let (mut fields, mut variables) = (BTreeMap::<_, Vec<Value>>::new(), BTreeMap::<_, Vec<Value>>::new());
    for &value in &values {
        match &kernel[value].op {
            Op::Load(_) if bases[value].is_some() => {
                let pointer = kernel[value].args[0];
                if let Some(field) = struct_field(kernel, pointer) {
                    fields.entry(field).or_default().push(value);
                } else if bases[value].is_some_and(|base| base.is_sure)
                    && struct_field(kernel, kernel.base_of(pointer)).is_some()
                {
                    return refuse(&kernel[value], "indexing an array of pointers in a parameter");
                }
            }
            &Op::Global(id) if globals[id].size == 0 => {
                variables.entry((globals[id].space == Space::Local, id)).or_default().push(value);
            }
            Op::Builtin(builtin) if builtin.name == BUFFER_MARK => {
                redefine(kernel, value, COPY, kernel[value].args[0])
            }
            _ => {}
        }
    }
    for ((index, offset), loads) in fields {
        let name = format!("{}_at{offset}", params(kernel)[index].name);
        let pointer = add_pointer(kernel, name, Space::Global);
        loads.into_iter().for_each(|load| redefine(kernel, load, Op::Cast(Cast::PtrToInt), pointer));
    }
    for ((_, id), mentions) in variables {
        let pointer = add_pointer(kernel, globals[id].name.clone(), globals[id].space);
        mentions.into_iter().for_each(|mention| redefine(kernel, mention, COPY, pointer));
    }
    Ok(())
}

/// The position of the struct parameter that a pointer is into, and the offset there if that is constant.
fn struct_field(kernel: &Function, pointer: Value) -> Option<(usize, u64)> {
    let Spot { start, offset, .. } = Some(Spot::of(kernel, pointer)).filter(|spot| !spot.is_indexed)?;
    let index = kernel.params().iter().position(|&param| param == start)?;
    params(kernel)[index].struct_size.map(|_| (index, offset))
}

fn params(kernel: &Function) -> &[KernelParam] {
    kernel.kernel.as_ref().map_or(&[], |info| &info.params)
}

fn add_pointer(kernel: &mut Function, name: String, space: Space) -> Value {
    let param = KernelParam { name, align: VARIABLE_ALIGNMENT, ..KernelParam::default() };
    kernel.kernel.get_or_insert_default().params.push(param);
    kernel.add_param(kernel.entry, Ty::ptr(space))
}

fn redefine(kernel: &mut Function, value: Value, op: Op, operand: Value) {
    let inst = &mut kernel.insts[value];
    (inst.op, inst.args) = (op, [operand][..].into());
}
