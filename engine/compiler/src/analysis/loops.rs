//! The loops of a reducible function, and how they nest.

use std::ops::Index;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use super::Cfg;
use crate::ir::{Block, Function};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

pub struct LoopData {
    /// The only block that is entered from outside.
    pub header: Block,
    pub parent: Option<Loop>,
    /// In reverse postorder, with those of inner loops.
    pub blocks: Vec<Block>,
    /// The edges that leave it, as `(from, to)`. One may leave several loops.
    pub exits: Vec<(Block, Block)>,
}

pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, Option<Loop>>,
}

impl Loops {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let mut this = Self { loops: PrimaryMap::new(), innermost: SecondaryMap::new() };
        cfg.order.iter().rev().for_each(|&header| this.discover(cfg, header));
        for &block in &cfg.order {
            for id in this.around(block).collect::<Vec<_>>() {
                let outside = function.successors(block).filter(|&to| !this.contains(id, to));
                let exits: Vec<_> = outside.map(|to| (block, to)).collect();
                this.loops[id].exits.extend(exits);
                this.loops[id].blocks.push(block);
            }
        }
        this
    }

    /// Inner loops come before those around them.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Loop, &LoopData)> {
        self.loops.iter()
    }

    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost[block].filter(|&id| self[id].header == block)
    }

    /// The loops that hold `block`, from the innermost outwards.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> + '_ {
        std::iter::successors(self.innermost[block], |&id| self[id].parent)
    }

    pub fn contains(&self, id: Loop, block: Block) -> bool {
        self.around(block).find(|&other| other >= id) == Some(id)
    }

    /// Walks backwards from the back edges of `header`, stepping over the inner loops, which are known.
    fn discover(&mut self, cfg: &Cfg, header: Block) {
        let latches = cfg.predecessors(header).iter().copied().filter(|&from| cfg.dominates(header, from));
        let mut pending: Vec<_> = latches.collect();
        if pending.is_empty() {
            return;
        }
        let id = self.loops.push(LoopData { header, parent: None, blocks: Vec::new(), exits: Vec::new() });
        self.innermost[header] = Some(id);
        while let Some(block) = pending.pop() {
            match self.around(block).last() {
                Some(outermost) if outermost == id => {}
                Some(inner) => {
                    self.loops[inner].parent = Some(id);
                    pending.extend(cfg.predecessors(self[inner].header));
                }
                None => {
                    self.innermost[block] = Some(id);
                    pending.extend(cfg.predecessors(block));
                }
            }
        }
    }
}

impl Index<Loop> for Loops {
    type Output = LoopData;

    fn index(&self, id: Loop) -> &LoopData {
        &self.loops[id]
    }
}
