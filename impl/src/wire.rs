//! Mesos's v1 JSON, to and from the protocol's types. Resources are read and written in `protocol`.

pub mod accept;
pub mod framework;
pub mod ids;
pub mod offer;
pub mod status;
pub mod task;

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde::{Deserialize, Deserializer};
use serde_json::{Value as Json, json};

/// The release of Mesos whose API this is. Clients choose their calls by it.
pub const MESOS_VERSION: &str = "1.11.0";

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
    crate::http::drop_nulls(&mut json);
    json
}

/// Protobuf's JSON leaves an empty list out.
pub fn unless_empty(items: impl IntoIterator<Item = Json>) -> Json {
    let items = Vec::from_iter(items);
    if items.is_empty() { Json::Null } else { items.into() }
}
