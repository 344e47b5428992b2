//! Cuts PTX into tokens, one at a time.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A name, a register or an opcode, with all of its dotted parts.
    Word,
    /// Such as `.entry`. It ends at the next dot.
    Directive,
    Number,
    Text,
    /// Any other character.
    Sign,
    End,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub line: u32,
}

pub struct Lexer<'a> {
    rest: &'a str,
    line: u32,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text.trim_start_matches('\u{feff}'), line: 1 }
    }

    pub fn next_token(&mut self) -> Token<'a> {
        self.skip_blanks();
        let (rest, line) = (self.rest, self.line);
        let (kind, length) = match rest.chars().next() {
            None => (Kind::End, 0),
            Some('.') => (Kind::Directive, run(rest, 1, is_name)),
            Some('0'..='9') => (Kind::Number, number(rest)),
            Some('"') => (Kind::Text, (run(rest, 1, |byte| !b"\"\n".contains(&byte)) + 1).min(rest.len())),
            Some('a'..='z' | 'A'..='Z' | '_' | '$' | '%') => (Kind::Word, word(rest)),
            Some(other) => (Kind::Sign, other.len_utf8()),
        };
        Token { kind, text: self.take(length), line }
    }

    fn skip_blanks(&mut self) {
        loop {
            let length = match self.rest.as_bytes() {
                [b'/', b'/', ..] => self.rest.find('\n').unwrap_or(self.rest.len()),
                [b'/', b'*', ..] => self.rest[2..].find("*/").map_or(self.rest.len(), |end| end + 4),
                [blank, ..] if blank.is_ascii_whitespace() => 1,
                _ => return,
            };
            self.take(length);
        }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        self.line += taken.bytes().filter(|&byte| byte == b'\n').count() as u32;
        taken
    }
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

/// Where the bytes that belong end, counting from `start`.
fn run(text: &str, start: usize, belongs: impl Fn(u8) -> bool) -> usize {
    start + text.bytes().skip(start).take_while(|&byte| belongs(byte)).count()
}

/// A double colon is part of a modifier, as in `ld.shared::cta`. A single one ends a label.
fn word(text: &str) -> usize {
    let mut end = 1;
    loop {
        end = run(text, end, |byte| is_name(byte) || byte == b'.');
        if !text[end..].starts_with("::") {
            return end;
        }
        end += 2;
    }
}

fn number(text: &str) -> usize {
    let end = run(text, 1, |byte| byte.is_ascii_alphanumeric() || byte == b'.');
    let mantissa = text[..end].strip_suffix(['e', 'E']);
    let has_exponent = mantissa.is_some_and(|digits| digits.parse::<f64>().is_ok());
    if has_exponent && text[end..].starts_with(['+', '-']) {
        return run(text, end + 1, |byte| byte.is_ascii_digit());
    }
    end
}
