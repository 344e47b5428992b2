//! Gives each loop one way in. Where `goto` or a cut has made several, all of them lead to a new header, which
//! is told by a parameter where to go on. No block is copied, so a barrier stays one barrier.

use std::collections::{BTreeSet, HashMap};

use cranelift_entity::EntitySet;

use super::edit::Builder;
use super::ssa::Variables;
use crate::analysis::{Cfg, postorder};
use crate::ir::{Block, Compare, Edge, End, Function, Ty};

pub fn make_reducible(function: &mut Function) {
    let mut cfg = Cfg::new(function);
    let mut changed = false;
    // Outer loops first: a loop's inner loops are the cycles that remain without its header.
    let mut areas = if is_reducible(function, &cfg) { Vec::new() } else { vec![cfg.order.clone()] };
    while !areas.is_empty() {
        let cycles: Vec<_> = areas.drain(..).flat_map(|area| cycles_in(function, &cfg, &area)).collect();
        for mut cycle in cycles {
            let is_entry = |&block: &Block| cfg.predecessors(block).iter().any(|from| !cycle.contains(from));
            let entries: Vec<_> = cycle.iter().copied().filter(is_entry).collect();
            if let [header] = entries[..] {
                cycle.remove(&header);
            } else {
                add_header(function, &cfg, &entries);
                changed = true;
            }
            areas.push(cycle.into_iter().collect());
        }
        cfg = Cfg::new(function);
    }
    if changed {
        // Paths that are never taken now lead around some definitions.
        Variables::for_all(function, &cfg).resolve(function);
    }
}

fn is_reducible(function: &Function, cfg: &Cfg) -> bool {
    cfg.order.iter().all(|&from| {
        function.successors(from).all(|to| !cfg.is_back_edge(from, to) || cfg.dominates(to, from))
    })
}

/// The strongly connected sets of several blocks, by Kosaraju's method.
fn cycles_in(function: &Function, cfg: &Cfg, area: &[Block]) -> Vec<BTreeSet<Block>> {
    let mut unseen: BTreeSet<_> = area.iter().copied().collect();
    let is_inside = |block: &Block| unseen.contains(block);
    let finished = postorder(unseen.iter().copied(), |block| function.successors(block).filter(is_inside));
    let components = finished.into_iter().rev().map(|root| {
        let (mut component, mut pending) = (BTreeSet::new(), vec![root]);
        while let Some(block) = pending.pop() {
            if unseen.remove(&block) {
                component.insert(block);
                pending.extend(cfg.predecessors(block));
            }
        }
        component
    });
    components.filter(|component| component.len() > 1).collect()
}

/// The header takes the number of an entry, and then the parameters of all entries.
fn add_header(function: &mut Function, cfg: &Cfg, entries: &[Block]) {
    let header = function.add_block();
    let selector = function.add_param(header, Ty::I32);
    let (mut blanks, mut routes) = (Vec::new(), HashMap::new());
    let mut builder = Builder::new(function, header);
    for (number, &entry) in (0..).zip(entries) {
        let types: Vec<_> = builder.function[entry].params.iter().map(|&param| builder.ty(param)).collect();
        let mut constants = Builder::new(builder.function, cfg.order[0]);
        let number = constants.constant(number, Ty::I32);
        routes.insert(entry, (number, blanks.len()));
        blanks.extend(types.iter().map(|&ty| constants.constant(0, ty)));

        let edge = Edge {
            to: entry,
            args: types.iter().map(|&ty| builder.function.add_param(header, ty)).collect(),
        };
        if entries.last() == Some(&entry) {
            builder.end(End::Jump(edge), header);
        } else {
            let is_wanted = builder.compare(Compare::Eq, selector, number);
            builder.leave_if(is_wanted, edge);
        }
    }
    let mut sources = EntitySet::new();
    sources.extend(entries.iter().flat_map(|&entry| cfg.predecessors(entry)).copied());
    for from in sources.iter() {
        for edge in function.blocks[from].end.edges_mut() {
            if let Some(&(number, start)) = routes.get(&edge.to) {
                let args =
                    [&[number], &blanks[..start], &edge.args, &blanks[start + edge.args.len()..]].concat();
                *edge = Edge { to: header, args };
            }
        }
    }
}
