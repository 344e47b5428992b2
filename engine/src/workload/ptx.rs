//! A workload whose source is PTX. It becomes OpenCL C as it loads, so nothing later knows the difference.

use clferry_compiler::ptx::{self, Launch, Source};
use clferry_compiler::{Kernel, ParamKind, Type};
use clferry_protocol::Program;
use indexmap::IndexMap;

use super::syntax::{self, Argument, Literal};
use crate::document::{Fault, Spanned};

/// The kernels that `steps` launch, and what each takes.
pub fn translate<'s>(
    file: &Spanned<String>,
    text: &str,
    steps: impl Iterator<Item = &'s syntax::Kernel>,
) -> Result<(Program, Vec<Kernel>), Fault> {
    let source = Source::parse(&file.value, text).map_err(|error| file.span.fault(error.to_string()))?;
    let mut launches = IndexMap::new();
    for step in steps.filter(|step| !step.is_task()) {
        check(step, &source)?;
        let (kernel, args) = (step.name.value.as_str(), step.args.value.iter().map(|arg| form(&arg.value)));
        launches.entry(kernel).or_insert_with(|| Launch { kernel, args: args.collect() });
    }
    let launches = Vec::from_iter(launches.into_values());
    let mut made = source.translate(&launches).map_err(|error| file.span.fault(error.to_string()))?;
    // PTX does not say what a buffer holds, so any will do.
    let params = made.kernels.iter_mut().flat_map(|kernel| &mut kernel.params);
    params
        .filter(|param| param.kind != ParamKind::Value)
        .for_each(|param| param.ty = Type::Opaque("void".into()));
    Ok((Program { source: made.source, options: made.options }, made.kernels))
}

fn check(step: &syntax::Kernel, source: &Source) -> Result<(), Fault> {
    if let Some(offset) = &step.offset {
        return Err(offset.span.fault("a PTX kernel cannot see an offset").help("pass it as an argument"));
    }
    let Spanned { value: name, span } = &step.name;
    match &source.symbols(name)[..] {
        [_] => Ok(()),
        [] => Err(span.fault(format!("unknown kernel `{name}`")).suggest(name, source.kernel_names())),
        symbols => Err(span
            .fault(format!("{} kernels are called `{name}`", symbols.len()))
            .help(format!("write one of their symbols: `{}`", symbols.join("`, `")))),
    }
}

fn form(argument: &Argument) -> ptx::Argument {
    match argument {
        Argument::Buffer(_) => ptx::Argument::Buffer,
        Argument::Local(_) => ptx::Argument::Local,
        Argument::Value(Literal::List(..)) => ptx::Argument::List,
        Argument::Value(_) => ptx::Argument::Value,
    }
}
