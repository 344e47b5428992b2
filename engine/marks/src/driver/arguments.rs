//! A C compiler's command line, understood as far as `clferry cc` needs.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::CcError;

/// The options whose value is the next word.
const WITH_VALUE: &str = "-A -B -D -F -I -L -MF -MJ -MQ -MT -T -U -Xassembler -Xclang -Xlinker -Xpreprocessor \
    -arch -e -idirafter -imacros -imultilib -include -include-pch -iprefix -iquote -isysroot -isystem \
    -isystem-after -ivfsoverlay -iwithprefix -iwithprefixbefore -iwithsysroot -l -mllvm -o -resource-dir -rpath \
    -target -u -x -z --config --include --language --output --param --serialize-diagnostics --sysroot";
/// With one of these, clang makes no code.
const WITHOUT_CODE: &str =
    "-E -M -MM -### --analyze --help -help --version -dumpversion -dumpmachine --preprocess -emit-ast";
/// They make clang say or write more, which only one of its runs on a source should do.
const REPORTING: &str = "-MD -MMD -MP -MG -MV -H -v -P -C -CC -dD -dM -pedantic-errors -save-temps";
const MOST_RESPONSE_FILES: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Goal {
    Program,
    Object,
    Assembly,
    Diagnostics,
    /// The source with what was inserted, for people.
    Source,
    /// Whatever clang does.
    Other,
}

#[derive(Debug, PartialEq)]
pub enum Argument {
    Option(Vec<OsString>),
    /// An option that only the first run of clang on a source gets.
    Reporting(Vec<OsString>),
    Input(Input),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Input {
    pub path: PathBuf,
    /// As `-x` gave it.
    pub language: Option<OsString>,
}

#[derive(Debug)]
pub struct CommandLine {
    pub goal: Goal,
    pub output: Option<PathBuf>,
    pub arguments: Vec<Argument>,
}

impl Input {
    pub fn is_preprocessed(&self) -> bool {
        self.is("cpp-output", "i")
    }

    pub fn is_c(&self) -> bool {
        self.is("c", "c") || self.is_preprocessed()
    }

    pub fn is_cxx(&self) -> bool {
        ["cc", "cpp", "cxx", "C"].iter().any(|extension| self.is("c++", extension))
    }

    pub fn words(&self) -> Vec<OsString> {
        let language = self.language.clone().unwrap_or("none".into());
        vec!["-x".into(), language, self.path.clone().into()]
    }

    fn is(&self, language: &str, extension: &str) -> bool {
        match &self.language {
            Some(given) => given == language,
            None => self.path.extension().is_some_and(|it| it == extension),
        }
    }
}

impl CommandLine {
    pub fn parse(words: &[OsString]) -> Result<Self, CcError> {
        let mut line = Self { goal: Goal::Program, output: None, arguments: Vec::new() };
        let mut words = expand_response_files(words)?.into_iter();
        let mut language = None;
        while let Some(word) = words.next() {
            let text = word.to_string_lossy().into_owned();
            let is_among = |list: &str| list.split(' ').any(|option| option == text);
            let mut option = vec![word];
            if is_among(WITH_VALUE) {
                option.push(words.next().ok_or_else(|| CcError::Usage(format!("{text} needs a value")))?);
            }
            let goal = match text.as_str() {
                "-c" => Goal::Object,
                "-S" => Goal::Assembly,
                "-fsyntax-only" => Goal::Diagnostics,
                "--emit-source" => Goal::Source,
                _ if is_among(WITHOUT_CODE) || text.trim_start_matches('-').starts_with("print-") => {
                    Goal::Other
                }
                _ => Goal::Program,
            };
            let value = |names: [&str; 3]| names.iter().find_map(|name| value_of(&option, name));
            if goal != Goal::Program {
                line.goal = if goal > line.goal { goal } else { line.goal };
            } else if let Some(path) = value(["--output=", "--output", "-o"]) {
                line.output = Some(path.into());
            } else if let Some(given) = value(["--language=", "--language", "-x"]) {
                language = (given != "none").then(|| given.to_owned());
            } else if text == "-" || !text.starts_with('-') {
                let path = option.remove(0).into();
                line.arguments.push(Argument::Input(Input { path, language: language.clone() }));
            } else if is_among(REPORTING)
                || ["-MF", "-MJ", "-MQ", "-MT", "-Wp,-M", "--serialize"].iter().any(|it| text.starts_with(it))
            {
                line.arguments.push(Argument::Reporting(option));
            } else {
                line.arguments.push(Argument::Option(option));
            }
        }
        Ok(line)
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.arguments
            .iter()
            .filter_map(|it| if let Argument::Input(input) = it { Some(input) } else { None })
    }

    pub fn options(&self) -> impl Iterator<Item = &[OsString]> {
        self.arguments
            .iter()
            .filter_map(|it| if let Argument::Option(words) = it { Some(&words[..]) } else { None })
    }

    pub fn reporting(&self) -> impl Iterator<Item = &OsString> {
        self.arguments
            .iter()
            .flat_map(|it| if let Argument::Reporting(words) = it { &words[..] } else { &[] })
    }

    /// Where the code of one source goes, if it is not linked.
    pub fn output_for(&self, input: &Input) -> PathBuf {
        let extension = match (self.goal, self.options().any(|option| option == ["-emit-llvm"])) {
            (Goal::Assembly, true) => "ll",
            (Goal::Assembly, false) => "s",
            (_, true) => "bc",
            (_, false) => "o",
        };
        let name = Path::new(input.path.file_name().unwrap_or_default());
        self.output.clone().unwrap_or_else(|| name.with_extension(extension))
    }
}

/// Of `-Lvalue`, or of `-L value`.
pub fn value_of<'a>(option: &'a [OsString], name: &str) -> Option<&'a OsStr> {
    match option {
        [word, value] => (word == name).then_some(value),
        [word] => word.as_bytes().strip_prefix(name.as_bytes()).map(OsStr::from_bytes),
        _ => None,
    }
}

fn expand_response_files(words: &[OsString]) -> Result<Vec<OsString>, CcError> {
    let (mut pending, mut expanded, mut files) =
        (words.iter().rev().cloned().collect::<Vec<_>>(), Vec::new(), 0);
    while let Some(word) = pending.pop() {
        let file = word.as_bytes().strip_prefix(b"@").and_then(|path| fs::read(OsStr::from_bytes(path)).ok());
        let Some(contents) = file else {
            expanded.push(word);
            continue;
        };
        files += 1;
        let inner =
            shlex::bytes::split(&contents).filter(|_| files <= MOST_RESPONSE_FILES).ok_or_else(|| {
                CcError::Usage(format!("{} has an open quote, or includes itself", word.display()))
            })?;
        pending.extend(inner.iter().rev().map(|word| OsStr::from_bytes(word).to_owned()));
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> CommandLine {
        CommandLine::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn tells_inputs_from_values() {
        let line = parse("-I a.c -MD -MF b.c -c d/e.1.c -xc f -x none g.o -include h.c -Xlinker -o");
        let inputs: Vec<_> = line.inputs().map(|it| (it.path.to_str().unwrap(), it.is_c())).collect();
        assert_eq!(inputs, [("d/e.1.c", true), ("f", true), ("g.o", false)]);
        assert_eq!(line.reporting().collect::<Vec<_>>(), ["-MD", "-MF", "b.c"]);
        assert_eq!(line.output_for(line.inputs().next().unwrap()), Path::new("e.1.o"));
        assert_eq!(parse("-oout a.c").output, Some("out".into()));
        let goals = ["a.c", "-S -c a.c", "-c -MM a.c", "--print-file-name=x"].map(|line| parse(line).goal);
        assert_eq!(goals, [Goal::Program, Goal::Assembly, Goal::Other, Goal::Other]);
    }
}
