//! How much work a launch asks of one work-item, and so which loops need a place to stop.

mod bound;
mod cost;
mod graph;
pub mod induction;
pub mod polynomial;
mod range;
#[cfg(test)]
mod tests;
mod translate;

use cranelift_entity::EntityRef;
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use self::graph::{Graph, Id};
use self::induction::Induction;
use self::translate::Translator;
use super::pace::{Interval, Pacing, STRIP, authors_marks};
use crate::analysis::{Cfg, Loop, Loops};
use crate::ir::Function;

/// All that an estimate needs to know of a kernel.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Effort {
    graph: Graph,
    /// The kernel's loops in the order of [`Loops`], and then the kernel itself, as a loop that runs once.
    nests: Vec<Nest>,
    /// The nest of each of the author's marks.
    marks: Vec<usize>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Nest {
    parent: usize,
    /// The cost of its blocks, without those of inner loops.
    own: u64,
    /// The cost of its header, which runs once more than the rest.
    header: u64,
    iterations: Option<Id>,
    /// The passes of the test at which it can be cut into strips.
    strip_test: Option<Id>,
}

/// What is known of one launch.
#[derive(Debug, Clone, Copy)]
pub struct Facts<'a> {
    /// The bytes of each parameter that is passed by value. Empty for a pointer.
    pub args: &'a [&'a [u8]],
    pub dimensions: u8,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: [u64; 3],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Estimate {
    /// No work-item costs more, in units of about one simple instruction. `None` if a loop has no bound, or only
    /// the billions that the type of its limit allows.
    pub work: Option<u64>,
    pub pacing: Pacing,
    /// About how many marks a work-item passes in all.
    pub marks: Option<u64>,
}

impl Estimate {
    /// The work, if no work-item needs a mark. An author's marks in a brief launch are not needed.
    pub fn short_work(&self) -> Option<u64> {
        self.work.filter(|&work| self.pacing.is_empty() || work <= 2 * STRIP)
    }
}

/// A nest on one launch.
#[derive(Clone, Copy, Default)]
struct Tally {
    iterations: Option<u64>,
    /// The cost of one iteration, with all of its inner loops.
    whole: Option<u64>,
    /// The same, where a loop with marks counts only for what it may do after its last.
    between_marks: u64,
    is_marked: bool,
    has_marked_loops: bool,
    /// How often it goes round, in all iterations of the loops around it.
    total_iterations: Option<u64>,
}

impl Effort {
    /// `kernel` is normalized.
    pub fn new(kernel: &Function) -> Self {
        let cfg = Cfg::new(kernel);
        let loops = Loops::new(kernel, &cfg);
        let root = loops.iter().count();
        let index = |id: Option<Loop>| id.map_or(root, Loop::index);
        let (mut nests, mut translator) = (vec![Nest::default(); root + 1], Translator::new(kernel, &cfg));
        for (id, data) in loops.iter().rev() {
            let induction = Induction::new(kernel, &cfg, &loops, id);
            let (iterations, passes) = translator.iterations(&induction);
            nests[id.index()] = Nest {
                parent: index(data.parent),
                own: 0,
                header: cost::of_block(kernel, data.header),
                iterations: Some(iterations),
                strip_test: induction.test_for_strips(kernel).map(|test| passes[test]),
            };
        }
        for &block in &cfg.order {
            let nest = &mut nests[index(loops.innermost(block))];
            nest.own = nest.own.saturating_add(cost::of_block(kernel, block));
        }
        let marks = authors_marks(kernel, &cfg).map(|(block, _)| index(loops.innermost(block))).collect();
        Self { graph: translator.graph, nests, marks }
    }

    pub fn estimate(&self, launch: &Facts) -> Estimate {
        let (ranges, root) = (self.graph.evaluate(launch), self.nests.len() - 1);
        let mut tallies: SmallVec<[Tally; 8]> = smallvec![Tally::default(); root + 1];
        for (tally, nest) in tallies.iter_mut().zip(&self.nests) {
            tally.iterations = nest.iterations.map_or(Some(1), |count| ranges.most(count));
            (tally.whole, tally.between_marks) = (Some(nest.own), nest.own);
        }
        self.marks.iter().for_each(|&nest| tallies[nest].is_marked = true);
        (0..root).for_each(|index| self.add_to_parent(index, &mut tallies));
        tallies[root].total_iterations = Some(1);
        for (index, nest) in self.nests[..root].iter().enumerate().rev() {
            tallies[index].total_iterations =
                product(tallies[nest.parent].total_iterations, tallies[index].iterations);
        }

        let mut estimate = Estimate { work: tallies[root].whole, pacing: Pacing::default(), marks: Some(0) };
        let mut add = |interval: Interval, passes: Option<u64>| {
            estimate.marks = sum(estimate.marks, passes.map(|passes| passes / interval.length()));
            estimate.pacing.push(interval);
        };
        for (index, &nest) in self.marks.iter().enumerate() {
            let cost = if nest == root { STRIP } else { tallies[nest].between_marks };
            add(Interval::new(index, cost, false), tallies[nest].total_iterations);
        }
        for (index, (nest, tally)) in self.nests[..root].iter().zip(&tallies).enumerate() {
            if self.marks.is_empty() && tally.is_marked && tally.total_iterations != Some(0) {
                let bound = nest.strip_test.and_then(|test| self.graph.bound(test));
                let interval = Interval::new(
                    index,
                    tally.between_marks,
                    bound.is_some_and(|bound| bound.approaches(&ranges)),
                );
                // Each time that the loop is entered, it counts afresh.
                let in_whole_intervals = tally.iterations.map(|count| count - count % interval.length());
                add(interval, product(tallies[nest.parent].total_iterations, in_whole_intervals));
            }
        }
        estimate
    }

    pub fn has_loops(&self) -> bool {
        self.nests.len() > 1
    }

    /// A mark in every iteration of every loop, or each of the author's every time.
    pub fn everywhere(&self) -> Pacing {
        let mut pacing = Pacing::default();
        let sites = if self.marks.is_empty() { self.nests.len() - 1 } else { self.marks.len() };
        (0..sites).for_each(|site| pacing.push(Interval::new(site, u64::MAX, false)));
        pacing
    }

    /// The loops inside it have been added to it.
    fn add_to_parent(&self, index: usize, tallies: &mut [Tally]) {
        let (nest, tally) = (&self.nests[index], &mut tallies[index]);
        let cost = sum(product(tally.iterations, tally.whole), Some(nest.header));
        tally.is_marked |= match self.marks.is_empty() {
            true => cost.is_none_or(|cost| cost > 2 * STRIP),
            false => tally.has_marked_loops,
        };
        let (is_marked, share) = match (tally.is_marked, tally.has_marked_loops) {
            (false, _) => (false, cost.unwrap_or(u64::MAX)),
            (true, false) => (true, STRIP / 32),
            (true, true) => (true, STRIP / 4),
        };
        let parent = &mut tallies[nest.parent];
        parent.whole = sum(parent.whole, cost);
        parent.between_marks = parent.between_marks.saturating_add(share);
        parent.has_marked_loops |= is_marked;
    }
}

fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    Some(a?.saturating_add(b?))
}

/// What never runs needs no bound.
fn product(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    if a == Some(0) || b == Some(0) { Some(0) } else { Some(a?.saturating_mul(b?)) }
}
