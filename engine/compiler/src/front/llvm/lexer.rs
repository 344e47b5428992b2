//! Splits a line of LLVM text into tokens.

use std::iter;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Token<'a> {
    /// A keyword, a type's name or a number.
    Word(&'a str),
    /// `%name`, without the sigil and quotes.
    Local(&'a str),
    /// `@name`, likewise.
    Global(&'a str),
    /// `!name`, with its sigil.
    Metadata(&'a str),
    /// Without its quotes, and still escaped.
    String(&'a str),
    Mark(char),
    End,
}

pub fn tokens(line: &str) -> Vec<Token<'_>> {
    let mut rest = line;
    iter::from_fn(|| {
        let start = rest.trim_start();
        let first = start.chars().next().filter(|&first| first != ';')?;
        let after_first = &start[first.len_utf8()..];
        let token;
        (token, rest) = match first {
            '%' => map(name(after_first), Token::Local),
            '@' => map(name(after_first), Token::Global),
            '!' => map(start.split_at(1 + word(after_first).0.len()), Token::Metadata),
            '"' => map(name(start), Token::String),
            _ if is_in_word(first) => map(word(start), Token::Word),
            _ => (Token::Mark(first), after_first),
        };
        Some(token)
    })
    .collect()
}

fn map<'a>((text, rest): (&'a str, &'a str), kind: fn(&'a str) -> Token<'a>) -> (Token<'a>, &'a str) {
    (kind(text), rest)
}

/// A quote within quotes is written `\22`, so the next one ends them.
fn name(text: &str) -> (&str, &str) {
    match text.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
        None => word(text),
    }
}

fn word(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !is_in_word(byte.into())).unwrap_or(text.len()))
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$' | '-' | '+')
}
