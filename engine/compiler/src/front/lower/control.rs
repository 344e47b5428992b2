//! Blocks and the edges between them. Phis become block parameters, and a `switch` a chain of branches.

use std::collections::HashMap;

use super::body::Body;
use super::place::unroll_count;
use super::types::value_type;
use crate::front::llvm::{Instruction, Operand, Statement, Term};
use crate::front::{Result, refuse};
use crate::ir::{Block, Compare, Edge, End};

/// A walk from the entry, which meets each definition before its uses and leaves dead blocks out.
/// LLVM's blocks are known by their index.
struct Walk<'a> {
    indices: HashMap<&'a str, usize>,
    blocks: Vec<Option<Block>>,
    pending: Vec<(usize, Block)>,
    current: usize,
}

impl Walk<'_> {
    /// The entry block has a number, but no label that says so.
    fn index(&self, label: &str) -> usize {
        self.indices.get(label).copied().unwrap_or(0)
    }
}

impl<'a> Body<'_, '_, 'a> {
    pub fn translate(&mut self) -> Result<()> {
        let definition = self.definition;
        let (result, params) = definition.signature.as_ref().map_err(Clone::clone)?;
        self.function.result = value_type(result)?;
        for Operand { ty, term } in params.iter().map(|param| &param.operand) {
            let Term::Local(name) = term else { return refuse("a parameter without a name") };
            self.values.insert(name, self.function.add_param(self.block, value_type(ty)?));
        }
        let mut walk = Walk {
            indices: definition
                .blocks
                .iter()
                .enumerate()
                .map(|(index, block)| (block.label, index))
                .collect(),
            blocks: vec![None; definition.blocks.len()],
            pending: Vec::from_iter(definition.blocks.first().map(|_| (0, self.block))),
            current: 0,
        };
        while let Some(next) = walk.pending.pop() {
            (walk.current, self.block) = next;
            for statement in &definition.blocks[walk.current].statements {
                self.statement(statement, &mut walk)?;
            }
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement<'a>, walk: &mut Walk<'a>) -> Result<()> {
        self.place =
            statement.location.and_then(|location| self.context.places.of_statement(location)).or(self.place);
        let end = match statement.instruction.as_ref().map_err(Clone::clone)? {
            Instruction::Phi { .. } => return Ok(()),
            Instruction::Jump(target) => End::Jump(self.edge(target, walk)?),
            Instruction::Branch { condition, targets: [yes, no] } => End::Branch {
                condition: self.operand(condition)?,
                edges: [self.edge(yes, walk)?, self.edge(no, walk)?],
            },
            Instruction::Switch { value, default, cases } => self.switch(value, default, cases, walk)?,
            Instruction::Return(value) => {
                End::Return(value.as_ref().map(|value| self.operand(value)).transpose()?)
            }
            Instruction::Unreachable => End::Unreachable,
            instruction => {
                let value = self.instruction(instruction)?;
                self.values.extend(statement.result.zip(value));
                return Ok(());
            }
        };
        // The hints are on the edge that leads back, so to the older block.
        if let Some(hints) = statement.loop_hints
            && let Some(header) = end.edges().iter().map(|edge| edge.to).min()
        {
            self.function.blocks[header].unroll = unroll_count(&self.context.unit.metadata, hints);
        }
        self.function.blocks[self.block].end = end;
        Ok(())
    }

    fn switch(
        &mut self,
        value: &Operand<'a>,
        default: &str,
        cases: &[(Operand<'a>, &'a str)],
        walk: &mut Walk<'a>,
    ) -> Result<End> {
        let value = self.operand(value)?;
        for (case, target) in cases {
            let case = self.operand(case)?;
            let (condition, next) = (self.compare(Compare::Eq, value, case), self.function.add_block());
            let edges = [self.edge(target, walk)?, Edge::to(next)];
            self.function.blocks[self.block].end = End::Branch { condition, edges };
            self.block = next;
        }
        self.edge(default, walk).map(End::Jump)
    }

    fn edge(&mut self, label: &str, walk: &mut Walk<'a>) -> Result<Edge> {
        let (index, definition) = (walk.index(label), self.definition);
        if index == 0 {
            return refuse("a jump to nowhere");
        }
        let is_new = walk.blocks[index].is_none();
        let mut edge = Edge::to(*walk.blocks[index].get_or_insert_with(|| self.function.add_block()));
        if is_new {
            walk.pending.push((index, edge.to));
        }
        for statement in &definition.blocks[index].statements {
            let (Some(name), Ok(Instruction::Phi { ty, incoming })) =
                (statement.result, &statement.instruction)
            else {
                break;
            };
            if is_new {
                self.values.insert(name, self.function.add_param(edge.to, value_type(ty)?));
            }
            match incoming.iter().find(|(_, from)| walk.index(from) == walk.current) {
                Some((value, _)) => edge.args.push(self.operand(value)?),
                None => return refuse("a phi that lacks a predecessor"),
            }
        }
        Ok(edge)
    }
}
