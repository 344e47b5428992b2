//! Finds source lines and loop hints in metadata.

use std::collections::HashMap;

use cranelift_entity::PrimaryMap;

use crate::ir::{FileId, Place};
use crate::metadata::{Metadata, Node};

pub struct Places<'u, 'a> {
    metadata: &'u Metadata<'a>,
    files: PrimaryMap<FileId, String>,
    file_ids: HashMap<String, FileId>,
    known: HashMap<&'a str, Option<Place>>,
}

impl<'u, 'a> Places<'u, 'a> {
    pub fn new(metadata: &'u Metadata<'a>) -> Self {
        Self { metadata, files: PrimaryMap::new(), file_ids: HashMap::new(), known: HashMap::new() }
    }

    pub fn of_statement(&mut self, location: &'a str) -> Option<Place> {
        if let Some(&known) = self.known.get(location) {
            return known;
        }
        let node = self.metadata.node(location)?;
        let place = self.place(&self.metadata.follow(&node, "scope")?, node.number("line")?);
        self.known.insert(location, place);
        place
    }

    pub fn of_function(&mut self, header: &str) -> Option<Place> {
        let node = self.metadata.attached(header, "!dbg")?;
        self.place(&node, node.number("line")?)
    }

    pub fn describe(&self, place: Option<Place>) -> String {
        place.map_or("the program".into(), |place| format!("{}:{}", self.files[place.file], place.line))
    }

    pub fn finish(self) -> PrimaryMap<FileId, String> {
        self.files
    }

    /// clang gives line 0 to code of its own.
    fn place(&mut self, scope: &Node, line: u64) -> Option<Place> {
        let line = u32::try_from(line).ok().filter(|&line| line > 0)?;
        let name = self.metadata.follow(scope, "file")?.string("filename")?;
        let file = *self.file_ids.entry(name).or_insert_with_key(|name| self.files.push(name.clone()));
        Some(Place { file, line })
    }
}

/// The count of a loop's `#pragma unroll`, with 0 for all of it.
pub fn unroll_count(metadata: &Metadata, hints: &str) -> Option<u32> {
    metadata.node(hints)?.items.iter().filter_map(|item| metadata.node(item)).find_map(|hint| {
        match hint.string_at(0)?.strip_prefix("llvm.loop.unroll.")? {
            "enable" | "full" => Some(0),
            "disable" => Some(1),
            "count" => hint.integer_at(1)?.try_into().ok(),
            _ => None,
        }
    })
}
