//! `POST /api/v1`.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use reckon_protocol::allocator::Weight;
use reckon_protocol::master::{Input, OperatorCall, OperatorReply};
use reckon_protocol::messages::OperationState;
use reckon_protocol::quota::Quota;
use reckon_protocol::resources::Amount;
use reckon_protocol::resources::json::read_operation;
use reckon_protocol::role::Role;
use reckon_wire::framework::{Scalars, read_role};
use reckon_wire::ids::Id;
use reckon_wire::status::message;
use reckon_wire::strictness::Strictness;
use reckon_wire::{Number, call_type, decode, tagged};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::sync::oneshot;

use super::{Handle, Host, stopping, usage};
use crate::http::stream::{EventStream, HEARTBEAT_INTERVAL};
use crate::http::{
    Principal, Refusal, Reply, bad_request, json_response, not_supported, read_call,
    require_json_accepted,
};

const MOST_WATCHERS: usize = 1000;
/// The calls that carry an operation, with its type.
const OPERATIONS: [(&str, &str); 6] = [
    ("RESERVE_RESOURCES", "RESERVE"),
    ("UNRESERVE_RESOURCES", "UNRESERVE"),
    ("CREATE_VOLUMES", "CREATE"),
    ("DESTROY_VOLUMES", "DESTROY"),
    ("GROW_VOLUME", "GROW_VOLUME"),
    ("SHRINK_VOLUME", "SHRINK_VOLUME"),
];
const UNSUPPORTED: [&str; 14] = [
    "UNKNOWN",
    "GET_FLAGS",
    "GET_LOGGING_LEVEL",
    "SET_LOGGING_LEVEL",
    "LIST_FILES",
    "READ_FILE",
    "GET_MAINTENANCE_STATUS",
    "GET_MAINTENANCE_SCHEDULE",
    "UPDATE_MAINTENANCE_SCHEDULE",
    "START_MAINTENANCE",
    "STOP_MAINTENANCE",
    "DRAIN_AGENT",
    "SET_QUOTA",
    "REMOVE_QUOTA",
];

#[derive(Deserialize)]
struct QuotaUpdate {
    #[serde(default)]
    force: bool,
    #[serde(default)]
    quota_configs: Vec<QuotaConfig>,
}

#[derive(Deserialize)]
struct QuotaConfig {
    role: String,
    #[serde(default)]
    guarantees: Scalars,
    #[serde(default)]
    limits: Scalars,
}

#[derive(Deserialize)]
struct WeightUpdate {
    #[serde(default)]
    weight_infos: Vec<WeightInfo>,
}

#[derive(Deserialize)]
struct WeightInfo {
    role: String,
    weight: Number,
}

pub async fn post(
    State(master): State<Handle>,
    Extension(Principal(principal)): Extension<Principal>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let json = read_call(&headers, body).await?;
    require_json_accepted(&headers)?;
    let kind = call_type(&json)?.to_owned();
    let name = &kind.to_ascii_lowercase();
    let body = &json[name];
    let id = |field: &str| decode::<Id>(&format!("{name}.{field}"), &body[field]);
    if let Some((_, operation)) = OPERATIONS.iter().find(|(call, _)| *call == kind) {
        let agent = id("agent_id")?;
        let strictness = master.ask(|host| Ok(host.settings.strictness)).await?;
        submit(&master, read_apply(operation, &agent, body, principal, strictness)?).await?;
        return Ok(StatusCode::ACCEPTED.into_response());
    }
    let calls = match &*kind {
        "SUBSCRIBE" => return master.ask(Host::watch).await,
        "TEARDOWN" => vec![OperatorCall::Teardown(id("framework_id")?.framework())],
        "MARK_AGENT_GONE" => {
            submit(&master, OperatorCall::RemoveAgent(id("agent_id")?.agent())).await?;
            return Ok(StatusCode::OK.into_response());
        }
        "DEACTIVATE_AGENT" => vec![OperatorCall::DeactivateAgent(id("agent_id")?.agent())],
        "REACTIVATE_AGENT" => vec![OperatorCall::ReactivateAgent(id("agent_id")?.agent())],
        "UPDATE_QUOTA" => {
            let calls = read_quotas(decode(name, body)?).map_err(bad_request)?;
            master.ask(|host| host.check_limits(&calls).map(|()| calls)).await?
        }
        "UPDATE_WEIGHTS" => read_weights(decode(name, body)?).map_err(bad_request)?,
        _ if UNSUPPORTED.contains(&&*kind) => return Err(not_supported(kind)),
        _ => {
            let unknown = || bad_request("a call of this `type` is not supported, nor Mesos's");
            let read =
                move |host: &mut Host| Ok(tagged(&kind, host.list(&kind).ok_or_else(unknown)?));
            return Ok(json_response(&master.ask(read).await?));
        }
    };
    let outcome = submit_in_turn(&master, calls).await;
    master.tell(|host| host.cycles.prompt_everywhere());
    outcome.map(|()| StatusCode::OK.into_response())
}

fn read_apply(
    kind: &str,
    agent: &Id,
    body: &Json,
    principal: Option<Arc<str>>,
    strictness: Strictness,
) -> Reply<OperatorCall> {
    let operation = read_operation(&tagged(kind, body.clone())).map_err(bad_request)?.value;
    strictness.check_volumes(body).map_err(bad_request)?;
    // Only for RESERVE does Mesos check that. Otherwise it fails to find the resources.
    let status = if kind == "RESERVE" { StatusCode::BAD_REQUEST } else { StatusCode::CONFLICT };
    strictness.check_unallocated(body).map_err(|rule| Refusal(status, rule.into()))?;
    Ok(OperatorCall::Apply { agent: agent.agent(), operation, principal })
}

/// The protocol takes one role at a time, so all are read before any is changed.
fn read_quotas(update: QuotaUpdate) -> Result<Vec<OperatorCall>, String> {
    let read = update.quota_configs.iter().map(|config| {
        let role = read_role(&config.role)?;
        let quota = Quota { guarantees: config.guarantees.read()?, limits: config.limits.read()? };
        quota.validate(&role).map_err(|error| error.to_string())?;
        Ok((role.clone(), OperatorCall::SetQuota { role, quota, force: update.force }))
    });
    read.collect::<Result<_, _>>().map(last_for_each_role)
}

fn read_weights(update: WeightUpdate) -> Result<Vec<OperatorCall>, String> {
    let read = update.weight_infos.iter().map(|info| {
        let role = read_role(info.role.trim())?;
        let weight = Amount::from_f64(info.weight.0).ok().filter(|it| !it.is_zero());
        let weight = weight.ok_or_else(|| format!("`{role}` needs a weight of 0.001 or more"))?;
        Ok((role.clone(), OperatorCall::SetWeight(role, Weight(weight.thousandths()))))
    });
    read.collect::<Result<_, String>>().map(last_for_each_role)
}

fn last_for_each_role(calls: Vec<(Role, OperatorCall)>) -> Vec<OperatorCall> {
    let last = BTreeMap::from_iter(calls.iter().enumerate().map(|(at, it)| (it.0.clone(), at)));
    let numbered = calls.into_iter().enumerate();
    numbered.filter_map(|(at, (role, call))| (last[&role] == at).then_some(call)).collect()
}

/// Each is judged against the registry, so it waits until the one before is written there.
async fn submit_in_turn(master: &Handle, calls: Vec<OperatorCall>) -> Reply<()> {
    for call in calls {
        submit(master, call).await?;
    }
    Ok(())
}

/// Returns once the change is durable, or is known not to be made.
async fn submit(master: &Handle, call: OperatorCall) -> Reply<()> {
    let unknown_agent = match call {
        OperatorCall::RemoveAgent(_) => StatusCode::NOT_FOUND,
        OperatorCall::Apply { .. }
        | OperatorCall::SetQuota { .. }
        | OperatorCall::SetWeight(..)
        | OperatorCall::Teardown(_)
        | OperatorCall::DeactivateAgent(_)
        | OperatorCall::ReactivateAgent(_) => StatusCode::BAD_REQUEST,
    };
    let (waiting, reply) = oneshot::channel();
    master.tell(|host| {
        let ticket = host.fresh_number();
        host.tickets.insert(ticket, waiting);
        host.step(Input::FromOperator { ticket, call });
    });
    Err(match reply.await.map_err(|_| stopping())? {
        OperatorReply::Done => return Ok(()),
        OperatorReply::UnknownAgent => Refusal(unknown_agent, "no agent has this id".into()),
        OperatorReply::Invalid(why) => bad_request(why),
        OperatorReply::Conflict(why) => Refusal(StatusCode::CONFLICT, why.to_string()),
        OperatorReply::NotFinished(status) => {
            let code = match status.state {
                OperationState::Dropped | OperationState::Failed => StatusCode::CONFLICT,
                OperationState::Pending
                | OperationState::Finished
                | OperationState::Error
                | OperationState::GoneByOperator
                | OperationState::Unreachable
                | OperationState::Unknown => StatusCode::SERVICE_UNAVAILABLE,
            };
            let why = status.reason.as_ref().map(message).unwrap_or_default();
            Refusal(code, format!("{}: {why}", status.state.name()))
        }
    })
}

impl Host {
    fn check_limits(&self, calls: &[OperatorCall]) -> Reply<()> {
        let roles = std::cell::LazyCell::new(|| usage::roles(&self.node.master));
        let is_below_use = calls.iter().any(|call| {
            let OperatorCall::SetQuota { role, quota, force: false } = call else { return false };
            let consumed = |name| roles.get(role).map_or(Amount::ZERO, |it| it.consumed.get(name));
            quota.limits.iter().any(|(name, limit)| limit < consumed(name))
        });
        let rule = "a limit below what its role consumes needs `force`";
        self.settings.strictness.check(is_below_use, rule).map_err(bad_request)
    }

    fn watch(&mut self) -> Reply {
        self.watchers.retain(EventStream::is_open);
        if self.watchers.len() == MOST_WATCHERS {
            self.watchers.remove(0);
        }
        let (mut stream, response, _) = EventStream::open(&HeaderMap::new());
        let interval = HEARTBEAT_INTERVAL.as_secs_f64();
        let body =
            json!({"get_state": self.list("GET_STATE"), "heartbeat_interval_seconds": interval});
        stream.send(&tagged("SUBSCRIBED", body));
        stream.heartbeat();
        self.watchers.push(stream);
        Ok(response)
    }
}
