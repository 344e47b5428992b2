//! Finds the addresses that are read from memory as integers, which is how PTX keeps all of them.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{Addresses, NUMBER};
use crate::analysis::{Cfg, incoming, reached};
use crate::ir::{Binary, Cast, Function, Op, Ty, Value};

type Links = SecondaryMap<Value, Vec<Value>>;

impl Addresses {
    /// The loaded numbers that a pointer may be made of, and all else that is made of them.
    pub(super) fn foreign_integers(&self, kernel: &Function, cfg: &Cfg) -> EntitySet<Value> {
        let (mut sources, mut users, mut pointers) = (Links::new(), Links::new(), Vec::new());
        for &block in &cfg.order {
            let values = kernel[block].values().enumerate();
            for (index, value) in values.filter(|&(_, value)| self.origins[value].contains(&NUMBER)) {
                let inst = &kernel[value];
                pointers.extend((inst.op == Op::Cast(Cast::IntToPtr)).then(|| inst.args[0]));
                sources[value] = match inst.op {
                    _ if inst.ty != Ty::I64 => Vec::new(),
                    // That makes an index.
                    Op::Binary { op: Binary::Mul, .. } => Vec::new(),
                    Op::Binary { .. } | Op::Select => inst.args.to_vec(),
                    Op::Param => incoming(kernel, cfg, block).map(|(_, edge)| edge.args[index]).collect(),
                    _ => Vec::new(),
                };
                sources[value].iter().for_each(|&source| users[source].push(value));
            }
        }
        let is_loaded =
            |&value: &Value| matches!(kernel[value].op, Op::Load(_) | Op::Atomic(_)) && self.is_number(value);
        let made_of = reached(pointers, |value| sources[value].iter().copied());
        reached(made_of.iter().filter(is_loaded), |value| users[value].iter().copied())
    }
}
