//! `atom` and `red`.

use super::body::Body;
use super::operand::destination;
use super::{Flaw, Result};
use crate::front::ptx::syntax::{Class, Operand, Type};
use crate::ir::{Access, Atomic, Binary, Cast, Compare, Edge, Elem, End, Op, Space, Ty, Value};

const OPERATIONS: [&str; 10] = ["add", "and", "cas", "dec", "exch", "inc", "max", "min", "or", "xor"];

/// Computes what a word is to hold from what it holds, and an operand.
type Update<B> = fn(&mut B, Value, Value) -> Value;

impl<'a> Body<'_, '_, 'a> {
    pub fn atomic(&mut self, has_result: bool, operands: &[Operand<'a>]) -> Result<()> {
        let order = self.modifiers.take_any(&["relaxed", "acquire", "release", "acq_rel"]);
        self.modifiers.drop_scope();
        let (space, ty) = (self.take_space(), self.modifiers.take_type()?);
        let name = self.modifiers.take_any(&OPERATIONS).ok_or(Flaw::Opcode)?;
        if ty.elem.bits() < 32 {
            return Err(Flaw::Opcode);
        }
        let (to, rest) = if has_result { destination(operands)? } else { (&Operand::Name("_"), operands) };
        let (address, sources) = rest.split_first().ok_or(Flaw::Operands)?;
        self.fence_if(matches!(order, Some("release" | "acq_rel")));
        let old = match (name, ty.class) {
            ("add", Class::Float) => {
                self.retry(address, space, sources, ty, |it, a, b| it.binary(Binary::FAdd, a, b))
            }
            (_, Class::Float) => Err(Flaw::Opcode),
            ("inc", _) => self.retry(address, space, sources, ty, Self::count_up),
            ("dec", _) => self.retry(address, space, sources, ty, Self::count_down),
            _ => {
                let mut args = vec![self.writable_pointer(address, space)?];
                match name {
                    "cas" => args.extend(self.read_all::<2>(sources, ty)?),
                    _ => args.extend(self.read_all::<1>(sources, ty)?),
                }
                Ok(self.emit(Op::Atomic(native(name, ty)), &args, Ty::scalar(ty.elem)))
            }
        }?;
        self.fence_if(matches!(order, Some("acquire" | "acq_rel")));
        self.write(to, old, false)
    }

    /// What OpenCL has no function for: compares and exchanges until no other thread comes between.
    fn retry(
        &mut self,
        address: &Operand<'a>,
        space: Space,
        sources: &[Operand<'a>],
        ty: Type,
        update: Update<Self>,
    ) -> Result<Value> {
        let ([operand], word) = (self.read_all(sources, ty)?, Ty::scalar(Elem::int(ty.elem.bytes())));
        let pointer = self.writable_pointer(address, space)?;
        let first = self.emit(Op::Load(Access { align: word.bytes(), volatile: true }), &[pointer], word);
        let [attempt, done] = [(); 2].map(|()| self.builder.function.add_block());
        let expected = self.builder.function.add_param(attempt, word);
        self.builder.end(End::Jump(Edge { to: attempt, args: vec![first] }), attempt);

        let old = self.cast(Cast::Bits, expected, ty.elem);
        let new = update(self, old, operand);
        let args = [self.writable_pointer(address, space)?, expected, self.cast(Cast::Bits, new, word.elem)];
        let found = self.emit(Op::Atomic(Atomic::CompareExchange), &args, word);
        let condition = self.compare(Compare::Eq, found, expected);
        let edges = [Edge::to(done), Edge { to: attempt, args: vec![found] }];
        self.builder.end(End::Branch { condition, edges }, done);
        Ok(old)
    }

    fn count_up(&mut self, old: Value, limit: Value) -> Value {
        let (wraps, next) = (self.compare(Compare::ULe, limit, old), self.with_constant(Binary::Add, old, 1));
        self.replace_if(wraps, 0, next)
    }

    /// Below zero, the next one is beyond any limit.
    fn count_down(&mut self, old: Value, limit: Value) -> Value {
        let next = self.with_constant(Binary::Sub, old, 1);
        self.in_order(next, limit, false)[0]
    }
}

fn native(name: &str, ty: Type) -> Atomic {
    match (name, ty.is_signed()) {
        ("add", _) => Atomic::Add,
        ("and", _) => Atomic::And,
        ("or", _) => Atomic::Or,
        ("xor", _) => Atomic::Xor,
        ("cas", _) => Atomic::CompareExchange,
        ("min", true) => Atomic::SMin,
        ("min", false) => Atomic::UMin,
        ("max", true) => Atomic::SMax,
        ("max", false) => Atomic::UMax,
        _ => Atomic::Exchange,
    }
}
