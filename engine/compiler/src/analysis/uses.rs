//! Where values are defined, and what flows into a block or a value.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Cfg;
use crate::ir::{Block, Edge, Function, Inst, Value};

/// All that the entry reaches, without the parameters of blocks.
pub fn instructions(function: &Function) -> impl Iterator<Item = &Inst> {
    let values = Cfg::new(function).order.into_iter().flat_map(|block| &function[block].body);
    values.map(|&value| &function[value])
}

/// The block that defines each value.
pub fn homes(function: &Function, cfg: &Cfg) -> SecondaryMap<Value, Option<Block>> {
    let mut homes = SecondaryMap::with_capacity(function.insts.len());
    for &block in &cfg.order {
        function[block].values().for_each(|value| homes[value] = Some(block));
    }
    homes
}

/// Each edge into `block`, with the block that it leaves.
pub fn incoming<'a>(
    function: &'a Function,
    cfg: &'a Cfg,
    block: Block,
) -> impl Iterator<Item = (Block, &'a Edge)> {
    cfg.predecessors(block).chunk_by(Block::eq).flat_map(move |same| {
        let edges = function[same[0]].end.edges().iter();
        edges.filter(move |edge| edge.to == block).map(|edge| (same[0], edge))
    })
}

/// Gives `visit` the values that `roots` are computed from, each once, and looks behind those that it accepts.
pub fn trace(
    function: &Function,
    cfg: &Cfg,
    homes: &SecondaryMap<Value, Option<Block>>,
    roots: impl IntoIterator<Item = Value>,
    mut visit: impl FnMut(Value) -> bool,
) {
    let (mut causes, mut seen) = (Vec::from_iter(roots), EntitySet::new());
    while let Some(value) = causes.pop() {
        let Some(home) = homes[value].filter(|_| seen.insert(value) && visit(value)) else { continue };
        causes.extend(&function[value].args);
        if let Some(index) = function[home].params.iter().position(|&param| param == value) {
            causes.extend(incoming(function, cfg, home).map(|(_, edge)| edge.args[index]));
        }
    }
}
