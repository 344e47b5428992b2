//! Walks back from each access to the value that its address starts from.

use std::collections::HashSet;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Argument;
use super::stack::Stack;
use crate::analysis::{Cfg, incoming};
use crate::front::ptx::addresses::{BUFFER_MARK, Origins, crosses_window, raw_address};
use crate::ir::{Binary, Cast, Function, Inst, Op, Space, Ty, Value};

#[derive(Clone, Copy)]
pub struct Base {
    pub space: Space,
    /// Not so where it was added to something that may be the address just as well, or has lain on the stack.
    pub is_sure: bool,
}

/// Whether a value is an address.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    #[default]
    No,
    Perhaps,
    /// The launch says so.
    Given,
    Yes,
}

/// How addresses may flow through a compact kernel.
pub struct Flows<'f> {
    kernel: &'f Function,
    /// For each value, those that it may have its address from.
    sources: SecondaryMap<Value, Vec<Value>>,
    likelihoods: SecondaryMap<Value, Likelihood>,
}

impl<'f> Flows<'f> {
    pub fn new(kernel: &'f Function, args: &[Argument]) -> Self {
        let cfg = Cfg::new(kernel);
        let sources = sources(kernel, &cfg);
        Self { kernel, likelihoods: likelihoods(kernel, &cfg, &sources, args), sources }
    }

    pub fn bases(&self) -> SecondaryMap<Value, Option<Base>> {
        let Self { kernel, sources, likelihoods } = self;
        let mut pending = Vec::from_iter(kernel.insts.values().filter_map(|inst| {
            let (address, named) =
                if is_mark(&inst.op) { (inst.args[0], Space::Global) } else { raw_address(kernel, inst)? };
            let space = if named == Space::Local { named } else { Space::Global };
            Some((address, Base { space, is_sure: true }))
        }));
        let (mut bases, mut seen) = (SecondaryMap::<Value, Option<Base>>::new(), HashSet::new());
        while let Some((value, mut base)) = pending.pop() {
            if !seen.insert((value, base.is_sure)) {
                continue;
            }
            bases[value] = bases[value].filter(|known| known.is_sure).or(Some(base));
            match (&kernel[value].op, &sources[value][..]) {
                // Of two that are equally likely, the earlier is taken for the pointer.
                (Op::Binary { op: Binary::Add, .. }, &[a, b]) => {
                    let (start, other) = if likelihoods[a] >= likelihoods[b] { (a, b) } else { (b, a) };
                    base.is_sure &= likelihoods[other] == Likelihood::No;
                    pending.push((start, base));
                }
                (op, sources) => {
                    // A place on the stack may serve one variable after another.
                    base.is_sure &= !matches!(op, Op::Load(_));
                    pending.extend(sources.iter().map(|&source| (source, base)));
                }
            }
        }
        bases
    }

    /// The values that are used as no address is: they are scaled, bound a counter, or move an address.
    pub fn numbers(&self) -> EntitySet<Value> {
        let (kernel, mut numbers) = (self.kernel, EntitySet::new());
        for Inst { op, args, .. } in kernel.insts.values() {
            let counts_with = |other: Value| match op {
                Op::Binary { op: Binary::Mul | Binary::Shl | Binary::UDiv | Binary::SDiv, .. }
                | Op::Cast(Cast::SignedToFloat | Cast::UnsignedToFloat) => true,
                Op::Compare(_) => {
                    self.likelihoods[other] == Likelihood::No && kernel.constant(other) != Some(0)
                }
                Op::Binary { op: Binary::Add, .. } => self.likelihoods[other] == Likelihood::Yes,
                _ => false,
            };
            for (&number, _) in args.iter().zip(args.iter().rev()).filter(|&(_, &other)| counts_with(other)) {
                // An unrolled loop tests `n - 1`.
                numbers.extend(match (&kernel[number].op, &kernel[number].args[..]) {
                    (Op::Binary { op: Binary::Add, .. }, &[x, by]) if kernel.constant(by).is_some() => [x],
                    _ => [number],
                });
            }
        }
        numbers
    }
}

fn is_mark(op: &Op) -> bool {
    matches!(op, Op::Builtin(builtin) if builtin.name == BUFFER_MARK)
}

fn sources(kernel: &Function, cfg: &Cfg) -> SecondaryMap<Value, Vec<Value>> {
    let stack = Stack::new(kernel);
    let mut sources = SecondaryMap::new();
    for &block in &cfg.order {
        for (index, value) in kernel[block].values().enumerate() {
            sources[value] = match (&kernel[value].op, &kernel[value].args[..]) {
                (Op::Param, _) => incoming(kernel, cfg, block).map(|(_, edge)| edge.args[index]).collect(),
                (Op::Load(_), &[pointer]) if kernel[value].ty == Ty::I64 => stack.stored_at(kernel, pointer),
                (Op::Select, &[_, a, b]) | (Op::Binary { op: Binary::Add, .. }, &[a, b]) => vec![a, b],
                (Op::Binary { op: Binary::Sub, .. }, &[from, _]) => vec![from],
                (_, &[x, _]) if crosses_window(kernel, value) => vec![x],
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
        likelihoods[param] = if is_given { Likelihood::Given } else { Likelihood::Perhaps };
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for value in cfg.order.iter().flat_map(|&block| kernel[block].values()) {
            let inst = &kernel[value];
            let inherited =
                sources[value].iter().map(|&source| likelihoods[source]).max().unwrap_or_default();
            let found = match (&inst.op, &inst.args[..]) {
                _ if inst.ty != Ty::I64 => Likelihood::No,
                (op, _) if is_mark(op) || origins.only(value).is_some() => Likelihood::Yes,
                (Op::Load(_), _) => inherited.max(Likelihood::Perhaps),
                // A distance, if both are addresses.
                (Op::Binary { op: Binary::Sub, .. }, &[_, taken])
                    if likelihoods[taken] >= Likelihood::Given =>
                {
                    Likelihood::Perhaps
                }
                _ => inherited,
            };
            changed |= found > likelihoods[value];
            likelihoods[value] = found.max(likelihoods[value]);
        }
    }
    likelihoods
}
