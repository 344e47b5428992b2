//! The tokens of preprocessed source, and where each came from.

use std::fmt::Write;

use super::Span;

pub struct Source {
    pub text: String,
    tokens: Vec<Span>,
    /// Lines that begin with `#`, other than line markers.
    directives: Vec<Span>,
    stretches: Vec<Stretch>,
}

/// What follows a line marker.
struct Stretch {
    marker: Span,
    file: String,
    line: usize,
    is_system: bool,
}

impl Source {
    /// Bytes that are not UTF-8 can only be in literals, where escapes mean the same.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\{byte:03o}"));
        }
        Self::new(text)
    }

    pub fn new(text: String) -> Self {
        let (mut tokens, mut directives, mut stretches) = (Vec::new(), Vec::new(), Vec::new());
        let mut at = 0;
        while let Some(token) = next_token(&text, at) {
            at = token.end;
            if &text[token.clone()] != "#" {
                tokens.push(token);
                continue;
            }
            at = text[at..].find('\n').map_or(text.len(), |length| at + length);
            match Stretch::after(&text, token.start..at) {
                Some(stretch) => stretches.push(stretch),
                None => directives.push(token.start..at),
            }
        }
        Self { text, tokens, directives, stretches }
    }

    pub fn directives(&self) -> impl Iterator<Item = (Span, &str)> {
        self.directives.iter().map(|span| (span.clone(), &self.text[span.clone()]))
    }

    /// Those that begin in `span`.
    pub fn tokens(&self, span: Span) -> impl DoubleEndedIterator<Item = (Span, &str)> + Clone {
        let index = |offset| self.tokens.partition_point(|token| token.start < offset);
        let within = self.tokens.get(index(span.start)..index(span.end)).unwrap_or_default();
        within.iter().map(|token| (token.clone(), &self.text[token.clone()]))
    }

    pub fn tokens_from(&self, start: usize) -> impl Iterator<Item = (Span, &str)> + Clone {
        self.tokens(start..self.text.len())
    }

    /// The first of `wanted` from `start` on that is in no bracket opened since.
    pub fn find_outside_brackets(&self, start: usize, wanted: &[&str]) -> Option<Span> {
        let mut depth = 0;
        self.tokens_from(start).find_map(|(span, token)| {
            if depth <= 0 && wanted.contains(&token) {
                return Some(span);
            }
            depth += nesting(token);
            None
        })
    }

    /// The same code on one line.
    pub fn flat(&self, span: Span) -> String {
        let mut end = span.start;
        self.tokens(span).fold(String::new(), |line, (span, token)| {
            let gap = if std::mem::replace(&mut end, span.end) < span.start { " " } else { "" };
            line + gap + token
        })
    }

    pub fn is_system(&self, offset: usize) -> bool {
        self.stretch_at(offset).is_some_and(|stretch| stretch.is_system)
    }

    /// `FILE:LINE`, escaped as in a C string.
    pub fn position(&self, offset: usize) -> String {
        let (file, line, from) =
            self.stretch_at(offset).map_or(("<source>", 2, 0), |it| (&it.file, it.line, it.marker.end));
        let passed = self.text.get(from..offset).unwrap_or_default().matches('\n').count();
        format!("{file}:{}", (line + passed).saturating_sub(1))
    }

    /// The user's own code, with an `#include` for each system header and no line markers.
    pub fn without_system_headers(&self) -> String {
        let mut shown = String::new();
        let mut was_system = false;
        let mut end = 0;
        for stretch in &self.stretches {
            if !was_system {
                shown += self.text[end..stretch.marker.start].trim_start_matches('\n');
                if stretch.is_system && !stretch.file.starts_with('<') {
                    _ = writeln!(shown, "#include \"{}\"", stretch.file);
                }
            }
            (was_system, end) = (stretch.is_system, stretch.marker.end);
        }
        shown += &self.text[end..];
        let lines: Vec<_> = shown.lines().map(str::trim_end).collect();
        let distinct = lines.chunk_by(|a, b| a.is_empty() && b.is_empty());
        distinct.flat_map(|same| [same[0], "\n"]).collect()
    }

    fn stretch_at(&self, offset: usize) -> Option<&Stretch> {
        self.stretches[..self.stretches.partition_point(|it| it.marker.start <= offset)].last()
    }
}

impl Stretch {
    /// Reads `# 12 "file.h" 1 3`, or `#line 12 "file.h"`.
    fn after(text: &str, marker: Span) -> Option<Self> {
        let (line, rest) = text[marker.clone()].trim_start_matches(['#', ' ']).split_once('"')?;
        let (file, flags) = rest.rsplit_once('"')?;
        let line = line.trim_start_matches("line").trim().parse().ok()?;
        Some(Self { marker, file: file.to_owned(), line, is_system: flags.contains('3') })
    }
}

pub fn nesting(token: &str) -> i32 {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

pub fn is_identifier(token: &str) -> bool {
    token.bytes().next().is_some_and(|first| is_in_word(first) && !first.is_ascii_digit())
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// A word, a literal in quotes, or one other character: operators of two are two tokens.
fn next_token(text: &str, mut start: usize) -> Option<Span> {
    let bytes = text.as_bytes();
    let past = |from: usize, end: &str| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
    loop {
        start = match &bytes[start..] {
            [b'/', b'*', ..] => past(start + 2, "*/"),
            [b'/', b'/', ..] => past(start, "\n"),
            [first, ..] if first.is_ascii_whitespace() => start + 1,
            _ => break,
        };
    }
    let first = *bytes.get(start)?;
    let mut end = start + 1;
    if is_in_word(first) {
        let is_part = |byte: &&u8| is_in_word(**byte) || (first.is_ascii_digit() && b".'".contains(byte));
        end += bytes[end..].iter().take_while(is_part).count();
    } else if matches!(first, b'"' | b'\'') {
        while let Some(&byte) = bytes.get(end).filter(|byte| **byte != b'\n') {
            end = bytes.len().min(end + if byte == b'\\' { 2 } else { 1 });
            if byte == first {
                break;
            }
        }
    }
    Some(start..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_where_tokens_come_from() {
        let text =
            b"# 1 \"a.c\"\n# 1 \"/s.h\" 1 3\nint s;\n# 2 \"a.c\" 2\n\n\n#pragma x\nf(\"#\\\"\xe9\", ';');";
        let source = Source::from_bytes(text);
        let at = |needle| source.text.find(needle).unwrap();
        assert!(source.is_system(at("int")) && !source.is_system(at("f(")));
        assert_eq!(source.position(at("f(")), "a.c:5");
        assert_eq!(source.directives().map(|(_, line)| line).collect::<Vec<_>>(), ["#pragma x"]);
        assert_eq!(source.find_outside_brackets(at("f("), &[",", ";"]).unwrap().end, source.text.len());
        assert_eq!(
            source.without_system_headers(),
            "#include \"/s.h\"\n\n#pragma x\nf(\"#\\\"\\351\", ';');\n"
        );
    }
}
