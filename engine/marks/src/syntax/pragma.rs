//! `#pragma clferry`, which reaches no syntax tree until it is turned into code.

use std::collections::{BTreeMap, BTreeSet};

use super::Span;
use super::source::{Source, is_identifier};

const FORMS: &str = "write `#pragma clferry checkpoint`, followed by any of keep(p[0:n], ...) and leave(x, ...); \
                     or `#pragma clferry leave(x, ...)`";

/// An item of `keep(...)` or `leave(...)`, as C expressions.
#[derive(Debug, PartialEq)]
pub struct Clause {
    /// As it was written, for messages.
    pub text: String,
    pub is_kept: bool,
    pub pointer: String,
    pub first: String,
    pub length: String,
}

impl Clause {
    /// Whether it is about this variable, or what that points to.
    pub fn names(&self, variable: &str) -> bool {
        Source::new(self.pointer.clone()).tokens_from(0).any(|(_, token)| token == variable)
    }
}

/// A source in which code stands for the pragmas.
pub struct Marked {
    pub source: Source,
    /// By the offset of a block that has one expression for each clause, of the type of its pointer.
    pub marks: BTreeMap<usize, Vec<Clause>>,
    /// The offsets of static assertions, each of which names a variable to leave.
    pub leaves: BTreeSet<usize>,
}

#[derive(Debug, PartialEq)]
enum Pragma {
    Checkpoint(Vec<Clause>),
    Leave(Vec<String>),
}

/// What follows `#pragma clferry` on a line.
pub fn words_of(line: &str) -> Option<&str> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("pragma")?;
    let words = rest.trim_start().strip_prefix("clferry")?;
    (!is_identifier(words)).then_some(words.trim())
}

/// The lines of the pragmas, and their words.
pub fn find(source: &Source) -> impl Iterator<Item = (Span, &str)> {
    source.directives().filter_map(|(span, line)| Some((span, words_of(line)?)))
}

/// `expanded` has the words of each pragma once more, with macros replaced. An error has its offset.
pub fn replace(source: &Source, expanded: &[String]) -> Result<Marked, (usize, String)> {
    let (mut text, mut end) = (String::new(), 0);
    let (mut marks, mut leaves) = (BTreeMap::new(), BTreeSet::new());
    for (index, (line, words)) in find(source).enumerate() {
        text += &source.text[end..line.start];
        end = line.end;
        let words = expanded.get(index).map_or(words, String::as_str);
        match parse(words).ok_or_else(|| (line.start, format!("this pragma is not understood; {FORMS}")))? {
            Pragma::Checkpoint(clauses) => {
                let typed = |it: &Clause| format!("({}) + ({}) + ({}); ", it.pointer, it.first, it.length);
                let block = format!("{{ {}}}", clauses.iter().map(typed).collect::<String>());
                // As deep as the code that follows, for those who read the result.
                let next =
                    source.text[end..].lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
                text += &next[..next.len() - next.trim_start().len()];
                marks.insert(text.len(), clauses);
                text += &block;
            }
            Pragma::Leave(names) => names.iter().for_each(|name| {
                leaves.insert(text.len());
                text += &format!("_Static_assert(sizeof &{name}, \"clferry leaves {name}\"); ");
            }),
        }
    }
    text += &source.text[end..];
    Ok(Marked { source: Source::new(text), marks, leaves })
}

fn parse(words: &str) -> Option<Pragma> {
    let line = Source::new(words.to_owned());
    let (first, word) = line.tokens_from(0).next()?;
    let is_checkpoint = word == "checkpoint";
    let mut at = if is_checkpoint { first.end } else { 0 };
    let mut items = Vec::new();
    while let [(_, name @ ("keep" | "leave")), (open, "(")] =
        &line.tokens_from(at).take(2).collect::<Vec<_>>()[..]
    {
        at = open.end;
        loop {
            let stop = line.find_outside_brackets(at, &[",", ")"])?;
            items.push((*name, line.flat(at..stop.start).trim().to_owned()));
            at = stop.end;
            if &words[stop] == ")" {
                break;
            }
        }
    }
    if line.tokens_from(at).next().is_some() {
        return None;
    }
    if is_checkpoint {
        return items
            .iter()
            .map(|(name, item)| clause(name, item))
            .collect::<Option<_>>()
            .map(Pragma::Checkpoint);
    }
    let is_name =
        |item: &str| is_identifier(item) && Source::new(item.to_owned()).tokens_from(0).count() == 1;
    let names = items.into_iter().map(|(name, item)| (name == "leave" && is_name(&item)).then_some(item));
    names.collect::<Option<_>>().map(Pragma::Leave)
}

fn clause(name: &str, item: &str) -> Option<Clause> {
    let (pointer, first, length) = match section(item) {
        Some((pointer, first, length)) => (pointer.to_owned(), first.trim(), length.trim()),
        None => (format!("&({item})"), "", "1"),
    };
    (!item.is_empty() && !length.is_empty()).then(|| Clause {
        text: format!("{name}({item})"),
        is_kept: name == "keep",
        pointer,
        first: if first.is_empty() { "0" } else { first }.to_owned(),
        length: length.to_owned(),
    })
}

/// Splits `POINTER[FIRST:LENGTH]`.
fn section(item: &str) -> Option<(&str, &str, &str)> {
    let inside = item.strip_suffix(']')?;
    let line = Source::new(item.to_owned());
    let mut brackets = line.tokens_from(0).filter(|(_, token)| *token == "[");
    let is_last =
        |open: &Span| line.find_outside_brackets(open.end, &["]"]).is_some_and(|it| it.end == item.len());
    let (open, _) = brackets.find(|(open, _)| is_last(open))?;
    let colon = line.find_outside_brackets(open.end, &[":"])?;
    Some((&item[..open.start], &item[open.end..colon.start], inside.get(colon.end..)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_clauses() {
        let Some(Pragma::Checkpoint(clauses)) =
            parse("checkpoint keep(m[i][2:f(a, b)], s->p[:n]) leave(t[3])")
        else {
            panic!()
        };
        let parts: Vec<_> =
            clauses.iter().map(|it| (it.is_kept, &*it.pointer, &*it.first, &*it.length)).collect();
        assert_eq!(
            parts,
            [(true, "m[i]", "2", "f(a, b)"), (true, "s->p", "0", "n"), (false, "&(t[3])", "0", "1")]
        );
        assert_eq!(parse("leave(a, b)"), Some(Pragma::Leave(vec!["a".into(), "b".into()])));
        let bad =
            ["", "chekpoint", "checkpoint now", "checkpoint keep()", "checkpoint keep(p[0:])", "keep(a)"];
        for words in bad.into_iter().chain(["checkpoint keep(p[0:n]", "leave(a.b)", "leave("]) {
            assert_eq!(parse(words), None, "{words}");
        }
        assert_eq!([" # pragma  clferry x", "#pragma clferryman"].map(words_of), [Some("x"), None]);
    }
}
