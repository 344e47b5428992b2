//! Reads a type as clang spells it, such as `const struct node *(*)[n]`.

use super::source::{Source, is_identifier, nesting};

#[derive(Debug, PartialEq)]
pub struct Spelled {
    pub base: Name,
    pub is_const: bool,
    /// From the outside in: an array of pointers has the array first.
    pub layers: Vec<Layer>,
}

#[derive(Debug, PartialEq)]
pub enum Name {
    Void,
    Char,
    Arithmetic,
    Typedef(String),
    Tag(String),
    /// A struct or union without a tag, by its place in the source.
    Unnamed(String),
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Layer {
    Pointer { is_const: bool },
    Array(Length),
    Function,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Length {
    Fixed,
    Variable,
    Unknown,
}

#[rustfmt::skip]
const QUALIFIERS: &[&str] = &[
    "const", "volatile", "restrict", "__restrict", "_Nonnull", "_Nullable", "_Null_unspecified",
    "__unaligned",
];
#[rustfmt::skip]
const ARITHMETIC: &[&str] = &[
    "short", "int", "long", "signed", "unsigned", "float", "double", "_Bool", "bool", "_Complex", "__int128",
    "__float128", "_Float16", "__fp16", "__bf16", "__ibm128",
];

pub fn parse(text: &str) -> Spelled {
    let (text, place) = without_place(text);
    let line = Source::new(text);
    let tokens: Vec<_> = line.tokens_from(0).map(|(_, token)| token).collect();
    Reader { rest: &tokens, place: &place }.spelled()
}

/// Takes out `(unnamed struct at FILE:LINE:COLUMN)`, which is not C, and leaves `@`.
fn without_place(text: &str) -> (String, String) {
    let found = ["(unnamed", "(anonymous"].iter().filter_map(|it| text.find(it)).min().and_then(|open| {
        let is_end = |at: &usize| *at > open && text[..*at].ends_with(|last: char| last.is_ascii_digit());
        let close = text.match_indices(')').map(|(at, _)| at).find(is_end)?;
        Some((open, close, text[open..close].split_once(" at ")?.1))
    });
    let Some((open, close, place)) = found else { return (text.to_owned(), String::new()) };
    let (rest, inner_place) = without_place(&text[close + 1..]);
    let place = if rest.starts_with("::@") { inner_place } else { place.to_owned() };
    (format!("{}@{rest}", &text[..open]), place)
}

struct Reader<'a> {
    rest: &'a [&'a str],
    place: &'a str,
}

impl<'a> Reader<'a> {
    fn spelled(&mut self) -> Spelled {
        let mut whole = Spelled { base: Name::Unknown, is_const: false, layers: Vec::new() };
        while let Some(word) = self.take_if(is_identifier) {
            match word {
                "void" => whole.base = Name::Void,
                "char" => whole.base = Name::Char,
                "struct" | "union" => whole.base = self.tag(),
                "enum" => whole.base = (self.tag(), Name::Arithmetic).1,
                "_BitInt" => whole.base = (self.group(), Name::Arithmetic).1,
                "__attribute__" => _ = self.group(),
                "_Atomic" => {
                    let inner = Reader { rest: self.group(), place: self.place }.spelled();
                    (whole.base, whole.layers) = (inner.base, inner.layers);
                }
                _ if word.starts_with("typeof") => {
                    self.group();
                    self.take_if(is_identifier);
                }
                _ if QUALIFIERS.contains(&word) => whole.is_const |= word == "const",
                _ if ARITHMETIC.contains(&word) => whole.base = Name::Arithmetic,
                _ => whole.base = Name::Typedef(word.to_owned()),
            }
        }
        whole.layers.splice(0..0, self.layers());
        whole
    }

    fn tag(&mut self) -> Name {
        let mut last = self.take_if(|_| true);
        while let [":", ":", inner, rest @ ..] = self.rest {
            (last, self.rest) = (Some(*inner), rest);
        }
        match last {
            Some("@") => Name::Unnamed(self.place.to_owned()),
            Some(tag) => Name::Tag(tag.to_owned()),
            None => Name::Unknown,
        }
    }

    fn layers(&mut self) -> Vec<Layer> {
        let mut pointers = Vec::new();
        while self.take_if(|token| token == "*").is_some() {
            let mut is_const = false;
            while let Some(qualifier) = self.take_if(|token| QUALIFIERS.contains(&token)) {
                is_const |= qualifier == "const";
            }
            pointers.push(Layer::Pointer { is_const });
        }
        let mut layers = match self.rest {
            ["(", "*", ..] => Reader { rest: self.group(), place: self.place }.layers(),
            _ => Vec::new(),
        };
        while let [open @ ("(" | "["), ..] = self.rest {
            layers.push(match (*open, self.group()) {
                ("(", _) => Layer::Function,
                (_, []) => Layer::Array(Length::Unknown),
                (_, [length]) if length.parse::<u64>().is_ok() => Layer::Array(Length::Fixed),
                _ => Layer::Array(Length::Variable),
            });
        }
        layers.extend(pointers.into_iter().rev());
        layers
    }

    /// Takes what is in the brackets that come next, if any do.
    fn group(&mut self) -> &'a [&'a str] {
        let mut depth = 0;
        let close = self.rest.iter().position(|token| {
            depth += nesting(token);
            depth <= 0
        });
        let (inside, rest) = match close {
            Some(0) => (&[][..], self.rest),
            Some(close) => (&self.rest[1..close], &self.rest[close + 1..]),
            None => (&[][..], &[][..]),
        };
        self.rest = rest;
        inside
    }

    fn take_if(&mut self, is_wanted: impl Fn(&str) -> bool) -> Option<&'a str> {
        let (first, rest) = self.rest.split_first().filter(|(first, _)| is_wanted(first))?;
        self.rest = rest;
        Some(first)
    }
}

#[cfg(test)]
mod tests {
    use super::Layer::{Array, Function};
    use super::*;

    #[test]
    fn reads_what_clang_spells() {
        let (pointer, fixed) = (Layer::Pointer { is_const: false }, Array(Length::Fixed));
        let tag = |name: &str| Name::Tag(name.into());
        let cases = [
            ("unsigned long", Name::Arithmetic, vec![]),
            ("enum (unnamed enum at a.c:1:2) *", Name::Arithmetic, vec![pointer]),
            ("struct node *const *[4]", tag("node"), vec![fixed, pointer, Layer::Pointer { is_const: true }]),
            (
                "real (*)[n * 2][3]",
                Name::Typedef("real".into()),
                vec![pointer, Array(Length::Variable), fixed],
            ),
            ("void *(*[])(int (*)[2])", Name::Void, vec![Array(Length::Unknown), pointer, Function, pointer]),
            ("union S::(unnamed at d (x)/a.c:2:59)[2]", Name::Unnamed("d (x)/a.c:2:59".into()), vec![fixed]),
            ("_Atomic(struct s *)[2]", tag("s"), vec![fixed, pointer]),
            ("__attribute__((__vector_size__(4 * sizeof(float)))) float *", Name::Arithmetic, vec![pointer]),
            ("typeof (*x) *", Name::Unknown, vec![pointer]),
        ];
        for (text, base, layers) in cases {
            assert_eq!(parse(text), Spelled { base, is_const: false, layers }, "{text}");
        }
        assert!(parse("const char *").is_const);
    }
}
