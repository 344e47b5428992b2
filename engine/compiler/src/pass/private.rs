//! Follows the pointers into each alloca.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::Cfg;
use crate::ir::{Function, Inst, Op, Value};

#[derive(Clone, Copy)]
pub struct Pointer {
    pub alloca: Value,
    /// If it is constant.
    pub offset: Option<u64>,
}

pub struct PrivateMemory {
    pub pointers: SecondaryMap<Value, Option<Pointer>>,
    /// Allocas that must be in memory: their address is used for more than plain accesses, or one of those
    /// lies outside them.
    pub pinned: EntitySet<Value>,
    /// Allocas with an offset that is not constant.
    pub indexed: EntitySet<Value>,
}

impl PrivateMemory {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let (pointers, pinned, indexed) = Default::default();
        let mut memory = Self { pointers, pinned, indexed };
        for &block in &cfg.order {
            function[block].body.iter().for_each(|&value| memory.follow(function, value));
            let passed_on = function[block].end.operands().filter_map(|value| memory.pointers[value]);
            memory.pinned.extend(passed_on.map(|pointer| pointer.alloca));
        }
        memory
    }

    fn follow(&mut self, function: &Function, value: Value) {
        let inst = &function[value];
        if let Op::Alloca { .. } = inst.op {
            self.pointers[value] = Some(Pointer { alloca: value, offset: Some(0) });
        }
        for (index, &arg) in inst.args.iter().enumerate() {
            let Some(Pointer { alloca, offset }) = self.pointers[arg] else { continue };
            if inst.op == Op::PtrAdd {
                let offset = offset.zip(function.constant(inst.args[1])).map(|(a, b)| a.wrapping_add(b));
                self.pointers[value] = Some(Pointer { alloca, offset });
                self.indexed.extend(offset.is_none().then_some(alloca));
            } else {
                let end = bytes_accessed(function, inst, index)
                    .and_then(|bytes| offset.unwrap_or(0).checked_add(bytes));
                if !matches!((end, &function[alloca].op), (Some(end), &Op::Alloca { size, .. }) if end <= size)
                {
                    self.pinned.insert(alloca);
                }
            }
        }
    }
}

/// How many bytes the instruction reads or writes at this operand, if that is all that it does with it.
fn bytes_accessed(function: &Function, inst: &Inst, operand: usize) -> Option<u64> {
    match (&inst.op, operand) {
        (Op::Load(access), 0) if !access.volatile => Some(inst.ty.bytes()),
        (Op::Store(access), 0) if !access.volatile => Some(function[inst.args[1]].ty.bytes()),
        (Op::CopyBytes { size, .. } | Op::SetBytes { size, .. }, _) => Some(*size),
        _ => None,
    }
}
