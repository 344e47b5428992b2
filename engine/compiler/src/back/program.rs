//! A program as the back ends for the CPU and the vector engine take it: normalized, and with its built-ins linked.

use super::layout::KernelLayout;
use crate::analysis::Cfg;
use crate::clang::LENIENT;
use crate::ir::{Function, Inst, Module, Op};
use crate::{Clang, CompileError, front, library, pass};

/// The kernels of one source, ready to be built.
#[derive(Debug, Clone)]
pub struct Program {
    module: Module,
    kernels: Vec<KernelLayout>,
}

impl Program {
    /// `source` is self-contained.
    pub fn compile(clang: &Clang, source: &str, options: &str) -> Result<Self, CompileError> {
        let mut module = front::compile(clang, source, options)?;
        Self::prepare(clang, &mut module).map(|()| Self::new(module))
    }

    /// As [`Self::compile`], but a kernel that fails is left out, and returned with the reason.
    pub fn compile_sparing(
        clang: &Clang,
        source: &str,
        options: &str,
    ) -> Result<(Self, Vec<(String, CompileError)>), CompileError> {
        let (text, _) = front::emit(clang, source, options, &[LENIENT])?;
        let (module, refusals) = front::import_sparing(&front::parse(&text)?, |it| Self::prepare(clang, it))?;
        Ok((Self::new(module), refusals))
    }

    fn prepare(clang: &Clang, module: &mut Module) -> Result<(), CompileError> {
        module.functions.values_mut().for_each(pass::remove_marks);
        pass::normalize(module)?;
        library::link(clang, module)
    }

    fn new(module: Module) -> Self {
        let kernels = module.kernels().map(|(_, kernel)| KernelLayout::new(&module, kernel)).collect();
        Self { module, kernels }
    }

    pub fn kernels(&self) -> &[KernelLayout] {
        &self.kernels
    }

    /// A copy in which only parameters are vectors, to be built for groups of that size.
    pub(super) fn scalar_kernel(
        &self,
        name: &str,
        local: [u64; 3],
    ) -> Result<(&Module, Function, &KernelLayout), CompileError> {
        let found = self.module.kernels().zip(&self.kernels).find(|(_, layout)| layout.name == name);
        let ((_, kernel), layout) =
            found.ok_or_else(|| CompileError::Internal(format!("there is no kernel {name}")))?;
        pass::check_local_size(kernel, local)?;
        let mut kernel = kernel.clone();
        pass::scalarize_memory(&mut kernel);
        scalarize_printf(&mut kernel);
        Ok((&self.module, kernel, layout))
    }
}

/// Passes each lane of a vector as an argument of its own. Only parameters are vectors after that.
fn scalarize_printf(kernel: &mut Function) {
    for block in Cfg::new(kernel).order {
        for value in std::mem::take(&mut kernel.blocks[block].body) {
            if let Op::Printf(_) = kernel[value].op {
                for arg in std::mem::take(&mut kernel.insts[value].args) {
                    let Inst { op, args, ty, .. } = kernel[arg].clone();
                    let extract = |lane| kernel.append(block, Op::Extract(lane), &[arg], ty.lane(), None);
                    let lanes = match op {
                        Op::Build => args,
                        _ if ty.is_vector() => (0..ty.lanes).map(extract).collect(),
                        _ => [arg].into_iter().collect(),
                    };
                    kernel.insts[value].args.extend(lanes);
                }
            }
            if kernel[value].op != Op::Build {
                kernel.blocks[block].body.push(value);
            }
        }
    }
}
