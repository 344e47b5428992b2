//! The accesses that were not traced to one object: each asks its address where it lies.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::PrimaryMap;

use super::map::{Map, is_variable_in};
use super::origins::Origins;
use super::{may_lie_in, objection, raw_address, refuse, space_of};
use crate::analysis::Cfg;
use crate::front::ptx::error::Located;
use crate::ir::{Binary, Cast, Compare, Edge, End, Function, Global, GlobalId, Inst, Op, Space, Ty, Value};
use crate::pass::edit::{Builder, rewrite};

/// Where an access may go: in each space, the variables in the order of their addresses. Buffers need no list.
type Targets = Vec<(Space, Vec<Value>)>;

/// Also gives the variables their numbers.
pub fn decide_at_run_time(
    kernel: &mut Function,
    globals: &PrimaryMap<GlobalId, Global>,
) -> Result<(), Located> {
    let cfg = Cfg::new(kernel);
    let origins = Origins::new(kernel, &cfg);
    let escaped = origins.escaped(kernel, &cfg);
    let (mut accesses, mut numbered) = (BTreeMap::new(), BTreeMap::new());
    for &value in cfg.order.iter().flat_map(|&block| &kernel[block].body) {
        let inst = &kernel[value];
        if let Some((address, named)) = raw_address(kernel, inst) {
            let strays = escaped.iter().copied().filter(|_| origins.is_open(address));
            let objects = origins.objects(address).chain(strays).collect();
            accesses
                .insert(value, (address, targets(kernel, inst, named, &objects, origins.is_open(address))?));
        } else if inst.op == Op::Cast(Cast::PtrToInt) && space_of(kernel, inst.args[0]) != Space::Global {
            numbered.insert(value, inst.args[0]);
        } else if let Op::Atomic(_) = inst.op
            && let Some(what) = objection(inst, space_of(kernel, inst.args[0]))
        {
            return refuse(inst, what);
        }
    }
    let variables = Vec::from_iter(BTreeSet::from_iter(numbered.values().copied()));
    let Some(map) = Map::new(kernel, globals, &variables) else {
        return refuse(&kernel[variables[0]], "so much memory behind addresses that cannot be traced");
    };
    rewrite(kernel, |builder, value| match (numbered.get(&value), accesses.get(&value)) {
        (Some(&variable), _) => {
            builder.redefine(value, Op::Const(map.address(builder.function, variable)), &[])
        }
        (_, Some((address, targets))) => branch(builder, &map, value, *address, targets),
        _ => builder.keep(value),
    });
    Ok(())
}

fn targets(
    kernel: &Function,
    inst: &Inst,
    named: Space,
    objects: &BTreeSet<Value>,
    is_open: bool,
) -> Result<Targets, Located> {
    let (mut targets, mut may_miss) = (Targets::new(), is_open);
    for space in [Space::Local, Space::Private, Space::Constant, Space::Global] {
        let here =
            Vec::from_iter(objects.iter().copied().filter(|&object| space_of(kernel, object) == space));
        if objection(inst, space).is_some() {
            // Such an access then faults as a wild pointer does, and does not land in another variable.
            may_miss |= !here.is_empty();
        } else if may_lie_in(named, space) && (!here.is_empty() || space == Space::Global && may_miss) {
            targets.push((space, here));
        }
    }
    if targets.is_empty() { refuse(inst, "an address that belongs to no variable") } else { Ok(targets) }
}

/// Repeats the access for each space. The last needs no test.
fn branch(builder: &mut Builder, map: &Map, access: Value, address: Value, targets: &Targets) {
    let (Inst { op, mut args, ty, .. }, join) =
        (builder.function[access].clone(), builder.function.add_block());
    for (index, (space, variables)) in targets.iter().enumerate() {
        let mut next = join;
        if index + 1 < targets.len() {
            let (condition, here) = (is_variable_in(builder, address, *space), builder.function.add_block());
            next = builder.function.add_block();
            builder.end(End::Branch { condition, edges: [here, next].map(Edge::to) }, here);
        }
        args[0] = match &variables[..] {
            [first, others @ ..] if *space != Space::Global => {
                pointer_among(builder, map, address, *first, others)
            }
            _ => builder.emit(Op::Cast(Cast::IntToPtr), &[address], Ty::ptr(Space::Global)),
        };
        let result = Some(builder.emit(op.clone(), &args, ty)).filter(|_| ty != Ty::VOID);
        builder.end(End::Jump(Edge { to: join, args: result.into_iter().collect() }), next);
    }
    if ty != Ty::VOID {
        let inst = &mut builder.function.insts[access];
        (inst.op, inst.args) = (Op::Param, Default::default());
        builder.function.blocks[join].params.push(access);
    }
}

/// Into the last of the variables that starts at or below the address.
fn pointer_among(builder: &mut Builder, map: &Map, address: Value, first: Value, others: &[Value]) -> Value {
    let (low, ty) = (builder.emit(Op::Cast(Cast::Trunc), &[address], Ty::I32), builder.ty(first));
    let (mut chosen, mut start) = (first, builder.constant(map.start(first), Ty::I32));
    for &other in others {
        let its_start = builder.constant(map.start(other), Ty::I32);
        let is_reached = builder.emit(Op::Compare(Compare::ULe), &[its_start, low], Ty::BOOL);
        chosen = builder.emit(Op::Select, &[is_reached, other, chosen], ty);
        start = builder.emit(Op::Select, &[is_reached, its_start, start], Ty::I32);
    }
    let offset = builder.binary(Binary::Sub, low, start);
    let offset = builder.emit(Op::Cast(Cast::ZExt), &[offset], Ty::I64);
    builder.emit(Op::PtrAdd, &[chosen, offset], ty)
}
