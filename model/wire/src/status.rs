//! `TaskStatus` and `OperationStatus`.

use std::net::IpAddr;
use std::time::Duration;

use reckon_protocol::ids::{Name, TaskId};
use reckon_protocol::messages::{OperationStatus, Reason, TaskState, TaskStatus};
use reckon_protocol::resources::Pool;
use reckon_protocol::resources::json::{Format, write_resources};
use serde_json::{Value as Json, json};

use super::executor::container_id;
use super::ids::{Token, id};
use super::task::OUT_OF_TIME;

/// The label of a failed task's status that holds its command's exit status.
pub const EXIT_CODE_LABEL: &str = "exit_code";

pub struct TaskUpdate<'a> {
    pub task: &'a TaskId,
    pub executor: Option<&'a TaskId>,
    pub agent: Option<String>,
    pub status: &'a TaskStatus,
    pub time: Duration,
    /// Whether it comes from the agent, which repeats it until it is acknowledged.
    pub is_reported: bool,
    pub is_partition_aware: bool,
    /// The address of the agent, if the task has run there.
    pub host: Option<IpAddr>,
}

impl TaskUpdate<'_> {
    pub fn json(&self) -> Json {
        let TaskStatus { state, reason, details } = self.status;
        let is_lost = !self.is_partition_aware && is_lost(*state);
        // Whatever an executor reports has details, if only empty ones.
        let is_undelivered = self.executor.is_some() && details.is_none();
        let is_executors = !is_undelivered
            && matches!(reason, None | Some(Reason::CommandFailed { .. } | Reason::KillRequested));
        let source = match (self.is_reported, is_executors) {
            (false, _) => "SOURCE_MASTER",
            (true, true) => "SOURCE_EXECUTOR",
            (true, false) => "SOURCE_AGENT",
        };
        let is_by_operator = *state == TaskState::GoneByOperator && !is_lost;
        let code = if is_by_operator && *reason == Some(Reason::AgentRemoved) {
            Some("REASON_AGENT_REMOVED_BY_OPERATOR")
        } else if is_undelivered && *reason == Some(Reason::KillRequested) {
            Some("REASON_TASK_KILLED_DURING_LAUNCH")
        } else {
            reason.as_ref().and_then(reason_code)
        };
        let labels = if let Some(Reason::CommandFailed { code }) = reason {
            json!({"labels": [{"key": EXIT_CODE_LABEL, "value": (code % 256).to_string()}]})
        } else {
            Json::Null
        };
        // As in Mesos, a command is its own executor.
        let executor = self.executor.unwrap_or(self.task);
        let container = self.host.map(|ip| {
            let protocol = if ip.is_ipv4() { "IPv4" } else { "IPv6" };
            json!({
                "container_id": container_id(executor.launch),
                "network_infos": [{"ip_addresses": [{"protocol": protocol, "ip_address": ip}]}],
            })
        });
        let mut json = json!({
            "executor_id": container.is_some().then(|| id(&executor.name)),
            "container_status": container,
            "task_id": id(&self.task.name),
            "agent_id": self.agent.as_ref().map(id),
            "state": if is_lost { "TASK_LOST" } else { state.name() },
            "source": source,
            "reason": code,
            "message": reason.as_ref().map(message),
            "labels": labels,
            "timestamp": self.time.as_secs_f64(),
            "uuid": self.is_reported.then(|| Token::of_task(self.task.launch, *state).text()),
        });
        if let Some(Ok(Json::Object(details))) = details.as_deref().map(serde_json::from_str) {
            details.into_iter().for_each(|(field, value)| json[field] = value);
        }
        json
    }
}

/// The states that only a PARTITION_AWARE framework tells apart.
fn is_lost(state: TaskState) -> bool {
    use TaskState::{Dropped, Gone, GoneByOperator, Unknown, Unreachable};
    matches!(state, Dropped | Gone | GoneByOperator | Unreachable | Unknown)
}

/// `origin` is the serial and pool of an owner's status, which needs an acknowledgement.
pub fn operation_status(
    feedback: Option<&Name>,
    agent: Option<String>,
    status: &OperationStatus,
    origin: Option<(u64, &Pool)>,
    format: Format,
) -> Json {
    let provider = origin.and_then(|(_, pool)| match pool {
        Pool::Provider(provider) => Some(id(provider)),
        Pool::Default | Pool::Revocable => None,
    });
    let converted = &status.converted;
    json!({
        "operation_id": feedback.map(id),
        "agent_id": agent.map(id),
        "resource_provider_id": provider,
        "state": status.state.name(),
        "message": status.reason.as_ref().map(message),
        "converted_resources":
            (!converted.is_empty()).then(|| write_resources(converted, None, format)),
        "uuid": origin.map(|(serial, _)| id(Token::of_operation(serial).text())),
    })
}

fn reason_code(reason: &Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::Reconciliation => "REASON_RECONCILIATION",
        Reason::InvalidOffers(_) => "REASON_INVALID_OFFERS",
        Reason::Invalid(_) => "REASON_TASK_INVALID",
        Reason::NeverArrived => "REASON_AGENT_DISCONNECTED",
        Reason::OldVersion | Reason::DoesNotFit => "REASON_RESOURCES_UNKNOWN",
        Reason::Evicted => "REASON_CONTAINER_PREEMPTED",
        Reason::AgentRestarted => "REASON_AGENT_RESTARTED",
        Reason::AgentRemoved => "REASON_AGENT_REMOVED",
        Reason::ExecutorTerminated | Reason::ExecutorUnused => "REASON_EXECUTOR_TERMINATED",
        Reason::ExecutorTimedOut => "REASON_EXECUTOR_REGISTRATION_TIMEOUT",
        Reason::CommandFailed { code: OUT_OF_TIME } => "REASON_MAX_COMPLETION_TIME_REACHED",
        Reason::KillRequested | Reason::CommandFailed { .. } | Reason::ProviderFailed => {
            return None;
        }
    })
}

pub fn message(reason: &Reason) -> String {
    match reason {
        Reason::Reconciliation => "the latest state that the master knows",
        Reason::InvalidOffers(why) | Reason::Invalid(why) => why,
        Reason::NeverArrived => "the connection broke before it arrived",
        Reason::OldVersion => "the resources were reported anew while it was on its way",
        Reason::DoesNotFit => "the agent does not have the resources free",
        Reason::Evicted => "the resources that it ran on were withdrawn",
        Reason::KillRequested => "it was killed on request",
        Reason::CommandFailed { code: OUT_OF_TIME } => "it was killed at its `max_completion_time`",
        Reason::CommandFailed { code } => return format!("the command exited with status {code}"),
        Reason::ProviderFailed => "the resource provider could not carry it out",
        Reason::AgentRestarted => "its agent restarted, or lost track of its process",
        Reason::AgentRemoved => "its agent was removed",
        Reason::ExecutorTerminated | Reason::ExecutorUnused => "its executor has ended",
        Reason::ExecutorTimedOut => "its executor did not subscribe in time",
    }
    .to_owned()
}
