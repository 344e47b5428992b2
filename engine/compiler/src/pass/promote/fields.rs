//! Divides each alloca into fields, so that every access covers whole fields.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Spot;
use crate::ir::{Elem, Value};

/// What the accesses to allocas show about their bytes.
#[derive(Default)]
pub struct Survey {
    scalars: BTreeSet<(Spot, Elem)>,
    /// Bytes that are copied or set, with no type.
    runs: BTreeMap<Value, Vec<Range<u64>>>,
    /// For each alloca, the bytes that are copied to or from another, and where they start there.
    twins: BTreeMap<Value, BTreeSet<(u64, u64, Spot)>>,
}

impl Survey {
    pub fn scalar(&mut self, spot: Spot, elem: Elem) {
        self.scalars.insert((spot, elem));
    }

    pub fn run(&mut self, spot: Spot, size: u64) {
        self.runs.entry(spot.alloca).or_default().push(spot.offset..spot.offset + size);
    }

    pub fn copy(&mut self, a: Spot, b: Spot, size: u64) {
        for (here, there) in [(a, b), (b, a)] {
            self.twins.entry(here.alloca).or_default().insert((here.offset, here.offset + size, there));
        }
    }

    /// Every byte that is accessed is in one field.
    pub fn into_fields(mut self) -> BTreeMap<Spot, Elem> {
        self.share_types();
        // At each offset where an access starts or ends, how the number of accesses changes.
        let mut edges = BTreeMap::<Spot, i32>::new();
        let scalars = self.scalars.iter().map(|&(spot, elem)| (spot, elem.bytes()));
        let runs = self.runs.iter().flat_map(|(&alloca, runs)| {
            runs.iter().map(move |run| (Spot { alloca, offset: run.start }, run.end - run.start))
        });
        for (start, size) in scalars.chain(runs) {
            *edges.entry(start).or_default() += 1;
            *edges.entry(start.plus(size)).or_default() -= 1;
        }
        let (mut fields, mut open) = (BTreeMap::new(), 0);
        for ((&start, change), end) in edges.iter().zip(edges.keys().skip(1)) {
            open += change;
            let mut spot = start;
            while open > 0 && spot < *end {
                let elem = self.field_at(spot, end.offset - spot.offset);
                fields.insert(spot, elem);
                spot = spot.plus(elem.bytes());
            }
        }
        fields
    }

    /// A struct that is only copied in and out takes the types of its copies, so that floats and pointers
    /// pass through it as what they are.
    fn share_types(&mut self) {
        let mut pending: Vec<_> = self.scalars.iter().copied().collect();
        while let Some((spot, elem)) = pending.pop() {
            for &(start, end, there) in self.twins.get(&spot.alloca).into_iter().flatten() {
                if start <= spot.offset && spot.offset + elem.bytes() <= end {
                    let twin = (there.plus(spot.offset - start), elem);
                    pending.extend(self.scalars.insert(twin).then_some(twin));
                }
            }
        }
    }

    /// A pointer before a float before an integer, of those that fill the room.
    fn field_at(&self, spot: Spot, room: u64) -> Elem {
        let here = self.scalars.range((spot, Elem::Bool)..).take_while(|&&(other, _)| other == spot);
        let typed = here.map(|&(_, elem)| elem).filter(|elem| elem.bytes() == room).last();
        typed.unwrap_or(Elem::int(1 << room.ilog2().min(spot.offset.trailing_zeros()).min(2)))
    }
}
