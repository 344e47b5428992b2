//! Changes to a text, by offsets into the original.

use std::cmp::Reverse;

use crate::syntax::Span;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Layout {
    /// Inserted code stays on its line, so that every line keeps its number.
    ForClang,
    ForPeople,
}

pub struct Edits<'a> {
    text: &'a str,
    layout: Layout,
    list: Vec<Edit>,
}

struct Edit {
    span: Span,
    before: String,
    replacement: Option<String>,
    after: String,
}

/// The order of what is inserted at one offset.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Closing { start: Reverse<usize>, age: usize },
    Opening { end: Reverse<usize>, age: Reverse<usize> },
    Replacing { end: usize },
}

impl<'a> Edits<'a> {
    pub fn new(text: &'a str, layout: Layout) -> Self {
        Self { text, layout, list: Vec::new() }
    }

    /// Spans must nest and not be empty. Of two edits of one span, the later goes around the earlier.
    pub fn wrap(&mut self, span: Span, before: &str, after: &str) {
        let (before, after) = (self.lay_out(before, span.start), self.lay_out(after, span.start));
        self.list.push(Edit { span, before, replacement: None, after });
    }

    pub fn replace(&mut self, span: Span, text: &str) {
        let replacement = Some(self.lay_out(text, span.start));
        self.list.push(Edit { span, before: String::new(), replacement, after: String::new() });
    }

    /// Moves `part`, with its edits, to the front of `whole`: `({ NAME = part; whole with NAME; })`.
    pub fn hoist(&mut self, part: Span, whole: Span, name: &str) {
        let is_inside = |edit: &mut Edit| part.start <= edit.span.start && edit.span.end <= part.end;
        let inside: Vec<_> = self.list.extract_if(.., is_inside).collect();
        let before = format!("({{ __auto_type {name} = {}; ", render(self.text, part.clone(), &inside));
        self.replace(part, name);
        self.list.push(Edit { span: whole, before, replacement: None, after: "; })".into() });
    }

    pub fn finish(self) -> String {
        render(self.text, 0..self.text.len(), &self.list)
    }

    fn lay_out(&self, code: &str, offset: usize) -> String {
        if self.layout == Layout::ForClang || !code.contains('\n') {
            return code.replace('\n', " ");
        }
        let line = &self.text[self.text[..offset].rfind('\n').map_or(0, |end| end + 1)..];
        let indent = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
        code.replace('\n', &format!("\n{indent}"))
    }
}

fn render(text: &str, span: Span, edits: &[Edit]) -> String {
    let mut insertions = Vec::new();
    for (age, Edit { span: Span { start, end }, before, replacement, after }) in edits.iter().enumerate() {
        insertions.push((*start, Turn::Opening { end: Reverse(*end), age: Reverse(age) }, before));
        insertions.extend(replacement.iter().map(|text| (*start, Turn::Replacing { end: *end }, text)));
        insertions.push((*end, Turn::Closing { start: Reverse(*start), age }, after));
    }
    insertions.sort();
    let (mut result, mut at) = (String::new(), span.start);
    for (offset, turn, code) in insertions {
        // What lies inside a replaced span has gone with it.
        let Some(untouched) = text.get(at..offset) else { continue };
        result.extend([untouched, code]);
        at = if let Turn::Replacing { end } = turn { end } else { offset };
    }
    result + &text[at..span.end]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_nest() {
        let mut edits = Edits::new("  a + f(b);c", Layout::ForPeople);
        edits.wrap(2..11, "{\n", "}");
        edits.wrap(11..12, "<", ">");
        edits.replace(8..9, "B");
        edits.wrap(6..10, "(", ")");
        edits.wrap(6..10, "[", "]");
        edits.hoist(6..10, 2..10, "r");
        assert_eq!(edits.finish(), "  {\n  ({ __auto_type r = [(f(B))]; a + r; });}<c>");
    }
}
