//! Turns each block's instructions into lines of C. A value is a variable, or part of its only user.

use std::collections::HashMap;

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use super::memory::{Usage, scaled};
use super::preamble::Preamble;
use super::syntax::{CType, Expr};
use crate::CompileError;
use crate::analysis::{Cfg, incoming};
use crate::ir::{Block, Edge, Function, Module, Op, Place, Ty, Value};

/// A longer expression gets a variable.
const MAX_OPERAND_LENGTH: usize = 60;

pub struct Body<'f> {
    pub module: &'f Module,
    pub function: &'f Function,
    pub preamble: &'f mut Preamble,
    pub usage: Usage,
    pub exprs: SecondaryMap<Value, Expr>,
    /// Arrays in local and private memory, by name.
    pub arrays: HashMap<String, Expr>,
    pub array_declarations: Vec<String>,
    pub variables: Vec<(CType, Value)>,
    pub lines: SecondaryMap<Block, Vec<(String, Option<Place>)>>,
    block: Block,
    /// Of the instruction at hand.
    place: Option<Place>,
    uses: SecondaryMap<Value, u32>,
    /// The values whose use cannot hold their expression.
    pinned: EntitySet<Value>,
}

impl<'f> Body<'f> {
    pub fn new(module: &'f Module, function: &'f Function, cfg: &Cfg, preamble: &'f mut Preamble) -> Self {
        let (exprs, arrays, array_declarations, variables, lines, uses, pinned) = Default::default();
        let (usage, block) = (Usage::new(function, cfg), function.entry);
        let mut body = Self {
            module,
            function,
            preamble,
            usage,
            exprs,
            arrays,
            array_declarations,
            variables,
            lines,
            block,
            place: None,
            uses,
            pinned,
        };
        body.count_uses(cfg);
        body
    }

    /// The kernel's parameters already have their expressions.
    pub fn translate(&mut self, cfg: &Cfg) -> Result<(), CompileError> {
        let function = self.function;
        for &block in &cfg.order {
            self.block = block;
            for (index, &param) in
                function[block].params.iter().enumerate().filter(|_| block != function.entry)
            {
                let forward =
                    incoming(function, cfg, block).filter(|&(from, _)| !cfg.is_back_edge(from, block));
                let known: Vec<_> = forward.map(|(_, edge)| edge.args[index]).collect();
                let ty = self.common_type(function[param].ty, &known);
                self.declare(param, ty);
            }
            for &value in &function[block].body {
                if self.uses[value] > 0 || function[value].op.has_effect() {
                    self.instruction(value)?;
                }
            }
        }
        Ok(())
    }

    /// The assignments along an edge, which all read the values from before it.
    pub fn pass(&self, edge: &Edge) -> Vec<String> {
        let pairs = self.function[edge.to].params.iter().copied().zip(edge.args.iter().copied());
        let pairs: Vec<_> = pairs.filter(|(param, arg)| param != arg).collect();
        let (mut assigned, mut saved) = (EntitySet::new(), Vec::new());
        let mut lines = Vec::new();
        for (param, arg) in pairs {
            let ty = self.exprs[param].ty;
            let mut new = self.operand(arg, ty).text;
            if assigned.contains(arg) {
                saved.push(format!("{} = {new};", ty.declare(&format!("new_{param}"))));
                new = format!("new_{param}");
            }
            lines.push(format!("{param} = {new};"));
            assigned.insert(param);
        }
        if saved.is_empty() { lines } else { vec![format!("{{ {} {} }}", saved.join(" "), lines.join(" "))] }
    }

    pub fn operand(&self, value: Value, ty: CType) -> Expr {
        match self.function.constant(value) {
            Some(bits) => Expr::literal(bits, ty),
            None => self.exprs[value].clone().cast(ty),
        }
    }

    /// The value in its own width, and with this sign.
    pub fn signed(&self, value: Value, signed: bool) -> Expr {
        self.operand(value, CType::of(self.function[value].ty, signed))
    }

    /// A type for a value that may be any of `values`, and perhaps others.
    pub fn common_type(&mut self, ty: Ty, values: &[Value]) -> CType {
        let mut varying = values.iter().filter(|&&value| self.function.constant(value).is_none());
        match varying.next().map(|&value| self.exprs[value].ty) {
            Some(CType::Pointer(pointer)) => self.aliasing(pointer.space, pointer.to, pointer.to.size()),
            Some(known) => known,
            None => CType::of(ty, true),
        }
    }

    pub fn line(&mut self, line: String) {
        self.lines[self.block].push((line, self.place));
    }

    fn declare(&mut self, value: Value, ty: CType) {
        self.variables.push((self.preamble.mention(ty), value));
        self.exprs[value] = Expr::primary(value.to_string(), ty);
    }

    fn instruction(&mut self, value: Value) -> Result<(), CompileError> {
        let inst = &self.function[value];
        self.place = inst.place;
        self.preamble.mention(CType::of(inst.ty, false));
        let Some(expr) = self.expression(value)? else { return Ok(()) };
        let is_name = matches!(inst.op, Op::Const(_) | Op::Global(_) | Op::Alloca { .. });
        let is_short = self.uses[value] == 1 && expr.text.len() <= MAX_OPERAND_LENGTH;
        if is_name || inst.op.is_pure() && is_short && !self.pinned.contains(value) {
            self.exprs[value] = expr;
        } else if self.uses[value] == 0 {
            self.line(format!("{};", expr.text));
        } else {
            self.declare(value, expr.ty);
            self.line(format!("{value} = {};", expr.text));
        }
        Ok(())
    }

    /// `None` if the instruction has no value, and is written already.
    fn expression(&mut self, value: Value) -> Result<Option<Expr>, CompileError> {
        let inst = &self.function[value];
        let (ty, args) = (inst.ty, &inst.args[..]);
        let is_scalar = args.iter().chain([&value]).all(|&it| !self.function[it].ty.is_vector());
        Ok(Some(match (&inst.op, args) {
            (&Op::Const(bits), _) => Expr::literal(bits, CType::of(ty, true)),
            (&Op::Global(id), _) => self.global(id),
            (&Op::Alloca { size, align }, _) => self.private_array(value, size, align),
            (&Op::WorkItem(query, dimension), _) => self.query(query, dimension),
            (&Op::Unary(op), &[x]) if is_scalar => self.unary(op, x),
            (&Op::Binary { op, no_signed_wrap }, &[a, b]) if is_scalar => {
                self.binary(op, no_signed_wrap, a, b)
            }
            (Op::Fma, &[a, b, c]) => {
                Expr::call("fma", &[a, b, c].map(|x| self.signed(x, true)), CType::of(ty, true))
            }
            (&Op::Compare(op), &[a, b]) if is_scalar => self.compare(op, a, b),
            (&Op::Cast(cast), &[x]) if is_scalar => self.convert(cast, x, ty),
            (Op::Select, &[condition, a, b]) if is_scalar => {
                let ty = self.common_type(ty, &[a, b]);
                Expr::choice(&self.exprs[condition], &self.operand(a, ty), &self.operand(b, ty))
            }
            (Op::PtrAdd, &[pointer, bytes]) => self.add_to_pointer(pointer, bytes),
            (Op::Build, lanes) => self.build(lanes, ty),
            (&Op::Extract(lane), &[vector]) => self.extract(vector, lane),
            (&Op::Load(access), &[pointer]) => self.load(pointer, ty, access),
            (&Op::Atomic(op), [pointer, operands @ ..]) => self.atomic(op, *pointer, operands, ty),
            (Op::Peek, &[pointer]) => self.on_control_word("peek", pointer, None),
            (Op::Claim, &[pointer, value]) => self.on_control_word("claim", pointer, Some(value)),
            (Op::Builtin(builtin), _) => return self.builtin(builtin, value),
            (Op::Printf(format), _) => self.printf(format, args),
            _ => return self.effect(value).map(|()| None),
        }))
    }

    fn effect(&mut self, value: Value) -> Result<(), CompileError> {
        let inst = &self.function[value];
        match (&inst.op, &inst.args[..]) {
            (&Op::Store(access), &[pointer, value]) => self.store(pointer, value, access),
            (&Op::CopyBytes { size, align }, &[to, from]) => self.copy_bytes(to, from, size, align),
            (&Op::SetBytes { size, align }, &[to, byte]) => self.set_bytes(to, byte, size, align),
            (Op::Fence, _) => self.line("mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);".into()),
            (&Op::Barrier { global }, _) => self.barrier(global, inst.place),
            (Op::Mark, _) => {}
            _ => {
                return Err(CompileError::Internal(format!(
                    "`{value}: {} = {inst}` has no form in OpenCL C",
                    inst.ty
                )));
            }
        }
        Ok(())
    }

    /// Backwards, so that the uses of a value are known before its own operands count.
    fn count_uses(&mut self, cfg: &Cfg) {
        let (function, mut user) = (self.function, SecondaryMap::<Value, Option<Block>>::new());
        for &block in cfg.order.iter().rev() {
            for value in function[block].end.operands() {
                (self.uses[value], user[value]) = (self.uses[value] + 1, Some(block));
            }
            // An edge's assignments may overwrite what an expression reads.
            self.pinned.extend(function[block].end.edges().iter().flat_map(|edge| edge.args.iter().copied()));
            for &value in function[block].body.iter().rev() {
                let inst = &function[value];
                if self.uses[value] == 0 && !inst.op.has_effect() {
                    continue;
                }
                self.pinned.extend((user[value] != Some(block)).then_some(value));
                let args: SmallVec<[Value; 3]> = match (&inst.op, &inst.args[..]) {
                    (Op::PtrAdd, &[pointer, bytes]) => {
                        scaled(function, bytes).0.into_iter().chain([pointer]).collect()
                    }
                    _ => inst.args.clone(),
                };
                // An expression would become a branch in the arm of a choice, and be repeated in a copy.
                match inst.op {
                    Op::Select => self.pinned.extend(args[1..].iter().copied()),
                    Op::CopyBytes { .. } | Op::SetBytes { .. } => self.pinned.extend(args.iter().copied()),
                    _ => {}
                }
                for arg in args {
                    (self.uses[arg], user[arg]) = (self.uses[arg] + 1, Some(block));
                }
            }
        }
    }
}
