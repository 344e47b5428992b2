//! Control flow: follows the schedule, and moves lanes and the arguments of blocks along edges.

use cranelift_entity::SecondaryMap;

use super::mask::Mask;
use super::tile::{Lanes, Tile};
use crate::CompileError;
use crate::back::cpu::abi::Fault;
use crate::back::cpu::frame::status;
use crate::back::cpu::llvm::{Label, Unroll, Variable};
use crate::back::schedule::{Action, Schedule, Step};
use crate::ir::{Binary, Block, Edge, End, Value};

struct Flow<'a, 't> {
    tile: &'t mut Tile<'a>,
    schedule: &'t Schedule,
    /// The lanes that are work-items.
    everyone: Mask,
    gates: Vec<Gate>,
    /// What the waiting lanes have brought for each parameter.
    arguments: SecondaryMap<Value, Vec<Variable>>,
}

/// The way into a step.
struct Gate {
    /// Tests first whether there are lanes.
    test: Label,
    body: Label,
    /// The lanes that wait here. It is clear whenever none do, and absent if it could only be all of them.
    mask: Vec<Variable>,
}

impl Tile<'_> {
    pub fn run(&mut self) -> Result<(), CompileError> {
        let (schedule, function) = (self.plan.schedule(), self.function);
        let no_lanes = self.tiling.vector(self.group.target.mask()).constant(0);
        let gates = schedule.steps.iter().map(|step| {
            let parts = if step.waiting.is_empty() { 0 } else { self.tiling.parts() };
            let mask = (0..parts).map(|_| self.out.variable_from(no_lanes)).collect();
            Gate { test: self.out.label(), body: self.out.label(), mask }
        });
        let gates: Vec<_> = gates.collect();
        let mut arguments = SecondaryMap::new();
        for &param in self.plan.cfg.order[1..].iter().flat_map(|&block| &function[block].params) {
            arguments[param] = self.variables_for(param);
        }
        for (&param, &operand) in function.params().iter().zip(&self.group.frame.params) {
            self.define(param, vec![operand; self.rows.len()]);
        }
        self.out.jump(gates[0].body);
        let mut flow =
            Flow { everyone: self.mask.clone(), tile: self, schedule: &schedule, gates, arguments };
        schedule.steps.iter().enumerate().try_for_each(|(index, step)| flow.step(index, step))
    }
}

impl Flow<'_, '_> {
    fn step(&mut self, index: usize, step: &Step) -> Result<(), CompileError> {
        let Gate { test, body, .. } = self.gates[index];
        if step.is_skippable() {
            let skip = self.tile.out.label();
            self.tile.out.start(test);
            let waiting = self.waiting_at(index);
            let has_lanes = self.tile.out.any(&waiting.parts);
            self.tile.out.branch(has_lanes, body, skip);
            self.tile.out.start(skip);
            self.clear(index);
            self.go_on(step, &[]);
        }
        self.tile.out.start(body);
        self.tile.mask = self.waiting_at(index);
        match step.action {
            Action::Run(block) => {
                self.enter(block);
                self.clear(index);
                self.tile.instructions()?;
                self.leave(block, step);
            }
            Action::Repeat(header) => {
                let first = self.schedule.step_of(header);
                self.clear(index);
                self.admit(first, &self.tile.mask.clone(), false);
                let unroll = match self.tile.function[header].unroll {
                    Some(1) => Some(Unroll::Never),
                    // Where counts differ from item to item, a loop for the remainder is one more to mispredict.
                    _ => (self.tile.tiling.lanes == 1).then_some(Unroll::IfCounted),
                };
                self.tile.out.repeat(self.gates[first].body, unroll);
            }
            Action::Finish => {}
        }
        Ok(())
    }

    fn enter(&mut self, block: Block) {
        self.tile.block = block;
        for &param in
            self.tile.function[block].params.iter().filter(|&&param| !self.arguments[param].is_empty())
        {
            let lanes = self.tile.read(&self.arguments[param]);
            self.tile.define(param, lanes);
        }
    }

    fn leave(&mut self, block: Block, step: &Step) {
        let (mask, tile) = (self.tile.mask.clone(), &mut *self.tile);
        match &tile.function[block].end {
            End::Jump(edge) => self.send(block, step, &[(edge, mask)]),
            End::Branch { condition, edges } if tile.plan.shapes.is_divergent(block) => {
                let condition = tile.each_part(|tile, part| tile.packed(*condition, part));
                let [yes, no] = mask.split(tile.out, &condition);
                self.send(block, step, &[(&edges[0], yes), (&edges[1], no)]);
            }
            End::Branch { condition, edges } => {
                let (condition, labels) = (tile.scalar(*condition, 0), [tile.out.label(), tile.out.label()]);
                tile.out.branch(condition, labels[0], labels[1]);
                for (label, edge) in labels.into_iter().zip(edges) {
                    self.tile.out.start(label);
                    self.send(block, step, &[(edge, mask.clone())]);
                }
            }
            end => match super::exit(end) {
                Some(exit) => {
                    tile.group.take_exit(tile.out, exit);
                    self.go_on(step, &[self.schedule.finish()]);
                }
                None => tile.out.leave(status(Fault::Unreachable)),
            },
        }
    }

    /// Lets the lanes of each mask wait at the end of its edge.
    fn send(&mut self, from: Block, step: &Step, edges: &[(&Edge, Mask)]) {
        let mut targets = Vec::new();
        for (edge, mask) in edges {
            let target = self.schedule.target(from, edge.to);
            let has_company = step.waiting.contains(&target) || targets.contains(&target);
            self.admit(target, mask, has_company);
            for (&param, &arg) in self.tile.function[edge.to].params.iter().zip(&edge.args) {
                let plan = self.tile.plan;
                let blends = plan.stride(param).is_none() && (has_company || plan.survivors.contains(param));
                let lanes: Lanes = self.tile.lanes_like(arg, param);
                self.tile.write(&self.arguments[param], &lanes, blends.then_some(mask));
            }
            targets.push(target);
        }
        self.go_on(step, &targets);
    }

    fn go_on(&mut self, step: &Step, targets: &[usize]) {
        let (next, has_lanes) = step.next(targets).unwrap_or((self.schedule.finish(), true));
        let needs_test = !has_lanes && self.schedule.steps[next].is_skippable();
        self.tile.out.jump(if needs_test { self.gates[next].test } else { self.gates[next].body });
    }

    fn admit(&mut self, index: usize, mask: &Mask, has_company: bool) {
        let out = &mut *self.tile.out;
        for (&variable, mut lanes) in self.gates[index].mask.iter().zip(mask.packed.clone()) {
            if has_company {
                let others = out.get(variable);
                lanes = out.binary(Binary::Or, lanes, others);
            }
            out.set(variable, lanes);
        }
    }

    fn waiting_at(&mut self, index: usize) -> Mask {
        if self.gates[index].mask.is_empty() {
            return self.everyone.clone();
        }
        let packed = self.gates[index].mask.iter().map(|&variable| self.tile.out.get(variable)).collect();
        Mask::new(self.tile.out, packed)
    }

    /// Forgets what waited at a step, so that it holds no register until the step comes up again.
    fn clear(&mut self, index: usize) {
        let tile = &mut *self.tile;
        self.gates[index].mask.iter().for_each(|&variable| tile.out.set(variable, variable.ty.constant(0)));
        let Action::Run(block) = self.schedule.steps[index].action else { return };
        let params =
            tile.function[block].params.iter().filter(|&&param| !tile.plan.survivors.contains(param));
        for &variable in params.flat_map(|&param| &self.arguments[param]) {
            tile.out.set(variable, variable.ty.undefined());
        }
    }
}
