//! Workload files: one producer of the command stream. This module opens no device.
//!
//! [`Workload::load`] reads a file and resolves its names. With the kernels' signatures it becomes a
//! `Plan`, which tells for any `Position` what to do next. A position is plain data, so a checkpoint
//! can store one and a restart can go on from it.

mod bundled;
mod compare;
mod expr;
mod merger;
mod number;
mod params;
mod plan;
mod ptx;
mod reduction;
mod results;
mod scaffold;
mod statistics;
mod syntax;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};

use clferry_compiler::ptx::is_ptx;
use clferry_compiler::{Kernel, inline_includes};
use clferry_protocol::Program;

pub use self::bundled::{Bundled, bundled, schema};
pub use self::compare::Difference;
pub(crate) use self::merger::Merger;
pub use self::params::{Param, Params};
pub(crate) use self::plan::{
    Block, BlockCode, Habits, Joint, Next, Plan, Position, Split, StepTime, StoredPlan, Transpose, misplaced,
};
pub(crate) use self::reduction::Reduction;
pub use self::results::{BufferInfo, CheckResult, Rate, Results, Saved};
pub use self::scaffold::{ScaffoldError, scaffold};
pub use self::statistics::Statistics;
pub(crate) use self::syntax::SPARE;
use self::syntax::{Form, Syntax};
pub use crate::document::DocumentError as WorkloadError;
use crate::document::{self, Document, Fault, Spanned, read_text};

/// A workload file with its params set and its kernel source read.
#[derive(Debug, Clone)]
pub struct Workload {
    document: Document,
    syntax: Syntax,
    program: Program,
    /// What the kernels of PTX take, which their OpenCL C does not tell.
    signatures: Option<Vec<Kernel>>,
    /// The C source of its tasks.
    tasks: Option<Program>,
    /// What the file's paths are relative to.
    folder: PathBuf,
    files: Vec<PathBuf>,
}

impl Workload {
    /// Loads the file at this path or, if there is none, the bundled workload of this name.
    /// `set` holds the names and values of `--set`.
    pub fn load(name_or_path: &Path, set: &[(String, String)]) -> Result<Self, WorkloadError> {
        let shown = name_or_path.to_string_lossy();
        // A folder does not hide a bundled name: `--out heat` is a natural thing to have typed before.
        if (!name_or_path.exists() || name_or_path.is_dir())
            && let Some(document) = bundled::document(&shown)
        {
            return Self::from_bundle(document, set);
        }
        let is_opencl =
            name_or_path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cl"));
        if is_opencl || is_ptx(name_or_path) {
            let error = WorkloadError::new(format!("`{shown}` is kernel source, not a workload file"));
            let extension = if is_opencl { "cl" } else { "ptx" };
            return Err(error.help(format!("`clferry new KERNEL.{extension}` writes a workload file for it")));
        }
        let text = read_text(name_or_path).map_err(|error| unreadable(name_or_path, &error))?;
        Self::from_file(name_or_path, Document { file: shown.into_owned(), text }, set)
    }

    /// Whether [`Self::load`] would find anything.
    pub(crate) fn exists(name_or_path: &Path) -> bool {
        name_or_path.exists() || bundled::document(&name_or_path.to_string_lossy()).is_some()
    }

    fn from_bundle(document: Document, set: &[(String, String)]) -> Result<Self, WorkloadError> {
        let syntax = Syntax::parse(&document, set)?;
        let read = |name: &Path| {
            name.to_str().and_then(bundled::text).map(str::to_owned).ok_or(io::ErrorKind::NotFound.into())
        };
        Ok(Self { files: Vec::new(), ..Self::with_code(document, syntax, PathBuf::new(), read)? })
    }

    fn from_file(path: &Path, document: Document, set: &[(String, String)]) -> Result<Self, WorkloadError> {
        let syntax = Syntax::parse(&document, set)?;
        let path = std::path::absolute(path).map_err(|error| unreadable(path, &error))?;
        let folder = path.parent().unwrap_or(&path).to_owned();
        let arrays = Vec::from_iter(syntax.arrays().map(|name| folder.join(name)));
        let mut workload = Self::with_code(document, syntax, folder, read_text)?;
        workload.files = [vec![path], workload.files, arrays].concat();
        Ok(workload)
    }

    fn with_code(
        document: Document,
        syntax: Syntax,
        folder: PathBuf,
        read: impl Fn(&Path) -> io::Result<String>,
    ) -> Result<Self, WorkloadError> {
        let report = |fault| document.report(fault);
        let text = |name: &Spanned<String>| source_text(name, read(&folder.join(&name.value)));
        let mut files =
            Vec::from_iter(syntax.source.iter().chain(&syntax.tasks).map(|it| folder.join(&it.value)));
        let mut load = |name: &Spanned<String>| {
            let (program, headers) = program(name, &text(name)?, &folder, &syntax.options)?;
            files.extend(headers);
            Ok(program)
        };
        let (program, signatures) = match &syntax.source {
            None => (Program { source: String::new(), options: String::new() }, None),
            Some(name) if syntax.is_ptx() => {
                // A fault there is reported only to ranks.
                let cluster = Syntax::parse_form(&document, &syntax.params.assignments(), Form::Cluster);
                let steps = syntax.kernels.iter().chain(cluster.iter().flat_map(|it| &it.kernels));
                let translated = text(name).and_then(|text| ptx::translate(name, &text, steps));
                translated.map(|(program, kernels)| (program, Some(kernels))).map_err(report)?
            }
            Some(name) => (load(name).map_err(report)?, None),
        };
        let tasks = syntax.tasks.as_ref().map(load).transpose().map_err(report)?;
        Ok(Self { document, syntax, program, signatures, tasks, folder, files })
    }

    pub fn name(&self) -> &str {
        &self.syntax.name
    }

    pub fn params(&self) -> &Params {
        &self.syntax.params
    }

    /// The workload file, its source, headers and arrays. A bundled workload has none.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The workload as several ranks run it, if they can divide it.
    pub(crate) fn for_ranks(&self) -> Result<Option<Self>, WorkloadError> {
        let form = if self.syntax.has_cluster_form { Form::Cluster } else { Form::Plain };
        let syntax = Syntax::parse_form(&self.document, &self.params().assignments(), form)?;
        Ok(syntax.is_spread().then(|| Self { syntax, ..self.clone() }))
    }

    /// Whether several ranks can divide it as it is.
    pub(crate) fn is_spread(&self) -> bool {
        self.syntax.is_spread()
    }

    /// Whether it has anything that the first versions of clferry would misread.
    pub(crate) fn knows_of_ranks(&self) -> bool {
        self.syntax.is_spread() || self.syntax.has_cluster_form
    }

    /// The program that launches know as `ProgramId(0)`.
    pub(crate) fn program(&self) -> &Program {
        &self.program
    }

    /// The distinct devices that steps ask for with `on`. The one at `i` is `DeviceSlot(i + 1)`.
    pub(crate) fn placements(&self) -> &[String] {
        &self.syntax.placements
    }

    /// Whether the run chooses the device of some step.
    pub(crate) fn leaves_choice(&self) -> bool {
        self.syntax.kernels.iter().any(|step| step.on.is_open())
    }

    /// Whether some step may run on devices that the workload does not name.
    pub(crate) fn wants_spares(&self) -> bool {
        self.syntax.kernels.iter().any(|step| step.on.slots.contains(&SPARE))
    }

    /// Whether the device of `slot` must run tasks. For `auto`, it is enough that the first candidate does.
    pub(crate) fn has_tasks_on(&self, slot: clferry_protocol::DeviceSlot) -> bool {
        let mut placed = self.syntax.kernels.iter().filter(|step| step.is_task()).map(|step| &step.on.slots);
        placed.any(|slots| if slots.contains(&SPARE) { slots[0] == slot } else { slots.contains(&slot) })
    }

    /// Whether every `on` is just a device's name.
    pub(crate) fn is_plainly_placed(&self) -> bool {
        self.syntax.kernels.iter().all(|step| step.on.is_plain)
    }

    /// Differs between two workloads if their text, params or program do.
    pub(crate) fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        let texts = [&self.document.text, &self.program.source, &self.program.options].map(String::clone);
        let texts = texts.into_iter().chain(self.tasks.iter().map(|tasks| tasks.source.clone()));
        for part in texts.chain(self.params().iter().map(|(_, value)| value.to_string())) {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
        }
        hasher.finalize().to_string()
    }
}

fn unreadable(path: &Path, error: &io::Error) -> WorkloadError {
    document::unreadable(path, error, "workload", bundled::names())
}

fn source_text(
    Spanned { value: name, span }: &Spanned<String>,
    source: io::Result<String>,
) -> Result<String, Fault> {
    let source = source.map_err(|error| {
        span.fault(format!("cannot read `{name}`: {error}")).help("the name is relative to the workload file")
    })?;
    if let Some((before, _)) = source.split_once('\0') {
        let line = before.split('\n').count();
        return Err(span
            .fault(format!("`{name}` holds a NUL character on line {line}"))
            .help("save it as UTF-8"));
    }
    Ok(source)
}

/// The source made self-contained, and the headers that went into it.
fn program(
    Spanned { value: name, span }: &Spanned<String>,
    source: &str,
    folder: &Path,
    options: &str,
) -> Result<(Program, Vec<PathBuf>), Fault> {
    let inlined =
        inline_includes(name, source, folder, options).map_err(|error| span.fault(error.to_string()))?;
    if inlined.program_source.contains('\0') {
        return Err(span.fault(format!("a header that `{name}` includes holds a NUL character")));
    }
    Ok((Program { source: inlined.program_source, options: inlined.options }, inlined.files))
}
