//! What the ranks of a run must know of a kernel's accesses.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::addresses::{Addresses, Object, Touch, touches};
use super::retry::retries;
use crate::analysis::{Cfg, Loops};
use crate::ir::{Atomic, Function, Module, Op, Value};

/// How a kernel may use its memory, which decides what ranks owe each other around a launch.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// For each parameter, whether it reads that buffer, or uses what an atomic operation found there.
    pub loads: Vec<bool>,
    /// For each parameter, whether it replaces elements of that buffer, whatever they held.
    #[serde(default)]
    pub stores: Vec<bool>,
    /// For each parameter, whether it updates that buffer atomically, other than by an exchange.
    #[serde(default)]
    pub updates: Vec<bool>,
    /// For each parameter, whether it draws numbers from that buffer: it uses what an atomic sum, an exchange or a loop
    /// of comparing exchanges found.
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
            kernel.params().iter().map(reaches).collect()
        };
        let is_racy = |value: Value| match kernel[value].op {
            Op::Atomic(Atomic::Exchange | Atomic::CompareExchange) => true,
            Op::Atomic(_) => used.contains(&value),
            _ => false,
        };
        let loops = Loops::new(kernel, &cfg);
        let mut drawing = retries(kernel, &cfg, &loops);
        drawing.retain(|retry| retry.draws(kernel, &cfg, &loops));
        let is_update = |value: Value| matches!(kernel[value].op, Op::Atomic(it) if it != Atomic::Exchange);
        Self {
            loads: by_param(&|value, touch| match kernel[value].op {
                Op::Atomic(_) => used.contains(&value),
                Op::Builtin(_) => true,
                _ => !touch.writes,
            }),
            stores: by_param(&|value, touch| touch.writes && !is_update(value)),
            updates: by_param(&|value, _| is_update(value)),
            draws: by_param(&|value, _| match kernel[value].op {
                Op::Atomic(Atomic::Add | Atomic::Sub | Atomic::Exchange) => used.contains(&value),
                _ => drawing.iter().any(|retry| retry.exchange == value),
            }),
            is_racy: values().any(is_racy),
        }
    }
}
