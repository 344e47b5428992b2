//! Variables outside registers.
//!
//! What a host program would size or fill becomes an argument later. Until then, dynamic shared memory is a local
//! variable without a size, and a `.global` or `.const` variable without an initialiser is a global one.

use std::collections::HashMap;

use cranelift_entity::PrimaryMap;

use crate::front::ptx::addresses::VARIABLE_ALIGNMENT;
use crate::front::ptx::error::Fault;
use crate::front::ptx::names::unmangled;
use crate::front::ptx::syntax::{Operand, Shape, StateSpace, Variable};
use crate::ir::{Elem, Global, GlobalId, Space};

/// Of a variable that the kernel's own code holds, and of all initialised ones together.
const MAX_BYTES: u64 = 16 << 20;
const MAX_ALIGNMENT: u64 = 4096;

#[derive(Clone, Copy)]
pub struct Layout {
    pub elem: Elem,
    pub size: u64,
    pub align: u64,
}

impl Layout {
    pub fn of(variable: &Variable) -> Result<Self, Fault> {
        let refuse = |what| Fault::Unsupported(format!("the {what} of `{}`", variable.name));
        let elem =
            variable.ty.map(|ty| ty.elem).filter(|&elem| elem != Elem::Bool).ok_or_else(|| refuse("type"))?;
        let count = match (variable.shape, &variable.initial) {
            (Shape::Scalar, _) => 1,
            (Shape::Array(count @ 1..), _) => count,
            (Shape::Unsized, Some(values)) if !values.is_empty() => values.len() as u64,
            _ => return Err(refuse("size")),
        };
        let (size, align) = (count.saturating_mul(elem.bytes()), variable.align.unwrap_or(elem.bytes()));
        if size > MAX_BYTES {
            return Err(Fault::Unsupported(format!(
                "`{}`, which has over {} MiB",
                variable.name,
                MAX_BYTES >> 20
            )));
        }
        if !align.is_power_of_two() || align > MAX_ALIGNMENT {
            return Err(refuse("alignment"));
        }
        Ok(Self { elem, size: size.next_multiple_of(align), align })
    }
}

#[derive(Default)]
pub struct Globals<'a> {
    globals: PrimaryMap<GlobalId, Global>,
    /// Those outside all routines. A fault counts only once the variable is named.
    by_name: HashMap<&'a str, Result<GlobalId, Fault>>,
    dynamic: Option<GlobalId>,
    constant_bytes: u64,
}

impl<'a> Globals<'a> {
    pub fn new(variables: &[Variable<'a>]) -> Self {
        let mut this = Self::default();
        this.by_name = variables.iter().map(|variable| (variable.name, this.declare(variable))).collect();
        this
    }

    pub fn named(&self, name: &str) -> Option<Result<GlobalId, Fault>> {
        self.by_name.get(name).cloned()
    }

    pub fn space(&self, id: GlobalId) -> Space {
        self.globals[id].space
    }

    pub fn finish(self) -> PrimaryMap<GlobalId, Global> {
        self.globals
    }

    pub fn declare(&mut self, variable: &Variable) -> Result<GlobalId, Fault> {
        let name = unmangled(variable.name);
        match (variable.space, &variable.initial) {
            // All such arrays are the same memory.
            (StateSpace::Shared, None) if variable.shape == Shape::Unsized => {
                let id = self.dynamic.unwrap_or_else(|| self.add(name, Space::Local, 0, 1));
                Ok(*self.dynamic.insert(id))
            }
            (StateSpace::Shared, None) => {
                Layout::of(variable).map(|layout| self.add(name, Space::Local, layout.size, layout.align))
            }
            (StateSpace::Global | StateSpace::Const, None) if variable.ty.is_some() => {
                Ok(self.add(name, Space::Global, 0, 1))
            }
            (StateSpace::Global | StateSpace::Const, Some(values)) => self.constant(variable, values),
            _ => Err(Fault::Unsupported(format!("a variable such as `{}`", variable.name))),
        }
    }

    pub fn add(&mut self, name: &str, space: Space, size: u64, align: u64) -> GlobalId {
        let (name, align) = (name.into(), align.max(VARIABLE_ALIGNMENT));
        self.globals.push(Global { name, space, size, align, bytes: Vec::new(), addresses: Vec::new() })
    }

    fn constant(&mut self, variable: &Variable, values: &[Operand]) -> Result<GlobalId, Fault> {
        let Layout { elem, size, align } = Layout::of(variable)?;
        self.constant_bytes += size;
        if self.constant_bytes > MAX_BYTES {
            return Err(Fault::Unsupported(format!("more than {} MiB of constants", MAX_BYTES >> 20)));
        }
        let mut bytes = Vec::new();
        for value in values {
            let bits = if let Operand::Literal(literal) = value { literal.bits(elem) } else { None };
            let Some(bits) = bits.filter(|_| (bytes.len() as u64) < size) else {
                return Err(Fault::Unsupported(format!("the initialiser of `{}`", variable.name)));
            };
            bytes.extend(&bits.to_le_bytes()[..elem.bytes() as usize]);
        }
        bytes.resize(size as usize, 0);
        let id = self.add(variable.name, Space::Constant, size, align);
        self.globals[id].bytes = bytes;
        Ok(id)
    }
}
