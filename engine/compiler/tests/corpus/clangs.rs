//! Finds the releases of clang that are installed.

use std::env;
use std::sync::LazyLock;

use clferry_compiler::Clang;

/// Releases before this write typed pointers, and the later ones opaque pointers.
const OPAQUE_POINTERS: usize = 16;

pub fn oldest_and_newest() -> &'static [Clang; 2] {
    static FOUND: LazyLock<[Clang; 2]> = LazyLock::new(|| {
        let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap()).collect();
        let at =
            |major| folders.iter().find_map(|folder| Clang::at(&folder.join(format!("clang-{major}"))).ok());
        let plain = Clang::find().unwrap();
        let newest = (OPAQUE_POINTERS..100).rev().find_map(at);
        [(14..100).find_map(at).unwrap_or(plain), newest.expect("a recent clang-NN; run `.ci/packages test`")]
    });
    &FOUND
}
