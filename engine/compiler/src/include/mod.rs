//! Pastes headers into a source, so that it builds after the files are gone.
//!
//! Macros and conditions are not evaluated, because a driver that gets this text defines its own.

mod relocate;
mod scan;
mod settled;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

pub use self::relocate::relocate;
use self::scan::{Kind, Line};
use self::settled::Settled;
use crate::options;

pub const ASKED_NAME: &str = "__clferry_include_";

const HAS_INCLUDE: &str = "__has_include";
const MAX_BYTES: usize = 32 << 20;
const MAX_DEPTH: usize = 100;
/// How often a header may be open at once. One that includes itself as a template needs two.
const MAX_REENTRIES: usize = 2;

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inlined {
    pub program_source: String,
    /// The build options, less the `-I` ones.
    pub options: String,
    /// The headers that were read, each once.
    pub files: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum IncludeError {
    #[error("{place}: cannot read {}: {error}", path.display())]
    Unreadable { place: String, path: PathBuf, error: io::Error },
    #[error("{place}: includes are nested more than {MAX_DEPTH} deep")]
    TooDeep { place: String },
    #[error("{place}: the source and its headers exceed the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge { place: String },
}

/// What is known of headers beyond the files.
#[derive(Clone, Copy, Default)]
pub struct Beyond<'a> {
    /// The names and texts of headers that come before any file.
    pub given: &'a [(String, String)],
    /// What each include by a macro expands to, such as `"a.h"`, in the order in which they are met.
    pub named: &'a [Option<String>],
    /// Whether each further one becomes a line of [`ASKED_NAME`], its number and its operand.
    pub asks: bool,
}

/// Makes `source` self-contained. Diagnostics will call it `name`.
///
/// `name` and the `-I` folders of `options` are relative to `folder`. A quoted header is looked for
/// beside the file that includes it, in the `-I` folders, and then in `folder`; one in angle brackets in
/// the `-I` folders alone. An `#include` that finds nothing stays, since a false `#if` may hide it.
pub fn inline_includes(
    name: &str,
    source: &str,
    folder: &Path,
    options: &str,
) -> Result<Inlined, IncludeError> {
    inline_beyond(name, source, folder, options, Beyond::default())
}

pub fn inline_beyond(
    name: &str,
    source: &str,
    folder: &Path,
    options: &str,
    beyond: Beyond,
) -> Result<Inlined, IncludeError> {
    if source.len() > MAX_BYTES {
        return Err(IncludeError::TooLarge { place: name.to_owned() });
    }
    let mut paster = Paster {
        folder,
        beyond,
        computed: 0,
        include_folders: Vec::new(),
        headers: HashMap::new(),
        files: Vec::new(),
        open: Vec::new(),
        settled: Settled::new(),
        out: String::new(),
    };
    let mut kept = Vec::new();
    for option in options::split(options) {
        match option.include_folder() {
            Some(include_folder) => paster.include_folders.push(include_folder.into()),
            None => kept.push(option.typed),
        }
        if let Some(name) = option.defined_macro() {
            paster.settled.distrust(name);
        }
    }
    let main = Header::new(HeaderId(0), source.trim_start_matches('\u{feff}'));
    paster.paste(&main, Path::new(name))?;
    Ok(Inlined { program_source: paster.out, options: kept.join(" "), files: paster.files })
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct HeaderId(usize);

struct Header {
    id: HeaderId,
    lines: Vec<Line>,
    guard: Option<String>,
    has_pragma_once: bool,
}

impl Header {
    fn new(id: HeaderId, text: &str) -> Self {
        let lines = scan::scan(text);
        let guard = scan::guard(&lines).map(String::from);
        let has_pragma_once = lines.iter().any(|line| line.kind == Kind::PragmaOnce);
        Self { id, lines, guard, has_pragma_once }
    }

    /// `#pragma once` means nothing in pasted text, so it becomes a guard of this name.
    fn once_macro(&self) -> String {
        format!("CLFERRY_INCLUDED_{}", self.id.0)
    }
}

struct Paster<'a> {
    folder: &'a Path,
    beyond: Beyond<'a>,
    /// How many includes by a macro have been met.
    computed: usize,
    include_folders: Vec<PathBuf>,
    /// By canonical path, or by the name of a given one.
    headers: HashMap<PathBuf, Rc<Header>>,
    files: Vec<PathBuf>,
    /// The headers being pasted, outermost first.
    open: Vec<HeaderId>,
    settled: Settled,
    out: String,
}

impl<'a> Paster<'a> {
    /// Appends `file`, whose path from `self.folder` is `name`.
    fn paste(&mut self, file: &Header, name: &Path) -> Result<(), IncludeError> {
        // A guard of the file's own is no branch: whichever way it goes, the file has been included.
        let guard_depth = usize::from(self.has_own_guard(file));
        if guard_depth > 0 {
            self.settled.insert(file.id);
        }
        let (mut number, mut depth, mut has_pasted) = (1, 0, false);
        self.mark_line(number, name);
        for line in &file.lines {
            let place = || format!("{}:{number}", name.display());
            let replaced = self.replace(&line.kind, file, name, place)?;
            match line.kind {
                _ if replaced => {}
                Kind::If { .. } | Kind::Else | Kind::Define(_) => {
                    self.out += &self.answer_has_include(&line.text, name)
                }
                _ => self.out += &line.text,
            }
            if self.out.len() > MAX_BYTES {
                return Err(IncludeError::TooLarge { place: place() });
            }
            self.track(&line.kind, file.id, &mut depth, guard_depth);
            number += line.text.matches('\n').count();
            has_pasted |= replaced;
            // A branch that is not taken skips its marks, so they are made again where it ends.
            if replaced || has_pasted && matches!(line.kind, Kind::Else | Kind::EndIf) {
                self.mark_line(number, name);
            }
        }
        Ok(())
    }

    /// Appends what stands in for a line of `file`, and tells whether anything does.
    fn replace(
        &mut self,
        kind: &Kind,
        file: &Header,
        name: &Path,
        place: impl Fn() -> String,
    ) -> Result<bool, IncludeError> {
        match kind {
            Kind::Include { header, quoted } => match self.locate(header, *quoted, name) {
                Some(found) => self.include(&found, place())?,
                None => return Ok(false),
            },
            Kind::ComputedInclude(operand) => {
                let number = self.computed;
                self.computed += 1;
                match self.beyond.named.get(number) {
                    Some(Some(named)) => {
                        let kind = scan::classify_include(named);
                        if !matches!(kind, Kind::Include { .. }) || !self.replace(&kind, file, name, place)? {
                            self.out += &format!("#include {named}\n");
                        }
                    }
                    None if self.beyond.asks => self.out += &format!("{ASKED_NAME}{number} {operand}\n"),
                    _ => {
                        self.out +=
                            "#error clferry cannot store a header that a macro names: write its name out\n"
                    }
                }
            }
            Kind::PragmaOnce => {
                self.out += &format!("#define {}\n", file.once_macro());
                self.settled.insert(file.id);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The compiler will find no file, so each `__has_include` of one that is there now becomes 1.
    fn answer_has_include(&self, text: &str, includer: &Path) -> String {
        let is_found = |operand: &str| match scan::classify_include(operand) {
            Kind::Include { header, quoted } => self.locate(&header, quoted, includer).is_some(),
            _ => false,
        };
        let mut pieces = text.split(HAS_INCLUDE);
        let mut answered = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match scan::bracketed(piece) {
                Some((operand, rest)) if is_found(operand) => answered.extend(["1 ", rest]),
                _ => answered.extend([HAS_INCLUDE, piece]),
            }
        }
        answered
    }

    /// Follows a line's effect on what is settled. `depth` counts the file's open conditionals.
    fn track(&mut self, kind: &Kind, file: HeaderId, depth: &mut usize, guard_depth: usize) {
        match kind {
            Kind::Define(name) => self.settled.note_definition(name, file),
            Kind::Undefine(name) => self.settled.distrust(name),
            _ => {}
        }
        if matches!(kind, Kind::Else | Kind::EndIf) && *depth > guard_depth {
            self.settled.leave_branch();
        }
        match kind {
            Kind::If { .. } => *depth += 1,
            Kind::EndIf => *depth = depth.saturating_sub(1),
            _ => {}
        }
        if matches!(kind, Kind::If { .. } | Kind::Else) && *depth > guard_depth {
            self.settled.enter_branch();
        }
    }

    fn include(&mut self, name: &Path, place: String) -> Result<(), IncludeError> {
        let header = self.load(name, &place)?;
        if self.settled.contains(header.id) && (header.has_pragma_once || self.has_own_guard(&header)) {
            return Ok(());
        }
        if self.open.len() == MAX_DEPTH {
            return Err(IncludeError::TooDeep { place });
        }
        if header.has_pragma_once {
            self.out += &format!("#ifndef {}\n", header.once_macro());
        }
        if self.open.iter().filter(|id| **id == header.id).count() == MAX_REENTRIES {
            // Only the compiler can tell whether some condition ends the cycle before this line.
            self.out += &format!("#error {} includes itself again and again\n", c_string(name));
        } else {
            self.open.push(header.id);
            self.paste(&header, name)?;
            self.open.pop();
        }
        if header.has_pragma_once {
            self.out += "#endif\n";
        }
        Ok(())
    }

    fn has_own_guard(&self, file: &Header) -> bool {
        file.guard.as_ref().is_some_and(|guard| self.settled.is_own_guard(guard, file.id))
    }

    /// The path of `header` from `self.folder`.
    fn locate(&self, header: &str, quoted: bool, includer: &Path) -> Option<PathBuf> {
        let beside = includer.parent().filter(|_| quoted);
        let last_resort = quoted.then_some(Path::new(""));
        let folders = beside.into_iter().chain(self.include_folders.iter().map(PathBuf::as_path));
        let mut names = folders.chain(last_resort).map(|folder| folder.join(header));
        let mut given = beside.map(|folder| folder.join(header)).into_iter().chain([header.into()]);
        given
            .find(|name| self.given_text(name).is_some())
            .or_else(|| names.find(|name| self.folder.join(name).is_file()))
    }

    fn given_text(&self, name: &Path) -> Option<&'a str> {
        let steps = |path| Path::components(path).filter(|&step| step != Component::CurDir);
        self.beyond
            .given
            .iter()
            .find(|(given, _)| steps(given.as_ref()).eq(steps(name)))
            .map(|(_, text)| &**text)
    }

    fn load(&mut self, name: &Path, place: &str) -> Result<Rc<Header>, IncludeError> {
        let id = HeaderId(self.headers.len() + 1);
        if let Some(text) = self.given_text(name) {
            let header = self.headers.entry(name.into()).or_insert_with(|| Rc::new(Header::new(id, text)));
            return Ok(header.clone());
        }
        let path = self.folder.join(name);
        let unreadable = |error| IncludeError::Unreadable { place: place.into(), path: path.clone(), error };
        let canonical = path.canonicalize().map_err(unreadable)?;
        if let Some(header) = self.headers.get(&canonical) {
            return Ok(header.clone());
        }
        let mut bytes = Vec::new();
        let file = File::open(&path).map_err(unreadable)?;
        if file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)? > MAX_BYTES {
            return Err(IncludeError::TooLarge { place: place.into() });
        }
        self.files.push(path);
        let header = Rc::new(Header::new(id, &encoding_rs::UTF_8.decode(&bytes).0));
        self.headers.insert(canonical, header.clone());
        Ok(header)
    }

    fn mark_line(&mut self, number: usize, name: &Path) {
        self.out += &format!("#line {number} {}\n", c_string(name));
    }
}

fn c_string(path: &Path) -> String {
    let mut literal = String::from('"');
    for c in path.to_string_lossy().chars() {
        match c {
            // A question mark could begin a trigraph.
            '"' | '\\' | '?' => literal.extend(['\\', c]),
            _ if c.is_ascii_control() => literal += &format!("\\{:03o}", u32::from(c)),
            _ => literal.push(c),
        }
    }
    literal + "\""
}
