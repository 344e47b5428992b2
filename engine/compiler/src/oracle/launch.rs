//! Runs a kernel, whole or split, over a few work-groups. Its parameters are `out`, `in` and `n`.

use smallvec::smallvec;

use super::machine::{Event, Item, Lanes, Memory, Stop};
use crate::ir::{Function, Module, Query, Region, Space};
use crate::split::Split;

pub const LOCAL: [u64; 3] = [8, 2, 1];
pub const ITEMS: u64 = LOCAL[0] * LOCAL[1];
const GROUPS: u64 = 2;
/// Of `out` and of `in`.
const BUFFER_BYTES: u64 = 4096;
const N: u64 = 5;

pub struct Launch<'a> {
    module: &'a Module,
    memory: Memory,
    args: [Lanes; 3],
}

impl<'a> Launch<'a> {
    pub fn new(module: &'a Module) -> Self {
        let mut memory = Memory::default();
        let addresses: Vec<_> =
            module.globals.values().map(|global| memory.allocate(vec![0; global.size as usize])).collect();
        for (global, &start) in
            module.globals.values().zip(&addresses).filter(|(global, _)| global.space == Space::Constant)
        {
            memory.bytes(start, global.size).copy_from_slice(&global.bytes);
            for address in &global.addresses {
                let target = addresses[address.target.as_u32() as usize].wrapping_add_signed(address.offset);
                memory.bytes(start + address.at, 8).copy_from_slice(&target.to_le_bytes());
            }
        }
        let noise =
            (0..BUFFER_BYTES).map(|index| (index.pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8);
        let args = [memory.allocate(vec![0; BUFFER_BYTES as usize]), memory.allocate(noise.collect()), N];
        Self { module, memory, args: args.map(|arg| smallvec![arg]) }
    }

    pub fn with_n(mut self, n: i32) -> Self {
        self.args[2][0] = n.cast_unsigned().into();
        self
    }

    /// Gives `out`. `watch` also gets the number of the work-item in the whole launch.
    pub fn run(mut self, kernel: &'a Function, mut watch: impl FnMut(u64, Event)) -> Vec<u8> {
        for group in 0..GROUPS {
            let mut items = self.items(group);
            items.iter_mut().for_each(|item| item.call(kernel, &self.args));
            loop {
                let numbered = (group * ITEMS..).zip(&mut items);
                let stops = numbered
                    .map(|(number, item)| item.run(&mut self.memory, &mut |event| watch(number, event)));
                if agreed(stops) == Stop::Return {
                    break;
                }
            }
        }
        self.out()
    }

    /// Gives `out`, and checks that all items agree on each uniform slot.
    pub fn run_split(mut self, split: &'a Split) -> Vec<u8> {
        for group in 0..GROUPS {
            let mut items = self.items(group);
            let mut stop = Stop::Cut(Region::from_u32(0));
            while let Stop::Cut(region) = stop {
                stop = agreed(items.iter_mut().map(|item| {
                    item.call(&split.regions[region], &self.args);
                    item.run(&mut self.memory, &mut |_| {})
                }));
                for (slot, _) in split.slots.iter().filter(|(_, info)| info.uniform) {
                    agreed(items.iter().map(|item| (slot, item.slots.get(&slot))));
                }
            }
        }
        self.out()
    }

    fn items(&self, group: u64) -> Vec<Item<'a>> {
        let item = |number: u64| {
            let ids = move |query, dimension: usize| {
                let local = [number % LOCAL[0], number / LOCAL[0], 0][dimension];
                let (group, groups) = [(group, GROUPS), (0, 1), (0, 1)][dimension];
                match query {
                    Query::GlobalId => group * LOCAL[dimension] + local,
                    Query::LocalId => local,
                    Query::GroupId => group,
                    Query::GlobalSize => groups * LOCAL[dimension],
                    Query::LocalSize => LOCAL[dimension],
                    Query::NumGroups => groups,
                    Query::GlobalOffset => 0,
                    Query::WorkDim => 2,
                }
            };
            Item::new(self.module, Box::new(ids))
        };
        (0..ITEMS).map(item).collect()
    }

    fn out(mut self) -> Vec<u8> {
        self.memory.bytes(self.args[0][0], BUFFER_BYTES).to_vec()
    }
}

fn agreed<T: PartialEq + std::fmt::Debug>(answers: impl Iterator<Item = T>) -> T {
    let mut answers: Vec<_> = answers.collect();
    answers.dedup();
    assert_eq!(answers.len(), 1, "the items of a group disagree: {answers:?}");
    answers.remove(0)
}
