//! Puts marks where a work-item passes one often enough to stop promptly, and too seldom to lose time.

mod strips;
#[cfg(test)]
mod tests;

use std::mem::take;

use cranelift_entity::{EntityRef, EntitySet};
use serde::{Deserialize, Serialize};

use self::strips::Strips;
use super::effort::induction::Induction;
use crate::analysis::{Cfg, LoopData, Loops, Shapes};
use crate::ir::{Binary, Block, Compare, Edge, End, Function, Op, Place, Ty, Value};
use crate::pass::edit::Builder;
use crate::pass::ssa::Variables;

/// The work between two marks, in units of about one simple instruction.
pub const STRIP: u64 = 1 << 14;

/// Where a kernel gets marks, and how seldom. Many launches share one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pacing(Vec<Interval>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Interval {
    /// The index of one of the author's marks, or if there are none, of a loop. They ascend.
    site: u32,
    log2_length: u8,
    in_strips: bool,
}

impl Pacing {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn push(&mut self, interval: Interval) {
        self.0.push(interval);
    }

    fn at(&self, site: usize) -> Option<Interval> {
        self.0.binary_search_by_key(&site, |interval| interval.site as usize).ok().map(|index| self.0[index])
    }
}

impl Interval {
    /// About a [`STRIP`] of iterations that each have this cost.
    pub(super) fn new(site: usize, cost: u64, in_strips: bool) -> Self {
        let log2_length = (STRIP * 3 / 2 / cost.max(1)).max(1).ilog2() as u8;
        Self { site: site as u32, log2_length, in_strips: in_strips && log2_length > 0 }
    }

    pub(super) fn length(self) -> u64 {
        1 << self.log2_length
    }
}

/// `pacing` comes from an estimate for this very kernel. Any launch gives the same results with it.
///
/// Each mark is then alone in a block that ends in a jump, which for a loop's mark leads to a loop's header.
/// `convergent` holds the blocks that all items of a group run together, and gets the new ones of which that is true.
pub fn pace(kernel: &mut Function, pacing: &Pacing, convergent: &mut EntitySet<Block>) {
    let (original, cfg) = (kernel.clone(), Cfg::new(kernel));
    let marks: Vec<_> = authors_marks(&original, &cfg).collect();
    let mut pacer = Pacer { kernel, convergent };
    if !marks.is_empty() {
        return pacer.thin_out(&marks, pacing);
    }
    let (loops, shapes) = (Loops::new(&original, &cfg), Shapes::new(&original, &cfg, |_| None));
    // Outer loops go first, while all their blocks are still those that `loops` knows.
    for (id, data) in loops.iter().rev() {
        let Some(interval) = pacing.at(id.index()) else { continue };
        let induction = Induction::new(&original, &cfg, &loops, id);
        let is_uniform = |strips: &Strips| shapes.is_uniform(strips.compare());
        let strips = Strips::new(&original, data, &induction, interval.length()).filter(|strips| {
            interval.in_strips && (!pacer.convergent.contains(data.header) || is_uniform(strips))
        });
        let place = place_of(&original, data);
        match strips {
            Some(strips) => strips.cut(&mut pacer, is_uniform(&strips), place),
            None => pacer.count_down(data, interval.length(), place),
        }
    }
}

pub(super) fn authors_marks<'a>(kernel: &'a Function, cfg: &'a Cfg) -> impl Iterator<Item = (Block, Value)> {
    let values =
        cfg.order.iter().flat_map(|&block| kernel[block].body.iter().map(move |&value| (block, value)));
    values.filter(|&(_, value)| kernel[value].op == Op::Mark)
}

/// That of its test, or else the first that it has.
fn place_of(kernel: &Function, data: &LoopData) -> Option<Place> {
    let test = match kernel[data.header].end {
        End::Branch { condition, .. } if data.exits.iter().any(|&(from, _)| from == data.header) => {
            Some(condition)
        }
        _ => None,
    };
    let body = data.blocks.iter().flat_map(|&block| kernel[block].body.iter().copied());
    test.into_iter().chain(body).find_map(|value| kernel[value].place)
}

struct Pacer<'a> {
    kernel: &'a mut Function,
    convergent: &'a mut EntitySet<Block>,
}

impl Pacer<'_> {
    /// Lets each of the author's marks count how often its work-item has come by.
    fn thin_out(&mut self, marks: &[(Block, Value)], pacing: &Pacing) {
        let mut variables = Variables::default();
        // Backwards, so that each mark is still in its block.
        for (site, &(block, mark)) in marks.iter().enumerate().rev() {
            let (rest, place) = (self.block_like(block), self.kernel[mark].place);
            let data = &mut self.kernel.blocks[block];
            let at = data.body.iter().position(|&value| value == mark).unwrap_or_default();
            (self.kernel.blocks[rest].body, self.kernel.blocks[rest].end) =
                (data.body.drain(at..).skip(1).collect(), take(&mut data.end));
            let stop = self.mark(block, Edge::to(rest), place);
            self.kernel.blocks[block].end = match pacing.at(site).map_or(1, Interval::length) {
                1 => End::Jump(stop),
                length => {
                    let count = self.kernel.create(Op::Param, &[], Ty::I32, None);
                    let mut builder = Builder { function: self.kernel, block, place };
                    let next = builder.with_constant(Binary::Sub, count, 1);
                    variables.assign(count, next);
                    let left = builder.with_constant(Binary::And, next, length - 1);
                    End::Branch { condition: is_not_zero(&mut builder, left), edges: [Edge::to(rest), stop] }
                }
            };
        }
        variables.resolve(self.kernel);
        let Function { blocks, insts, entry, .. } = self.kernel;
        blocks[*entry].body.sort_by_key(|&value| !matches!(insts[value].op, Op::Alloca { .. }));
    }

    /// Sends all back edges through a new latch, which takes the way past a mark once in `length` times.
    fn count_down(&mut self, data: &LoopData, length: u64, place: Option<Place>) {
        let latch = self.block_like(data.header);
        let (header, first) = self.move_header(data, Some(latch));
        let next = self.params_like(latch, header);
        let edge = |args: &[Value], count: Option<Value>| Edge {
            to: header,
            args: args.iter().copied().chain(count).collect(),
        };
        let full = (length > 1).then(|| Builder::new(self.kernel, data.header).constant(length, Ty::I32));
        self.kernel.blocks[data.header].end = End::Jump(edge(&first, full));
        let stop = self.mark(header, edge(&next, full), place);
        self.kernel.blocks[latch].end = if length > 1 {
            let count = self.kernel.add_param(header, Ty::I32);
            let mut builder = Builder { function: self.kernel, block: latch, place };
            let left = builder.with_constant(Binary::Sub, count, 1);
            End::Branch { condition: is_not_zero(&mut builder, left), edges: [edge(&next, Some(left)), stop] }
        } else {
            End::Jump(stop)
        };
    }

    /// Moves all that the header holds to a new block, and the back edges there too, or to `latch`. The old block
    /// keeps the ways into the loop. Gives the new block, and the old one's new parameters.
    fn move_header(&mut self, data: &LoopData, latch: Option<Block>) -> (Block, Vec<Value>) {
        let header = self.block_like(data.header);
        for &block in &data.blocks {
            let edges = self.kernel.blocks[block].end.edges_mut().iter_mut();
            edges.filter(|edge| edge.to == data.header).for_each(|edge| edge.to = latch.unwrap_or(header));
        }
        self.kernel.blocks[header] = take(&mut self.kernel.blocks[data.header]);
        (header, self.params_like(data.header, header))
    }

    fn params_like(&mut self, block: Block, like: Block) -> Vec<Value> {
        let params = self.kernel[like].params.clone();
        params.into_iter().map(|param| self.kernel.add_param(block, self.kernel[param].ty)).collect()
    }

    /// An edge to a new mark, from which the work-item goes `onward`.
    fn mark(&mut self, like: Block, onward: Edge, place: Option<Place>) -> Edge {
        let block = self.block_like(like);
        self.kernel.append(block, Op::Mark, &[], Ty::VOID, place);
        self.kernel.blocks[block].end = End::Jump(onward);
        Edge::to(block)
    }

    /// An empty one, which is convergent if `like` is.
    fn block_like(&mut self, like: Block) -> Block {
        let block = self.kernel.add_block();
        self.convergent.extend(self.convergent.contains(like).then_some(block));
        block
    }
}

fn is_not_zero(builder: &mut Builder, count: Value) -> Value {
    let zero = builder.word(0);
    builder.compare(Compare::Ne, count, zero)
}
