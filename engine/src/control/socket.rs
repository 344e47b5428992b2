//! Where control sockets live.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;

/// Listens on a socket that only this user can reach, named after the run's folder.
pub fn listen(run_folder: &Path) -> io::Result<(UnixListener, PathBuf)> {
    let name = blake3::hash(run_folder.as_os_str().as_bytes()).to_hex();
    let path = socket_folder()?.join(format!("{}.sock", &name[..24]));
    // The caller owns the run, so a socket that is already there belongs to a dead process.
    let _ = fs::remove_file(&path);
    let listener = UnixListener::bind(&path)?;
    fs::set_permissions(&path, Permissions::from_mode(0o600))?;
    Ok((listener, path))
}

/// Makes the folder of this user's sockets, or checks that it is private.
///
/// A socket's path holds 107 bytes and a shared home cannot carry one. `XDG_RUNTIME_DIR` goes at
/// logout and a batch job's `TMPDIR` is its own, which leaves `/tmp`.
pub fn socket_folder() -> io::Result<PathBuf> {
    let user = geteuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/clferry-{user}"));
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let found = fs::symlink_metadata(&folder)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{} is not a folder private to this user", folder.display())));
    }
    Ok(folder)
}
