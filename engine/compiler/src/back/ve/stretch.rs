//! Cuts a block into *stretches*: some scalar instructions, and then one loop over the lanes for the others.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Kernel;
use super::kinds::Kinds;
use crate::analysis::Cfg;
use crate::ir::{Access, Block, Function, Op, Value};

#[derive(Default)]
pub struct Stretch {
    pub scalars: Vec<Value>,
    pub lanes: Vec<Value>,
    /// The lanes must take turns, as for an atomic.
    pub is_serial: bool,
    reads: bool,
    writes: bool,
}

pub struct Stretches {
    /// The last of each block is never serial, and takes the lanes along the block's edges.
    pub of: SecondaryMap<Block, std::ops::Range<usize>>,
    pub all: Vec<Stretch>,
    /// The varying values that outlive their loop, and so need an array.
    pub lasting: EntitySet<Value>,
}

impl Stretches {
    pub fn new(kernel: &Kernel, region: &Function, cfg: &Cfg, kinds: &Kinds) -> Self {
        let mut this = Self { of: SecondaryMap::new(), all: Vec::new(), lasting: EntitySet::new() };
        let mut home = SecondaryMap::<Value, Option<usize>>::new();
        for &block in &cfg.order {
            let (start, mut open) = (this.all.len(), Stretch::default());
            for &value in &region[block].body {
                let Role { is_scalar, is_serial, reads, writes } = Role::of(kernel, region, kinds, value);
                let must_close = match is_scalar {
                    true => (reads || writes) && open.writes || writes && open.reads,
                    false => is_serial != open.is_serial && !open.lanes.is_empty(),
                };
                this.all.extend(must_close.then(|| std::mem::take(&mut open)));
                if is_scalar {
                    open.scalars.push(value);
                    continue;
                }
                (open.is_serial, open.reads, open.writes) =
                    (is_serial, open.reads || reads, open.writes || writes);
                open.lanes.push(value);
                home[value] = Some(this.all.len());
                this.note_uses(kinds, &home, region[value].args.iter().copied());
            }
            this.all.extend(open.is_serial.then(|| std::mem::take(&mut open)));
            this.note_uses(kinds, &home, region[block].end.operands());
            this.lasting
                .extend(region[block].params.iter().copied().filter(|&param| !kinds.is_scalar(param)));
            this.all.push(open);
            this.of[block] = start..this.all.len();
        }
        this
    }

    /// In the stretch that is open.
    fn note_uses(
        &mut self,
        kinds: &Kinds,
        home: &SecondaryMap<Value, Option<usize>>,
        uses: impl Iterator<Item = Value>,
    ) {
        let open = Some(self.all.len());
        self.lasting.extend(uses.filter(|&value| !kinds.is_scalar(value) && home[value] != open));
    }
}

struct Role {
    /// It is done once for all lanes.
    is_scalar: bool,
    is_serial: bool,
    reads: bool,
    writes: bool,
}

impl Role {
    fn of(kernel: &Kernel, region: &Function, kinds: &Kinds, value: Value) -> Self {
        let inst = &region[value];
        let is_uniform = |index: usize| kinds.stride(inst.args[index]) == Some(0);
        let (is_scalar, is_serial) = match inst.op {
            Op::Fence => (true, false),
            Op::Store(Access { volatile, .. }) => (is_uniform(0) && is_uniform(1), volatile || is_uniform(0)),
            Op::StoreSlot(slot) if kernel.split.slots[slot].uniform => (is_uniform(0), true),
            Op::Load(Access { volatile, .. }) => (kinds.is_scalar(value), volatile),
            ref op => {
                (kinds.is_scalar(value), matches!(op, Op::Atomic(_) | Op::Printf(_) | Op::Peek | Op::Claim))
            }
        };
        let writes = inst.op.has_effect() && !matches!(inst.op, Op::StoreSlot(_));
        Self { is_scalar, is_serial, reads: matches!(inst.op, Op::Load(_)), writes }
    }
}
