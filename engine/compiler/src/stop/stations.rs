//! Gathers the marks of a kernel into *stations*: the places where a work-group stops as a whole.
//!
//! A group enters a station together and leaves it together, and there is no barrier between. So work-items
//! can stop at different marks inside, and skip to a *vote* at its end, where they meet those that did not stop.

use std::collections::BTreeMap;

use cranelift_entity::EntitySet;

use super::convergence::{between, has_collective};
use super::outline::hoist;
use super::turnstile::turnstile;
use crate::analysis::{Cfg, PostDominators};
use crate::ir::{Block, Edge, End, Function, Op, Space, Ty, Value};
use crate::pass::edit::split_end;

/// Each brings barriers of its own, and PoCL's time to build doubles with every one under a condition.
const MOST_STATIONS: usize = 2;

/// Each of these blocks holds nothing but perhaps a `Mark`, and ends in a jump.
#[derive(Debug, Clone)]
pub enum Station {
    /// A mark that the group reaches together, and where it votes at once.
    Together(Block),
    /// Marks that work-items reach apart, after `door`. Without a vote, nothing of the group is shared, and each
    /// item simply ends where it stops.
    Apart { door: Block, marks: Vec<Block>, vote: Option<Block> },
}

impl Station {
    /// The blocks where a work-item may stand while its group is suspended. The vote is last.
    pub fn points(&self) -> Vec<Block> {
        match self {
            Self::Together(mark) => vec![*mark],
            Self::Apart { marks, vote, .. } => marks.iter().chain(vote).copied().collect(),
        }
    }
}

/// `kernel` is outlined and paced.
pub fn stations(kernel: &mut Function, convergent: &EntitySet<Block>) -> Vec<Station> {
    let cfg = Cfg::new(kernel);
    let is_mark = |&block: &Block| kernel[block].body.iter().any(|&value| kernel[value].op == Op::Mark);
    let marks: Vec<_> = cfg.order.iter().copied().filter(is_mark).collect();
    let (together, apart): (Vec<_>, Vec<_>) = marks.iter().partition(|&&mark| convergent.contains(mark));

    let bounded =
        enclose(kernel, &cfg, convergent, &apart).filter(|it| it.len() + together.len() <= MOST_STATIONS);
    let stations = if (!apart.is_empty() || bounded.is_none()) && !shares_anything(kernel, &cfg) {
        vec![Station::Apart { door: add_door(kernel, kernel.entry), marks, vote: None }]
    } else if let Some(bounded) = bounded {
        let apart = bounded.into_iter().map(|((from, to), marks)| bound(kernel, from, to, marks));
        together.into_iter().map(Station::Together).chain(apart).collect()
    } else {
        let (from, to) = turnstile(kernel, convergent);
        vec![bound(kernel, from, to, marks)]
    };
    hoist(kernel, &stations.iter().flat_map(Station::points).collect::<Vec<_>>(), convergent);
    stations
}

fn shares_anything(kernel: &Function, cfg: &Cfg) -> bool {
    cfg.order.iter().any(|&block| {
        let is_local = |value: Value| kernel[value].ty == Ty::ptr(Space::Local);
        has_collective(kernel, block) || kernel.operands(block).any(is_local)
    })
}

/// For each mark, the convergent blocks where work-items part before it and meet after it. `None` if a barrier
/// lies between any two such.
fn enclose(
    kernel: &Function,
    cfg: &Cfg,
    convergent: &EntitySet<Block>,
    marks: &[Block],
) -> Option<BTreeMap<(Block, Block), Vec<Block>>> {
    let below = PostDominators::new(kernel, cfg);
    let nearest = |start: Block, step: &dyn Fn(Block) -> Option<Block>| {
        std::iter::successors(step(start), |&block| step(block)).find(|&block| convergent.contains(block))
    };
    let mut enclosed = BTreeMap::<_, Vec<_>>::new();
    for &mark in marks {
        let from = nearest(mark, &|block| cfg.dominator(block))?;
        let to = nearest(from, &|block| below.post_dominator(block))?;
        let inside = between(kernel, from, Some(to));
        let is_plain = |&block: &Block| {
            !convergent.contains(block) && !has_collective(kernel, block) && cfg.dominates(from, block)
        };
        if !inside.contains(&mark) || !inside.iter().all(is_plain) {
            return None;
        }
        enclosed.entry((from, to)).or_default().push(mark);
    }
    Some(enclosed)
}

/// Puts a door at the end of `from`, and a vote on the ways from there into `to`.
fn bound(kernel: &mut Function, from: Block, to: Block, marks: Vec<Block>) -> Station {
    let door = add_door(kernel, from);
    let inside = between(kernel, door, Some(to));
    let vote = kernel.add_block();
    let params = kernel[to].params.clone();
    let args = params.into_iter().map(|param| kernel.add_param(vote, kernel[param].ty)).collect();
    kernel.blocks[vote].end = End::Jump(Edge { to, args });
    for block in inside {
        let edges = kernel.blocks[block].end.edges_mut().iter_mut();
        edges.filter(|edge| edge.to == to).for_each(|edge| edge.to = vote);
    }
    Station::Apart { door, marks, vote: Some(vote) }
}

fn add_door(kernel: &mut Function, after: Block) -> Block {
    let door = split_end(kernel, after);
    split_end(kernel, door);
    door
}
