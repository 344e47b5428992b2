//! JSON files that people write, such as workloads and drills, and errors that point into them.

mod error;
mod json;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytesize::ByteSize;

pub use self::error::{Document, DocumentError, Fault, Span, Spanned, suggestion};
pub use self::json::{Entry, Node, Record, Value};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file's text, without its byte order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than the limit of {}", ByteSize(MAX_FILE_BYTES))));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
