//! The sources that the binary carries.

use std::fs;
use std::path::Path;

use crate::CcError;

/// The text of `clferry.py`, which gives Python programs `restore()` and `mark(state)`.
pub const PYTHON_MODULE: &str = include_str!("../runtime/clferry.py");

/// What goes before each source.
pub const PRELUDE: [&str; 2] =
    [include_str!("../runtime/keeper/inserted.h"), include_str!("../runtime/keeper/stand_ins.h")];

macro_rules! carried {
    ($folder:literal: $($name:literal),+) => { &[$(($name, include_str!(concat!($folder, $name)))),+] };
}

type Files = &'static [(&'static str, &'static str)];

const RUNTIME: Files = carried!("../runtime/": "clferry.h", "clferry.c", "clferry.py");
const EXAMPLES: Files = carried!("../../../assets/examples/": "diffusion.c", "diffusion.py");
const KEEPER: Files = carried!("../runtime/keeper/": "keeper.c", "inserted.h", "support.c", "regions.c",
    "survey.c", "references.c", "process.c", "files.c", "save.c", "restore.c", "frames.c");

/// Writes the runtime and the examples for the user. A file that says something else is not replaced.
pub fn write_for_user(folder: &Path) -> Result<(), CcError> {
    for (name, text) in RUNTIME.iter().chain(EXAMPLES) {
        let path = folder.join(name);
        if fs::read(&path).is_ok_and(|there| there != text.as_bytes()) {
            let path = path.display();
            return Err(CcError::Usage(format!(
                "{path} exists and differs; remove it, or name another folder"
            )));
        }
    }
    write(folder, [RUNTIME, EXAMPLES])
}

/// Writes `keeper.c` and all that it includes.
pub fn write_keeper(folder: &Path) -> Result<(), CcError> {
    write(folder, [RUNTIME, KEEPER])
}

fn write(folder: &Path, sets: [Files; 2]) -> Result<(), CcError> {
    fs::create_dir_all(folder).map_err(CcError::file(folder))?;
    sets.into_iter().flatten().try_for_each(|(name, text)| {
        fs::write(folder.join(name), text).map_err(CcError::file(folder.join(name)))
    })
}
