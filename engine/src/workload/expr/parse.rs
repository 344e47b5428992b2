//! Recursive descent over an expression's text. Names are resolved on the way.

use std::cmp::Ordering;

use super::arithmetic::{Binary, Unary};
use super::{Comparison, Condition, Element, Expr, Scope, Term, is_word_character};
use crate::document::{Fault, Span};
use crate::workload::number::Number;

const MAX_BYTES: usize = 1000;
const MAX_DEPTH: usize = 64;
const FUNCTIONS: [&str; 6] = ["min", "max", "abs", "sqrt", "log", "roundup"];
const GRAMMAR: &str = "expressions have + - * / %, brackets, min, max, abs, sqrt, log and roundup";
const COMPARISONS: [Comparison; 6] = [
    Comparison { symbol: "<=", holds: Ordering::is_le },
    Comparison { symbol: ">=", holds: Ordering::is_ge },
    Comparison { symbol: "==", holds: Ordering::is_eq },
    Comparison { symbol: "!=", holds: Ordering::is_ne },
    Comparison { symbol: "<", holds: Ordering::is_lt },
    Comparison { symbol: ">", holds: Ordering::is_gt },
];

pub(super) fn literal(text: &str, span: Span) -> Result<Number, Fault> {
    Number::parse(text).ok_or_else(|| span.fault(format!("`{text}` is not a number, or is out of range")))
}

pub(super) fn expression(text: &str, span: Span, scope: &mut Scope) -> Result<Expr, Fault> {
    let mut parser = Parser::new(text, span, scope, None)?;
    let term = parser.sum()?;
    parser.end(GRAMMAR)?;
    Ok(Expr { term, span })
}

pub(super) fn condition(text: &str, span: Span, scope: &mut Scope) -> Result<Condition, Fault> {
    const FORM: &str = "`until` is one comparison, such as `residual[0] < 1e-6`";
    let mut parser = Parser::new(text, span, scope, Some(Vec::new()))?;
    let left = parser.sum()?;
    let comparison = COMPARISONS.into_iter().find(|comparison| parser.eat(comparison.symbol));
    let comparison = comparison.ok_or_else(|| parser.expected("one of < <= > >= == !=").help(FORM))?;
    let right = parser.sum()?;
    parser.end(FORM)?;
    Ok(Condition { left, comparison, right, elements: parser.elements.unwrap_or_default(), span })
}

struct Parser<'a, 'names> {
    text: &'a str,
    /// Of the whole string, with its quotes.
    span: Span,
    at: usize,
    depth: usize,
    scope: &'a mut Scope<'names>,
    /// `None` where buffers may not be read.
    elements: Option<Vec<Element>>,
}

fn binary(op: Binary, a: Term, b: Term) -> Term {
    Term::Binary(op, Box::new(a), Box::new(b)).folded()
}

fn unary(op: Unary, operand: Term) -> Term {
    Term::Unary(op, Box::new(operand)).folded()
}

impl<'a, 'names> Parser<'a, 'names> {
    fn new(
        text: &'a str,
        span: Span,
        scope: &'a mut Scope<'names>,
        elements: Option<Vec<Element>>,
    ) -> Result<Self, Fault> {
        if text.len() > MAX_BYTES {
            return Err(span.fault(format!("an expression may be at most {MAX_BYTES} bytes long")));
        }
        Ok(Self { text, span, at: 0, depth: 0, scope, elements })
    }

    /// The place of a part of the text. Escapes shift the parts, so then the whole string stands in.
    fn place(&self, start: usize, end: usize) -> Span {
        let first = self.span.start + 1;
        let verbatim = self.span.end == first + self.text.len() + 1;
        if verbatim { Span { start: first + start, end: first + end } } else { self.span }
    }

    /// What is left, from the next token on.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let found = self.rest().starts_with(symbol);
        self.at += if found { symbol.len() } else { 0 };
        found
    }

    fn expected(&mut self, wanted: &str) -> Fault {
        let found = self.rest().chars().next();
        let place = self.place(self.at, self.at + found.map_or(1, char::len_utf8));
        match found {
            Some(found) => place.fault(format!("expected {wanted}, found `{found}`")),
            None => place.fault(format!("expected {wanted}, and the expression ends")),
        }
    }

    fn close(&mut self, bracket: &str) -> Result<(), Fault> {
        if self.eat(bracket) { Ok(()) } else { Err(self.expected(&format!("`{bracket}`"))) }
    }

    fn end(&mut self, help: &str) -> Result<(), Fault> {
        if self.rest().is_empty() { Ok(()) } else { Err(self.expected("an operator").help(help)) }
    }

    fn sum(&mut self) -> Result<Term, Fault> {
        self.chain(&[("+", Binary::Add), ("-", Binary::Subtract)], Self::product)
    }

    fn product(&mut self) -> Result<Term, Fault> {
        self.chain(&[("*", Binary::Multiply), ("/", Binary::Divide), ("%", Binary::Remainder)], Self::factor)
    }

    fn chain(
        &mut self,
        operators: &[(&str, Binary)],
        operand: fn(&mut Self) -> Result<Term, Fault>,
    ) -> Result<Term, Fault> {
        let mut term = operand(self)?;
        while let Some(&(_, op)) = operators.iter().find(|(symbol, _)| self.eat(symbol)) {
            term = binary(op, term, operand(self)?);
        }
        Ok(term)
    }

    fn factor(&mut self) -> Result<Term, Fault> {
        if self.depth > MAX_DEPTH {
            return Err(self.span.fault(format!("an expression may nest at most {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let term = if self.eat("-") {
            unary(Unary::Negate, self.factor()?)
        } else if self.eat("+") {
            self.factor()?
        } else if self.eat("(") {
            let term = self.sum()?;
            self.close(")")?;
            term
        } else {
            self.atom()?
        };
        self.depth -= 1;
        Ok(term)
    }

    fn atom(&mut self) -> Result<Term, Fault> {
        let rest = self.rest();
        let numeric = rest.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        let decimal = numeric && !rest.starts_with("0x") && !rest.starts_with("0X");
        let continues = |&(at, c): &(usize, char)| {
            let signs_exponent = matches!(c, '+' | '-') && rest[..at].ends_with(['e', 'E']);
            is_word_character(c) || decimal && (c == '.' || signs_exponent)
        };
        let word = &rest[..rest.char_indices().find(|c| !continues(c)).map_or(rest.len(), |(at, _)| at)];
        if word.is_empty() {
            return Err(self.expected("a number or a name").help(GRAMMAR));
        }
        let place = self.place(self.at, self.at + word.len());
        self.at += word.len();
        if numeric {
            literal(word, place).map(Term::Constant)
        } else if self.eat("(") {
            self.call(word, place)
        } else if let Some(buffer) = self.scope.buffers.get_index_of(word) {
            self.element(word, buffer, place)
        } else {
            self.name(word, place)
        }
    }

    fn call(&mut self, name: &str, place: Span) -> Result<Term, Fault> {
        if !FUNCTIONS.contains(&name) {
            return Err(place.fault(format!("unknown function `{name}`")).suggest(name, FUNCTIONS));
        }
        let first = self.sum()?;
        let mut others = Vec::new();
        while self.eat(",") {
            others.push(self.sum()?);
        }
        self.close(")")?;
        let op = match (name, others.len()) {
            ("abs", 0) => return Ok(unary(Unary::Abs, first)),
            ("sqrt", 0) => return Ok(unary(Unary::Sqrt, first)),
            ("log", 0) => return Ok(unary(Unary::Log, first)),
            ("min", 1..) => Binary::Min,
            ("max", 1..) => Binary::Max,
            ("roundup", 1) => Binary::RoundUp,
            ("min" | "max", _) => return Err(place.fault(format!("`{name}` takes two or more values"))),
            ("roundup", _) => return Err(place.fault("`roundup` takes a value and a multiple")),
            _ => return Err(place.fault(format!("`{name}` takes one value"))),
        };
        Ok(others.into_iter().fold(first, |a, b| binary(op, a, b)))
    }

    fn element(&mut self, name: &str, buffer: usize, place: Span) -> Result<Term, Fault> {
        // Taken away while the index is read, since an index may not read a buffer itself.
        let Some(mut elements) = self.elements.take() else {
            let fault = place.fault(format!("`{name}` is a buffer, and a number is needed here"));
            return Err(fault.help("only `until` reads buffers, at indices made of params and loop indices"));
        };
        if !self.eat("[") {
            return Err(place.fault(format!("`{name}` is a buffer: name one element, such as `{name}[0]`")));
        }
        let start = self.at;
        let index = Expr { term: self.sum()?, span: self.place(start, self.at) };
        self.close("]")?;
        let term = Term::Element(elements.len());
        elements.push(Element { buffer, index });
        self.elements = Some(elements);
        Ok(term)
    }

    fn name(&mut self, name: &str, place: Span) -> Result<Term, Fault> {
        let Scope { params, buffers, indices } = &mut *self.scope;
        if let Some(depth) = indices.iter().position(|index| index.name.as_deref() == Some(name)) {
            indices[depth].used = true;
            return Ok(Term::Index(depth));
        }
        match params.get(name) {
            Some(param) => param.number().map(Term::Constant).ok_or_else(|| {
                place.fault(format!("the param `{name}` is text, and a number is needed here")).help(format!(
                    "text serves only as `{{{name}}}` in `options` and `on`; a number has no quotes"
                ))
            }),
            None if name == "inf" => Ok(Term::Constant(Number::Real(f64::INFINITY))),
            None => {
                let indices = indices.iter().filter_map(|index| index.name.as_deref());
                let known = indices.chain(params.names()).chain(buffers.iter().map(String::as_str));
                Err(place.fault(format!("unknown name `{name}`")).suggest(name, known))
            }
        }
    }
}
