//! Builds, compiles and links for an OpenCL program. The result suits every device.

mod binary;
mod kernels;
#[cfg(test)]
mod tests;
mod translator;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use clferry_compiler::program::{Options, Step, Warnings, inline_headers};
use clferry_protocol::Program;
use clferry_protocol::wire::{BinaryKind, Build, BuildFailure, KernelInfo};

pub use self::translator::{Outline, Translator, lasting_options};

use self::translator::Failure;
use crate::device::{Device, DeviceError, Toolchain};

/// What diagnostics call the text that the program passed.
const SOURCE_NAME: &str = "<source>";

pub struct Product {
    pub binary: Vec<u8>,
    pub log: String,
    pub executable: Option<Executable>,
}

pub struct Executable {
    pub text: Program,
    pub kernels: Vec<KernelInfo>,
}

struct Builder<'a> {
    /// Or how to get one.
    toolchain: Result<&'a Toolchain, &'a str>,
    driver: &'a dyn Device,
}

/// `driver` is asked only if clang cannot be.
pub fn build(request: &Build, driver: &dyn Device) -> Result<Product, BuildFailure> {
    Builder { toolchain: Toolchain::find(), driver }.build(request)
}

impl Builder<'_> {
    fn build(&self, request: &Build) -> Result<Product, BuildFailure> {
        let parse =
            |options, step| Options::parse(options, step).map_err(|log| BuildFailure::Options { log });
        let (options, kind, units) = match request {
            Build::Source { source, options, folder, headers, only_compile } => {
                let (options, folder) =
                    (parse(options, Step::Compile)?, Path::new(OsStr::from_bytes(folder)));
                let clang = self.toolchain.ok().map(|toolchain| &toolchain.clang);
                let inlined = inline_headers(clang, (SOURCE_NAME, source), folder, &options.kept, headers)
                    .map_err(rejected)?;
                let unit = Program { source: inlined.program_source, options: inlined.options };
                (options, if *only_compile { BinaryKind::Object } else { BinaryKind::Executable }, vec![unit])
            }
            Build::Binary { binary, options } => {
                (parse(options, Step::Compile)?, BinaryKind::Executable, binary::read(binary)?)
            }
            Build::Link { binaries, options } => {
                let options = parse(options, Step::Link)?;
                let kind = if options.creates_library { BinaryKind::Library } else { BinaryKind::Executable };
                let units = binaries.iter().map(|it| binary::read(it)).collect::<Result<Vec<_>, _>>()?;
                (options, kind, units.concat())
            }
        };
        let (executable, warnings) = match (kind, self.toolchain, &units[..]) {
            (BinaryKind::Executable, ..) => self.executable(&units).map(|(it, log)| (Some(it), log))?,
            (BinaryKind::Object, Ok(toolchain), [unit]) => {
                (None, Translator::new(toolchain.clone(), unit).check().map_err(rejected)?)
            }
            _ => (None, String::new()),
        };
        // Whoever made a binary has had its warnings.
        let is_source = matches!(request, Build::Source { .. });
        let log = match options.warnings {
            Warnings::Shown if is_source => warnings,
            Warnings::Fatal if is_source && !warnings.is_empty() => {
                return Err(rejected(warnings.replace(" warning", " error")));
            }
            _ => String::new(),
        };
        Ok(Product { binary: binary::write(kind, &units), log, executable })
    }

    /// With the warnings.
    fn executable(&self, units: &[Program]) -> Result<(Executable, String), BuildFailure> {
        let [text] = units else {
            let toolchain = self.toolchain.map_err(|why| rejected(format!("linking needs clang: {why}")))?;
            let (text, kernels) = translator::link(toolchain, units).map_err(rejected)?;
            return Ok((Executable { text, kernels }, String::new()));
        };
        let outline = self.toolchain.map(|toolchain| Translator::new(toolchain.clone(), text).outline());
        let (kernels, warnings) = match outline {
            Ok(Ok(Outline { kernels, warnings, .. })) => (kernels, warnings),
            Ok(Err(Failure::Rejected(log))) => return Err(rejected(log)),
            Ok(Err(Failure::Unable(_))) | Err(_) => match self.driver.describe(text) {
                Ok(interface) => (kernels::from_driver(text, interface), String::new()),
                Err(DeviceError::Build { log, .. }) => return Err(rejected(log)),
                Err(error) => return Err(rejected(error)),
            },
        };
        Ok((Executable { text: text.clone(), kernels }, warnings))
    }
}

fn rejected(log: impl ToString) -> BuildFailure {
    BuildFailure::Rejected { log: log.to_string() }
}
