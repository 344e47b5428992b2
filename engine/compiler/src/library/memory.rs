//! Vector loads and stores, and the copies that a work-group makes together.

use super::expansion::{Arg, Expansion};
use crate::Scalar;
use crate::ir::{Access, Binary, BuiltinParam, Elem, Op, Ty, Value};

impl Expansion<'_> {
    /// `form` is what follows `vload`, such as `4` or `a_half3`.
    pub fn vload(&mut self, form: &str, args: &[Arg], ty: Ty) -> Option<Value> {
        let &[offset, pointer] = args else { return None };
        let stored = Ty { elem: Elem::of(pointer.param.scalar), ..ty };
        let (address, access) = self.locate(form, pointer.value, offset.value, stored);
        let loaded = self.builder.emit(Op::Load(access), &[address], stored);
        if !form.contains("_half") {
            return Some(loaded);
        }
        let tag = self.tag(Scalar::Float);
        self.map_lanes(loaded, |this, bits| {
            this.call("from_half", &[tag, Arg::scalar(bits, Scalar::Ushort)], ty.lane())
        })
    }

    /// `form` is what follows `vstore`, such as `4` or `a_half3_rtz`.
    pub fn vstore(&mut self, form: &str, args: &[Arg]) -> Option<Value> {
        let &[data, offset, pointer] = args else { return None };
        let stored = match form.split_once("_half") {
            None => data.value,
            Some((_, rest)) => {
                let function = format!("to_half_{}", rest.split_once('_').map_or("rte", |(_, mode)| mode));
                self.map_lanes(data.value, |this, lane| {
                    this.call(&function, &[Arg::scalar(lane, data.param.scalar)], Ty::scalar(Elem::I16))
                })?
            }
        };
        let (address, access) = self.locate(form, pointer.value, offset.value, self.builder.ty(stored));
        Some(self.builder.emit(Op::Store(access), &[address, stored], Ty::VOID))
    }

    /// The aligned forms, which begin with `a`, give three lanes the room of four.
    fn locate(&mut self, form: &str, pointer: Value, offset: Value, stored: Ty) -> (Value, Access) {
        let stride = if form.starts_with('a') { stored.bytes().next_power_of_two() } else { stored.bytes() };
        let bytes = self.builder.with_constant(Binary::Mul, offset, stride);
        let address = self.builder.emit(Op::PtrAdd, &[pointer, bytes], self.builder.ty(pointer));
        (address, Access { align: stored.elem.bytes(), volatile: false })
    }

    /// The copy is made at once. So an event stands for nothing, and waiting is a barrier.
    pub fn group_copy(&mut self, args: &[Arg]) -> Option<Value> {
        let (to, from, count, stride, event) = match *args {
            [to, from, count, event] => (to, from, count, self.builder.constant(1, Ty::I64), event),
            [to, from, count, stride, event] => (to, from, count, stride.value, event),
            _ => return None,
        };
        let (scalar, lanes) = match to.param.scalar.size() * u64::from(to.param.lanes).next_power_of_two() {
            1 => (Scalar::Uchar, 1),
            2 => (Scalar::Ushort, 1),
            4 => (Scalar::Uint, 1),
            size => (Scalar::Ulong, (size / 8) as u8),
        };
        let [to, from] = [to, from]
            .map(|arg| Arg { param: BuiltinParam { scalar, lanes, is_const: false, ..arg.param }, ..arg });
        self.call("group_copy", &[to, from, count, Arg::scalar(stride, Scalar::Ulong)], Ty::VOID)?;
        Some(event.value)
    }
}
