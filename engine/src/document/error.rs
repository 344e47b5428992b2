//! What is wrong with a document, and where.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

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

/// Keeps a user's text from steering the terminal.
fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() }).collect()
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
        let snippet = Snippet::source(&self.text)
            .path(printable(&self.file))
            .annotation(AnnotationKind::Primary.span(start..end));
        let help = fault.help.iter().map(|help| Level::HELP.message(printable(help)));
        let title = Level::ERROR.no_name().primary_title(printable(&fault.message));
        let rendered = Renderer::plain().render(&[title.element(snippet).elements(help)]);
        // The renderer makes the quoted line safe but for the C1 controls.
        DocumentError(rendered.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}"))
            .because(&fault.cause)
    }
}
