//! The answers to the operator API's GET calls.

use std::net::IpAddr;

use reckon_protocol::ids::{AgentId, FrameworkId};
use reckon_protocol::master::OperationRecord;
use reckon_protocol::resources::json::{Format, write_operation, write_resources};
use reckon_protocol::resources::{Amount, Pool, Quantities};
use reckon_wire::ids::{Token, id};
use reckon_wire::status::operation_status;
use reckon_wire::{MESOS_VERSION, executor, nanoseconds, unless_empty};
use serde_json::{Value as Json, json};

use super::Host;
use super::frameworks::KnownFramework;
use super::task_log::LoggedTask;
use super::usage::{self, Sum};

pub const AGENT_CAPABILITIES: [&str; 6] = [
    "MULTI_ROLE",
    "HIERARCHICAL_ROLE",
    "RESERVATION_REFINEMENT",
    "RESOURCE_PROVIDER",
    "RESIZE_VOLUME",
    "AGENT_OPERATION_FEEDBACK",
];

pub fn version() -> Json {
    json!({"version": MESOS_VERSION, "reckon_version": env!("CARGO_PKG_VERSION")})
}

fn scalar_resources(quantities: &Quantities) -> Json {
    let resource = |(name, amount): (&str, Amount)| json!({"name": name, "type": "SCALAR", "scalar": {"value": amount.to_f64()}});
    unless_empty(quantities.iter().map(resource))
}

fn scalars<'a>(amounts: impl Iterator<Item = (&'a str, Amount)>) -> Option<Json> {
    let fields = Vec::from_iter(amounts.map(|(name, it)| (name, json!({"value": it.to_f64()}))));
    (!fields.is_empty()).then(|| Json::from_iter(fields))
}

impl Host {
    /// The body of the answer, if this is a call that reads.
    pub(super) fn list(&self, kind: &str) -> Option<Json> {
        let master = &self.node.master;
        Some(match kind {
            "GET_HEALTH" => json!({"healthy": true}),
            "GET_VERSION" => json!({"version_info": version()}),
            "GET_MASTER" => {
                let time = self.started.as_secs_f64();
                json!({"master_info": self.master_info(), "start_time": time, "elected_time": time})
            }
            "GET_METRICS" => {
                let metric = |(name, value)| json!({"name": name, "value": value});
                json!({"metrics": Json::from_iter(self.metrics().into_iter().map(metric))})
            }
            "GET_STATE" => ["GET_TASKS", "GET_EXECUTORS", "GET_FRAMEWORKS", "GET_AGENTS"]
                .into_iter()
                .map(|part| (part.to_ascii_lowercase(), self.list(part)))
                .collect(),
            "GET_TASKS" => json!({
                "tasks": Json::from_iter(self.tasks.present().map(LoggedTask::json)),
                "unreachable_tasks": Json::from_iter(self.tasks.unreachable().map(LoggedTask::json)),
                "completed_tasks": Json::from_iter(self.tasks.completed().map(LoggedTask::json)),
            }),
            "GET_EXECUTORS" => {
                let all = master.frameworks.keys().flat_map(|&it| usage::executors_of(master, it));
                let list = |(agent, spec)| json!({"executor_info": executor::info(spec), "agent_id": id(agent)});
                json!({"executors": Json::from_iter(all.map(list))})
            }
            "GET_FRAMEWORKS" => {
                let list = |known| self.list_framework(known);
                json!({
                    "frameworks": Json::from_iter(self.frameworks.values().map(list)),
                    "completed_frameworks": Json::from_iter(self.past_frameworks.iter().map(list)),
                })
            }
            "GET_AGENTS" => {
                let awaited = master.awaited.iter().map(|it| json!({"id": id(it), "hostname": ""}));
                json!({
                    "agents": Json::from_iter(self.agents.keys().filter_map(|&it| self.list_agent(it))),
                    "recovered_agents": Json::from_iter(awaited),
                })
            }
            "GET_OPERATIONS" => {
                let all = master.agents.iter().flat_map(|(&agent, record)| {
                    record.operations.values().map(move |it| self.list_operation(agent, it))
                });
                json!({"operations": unless_empty(all)})
            }
            "GET_ROLES" => self.list_roles(),
            "GET_WEIGHTS" if master.registry.weights.is_empty() => Json::Null,
            "GET_WEIGHTS" => json!({"weight_infos": self.list_weights()}),
            "GET_QUOTA" => self.list_quotas(),
            _ => return None,
        })
    }

    pub(super) fn master_id(&self) -> String {
        format!("master-{}", self.first_number)
    }

    pub(super) fn master_info(&self) -> Json {
        let (address, hostname) = (self.settings.address, &self.settings.hostname);
        let packed = match address.ip() {
            IpAddr::V4(ip) => u32::from_le_bytes(ip.octets()),
            IpAddr::V6(_) => 0,
        };
        json!({
            "id": self.master_id(),
            "ip": packed,
            "port": address.port(),
            "pid": format!("master@{address}"),
            "hostname": hostname,
            "version": MESOS_VERSION,
            "address": {"hostname": hostname, "ip": address.ip(), "port": address.port()},
        })
    }

    pub(super) fn framework_text(&self, framework: FrameworkId) -> String {
        let known = self.frameworks.get(&framework);
        known.map_or_else(|| framework.to_string(), |it| it.info.id_text().into())
    }

    pub(super) fn list_framework(&self, known: &KnownFramework) -> Json {
        let master = &self.node.master;
        let is_connected = master.framework_session(known.id).is_some();
        let offers = usage::offers_to(master, known.id).filter_map(|(id, it)| {
            Some(self.agents.get(&id.agent)?.hello.offer(id, &it.role, &it.resources, &known.info))
        });
        json!({
            "framework_info": known.info.listed(),
            "active": is_connected,
            "connected": is_connected,
            "recovered": known.registered.is_zero(),
            "registered_time": nanoseconds(known.registered),
            "reregistered_time": nanoseconds(known.reregistered),
            "unregistered_time": nanoseconds(known.unregistered.unwrap_or_default()),
            "offers": unless_empty(offers),
            "allocated_resources": unless_empty(usage::used_by(master, known.id).entries()),
            "offered_resources": unless_empty(usage::offered_to(master, known.id).entries()),
        })
    }

    pub(super) fn list_agent(&self, agent: AgentId) -> Option<Json> {
        let (known, record) = (self.agents.get(&agent)?, self.node.master.agents.get(&agent)?);
        let providers = record.versions.keys().filter_map(|pool| {
            let Pool::Provider(name) = pool else { return None };
            Some(json!({
                "resource_provider_info": {"id": id(name), "type": "reckon.directory", "name": name},
                "total_resources": write_resources(&record.view.in_pool(pool), None, Format::Both),
            }))
        });
        Some(json!({
            "agent_info": {
                "id": id(agent),
                "hostname": known.hello.hostname,
                "port": known.hello.address.port(),
                "resources": write_resources(&known.hello.configured, None, Format::Refined),
                "checkpoint": true,
            },
            "active": self.node.master.is_active(agent),
            "deactivated": self.node.master.registry.deactivated.contains(&agent),
            "version": MESOS_VERSION,
            "pid": format!("slave(1)@{}", known.hello.address),
            "registered_time": nanoseconds(known.registered),
            "total_resources": write_resources(&record.view, None, Format::Both),
            "allocated_resources": unless_empty(Sum::of(record.uses()).entries()),
            "offered_resources": unless_empty(Sum::of(record.offers.values().cloned()).entries()),
            "capabilities": AGENT_CAPABILITIES.map(|it| json!({"type": it})),
            "resource_providers": unless_empty(providers),
        }))
    }

    fn list_operation(&self, agent: AgentId, record: &OperationRecord) -> Json {
        let OperationRecord { spec, status, .. } = record;
        let (tag, has_ended) = (&spec.tag, !status.is_pending());
        let mut info = write_operation(&spec.operation, spec.role.as_ref(), Format::Refined);
        info["id"] = tag.feedback.as_ref().map(id).into();
        let origin = has_ended.then_some((tag.id.serial, &tag.pool));
        let (feedback, agent_text) = (tag.feedback.as_ref(), Some(agent.to_string()));
        let latest = operation_status(feedback, agent_text, status, origin, Format::Refined);
        json!({
            "framework_id": tag.id.framework.map(|it| id(self.framework_text(it))),
            "agent_id": id(agent),
            "info": info,
            "latest_status": latest,
            "statuses": has_ended.then_some([&latest]),
            "uuid": id(Token::naming_operation(tag.id.serial).text()),
        })
    }

    fn list_roles(&self) -> Json {
        let master = &self.node.master;
        let roles = usage::roles(master).into_iter().map(|(role, usage)| {
            let frameworks = usage.frameworks.iter().map(|&it| id(self.framework_text(it)));
            json!({
                "name": role,
                "weight": usage::weight_of(master, &role),
                "frameworks": unless_empty(frameworks),
                "resources": scalar_resources(&usage.held_scalars),
            })
        });
        json!({"roles": unless_empty(roles)})
    }

    pub(super) fn list_weights(&self) -> Json {
        let master = &self.node.master;
        let info = |role| json!({"role": role, "weight": usage::weight_of(master, role)});
        master.registry.weights.keys().map(info).collect()
    }

    fn list_quotas(&self) -> Json {
        let quotas = &self.node.master.registry.quotas;
        let infos = quotas.iter().map(
            |(role, quota)| json!({"role": role, "guarantee": scalar_resources(&quota.guarantees)}),
        );
        let configs = quotas.iter().map(|(role, quota)| {
            let (guarantees, limits) =
                (scalars(quota.guarantees.iter()), scalars(quota.limits.iter()));
            json!({"role": role, "guarantees": guarantees, "limits": limits})
        });
        json!({"status": {"infos": unless_empty(infos), "configs": unless_empty(configs)}})
    }
}
