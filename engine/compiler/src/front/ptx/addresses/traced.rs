//! Gives each address that surely lies in one object a twin, its offset there, and accesses memory by that.
//! The address itself stays only if something else needs its number.

use std::mem::take;

use cranelift_entity::SecondaryMap;

use super::origins::{Origins, crosses_window};
use super::{may_lie_in, objection, raw_address, refuse, space_of};
use crate::analysis::Cfg;
use crate::front::ptx::error::Located;
use crate::ir::{Binary, Block, Cast, Compare, Function, Op, Space, Value};
use crate::pass::edit::{Builder, rewrite};

/// Of an address, that are added to its pointer one by one. The back ends know most about such a chain.
const MOST_TERMS: usize = 4;

/// Whether there was any such access.
pub fn point_into_objects(kernel: &mut Function) -> Result<bool, Located> {
    let cfg = Cfg::new(kernel);
    let origins = Origins::new(kernel, &cfg);
    let mut has_any = false;
    for inst in cfg.order.iter().flat_map(|&block| &kernel[block].body).map(|&value| &kernel[value]) {
        let Some((address, named)) = raw_address(kernel, inst) else { continue };
        let Some(space) = origins.only(address).map(|object| space_of(kernel, object)) else { continue };
        let astray =
            (!may_lie_in(named, space)).then_some("an access in another state space than its address");
        if let Some(what) = astray.or(objection(inst, space)) {
            return refuse(inst, what);
        }
        has_any = true;
    }
    if has_any {
        let mut twins = Twins { origins, offsets: SecondaryMap::new() };
        let added = twins.add_params(kernel, &cfg);
        rewrite(kernel, |builder, value| twins.visit(builder, value));
        twins.add_arguments(kernel, &cfg, &added);
    }
    Ok(has_any)
}

struct Twins {
    origins: Origins,
    offsets: SecondaryMap<Value, Option<Value>>,
}

impl Twins {
    /// Gives, for each block, the positions of the parameters that got a twin.
    fn add_params(&mut self, kernel: &mut Function, cfg: &Cfg) -> SecondaryMap<Block, Vec<usize>> {
        let mut added = SecondaryMap::<Block, Vec<usize>>::new();
        for &block in &cfg.order[1..] {
            for (index, param) in kernel[block].params.clone().into_iter().enumerate() {
                if self.origins.only(param).is_some() {
                    self.offsets[param] = Some(kernel.add_param(block, kernel[param].ty));
                    added[block].push(index);
                }
            }
        }
        added
    }

    fn add_arguments(&self, kernel: &mut Function, cfg: &Cfg, added: &SecondaryMap<Block, Vec<usize>>) {
        for &block in &cfg.order {
            for edge in kernel.blocks[block].end.edges_mut() {
                let args = take(&mut edge.args);
                edge.args = args
                    .iter()
                    .copied()
                    .chain(added[edge.to].iter().map(|&at| self.twin(args[at])))
                    .collect();
            }
        }
    }

    /// A number stands for itself.
    fn twin(&self, value: Value) -> Value {
        self.offsets[value].unwrap_or(value)
    }

    fn visit(&mut self, builder: &mut Builder, value: Value) {
        let inst = builder.function[value].clone();
        let twins = Vec::from_iter(inst.args.iter().map(|&arg| self.twin(arg)));
        if let Some((address, _)) = raw_address(builder.function, &inst)
            && let Some(object) = self.origins.only(address)
        {
            builder.function.insts[value].args[0] = self.pointer(builder, object, address);
        } else if let Some(op) = self.on_offsets(builder.function, value) {
            return builder.redefine(value, op, &twins);
        } else if self.origins.only(value).is_some() {
            self.offsets[value] = Some(match inst.op {
                Op::Cast(Cast::PtrToInt) => builder.constant(0, inst.ty),
                // An offset may be negative, until a displacement is added.
                Op::Cast(Cast::ZExt) => builder.emit(Op::Cast(Cast::SExt), &twins, inst.ty),
                _ if crosses_window(builder.function, value) => twins[0],
                op => builder.emit(op, &twins, inst.ty),
            });
        }
        builder.keep(value);
    }

    /// The operation that compares or subtracts two addresses in one buffer by their offsets. A loop over a
    /// buffer then has a plain counter, and no real address is live in it.
    fn on_offsets(&self, kernel: &Function, value: Value) -> Option<Op> {
        let &[a, b] = &kernel[value].args[..] else { return None };
        let object = self.origins.only(a).filter(|&object| space_of(kernel, object) == Space::Global)?;
        match kernel[value].op {
            _ if self.origins.only(b) != Some(object) => None,
            Op::Compare(Compare::ULt) => Some(Op::Compare(Compare::SLt)),
            Op::Compare(Compare::ULe) => Some(Op::Compare(Compare::SLe)),
            ref op @ (Op::Compare(_) | Op::Binary { op: Binary::Sub, .. }) => Some(op.clone()),
            _ => None,
        }
    }

    fn pointer(&self, builder: &mut Builder, object: Value, mut address: Value) -> Value {
        let mut terms = Vec::new();
        while builder.function[address].op == Op::binary(Binary::Add) && terms.len() < MOST_TERMS {
            let args = &builder.function[address].args;
            let side = usize::from(self.offsets[args[0]].is_none());
            terms.push(args[1 - side]);
            address = args[side];
        }
        terms.push(self.twin(address));
        let ty = builder.ty(object);
        terms.into_iter().rev().fold(object, |pointer, bytes| builder.emit(Op::PtrAdd, &[pointer, bytes], ty))
    }
}
