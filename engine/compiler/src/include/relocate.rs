//! Gives diagnostics their true places, for compilers that ignore `#line`.

/// How NVIDIA's compiler names the text that it was handed.
const WHOLE_TEXT: &str = "<kernel>:";

/// Rewrites each `<kernel>:LINE:` in `log` to the file and line that `source`'s marks give it.
pub fn relocate(log: &str, source: &str) -> String {
    let relocated = |diagnostic: &str| {
        let (line, rest) = diagnostic.strip_prefix(WHOLE_TEXT)?.split_once(':')?;
        let (file, line) = origin(source, line.parse().ok()?)?;
        Some(format!("{file}:{line}:{rest}"))
    };
    log.lines().map(|line| relocated(line).unwrap_or_else(|| line.to_owned())).collect::<Vec<_>>().join("\n")
}

fn origin(source: &str, line: usize) -> Option<(&str, usize)> {
    let marks = source.lines().take(line.checked_sub(1)?).enumerate().filter_map(|(index, text)| {
        let (number, file) = text.strip_prefix("#line ")?.split_once(' ')?;
        let lines_since = line - index - 2;
        Some((
            file.strip_prefix('"')?.strip_suffix('"')?,
            number.parse::<usize>().ok()?.checked_add(lines_since)?,
        ))
    });
    marks.last()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_follows_the_last_mark_before_it() {
        let source = "#line 1 \"a b.cl\"\nx\n#line 1 \"h.h\"\ny\n#line 3 \"a b.cl\"\nz\noops\n";
        let log = "<kernel>:4:1: warning: y\n<kernel>:7:2: error: oops\noops\n<kernel>:1:1: before any mark";
        assert_eq!(
            relocate(log, source),
            "h.h:1:1: warning: y\na b.cl:4:2: error: oops\noops\n<kernel>:1:1: before any mark"
        );
    }
}
