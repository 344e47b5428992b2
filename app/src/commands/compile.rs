//! `compile`: shows what the compiler makes of kernel source.

use std::path::{Path, PathBuf};

use clferry_compiler::cpu::{Program, Strategy, Variant};
use clferry_compiler::stop::{self, Kernels, Stoppable, Survey};
use clferry_compiler::{Clang, CompileError, emit_ir, emit_opencl, inline_includes, ptx, ve};
use clferry_engine::document::read_text;
use serde::Serialize;
use serde_json::json;

use super::Result;
use crate::exit::{BadInput, Status};
use crate::output::Output;

const DEFAULT_LOCAL: [u64; 3] = [64, 1, 1];
const LARGEST_GROUP: u64 = 8192;
/// Stands for the size of each `local` argument, which only a launch knows.
const LOCAL_ARGUMENT_BYTES: u64 = 1024;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// OpenCL C, or PTX if its name ends in .ptx
    #[arg(value_name = "KERNEL.cl")]
    source: PathBuf,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    emit: Form,
    /// Build options, such as "-D N=4 -I headers"
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    options: String,
    /// The kernel to print [default: all]
    #[arg(long, value_name = "NAME", help_heading = "With --emit cpu, ve, stops or stoppable")]
    kernel: Option<String>,
    /// The local size, such as 16,16 [default: the kernel's required size, else 64]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = local_size, help_heading = "With --emit cpu, ve, stops or stoppable")]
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
    /// The lines where each kernel can stop, and what keeps it from stopping elsewhere
    Stops,
    /// OpenCL C that can stop at all those lines, and resume
    Stoppable,
    /// C for NEC's vector engine
    Ve,
}

pub fn compile(args: &Args, out: &mut Output) -> Result {
    if matches!(args.emit, Form::Ir | Form::Opencl) && (args.kernel.is_some() || args.local.is_some()) {
        return Err(BadInput("--kernel and --local go with --emit cpu, ve, stops or stoppable".into()).into());
    }
    let (source, options) = read(args)?;
    let clang = || Clang::find().map_err(CompileError::from);
    let code = match args.emit {
        Form::Ir => emit_ir(&clang()?, &source, &options)?,
        Form::Opencl => emit_opencl(&clang()?, &source, &options)?,
        Form::Cpu => native(&Program::compile(&clang()?, &source, &options)?, args)?,
        Form::Stops => return report_stops(&Kernels::import(&clang()?, &source, &options)?, args, out),
        Form::Stoppable => {
            let kernels = stoppable(&Kernels::import(&clang()?, &source, &options)?, args)?;
            Vec::from_iter(kernels.into_iter().map(|(_, code)| code.resuming)).join("\n")
        }
        Form::Ve => for_ve(&Program::compile(&clang()?, &source, &options)?, args)?,
    };
    if out.json {
        out.result(&json!({ "emit": args.emit, "code": code }), String::new)?;
    } else {
        out.line(code.trim_end())?;
    }
    Ok(Status::SUCCESS)
}

/// Self-contained OpenCL C, and its options.
fn read(args: &Args) -> anyhow::Result<(String, String)> {
    let name = args.source.to_string_lossy();
    let text = read_text(&args.source).map_err(|error| BadInput(format!("cannot read `{name}`: {error}")))?;
    if ptx::is_ptx(&args.source) {
        let source = ptx::Source::parse(&name, &text)?;
        let kernels = args.kernel.as_deref().map_or_else(|| source.kernel_names(), |only| vec![only]);
        let launches = kernels.into_iter().map(|kernel| ptx::Launch { kernel, args: Vec::new() });
        let made = source.translate(&Vec::from_iter(launches))?;
        return Ok((made.source, made.options));
    }
    let inlined = inline_includes(&name, &text, Path::new(""), &args.options);
    inlined.map(|it| (it.program_source, it.options)).map_err(|error| BadInput(error.to_string()).into())
}

fn native(program: &Program, args: &Args) -> anyhow::Result<String> {
    let mut modules = Vec::new();
    for (kernel, local) in args.choose(program.kernels(), |kernel| (&kernel.name, kernel.required_group))? {
        let code = program.emit(&kernel.name, &Variant::new(local, Strategy::Split))?;
        modules.push(format!("; {} for work-groups of {local:?}\n{code}", kernel.name));
    }
    Ok(modules.join("\n"))
}

fn for_ve(program: &Program, args: &Args) -> anyhow::Result<String> {
    let mut source = ve::PRELUDE.to_owned();
    for (kernel, local) in args.choose(program.kernels(), |kernel| (&kernel.name, kernel.required_group))? {
        source += &ve::emit(program, &kernel.name, local, &format!("clferry_{}", kernel.name))?.source;
    }
    Ok(source)
}

/// For a launch in which every loop is long.
fn stoppable(kernels: &Kernels, args: &Args) -> anyhow::Result<Vec<(Survey, Stoppable)>> {
    let (surveys, mut made) = (kernels.survey(), Vec::new());
    for (survey, local) in args.choose(&surveys, |survey| (&survey.name, survey.required_group))? {
        let mut variant = stop::Variant::default();
        (variant.dimensions, variant.local, variant.pacing) = (3, local, survey.worst_case().pacing);
        variant.local_bytes = vec![LOCAL_ARGUMENT_BYTES; survey.writes.len()];
        made.push((survey.clone(), kernels.stoppable(&survey.name, &variant)?));
    }
    Ok(made)
}

#[derive(Serialize)]
struct Stops {
    name: String,
    has_loops: bool,
    places: Vec<String>,
    obstacles: Vec<String>,
}

fn report_stops(kernels: &Kernels, args: &Args, out: &mut Output) -> Result {
    let (mut all, mut text) = (Vec::new(), String::new());
    for (survey, code) in stoppable(kernels, args)? {
        let has_loops = survey.has_loops();
        let stops = match survey.obstacle {
            Some(obstacle) => {
                text += &format!("{} stops only between launches\n", survey.name);
                Stops { name: survey.name, has_loops, places: Vec::new(), obstacles: vec![obstacle] }
            }
            None => {
                let places = code.places();
                let within = String::from_iter(places.iter().map(|place| format!(", at {place}")));
                text += &format!("{} stops between work-groups{within}\n", survey.name);
                Stops { name: survey.name, has_loops, places, obstacles: code.obstacles }
            }
        };
        text.extend(stops.obstacles.iter().map(|obstacle| format!("  obstacle: {obstacle}\n")));
        all.push(stops);
    }
    out.result(&json!({ "emit": args.emit, "code": text, "kernels": all }), || text.trim_end().into())?;
    Ok(Status::SUCCESS)
}

impl Args {
    /// The kernels that are asked for, each with its local size. `about` gives a name and a required size.
    fn choose<'a, K>(
        &self,
        all: &'a [K],
        about: impl Fn(&K) -> (&String, Option<[u64; 3]>),
    ) -> std::result::Result<Vec<(&'a K, [u64; 3])>, BadInput> {
        // Of PTX, only that kernel was translated, and perhaps under another name.
        let wanted = self.kernel.as_ref().filter(|_| !ptx::is_ptx(&self.source));
        let mut chosen = Vec::new();
        for kernel in all.iter().filter(|it| wanted.is_none_or(|wanted| wanted == about(it).0)) {
            let (name, required) = about(kernel);
            let local = self.local.or(required).unwrap_or(DEFAULT_LOCAL);
            if let Some(required) = required.filter(|&required| required != local) {
                return Err(BadInput(format!("`{name}` requires work-groups of {required:?}")));
            }
            chosen.push((kernel, local));
        }
        if let Some(wanted) = wanted.filter(|_| chosen.is_empty()) {
            let names = Vec::from_iter(all.iter().map(|kernel| about(kernel).0.as_str())).join(", ");
            return Err(BadInput(format!("there is no kernel {wanted:?}; the source has: {names}")));
        }
        Ok(chosen)
    }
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
