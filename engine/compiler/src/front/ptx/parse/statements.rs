//! Reads the body of a routine.

use super::lexer::Kind;
use super::{Parser, Result};
use crate::front::ptx::error::Fault;
use crate::front::ptx::syntax::{Instruction, Statement};

const MAX_DEPTH: usize = 64;
const MAX_STATEMENTS: usize = 100_000;

impl<'a> Parser<'a> {
    /// With its braces.
    pub(super) fn scope(&mut self, depth: usize) -> Result<Vec<Statement<'a>>> {
        if depth > MAX_DEPTH {
            return self.too_much(format!("braces that nest more than {MAX_DEPTH} deep"));
        }
        self.expect("{")?;
        let mut body = Vec::new();
        while !self.eat("}") {
            let before = body.len();
            match (self.next.kind, self.next.text) {
                (_, "{") => body.push(Statement::Scope(self.scope(depth + 1)?)),
                (_, ".loc") => self.skip_line(),
                (_, ".pragma" | ".callprototype" | ".calltargets") => self.skip_past(";")?,
                (Kind::Directive, _) => {
                    body.extend(self.declaration()?.into_iter().map(Statement::Declaration))
                }
                _ => body.push(self.label_or_instruction()?),
            }
            self.statements += body.len() - before;
            if self.statements > MAX_STATEMENTS {
                return self.too_much(format!("a function of more than {MAX_STATEMENTS} statements"));
            }
        }
        Ok(body)
    }

    fn label_or_instruction(&mut self) -> Result<Statement<'a>> {
        let guard = match self.eat("@") {
            true => Some(self.simple_operand().ok_or_else(|| self.unexpected("a predicate"))?),
            false => None,
        };
        let (line, word) = (self.next.line, self.token(Kind::Word, "an instruction")?);
        if guard.is_some() || !self.eat(":") {
            return Ok(Statement::Instruction(Instruction {
                line,
                guard,
                opcode: word,
                operands: self.operands()?,
            }));
        }
        Ok(if self.eat(".branchtargets") {
            Statement::Targets(line, word, self.operands()?)
        } else {
            Statement::Label(line, word)
        })
    }

    fn too_much<T>(&self, what: String) -> Result<T> {
        Err(Fault::Unsupported(what).at(self.next.line))
    }
}
