//! Reads the directives and declarations of a PTX file.

mod lexer;
mod operands;
mod statements;

use self::lexer::{Kind, Lexer, Token};
use super::error::{Fault, Located};
use super::syntax::{Literal, Routine, Shape, StateSpace, Type, Unit, Variable};

const MAX_TEXT_BYTES: usize = 16 << 20;
/// Of a token in a message.
const MAX_SHOWN_BYTES: usize = 40;

type Result<T> = std::result::Result<T, Located>;

struct Parser<'a> {
    lexer: Lexer<'a>,
    next: Token<'a>,
    /// In the routine that is being read.
    statements: usize,
}

pub fn parse(text: &str) -> Result<Unit<'_>> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(Fault::Unsupported(format!("more than {} MiB of PTX", MAX_TEXT_BYTES >> 20)).at(1));
    }
    let mut lexer = Lexer::new(text);
    let mut parser = Parser { next: lexer.next_token(), lexer, statements: 0 };
    parser.header()?;
    parser.unit()
}

impl<'a> Parser<'a> {
    fn header(&mut self) -> Result<()> {
        self.expect(".version")?;
        self.token(Kind::Number, "a version")?;
        self.expect(".target")?;
        self.separated(|parser| parser.token(Kind::Word, "a target"))?;
        let line = self.next.line;
        if !self.eat(".address_size") || self.integer()? != 64 {
            return Err(Fault::Unsupported("PTX without `.address_size 64`".into()).at(line));
        }
        Ok(())
    }

    fn unit(&mut self) -> Result<Unit<'a>> {
        let mut unit = Unit::default();
        while self.next.kind != Kind::End {
            match self.next.text {
                ".visible" | ".weak" | ".extern" | ".common" => drop(self.advance()),
                ".entry" | ".func" => unit.routines.extend(self.routine()?),
                ".file" => self.skip_line(),
                ".section" => self.skip_past("}")?,
                ".pragma" | ".alias" => self.skip_past(";")?,
                _ => unit.variables.extend(self.declaration()?),
            }
        }
        Ok(unit)
    }

    /// `None` if it is only declared.
    fn routine(&mut self) -> Result<Option<Routine<'a>>> {
        let is_kernel = self.advance().text == ".entry";
        let results = if is_kernel { Vec::new() } else { self.params()? };
        let (name, params) = (self.token(Kind::Word, "a name")?, self.params()?);
        let mut required_group = None;
        // All others are advice to NVIDIA's assembler, or bear on instructions that are refused.
        while self.next.kind == Kind::Directive {
            match self.advance().text {
                ".pragma" => self.skip_past(";")?,
                ".reqntid" => {
                    let sizes = self.separated(Self::integer)?;
                    required_group = Some([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1)));
                }
                _ if self.next.kind == Kind::Number => drop(self.separated(Self::integer)?),
                _ => {}
            }
        }
        if self.eat(";") {
            return Ok(None);
        }
        self.statements = 0;
        Ok(Some(Routine { name, is_kernel, results, params, required_group, body: self.scope(1)? }))
    }

    fn params(&mut self) -> Result<Vec<Variable<'a>>> {
        if !self.eat("(") || self.eat(")") {
            return Ok(Vec::new());
        }
        let params = self.separated(|parser| parser.attributes().and_then(|it| parser.declarator(it)))?;
        self.expect(")").map(|()| params)
    }

    fn declaration(&mut self) -> Result<Vec<Variable<'a>>> {
        let common = self.attributes()?;
        let variables = self.separated(|parser| parser.declarator(common.clone()))?;
        self.expect(";").map(|()| variables)
    }

    /// All that stands before a variable's name.
    fn attributes(&mut self) -> Result<Variable<'a>> {
        let space = self.next.text.strip_prefix('.').and_then(StateSpace::named);
        let space = space.ok_or_else(|| self.unexpected("a declaration"))?;
        let (line, shape) = (self.advance().line, Shape::Scalar);
        let mut it = Variable {
            line,
            name: "",
            space,
            ty: None,
            align: None,
            shape,
            points_into: None,
            initial: None,
        };
        while self.next.kind == Kind::Directive {
            match &self.advance().text[1..] {
                // After `.ptr` it is that of what is pointed to.
                "align" => it.align = Some(self.integer()?).filter(|_| it.points_into.is_none()),
                "ptr" => it.points_into = Some(StateSpace::Global),
                "attribute" => self.skip_past(")")?,
                "v2" => it.shape = Shape::Array(2),
                "v4" => it.shape = Shape::Array(4),
                name => match StateSpace::named(name) {
                    Some(space) => it.points_into = Some(space),
                    None => it.ty = Type::named(name),
                },
            }
        }
        Ok(it)
    }

    fn declarator(&mut self, mut variable: Variable<'a>) -> Result<Variable<'a>> {
        variable.name = self.token(Kind::Word, "a name")?;
        if self.eat("<") {
            variable.shape = Shape::Numbered(self.integer()?);
            self.expect(">")?;
        }
        while self.eat("[") {
            let length = if self.next.text == "]" { None } else { Some(self.integer()?) };
            variable.shape = match (variable.shape, length) {
                (Shape::Scalar, Some(length)) => Shape::Array(length),
                (Shape::Array(outer), Some(length)) => Shape::Array(outer.saturating_mul(length)),
                _ => Shape::Unsized,
            };
            self.expect("]")?;
        }
        if self.eat("=") {
            variable.initial = Some(self.initialiser()?);
        }
        Ok(variable)
    }

    fn integer(&mut self) -> Result<u64> {
        let expected = self.unexpected("an integer");
        match self.literal() {
            Some(Literal::Integer(value)) => Ok(value),
            _ => Err(expected),
        }
    }

    /// One or more, with commas between them.
    fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn advance(&mut self) -> Token<'a> {
        std::mem::replace(&mut self.next, self.lexer.next_token())
    }

    fn eat(&mut self, text: &str) -> bool {
        (self.next.text == text).then(|| self.advance()).is_some()
    }

    fn eat_kind(&mut self, kind: Kind) -> Option<&'a str> {
        (self.next.kind == kind).then(|| self.advance().text)
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    fn token(&mut self, kind: Kind, what: &str) -> Result<&'a str> {
        self.eat_kind(kind).ok_or_else(|| self.unexpected(what))
    }

    fn skip_to(&mut self, text: &str) {
        while self.next.text != text && self.next.kind != Kind::End {
            self.advance();
        }
    }

    fn skip_past(&mut self, text: &str) -> Result<()> {
        self.skip_to(text);
        self.expect(text)
    }

    /// Directives for debuggers end with their line.
    fn skip_line(&mut self) {
        let line = self.next.line;
        while self.next.line == line && self.next.kind != Kind::End {
            self.advance();
        }
    }

    fn unexpected(&self, wanted: &str) -> Located {
        let Token { kind, text, line } = self.next;
        let found = match kind {
            Kind::End => "the end of the file".into(),
            _ => format!("`{}`", text[..text.floor_char_boundary(MAX_SHOWN_BYTES)].escape_debug()),
        };
        Fault::Invalid(format!("expected {wanted}, found {found}")).at(line)
    }
}
