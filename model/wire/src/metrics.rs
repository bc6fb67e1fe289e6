//! A master's gauges and counters: `/metrics/snapshot`, or the answer to GET_METRICS.

use std::collections::BTreeMap;

use reckon_protocol::resources::Amount;
use reckon_protocol::role::Role;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::{Result, decode, invalid, parse};

/// The resources that the allocator has gauges of.
pub const GAUGED: [&str; 3] = ["cpus", "mem", "disk"];
const QUOTA: &str = "allocator/mesos/quota/roles/";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metrics(pub BTreeMap<String, f64>);

#[derive(Deserialize)]
struct GetMetrics {
    metrics: Vec<Metric>,
}

#[derive(Deserialize)]
struct Metric {
    name: String,
    #[serde(default)]
    value: Json,
}

pub fn total_gauge(resource: &str) -> String {
    format!("allocator/mesos/resources/{resource}/total")
}

pub fn allocated_gauge(resource: &str) -> String {
    format!("allocator/mesos/resources/{resource}/offered_or_allocated")
}

pub fn limit_gauge(role: &Role, resource: &str) -> String {
    format!("{QUOTA}{role}/resources/{resource}/limit")
}

impl Metrics {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let mut fields: BTreeMap<String, Json> = parse(bytes)?;
        if let Some(answer) = fields.get("get_metrics") {
            let GetMetrics { metrics } = decode("get_metrics", answer)?;
            fields = metrics.into_iter().map(|it| (it.name, it.value)).collect();
        }
        fields.retain(|name, _| name.starts_with("master/") || name.starts_with("allocator/"));
        if fields.is_empty() {
            return Err(invalid(
                "these are not a master's metrics: no name begins with `master/` or `allocator/`",
            ));
        }
        let given = fields.into_iter().filter(|(_, value)| !value.is_null());
        let numbers = given.map(|(name, value)| match value.as_f64() {
            Some(number) => Ok((name, number)),
            None => Err(invalid(format!("`{name}` must be a number"))),
        });
        numbers.collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, name: &str) -> Option<f64> {
        self.0.get(name).copied()
    }

    pub fn amount(&self, name: &str) -> Option<Amount> {
        Amount::from_f64(self.get(name)?).ok()
    }

    /// Each role's limit of each resource.
    pub fn limits(&self) -> impl Iterator<Item = (Role, &str, Amount)> {
        self.0.keys().filter_map(|name| {
            let subject = name.strip_prefix(QUOTA)?.strip_suffix("/limit")?;
            let (role, resource) = subject.split_once("/resources/")?;
            Some((role.parse().ok()?, resource, self.amount(name)?))
        })
    }
}
