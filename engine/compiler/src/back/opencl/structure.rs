//! Turns a reducible graph back into loops and conditionals.
//!
//! A block with one way in is written where that edge is taken. Any other waits until after the statement of
//! its dominator, or after the loops that it leaves, and is reached by falling through, `break` or `goto`.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::{Cfg, Loops};
use crate::ir::{Block, Edge, End, Function, Value};

/// Conditionals nest no deeper than this plus the logarithm of their number. Drivers give up at 256.
const COMFORTABLE_DEPTH: usize = 20;

pub enum Statement<'f> {
    /// The instructions of a block.
    Code(Block),
    /// The assignments to the parameters of an edge's target.
    Pass(&'f Edge),
    If {
        condition: Value,
        holds: bool,
        then: Vec<Statement<'f>>,
        otherwise: Vec<Statement<'f>>,
    },
    Loop {
        header: Block,
        body: Vec<Statement<'f>>,
    },
    Label(Label),
    Goto(Label),
    Break,
    Continue,
    Return,
}

#[derive(Clone, Copy)]
pub enum Label {
    Before(Block),
    /// The end of the body of this header's loop.
    Repeat(Block),
}

/// Where control goes without a `goto`.
#[derive(Clone, Copy, Default)]
struct Context {
    falling: Option<Block>,
    continuing: Option<Block>,
    breaking: Option<Block>,
    depth: usize,
}

struct Structurer<'f> {
    function: &'f Function,
    cfg: &'f Cfg,
    loops: Loops,
    /// The blocks that wait for the end of a block's statement, and of a header's loop. The first is last.
    after_block: SecondaryMap<Block, Vec<Block>>,
    after_loop: SecondaryMap<Block, Vec<Block>>,
    waiting: EntitySet<Block>,
    dominated: SecondaryMap<Block, usize>,
    jumped_to: EntitySet<Block>,
    repeated: EntitySet<Block>,
}

pub fn structure<'f>(function: &'f Function, cfg: &'f Cfg) -> Vec<Statement<'f>> {
    let (loops, (after_block, after_loop, waiting, dominated, jumped_to, repeated)) =
        (Loops::new(function, cfg), Default::default());
    let mut structurer =
        Structurer { function, cfg, loops, after_block, after_loop, waiting, dominated, jumped_to, repeated };
    cfg.order.iter().rev().for_each(|&block| structurer.place(block));
    structurer.sequence(Vec::new(), Some(function.entry), Context::default())
}

impl<'f> Structurer<'f> {
    /// Of the blocks that leave a loop, the latest follows it, and the others stay inside if they can.
    fn place(&mut self, block: Block) {
        let Some(dominator) = self.cfg.dominator(block) else { return };
        self.dominated[block] += 1;
        self.dominated[dominator] += self.dominated[block];
        let ways_in =
            self.cfg.predecessors(block).iter().filter(|&&from| !self.cfg.is_back_edge(from, block));
        let is_join = ways_in.count() > 1;
        let left = self.loops.around(dominator).take_while(|&id| !self.loops.contains(id, block)).last();
        match left.map(|id| self.loops[id].header) {
            Some(header) if is_join || self.after_loop[header].is_empty() => {
                self.after_loop[header].push(block)
            }
            None if is_join => self.after_block[dominator].push(block),
            _ => return,
        }
        self.waiting.insert(block);
    }

    /// Adds `start` and what it dominates to `out`.
    fn sequence(
        &mut self,
        mut out: Vec<Statement<'f>>,
        start: Option<Block>,
        outer: Context,
    ) -> Vec<Statement<'f>> {
        let (mut next, mut pending) = (start, Vec::new());
        while let Some(block) = next.or_else(|| pending.pop()) {
            let is_entered = outer.continuing == Some(block);
            if !is_entered && self.jumped_to.contains(block) {
                out.push(Statement::Label(Label::Before(block)));
            }
            let opens_loop = !is_entered && self.loops.headed_by(block).is_some();
            pending.extend(if opens_loop { &self.after_loop[block] } else { &self.after_block[block] });
            let context = Context { falling: pending.last().copied().or(outer.falling), ..outer };
            next = if opens_loop {
                out.push(self.whole_loop(block, context));
                None
            } else {
                out.push(Statement::Code(block));
                self.end(&mut out, block, context)
            };
        }
        out
    }

    fn whole_loop(&mut self, header: Block, outer: Context) -> Statement<'f> {
        let start = Some(header);
        let inner =
            Context { falling: start, continuing: start, breaking: outer.falling, depth: outer.depth + 1 };
        let mut body = self.sequence(Vec::new(), start, inner);
        body.extend(self.repeated.contains(header).then_some(Statement::Label(Label::Repeat(header))));
        Statement::Loop { header, body }
    }

    /// Gives the block to go on with at this depth, if any.
    fn end(&mut self, out: &mut Vec<Statement<'f>>, block: Block, context: Context) -> Option<Block> {
        let (condition, edges) = match &self.function[block].end {
            End::Jump(edge) => return self.take(out, block, edge, context),
            End::Branch { condition, edges } => (*condition, edges),
            End::Return(_) | End::Cut(_) | End::Unreachable => {
                out.push(Statement::Return);
                return None;
            }
        };
        // The lighter arm comes first. If it jumps away, the other needs no `else`.
        let holds = self.weight(block, &edges[0], context) <= self.weight(block, &edges[1], context);
        let (light, heavy) = (&edges[usize::from(!holds)], &edges[usize::from(holds)]);
        let inner = Context { depth: context.depth + 1, ..context };
        let falling = context.falling.filter(|_| context.depth < COMFORTABLE_DEPTH);
        let then = self.arm(block, light, Context { falling, ..inner });
        if falling.is_none() || then.last().is_some_and(Statement::is_jump) {
            out.push(Statement::If { condition, holds, then, otherwise: Vec::new() });
            return self.take(out, block, heavy, context);
        }
        let otherwise = self.arm(block, heavy, inner);
        out.push(if then.is_empty() || !holds && !otherwise.is_empty() {
            Statement::If { condition, holds: !holds, then: otherwise, otherwise: then }
        } else {
            Statement::If { condition, holds, then, otherwise }
        });
        None
    }

    fn is_written_in_place(&self, from: Block, to: Block) -> bool {
        !self.waiting.contains(to) && !self.cfg.is_back_edge(from, to)
    }

    fn weight(&self, from: Block, edge: &Edge, context: Context) -> usize {
        match self.is_written_in_place(from, edge.to) {
            true => 1 + self.dominated[edge.to],
            false => (context.falling == Some(edge.to)).into(),
        }
    }

    fn arm(&mut self, from: Block, edge: &'f Edge, context: Context) -> Vec<Statement<'f>> {
        let mut out = Vec::new();
        let start = self.take(&mut out, from, edge, context);
        self.sequence(out, start, context)
    }

    /// Gives the edge's target if it is to be written here.
    fn take(
        &mut self,
        out: &mut Vec<Statement<'f>>,
        from: Block,
        edge: &'f Edge,
        context: Context,
    ) -> Option<Block> {
        out.extend((edge.args != self.function[edge.to].params).then_some(Statement::Pass(edge)));
        match Some(edge.to) {
            to if self.is_written_in_place(from, edge.to) => return to,
            to if to == context.falling => {}
            to if to == context.continuing => out.push(Statement::Continue),
            to if to == context.breaking => out.push(Statement::Break),
            _ if self.cfg.is_back_edge(from, edge.to) => {
                self.repeated.insert(edge.to);
                out.push(Statement::Goto(Label::Repeat(edge.to)));
            }
            _ => {
                self.jumped_to.insert(edge.to);
                out.push(Statement::Goto(Label::Before(edge.to)));
            }
        }
        None
    }
}

impl Statement<'_> {
    fn is_jump(&self) -> bool {
        matches!(self, Self::Goto(_) | Self::Break | Self::Continue | Self::Return)
    }
}
