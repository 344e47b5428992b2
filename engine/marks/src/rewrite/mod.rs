//! Inserts the calls to the keeper into one preprocessed source.
//!
//! Every source lists its static variables and reports its allocations. A function that leads to a mark also
//! describes its locals, and gets the jumps by which a restart finds its way back.

mod declarations;
mod edits;
mod facts;
mod function;
mod types;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use self::edits::Edits;
pub use self::edits::Layout;
use self::facts::Facts;
use self::types::{Type, Types};
use crate::syntax::pragma::Marked;
use crate::syntax::source::Source;
use crate::syntax::tree::Node;

pub struct Rewritten {
    /// Needs the prelude before it.
    pub text: String,
    pub linkage: Linkage,
}

/// What the link has to know of a source.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Linkage {
    /// Whether it needs the keeper.
    pub has_frames: bool,
    /// The functions that it exports and that lead to a mark.
    pub marking: BTreeSet<String>,
    /// The functions of other sources that it calls, and takes to lead to no mark.
    pub trusted: BTreeSet<String>,
    /// The functions that it exports and that give a pointer.
    pub allocators: BTreeSet<String>,
    /// Allocators of other sources, each with the diagnostic for the case that `clferry cc` has not built it.
    pub doubts: BTreeMap<String, String>,
}

/// One source while it is rewritten.
struct Unit<'a> {
    marked: &'a Marked,
    source: &'a Source,
    facts: &'a Facts<'a>,
    fingerprint: u64,
    types: Types<'a>,
    /// Of declarations, of the arguments of calls that lead to a mark, and of clauses. By the node's id.
    type_of: HashMap<&'a str, Type>,
    edits: Edits<'a>,
    refusals: BTreeSet<(usize, String)>,
    doubts: BTreeMap<String, String>,
}

/// An error is the text of diagnostics.
pub fn rewrite(
    marked: &Marked,
    tree: &Node,
    marking_elsewhere: &BTreeSet<String>,
    layout: Layout,
) -> Result<Rewritten, String> {
    let source = &marked.source;
    let facts = Facts::gather(tree, marked, marking_elsewhere);
    let mut unit = Unit {
        marked,
        source,
        facts: &facts,
        fingerprint: fingerprint(source),
        types: Types::new(source, &facts),
        type_of: HashMap::new(),
        edits: Edits::new(&source.text, layout),
        refusals: BTreeSet::new(),
        doubts: BTreeMap::new(),
    };
    let globals = declarations::visit(&mut unit, tree);
    let framed: Vec<_> = facts.functions.iter().filter(|(name, _)| facts.marking.contains(*name)).collect();
    let mut strays: BTreeSet<_> = marked.marks.keys().copied().collect();
    for (_, definition) in &framed {
        strays.retain(|mark| !definition.span().contains(mark));
        function::rewrite(&mut unit, definition);
    }
    strays.into_iter().for_each(|mark| unit.refuse(mark, function::MISPLACED));
    if !unit.refusals.is_empty() {
        let mut lines =
            Vec::from_iter(unit.refusals.iter().map(|(at, reason)| diagnostic(source, *at, reason)));
        lines.dedup();
        return Err(lines.join("\n"));
    }

    let (declared, described) = unit.types.describe_records(&mut unit.edits);
    let is_external = |name: &&str| !facts.internal.contains(name) && !name.starts_with("__builtin_");
    let is_trusted = |name: &&str| {
        !facts.functions.contains_key(name)
            && !facts.of_system.contains(name)
            && !facts.marking.contains(name)
    };
    let callees = facts.calls.values().flatten().copied();
    let allocators =
        facts.functions.iter().filter(|(_, it)| unit.types.gives_pointer(it)).map(|(name, _)| *name);
    let linkage = Linkage {
        has_frames: !framed.is_empty(),
        marking: framed.iter().map(|(name, _)| **name).filter(is_external).map(str::to_owned).collect(),
        trusted: callees.filter(is_external).filter(is_trusted).map(str::to_owned).collect(),
        allocators: allocators.filter(is_external).map(str::to_owned).collect(),
        doubts: unit.doubts,
    };
    Ok(Rewritten { text: format!("{declared}{}\n{described}{globals}", unit.edits.finish()), linkage })
}

pub fn diagnostic(source: &Source, offset: usize, reason: &str) -> String {
    format!("{}: error: {reason}", source.position(offset))
}

/// Of the user's own tokens, so that neither comments nor another machine's headers change it.
pub fn fingerprint(source: &Source) -> u64 {
    hash(source.tokens_from(0).filter(|(span, _)| !source.is_system(span.start)).map(|(_, token)| token))
}

/// FNV-1a. Checkpoints hold its results, so it must not vary as the standard library's may.
fn hash<'a>(words: impl IntoIterator<Item = &'a str>) -> u64 {
    let bytes = words.into_iter().flat_map(|word| word.bytes().chain([0]));
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

impl Unit<'_> {
    fn refuse(&mut self, offset: usize, reason: impl Into<String>) {
        self.refusals.insert((offset, reason.into()));
    }
}
