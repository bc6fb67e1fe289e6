//! The master says and orders only what it has grounds for.

use reckon_protocol::master::{Effect, Input, OperatorCall, OperatorReply, RegistryChange};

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

pub fn effects_have_grounds(step: &MasterStep, past: &MasterHistory) -> Judgement {
    all(step.out.effects.iter().map(|effect| has_grounds(step, past, effect)))
}

fn has_grounds(step: &MasterStep, past: &MasterHistory, effect: &Effect) -> Judgement {
    if let Effect::ToOperator { ticket, reply } = effect {
        return reply_is_true(step, *ticket, reply);
    } else if let Effect::ToFramework { framework, event, .. } = effect {
        return answer_has_grounds(step.after, *framework, event);
    } else if let Effect::ToAgent { agent, message: ToAgent::KillTask(task), .. } = effect {
        check!(past.dooms(task), "{agent}: nobody asked to kill {task}");
    } else if let Effect::ToAgent { agent, message: ToAgent::Shutdown, .. } = effect {
        let is_gone = step.after.registry.agents.get(agent) == Some(&RegistryStatus::Gone);
        check!(is_gone, "{agent}: it is shut down, but the registry does not say that it is gone");
    } else {
        return Ok(Judged::Nothing);
    }
    Ok(Judged::Holds)
}

/// UNKNOWN is only for what neither the master nor an absent agent may still have. What is said of
/// an agent is what the registry has.
fn answer_has_grounds(
    master: &Master,
    framework: FrameworkId,
    event: &FrameworkEvent,
) -> Judgement {
    let (agent, name, state) = if let FrameworkEvent::TaskUpdate { agent, task, status, .. } = event
    {
        (
            *agent,
            &task.name,
            (status.state == TaskState::Unknown, status.state == TaskState::GoneByOperator),
        )
    } else if let FrameworkEvent::OperationUpdate { agent, feedback, status, .. } = event {
        let state = status.state;
        (
            *agent,
            feedback,
            (state == OperationState::Unknown, state == OperationState::GoneByOperator),
        )
    } else {
        return Ok(Judged::Nothing);
    };
    let (is_unknown, is_gone) = state;
    let in_registry = agent.and_then(|agent| master.registry.agents.get(&agent).copied());
    check!(
        !is_gone || in_registry == Some(RegistryStatus::Gone),
        "{name} of {framework} is reported GONE_BY_OPERATOR, but its agent is not removed"
    );
    if !is_unknown {
        return Ok(Judged::when(is_gone));
    }
    let is_awaited = |(id, status): (&AgentId, &RegistryStatus)| {
        *status == RegistryStatus::Admitted && !master.agents.contains_key(id)
    };
    let may_be_elsewhere = match agent.zip(in_registry) {
        Some((id, status)) => status != RegistryStatus::Admitted || is_awaited((&id, &status)),
        None => agent.is_none() && master.registry.agents.iter().any(is_awaited),
    };
    let record = master.frameworks.get(&framework);
    let is_on_record = if let FrameworkEvent::TaskUpdate { .. } = event {
        latest_launch(master, framework, name).is_some()
    } else {
        let operations = record.into_iter().flat_map(|it| it.operations.iter());
        let mut records =
            operations.filter_map(|(id, on)| master.agents.get(on)?.operations.get(id));
        records.any(|it| it.spec.tag.feedback.as_ref() == Some(name))
    };
    check!(
        !may_be_elsewhere && !is_on_record,
        "{name} of {framework} is reported UNKNOWN, but may be under way"
    );
    Ok(Judged::Holds)
}

/// The master learns that something is durable only from the registry or from its owner.
fn reply_is_true(step: &MasterStep, ticket: u64, reply: &OperatorReply) -> Judgement {
    let id = operator_operation(ticket);
    let reported = reported_state(step.input, id);
    match reply {
        OperatorReply::Done => check!(
            reported == Some(OperationState::Finished)
                || is_in_registry(step, ticket)
                || is_torn_down(step),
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

/// A teardown is not stored. `tasks-settle` holds this master to it.
fn is_torn_down(step: &MasterStep) -> bool {
    matches!(step.input, Input::FromOperator { call: OperatorCall::Teardown(id), .. }
        if step.before.frameworks.contains_key(id))
}

/// The state that the input reports for an operation.
fn reported_state(input: &Input, id: OperationId) -> Option<OperationState> {
    let Input::FromAgent { message, .. } = input else { return None };
    let state = |update: &OperationUpdate| (update.tag.id == id).then_some(update.status.state);
    match message {
        FromAgent::OperationUpdate(update) => state(update),
        FromAgent::Report(pools) => pools.iter().flat_map(|it| &it.operations).find_map(state),
        FromAgent::Register(_)
        | FromAgent::TaskUpdate { .. }
        | FromAgent::ProviderAbsent(_)
        | FromAgent::Message { .. } => None,
    }
}

fn is_in_registry(step: &MasterStep, ticket: u64) -> bool {
    let change = if let Input::RegistryWritten(write) = step.input
        && write.ticket == Some(ticket)
    {
        write.change.clone()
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
