//! The state of one function's translation, and its operands and instructions in general.

use std::collections::HashMap;

use cranelift_entity::EntitySet;

use super::Context;
use super::types::value_type;
use crate::front::llvm::{Definition, Instruction, Operand, Term};
use crate::front::{Result, refuse};
use crate::ir::{Access, Block, Function, Op, Place, Ty, Value};

pub struct Body<'c, 'u, 'a> {
    pub context: &'c mut Context<'u, 'a>,
    pub definition: &'u Definition<'a>,
    pub function: Function,
    /// Where instructions go, and the line that they come from.
    pub block: Block,
    pub place: Option<Place>,
    pub values: HashMap<&'a str, Value>,
    /// The zeros that stand for undefined values.
    pub undefined: EntitySet<Value>,
    /// For a vector with one lane replaced at a varying index: the old vector, the new lane and the index.
    pub insertions: HashMap<Value, [Value; 3]>,
}

impl<'c, 'u, 'a> Body<'c, 'u, 'a> {
    pub fn new(context: &'c mut Context<'u, 'a>, definition: &'u Definition<'a>) -> Self {
        let (function, place) = (Function::new("", Ty::VOID), context.places.of_function(definition.header));
        let (values, undefined, insertions) = Default::default();
        Self { context, definition, block: function.entry, function, place, values, undefined, insertions }
    }

    pub fn emit(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        self.function.append(self.block, op, args, ty, self.place)
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.function[value].ty
    }

    /// The low `bits` in every lane.
    pub fn constant(&mut self, bits: u64, ty: Ty) -> Value {
        let lane = self.emit(Op::Const(bits & ty.elem.mask()), &[], ty.lane());
        self.splat(lane, ty.lanes)
    }

    pub fn undefined(&mut self, ty: Ty) -> Value {
        let lane = self.constant(0, ty.lane());
        self.undefined.insert(lane);
        self.splat(lane, ty.lanes)
    }

    pub fn operands<'o>(&mut self, operands: impl IntoIterator<Item = &'o Operand<'a>>) -> Result<Vec<Value>>
    where
        'a: 'o,
    {
        operands.into_iter().map(|operand| self.operand(operand)).collect()
    }

    pub fn operand(&mut self, Operand { ty, term }: &Operand<'a>) -> Result<Value> {
        Ok(match term {
            Term::Local(name) => match self.values.get(name) {
                Some(&value) => value,
                None => return refuse("a value that is used before it is defined"),
            },
            Term::Global(name) => {
                let id = self.context.globals.import(name)?;
                self.emit(Op::Global(id), &[], Ty::ptr(self.context.globals.get(id).space))
            }
            Term::Bits(bits) => self.constant(*bits, value_type(ty)?),
            Term::Zero => self.constant(0, value_type(ty)?),
            Term::Undefined => self.undefined(value_type(ty)?),
            Term::Splat(lane) => {
                let lane = self.operand(lane)?;
                self.splat(lane, value_type(ty)?.lanes)
            }
            Term::Elements(lanes) => {
                let (ty, lanes) = (value_type(ty)?, self.operands(lanes)?);
                self.emit(Op::Build, &lanes, ty)
            }
            Term::Bytes(_) => return refuse("a string held in a register"),
            Term::Expression(expression) => match self.instruction(expression)? {
                Some(value) => value,
                None => return refuse("a constant without a value"),
            },
        })
    }

    /// Any instruction but those that begin or end a block. Gives its result, if it has one.
    pub fn instruction(&mut self, instruction: &Instruction<'a>) -> Result<Option<Value>> {
        Ok(Some(match instruction {
            Instruction::Alloca { ty, align } => self.alloca(self.context.unit.layouts.of(ty)?.size, *align),
            Instruction::Load { ty, pointer, align, volatile } => {
                let (ty, pointer) = (value_type(ty)?, self.operand(pointer)?);
                self.load(ty, pointer, Access { align: *align, volatile: *volatile })
            }
            Instruction::Store { value, pointer, align, volatile } => {
                value_type(&value.ty)?;
                let (value, pointer) = (self.operand(value)?, self.operand(pointer)?);
                self.store(pointer, value, Access { align: *align, volatile: *volatile })?;
                return Ok(None);
            }
            Instruction::ElementPointer { ty, pointer, indices } => {
                self.element_pointer(ty, pointer, indices)?
            }
            Instruction::Cast { opcode, value, to } => self.cast(opcode, value, to)?,
            Instruction::Compute { opcode, flags, operands } => self.compute(opcode, flags, operands)?,
            Instruction::Call { result, callee, arguments } => return self.call(result, callee, arguments),
            _ => return refuse("control flow in the middle of a block"),
        }))
    }
}
