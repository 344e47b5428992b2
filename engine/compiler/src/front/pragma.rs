//! Turns `#pragma clferry checkpoint` into a call. A pragma that clang does not know reaches neither its syntax
//! tree nor its IR, but the preprocessor prints each on a line of its own, also those that macros make.

use std::collections::{BTreeMap, HashMap};

use crate::CompileError;

const AS_STATEMENT: &str = "{ __clferry_mark(); }";

/// Makes one statement together with the next, for the body of an `if` or a loop that has no braces.
const AS_PREFIX: &str = "if (__clferry_mark(), 0) {} else";

/// What comes before is clang's own header, which it will include again.
const START_OF_SOURCE: &str = "# 1 \"<stdin>\" 2";

/// Whether the text is worth preprocessing.
pub fn may_occur(text: &str) -> bool {
    let is_ours = |line: &str| line.contains("ragma") && words(line).any(|word| word == "clferry");
    text.contains("clferry") && (text.contains("checkpoint") || text.lines().any(is_ours))
}

/// A preprocessed program with calls in place of the pragmas, and all lines numbered as they were.
pub struct Marked {
    pub source: String,
    marks: Vec<(String, u32)>,
}

impl Marked {
    /// From the output of `-E -dD`.
    pub fn new(preprocessed: &str) -> Result<Self, CompileError> {
        let mut this = Self { source: String::new(), marks: Vec::new() };
        let mut macros = HashMap::new();
        let (mut file, mut number, mut is_between_statements) = ("", 0, true);
        for line in preprocessed.lines() {
            let text = line.trim();
            let rewritten =
                match text.strip_prefix('#').map(|rest| rest.split_once(' ').unwrap_or((rest, ""))) {
                    Some(("", marker)) => {
                        (number, file) = line_marker(marker).unwrap_or((number, file));
                        if text == START_OF_SOURCE {
                            this.source.clear();
                        }
                        this.source += &format!("#line {number} \"{file}\"\n");
                        continue;
                    }
                    Some(("define", definition)) => {
                        let name = words(definition).next().unwrap_or_default();
                        macros.insert(name, text);
                        format!("#undef {name}")
                    }
                    Some(("undef", name)) => {
                        macros.remove(name);
                        text.into()
                    }
                    Some(("pragma", pragma)) => match pragma.split_whitespace().collect::<Vec<_>>()[..] {
                        ["clferry", "checkpoint"] => {
                            this.marks.push((file.into(), number));
                            (if is_between_statements { AS_STATEMENT } else { AS_PREFIX }).into()
                        }
                        ["clferry", ..] => {
                            let fault =
                                format!("`{text}` is unknown; there is only `#pragma clferry checkpoint`");
                            return Err(rejected(file, number, &fault));
                        }
                        ["OPENCL" | "STDC", ..] => text.into(),
                        _ => format!("{}#line {} \"{file}\"", with_macros(text, &macros), number + 1),
                    },
                    _ => {
                        if !text.is_empty() {
                            is_between_statements = text.ends_with([';', '{', '}']);
                        }
                        line.into()
                    }
                };
            this.source.extend([&rewritten, "\n"]);
            number += 1;
        }
        Ok(this)
    }

    /// Blames the last mark before the first error, for a program that has no error without its marks.
    pub fn misplaced(&self, diagnostics: String) -> CompileError {
        let error = diagnostics.lines().find(|line| line.contains(" error: ")).unwrap_or_default();
        let distance = |file: &str, number: u32| {
            let (line, _) = error.strip_prefix(file)?.strip_prefix(':')?.split_once(':')?;
            line.parse::<u32>().ok()?.checked_sub(number)
        };
        let before =
            self.marks.iter().filter_map(|(file, number)| Some((distance(file, *number)?, file, *number)));
        match before.min() {
            Some((_, file, number)) => {
                rejected(file, number, "`#pragma clferry checkpoint` must stand where a statement can")
            }
            None => CompileError::Rejected { diagnostics },
        }
    }
}

fn rejected(file: &str, number: u32, fault: &str) -> CompileError {
    CompileError::Rejected { diagnostics: format!("{file}:{number}: error: {fault}") }
}

/// The number and the file in `12 "heat.cl" 2`.
fn line_marker(marker: &str) -> Option<(u32, &str)> {
    let (number, rest) = marker.split_once(" \"")?;
    Some((number.parse().ok()?, rest.rsplit_once('"')?.0))
}

/// The preprocessor leaves the macros in `#pragma unroll N` alone, so they are defined for that line. They may
/// not stay, or one that names itself would be expanded a second time.
fn with_macros(pragma: &str, macros: &HashMap<&str, &str>) -> String {
    let (mut needed, mut pending) = (BTreeMap::new(), Vec::from_iter(words(pragma)));
    while let Some(word) = pending.pop() {
        if let Some(&definition) = macros.get(word)
            && needed.insert(word, definition).is_none()
        {
            pending.extend(words(definition));
        }
    }
    let definitions = needed.values().map(|definition| format!("{definition}\n"));
    let removals = needed.keys().map(|name| format!("#undef {name}\n"));
    definitions.chain([format!("{pragma}\n")]).chain(removals).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}
