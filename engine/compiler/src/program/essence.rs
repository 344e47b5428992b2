//! What decides a kernel's behaviour, without names, lines, or anything that it does not reach.

use std::collections::HashMap;

use crate::ir::{Function, GlobalId, KernelParam, Module, Op, Space};
use crate::pass::edit::compact;

pub struct Essence {
    /// Only for comparing.
    pub code: Vec<u8>,
    pub local_memory_bytes: u64,
    pub private_memory_bytes: u64,
}

/// Numbers variables in the order in which they are met.
#[derive(Default)]
struct Met {
    order: Vec<GlobalId>,
    numbers: HashMap<GlobalId, usize>,
}

impl Essence {
    /// The kernel is normalized.
    pub(super) fn of(module: &Module, kernel: &Function) -> Self {
        let (mut kernel, mut met) = (kernel.clone(), Met::default());
        let mut this = Self { code: Vec::new(), local_memory_bytes: 0, private_memory_bytes: 0 };
        compact(&mut kernel);
        if let Some(info) = &kernel.kernel {
            this.add(info.required_group);
            for KernelParam { struct_size, is_restrict, .. } in &info.params {
                this.add((struct_size, is_restrict));
            }
        }
        for block in kernel.blocks.values() {
            this.add((&block.params, &block.body, &block.end));
        }
        for inst in kernel.insts.values() {
            match inst.op {
                Op::Global(id) => this.add(("global", met.number(id))),
                ref op => this.add((op, &inst.args, inst.ty)),
            }
            if let Op::Alloca { size, .. } = inst.op {
                this.private_memory_bytes = this.private_memory_bytes.saturating_add(size);
            }
        }
        let mut next = 0;
        while let Some(global) = met.order.get(next).map(|&id| &module.globals[id]) {
            let addresses = global.addresses.iter().map(|it| (it.at, met.number(it.target), it.offset));
            this.add((global.space, global.size, global.align, Vec::from_iter(addresses)));
            this.code.extend(&global.bytes);
            if global.space == Space::Local {
                this.local_memory_bytes = this.local_memory_bytes.saturating_add(global.size);
            }
            next += 1;
        }
        this
    }

    fn add(&mut self, fact: impl std::fmt::Debug) {
        self.code.extend(format!("{fact:?}\n").bytes());
    }
}

impl Met {
    fn number(&mut self, id: GlobalId) -> usize {
        *self.numbers.entry(id).or_insert_with(|| {
            self.order.push(id);
            self.order.len()
        })
    }
}
