//! Replaces accesses to vectors and to runs of bytes with accesses to scalars.

use super::edit::{Builder, rewrite};
use crate::ir::{Access, Binary, Compare, Edge, Elem, End, Function, Inst, Op, Ty, Value};

/// Runs of bytes move in pieces of at most this size, that of most fields.
const WIDEST_PIECE: u64 = 4;
/// More pieces than this take a loop.
const MOST_IN_LINE: u64 = 16;

pub fn scalarize_accesses(function: &mut Function) {
    rewrite(function, |builder, value| {
        let Inst { op, args, ty, .. } = builder.function[value].clone();
        match op {
            Op::Load(access) if ty.is_vector() => {
                let lanes: Vec<_> =
                    ty.offsets().map(|at| builder.load_at(args[0], at, access, ty.elem)).collect();
                builder.redefine(value, Op::Build, &lanes);
            }
            Op::Store(access) if builder.ty(args[1]).is_vector() => {
                for (at, lane) in builder.ty(args[1]).offsets().zip(builder.lanes(args[1])) {
                    builder.store_at(args[0], at, access, lane);
                }
            }
            Op::CopyBytes { size, align } => {
                fill(builder, args[0], size, align, |builder, at, access, elem| {
                    let from = builder.emit(Op::PtrAdd, &[args[1], at], builder.ty(args[1]));
                    builder.load_at(from, 0, access, elem)
                })
            }
            Op::SetBytes { size, align } => {
                fill(builder, args[0], size, align, |builder, _, _, elem| builder.repeat_byte(args[1], elem));
            }
            _ => builder.keep(value),
        }
    });
}

/// Stores at each offset from `to` what `piece` gives for it.
fn fill(
    builder: &mut Builder,
    to: Value,
    size: u64,
    align: u64,
    piece: impl Fn(&mut Builder, Value, Access, Elem) -> Value,
) {
    let step = 1 << (size | align.max(1) | WIDEST_PIECE).trailing_zeros();
    let access = Access { align: step, volatile: false };
    let store = |builder: &mut Builder, at: Value| {
        let piece = piece(builder, at, access, Elem::int(step));
        let to = builder.emit(Op::PtrAdd, &[to, at], builder.ty(to));
        builder.store_at(to, 0, access, piece);
    };
    if size / step <= MOST_IN_LINE {
        for offset in (0..size).step_by(step as usize) {
            let at = builder.constant(offset, Ty::I64);
            store(builder, at);
        }
        return;
    }
    let [body, after] = [(); 2].map(|()| builder.function.add_block());
    let [start, limit] = [0, size].map(|bytes| builder.constant(bytes, Ty::I64));
    builder.end(End::Jump(Edge { to: body, args: vec![start] }), body);
    let at = builder.function.add_param(body, Ty::I64);
    store(builder, at);
    let next = builder.with_constant(Binary::Add, at, step);
    let condition = builder.compare(Compare::ULt, next, limit);
    builder
        .end(End::Branch { condition, edges: [Edge { to: body, args: vec![next] }, Edge::to(after)] }, after);
}
