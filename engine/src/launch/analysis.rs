//! What the compiler makes of a program, for any device. The cache of built code keeps it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use clferry_compiler::CompileError;
use clferry_compiler::stop::{Kernels, Stoppable, Survey, Variant};
use clferry_protocol::Program;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::device::Toolchain;

/// The build options that still mean something for generated source.
const PASSED_ON: [&str; 2] = ["-cl-fp32-correctly-rounded-divide-sqrt", "-cl-denorms-are-zero"];

pub struct Analysis {
    /// The source of the kernels that cannot stop.
    pub plain: Arc<str>,
    /// For all generated source.
    pub options: Arc<str>,
    surveys: Vec<Survey>,
    stoppable: Mutex<HashMap<(Arc<str>, Variant), Made>>,
    source: Source,
}

type Made = Result<Arc<Stoppable>, String>;

struct Source {
    program: Program,
    toolchain: Toolchain,
    /// Stays empty while the cache has all that is asked for.
    kernels: OnceLock<Result<Kernels, String>>,
}

impl Analysis {
    /// Or why there is none.
    pub fn new(toolchain: Toolchain, program: &Program) -> Result<Self, String> {
        let source = Source { program: program.clone(), toolchain, kernels: OnceLock::new() };
        let (plain, surveys) =
            source.cached("plain", |kernels| Ok((kernels.plain()?.into(), kernels.survey())))?;
        let options: Vec<_> =
            program.options.split_whitespace().filter(|it| PASSED_ON.contains(it)).collect();
        Ok(Self { plain, options: options.join(" ").into(), surveys, stoppable: Mutex::default(), source })
    }

    pub fn survey(&self, kernel: &str) -> Option<&Survey> {
        self.surveys.iter().find(|survey| survey.name == kernel)
    }

    pub fn stoppable(&self, kernel: &Arc<str>, variant: &Variant) -> Made {
        let make = || {
            let name = format!("stoppable {kernel} {variant:?}");
            self.source.cached(&name, |kernels| kernels.stoppable(kernel, variant).map(Arc::new))
        };
        self.stoppable.lock().entry((kernel.clone(), variant.clone())).or_insert_with(make).clone()
    }
}

impl Source {
    fn cached<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        make: impl FnOnce(&Kernels) -> Result<T, CompileError>,
    ) -> Result<T, String> {
        let Self { program, toolchain, kernels } = self;
        let import = || {
            Kernels::import(&toolchain.clang, &program.source, &program.options).map_err(|it| it.to_string())
        };
        let made = toolchain.cache.get_or_make(toolchain.key(program).and(name), || {
            let kernels = kernels.get_or_init(import).as_ref().map_err(String::clone)?;
            make(kernels).map(|made| (made, Vec::new())).map_err(|error| error.to_string())
        });
        made.map(|(made, _)| made)
    }
}
