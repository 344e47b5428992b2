//! Pastes a program's headers, also those that a macro names.
//!
//! Every device shows a program the same macros, so the preprocessor can say what such a name is. A header may
//! define the name of the next, so it is asked about one at a time.

use std::path::Path;

use crate::include::{ASKED_NAME, Beyond, inline_beyond};
use crate::{Clang, IncludeError, Inlined, front};

/// Of the headers that macros name.
const MOST_ASKED: usize = 200;

/// As [`crate::inline_includes`]. `given` are the names and texts of headers that come before any file.
pub fn inline_headers(
    clang: Option<&Clang>,
    (name, source): (&str, &str),
    folder: &Path,
    options: &str,
    given: &[(String, String)],
) -> Result<Inlined, IncludeError> {
    let inline = |named: &[Option<String>], asks| {
        inline_beyond(name, source, folder, options, Beyond { given, named, asks })
    };
    let mut named = Vec::new();
    for _ in 0..MOST_ASKED {
        let asking = inline(&named, true)?;
        if !asking.program_source.contains(ASKED_NAME) {
            return Ok(asking);
        }
        let preprocessed =
            clang.and_then(|it| front::preprocess(it, &asking.program_source, &asking.options));
        let Some((number, operand)) = preprocessed.as_deref().and_then(first_answer) else { break };
        // Those before it are in branches that are not taken.
        named.resize(number, None);
        named.push(Some(operand.into()));
    }
    inline(&named, false)
}

fn first_answer(preprocessed: &str) -> Option<(usize, &str)> {
    let answer = preprocessed.lines().find_map(|line| line.trim().strip_prefix(ASKED_NAME))?;
    let (number, operand) = answer.split_once(' ')?;
    Some((number.parse::<u16>().ok()?.into(), operand))
}
