//! Where a kernel is cut, and which blocks lie between the cuts.

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};

use crate::ir::{Block, Edge, End, Function, Op, Place, Region};
use crate::pass::edit::rewrite;

/// The kernel is still whole: a cut is the only edge into the block where a region starts.
pub struct Cuts {
    pub regions: PrimaryMap<Region, Extent>,
    starting: SecondaryMap<Block, Option<Region>>,
}

pub struct Extent {
    pub start: Block,
    /// All that `start` reaches without a cut. A block may be in several regions.
    pub blocks: Vec<Block>,
    pub barrier: Option<Place>,
}

impl Cuts {
    /// Takes the barriers out. The entry block keeps only what all regions have: parameters and allocas.
    pub fn at_barriers(kernel: &mut Function) -> Self {
        let mut starts = Vec::new();
        let entry = kernel.entry;
        let (allocas, rest) =
            kernel[entry].body.iter().partition(|&&value| matches!(kernel[value].op, Op::Alloca { .. }));
        let first = kernel.add_block();
        kernel.blocks[first].body = rest;
        kernel.blocks[first].end =
            std::mem::replace(&mut kernel.blocks[entry].end, End::Jump(Edge::to(first)));
        kernel.blocks[entry].body = allocas;
        starts.push((first, None));

        rewrite(kernel, |builder, value| match builder.function[value].op {
            Op::Barrier { .. } => {
                let after = builder.function.add_block();
                builder.end(End::Jump(Edge::to(after)), after);
                starts.push((after, builder.place));
            }
            _ => builder.keep(value),
        });

        let mut cuts = Self { regions: PrimaryMap::new(), starting: SecondaryMap::new() };
        for (start, barrier) in starts {
            cuts.starting[start] = Some(cuts.regions.push(Extent { start, blocks: Vec::new(), barrier }));
        }
        for Extent { start, blocks, .. } in cuts.regions.values_mut() {
            let (mut pending, mut seen) = (vec![*start], EntitySet::new());
            while let Some(block) = pending.pop() {
                blocks.push(block);
                pending.extend(
                    kernel.successors(block).filter(|&to| cuts.starting[to].is_none() && seen.insert(to)),
                );
            }
        }
        cuts
    }

    /// The region that follows the block, if it ends at a cut.
    pub fn after(&self, kernel: &Function, block: Block) -> Option<Region> {
        kernel.successors(block).find_map(|to| self.starting[to])
    }
}
