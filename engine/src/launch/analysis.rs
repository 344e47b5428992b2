//! What the compiler makes of a program, for any device. The cache of built code keeps it.

use std::collections::HashMap;
use std::sync::Arc;

use clferry_compiler::stop::{Stoppable, Survey, Variant};
use clferry_protocol::Program;
use parking_lot::Mutex;

use crate::building::{Outline, Translator, lasting_options};
use crate::device::Toolchain;

pub struct Analysis {
    /// The source of the kernels that cannot stop.
    pub plain: Arc<str>,
    /// For all generated source.
    pub options: Arc<str>,
    surveys: Vec<Survey>,
    stoppable: Mutex<HashMap<(Arc<str>, Variant), Made>>,
    translator: Translator,
}

type Made = Result<Arc<Stoppable>, String>;

impl Analysis {
    /// Or why there is none.
    pub fn new(toolchain: Toolchain, program: &Program) -> Result<Self, String> {
        let translator = Translator::new(toolchain, program);
        let Outline { plain, surveys, refusal, .. } = translator.outline().map_err(|it| it.to_string())?;
        refusal.map_or(Ok(()), Err)?;
        let options = lasting_options(std::slice::from_ref(program)).into();
        Ok(Self { plain, options, surveys, stoppable: Mutex::default(), translator })
    }

    pub fn survey(&self, kernel: &str) -> Option<&Survey> {
        self.surveys.iter().find(|survey| survey.name == kernel)
    }

    pub fn stoppable(&self, kernel: &Arc<str>, variant: &Variant) -> Made {
        let make = || self.translator.stoppable(kernel, variant).map(Arc::new).map_err(|it| it.to_string());
        self.stoppable.lock().entry((kernel.clone(), variant.clone())).or_insert_with(make).clone()
    }
}
