//! Reads operands and initialisers. One of an unknown form is no error yet: it may be in a kernel that is never
//! launched, or belong to an instruction that is to be refused by its name.

use super::lexer::Kind;
use super::{Parser, Result};
use crate::front::ptx::syntax::{Literal, Operand};

impl<'a> Parser<'a> {
    /// Up to and with the semicolon.
    pub(super) fn operands(&mut self) -> Result<Vec<Operand<'a>>> {
        match self.list(";", Self::operand) {
            Some(operands) => Ok(operands),
            None => self.skip_past(";").map(|()| vec![Operand::Unknown]),
        }
    }

    pub(super) fn initialiser(&mut self) -> Result<Vec<Operand<'a>>> {
        let values = match self.operand().filter(|_| [";", ","].contains(&self.next.text)) {
            Some(Operand::List(values)) => values,
            Some(value) => vec![value],
            None => {
                self.skip_to(";");
                vec![Operand::Unknown]
            }
        };
        Ok(values)
    }

    fn list(&mut self, end: &str, item: fn(&mut Self) -> Option<Operand<'a>>) -> Option<Vec<Operand<'a>>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            if !items.is_empty() && !self.eat(",") {
                return None;
            }
            items.push(item(self)?);
        }
        Some(items)
    }

    fn operand(&mut self) -> Option<Operand<'a>> {
        if self.eat("{") {
            self.list("}", Self::simple_operand).map(Operand::List)
        } else if self.eat("(") {
            self.list(")", Self::simple_operand).map(Operand::List)
        } else if self.eat("[") {
            let address = Operand::Address(self.eat_kind(Kind::Word)?, self.displacement()?);
            self.eat("]").then_some(address)
        } else {
            self.simple_operand()
        }
    }

    /// One that holds no other.
    pub(super) fn simple_operand(&mut self) -> Option<Operand<'a>> {
        if self.eat("!") {
            return self.eat_kind(Kind::Word).map(Operand::Not);
        }
        let Some(name) = self.eat_kind(Kind::Word) else { return self.literal().map(Operand::Literal) };
        if self.eat("|") {
            return Some(Operand::Pair(name, self.eat_kind(Kind::Word)?));
        }
        Some(match self.displacement()? {
            0 => Operand::Name(name),
            bytes => Operand::Displaced(name, bytes),
        })
    }

    /// Compilers write a negative one as `+-4`.
    fn displacement(&mut self) -> Option<u64> {
        if !self.eat("+") && self.next.text != "-" {
            return Some(0);
        }
        if let Literal::Integer(bytes) = self.literal()? { Some(bytes) } else { None }
    }

    pub(super) fn literal(&mut self) -> Option<Literal> {
        let is_negative = self.eat("-");
        Some(match number(self.eat_kind(Kind::Number)?)? {
            Literal::Integer(value) if is_negative => Literal::Integer(value.wrapping_neg()),
            Literal::Single(bits) if is_negative => Literal::Single(bits ^ 1 << 31),
            Literal::Double(bits) if is_negative => Literal::Double(bits ^ 1 << 63),
            positive => positive,
        })
    }
}

fn number(text: &str) -> Option<Literal> {
    let integer = |digits: &str, radix| {
        u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok().map(Literal::Integer)
    };
    match text.split_at_checked(2).unwrap_or_default() {
        ("0f" | "0F", digits) => u32::from_str_radix(digits, 16).ok().map(Literal::Single),
        ("0d" | "0D", digits) => u64::from_str_radix(digits, 16).ok().map(Literal::Double),
        ("0x" | "0X", digits) => integer(digits, 16),
        ("0b" | "0B", digits) => integer(digits, 2),
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(f64::to_bits).map(Literal::Double),
        _ => integer(text, if text.starts_with('0') { 8 } else { 10 }),
    }
}
