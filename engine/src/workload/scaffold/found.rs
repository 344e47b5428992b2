//! Finds the kernels of a source file.

use std::collections::HashMap;
use std::path::Path;

use clferry_compiler::ptx::{Launch, Source};
use clferry_compiler::{Indexing, Kernel, inline_includes, read_indexing, read_interface};

use super::ScaffoldError;

#[derive(Default)]
pub struct Found {
    pub kernels: Vec<Kernel>,
    /// By the name of the kernel.
    pub indexing: HashMap<String, Indexing>,
    /// The names of those that no device could run.
    pub refused: Vec<String>,
}

impl Found {
    pub fn in_opencl(file: &str, text: &str) -> Result<Self, ScaffoldError> {
        let source = inline_includes(file, text, Path::new(""), "")?.program_source;
        let kernels = read_interface(&source, "")?.kernels;
        Ok(Self { kernels, indexing: read_indexing(&source, "")?, refused: Vec::new() })
    }

    /// It is an error only if every kernel is refused.
    pub fn in_ptx(file: &str, text: &str) -> Result<Self, ScaffoldError> {
        let (source, mut found, mut refusal) = (Source::parse(file, text)?, Self::default(), None);
        for name in source.kernel_names() {
            match source.translate(&[Launch { kernel: name, args: Vec::new() }]) {
                Ok(made) => {
                    found
                        .indexing
                        .extend(read_indexing(&made.source, "")?.into_values().map(|it| (name.into(), it)));
                    found.kernels.extend(
                        made.kernels.into_iter().map(|kernel| Kernel { name: name.into(), ..kernel }),
                    );
                }
                Err(error) => {
                    refusal.get_or_insert(error);
                    found.refused.push(name.into());
                }
            }
        }
        refusal.filter(|_| found.kernels.is_empty()).map_or(Ok(found), |error| Err(error.into()))
    }
}
