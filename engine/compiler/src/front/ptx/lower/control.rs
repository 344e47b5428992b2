//! Branches, calls and barriers.

use super::body::Body;
use super::scope::Symbol;
use super::{Flaw, Result, unsupported};
use crate::front::UNDEFINED;
use crate::front::ptx::syntax::{Operand, Type};
use crate::ir::{Access, Atomic, Block, Compare, Edge, Elem, End, Op, Space, Ty, Value};

impl<'a> Body<'_, '_, 'a> {
    pub fn control(&mut self, name: &str, operands: &[Operand<'a>]) -> Result<()> {
        self.modifiers.take("uni");
        match (name, operands) {
            ("bra", [label]) => self.label(label).map(|to| self.leave(End::Jump(Edge::to(to)))),
            ("brx", [index, Operand::Name(list)]) if self.modifiers.take("idx") => self.switch(index, list),
            ("call", [Operand::List(results), rest @ ..]) => self.call_function(results, rest),
            ("call", _) => self.call_function(&[], operands),
            ("ret" | "exit", []) => {
                self.give_back(name == "exit");
                Ok(())
            }
            _ => Err(Flaw::Operands),
        }
    }

    /// A device function tells its caller whether the thread has ended.
    pub fn give_back(&mut self, ends_thread: bool) {
        let is_called = self.builder.function.kernel.is_none();
        let result = is_called.then(|| self.constant(ends_thread.into(), Elem::Bool));
        self.leave(End::Return(result));
    }

    /// Each barrier is one of the whole block, so its number does not matter.
    pub fn barrier(&mut self, operands: &[Operand<'a>]) -> Result<()> {
        self.modifiers.take("cta");
        self.modifiers.take("aligned");
        let kind = self.modifiers.take_any(&["sync", "red"]).filter(|_| !self.modifiers.take("warp"));
        match (kind.ok_or(Flaw::Opcode)?, operands) {
            ("sync", [_]) => {
                self.wait();
                Ok(())
            }
            ("red", [to, _, truth]) => self.vote(to, truth),
            _ => unsupported("a barrier for part of a block".into()),
        }
    }

    fn wait(&mut self) {
        self.emit(Op::Barrier { global: true }, &[], Ty::VOID);
    }

    /// `bar.red`: counts the threads for which something holds.
    fn vote(&mut self, to: &Operand<'a>, truth: &Operand<'a>) -> Result<()> {
        let kind = self.modifiers.take_any(&["popc", "and", "or"]).ok_or(Flaw::Opcode)?;
        self.modifiers.take_type()?;
        let truth = self.read(truth, Type::PRED)?;
        let counted = if kind == "and" { self.not(truth) } else { truth };
        let (zero, counted) = (self.constant(0, Elem::I32), self.resize(counted, Elem::I32, false));
        let counter = Op::Global(self.context.globals.add("votes", Space::Local, 4, 4));
        let counter = self.emit(counter, &[], Ty::ptr(Space::Local));
        for (op, operand) in [(Atomic::And, zero), (Atomic::Add, counted)] {
            self.emit(Op::Atomic(op), &[counter, operand], Ty::I32);
            self.wait();
        }
        let count = self.emit(Op::Load(Access { align: 4, volatile: false }), &[counter], Ty::I32);
        // In a loop, a thread could otherwise clear the counter before another has read it.
        self.wait();
        let result = match kind {
            "and" => self.compare(Compare::Eq, count, zero),
            "or" => self.compare(Compare::Ne, count, zero),
            _ => count,
        };
        self.write(to, result, false)
    }

    fn label(&mut self, operand: &Operand<'a>) -> Result<Block> {
        let &Operand::Name(name) = operand else { return Err(Flaw::Operands) };
        if let Symbol::Label(block) = self.find(name)? { Ok(block) } else { Err(Flaw::Operands) }
    }

    fn switch(&mut self, index: &Operand<'a>, list: &'a str) -> Result<()> {
        let Symbol::Targets([labels @ .., last]) = self.find(list)? else { return Err(Flaw::Operands) };
        let index = self.read(index, Type::U32)?;
        for (case, label) in (0..).zip(labels) {
            let (condition, next) =
                (self.compare_with(Compare::Eq, index, case), self.builder.function.add_block());
            let edges = [self.label(label)?, next].map(Edge::to);
            self.builder.end(End::Branch { condition, edges }, next);
        }
        self.label(last).map(|to| self.leave(End::Jump(Edge::to(to))))
    }

    fn call_function(&mut self, results: &[Operand<'a>], rest: &[Operand<'a>]) -> Result<()> {
        let (name, args) = match rest {
            [Operand::Name(name)] => (*name, &[][..]),
            [Operand::Name(name), Operand::List(args)] => (*name, &args[..]),
            [_, _, _] => return unsupported("pointers to functions".into()),
            _ => return Err(Flaw::Operands),
        };
        let Some((id, callee)) = self.context.function(name) else {
            return unsupported(format!("`{name}`, which is {UNDEFINED}"));
        };
        if [results.len(), args.len()] != [callee.results.len(), callee.params.len()] {
            return Err(Flaw::Operands);
        }
        let pointers = results.iter().chain(args).map(|it| self.passed(it)).collect::<Result<Vec<_>>>()?;
        let condition = self.emit(Op::Call(id), &pointers, Ty::BOOL);
        let [ended, after] = [(); 2].map(|()| self.builder.function.add_block());
        self.builder.end(End::Branch { condition, edges: [ended, after].map(Edge::to) }, ended);
        self.give_back(true);
        self.builder.end(End::Jump(Edge::to(after)), after);
        Ok(())
    }

    /// A `.param` variable of the caller.
    fn passed(&mut self, operand: &Operand<'a>) -> Result<Value> {
        let &Operand::Name(name) = operand else { return Err(Flaw::Operands) };
        match self.find(name)? {
            Symbol::Memory(pointer) if self.elem(pointer) == Elem::Ptr(Space::Private) => Ok(pointer),
            _ => Err(Flaw::Operands),
        }
    }
}
