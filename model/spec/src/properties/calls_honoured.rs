use reckon_protocol::master::{Effect, Input, OperatorCall, RegistryChange};

use crate::prelude::*;

/// Each launch and operation is sent on as it was asked for, or is refused, and none is sent unasked.
/// An id that is in use is refused. A task joins its executor if that runs, so an executor is charged
/// once, and a message goes to that executor. A framework keeps its principal, reserves only for its offer's role
/// and under that principal, and gets the filter and the list that it asks for. The registry is
/// written as the operator asked, and the operator's operations take nothing that is in use.
///
/// Exempt: the refusal of an operation without feedback, of which a framework hears nothing.
pub const PROPERTY: Property = Property {
    name: "calls-honoured",
    kind: Kind::Always,
    summary: "The master does what a client asks for, or says that it does not, and does no more",
    steps: &[Step::MasterWithPast(follows_the_framework), Step::Master(follows_the_operator)],
    states: &[],
};

fn follows_the_framework(step: &MasterStep, past: &MasterHistory) -> Judgement {
    let Input::FromFramework { framework, session, call } = step.input else {
        return sends_only(step, 0);
    };
    let record = step.before.frameworks.get(framework);
    if let FrameworkCall::Subscribe { principal, .. } = call {
        let is_welcome = !past.has_removed(*framework)
            && record.is_none_or(|it| {
                it.session < *session && (it.profile.is_none() || it.principal == *principal)
            });
        let is_told = told(step).any(|event| *event == FrameworkEvent::Subscribed);
        check!(
            is_told == is_welcome,
            "{framework}: it {} welcome, but {} subscribed",
            is_or_not(is_welcome),
            is_or_not(is_told)
        );
        let is_kept =
            step.after.frameworks.get(framework).is_some_and(|it| it.principal == *principal);
        check!(
            !is_told || is_kept,
            "{framework}: it subscribes, but its principal is not on record"
        );
        return Ok(Judged::Holds);
    }
    if !record.is_some_and(|it| it.connected && it.session == *session) {
        let is_ignored = step.out.effects.is_empty()
            && step.before.frameworks.get(framework) == step.after.frameworks.get(framework);
        check!(is_ignored, "{framework}: a call on its old {session} is carried out");
        return Ok(Judged::Holds);
    }
    let offers = step.answered_offers().iter().filter(|id| id.framework == *framework);
    let offers =
        Vec::from_iter(offers.filter_map(|id| step.before.agents.get(&id.agent)?.offers.get(id)));
    if let FrameworkCall::Accept { requests, .. } = call {
        return accepts(step, *framework, requests, offers.first().map(|offer| &offer.role));
    } else if let FrameworkCall::Decline { filter: asked, .. } = call {
        let is_as_asked = |effect: &Effect| matches!(effect, Effect::ToAllocator(allocator::Call::Recover { filter, .. }) if filter == asked);
        check!(
            step.out.effects.iter().all(is_as_asked),
            "{framework}: it gets another filter than it asks for"
        );
    } else if let FrameworkCall::Message { agent, executor, data } = call {
        let meant = live_executors(step.before, *agent, *framework, executor);
        let is_as_asked = |effect: &Effect| {
            matches!(effect, Effect::ToAgent { agent: to, message: ToAgent::Message { executor, data: sent }, .. }
            if (to, sent) == (agent, data) && meant.iter().any(|it| it.id == *executor))
        };
        check!(step.out.effects.iter().all(is_as_asked), "{framework}: its message goes astray");
    } else if *call == FrameworkCall::ReconcileAllTasks {
        let names = record.into_iter().flat_map(|it| it.tasks.keys().map(|id| &id.name));
        let names = names.filter(|name| latest_launch(step.before, *framework, name).is_some());
        lists(step, *framework, names.collect())?;
    } else if *call == FrameworkCall::ReconcileAllOperations {
        lists(step, *framework, operation_names(step.before, *framework))?;
    }
    sends_only(step, 0)
}

fn accepts(
    step: &MasterStep,
    framework: FrameworkId,
    requests: &[Request],
    role: Option<&Role>,
) -> Judgement {
    let (mut sent, mut count) = (sent(step).peekable(), 0);
    let mut refused = told(step).filter_map(name_in).peekable();
    let (mut tasks, mut operations) = (BTreeSet::new(), operation_names(step.before, framework));
    for request in requests {
        let name = match request {
            Request::Launch { task, .. } => Some(task),
            Request::Apply { feedback, .. } => feedback.as_ref(),
        };
        if sent
            .next_if(|(agent, message)| is_sent_as(step, framework, request, role, *agent, message))
            .is_none()
        {
            if let Some(name) = name {
                let is_told = refused.next_if_eq(&name).is_some();
                check!(
                    is_told,
                    "{framework}: {name} is neither sent on as it was asked for nor refused"
                );
            }
            continue;
        }
        count += 1;
        let is_fresh = name.is_none_or(|name| match request {
            Request::Launch { .. } => {
                latest_launch(step.before, framework, name).is_none() && tasks.insert(name)
            }
            Request::Apply { .. } => operations.insert(name),
        });
        check!(is_fresh, "{framework}: the id {} is in use, but is taken again", listed(name));
        if let Request::Apply { operation: Operation::Reserve { resources, source }, .. } = request
        {
            let principal =
                step.before.frameworks.get(&framework).and_then(|it| it.principal.as_ref());
            let mut tops = resources.iter().map(|it| it.reservations().last());
            let is_own = tops.all(|top| {
                top.is_some_and(|top| {
                    Some(&top.role) == role
                        && principal.is_none_or(|it| top.principal.as_ref() == Some(it))
                })
            });
            check!(is_own && source.is_none(), "{framework}: it may not reserve {resources}");
        }
    }
    check!(refused.next().is_none(), "{framework}: a request is refused, and yet sent on");
    sends_only(step, count).map(|_| Judged::Holds)
}

fn is_sent_as(
    step: &MasterStep,
    framework: FrameworkId,
    request: &Request,
    role: Option<&Role>,
    to: AgentId,
    message: &ToAgent,
) -> bool {
    match request {
        Request::Launch { task, launch, agent, resources, payload, executor } => {
            let id = TaskId { framework, name: task.clone(), launch: *launch };
            launched(message).is_some_and(|it| {
                (to, &it.id, &it.resources, &it.payload, Some(&it.role))
                    == (*agent, &id, resources, payload, role)
                    && has_its_executor(step.after, to, it, executor.as_ref(), message)
            })
        }
        Request::Apply { serial, feedback, operation } => applied(message).is_some_and(|it| {
            let id = OperationId { framework: Some(framework), serial: *serial };
            (it.tag.id, &it.tag.feedback, &it.operation, it.role.as_ref())
                == (id, feedback, operation, role)
        }),
    }
}

fn has_its_executor(
    master: &Master,
    agent: AgentId,
    task: &TaskSpec,
    asked: Option<&ExecutorInfo>,
    message: &ToAgent,
) -> bool {
    let Some(ExecutorInfo { name, launch, resources, payload, digest }) = asked else {
        return task.kind == TaskKind::Command && matches!(message, ToAgent::RunTask(_));
    };
    let [live] = live_executors(master, agent, task.id.framework, name)[..] else { return false };
    let is_sent_if_new = if let ToAgent::RunExecutor { executor, .. } = message {
        executor == live && (live.id.launch, &live.payload) == (*launch, payload)
    } else {
        live.id.launch != *launch
    };
    is_sent_if_new
        && task.executor() == Some(&live.id)
        && (&live.role, &live.resources) == (&task.role, resources)
        && live.kind == TaskKind::Executor { digest: *digest }
}

fn follows_the_operator(step: &MasterStep) -> Judgement {
    let Input::FromOperator { ticket, call } = step.input else { return Ok(Judged::Nothing) };
    let asked = match call.clone() {
        OperatorCall::Apply { agent, operation, .. } => {
            let is_as_asked =
                |(to, it)| to == agent && applied(it).is_some_and(|it| it.operation == operation);
            check!(
                sent(step).all(is_as_asked),
                "{agent}: it is sent something else than {operation}"
            );
            if sent(step).next().is_some() {
                input_is_free(step.before, agent, &operation)?;
            }
            return Ok(Judged::Holds);
        }
        OperatorCall::Teardown(_) => return Ok(Judged::Nothing),
        OperatorCall::RemoveAgent(agent) => RegistryChange::Agent(agent, RegistryStatus::Gone),
        OperatorCall::SetQuota { role, quota, force } => {
            let room =
                if force { Ok(()) } else { guarantee_fits(step.before, &role, &quota.guarantees) };
            if step.carries_on(*ticket) {
                room?;
            } else {
                let has_cause = room.is_err() || quota.validate(&role).is_err();
                check!(has_cause, "role {role}: its quota is valid and fits, but is refused");
            }
            RegistryChange::Quota(role, quota)
        }
        OperatorCall::SetWeight(role, weight) => RegistryChange::Weight(role, weight),
        OperatorCall::DeactivateAgent(agent) => RegistryChange::Deactivated(agent, true),
        OperatorCall::ReactivateAgent(agent) => RegistryChange::Deactivated(agent, false),
    };
    for effect in &step.out.effects {
        if let Effect::WriteRegistry(write) = effect {
            check!(
                write.change == asked,
                "the operator's call {ticket} writes something else to the registry"
            );
        }
    }
    Ok(Judged::Holds)
}

/// Offers give way to an operator. Tasks and pending operations do not.
fn input_is_free(master: &Master, agent: AgentId, operation: &Operation) -> Result {
    let Some(record) = master.agents.get(&agent) else { return Ok(()) };
    let view = record.view.non_revocable();
    // A use can outlast what it holds, as with an absent provider's disk or a reservation that was
    // lost on its way. That part takes nothing from the rest of the view.
    let used = sum(used_at_master(record)?.values())?.once().intersection(&view);
    let free = Balance::default().plus(&view).minus(&used);
    check!(
        !free.minus(&results::input(operation)).is_overdrawn(),
        "{agent}: it is sent {operation}, although {} is in use",
        shown(&used)
    );
    Ok(())
}

/// Without `force`, the guarantees add up to no more than the agents have.
fn guarantee_fits(master: &Master, role: &Role, new: &Quantities) -> Result {
    if new.is_empty() {
        return Ok(());
    }
    let mut quotas = master.registry.quotas.clone();
    quotas.remove(role);
    let mut needed = quotas.sum_of(|quota| quota.guarantees.clone());
    needed.add(new);
    let room = master.agents.sum_of(|agent| agent.view.non_revocable().quantities());
    check!(
        room.contains(&needed),
        "guarantees of {needed} are taken on, but the agents have {}",
        counted(&room)
    );
    Ok(())
}

fn sends_only(step: &MasterStep, asked: usize) -> Judgement {
    let asked = asked + usize::from(matches!(step.input, Input::FromOperator { .. }));
    check!(
        sent(step).count() <= asked,
        "the master sends a launch or an operation that nobody asked for"
    );
    Ok(Judged::Nothing)
}

fn lists(step: &MasterStep, framework: FrameworkId, names: BTreeSet<&Name>) -> Result {
    let told = BTreeSet::from_iter(told(step).filter_map(name_in));
    check!(
        told == names,
        "{framework}: it asks for all of {}, and hears of {}",
        listed(&names),
        listed(&told)
    );
    Ok(())
}

fn operation_names(master: &Master, framework: FrameworkId) -> BTreeSet<&Name> {
    let ids = master.frameworks.get(&framework).into_iter().flat_map(|it| it.operations.iter());
    ids.filter_map(|(id, on)| master.agents.get(on)?.operations.get(id)?.spec.tag.feedback.as_ref())
        .collect()
}

/// The launches and operations.
fn sent<'a>(step: &MasterStep<'a>) -> impl Iterator<Item = (AgentId, &'a ToAgent)> {
    step.out.effects.iter().filter_map(|effect| {
        let Effect::ToAgent { agent, message, .. } = effect else { return None };
        (launched(message).is_some() || applied(message).is_some()).then_some((*agent, message))
    })
}

fn applied(message: &ToAgent) -> Option<&OperationSpec> {
    let ToAgent::ToOwner { message: ToOwner::Apply { spec, .. }, .. } = message else {
        return None;
    };
    Some(spec)
}

fn name_in(event: &FrameworkEvent) -> Option<&Name> {
    let (FrameworkEvent::TaskUpdate { task: TaskId { name, .. }, .. }
    | FrameworkEvent::OperationUpdate { feedback: name, .. }) = event
    else {
        return None;
    };
    Some(name)
}
