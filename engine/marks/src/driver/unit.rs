//! Runs clang on one C source: to preprocess it, for its tree, and to compile what was made of it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde::{Deserialize, Serialize};

use super::Driver;
use super::link::Note;
use crate::rewrite::{self, Layout, Rewritten};
use crate::syntax::pragma::{self, Marked};
use crate::syntax::source::Source;
use crate::syntax::tree::{self, Node};
use crate::{CcError, files};

/// Options that choose the machine, which the keeper must be built for too.
const OF_THE_TARGET: [&str; 8] =
    ["-m32", "-m64", "-mabi", "-mfloat-abi", "-target", "--target", "--sysroot", "-fshort-"];

/// All that it takes to compile a source again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recipe {
    pub folder: PathBuf,
    pub source: OsString,
    pub is_preprocessed: bool,
    pub options: Vec<Vec<OsString>>,
}

impl Driver {
    /// `None` if the source has errors.
    pub(super) fn preprocess(&self, recipe: &Recipe, options: &[&str]) -> Result<Option<Source>, CcError> {
        if recipe.is_preprocessed {
            return Ok(fs::read(recipe.folder.join(&recipe.source))
                .ok()
                .map(|bytes| Source::from_bytes(&bytes)));
        }
        let output =
            self.capture(self.clang_for(recipe).args(options).args(["-E", "-xc"]).arg(&recipe.source))?;
        Ok(output.status.success().then(|| Source::from_bytes(&output.stdout)))
    }

    pub(super) fn rewrite(
        &self,
        recipe: &Recipe,
        source: &Source,
        marking_elsewhere: &BTreeSet<String>,
        layout: Layout,
    ) -> Result<Rewritten, CcError> {
        let marked = pragma::replace(source, &self.expand_pragmas(recipe, source)?)
            .map_err(|(offset, reason)| CcError::Refused(rewrite::diagnostic(source, offset, &reason)))?;
        let tree = self.tree_of(recipe, &marked)?;
        rewrite::rewrite(&marked, &tree, marking_elsewhere, layout).map_err(CcError::Refused)
    }

    /// `action` is `-c` or `-S`.
    pub(super) fn compile(
        &self,
        recipe: &Recipe,
        source: &Source,
        rewritten: &Rewritten,
        (action, output): (&str, &Path),
    ) -> Result<Output, CcError> {
        // The first line marker names the unit in debug information.
        let first_marker =
            source.text.lines().next().filter(|line| line.starts_with("# ")).unwrap_or_default();
        let note = Note::new(recipe, source, &rewritten.linkage).to_c();
        let prelude = files::PRELUDE.concat();
        let text = format!("{first_marker}\n# 1 \"<clferry>\" 3\n{prelude}{note}{}", rewritten.text);
        let mut command = self.clang_for(recipe);
        if rewritten.linkage.has_frames {
            command.args(["-Xclang", "-mlink-bitcode-file", "-Xclang"]).arg(self.build_keeper(recipe)?);
        }
        command.args([action, "-undef", "-xcpp-output"]).arg(self.write("unit.i", text.as_bytes())?);
        self.capture(command.arg("-o").arg(output))
    }

    /// Says nothing about a source that an earlier run has said.
    pub(super) fn clang_for(&self, recipe: &Recipe) -> Command {
        let mut command = self.clang();
        command.current_dir(&recipe.folder).args(recipe.options.concat()).args(["-w", "-Qunused-arguments"]);
        command
    }

    /// The preprocessor leaves the macros in pragmas alone, so it is given them again as plain lines.
    fn expand_pragmas(&self, recipe: &Recipe, source: &Source) -> Result<Vec<String>, CcError> {
        const SIGN: &str = "clferry_pragma";
        let has_clauses = pragma::find(source).any(|(_, words)| words.contains('('));
        let Some(defining) = has_clauses.then(|| self.preprocess(recipe, &["-dD"])).transpose()?.flatten()
        else {
            return Ok(Vec::new());
        };
        let lines = defining.directives().filter_map(|(_, line)| match pragma::words_of(line) {
            Some(words) => Some(format!("{SIGN} {words}\n")),
            None => (line.starts_with("#define") || line.starts_with("#undef")).then(|| format!("{line}\n")),
        });
        let path = self.write("pragmas.c", lines.collect::<String>().as_bytes())?;
        let output = self.capture(self.clang().args(["-E", "-P", "-w", "-undef"]).arg(path))?;
        let expanded = String::from_utf8_lossy(&output.stdout);
        Ok(expanded.split(SIGN).skip(1).map(|words| words.trim().to_owned()).collect())
    }

    fn tree_of(&self, recipe: &Recipe, marked: &Marked) -> Result<Node, CcError> {
        let dump = |text: &[u8]| {
            let mut command = self.clang_for(recipe);
            command.args(["-fsyntax-only", "-fno-caret-diagnostics", "-Xclang", "-ast-dump=json", "-undef"]);
            self.capture(command.arg("-xcpp-output").arg(self.write("tree.i", text)?))
        };
        let mut output = dump(&tree::abridge(&marked.source))?;
        if !output.status.success() {
            output = dump(marked.source.text.as_bytes())?;
        }
        if !output.status.success() {
            let diagnostics = String::from_utf8_lossy(&output.stderr);
            return Err(CcError::Refused(format!(
                "{diagnostics}note: the source is sound without its marks. A mark stands between the statements of \
                 a block, and its clauses name what is in scope there"
            )));
        }
        Node::from_json(&output.stdout)
            .map_err(|error| CcError::Internal(format!("clang's syntax tree: {error}")))
    }

    /// As bitcode, which clang links into the object. So any linker will do, and the program needs no library.
    fn build_keeper(&self, recipe: &Recipe) -> Result<PathBuf, CcError> {
        let folder = self.scratch.path().join("keeper");
        let bitcode = folder.join("keeper.bc");
        if bitcode.exists() {
            return Ok(bitcode);
        }
        files::write_keeper(&folder)?;
        let is_of_target = |option: &&Vec<OsString>| {
            OF_THE_TARGET.iter().any(|name| option[0].as_encoded_bytes().starts_with(name.as_bytes()))
        };
        let mut command = self.clang();
        command.current_dir(&recipe.folder).args(recipe.options.iter().filter(is_of_target).flatten());
        command.args([
            "-std=gnu11",
            "-w",
            "-fPIC",
            "-O2",
            "-Xclang",
            "-disable-llvm-passes",
            "-emit-llvm",
            "-c",
        ]);
        // The scratch folder's name would make each build differ.
        command.args(["-Xclang", "-main-file-name", "-Xclang", "keeper.c"]);
        let output = self.capture(command.arg(folder.join("keeper.c")).arg("-o").arg(&bitcode))?;
        match output.status.success() {
            true => Ok(bitcode),
            false => Err(CcError::Internal(String::from_utf8_lossy(&output.stderr).into_owned())),
        }
    }
}
