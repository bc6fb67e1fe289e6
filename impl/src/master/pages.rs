//! The unversioned GET pages, which predate the v1 API and still say "slave".

use std::collections::BTreeMap;

use reckon_protocol::ids::AgentId;
use reckon_protocol::resources::json::{Format, write_resources};
use reckon_protocol::resources::{Amount, Resource, Resources, Value};
use reckon_wire::MESOS_VERSION;
use reckon_wire::task::Payload;
use serde_json::{Value as Json, json};

use super::Host;
use super::frameworks::KnownFramework;
use super::listings::{self, AGENT_CAPABILITIES};
use super::task_log::LoggedTask;
use super::usage::{self, Sum};
use crate::http::{Reply, bad_request};

pub type Query = BTreeMap<String, String>;
pub(super) type Page = fn(&Host, &Query) -> Reply<Json>;

const DEFAULT_TASK_LIMIT: i64 = 100;
pub const USUAL_SCALARS: [&str; 4] = ["cpus", "gpus", "mem", "disk"];

pub(super) const PAGES: [(&str, Page); 9] = [
    ("state", |host, _| Ok(host.state())),
    ("state-summary", |host, _| Ok(host.summary())),
    ("slaves", |host, query| Ok(host.slaves(query))),
    ("frameworks", |host, query| Ok(host.frameworks_page(query))),
    ("tasks", Host::tasks_page),
    ("roles", |host, _| Ok(host.roles())),
    ("weights", |host, _| Ok(host.list_weights())),
    ("version", |_, _| Ok(listings::version())),
    ("metrics/snapshot", |host, _| Ok(host.metrics().into_iter().collect())),
];

/// One field for each name, whatever the reservations.
pub fn by_name(resources: &Resources) -> Json {
    let mut json = Json::from_iter(USUAL_SCALARS.map(|name| (name, 0.0)));
    let bare = resources
        .once()
        .map(|it| Resource::new(it.name(), it.value().clone()).with_revocable(it.is_revocable()));
    for resource in &bare.unwrap_or_default() {
        let suffix = if resource.is_revocable() { "_revocable" } else { "" };
        json[format!("{}{suffix}", resource.name())] = match resource.value() {
            Value::Scalar(amount) => amount.to_f64().into(),
            other => other.to_string().into(),
        };
    }
    json
}

fn amounts<'a>(amounts: impl Iterator<Item = (&'a str, Amount)>) -> Json {
    amounts.map(|(name, amount)| (name, amount.to_f64())).collect()
}

fn merged(mut object: Json, more: Json) -> Json {
    if let (Json::Object(fields), Json::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

fn is_wanted(query: &Query, key: &str, value: &str) -> bool {
    query.get(key).is_none_or(|wanted| wanted == value)
}

fn task(task: &LoggedTask) -> Json {
    let statuses = task.statuses.iter().map(
        |(status, time)| json!({"state": status.state.name(), "timestamp": time.as_secs_f64()}),
    );
    json!({
        "id": task.id.name,
        "name": task.name,
        "framework_id": task.framework,
        "executor_id": task.executor.as_ref().map_or("", |it| it.name.as_str()),
        "slave_id": task.agent.to_string(),
        "state": task.state().name(),
        "resources": by_name(&task.resources),
        "role": task.role,
        "labels": task.labels["labels"],
        "statuses": Json::from_iter(statuses),
    })
}

impl Host {
    fn state(&self) -> Json {
        let (metrics, info) = (self.metrics(), self.master_info());
        let (started, pid) = (self.started.as_secs_f64(), &info["pid"]);
        let own = json!({
            "id": info["id"],
            "pid": pid,
            "hostname": info["hostname"],
            "leader": pid,
            "leader_info":
                {"id": info["id"], "pid": pid, "port": info["port"], "hostname": info["hostname"]},
            "start_time": started,
            "elected_time": started,
            "orphan_tasks": [],
            "activated_slaves": metrics["master/slaves_active"],
            "deactivated_slaves": metrics["master/slaves_inactive"],
            "unreachable_slaves": metrics["master/slaves_unreachable"],
        });
        let all = Query::new();
        [listings::version(), self.slaves(&all), self.frameworks_page(&all)]
            .into_iter()
            .fold(own, merged)
    }

    fn summary(&self) -> Json {
        json!({
            "hostname": self.settings.hostname,
            "slaves": Json::from_iter(self.agents.keys().filter_map(|&it| self.slave(it))),
            "frameworks": Json::from_iter(self.frameworks.values().map(|it| self.framework_summary(it))),
        })
    }

    fn slaves(&self, query: &Query) -> Json {
        let wanted = |agent: &&AgentId| is_wanted(query, "slave_id", &agent.to_string());
        let slaves = self.agents.keys().filter(wanted).filter_map(|&it| self.slave(it));
        let awaited = self.node.master.awaited.iter().filter(wanted);
        let awaited = awaited.map(|it| json!({"id": it.to_string(), "hostname": ""}));
        json!({"slaves": Json::from_iter(slaves), "recovered_slaves": Json::from_iter(awaited)})
    }

    fn slave(&self, agent: AgentId) -> Option<Json> {
        let (known, record) = (self.agents.get(&agent)?, self.node.master.agents.get(&agent)?);
        let (used, offered) = (Sum::of(record.uses()), Sum::of(record.offers.values().cloned()));
        let unreserved = record.view.filter(|it| !it.is_reserved());
        let full = |resources: &Resources| write_resources(resources, None, Format::Both);
        let reserved = |write: &dyn Fn(&Resources) -> Json| -> Json {
            let roles = record.view.iter().filter_map(|it| it.reservation_role());
            let of = |role| record.view.filter(|it| it.reservation_role() == Some(role));
            let roles = std::collections::BTreeSet::from_iter(roles).into_iter();
            roles.map(|role| (role.as_str(), write(&of(role)))).collect()
        };
        Some(json!({
            "id": agent.to_string(),
            "hostname": known.hello.hostname,
            "port": known.hello.address.port(),
            "attributes": {},
            "pid": format!("slave(1)@{}", known.hello.address),
            "registered_time": known.registered.as_secs_f64(),
            "active": self.node.master.is_active(agent),
            "deactivated": self.node.master.registry.deactivated.contains(&agent),
            "version": MESOS_VERSION,
            "capabilities": AGENT_CAPABILITIES,
            "resources": by_name(&record.view),
            "used_resources": by_name(&used.total()),
            "offered_resources": by_name(&offered.total()),
            "reserved_resources": reserved(&by_name),
            "unreserved_resources": by_name(&unreserved),
            "used_resources_full": Json::from_iter(used.entries()),
            "offered_resources_full": Json::from_iter(offered.entries()),
            "reserved_resources_full": reserved(&full),
            "unreserved_resources_full": full(&unreserved),
        }))
    }

    fn frameworks_page(&self, query: &Query) -> Json {
        let wanted = |it: &&KnownFramework| is_wanted(query, "framework_id", it.info.id_text());
        let page = |known| self.framework(known);
        json!({
            "frameworks": Json::from_iter(self.frameworks.values().filter(wanted).map(page)),
            "completed_frameworks": Json::from_iter(self.past_frameworks.iter().filter(wanted).map(page)),
            "unregistered_frameworks": [],
        })
    }

    fn framework_summary(&self, known: &KnownFramework) -> Json {
        let (master, info) = (&self.node.master, &known.info);
        let is_connected = master.framework_session(known.id).is_some();
        let used = usage::used_by(master, known.id).total();
        let offered = usage::offered_to(master, known.id).total();
        json!({
            "id": info.id_text(),
            "name": info.name,
            "resources": by_name(&usage::total([&used, &offered])),
            "used_resources": by_name(&used),
            "offered_resources": by_name(&offered),
            "capabilities": Json::from_iter(info.capabilities()),
            "hostname": info.json["hostname"].as_str().unwrap_or_default(),
            "webui_url": info.json["webui_url"].as_str().unwrap_or_default(),
            "active": is_connected,
            "connected": is_connected,
            "recovered": known.registered.is_zero(),
        })
    }

    fn framework(&self, known: &KnownFramework) -> Json {
        let (info, is_multi_role) = (&known.info, known.info.has("MULTI_ROLE"));
        let own = |tasks: &mut dyn Iterator<Item = &LoggedTask>| -> Json {
            tasks.filter(|it| it.id.framework == known.id).map(task).collect()
        };
        let offers = usage::offers_to(&self.node.master, known.id).map(|(id, offer)| {
            json!({
                "id": id.to_string(),
                "framework_id": info.id_text(),
                "slave_id": id.agent.to_string(),
                "allocation_info": {"role": offer.role},
                "resources": by_name(&offer.resources),
            })
        });
        let executors = usage::executors_of(&self.node.master, known.id).map(|(agent, spec)| {
            let payload = Payload::of(spec);
            json!({
                "executor_id": spec.id.name,
                "name": payload.name,
                "framework_id": info.id_text(),
                "slave_id": agent.to_string(),
                "command": payload.info["command"],
                "resources": by_name(&spec.resources),
                "role": spec.role,
            })
        });
        let details = json!({
            "user": info.user,
            "principal": info.principal,
            "failover_timeout": info.failover_timeout.0,
            "checkpoint": info.json["checkpoint"].as_bool().unwrap_or_default(),
            "registered_time": known.registered.as_secs_f64(),
            "unregistered_time": known.unregistered.unwrap_or_default().as_secs_f64(),
            "roles": is_multi_role.then_some(&info.roles),
            "role": (!is_multi_role).then(|| info.role.as_deref().unwrap_or("*")),
            "tasks": own(&mut self.tasks.present()),
            "unreachable_tasks": own(&mut self.tasks.unreachable()),
            "completed_tasks": own(&mut self.tasks.completed()),
            "offers": Json::from_iter(offers),
            "executors": Json::from_iter(executors),
        });
        merged(self.framework_summary(known), details)
    }

    fn tasks_page(&self, query: &Query) -> Reply<Json> {
        // A negative number stands for all.
        let number = |key: &str, default: i64| {
            let number = query.get(key).map_or(Ok(default), |text| text.trim().parse());
            let number = number.map_err(|_| bad_request(format!("`{key}` must be a whole number")));
            number.map(|it| usize::try_from(it).unwrap_or(usize::MAX))
        };
        let mut tasks = Vec::from_iter(self.tasks.all().filter(|it| {
            is_wanted(query, "framework_id", &it.framework)
                && is_wanted(query, "task_id", it.id.name.as_str())
        }));
        tasks.sort_by_key(|it| it.id.launch);
        if query.get("order").is_none_or(|order| order != "asc") {
            tasks.reverse();
        }
        let shown = tasks.into_iter().skip(number("offset", 0)?);
        Ok(
            json!({"tasks": Json::from_iter(shown.take(number("limit", DEFAULT_TASK_LIMIT)?).map(task))}),
        )
    }

    fn roles(&self) -> Json {
        let master = &self.node.master;
        let roles = usage::roles(master).into_iter().map(|(role, usage)| {
            let quota = master.registry.quotas.get(&role).cloned().unwrap_or_default();
            json!({
                "name": role,
                "weight": usage::weight_of(master, &role),
                "quota": {
                    "role": role,
                    "guarantee": amounts(quota.guarantees.iter()),
                    "limit": amounts(quota.limits.iter()),
                    "consumed": amounts(usage.consumed.iter()),
                },
                "resources": amounts(usage.held().iter()),
                "allocated": amounts(usage.allocated.iter()),
                "offered": amounts(usage.offered.iter()),
                "reserved": amounts(usage.reserved.iter()),
                "frameworks": Json::from_iter(usage.frameworks.iter().map(|&it| self.framework_text(it))),
            })
        });
        json!({"roles": Json::from_iter(roles)})
    }
}
