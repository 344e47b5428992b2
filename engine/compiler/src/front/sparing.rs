//! Imports a program's kernels so that one which fails spares the others.

use super::{Definition, Unit, import_from, source_name};
use crate::CompileError;
use crate::ir::Module;

/// The name of each kernel that was left out, and why.
pub type Refusals = Vec<(String, CompileError)>;

/// The kernels that can be imported and then go through `stages`.
pub fn import_sparing(
    unit: &Unit,
    stages: impl Fn(&mut Module) -> Result<(), CompileError>,
) -> Result<(Module, Refusals), CompileError> {
    let import = |kernels: &[&Definition]| {
        let is_wanted = |name: &str| kernels.iter().any(|kernel| source_name(kernel.name) == name);
        let mut module = import_from(unit, |it| kernels.iter().any(|kernel| kernel.name == it.name))?;
        // One that is only called is a function like any other.
        module.functions.values_mut().filter(|it| !is_wanted(&it.name)).for_each(|it| it.kernel = None);
        stages(&mut module).map(|()| module)
    };
    let (mut kernels, mut refusals) = (Vec::from_iter(unit.kernels()), Vec::new());
    if let Ok(module) = import(&kernels) {
        return Ok((module, refusals));
    }
    kernels.retain(|&kernel| {
        import(&[kernel]).map_err(|it| refusals.push((source_name(kernel.name), it))).is_ok()
    });
    Ok((import(&kernels)?, refusals))
}
