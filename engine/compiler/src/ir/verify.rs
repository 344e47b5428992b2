//! The rules that every pass keeps.
//!
//! - No edge leads to the entry block, and an edge passes what its target's parameters take.
//! - An instruction is in one block, once, and its definition dominates each of its uses.
//! - Operands and results have the types that [`Op`] says.

use cranelift_entity::SecondaryMap;

use super::{
    Atomic, Binary, Block, Cast, Compare, Elem, End, Function, Inst, Module, Op, Query, Space, Ty, Unary,
    Value,
};
use crate::analysis::Cfg;

/// A fault of the compiler, never of the user's source.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("invalid IR in {function}, {block}: {rule}")]
pub struct Invalid {
    function: String,
    block: Block,
    rule: String,
}

pub fn verify(module: &Module) -> Result<(), Invalid> {
    module.functions.values().try_for_each(|function| verify_function(module, function))
}

/// `function` need not be in the module whose globals and functions it names.
pub fn verify_function(module: &Module, function: &Function) -> Result<(), Invalid> {
    let cfg = Cfg::new(function);
    let invalid = |block, rule| Invalid { function: function.name.clone(), block, rule };

    let mut homes: SecondaryMap<Value, Option<(Block, usize)>> = SecondaryMap::new();
    for &block in &cfg.order {
        for (index, value) in function[block].values().enumerate() {
            if homes[value].replace((block, index)).is_some() {
                return Err(invalid(block, format!("{value} is defined twice")));
            }
        }
    }
    for &block in &cfg.order {
        let check_uses = |before: usize, uses: &mut dyn Iterator<Item = Value>| {
            let is_available = |&used: &Value| match homes[used] {
                Some((home, index)) if home == block => index < before,
                home => home.is_some_and(|(home, _)| cfg.dominates(home, block)),
            };
            let missing = Iterator::find(&mut { uses }, |used| !is_available(used));
            missing.map_or(Ok(()), |used| Err(invalid(block, format!("{used} does not dominate a use"))))
        };
        for (index, value) in function[block].values().enumerate() {
            let inst = &function[value];
            check_uses(index, &mut inst.args.iter().copied())?;
            let is_placed = (inst.op == Op::Param) == (index < function[block].params.len())
                && (block == function.entry || !matches!(inst.op, Op::Alloca { .. }));
            if !is_placed || !is_typed(module, function, inst) {
                let args: Vec<_> = inst.args.iter().map(|&arg| function[arg].ty.to_string()).collect();
                return Err(invalid(
                    block,
                    format!("`{value}: {} = {inst}` on {args:?} is misplaced or ill-typed", inst.ty),
                ));
            }
        }
        let end = &function[block].end;
        check_uses(usize::MAX, &mut end.operands())?;
        if !is_end_typed(function, end) {
            return Err(invalid(block, format!("`{end}` is ill-typed or leads to the entry")));
        }
    }
    Ok(())
}

fn types(function: &Function, values: &[Value]) -> Vec<Ty> {
    values.iter().map(|&value| function[value].ty).collect()
}

fn is_end_typed(function: &Function, end: &End) -> bool {
    let own = match *end {
        End::Branch { condition, .. } => function[condition].ty == Ty::BOOL,
        End::Return(value) => value.map_or(Ty::VOID, |value| function[value].ty) == function.result,
        End::Jump(_) | End::Cut(_) | End::Unreachable => true,
    };
    own && end.edges().iter().all(|edge| {
        edge.to != function.entry && types(function, &edge.args) == types(function, &function[edge.to].params)
    })
}

fn is_typed(module: &Module, function: &Function, inst: &Inst) -> bool {
    let (ty, args) = (inst.ty, types(function, &inst.args));
    let is_pointer = |ty: Ty| ty.lanes == 1 && ty.elem.is_ptr();
    let is_writable = |ty: Ty| is_pointer(ty) && ty != Ty::ptr(Space::Constant);
    let is_storable = |ty: Ty| ty.elem != Elem::Bool;
    if args.contains(&Ty::VOID) {
        return false;
    }
    match (&inst.op, &args[..]) {
        (Op::Param | Op::LoadSlot(_), []) => ty != Ty::VOID,
        (Op::Const(bits), []) => ty.lanes == 1 && bits.checked_shr(ty.elem.bits()).unwrap_or(0) == 0,
        (Op::Global(id), []) => module.globals.get(*id).is_some_and(|global| ty == Ty::ptr(global.space)),
        (Op::Alloca { align, .. }, []) => ty == Ty::ptr(Space::Private) && align.is_power_of_two(),
        (Op::WorkItem(query, dimension), []) => {
            *dimension < 3 && ty == if *query == Query::WorkDim { Ty::I32 } else { Ty::I64 }
        }
        (Op::Unary(Unary::LeadingZeros | Unary::CountOnes), &[x]) => x == ty && ty.elem.is_int(),
        (Op::Unary(_), &[x]) => x == ty && ty.elem.is_float(),
        (Op::Binary { op, .. }, &[a, b]) => {
            let on_floats = matches!(op, Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv);
            [a, b] == [ty; 2] && if on_floats { ty.elem.is_float() } else { ty.elem.is_int() }
        }
        (Op::Fma, &[a, b, c]) => [a, b, c] == [ty; 3] && ty.elem.is_float(),
        (Op::Compare(op), &[a, b]) => {
            let on_floats = matches!(op, Compare::FEq | Compare::FNe | Compare::FLt | Compare::FLe);
            a == b && on_floats == a.elem.is_float() && ty == Ty { elem: Elem::Bool, ..a }
        }
        (Op::Cast(cast), &[from]) => is_cast_typed(*cast, from, ty),
        (Op::Select, &[condition, a, b]) => {
            condition.elem == Elem::Bool && [1, ty.lanes].contains(&condition.lanes) && [a, b] == [ty; 2]
        }
        (Op::PtrAdd, &[pointer, Ty::I64]) => is_pointer(pointer) && pointer == ty,
        (Op::Build, lanes) => {
            ty.is_vector()
                && lanes.len() == usize::from(ty.lanes)
                && lanes.iter().all(|&lane| lane == ty.lane())
        }
        (Op::Extract(lane), &[vector]) => vector.is_vector() && *lane < vector.lanes && ty == vector.lane(),
        (Op::Load(_), &[pointer]) => is_pointer(pointer) && is_storable(ty),
        (Op::Store(_), &[pointer, value]) => is_writable(pointer) && is_storable(value) && ty == Ty::VOID,
        (Op::CopyBytes { .. }, &[to, from]) => is_writable(to) && is_pointer(from) && ty == Ty::VOID,
        (Op::SetBytes { .. }, &[to, byte]) => {
            is_writable(to) && byte == Ty::scalar(Elem::I8) && ty == Ty::VOID
        }
        (Op::Atomic(op), [pointer, operands @ ..]) => {
            let count = if *op == Atomic::CompareExchange { 2 } else { 1 };
            is_writable(*pointer) && [Ty::I32, Ty::I64].contains(&ty) && operands == vec![ty; count]
        }
        (Op::Peek, &[pointer]) => pointer == Ty::ptr(Space::Global) && ty == Ty::I32,
        (Op::Claim, &[pointer, Ty::I32]) => {
            [Space::Global, Space::Local].map(Ty::ptr).contains(&pointer) && ty == Ty::I32
        }
        (Op::Fence | Op::Barrier { .. } | Op::Mark, []) | (Op::StoreSlot(_), [_]) => ty == Ty::VOID,
        (Op::Call(id), _) => module
            .functions
            .get(*id)
            .is_some_and(|callee| callee.result == ty && types(callee, callee.params()) == args),
        (Op::Builtin(builtin), _) => builtin
            .params
            .iter()
            .map(|param| {
                param.pointer.map_or(Ty { elem: Elem::of(param.scalar), lanes: param.lanes }, Ty::ptr)
            })
            .eq(args.iter().copied()),
        (Op::Host(_), _) => args.iter().chain([&ty]).all(|ty| ty.lanes == 1),
        (Op::Printf(_), _) => ty == Ty::I32,
        _ => false,
    }
}

fn is_cast_typed(cast: Cast, from: Ty, to: Ty) -> bool {
    let (a, b) = (from.elem, to.elem);
    let lane_by_lane = match cast {
        Cast::Bits => {
            return from.bytes() == to.bytes()
                && [a, b].iter().all(|&elem| !elem.is_ptr() && elem != Elem::Bool);
        }
        Cast::Trunc => a.is_int() && b.is_int() && a.bits() > b.bits(),
        Cast::ZExt | Cast::SExt => a.is_int() && b.is_int() && a.bits() < b.bits(),
        Cast::FloatToFloat => a.is_float() && b.is_float() && a != b,
        Cast::FloatToSigned | Cast::FloatToUnsigned => a.is_float() && b.is_int(),
        Cast::SignedToFloat | Cast::UnsignedToFloat => a.is_int() && b.is_float(),
        Cast::PtrToInt => a.is_ptr() && b == Elem::I64,
        Cast::IntToPtr => a == Elem::I64 && b.is_ptr(),
    };
    lane_by_lane && from.lanes == to.lanes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Edge;

    /// `if c { x = 1 } else { y = 2 }`, and a join that takes one of them.
    fn diamond() -> (Function, [Value; 2], Block) {
        let mut function = Function::new("f", Ty::I32);
        let condition = function.add_param(function.entry, Ty::BOOL);
        let [yes, no, join] = [(); 3].map(|()| function.add_block());
        function.blocks[function.entry].end = End::Branch { condition, edges: [yes, no].map(Edge::to) };
        let values = [(yes, 1), (no, 2)].map(|(block, bits)| {
            let value = function.append(block, Op::Const(bits), &[], Ty::I32, None);
            function.blocks[block].end = End::Jump(Edge { to: join, args: vec![value] });
            value
        });
        function.blocks[join].end = End::Return(Some(function.add_param(join, Ty::I32)));
        (function, values, join)
    }

    fn rule(function: &Function) -> String {
        verify_function(&Module::default(), function).unwrap_err().rule
    }

    #[test]
    fn a_sound_function_passes_and_prints() {
        let (function, ..) = diamond();
        verify_function(&Module::default(), &function).unwrap();
        let text = "function f -> i32\nb0(v0: bool):\n    if v0 then b1 else b2\nb1:\n    v1: i32 = 1\n    jump b3(v1)\n\
                    b2:\n    v2: i32 = 2\n    jump b3(v2)\nb3(v3: i32):\n    return v3\n";
        assert_eq!(function.to_string(), text);
    }

    #[test]
    fn each_rule_is_enforced() {
        let (sound, [x, _], join) = diamond();
        let broken = |change: &dyn Fn(&mut Function)| {
            let mut function = sound.clone();
            change(&mut function);
            rule(&function)
        };
        assert_eq!(
            broken(&|function| function.blocks[join].end = End::Return(Some(x))),
            "v1 does not dominate a use"
        );
        assert_eq!(broken(&|function| function.blocks[join].body.push(x)), "v1 is defined twice");
        assert!(broken(&|function| function.insts[x].ty = Ty::I64).contains("`jump b3(v1)` is ill-typed"));
        assert!(broken(&|function| function.insts[x].op = Op::Const(1 << 32)).contains("ill-typed"));
    }
}
