//! Reads TOML values so that every complaint names its line and its key.
//!
//! Serde's derives would need more code than this to say as much.

use std::fmt::Display;
use std::ops::RangeInclusive;

use reckon_protocol::names::UnknownName;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ScenarioError {
    /// Counts from 1. What is wrong with the file as a whole is reported on line 1.
    pub line: usize,
    pub message: String,
}

pub(super) type Result<T> = std::result::Result<T, ScenarioError>;

impl ScenarioError {
    pub(super) fn at(source: &[u8], offset: usize, message: impl Display) -> Self {
        let line = 1 + source.iter().take(offset).filter(|&&byte| byte == b'\n').count();
        Self { line, message: message.to_string().replace(char::is_control, "\u{fffd}") }
    }
}

/// A value, with the key that it stands under.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    source: &'a str,
    pub key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

/// A table whose keys are all known.
pub(super) struct Table<'a>(Vec<Item<'a>>);

/// Parses the text, and hands its top table to `read`.
pub(super) fn read<T>(source: &str, read: impl FnOnce(Item) -> Result<T>) -> Result<T> {
    let table = DeTable::parse(source).map_err(|error| {
        let message = format!("this is not valid TOML: {}", error.message());
        ScenarioError::at(source.as_bytes(), error.span().unwrap_or_default().start, message)
    })?;
    read(Item { source, key: "", value: &Spanned::new(0..0, DeValue::Table(table.into_inner())) })
}

impl<'a> Item<'a> {
    pub fn error(self, message: impl Display) -> ScenarioError {
        ScenarioError::at(self.source.as_bytes(), self.value.span().start, message)
    }

    /// Gives another parser's complaint its place.
    pub fn blame<T>(self, result: std::result::Result<T, impl Display>) -> Result<T> {
        result.map_err(|error| self.error(format!("bad `{}`: {error}", self.key)))
    }

    fn must_be(self, wanted: impl Display) -> ScenarioError {
        self.error(format!("`{}` must be {wanted}", self.key))
    }

    /// The entries of a table, in the file's order.
    pub fn entries(self) -> Result<Vec<Item<'a>>> {
        let DeValue::Table(table) = self.value.get_ref() else {
            return Err(self.must_be("a table"));
        };
        let item = |key: &'a str, value| Item { key: key.trim(), value, ..self };
        let mut items: Vec<_> =
            table.iter().map(|(key, value)| item(key.get_ref(), value)).collect();
        items.sort_by_key(|item| (item.key, item.value.span().start));
        if let Some(pair) = items.windows(2).find(|pair| pair[0].key == pair[1].key) {
            return Err(pair[1].error(format!("`{}` is given twice", pair[1].key)));
        }
        items.sort_by_key(|item| item.value.span().start);
        Ok(items)
    }

    pub fn table(self, known: &[&str]) -> Result<Table<'a>> {
        let items = self.entries()?;
        match items.iter().find(|item| !known.contains(&item.key)) {
            Some(item) => Err(item.error(UnknownName::among("key", item.key, known))),
            None => Ok(Table(items)),
        }
    }

    pub fn list(self, most: usize) -> Result<Vec<Item<'a>>> {
        let value = self.value.get_ref();
        match value.as_array() {
            Some(values) if values.len() <= most => {
                Ok(values.iter().map(|value| Item { value, ..self }).collect())
            }
            Some(_) => Err(self.must_be(format!("a list of at most {most} entries"))),
            None if value.is_table() => {
                Err(self.must_be(format!("a list, as in `[[{}]]`", self.key)))
            }
            None => Err(self.must_be("a list")),
        }
    }

    pub fn text(self) -> Result<&'a str> {
        self.value.get_ref().as_str().map(str::trim).ok_or_else(|| self.must_be("text in quotes"))
    }

    /// Text that is one of the known names of a `kind` of thing.
    pub fn name(self, kind: &'static str, known: &[&str]) -> Result<&'a str> {
        match self.text()? {
            name if known.contains(&name) => Ok(name),
            name => Err(self.error(UnknownName::among(kind, name, known))),
        }
    }

    pub fn flag(self) -> Result<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.must_be("true or false"))
    }

    pub fn count(self, range: RangeInclusive<usize>) -> Result<usize> {
        let count = self.integer().and_then(|integer| usize::try_from(integer).ok());
        count.filter(|count| range.contains(count)).ok_or_else(|| {
            self.must_be(format!("a whole number from {} to {}", range.start(), range.end()))
        })
    }

    pub fn number(self) -> Result<f64> {
        let float = self.value.get_ref().as_float().and_then(|float| float.as_str().parse().ok());
        let number = float.or(self.integer().map(|integer| integer as f64));
        number.ok_or_else(|| self.must_be("a number"))
    }

    fn integer(self) -> Option<i64> {
        let integer = self.value.get_ref().as_integer()?;
        i64::from_str_radix(integer.as_str(), integer.radix()).ok()
    }
}

impl<'a> Table<'a> {
    pub fn get(&self, key: &str) -> Option<Item<'a>> {
        self.0.iter().copied().find(|item| item.key == key)
    }

    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(Item<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn or_default<T: Default>(
        &self,
        key: &str,
        read: impl FnOnce(Item<'a>) -> Result<T>,
    ) -> Result<T> {
        self.optional(key, read).map(Option::unwrap_or_default)
    }

    /// Reads each entry of a list, which may be missing.
    pub fn each<T>(
        &self,
        key: &str,
        most: usize,
        read: impl FnMut(Item<'a>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.or_default(key, |item| item.list(most)?.into_iter().map(read).collect())
    }
}
