//! JSON files that people write, such as workloads and drills, and errors that point into them.

mod error;
mod json;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytesize::ByteSize;

pub(crate) use self::error::suggestion;
pub use self::error::{Document, DocumentError, Fault, Span, Spanned};
pub use self::json::{Entry, Node, Record, Value};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file's text, without its byte order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    read_text_within(path, MAX_FILE_BYTES)
}

pub(crate) fn read_text_within(path: &Path, most_bytes: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(most_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > most_bytes {
        return Err(io::Error::other(format!("it is larger than the limit of {}", ByteSize(most_bytes))));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Why `path` gave no document of a `kind` such as "drill", of which some are `bundled`.
pub fn unreadable<'a>(
    path: &Path,
    error: &io::Error,
    kind: &str,
    bundled: impl IntoIterator<Item = &'a str>,
) -> DocumentError {
    let (shown, with_extension) = (path.to_string_lossy(), path.with_added_extension("json"));
    let absent = DocumentError::new(format!("there is no file `{shown}`"));
    if error.kind() != io::ErrorKind::NotFound {
        DocumentError::new(format!("cannot read `{shown}`: {error}"))
    } else if with_extension.is_file() {
        absent.help(format!("did you mean `{}`?", with_extension.display()))
    } else if shown.contains('/') {
        absent
    } else {
        DocumentError::new(format!("`{shown}` is neither a file nor a bundled {kind}"))
            .help(suggestion(shown.trim_end_matches(".json"), bundled))
    }
}
