//! Where a value may point into one of several objects, makes the kernel keep a *tag* that says which.
//!
//! The address itself cannot say: one past the end of a buffer may be the start of the next. Tags follow their
//! values through block parameters and selects. An array that holds addresses gets a second half for them.
//! Tags that no stop needs are dead code.

use cranelift_entity::SecondaryMap;

use super::cells::{WORD, extent};
use super::{Addresses, NUMBER, Tag};
use crate::analysis::Cfg;
use crate::ir::{Binary, Cast, Elem, Function, Inst, Op, Ty, Value};
use crate::pass::edit::{Builder, rewrite};

pub struct Tags {
    /// An `i64`, for each value that has several origins.
    of: SecondaryMap<Value, Option<Value>>,
    /// Each tag as a constant in the entry block.
    constants: Vec<Value>,
    /// From a word in a private array to its tag.
    pub distance: u64,
}

impl Tags {
    pub fn add(kernel: &mut Function, addresses: &Addresses) -> Self {
        let cfg = Cfg::new(kernel);
        let mut constants = Vec::new();
        for tag in 0..=addresses.objects.len() as u64 {
            constants.push(kernel.create(Op::Const(tag), &[], Ty::I64, None));
        }
        let mut tags =
            Self { of: SecondaryMap::new(), constants, distance: widen_holders(kernel, addresses) };

        let is_mixed = |value: Value| addresses.origins(value).len() > 1 && !addresses.is_untraced(value);
        let mut tagged = SecondaryMap::<_, Vec<usize>>::new();
        for &block in &cfg.order {
            for (index, param) in kernel[block].params.clone().into_iter().enumerate() {
                if is_mixed(param) {
                    tags.of[param] = Some(kernel.add_param(block, Ty::I64));
                    tagged[block].push(index);
                }
            }
        }
        rewrite(kernel, |builder, value| {
            builder.keep(value);
            let inst = builder.function[value].clone();
            tags.mirror(builder, addresses, &inst);
            tags.of[value] = is_mixed(value).then(|| tags.derive(builder, addresses, &inst));
        });
        for &block in &cfg.order {
            for edge in kernel.blocks[block].end.edges_mut() {
                let more: Vec<_> =
                    tagged[edge.to].iter().map(|&at| tags.get(addresses, edge.args[at])).collect();
                edge.args.extend(more);
            }
        }
        kernel.blocks[cfg.order[0]].body.splice(0..0, tags.constants.iter().copied());
        tags.clear_holders(kernel, addresses);
        tags
    }

    /// The value that says which object `value` points into.
    pub fn get(&self, addresses: &Addresses, value: Value) -> Value {
        let only = addresses.targets(value).first().copied().unwrap_or(NUMBER);
        self.of[value].unwrap_or(self.constant(only))
    }

    pub fn constant(&self, tag: Tag) -> Value {
        self.constants[tag as usize]
    }

    fn derive(&self, builder: &mut Builder, addresses: &Addresses, inst: &Inst) -> Value {
        let tag = |index: usize| self.get(addresses, inst.args[index]);
        match inst.op {
            Op::Select => builder.select(inst.args[0], tag(1), tag(2)),
            // At most one term is an address, and the tag of a number is 0.
            Op::PtrAdd | Op::Binary { op: Binary::Add, .. } => builder.binary(Binary::Add, tag(0), tag(1)),
            Op::Binary { op: Binary::Sub, .. } => builder.binary(Binary::Sub, tag(0), tag(1)),
            Op::Load(_) => {
                let at = builder.advance(inst.args[0], self.distance);
                builder.load(at, Elem::I64)
            }
            Op::Cast(Cast::PtrToInt | Cast::IntToPtr) | Op::Binary { .. } => tag(0),
            _ => self.constant(NUMBER),
        }
    }

    /// Does to the tags in an array what the instruction does to its words.
    fn mirror(&self, builder: &mut Builder, addresses: &Addresses, inst: &Inst) {
        let (size, is_whole) = extent(builder.function, inst);
        if !is_whole || matches!(inst.op, Op::Load(_)) || !addresses.is_holder(inst.args[0]) {
            return;
        }
        let to = builder.advance(inst.args[0], self.distance);
        match inst.op {
            Op::Store(_) => builder.store(to, self.get(addresses, inst.args[1])),
            Op::CopyBytes { .. } if addresses.is_holder(inst.args[1]) => {
                let from = builder.advance(inst.args[1], self.distance);
                builder.emit(inst.op.clone(), &[to, from], Ty::VOID);
            }
            _ => clear(builder, to, size),
        }
    }

    fn clear_holders(&self, kernel: &mut Function, addresses: &Addresses) {
        let mut builder = Builder::new(kernel, kernel.entry);
        for array in holders(addresses) {
            let tags = builder.advance(array, self.distance);
            clear(&mut builder, tags, self.distance);
        }
    }
}

fn holders(addresses: &Addresses) -> impl Iterator<Item = Value> {
    addresses.holders.keys().filter_map(|&tag| addresses.definition(tag))
}

/// Gives all holders one size, so that a pointer finds its tag without knowing its array, and doubles it.
fn widen_holders(kernel: &mut Function, addresses: &Addresses) -> u64 {
    let size = |array: Value| if let Op::Alloca { size, .. } = kernel[array].op { size } else { 0 };
    let half = holders(addresses).map(size).max().unwrap_or(0).next_multiple_of(WORD);
    for array in holders(addresses) {
        if let Op::Alloca { size, align } = &mut kernel.insts[array].op {
            (*size, *align) = (2 * half, WORD.max(*align));
        }
    }
    half
}

fn clear(builder: &mut Builder, at: Value, size: u64) {
    let zero = builder.constant(0, Ty::scalar(Elem::I8));
    builder.emit(Op::SetBytes { size, align: WORD }, &[at, zero], Ty::VOID);
}
