//! What a load from the stack may find. One array that is indexed keeps a whole frame in memory, and with it the
//! copies of parameters.

use std::collections::{HashMap, HashSet};

use crate::ir::{Function, Op, Space, Ty, Value};

/// Where a pointer points.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Spot {
    pub start: Value,
    pub offset: u64,
    /// Whether more is added, that is not constant.
    pub is_indexed: bool,
}

impl Spot {
    pub fn of(kernel: &Function, pointer: Value) -> Self {
        let mut spot = Self { start: pointer, offset: 0, is_indexed: false };
        while let (Op::PtrAdd, &[start, bytes]) = (&kernel[spot.start].op, &kernel[spot.start].args[..]) {
            spot.start = start;
            match kernel.constant(bytes) {
                Some(bytes) => spot.offset = spot.offset.wrapping_add(bytes),
                None => spot.is_indexed = true,
            }
        }
        spot
    }
}

/// Of 64-bit integers only.
#[derive(Default)]
pub struct Stack {
    stored: HashMap<Spot, Vec<Value>>,
    loaded: HashSet<Spot>,
}

impl Stack {
    /// The kernel is compact.
    pub fn new(kernel: &Function) -> Self {
        let mut this = Self::default();
        for inst in kernel.insts.values() {
            match (&inst.op, &inst.args[..]) {
                (_, &[pointer, ..]) if kernel[pointer].ty != Ty::ptr(Space::Private) => {}
                (Op::Store(_), &[pointer, value]) if kernel[value].ty == Ty::I64 => {
                    this.stored.entry(Spot::of(kernel, pointer)).or_default().push(value);
                }
                (Op::Load(_), &[pointer]) => this.loaded.extend([Spot::of(kernel, pointer)]),
                _ => {}
            }
        }
        this
    }

    /// An array is taken to go on as long as the stores do. What is also read without an index is left out, since
    /// it may be the next field, and that reading tells what it is.
    pub fn stored_at(&self, kernel: &Function, pointer: Value) -> Vec<Value> {
        let first = Spot::of(kernel, pointer);
        if !first.is_indexed {
            return self.stored.get(&first).cloned().unwrap_or_default();
        }
        let element =
            |index: u64| Spot { offset: first.offset.wrapping_add(8 * index), is_indexed: false, ..first };
        let elements = (0..).map(element).map_while(|spot| self.stored.get_key_value(&spot));
        elements
            .filter(|(spot, _)| !self.loaded.contains(spot))
            .flat_map(|(_, values)| values)
            .copied()
            .collect()
    }
}
