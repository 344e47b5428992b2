//! Addresses, loads and stores.

use super::body::Body;
use crate::front::llvm::{Operand, Term, Type};
use crate::front::{Result, refuse};
use crate::ir::{Access, Binary, Cast, Elem, Op, Space, Ty, Value};

impl<'a> Body<'_, '_, 'a> {
    pub fn alloca(&mut self, size: u64, align: u64) -> Value {
        self.function.append(
            self.function.entry,
            Op::Alloca { size, align },
            &[],
            Ty::ptr(Space::Private),
            None,
        )
    }

    pub fn element_pointer(
        &mut self,
        ty: &Type<'a>,
        pointer: &Operand<'a>,
        indices: &[Operand<'a>],
    ) -> Result<Value> {
        let (unit, mut pointer) = (self.context.unit, self.operand(pointer)?);
        let (mut ty, mut offset) = (Type::Array(0, ty.clone().into()), 0u64);
        for index in indices {
            ty = match (&index.term, unit.layouts.element(&ty)) {
                (Term::Bits(index), _) => {
                    let (step, member) = unit.layouts.member(&ty, *index)?;
                    offset = offset.wrapping_add(step);
                    member
                }
                (_, Some(element)) => {
                    let index = self.operand(index)?;
                    pointer = self.index(pointer, index, unit.layouts.of(element)?.size);
                    element.clone()
                }
                (_, None) => return refuse("a varying choice of field"),
            };
        }
        Ok(self.offset(pointer, offset))
    }

    fn index(&mut self, pointer: Value, index: Value, stride: u64) -> Value {
        let mut bytes = self.resize(index, Cast::SExt, Ty::I64);
        if stride != 1 {
            let stride = self.constant(stride, Ty::I64);
            bytes =
                self.emit(Op::Binary { op: Binary::Mul, no_signed_wrap: true }, &[bytes, stride], Ty::I64);
        }
        self.emit(Op::PtrAdd, &[pointer, bytes], self.ty(pointer))
    }

    fn offset(&mut self, pointer: Value, bytes: u64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.constant(bytes, Ty::I64);
        self.emit(Op::PtrAdd, &[pointer, bytes], self.ty(pointer))
    }

    pub fn load(&mut self, ty: Ty, pointer: Value, access: Access) -> Value {
        let loaded = self.emit(Op::Load(access), &[pointer], in_memory(ty));
        self.convert(Cast::Trunc, loaded, ty)
    }

    pub fn store(&mut self, pointer: Value, value: Value, access: Access) -> Result<()> {
        let (ty, space) = (self.ty(value), self.ty(pointer).elem);
        match space {
            Elem::Ptr(Space::Constant) => return refuse("a store to constant memory"),
            Elem::Ptr(Space::Global | Space::Local) if self.function[value].op == Op::Build => {
                self.store_changed_lanes(pointer, value, access);
            }
            _ => {
                let value = self.convert(Cast::ZExt, value, in_memory(ty));
                self.emit(Op::Store(access), &[pointer, value], Ty::VOID);
            }
        }
        Ok(())
    }

    /// clang assigns to `p->y` by loading and storing all of `*p`, and pads three lanes to four. That would
    /// undo what another work-item writes to `p->x` meanwhile.
    fn store_changed_lanes(&mut self, pointer: Value, vector: Value, access: Access) {
        let (old, width) = (self.just_loaded(pointer), self.ty(vector).elem.bytes());
        let narrow = Access { align: access.align.min(width), ..access };
        if let Some(&[_, lane, index]) = self.insertions.get(&vector).filter(|parts| Some(parts[0]) == old) {
            let pointer = self.index(pointer, index, width);
            self.emit(Op::Store(narrow), &[pointer, lane], Ty::VOID);
            return;
        }
        let mut lanes = self.lanes(vector);
        let is_padded = lanes.len() == 4 && self.undefined.contains(lanes[3]);
        lanes.truncate(lanes.len() - usize::from(is_padded));
        let is_changed = |&(index, lane): &(u8, Value)| {
            self.function[lane].op != Op::Extract(index) || Some(self.function[lane].args[0]) != old
        };
        let changed: Vec<_> = (0..).zip(lanes.iter().copied()).filter(is_changed).collect();
        if changed.len() == lanes.len() {
            let vector = if is_padded { self.build(&lanes) } else { vector };
            self.emit(Op::Store(access), &[pointer, vector], Ty::VOID);
            return;
        }
        for (index, lane) in changed {
            let pointer = self.offset(pointer, u64::from(index) * width);
            self.emit(Op::Store(narrow), &[pointer, lane], Ty::VOID);
        }
    }

    /// The load from `pointer`, if only arithmetic has come after it.
    fn just_loaded(&self, pointer: Value) -> Option<Value> {
        let last =
            *self.function[self.block].body.iter().rfind(|&&value| !self.function[value].op.is_pure())?;
        (matches!(self.function[last].op, Op::Load(_)) && self.function[last].args[0] == pointer)
            .then_some(last)
    }
}

fn in_memory(ty: Ty) -> Ty {
    if ty == Ty::BOOL { Ty::scalar(Elem::I8) } else { ty }
}
