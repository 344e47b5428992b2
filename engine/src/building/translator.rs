//! What the compiler makes of a program, by way of the cache. A build and the launchers after it share one run of clang.

use std::sync::{Arc, OnceLock};

use clferry_compiler::CompileError;
use clferry_compiler::program::{self, Text, Translation};
use clferry_compiler::stop::{Stoppable, Survey, Usage, Variant};
use clferry_protocol::Program;
use clferry_protocol::wire::KernelInfo;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::kernels;
use crate::device::Toolchain;

/// The build options that still mean something for generated source.
const LASTING: [&str; 2] = ["-cl-fp32-correctly-rounded-divide-sqrt", "-cl-denorms-are-zero"];

pub struct Translator {
    program: Program,
    toolchain: Toolchain,
    /// Stays empty while the cache has all that is asked for.
    translation: OnceLock<Result<Translation, Failure>>,
}

#[derive(Serialize, Deserialize)]
pub struct Outline {
    pub kernels: Vec<KernelInfo>,
    /// Why the IR cannot express one of them, if so.
    pub refusal: Option<String>,
    /// Those that the IR can express, as source in which they cannot stop.
    pub plain: Arc<str>,
    pub surveys: Vec<Survey>,
    pub warnings: String,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Failure {
    /// The fault lies in the source.
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    Unable(String),
}

impl From<CompileError> for Failure {
    fn from(error: CompileError) -> Self {
        match error {
            CompileError::Rejected { diagnostics } => Self::Rejected(diagnostics),
            error => Self::Unable(error.to_string()),
        }
    }
}

impl Translator {
    pub fn new(toolchain: Toolchain, program: &Program) -> Self {
        Self { program: program.clone(), toolchain, translation: OnceLock::new() }
    }

    /// The warnings of a unit that is yet to be linked.
    pub fn check(&self) -> Result<String, Failure> {
        self.cached("check", || Ok(program::check(&self.toolchain.clang, text(&self.program))?))
    }

    pub fn outline(&self) -> Result<Outline, Failure> {
        self.cached("outline", || {
            let translation = self.translation()?;
            let surveys = translation.kernels.survey();
            Ok(Outline {
                kernels: kernels::describe(&self.program, translation, &surveys),
                refusal: refusal(translation),
                plain: translation.kernels.plain()?.into(),
                surveys,
                warnings: translation.warnings.clone(),
            })
        })
    }

    /// The program as it runs on a rank's blocks.
    pub fn on_blocks(&self) -> Result<(Program, Vec<Usage>), Failure> {
        let (source, usages) = self.cached("on blocks", || {
            let kernels = &self.translation()?.kernels;
            Ok((kernels.on_blocks()?, kernels.usages()))
        })?;
        Ok((Program { source, options: lasting_options(std::slice::from_ref(&self.program)) }, usages))
    }

    pub fn stoppable(&self, kernel: &str, variant: &Variant) -> Result<Stoppable, Failure> {
        let name = format!("stoppable {kernel} {variant:?}");
        self.cached(&name, || Ok(self.translation()?.kernels.stoppable(kernel, variant)?))
    }

    fn translation(&self) -> Result<&Translation, Failure> {
        let translate = || Ok(program::translate(&self.toolchain.clang, text(&self.program))?);
        self.translation.get_or_init(translate).as_ref().map_err(Clone::clone)
    }

    fn cached<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        make: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let key = self.toolchain.key(&self.program).and(name);
        self.toolchain.cache.get_or_make(key, || Ok((make()?, Vec::new()))).map(|(made, _)| made)
    }
}

/// One regenerated text for all the units, and its kernels as the units declare them.
pub fn link(toolchain: &Toolchain, units: &[Program]) -> Result<(Program, Vec<KernelInfo>), Failure> {
    let key =
        units.iter().fold(toolchain.fingerprint.and("link"), |key, it| key.and(&it.source).and(&it.options));
    let linked = toolchain.cache.get_or_make(key, || {
        let translation = program::link(&toolchain.clang, &Vec::from_iter(units.iter().map(text)))?;
        if let Some(refusal) = refusal(&translation) {
            return Err(Failure::Unable(refusal));
        }
        let text = Program { source: translation.regenerate()?, options: lasting_options(units) };
        let kernels = kernels::describe(&text, &translation, &translation.kernels.survey());
        Ok(((text, kernels), Vec::new()))
    });
    linked.map(|(linked, _)| linked)
}

/// The options for source that is generated from these units.
pub fn lasting_options(units: &[Program]) -> String {
    let options = || units.iter().flat_map(|unit| unit.options.split_whitespace());
    Vec::from_iter(LASTING.into_iter().filter(|&flag| options().any(|it| it == flag))).join(" ")
}

fn refusal(translation: &Translation) -> Option<String> {
    translation.refusals.first().map(|(_, reason)| reason.to_string())
}

fn text(program: &Program) -> Text<'_> {
    (&program.source, &program.options)
}
