//! The text form, `cpus(role):2;ports:[1-10];zones:{a,b}`, and the richer printed form.

use std::fmt;
use std::str::FromStr;

use super::{
    Amount, DiskSource, Items, Label, MAX_ENTRIES, MAX_ITEMS, MAX_TEXT_BYTES, Ranges, Reservation,
    Resource, ResourceError, Resources, Result, Value, ensure, invalid,
};
use crate::role::Role;

/// How much of a bad entry an error repeats.
const QUOTED_CHARS: usize = 60;

impl Resources {
    /// Reads the text form. Entries that name no role are reserved for `default_role`.
    pub fn parse(text: &str, default_role: &Role) -> Result<Self> {
        let entries = parse_entries(text, |key, value| parse_resource(key, value, default_role))?;
        let resources = Self::sum(entries)?;
        super::validation::one_kind_for_each_name(&resources)?;
        Ok(resources)
    }
}

impl FromStr for Resources {
    type Err = ResourceError;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, &Role::any())
    }
}

pub(super) fn parse_amounts(text: &str) -> Result<Vec<(&str, Amount)>> {
    parse_entries(text, |name, amount| Ok((parse_name(name)?, amount.parse()?)))
}

fn parse_entries<'a, T>(
    text: &'a str,
    parse: impl Fn(&'a str, &'a str) -> Result<T>,
) -> Result<Vec<T>> {
    ensure!(text.len() <= MAX_TEXT_BYTES, "resources may take at most {MAX_TEXT_BYTES} bytes");
    let entries = text.split(';').filter(|entry| !entry.is_empty());
    ensure!(entries.clone().count() <= MAX_ENTRIES, "there may be at most {MAX_ENTRIES} entries");
    let parse_entry = |entry: &'a str| match entry.split_once(':') {
        Some((key, value)) if !value.contains(':') => parse(key.trim_ascii(), value.trim_ascii()),
        _ => Err(invalid("an entry needs exactly one `:`, as in `cpus:1`")),
    };
    let place = |entry: &str, error| {
        invalid(format!("in {:?}: {error}", entry.chars().take(QUOTED_CHARS).collect::<String>()))
    };
    entries.map(|entry| parse_entry(entry).map_err(|error| place(entry, error))).collect()
}

fn parse_resource(key: &str, value: &str, default_role: &Role) -> Result<Resource> {
    let (name, role) = match key.strip_suffix(')').and_then(|key| key.split_once('(')) {
        Some((name, role)) => (name.trim_ascii(), role.trim_ascii().parse()?),
        None => (key, default_role.clone()),
    };
    let resource = Resource::new(parse_name(name)?, parse_value(value)?);
    Ok(if role.is_any() {
        resource
    } else {
        resource.with_reservation(Reservation::configured(role))
    })
}

fn parse_name(name: &str) -> Result<&str> {
    ensure!(is_word(name, "()"), "a name cannot be empty, or hold spaces or parentheses");
    Ok(name)
}

fn is_word(text: &str, forbidden: &str) -> bool {
    !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || forbidden.contains(c))
}

fn parse_value(text: &str) -> Result<Value> {
    if let Some(list) = text.strip_prefix('[') {
        let intervals = parse_list(list, ']')?.into_iter().map(parse_interval);
        Ok(Value::Ranges(Ranges::new(intervals.collect::<Result<_>>()?)?))
    } else if let Some(list) = text.strip_prefix('{') {
        let items = parse_list(list, '}')?;
        let are_words = items.iter().all(|item| is_word(item, "[]{}()"));
        ensure!(are_words, "an item cannot be empty, or hold spaces or brackets");
        Ok(Value::Set(Items::new(items)?))
    } else {
        text.parse().map(Value::Scalar)
    }
}

fn parse_list(text: &str, close: char) -> Result<Vec<&str>> {
    let inner = text.strip_suffix(close);
    let inner = inner.ok_or_else(|| invalid(format!("the value must end with `{close}`")))?;
    if inner.trim_ascii().is_empty() {
        return Ok(Vec::new());
    }
    let items: Vec<_> = inner.split(',').map(str::trim_ascii).collect();
    ensure!(items.len() <= MAX_ITEMS, "a value may list at most {MAX_ITEMS} items");
    Ok(items)
}

fn parse_interval(text: &str) -> Result<(u64, u64)> {
    let bound = |text: &str| text.trim_ascii().parse().ok();
    text.split_once('-')
        .and_then(|(begin, end)| bound(begin).zip(bound(end)))
        .ok_or_else(|| invalid("a range needs two whole numbers below 2^64, as in `[1-10]`"))
}

pub(super) fn write_joined(
    formatter: &mut fmt::Formatter<'_>,
    [open, separator, close]: [&str; 3],
    items: impl IntoIterator<Item = impl fmt::Display>,
) -> fmt::Result {
    formatter.write_str(open)?;
    for (index, item) in items.into_iter().enumerate() {
        write!(formatter, "{}{item}", if index == 0 { "" } else { separator })?;
    }
    formatter.write_str(close)
}

fn write_entries(
    formatter: &mut fmt::Formatter<'_>,
    entries: impl Iterator<Item = impl fmt::Display>,
) -> fmt::Result {
    let mut entries = entries.peekable();
    if entries.peek().is_none() {
        return formatter.write_str("{}");
    }
    write_joined(formatter, ["", "; ", ""], entries)
}

pub(super) fn write_amounts<'a>(
    formatter: &mut fmt::Formatter<'_>,
    amounts: impl Iterator<Item = (&'a str, Amount)>,
) -> fmt::Result {
    write_entries(formatter, amounts.map(|(name, amount)| format!("{name}:{amount}")))
}

/// What the text form can express is printed in it. The rest reads like
/// `disk(dynamic web)[data]<SHARED>:64 x2`, `disk@lvm[RAW fast]:10` or `cpus{REV}:2`.
impl fmt::Display for Resources {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs = self.iter().as_slice().chunk_by(|a, b| a == b).map(|copies| match copies {
            [only] => only.to_string(),
            _ => format!("{} x{}", copies[0], copies.len()),
        });
        write_entries(formatter, runs)
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())?;
        if let Some(provider) = self.provider() {
            write!(formatter, "@{provider}")?;
        }
        if self.is_reserved() {
            write_joined(formatter, ["(", ", ", ")"], self.reservations())?;
        }
        if let Some(source) = self.source() {
            write!(formatter, "[{source}]")?;
        }
        if let Some(id) = self.volume_id() {
            match self.volume_details().and_then(|details| details.container_path.as_ref()) {
                Some(path) => write!(formatter, "[{id}:{path}]")?,
                None => write!(formatter, "[{id}]")?,
            }
        }
        let revocable = if self.is_revocable() { "{REV}" } else { "" };
        let shared = if self.is_shared() { "<SHARED>" } else { "" };
        write!(formatter, "{revocable}{shared}:{}", self.value())
    }
}

impl fmt::Display for Reservation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", if self.dynamic { "dynamic " } else { "" }, self.role)?;
        if let Some(principal) = &self.principal {
            write!(formatter, " by {principal}")?;
        }
        self.labels.iter().try_for_each(|label| write!(formatter, " {label}"))
    }
}

impl fmt::Display for DiskSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.kind)?;
        for part in [&self.vendor, &self.profile, &self.id, &self.root].into_iter().flatten() {
            write!(formatter, " {part}")?;
        }
        self.metadata.iter().try_for_each(|label| write!(formatter, " {label}"))
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}={}", self.key, self.value.as_deref().unwrap_or_default())
    }
}
