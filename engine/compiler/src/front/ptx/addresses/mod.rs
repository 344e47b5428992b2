//! Makes pointers of PTX's integer addresses.
//!
//! An address that surely lies in one object becomes that object plus an offset, as if OpenCL C had been written.
//! Any other keeps its number, which tells at run time where it lies:
//!
//! - The number of a buffer is its real address, so it may be compared, stored or taken apart. Whether a
//!   work-item can stop while it is live is for `stop::addresses` to say.
//! - The number of a variable is made up (`map.rs`), since PTX fits it into 32 bits and mixes the spaces. It is
//!   the same on every device.

mod dispatch;
mod map;
mod origins;
mod terms;
mod traced;

use cranelift_entity::PrimaryMap;

pub use self::map::{VARIABLE_ALIGNMENT, WINDOW, is_variable_in};
pub use self::origins::{Origins, crosses_window};
use super::error::{Fault, Located};
use crate::ir::{Cast, Elem, Function, Global, GlobalId, Inst, Op, Space, Value};
use crate::pass;

/// A built-in that gives its operand, and shows that `cvta.to.global` took it for an address.
pub const BUFFER_MARK: &str = "__buffer";

pub const READ_ONLY: &str = "writing to a constant, or to a `.global` variable that has an initialiser";

/// Recovers what can be known without the kernel's parameters, and keeps in memory only what must be.
pub fn recover_variables(kernel: &mut Function) -> Result<(), Located> {
    // An address that leaves a promoted variable may be traced in the next round.
    while traced::point_into_objects(kernel)? {
        pass::optimize(kernel);
    }
    Ok(())
}

pub fn recover_all(kernel: &mut Function, globals: &PrimaryMap<GlobalId, Global>) -> Result<(), Located> {
    pass::simplify(kernel);
    recover_variables(kernel)?;
    dispatch::decide_at_run_time(kernel, globals)?;
    pass::optimize(kernel);
    terms::put_shared_terms_first(kernel);
    pass::optimize(kernel);
    Ok(())
}

/// The integer through which an instruction accesses memory, and the space that it names.
pub fn raw_address(kernel: &Function, inst: &Inst) -> Option<(Value, Space)> {
    let (Op::Load(_) | Op::Store(_) | Op::Atomic(_)) = inst.op else { return None };
    let pointer = &kernel[inst.args[0]];
    (pointer.op == Op::Cast(Cast::IntToPtr)).then(|| (pointer.args[0], space_of(kernel, inst.args[0])))
}

fn space_of(kernel: &Function, pointer: Value) -> Space {
    if let Elem::Ptr(space) = kernel[pointer].ty.elem { space } else { Space::Global }
}

/// Whether an access that names one space may find its address in another. Global stands for generic too, and
/// buffers stand in for constants.
fn may_lie_in(named: Space, space: Space) -> bool {
    named == space || named == Space::Global || (named, space) == (Space::Constant, Space::Global)
}

/// Why the instruction cannot be done in that space.
fn objection(inst: &Inst, space: Space) -> Option<&'static str> {
    match (&inst.op, space) {
        (Op::Store(_) | Op::Atomic(_), Space::Constant) => Some(READ_ONLY),
        (Op::Atomic(_), Space::Private) => Some("atomics on `.local` memory"),
        _ => None,
    }
}

pub fn refuse<T>(inst: &Inst, what: &str) -> Result<T, Located> {
    Err(Fault::Unsupported(what.into()).at(inst.place.map_or(1, |place| place.line)))
}
