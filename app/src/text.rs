//! Values as people read them, beyond those that reports show too.

use std::borrow::Cow;

use clferry_engine::event;
pub use clferry_sessions::text::*;

/// A buffer's value, with six digits at most unless it is whole.
pub fn number(value: Option<f64>) -> String {
    match value {
        None => "-".into(),
        Some(value) if value.fract() == 0.0 && value.abs() < 1e15 => format!("{value}"),
        Some(value) if (1e-3..1e6).contains(&value.abs()) => {
            format!("{value:.*}", (5.0 - value.abs().log10().floor()) as usize)
        }
        Some(value) => format!("{value:.5e}"),
    }
}

/// How long ago a moment was, given in seconds since 1970.
pub fn age(moment: f64) -> String {
    match event::now() - moment {
        age @ 60.0.. => format!("{} ago", seconds(age)),
        age => format!("{} s ago", age as u64),
    }
}

/// Such as `float[64, 64]`.
pub fn array(scalar: clferry_engine::Scalar, shape: &[u64]) -> String {
    format!("{}{shape:?}", scalar.name())
}

/// A word that a shell reads back as it is.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(word.into())
}

/// As a shell would take it.
pub fn command(words: &[String]) -> String {
    Vec::from_iter(words.iter().map(|word| shell_word(word))).join(" ")
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_six_digits() {
        let cases = [4_294_967_295.0, 0.123_456_78, -1_234.567_8, 1.5e-9].map(|value| number(Some(value)));
        assert_eq!(cases, ["4294967295", "0.123457", "-1234.57", "1.50000e-9"]);
    }
}
