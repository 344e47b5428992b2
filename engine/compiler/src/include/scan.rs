//! Finds the preprocessor directives in a file, without evaluating any.

use std::iter::Peekable;
use std::str::Chars;

/// A line as the preprocessor sees it: backslashes and comments may spread it over several.
pub struct Line {
    /// As written, with its line break.
    pub text: String,
    pub kind: Kind,
}

#[derive(Debug, PartialEq)]
pub enum Kind {
    /// Nothing but spaces and comments.
    Blank,
    Include {
        header: String,
        quoted: bool,
    },
    /// An `#include` whose header is named by a macro, with what follows that word.
    ComputedInclude(String),
    PragmaOnce,
    Define(String),
    Undefine(String),
    /// `undefined` is `X` in `#ifndef X` and `#if !defined(X)`.
    If {
        undefined: Option<String>,
    },
    /// `#else`, or any kind of `#elif`.
    Else,
    EndIf,
    Other,
}

pub fn scan(text: &str) -> Vec<Line> {
    let text = text.replace("\r\n", "\n");
    let mut lines = Vec::new();
    let (mut written, mut spliced) = (String::new(), String::new());
    let mut code = Code::default();
    for physical in text.lines() {
        written.extend([physical, "\n"]);
        if let Some(continued) = physical.trim_end().strip_suffix('\\') {
            spliced.push_str(continued);
            continue;
        }
        spliced.push_str(physical);
        code.extend(&std::mem::take(&mut spliced));
        if !code.in_comment {
            let kind = classify(&std::mem::take(&mut code).text);
            lines.push(Line { text: std::mem::take(&mut written), kind });
        }
    }
    if !written.is_empty() {
        // The empty line keeps a last backslash from swallowing whatever is pasted next.
        lines.push(Line { text: written + "\n", kind: Kind::Other });
    }
    lines
}

/// The macro of the include guard that encloses all of `lines`, if one does.
pub fn guard(lines: &[Line]) -> Option<&str> {
    let mut kinds = lines.iter().map(|line| &line.kind).filter(|kind| !matches!(kind, Kind::Blank));
    let (Kind::If { undefined: Some(tested) }, Kind::Define(defined)) = (kinds.next()?, kinds.next()?) else {
        return None;
    };
    let mut depth = 1;
    while depth > 0 {
        match kinds.next()? {
            Kind::If { .. } => depth += 1,
            Kind::Else if depth == 1 => return None,
            Kind::EndIf => depth -= 1,
            _ => {}
        }
    }
    (tested == defined && kinds.next().is_none()).then_some(tested)
}

/// Text with each comment replaced by a space.
#[derive(Default)]
struct Code {
    text: String,
    in_comment: bool,
}

impl Code {
    fn extend(&mut self, line: &str) {
        let mut chars = line.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                _ if self.in_comment => self.in_comment = !(c == '*' && chars.next_if_eq(&'/').is_some()),
                '/' if chars.peek() == Some(&'/') => return,
                '/' if chars.next_if_eq(&'*').is_some() => {
                    self.in_comment = true;
                    self.text.push(' ');
                }
                '"' | '\'' => self.copy_literal(c, &mut chars),
                _ => self.text.push(c),
            }
        }
    }

    fn copy_literal(&mut self, quote: char, chars: &mut Peekable<Chars>) {
        self.text.push(quote);
        while let Some(c) = chars.next() {
            self.text.push(c);
            match c {
                '\\' => self.text.extend(chars.next()),
                _ if c == quote => return,
                _ => {}
            }
        }
    }
}

fn classify(code: &str) -> Kind {
    let Some(directive) = code.trim().strip_prefix('#') else {
        return if code.trim().is_empty() { Kind::Blank } else { Kind::Other };
    };
    let (name, rest) = split_identifier(directive);
    let operand = || split_identifier(rest).0.to_owned();
    match name {
        "include" => classify_include(rest),
        "pragma" if rest == "once" => Kind::PragmaOnce,
        "define" => Kind::Define(operand()),
        "undef" => Kind::Undefine(operand()),
        "ifndef" => Kind::If { undefined: Some(operand()) },
        "if" | "ifdef" => Kind::If { undefined: not_defined(rest).map(String::from) },
        "else" | "elif" | "elifdef" | "elifndef" => Kind::Else,
        "endif" => Kind::EndIf,
        _ => Kind::Other,
    }
}

pub fn classify_include(operand: &str) -> Kind {
    let between = |open, close| Some(operand.strip_prefix(open)?.split_once(close)?.0.to_owned());
    match (between('"', '"'), between('<', '>')) {
        (Some(header), _) => Kind::Include { header, quoted: true },
        (_, Some(header)) => Kind::Include { header, quoted: false },
        _ if split_identifier(operand).0.is_empty() => Kind::Other,
        _ => Kind::ComputedInclude(operand.into()),
    }
}

/// What the brackets at the start of `text` hold, and what follows them, if they close on the same line.
pub fn bracketed(text: &str) -> Option<(&str, &str)> {
    let (inside, rest) = text.trim_start_matches([' ', '\t']).strip_prefix('(')?.split_once(')')?;
    (!inside.contains('\n')).then_some((inside.trim(), rest))
}

/// `X`, if `condition` is just `!defined(X)`.
fn not_defined(condition: &str) -> Option<&str> {
    let ("defined", operand) = split_identifier(condition.strip_prefix('!')?) else { return None };
    let (name, rest) = split_identifier(operand.trim_matches(['(', ')']));
    rest.is_empty().then_some(name)
}

fn split_identifier(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let rest = text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    (&text[..text.len() - rest.len()], rest.trim())
}
