//! The grammar of a whole module: its types, variables and functions.

use std::collections::HashMap;

use super::lexer::Token;
use super::parser::{Parser, unexpected};
use super::{Argument, BasicBlock, Definition, Layouts, Type, Unit, Variable};
use crate::front::Result;
use crate::metadata::Metadata;

impl<'a> Unit<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (mut types, mut variables, mut definitions) = (HashMap::new(), HashMap::new(), Vec::new());
        let mut rest = text;
        while let Some(line) = next_line(&mut rest) {
            if line.starts_with("define ") {
                definitions.push(definition(line, &mut rest));
            } else if line.starts_with(['%', '@']) {
                let mut parser = Parser::new(line);
                match (parser.take(), parser.take()) {
                    (Token::Local(name), _) if parser.eat(Token::Word("type")) => {
                        drop(types.insert(name, parser.ty()))
                    }
                    (Token::Global(name), _) => drop(variables.insert(name, variable(&mut parser))),
                    _ => {}
                }
            }
        }
        Self { layouts: Layouts::new(types), variables, definitions, metadata: Metadata::of(text) }
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Definition<'a>> {
        self.definitions.iter().filter(|definition| definition.is_kernel)
    }
}

/// A `switch` counts as one line, up to its closing bracket.
fn next_line<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let start = if rest.starts_with("  switch ") { rest.find(']').unwrap_or(rest.len()) } else { 0 };
    let (line, after) = rest.split_at(rest[start..].find('\n').map_or(rest.len(), |end| start + end + 1));
    *rest = after;
    (!line.is_empty()).then_some(line.trim_end())
}

fn variable<'a>(parser: &mut Parser<'a>) -> Result<Variable<'a>> {
    let mut space = 0;
    loop {
        match parser.peek() {
            Token::Word("addrspace") => space = parser.address_space()?,
            Token::Word("global" | "constant") => break,
            Token::Word(_) => drop(parser.take()),
            token => return unexpected(token),
        }
    }
    parser.take();
    let ty = parser.ty()?;
    let is_defined = !matches!(parser.peek(), Token::Mark(',') | Token::End);
    let initial = is_defined.then(|| parser.operand_of(ty.clone())).transpose()?;
    Ok(Variable { space, ty, initial: initial.map(|operand| operand.term), align: parser.alignment() })
}

fn definition<'a>(header: &'a str, rest: &mut &'a str) -> Definition<'a> {
    let mut blocks: Vec<BasicBlock> = Vec::new();
    while let Some(line) = next_line(rest).filter(|line| *line != "}") {
        let mut parser = Parser::new(line);
        match (parser.peek(), parser.peek_past(1)) {
            (Token::Word(label) | Token::String(label), Token::Mark(':')) => {
                blocks.push(BasicBlock { label, statements: Vec::new() });
            }
            // Debug records, and the intrinsics that they replace.
            (Token::End | Token::Mark('#'), _) => {}
            _ if line.contains(" @llvm.dbg.") => {}
            _ => match blocks.last_mut() {
                Some(block) => block.statements.push(parser.statement()),
                None => blocks.push(BasicBlock { label: "", statements: vec![parser.statement()] }),
            },
        }
    }
    let name = header.find('@').map_or(Token::End, |at| Parser::new(&header[at..]).peek());
    let mut parser = Parser::new(header);
    Definition {
        name: if let Token::Global(name) = name { name } else { "" },
        header,
        is_kernel: parser.keywords().contains(&"spir_kernel"),
        signature: signature(&mut parser),
        blocks,
    }
}

fn signature<'a>(parser: &mut Parser<'a>) -> Result<(Type<'a>, Vec<Argument<'a>>)> {
    let result = parser.ty()?;
    parser.take();
    parser.mark('(')?;
    Ok((result, parser.list(')', Parser::argument)?))
}
