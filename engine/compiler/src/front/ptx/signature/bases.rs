//! Walks back from each access to the value that its address starts from.

use std::collections::HashSet;

use cranelift_entity::SecondaryMap;

use super::Argument;
use crate::analysis::{Cfg, incoming};
use crate::front::ptx::addresses::{BUFFER_MARK, Origins, raw_address};
use crate::ir::{Binary, Function, Op, Space, Ty, Value};

#[derive(Clone, Copy)]
pub struct Base {
    pub space: Space,
    /// Not so where it was added to something that may be the address just as well.
    pub is_sure: bool,
}

/// Whether a value is an address.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    #[default]
    No,
    Perhaps,
    Yes,
}

pub fn find(kernel: &Function, args: &[Argument]) -> SecondaryMap<Value, Option<Base>> {
    let cfg = Cfg::new(kernel);
    let sources = sources(kernel, &cfg);
    let likelihoods = likelihoods(kernel, &cfg, &sources, args);
    let mut pending = Vec::new();
    for inst in cfg.order.iter().flat_map(|&block| &kernel[block].body).map(|&value| &kernel[value]) {
        let start =
            if is_mark(&inst.op) { Some((inst.args[0], Space::Global)) } else { raw_address(kernel, inst) };
        pending.extend(start.map(|(address, named)| {
            (
                address,
                Base { space: if named == Space::Local { named } else { Space::Global }, is_sure: true },
            )
        }));
    }
    let (mut bases, mut seen) = (SecondaryMap::<Value, Option<Base>>::new(), HashSet::new());
    while let Some((value, base)) = pending.pop() {
        if !seen.insert((value, base.is_sure)) {
            continue;
        }
        bases[value] = bases[value].filter(|known| known.is_sure).or(Some(base));
        match (&kernel[value].op, &sources[value][..]) {
            // Of two that are equally likely, compilers put the pointer first.
            (Op::Binary { op: Binary::Add, .. }, &[a, b]) => {
                let (start, other) = if likelihoods[a] >= likelihoods[b] { (a, b) } else { (b, a) };
                pending.push((
                    start,
                    Base { is_sure: base.is_sure && likelihoods[other] == Likelihood::No, ..base },
                ));
            }
            (_, sources) => pending.extend(sources.iter().map(|&source| (source, base))),
        }
    }
    bases
}

fn is_mark(op: &Op) -> bool {
    matches!(op, Op::Builtin(builtin) if builtin.name == BUFFER_MARK)
}

/// For each value, those that it may have its address from.
fn sources(kernel: &Function, cfg: &Cfg) -> SecondaryMap<Value, Vec<Value>> {
    let mut sources = SecondaryMap::new();
    for &block in &cfg.order {
        for (index, value) in kernel[block].values().enumerate() {
            sources[value] = match (&kernel[value].op, &kernel[value].args[..]) {
                (Op::Param, _) => incoming(kernel, cfg, block).map(|(_, edge)| edge.args[index]).collect(),
                (Op::Select, &[_, a, b]) | (Op::Binary { op: Binary::Add, .. }, &[a, b]) => vec![a, b],
                (Op::Binary { op: Binary::Sub, .. }, &[from, _]) => vec![from],
                (Op::Binary { op: Binary::Or, .. }, &[x, bits]) if kernel.constant(bits).is_some() => vec![x],
                // A mask that keeps the top bit aligns an address. Any other picks an index.
                (Op::Binary { op: Binary::And, .. }, &[x, bits])
                    if kernel.constant(bits) >= Some(1 << 63) =>
                {
                    vec![x]
                }
                _ => Vec::new(),
            };
        }
    }
    sources
}

fn likelihoods(
    kernel: &Function,
    cfg: &Cfg,
    sources: &SecondaryMap<Value, Vec<Value>>,
    args: &[Argument],
) -> SecondaryMap<Value, Likelihood> {
    let (mut likelihoods, origins) = (SecondaryMap::new(), Origins::new(kernel, cfg));
    for (index, &param) in kernel.params().iter().enumerate() {
        let is_given = args.get(index).is_some_and(|arg| arg.space().is_some());
        likelihoods[param] = if is_given { Likelihood::Yes } else { Likelihood::Perhaps };
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for value in cfg.order.iter().flat_map(|&block| kernel[block].values()) {
            let inst = &kernel[value];
            let found = match (&inst.op, &inst.args[..]) {
                _ if inst.ty != Ty::I64 => Likelihood::No,
                (op, _) if is_mark(op) || origins.only(value).is_some() => Likelihood::Yes,
                (Op::Load(_), _) => Likelihood::Perhaps,
                // A distance, if both are addresses.
                (Op::Binary { op: Binary::Sub, .. }, &[_, taken])
                    if likelihoods[taken] == Likelihood::Yes =>
                {
                    Likelihood::Perhaps
                }
                _ => sources[value].iter().map(|&source| likelihoods[source]).max().unwrap_or_default(),
            };
            changed |= found > likelihoods[value];
            likelihoods[value] = found.max(likelihoods[value]);
        }
    }
    likelihoods
}
