//! Writes one function as LLVM's text. This is all that the two strategies share of how an instruction is done.
//!
//! Nothing here makes poison or traps, whatever the operands, since lanes that are not active compute too.

mod arithmetic;
mod memory;
mod operand;
mod transpose;
mod vector;

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter, Write};

pub use memory::{Memory, Reach};
pub use operand::{Operand, Type, list};
pub use transpose::Records;

use crate::ir::{Binary, Compare};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Label(u32);

/// Holds a value across blocks. LLVM turns it into phis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Variable {
    address: Operand,
    pub ty: Type,
}

/// What LLVM may do with a loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unroll {
    Never,
    Fully,
    /// Only if it knows the count. Such a loop is the only one of the three that it may vectorize.
    IfCounted,
}

#[derive(Default)]
pub struct Writer {
    allocas: String,
    body: String,
    declarations: BTreeSet<String>,
    metadata: Vec<String>,
    names: u32,
    stack_bytes: u64,
}

impl Writer {
    /// An instruction without a result.
    pub fn line(&mut self, text: fmt::Arguments<'_>) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.body, "  {text}");
    }

    pub fn assign(&mut self, ty: Type, text: fmt::Arguments<'_>) -> Operand {
        let result = ty.register(self.fresh());
        self.stack_bytes += ty.elem.bytes() * u64::from(ty.lanes);
        self.line(format_args!("{} = {text}", result.name()));
        result
    }

    /// Calls `llvm.{name}`.
    pub fn intrinsic(&mut self, ty: Type, name: &str, args: &[Operand]) -> Operand {
        self.declarations
            .insert(format!("declare {ty} @llvm.{name}({})", list(args.iter().map(|arg| arg.ty))));
        self.assign(ty, format_args!("call {ty} @llvm.{name}({})", list(args)))
    }

    /// Calls the function at an address, and gives its result unless that is `None`.
    pub fn call(&mut self, result: Option<Type>, address: Operand, args: &[Operand]) -> Option<Operand> {
        let returns = result.map_or("void".into(), |ty| ty.to_string());
        let types = list(args.iter().map(|arg| arg.ty));
        let callee = self.assign(Type::PTR, format_args!("bitcast {address} to {returns} ({types})*"));
        let call = format!("call {returns} {}({})", callee.name(), list(args));
        let value = result.map(|ty| self.assign(ty, format_args!("{call}")));
        if value.is_none() {
            self.line(format_args!("{call}"));
        }
        value
    }

    pub fn variable(&mut self, ty: Type) -> Variable {
        let address = Type::PTR.register(self.fresh());
        self.allocas += &format!("  {} = alloca {ty}\n", address.name());
        Variable { address, ty }
    }

    pub fn variable_from(&mut self, value: Operand) -> Variable {
        let variable = self.variable(value.ty);
        self.set(variable, value);
        variable
    }

    pub fn get(&mut self, Variable { address, ty }: Variable) -> Operand {
        self.assign(ty, format_args!("load {ty}, {ty}* {}", address.name()))
    }

    pub fn set(&mut self, Variable { address, ty }: Variable, value: Operand) {
        self.line(format_args!("store {value}, {ty}* {}", address.name()));
    }

    /// Memory that lasts until the function returns.
    pub fn stack(&mut self, bytes: u64, align: u64) -> Operand {
        let address = Type::PTR.register(self.fresh());
        self.allocas += &format!("  {} = alloca i8, i64 {}, align {align}\n", address.name(), bytes.max(1));
        self.stack_bytes += bytes + align;
        address
    }

    /// What the function's frame would take if no value had a register.
    pub fn stack_bytes(&self) -> u64 {
        self.stack_bytes
    }

    pub fn label(&mut self) -> Label {
        Label(self.fresh())
    }

    /// The block before must have ended.
    pub fn start(&mut self, label: Label) {
        self.body += &format!("l{}:\n", label.0);
    }

    pub fn jump(&mut self, to: Label) {
        self.line(format_args!("br {to}"));
    }

    /// A loop's back edge.
    pub fn repeat(&mut self, header: Label, unroll: Option<Unroll>) {
        let Some(unroll) = unroll else { return self.jump(header) };
        let id = memory::TAG_NODES + self.metadata.len();
        let wishes = match unroll {
            Unroll::Never => r#"!{!"llvm.loop.unroll.disable"}, !{!"llvm.loop.isvectorized", i32 1}"#,
            Unroll::Fully => r#"!{!"llvm.loop.unroll.full"}, !{!"llvm.loop.isvectorized", i32 1}"#,
            Unroll::IfCounted => r#"!{!"llvm.loop.unroll.runtime.disable"}"#,
        };
        self.metadata.push(format!("!{id} = distinct !{{!{id}, {wishes}}}"));
        self.line(format_args!("br {header}, !llvm.loop !{id}"));
    }

    pub fn branch(&mut self, condition: Operand, yes: Label, no: Label) {
        self.line(format_args!("br {condition}, {yes}, {no}"));
    }

    /// Goes on in a new block if `condition` holds, and else jumps.
    pub fn require(&mut self, condition: Operand, otherwise: Label) {
        let next = self.label();
        self.branch(condition, next, otherwise);
        self.start(next);
    }

    pub fn leave(&mut self, result: Operand) {
        self.line(format_args!("ret {result}"));
    }

    /// Starts a loop whose body runs at least once, and gives the counter.
    pub fn open_loop(&mut self, first: Operand) -> (Loop, Operand) {
        let (counter, header) = (self.variable_from(first), self.label());
        self.jump(header);
        self.start(header);
        (Loop { counter, header }, self.get(counter))
    }

    /// Repeats it while the counter, after its step, is below `end`.
    pub fn close_loop(&mut self, Loop { counter, header }: Loop, step: u64, end: Operand, unroll: Unroll) {
        let [again, done] = [self.label(), self.label()];
        let count = self.get(counter);
        let next = self.binary(Binary::Add, count, counter.ty.constant(step));
        self.set(counter, next);
        let goes_on = self.compare(Compare::ULt, next, end);
        self.branch(goes_on, again, done);
        self.start(again);
        self.repeat(header, Some(unroll));
        self.start(done);
    }

    /// The function, and all that it names except for constants.
    pub fn finish(self, head: &str) -> String {
        let Self { allocas, body, declarations, metadata, .. } = self;
        let rest: Vec<_> = declarations.into_iter().chain(memory::tags()).chain(metadata).collect();
        format!("{head} {{\n{allocas}{body}}}\n\n{}\n", rest.join("\n"))
    }

    fn fresh(&mut self) -> u32 {
        self.names += 1;
        self.names
    }
}

pub struct Loop {
    counter: Variable,
    header: Label,
}

impl Display for Label {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "label %l{}", self.0)
    }
}
