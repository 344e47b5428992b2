//! The quantities in a drill file.

use std::time::Duration;

use clferry_engine::document::{Fault, Node, Value};

const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

pub fn duration(node: &Node) -> Result<Duration, Fault> {
    let Value::Text(text) = &node.value else { return Err(node.expected(r#"a duration such as "500ms""#)) };
    match humantime::parse_duration(text.trim()) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err(node.span.fault("a duration is a year at most")),
        Err(error) => Err(node
            .span
            .fault(format!("`{text}` is not a duration: {error}"))
            .help("write it as 500ms, 30s or 2m")),
    }
}

pub fn period(node: &Node) -> Result<Duration, Fault> {
    Some(duration(node)?)
        .filter(|period| !period.is_zero())
        .ok_or_else(|| node.span.fault("it must be longer than zero"))
}

/// As a part of one. A bare number is refused, since 0.5 could mean a half or half a percent.
pub fn percentage(node: &Node) -> Result<f64, Fault> {
    const WANTED: &str = r#"a percentage such as "20%""#;
    let Value::Text(text) = &node.value else { return Err(node.expected(WANTED)) };
    let percent = text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    match percent {
        Some(percent) if (0.0..=100.0).contains(&percent) => Ok(percent / 100.0),
        Some(_) => Err(node.span.fault("a percentage lies between 0% and 100%")),
        None => Err(node.span.fault(format!("expected {WANTED}, found `{text}`"))),
    }
}

pub fn tolerance(node: &Node) -> Result<f64, Fault> {
    let number = number(node)?;
    let is_sound = number.is_finite() && number >= 0.0;
    is_sound.then_some(number).ok_or_else(|| node.span.fault("a tolerance is finite and not negative"))
}

pub fn count(node: &Node) -> Result<usize, Fault> {
    let number = number(node)?;
    let is_sound = number >= 1.0 && number.fract() == 0.0;
    is_sound.then_some(number as usize).ok_or_else(|| node.span.fault("expected a whole number from 1 up"))
}

pub fn flag(node: &Node) -> Result<bool, Fault> {
    match node.value {
        Value::Bool(flag) => Ok(flag),
        _ => Err(node.expected("true or false")),
    }
}

fn number(node: &Node) -> Result<f64, Fault> {
    let (Value::Number(text) | Value::Text(text)) = &node.value else {
        return Err(node.expected("a number"));
    };
    text.trim().parse().map_err(|_| node.span.fault(format!("`{text}` is not a number")))
}
