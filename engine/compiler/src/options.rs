//! The options of `clBuildProgram`, taken apart.

use std::iter;

/// The `-cl-` options that every supported clang knows.
const STANDARD_FLAGS: [&str; 12] = [
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-opt-disable",
    "-cl-single-precision-constant",
    "-cl-strict-aliasing",
    "-cl-uniform-work-group-size",
    "-cl-unsafe-math-optimizations",
];

#[derive(Debug, PartialEq)]
pub struct BuildOption<'a> {
    /// As typed, because drivers differ in what they make of quotes.
    pub typed: &'a str,
    /// Without quotes, and as one word: `-I "my headers"` is `-Imy headers`.
    plain: String,
}

impl BuildOption<'_> {
    pub fn plain(&self) -> &str {
        &self.plain
    }

    pub fn include_folder(&self) -> Option<&str> {
        self.plain.strip_prefix("-I")
    }

    pub fn defined_macro(&self) -> Option<&str> {
        self.plain.strip_prefix("-D")?.split(['=', '(']).next()
    }

    /// The argument to give clang, unless the option is meant for a vendor's compiler.
    pub fn for_clang(&self) -> Option<&str> {
        let has_value = |flag| self.plain.strip_prefix(flag).is_some_and(|value| !value.is_empty());
        let known = ["-D", "-U", "-cl-std="].into_iter().any(has_value)
            || STANDARD_FLAGS.contains(&self.plain.as_str());
        known.then_some(&self.plain)
    }
}

pub fn split(options: &str) -> impl Iterator<Item = BuildOption<'_>> {
    let mut rest = options;
    iter::from_fn(move || {
        let start = rest.trim_start();
        let mut plain = String::new();
        rest = take_word(start, &mut plain);
        if matches!(plain.as_str(), "-D" | "-U" | "-I") {
            rest = take_word(rest.trim_start(), &mut plain);
        }
        (!start.is_empty()).then(|| BuildOption { typed: &start[..start.len() - rest.len()], plain })
    })
}

/// Appends the first word of `text` to `word`, unquoted, and returns what follows it.
fn take_word<'a>(text: &'a str, word: &mut String) -> &'a str {
    let mut quote = None;
    let mut chars = text.char_indices().peekable();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => {
                word.push(chars.next_if(|(_, next)| "\\\"' ".contains(*next)).map_or(c, |(_, next)| next))
            }
            _ if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(c),
            _ if quote.is_none() && c.is_whitespace() => return &text[at..],
            _ => word.push(c),
        }
    }
    ""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clang_gets_the_standard_options_unquoted() {
        let options = r#" -D A=1 -DB="x y" -DC=\"c\" -cl-nv-verbose -cl-mad-enable -o out -I. -UD -D"#;
        let passed: Vec<_> =
            split(options).filter_map(|option| option.for_clang().map(String::from)).collect();
        assert_eq!(passed, ["-DA=1", "-DB=x y", "-DC=\"c\"", "-cl-mad-enable", "-UD"]);
    }
}
