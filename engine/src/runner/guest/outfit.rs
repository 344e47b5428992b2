//! The files and variables by which a program finds clferry's OpenCL platform, and no other.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{env, fs};

use clferry_protocol::wire::LIBRARY_VARIABLE;
use twox_hash::XxHash3_128;

use super::ProgramError;
use crate::runs::Home;

/// The contents of the files that a program loads.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Outfit {
    pub library: &'static [u8],
    pub python_module: &'static str,
}

impl std::fmt::Debug for Outfit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Outfit").finish_non_exhaustive()
    }
}

impl Outfit {
    pub fn new(library: &'static [u8], python_module: &'static str) -> Self {
        Self { library, python_module }
    }

    /// Puts the files into the cache, and gives the variables that name them.
    pub(super) fn install(self, home: &Home) -> Result<Vec<(&'static str, OsString)>, ProgramError> {
        let version =
            XxHash3_128::oneshot(self.library) ^ XxHash3_128::oneshot(self.python_module.as_bytes());
        let folder = home.cache_folder().join("programs").join(format!("{version:032x}"));
        let library = folder.join("libclferry_icd.so");
        let listing = [library.as_os_str().as_bytes(), b"\n"].concat();
        // Another node or container may know this cache by another path, and must not rewrite our listing.
        let vendors = folder.join(format!("{:032x}", XxHash3_128::oneshot(&listing)));
        let files = [
            (library.clone(), self.library),
            (vendors.join("clferry.icd"), &listing),
            (folder.join("clferry.py"), self.python_module.as_bytes()),
        ];
        fs::create_dir_all(&vendors)
            .and_then(|()| files.iter().try_for_each(|(path, contents)| provide(&folder, path, contents)))
            .map_err(ProgramError::cannot(format!("put the OpenCL library into {}", folder.display())))?;
        let python_path = env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
        let python_path = Vec::from_iter(python_path.into_iter().chain([folder.clone().into()]));
        // Debian's loader heeds only the first, and the CUDA toolkit's only the second.
        Ok(vec![
            ("OCL_ICD_VENDORS", vendors.into()),
            ("OCL_ICD_FILENAMES", library.clone().into()),
            (LIBRARY_VARIABLE, library.into()),
            ("PYTHONPATH", python_path.join(":".as_ref())),
        ])
    }
}

/// By a rename, since another run's program may have the file mapped.
fn provide(folder: &Path, path: &Path, contents: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(contents)?;
    Ok(draft.persist(path).map(drop)?)
}
