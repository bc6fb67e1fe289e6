//! A client's calls, as JSON for any master.

use std::collections::BTreeSet;

use reckon_protocol::allocator::Profile;
use reckon_protocol::ids::{AgentId, FrameworkId, Name, OfferId};
use reckon_protocol::master::OperatorCall;
use reckon_protocol::messages::{FrameworkCall, Question, Request, Subject, TaskState};
use reckon_protocol::resources::json::{Format, write_operation, write_resource, write_resources};
use reckon_protocol::resources::{Amount, Operation, Pool, Reservation, Resource, VolumeDetails};
use reckon_protocol::role::Role;
use serde_json::{Value as Json, json};

use crate::ids::id;
use crate::{call, drop_nulls, unless_empty};

/// How a master spells ids. A client learns that from what it hears.
pub trait Ids {
    fn agent(&self, agent: AgentId) -> String;
    fn framework(&self, framework: FrameworkId) -> String;
}

/// What a framework's calls need beyond the protocol's own fields.
pub trait Scheduler: Ids {
    /// The `FrameworkInfo`, but for the profile and the principal.
    fn info(&self) -> Json;
    fn profile(&self) -> &Profile;
    fn principal(&self) -> Option<&str>;
    fn offer(&self, offer: OfferId) -> String;
    fn role_of(&self, offer: OfferId) -> Option<&Role>;
    fn task_uuid(&self, task: &Name, state: TaskState) -> String;
    /// The id of the operation with this serial, and the `uuid` of its status.
    fn operation(&self, serial: u64) -> (String, String);
}

/// A task's or an executor's payload is its shell command. The questions of one call must be all about tasks or all
/// about operations.
pub fn scheduler_call(asked: &FrameworkCall, from: &impl Scheduler) -> Json {
    let agent = |agent| id(from.agent(agent));
    let offer_ids = |offers: &[OfferId]| unless_empty(offers.iter().map(|&it| id(from.offer(it))));
    // Mesos takes no filter for one of five seconds.
    let filters = |it: &Option<std::time::Duration>| json!({"refuse_seconds": it.unwrap_or_default().as_secs_f64()});
    let mut json = match asked {
        FrameworkCall::Subscribe { profile, principal } => {
            call("SUBSCRIBE", subscription(from.info(), profile, principal.as_deref()))
        }
        FrameworkCall::UpdateFramework(profile) => {
            call("UPDATE_FRAMEWORK", subscription(from.info(), profile, from.principal()))
        }
        FrameworkCall::Accept { offers, requests, filter } => {
            let role = offers.first().and_then(|&offer| from.role_of(offer));
            let operations = unless_empty(requests.iter().map(|it| request(it, role, from)));
            let (offer_ids, filters) = (offer_ids(offers), filters(filter));
            call(
                "ACCEPT",
                json!({"offer_ids": offer_ids, "operations": operations, "filters": filters}),
            )
        }
        FrameworkCall::Decline { offers, filter } => {
            call("DECLINE", json!({"offer_ids": offer_ids(offers), "filters": filters(filter)}))
        }
        FrameworkCall::Suppress(roles) => call("SUPPRESS", json!({"roles": listed(roles)})),
        FrameworkCall::Revive(roles) => call("REVIVE", json!({"roles": listed(roles)})),
        FrameworkCall::Kill { task, agent: place } => {
            call("KILL", json!({"task_id": id(task), "agent_id": place.map(agent)}))
        }
        FrameworkCall::AcknowledgeTask { agent: place, task, state, .. } => call(
            "ACKNOWLEDGE",
            json!({"agent_id": agent(*place), "task_id": id(task), "uuid": from.task_uuid(task, *state)}),
        ),
        FrameworkCall::AcknowledgeOperation { agent: place, serial, pool } => {
            let (name, uuid) = from.operation(*serial);
            let provider = if let Pool::Provider(it) = pool { id(it) } else { Json::Null };
            let body = json!({
                "agent_id": agent(*place),
                "resource_provider_id": provider,
                "operation_id": id(name),
                "uuid": uuid,
            });
            call("ACKNOWLEDGE_OPERATION_STATUS", body)
        }
        FrameworkCall::Reconcile(questions) => reconciliation(questions, from),
        FrameworkCall::ReconcileAllTasks => call("RECONCILE", json!({})),
        FrameworkCall::ReconcileAllOperations => call("RECONCILE_OPERATIONS", json!({})),
        FrameworkCall::Teardown => call("TEARDOWN", Json::Null),
        FrameworkCall::Shutdown { agent: place, executor } => {
            call("SHUTDOWN", json!({"agent_id": agent(*place), "executor_id": id(executor)}))
        }
        FrameworkCall::Message { agent: place, executor, data } => call(
            "MESSAGE",
            json!({"agent_id": agent(*place), "executor_id": id(executor), "data": data}),
        ),
    };
    json["framework_id"] = from.info()["id"].take();
    drop_nulls(&mut json);
    json
}

pub fn operator_call(asked: &OperatorCall, ids: &impl Ids) -> Json {
    let about = |kind, agent: &AgentId| call(kind, json!({"agent_id": id(ids.agent(*agent))}));
    let mut json = match asked {
        OperatorCall::Apply { agent, operation: asked, principal } => {
            let caller = (None, principal.as_deref());
            let mut body =
                operation(asked, caller, Format::Refined)[asked.name().to_ascii_lowercase()].take();
            body["agent_id"] = id(ids.agent(*agent));
            let kind = match asked.name() {
                name @ ("RESERVE" | "UNRESERVE") => format!("{name}_RESOURCES"),
                name @ ("CREATE" | "DESTROY") => format!("{name}_VOLUMES"),
                name => name.to_owned(),
            };
            call(&kind, body)
        }
        OperatorCall::RemoveAgent(agent) => about("MARK_AGENT_GONE", agent),
        OperatorCall::DeactivateAgent(agent) => about("DEACTIVATE_AGENT", agent),
        OperatorCall::ReactivateAgent(agent) => about("REACTIVATE_AGENT", agent),
        OperatorCall::SetQuota { role, quota, force } => {
            let (guarantees, limits) =
                (scalars(quota.guarantees.iter()), scalars(quota.limits.iter()));
            let config = json!({"role": role, "guarantees": guarantees, "limits": limits});
            call("UPDATE_QUOTA", json!({"force": force, "quota_configs": [config]}))
        }
        OperatorCall::SetWeight(role, weight) => {
            let info = json!({"role": role, "weight": weight.0 as f64 / 1000.0});
            call("UPDATE_WEIGHTS", json!({"weight_infos": [info]}))
        }
        OperatorCall::Teardown(framework) => {
            call("TEARDOWN", json!({"framework_id": id(ids.framework(*framework))}))
        }
    };
    drop_nulls(&mut json);
    json
}

/// Every framework is MULTI_ROLE and PARTITION_AWARE, as the protocol's are.
fn subscription(mut info: Json, profile: &Profile, principal: Option<&str>) -> Json {
    let has = profile.capabilities;
    let capabilities = [
        ("MULTI_ROLE", true),
        ("PARTITION_AWARE", true),
        ("SHARED_RESOURCES", has.shared),
        ("REVOCABLE_RESOURCES", has.revocable),
        ("RESERVATION_REFINEMENT", has.refinement),
        ("GPU_RESOURCES", has.gpus),
    ];
    info["capabilities"] =
        capabilities.iter().filter(|it| it.1).map(|it| json!({"type": it.0})).collect();
    info["roles"] = listed(&profile.roles);
    info["principal"] = principal.into();
    for (role, sizes) in &profile.min_allocatable {
        let sizes = unless_empty(sizes.iter().map(|it| json!({"quantities": scalars(it.iter())})));
        info["offer_filters"][role.as_str()] =
            json!({"min_allocatable_resources": {"quantities": sizes}});
    }
    json!({"framework_info": info, "suppressed_roles": listed(&profile.suppressed)})
}

fn request(request: &Request, role: Option<&Role>, from: &impl Scheduler) -> Json {
    let format =
        if from.profile().capabilities.refinement { Format::Refined } else { Format::Legacy };
    match request {
        Request::Launch { task, agent, resources, payload, executor, .. } => {
            let executor = executor.as_ref().map(|it| {
                json!({
                    "executor_id": id(&it.name),
                    "resources": unless_empty(it.resources.iter().map(|it| write_resource(it, None, format))),
                    "command": {"value": it.payload},
                })
            });
            let task = json!({
                "name": task,
                "task_id": id(task),
                "agent_id": id(from.agent(*agent)),
                "resources": write_resources(resources, None, format),
                "command": executor.is_none().then(|| json!({"value": payload})),
                "executor": executor,
            });
            call("LAUNCH", json!({"task_infos": [task]}))
        }
        Request::Apply { feedback, operation: asked, .. } => {
            let mut json = operation(asked, (role, from.principal()), format);
            json["id"] = feedback.as_ref().map(id).into();
            json
        }
    }
}

/// The protocol's resources drop an entry of the amount 0, and a master tells that from no entry
/// at all. So an operation on nothing is written as one on a disk of size 0 of the caller's.
fn operation(
    operation: &Operation,
    (role, principal): (Option<&Role>, Option<&str>),
    format: Format,
) -> Json {
    let mut json = write_operation(operation, None, format);
    let role = role.cloned().unwrap_or_else(|| "reckon".parse().expect("it is a role's name"));
    let reservation =
        Reservation { principal: principal.map(Into::into), ..Reservation::dynamic(role) };
    let disk = Resource::scalar("disk", Amount::ZERO).with_reservation(reservation);
    let details = VolumeDetails {
        creator: principal.map(Into::into),
        container_path: Some("data".into()),
        ..Default::default()
    };
    let volume = disk.with_volume("nothing", false).with_volume_details(details);
    let body = &mut json[operation.name().to_ascii_lowercase()];
    for (field, zero) in [("resources", disk), ("volumes", volume)] {
        if body[field] == json!([]) {
            body[field] = json!([write_resource(&zero, None, format)]);
        }
    }
    json
}

fn reconciliation(questions: &[Question], ids: &impl Ids) -> Json {
    let (mut tasks, mut operations) = (Vec::new(), Vec::new());
    for Question { agent, subject } in questions {
        let agent = agent.map(|it| id(ids.agent(it)));
        match subject {
            Subject::Task(name) => tasks.push(json!({"task_id": id(name), "agent_id": agent})),
            Subject::Operation(name) => {
                operations.push(json!({"operation_id": id(name), "agent_id": agent}));
            }
        }
    }
    match questions.first() {
        Some(Question { subject: Subject::Operation(_), .. }) => {
            call("RECONCILE_OPERATIONS", json!({"operations": operations}))
        }
        _ => call("RECONCILE", json!({"tasks": tasks})),
    }
}

fn listed(roles: &BTreeSet<Role>) -> Json {
    unless_empty(roles.iter().map(|role| role.as_str().into()))
}

fn scalars<'a>(amounts: impl Iterator<Item = (&'a str, Amount)>) -> Json {
    amounts.map(|(name, amount)| (name, json!({"value": amount.to_f64()}))).collect()
}
