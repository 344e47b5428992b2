//! Writes a workload file to start from, by the signatures of a file's kernels.

mod draft;
mod found;
mod layout;
mod sizes;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};

use clferry_compiler::{CompileError, IncludeError, ptx};

use self::found::Found;
use super::read_text;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ScaffoldError {
    #[error("cannot read {}: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("a workload file cannot name {}, because the path is not UTF-8", .0.display())]
    PathNotText(PathBuf),
    #[error(transparent)]
    Include(#[from] IncludeError),
    #[error(transparent)]
    Compile(#[from] CompileError),
    #[error("{} defines no kernel", .0.display())]
    NoKernels(PathBuf),
    #[error("a workload file cannot pass `{param}` to the kernel `{kernel}`, because of its type")]
    UnsupportedParam { kernel: String, param: String },
}

/// The text of a workload, to be saved as `workload_file`, that launches each kernel of `kernel_file` once.
///
/// Sizes and values are guesses. A kernel that a workload cannot launch, such as one that takes an image,
/// is left out and named in the description; it is an error if that leaves none.
pub fn scaffold(kernel_file: &Path, workload_file: &Path) -> Result<String, ScaffoldError> {
    let source = read_text(kernel_file).map_err(unreadable(kernel_file))?;
    let name = kernel_file.to_string_lossy();
    let found = if ptx::is_ptx(kernel_file) {
        Found::in_ptx(&name, &source)?
    } else {
        Found::in_opencl(&name, &source)?
    };

    let (mut launchable, mut left_out) = (Vec::new(), Vec::new());
    for kernel in &found.kernels {
        match kernel.params.iter().find(|param| !draft::can_pass(param)) {
            None => launchable.push(sizes::Shaped::new(kernel, found.indexing.get(&kernel.name))),
            Some(param) => left_out.push((kernel.name.clone(), param.name.clone())),
        }
    }
    if launchable.is_empty() {
        return Err(match left_out.into_iter().next() {
            Some((kernel, param)) => ScaffoldError::UnsupportedParam { kernel, param },
            None => ScaffoldError::NoKernels(kernel_file.into()),
        });
    }

    let mut description = String::from("Each kernel once, with guessed sizes and values");
    for (kernel, param) in left_out {
        description += &format!("; without {kernel}, whose {param} cannot be passed");
    }
    for kernel in &found.refused {
        description += &format!("; without {kernel}, which cannot be imported");
    }
    let source = path_from_workload(kernel_file, workload_file)?;
    Ok(layout::document(&draft::workload(&description, &source, &launchable)))
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> ScaffoldError {
    |error| ScaffoldError::Unreadable { path: path.into(), error }
}

fn path_from_workload(kernel_file: &Path, workload_file: &Path) -> Result<String, ScaffoldError> {
    // `..` leaves the folder that a link points to, so both folders are resolved.
    let real_folder = |file: &Path| {
        let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        folder.canonicalize().map_err(unreadable(folder))
    };
    let kernel_file = real_folder(kernel_file)?.join(kernel_file.file_name().unwrap_or_default());
    let path = pathdiff::diff_paths(&kernel_file, real_folder(workload_file)?).unwrap_or(kernel_file);
    path.to_str().map(String::from).ok_or(ScaffoldError::PathNotText(path))
}
