//! When what reckon says is like what Mesos said.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::support::wire::items;

/// These must be there, with any value.
const ANY_VALUE: [&str; 11] = [
    "timestamp",
    "nanoseconds",
    "start_time",
    "elected_time",
    "registered_time",
    "unregistered_time",
    "port",
    "pid",
    "leader",
    "path",
    "Location",
];
/// These may be there only if Mesos had them.
const NO_EXTRA: [&str; 7] =
    ["uuid", "reason", "role", "reservation", "reservations", "shared", "revocable"];

/// From each id or token of the recording to reckon's.
#[derive(Clone, Default)]
pub struct Names(pub BTreeMap<String, String>);

impl Names {
    pub fn translated(&self, json: &Json) -> Json {
        match json {
            Json::String(text) => self.0.get(text).unwrap_or(text).as_str().into(),
            Json::Array(list) => list.iter().map(|it| self.translated(it)).collect(),
            Json::Object(fields) => {
                fields.iter().map(|(key, it)| (key, self.translated(it))).collect()
            }
            other => other.clone(),
        }
    }

    /// Learns new names only if all of it is alike. Lists are compared in any order.
    pub fn compare(&mut self, recorded: &Json, actual: &Json) -> Result<(), String> {
        let mut names = self.clone();
        names.compare_part(recorded, actual)?;
        *self = names;
        Ok(())
    }

    fn compare_part(&mut self, recorded: &Json, actual: &Json) -> Result<(), String> {
        let is_alike = match (recorded, actual) {
            (Json::Object(fields), Json::Object(others)) => {
                let is_extra = |key: &&str| others.contains_key(*key) && !fields.contains_key(*key);
                if let Some(key) = NO_EXTRA.into_iter().find(is_extra) {
                    return Err(format!(" has an extra `{key}`"));
                }
                for (key, field) in fields {
                    match &actual[key] {
                        // Whether there is a message is no part of the API.
                        _ if key == "message" => {}
                        other if ANY_VALUE.contains(&&**key) && !other.is_null() => {}
                        other => {
                            self.compare_part(field, other).map_err(|it| format!(".{key}{it}"))?
                        }
                    }
                }
                true
            }
            (Json::Array(list), Json::Array(others)) if list.len() == others.len() => {
                let mut left = items(actual).to_vec();
                for item in list {
                    match left.iter().position(|other| self.compare(item, other).is_ok()) {
                        Some(index) => drop(left.remove(index)),
                        None => {
                            return self.compare(item, &left[0]).map_err(|it| format!("[]{it}"));
                        }
                    }
                }
                true
            }
            (Json::String(name), Json::String(other)) if is_chosen(name) => {
                let is_taken = self.0.iter().any(|(known, it)| it == other && known != name);
                !is_taken && self.0.entry(name.clone()).or_insert_with(|| other.clone()) == other
            }
            (Json::Number(_), Json::Number(_)) => recorded.as_f64() == actual.as_f64(),
            _ => recorded == actual,
        };
        is_alike.then_some(()).ok_or_else(|| format!(" is {actual}, not {recorded}"))
    }
}

/// An id, a token in base64, or a stream's UUID.
fn is_chosen(text: &str) -> bool {
    text.starts_with("MASTER")
        || text.ends_with("==")
        || (text.len(), text.matches('-').count()) == (36, 4)
}
