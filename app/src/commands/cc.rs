//! `clferry cc`: a C compiler that understands checkpoint marks.

use std::ffi::OsString;
use std::io;

use clferry_marks::CcError;

use crate::exit::{BadInput, Status};
use crate::output::note;

/// Every word belongs to the compiler, `--help` and `--json` too.
#[derive(Debug, clap::Args)]
#[command(disable_help_flag = true, after_help = HELP)]
pub struct Args {
    /// What any C compiler takes
    #[arg(value_name = "ARG", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

const HELP: &str = "\
clferry cc is clang with `#pragma clferry checkpoint`, and takes these options besides clang's:
  --emit-source        Show the source with what was inserted, instead of compiling it
  --write-runtime DIR  Write the C runtime, the Python module and the examples into DIR";

impl Args {
    /// Those of `clferry cc ...`, untouched by clap, which would take some for clferry's own.
    pub fn of_process() -> Option<Self> {
        let mut words = std::env::args_os().skip(1);
        (words.next()? == "cc").then(|| Self { arguments: words.collect() })
    }
}

pub fn compile(args: &Args) -> super::Result {
    if args.arguments == ["-h"] {
        println!("{HELP}");
        return Ok(Status::SUCCESS);
    }
    if args.arguments == ["--help"] {
        println!("{HELP}\n");
    }
    match clferry_marks::cc(&args.arguments, &mut io::stdout(), &note) {
        Ok(status) => Ok(Status(status)),
        Err(CcError::Refused(diagnostics)) => {
            note(&diagnostics);
            Ok(Status::FAILED)
        }
        Err(CcError::Usage(reason)) => Err(BadInput(reason).into()),
        Err(error) => Err(anyhow::Error::msg(error.to_string())),
    }
}
