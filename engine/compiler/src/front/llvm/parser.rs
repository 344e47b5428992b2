//! A cursor over the tokens of one line, and the grammar of types and operands.

use std::rc::Rc;

use super::lexer::{Token, tokens};
use super::{Argument, MAX_NESTING, Operand, Term, Type, too_deep};
use crate::front::{Result, refuse};
use crate::metadata::unescape;

pub struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    at: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(line: &'a str) -> Self {
        Self { tokens: tokens(line), at: 0, depth: 0 }
    }

    pub fn peek(&self) -> Token<'a> {
        self.peek_past(0)
    }

    pub fn peek_past(&self, count: usize) -> Token<'a> {
        self.tokens.get(self.at + count).copied().unwrap_or(Token::End)
    }

    pub fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        self.at += 1;
        token
    }

    pub fn eat(&mut self, token: Token) -> bool {
        let found = self.peek() == token;
        self.at += usize::from(found);
        found
    }

    pub fn expect(&mut self, token: Token) -> Result<()> {
        if self.eat(token) { Ok(()) } else { unexpected(self.peek()) }
    }

    pub fn mark(&mut self, mark: char) -> Result<()> {
        self.expect(Token::Mark(mark))
    }

    /// The token after the last `key` anywhere in the line.
    pub fn after(&self, key: Token) -> Option<Token<'a>> {
        self.tokens.windows(2).rfind(|pair| pair[0] == key).map(|pair| pair[1])
    }

    /// The line's last `align N`.
    pub fn alignment(&self) -> Option<u64> {
        let Token::Word(word) = self.after(Token::Word("align"))? else { return None };
        word.parse().ok().filter(|align: &u64| align.is_power_of_two())
    }

    pub fn number(&mut self) -> Result<u64> {
        match self.take() {
            token @ Token::Word(word) => word.parse().or_else(|_| unexpected(token)),
            token => unexpected(token),
        }
    }

    pub fn local(&mut self) -> Result<&'a str> {
        match self.take() {
            Token::Local(name) => Ok(name),
            token => unexpected(token),
        }
    }

    /// Items with commas between them, up to and including `close`.
    pub fn list<T>(&mut self, close: char, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(Token::Mark(close)) {
            if !items.is_empty() {
                self.mark(',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The keywords before a type: flags, linkage, calling conventions and attributes.
    pub fn keywords(&mut self) -> Vec<&'a str> {
        let mut keywords = Vec::new();
        while let Token::Word(word) = self.peek()
            && !starts_type(word)
        {
            self.at += 1;
            keywords.push(word);
            if self.peek_past(1) != Token::End && matches!(word, "range" | "nofpclass" | "dereferenceable") {
                self.skip_brackets();
            }
        }
        keywords
    }

    /// Passes `(...)`, if that comes next.
    pub fn skip_brackets(&mut self) {
        let mut open = usize::from(self.eat(Token::Mark('(')));
        while open > 0 {
            match self.take() {
                Token::Mark('(') => open += 1,
                Token::Mark(')') => open -= 1,
                Token::End => break,
                _ => {}
            }
        }
    }

    pub fn address_space(&mut self) -> Result<u64> {
        if !self.eat(Token::Word("addrspace")) {
            return Ok(0);
        }
        self.mark('(')?;
        let space = self.number()?;
        self.mark(')').map(|()| space)
    }

    pub fn ty(&mut self) -> Result<Type<'a>> {
        let mut ty = self.nested(Self::base_type)?;
        while matches!(self.peek(), Token::Word("addrspace") | Token::Mark('*')) {
            let space = self.address_space()?;
            self.mark('*')?;
            ty = match ty {
                Type::Named("opencl.event_t") => Type::Event,
                Type::Named(name) if name.starts_with("opencl.") => {
                    return refuse("images, samplers and pipes");
                }
                // Only its size is of use, and a chain of any length could overflow the stack when dropped.
                Type::Pointer { .. } => {
                    Type::Pointer { space, to: Some(Rc::new(Type::Pointer { space: 0, to: None })) }
                }
                to => Type::Pointer { space, to: Some(Rc::new(to)) },
            };
        }
        Ok(ty)
    }

    fn base_type(&mut self) -> Result<Type<'a>> {
        Ok(match self.take() {
            Token::Word("void") => Type::Void,
            Token::Word("half") => Type::Half,
            Token::Word("float") => Type::Float,
            Token::Word("double") => Type::Double,
            Token::Word("ptr") => Type::Pointer { space: self.address_space()?, to: None },
            Token::Word("target") if self.peek_past(1) == Token::String("spirv.Event") => {
                self.skip_brackets();
                Type::Event
            }
            Token::Word("target") => return refuse("images, samplers and pipes"),
            token @ Token::Word(word) => {
                Type::Int(integer_width(word).map_or_else(|| unexpected(token), Ok)?)
            }
            Token::Local(name) => Type::Named(name),
            Token::Mark('{') => Type::Struct { fields: self.list('}', Self::ty)?.into(), packed: false },
            Token::Mark('<') if self.eat(Token::Mark('{')) => {
                let fields = self.list('}', Self::ty)?.into();
                self.mark('>')?;
                Type::Struct { fields, packed: true }
            }
            Token::Mark('<') => self.sequence('>', Type::Vector)?,
            Token::Mark('[') => self.sequence(']', Type::Array)?,
            token => return unexpected(token),
        })
    }

    fn sequence(&mut self, close: char, kind: fn(u64, Rc<Type<'a>>) -> Type<'a>) -> Result<Type<'a>> {
        let length = self.number()?;
        self.expect(Token::Word("x"))?;
        let element = self.ty()?;
        self.mark(close).map(|()| kind(length, Rc::new(element)))
    }

    pub fn operand(&mut self) -> Result<Operand<'a>> {
        let ty = self.ty()?;
        self.operand_of(ty)
    }

    pub fn operand_of(&mut self, ty: Type<'a>) -> Result<Operand<'a>> {
        Ok(Operand { term: self.nested(|parser| parser.term(&ty))?, ty })
    }

    /// An operand with attributes between its type and its value.
    pub fn argument(&mut self) -> Result<Argument<'a>> {
        let (ty, mut by_value, mut align) = (self.ty()?, None, None);
        while let Token::Word(word) = self.peek()
            && !starts_term(word)
        {
            self.at += 1;
            match word {
                "align" => align = Some(self.number()?).filter(|align| align.is_power_of_two()),
                "byval" => by_value = self.mark('(').and_then(|()| self.list(')', Self::ty))?.pop(),
                _ => self.skip_brackets(),
            }
        }
        Ok(Argument { operand: self.operand_of(ty)?, by_value, align })
    }

    fn term(&mut self, ty: &Type<'a>) -> Result<Term<'a>> {
        Ok(match self.take() {
            Token::Local(name) => Term::Local(name),
            Token::Global(name) => Term::Global(name),
            Token::Word("true") => Term::Bits(1),
            Token::Word("false" | "null" | "zeroinitializer") => Term::Zero,
            Token::Word("undef" | "poison") => Term::Undefined,
            Token::Word("c") => match self.take() {
                Token::String(text) => Term::Bytes(unescape(text)),
                token => return unexpected(token),
            },
            Token::Word("splat") => {
                self.mark('(')?;
                let lane = self.operand()?;
                self.mark(')').map(|()| Term::Splat(Box::new(lane)))?
            }
            token @ Token::Word(word) if is_number(word) => {
                Term::Bits(bits(word, ty).map_or_else(|| unexpected(token), Ok)?)
            }
            Token::Word(opcode) => Term::Expression(Box::new(self.expression(opcode)?)),
            Token::Mark('<') if !matches!(ty, Type::Vector(..)) => {
                self.mark('{')?;
                let fields = self.list('}', Self::operand)?;
                self.mark('>').map(|()| Term::Elements(fields))?
            }
            Token::Mark('<') => Term::Elements(self.list('>', Self::operand)?),
            Token::Mark('[') => Term::Elements(self.list(']', Self::operand)?),
            Token::Mark('{') => Term::Elements(self.list('}', Self::operand)?),
            token => return unexpected(token),
        })
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(too_deep());
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }
}

pub fn unexpected<T>(token: Token) -> Result<T> {
    match token {
        Token::Word(text)
        | Token::Local(text)
        | Token::Global(text)
        | Token::Metadata(text)
        | Token::String(text) => refuse(format!("`{}` in this place of clang's output", text.escape_debug())),
        Token::Mark(mark) => refuse(format!("{mark:?} in this place of clang's output")),
        Token::End => refuse("a line of clang's output that ends early"),
    }
}

fn integer_width(word: &str) -> Option<u64> {
    word.strip_prefix('i')?.parse().ok()
}

fn starts_type(word: &str) -> bool {
    matches!(word, "void" | "half" | "float" | "double" | "ptr" | "target" | "label")
        || integer_width(word).is_some()
}

fn starts_term(word: &str) -> bool {
    matches!(word, "true" | "false" | "null" | "zeroinitializer" | "undef" | "poison" | "splat")
        || is_number(word)
        || super::instruction::is_expression(word)
}

fn is_number(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit() || first == '-')
}

/// A `float` is written as the `double` of the same value, and a `half` as `0xH` and its own bits.
fn bits(number: &str, ty: &Type) -> Option<u64> {
    let double = || match number.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => number.parse().ok().map(f64::to_bits),
    };
    match ty {
        Type::Int(_) => number.parse::<i64>().ok().map(i64::cast_unsigned),
        Type::Half => u64::from_str_radix(number.strip_prefix("0xH")?, 16).ok(),
        Type::Float => double().map(narrowed),
        Type::Double => double(),
        _ => None,
    }
}

fn narrowed(double: u64) -> u64 {
    match f64::from_bits(double) {
        // A conversion may change the payload.
        value if value.is_nan() => (double >> 63) << 31 | 0x7f80_0000 | (double >> 29) & 0x007f_ffff,
        value => (value as f32).to_bits().into(),
    }
}
