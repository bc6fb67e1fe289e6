//! Mesos's v1 JSON for resources and operations. Stored state uses the plain serde form instead.

mod operation;
mod resource;

use serde::Deserialize;
use serde_json::Value as Json;

pub use operation::{read_operation, write_operation};
pub use resource::{read_resource, write_resource};

use super::{MAX_ENTRIES, Resource, Resources, Result, ensure, invalid};
use crate::role::Role;

/// How reservations are written. Both ways are always read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `reservations`, for frameworks with the RESERVATION_REFINEMENT capability.
    Refined,
    /// `role` and `reservation`. A refined reservation has no such form, and keeps its stack.
    Legacy,
    /// Both at once, as the operator's pages have them.
    Both,
}

/// Something read, with the role that its `allocation_info` named, if any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocated<T> {
    pub value: T,
    pub role: Option<Role>,
}

/// Reads a list of resources; `null` is an empty one. They may name only one allocation role.
pub fn read_resources(list: &Json) -> Result<Allocated<Resources>> {
    let mut reader = Reader::default();
    let value = reader.resources(list)?;
    Ok(Allocated { value, role: reader.role })
}

/// Lists a shared volume once for each copy.
pub fn write_resources(resources: &Resources, role: Option<&Role>, format: Format) -> Json {
    resources.iter().map(|resource| write_resource(resource, role, format)).collect()
}

/// Reads the resources of one message, and notes their allocation role.
#[derive(Default)]
struct Reader {
    role: Option<Role>,
}

impl Reader {
    fn resource(&mut self, json: &Json) -> Result<Resource> {
        let Allocated { value, role } = read_resource(json)?;
        if let Some(role) = role {
            let first = self.role.get_or_insert_with(|| role.clone());
            ensure!(*first == role, "resources are allocated to both `{first}` and `{role}`");
        }
        Ok(value)
    }

    fn resources(&mut self, list: &Json) -> Result<Resources> {
        Resources::sum(self.entries(list)?)
    }

    /// For entries that Mesos takes one by one, so that a port named twice is missing the second
    /// time. A sum would forget that.
    fn disjoint(&mut self, list: &Json) -> Result<Resources> {
        let entries = self.entries(list)?;
        let listed: u128 = entries.iter().map(|entry| entry.value().size()).sum();
        let resources = Resources::sum(entries)?;
        let distinct: u128 = resources.iter().map(|entry| entry.value().size()).sum();
        ensure!(listed == distinct, "an item of {resources} is listed twice");
        Ok(resources)
    }

    fn entries(&mut self, list: &Json) -> Result<Vec<Resource>> {
        if list.is_null() {
            return Ok(Vec::new());
        }
        let entries = list.as_array().ok_or_else(|| invalid("resources must be a list"))?;
        ensure!(entries.len() <= MAX_ENTRIES, "there may be at most {MAX_ENTRIES} resources");
        let read = entries.iter().zip(1..).map(|(entry, number)| {
            self.resource(entry).map_err(|error| invalid(format!("resource {number}: {error}")))
        });
        read.collect()
    }
}

fn decode<'a, T: Deserialize<'a>>(json: &'a Json) -> Result<T> {
    T::deserialize(json).map_err(|error| invalid(error.to_string()))
}

/// Protobuf's JSON leaves out what is not set.
fn without_nulls(mut json: Json) -> Json {
    if let Json::Object(fields) = &mut json {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().for_each(|value| *value = without_nulls(value.take()));
    } else if let Json::Array(items) = &mut json {
        items.iter_mut().for_each(|item| *item = without_nulls(item.take()));
    }
    json
}
