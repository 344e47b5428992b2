//! Replaces arithmetic on vectors with that on their lanes. SIMD code runs across work-items instead, and GPUs
//! have no vectors.

use std::mem::take;

use cranelift_entity::SecondaryMap;

use super::edit::Builder;
use crate::analysis::Cfg;
use crate::ir::{Block, Cast, Function, Inst, Op, Value};

pub fn scalarize_values(function: &mut Function) {
    let mut lanes = Lanes::default();
    for block in Cfg::new(function).order {
        let body = take(&mut function.blocks[block].body);
        let mut builder = Builder::new(function, block);
        lanes.split_params(&mut builder, block);
        for value in body {
            builder.place = builder.function[value].place;
            lanes.split_inst(&mut builder, value);
        }
        let end = &mut function.blocks[block].end;
        for edge in end.edges_mut() {
            edge.args = edge.args.iter().flat_map(|arg| lanes.of(arg)).copied().collect();
        }
        end.map_operands(|value| lanes.of(&value)[0]);
    }
}

/// The scalars that take the place of each value. Empty for a scalar that stays.
#[derive(Default)]
struct Lanes(SecondaryMap<Value, Vec<Value>>);

impl Lanes {
    fn of<'a>(&'a self, value: &'a Value) -> &'a [Value] {
        if self.0[*value].is_empty() { std::slice::from_ref(value) } else { &self.0[*value] }
    }

    fn split_params(&mut self, builder: &mut Builder, block: Block) {
        for param in take(&mut builder.function.blocks[block].params) {
            let ty = builder.ty(param);
            if ty.is_vector() && block != builder.function.entry {
                self.0[param] = (0..ty.lanes).map(|_| builder.function.add_param(block, ty.lane())).collect();
            } else {
                builder.function.blocks[block].params.push(param);
                self.take_apart(builder, param);
            }
        }
    }

    fn take_apart(&mut self, builder: &mut Builder, value: Value) {
        if builder.ty(value).is_vector() {
            self.0[value] = builder.lanes(value);
        }
    }

    fn split_inst(&mut self, builder: &mut Builder, value: Value) {
        let Inst { op, args, ty, .. } = builder.function[value].clone();
        self.0[value] = match op {
            Op::Build => args.iter().map(|arg| self.of(arg)[0]).collect(),
            Op::Extract(lane) => vec![self.of(&args[0])[usize::from(lane)]],
            Op::Cast(Cast::Bits) if builder.ty(args[0]).lanes != ty.lanes => {
                let offsets = builder.ty(args[0]).offsets();
                let parts: Vec<_> = offsets.zip(self.of(&args[0]).iter().copied()).collect();
                ty.offsets().map(|offset| builder.reinterpret(&parts, offset, ty.elem)).collect()
            }
            Op::Unary(_) | Op::Binary { .. } | Op::Fma | Op::Compare(_) | Op::Cast(_) | Op::Select
                if ty.is_vector() =>
            {
                let lane_by_lane = (0..ty.lanes.into()).map(|lane: usize| {
                    // The condition of a `Select` may serve all lanes.
                    let args: Vec<_> =
                        args.iter().map(|arg| self.of(arg)[lane % self.of(arg).len()]).collect();
                    builder.emit(op.clone(), &args, ty.lane())
                });
                lane_by_lane.collect()
            }
            _ => {
                let args: Vec<_> = args.iter().map(|arg| builder.build(self.of(arg))).collect();
                builder.redefine(value, op, &args);
                return self.take_apart(builder, value);
            }
        };
    }
}
