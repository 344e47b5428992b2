//! `clferry cc`: takes a C compiler's command line, and has clang do the rest.

mod arguments;
mod link;
mod unit;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs, panic, thread};

use clferry_compiler::Clang;
use tempfile::TempDir;

use self::arguments::{Argument, CommandLine, Goal, Input, value_of};
use self::unit::Recipe;
use crate::rewrite::Layout;
use crate::syntax::pragma;
use crate::syntax::source::Source;
use crate::{CcError, files};

/// Syntax trees are walked by recursion, and generated code nests thousands deep. Untouched pages cost nothing.
const STACK_BYTES: usize = 1 << 29;

struct Driver {
    clang: Clang,
    scratch: TempDir,
    objects: Cell<usize>,
}

/// Does what a C compiler does with these arguments, and gives its exit status. clang speaks on the process's
/// own streams. `out` gets the result of `--emit-source`, and `warn` what clferry has to add.
pub fn cc(
    arguments: &[OsString],
    out: &mut (dyn Write + Send),
    warn: &(dyn Fn(&str) + Sync),
) -> Result<i32, CcError> {
    if arguments.iter().any(|word| word.as_encoded_bytes().starts_with(b"--write-runtime")) {
        let folder = value_of(arguments, "--write-runtime=").or(value_of(arguments, "--write-runtime"));
        let folder = folder.filter(|folder| !folder.is_empty());
        let usage = || CcError::Usage("--write-runtime takes a folder, and nothing else goes with it".into());
        return files::write_for_user(Path::new(folder.ok_or_else(usage)?)).map(|()| 0);
    }
    let line = CommandLine::parse(arguments)?;
    let scratch = TempDir::with_prefix("clferry-cc-").map_err(CcError::file(env::temp_dir()))?;
    let driver = Driver { clang: Clang::find()?, scratch, objects: Cell::new(0) };
    thread::scope(|scope| {
        let work = move || driver.drive(line, arguments, out, warn);
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let worker = worker.map_err(|error| CcError::Internal(error.to_string()))?;
        worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}

impl Driver {
    fn drive(
        &self,
        mut line: CommandLine,
        verbatim: &[OsString],
        out: &mut dyn Write,
        warn: &dyn Fn(&str),
    ) -> Result<i32, CcError> {
        let (sources, inputs) = (line.inputs().filter(|it| it.is_c()).count(), line.inputs().count());
        if line.goal == Goal::Source && (sources, inputs) != (1, 1) {
            return Err(CcError::Usage("--emit-source takes one C source".into()));
        }
        let is_ambiguous = line.goal != Goal::Program && line.output.is_some() && sources > 1;
        if line.goal == Goal::Other || inputs == 0 || is_ambiguous {
            return self.run(self.clang().args(verbatim.iter().filter(|word| *word != "--emit-source")));
        }
        line.inputs().filter(|input| input.is_cxx()).try_for_each(refuse_marks)?;

        let mut status = 0;
        for index in 0..line.arguments.len() {
            let Argument::Input(input) = &line.arguments[index] else { continue };
            let output = if line.goal == Goal::Program { self.new_object() } else { line.output_for(input) };
            if input.is_c() {
                status = status.max(self.build(&line, input, &output, out, warn)?);
                line.arguments[index] = Argument::Input(Input { path: output, language: None });
            } else if line.goal != Goal::Program {
                let mut command = self.clang();
                command.args(line.options().flatten()).args(line.reporting()).args(output_option(&line));
                status = status.max(self.run(command.arg(action(line.goal)).args(input.words()))?);
            }
        }
        if status != 0 || line.goal != Goal::Program { Ok(status) } else { self.link(line) }
    }

    fn build(
        &self,
        line: &CommandLine,
        input: &Input,
        output: &Path,
        out: &mut dyn Write,
        warn: &dyn Fn(&str),
    ) -> Result<i32, CcError> {
        let recipe = self.recipe(line, input)?;
        let source = self.preprocess(&recipe, &[])?;
        let has_pragmas = source.as_ref().is_some_and(|source| pragma::find(source).next().is_some());

        // Diagnostics and dependencies come from the source as the user wrote it.
        let mut check = self.clang();
        check.args(recipe.options.concat()).args(line.reporting()).args(output_option(line));
        check.args(["-fsyntax-only", "-Qunused-arguments"]);
        check.args(has_pragmas.then_some("-Wno-unknown-pragmas"));
        let language = if recipe.is_preprocessed { "-xcpp-output" } else { "-xc" };
        let status = self.run(check.arg(language).arg(&recipe.source))?;
        let Some(source) = source.filter(|_| status == 0) else { return Ok(status.max(1)) };

        let rewrite = |layout| self.rewrite(&recipe, &source, &BTreeSet::new(), layout);
        let target = (action(line.goal), output);
        let built = match line.goal {
            Goal::Source => {
                return show(&rewrite(Layout::ForPeople)?.text, line.output.as_deref(), out).map(|()| 0);
            }
            Goal::Diagnostics if !has_pragmas => return Ok(0),
            Goal::Diagnostics => return rewrite(Layout::ForClang).map(|_| 0),
            _ => rewrite(Layout::ForClang).and_then(|it| self.compile(&recipe, &source, &it, target)),
        };
        let fault = match built.and_then(|built| succeeded(&built).map(|()| built.stdout)) {
            Ok(printed) => return out.write_all(&printed).map(|()| 0).map_err(CcError::file("stdout")),
            Err(refusal @ CcError::Refused(_)) if has_pragmas => return Err(refusal),
            Err(fault) => fault,
        };
        // Some errors show only when code is made, and then they are the source's own.
        let status = self.run(
            self.clang_for(&recipe).args([target.0, language]).arg(&recipe.source).arg("-o").arg(output),
        )?;
        if status == 0 && has_pragmas {
            _ = output.is_file().then(|| fs::remove_file(output));
            return Err(fault);
        } else if status == 0 {
            warn(&format!("warning: marks cannot keep the variables of {}: {fault}", input.path.display()));
        }
        Ok(status)
    }

    fn recipe(&self, line: &CommandLine, input: &Input) -> Result<Recipe, CcError> {
        let mut recipe = Recipe {
            folder: env::current_dir().map_err(CcError::file("."))?,
            source: input.path.clone().into(),
            is_preprocessed: input.is_preprocessed(),
            options: line.options().map(<[_]>::to_vec).collect(),
        };
        // clang reads a source more than once.
        if input.path == *"-" {
            let mut text = b"# 1 \"<stdin>\"\n".to_vec();
            io::stdin().read_to_end(&mut text).map_err(CcError::file("stdin"))?;
            recipe.source = self.write("stdin.c", &text)?.into();
            recipe.options.push(vec!["-iquote.".into()]);
        }
        Ok(recipe)
    }

    fn link(&self, mut line: CommandLine) -> Result<i32, CcError> {
        let has_marks = self.follow_calls(&mut line)?;
        let mut command = self.clang();
        for argument in &line.arguments {
            match argument {
                Argument::Option(words) | Argument::Reporting(words) => command.args(words),
                Argument::Input(input) => command.args(input.words()),
            };
        }
        command.args(output_option(&line));
        // Parts of the C library since glibc 2.34.
        let is_final = line.options().all(|option| option != ["-r"]);
        command.args(["-ldl", "-lpthread"].iter().filter(|_| has_marks && is_final));
        self.run(command.arg("-Qunused-arguments"))
    }

    fn clang(&self) -> Command {
        let mut command = Command::new(self.clang.path());
        command.arg("-D__CLFERRY_CC__=1");
        command
    }

    fn run(&self, command: &mut Command) -> Result<i32, CcError> {
        let status = command.status().map_err(CcError::file(self.clang.path()))?;
        Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
    }

    fn capture(&self, command: &mut Command) -> Result<Output, CcError> {
        command.output().map_err(CcError::file(self.clang.path()))
    }

    fn write(&self, name: &str, contents: &[u8]) -> Result<PathBuf, CcError> {
        let path = self.scratch.path().join(name);
        fs::write(&path, contents).map_err(CcError::file(&path))?;
        Ok(path)
    }

    fn new_object(&self) -> PathBuf {
        self.scratch.path().join(format!("{}.o", self.objects.replace(self.objects.get() + 1)))
    }
}

fn output_option(line: &CommandLine) -> impl Iterator<Item = &Path> {
    line.output.iter().flat_map(|output| [Path::new("-o"), output])
}

fn action(goal: Goal) -> &'static str {
    match goal {
        Goal::Assembly => "-S",
        Goal::Diagnostics => "-fsyntax-only",
        _ => "-c",
    }
}

fn succeeded(compiled: &Output) -> Result<(), CcError> {
    match compiled.status.success() {
        true => Ok(()),
        false => Err(CcError::Internal(String::from_utf8_lossy(&compiled.stderr).trim_end().to_owned())),
    }
}

fn refuse_marks(input: &Input) -> Result<(), CcError> {
    let text = input.path.is_file().then(|| fs::read(&input.path).ok()).flatten().unwrap_or_default();
    match String::from_utf8_lossy(&text).lines().position(|line| pragma::words_of(line).is_some()) {
        Some(index) => Err(CcError::Refused(format!(
            "{}:{}: error: `#pragma clferry` works in C only; in C++ call clferry_restore and clferry_mark, which \
             `clferry cc --write-runtime DIR` gives you",
            input.path.display(),
            index + 1
        ))),
        None => Ok(()),
    }
}

fn show(text: &str, file: Option<&Path>, out: &mut dyn Write) -> Result<(), CcError> {
    let shown = Source::new(text.to_owned()).without_system_headers();
    let shown =
        format!("/* As `clferry cc` compiles it. All that is named clferry_ was inserted. */\n{shown}");
    match file.filter(|file| *file != Path::new("-")) {
        Some(file) => fs::write(file, shown).map_err(CcError::file(file)),
        None => out.write_all(shown.as_bytes()).map_err(CcError::file("stdout")),
    }
}
