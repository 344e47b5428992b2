//! Puts together the OpenCL C that some overloads need, and no more, so that clang is quick.
//!
//! The files under `cl/` are read as paragraphs, which blank lines divide. A paragraph that defines functions
//! is kept only if something needs one of them. Functions call only what is defined before them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::host;
use crate::ir::Builtin;

/// A file is compiled once for each way of giving its macros one of their values.
struct Part {
    text: &'static str,
    macros: &'static [(&'static str, &'static [&'static str])],
}

const INTEGERS: &[&str] = &["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"];
const FLOATS: &[&str] = &["float", "double"];
const WIDE: &[&str] = &["int", "uint", "long", "ulong", "double"];
const OF_EVERY_SIZE: &[&str] = &["uchar", "ushort", "uint", "ulong", "ulong2", "ulong4", "ulong8", "ulong16"];

macro_rules! parts {
    ($($file:literal $(, $name:ident in $values:expr)*;)*) => {
        &[$(Part { text: include_str!(concat!("cl/", $file)), macros: &[$((stringify!($name), $values)),*] }),*]
    };
}

const PARTS: &[Part] = parts! {
    "prelude.cl";
    "polynomials.cl";
    "integer.cl", T in INTEGERS;
    "exact.cl", T in FLOATS;
    "common.cl", T in FLOATS;
    "exponential.cl", T in FLOATS;
    "logarithm.cl", T in FLOATS;
    "power.cl", T in FLOATS;
    "trigonometric.cl", T in FLOATS;
    "erf.cl";
    "gamma.cl", T in FLOATS;
    "lanes.cl", T in FLOATS;
    "geometric.cl", T in FLOATS, LANES in &["", "2", "3", "4"];
    "saturate_integer.cl", T in INTEGERS, TO in INTEGERS;
    "saturate_float.cl", T in FLOATS, TO in INTEGERS;
    "directed.cl", T in WIDE, TO in FLOATS;
    "half.cl", T in FLOATS;
    "copy.cl", T in OF_EVERY_SIZE;
};

/// What the definition of a function begins with.
const BUILTIN: &str = "BUILTIN ";
const HELPER: &str = "HELPER ";
const ENTRY: &str = "entry";

/// Whether programs may call `name`.
pub fn is_builtin(name: &str) -> bool {
    static NAMES: LazyLock<BTreeSet<&str>> = LazyLock::new(|| all_definitions(&[BUILTIN]));
    NAMES.contains(name)
}

pub fn entry_name(index: usize) -> String {
    format!("{ENTRY}{index}")
}

/// The entry that clang's first complaint is about. Each poses as a file of its name.
pub fn rejected_entry(diagnostics: &str) -> Option<usize> {
    diagnostics.strip_prefix(ENTRY)?.split_once(':')?.0.parse().ok()
}

/// A program in which the function called [`entry_name`]`(i)` is `overloads[i]`.
pub fn instantiate(overloads: &[Builtin]) -> String {
    let mut needed: BTreeSet<_> = overloads.iter().map(|overload| overload.name.as_str()).collect();
    let mut pieces: Vec<_> = PARTS.iter().rev().map(|part| part.instantiate(&mut needed)).collect();
    pieces.reverse();
    pieces.insert(1, host::declarations());
    // clang declares the standard names itself.
    let renames = all_definitions(&[BUILTIN, HELPER])
        .into_iter()
        .map(|name| format!("#define {name} clferry_{name}\n"));
    let entries = overloads.iter().enumerate().map(|(index, overload)| entry(index, overload));
    renames.chain(pieces).chain(entries).collect()
}

/// Such as `clamp(uint4, uint, uint)`.
pub fn signature(overload: &Builtin) -> String {
    format!("{}({})", overload.name, list(overload, |_, ty| ty))
}

impl Part {
    /// Adds to `needed` what the kept paragraphs call.
    fn instantiate(&self, needed: &mut BTreeSet<&str>) -> String {
        let mut kept = Vec::new();
        for paragraph in self.text.rsplit("\n\n") {
            let names: Vec<_> = definitions(paragraph, &[BUILTIN, HELPER]).collect();
            if names.is_empty() || names.iter().any(|name| needed.contains(name)) {
                needed.extend(code(paragraph).flat_map(called));
                kept.extend(code(paragraph).rev());
            }
        }
        kept.reverse();
        self.macros.iter().fold(kept.join("\n") + "\n", |text, (name, values)| {
            values.iter().map(|value| format!("#define {name} {value}\n{text}#undef {name}\n")).collect()
        })
    }
}

fn code(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.lines().filter(|line| !line.trim_start().starts_with("//"))
}

fn definitions<'a>(text: &'a str, kinds: &[&str]) -> impl Iterator<Item = &'a str> {
    let heads = text.lines().filter(|line| kinds.iter().any(|kind| line.starts_with(kind)));
    heads.filter_map(|line| called(line).next())
}

fn all_definitions(kinds: &[&str]) -> BTreeSet<&'static str> {
    PARTS.iter().flat_map(|part| definitions(part.text, kinds)).collect()
}

/// The words that come just before a parenthesis.
fn called(line: &str) -> impl Iterator<Item = &str> {
    let before = line.match_indices('(').map(|(at, _)| &line[..at]);
    before.filter_map(|text| text.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next())
}

fn entry(index: usize, overload: &Builtin) -> String {
    let (entry, name) = (entry_name(index), &overload.name);
    let samples = list(overload, |_, ty| format!("({ty})0"));
    let params = list(overload, |at, ty| format!("{ty} a{at}"));
    let args = list(overload, |at, _| format!("a{at}"));
    format!(
        "#line 1 \"{entry}\"\n__typeof__({name}({samples})) {entry}({params}) {{ return {name}({args}); }}\n"
    )
}

/// One item for each parameter, made from its position and its type.
fn list(overload: &Builtin, item: impl Fn(usize, String) -> String) -> String {
    let items: Vec<_> =
        overload.params.iter().enumerate().map(|(at, param)| item(at, param.to_string())).collect();
    items.join(", ")
}
