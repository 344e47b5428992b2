//! Sets of lanes.
//!
//! Without mask registers, LLVM packs a vector of `bool`s into narrow integers at the end of each block, and
//! unpacks it in the next. So masks travel as 32-bit lanes of all ones or all zeros, of which LLVM is not told.

use crate::back::cpu::llvm::{Operand, Writer};
use crate::ir::{Binary, Cast, Compare, Elem};

#[derive(Debug, Clone)]
pub struct Mask {
    /// A vector of `bool`s for each part.
    pub parts: Vec<Operand>,
    /// The same, in the form that travels.
    pub packed: Vec<Operand>,
    /// Known to hold in every lane.
    pub is_full: bool,
}

impl Mask {
    pub fn new(out: &mut Writer, packed: Vec<Operand>) -> Self {
        let is_full = packed.iter().all(|part| part.bits() == Some(part.ty.elem.mask()));
        Self { parts: packed.iter().map(|&part| unpack(out, part)).collect(), packed, is_full }
    }

    /// The lanes in which `condition`, which is packed, holds, and the others.
    pub fn split(&self, out: &mut Writer, condition: &[Operand]) -> [Self; 2] {
        let halves = self.packed.iter().zip(condition).map(|(&all, &holds)| {
            let yes = out.binary(Binary::And, all, holds);
            (yes, out.binary(Binary::Xor, all, yes))
        });
        let (yes, no) = halves.unzip();
        [yes, no].map(|packed| Self::new(out, packed))
    }
}

pub fn pack(out: &mut Writer, flags: Operand, to: Elem) -> Operand {
    if flags.ty.elem == to {
        return flags;
    }
    let wide = out.cast(Cast::SExt, flags, to);
    out.conceal(wide)
}

pub fn unpack(out: &mut Writer, packed: Operand) -> Operand {
    match (packed.ty.elem, packed.bits()) {
        (Elem::Bool, _) => packed,
        (_, Some(bits)) => packed.ty.of(Elem::Bool).constant(bits & 1),
        _ => out.compare(Compare::SLt, packed, packed.ty.constant(0)),
    }
}
