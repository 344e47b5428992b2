//! Scalar code for one work-item, which calls its runtime at each barrier.
//!
//! This is the oracle that split code is tested against, so it follows the IR word for word and uses no analysis.

use std::mem::offset_of;

use cranelift_entity::SecondaryMap;

use super::Body;
use super::abi::{Dispatch, Fault, Status};
use super::frame::{Frame, Position, coordinates, field, status};
use super::llvm::{Label, Operand, Reach, Type, Variable, Writer};
use crate::CompileError;
use crate::analysis::Cfg;
use crate::back::unexpected;
use crate::ir::{Block, Edge, End, Function, Inst, Op, Place, Value};

pub const HEAD: &str = "@clferry_item(i8* %dispatch, i64 %group, i64 %item, i8* %scratch, i8* %context)";

struct Item<'a> {
    out: &'a mut Writer,
    frame: &'a Frame<'a>,
    kernel: &'a Function,
    position: Position,
    values: SecondaryMap<Value, Option<Operand>>,
    params: SecondaryMap<Value, Option<Variable>>,
    labels: SecondaryMap<Block, Option<Label>>,
    barriers: Vec<Option<Place>>,
}

pub fn emit(out: &mut Writer, frame: &Frame<'_>, kernel: &Function) -> Result<Body, CompileError> {
    let position = Position {
        group: coordinates(out, Type::I64.argument("group"), frame.num_groups),
        local: coordinates(out, Type::I64.argument("item"), frame.local.map(|size| Type::I64.constant(size))),
    };
    let (values, params, labels, barriers) = Default::default();
    let mut item = Item { out, frame, kernel, position, values, params, labels, barriers };
    item.edge(kernel.entry, &frame.params);
    Cfg::new(kernel).order.into_iter().try_for_each(|block| item.block(block))?;
    Ok(Body { scratch_bytes: frame.scratch.bytes(), barriers: item.barriers, has_scalar_region: false })
}

impl Item<'_> {
    fn block(&mut self, block: Block) -> Result<(), CompileError> {
        let (label, data) = (self.label(block), &self.kernel[block]);
        self.out.start(label);
        for &param in &data.params {
            let variable = self.param(param);
            self.values[param] = Some(self.out.get(variable));
        }
        for &value in &data.body {
            self.values[value] = self.instruction(&self.kernel[value])?;
        }
        match &data.end {
            End::Jump(edge) => self.follow(edge),
            End::Branch { condition, edges } => {
                let labels = [self.out.label(), self.out.label()];
                self.out.branch(self.operand(*condition), labels[0], labels[1]);
                for (label, edge) in labels.into_iter().zip(edges) {
                    self.out.start(label);
                    self.follow(edge);
                }
            }
            End::Return(_) => self.out.leave(status(Status::OK)),
            End::Cut(_) | End::Unreachable => self.out.leave(status(Fault::Unreachable)),
        }
        Ok(())
    }

    fn instruction(&mut self, inst: &Inst) -> Result<Option<Operand>, CompileError> {
        let args: Vec<_> = inst.args.iter().map(|&arg| self.operand(arg)).collect();
        let pointer = || self.kernel[inst.args[0]].ty.elem;
        let out = &mut *self.out;
        match inst.op {
            Op::Global(id) => return Ok(Some(self.frame.address_of(id))),
            Op::WorkItem(query, at) => return Ok(Some(self.frame.query(out, query, at, &self.position))),
            Op::Alloca { size, align } => return Ok(Some(out.stack(size, align))),
            Op::Load(access) => {
                let reach = Reach::through(pointer(), access, inst.ty.elem);
                return Ok(Some(out.load(inst.ty.into(), args[0], reach)));
            }
            Op::Atomic(op) => return Ok(Some(out.atomic(op, args[0], &args[1..]))),
            Op::Peek => return Ok(Some(out.peek(args[0]))),
            Op::Claim => return Ok(Some(out.claim(args[0], args[1]))),
            Op::Host(index) => return Ok(self.frame.call_host(out, index, &args, inst.ty.into())),
            Op::Printf(ref text) => {
                let types: Vec<_> = args.iter().map(|arg| arg.ty.elem).collect();
                return Ok(self.frame.printf(out, self.frame.layout.format(text, &types)?, &args));
            }
            Op::Store(access) => {
                out.store(args[0], args[1], Reach::through(pointer(), access, args[1].ty.elem))
            }
            Op::Mark => {}
            Op::Fence => out.fence(),
            Op::Barrier { .. } => {
                let wait = field(out, Type::PTR, offset_of!(Dispatch, barrier));
                let index = Type::I32.constant(self.barriers.len() as u64);
                out.call(None, wait, &[Type::PTR.argument("context"), index]);
                self.barriers.push(inst.place);
            }
            ref op => return out.compute(op, &args, inst.ty.elem).map(Some).ok_or_else(|| unexpected(inst)),
        }
        Ok(None)
    }

    fn follow(&mut self, edge: &Edge) {
        let args: Vec<_> = edge.args.iter().map(|&arg| self.operand(arg)).collect();
        self.edge(edge.to, &args);
    }

    fn edge(&mut self, to: Block, args: &[Operand]) {
        for (&param, &arg) in self.kernel[to].params.iter().zip(args) {
            let variable = self.param(param);
            self.out.set(variable, arg);
        }
        let label = self.label(to);
        self.out.jump(label);
    }

    /// A definition comes before its uses in reverse postorder.
    fn operand(&self, value: Value) -> Operand {
        self.values[value].unwrap_or(Type::from(self.kernel[value].ty).undefined())
    }

    fn param(&mut self, param: Value) -> Variable {
        *self.params[param].get_or_insert_with(|| self.out.variable(self.kernel[param].ty.into()))
    }

    fn label(&mut self, block: Block) -> Label {
        *self.labels[block].get_or_insert_with(|| self.out.label())
    }
}
