//! Finds the addresses that come from outside the launch as integers, which is how PTX keeps all of them.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Addresses;
use crate::analysis::{Cfg, incoming};
use crate::ir::{Binary, Cast, Function, Op, Ty, Value};

impl Addresses {
    /// What goes into a pointer that is only ever a number. A product is an index, and not the address.
    pub(super) fn foreign_integers(&self, kernel: &Function, cfg: &Cfg) -> EntitySet<Value> {
        let (mut sources, mut pending) = (SecondaryMap::<Value, Vec<Value>>::new(), Vec::new());
        for &block in &cfg.order {
            for (index, value) in kernel[block].values().enumerate() {
                match kernel[value].op {
                    Op::Cast(Cast::IntToPtr) if self.is_number(value) => pending.push(kernel[value].args[0]),
                    Op::Param => {
                        sources[value].extend(incoming(kernel, cfg, block).map(|it| it.1.args[index]))
                    }
                    Op::Binary { .. } | Op::Select => sources[value].extend(&kernel[value].args),
                    _ => {}
                }
            }
        }
        let mut foreign = EntitySet::new();
        while let Some(value) = pending.pop() {
            let is_index = matches!(kernel[value].op, Op::Const(_) | Op::Binary { op: Binary::Mul, .. });
            if kernel[value].ty == Ty::I64 && !is_index && foreign.insert(value) {
                pending.extend(&sources[value]);
            }
        }
        foreign
    }
}
