//! Every message of the protocol, in Mesos's words where Mesos has the message.
//!
//! Saved traces name their steps in these words, so the words of a released message must stay.

use std::fmt::Display;
use std::time::Duration;

use reckon_protocol::allocator::{Allocation, Call, Filter, Grant, Profile, Weight};
use reckon_protocol::master::{OperatorCall, OperatorReply, RegistryChange, RegistryStatus};
use reckon_protocol::messages::{
    ExecutorUpdate, FrameworkCall, FrameworkEvent, FromAgent, FromExecutor, FromProvider,
    OperationStatus, OperationUpdate, Question, Reason, Registration, Request, Snapshot, Subject,
    TaskStatus, ToAgent, ToExecutor, ToOwner,
};
use reckon_protocol::resources::Pool;
use reckon_spec::words::shown;

use crate::text::{joined, listed};
use crate::transcript::Phrase;

pub fn call(call: &Call) -> Phrase {
    use Call::*;

    Phrase(match call {
        AddFramework { framework: id, profile: it } => {
            format!("addFramework({id}: {})", profile(it))
        }
        UpdateFramework { framework, profile: it } => {
            format!("updateFramework({framework}: {})", profile(it))
        }
        RemoveFramework { framework } => format!("removeFramework({framework})"),
        ActivateFramework { framework } => format!("activateFramework({framework})"),
        DeactivateFramework { framework } => format!("deactivateFramework({framework})"),
        Suppress { framework, roles } => {
            format!("suppressOffers({framework} as {})", listed(roles))
        }
        Revive { framework, roles } => format!("reviveOffers({framework} as {})", listed(roles)),
        AddAgent { agent, epoch, total, target, used } => {
            let target = (!target.same_as(total)).then(|| format!("target {target}"));
            let used = used.iter().map(|held| format!("used: {}", allocation(held)));
            format!("addSlave({agent}: {total}, {epoch}{}{})", with(target), with(used))
        }
        RemoveAgent { agent } => format!("removeSlave({agent})"),
        ActivateAgent { agent } => format!("activateSlave({agent})"),
        DeactivateAgent { agent } => format!("deactivateSlave({agent})"),
        SetTarget { agent, epoch, target } => format!("setTarget({agent}: {target}, {epoch})"),
        ReplaceTotal { agent, epoch, pool: it, total } => {
            format!("updateSlave({agent}: {} total {total}, {epoch})", pool(it))
        }
        Convert { agent, framework, role, conversion } => {
            format!("updateAllocation({agent}: {conversion}, {framework} as {role})")
        }
        AddCopies { agent, allocation: it } => format!("addCopies({agent}: {})", allocation(it)),
        Recover { agent, allocation: Allocation { framework, role, resources }, filter } => {
            let filter = filtered(*filter);
            format!("recoverResources({agent}: {resources} from {framework} as {role}{filter})")
        }
        SetQuota { role, quota } => format!("updateQuota({role}: {quota})"),
        SetWeight { role, weight: it } => format!("updateWeights({role}: {})", weight(*it)),
        SetPaused(true) => "pause".into(),
        SetPaused(false) => "resume".into(),
    })
}

pub fn grant(Grant { agent, epoch, allocation: it }: &Grant) -> Phrase {
    Phrase(format!("grant({agent}: {}, {epoch})", allocation(it)))
}

pub fn from_agent(message: &FromAgent) -> Phrase {
    Phrase(match message {
        FromAgent::Register(it) => format!("RegisterSlave({})", registration(it)),
        FromAgent::Report(all) => {
            format!("UpdateSlave({})", joined(all.iter().map(snapshot), " | "))
        }
        FromAgent::ProviderAbsent(provider) => format!("UpdateSlave({provider} is absent)"),
        FromAgent::TaskUpdate { task, status, latest, is_executor } => {
            let name = if *is_executor { "ExecutorUpdate" } else { "StatusUpdate" };
            let latest = (latest != status).then(|| format!("latest {}", task_status(latest)));
            format!("{name}({task}: {}{})", task_status(status), with(latest))
        }
        FromAgent::Message { executor, .. } => format!("ExecutorToFramework({executor})"),
        FromAgent::OperationUpdate(it) => format!("UpdateOperationStatus({})", update(it)),
    })
}

pub fn to_agent(message: &ToAgent) -> Phrase {
    Phrase(match message {
        ToAgent::Registered { missing } => {
            let missing = missing.iter().map(|task| format!("{} is missing", task.id));
            format!("SlaveRegistered({})", listed(missing))
        }
        ToAgent::RunTask(task) => {
            let executor = task.executor().map(|it| format!("in {it}"));
            format!("RunTask({} on {}{})", task.id, task.resources, with(executor))
        }
        ToAgent::RunExecutor { executor, task } => format!(
            "RunTask({} on {}, in a new {} on {})",
            task.id,
            task.resources,
            executor.id,
            shown(&executor.resources)
        ),
        ToAgent::Message { executor, .. } => format!("FrameworkToExecutor({executor})"),
        ToAgent::KillTask(task) => format!("KillTask({task})"),
        ToAgent::AcknowledgeTask { task, state } => {
            format!("StatusUpdateAcknowledgement({task}: {})", state.name())
        }
        ToAgent::ToOwner { pool: it, message: ToOwner::Refresh } => {
            format!("RequestSnapshot({})", pool(it))
        }
        ToAgent::ToOwner { message, .. } => return to_owner(message),
        ToAgent::Shutdown => "Shutdown".into(),
    })
}

pub fn to_owner(message: &ToOwner) -> Phrase {
    Phrase(match message {
        ToOwner::Apply { spec, version } => {
            format!("ApplyOperation({}: {}, against {version})", spec.tag.id, spec.operation)
        }
        ToOwner::Reconcile(asked) => {
            format!("ReconcileOperations({})", listed(asked.iter().map(|tag| tag.id)))
        }
        ToOwner::Acknowledge(id) => format!("AcknowledgeOperationStatus({id})"),
        ToOwner::Refresh => "RequestSnapshot".into(),
    })
}

pub fn from_provider(message: &FromProvider) -> Phrase {
    Phrase(match message {
        FromProvider::Subscribe => "SUBSCRIBE".into(),
        FromProvider::Snapshot(it) => format!("UPDATE_STATE({})", snapshot(it)),
        FromProvider::OperationUpdate(it) => format!("UPDATE_OPERATION_STATUS({})", update(it)),
    })
}

pub fn to_executor(event: &ToExecutor) -> Phrase {
    Phrase(match event {
        ToExecutor::Subscribed => "SUBSCRIBED".into(),
        ToExecutor::Launch(task) => format!("LAUNCH({})", task.id.name),
        ToExecutor::Kill(task) => format!("KILL({task})"),
        ToExecutor::Acknowledged { task, .. } => format!("ACKNOWLEDGED({task})"),
        ToExecutor::Message(_) => "MESSAGE".into(),
        ToExecutor::Shutdown => "SHUTDOWN".into(),
    })
}

pub fn from_executor(call: &FromExecutor) -> Phrase {
    let update = |it: &ExecutorUpdate| format!("{}: {}", it.task, it.status.state.name());
    Phrase(match call {
        FromExecutor::Subscribe { updates, .. } => {
            format!("SUBSCRIBE({})", listed(updates.iter().map(update)))
        }
        FromExecutor::Update(it) => format!("UPDATE({})", update(it)),
        FromExecutor::Message(_) => "MESSAGE".into(),
    })
}

pub fn framework_call(call: &FrameworkCall) -> Phrase {
    use FrameworkCall::*;

    Phrase(match call {
        Subscribe { profile: it, principal } => format!(
            "SUBSCRIBE({}{})",
            profile(it),
            with(principal.iter().map(|it| format!("principal {it}")))
        ),
        UpdateFramework(it) => format!("UPDATE_FRAMEWORK({})", profile(it)),
        Accept { offers, requests, filter } => {
            let requests = joined(requests.iter().map(request), ", then ");
            format!("ACCEPT({}: {requests}{})", listed(offers), filtered(*filter))
        }
        Decline { offers, filter } => format!("DECLINE({}{})", listed(offers), filtered(*filter)),
        Suppress(roles) => format!("SUPPRESS({})", listed(roles)),
        Revive(roles) => format!("REVIVE({})", listed(roles)),
        Kill { task, agent } => format!("KILL({task}{})", on(*agent)),
        AcknowledgeTask { agent, task, state, .. } => {
            format!("ACKNOWLEDGE({task} on {agent}: {})", state.name())
        }
        AcknowledgeOperation { agent, serial, .. } => {
            format!("ACKNOWLEDGE_OPERATION_STATUS(operation-{serial} on {agent})")
        }
        Reconcile(asked) => format!("RECONCILE({})", listed(asked.iter().map(question))),
        ReconcileAllTasks => "RECONCILE(all tasks)".into(),
        ReconcileAllOperations => "RECONCILE_OPERATIONS(all)".into(),
        Teardown => "TEARDOWN".into(),
        Shutdown { agent, executor } => format!("SHUTDOWN({executor} on {agent})"),
        Message { agent, executor, .. } => format!("MESSAGE(to {executor} on {agent})"),
    })
}

pub fn framework_event(event: &FrameworkEvent) -> Phrase {
    use FrameworkEvent::*;

    Phrase(match event {
        Subscribed => "SUBSCRIBED".into(),
        Offer { id, role, resources } => format!("OFFER({id}: {resources} as {role})"),
        Rescind(offer) => format!("RESCIND({offer})"),
        TaskUpdate { task, status, .. } => {
            format!("UPDATE({}: {})", task.name, task_status(status))
        }
        OperationUpdate { feedback, status, .. } => {
            format!("UPDATE_OPERATION_STATUS({feedback}: {})", operation_status(status))
        }
        AgentLost(agent) => format!("FAILURE({agent})"),
        ExecutorLost { agent, executor, status } => {
            format!("FAILURE({} on {agent}: {})", executor.name, task_status(status))
        }
        Message { agent, executor, .. } => format!("MESSAGE(from {} on {agent})", executor.name),
        Error(message) => format!("ERROR({message})"),
    })
}

pub fn operator_call(call: &OperatorCall) -> Phrase {
    Phrase(match call {
        OperatorCall::Apply { agent, operation, .. } => {
            let (name, text) = (operation.name(), operation.to_string());
            format!("{name}({agent}: {})", text.trim_start_matches(name).trim_start())
        }
        OperatorCall::Teardown(framework) => format!("TEARDOWN({framework})"),
        OperatorCall::RemoveAgent(agent) => format!("MARK_AGENT_GONE({agent})"),
        OperatorCall::SetQuota { role, quota, .. } => format!("UPDATE_QUOTA({role}: {quota})"),
        OperatorCall::SetWeight(role, it) => format!("UPDATE_WEIGHTS({role}: {})", weight(*it)),
        OperatorCall::DeactivateAgent(agent) => format!("DEACTIVATE_AGENT({agent})"),
        OperatorCall::ReactivateAgent(agent) => format!("REACTIVATE_AGENT({agent})"),
    })
}

pub fn operator_reply(reply: &OperatorReply) -> Phrase {
    Phrase(match reply {
        OperatorReply::Done => "Done".into(),
        OperatorReply::UnknownAgent => "Refused(no such agent)".into(),
        OperatorReply::Invalid(why) => format!("Refused({why})"),
        OperatorReply::Conflict(why) => format!("Conflict({why})"),
        OperatorReply::NotFinished(status) => format!("NotFinished({})", operation_status(status)),
    })
}

pub fn registry_change(change: &RegistryChange) -> String {
    match change {
        RegistryChange::Agent(agent, it) => format!("{agent} is {}", status(*it)),
        RegistryChange::Quota(role, quota) => format!("{role}: {quota}"),
        RegistryChange::Weight(role, it) => format!("{role} weighs {}", weight(*it)),
        RegistryChange::Deactivated(agent, true) => format!("{agent} is deactivated"),
        RegistryChange::Deactivated(agent, false) => format!("{agent} is reactivated"),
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

pub fn filter(Filter { refused, agent, .. }: &Filter) -> String {
    format!("{} for {} as {} on {agent}", refused.resources, refused.framework, refused.role)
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
        Reason::ExecutorTerminated => "its executor has ended",
        Reason::ExecutorTimedOut => "the executor did not subscribe",
        Reason::ExecutorUnused => "it never got a task",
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
        Request::Launch { task, resources, executor: None, .. } => {
            format!("LAUNCH {task} on {resources}")
        }
        Request::Launch { task, resources, executor: Some(it), .. } => {
            format!("LAUNCH {task} on {resources}, in {} on {}", it.name, shown(&it.resources))
        }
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
