//! The made-up addresses of variables. Each space has a region below 2^32, and its variables lie there in a row.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;

use super::space_of;
use crate::ir::{Binary, Compare, Function, Global, GlobalId, Op, Space, Ty, Value};
use crate::pass::edit::Builder;

/// The high half of a variable's generic address. No device has a buffer there.
pub const WINDOW: u64 = 0xffff_ffff << 32;

/// The least that each variable really has, so that its made-up address has the same low bits as the real one.
pub const VARIABLE_ALIGNMENT: u64 = 16;

const REGION_BITS: u64 = 28;
/// Between variables, so that the end of one is not the start of the next.
const GAP: u64 = 4096;
/// The room for one whose size only a launch knows. No device offers more.
const UNSIZED_BYTES: u64 = 8 << 20;

pub struct Map {
    starts: BTreeMap<Value, u64>,
}

impl Map {
    /// `None` if the variables do not fit.
    pub fn new(
        kernel: &Function,
        globals: &PrimaryMap<GlobalId, Global>,
        variables: &[Value],
    ) -> Option<Self> {
        let (mut starts, mut used) = (BTreeMap::new(), BTreeMap::new());
        for &variable in variables {
            let size = match kernel[variable].op {
                Op::Alloca { size, .. } => size,
                Op::Global(id) => globals[id].size,
                _ => UNSIZED_BYTES,
            };
            let space = space_of(kernel, variable);
            let used = used.entry(space).or_insert(GAP);
            starts.insert(variable, region(space) + *used);
            *used += size.next_multiple_of(GAP) + GAP;
        }
        used.values().all(|&bytes| bytes < 1 << REGION_BITS).then_some(Self { starts })
    }

    /// The low half of its address.
    pub fn start(&self, variable: Value) -> u64 {
        self.starts[&variable]
    }

    /// What its name gives in PTX. A constant's is generic already, like that of a buffer which serves as one.
    pub fn address(&self, kernel: &Function, variable: Value) -> u64 {
        self.start(variable) | if space_of(kernel, variable) == Space::Constant { WINDOW } else { 0 }
    }
}

fn region(space: Space) -> u64 {
    let number = match space {
        Space::Global => 0,
        Space::Local => 1,
        Space::Private => 2,
        Space::Constant => 3,
    };
    number << REGION_BITS
}

/// Whether a generic address is that of a variable in `space`.
pub fn is_variable_in(builder: &mut Builder, address: Value, space: Space) -> Value {
    let found = builder.with_constant(Binary::LShr, address, REGION_BITS);
    let wanted = builder.constant((WINDOW | region(space)) >> REGION_BITS, Ty::I64);
    builder.emit(Op::Compare(Compare::Eq), &[found, wanted], Ty::BOOL)
}
