//! Loads, stores, fences and the conversions of addresses.

use super::body::Body;
use super::scope::Symbol;
use super::{Flaw, Result};
use crate::front::ptx::addresses::{BUFFER_MARK, READ_ONLY, WINDOW, is_variable_in};
use crate::front::ptx::error::Fault;
use crate::front::ptx::syntax::{Operand, StateSpace, Type};
use crate::ir::{Access, Binary, Cast, Elem, Op, Space, Ty, Value};

const CACHE_ADVICE: [&str; 7] = ["weak", "nc", "ca", "cs", "lu", "wb", "wt"];
/// These promise to see what other threads write, or to be seen by them.
const FRESH: [&str; 4] = ["volatile", "relaxed", "cg", "cv"];

impl<'a> Body<'_, '_, 'a> {
    pub fn load(&mut self, operands: &[Operand<'a>]) -> Result<()> {
        let acquires = self.modifiers.take("acquire");
        let (space, (lane, ty, volatile)) = (self.take_space(), self.take_access(acquires)?);
        let [to, address] = operands else { return Err(Flaw::Operands) };
        let (piece, mut values) = (piece_of(ty, space), Vec::new());
        for offset in ty.offsets().step_by(piece.lanes.into()) {
            let pointer = self.pointer(&displaced(address, offset), space)?;
            let loaded = self.emit(Op::Load(Access { align: piece.bytes(), volatile }), &[pointer], piece);
            values.extend(self.builder.lanes(loaded));
        }
        self.fence_if(acquires);
        lanes(to, ty)?.iter().zip(values).try_for_each(|(to, value)| self.write(to, value, lane.is_signed()))
    }

    pub fn store(&mut self, operands: &[Operand<'a>]) -> Result<()> {
        let releases = self.modifiers.take("release");
        let (space, (lane, ty, volatile)) = (self.take_space(), self.take_access(releases)?);
        let [address, from] = operands else { return Err(Flaw::Operands) };
        let values = lanes(from, ty)?.iter().map(|from| self.read(from, lane)).collect::<Result<Vec<_>>>()?;
        self.fence_if(releases);
        let piece = piece_of(ty, space);
        for (offset, lanes) in ty.offsets().step_by(piece.lanes.into()).zip(values.chunks(piece.lanes.into()))
        {
            let args =
                [self.writable_pointer(&displaced(address, offset), space)?, self.builder.build(lanes)];
            self.emit(Op::Store(Access { align: piece.bytes(), volatile }), &args, Ty::VOID);
        }
        Ok(())
    }

    pub fn fence(&mut self) -> Result<()> {
        self.modifiers.take_any(&["sc", "acq_rel", "acquire", "release"]);
        self.modifiers.drop_scope();
        self.fence_if(true);
        Ok(())
    }

    pub fn fence_if(&mut self, is_needed: bool) {
        if is_needed {
            self.emit(Op::Fence, &[], Ty::VOID);
        }
    }

    /// `cvta`. Addresses of buffers and constants are generic ones already.
    pub fn convert_address(&mut self, operands: &[Operand<'a>]) -> Result<()> {
        let (from_generic, space) = (self.modifiers.take("to"), self.take_space());
        let ty = Some(self.modifiers.take_integer_type()?)
            .filter(|ty| ty.elem == Elem::I64)
            .ok_or(Flaw::Opcode)?;
        let [to, from] = operands else { return Err(Flaw::Operands) };
        let address = self.read(from, ty)?;
        let converted = match (space, from_generic) {
            (Space::Global, true) => self.call(BUFFER_MARK, &[address], false, Elem::I64),
            (Space::Global | Space::Constant, _) => address,
            // Compilers count on any number, such as a null pointer, to come back as it was.
            _ => self.with_constant(Binary::Xor, address, WINDOW),
        };
        self.write(to, converted, false)
    }

    /// `isspacep`. A constant may lie in a buffer here, so nothing tells it from global memory.
    pub fn test_address(&mut self, operands: &[Operand<'a>]) -> Result<()> {
        let [to, from] = operands else { return Err(Flaw::Operands) };
        let address = self.read(from, Type { elem: Elem::I64, ..Type::U32 })?;
        let [is_shared, is_local] =
            [Space::Local, Space::Private].map(|it| is_variable_in(&mut self.builder, address, it));
        let truth = match self.modifiers.take_space() {
            Some(StateSpace::Shared) => is_shared,
            Some(StateSpace::Local) => is_local,
            Some(StateSpace::Global) => {
                let is_either = self.binary(Binary::Or, is_shared, is_local);
                self.not(is_either)
            }
            _ => return Err(Flaw::Opcode),
        };
        self.write(to, truth, false)
    }

    /// Global stands for generic too.
    pub fn take_space(&mut self) -> Space {
        match self.modifiers.take_space() {
            Some(StateSpace::Shared) => Space::Local,
            Some(StateSpace::Local | StateSpace::Param) => Space::Private,
            Some(StateSpace::Const) => Space::Constant,
            _ => Space::Global,
        }
    }

    pub fn writable_pointer(&mut self, address: &Operand<'a>, space: Space) -> Result<Value> {
        let pointer = self.pointer(address, space)?;
        match self.elem(pointer) {
            Elem::Ptr(Space::Constant) => Err(Flaw::Other(Fault::Unsupported(READ_ONLY.into()))),
            _ => Ok(pointer),
        }
    }

    fn pointer(&mut self, address: &Operand<'a>, space: Space) -> Result<Value> {
        let &Operand::Address(name, displacement) = address else { return Err(Flaw::Operands) };
        let displacement = self.constant(displacement, Elem::I64);
        match self.find(name)? {
            Symbol::Memory(start) => {
                Ok(self.emit(Op::PtrAdd, &[start, displacement], self.builder.ty(start)))
            }
            Symbol::Register(register) if matches!(self.elem(register), Elem::I32 | Elem::I64) => {
                let start = self.resize(register, Elem::I64, false);
                let address = self.binary(Binary::Add, start, displacement);
                Ok(self.cast(Cast::IntToPtr, address, Elem::Ptr(space)))
            }
            _ => Err(Flaw::Operands),
        }
    }

    /// The type of a lane, that of the whole, and whether the access is volatile.
    fn take_access(&mut self, is_ordered: bool) -> Result<(Type, Ty, bool)> {
        let is_advice =
            |it: &str| CACHE_ADVICE.contains(&it) || it.starts_with("L1::") || it.starts_with("L2::");
        while self.modifiers.take_with(|it| is_advice(it).then_some(())).is_some() {}
        self.modifiers.drop_scope();
        let volatile = self.modifiers.take_any(&FRESH).is_some() || is_ordered;
        let count = self
            .modifiers
            .take_with(|it| it.strip_prefix('v')?.parse().ok().filter(|it| [2, 4, 8].contains(it)));
        let lane = Some(self.modifiers.take_type()?).filter(|&ty| ty != Type::PRED).ok_or(Flaw::Opcode)?;
        Ok((lane, Ty { elem: lane.elem, lanes: count.unwrap_or(1) }, volatile))
    }
}

/// What one access moves. In a parameter or on the stack, each lane that may be an address goes alone, so that it
/// can be followed.
fn piece_of(ty: Ty, space: Space) -> Ty {
    if space == Space::Private && ty.elem == Elem::I64 { ty.lane() } else { ty }
}

fn displaced<'a>(address: &Operand<'a>, bytes: u64) -> Operand<'a> {
    match *address {
        Operand::Address(name, start) => Operand::Address(name, start.wrapping_add(bytes)),
        _ => Operand::Unknown,
    }
}

/// An operand for each lane.
fn lanes<'o, 'a>(operand: &'o Operand<'a>, ty: Ty) -> Result<&'o [Operand<'a>]> {
    let lanes = if let Operand::List(lanes) = operand { lanes } else { std::slice::from_ref(operand) };
    if lanes.len() == usize::from(ty.lanes) { Ok(lanes) } else { Err(Flaw::Operands) }
}
