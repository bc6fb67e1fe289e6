//! Every message of the protocol, in Mesos's words where Mesos has the message.

use std::fmt::Display;
use std::time::Duration;

use reckon_protocol::allocator::{Allocation, Call, Grant, Profile, Weight};
use reckon_protocol::master::{OperatorCall, OperatorReply, RegistryChange, RegistryStatus};
use reckon_protocol::messages::{
    FrameworkCall, FrameworkEvent, FromAgent, FromProvider, OperationStatus, OperationUpdate,
    Question, Reason, Registration, Request, Snapshot, Subject, TaskStatus, ToAgent, ToOwner,
};
use reckon_protocol::resources::Pool;

use crate::story::Phrase;
use crate::text::{joined, listed};

pub fn call(call: &Call) -> Phrase {
    match call {
        Call::AddFramework { framework, profile: it } => {
            Phrase::new("addFramework", format!("{framework}: {}", profile(it)))
        }
        Call::UpdateFramework { framework, profile: it } => {
            Phrase::new("updateFramework", format!("{framework}: {}", profile(it)))
        }
        Call::RemoveFramework { framework } => Phrase::new("removeFramework", framework),
        Call::ActivateFramework { framework } => Phrase::new("activateFramework", framework),
        Call::DeactivateFramework { framework } => Phrase::new("deactivateFramework", framework),
        Call::Suppress { framework, roles } => {
            Phrase::new("suppressOffers", format!("{framework} as {}", listed(roles)))
        }
        Call::Revive { framework, roles } => {
            Phrase::new("reviveOffers", format!("{framework} as {}", listed(roles)))
        }
        Call::AddAgent { agent, epoch, total, target, used } => {
            let target = (!target.same_as(total)).then(|| format!("target {target}"));
            let used = used.iter().map(|held| format!("used: {}", allocation(held)));
            let rest = with(target.into_iter().chain(used));
            Phrase::new("addSlave", format!("{agent}: {total}, {epoch}{rest}"))
        }
        Call::RemoveAgent { agent } => Phrase::new("removeSlave", agent),
        Call::ActivateAgent { agent } => Phrase::new("activateSlave", agent),
        Call::DeactivateAgent { agent } => Phrase::new("deactivateSlave", agent),
        Call::SetTarget { agent, epoch, target } => {
            Phrase::new("setTarget", format!("{agent}: {target}, {epoch}"))
        }
        Call::ReplaceTotal { agent, epoch, pool: it, total } => {
            Phrase::new("updateSlave", format!("{agent}: {} total {total}, {epoch}", pool(it)))
        }
        Call::Convert { agent, framework, role, conversion } => {
            Phrase::new("updateAllocation", format!("{agent}: {conversion}, {framework} as {role}"))
        }
        Call::AddCopies { agent, allocation: it } => {
            Phrase::new("addCopies", format!("{agent}: {}", allocation(it)))
        }
        Call::Recover { agent, allocation: it, filter } => {
            let Allocation { framework, role, resources } = it;
            let detail = format!("{agent}: {resources} from {framework} as {role}");
            Phrase::new("recoverResources", detail + filtered(*filter))
        }
        Call::SetQuota { role, quota } => Phrase::new("updateQuota", format!("{role}: {quota}")),
        Call::SetWeight { role, weight: it } => {
            Phrase::new("updateWeights", format!("{role}: {}", weight(*it)))
        }
        Call::SetPaused(true) => Phrase::bare("pause"),
        Call::SetPaused(false) => Phrase::bare("resume"),
    }
}

pub fn grant(Grant { agent, epoch, allocation: it }: &Grant) -> Phrase {
    Phrase::new("grant", format!("{agent}: {}, {epoch}", allocation(it)))
}

pub fn from_agent(message: &FromAgent) -> Phrase {
    match message {
        FromAgent::Register(it) => Phrase::new("RegisterSlave", registration(it)),
        FromAgent::Report(snapshots) => {
            Phrase::new("UpdateSlave", joined(snapshots.iter().map(snapshot), " | "))
        }
        FromAgent::ProviderAbsent(provider) => {
            Phrase::new("UpdateSlave", format!("{provider} is absent"))
        }
        FromAgent::TaskUpdate { task, status, latest } => {
            let latest = (latest != status).then(|| format!("latest {}", task_status(latest)));
            Phrase::new("StatusUpdate", format!("{task}: {}{}", task_status(status), with(latest)))
        }
        FromAgent::OperationUpdate(it) => Phrase::new("UpdateOperationStatus", update(it)),
    }
}

pub fn to_agent(message: &ToAgent) -> Phrase {
    match message {
        ToAgent::Registered { missing } => {
            let missing = missing.iter().map(|task| format!("{} is missing", task.id));
            Phrase::new("SlaveRegistered", listed(missing))
        }
        ToAgent::RunTask(task) => {
            Phrase::new("RunTask", format!("{} on {}", task.id, task.resources))
        }
        ToAgent::KillTask(task) => Phrase::new("KillTask", task),
        ToAgent::AcknowledgeTask { task, state } => {
            Phrase::new("StatusUpdateAcknowledgement", format!("{task}: {}", state.name()))
        }
        ToAgent::ToOwner { pool: it, message: ToOwner::Refresh } => {
            Phrase::new("RequestSnapshot", pool(it))
        }
        ToAgent::ToOwner { message, .. } => to_owner(message),
        ToAgent::Shutdown => Phrase::bare("Shutdown"),
    }
}

pub fn to_owner(message: &ToOwner) -> Phrase {
    match message {
        ToOwner::Apply { spec, version } => {
            let detail = format!("{}: {}, against {version}", spec.tag.id, spec.operation);
            Phrase::new("ApplyOperation", detail)
        }
        ToOwner::Reconcile(asked) => {
            Phrase::new("ReconcileOperations", listed(asked.iter().map(|tag| tag.id)))
        }
        ToOwner::Acknowledge(id) => Phrase::new("AcknowledgeOperationStatus", id),
        ToOwner::Refresh => Phrase::bare("RequestSnapshot"),
    }
}

pub fn from_provider(message: &FromProvider) -> Phrase {
    match message {
        FromProvider::Subscribe => Phrase::bare("SUBSCRIBE"),
        FromProvider::Snapshot(it) => Phrase::new("UPDATE_STATE", snapshot(it)),
        FromProvider::OperationUpdate(it) => Phrase::new("UPDATE_OPERATION_STATUS", update(it)),
    }
}

pub fn framework_call(call: &FrameworkCall) -> Phrase {
    match call {
        FrameworkCall::Subscribe { profile: it, .. } => Phrase::new("SUBSCRIBE", profile(it)),
        FrameworkCall::UpdateFramework(it) => Phrase::new("UPDATE_FRAMEWORK", profile(it)),
        FrameworkCall::Accept { offers, requests, filter } => {
            let requests = joined(requests.iter().map(request), ", then ");
            Phrase::new("ACCEPT", format!("{}: {requests}{}", listed(offers), filtered(*filter)))
        }
        FrameworkCall::Decline { offers, filter } => {
            Phrase::new("DECLINE", listed(offers) + filtered(*filter))
        }
        FrameworkCall::Suppress(roles) => Phrase::new("SUPPRESS", listed(roles)),
        FrameworkCall::Revive(roles) => Phrase::new("REVIVE", listed(roles)),
        FrameworkCall::Kill { task, agent } => Phrase::new("KILL", format!("{task}{}", on(*agent))),
        FrameworkCall::AcknowledgeTask { agent, task, state, .. } => {
            Phrase::new("ACKNOWLEDGE", format!("{task} on {agent}: {}", state.name()))
        }
        FrameworkCall::AcknowledgeOperation { agent, serial, .. } => {
            Phrase::new("ACKNOWLEDGE_OPERATION_STATUS", format!("operation-{serial} on {agent}"))
        }
        FrameworkCall::Reconcile(asked) => {
            Phrase::new("RECONCILE", listed(asked.iter().map(question)))
        }
        FrameworkCall::ReconcileAllTasks => Phrase::new("RECONCILE", "all tasks"),
        FrameworkCall::ReconcileAllOperations => Phrase::new("RECONCILE_OPERATIONS", "all"),
        FrameworkCall::Teardown => Phrase::bare("TEARDOWN"),
    }
}

pub fn framework_event(event: &FrameworkEvent) -> Phrase {
    match event {
        FrameworkEvent::Subscribed => Phrase::bare("SUBSCRIBED"),
        FrameworkEvent::Offer { id, role, resources } => {
            Phrase::new("OFFER", format!("{id}: {resources} as {role}"))
        }
        FrameworkEvent::Rescind(offer) => Phrase::new("RESCIND", offer),
        FrameworkEvent::TaskUpdate { task, status, .. } => {
            Phrase::new("UPDATE", format!("{}: {}", task.name, task_status(status)))
        }
        FrameworkEvent::OperationUpdate { feedback, status, .. } => {
            let detail = format!("{feedback}: {}", operation_status(status));
            Phrase::new("UPDATE_OPERATION_STATUS", detail)
        }
        FrameworkEvent::AgentLost(agent) => Phrase::new("FAILURE", agent),
        FrameworkEvent::Error(message) => Phrase::new("ERROR", message),
    }
}

pub fn operator_call(call: &OperatorCall) -> Phrase {
    match call {
        OperatorCall::Apply { agent, operation, .. } => {
            let text = operation.to_string();
            let resources = text.trim_start_matches(operation.name()).trim_start();
            Phrase::new(operation.name(), format!("{agent}: {resources}"))
        }
        OperatorCall::RemoveAgent(agent) => Phrase::new("MARK_AGENT_GONE", agent),
        OperatorCall::SetQuota { role, quota, .. } => {
            Phrase::new("UPDATE_QUOTA", format!("{role}: {quota}"))
        }
        OperatorCall::SetWeight(role, it) => {
            Phrase::new("UPDATE_WEIGHTS", format!("{role}: {}", weight(*it)))
        }
    }
}

pub fn operator_reply(reply: &OperatorReply) -> Phrase {
    match reply {
        OperatorReply::Done => Phrase::bare("Done"),
        OperatorReply::UnknownAgent => Phrase::new("Refused", "no such agent"),
        OperatorReply::Invalid(why) => Phrase::new("Refused", why),
        OperatorReply::Conflict(why) => Phrase::new("Conflict", why),
        OperatorReply::NotFinished(status) => Phrase::new("NotFinished", operation_status(status)),
    }
}

pub fn registry_change(change: &RegistryChange) -> String {
    match change {
        RegistryChange::Agent(agent, it) => format!("{agent} is {}", status(*it)),
        RegistryChange::Quota(role, quota) => format!("{role}: {quota}"),
        RegistryChange::Weight(role, it) => format!("{role} weighs {}", weight(*it)),
    }
}

pub fn status(status: RegistryStatus) -> &'static str {
    match status {
        RegistryStatus::Admitted => "admitted",
        RegistryStatus::Unreachable => "unreachable",
        RegistryStatus::Gone => "gone",
    }
}

pub fn allocation(Allocation { framework, role, resources }: &Allocation) -> String {
    format!("{resources} to {framework} as {role}")
}

pub fn profile(Profile { roles, suppressed, capabilities, .. }: &Profile) -> String {
    let capabilities = [
        (capabilities.shared, "SHARED_RESOURCES"),
        (capabilities.revocable, "REVOCABLE_RESOURCES"),
    ];
    let capabilities = capabilities.into_iter().filter(|(has, _)| *has).map(|(_, name)| name);
    let suppressed = suppressed.iter().map(|role| format!("{role} suppressed"));
    let noun = if roles.len() == 1 { "role" } else { "roles" };
    format!("{noun} {}{}{}", joined(roles, " "), with(suppressed), with(capabilities))
}

pub fn pool(pool: &Pool) -> String {
    match pool {
        Pool::Default => "own".to_owned(),
        Pool::Revocable => "revocable".to_owned(),
        Pool::Provider(provider) => format!("{provider}'s"),
    }
}

pub fn task_status(status: &TaskStatus) -> String {
    format!("{}{}", status.state.name(), with(status.reason.iter().map(reason)))
}

pub fn operation_status(status: &OperationStatus) -> String {
    let state = status.state.name();
    format!("{state}{}", with(status.reason.iter().map(reason)))
}

pub fn reason(reason: &Reason) -> String {
    let words = match reason {
        Reason::InvalidOffers(why) | Reason::Invalid(why) => why,
        Reason::CommandFailed { code } => return format!("exit status {code}"),
        Reason::Reconciliation => "by reconciliation",
        Reason::NeverArrived => "it never arrived",
        Reason::OldVersion => "its resource version is old",
        Reason::DoesNotFit => "it does not fit",
        Reason::Evicted => "evicted",
        Reason::KillRequested => "on request",
        Reason::ProviderFailed => "the provider failed",
        Reason::AgentRestarted => "the agent restarted",
        Reason::AgentRemoved => "the agent was removed",
    };
    words.to_owned()
}

pub fn question(Question { agent, subject }: &Question) -> String {
    let (Subject::Task(name) | Subject::Operation(name)) = subject;
    format!("{name}{}", on(*agent))
}

pub fn weight(weight: Weight) -> f64 {
    weight.0 as f64 / 1000.0
}

/// Each item after a comma.
pub fn with(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| format!(", {item}")).collect()
}

fn registration(Registration { total, target, tasks, operations, .. }: &Registration) -> String {
    let target = (!target.same_as(total)).then(|| format!("target {target}"));
    let tasks = tasks.iter().map(|(task, it)| format!("{}: {}", task.id, it.state.name()));
    let operations = operations.iter().map(|operation| operation.tag.id);
    format!("{total}{}{}{}", with(target), with(tasks), with(operations))
}

fn snapshot(Snapshot { pool: it, version, total, operations }: &Snapshot) -> String {
    format!("{} total {total}, {version}{}", pool(it), with(operations.iter().map(update)))
}

fn update(OperationUpdate { tag, status }: &OperationUpdate) -> String {
    format!("{}: {}", tag.id, operation_status(status))
}

fn request(request: &Request) -> String {
    match request {
        Request::Launch { task, resources, .. } => format!("LAUNCH {task} on {resources}"),
        Request::Apply { feedback: None, operation, .. } => operation.to_string(),
        Request::Apply { feedback: Some(_), operation, .. } => format!("{operation} with feedback"),
    }
}

fn filtered(filter: Option<Duration>) -> &'static str {
    if filter.is_some() { ", with a filter" } else { "" }
}

fn on(agent: Option<impl Display>) -> String {
    agent.map(|agent| format!(" on {agent}")).unwrap_or_default()
}
