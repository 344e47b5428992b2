//! What is wrong with a document, and where.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Level, Origin, Renderer, Snippet};

/// A longer line is not quoted, since the renderer would take seconds over the longest.
const LONGEST_QUOTED: usize = 64 << 10;
/// Of a message, which may repeat a name of any length.
const LONGEST_LINE: usize = 4 << 10;

/// A fault in a document, as plain text: the cause and, where there is one, the place in the file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DocumentError(String);

impl DocumentError {
    /// An error that has no place in a file.
    pub fn new(message: impl AsRef<str>) -> Self {
        Self(printable(message.as_ref()))
    }

    /// Adds another error's lines.
    pub fn because(self, cause: &str) -> Self {
        Self(cause.lines().fold(self.0, |text, line| format!("{text}\n{}", printable(line))))
    }

    pub fn help(self, help: impl AsRef<str>) -> Self {
        Self(format!("{}\n  = help: {}", self.0, printable(help.as_ref())))
    }
}

/// Keeps a user's text from steering or flooding the terminal.
fn printable(text: &str) -> String {
    let (shown, rest) = text.split_at(text.floor_char_boundary(LONGEST_LINE));
    let escape = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    shown.chars().map(escape).chain((!rest.is_empty()).then(|| "...".into())).collect()
}

/// A range of bytes in a document's text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn fault(self, message: impl Into<String>) -> Fault {
        Fault { span: self, message: message.into(), help: Vec::new(), cause: String::new() }
    }
}

/// A value and the place that it was written in.
#[derive(Debug, Clone)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

/// An error before it is joined with its document.
#[derive(Debug)]
pub struct Fault {
    span: Span,
    message: String,
    help: Vec<String>,
    cause: String,
}

impl Fault {
    /// Adds another error's lines.
    pub(crate) fn because(self, cause: String) -> Self {
        Self { cause, ..self }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }

    pub fn suggest<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        self.help(suggestion(typed, known))
    }
}

/// Names the one of `known` that `typed` is a slip for, or else lists them.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 20;
    const LONGEST_COMPARED: usize = 100;
    let known: Vec<_> = known.into_iter().collect();
    let fold = |name: &str| name.chars().take(LONGEST_COMPARED).collect::<String>().to_lowercase();
    let typed = fold(typed);
    let distances = known.iter().map(|name| (strsim::osa_distance(&typed, &fold(name)), name));
    match distances.min_by_key(|&(distance, _)| distance) {
        Some((distance, name)) if distance * 3 <= typed.len() + 1 => format!("did you mean `{name}`?"),
        Some(_) if known.len() > MOST_LISTED => {
            format!("choose from `{}` and more", known[..MOST_LISTED].join("`, `"))
        }
        Some(_) => format!("choose from `{}`", known.join("`, `")),
        None => "there are none to choose from".to_owned(),
    }
}

/// The text of a file, under the name that messages call it by.
#[derive(Debug, Clone)]
pub struct Document {
    pub file: String,
    pub text: String,
}

impl Document {
    pub fn report(&self, fault: Fault) -> DocumentError {
        let start = self.text.floor_char_boundary(fault.span.start);
        let marked = &self.text[start..self.text.floor_char_boundary(fault.span.end.max(start))];
        let end = start + marked.find(['\r', '\n']).unwrap_or(marked.len());
        let help = fault.help.iter().map(|help| Level::HELP.message(printable(help)));
        let title = Level::ERROR.no_name().primary_title(printable(&fault.message));
        let rendered = Renderer::plain().render(&[title.element(self.place(start..end)).elements(help)]);
        // The renderer makes the quoted line safe but for the C1 controls.
        DocumentError(rendered.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}"))
            .because(&fault.cause)
    }

    /// `marked` lies within one line. The renderer gets no more text than it needs, since it indexes every line.
    fn place(&self, marked: Range<usize>) -> Element<'_> {
        let (file, text) = (printable(&self.file), self.text.as_str());
        let line_start = |at: usize| text[..at].rfind('\n').map_or(0, |before| before + 1);
        let line_number = |at: usize| text[..at].matches('\n').count() + 1;
        let start = line_start(marked.start);
        let end = text[marked.end..].find('\n').map_or(text.len(), |rest| marked.end + rest + 1);
        if end - start > LONGEST_QUOTED {
            let column = text[start..marked.start].chars().count() + 1;
            return Origin::path(file).line(line_number(start)).char_column(column).into();
        }
        // The end of a file is shown on the line before it.
        let start = if start == end { line_start(start.saturating_sub(1)) } else { start };
        let mark = AnnotationKind::Primary.span(marked.start - start..marked.end - start);
        Snippet::source(&text[start..end]).line_start(line_number(start)).path(file).annotation(mark).into()
    }
}
