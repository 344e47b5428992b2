//! `compile`: shows what the compiler makes of kernel source.

use std::path::{Path, PathBuf};

use clferry_compiler::cpu::{Program, Strategy, Variant};
use clferry_compiler::{Clang, CompileError, Inlined, emit_ir, emit_opencl, inline_includes};
use clferry_engine::document::read_text;
use serde::Serialize;
use serde_json::json;

use super::Result;
use crate::exit::{BadInput, Status};
use crate::output::Output;

const DEFAULT_LOCAL: [u64; 3] = [64, 1, 1];
const LARGEST_GROUP: u64 = 8192;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[arg(value_name = "KERNEL.cl")]
    source: PathBuf,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    emit: Form,
    /// Build options, such as "-D N=4 -I headers"
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    options: String,
    /// The kernel to print [default: all]
    #[arg(long, value_name = "NAME", help_heading = "With --emit cpu")]
    kernel: Option<String>,
    /// The local size, such as 16,16 [default: the kernel's required size, else 64]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = local_size, help_heading = "With --emit cpu")]
    local: Option<[u64; 3]>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Form {
    /// clferry's SSA form
    #[default]
    Ir,
    /// OpenCL C for a driver, regenerated from that form
    Opencl,
    /// LLVM IR for this machine's processor
    Cpu,
    #[value(hide = true)]
    Ve,
}

pub fn compile(args: &Args, out: &mut Output) -> Result {
    if args.emit != Form::Cpu && (args.kernel.is_some() || args.local.is_some()) {
        return Err(BadInput("--kernel and --local go with --emit cpu".into()).into());
    }
    let Inlined { program_source: source, options, .. } = read(&args.source, &args.options)?;
    let clang = || Clang::find().map_err(CompileError::from);
    let code = match args.emit {
        Form::Ir => emit_ir(&clang()?, &source, &options)?,
        Form::Opencl => emit_opencl(&clang()?, &source, &options)?,
        Form::Cpu => native(&Program::compile(&clang()?, &source, &options)?, args)?,
        Form::Ve => return Err(BadInput("this clferry has no back end for the vector engine".into()).into()),
    };
    if out.json {
        out.result(&json!({ "emit": args.emit, "code": code }), String::new)?;
    } else {
        out.line(code.trim_end())?;
    }
    Ok(Status::SUCCESS)
}

fn read(path: &Path, options: &str) -> std::result::Result<Inlined, BadInput> {
    let name = path.to_string_lossy();
    let text = read_text(path).map_err(|error| BadInput(format!("cannot read `{name}`: {error}")))?;
    inline_includes(&name, &text, Path::new(""), options).map_err(|error| BadInput(error.to_string()))
}

fn native(program: &Program, args: &Args) -> anyhow::Result<String> {
    let all = program.kernels();
    let is_wanted = |name: &String| args.kernel.as_ref().is_none_or(|wanted| wanted == name);
    if let Some(wanted) = args.kernel.as_ref().filter(|_| !all.iter().any(|kernel| is_wanted(&kernel.name))) {
        let names = Vec::from_iter(all.iter().map(|kernel| kernel.name.as_str())).join(", ");
        return Err(BadInput(format!("there is no kernel {wanted:?}; the source has: {names}")).into());
    }
    let mut modules = Vec::new();
    for kernel in all.iter().filter(|kernel| is_wanted(&kernel.name)) {
        let local = args.local.or(kernel.required_group).unwrap_or(DEFAULT_LOCAL);
        if let Some(required) = kernel.required_group.filter(|&required| required != local) {
            return Err(BadInput(format!("`{}` requires work-groups of {required:?}", kernel.name)).into());
        }
        let code = program.emit(&kernel.name, &Variant::new(local, Strategy::Split))?;
        modules.push(format!("; {} for work-groups of {local:?}\n{code}", kernel.name));
    }
    Ok(modules.join("\n"))
}

fn local_size(text: &str) -> std::result::Result<[u64; 3], String> {
    let (mut local, mut sizes) = ([1u64; 3], text.split([',', 'x']));
    for (size, typed) in local.iter_mut().zip(&mut sizes) {
        *size = typed.trim().parse().unwrap_or(0);
    }
    let items = local.into_iter().fold(1, u64::saturating_mul);
    let is_sound = sizes.next().is_none() && (1..=LARGEST_GROUP).contains(&items);
    is_sound
        .then_some(local)
        .ok_or(format!("it is one to three sizes, of 1 to {LARGEST_GROUP} work-items in all"))
}
