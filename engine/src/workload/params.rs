//! A workload's params and the `--set` options that change them.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::number::Number;
use crate::document::suggestion;
use crate::workload::WorkloadError;

/// The value of a param. It displays as text that `--set` takes.
#[derive(Debug, Clone, PartialEq)]
pub enum Param {
    /// In the range of `long` or of `ulong`.
    Integer(i128),
    /// Finite.
    Real(f64),
    Text(String),
}

impl Param {
    pub(super) fn from_number(number: Number) -> Option<Self> {
        match number {
            Number::Integer(value) => {
                (i64::MIN.into()..=u64::MAX.into()).contains(&value).then_some(Self::Integer(value))
            }
            Number::Real(value) => value.is_finite().then_some(Self::Real(value)),
        }
    }

    pub(super) fn number(&self) -> Option<Number> {
        match *self {
            Self::Integer(value) => Some(Number::Integer(value)),
            Self::Real(value) => Some(Number::Real(value)),
            Self::Text(_) => None,
        }
    }

    /// Reads `text` as a value of this one's type, or names the type.
    pub fn like(&self, text: &str) -> Result<Self, &'static str> {
        let number = Number::parse(text.trim());
        match self {
            Self::Integer(_) => number
                .and_then(|number| Self::from_number(Number::Integer(number.whole()?)))
                .ok_or("an integer of at most 64 bits, such as 1024"),
            Self::Real(_) => number
                .and_then(|number| Self::from_number(Number::Real(number.real())))
                .ok_or("a real number, such as 0.5 or 1e-6"),
            Self::Text(_) if text.contains('\0') => Err("text without a NUL character"),
            Self::Text(_) => Ok(Self::Text(text.to_owned())),
        }
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(value) => f.pad(&value.to_string()),
            Self::Real(value) => f.pad(&format!("{value:?}")),
            Self::Text(text) => f.pad(text),
        }
    }
}

impl Serialize for Param {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Integer(value) if value < 0 => serializer.serialize_i64(value as i64),
            Self::Integer(value) => serializer.serialize_u64(value as u64),
            Self::Real(value) => serializer.serialize_f64(value),
            Self::Text(ref text) => serializer.serialize_str(text),
        }
    }
}

impl<'de> Deserialize<'de> for Param {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let param = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => Some(Self::Text(text)),
            serde_json::Value::Number(number) => {
                number.as_i128().map(Self::Integer).or_else(|| number.as_f64().map(Self::Real))
            }
            _ => None,
        };
        param.ok_or_else(|| de::Error::custom("a param is a number or a string"))
    }
}

/// Params by name, in the order of the file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Params(pub(super) IndexMap<String, Param>);

impl Params {
    /// As `--set` would give them.
    pub(super) fn assignments(&self) -> Vec<(String, String)> {
        self.iter().map(|(name, value)| (name.to_owned(), value.to_string())).collect()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Param)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn get(&self, name: &str) -> Option<&Param> {
        self.0.get(name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn set(&mut self, file: &str, name: &str, text: &str) -> Result<(), WorkloadError> {
        let option = format!("--set {name}={text}");
        let name = name.trim();
        let Some(param) = self.0.get_mut(name) else {
            let error = WorkloadError::new(format!("{option}: {file} has no param `{name}`"));
            return Err(error.help(suggestion(name, self.names())));
        };
        *param = param.like(text).map_err(|wanted| {
            WorkloadError::new(format!("{option}: `{name}` takes {wanted}"))
                .help(format!("a param keeps the type of its default in {file}"))
        })?;
        Ok(())
    }
}
