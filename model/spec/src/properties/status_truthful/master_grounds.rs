//! The master says and orders only what it has grounds for.

use reckon_protocol::master::{
    Effect, Input, OperationRecord, OperatorCall, OperatorReply, RegistryChange,
};

use crate::prelude::*;

/// An operator was told that the agent is gone for good.
pub fn removal_lasts(step: &MasterStep) -> Judgement {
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

pub fn effects_have_grounds(step: &MasterStep) -> Judgement {
    all(step.out.effects.iter().map(|effect| has_grounds(step, effect)))
}

fn has_grounds(step: &MasterStep, effect: &Effect) -> Judgement {
    if let Effect::ToOperator { ticket, reply } = effect {
        return reply_is_true(step, *ticket, reply);
    } else if let Effect::ToFramework { framework, event, .. } = effect
        && let FrameworkEvent::OperationUpdate { agent, feedback, status, .. } = event
        && status.state == OperationState::Unknown
    {
        return may_be_unknown(step.after, *framework, *agent, feedback);
    } else if let Effect::ToAgent { agent, message: ToAgent::KillTask(task), .. } = effect {
        check!(was_asked_to_kill(step, *agent, task), "{agent}: nobody asked to kill {task}");
    } else if let Effect::ToAgent { agent, message: ToAgent::Shutdown, .. } = effect {
        let is_gone = step.after.registry.agents.get(agent) == Some(&RegistryStatus::Gone);
        check!(is_gone, "{agent}: it is shut down, but the registry does not say that it is gone");
    } else {
        return Ok(Judged::Nothing);
    }
    Ok(Judged::Holds)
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

fn was_asked_to_kill(step: &MasterStep, agent: AgentId, task: &TaskId) -> bool {
    let record = step.before.agents.get(&agent).and_then(|record| record.tasks.get(task));
    matches!(step.input, Input::FromFramework { framework, call: FrameworkCall::Kill { task: name, .. }, .. }
        if *framework == task.framework && *name == task.name)
        || record.is_some_and(|record| record.kill_requested)
        || step.before.known_agents.get(&agent).is_some_and(|known| known.kills.contains(task))
        || step.after.completed.contains(&task.framework)
}

/// The master learns that something is durable only from the registry or from its owner.
fn reply_is_true(step: &MasterStep, ticket: u64, reply: &OperatorReply) -> Judgement {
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
                matches!(step.input, Input::FromOperator { .. }) && !step.carries_on(ticket),
                "the operator's call {ticket} is refused, but it is carried out"
            )
        }
    }
    Ok(Judged::Holds)
}

/// The state that the input reports for an operation.
fn reported_state(input: &Input, id: OperationId) -> Option<OperationState> {
    let Input::FromAgent { message, .. } = input else { return None };
    let state = |update: &OperationUpdate| (update.tag.id == id).then_some(update.status.state);
    match message {
        FromAgent::OperationUpdate(update) => state(update),
        FromAgent::Report(pools) => pools.iter().flat_map(|it| &it.operations).find_map(state),
        FromAgent::Register(_) | FromAgent::TaskUpdate { .. } | FromAgent::ProviderAbsent(_) => {
            None
        }
    }
}

fn is_in_registry(step: &MasterStep, ticket: u64) -> bool {
    let change = if let Input::RegistryWritten(write) = step.input
        && write.ticket == Some(ticket)
    {
        write.change.clone()
    } else if let Input::FromOperator { call: OperatorCall::RemoveAgent(agent), .. } = step.input {
        RegistryChange::Agent(*agent, RegistryStatus::Gone)
    } else {
        return false;
    };
    let registry = &step.after.registry;
    match change {
        RegistryChange::Agent(agent, status) => {
            status == RegistryStatus::Gone && registry.agents.get(&agent) == Some(&status)
        }
        RegistryChange::Quota(role, quota) => {
            registry.quotas.get(&role).cloned().unwrap_or_default() == quota
        }
        RegistryChange::Weight(role, weight) => registry.weights.get(&role) == Some(&weight),
        RegistryChange::Deactivated(agent, is_deactivated) => {
            registry.deactivated.contains(&agent) == is_deactivated
                || registry.agents.get(&agent) == Some(&RegistryStatus::Gone)
        }
    }
}
