//! What each step of the master must respect.

use std::collections::BTreeSet;

use reckon_protocol::allocator::Call;
use reckon_protocol::check;
use reckon_protocol::ids::{AgentId, FrameworkId, Name, OperationId, TaskId};
use reckon_protocol::master::{
    Effect, Input, Master, OperationRecord, OperatorCall, OperatorReply, RegistryChange,
    RegistryStatus,
};
use reckon_protocol::messages::{
    FrameworkCall, FrameworkEvent, FromAgent, OperationState, ToAgent, ToOwner,
};

use super::sums::spelled;
use super::{Findings, Judged, Judgement, Property, Step, all, conversions, offers, witnesses};

pub(super) type MasterStep<'a> = Step<'a, Master, Input, Effect>;

pub fn master_step(step: &MasterStep<'_>) -> Findings {
    let agents: BTreeSet<_> = step.before.agents.keys().chain(step.after.agents.keys()).collect();
    master_step_on(step, agents.into_iter().copied())
}

/// For a caller that knows which agents' records the step may have changed.
pub fn master_step_on(step: &MasterStep<'_>, agents: impl Iterator<Item = AgentId>) -> Findings {
    let mut findings = Findings::of_checks("master", step.out);
    if step.out.failure.is_some() {
        return findings;
    }
    for agent in agents {
        findings.add(Property::OffersValid, offers::are_announced(step, agent));
        findings.add(Property::OperationsSettle, answers_ended_operations(step, agent));
        witnesses::agent_record_changed(step, agent, &mut findings);
    }
    findings.add(Property::StatusTruthful, removal_lasts(step));
    findings.add(Property::TasksSettle, takes_up_the_kill(step));
    findings.add(Property::QuotaLimitRespected, waits_for_most_agents(step));
    findings.add(Property::OffersValid, offers::match_the_messages(step));
    findings.add(Property::OperationsSettle, takes_up_the_call(step));
    findings.add(Property::ConversionsApplyOnce, ends_reported_operations(step));
    for effect in &step.out.effects {
        findings.add(Property::StatusTruthful, has_grounds(step, effect));
        witnesses::master_effect(step, effect, &mut findings);
    }
    findings
}

/// An operator was told that the agent is gone for good.
fn removal_lasts(step: &MasterStep<'_>) -> Judgement {
    if let Input::RegistryWritten(write) = step.input
        && let RegistryChange::Agent(agent, _) = &write.change
    {
        let [was_gone, is_gone] = [step.before, step.after]
            .map(|master| master.registry.agents.get(agent) == Some(&RegistryStatus::Gone));
        check!(
            is_gone || !was_gone,
            "{agent}: it was removed for good, but the registry takes that back"
        );
    }
    Ok(Judged::Nothing)
}

/// The kill of a live task stays on record, where `tasks-settle` holds the master to it.
fn takes_up_the_kill(step: &MasterStep<'_>) -> Judgement {
    if let Input::FromFramework { framework, session, call: FrameworkCall::Kill { task: name, .. } } =
        step.input
        && let Some(record) = step.after.frameworks.get(framework)
        && (record.connected, record.session) == (true, *session)
        && let Some((id, agent)) = record.tasks.iter().rfind(|(id, _)| id.name == *name)
        && let Some(task) = step.after.agents.get(agent).and_then(|it| it.tasks.get(id))
    {
        let is_noted = task.kill_requested || !task.status.state.is_live();
        check!(is_noted, "{agent}: the master is asked to kill {id}, but takes no note of it");
    }
    Ok(Judged::Nothing)
}

/// A new master cannot know what roles consume on the agents that are not yet back.
fn waits_for_most_agents(step: &MasterStep<'_>) -> Judgement {
    let (awaited, all) = (step.after.awaited.len(), step.after.registry.agents.len());
    let resumes = step.out.effects.contains(&Effect::ToAllocator(Call::SetPaused(false)));
    check!(
        !resumes || awaited * 5 <= all,
        "the allocator resumes under quota, though {awaited} of {all} agents are awaited"
    );
    Ok(Judged::Nothing)
}

/// UNKNOWN is only for an operation that neither the master nor an absent agent may still have.
fn may_be_unknown(
    master: &Master,
    framework: FrameworkId,
    agent: Option<AgentId>,
    name: &Name,
) -> Judgement {
    let Some(agent) = agent else { return Ok(Judged::Nothing) };
    let mut records = master.agents.get(&agent).into_iter().flat_map(|it| it.operations.values());
    let is_it = |it: &OperationRecord| {
        it.spec.tag.id.framework == Some(framework) && it.spec.tag.feedback.as_ref() == Some(name)
    };
    let is_absent = master.awaited.contains(&agent)
        || master.registry.agents.get(&agent) == Some(&RegistryStatus::Unreachable);
    check!(
        !is_absent && !records.any(is_it),
        "{agent}: {name} of {framework} is reported UNKNOWN, but may be under way"
    );
    Ok(Judged::Holds)
}

fn has_grounds(step: &MasterStep<'_>, effect: &Effect) -> Judgement {
    match effect {
        Effect::ToOperator { ticket, reply } => reply_is_true(step, *ticket, reply),
        Effect::ToFramework {
            framework,
            event: FrameworkEvent::OperationUpdate { agent, feedback, status, .. },
            ..
        } if status.state == OperationState::Unknown => {
            may_be_unknown(step.after, *framework, *agent, feedback)
        }
        Effect::ToAgent { agent, message: ToAgent::KillTask(task), .. } => {
            check!(was_asked_to_kill(step, *agent, task), "{agent}: nobody asked to kill {task}");
            Ok(Judged::Holds)
        }
        Effect::ToAgent { agent, message: ToAgent::Shutdown, .. } => {
            let is_gone = step.after.registry.agents.get(agent) == Some(&RegistryStatus::Gone);
            check!(
                is_gone,
                "{agent}: it is shut down, but the registry does not say that it is gone"
            );
            Ok(Judged::Holds)
        }
        _ => Ok(Judged::Nothing),
    }
}

fn was_asked_to_kill(step: &MasterStep<'_>, agent: AgentId, task: &TaskId) -> bool {
    let record = step.before.agents.get(&agent).and_then(|record| record.tasks.get(task));
    matches!(step.input, Input::FromFramework { framework, call: FrameworkCall::Kill { task: name, .. }, .. }
        if *framework == task.framework && *name == task.name)
        || record.is_some_and(|record| record.kill_requested)
        || step.before.known_agents.get(&agent).is_some_and(|known| known.kills.contains(task))
        || step.after.completed.contains(&task.framework)
}

fn operator_operation(ticket: u64) -> OperationId {
    OperationId { framework: None, serial: ticket }
}

/// The state that the input reports for an operation.
fn reported_state(input: &Input, id: OperationId) -> Option<OperationState> {
    let update = match input {
        Input::FromAgent { message: FromAgent::OperationUpdate(update), .. } => {
            Some(update).filter(|update| update.tag.id == id)
        }
        Input::FromAgent { message: FromAgent::Report(snapshots), .. } => {
            snapshots.iter().flat_map(|it| &it.operations).find(|update| update.tag.id == id)
        }
        _ => None,
    };
    update.map(|update| update.status.state)
}

/// The master learns that something is durable only from the registry or from its owner.
fn reply_is_true(step: &MasterStep<'_>, ticket: u64, reply: &OperatorReply) -> Judgement {
    let id = operator_operation(ticket);
    let reported = reported_state(step.input, id);
    match reply {
        OperatorReply::Done => check!(
            reported == Some(OperationState::Finished) || is_in_registry(step, ticket),
            "the operator's call {ticket} is confirmed, but nobody has stored it"
        ),
        OperatorReply::NotFinished(status) => check!(
            matches!(status.state, OperationState::Unreachable | OperationState::GoneByOperator)
                || (reported == Some(status.state) && status.state != OperationState::Finished),
            "{id} is refused as {}, but its owner has not said so",
            spelled(status.state)
        ),
        OperatorReply::UnknownAgent | OperatorReply::Invalid(_) | OperatorReply::Conflict(_) => {
            check!(
                matches!(step.input, Input::FromOperator { .. }) && !carries_on(step, ticket),
                "the operator's call {ticket} is refused, but it is carried out"
            )
        }
    }
    Ok(Judged::Holds)
}

fn is_in_registry(step: &MasterStep<'_>, ticket: u64) -> bool {
    let change = match step.input {
        Input::RegistryWritten(write) if write.ticket == Some(ticket) => write.change.clone(),
        Input::FromOperator { call: OperatorCall::RemoveAgent(agent), .. } => {
            RegistryChange::Agent(*agent, RegistryStatus::Gone)
        }
        _ => return false,
    };
    let registry = &step.after.registry;
    match change {
        RegistryChange::Agent(agent, standing) => {
            standing == RegistryStatus::Gone && registry.agents.get(&agent) == Some(&standing)
        }
        RegistryChange::Quota(role, quota) => {
            registry.quotas.get(&role).cloned().unwrap_or_default() == quota
        }
        RegistryChange::Weight(role, weight) => registry.weights.get(&role) == Some(&weight),
    }
}

/// Whether the step begins the registry write or sends the operation of this call.
fn carries_on(step: &MasterStep<'_>, ticket: u64) -> bool {
    step.out.effects.iter().any(|effect| match effect {
        Effect::WriteRegistry(write) => write.ticket == Some(ticket),
        Effect::ToAgent {
            message: ToAgent::ToOwner { message: ToOwner::Apply { spec, .. }, .. },
            ..
        } => spec.tag.id == operator_operation(ticket),
        _ => false,
    })
}

fn replies(step: &MasterStep<'_>, to: u64) -> usize {
    let is_reply = |it: &&Effect| matches!(it, Effect::ToOperator { ticket, .. } if *ticket == to);
    step.out.effects.iter().filter(is_reply).count()
}

/// An operator's call is answered, or goes on towards its answer.
fn takes_up_the_call(step: &MasterStep<'_>) -> Judgement {
    let ticket = match step.input {
        Input::FromOperator { ticket, .. } => Some(*ticket),
        Input::RegistryWritten(write) => write.ticket,
        _ => None,
    };
    if let Some(ticket) = ticket {
        let count = replies(step, ticket) + usize::from(carries_on(step, ticket));
        check!(count == 1, "the operator's call {ticket} would get {count} replies");
    }
    Ok(Judged::Nothing)
}

fn pending(master: &Master, agent: AgentId, id: OperationId) -> Option<&OperationRecord> {
    master.agents.get(&agent)?.operations.get(&id).filter(|record| record.status.is_pending())
}

fn answers_ended_operations(step: &MasterStep<'_>, agent: AgentId) -> Judgement {
    let recorded = step.before.agents.get(&agent).into_iter().flat_map(|it| it.operations.keys());
    for &id in recorded.take_while(|id| id.framework.is_none()) {
        let ends =
            pending(step.before, agent, id).is_some() && pending(step.after, agent, id).is_none();
        let count = replies(step, id.serial);
        check!(!ends || count == 1, "{agent}: {id} ends, and the operator gets {count} replies");
    }
    Ok(Judged::Nothing)
}

fn ends_reported_operations(step: &MasterStep<'_>) -> Judgement {
    let Input::FromAgent { agent, message: FromAgent::Report(snapshots), .. } = step.input else {
        return Ok(Judged::Nothing);
    };
    let version = |master: &Master, pool| master.agents.get(agent)?.versions.get(pool).copied();
    let taken = snapshots
        .iter()
        .filter(|it| version(step.before, &it.pool) != version(step.after, &it.pool));
    let awaits = |id| pending(step.after, *agent, id).is_some_and(|it| it.spec.holds.is_some());
    all(taken
        .map(|snapshot| conversions::awaits_no_included(*agent, "the master", snapshot, awaits)))
}
