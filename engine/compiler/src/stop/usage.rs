//! What the ranks of a run must know of a kernel's accesses.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::addresses::{Addresses, Object, Touch, touches};
use super::retry::{Retry, retries};
use crate::analysis::{Cfg, Loops};
use crate::ir::{Atomic, Function, Module, Op, Value};

/// How a kernel may use its memory, which decides what ranks owe each other around a launch.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// For each parameter, whether it reads that buffer, or uses what an atomic operation found there.
    pub loads: Vec<bool>,
    /// For each parameter, the fewest bytes that it replaces at once in that buffer, if it does.
    #[serde(default)]
    pub stores: Vec<Option<u64>>,
    /// For each parameter, whether it updates that buffer atomically, other than by an exchange.
    #[serde(default)]
    pub updates: Vec<bool>,
    /// For each parameter, whether it draws numbers from that buffer: it uses what an atomic sum or exchange found,
    /// other than to try again.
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
        let by_param = |is_it: &dyn Fn(Value, Touch) -> bool| {
            let wanted =
                |value| touches(&kernel[value]).into_iter().filter(move |&touch| is_it(value, touch));
            let pointers = Vec::from_iter(values().flat_map(wanted).map(|touch| touch.pointer));
            let reaches = |&param: &Value| {
                let tag = addresses.tag(Object::Value(param));
                tag.is_some_and(|tag| pointers.iter().any(|&it| addresses.may_reach(it, kernel[it].ty, tag)))
            };
            Vec::from_iter(kernel.params().iter().map(reaches))
        };
        let is_racy = |value: Value| match kernel[value].op {
            Op::Atomic(Atomic::Exchange | Atomic::CompareExchange) => true,
            Op::Atomic(_) => used.contains(&value),
            _ => false,
        };
        let loops = Loops::new(kernel, &cfg);
        let mut harmless = retries(kernel, &cfg, &loops);
        harmless.retain(Retry::keeps_to_itself);
        let is_update = |value: Value| matches!(kernel[value].op, Op::Atomic(it) if it != Atomic::Exchange);
        let width = |value: Value| match kernel[value].op {
            Op::Store(_) | Op::Atomic(_) => kernel[kernel[value].args[1]].ty.elem.bytes(),
            _ => 1,
        };
        let by_width = [1, 2, 4, 8].map(|bytes| {
            (bytes, by_param(&|value, touch| touch.writes && !is_update(value) && width(value) <= bytes))
        });
        Self {
            loads: by_param(&|value, touch| match kernel[value].op {
                Op::Atomic(_) => used.contains(&value),
                _ => !touch.writes,
            }),
            stores: (0..kernel.params().len())
                .map(|at| by_width.iter().find(|it| it.1[at]).map(|it| it.0))
                .collect(),
            updates: by_param(&|value, _| is_update(value)),
            draws: by_param(&|value, _| match kernel[value].op {
                Op::Atomic(Atomic::Add | Atomic::Sub | Atomic::Exchange) => used.contains(&value),
                Op::Atomic(Atomic::CompareExchange) => {
                    used.contains(&value) && harmless.iter().all(|retry| retry.exchange != value)
                }
                _ => false,
            }),
            is_racy: values().any(is_racy),
        }
    }
}
