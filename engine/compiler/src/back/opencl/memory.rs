//! Arrays, addresses, loads and stores.
//!
//! Each array and parameter has one type. An access of that type is plain, so that a driver knows as much as
//! it did of the original. Any other goes through a type that may alias.

use std::collections::HashMap;

use super::body::Body;
use super::constants;
use super::syntax::{CType, Expr, Number, Pointer};
use crate::Scalar;
use crate::analysis::Cfg;
use crate::ir::{Access, Binary, Elem, Function, GlobalId, Op, Space, Ty, Value};

/// How the memory behind each base pointer is accessed: as which type, and with what alignment at most.
pub struct Usage(HashMap<Base, (Ty, u64)>);

#[derive(PartialEq, Eq, Hash)]
enum Base {
    Variable(GlobalId),
    Value(Value),
}

impl Base {
    fn of(function: &Function, pointer: Value) -> Self {
        let base = function.base_of(pointer);
        if let Op::Global(id) = function[base].op { Self::Variable(id) } else { Self::Value(base) }
    }
}

impl Usage {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let mut usage = Self(HashMap::new());
        for inst in cfg.order.iter().flat_map(|&block| &function[block].body).map(|&value| &function[value]) {
            let mut note =
                |index: usize, ty, align| usage.note(Base::of(function, inst.args[index]), ty, align);
            match &inst.op {
                Op::Load(access) => note(0, inst.ty, access.align),
                Op::Store(access) => note(0, function[inst.args[1]].ty, access.align),
                Op::Atomic(_) | Op::Peek | Op::Claim => note(0, inst.ty, inst.ty.bytes()),
                // The driver's library cannot be told to use types that may alias, so its type wins.
                Op::Builtin(builtin) => {
                    for (&arg, param) in
                        inst.args.iter().zip(&builtin.params).filter(|(_, it)| it.pointer.is_some())
                    {
                        let ty = Ty { elem: Elem::of(param.scalar), lanes: param.lanes };
                        usage.0.entry(Base::of(function, arg)).or_insert((ty, 1)).0 = ty;
                    }
                }
                _ => {}
            }
        }
        usage
    }

    fn note(&mut self, base: Base, ty: Ty, align: u64) {
        let (_, widest) = self.0.entry(base).or_insert((ty, align));
        *widest = align.max(*widest);
    }

    pub fn align(&self, pointer: Value) -> u64 {
        self.0.get(&Base::Value(pointer)).map_or(1, |&(_, align)| align)
    }
}

/// A number of bytes as an index, unless it is constant, times a factor.
pub fn scaled(function: &Function, bytes: Value) -> (Option<Value>, i64) {
    let constant = |value| function.constant(value).map(u64::cast_signed);
    let found = match (&function[bytes].op, &function[bytes].args[..]) {
        (Op::Const(bits), _) => return (None, bits.cast_signed()),
        (Op::Binary { op: Binary::Mul, .. }, &[index, factor]) => {
            constant(factor).map(|factor| (index, factor))
        }
        (Op::Binary { op: Binary::Shl, .. }, &[index, count]) => {
            constant(count).filter(|count| (0..32).contains(count)).map(|count| (index, 1 << count))
        }
        _ => None,
    };
    // A larger factor may count on wrapping, as a pointer may not.
    found
        .filter(|&(_, factor)| i32::try_from(factor).is_ok())
        .map_or((Some(bytes), 1), |(index, factor)| (Some(index), factor))
}

impl Body<'_> {
    pub fn aliasing(&mut self, space: Space, to: Number, align: u64) -> CType {
        let to = if to.scalar == Scalar::Half { Number::of(Ty::scalar(Elem::I16), false) } else { to };
        self.preamble.mention(CType::Pointer(Pointer::aliasing(space, to, align)))
    }

    pub fn global(&mut self, id: GlobalId) -> Expr {
        let global = &self.module.globals[id];
        if global.space == Space::Local {
            return self.array(id.to_string(), Base::Variable(id), Space::Local, global.size, global.align);
        }
        self.preamble.constants.insert(id);
        constants::address(self.module, id)
    }

    pub fn private_array(&mut self, value: Value, size: u64, align: u64) -> Expr {
        self.array(value.to_string(), Base::Value(value), Space::Private, size, align)
    }

    fn array(&mut self, name: String, base: Base, space: Space, size: u64, align: u64) -> Expr {
        if let Some(known) = self.arrays.get(&name) {
            return known.clone();
        }
        let used = self.usage.0.get(&base).map(|&(ty, _)| Number::of(ty, true));
        let element = used.filter(|used| (size | align).is_multiple_of(used.size())).unwrap_or(Number::BYTE);
        let count = (size / element.size()).max(1);
        self.array_declarations
            .push(format!("{space} {element} {name}[{count}] __attribute__((aligned({align})));"));
        let address =
            Expr::primary(&name, self.preamble.mention(CType::Pointer(Pointer::plain(space, element))));
        self.arrays.insert(name, address.clone());
        address
    }

    pub fn pointer(&self, value: Value) -> Pointer {
        match self.exprs[value].ty {
            CType::Pointer(pointer) => pointer,
            _ => Pointer::plain(Space::Private, Number::BYTE),
        }
    }

    pub fn add_to_pointer(&mut self, pointer: Value, bytes: Value) -> Expr {
        let ((index, factor), mut ty) = (scaled(self.function, bytes), self.pointer(pointer));
        if !factor.unsigned_abs().is_multiple_of(ty.to.size()) {
            ty = Pointer::plain(ty.space, Number::BYTE);
        }
        let long = CType::of(Ty::I64, true);
        let count = factor / ty.to.size().cast_signed();
        let literal = Expr::literal(count.cast_unsigned(), long);
        let index = match index.map(|index| self.exprs[index].clone()) {
            None => literal,
            // From clang 20 on, an unsigned index promises not to lead backwards.
            Some(index) if count == 1 => index.cast(long),
            Some(index) => Expr::infix(&index.cast(long), "*", &literal, long),
        };
        self.operand(pointer, CType::Pointer(ty)).offset(&index)
    }

    /// The memory at `pointer` as a variable of type `ty`.
    fn place(&mut self, pointer: Expr, ty: Ty, access: Access, writes: bool) -> Expr {
        let CType::Pointer(own) = pointer.ty else { return pointer };
        let is_aligned = own.alias_align.unwrap_or(own.to.size()) == access.align.min(own.to.size());
        if own.to.holds(ty) && is_aligned && !access.volatile && !(writes && own.is_const) {
            return Expr::primary(pointer.pointee(), CType::Number(own.to));
        }
        let number = Number::of(ty, true);
        let aliasing = self.aliasing(own.space, number, access.align);
        let volatile = if access.volatile { "volatile " } else { "" };
        Expr::prefixed(&format!("*({volatile}{aliasing})"), &pointer, CType::Number(number))
    }

    /// A vector of three as a pair and a single, since C would touch a fourth lane.
    fn three_lanes(&mut self, pointer: Value, ty: Ty, access: Access, writes: bool) -> [Expr; 2] {
        let (start, pair) = (self.exprs[pointer].clone(), Ty { lanes: 2, ..ty });
        let bytes = CType::Pointer(Pointer::plain(self.pointer(pointer).space, Number::BYTE));
        let third = start.clone().cast(bytes).offset(&Expr::literal(pair.bytes(), CType::of(Ty::I32, true)));
        [self.place(start, pair, access, writes), self.place(third, ty.lane(), access, writes)]
    }

    pub fn load(&mut self, pointer: Value, ty: Ty, access: Access) -> Expr {
        if ty.lanes == 3 && access.align < Number::of(ty, true).size() {
            let [pair, third] = self.three_lanes(pointer, ty, access, false);
            let [pair_ty, lane_ty, ty] = [2, 1, 3].map(|lanes| CType::of(Ty { lanes, ..ty }, true));
            return Expr::call(&format!("({ty})"), &[pair.cast(pair_ty), third.cast(lane_ty)], ty);
        }
        let place = self.place(self.exprs[pointer].clone(), ty, access, false);
        if ty.elem.is_ptr() { place.cast(CType::of(ty, false)) } else { place }
    }

    pub fn store(&mut self, pointer: Value, value: Value, access: Access) {
        let ty = self.function[value].ty;
        if ty.lanes == 3 {
            for (place, lanes) in self.three_lanes(pointer, ty, access, true).iter().zip(["xy", "z"]) {
                let vector = self.signed(value, place.ty.is_signed());
                self.line(format!("{} = {}.{lanes};", place.text, vector.as_primary()));
            }
            return;
        }
        let place = self.place(self.exprs[pointer].clone(), ty, access, true);
        self.line(format!("{} = {};", place.text, self.operand(value, place.ty).text));
    }

    pub fn copy_bytes(&mut self, to: Value, from: Value, size: u64, align: u64) {
        let word = Number::dividing(size | align, 16);
        let from = self.words(from, word);
        self.fill(to, word, size, &format!("{from}[i]"));
    }

    pub fn set_bytes(&mut self, to: Value, byte: Value, size: u64, align: u64) {
        let word = Number::dividing(size | align, 4);
        self.fill(to, word, size, &format!("{} * 0x01010101u", self.signed(byte, false)));
    }

    fn words(&mut self, pointer: Value, word: Number) -> String {
        let ty = self.aliasing(self.pointer(pointer).space, word, word.size());
        self.operand(pointer, ty).as_primary()
    }

    fn fill(&mut self, to: Value, word: Number, size: u64, with: &str) {
        let to = self.words(to, word);
        self.line(format!("for (ulong i = 0; i < {}; i++) {to}[i] = {with};", size / word.size()));
    }
}
