//! Variables in constant and local memory, and the bytes of their initialisers.

use std::collections::HashMap;

use cranelift_entity::PrimaryMap;

use super::{source_name, types};
use crate::front::llvm::{Instruction, Operand, Term, Type, Unit};
use crate::front::{Result, UNDEFINED, refuse};
use crate::ir::{Address, Global, GlobalId, Space};

/// Of all the constants of a program together.
const MAX_CONSTANT_BYTES: u64 = 256 << 20;

pub struct Globals<'u, 'a> {
    unit: &'u Unit<'a>,
    globals: PrimaryMap<GlobalId, Global>,
    ids: HashMap<&'a str, GlobalId>,
    /// Constants whose bytes are still zero. They may point to each other in circles.
    unfilled: Vec<(GlobalId, &'u Type<'a>, &'u Term<'a>)>,
    constant_bytes: u64,
}

impl<'u, 'a> Globals<'u, 'a> {
    pub fn new(unit: &'u Unit<'a>) -> Self {
        Self {
            unit,
            globals: PrimaryMap::new(),
            ids: HashMap::new(),
            unfilled: Vec::new(),
            constant_bytes: 0,
        }
    }

    pub fn get(&self, id: GlobalId) -> &Global {
        &self.globals[id]
    }

    /// Brings in the variable, and all that its initialiser points to.
    pub fn import(&mut self, name: &'a str) -> Result<GlobalId> {
        let id = self.declare(name)?;
        while let Some((id, ty, term)) = self.unfilled.pop() {
            self.fill(id, 0, ty, term)?;
        }
        Ok(id)
    }

    pub fn finish(self) -> PrimaryMap<GlobalId, Global> {
        self.globals
    }

    fn declare(&mut self, symbol: &'a str) -> Result<GlobalId> {
        if let Some(&id) = self.ids.get(symbol) {
            return Ok(id);
        }
        let name = source_name(symbol);
        let Some(variable) = self.unit.variables.get(symbol) else { return refuse("pointers to functions") };
        let variable = variable.as_ref().map_err(Clone::clone)?;
        let Some(initial) = &variable.initial else {
            return refuse(format!("`{name}`, which is declared but {UNDEFINED}"));
        };
        let (space, layout) = (types::space(variable.space)?, self.unit.layouts.of(&variable.ty)?);
        let bytes = match space {
            Space::Local => Vec::new(),
            Space::Constant => {
                self.constant_bytes += layout.size;
                if self.constant_bytes > MAX_CONSTANT_BYTES {
                    return refuse(format!("more than {} MiB of constants", MAX_CONSTANT_BYTES >> 20));
                }
                self.unfilled.push((self.globals.next_key(), &variable.ty, initial));
                vec![0; layout.size as usize]
            }
            Space::Global | Space::Private => {
                return refuse(format!("`{name}`, a variable that outlives its kernel"));
            }
        };
        let (size, align) = (layout.size, variable.align.unwrap_or(layout.align));
        let id = self.globals.push(Global { name, space, size, align, bytes, addresses: Vec::new() });
        self.ids.insert(symbol, id);
        Ok(id)
    }

    fn fill(&mut self, id: GlobalId, at: u64, ty: &Type<'a>, term: &Term<'a>) -> Result<()> {
        let layouts = &self.unit.layouts;
        match (term, ty) {
            (Term::Zero | Term::Undefined, _) => Ok(()),
            (Term::Bytes(bytes), _) => self.write(id, at, bytes),
            (Term::Elements(elements), _) => (0..).zip(elements).try_for_each(|(index, element)| {
                self.fill(id, at.saturating_add(layouts.member(ty, index)?.0), &element.ty, &element.term)
            }),
            (Term::Splat(lane), Type::Vector(lanes @ ..=16, _)) if matches!(lane.term, Term::Bits(_)) => {
                (0..*lanes).try_for_each(|index| {
                    self.fill(id, at.saturating_add(layouts.member(ty, index)?.0), &lane.ty, &lane.term)
                })
            }
            _ => match (self.evaluate(term)?, layouts.of(ty)?.size) {
                ((None, bits), size @ ..=8) => self.write(id, at, &bits.to_le_bytes()[..size as usize]),
                ((Some(target), offset), 8) => {
                    self.globals[id].addresses.push(Address { at, target, offset: offset.cast_signed() });
                    self.write(id, at, &[0; 8])
                }
                _ => refuse("a constant that is computed from an address"),
            },
        }
    }

    fn write(&mut self, id: GlobalId, at: u64, bytes: &[u8]) -> Result<()> {
        let room = self.globals[id].bytes.get_mut(at as usize..).and_then(|rest| rest.get_mut(..bytes.len()));
        let Some(room) = room else { return refuse("an initialiser that exceeds its variable") };
        room.copy_from_slice(bytes);
        Ok(())
    }

    /// A number, or an offset from the address of a variable.
    fn evaluate(&mut self, term: &Term<'a>) -> Result<(Option<GlobalId>, u64)> {
        let is_wide = |ty: &Type| matches!(ty, Type::Pointer { .. } | Type::Int(64));
        let expression = match term {
            Term::Zero | Term::Undefined => return Ok((None, 0)),
            Term::Bits(bits) => return Ok((None, *bits)),
            Term::Global(name) => return Ok((Some(self.declare(name)?), 0)),
            Term::Expression(expression) => Some(&**expression),
            _ => None,
        };
        match expression {
            Some(Instruction::Cast { value, to, .. }) if is_wide(&value.ty) && is_wide(to) => {
                self.evaluate(&value.term)
            }
            Some(Instruction::ElementPointer { ty, pointer, indices }) => {
                let (base, mut offset) = self.evaluate(&pointer.term)?;
                let mut ty = Type::Array(0, ty.clone().into());
                for Operand { term, .. } in indices {
                    let (None, index) = self.evaluate(term)? else { return refuse("an address as an index") };
                    let (step, member) = self.unit.layouts.member(&ty, index)?;
                    (offset, ty) = (offset.wrapping_add(step), member);
                }
                Ok((base, offset))
            }
            _ => refuse("a constant that is computed from an address"),
        }
    }
}
