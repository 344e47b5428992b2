//! Shorthand for writing branches and loops.

use super::Builder;
use crate::ir::{Binary, Block, Compare, Edge, End, Ty, Value};

impl Builder<'_> {
    /// Ends the block, and goes on in `next`.
    pub fn end(&mut self, end: End, next: Block) {
        self.function.blocks[self.block].end = end;
        self.block = next;
    }

    /// Ends the block for good.
    pub fn close(&mut self, end: End) {
        self.function.blocks[self.block].end = end;
    }

    /// Takes `edge` if the condition holds, and else goes on here.
    pub fn leave_if(&mut self, condition: Value, edge: Edge) {
        let next = self.function.add_block();
        self.end(End::Branch { condition, edges: [edge, Edge::to(next)] }, next);
    }

    /// Gives the block that is entered if the condition holds. The other way goes on here.
    pub fn fork(&mut self, condition: Value) -> Block {
        let taken = self.function.add_block();
        self.leave_if(condition, Edge::to(taken));
        taken
    }

    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let [taken, join] = [(); 2].map(|()| self.function.add_block());
        self.end(End::Branch { condition, edges: [taken, join].map(Edge::to) }, taken);
        then(self);
        self.end(End::Jump(Edge::to(join)), join);
    }

    /// `for (uint i = start; i < count; i += step)`, which drivers are told not to unroll.
    pub fn count(&mut self, start: Value, step: u64, count: u64, each: impl FnOnce(&mut Self, Value)) {
        let [header, body, after] = [(); 3].map(|()| self.function.add_block());
        self.function.blocks[header].unroll = Some(1);
        self.end(End::Jump(Edge { to: header, args: vec![start] }), header);
        let (index, count) = (self.function.add_param(header, Ty::I32), self.word(count));
        let condition = self.compare(Compare::ULt, index, count);
        self.end(End::Branch { condition, edges: [body, after].map(Edge::to) }, body);
        each(self, index);
        let next = self.with_constant(Binary::Add, index, step);
        self.end(End::Jump(Edge { to: header, args: vec![next] }), after);
    }
}
