//! What the ranks of a run must know of a kernel's accesses.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::addresses::{Addresses, Object, touches};
use crate::analysis::Cfg;
use crate::ir::{Atomic, Function, Module, Op, Value};

/// How a kernel may use its memory, which decides what ranks owe each other around a launch.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// For each parameter, whether it reads that buffer, other than to update it atomically.
    pub loads: Vec<bool>,
    /// For each parameter, whether it draws numbers from that buffer: it uses what an atomic sum or exchange found.
    pub draws: Vec<bool>,
    /// Whether what it writes may depend on the order of its work-items, beyond rounding.
    pub is_racy: bool,
}

impl Usage {
    pub(super) fn new(module: &Module, kernel: &Function) -> Self {
        let cfg = Cfg::new(kernel);
        let addresses = Addresses::new(module, kernel, &cfg);
        let values = || cfg.values(kernel);
        let used = HashSet::<Value>::from_iter(cfg.order.iter().flat_map(|&block| kernel.operands(block)));
        let by_param = |is_it: &dyn Fn(Value) -> bool| {
            let touched = values().filter(|&value| is_it(value)).flat_map(|value| touches(&kernel[value]));
            let pointers = Vec::from_iter(touched.map(|touch| touch.pointer));
            let reaches = |&param: &Value| {
                let tag = addresses.tag(Object::Value(param));
                tag.is_some_and(|tag| pointers.iter().any(|&it| addresses.may_reach(it, kernel[it].ty, tag)))
            };
            kernel.params().iter().map(reaches).collect()
        };
        let is_racy = |value: Value| match kernel[value].op {
            Op::Atomic(Atomic::Exchange | Atomic::CompareExchange) => true,
            Op::Atomic(_) => used.contains(&value),
            _ => false,
        };
        Self {
            loads: by_param(&|value| {
                matches!(kernel[value].op, Op::Load(_) | Op::CopyBytes { .. } | Op::Builtin(_))
            }),
            draws: by_param(&|value| {
                matches!(kernel[value].op, Op::Atomic(Atomic::Add | Atomic::Sub | Atomic::Exchange))
                    && used.contains(&value)
            }),
            is_racy: values().any(is_racy),
        }
    }
}
