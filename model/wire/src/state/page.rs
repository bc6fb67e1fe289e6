//! `/state`.

use std::collections::BTreeMap;

use reckon_protocol::resources::{Amount, Reservation, Resource, ResourceError, Resources};
use reckon_protocol::role::Role;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{Agent, AllocationInfo, ByRole, Holder, HolderKind, State, holds_resources};
use crate::{Result, invalid};

#[derive(Deserialize)]
pub struct Slave {
    id: String,
    active: bool,
    #[serde(default)]
    deactivated: bool,
    resources: ByName,
    used_resources: ByName,
    offered_resources: ByName,
    reserved_resources: BTreeMap<Role, ByName>,
    unreserved_resources: ByName,
}

#[derive(Deserialize)]
pub struct Framework {
    id: String,
    connected: bool,
    role: Option<Role>,
    #[serde(default)]
    roles: Vec<Role>,
    offers: Vec<Entry>,
    tasks: Vec<Entry>,
    #[serde(default)]
    executors: Vec<Entry>,
}

/// An offer, a task or an executor. One that the reader may not view is `{}`.
#[derive(Deserialize)]
struct Entry {
    id: Option<String>,
    executor_id: Option<String>,
    slave_id: Option<String>,
    state: Option<String>,
    role: Option<Role>,
    allocation_info: Option<AllocationInfo>,
    #[serde(default)]
    resources: ByName,
}

/// Such as `{"cpus": 2, "cpus_revocable": 1, "ports": "[1-9]"}`.
#[derive(Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Json>")]
struct ByName(Resources);

impl TryFrom<BTreeMap<String, Json>> for ByName {
    type Error = String;

    fn try_from(fields: BTreeMap<String, Json>) -> Result<Self, String> {
        let mut entries = Vec::new();
        for (key, value) in &fields {
            let name = key.strip_suffix("_revocable").unwrap_or(key);
            let read = match (value.as_f64(), value.as_str()) {
                (Some(number), _) => {
                    Amount::from_f64(number).map(|it| Some(Resource::scalar(name, it)))
                }
                (_, Some(text)) => format!("value:{text}").parse().map(|parsed: Resources| {
                    parsed.iter().next().map(|it| Resource::new(name, it.value().clone()))
                }),
                _ => return Err(format!("`{key}` must be a number, ranges or a set")),
            };
            let read = read.map_err(|error| format!("`{key}`: {error}"))?;
            entries.extend(read.map(|it| if name == key { it } else { it.with_revocable(true) }));
        }
        Resources::sum(entries).map(Self).map_err(|error| error.to_string())
    }
}

impl Slave {
    fn read(self) -> Result<Agent, ResourceError> {
        let mut total = self.unreserved_resources.0;
        for (role, reserved) in self.reserved_resources {
            let reserve = |it: &Resource| it.with_reservation(Reservation::dynamic(role.clone()));
            total.add(&reserved.0.map(reserve)?)?;
        }
        Ok(Agent {
            active: self.active,
            deactivated: self.deactivated,
            total,
            configured: self.resources.0,
            used: ByRole::from([(Role::any(), self.used_resources.0)]),
            offered: ByRole::from([(Role::any(), self.offered_resources.0)]),
            holders: Vec::new(),
        })
    }
}

pub fn read(slaves: Vec<Slave>, frameworks: Vec<Framework>) -> Result<State> {
    let mut state = State::default();
    for slave in slaves {
        let id = slave.id.clone();
        let agent = slave.read().map_err(|error| invalid(format!("agent {id}: {error}")))?;
        state.add_agent(id, agent)?;
    }
    for Framework { id, connected, role, roles, offers, mut tasks, executors } in frameworks {
        let framework = super::Framework::new(connected, role, roles);
        tasks.retain(|task| task.state.as_deref().is_some_and(holds_resources));
        for (kind, entries) in [
            (HolderKind::Offer, offers),
            (HolderKind::Task, tasks),
            (HolderKind::Executor, executors),
        ] {
            for entry in entries {
                let Some(agent) = entry.slave_id else { continue };
                let role = entry.role.or(entry.allocation_info.and_then(|it| it.role));
                let holder = Holder {
                    kind,
                    id: entry.id.or(entry.executor_id).unwrap_or_default(),
                    framework: id.clone(),
                    role: framework.role_or_own(role),
                    resources: entry.resources.0,
                };
                state.add_holder(agent, holder);
            }
        }
        state.frameworks.insert(id, framework);
    }
    Ok(state)
}
