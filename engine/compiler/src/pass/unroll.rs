//! Unrolls the short loops that count through a private array, so that the array can be promoted. Other
//! loops are left to the back end's compiler. A loop with a barrier or `#pragma unroll 1` is never copied.

use std::collections::HashMap;

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use super::edit::Copies;
use super::evaluate::evaluate;
use super::private::PrivateMemory;
use super::promote::LARGEST;
use super::ssa::Variables;
use super::trivial_params::the_only;
use crate::analysis::{Cfg, Loop, Loops, homes, incoming};
use crate::ir::{Binary, Block, End, Function, Op, Value};

/// The instructions that unrolling may add to a kernel, and to one loop.
pub const BUDGET: usize = 40_000;
const LARGEST_LOOP: usize = 8_000;
const MOST_TRIPS: usize = 80;

/// Peels off every iteration, and leaves it to folding to find that the loop itself is not reached. Inner
/// loops go first, and those around them wait for the next call. Says whether any was unrolled.
pub fn unroll_loops(function: &mut Function, budget: &mut usize) -> bool {
    let cfg = Cfg::new(function);
    let loops = Loops::new(function, &cfg);
    let wanted = counting_loops(function, &cfg, &loops);
    let (mut plans, mut waiting) = (Vec::new(), EntitySet::new());
    for (id, data) in
        loops.iter().filter(|&(id, data)| wanted.contains(id) && function[data.header].unroll != Some(1))
    {
        let values = || data.blocks.iter().flat_map(|&block| function[block].values());
        if waiting.contains(id) || values().any(|value| matches!(function[value].op, Op::Barrier { .. })) {
            continue;
        }
        let size = values().count() + data.blocks.len();
        if let Some(trips) =
            count_trips(function, &cfg, &loops, id, MOST_TRIPS.min(LARGEST_LOOP.min(*budget) / size))
        {
            *budget -= (trips + 1).saturating_mul(size).min(*budget);
            waiting.extend(loops.around(data.header));
            plans.push((id, trips + 1));
        }
    }
    if !plans.is_empty() {
        peel(function, &cfg, &loops, &plans);
    }
    !plans.is_empty()
}

/// The loops whose counters index an array that has no other indices than counters.
fn counting_loops(function: &Function, cfg: &Cfg, loops: &Loops) -> EntitySet<Loop> {
    let memory = PrivateMemory::new(function, cfg);
    // For a value that depends on constants and counters alone, the loops of those counters.
    let mut counters = SecondaryMap::<Value, Option<SmallVec<[Loop; 4]>>>::new();
    let (mut hopeless, mut indices) = (memory.pinned.clone(), Vec::new());
    for &block in &cfg.order {
        let depend = |counters: &SecondaryMap<_, Option<SmallVec<_>>>,
                      args: &mut dyn Iterator<Item = Value>| {
            let lists: Vec<_> = args.map(|arg| counters[arg].as_ref()).collect::<Option<_>>()?;
            let mut all: SmallVec<[Loop; 4]> = lists.into_iter().flatten().copied().collect();
            all.retain(|id| loops.contains(*id, block));
            all.sort();
            all.dedup();
            Some(all)
        };
        for (index, &param) in function[block].params.iter().enumerate() {
            let entries = incoming(function, cfg, block).filter(|&(from, _)| !cfg.is_back_edge(from, block));
            let start = the_only(entries.map(|(_, edge)| edge.args[index]));
            let outer = start.and_then(|start| depend(&counters, &mut [start].into_iter()));
            counters[param] = outer.map(|outer| outer.into_iter().chain(loops.headed_by(block)).collect());
        }
        for &value in &function[block].body {
            let inst = &function[value];
            if let Some(pointer) = memory.pointers[value].filter(|_| inst.op == Op::PtrAdd) {
                indices.push((pointer.alloca, inst.args[1]));
            } else if matches!(
                inst.op,
                Op::Const(_) | Op::Binary { .. } | Op::Cast(_) | Op::Compare(_) | Op::Select
            ) {
                counters[value] = depend(&counters, &mut inst.args.iter().copied());
            }
        }
    }
    let is_large = |alloca: Value| matches!(function[alloca].op, Op::Alloca { size, .. } if size > LARGEST);
    hopeless.extend(
        indices
            .iter()
            .filter(|&&(alloca, index)| counters[index].is_none() || is_large(alloca))
            .map(|&(alloca, _)| alloca),
    );
    let mut wanted = EntitySet::new();
    let useful = indices.iter().filter(|&&(alloca, _)| !hopeless.contains(alloca));
    wanted.extend(useful.flat_map(|&(_, index)| counters[index].iter().flatten().copied()));
    wanted
}

/// The most times that the loop goes round, if that is within `limit`. Runs it on what is constant.
fn count_trips(function: &Function, cfg: &Cfg, loops: &Loops, id: Loop, limit: usize) -> Option<usize> {
    let header = loops[id].header;
    let (back, entries): (Vec<_>, Vec<_>) =
        incoming(function, cfg, header).partition(|&(from, _)| cfg.is_back_edge(from, header));
    let mut known = Known { function, bits: HashMap::new() };
    for trips in 0..=limit {
        let edges = if trips == 0 { &entries } else { &back };
        let params = function[header].params.iter().enumerate().filter_map(|(index, &param)| {
            Some((param, known.get(the_only(edges.iter().map(|(_, edge)| edge.args[index]))?)?))
        });
        known.bits = params.collect();
        for &block in &loops[id].blocks {
            function[block].body.iter().for_each(|&value| known.learn(value));
            if let End::Branch { condition, edges } = &function[block].end
                && known
                    .get(*condition)
                    .is_some_and(|truth| !loops.contains(id, edges[usize::from(truth == 0)].to))
                && back.iter().all(|&(latch, _)| cfg.dominates(block, latch))
            {
                return Some(trips);
            }
        }
    }
    None
}

struct Known<'a> {
    function: &'a Function,
    bits: HashMap<Value, u64>,
}

impl Known<'_> {
    fn get(&self, value: Value) -> Option<u64> {
        self.function.constant(value).or_else(|| self.bits.get(&value).copied())
    }

    fn learn(&mut self, value: Value) {
        let inst = &self.function[value];
        let args: SmallVec<[u64; 3]> = inst.args.iter().filter_map(|&arg| self.get(arg)).collect();
        let bits = match (&inst.op, &args[..]) {
            // As in `i < 4 && !found`.
            (Op::Binary { op: Binary::And, .. }, [0]) => Some(0),
            (op, [_, ..]) if args.len() == inst.args.len() => {
                evaluate(op, &args, self.function[inst.args[0]].ty.elem, inst.ty.elem)
            }
            _ => None,
        };
        self.bits.extend(bits.map(|bits| (value, bits)));
    }
}

/// Puts so many copies of each loop's body before it. The loops are apart.
fn peel(function: &mut Function, cfg: &Cfg, loops: &Loops, plans: &[(Loop, usize)]) {
    let original = function.clone();
    let homes = homes(function, cfg);
    let mut leaving = SecondaryMap::<Loop, Vec<Value>>::new();
    for &block in &cfg.order {
        for value in function.operands(block) {
            let around = homes[value].into_iter().flat_map(|home| loops.around(home));
            around.take_while(|&id| !loops.contains(id, block)).for_each(|id| leaving[id].push(value));
        }
    }

    let mut variables = Variables::default();
    let (mut first, mut outside) = (HashMap::new(), Vec::new());
    for &(id, count) in plans {
        let (header, blocks) = (loops[id].header, &loops[id].blocks);
        leaving[id].iter().for_each(|&value| variables.assign(value, value));
        let mut next = header;
        for _ in 0..count {
            let mut copies = Copies::default();
            copies.copy_blocks(&original, blocks, function);
            leaving[id].iter().for_each(|&value| variables.assign(value, copies.value(value)));
            let start = copies.block(header);
            function.blocks[start].unroll = None;
            for &block in blocks {
                redirect(function, copies.block(block), |to| if to == start { next } else { to });
                outside.push((copies.block(block), block));
            }
            next = start;
        }
        first.insert(header, next);
    }
    // One loop may lead straight into the next, so the ways in are known only now.
    for (block, like) in outside.into_iter().chain(cfg.order.iter().map(|&block| (block, block))) {
        redirect(function, block, |to| {
            first.get(&to).copied().filter(|_| !cfg.is_back_edge(like, to)).unwrap_or(to)
        });
    }
    variables.resolve(function);
}

fn redirect(function: &mut Function, block: Block, to: impl Fn(Block) -> Block) {
    function.blocks[block].end.edges_mut().iter_mut().for_each(|edge| edge.to = to(edge.to));
}
