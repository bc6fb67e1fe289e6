//! Reads a case's fields, and compares results as JSON, without the arithmetic under test.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use reckon_protocol::resources::json::{self, Format};
use reckon_protocol::resources::{Amount, Resources};
use reckon_protocol::role::Role;
use reckon_protocol::sorter::Weight;
use serde_json::{Value as Json, json};

use crate::Replay;

pub fn same<T: PartialEq + Debug>(what: &str, ours: T, recorded: T) -> Replay {
    if ours == recorded {
        return Ok(());
    }
    Err(format!("{what}: we have {ours:?}, Mesos had {recorded:?}").into())
}

/// A missing list is empty.
pub fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_else(|| panic!("{json} is not a string"))
}

pub fn role(json: &Json) -> Role {
    text(json).parse().unwrap()
}

pub fn resources(json: &Json) -> Resources {
    json::read_resources(json).unwrap().value
}

pub fn weight(json: &Json) -> Weight {
    Weight(thousandths(json))
}

/// Reads `{"cpus": 1}` as quantities or limits.
pub fn amounts<'a, T: FromIterator<(&'a str, Amount)>>(json: &'a Json) -> T {
    let fields = json.as_object().into_iter().flatten();
    fields.map(|(name, it)| (name.as_str(), Amount::from_thousandths(thousandths(it)))).collect()
}

fn thousandths(number: &Json) -> u64 {
    (number.as_f64().unwrap() * 1000.0).round() as u64
}

/// Numbers the names in one field of a case's steps, so that numbers sort as the names do.
pub struct Names(BTreeMap<String, u64>);

impl Names {
    pub fn of(case: &Json, field: &str) -> Self {
        let steps = list(&case["steps"]).iter();
        let holders = steps.flat_map(|step| list(&step["used"]).iter().chain([step]));
        let names: BTreeSet<_> = holders.filter_map(|holder| holder[field].as_str()).collect();
        Self(names.into_iter().map(str::to_owned).zip(0..).collect())
    }

    pub fn number(&self, name: &Json) -> u64 {
        self.0[text(name)]
    }
}

pub fn written(resources: &Resources, role: Option<&Role>) -> Vec<Json> {
    list(&json::write_resources(resources, role, Format::Refined)).to_vec()
}

/// The entries in a form that is equal whenever the format says they are.
pub fn normal(entries: &[Json]) -> Vec<String> {
    let mut entries: Vec<_> = entries.iter().map(normal_entry).collect();
    entries.sort();
    entries
}

fn normal_entry(entry: &Json) -> String {
    let mut entry = entry.clone();
    if let Some(value) = entry.pointer_mut("/scalar/value") {
        *value = thousandths(value).into();
    }
    if let Some(ranges) = entry.pointer_mut("/ranges/range") {
        *ranges = coalesced(list(ranges));
    }
    for (parent, ignored) in [("/disk", "volume"), ("/disk/persistence", "principal")] {
        if let Some(Json::Object(fields)) = entry.pointer_mut(parent) {
            fields.remove(ignored);
        }
    }
    let stack = 0..list(&entry["reservations"]).len();
    let labels = stack.map(|index| format!("/reservations/{index}/labels/labels"));
    for unordered in labels.chain(["/set/item".to_owned()]) {
        if let Some(Json::Array(items)) = entry.pointer_mut(&unordered) {
            items.iter_mut().for_each(Json::sort_all_objects);
            items.sort_by_key(Json::to_string);
        }
    }
    entry.sort_all_objects();
    entry.to_string()
}

fn coalesced(ranges: &[Json]) -> Json {
    let bounds = |range: &Json| (range["begin"].as_u64().unwrap(), range["end"].as_u64().unwrap());
    let mut merged: Vec<(u64, u64)> = Vec::new();
    for (begin, end) in ranges.iter().map(bounds).collect::<BTreeSet<_>>() {
        match merged.last_mut() {
            Some(last) if begin <= last.1.saturating_add(1) => last.1 = last.1.max(end),
            _ => merged.push((begin, end)),
        }
    }
    json!(merged)
}
