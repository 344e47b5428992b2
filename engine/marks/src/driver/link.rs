//! Follows the calls that lead to a mark from one source into another.
//!
//! A source does not show that a function which it calls has a mark. So each object carries a note of what it
//! exports, what it calls, and how it was made. Before linking, the callers are compiled again.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Driver;
use super::arguments::{Argument, CommandLine, value_of};
use super::unit::Recipe;
use crate::CcError;
use crate::rewrite::{self, Layout, Linkage};
use crate::syntax::source::Source;

const SIGN: &str = "clferry note 1:";

#[derive(Debug, Serialize, Deserialize)]
pub struct Note {
    linkage: Linkage,
    fingerprint: u64,
    recipe: Recipe,
}

impl Note {
    pub fn new(recipe: &Recipe, source: &Source, linkage: &Linkage) -> Self {
        Self { linkage: linkage.clone(), fingerprint: rewrite::fingerprint(source), recipe: recipe.clone() }
    }

    /// In a section that the linker drops.
    pub fn to_c(&self) -> String {
        let json = serde_json::to_string(self).unwrap_or_default();
        let escape = |byte: u8| match byte {
            b'"' | b'\\' | b'?' | ..b' ' | 0x7f.. => format!("\\\\{byte:03o}"),
            _ => char::from(byte).to_string(),
        };
        let text: String = json.bytes().map(escape).collect();
        format!(
            "__asm__(\".pushsection .clferry.note,\\\"e\\\"\\n.asciz \\\"{SIGN}{text}\\\"\\n.popsection\");\n"
        )
    }

    /// Those in an object, or in all members of an archive.
    fn read(path: &Path) -> Vec<Self> {
        let bytes = path.is_file().then(|| fs::read(path).ok()).flatten().unwrap_or_default();
        let strings = bytes.split(|byte| *byte == 0).filter(|string| string.ends_with(b"}}"));
        let notes = strings.filter_map(|string| {
            let start = string.windows(SIGN.len()).position(|window| window == SIGN.as_bytes())?;
            serde_json::from_slice(&string[start + SIGN.len()..]).ok()
        });
        notes.collect()
    }
}

impl Driver {
    /// Replaces the objects that call a function with a mark. Gives whether the program has marks.
    pub(super) fn follow_calls(&self, line: &mut CommandLine) -> Result<bool, CcError> {
        let mut all: Vec<_> =
            archives(line).flat_map(|archive| Note::read(&archive)).map(|it| it.linkage).collect();
        // Other links leave functions undefined, or have objects whose notes cannot be read.
        let is_partial =
            |word: &OsString| word == "-shared" || word == "-r" || word.as_bytes().starts_with(b"-flto");
        let is_whole = !line.options().flatten().any(is_partial);
        let mut objects = Vec::new();
        for argument in &mut line.arguments {
            let Argument::Input(input) = argument else { continue };
            let mut notes = Note::read(&input.path);
            all.extend(notes.iter().map(|note| note.linkage.clone()));
            if notes.len() == 1 && input.path.extension().is_none_or(|it| it != "a") {
                objects.extend(notes.pop().map(|note| (&mut input.path, note)));
            }
        }
        let mut marking: BTreeSet<_> = all.iter().flat_map(|it| it.marking.iter().cloned()).collect();
        while let Some((path, note)) =
            objects.iter_mut().find(|(_, it)| !it.linkage.trusted.is_disjoint(&marking))
        {
            note.linkage = self.compile_again(path, note, &marking)?;
            marking.extend(note.linkage.marking.iter().cloned());
        }
        let is_built_here = |callee: &String| all.iter().any(|it| it.allocators.contains(callee));
        let doubts = objects.iter().flat_map(|(_, note)| &note.linkage.doubts);
        let refusals: Vec<_> =
            doubts.filter(|(callee, _)| !is_built_here(callee)).map(|(_, it)| &**it).collect();
        if is_whole && !refusals.is_empty() {
            return Err(CcError::Refused(refusals.join("\n")));
        }
        Ok(all.iter().any(|it| it.has_frames))
    }

    fn compile_again(
        &self,
        object: &mut PathBuf,
        note: &Note,
        marking: &BTreeSet<String>,
    ) -> Result<Linkage, CcError> {
        let source = self.preprocess(&note.recipe, &[])?;
        let Some(source) = source.filter(|source| rewrite::fingerprint(source) == note.fingerprint) else {
            let callee = note.linkage.trusted.intersection(marking).next().map_or("", String::as_str);
            return Err(CcError::Refused(format!(
                "{}: error: this calls `{callee}`, which leads to a mark, so it is compiled again for the link; \
                 but {} has changed or gone. Rebuild the object",
                object.display(),
                note.recipe.source.display()
            )));
        };
        let rewritten = self.rewrite(&note.recipe, &source, marking, Layout::ForClang)?;
        *object = self.new_object();
        super::succeeded(&self.compile(&note.recipe, &source, &rewritten, ("-c", object))?)?;
        Ok(rewritten.linkage)
    }
}

/// The static libraries that `-l` finds through `-L`.
fn archives(line: &CommandLine) -> impl Iterator<Item = PathBuf> {
    line.options().filter_map(|option| value_of(option, "-l")).filter_map(|name| {
        let file = OsString::from_iter(["lib".as_ref(), name, ".a".as_ref()]);
        let folders = line.options().filter_map(|option| value_of(option, "-L"));
        folders.map(|folder| Path::new(folder).join(&file)).find(|path| path.is_file())
    })
}
