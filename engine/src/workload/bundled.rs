//! The workloads and the schema that are compiled in.

use include_dir::{Dir, include_dir};
use serde::Serialize;

use super::Params;
use super::syntax::Syntax;
use crate::document::Document;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../assets/workloads");

/// A workload that `clferry run` takes by name.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Bundled {
    pub name: String,
    pub description: String,
    pub params: Params,
}

/// In order of name.
pub fn bundled() -> Vec<Bundled> {
    let described = names().into_iter().filter_map(|name| {
        let Syntax { description, params, .. } = Syntax::parse(&document(name)?, &[]).ok()?;
        Some(Bundled { name: name.to_owned(), description: description.unwrap_or_default(), params })
    });
    described.collect()
}

/// The JSON Schema of workload files.
pub fn schema() -> &'static str {
    include_str!("../../../assets/schemas/workload.schema.json")
}

pub(super) fn names() -> Vec<&'static str> {
    let mut names: Vec<_> =
        FILES.files().filter_map(|file| file.path().to_str()?.strip_suffix(".json")).collect();
    names.sort_unstable();
    names
}

pub(super) fn document(name: &str) -> Option<Document> {
    let file = format!("{name}.json");
    Some(Document { text: text(&file)?.to_owned(), file })
}

pub(super) fn text(file: &str) -> Option<&'static str> {
    FILES.get_file(file)?.contents_utf8()
}
