//! Mesos's v1 JSON, to and from the protocol's types. Resources are read and written in `protocol`.

pub mod accept;
pub mod calls;
pub mod credentials;
pub mod events;
pub mod executor;
pub mod framework;
pub mod ids;
pub mod metrics;
pub mod offer;
pub mod recordio;
pub mod spelling;
pub mod state;
pub mod status;
pub mod strictness;
pub mod task;

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::error::Category;
use serde_json::{Value as Json, json};

/// The release of Mesos whose API this is. Clients choose their calls by it.
pub const MESOS_VERSION: &str = "1.11.0";
pub const JSON: &str = "application/json";

/// Why a call cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0} is not supported")]
    NotSupported(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub fn invalid(cause: impl ToString) -> Error {
    Error::Invalid(cause.to_string())
}

/// Protobuf's JSON allows a number to be written as a string.
#[derive(Clone, Copy, Debug, Default)]
pub struct Number(pub f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        let number = json.as_f64().or_else(|| json.as_str()?.parse().ok());
        number.map(Self).ok_or_else(|| serde::de::Error::custom("expected a number"))
    }
}

/// Warns once in the life of the process.
pub fn warn_of_ignored(owner: &'static str, field: &'static str) {
    static WARNED: Mutex<BTreeSet<[&str; 2]>> = Mutex::new(BTreeSet::new());
    if WARNED.lock().is_ok_and(|mut warned| warned.insert([owner, field])) {
        tracing::warn!("{owner}'s `{field}` is ignored");
    }
}

pub fn nanoseconds(time: std::time::Duration) -> Json {
    json!({"nanoseconds": time.as_nanos() as u64})
}

/// An event or an answer: its type, and its body under the type's name.
pub fn tagged(kind: &str, body: Json) -> Json {
    let mut json = json!({"type": kind});
    json[kind.to_ascii_lowercase()] = body;
    drop_nulls(&mut json);
    json
}

/// Protobuf's JSON leaves an empty list out.
pub fn unless_empty(items: impl IntoIterator<Item = Json>) -> Json {
    let items = Vec::from_iter(items);
    if items.is_empty() { Json::Null } else { items.into() }
}

/// Moves its values, where `json!` would copy each.
pub fn object<const N: usize>(fields: [(&str, Json); N]) -> Json {
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

/// A call of this `type`, with its body under the type's name.
pub fn call(kind: &str, body: Json) -> Json {
    object([("type", kind.into()), (&kind.to_ascii_lowercase(), body)])
}

/// In protobuf's JSON, a null field is one that is not set.
pub fn drop_nulls(json: &mut Json) {
    match json {
        Json::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Json::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

pub fn call_type(call: &Json) -> Result<&str> {
    call["type"].as_str().ok_or_else(|| invalid("the call needs a `type`"))
}

/// Reads `json`, which a refusal calls `name`.
pub fn decode<T: DeserializeOwned>(name: &str, json: &Json) -> Result<T> {
    if json.is_null() {
        return Err(invalid(format!("the call needs `{name}`")));
    }
    serde_path_to_error::deserialize(json).map_err(|error| match error.path().iter().next() {
        Some(_) => invalid(format!("`{name}.{}`: {}", error.path(), error.inner())),
        None => invalid(format!("`{name}`: {}", error.inner())),
    })
}

/// Reads a whole document, such as a saved answer. An error names the field and the line.
fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(bytes).map_err(|error| match error.classify() {
        Category::Eof if bytes.trim_ascii().is_empty() => invalid("it is empty"),
        Category::Eof => invalid(format!("it is cut short: {error}")),
        Category::Syntax | Category::Io => invalid(format!("it is not JSON: {error}")),
        // Tracking the path is slow, so it waits for an error.
        Category::Data => {
            let again = &mut serde_json::Deserializer::from_slice(bytes);
            let placed = serde_path_to_error::deserialize::<_, T>(again).err();
            placed.map_or_else(|| invalid(error), invalid)
        }
    })
}
