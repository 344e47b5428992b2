//! What the ranks of a run must know of a kernel's accesses.

use std::collections::{BTreeSet, HashSet};

use cranelift_entity::SecondaryMap;
use serde::{Deserialize, Serialize};

use super::addresses::{Addresses, Object, Tag, Touch, touches};
use super::retry::{Retry, retries};
use crate::Scalar;
use crate::analysis::{Cfg, Loops, spread};
use crate::ir::{Atomic, Function, Module, Op, Value};

/// The most bytes that count as written at once.
const WIDEST: u64 = 8;

/// How a kernel may use its memory, which decides what ranks owe each other around a launch.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// For each parameter, whether it reads that buffer, or uses what an atomic operation found there.
    pub loads: Vec<bool>,
    /// For each parameter, all the ways in which it changes that buffer.
    #[serde(default)]
    pub changes: Vec<BTreeSet<Change>>,
    /// For each parameter, whether it draws numbers from that buffer: it uses what an atomic sum or exchange found,
    /// other than to try again.
    pub draws: Vec<bool>,
    /// For each parameter, whether it uses what another atomic change found there, as to tell if it came first.
    #[serde(default)]
    pub claims: Vec<bool>,
    /// Whether what it writes may depend on the order of its work-items, beyond rounding.
    pub is_racy: bool,
}

/// A way to write memory. All but the first two are atomic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Change {
    /// So many aligned bytes are replaced.
    Store(u64),
    /// They are replaced by something computed from the buffer, as by `+=` or a loop of compare-and-exchange.
    Rework(u64),
    /// Or subtraction. The type is unsigned.
    Add(Scalar),
    Min(Scalar),
    Max(Scalar),
    And,
    Or,
    Xor,
}

impl Usage {
    pub(super) fn new(module: &Module, kernel: &Function) -> Self {
        let cfg = Cfg::new(kernel);
        let addresses = Addresses::new(module, kernel, &cfg);
        let used = HashSet::<Value>::from_iter(cfg.operands(kernel));
        let touched = |value| touches(&kernel[value]).into_iter().map(move |touch| (value, touch));
        let accesses = Vec::from_iter(cfg.values(kernel).flat_map(touched));
        let through = |param: Value| {
            let (addresses, tag) = (&addresses, addresses.tag(Object::Value(param)));
            let reaches = move |at: Value| tag.is_some_and(|tag| addresses.may_reach(at, kernel[at].ty, tag));
            accesses.iter().copied().filter(move |(_, touch)| reaches(touch.pointer))
        };
        let by_param = |is_it: &dyn Fn(Value, Touch) -> bool| {
            let any = |&param: &Value| through(param).any(|(value, touch)| is_it(value, touch));
            Vec::from_iter(kernel.params().iter().map(any))
        };

        let sources = sources(kernel, &cfg, &addresses);
        let change = |(value, touch): (Value, Touch)| {
            let reworks = addresses.targets(touch.pointer).iter().any(|tag| sources[value].contains(tag));
            touch.writes.then(|| change_by(kernel, value, reworks, used.contains(&value)))?
        };
        let loops = Loops::new(kernel, &cfg);
        let mut harmless = retries(kernel, &cfg, &loops);
        harmless.retain(Retry::keeps_to_itself);
        let finding = |value: Value| match kernel[value].op {
            Op::Atomic(atomic) if used.contains(&value) => Some(atomic),
            _ => None,
        };
        let is_racy = |value: Value| {
            matches!(kernel[value].op, Op::Atomic(Atomic::Exchange | Atomic::CompareExchange))
                || finding(value).is_some()
        };
        Self {
            loads: by_param(&|value, touch| !touch.writes || finding(value).is_some()),
            changes: kernel.params().iter().map(|&it| through(it).filter_map(change).collect()).collect(),
            draws: by_param(&|value, _| match finding(value) {
                Some(Atomic::Add | Atomic::Sub | Atomic::Exchange) => true,
                Some(Atomic::CompareExchange) => harmless.iter().all(|retry| retry.exchange != value),
                _ => false,
            }),
            claims: by_param(&|value, touch| {
                let is_mute = matches!(change((value, touch)), None | Some(Change::Rework(_)));
                finding(value).is_some() && !is_mute
            }),
            is_racy: cfg.values(kernel).any(is_racy),
        }
    }
}

/// The objects whose contents each value is computed from. For a store, it is the value stored.
fn sources(kernel: &Function, cfg: &Cfg, addresses: &Addresses) -> SecondaryMap<Value, BTreeSet<Tag>> {
    let inherit = |sources: &mut SecondaryMap<Value, BTreeSet<Tag>>, value: Value| {
        let args = &kernel[value].args;
        match kernel[value].op {
            Op::Load(_) => addresses.targets(args[0]).into_iter().collect(),
            Op::Store(_) | Op::Atomic(Atomic::Exchange) => sources[args[1]].clone(),
            _ => args.iter().flat_map(|&arg| &sources[arg]).copied().collect(),
        }
    };
    let mut sources = SecondaryMap::new();
    while spread(kernel, cfg, &mut sources, |it| it, inherit) {}
    sources
}

/// `None` for an atomic operation that only looks.
fn change_by(kernel: &Function, value: Value, reworks: bool, is_used: bool) -> Option<Change> {
    let inst = &kernel[value];
    let bytes = match &inst.op {
        Op::Store(access) => kernel[inst.args[1]].ty.elem.bytes().min(access.align),
        Op::Atomic(_) => inst.ty.elem.bytes(),
        Op::CopyBytes { size, align } | Op::SetBytes { size, align } => {
            1 << (size | align | WIDEST).trailing_zeros()
        }
        Op::Builtin(builtin) => {
            let written = builtin.params.iter().filter(|it| it.pointer.is_some() && !it.is_const);
            written.map(|param| param.scalar.size()).min()?
        }
        _ => 1,
    };
    let replaced = |reworks| if reworks { Change::Rework(bytes) } else { Change::Store(bytes) };
    let Op::Atomic(atomic) = inst.op else { return Some(replaced(reworks)) };
    let [signed, unsigned] =
        if bytes == 8 { [Scalar::Long, Scalar::Ulong] } else { [Scalar::Int, Scalar::Uint] };
    Some(match atomic {
        Atomic::Add | Atomic::Sub | Atomic::Or | Atomic::Xor if kernel.constant(inst.args[1]) == Some(0) => {
            return None;
        }
        Atomic::Exchange => replaced(reworks),
        Atomic::CompareExchange => replaced(reworks || is_used),
        Atomic::Add | Atomic::Sub => Change::Add(unsigned),
        Atomic::SMin => Change::Min(signed),
        Atomic::UMin => Change::Min(unsigned),
        Atomic::SMax => Change::Max(signed),
        Atomic::UMax => Change::Max(unsigned),
        Atomic::And => Change::And,
        Atomic::Or => Change::Or,
        Atomic::Xor => Change::Xor,
    })
}
