//! The grammar of instructions, and of the constant expressions that mirror them.

use super::lexer::Token;
use super::parser::{Parser, unexpected};
use super::{Instruction, Operand, Statement, Type};
use crate::front::{Result, refuse};

const CASTS: [&str; 13] = [
    "trunc",
    "zext",
    "sext",
    "fptrunc",
    "fpext",
    "fptosi",
    "fptoui",
    "sitofp",
    "uitofp",
    "ptrtoint",
    "inttoptr",
    "bitcast",
    "addrspacecast",
];

/// An instruction among these names its operands' type once.
const PAIRS: [&str; 19] = [
    "add", "sub", "mul", "sdiv", "udiv", "srem", "urem", "and", "or", "xor", "shl", "lshr", "ashr", "fadd",
    "fsub", "fmul", "fdiv", "icmp", "fcmp",
];

const OTHERS: [&str; 6] = ["fneg", "freeze", "select", "extractelement", "insertelement", "shufflevector"];

pub fn is_expression(opcode: &str) -> bool {
    opcode == "getelementptr" || CASTS.iter().chain(&PAIRS).chain(&OTHERS).any(|known| *known == opcode)
}

impl<'a> Parser<'a> {
    pub fn statement(&mut self) -> Statement<'a> {
        let result = (self.peek_past(1) == Token::Mark('=')).then(|| self.local().ok()).flatten();
        self.eat(Token::Mark('='));
        let attached = |name| match self.after(Token::Metadata(name)) {
            Some(Token::Metadata(reference)) => Some(reference),
            _ => None,
        };
        let (location, loop_hints) = (attached("!dbg"), attached("!llvm.loop"));
        Statement { result, instruction: self.instruction(), location, loop_hints }
    }

    /// Such as `bitcast (i8* @a to i32*)`, after its opcode.
    pub fn expression(&mut self, opcode: &'a str) -> Result<Instruction<'a>> {
        let flags = self.keywords();
        self.mark('(')?;
        let expression = self.computation(opcode, flags, false)?;
        self.mark(')').map(|()| expression)
    }

    fn instruction(&mut self) -> Result<Instruction<'a>> {
        let opcode = match self.take() {
            Token::Word(opcode) => opcode,
            token => return unexpected(token),
        };
        let flags = self.keywords();
        let (align, volatile) = (self.alignment().unwrap_or(1), flags.contains(&"volatile"));
        Ok(match opcode {
            "load" | "store" if flags.contains(&"atomic") => return refuse("atomic loads and stores"),
            "alloca" => match (self.ty()?, self.peek_past(1)) {
                (ty, Token::Word("align")) => Instruction::Alloca { ty, align },
                _ => return refuse("arrays of variable length"),
            },
            "load" => Instruction::Load { ty: self.ty()?, pointer: self.next_operand()?, align, volatile },
            "store" => {
                Instruction::Store { value: self.operand()?, pointer: self.next_operand()?, align, volatile }
            }
            "call" | "tail" | "notail" => self.call()?,
            "phi" => self.phi()?,
            "br" if self.peek() == Token::Word("label") => Instruction::Jump(self.label()?),
            "br" => {
                Instruction::Branch { condition: self.operand()?, targets: [self.label()?, self.label()?] }
            }
            "switch" => self.switch()?,
            "ret" if self.eat(Token::Word("void")) => Instruction::Return(None),
            "ret" => Instruction::Return(Some(self.operand()?)),
            "unreachable" => Instruction::Unreachable,
            "callbr" => return refuse("inline assembly"),
            _ => self.computation(opcode, flags, PAIRS.contains(&opcode))?,
        })
    }

    fn computation(
        &mut self,
        opcode: &'a str,
        flags: Vec<&'a str>,
        one_type: bool,
    ) -> Result<Instruction<'a>> {
        if !is_expression(opcode) {
            return refuse(format!("LLVM's `{opcode}` instruction"));
        }
        if opcode == "getelementptr" {
            let (ty, pointer) = (self.ty()?, self.next_operand()?);
            return Ok(Instruction::ElementPointer { ty, pointer, indices: self.further_operands(None)? });
        }
        let first = self.operand()?;
        if CASTS.contains(&opcode) {
            self.expect(Token::Word("to"))?;
            return Ok(Instruction::Cast { opcode, value: first, to: self.ty()? });
        }
        let mut operands = self.further_operands(one_type.then_some(&first.ty))?;
        operands.insert(0, first);
        Ok(Instruction::Compute { opcode, flags, operands })
    }

    fn next_operand(&mut self) -> Result<Operand<'a>> {
        self.mark(',').and_then(|()| self.operand())
    }

    /// Takes a comma, unless only metadata follows it.
    fn continues(&mut self) -> bool {
        !matches!(self.peek_past(1), Token::Metadata(_)) && self.eat(Token::Mark(','))
    }

    fn further_operands(&mut self, ty: Option<&Type<'a>>) -> Result<Vec<Operand<'a>>> {
        let mut operands = Vec::new();
        while self.continues() {
            operands.push(match ty {
                Some(ty) => self.operand_of(ty.clone())?,
                None => self.operand()?,
            });
        }
        Ok(operands)
    }

    fn label(&mut self) -> Result<&'a str> {
        self.eat(Token::Mark(','));
        self.expect(Token::Word("label")).and_then(|()| self.local())
    }

    fn call(&mut self) -> Result<Instruction<'a>> {
        let result = self.ty()?;
        // The parameters of a function that takes any number of arguments.
        self.skip_brackets();
        let callee = match self.take() {
            Token::Global(name) => name,
            Token::Word("asm") => return refuse("inline assembly"),
            _ => return refuse("calls through a pointer, or that differ from the function's definition"),
        };
        self.mark('(')?;
        Ok(Instruction::Call { result, callee, arguments: self.list(')', Self::argument)? })
    }

    fn phi(&mut self) -> Result<Instruction<'a>> {
        let (ty, mut incoming) = (self.ty()?, Vec::new());
        while incoming.is_empty() || self.continues() {
            self.mark('[')?;
            let value = self.operand_of(ty.clone())?;
            self.mark(',')?;
            incoming.push((value, self.local()?));
            self.mark(']')?;
        }
        Ok(Instruction::Phi { ty, incoming })
    }

    fn switch(&mut self) -> Result<Instruction<'a>> {
        let (value, default, mut cases) = (self.operand()?, self.label()?, Vec::new());
        self.mark('[')?;
        while !self.eat(Token::Mark(']')) {
            cases.push((self.operand()?, self.label()?));
        }
        Ok(Instruction::Switch { value, default, cases })
    }
}
